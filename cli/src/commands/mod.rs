//! One module for each subcommand.

pub mod analyze;
pub mod explain;
pub mod graph;
pub mod init;
pub mod inputs;
pub mod limits;
pub mod question;
pub mod rules;
pub mod snapshot;
pub mod tags;

mod corrections;

use std::{io, path::Path};

use clap::CommandFactory;
use playproof_graph::{Problem, db::Database};

use crate::{
    Status, Workspace,
    args::{Cli, Command},
    output, settings,
    sources::Sources,
};

/// Why a command stopped. It is told on standard error, and the exit status is 2.
#[derive(Debug)]
pub struct Failure(pub Problem);

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Failure {
        Failure(problem)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure(crate::run::refusal(error.to_string()))
    }
}

/// Runs a command on the calling thread, which needs the analyzer's large stack.
pub fn execute(db: &Database, cli: Cli) -> Status {
    let directory = cli.directory.as_deref().unwrap_or(Path::new("."));
    let cwd = match directory.join(".").canonicalize() {
        Ok(cwd) => cwd,
        Err(error) => {
            output::tell(&format!("error: cannot enter {}: {error}", directory.display()));
            return Status::CouldNotAnalyze;
        }
    };
    let here = Workspace::new(db, cwd, Workspace::process_env());
    dispatch(db, &here, cli.command).unwrap_or_else(|Failure(problem)| {
        let place = Sources::new(db, &here.cwd).locate(problem.span).map(|at| format!("{at}: ")).unwrap_or_default();
        output::tell(&format!("error: {place}{}", problem.message));
        problem.help.inspect(|help| output::tell(&format!("help: {help}")));
        Status::CouldNotAnalyze
    })
}

/// `here` has no settings yet: a command that wants them calls [`Workspace::open`].
fn dispatch(db: &Database, here: &Workspace, command: Command) -> Result<Status, Failure> {
    let print = |text: &str| output::print(text).map(|()| Status::Passed).map_err(Failure::from);
    match command {
        Command::Analyze(options) => analyze::run(db, here, &options),
        Command::Limits(options) => limits::run(db, &here.open(db)?, &options),
        Command::Tags(options) => tags::run(db, &here.open(db)?, &options),
        Command::Explain(options) => explain::run(db, &here.open(db)?, &options),
        Command::Graph(options) => graph::run(db, &here.open(db)?, &options),
        Command::Inputs(options) => inputs::run(db, &here.open(db)?, &options),
        Command::Init(options) => init::run(db, here, &options),
        Command::Snapshot(options) => snapshot::run(here, &options),
        Command::Lsp(_) => crate::lsp::run(here),
        Command::Rules { name } => print(&rules::describe(name.as_deref())?),
        Command::Schema => print(settings::SCHEMA),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "playproof", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    }
}

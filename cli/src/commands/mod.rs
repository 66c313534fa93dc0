//! One module for each subcommand, with its options. A command only joins the layers below: it never decides a verdict.

pub mod analyze;
pub mod check;
pub mod explain;
pub mod graph;
pub mod init;
pub mod inputs;
pub mod limits;
pub mod question;
pub mod reporting;
pub mod rules;
pub mod snapshot;
pub mod tags;

mod corrections;
mod fixing;
mod guessed_version;
mod rows;

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, Subcommand};
use playproof_graph::db::Database;

use crate::{Status, Workspace, output, settings, sources::Sources, status::Failure};

/// Proves which Ansible variables are defined when each task is reached.
#[derive(Debug, Parser)]
#[command(name = "playproof", version, propagate_version = true, infer_long_args = true, args_override_self = true)]
pub struct Cli {
    /// Act as if started in DIR
    #[arg(short = 'C', value_name = "DIR")]
    pub directory: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Find the project, and say what fails in it under any switch, limit or tag
    Check(check::Options),
    /// Say which reads of variables would fail in an ansible-playbook command
    Analyze(analyze::Options),
    /// Say which hosts and groups are safe as --limit, and which hosts the others need
    Limits(question::Options),
    /// Say which tags are safe under --tags and --skip-tags
    Tags(question::Options),
    /// Say whether a variable is defined for a host, its value, and which definition wins
    Explain(explain::Options),
    /// Draw where variables are set and read
    Graph(graph::Options),
    /// List the variables that a role or playbook needs from outside
    Inputs(inputs::Options),
    /// Write a first playproof.yml
    Init(init::Options),
    /// Turn the output of `ansible-inventory --list` into a file without values
    Snapshot(snapshot::Options),
    /// Serve an editor by the Language Server Protocol, on standard input and output
    Lsp(crate::lsp::Options),
    /// List the rules, or explain one
    Rules { name: Option<String> },
    /// Print the JSON Schema of playproof.yml
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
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
        Command::Check(options) => check::run(db, here, &options),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Cli::command().debug_assert();
    }
}

//! `playproof init`: a first `playproof.yml`, with the runs that `check` finds.

use std::{collections::BTreeSet, path::Path};

use playproof_analyzer::questions::check::{Origin, check};
use playproof_graph::{
    db::Database,
    fs::{self, Kind},
};
use serde_yaml::{Mapping, Value};

use crate::{
    Status, Workspace,
    args::RunArgs,
    discovery::Plan,
    output::{self, words},
    problems::refusal,
    progress,
    settings::FILE_NAME,
    status::Failure,
    text,
};

/// These say nothing about what a playbook or an inventory is for.
const USUAL_NAMES: [&str; 6] = ["main", "playbook", "converge", "hosts", "inventory", "default"];

const REST: &str = "
# Variables that get a value from outside, such as a survey in AWX.
supplied: []

# Levels that differ from the default: off, note, warning or error. `playproof rules` lists the names.
rules: {}

# Files and folders whose findings are not reported.
exclude: []
";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Replace an existing playproof.yml
    #[arg(long)]
    pub force: bool,
}

pub fn run(db: &Database, here: &Workspace, options: &Options) -> Result<Status, Failure> {
    let file = here.cwd.join(FILE_NAME);
    if !options.force && fs::kind(db, &file) != Kind::Missing {
        return Err(refusal(format!("{FILE_NAME} exists already; --force replaces it")).into());
    }
    let plan = Plan::new(db, here, &RunArgs::default())?;
    let checked = progress::during("checking", || check(db, &plan.repository));
    let is_useful = |start: usize| {
        let run = &plan.runs[start].0;
        plan.repository.starts[start].origin != Origin::Test && {
            let report = run.analyze(db);
            !report.aborted && !report.reads.is_empty()
        }
    };
    let starts: Vec<usize> =
        checked.explored.iter().map(|(start, _)| *start).filter(|start| is_useful(*start)).collect();
    let Some((first, _)) = starts.first().map(|&start| &plan.runs[start]) else {
        return Err(refusal("no playbook or role here reaches a read of a variable; `playproof check` says why").into());
    };
    let mut runs = Mapping::new();
    for &start in &starts {
        let args = &plan.runs[start].1;
        let has_twin = starts.iter().any(|&other| other != start && plan.runs[other].1.playbooks == args.playbooks);
        let name = name(args, has_twin);
        let name = if runs.contains_key(&name) { format!("{name}-{}", runs.len() + 1) } else { name };
        let inputs = checked.inputs.iter().filter(|input| input.start == start && input.settings.is_empty());
        runs.insert(name.into(), entry(args, inputs.map(|input| input.name.as_str()).collect()));
    }
    let listed = serde_yaml::to_string(&runs).map_err(|error| refusal(error.to_string()))?;
    let listed: String = listed.lines().map(|line| format!("  {line}\n")).collect();
    let text = format!(
        "version: 1\n\nansible-version: \"{}\" # {}\n\n\
         # The ansible-playbook command lines that you use. `playproof analyze` judges them as they stand, and\n\
         # `playproof check` starts from them.\n\
         runs:\n{listed}{REST}",
        first.invocation.ansible,
        words::plain(&first.version_origin.to_string())
    );
    output::write_file(&file, &text)?;
    let runs = words::count(runs.len(), "run");
    output::print(&format!("Wrote {FILE_NAME} with {runs}. Review it, then run `playproof check`.\n"))?;
    Ok(Status::Passed)
}

/// A run's arguments alone, unless it needs more.
fn entry(args: &RunArgs, inputs: BTreeSet<&str>) -> Value {
    let line = text::command(&RunArgs { workdir: None, env: Vec::new(), ..args.clone() }.words());
    let mut entry = Mapping::from_iter([("args".into(), line.as_str().into())]);
    entry.extend(args.workdir.as_ref().map(|dir| ("dir".into(), dir.display().to_string().into())));
    if !args.env.is_empty() {
        let env = args.env.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into()));
        entry.insert("env".into(), Mapping::from_iter(env).into());
    }
    if !inputs.is_empty() {
        entry.insert("supplied".into(), Value::from_iter(inputs));
    }
    if entry.len() == 1 { line.into() } else { entry.into() }
}

/// That of the playbook, and if it has several runs, that of the inventory too.
fn name(args: &RunArgs, has_twin: bool) -> String {
    let playbook =
        args.playbooks.first().or(args.molecule.as_ref()).and_then(|path| telling_name(path)).unwrap_or("role");
    let inventory = args.inventories.first().filter(|_| has_twin).and_then(|source| telling_name(Path::new(source)));
    inventory.map_or(playbook.to_owned(), |inventory| format!("{playbook}-{inventory}"))
}

/// The last name along the path that tells it from others.
fn telling_name(path: &Path) -> Option<&str> {
    let mut stems = path.iter().rev().filter_map(|name| name.to_str()?.split('.').find(|part| !part.is_empty()));
    stems.clone().find(|stem| !USUAL_NAMES.contains(stem) && *stem != "molecule").or(stems.next())
}

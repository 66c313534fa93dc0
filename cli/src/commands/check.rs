//! `playproof check`.

use playproof_analyzer::questions::check::check;
use playproof_graph::{Problem, Version, db::Database};

use super::{fixing, reporting::Reporting};
use crate::{
    Status, Workspace,
    args::{self, RunArgs},
    changes,
    discovery::Plan,
    patch, progress,
    status::Failure,
    triage::Outcome,
};

#[derive(Debug, clap::Args)]
#[command(mut_arg("playbooks", |arg| arg.help("Playbooks or role folders [default: all that are found]")))]
pub struct Options {
    /// Report only what this git revision did not have; `A...` is the merge base with A
    #[arg(long, value_name = "REV", conflicts_with_all = ["upgrade_from", "fix", "write_baseline"])]
    pub since: Option<String>,
    /// Report only what works on this ansible-core and fails on the target, and what is deprecated
    #[arg(long, value_name = "X.Y", value_parser = args::ansible_version, conflicts_with = "write_baseline")]
    pub upgrade_from: Option<Version>,
    /// First rewrite what is outdated, where that keeps the meaning; with --diff, only show how
    #[arg(long)]
    pub fix: bool,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub run: RunArgs,
}

pub fn run(db: &Database, here: &Workspace, options: &Options) -> Result<Status, Failure> {
    // Beside `--fix`, `--diff` is not Ansible's flag.
    let given = RunArgs { diff: options.run.diff && !options.fix, ..options.run.clone() };
    let arguments = |db: &Database, workspace: &Workspace| match options.upgrade_from {
        Some(from) => changes::target(db, workspace, &given, from),
        None => Ok(given.clone()),
    };
    if options.fix {
        // `db` must not read the files before they are written.
        let unfixed = &Database::new();
        let (workspace, from) = (here.open(unfixed)?, options.upgrade_from.unwrap_or(patch::USUAL_FROM));
        let fixes = fixing::run(unfixed, &workspace, &arguments(unfixed, &workspace)?, from, options.run.diff)?;
        if options.run.diff {
            return Ok(if fixes > 0 { Status::Failed } else { Status::Passed });
        }
    }
    options.reporting.run(db, here, |workspace| {
        let (baseline, args) = (options.reporting.baseline(db, workspace)?, &arguments(db, workspace)?);
        let mut outcome = match (&options.since, options.upgrade_from) {
            (Some(revision), _) => progress::during("comparing", || changes::since(db, workspace, args, revision)),
            (_, Some(from)) => progress::during("comparing", || changes::upgrade(db, workspace, args, from)),
            (None, None) => find(db, workspace, args),
        }?;
        outcome.apply_baseline(&baseline);
        Ok(outcome)
    })
}

/// Finds the project in the database, checks it, and applies all of `playproof.yml` but the baseline.
pub fn find(db: &Database, workspace: &Workspace, args: &RunArgs) -> Result<Outcome, Problem> {
    progress::during("checking", || {
        let plan = Plan::new(db, workspace, args)?;
        Ok(Outcome::of_check(db, workspace, &plan, check(db, &plan.repository)))
    })
}

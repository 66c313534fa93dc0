//! `playproof check`.

use playproof_analyzer::questions::check::check;
use playproof_graph::{Problem, db::Database};

use super::reporting::Reporting;
use crate::{Status, Workspace, args::RunArgs, discovery::Plan, progress, status::Failure, triage::Outcome};

#[derive(Debug, clap::Args)]
#[command(mut_arg("playbooks", |arg| arg.help("Playbooks or role folders [default: all that are found]")))]
pub struct Options {
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub run: RunArgs,
}

pub fn run(db: &Database, here: &Workspace, options: &Options) -> Result<Status, Failure> {
    options.reporting.run(db, here, |workspace| {
        let baseline = options.reporting.baseline(db, workspace)?;
        let mut outcome = find(db, workspace, &options.run)?;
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

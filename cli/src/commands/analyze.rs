//! `playproof analyze`.

use playproof_graph::{Problem, db::Database};

use super::{corrections, guessed_version, reporting::Reporting};
use crate::{Status, Workspace, args::RunArgs, progress, run, status::Failure, triage::Outcome};

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub run: RunArgs,
}

pub fn run(db: &Database, here: &Workspace, options: &Options) -> Result<Status, Failure> {
    options.reporting.run(db, here, |workspace| find(db, workspace, options))
}

/// Plans the runs, analyzes them, and keeps the findings that are to be reported.
pub fn find(db: &Database, workspace: &Workspace, options: &Options) -> Result<Outcome, Problem> {
    let baseline = options.reporting.baseline(db, workspace)?;
    let runs = run::plan(db, workspace, &options.run)?;
    runs.iter().take(1).for_each(|run| playproof_analyzer::read_ahead(db, &run.invocation));
    let reports = progress::during("analyzing", || run::analyze_all(db, &runs));
    let report_unused = run::covers_project(workspace, &options.run);
    let mut outcome = Outcome::new(db, workspace, runs.into_iter().zip(reports).collect(), report_unused);
    outcome.apply_baseline(&baseline);
    progress::during("looking for a command that works", || corrections::add(db, workspace, &baseline, &mut outcome));
    progress::during("trying an older Ansible", || guessed_version::remark(db, workspace, &mut outcome));
    Ok(outcome)
}

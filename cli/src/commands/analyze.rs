//! `playproof analyze`.

use std::path::PathBuf;

use playproof_graph::{Problem, db::Database, fs};

use crate::{
    Status, Workspace,
    args::RunArgs,
    output::{self, Format, Show, View, words},
    progress, run,
    settings::FailOn,
    sources::{Sources, relative},
    status::Failure,
    triage::{Outcome, baseline::Baseline},
};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The form of the report
    #[arg(long, default_value = "terminal")]
    pub format: Format,
    /// Write the report to FILE, and show the terminal report as well
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also list these reads, with their verdicts
    #[arg(long, value_name = "READS")]
    pub show: Option<Show>,
    /// The least severity that makes the exit status 1 [default: error]
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<FailOn>,
    /// The file of accepted findings [default: playproof-baseline.json, if there is one]
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Accept the present findings, by writing them to the baseline
    #[arg(long)]
    pub write_baseline: bool,
    /// Report the findings in the baseline too
    #[arg(long, conflicts_with_all = ["baseline", "write_baseline"])]
    pub no_baseline: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

pub fn run(db: &Database, here: &Workspace, options: &Options) -> Result<Status, Failure> {
    let opened = here.open(db);
    let workspace = opened.as_ref().unwrap_or(here);
    let found = opened.as_ref().map_err(Problem::clone).and_then(|workspace| find(db, workspace, options));
    let mut outcome = found.unwrap_or_else(Outcome::refused);
    if options.write_baseline && !outcome.aborted {
        let path = options.baseline.as_ref().map_or_else(|| Baseline::path(workspace), |path| workspace.cwd.join(path));
        let (baseline, text) = Baseline::record(&outcome, &workspace.root);
        output::write_file(&path, &text)?;
        outcome.apply_baseline(&baseline);
        let (findings, path) = (words::count(outcome.baselined, "finding"), relative(&path, &workspace.cwd));
        output::tell(&format!("Wrote {findings} to {path}"));
    }
    let fail_on = options.fail_on.or(workspace.settings.fail_on).unwrap_or_default();
    let sources = Sources::new(db, &workspace.cwd);
    let view = View { db, workspace, outcome: &outcome, sources: &sources, show: options.show, fail_on };
    output::print(&view.render(if options.output.is_some() { Format::Terminal } else { options.format }))?;
    if let Some(path) = &options.output {
        output::write_file(&workspace.cwd.join(path), &output::without_colour(&view.render(options.format)))?;
    }
    if let (Format::Github, Some(path)) = (options.format, workspace.env.get("GITHUB_STEP_SUMMARY")) {
        output::append_to_file(&workspace.cwd.join(path), &view.job_summary())?;
    }
    Ok(outcome.status(fail_on))
}

/// Plans the runs, analyzes them, and keeps the findings that are to be reported.
pub fn find(db: &Database, workspace: &Workspace, options: &Options) -> Result<Outcome, Problem> {
    let baseline = match &options.baseline {
        _ if options.no_baseline || options.write_baseline => Baseline::default(),
        Some(path) => Baseline::load(db, &fs::normalize(&workspace.cwd.join(path)))?,
        None => Baseline::of_project(db, workspace)?,
    };
    let runs = run::plan(db, workspace, &options.run)?;
    runs.iter().take(1).for_each(|run| playproof_analyzer::read_ahead(db, &run.invocation));
    let reports = progress::during("analyzing", || run::analyze_all(db, &runs));
    let report_unused = run::covers_project(workspace, &options.run);
    let mut outcome = Outcome::new(db, workspace, runs.into_iter().zip(reports).collect(), report_unused);
    outcome.apply_baseline(&baseline);
    progress::during("looking for a command that works", || super::corrections::add(db, workspace, &mut outcome));
    Ok(outcome)
}

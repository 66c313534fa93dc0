//! The options that say which findings count and how they are reported, shared by the commands.

use std::path::PathBuf;

use playproof_graph::{Problem, db::Database, fs};

use crate::{
    Status, Workspace,
    fail_on::{FailOn, Trigger},
    output::{self, Format, Show, View, words},
    sources::{Sources, relative},
    status::Failure,
    triage::{Outcome, baseline::Baseline},
};

/// Which findings count.
#[derive(Debug, clap::Args)]
pub struct Gate {
    /// What makes the exit status 1, with commas between several [default: error]
    #[arg(long, value_name = "WHAT", value_delimiter = ',', action = clap::ArgAction::Set)]
    pub fail_on: Vec<Trigger>,
    /// The file of accepted findings [default: playproof-baseline.json, if there is one]
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Report the findings in the baseline too
    #[arg(long, conflicts_with = "baseline")]
    pub no_baseline: bool,
}

/// How an [`Outcome`] is reported.
#[derive(Debug, clap::Args)]
pub struct Reporting {
    /// The form of the report
    #[arg(long, default_value = "terminal")]
    pub format: Format,
    /// Write the report to FILE, and show the terminal report as well
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also list these, with commas between several
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    pub show: Vec<Show>,
    #[command(flatten)]
    pub gate: Gate,
    /// Accept the present findings, by writing them to the baseline
    #[arg(long, conflicts_with = "no_baseline")]
    pub write_baseline: bool,
}

impl Gate {
    pub fn fail_on(&self, workspace: &Workspace) -> FailOn {
        FailOn::new(&self.fail_on, &workspace.settings.fail_on)
    }

    pub fn baseline(&self, db: &Database, workspace: &Workspace) -> Result<Baseline, Problem> {
        match &self.baseline {
            _ if self.no_baseline => Ok(Baseline::default()),
            Some(_) => Baseline::load(db, &self.baseline_path(workspace)),
            None => Baseline::of_project(db, workspace),
        }
    }

    fn baseline_path(&self, workspace: &Workspace) -> PathBuf {
        self.baseline
            .as_ref()
            .map_or_else(|| Baseline::path(workspace), |path| fs::normalize(&workspace.cwd.join(path)))
    }
}

impl Reporting {
    /// The baseline to apply. It is empty if it is about to be written.
    pub fn baseline(&self, db: &Database, workspace: &Workspace) -> Result<Baseline, Problem> {
        if self.write_baseline {
            Baseline::refuse_newer(db, &self.gate.baseline_path(workspace)).map(|()| Baseline::default())
        } else {
            self.gate.baseline(db, workspace)
        }
    }

    /// Reports what `find` gives in the workspace around `here`. A command line that it refuses is reported too.
    pub fn run(
        &self,
        db: &Database,
        here: &Workspace,
        find: impl FnOnce(&Workspace) -> Result<Outcome, Problem>,
    ) -> Result<Status, Failure> {
        let opened = here.open(db);
        let workspace = opened.as_ref().unwrap_or(here);
        let mut outcome = opened.as_ref().map_err(Problem::clone).and_then(find).unwrap_or_else(Outcome::refused);
        if self.write_baseline {
            self.accept(workspace, &mut outcome)?;
        }
        let (fail_on, sources) = (self.gate.fail_on(workspace), Sources::new(db, &workspace.cwd));
        let view = View { db, workspace, outcome: &outcome, sources: &sources, show: &self.show, fail_on };
        output::print(&view.render(if self.output.is_some() { Format::Terminal } else { self.format }))?;
        if let Some(path) = &self.output {
            output::write_file(&workspace.cwd.join(path), &output::without_colour(&view.render(self.format)))?;
        }
        if let (Format::Github, Some(path)) = (self.format, workspace.env.get("GITHUB_STEP_SUMMARY")) {
            output::append_to_file(&workspace.cwd.join(path), &view.job_summary())?;
        }
        Ok(outcome.status(fail_on))
    }

    fn accept(&self, workspace: &Workspace, outcome: &mut Outcome) -> Result<(), Failure> {
        let path = self.gate.baseline_path(workspace);
        let name = relative(&path, &workspace.cwd);
        if outcome.aborted {
            output::tell(&format!("Did not write {name}, since not everything could be analyzed"));
            return Ok(());
        }
        let (baseline, text) = Baseline::record(outcome, &workspace.root);
        output::write_file(&path, &text)?;
        outcome.apply_baseline(&baseline);
        output::tell(&format!("Wrote {} to {name}", words::count(outcome.baselined, "finding")));
        Ok(())
    }
}

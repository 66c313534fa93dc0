//! What `limits`, `tags`, `explain` and `graph` share.

use std::sync::Arc;

use playproof_analyzer::{
    questions::Flag,
    report::{Finding, Report, Severity},
};
use playproof_graph::{Name, Problem, db::Database};

use super::reporting::Gate;
use crate::{
    Workspace,
    args::RunArgs,
    problems::refusal,
    run::{self, Run},
};

/// How many valid names are offered for one that is not.
const MOST_OFFERED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Terminal,
    Json,
}

/// The options of `limits` and `tags`.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// The form of the report
    #[arg(long, default_value = "terminal")]
    pub format: Format,
    #[command(flatten)]
    pub gate: Gate,
    #[command(flatten)]
    pub run: RunArgs,
}

/// The run that the arguments ask for, if it can be analyzed.
pub(super) fn only_run(db: &Database, workspace: &Workspace, args: &RunArgs) -> Result<(Run, Arc<Report>), Problem> {
    let [run] = <[Run; 1]>::try_from(run::plan(db, workspace, args)?).map_err(|runs| {
        let names: Vec<_> = runs.iter().filter_map(|run| run.name.as_deref()).collect();
        let help = format!("name a playbook, or choose with --run among: {}", names.join(", "));
        Problem { help: Some(help), ..refusal("this command is about one run, and there are several") }
    })?;
    let report = run.analyze(db);
    if report.aborted { Err(abort(report)) } else { Ok((run, report)) }
}

/// Why a run could not be analyzed.
pub(super) fn abort(report: Arc<Report>) -> Problem {
    let error = report.findings.iter().find(|finding| finding.severity == Severity::Error);
    let problem = |finding: &Finding| Problem {
        span: finding.span,
        message: finding.message.clone(),
        help: finding.help.clone(),
    };
    error.map_or_else(|| refusal("the run cannot be analyzed"), problem)
}

/// Refuses a host, a tag or a variable, and names the nearest that exist.
pub(super) fn unknown(message: String, typed: &str, known: impl IntoIterator<Item = Name>) -> Problem {
    let mut known: Vec<_> = known.into_iter().map(|name| (strsim::damerau_levenshtein(typed, &name), name)).collect();
    known.sort_unstable();
    known.dedup();
    let nearest: Vec<_> = known.iter().take(MOST_OFFERED).map(|(_, name)| format!("`{name}`")).collect();
    Problem { help: (!nearest.is_empty()).then(|| format!("the nearest: {}", nearest.join(", "))), ..refusal(message) }
}

pub(super) fn flag(flag: Flag) -> &'static str {
    match flag {
        Flag::Limit => "--limit",
        Flag::Tags => "--tags",
        Flag::SkipTags => "--skip-tags",
    }
}

pub(super) fn quoted(value: &str) -> String {
    // A shell leaves a comma alone, but shlex does not.
    let is_plain = value.split(',').all(|part| shlex::try_quote(part).is_ok_and(|quoted| quoted == part));
    if is_plain { value.into() } else { shlex::try_quote(value).unwrap_or_default().into() }
}

pub(super) fn texts<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<&'static str> {
    names.into_iter().map(Name::as_str).collect()
}

//! What `limits`, `tags`, `explain` and `graph` share.

use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use playproof_analyzer::{
    questions::{Caused, Flag, Safety},
    report::{Finding, Report, Severity},
};
use playproof_graph::{Name, Problem, db::Database};
use serde::Serialize;

use super::reporting::Gate;
use crate::{
    Status, Workspace,
    args::RunArgs,
    output::{
        json::Place,
        words::{self, plain},
    },
    problems::refusal,
    run::{self, Run},
    sources::Sources,
};

/// How many valid names are offered for one that is not.
const MOST_OFFERED: usize = 3;
/// A longer first column pushes only its own row aside.
const MOST_WIDTH: usize = 40;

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

impl Options {
    pub(super) fn status<'a>(&self, workspace: &Workspace, caused: impl Iterator<Item = &'a Caused>) -> Status {
        let fail_on = self.gate.fail_on(workspace);
        let mut worst = caused.filter_map(|caused| caused.findings.first());
        if worst.any(|finding| fail_on.fails(finding)) { Status::Failed } else { Status::Passed }
    }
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

pub(super) fn verdict(safety: Safety) -> &'static str {
    match safety {
        Safety::Safe => "safe",
        Safety::Unknown => "unknown",
        Safety::MayFail => "may_fail",
        Safety::Fails => "fails",
    }
}

pub(super) fn quoted(value: &str) -> String {
    // A shell leaves a comma alone, but shlex does not.
    let is_plain = value.split(',').all(|part| shlex::try_quote(part).is_ok_and(|quoted| quoted == part));
    if is_plain { value.into() } else { shlex::try_quote(value).unwrap_or_default().into() }
}

/// One row of a table, with what breaks below it.
pub(super) struct Row<'a> {
    pub label: String,
    pub caused: &'a Caused,
    pub advice: String,
}

pub(super) fn table(sources: &Sources, rows: &[Row]) -> String {
    let width =
        rows.iter().map(|row| row.label.chars().count()).filter(|width| *width <= MOST_WIDTH).max().unwrap_or(0);
    let mut out = String::new();
    for Row { label, caused, advice } in rows {
        let colour = match caused.safety {
            Safety::Safe => AnsiColor::Green,
            Safety::Unknown => AnsiColor::Cyan,
            Safety::MayFail => AnsiColor::Yellow,
            Safety::Fails => AnsiColor::Red,
        };
        let (style, word) =
            (Style::new().bold().fg_color(Some(colour.into())), verdict(caused.safety).replace('_', " "));
        out += format!("{style}{word:8}{style:#}  {:width$}  {}", plain(label), plain(advice)).trim_end();
        out += "\n";
        out.extend(reasons(sources, caused).iter().map(|line| format!("            {line}\n")));
    }
    out
}

/// The read that breaks first, and the setter that did not run.
fn reasons(sources: &Sources, caused: &Caused) -> Vec<String> {
    let line = |span, message: &str| format!("{}: {}", words::place(sources.locate(span)), plain(message));
    let more = |count: usize| (count > 1).then(|| format!("and {}", words::count(count - 1, "other read")));
    let Some(finding) = caused.findings.first() else {
        let first = caused.unknown.first().map(|read| line(read.span, read.reason.as_deref().unwrap_or_default()));
        return first.into_iter().chain(more(caused.unknown.len())).collect();
    };
    let condition = finding.condition.as_ref().map(|condition| format!(", when {condition}")).unwrap_or_default();
    let read = line(finding.span, &format!("{}{condition}", finding.message));
    let setter = finding.trace.first().map(|step| line(step.span, &step.message));
    [read].into_iter().chain(setter).chain(more(caused.findings.len())).collect()
}

/// The part of a JSON row that says what breaks.
#[derive(Serialize)]
pub(super) struct Grounds<'a> {
    /// The first finding, or else the first unknown read.
    read: Option<Broken<'a>>,
    findings: usize,
    unknown_reads: usize,
}

#[derive(Serialize)]
struct Broken<'a> {
    rule: Option<&'static str>,
    variable: Option<&'a str>,
    #[serde(flatten)]
    at: Step<'a>,
    condition: Option<&'a str>,
    trace: Vec<Step<'a>>,
}

#[derive(Serialize)]
struct Step<'a> {
    message: &'a str,
    #[serde(flatten)]
    place: Place,
}

pub(super) fn grounds<'a>(sources: &Sources, caused: &'a Caused) -> Grounds<'a> {
    let step = |span, message: &'a str| Step { message, place: Place(sources.locate(span)) };
    let finding = caused.findings.first().map(|finding| Broken {
        rule: Some(finding.rule.name()),
        variable: finding.variable.as_deref(),
        at: step(finding.span, &finding.message),
        condition: finding.condition.as_deref(),
        trace: finding.trace.iter().map(|it| step(it.span, &it.message)).collect(),
    });
    let unknown = caused.unknown.first().map(|read| Broken {
        rule: None,
        variable: None,
        at: step(read.span, read.reason.as_deref().unwrap_or_default()),
        condition: None,
        trace: Vec::new(),
    });
    Grounds { read: finding.or(unknown), findings: caused.findings.len(), unknown_reads: caused.unknown.len() }
}

/// Says that the run without `flags` has errors of its own, which the rows leave out.
pub(super) fn own_errors(db: &Database, workspace: &Workspace, whole: &Report, flags: &str) -> String {
    let is_error = |finding: &&Finding| crate::triage::severity(db, workspace, finding) == Some(Severity::Error);
    match whole.findings.iter().filter(is_error).count() {
        0 => String::new(),
        errors => {
            format!("Not counted: {} that `playproof analyze` finds without {flags}.\n", words::count(errors, "error"))
        }
    }
}

/// A heading for each run, if there are several.
pub(super) fn sections(runs: &[Run], bodies: impl Iterator<Item = String>) -> String {
    let heading = |run: &Run| run.name.as_ref().filter(|_| runs.len() > 1).map(|name| format!("Run {}\n", plain(name)));
    runs.iter().zip(bodies).map(|(run, body)| heading(run).unwrap_or_default() + &body).collect::<Vec<_>>().join("\n")
}

pub(super) fn texts<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<&'static str> {
    names.into_iter().map(Name::as_str).collect()
}

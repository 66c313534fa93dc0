//! The answers of `limits` and `tags`: a row for each value of a flag, shown by cause.

use anstyle::AnsiColor;
use indexmap::{IndexMap, IndexSet};
use playproof_analyzer::{
    questions::{self, Caused, Flag, Likelihood, Safety},
    report::{Finding, NotChecked, Report, Severity},
};
use playproof_graph::Span;
use serde::Serialize;

use super::corrections;
use crate::{
    Status,
    fail_on::FailOn,
    output::{
        json::Place,
        layout::{self, labelled},
        words::{self, plain},
    },
    run::Run,
    sources::Sources,
};

/// More remedies for one cause are only counted.
const MOST_REMEDIES: usize = 6;

/// How a command speaks of its rows.
pub(super) trait Row {
    fn caused(&self) -> &Caused;
    fn flag(&self) -> Flag;
    /// Names some rows, as briefly as it can.
    fn label(rows: &[&Self]) -> String;
    /// Each remedy for rows that break for one cause, with the rows that it is for.
    fn remedies<'a>(rows: &[&'a Self]) -> Vec<(String, Vec<&'a Self>)>;
}

/// What keeps a row from being safe. Rows with the same share a paragraph.
#[derive(PartialEq, Eq, Hash)]
enum Reason<'a> {
    Finding { cause: &'a str },
    UnknownRead(Span),
    NotChecked,
    NoTask,
}

/// A paragraph for each cause, the likeliest first. Safe rows are left out.
pub(super) fn by_cause<R: Row>(sources: &Sources, rows: &[&R]) -> String {
    let mut groups: IndexMap<_, Vec<&R>> = IndexMap::new();
    for &row in rows {
        let caused = row.caused();
        let reason = match (caused.findings.first(), caused.unknown.first()) {
            (Some(finding), _) => Reason::Finding { cause: &finding.cause },
            (None, Some(read)) => Reason::UnknownRead(read.span),
            _ if caused.is_idle && !caused.is_partial => Reason::NoTask,
            _ if caused.is_blind() => Reason::NotChecked,
            _ => continue,
        };
        groups.entry((caused.verdict(), reason)).or_default().push(row);
    }
    groups.sort_by_cached_key(|(verdict, reason), rows| {
        let likelihood = rows[0].caused().findings.first().map(Likelihood::of);
        (likelihood.is_none(), likelihood, std::cmp::Reverse(*verdict), *reason == Reason::NoTask)
    });
    groups.iter().map(|((verdict, reason), rows)| paragraph(sources, *verdict, reason, rows)).collect()
}

fn paragraph<R: Row>(sources: &Sources, safety: Safety, reason: &Reason, rows: &[&R]) -> String {
    let (word, colour) = match safety {
        _ if *reason == Reason::NoTask => ("selects no task", AnsiColor::Cyan),
        Safety::Fails => ("fails", AnsiColor::Red),
        Safety::MayFail => ("may fail", AnsiColor::Yellow),
        Safety::Unknown | Safety::Safe => ("unknown", AnsiColor::Cyan),
    };
    let (style, caused) = (colour.on_default().bold(), rows[0].caused());
    let mut out = format!("{style}{word}{style:#}: {}\n", layout::hanging(&R::label(rows), word.len() + 2, 4));
    let line = |label, span, text: &str| labelled(label, &format!("{}: {text}", words::place(sources.locate(span))));
    let more = |count: usize| (count > 0).then(|| labelled("also", &words::count(count, "other read")));
    match reason {
        Reason::Finding { .. } => {
            let first = &caused.findings[0];
            let worse = caused.findings.iter().find(|other| other.severity > first.severity);
            let when = |finding: &Finding| finding.condition.as_ref().map(layout::condition);
            out += &line("read", first.span, &first.message);
            out.extend(when(first));
            out.extend(first.trace.first().map(|step| line("cause", step.span, &step.message)));
            if let Some(worse) = worse {
                out += &line("read", worse.span, &worse.message);
                out.extend(when(worse));
            }
            let reads: IndexSet<Span> = caused.findings.iter().map(|finding| finding.span).collect();
            out.extend(more(reads.len().saturating_sub(1 + usize::from(worse.is_some()))));
            out += &remedies(rows);
        }
        Reason::UnknownRead(span) => {
            out += &line("read", *span, caused.unknown[0].reason.as_deref().unwrap_or_default());
            out.extend(more(caused.unknown.len() - 1));
        }
        Reason::NotChecked => {
            out += &labelled("cause", "nothing breaks in what was checked, but part of the run was not checked")
        }
        Reason::NoTask => {}
    }
    out + "\n"
}

fn remedies<R: Row>(rows: &[&R]) -> String {
    let all = R::remedies(rows);
    let line = |(remedy, rows): &(String, Vec<&R>)| match all.len() {
        1 => remedy.clone(),
        _ => format!("for {}: {remedy}", R::label(rows)),
    };
    let more = all.len().saturating_sub(MOST_REMEDIES);
    let more = (more > 0).then(|| format!("and {more} more; --format json lists all"));
    let lasting = corrections::lasting(&rows[0].caused().findings[0], rows[0].flag());
    let lasting = lasting.map(|repair| format!("for good: {repair}"));
    let lines = all.iter().take(MOST_REMEDIES).map(line).chain(more).chain(lasting);
    lines.enumerate().map(|(index, text)| labelled(if index == 0 { "help" } else { "" }, &text)).collect()
}

/// The blind spots of the whole run and of each narrowed one, each once. One that a row's finding causes is left out.
pub(super) fn blind_spots<'a>(whole: &'a Report, caused: impl Iterator<Item = &'a Caused>) -> Vec<&'a NotChecked> {
    let mut spots = IndexMap::new();
    let untold = |caused: &'a Caused| {
        let tells_of = |finding: &Finding, spot: Span| {
            finding.span == spot || finding.task.as_ref().is_some_and(|task| task.span == spot)
        };
        caused.not_checked.iter().filter(move |spot| !caused.findings.iter().any(|it| tells_of(it, spot.span)))
    };
    for spot in whole.not_checked.iter().chain(caused.flat_map(untold)) {
        spots.entry((spot.span, &spot.what)).or_insert(spot);
    }
    spots.into_values().collect()
}

pub(super) fn list_blind_spots(sources: &Sources, spots: &[&NotChecked]) -> String {
    let mut alike = IndexMap::<_, Vec<Span>>::new();
    spots.iter().for_each(|spot| alike.entry((&spot.what, &spot.help)).or_default().push(spot.span));
    let paragraph = |((what, help), spans): ((&String, &String), Vec<Span>)| {
        let others = spans[1..].iter().map(|span| words::place(sources.locate(*span))).collect();
        layout::not_checked(sources.locate(spans[0]), what) + &layout::also(others, "json") + &labelled("help", help)
    };
    alike.into_iter().map(|group| paragraph(group) + "\n").collect()
}

/// What a row causes comes first. Without that, a pass needs every task to have been analyzed.
pub(super) fn status(fail_on: FailOn, whole: &Report, rows: &[&Caused]) -> Status {
    let is_blind = !whole.not_checked.is_empty() || rows.iter().any(|caused| caused.is_blind());
    let is_idle = if rows.is_empty() { whole.is_idle() } else { rows.iter().all(|caused| caused.is_idle) };
    if rows.iter().flat_map(|caused| &caused.findings).any(|finding| fail_on.fails(finding)) {
        Status::Failed
    } else if is_idle || questions::is_partial(whole) || rows.iter().any(|caused| caused.is_partial) {
        Status::CouldNotAnalyze
    } else if fail_on.unchecked && is_blind {
        Status::Failed
    } else {
        Status::Passed
    }
}

pub(super) fn verdict(caused: &Caused) -> &'static str {
    match caused.verdict() {
        Safety::Safe => "safe",
        Safety::Unknown => "unknown",
        Safety::MayFail => "may_fail",
        Safety::Fails => "fails",
    }
}

/// Says that the run without `flags` has errors of its own, which the rows leave out.
pub(super) fn own_errors(findings: &[Finding], flags: &str) -> String {
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
    match errors.map(|finding| (finding.span, &finding.variable)).collect::<IndexSet<_>>().len() {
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

/// The part of a JSON row that says what breaks.
#[derive(Serialize)]
pub(super) struct Grounds<'a> {
    /// The first finding, or else the first unknown read.
    read: Option<Broken<'a>>,
    findings: usize,
    unknown_reads: usize,
    selects_no_task: bool,
}

#[derive(Serialize)]
struct Broken<'a> {
    rule: Option<&'static str>,
    variable: Option<&'a str>,
    #[serde(flatten)]
    at: Step<'a>,
    certain: bool,
    condition: Option<String>,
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
        certain: finding.certain,
        condition: finding.condition.as_ref().map(ToString::to_string),
        trace: finding.trace.iter().map(|it| step(it.span, &it.message)).collect(),
    });
    let unknown = caused.unknown.first().map(|read| Broken {
        rule: None,
        variable: None,
        at: step(read.span, read.reason.as_deref().unwrap_or_default()),
        certain: false,
        condition: None,
        trace: Vec::new(),
    });
    Grounds {
        read: finding.or(unknown),
        findings: caused.findings.len(),
        unknown_reads: caused.unknown.len(),
        selects_no_task: caused.is_idle,
    }
}

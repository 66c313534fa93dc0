//! The wording that the formats share, and the neutralising of text that comes from the project.

use std::{collections::BTreeSet, fmt};

use playproof_analyzer::report::{Condition, Read, Severity, Verdict};
use playproof_graph::Name;

use super::{
    Show, View, hosts,
    items::{self, Item},
};
use crate::{
    sources::Location,
    text::{command, severity},
    triage::{Base, Outcome},
};

/// The label of the command that shows a finding of `check`.
pub(super) const WITNESS: &str = "witness";

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Proven => "proven",
        Verdict::Fails => "fails",
        Verdict::MayFail => "may_fail",
        Verdict::Unknown => "unknown",
    }
}

/// "1 host", "2 hosts".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The text on one line, with nothing that a terminal or a CI log would act on. It keeps its number of characters.
pub fn plain(text: &str) -> String {
    let harmless = |c: char| match c {
        '\t' | '\n' | '\r' => ' ',
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    // GitHub's runner obeys `##[command]`, and Azure's `##vso[command]`, anywhere in a line.
    text.chars().map(harmless).collect::<String>().replace("##[", "##［").replace("##vso[", "##vso［")
}

/// The text as a span of code in Markdown, where nothing is markup, a link or a mention.
pub fn code_span(text: &str) -> String {
    let (fence, pad) = (fence(text, 1), if text.contains('`') || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", plain(text))
}

/// More backticks than any run of them in the text.
pub fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

/// `file:line:column`, safe to start a line with.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = plain(&self.file);
        // GitHub's runner obeys a line that starts with `::`.
        let prefix = if file.trim_start().starts_with(':') { "./" } else { "" };
        write!(f, "{prefix}{file}:{}:{}", self.line, self.column)
    }
}

pub fn place(at: Option<Location>) -> String {
    at.map_or("command line".to_owned(), |at| at.to_string())
}

/// A line for each read that `--show` asks for.
pub(super) fn read_list(view: &View) -> Vec<String> {
    let excerpts = view.excerpts();
    let line = |(at, read): (_, &Read)| {
        let expression = excerpts.expression(read.span).map(|text| format!(" `{text}`"));
        let reason = read.reason.as_ref().map(|reason| format!(": {reason}"));
        let obstacle = read.obstacle.and_then(|span| view.sources.locate(span)).map(|at| format!(" (see {at})"));
        let said: String = [expression, reason, obstacle].into_iter().flatten().collect();
        format!("{}: {}{}", place(at), verdict(read.verdict).replace('_', " "), plain(&said))
    };
    view.shown_reads().into_iter().map(line).collect()
}

/// What there is to say of an item beside its message and its trace, as labelled lines of plain text.
pub(super) fn particulars(view: &View, item: &Item) -> Vec<(&'static str, String)> {
    let task = item.task.map(|task| {
        let place = view.sources.locate(task.span).map(|at| format!("{}:{}", at.file, at.line)).unwrap_or_default();
        let others = if item.other_tasks > 0 { format!(" and {} more", item.other_tasks) } else { String::new() };
        if task.name.is_empty() { place + &others } else { format!("{} ({place}){others}", task.name) }
    });
    let names = item.runs.iter().filter_map(|&run| view.outcome.runs[run].0.name.as_deref());
    let witness = item.rule.and(view.outcome.witness(&item.runs));
    let clauses = item.condition.into_iter().flat_map(clauses).map(|(label, text)| (label, Some(text.to_owned())));
    let about = [
        ("change", item.rule.and(view.outcome.change_in_ansible(item.span)).map(str::to_owned)),
        ("task", task),
        ("hosts", Some(hosts::fold(&item.hosts))),
        (
            "runs",
            (view.outcome.runs.len() > 1 && view.outcome.coverage.is_none()).then(|| Vec::from_iter(names).join(", ")),
        ),
    ];
    let lines = about.into_iter().chain(clauses).chain([
        ("names", taken_from_it(&item.names)),
        (WITNESS, witness.map(|arguments| format!("playproof analyze {}", command(arguments)))),
        ("help", item.help.map(str::to_owned)),
    ]);
    lines.filter_map(|(label, text)| Some((label, plain(&text.filter(|text| !text.is_empty())?)))).collect()
}

/// One to a line, each with its label.
pub fn clauses(condition: &Condition) -> impl Iterator<Item = (&'static str, &str)> {
    condition.0.iter().enumerate().map(|(index, clause)| (if index == 0 { "only if" } else { "and" }, &**clause))
}

/// Every name is given, so that a reader can see a stray one.
pub(super) fn taken_from_it(names: &[Name]) -> Option<String> {
    let names = BTreeSet::from_iter(names.iter().map(Name::as_str));
    (!names.is_empty()).then(|| format!("taken to come from it: {}", Vec::from_iter(names).join(", ")))
}

/// The item's message. For a blind spot, it goes on with the names and the way to supply it.
pub(super) fn one_line(item: &Item) -> String {
    let help = if item.rule.is_none() { item.help.map(str::to_owned) } else { None };
    plain(
        &[Some(headline(item)), taken_from_it(&item.names), help].into_iter().flatten().collect::<Vec<_>>().join("; "),
    )
}

pub(super) fn headline(item: &Item) -> String {
    plain(&format!("{}{}", if item.rule.is_none() { "not checked: " } else { "" }, item.message))
}

/// Where a finding is, if CI shows it at the changed line that causes it.
pub(super) fn elsewhere(view: &View, item: &Item) -> String {
    let at = item.rule.and(view.outcome.changed_line(item.span)).and_then(|_| view.in_repository(item.span));
    at.map(|at| format!(" (at {at})")).unwrap_or_default()
}

/// The whole of an item as lines of plain text, for the formats that have one field for it.
pub(super) fn story(view: &View, item: &Item) -> String {
    let steps = item.trace.iter().map(|step| match view.sources.locate(step.span) {
        Some(at) => format!("{at}: {}", plain(&step.message)),
        None => format!("note: {}", plain(&step.message)),
    });
    let particulars = particulars(view, item).into_iter().map(|(label, text)| format!("{label}: {text}"));
    [headline(item) + &elsewhere(view, item)].into_iter().chain(steps).chain(particulars).collect::<Vec<_>>().join("\n")
}

/// A line about the notes that a format for people leaves out.
pub(super) fn unlisted_notes(view: &View) -> Option<String> {
    let notes = if view.shows(Show::Notes) { 0 } else { items::unlisted_notes(view.outcome) };
    (notes > 0).then(|| format!("`--show notes` lists {} left out here", count(notes, "note")))
}

/// What was analyzed, and against which versions.
pub(super) fn scope(outcome: &Outcome) -> Option<String> {
    let mut targets: Vec<String> = Vec::new();
    for (run, _) in &outcome.runs {
        let (ansible, origin, jinja) = (run.invocation.ansible, &run.version_origin, run.invocation.jinja);
        let target = if run.invocation.version_guessed && outcome.runs.len() == 1 {
            format!("Ansible {ansible} ({origin}), Jinja2 {jinja}")
        } else {
            format!("Ansible {ansible}, Jinja2 {jinja}")
        };
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    if let Some(coverage) = &outcome.coverage {
        let starts = count(coverage.starts, "command line");
        return Some(plain(&format!("Started from {starts}; {}", targets.join("; "))));
    }
    let subject = match &outcome.runs[..] {
        [] => return None,
        [(run, _)] => {
            run.name.as_ref().filter(|name| *name != ".").map(|name| format!("Run {name}: ")).unwrap_or_default()
        }
        runs => format!("{} runs: ", runs.len()),
    };
    let stand_in = outcome.runs.iter().all(|(run, _)| run.invocation.stand_in_hosts);
    let hosts = count(outcome.count_hosts(), if stand_in { "stand-in host" } else { "host" });
    Some(plain(&format!("{subject}{} on {hosts}; {}", count(outcome.count_tasks(), "task"), targets.join("; "))))
}

/// The last line of a report. It counts the reads by verdict, unless that would pass for a proof of nothing.
pub(super) fn tally(outcome: &Outcome) -> String {
    if outcome.runs.iter().all(|(_, report)| report.aborted) && outcome.reads.is_empty() {
        return "Could not analyze: nothing is proven".to_owned();
    }
    let hidden = [(outcome.suppressed, "suppressed"), (outcome.baselined, "in the baseline")];
    let found =
        [Severity::Error, Severity::Warning, Severity::Note].map(|it| (outcome.count_findings(it), severity(it)));
    let mut parts: Vec<String> = found.iter().filter(|(n, _)| *n > 0).map(|&(n, noun)| count(n, noun)).collect();
    match (outcome.count_certain(), found[0].0) {
        (_, 0) => {}
        (certain, errors) if certain == errors => parts[0] += " (certain)",
        (certain, errors) => parts[0] += &format!(" ({certain} certain, {} only if)", errors - certain),
    }
    let blind_spots = outcome.not_checked.len();
    let is_clean = parts.is_empty();
    let new = if outcome.comparison.is_some() || hidden.iter().any(|(n, _)| *n > 0) { "new " } else { "" };
    match blind_spots {
        0 if is_clean => parts.push(format!("No {new}findings")),
        0 => {}
        _ if is_clean => {
            parts.push(format!("{} not checked, nothing {new}found elsewhere", count(blind_spots, "place")))
        }
        _ => parts.push(format!("{} not checked", count(blind_spots, "place"))),
    }
    parts.extend(hidden.iter().filter(|(n, _)| *n > 0).map(|(n, how)| format!("{n} {how}")));
    if let Some(comparison) = &outcome.comparison {
        let base = match &comparison.base {
            Base::Revision(id) => format!("at {id:.9}"),
            Base::Ansible(version) => format!("on Ansible {version}"),
        };
        parts.extend((comparison.mended > 0).then(|| format!("{} mended", comparison.mended)));
        parts.extend((comparison.unchanged > 0).then(|| format!("{} already there {base}", comparison.unchanged)));
    }
    let findings = parts.join(", ");
    if outcome.runs.iter().all(|(_, report)| report.is_idle()) {
        let findings = if is_clean && blind_spots == 0 { String::new() } else { format!(". {findings}") };
        return format!("Nothing is proven: no task is reached on any host{findings}");
    }
    let [proven, fails, may_fail, unknown] =
        [Verdict::Proven, Verdict::Fails, Verdict::MayFail, Verdict::Unknown].map(|it| outcome.count_reads(it));
    let partial = if outcome.aborted { "Could not analyze everything. " } else { "" };
    let (reads, fail) = (count(outcome.reads.len(), "read"), if fails == 1 { "fails" } else { "fail" });
    format!("{partial}{findings}. {reads}: {proven} proven, {fails} {fail}, {may_fail} may fail, {unknown} unknown")
}

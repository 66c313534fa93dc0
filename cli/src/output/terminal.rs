//! The report for people: each cause once, with its source lines, then the counts.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use ariadne::{Color, Label, ReportKind, Source};
use playproof_analyzer::report::{Finding, Severity};
use playproof_graph::Span;

use super::{
    View, hosts,
    words::{self, plain},
};
use crate::{excerpt::Excerpts, settings::FailOn, text, triage::Reported};

/// How many other reads with the same cause are listed before the rest is only counted.
const MOST_OTHERS: usize = 10;
const BOLD: Style = Style::new().bold();

pub(super) fn render(view: &View) -> String {
    let mut out = String::new();
    write_report(view, &mut out).expect("a string takes any text");
    out
}

fn write_report(view: &View, out: &mut String) -> fmt::Result {
    let outcome = view.outcome;
    if view.show.is_some() {
        writeln!(out, "{}", words::read_list(view))?;
    }
    let excerpts = Excerpts::new(view.db, view.sources, &outcome.runs);
    for group in view.by_cause() {
        write_group(view, &excerpts, &group, out)?;
    }
    let inputs: rustc_hash::FxHashSet<_> =
        outcome.runs.iter().flat_map(|(_, report)| &report.inputs).map(|it| it.name).collect();
    if !inputs.is_empty() {
        let inputs = words::count(inputs.len(), "variable");
        writeln!(out, "With no inventory, {inputs} that nothing defines count as inputs: see `playproof inputs`")?;
    }
    if let Some(scope) = words::scope(outcome) {
        writeln!(out, "{scope}")?;
    }
    let colour = match outcome.status(FailOn::Error) {
        crate::Status::Passed if outcome.count_findings(Severity::Warning) > 0 || outcome.count_tasks() == 0 => {
            AnsiColor::Yellow
        }
        crate::Status::Passed => AnsiColor::Green,
        _ => AnsiColor::Red,
    };
    let style = colour.on_default().bold();
    writeln!(out, "{style}{}{style:#}", words::tally(outcome))
}

fn write_group(view: &View, excerpts: &Excerpts, group: &[&Reported], out: &mut String) -> fmt::Result {
    let first = &group[0].finding;
    let mut lines = write_frame(view, excerpts, first, out);
    lines.extend(words::particulars(view, group[0]));
    let help = lines.pop_if(|(label, _)| *label == "help");
    let mut others = indexmap::IndexSet::new();
    others.extend(group[1..].iter().map(|other| other_read(view, first, &other.finding)));
    let more = others.len().saturating_sub(MOST_OTHERS);
    let listed = others
        .into_iter()
        .take(MOST_OTHERS)
        .chain((more > 0).then(|| format!("and {more} more; --format concise lists all")));
    lines.extend(listed.enumerate().map(|(index, text)| (if index == 0 { "also" } else { "" }, text)));
    for (label, text) in lines.into_iter().chain(help) {
        let colon = if label.is_empty() { ' ' } else { ':' };
        writeln!(out, "{BOLD}{label:>7}{colon}{BOLD:#} {text}")?;
    }
    writeln!(out)
}

/// A line about a finding with the same cause as `first`, saying only what differs.
fn other_read(view: &View, first: &Finding, other: &Finding) -> String {
    let mut text = words::place(view.sources.locate(other.span));
    if let Some(variable) = other.variable.as_ref().filter(|_| other.variable != first.variable) {
        text += &format!(" `{variable}`");
    }
    if let Some(task) = other.task.as_ref().filter(|task| !task.span.contains(other.span)) {
        text.extend(view.sources.locate(task.span).map(|at| format!(" from {}:{}", at.file, at.line)));
    }
    if other.hosts != first.hosts && !other.hosts.is_empty() {
        text += &format!(" on {}", hosts::fold(&other.hosts));
    }
    if other.severity != first.severity {
        text += &format!(" ({})", text::severity(other.severity));
    }
    plain(&text)
}

/// Writes the heading and the excerpts. Returns a line for each place whose text may not be shown.
fn write_frame(view: &View, excerpts: &Excerpts, finding: &Finding, out: &mut String) -> Vec<(&'static str, String)> {
    let colour = match finding.severity {
        Severity::Error => Color::Red,
        Severity::Warning => Color::Yellow,
        Severity::Note => Color::Cyan,
    };
    let steps = finding.trace.iter().map(|step| (step.span, plain(&step.message), Color::Blue));
    let here = if finding.task.is_some() && finding.variable.is_some() { "read here" } else { "here" };
    let places: Vec<(Span, String, Color)> =
        [(finding.span, here.to_owned(), colour)].into_iter().chain(steps).collect();
    let (mut frames, mut labels, mut unshown) = (Frames(Vec::new()), Vec::new(), Vec::new());
    for (index, (span, message, colour)) in places.into_iter().enumerate() {
        match (view.sources.locate(span), excerpts.of(span)) {
            (Some(at), Some(excerpt)) => {
                // Each label gets a source of its own, blank but for its line: so it is headed by its own position,
                // the steps keep their order, and no line between two of them can be shown.
                let blank = at.line - 1;
                let marked = blank + excerpt.marked.start..blank + excerpt.marked.end;
                labels.push(((frames.0.len(), marked), message, colour));
                frames.0.push((plain(&at.file), Source::from("\n".repeat(blank) + &plain(&excerpt.line))));
            }
            (Some(at), None) if index == 0 => unshown.push(("at", at.to_string())),
            (Some(at), None) => unshown.push(("note", format!("{at}: {message}"))),
            (None, _) => unshown.extend((index > 0).then_some(("note", message))),
        }
    }
    let kind = format!("{}[{}]", text::severity(finding.severity), finding.rule.name());
    let primary = labels.first().map_or((0, 0..0), |(span, ..)| span.clone());
    let report = ariadne::Report::build(ReportKind::Custom(&kind, colour), primary)
        .with_message(format!("{BOLD}{}{BOLD:#}", plain(&finding.message)))
        .with_labels(
            labels.into_iter().map(|(span, text, colour)| Label::new(span).with_message(text).with_color(colour)),
        );
    let mut drawn = Vec::new();
    report.finish().write(frames, &mut drawn).expect("a vector takes any bytes");
    for line in String::from_utf8_lossy(&drawn).lines() {
        out.push_str(line.trim_end());
        out.push('\n');
    }
    unshown
}

/// The name and the text of each label's source.
struct Frames(Vec<(String, Source)>);

impl ariadne::Cache<usize> for Frames {
    type Storage = String;

    fn fetch(&mut self, id: &usize) -> Result<&Source, impl fmt::Debug> {
        self.0.get(*id).map(|(_, source)| source).ok_or(*id)
    }

    fn display<'a>(&self, id: &'a usize) -> Option<impl fmt::Display + 'a> {
        self.0.get(*id).map(|(name, _)| name.clone())
    }
}

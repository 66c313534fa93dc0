//! The report for people: each cause once, with its source lines and the certain ones first; then what was not checked, then the counts.

use anstyle::AnsiColor;
use indexmap::IndexSet;
use playproof_analyzer::report::Severity;
use rustc_hash::FxHashSet;

use super::{
    Show, View, coverage, frame, hosts,
    items::{self, Item, Section},
    layout, words,
};
use crate::{Status, excerpt::Excerpts, fail_on::FailOn, text};

pub(super) fn render(view: &View) -> String {
    let (outcome, excerpts, items) = (view.outcome, view.excerpts(), view.items());
    let mut out: String = words::read_list(view).iter().map(|line| layout::hanging(line, 0, 4) + "\n").collect();
    if view.shows(Show::Unknown) {
        out += "\n";
    }
    if view.shows(Show::Unreached) {
        let lines = coverage::unreached_list(view);
        out.extend(
            lines.iter().map(|line| layout::hanging(line, 0, 4) + "\n").chain(lines.first().map(|_| "\n".into())),
        );
    }
    let mut previous = Section::Certain;
    for group in items::by_cause(&items) {
        match (std::mem::replace(&mut previous, group[0].section), group[0].section) {
            (Section::Certain, Section::OnlyIf) => {
                out += &layout::heading("These fail only if the hosts are in some state:")
            }
            (Section::OnlyIf, Section::Other) => out += &layout::heading("Other findings:"),
            _ => {}
        }
        out += &cause(view, &excerpts, &group);
    }
    let inputs: FxHashSet<_> = outcome.runs.iter().flat_map(|(_, report)| &report.inputs).map(|it| it.name).collect();
    let inputs = (!inputs.is_empty()).then(|| {
        let inputs = words::count(inputs.len(), "variable");
        format!("With no inventory, what nothing defines is taken for an input: {inputs}; see `playproof inputs`")
    });
    let inputs = match outcome.coverage.as_ref().map(|coverage| coverage.inputs) {
        Some(0) => None,
        Some(inputs) => {
            Some(format!("Left for the user to supply: {}; see `playproof inputs`", words::count(inputs, "variable")))
        }
        None => inputs,
    };
    let remarks = [words::unlisted_notes(view), inputs, words::scope(outcome)];
    out.extend(remarks.iter().flatten().map(|text| layout::paragraph(text)));
    let has_doubts = outcome.count_findings(Severity::Warning) > 0 || !outcome.not_checked.is_empty();
    let colour = match [FailOn::default(), view.fail_on].map(|fail_on| outcome.status(fail_on)) {
        [Status::Passed, Status::Passed] if has_doubts => AnsiColor::Yellow,
        [Status::Passed, Status::Passed] => AnsiColor::Green,
        _ => AnsiColor::Red,
    };
    let style = colour.on_default().bold();
    out += &format!("{style}{}{style:#}\n", words::tally(outcome));
    out.extend(outcome.coverage.as_ref().map(|coverage| coverage::line(coverage) + "\n"));
    out
}

fn cause(view: &View, excerpts: &Excerpts, group: &[&Item]) -> String {
    let first = Item { names: group.iter().flat_map(|item| &item.names).copied().collect(), ..group[0].clone() };
    let (mut out, mut lines) = match first.rule {
        Some(_) => frame::draw(view.sources, excerpts, &first),
        None => (layout::not_checked(view.sources.locate(first.span), first.message), Vec::new()),
    };
    lines.extend(words::particulars(view, &first));
    let help = lines.pop_if(|(label, _)| *label == "help");
    let others: IndexSet<String> = group[1..].iter().map(|other| other_read(view, &first, other)).collect();
    out.extend(lines.into_iter().map(|(label, text)| match label {
        words::WITNESS => layout::labelled_command(label, &text),
        _ => layout::labelled(label, &text),
    }));
    out += &layout::also(Vec::from_iter(others), "concise");
    out.extend(help.map(|(label, text)| layout::labelled(label, &text)));
    out + "\n"
}

/// A line about an item with the same cause as `first`, saying only what differs.
fn other_read(view: &View, first: &Item, other: &Item) -> String {
    let mut text = words::place(view.sources.locate(other.span));
    if other.variable != first.variable {
        text.extend(other.variable.map(|variable| format!(" `{variable}`")));
    }
    if let Some(task) = other.task.filter(|task| !task.span.contains(other.span)) {
        text.extend(view.sources.locate(task.span).map(|at| format!(" from {}:{}", at.file, at.line)));
    }
    if other.hosts != first.hosts && !other.hosts.is_empty() {
        text += &format!(" on {}", hosts::fold(&other.hosts));
    }
    if other.severity != first.severity && other.rule.is_some() {
        text += &format!(" ({})", text::severity(other.severity));
    } else if other.section == Section::OnlyIf && other.condition != first.condition {
        text += " (under a condition of its own)";
    }
    text
}

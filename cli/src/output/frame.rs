//! A finding's heading, with the source lines of the read and of each step of its trace.

use std::fmt;

use anstyle::Style;
use ariadne::{Color, Label, ReportKind, Source};
use playproof_analyzer::report::Severity;

use super::{
    items::Item,
    layout::{self, WIDTH},
    words::plain,
};
use crate::{
    excerpt::{Excerpt, Excerpts},
    sources::Sources,
    text,
};

const BOLD: Style = Style::new().bold();
/// A line is cut so that the marked part ends by this column, which leaves room for the label after it.
const LAST_MARKED: usize = 100;
/// What is kept before the marked part of a line that is cut.
const LEAD: usize = 20;
/// The most of a source line, or of a label's line, after the gutter.
const LONGEST: usize = WIDTH + 25;

/// The drawing, and a labelled line for each place whose text may not be shown.
pub fn draw(sources: &Sources, excerpts: &Excerpts, item: &Item) -> (String, Vec<(&'static str, String)>) {
    let colour = match item.severity {
        Severity::Error => Color::Red,
        Severity::Warning => Color::Yellow,
        Severity::Note => Color::Cyan,
    };
    let here = if item.task.is_some() && item.variable.is_some() { "read here" } else { "here" };
    let steps = item.trace.iter().map(|step| (step.span, &*step.message, Color::Blue));
    let (mut shown, mut unshown) = (Vec::new(), Vec::new());
    for (index, (span, message, colour)) in [(item.span, here, colour)].into_iter().chain(steps).enumerate() {
        match (sources.locate(span), excerpts.of(span)) {
            (Some(at), Some(excerpt)) => shown.push((at, cropped(excerpt), message, colour)),
            (Some(at), None) if index == 0 => unshown.push(("at", at.to_string())),
            (Some(at), None) => unshown.push(("note", format!("{at}: {message}"))),
            (None, _) => unshown.extend((index > 0).then(|| ("note", message.to_owned()))),
        }
    }
    let gutter = shown.iter().map(|(at, ..)| at.line.to_string().len() + 2).max().unwrap_or_default();
    let (mut frames, mut labels) = (Frames(Vec::new()), Vec::new());
    for (index, (at, Excerpt { line, marked }, message, colour)) in shown.iter().enumerate() {
        // Each label gets a source of its own, blank but for its line: so it is headed by its own position, the
        // steps keep their order, and no line between two of them can be shown.
        let (blank, column) = (at.line - 1, marked.end + 4);
        let lines = layout::wrap(message, LONGEST - column);
        let text = lines.join(&format!("\n{:gutter$}│{:column$}", "", ""));
        labels
            .push(Label::new((index, blank + marked.start..blank + marked.end)).with_message(text).with_color(*colour));
        frames.0.push((format!("{at}{END_OF_PLACE}"), Source::from("\n".repeat(blank) + &plain(line))));
    }
    let kind = format!("{}[{}]", text::severity(item.severity), item.label());
    let primary = shown.first().map_or(0, |(at, excerpt, ..)| at.line - 1 + excerpt.marked.start);
    let report = ariadne::Report::build(ReportKind::Custom(&kind, colour), (0, primary..primary))
        .with_message(format!("{BOLD}{}{BOLD:#}", layout::hanging(item.message, kind.len() + 2, 4)))
        .with_labels(labels);
    let mut drawn = Vec::new();
    report.finish().write(frames, &mut drawn).expect("a vector takes any bytes");
    (String::from_utf8_lossy(&drawn).lines().map(finished).collect(), unshown)
}

/// ariadne follows a source's name with a position, which is wrong in a line that is cut. This marks what to drop.
const END_OF_PLACE: char = '\0';

fn finished(line: &str) -> String {
    match line.split_once(END_OF_PLACE) {
        Some((place, rest)) => {
            format!("{place}{}\n", rest.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit()))
        }
        None => format!("{}\n", line.trim_end()),
    }
}

fn cropped(Excerpt { line, marked }: Excerpt) -> Excerpt {
    let skipped = if marked.end > LAST_MARKED { marked.start.saturating_sub(LEAD) } else { 0 };
    let mut kept: Vec<char> = line.chars().skip(skipped).collect();
    if skipped > 0 {
        kept[0] = '…';
    }
    if kept.len() > LONGEST {
        kept.splice(LONGEST - 1.., ['…']);
    }
    Excerpt { line: String::from_iter(kept), marked: marked.start - skipped..(marked.end - skipped).min(LAST_MARKED) }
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

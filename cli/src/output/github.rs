//! Workflow commands and a job summary for GitHub Actions.

use playproof_analyzer::report::Severity;

use super::{
    View, hosts, items,
    words::{self, plain},
};
use crate::text;

/// GitHub drops a summary of more than 1 MiB.
const MOST_ROWS: usize = 150;
const MOST_CELL_CHARS: usize = 300;

pub fn annotations(view: &View) -> String {
    // GitHub shows ten annotations of each level for a step, so every cause gets one before any gets a second.
    let items = view.items();
    let mut ranked: Vec<_> =
        items::by_cause(&items).into_iter().flat_map(|group| group.into_iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut out = String::new();
    for (_, item) in ranked {
        let level = match item.severity {
            Severity::Note => "notice",
            other => text::severity(other),
        };
        let at = view.anchor(item);
        let mut place = format!("file={},line={},endLine={}", property(&at.file), at.line, at.end_line);
        // Columns are refused on an annotation of several lines.
        if at.line == at.end_line {
            place += &format!(",col={},endColumn={}", at.column, at.end_column);
        }
        let title = property(&format!("playproof: {}", item.label()));
        out += &format!("::{level} {place},title={title}::{}\n", data(&words::story(view, item)));
    }
    out + &words::tally(view.outcome) + "\n"
}

pub fn job_summary(view: &View) -> String {
    let mut out = format!("## playproof\n\n{}\n\n", words::tally(view.outcome));
    out.extend(words::scope(view.outcome).map(|scope| words::code_span(&scope) + "\n\n"));
    let items = view.items();
    let groups = items::by_cause(&items);
    if !groups.is_empty() {
        out += "| Severity | Rule | Where | Finding | Hosts | Help |\n| --- | --- | --- | --- | --- | --- |\n";
    }
    for group in groups.iter().take(MOST_ROWS) {
        let (item, at) = (group[0], view.anchor(group[0]));
        let more = if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
        let cells = [
            text::severity(item.severity).to_owned(),
            item.label().to_owned(),
            cell(&format!("{}:{}", at.file, at.line)) + &more,
            cell(
                &[Some(words::headline(item)), words::taken_from_it(&item.names)]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join("; "),
            ),
            cell(&hosts::fold(&item.hosts)),
            cell(item.help.unwrap_or_default()),
        ];
        out += &format!("| {} |\n", cells.join(" | "));
    }
    if groups.len() > MOST_ROWS {
        out += &format!("\nThe log has {} more.\n", groups.len() - MOST_ROWS);
    }
    out + "\n"
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&plain(text)).replace(':', "%3A").replace(',', "%2C")
}

/// A table is cut into cells at each `|` without a backslash, even within code.
fn cell(text: &str) -> String {
    let text: String = text.chars().take(MOST_CELL_CHARS).collect();
    if text.is_empty() { text } else { words::code_span(&text).replace('|', "\\|") }
}

//! How much of a repository `check` reached: in words, and as an LCOV tracefile.

use std::collections::BTreeMap;

use playproof_analyzer::questions::check::{Reason, Unreached};

use super::{
    View,
    words::{count, plain},
};
use crate::{sources::Location, triage::Coverage};

pub(super) fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::FileUnnamed => "nothing names this file",
        Reason::FileNotEntered => "no run comes to a task that uses this file",
        Reason::VariableUnread => "no run reads the variable",
        Reason::Guarded => "no setting that was tried gets past the conditions",
    }
}

/// The share is rounded down, so that 100% means all.
pub(super) fn line(coverage: &Coverage) -> String {
    let (reached, written) = (coverage.reached(), coverage.written);
    let percent = (reached * 100).checked_div(written).unwrap_or(100);
    let rest = if reached < written { "; `--show unreached` lists the rest" } else { "" };
    format!("Reached {percent}% of the {} that the project has{rest}", count(written, "read"))
}

/// By file and position.
pub(super) fn unreached<'a>(view: &'a View) -> impl Iterator<Item = (Location, &'a Unreached)> {
    let reads = view.outcome.coverage.iter().flat_map(|coverage| &coverage.unreached);
    reads.filter_map(|read| Some((view.sources.locate(read.span)?, read)))
}

/// A line for each file and reason.
pub(super) fn unreached_list(view: &View) -> Vec<String> {
    let mut files = BTreeMap::<_, Vec<usize>>::new();
    for (at, read) in unreached(view) {
        files.entry((at.file.clone(), read.reason)).or_default().push(at.line);
    }
    let line = |((file, why), mut lines): (_, Vec<usize>)| {
        let (reads, first) =
            (count(lines.len(), "read"), Location { file, line: 1, column: 1, end_line: 1, end_column: 1 });
        lines.dedup();
        let ranges = lines.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
        let (place, noun) = (first.to_string(), if lines.len() == 1 { "line" } else { "lines" });
        let file = place.rsplitn(3, ':').last().unwrap_or_default();
        format!("{file}: {reads} not reached, in {noun} {}: {}", Vec::from_iter(ranges).join(", "), reason(why))
    };
    files.into_iter().map(line).collect()
}

/// A line that has reads is hit if one of them was reached, and each read is a branch of its line.
pub(super) fn lcov(view: &View) -> String {
    let reached = view.outcome.reads.iter().map(|read| (read.span, true));
    let unreached = view.outcome.coverage.iter().flat_map(|it| &it.unreached).map(|read| (read.span, false));
    let mut files = BTreeMap::<String, BTreeMap<usize, Vec<bool>>>::new();
    for (span, is_reached) in
        reached.chain(unreached).filter(|(span, _)| span.path().starts_with(&view.workspace.repository))
    {
        if let Some(at) = view.in_repository(span) {
            files.entry(plain(&at.file)).or_default().entry(at.line).or_default().push(is_reached);
        }
    }
    let mut out = String::new();
    for (file, lines) in files {
        let hits = |reads: &[bool]| reads.iter().filter(|is_reached| **is_reached).count();
        out += &format!("TN:\nSF:{file}\n");
        for (line, reads) in &lines {
            out.extend(reads.iter().enumerate().map(|(at, hit)| format!("BRDA:{line},0,{at},{}\n", u8::from(*hit))));
        }
        let all: Vec<bool> = lines.values().flatten().copied().collect();
        out += &format!("BRF:{}\nBRH:{}\n", all.len(), hits(&all));
        out.extend(lines.iter().map(|(line, reads)| format!("DA:{line},{}\n", hits(reads))));
        let hit = lines.values().filter(|reads| hits(reads) > 0).count();
        out += &format!("LF:{}\nLH:{hit}\nend_of_record\n", lines.len());
    }
    out
}

//! What a read comes to on each kind of host, and where its value is from.

use gen_lsp_types::{Hover, HoverParams};
use playproof_analyzer::{
    probe::{Defined, Inspection, Origin, Standing},
    report::{Read, Verdict},
};
use playproof_graph::{Name, Span};

use super::{
    context::Analysis,
    cursor::{self, Word},
    definitions,
    page::Page,
    requests::{Answer, Point, View},
};
use crate::output::{hosts, words};

/// More kinds of host than this are counted rather than shown.
const MOST_KINDS: usize = 8;
const MOST_DEFINITIONS: usize = 8;

/// The hosts of one run that see the same.
struct Kind<'a> {
    run: Option<&'a str>,
    hosts: Vec<Name>,
    inspection: &'a Inspection,
}

pub fn answer(view: &View, params: &HoverParams) -> Answer<Option<Hover>> {
    let Some(point) = view.point(&params.text_document_position_params) else { return Ok(None) };
    let (analyses, survey) = (view.knowledge.analyses()?, view.knowledge.survey(point.file)?);
    let mut kinds: Vec<Kind> = Vec::new();
    for (run, probed) in &survey.runs {
        let is_witness = |run: &str| analyses.iter().any(|analysis| analysis.is_witness(run));
        let run = run.as_deref().filter(|run| survey.runs.len() > 1 || is_witness(run));
        for inspection in probed.at(point.offset as u32) {
            match kinds.iter_mut().find(|kind| kind.run == run && is_alike(kind.inspection, inspection)) {
                Some(kind) => kind.hosts.extend(inspection.hosts.iter()),
                None => kinds.push(Kind { run, hosts: inspection.hosts.to_vec(), inspection }),
            }
        }
    }
    // What is wrong comes first, and is never cut off.
    kinds.sort_by_key(|kind| kind.inspection.defined == Defined::Yes);
    let read = read_at(analyses, &point);
    let mut page = Page::new(view);
    let source = |span: Span| point.text.as_str().get(span.start as usize..span.end as usize).unwrap_or_default();
    let Some(span) = kinds.first().map(|kind| kind.inspection.span).or(read.map(|read| read.span)) else {
        let Some(span) = unreached(&point) else { return definitions::hover(view, &point) };
        page.code(source(span)).prose(": no host evaluates this in the active runs");
        return Ok(Some(page.finish(view, span)));
    };
    if let Some(read) = read {
        page.code(source(read.span)).prose(&format!(": {}", words::verdict(read.verdict)));
        // The reason for a failure is its diagnostic, which editors show beside the hover.
        if let (Verdict::Unknown, Some(reason)) = (read.verdict, &read.reason) {
            page.prose(&format!(" ({reason})"));
        }
    }
    if read.is_none_or(|read| read.span != span) {
        page.paragraph().code(source(span));
    }
    for kind in kinds.iter().take(MOST_KINDS) {
        describe(page.paragraph(), kind);
        let definitions: Vec<&Origin> = relevant_definitions(kind.inspection).collect();
        for origin in definitions.iter().take(MOST_DEFINITIONS) {
            define(page.item(), view, origin);
        }
        if let left @ 1.. = definitions.len().saturating_sub(MOST_DEFINITIONS) {
            page.item().prose(&format!("and {}", words::count(left, "other definition")));
        }
    }
    if let left @ 1.. = kinds.len().saturating_sub(MOST_KINDS) {
        page.paragraph().prose(&format!("and {}", words::count(left, "other case")));
    }
    Ok(Some(page.finish(view, span)))
}

/// The innermost read at the point, with its worst verdict.
fn read_at<'a>(analyses: &'a [Analysis], point: &Point) -> Option<&'a Read> {
    let reads = analyses.iter().flat_map(|analysis| &analysis.outcome.reads).filter(|read| point.is_in(read.span));
    reads.min_by_key(|read| (read.span.end - read.span.start, std::cmp::Reverse(read.verdict)))
}

fn unreached(point: &Point) -> Option<Span> {
    let text = point.text.as_str();
    let word = Word::at(text, point.offset);
    let is_read = word.is_variable()
        && !text[word.range.end..].trim_start().starts_with('(')
        && cursor::expression_before(text, word.start).is_some_and(cursor::expects_value);
    is_read.then_some(Span { file: point.file, start: word.range.start as u32, end: word.range.end as u32 })
}

fn is_alike(a: &Inspection, b: &Inspection) -> bool {
    (&a.defined, &a.value, a.secret, a.owner) == (&b.defined, &b.value, b.secret, b.owner)
        && relevant_definitions(a).eq(relevant_definitions(b))
}

/// Those that are not in effect explain only what is missing: every loop of the project defines `item`.
fn relevant_definitions(inspection: &Inspection) -> impl Iterator<Item = &Origin> {
    let is_defined = inspection.defined == Defined::Yes;
    inspection.definitions.iter().filter(move |origin| !(is_defined && matches!(origin.standing, Standing::Absent(_))))
}

fn describe(page: &mut Page, Kind { run, hosts, inspection }: &Kind) {
    let mut seen = rustc_hash::FxHashSet::default();
    let hosts: Vec<Name> = hosts.iter().copied().filter(|host| seen.insert(*host)).collect();
    page.strong(&if hosts.is_empty() { "the play".to_owned() } else { hosts::fold(&hosts) });
    run.iter().for_each(|run| _ = page.prose(&format!(" in {run}")));
    inspection.owner.iter().for_each(|owner| _ = page.prose(&format!(", reading from {owner}")));
    let (verdict, missing) = match &inspection.defined {
        Defined::Yes => ("defined".to_owned(), None),
        Defined::No { missing } => ("undefined".to_owned(), missing.as_deref()),
        Defined::Sometimes { missing, undefined_when: Some(when) } => {
            (format!("undefined when {when}"), missing.as_deref())
        }
        Defined::Sometimes { missing, undefined_when: None } => ("may be undefined".to_owned(), missing.as_deref()),
        Defined::Unknown { reason } => (format!("unknown ({reason})"), None),
    };
    page.prose(&format!(": {verdict}"));
    if let Some(missing) = missing.filter(|missing| inspection.variable.is_none_or(|name| name != **missing)) {
        page.prose(", for want of ").code(missing);
    }
    match &inspection.value {
        _ if matches!(inspection.defined, Defined::No { .. }) => {}
        _ if inspection.secret => _ = page.prose("; the value is secret"),
        Some(value) => page.value(value),
        None => {}
    }
}

fn define(page: &mut Page, view: &View, origin: &Origin) {
    page.prose(&origin.level.to_string());
    if origin.span.in_file() {
        page.prose(" at ").place(view, origin.span);
    }
    page.prose(&match &origin.standing {
        Standing::Wins => ": wins".to_owned(),
        Standing::WinsWhen(Some(when)) => format!(": wins when {when}"),
        Standing::WinsWhen(None) => ": wins on some runs".to_owned(),
        Standing::Loses(level) => format!(": overridden by the {level}"),
        Standing::Merged => ": merged".to_owned(),
        Standing::Absent(why) => format!(", {why}"),
    });
    if let Some(value) = origin.value.as_ref().filter(|_| origin.standing != Standing::Wins) {
        page.prose(", ").code(value);
    }
}

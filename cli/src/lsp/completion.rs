//! Completion of variables, keys, facts and groups.
//!
//! It is asked for when the text is at its most broken, and before the analysis of the last keystroke has ended. So
//! it looks first in the most recent survey of the file, which holds as long as only the cursor's line differs. If
//! that has no answer, the half-typed expression is replaced by a harmless one, and the file is run like that.

use std::{collections::BTreeSet, ops::Range};

use gen_lsp_types::{CompletionItem, CompletionItemKind, CompletionItemTextEdit, CompletionParams, TextEdit};
use playproof_analyzer::probe::Inspection;
use playproof_graph::{Name, Span, jinja, span::Offsets, yaml};

use super::{
    cursor::{self, Word},
    knowledge::{Sketch, Survey},
    requests::{Answer, Point, View},
    text::line_at,
};
use crate::sources::is_yaml_list;

/// A read that is always defined.
const PLACEHOLDER: &str = "{{ omit }}";

pub fn answer(view: &View, params: &CompletionParams) -> Answer<Vec<CompletionItem>> {
    let Some(point) = view.point(&params.text_document_position_params) else { return Ok(Vec::new()) };
    let text = point.text.as_str();
    let word = Word::at(text, point.offset);
    let expression = cursor::expression_before(text, word.start);
    let names_group = match expression {
        Some(_) => word.owner == [Some("groups")] || is_tested_against_group_names(&text[word.range.end..]),
        None => cursor::owning_key(text, point.offset).is_some_and(|(key, _)| key == "hosts"),
    };
    let (names, kind) = if names_group {
        let runs = view.knowledge.latest_analyses()?.iter().flat_map(|analysis| &analysis.outcome.runs);
        let mut groups: Vec<Name> = runs.flat_map(|(_, report)| &report.groups).map(|(group, _)| *group).collect();
        // The run may have added some, with `group_by` or `add_host`.
        groups.extend(look_up(view, &point, &word).filter(|_| !word.owner.is_empty()).unwrap_or_default());
        (groups, CompletionItemKind::EnumMember)
    } else if expression.is_some_and(cursor::expects_value) {
        let names = match look_up(view, &point, &word) {
            Some(names) => names,
            None => view.knowledge.sketched(sketch(view, &point, &word))?.to_vec(),
        };
        (names, if word.owner.is_empty() { CompletionItemKind::Variable } else { CompletionItemKind::Field })
    } else {
        return Ok(Vec::new());
    };
    let range = point.text.range(word.range.start..point.offset);
    // After a dot, only an identifier is a key.
    let fits = |name: &&str| word.quoted || (names_group && word.owner.is_empty()) || name.chars().all(cursor::is_name);
    let names: BTreeSet<&str> = names.iter().map(Name::as_str).filter(fits).collect();
    // Without an edit a client replaces the identifier at the cursor, which keeps a long list small.
    let item = |name: &str| CompletionItem {
        label: name.to_owned(),
        kind: Some(kind),
        text_edit: word.quoted.then(|| CompletionItemTextEdit::TextEdit(TextEdit { range, new_text: name.to_owned() })),
        ..CompletionItem::default()
    };
    Ok(names.into_iter().map(item).collect())
}

fn is_tested_against_group_names(after: &str) -> bool {
    let test = after.strip_prefix(['\'', '"']).unwrap_or_default().split_whitespace().skip_while(|word| *word == "not");
    matches!(test.take(2).collect::<Vec<_>>()[..], ["in", list] if list.starts_with("group_names"))
}

fn look_up(view: &View, point: &Point, word: &Word) -> Option<Vec<Name>> {
    let Survey { text: old, runs } = view.knowledge.recent_survey(point.file)?;
    let (old, new) = (old.as_str(), point.text.as_str());
    let line = line_at(new, point.offset);
    let old_line = old.strip_prefix(&new[..line.start])?.strip_suffix(&new[line.end..])?;
    if old_line.contains(['\n', '\r']) {
        return None;
    }
    let same = old_line.bytes().zip(new[line.start..word.start].bytes()).take_while(|(old, new)| old == new).count();
    let at = old.floor_char_boundary(line.start + same);
    let is_here = |span: Span| {
        // A task ends with its last value, which may be empty so far.
        span.file == point.file && span.start as usize <= at && old[..at].trim_end().len() <= span.end as usize
    };
    let mut found = None::<Vec<Name>>;
    for (_, probed) in runs {
        if word.owner.is_empty() {
            // Outside tasks, all reads see the same names until a statement binds another.
            let has_tasks = is_yaml_list(old) && !view.is_template(point.file);
            let between = |span: Span| old.get(at.min(span.end as usize)..at.max(span.start as usize));
            let is_near = |span: Span| !has_tasks && between(span).is_some_and(|text| !text.contains("{%"));
            let innermost = probed.names.iter().rfind(|(span, _)| is_here(*span));
            if let Some((_, names)) = innermost.or_else(|| probed.names.iter().find(|(span, _)| is_near(*span))) {
                found.get_or_insert_default().extend(names.iter());
            }
        } else {
            let is_owner = |Inspection { span, task, .. }: &&Inspection| {
                old.get(span.start as usize..span.end as usize) == Some(word.owner_text)
                    && (is_here(*span) || task.as_ref().is_some_and(|task| is_here(task.span)))
            };
            for inspection in probed.inspections.iter().filter(is_owner) {
                found.get_or_insert_default().extend(inspection.keys.iter());
            }
        }
    }
    found
}

fn sketch(view: &View, point: &Point, word: &Word) -> Sketch {
    let (text, file) = (point.text.as_str(), point.file);
    let line_end = line_at(text, point.offset).end;
    let (typed, replacements) = match cursor::open_tag(text, word.start) {
        Some(tag) => {
            let typed = tag..tag_end(text, word.range.end..line_end);
            // The tag may open a block whose end is there already.
            let opener = match text[typed.clone()].trim_start_matches(['{', '%', '-', '+']).split_whitespace().next() {
                Some("for") => "{% for _ in [] %}",
                _ => "{% if true %}",
            };
            (typed, vec![PLACEHOLDER.to_owned(), format!("{PLACEHOLDER}{opener}"), format!("\"{PLACEHOLDER}\"")])
        }
        None => (word.start..word.range.end, vec!["true".to_owned()]),
    };
    let parses = |text: &String| {
        if view.is_template(file) {
            jinja::parse_file(text, &Offsets::verbatim(Span { file, start: 0, end: text.len() as u32 }))
                .errors
                .is_empty()
        } else {
            yaml::parse(text, file).is_ok()
        }
    };
    let mended = |with: &str, closer: &str| {
        [&text[..typed.start], with, &text[typed.end..line_end], closer, &text[line_end..]].concat()
    };
    // A quote that is left open can swallow the lines up to the next one, and still parse.
    let line = &text[line_at(text, typed.start).start..typed.start];
    let value = line.split_once(": ").map_or(line, |(_, value)| value).trim_start_matches([' ', '-']);
    let open =
        ["\"", "'"].into_iter().find(|quote| value.starts_with(quote) && !text[typed.end..line_end].contains(quote));
    let closers = open.into_iter().chain(["", "]", "}", "\"]", "\"}"]);
    let mut candidates = closers.flat_map(|closer| replacements.iter().map(move |with| mended(with, closer)));
    let start = typed.start as u32;
    Sketch {
        text: candidates.find(parses).unwrap_or_else(|| text.to_owned()),
        place: Span { file, start, end: start + "{{ o".len() as u32 },
        owner: (!word.owner.is_empty()).then(|| word.owner_text.to_owned()),
    }
}

/// Just after the tag's closing delimiter, if that is in `rest`.
fn tag_end(text: &str, rest: Range<usize>) -> usize {
    let find = |delimiters: [&str; 2]| delimiters.into_iter().filter_map(|it| text[rest.clone()].find(it)).min();
    let closer = find(["}}", "%}"]).filter(|&closer| find(["{{", "{%"]).is_none_or(|opener| closer < opener));
    rest.start + closer.map_or(0, |closer| closer + 2)
}

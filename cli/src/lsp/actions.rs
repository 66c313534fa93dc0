//! Quick fixes. Each is a small edit of the text, so that comments and layout stay as they are.

use std::collections::HashMap;

use gen_lsp_types::{CodeAction, CodeActionKind, CodeActionParams, Command, TextEdit, WorkspaceEdit};
use playproof_analyzer::{
    questions::check::porting::{Edit, Porting},
    report::{Finding, Repair, Rule},
};
use playproof_graph::{
    Name, Span,
    yaml::{self, Node, NodeKind},
};

use super::{
    commands, cursor, diagnostics,
    requests::{Answer, View},
    text::line_at,
};
use crate::{output::hosts, patch, triage::Outcome};

const REASON: &str = "TODO: say why";

pub fn answer(view: &View, params: &CodeActionParams) -> Answer<Vec<CodeAction>> {
    let wanted = |kind: &CodeActionKind| matches!(kind, CodeActionKind::QuickFix | CodeActionKind::Empty);
    let file = view.file(&params.text_document.uri);
    let Some(file) = file.filter(|_| params.context.only.as_ref().is_none_or(|only| only.iter().any(wanted))) else {
        return Ok(Vec::new());
    };
    let mut actions: Vec<CodeAction> = Vec::new();
    for analysis in view.knowledge.analyses()?.iter() {
        for reported in analysis.outcome.findings.iter().filter(|reported| reported.finding.span.file == file) {
            let (finding, range) = (&reported.finding, view.places.range(reported.finding.span));
            // Some editors ask at the cursor, and name the diagnostics of its whole line.
            let named = params.context.diagnostics.iter().any(|diagnostic| diagnostic.range == range);
            if !named && (range.end < params.range.start || params.range.end < range.start) {
                continue;
            }
            let diagnostic = diagnostics::diagnostic(&view.places, analysis, reported, finding.span);
            for action in rewrite(view, &analysis.outcome, finding).into_iter().chain(fixes(view, finding)) {
                // A read that fails for several tasks has a finding for each.
                if !actions.iter().any(|known| known.title == action.title && known.edit == action.edit) {
                    let (kind, diagnostics) = (Some(CodeActionKind::QuickFix), Some(vec![diagnostic.clone()]));
                    actions.push(CodeAction { kind, diagnostics, ..action });
                }
            }
        }
    }
    Ok(actions)
}

/// What `check --fix` would do.
fn rewrite(view: &View, outcome: &Outcome, finding: &Finding) -> Option<CodeAction> {
    if finding.rule != Rule::InvalidConditional {
        return None;
    }
    let invocations = Vec::from_iter(outcome.runs.iter().map(|(run, _)| &run.invocation));
    let rewrite = Porting::new(view.db, &invocations, &[], &[]).rewrite(finding, patch::USUAL_FROM)?;
    let action = editing(view, rewrite.title.clone(), patch::spelling(view.db, &rewrite)?);
    Some(CodeAction { is_preferred: Some(rewrite.keeps_meaning), ..action })
}

/// The edits are in one file, and new lines end as its own do.
fn editing(view: &View, title: String, edits: &[Edit]) -> CodeAction {
    let file = edits[0].span.file;
    let is_crlf = view.places.text(file).as_str().contains("\r\n");
    let edits = edits.iter().map(|Edit { span, text }| TextEdit {
        range: view.places.range(*span),
        new_text: if is_crlf { text.replace('\n', "\r\n") } else { text.clone() },
    });
    let changes = Some(HashMap::from([(view.documents.uri(file), edits.collect())]));
    CodeAction { title, edit: Some(WorkspaceEdit { changes, ..WorkspaceEdit::default() }), ..CodeAction::default() }
}

fn fixes(view: &View, finding: &Finding) -> Vec<CodeAction> {
    if finding.span.is_hidden() || finding.task.as_ref().is_some_and(|task| task.span.is_hidden()) {
        return Vec::new();
    }
    let editing = |title: String, edit: Edit| editing(view, title, &[edit]);
    let repaired = finding.repairs.iter().filter_map(|repair| match repair {
        Repair::Respell { span, name } => {
            let action = editing(format!("Change to `{name}`"), Edit { span: *span, text: name.clone() });
            Some(CodeAction { is_preferred: Some(true), ..action })
        }
        Repair::CopyWhen(conditions) => {
            let task = finding.task.as_ref()?.span;
            let edit = copy_when(view.places.text(task.file).as_str(), task, conditions)?;
            Some(editing(format!("Copy the setter's `when`: {}", conditions.join(" and ")), edit))
        }
        Repair::AddToLimit(missing) => {
            let limit = missing.iter().fold(view.selection.limit.clone()?, |limit, host| format!("{limit},{host}"));
            let title = format!("Add {} to the limit", hosts::fold(missing));
            let (command, arguments) = (commands::SET_LIMIT.to_owned(), Some(vec![limit.into()]));
            let command = Some(Command { title: title.clone(), tooltip: None, command, arguments });
            Some(CodeAction { title, command, ..CodeAction::default() })
        }
        Repair::SelectTags { .. } | Repair::MakeBoolean { .. } => None,
    });
    let text = view.places.text(finding.span.file);
    let is_template = view.is_template(finding.span.file);
    let document = if is_template { None } else { yaml::parse(text.as_str(), finding.span.file).ok() };
    let default = add_default(text.as_str(), document.as_ref(), finding);
    let suppression = match (is_template, &document) {
        _ if matches!(finding.rule, Rule::UnusedSuppression | Rule::InvalidFile) => None,
        (true, _) => suppress_in_template(text.as_str(), finding),
        (false, _) if finding.span.path().extension().is_some_and(|extension| extension == "json") => None,
        (false, document) => Some(suppress_above(text.as_str(), document.as_ref(), finding)),
    };
    let title = format!("Suppress {} here, with a reason", finding.rule.name());
    let others = [default.map(|edit| ("Add a default".to_owned(), edit)), suppression.map(|edit| (title, edit))];
    repaired.chain(others.into_iter().flatten().map(|(title, edit)| editing(title, edit))).collect()
}

/// The setter's conditions go first, so that they guard the task's own as well.
fn copy_when(text: &str, task: Span, conditions: &[String]) -> Option<Edit> {
    let document = yaml::parse(text, task.file).ok()?;
    let is_task = |node: &&Node| node.as_map().is_some() && node.span.start == task.start;
    let entries = enclosing(&document, task.start).into_iter().rfind(is_task)?.as_map()?;
    let scalars: Vec<String> = conditions.iter().map(|condition| scalar(condition)).collect();
    let items = |column: usize| scalars.iter().map(|item| format!("\n{:column$}- {item}", "")).collect::<String>();
    let column_of = |offset: u32| offset as usize - line_at(text, offset as usize).start;
    let column = column_of(task.start);
    let in_flow = || conditions.iter().map(|it| format!("{}, ", serde_json::json!(it))).collect::<String>();
    let edit = match entries.iter().find(|(key, _)| key.as_str() == Some("when")) {
        None if text[task.start as usize..].starts_with('{') => {
            insert(task.file, task.start as usize + 1, format!("when: [{}], ", in_flow().trim_end_matches(", ")))
        }
        None => {
            let value = if let [only] = &scalars[..] { format!(" {only}") } else { items(column + 2) };
            insert(task.file, end_of_block(text, task.start as usize, column), format!("\n{:column$}when:{value}", ""))
        }
        Some((key, _)) => {
            let after_key = key.span.end as usize + text[key.span.end as usize..].find(':')? + 1;
            let mut value = text.len() - text[after_key..].trim_start().len();
            while text[value..].starts_with('#') {
                value = text.len() - text[line_at(text, value).end..].trim_start().len();
            }
            if text[value..].starts_with('[') {
                insert(task.file, value + 1, in_flow())
            } else if text[value..].starts_with("- ") {
                let indent = " ".repeat(column_of(value as u32));
                insert(task.file, value, scalars.iter().map(|item| format!("- {item}\n{indent}")).collect())
            } else {
                // The further lines of a scalar must stay to the right of its dash.
                let is_one_line = end_of_block(text, key.span.start as usize, column + 1) <= line_at(text, value).end;
                let column = if is_one_line { column + 2 } else { column };
                let span = Span { file: task.file, start: after_key as u32, end: value as u32 };
                Edit { span, text: format!("{}\n{:column$}- ", items(column), "") }
            }
        }
    };
    let edited = [&text[..edit.span.start as usize], &edit.text, &text[edit.span.end as usize..]].concat();
    yaml::parse(&edited, task.file).is_ok().then_some(edit)
}

fn add_default(text: &str, document: Option<&Node>, finding: &Finding) -> Option<Edit> {
    let start = finding.span.start as usize;
    // The span stops at the part that is missing, and the default belongs after the whole path.
    let end = cursor::end_of_path(text, finding.span.end as usize)?;
    let read = text.get(start..end).filter(|read| read.starts_with(cursor::is_name))?;
    let scalar = document.and_then(|document| enclosing(document, finding.span.start).pop());
    let in_single_quotes = match scalar {
        Some(scalar) => text[scalar.span.start as usize..].starts_with('\''),
        None => text[line_at(text, start).start..start].contains("='"),
    };
    let empty = if in_single_quotes { "\"\"" } else { "''" };
    let value = match finding.rule {
        Rule::UndefinedGroup if read.starts_with("groups") && end == finding.span.end as usize => "[]",
        Rule::UndefinedVariable | Rule::UndefinedHostvar | Rule::UndefinedKey | Rule::UndefinedFact => empty,
        _ => return None,
    };
    if !text[end..].starts_with('(') {
        return Some(insert(finding.span.file, end, format!(" | default({value})")));
    }
    let (owner, method) = read.rsplit_once('.')?;
    let span = Span { end: end as u32, ..finding.span };
    Some(Edit { span, text: format!("({owner} | default({value})).{method}") })
}

/// A comment within a scalar would be part of it, so this one goes above the key that holds the read.
fn suppress_above(text: &str, document: Option<&Node>, finding: &Finding) -> Edit {
    let nodes = document.map(|document| enclosing(document, finding.span.start)).unwrap_or_default();
    let mut keys = nodes.iter().rev().filter_map(|node| node.as_map()).flat_map(|entries| entries.iter().rev());
    let key = keys.find(|(key, _)| key.span.start <= finding.span.start).map(|(key, _)| key.span);
    let line = line_at(text, text.floor_char_boundary(key.unwrap_or(finding.span).start as usize));
    let indent = indentation(&text[line.clone()]);
    let comment = format!("{:indent$}# playproof: ignore[{}] {REASON}\n", "", finding.rule.name());
    insert(finding.span.file, line.start, comment)
}

/// The comment goes next to the tag, where it leaves the rendered text as it is.
fn suppress_in_template(text: &str, finding: &Finding) -> Option<Edit> {
    let start = text.floor_char_boundary(finding.span.start as usize);
    let tag = cursor::open_tag(text, start).filter(|&tag| tag >= line_at(text, start).start)?;
    let strips = if text[tag + 2..].starts_with('-') { "-" } else { "" };
    let comment = format!("{{#{strips} playproof: ignore[{}] {REASON} #}}", finding.rule.name());
    Some(insert(finding.span.file, tag, comment))
}

fn insert(file: Name, offset: usize, text: String) -> Edit {
    Edit { span: Span { file, start: offset as u32, end: offset as u32 }, text }
}

/// The nodes around an offset, from the outermost.
fn enclosing(document: &Node, offset: u32) -> Vec<&Node> {
    let is_around = |node: &&Node| (node.span.start..node.span.end).contains(&offset);
    let nodes = std::iter::successors(Some(document), |&node| match &node.kind {
        NodeKind::List(items) => items.iter().find(is_around),
        NodeKind::Map(entries) => entries.iter().map(|(_, value)| value).find(is_around),
        _ => None,
    });
    nodes.collect()
}

/// The end of the lines, from the one with `start`, that are indented by at least `least`.
fn end_of_block(text: &str, start: usize, least: usize) -> usize {
    let first = line_at(text, start);
    let (mut end, mut at) = (first.end, first.end);
    for line in text[first.end..].split_inclusive('\n') {
        let code = line.trim();
        if !code.is_empty() && indentation(line) >= least {
            end = at + line.trim_end_matches(['\r', '\n']).len();
        } else if !code.is_empty() && !code.starts_with('#') {
            break;
        }
        at += line.len();
    }
    end
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// A string as YAML, without quotes if it reads the same so.
fn scalar(text: &str) -> String {
    let is_plain = yaml::parse_data(text).is_ok_and(|data| data.as_str() == Some(text));
    if is_plain { text.to_owned() } else { serde_json::json!(text).to_string() }
}

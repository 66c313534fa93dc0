//! Rewrites of the conditionals that Ansible 2.19 refuses or deprecates.
//!
//! Before 2.19 a conditional held if its value was true to Python, which is what `is truthy` asks. But the value itself
//! may have changed: `"{{ 0 }}"` gave the text `0`, which is true, and `"{{ 'False' }}"` gave a bool, which is not. So a
//! number, or text that spells a value, is made boolean only if it does not come out of a template.

use std::ops::Range;

use playproof_graph::{
    Data, Name, Span, Version,
    jinja::{
        self,
        ast::{Expr, ExprKind, Stmt, Template},
    },
    lazy::{LazyKind, Snippet, is_template},
    span::Offsets,
};

use super::{
    Edit, Rewrite,
    definitions::{Definition, Definitions},
};
use crate::{ansible::Dialect, questions::check::uses::is_ansibles_own};

/// The variables of Ansible's own that hold the project's values.
const HOLDERS: [&str; 4] = ["item", "hostvars", "vars", "ansible_loop"];

/// `is_convertible` is as in [`crate::report::Repair::MakeBoolean`].
pub(super) fn made_boolean(
    snippet: &Snippet,
    definitions: &Definitions,
    is_convertible: bool,
    from: Version,
) -> Option<Rewrite> {
    if is_template(&snippet.text) {
        return None;
    }
    let expr = sole(snippet.expression())?;
    let was_bool = matches!(expr.kind, ExprKind::Name(name) if definitions.all(name, spells_bool));
    let is_as_written = |name: Name| {
        (is_ansibles_own(&name) && !HOLDERS.contains(&name.as_str()) && !definitions.has(name))
            || definitions.all(name, |it| matches!(it, Definition::Literal(_) | Definition::Register))
    };
    let is_evaluated_again = Dialect { ansible: from, jinja: Version::NEWEST_JINJA }.bare_conditionals();
    let keeps_meaning = was_bool
        || (!(is_convertible && is_evaluated_again) && deciding(expr, !is_convertible).into_iter().all(is_as_written));
    let (test, Range { start, end }) = (if was_bool { "| bool" } else { "is truthy" }, trimmed(&snippet.text));
    let (before, after) = if binds_tightly(expr) { ("", format!(" {test}")) } else { ("(", format!(") {test}")) };
    let whole = snippet.offsets.span(start, end);
    let insert = |at: u32, text: &str| Edit { span: Span { start: at, end: at, ..whole }, text: text.to_owned() };
    // A last quote may be written as two characters.
    let spellings = [whole.end, whole.end + 1].map(|end| vec![insert(whole.start, before), insert(end, &after)]);
    let title = format!("Make the condition boolean, with `{test}`");
    Some(Rewrite { keeps_meaning, ..Rewrite::keeping_meaning(title, spellings.into()) })
}

/// Older versions paste each value into the text, and evaluate that. Reading the value in place is the same if it is a
/// bool or a number, or if it is text between quotes.
pub(super) fn without_delimiters(snippet: &Snippet, definitions: &Definitions) -> Option<Rewrite> {
    let text = &*snippet.text;
    // A backslash in a string is an escape only outside the delimiters.
    if ["\\", "{%", "{#", "{{-", "-}}"].iter().any(|part| text.contains(part)) {
        return None;
    }
    let (mut edits, mut done) = (Vec::new(), 0);
    while let Some(open) = text[done..].find("{{").map(|at| done + at) {
        let close = open + text[open..].find("}}")? + 2;
        let inner = text[open + 2..close - 2].trim_matches(' ');
        let start = open + 2 + text[open + 2..].find(inner)?;
        let parsed = jinja::parse_expression(inner, &Offsets::verbatim(snippet.span()));
        let expr = sole(&parsed)?;
        let is_literal = |passes: fn(&Data) -> bool| match expr.kind {
            ExprKind::Name(name) => definitions.all(name, |it| matches!(it, Definition::Literal(data) if passes(data))),
            _ => false,
        };
        let is_host = matches!(expr.kind, ExprKind::Name(name) if name == "inventory_hostname");
        let is_whole = trimmed(text) == (open..close);
        let (outer, before, after) = match open_quote(&text[..open]) {
            Some((at, quote)) if at + 1 != open || !text[close..].starts_with(quote) => return None,
            Some(_) if is_host => (open - 1..close + 1, "", ""),
            Some(_) if is_literal(is_word) => (open - 1..close + 1, "(", " | string)"),
            Some(_) => return None,
            None if text[..open].ends_with(continues_token) || text[close..].starts_with(continues_token) => {
                return None;
            }
            None if is_boolean(expr) && is_whole => (open..close, "", ""),
            None if is_boolean(expr) => (open..close, "(", ")"),
            // `-e flag=false` gives text, which was evaluated again.
            None if is_literal(|data| matches!(data, Data::Bool(_))) => (open..close, "", " | bool"),
            None if is_whole && matches!(expr.kind, ExprKind::Name(name) if definitions.all(name, spells_bool)) => {
                (open..close, "", " | bool")
            }
            None if !is_whole && is_literal(|data| matches!(data, Data::Int(_))) => (open..close, "", " | int"),
            None => return None,
        };
        edits.push(Edit { span: snippet.offsets.span(outer.start, start), text: before.to_owned() });
        edits.push(Edit { span: snippet.offsets.span(start + inner.len(), outer.end), text: after.to_owned() });
        done = close;
    }
    (!edits.is_empty()).then(|| Rewrite::keeping_meaning("Take `{{ }}` out of the condition", vec![edits]))
}

fn sole(template: &Template) -> Option<&Expr> {
    match &template.body[..] {
        [Stmt::Output(expr)] if template.errors.is_empty() => Some(expr),
        _ => None,
    }
}

fn trimmed(text: &str) -> Range<usize> {
    text.len() - text.trim_start().len()..text.trim_end().len()
}

/// The quote that is open at the end of the text, with its offset.
fn open_quote(text: &str) -> Option<(usize, char)> {
    text.char_indices().fold(None, |open, (at, letter)| match open {
        Some((_, quote)) if quote == letter => None,
        None if matches!(letter, '\'' | '"') => Some((at, letter)),
        _ => open,
    })
}

fn continues_token(letter: char) -> bool {
    letter.is_alphanumeric() || "_.{}".contains(letter)
}

fn is_word(data: &Data) -> bool {
    matches!(data, Data::Int(_)) || data.as_str().is_some_and(|text| !text.contains(['\'', '"', '\\']))
}

/// Whether a filter or a test after it applies to all of it.
fn binds_tightly(expr: &Expr) -> bool {
    use ExprKind::{Attr, Call, Filter, Item, Name, Slice};
    matches!(expr.kind, Name(_) | Attr(..) | Item(..) | Slice(..) | Call(..) | Filter(..))
}

fn is_boolean(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Const(Data::Bool(_)) | ExprKind::Compare(..) | ExprKind::Not(_) | ExprKind::Test(..) => true,
        ExprKind::Filter(_, filter) => filter.name == "bool",
        ExprKind::And(left, right) | ExprKind::Or(left, right) => is_boolean(left) && is_boolean(right),
        _ => false,
    }
}

/// The variables on whose types the truth of the expression may depend. With `is_unchanged`, its own value is known to be
/// none that a template converts, and so is what a filter makes it from. An item of a list that is written out may be one.
fn deciding(expr: &Expr, is_unchanged: bool) -> Vec<Name> {
    let is_unchanged = match &expr.kind {
        _ if is_boolean(expr) => return Vec::new(),
        ExprKind::Name(name) => return Vec::from_iter((!is_unchanged).then_some(*name)),
        ExprKind::Item(base, _) => return deciding(base, is_unchanged),
        ExprKind::Filter(_, filter) => is_unchanged || ["length", "count", "int"].contains(&filter.name.as_str()),
        _ => is_unchanged && binds_tightly(expr),
    };
    let mut names = Vec::new();
    expr.children(&mut |child| names.extend(deciding(child, is_unchanged)));
    names
}

/// Whether it was a bool before 2.19, as `{% if a %}True{% else %}False{% endif %}` was.
fn spells_bool(definition: &Definition) -> bool {
    fn is_bool(expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Const(Data::Str(text)) => matches!(&**text, "True" | "False"),
            ExprKind::If { then, otherwise: Some(otherwise), .. } => is_bool(then) && is_bool(otherwise),
            _ => is_boolean(expr),
        }
    }
    fn gives_bool(body: &[Stmt]) -> bool {
        match body {
            [Stmt::Text(text)] => matches!(&**text, "True" | "False"),
            [Stmt::Output(expr)] => is_bool(expr),
            [Stmt::If { branches, otherwise }] => branches.iter().all(|it| gives_bool(&it.1)) && gives_bool(otherwise),
            _ => false,
        }
    }
    match definition {
        Definition::Literal(data) => matches!(data, Data::Bool(_)),
        Definition::Computed(value) => match &value.kind {
            LazyKind::Template(snippet) => gives_bool(&snippet.template().body),
            LazyKind::Const(Data::Str(text)) => ["true", "false", "yes", "no"].contains(&&*text.to_lowercase()),
            _ => false,
        },
        Definition::Register | Definition::Unknown => false,
    }
}

//! `# playproof: ignore[rule] reason`, and the same inside `{# #}`.
//!
//! A comment is about the line that it ends, or if it stands alone, the next line of code. In YAML it also covers
//! everything nested under that line. It silences a finding whose read, or whose task's first line, it covers; so one
//! above a task reaches into the templates and variables that the task uses.

use std::ops::RangeInclusive;

use playproof_analyzer::report::{Finding, Rule, Severity};
use playproof_graph::{Name, NameMap, Problem, Span};

use crate::{
    problems::finding_from,
    settings::rule_named,
    sources::{File, Sources},
};

const MARKER: &str = "playproof:";

/// The suppressions of the files that have been looked at, and whether each has been used.
pub struct Suppressions<'a> {
    sources: &'a Sources<'a>,
    files: NameMap<Vec<Suppression>>,
}

/// One rule of one comment.
#[derive(Debug)]
struct Suppression {
    rule: Result<Rule, String>,
    span: Span,
    lines: RangeInclusive<usize>,
    used: bool,
}

pub fn may_be_in(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), MARKER.as_bytes()).is_some()
}

impl<'a> Suppressions<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        Suppressions { sources, files: NameMap::default() }
    }

    pub fn scan(&mut self, file: Name) {
        self.files.entry(file).or_insert_with(|| parse(&self.sources.file(file), file));
    }

    /// Whether a comment silences the finding.
    pub fn silence(&mut self, finding: &Finding) -> bool {
        let mut silenced = false;
        let places = [finding.span].into_iter().chain(finding.task.as_ref().map(|task| task.span));
        for span in places.filter(|span| span.in_file()) {
            self.scan(span.file);
            let line = self.sources.file(span.file).line_at(span.start as usize);
            for suppression in &mut self.files[&span.file] {
                if suppression.rule == Ok(finding.rule) && suppression.lines.contains(&line) {
                    (suppression.used, silenced) = (true, true);
                }
            }
        }
        silenced
    }

    /// A finding for each comment that is malformed, and with `unused`, for each that has silenced nothing.
    pub fn complaints(self, unused: bool) -> Vec<Finding> {
        let complain = |Suppression { rule, span, used, .. }| {
            let (severity, message, help) = match rule {
                Err(message) => (Severity::Warning, message, "write `playproof: ignore[RULE] reason`"),
                Ok(rule) if unused && !used => {
                    (Severity::Note, format!("there is no `{}` to ignore here", rule.name()), "remove the comment")
                }
                Ok(_) => return None,
            };
            Some(finding_from(
                Rule::UnusedSuppression,
                severity,
                Problem { span, message, help: Some(help.to_owned()) },
            ))
        };
        self.files.into_values().flatten().filter_map(complain).collect()
    }
}

fn parse(file: &File, path: Name) -> Vec<Suppression> {
    let mut found = Vec::new();
    for at in memchr::memmem::find_iter(file.text.as_bytes(), MARKER) {
        let line = file.line_at(at);
        let range = file.line_range(line);
        let (before, after) = (&file.text[range.start..at], &file.text[at + MARKER.len()..range.end]);
        let Some(list) = after.trim_start().strip_prefix("ignore") else { continue };
        let Some(lines) = scope(file, line, before, after) else { continue };
        let mut add = |rule, start: usize, length: usize| {
            let span = Span { file: path, start: start as u32, end: (start + length) as u32 };
            found.push(Suppression { rule, span, lines: lines.clone(), used: false });
        };
        let Some((rest, (names, _))) =
            list.trim_start().strip_prefix('[').and_then(|rest| Some((rest, rest.split_once(']')?)))
        else {
            add(Err("this suppression names no rule".to_owned()), at, range.end - list.len() - at);
            continue;
        };
        let mut start = range.end - rest.len();
        for written in names.split(',') {
            let name = written.trim();
            add(rule_named(name), start + written.len() - written.trim_start().len(), name.len());
            start += written.len() + 1;
        }
    }
    found
}

/// The lines that a marker between `before` and `after` covers. `None` if it does not open a comment.
fn scope(file: &File, line: usize, before: &str, after: &str) -> Option<RangeInclusive<usize>> {
    let is_code = |line: &usize| {
        let text = file.line(*line).trim();
        !(text.is_empty() || text.starts_with('#') || (text.starts_with("{#") && text.ends_with("#}")))
    };
    let next_code = || (line + 1..=file.line_count()).find(is_code).unwrap_or(line);
    if let Some(code) = before.trim_end().trim_end_matches(['-', '+']).strip_suffix("{#") {
        let alone = code.trim().is_empty() && after.split_once("#}").is_none_or(|(_, rest)| rest.trim().is_empty());
        let head = if alone { next_code() } else { line };
        return Some(head..=head);
    }
    let code = before.trim_end().strip_suffix('#')?;
    if code.ends_with(|c: char| !c.is_whitespace()) || ends_in_quotes(code) {
        return None;
    }
    let head = if is_code(&line) { line } else { next_code() };
    // A list may stand at the same indentation as its key.
    let depth = |line: usize| {
        let text = file.line(line);
        (text.len() - text.trim_start().len(), text.trim_start().starts_with('-'))
    };
    let nested = (head + 1..=file.line_count()).filter(is_code).take_while(|&line| depth(line) > depth(head));
    Some(head..=nested.last().unwrap_or(head))
}

/// Whether a YAML scalar that opens with a quote on this line is still open at its end.
fn ends_in_quotes(code: &str) -> bool {
    let value = code.split_once(": ").map_or(code, |(_, value)| value).trim_start_matches([' ', '-']);
    match value.chars().next() {
        Some('"') => value.replace("\\\\", "").replace("\\\"", "").matches('"').count() == 1,
        Some('\'') => value.replace("''", "").matches('\'').count() == 1,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covered(text: &str) -> Vec<RangeInclusive<usize>> {
        let text = text.replace("IGNORE", "playproof: ignore[undefined-key] why");
        parse(&File::new("f", text.into()), "f".into()).into_iter().map(|suppression| suppression.lines).collect()
    }

    #[test]
    fn a_yaml_comment_covers_what_is_nested_under_its_line() {
        assert_eq!(covered("# IGNORE\n\n# more\n- debug:\n\n    msg: x\n- debug:\n"), [4..=6]);
        assert_eq!(covered("- debug:  # IGNORE\r\n    msg: x\r\n  when: y\r\n- debug:"), [1..=3]);
        assert_eq!(covered("- when: # IGNORE\n"), [1..=1]);
        assert_eq!(covered("  when: #IGNORE\n  - a\n  - b\n  loop: c\n"), [1..=3]);
        assert_eq!(covered("  msg: \"it's\" # IGNORE\n  other: 1\n"), [1..=1]);
    }

    #[test]
    fn a_jinja_comment_covers_one_line() {
        assert_eq!(covered("{#- IGNORE -#}\na\n  b\n"), [2..=2]);
        assert_eq!(covered("{{ a }} {# IGNORE #}\n  b\n"), [1..=1]);
        assert_eq!(covered("{# IGNORE #}{{ a }}\nb\n"), [1..=1]);
    }

    #[test]
    fn text_is_not_a_comment() {
        assert_eq!(covered("msg: \"write # IGNORE\"\nmsg: 'a # IGNORE'\nurl: a#IGNORE\nmsg: IGNORE\n"), []);
    }

    #[test]
    fn each_name_has_its_own_span() {
        let text = "a: 1 # playproof: ignore[undefined-key, undefined-fcat]\n# playproof: ignore it\n";
        let found = parse(&File::new("f", text.into()), "f".into());
        let spans: Vec<_> = found.iter().map(|it| &text[it.span.start as usize..it.span.end as usize]).collect();
        assert_eq!(spans, ["undefined-key", "undefined-fcat", "playproof: ignore"]);
        assert_eq!(found[0].rule, Ok(Rule::UndefinedKey));
        assert!(found[1].rule.as_ref().unwrap_err().ends_with("did you mean `undefined-fact`?"));
        assert!(found[2].rule.is_err());
    }
}

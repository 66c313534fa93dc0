//! How much of a source line may be shown. It never knows in which format.
//!
//! Playbooks, task files and templates are code, and their lines are shown whole. Nothing is shown of a vault, an
//! `-e @file` or a JSON file such as an inventory dump. Any other file may hold passwords beside the place in question,
//! so only the key, and the name or the Jinja tags that the span touches, are left unmasked.

use std::{ops::Range, path::Path, rc::Rc, sync::Arc};

use playproof_analyzer::report::Report;
use playproof_graph::{Name, Span, db::Database, fs, vault};

use crate::{
    run::Run,
    sources::{File, Sources, is_yaml_list},
};

/// Stands for each hidden character before the span, so that columns stay true.
pub const MASK: char = '·';
const MAX_LINE_BYTES: usize = 400;

pub struct Excerpts<'a> {
    sources: &'a Sources<'a>,
    extra_vars_files: Vec<Name>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub line: String,
    /// The characters of `line` that the span covers.
    pub marked: Range<usize>,
}

impl<'a> Excerpts<'a> {
    pub fn new(db: &Database, sources: &'a Sources<'a>, runs: &[(Run, Arc<Report>)]) -> Self {
        let extra_vars_files =
            runs.iter().flat_map(|(run, _)| run.extra_vars_files()).map(|path| fs::canonical(db, &path));
        Excerpts { sources, extra_vars_files: extra_vars_files.collect() }
    }

    /// The first line of the span, if any of it may be shown.
    pub fn of(&self, span: Span) -> Option<Excerpt> {
        let file = self.file(span)?;
        let line = file.line_range(file.line_at(span.start as usize));
        excerpt(span.path(), &file.text, line, span.start as usize..span.end as usize)
    }

    /// The read at the span as it is written, on one line, if it may be shown.
    pub fn expression(&self, span: Span) -> Option<String> {
        let file = self.file(span)?;
        let [start, end] = [span.start, span.end].map(|at| file.text.floor_char_boundary(at as usize));
        let shown = excerpt(span.path(), &file.text, start..end, start..end)?.line;
        (!shown.contains([MASK, '…'])).then(|| Vec::from_iter(shown.split_whitespace()).join(" "))
    }

    fn file(&self, span: Span) -> Option<Rc<File>> {
        (span.in_file() && !self.extra_vars_files.contains(&span.file)).then(|| self.sources.file(span.file))
    }
}

fn excerpt(path: &Path, text: &str, line: Range<usize>, span: Range<usize>) -> Option<Excerpt> {
    let in_folder =
        |names: &[&str]| path.iter().rev().skip(1).take(3).any(|part| names.iter().any(|name| part == *name));
    let is_data = in_folder(&["group_vars", "host_vars"])
        || path.parent().is_some_and(|dir| dir.ends_with("vars") || dir.ends_with("defaults"));
    let is_template =
        path.extension().is_some_and(|it| it == "j2" || it == "jinja2" || it == "jinja") || in_folder(&["templates"]);
    let is_code = !is_data && (is_template || is_yaml_list(text));
    if line.len() > MAX_LINE_BYTES || vault::is_vault(text) || (!is_code && text.trim_start().starts_with('{')) {
        return None;
    }
    let [start, end] = [span.start, span.end].map(|at| text.floor_char_boundary(at.clamp(line.start, line.end)));
    let shown = if is_code { text[line.clone()].to_owned() } else { mask(text, &line, &(start..end)) };
    let length = shown.trim_end().chars().count();
    let column = |at: usize| text[line.start..at].chars().count();
    let first = column(start).min(length.checked_sub(1)?);
    // An empty span still needs something to point at.
    Some(Excerpt { line: shown.trim_end().to_owned(), marked: first..column(end).clamp(first + 1, length) })
}

fn mask(text: &str, line: &Range<usize>, span: &Range<usize>) -> String {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let written = &text[line.clone()];
    let rest = written.trim_start_matches([' ', '\t', '-']);
    let key = rest.split_once(':').filter(|(key, value)| is_name(key) && (value.is_empty() || value.starts_with(' ')));
    let mut visible =
        Vec::from_iter(Some(line.start..line.end - key.map_or(rest, |(_, value)| value.trim_start()).len()));
    if is_name(&text[span.clone()]) && text[span.end..].starts_with([':', '=']) {
        visible.push(span.start..span.end + 1);
    }
    visible.extend(tags_touching(text, span));
    if let Some(comment) = written.find("# playproof:") {
        visible.push(line.start + comment..line.end);
    }
    let end = visible.iter().map(|range| range.end).max().unwrap_or(line.start).clamp(span.start, line.end);
    let shown =
        |(at, c): (usize, char)| if visible.iter().any(|range| range.contains(&(line.start + at))) { c } else { MASK };
    let mut masked: String = text[line.start..end].char_indices().map(shown).collect();
    if !text[end..line.end].trim().is_empty() {
        masked.push('…');
    }
    masked
}

/// The whole `{{ }}` and `{% %}` tags that overlap the span, each with the quotes right around it.
fn tags_touching(text: &str, span: &Range<usize>) -> Vec<Range<usize>> {
    let mut tags = Vec::new();
    for (open, close) in [("{{", "}}"), ("{%", "%}")] {
        let enclosing = text[..span.start].rfind(open);
        let inside = text[span.clone()].match_indices(open).map(|(at, _)| span.start + at);
        for start in enclosing.into_iter().chain(inside) {
            let body = &text[start + open.len()..];
            // A tag that is not closed before the next one opens has run on into other values.
            let Some(length) = body.find(close).filter(|&length| !body[..length].contains(open)) else { continue };
            let end = start + open.len() + length + close.len();
            let quote = |found: bool| usize::from(found);
            if end > span.start {
                tags.push(
                    start - quote(text[..start].ends_with(['"', '\'']))
                        ..end + quote(text[end..].starts_with(['"', '\''])),
                );
            }
        }
    }
    tags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(path: &str, text: &str, part: &str) -> Option<String> {
        let (file, start) = (File::new(path, text.into()), text.find(part).unwrap());
        excerpt(Path::new(path), text, file.line_range(file.line_at(start)), start..start + part.len())
            .map(|it| it.line)
    }

    #[test]
    fn code_is_shown_whole() {
        assert_eq!(shown("/p/site.yml", "---\n- debug: msg={{ x }} y\n", "x").unwrap(), "- debug: msg={{ x }} y");
        assert_eq!(shown("/p/templates/a.json", "{\"a\": {{ x }}}", "x").unwrap(), "{\"a\": {{ x }}}");
    }

    #[test]
    fn neighbouring_values_are_masked() {
        for (text, part, expected) in [
            ("url: \"{{ host }}\"  # hunter2\n", "host", "url: \"{{ host }}\"…"),
            ("url: db://me:hunter2@{{ host }}/hunter2\n", "host", "url: ················{{ host }}…"),
            ("password: hunter2\n", "password", "password: …"),
            ("password: hunter2\n", "hunter2", "password: …"),
            ("web1 pass=hunter2 port=22 key=hunter2\n", "port", "··················port=…"),
            ("a: >-\n  {{ b |\n  default(c) }} hunter2\n", "c", "  default(c) }}…"),
            ("a: '{{ b'\npassword: hunter2\nc: '{{ d }}'\n", "password", "password: …"),
        ] {
            assert_eq!(shown("/p/group_vars/all.yml", text, part).unwrap(), expected);
        }
    }

    #[test]
    fn dumps_and_vaults_are_not_shown() {
        assert_eq!(shown("/p/dump.json", "{\n \"url\": \"{{ host }}\"\n}", "host"), None);
        assert_eq!(shown("/p/templates/key.j2", "$ANSIBLE_VAULT;1.1;AES256\n6162\n", "$"), None);
    }
}

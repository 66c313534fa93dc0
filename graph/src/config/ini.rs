//! The dialect of Python's `configparser`, in which Ansible reads its configuration.

use crate::{Name, Problem, Span};

pub(super) struct Entry<'a> {
    pub section: &'a str,
    /// In lower case.
    pub key: String,
    pub value: String,
    pub span: Span,
}

/// The entries, and what `configparser` would refuse.
pub(super) fn parse(text: &str, file: Name) -> (Vec<Entry<'_>>, Vec<Problem>) {
    let mut entries: Vec<Entry> = Vec::new();
    let mut problems = Vec::new();
    let mut sections = rustc_hash::FxHashSet::default();
    let mut keys = rustc_hash::FxHashSet::default();
    let mut section = None;
    // The indentation of the last entry, while deeper lines may continue its value.
    let mut continued: Option<usize> = None;
    let mut next_line = 0;
    for whole in text.split_inclusive('\n') {
        let indent = whole.len() - whole.trim_start().len();
        let line = without_comment(whole.trim());
        let start = (next_line + indent) as u32;
        let span = Span { file, start, end: start + line.len() as u32 };
        next_line += whole.len();
        let mut refuse = |message: String| problems.push(Problem::new(span, message));
        if line.is_empty() {
            continue;
        }
        if continued.is_some_and(|outer| indent > outer)
            && let Some(entry) = entries.last_mut()
        {
            entry.value.extend(["\n", line]);
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            if !sections.insert(name) && name != "DEFAULT" {
                refuse(format!("the section `[{name}]` appears twice"));
            }
            (section, continued) = (Some(name), None);
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            let key = key.trim().to_lowercase();
            let Some(section) = section else {
                refuse("this setting comes before any section, such as `[defaults]`".into());
                continue;
            };
            if !keys.insert((section, key.clone())) {
                refuse(format!("`{key}` is set twice in `[{section}]`"));
            }
            entries.push(Entry { section, key, value: value.trim().into(), span });
            continued = Some(indent);
        } else {
            refuse("this line is neither a `[section]` nor `key = value`".into());
        }
    }
    (entries, problems)
}

/// `#` starts a comment only at the start of a line, and `;` also after a blank.
fn without_comment(line: &str) -> &str {
    if line.starts_with(['#', ';']) {
        return "";
    }
    let comment = line.match_indices(';').find(|&(at, _)| line[..at].ends_with(char::is_whitespace));
    comment.map_or(line, |(at, _)| line[..at].trim_end())
}

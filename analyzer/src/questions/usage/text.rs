//! The mentions in text that is not parsed: plugins, broken files, and files whose purpose is not known.

use std::path::Path;

use playproof_graph::{Name, Span, lazy::is_template};

use super::{
    How,
    computed::{Shape, words},
    jinja::Scanner,
};

/// Whether Ansible may render, run or load such a file. Manuals and reports are not among them.
pub(super) fn may_read_variables(path: &Path) -> bool {
    const EXTENSIONS: [&str; 8] = ["", "j2", "jinja", "jinja2", "py", "yml", "yaml", "ini"];
    EXTENSIONS.iter().any(|known| path.extension().unwrap_or_default() == *known)
        || path.iter().any(|folder| folder == "templates" || folder == "files")
}

impl Scanner<'_> {
    /// Every word, for a file that is known to be Jinja.
    pub fn all_words(&mut self, file: Name, text: &str) {
        words(text).for_each(|(at, word)| self.possible(file, at, word));
    }

    pub fn unknown_file(&mut self, file: Name, text: &str) {
        if file.ends_with(".py") {
            return self.python(file, text);
        }
        let is_yaml = file.ends_with(".yml") || file.ends_with(".yaml");
        if !is_yaml && !is_template(text) {
            return;
        }
        for (at, word) in words(text).filter(|(_, word)| word.len() > 1) {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let indentation = before.trim_end_matches([' ', '\t', '-', '#']);
            let is_key = (indentation.is_empty() || indentation.ends_with('\n')) && after.starts_with([':', '=']);
            if is_key {
                self.mention(word.into(), span(file, at, word), How::Unparsed);
            } else {
                self.possible(file, at, word);
            }
        }
    }

    /// A plugin gets variables by their names, which it may put together: `name + '_port'`.
    fn python(&mut self, file: Name, text: &str) {
        let sees_variables =
            ["task_vars", "hostvars", "variables", "context", "get_vars"].iter().any(|it| text.contains(it));
        for (at, word) in words(text) {
            self.possible(file, at, word);
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let suffix = if before.ends_with('%') { &word[1..] } else { word };
            if !sees_variables || word.trim_matches('_').len() < 2 || word.starts_with("__") {
                continue;
            }
            if suffix.starts_with('_') && before.ends_with(['\'', '"', '}', '%']) {
                self.usage.computed.add_read(Shape::new([None, Some(suffix), None]), span(file, at, word));
            } else if word.ends_with('_') && after.starts_with(['\'', '"', '{', '%']) {
                self.usage.computed.add_read(Shape::new([Some(word), None]), span(file, at, word));
            }
        }
    }

    fn possible(&mut self, file: Name, at: usize, word: &str) {
        self.mention(word.into(), span(file, at, word), How::Possible);
    }
}

fn span(file: Name, at: usize, word: &str) -> Span {
    Span { file, start: at as u32, end: (at + word.len()) as u32 }
}

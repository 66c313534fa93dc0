//! Splits a host's line as Python's `shlex` does, keeping track of where each byte came from.

use std::borrow::Cow;

use crate::{Problem, Span, span::Offsets};

pub(super) struct Word<'a> {
    pub text: Cow<'a, str>,
    pub offsets: Offsets,
}

impl Word<'_> {
    /// The offsets of a part of the text.
    pub fn part(&self, start: usize, end: usize) -> Offsets {
        let inside = self.offsets.anchors.iter().filter(|&&(at, _)| (start + 1..end).contains(&(at as usize)));
        let anchors = inside.map(|&(at, in_file)| (at - start as u32, in_file)).collect();
        Offsets { span: self.offsets.span(start, end), anchors }
    }
}

pub(super) struct Words<'a> {
    pub line: &'a str,
    pub offsets: &'a Offsets,
    pub at: usize,
}

impl<'a> Iterator for Words<'a> {
    type Item = Result<Word<'a>, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        let rest = self.line[self.at..].trim_start_matches([' ', '\t']);
        let start = self.line.len() - rest.len();
        let plain = rest.bytes().position(|byte| matches!(byte, b' ' | b'\t' | b'#' | b'\'' | b'"' | b'\\'));
        let (text, rest) = rest.split_at(plain.unwrap_or(rest.len()));
        if rest.starts_with(['\'', '"', '\\']) {
            return Some(self.quoted(start));
        }
        self.at = start + text.len();
        (!text.is_empty()).then(|| Ok(Word { text: text.into(), offsets: Offsets::verbatim(self.span(start)) }))
    }
}

impl<'a> Words<'a> {
    fn quoted(&mut self, start: usize) -> Result<Word<'a>, Problem> {
        let (mut text, mut anchors) = (String::new(), Vec::new());
        let (mut quote, mut escaped, mut copied_to) = (None, false, start);
        self.at = self.line.len();
        for (at, c) in self.line[start..].char_indices().map(|(offset, c)| (start + offset, c)) {
            match (quote, c) {
                _ if std::mem::take(&mut escaped) => {}
                (None, ' ' | '\t' | '#') => {
                    self.at = at;
                    break;
                }
                (None, '\\') => escaped = true,
                (Some('"'), '\\') => escaped = self.line[at + 1..].starts_with(['"', '\\']),
                (None, '\'' | '"') => {
                    quote = Some(c);
                    continue;
                }
                (Some(open), _) if c == open => {
                    quote = None;
                    continue;
                }
                _ => {}
            }
            if !escaped {
                if at != copied_to {
                    anchors.push((text.len() as u32, self.offsets.span(at, at).start));
                }
                text.push(c);
                copied_to = at + c.len_utf8();
            }
        }
        match (quote, escaped) {
            (Some(_), _) => Err(Problem::new(self.span(start), "a quote here is never closed")),
            (None, true) => Err(Problem::new(self.span(start), "a host's line cannot go on after a backslash")),
            (None, false) => Ok(Word { text: text.into(), offsets: Offsets { span: self.span(start), anchors } }),
        }
    }

    fn span(&self, start: usize) -> Span {
        self.offsets.span(start, self.at)
    }
}

//! The text of a hover.

use gen_lsp_types::{Contents, Hover, MarkupContent, MarkupKind};
use playproof_graph::Span;

use super::{requests::View, uri};
use crate::output::words;

/// Markdown or plain text, in which nothing from the project acts as markup.
pub struct Page {
    markdown: bool,
    text: String,
}

impl Page {
    pub fn new(view: &View) -> Page {
        Page { markdown: view.client.markdown, text: String::new() }
    }

    /// `file:line`, as a link.
    pub fn place(&mut self, view: &View, span: Span) -> &mut Page {
        let (name, line) = view.file_and_line(span);
        self.link(&format!("{name}:{line}"), &format!("{}#L{line}", uri::of(span.path())));
        self
    }

    pub fn paragraph(&mut self) -> &mut Page {
        if !self.text.is_empty() {
            self.text += "\n\n";
        }
        self
    }

    pub fn item(&mut self) -> &mut Page {
        self.text += "\n- ";
        self
    }

    /// The analyzer's sentences put names between backticks.
    pub fn prose(&mut self, text: &str) -> &mut Page {
        let is_balanced = text.matches('`').count().is_multiple_of(2);
        for (index, part) in text.split('`').enumerate() {
            if is_balanced && index % 2 == 1 {
                self.code(part);
            } else {
                self.literal(if is_balanced || index == 0 { "" } else { "`" }).literal(part);
            }
        }
        self
    }

    fn literal(&mut self, text: &str) -> &mut Page {
        for character in words::plain(text).chars() {
            // Within a word an underscore opens no emphasis, and some editors show the backslash.
            let is_inert = character == '_' && self.text.ends_with(char::is_alphanumeric);
            if self.markdown && !is_inert && "\\`*_[]<>&~|$".contains(character) {
                self.text.push('\\');
            }
            self.text.push(character);
        }
        self
    }

    pub fn strong(&mut self, text: &str) {
        let mark = if self.markdown { "**" } else { "" };
        self.text += mark;
        self.literal(text).text += mark;
    }

    fn link(&mut self, text: &str, target: &str) {
        if self.markdown {
            self.text.push('[');
            self.literal(text).text += &format!("]({target})");
        } else {
            self.literal(text);
        }
    }

    pub fn code(&mut self, text: &str) -> &mut Page {
        self.text += &words::code_span(&text.lines().map(str::trim).collect::<Vec<_>>().join(" "));
        self
    }

    pub fn value(&mut self, value: &str) {
        if !value.contains('\n') {
            self.prose(", ").code(value);
            return;
        }
        let fence = if self.markdown { words::fence(value, 3) } else { String::new() };
        let lines = value.lines().map(words::plain);
        for line in [fence.clone()].into_iter().chain(lines).chain([fence]).filter(|line| !line.is_empty()) {
            self.text.extend(["\n", &line]);
        }
    }

    pub fn finish(self, view: &View, span: Span) -> Hover {
        let kind = if self.markdown { MarkupKind::Markdown } else { MarkupKind::PlainText };
        let contents = Contents::MarkupContent(MarkupContent { kind, value: self.text });
        Hover { contents, range: Some(view.places.range(span)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_the_project_is_never_markup() {
        let mut page = Page { markdown: true, text: String::new() };
        page.prose("`a_b` is ![x](y) <b>").prose(" ` ").code("`x`\n# y").value("```\n<b>");
        assert_eq!(page.text, "`a_b` is !\\[x\\](y) \\<b\\> \\` `` `x` # y ``\n````\n```\n<b>\n````");
    }
}

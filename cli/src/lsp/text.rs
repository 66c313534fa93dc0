//! Between byte offsets and the protocol's positions.

use std::{ops, sync::Arc};

use gen_lsp_types::{Position, Range};
use playproof_graph::span;

const BOM: &str = "\u{feff}";

/// What a position's `character` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
}

/// A text as the editor has it. Offsets, like spans, start after a byte order mark.
pub struct Text {
    whole: Arc<str>,
    line_starts: Vec<usize>,
    encoding: Encoding,
}

impl Encoding {
    pub fn name(self) -> &'static str {
        match self {
            Encoding::Utf8 => "utf-8",
            Encoding::Utf16 => "utf-16",
        }
    }

    fn width(self, character: char) -> usize {
        if self == Encoding::Utf8 { character.len_utf8() } else { character.len_utf16() }
    }
}

impl Text {
    pub fn new(whole: Arc<str>, encoding: Encoding) -> Text {
        Text { line_starts: span::line_starts(&whole).collect(), whole, encoding }
    }

    pub fn as_str(&self) -> &str {
        &self.whole[self.skipped()..]
    }

    pub fn replace(&self, range: Range, with: &str) -> Text {
        let (start, end) = (self.index(range.start), self.index(range.end));
        Text::new([&self.whole[..start], with, &self.whole[end.max(start)..]].concat().into(), self.encoding)
    }

    pub fn offset(&self, position: Position) -> usize {
        self.index(position).saturating_sub(self.skipped())
    }

    pub fn range(&self, offsets: ops::Range<usize>) -> Range {
        Range { start: self.position(offsets.start), end: self.position(offsets.end) }
    }

    fn position(&self, offset: usize) -> Position {
        let index = self.whole.floor_char_boundary(offset + self.skipped());
        let line = self.line_starts.partition_point(|&start| start <= index) - 1;
        let before = self.whole[self.line_starts[line]..index].trim_end_matches('\r');
        let character: usize = before.chars().map(|character| self.encoding.width(character)).sum();
        Position { line: line as u32, character: character as u32 }
    }

    /// A position past the end of its line, or of the text, stands for that end.
    fn index(&self, position: Position) -> usize {
        let Some(&start) = self.line_starts.get(position.line as usize) else { return self.whole.len() };
        let mut counted = 0;
        let found = self.whole[start..].char_indices().find(|&(_, character)| {
            counted += self.encoding.width(character);
            counted > position.character as usize || matches!(character, '\n' | '\r')
        });
        found.map_or(self.whole.len(), |(at, _)| start + at)
    }

    fn skipped(&self) -> usize {
        if self.whole.starts_with(BOM) { BOM.len() } else { 0 }
    }
}

/// The line around an offset, without its ending.
pub fn line_at(text: &str, offset: usize) -> ops::Range<usize> {
    let start = text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    start..text[offset..].find(['\n', '\r']).map_or(text.len(), |at| offset + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_in_the_agreed_encoding() {
        for (encoding, character) in [(Encoding::Utf8, 7), (Encoding::Utf16, 4)] {
            let text = Text::new("a\r\nb\ré😀 x\n".into(), encoding);
            let offset = text.as_str().find('x').unwrap();
            assert_eq!(text.position(offset), Position::new(2, character));
            assert_eq!(text.offset(Position::new(2, character)), offset);
        }
    }

    #[test]
    fn a_position_outside_the_text_is_clamped() {
        let text = Text::new("a😀\r\nb".into(), Encoding::Utf16);
        let offsets = [(0, 2), (0, 99), (1, 99), (9, 0)].map(|(line, at)| text.offset(Position::new(line, at)));
        assert_eq!(offsets, [1, 5, 8, 8]);
    }

    #[test]
    fn a_byte_order_mark_has_a_position_but_no_offset() {
        let text = Text::new("\u{feff}ab".into(), Encoding::Utf16);
        assert_eq!((text.position(1), text.offset(Position::new(0, 2))), (Position::new(0, 2), 1));
        let without = text.replace(Range::new(Position::new(0, 0), Position::new(0, 1)), "");
        assert_eq!((without.as_str(), without.position(1)), ("ab", Position::new(0, 1)));
    }
}

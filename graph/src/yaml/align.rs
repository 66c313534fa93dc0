//! Finds where the characters of a scalar's value are in its source.
//!
//! Indentation and folding only ever add or remove white space. So the n-th visible character of the value comes from
//! the n-th visible character, or escape, of the source, whatever the style.

use granit_parser::ScalarKind;

use super::Layout;

/// The layout of `value`, which is written as `source` at the offset `start`.
pub(super) fn layout(value: &str, source: &str, start: u32, style: ScalarKind) -> Layout {
    let quoted = matches!(style, ScalarKind::SingleQuoted | ScalarKind::DoubleQuoted);
    if quoted && source.get(1..source.len().saturating_sub(1)) == Some(value) {
        return Layout::Quoted;
    }
    if source == value {
        return Layout::Verbatim;
    }
    let mut at = usize::from(quoted);
    let written = std::iter::from_fn(|| {
        loop {
            let (length, visible) = unit(source.get(at..)?, style)?;
            at += length;
            if visible {
                return Some(start + (at - length) as u32);
            }
        }
    });
    let visible = value.char_indices().filter(|&(_, character)| !is_blank(character)).map(|(at, _)| at as u32);
    anchors(visible.zip(written))
}

/// Keeps those pairs of an offset in a value and one in the file at which the distance between the two changes.
pub(super) fn anchors(pairs: impl Iterator<Item = (u32, u32)>) -> Layout {
    let mut distance = None;
    let changes = pairs.filter(|&(value, file)| {
        let new = file.wrapping_sub(value);
        distance.replace(new) != Some(new)
    });
    Layout::Anchors(changes.collect())
}

/// The length of the character or escape that starts `source`, and whether it stands for a visible character.
fn unit(source: &str, style: ScalarKind) -> Option<(usize, bool)> {
    let mut characters = source.chars();
    Some(match (characters.next()?, style) {
        ('\'', ScalarKind::SingleQuoted) => (2, true),
        ('\\', ScalarKind::DoubleQuoted) => {
            let digits = match characters.next()? {
                'x' => 2,
                'u' => 4,
                'U' => 8,
                other => return Some((1 + other.len_utf8(), !is_blank(other) && !matches!(other, 'n' | 'r' | 't'))),
            };
            let code = u32::from_str_radix(source.get(2..2 + digits)?, 16).ok()?;
            let second_surrogate = (0xDC00..0xE000).contains(&code);
            (2 + digits, !second_surrogate && !char::from_u32(code).is_some_and(is_blank))
        }
        (character, _) => (character.len_utf8(), !is_blank(character)),
    })
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

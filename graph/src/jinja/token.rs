//! The tokens inside a tag.

use crate::literal::{decimals_end, digits_end, exponent_end, radix_prefix};

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    Str,
    Int,
    Float,
    Operator,
    /// Closes every tag's tokens, even if the tag itself is left open.
    End,
}

/// The kind and the end of the token at `start`, or why there is none.
pub(super) fn scan(text: &str, start: usize) -> Result<(Kind, usize), &'static str> {
    let bytes = text.as_bytes();
    match bytes[start..] {
        [b'0'..=b'9', ..] => Ok(number(bytes, start)),
        [quote @ (b'\'' | b'"'), ..] => string(bytes, start, quote),
        [b'/', b'/', ..] | [b'*', b'*', ..] | [b'=' | b'!' | b'<' | b'>', b'=', ..] => Ok((Kind::Operator, start + 2)),
        [first, ..] if !first.is_ascii_alphabetic() && b"|.()[],=+-/*%~{}<>:;".contains(&first) => {
            Ok((Kind::Operator, start + 1))
        }
        _ => {
            let rest = &text[start..];
            if !rest.starts_with(|c| c == '_' || unicode_ident::is_xid_start(c)) {
                return Err("this character has no meaning inside a tag");
            }
            Ok((Kind::Name, start + rest.find(|c| !unicode_ident::is_xid_continue(c)).unwrap_or(rest.len())))
        }
    }
}

/// Python's notion of whitespace.
pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

fn number(bytes: &[u8], start: usize) -> (Kind, usize) {
    let whole = decimals_end(bytes, start);
    // In `a.0.1` both numbers are indexes.
    if !bytes[..start].ends_with(b".") {
        let has_fraction = matches!(bytes[whole..], [b'.', b'0'..=b'9', ..]);
        let end = exponent_end(bytes, if has_fraction { decimals_end(bytes, whole + 1) } else { whole });
        if end > whole {
            return (Kind::Float, end);
        }
    }
    let prefixed = radix_prefix(&bytes[start..]).map(|radix| digits_end(bytes, start + 2, radix));
    (Kind::Int, prefixed.filter(|&end| end > start + 2).unwrap_or(whole))
}

fn string(bytes: &[u8], start: usize, quote: u8) -> Result<(Kind, usize), &'static str> {
    let mut at = start + 1;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        if bytes[at + found] == quote {
            return Ok((Kind::Str, at + found + 1));
        }
        at += found + 2;
    }
    Err("this string is never closed")
}

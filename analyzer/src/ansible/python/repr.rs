//! Python's `str()` and `repr()`.

use std::sync::Arc;

use playproof_graph::Data;

use super::{
    Stop,
    limits::{MAX_DEPTH, MAX_SIZE, require, size},
};

/// Python's `str()`. A value past the limits is cut short; [`try_str`] refuses it.
pub fn to_str(data: &Data) -> Arc<str> {
    if let Data::Str(text) = data { text.clone() } else { repr(data).into() }
}

pub fn try_str(data: &Data) -> Result<Arc<str>, Stop> {
    size(data)?;
    let text = to_str(data);
    require(text.len() <= MAX_SIZE).map(|()| text)
}

/// Python's `repr()`. A value past the limits is cut short.
pub fn repr(data: &Data) -> String {
    let mut out = String::new();
    write(data, 0, &mut out);
    out
}

pub(super) fn float_repr(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    if number != 0.0 && !(1e-4..1e16).contains(&number.abs()) {
        return python_exponent(&format!("{number:e}"));
    }
    if number.fract() == 0.0 { format!("{number:.1}") } else { number.to_string() }
}

/// Turns Rust's `1e5` into `1e+05`.
pub(super) fn python_exponent(text: &str) -> String {
    let Some((mantissa, exponent)) = text.split_once('e') else { return text.to_owned() };
    let (sign, digits) = exponent.strip_prefix('-').map_or(('+', exponent), |digits| ('-', digits));
    format!("{mantissa}e{sign}{digits:0>2}")
}

fn write(data: &Data, depth: usize, out: &mut String) {
    if depth > MAX_DEPTH {
        return out.push_str("...");
    }
    match data {
        Data::None => out.push_str("None"),
        Data::Bool(flag) => out.push_str(if *flag { "True" } else { "False" }),
        Data::Int(number) => out.push_str(&number.to_string()),
        Data::Float(number) => out.push_str(&float_repr(*number)),
        Data::Str(text) => write_quoted(text, out),
        Data::List(items) => write_all(["[", "]"], items.iter(), out, |item, out| write(item, depth + 1, out)),
        Data::Tuple(items) => {
            let close = if items.len() == 1 { ",)" } else { ")" };
            write_all(["(", close], items.iter(), out, |item, out| write(item, depth + 1, out));
        }
        Data::Dict(entries) => write_all(["{", "}"], entries.iter(), out, |(key, value), out| {
            write(key, depth + 1, out);
            out.push_str(": ");
            write(value, depth + 1, out);
        }),
    }
}

fn write_all<T>(ends: [&str; 2], items: impl Iterator<Item = T>, out: &mut String, each: impl Fn(T, &mut String)) {
    out.push_str(ends[0]);
    for (index, item) in items.enumerate() {
        if out.len() > MAX_SIZE {
            break;
        }
        if index > 0 {
            out.push_str(", ");
        }
        each(item, out);
    }
    out.push_str(ends[1]);
}

fn write_quoted(text: &str, out: &mut String) {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(quote);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => out.extend(c.escape_default()),
            _ if c == quote => out.extend(['\\', c]),
            _ if is_printable(c) => out.push(c),
            '\0'..='\u{ff}' => out.push_str(&format!("\\x{:02x}", c as u32)),
            '\u{100}'..='\u{ffff}' => out.push_str(&format!("\\u{:04x}", c as u32)),
            _ => out.push_str(&format!("\\U{:08x}", c as u32)),
        }
    }
    out.push(quote);
}

/// Rust escapes the same categories as Python, but also a combining mark that starts a string.
pub(super) fn is_printable(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_control() } else { format!("a{c}").escape_debug().count() == 2 }
}

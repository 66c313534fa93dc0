//! Python's literals, as `ast.literal_eval` reads them: in INI inventories, `#jinja2:` headers and rendered text.

use crate::{Data, data::Dict};

/// Python's own parser refuses deeper brackets.
const MAX_DEPTH: usize = 200;

/// The value of the text, or `None` if it is no literal. Sets and complex numbers, which [`Data`] lacks, count as
/// none; bytes are read as a string.
pub fn parse(text: &str) -> Option<Data> {
    read(text, false)
}

/// As [`parse`], but with JSON's `true`, `false` and `null` too, as when Ansible reads a template's result back.
pub fn parse_rendered(text: &str) -> Option<Data> {
    read(text, true)
}

fn read(text: &str, json_names: bool) -> Option<Data> {
    let mut reader = Reader { rest: text.trim_start_matches([' ', '\t']), depth: 0, json_names };
    reader.skip_blank_lines();
    if reader.rest.starts_with([' ', '\t']) {
        return None;
    }
    let value = reader.tuple()?;
    reader.skip_blank_lines();
    reader.rest.trim_start().is_empty().then_some(value)
}

/// Resolves the backslash escapes between a string's quotes. `None` if one is malformed.
///
/// `\N{…}` stays as it is written, for want of a table of Unicode's names.
pub(crate) fn unescape(mut rest: &str) -> Option<String> {
    let mut text = String::with_capacity(rest.len());
    while let Some((before, escape)) = rest.split_once('\\') {
        text.push_str(before);
        let letter = escape.chars().next()?;
        rest = &escape[letter.len_utf8()..];
        match letter {
            '\n' => {}
            '\\' | '\'' | '"' => text.push(letter),
            'a' => text.push('\x07'),
            'b' => text.push('\x08'),
            'f' => text.push('\x0c'),
            'n' => text.push('\n'),
            'r' => text.push('\r'),
            't' => text.push('\t'),
            'v' => text.push('\x0b'),
            '0'..='7' => {
                let length = escape.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
                text.push(code_point(&escape[..length], 8)?);
                rest = &escape[length..];
            }
            'x' | 'u' | 'U' => {
                let length = match letter {
                    'x' => 2,
                    'u' => 4,
                    _ => 8,
                };
                text.push(code_point(rest.get(..length)?, 16)?);
                rest = &rest[length..];
            }
            'N' if !(rest.starts_with('{') && rest.contains('}')) => return None,
            _ => text.extend(['\\', letter]),
        }
    }
    text.push_str(rest);
    Some(text)
}

/// The integer with these digits, which may hold underscores. One too large for `i64` is approximated.
pub(crate) fn integer(digits: &str, radix: u32) -> Data {
    let digits = digits.chars().filter_map(|digit| digit.to_digit(radix));
    let exact = digits.clone().try_fold(0_i64, |sum, digit| sum.checked_mul(radix.into())?.checked_add(digit.into()));
    exact.map_or_else(
        || Data::Float(digits.fold(0.0, |sum, digit| sum * f64::from(radix) + f64::from(digit))),
        Data::Int,
    )
}

/// The radix that a `0b`, `0o` or `0x` at the start of the text announces.
pub(crate) fn radix_prefix(text: &[u8]) -> Option<u32> {
    match text {
        [b'0', b'b' | b'B', ..] => Some(2),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'x' | b'X', ..] => Some(16),
        _ => None,
    }
}

/// Where the digits that begin at `start` end. Each may have one underscore before it.
pub(crate) fn digits_end(text: &[u8], start: usize, radix: u32) -> usize {
    let mut end = start;
    loop {
        let digit = end + usize::from(text.get(end) == Some(&b'_'));
        if !text.get(digit).is_some_and(|&byte| char::from(byte).is_digit(radix)) {
            return end;
        }
        end = digit + 1;
    }
}

/// Where the decimal digits that begin at `start` end. Underscores come only between them.
pub(crate) fn decimals_end(text: &[u8], start: usize) -> usize {
    if text.get(start).is_some_and(u8::is_ascii_digit) { digits_end(text, start, 10) } else { start }
}

/// Where the exponent that begins at `start` ends; `start` if there is none.
pub(crate) fn exponent_end(text: &[u8], start: usize) -> usize {
    let digits = match text[start..] {
        [b'e' | b'E', b'+' | b'-', ..] => start + 2,
        [b'e' | b'E', ..] => start + 1,
        _ => return start,
    };
    let end = decimals_end(text, digits);
    if end > digits { end } else { start }
}

fn code_point(digits: &str, radix: u32) -> Option<char> {
    let code = digits.chars().try_fold(0, |sum, digit| Some(sum * radix + digit.to_digit(radix)?))?;
    // Python allows a lone surrogate.
    (code <= char::MAX.into()).then(|| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    json_names: bool,
}

impl Reader<'_> {
    /// One value, or several with commas.
    fn tuple(&mut self) -> Option<Data> {
        let first = self.value()?;
        if !self.eat(',') {
            return Some(first);
        }
        let mut items = vec![first];
        while !self.rest.is_empty() && !self.rest.starts_with([')', '\r', '\n']) {
            items.push(self.value()?);
            if !self.eat(',') {
                break;
            }
        }
        Some(Data::tuple(items))
    }

    fn value(&mut self) -> Option<Data> {
        let value = match self.rest.bytes().next()? {
            open @ (b'(' | b'[' | b'{') => self.bracketed(open)?,
            b'0'..=b'9' | b'.' => self.number()?,
            b'+' if self.eat('+') => self.number()?,
            b'-' if self.eat('-') => match self.number()? {
                Data::Int(number) => Data::Int(-number),
                number => Data::Float(-number.as_float()?),
            },
            _ => self.constant().or_else(|| self.strings())?,
        };
        self.skip_space();
        Some(value)
    }

    fn constant(&mut self) -> Option<Data> {
        [("True", "true", Data::Bool(true)), ("False", "false", Data::Bool(false)), ("None", "null", Data::None)]
            .into_iter()
            .find_map(|(python, json, value)| {
                self.rest = self.rest.strip_prefix(python).or(if self.json_names {
                    self.rest.strip_prefix(json)
                } else {
                    None
                })?;
                Some(value)
            })
    }

    fn bracketed(&mut self, open: u8) -> Option<Data> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        self.eat(open.into());
        let (value, close) = match open {
            b'(' if self.rest.starts_with(')') => (Data::tuple([]), ')'),
            b'(' => (self.tuple()?, ')'),
            b'[' => (Data::List(self.items::<_, Vec<_>>(']', Self::value)?.into()), ']'),
            _ => (Data::Dict(self.items::<_, Dict>('}', Self::entry)?.into()), '}'),
        };
        self.depth -= 1;
        self.eat(close).then_some(value)
    }

    fn items<T, All: Default + Extend<T>>(&mut self, close: char, item: fn(&mut Self) -> Option<T>) -> Option<All> {
        let mut items = All::default();
        while !self.rest.starts_with(close) {
            items.extend([item(self)?]);
            if !self.eat(',') {
                break;
            }
        }
        Some(items)
    }

    fn entry(&mut self) -> Option<(Data, Data)> {
        let key = self.value().filter(|key| !matches!(key, Data::List(_) | Data::Dict(_)))?;
        self.eat(':').then_some(())?;
        Some((key, self.value()?))
    }

    fn number(&mut self) -> Option<Data> {
        let text = self.rest;
        let bytes = text.as_bytes();
        if let Some(radix) = radix_prefix(bytes) {
            let end = digits_end(bytes, 2, radix);
            self.rest = &text[end..];
            return (end > 2).then(|| integer(&text[2..end], radix));
        }
        let whole = decimals_end(bytes, 0);
        let fraction = if bytes.get(whole) == Some(&b'.') { decimals_end(bytes, whole + 1) } else { whole };
        let (number, rest) = text.split_at(exponent_end(bytes, fraction));
        self.rest = rest;
        if rest.starts_with('.') {
            return None;
        }
        if number.len() > whole {
            return number.replace('_', "").parse().ok().map(Data::Float);
        }
        let value = integer(number, 10);
        (whole > 0 && !(number.starts_with('0') && value.truthy())).then_some(value)
    }

    /// Adjacent strings are one.
    fn strings(&mut self) -> Option<Data> {
        let mut text = self.string()?;
        while self.rest.starts_with(['\'', '"', 'r', 'R', 'u', 'U', 'b', 'B']) {
            text += &self.string()?;
        }
        Some(text.into())
    }

    fn string(&mut self) -> Option<String> {
        let (prefix, quoted) = self.rest.split_at(self.rest.bytes().take(3).position(|byte| b"'\"".contains(&byte))?);
        let raw = match prefix.to_ascii_lowercase().as_str() {
            "" | "u" | "b" => false,
            "r" | "rb" | "br" => true,
            _ => return None,
        };
        let triple = quoted.starts_with("'''") || quoted.starts_with("\"\"\"");
        let (quote, inside) = quoted.split_at(if triple { 3 } else { 1 });
        let mut end = 0;
        while !inside.as_bytes().get(end..)?.starts_with(quote.as_bytes()) {
            end += match inside.as_bytes().get(end)? {
                b'\\' => 2,
                b'\n' | b'\r' if !triple => return None,
                _ => 1,
            };
        }
        self.rest = &inside[end + quote.len()..];
        self.skip_space();
        if raw { Some(inside[..end].into()) } else { unescape(&inside[..end]) }
    }

    fn eat(&mut self, mark: char) -> bool {
        let Some(rest) = self.rest.strip_prefix(mark) else { return false };
        self.rest = rest;
        self.skip_space();
        true
    }

    /// Skips spaces and comments, and within brackets line breaks too.
    fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\x0c']);
            match self.rest.as_bytes() {
                [b'#', ..] => self.rest = self.rest.trim_start_matches(|c| c != '\n'),
                [b'\\', b'\n', ..] => self.rest = &self.rest[2..],
                [b'\n' | b'\r', ..] if self.depth > 0 => self.rest = &self.rest[1..],
                _ => return,
            }
        }
    }

    fn skip_blank_lines(&mut self) {
        loop {
            let line = self.rest;
            self.skip_space();
            match self.rest.strip_prefix(['\n', '\r']) {
                Some(rest) => self.rest = rest,
                None if self.rest.is_empty() => return,
                None => return self.rest = line,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_python_reads() {
        let cases = [
            ("None", "None"),
            (" True # comment\n", "Bool(true)"),
            ("-1_000", "Int(-1000)"),
            ("0x1F", "Int(31)"),
            ("00", "Int(0)"),
            ("1.", "Float(1.0)"),
            (".5e1", "Float(5.0)"),
            ("01.5", "Float(1.5)"),
            (r#"u'a\n' r"\n" '''b'c'''"#, r#"Str("a\n\\nb'c")"#),
            (r"'\x41\101\u00e9\d'", r#"Str("AAé\\d")"#),
            ("1, 2", "Tuple([Int(1), Int(2)])"),
            ("(1)", "Int(1)"),
            ("[(),\n (1,), ]", "List([Tuple([]), Tuple([Int(1)])])"),
            ("{'a': 1, 'a': 2}", r#"Dict({Str("a"): Int(2)})"#),
        ];
        for (text, expected) in cases {
            assert_eq!(parse(text).map(|value| format!("{value:?}")).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn refuses_what_python_refuses() {
        let deep = "[".repeat(100_000);
        let cases = [
            "", "true", "Trueish", "0644", "10.0.0.1", "1 2", "1\n2", "1_", ".", "-", "--1", "1e", "a", "'a", "'a\\",
            r"'\x4'", "[1", "[,]", "{'a'}", "{[]: 1}", "f'a'", "1+1", "\n 1", &deep,
        ];
        for text in cases {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}

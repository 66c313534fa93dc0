//! What is under the cursor, judged by the text alone, since half-typed YAML and Jinja do not parse.

use std::ops::Range;

use super::text::line_at;

/// The keys whose value is Jinja without delimiters.
const EXPRESSION_KEYS: [&str; 7] = ["when", "until", "changed_when", "failed_when", "break_when", "that", "var"];

const KEYWORDS: &str = "and or not in is if elif else endif for endfor set endset true false none True False None";

/// A name or a key, which may be empty so far.
#[derive(Debug, PartialEq)]
pub struct Word<'a> {
    pub range: Range<usize>,
    pub text: &'a str,
    /// For a key, the variable and the keys that lead to it. `None` stands for a part that is computed.
    pub owner: Vec<Option<&'a str>>,
    pub owner_text: &'a str,
    /// Where its owner starts, or else the word itself.
    pub start: usize,
    /// It is written as `['key']`.
    pub quoted: bool,
}

impl<'a> Word<'a> {
    pub fn at(text: &'a str, offset: usize) -> Word<'a> {
        let around = |belongs: fn(char) -> bool| {
            text[..offset].trim_end_matches(belongs).len()
                ..text.len() - text[offset..].trim_start_matches(belongs).len()
        };
        let key = around(|c| is_name(c) || matches!(c, '-' | '.' | '/'));
        let subscript =
            text[..key.start].strip_suffix(['\'', '"']).map(|before| before.trim_end_matches(['\'', '\\', ' ']));
        let subscripted = subscript.and_then(|before| before.strip_suffix('['));
        if let Some(before) = subscripted.filter(|before| before.ends_with(|c| is_name(c) || c == ']')) {
            return Word::new(text, key, Some(before), true);
        }
        let range = around(is_name);
        Word::new(text, range.clone(), text[..range.start].strip_suffix('.'), false)
    }

    /// Whether it names a variable: by itself, or through `hostvars` or `vars`.
    pub fn is_variable(&self) -> bool {
        self.text.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && !KEYWORDS.split(' ').any(|keyword| keyword == self.text)
            && matches!(self.owner[..], [] | [Some("vars")] | [Some("hostvars"), _])
    }

    /// For a key, `before` is the text up to the end of its owner.
    fn new(text: &'a str, range: Range<usize>, before: Option<&'a str>, quoted: bool) -> Word<'a> {
        let (start, owner) = before.map_or((range.start, Vec::new()), path);
        let owner_text = before.map_or("", |before| &before[start..]);
        Word { text: &text[range.clone()], range, owner, owner_text, start, quoted }
    }
}

pub fn is_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Where the `{{` or `{%` that is still open at `offset` starts.
pub fn open_tag(text: &str, offset: usize) -> Option<usize> {
    let start = text[..offset].rfind("{{").max(text[..offset].rfind("{%"))?;
    let closer = if text[start..].starts_with("{{") { "}}" } else { "%}" };
    (!text[start..offset].contains(closer)).then_some(start)
}

/// The Jinja before the cursor, from the start of its tag or bare expression. `None` outside Jinja.
pub fn expression_before(text: &str, offset: usize) -> Option<&str> {
    if let Some(start) = open_tag(text, offset) {
        return Some(&text[start + 2..offset]);
    }
    let (_, value) = owning_key(text, offset).filter(|(key, _)| EXPRESSION_KEYS.contains(key))?;
    let line = &text[value.max(line_at(text, offset).start)..offset];
    let expression = line.trim_start_matches([' ', '-', '[']);
    Some(expression.strip_prefix(['"', '\'']).unwrap_or(expression))
}

/// Whether a variable may follow this start of an expression: not within a string, nor as a filter or a test.
pub fn expects_value(expression: &str) -> bool {
    let quote = expression.chars().fold(None, |open, character| match open {
        None => matches!(character, '\'' | '"').then_some(character),
        Some(_) => open.filter(|&quote| quote != character),
    });
    let mut before = expression.split_whitespace().rev().skip_while(|word| *word == "not");
    quote.is_none() && !before.next().is_some_and(|word| word == "is" || word.ends_with('|'))
}

/// The YAML key in whose value the cursor is, with the offset at which that value starts.
pub fn owning_key(text: &str, offset: usize) -> Option<(&str, usize)> {
    let mut line = line_at(text, offset).start..offset;
    let mut below = None;
    loop {
        let written = &text[line.clone()];
        let code = written.trim_start_matches([' ', '-']);
        let column = written.len() - code.len();
        let key = code.split_once(':').filter(|(key, rest)| {
            key.chars().all(|c| is_name(c) || c == '.') && (rest.is_empty() || rest.starts_with(' '))
        });
        // A list may stand at the same indentation as its key, but then its items' text is further in.
        match key {
            Some((key, rest)) if below.is_none_or(|below| column < below) => return Some((key, line.end - rest.len())),
            _ => below = below.or(Some(column)),
        }
        line =
            line_at(text, text[..line.start].trim_end().len().checked_sub(1).map(|at| text.floor_char_boundary(at))?);
    }
}

/// The end of the keys and subscripts that follow `offset`. `None` if a subscript is not closed.
pub fn end_of_path(text: &str, offset: usize) -> Option<usize> {
    let mut rest = text.get(offset..)?;
    loop {
        if let Some(key) = rest.strip_prefix('.') {
            rest = key.trim_start_matches(is_name);
        } else if rest.starts_with('[') {
            let mut depth = 0;
            let close = rest.find(|character| {
                depth += i32::from(character == '[') - i32::from(character == ']');
                depth == 0
            })?;
            rest = &rest[close + 1..];
        } else {
            return Some(text.len() - rest.len());
        }
    }
}

/// Reads backwards the variable and keys with which `before` ends, and says where they start.
fn path(mut before: &str) -> (usize, Vec<Option<&str>>) {
    let mut parts = Vec::new();
    loop {
        if let Some((rest, inside)) = before.strip_suffix(']').and_then(split_subscript) {
            let literal = inside.trim_matches(['\'', '"', '\\', ' ']);
            let is_key = inside.trim_start().starts_with(['\'', '"', '\\']) && !literal.contains(['\'', '"']);
            parts.push((is_key || literal.parse::<i64>().is_ok()).then_some(literal));
            before = rest;
            continue;
        }
        let (rest, name) = before.split_at(before.trim_end_matches(is_name).len());
        parts.push(Some(name).filter(|name| !name.is_empty()));
        match rest.strip_suffix('.') {
            Some(rest) if !name.is_empty() => before = rest,
            _ => return (rest.len(), parts.into_iter().rev().collect()),
        }
    }
}

/// Splits text that ends inside a subscript at the subscript's `[`.
fn split_subscript(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let open = text.rfind(|character| {
        depth += i32::from(character == ']') - i32::from(character == '[');
        depth == 0
    })?;
    Some((&text[..open], &text[open + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(text: &str) -> (String, usize) {
        (text.replace('¦', ""), text.find('¦').unwrap())
    }

    #[test]
    fn a_word_knows_what_it_is_a_key_of() {
        for (written, expected) in [
            ("{{ na¦me }}", "name"),
            ("{{ a.b.¦", "a b "),
            ("{{ hostvars[groups['x'][0]].to¦ken.y", "hostvars ? token"),
            ("{{ a['b-c'][0][\"d-¦e\"]", "a b-c 0 d-e"),
            ("{{ a['b' ~ c ~ 'd'].¦", "a ? "),
            ("{{ (a | first).b¦", "? b"),
            ("{{ x in ['a¦']", "a"),
        ] {
            let (text, offset) = marked(written);
            let word = Word::at(&text, offset);
            let parts: Vec<_> = word.owner.iter().map(|part| part.unwrap_or("?")).chain([word.text]).collect();
            assert_eq!(parts.join(" "), expected, "{written}");
        }
    }

    #[test]
    fn jinja_is_in_a_tag_or_under_a_conditional() {
        for (written, expected) in [
            ("msg: \"{{ a }} {{ b¦", Some(" b")),
            ("msg: \"{{ a }} b¦", None),
            ("- when: \"a and ¦", Some("a and ")),
            ("  when:\r\n  - a\r\n\r\n  - b¦", Some("b")),
            ("  when: >\n    a and\n    b¦", Some("b")),
            ("  when: a\n  na¦", None),
            ("  when: a\n  tags:\n    - b¦", None),
        ] {
            let (text, offset) = marked(written);
            assert_eq!(expression_before(&text, offset), expected, "{written}");
        }
    }
}

//! The `key=value` form of arguments, as Ansible's `split_args` and `parse_kv` read it.
//!
//! Text is cut at spaces and line breaks, except inside quotes and Jinja blocks. Each word remembers where its bytes
//! came from, so that a variable in `dest="/etc/{{ name }}"` is found in the file.

use std::ops::Range;

use super::{Node, NodeKind, Text, align};
use crate::{Problem, span::Offsets};

/// The key under which the words that are not `key=value` are collected.
pub const RAW_PARAMS: &str = "_raw_params";

/// How long a string of arguments may be.
pub const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// The only keys that are taken out of a command line.
const COMMAND_OPTIONS: [&str; 8] =
    ["creates", "removes", "chdir", "executable", "warn", "stdin", "stdin_add_newline", "strip_empty_ends"];

/// Splits a string into arguments. With `free_form`, it is a command line, in which most `a=b` are just words.
pub fn parse(node: &Node, free_form: bool) -> Result<Vec<(Node, Node)>, Problem> {
    let NodeKind::Text(text) = &node.kind else { return Ok(Vec::new()) };
    let source = Source { offsets: node.offsets(), is_unsafe: text.is_unsafe };
    let mut arguments = Vec::new();
    let mut raw: Option<Word> = None;
    for word in words(node, &text.value)? {
        let decoded = word.text.contains('\\').then(|| word.unescaped());
        let decoded = decoded.as_ref().unwrap_or(&word);
        let bytes = decoded.text.as_bytes();
        match (1..bytes.len()).find(|&at| bytes[at] == b'=' && bytes[at - 1] != b'\\') {
            Some(at) if !free_form || COMMAND_OPTIONS.contains(&&decoded.text[..at]) => {
                let value = decoded.unquoted(decoded.trimmed(at + 1..bytes.len()));
                arguments.push((source.node(decoded, decoded.trimmed(0..at)), source.node(decoded, value)));
            }
            None if bytes.contains(&b'=') => raw.get_or_insert_default().join(&decoded.with_equals_unescaped()),
            _ => raw.get_or_insert_default().join(&word),
        }
    }
    if let Some(raw) = raw {
        let value = source.node(&raw, 0..raw.text.len());
        arguments.push((Node::verbatim(value.span, RAW_PARAMS), value));
    }
    Ok(arguments)
}

/// Splits a string such as `copy src=a dest=b` into its first word and the rest. Both are empty for blank text.
pub fn first_word(node: &Node) -> Result<(Node, Node), Problem> {
    let NodeKind::Text(text) = &node.kind else { return Ok((node.clone(), Node::verbatim(node.span, ""))) };
    let source = Source { offsets: node.offsets(), is_unsafe: text.is_unsafe };
    let mut words = words(node, &text.value)?.into_iter();
    let first = words.find(|word| !word.text.trim().is_empty()).unwrap_or_default();
    let mut rest = Word::default();
    words.for_each(|word| rest.join(&word));
    Ok((source.node(&first, first.trimmed(0..first.text.len())), source.node(&rest, 0..rest.text.len())))
}

fn words(node: &Node, text: &str) -> Result<Vec<Word>, Problem> {
    if text.len() > MAX_ARGUMENT_BYTES {
        return Err(Problem::new(node.span, format!("the arguments are longer than {} MiB", MAX_ARGUMENT_BYTES >> 20)));
    }
    split(text)
        .ok_or_else(|| Problem::new(node.span, "the arguments cannot be split: a quote or a Jinja block is not closed"))
}

struct Source {
    offsets: Offsets,
    is_unsafe: bool,
}

impl Source {
    fn node(&self, word: &Word, range: Range<usize>) -> Node {
        let origins = &word.origins[range.clone()];
        let span = match (origins.first(), origins.last()) {
            (Some(&first), Some(&last)) => self.offsets.span(first as usize, last as usize + 1),
            _ => self.offsets.span,
        };
        let in_file = origins.iter().map(|&origin| self.offsets.span(origin as usize, 0).start);
        let layout = align::anchors((0..).zip(in_file));
        Node { span, kind: NodeKind::Text(Text { value: word.text[range].into(), is_unsafe: self.is_unsafe, layout }) }
    }
}

#[derive(Default)]
struct Word {
    text: String,
    /// For each byte, its offset in the string that was split.
    origins: Vec<u32>,
}

impl Word {
    fn push(&mut self, text: &str, origin: usize) {
        self.text.push_str(text);
        self.origins.extend(origin as u32..(origin + text.len()) as u32);
    }

    fn join(&mut self, word: &Word) {
        if !self.text.ends_with('\n')
            && let Some(&last) = self.origins.last()
        {
            self.push(" ", last as usize + 1);
        }
        self.text.push_str(&word.text);
        self.origins.extend(&word.origins);
    }

    fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        let rest = self.text[range.clone()].trim_start();
        let start = range.end - rest.len();
        start..start + rest.trim_end().len()
    }

    fn unquoted(&self, range: Range<usize>) -> Range<usize> {
        match self.text.as_bytes()[range.clone()] {
            [.., b'\\', _] => range,
            [first @ (b'"' | b'\''), .., last] if first == last => range.start + 1..range.end - 1,
            _ => range,
        }
    }

    fn unescaped(&self) -> Word {
        self.replaced(escape)
    }

    fn with_equals_unescaped(&self) -> Word {
        self.replaced(|text| text.starts_with("\\=").then_some(('=', 2)))
    }

    /// `replacement` gives the character that the start of a text stands for, and how many bytes that takes.
    fn replaced(&self, replacement: impl Fn(&str) -> Option<(char, usize)>) -> Word {
        let mut word = Word::default();
        let mut at = 0;
        while let Some(next) = self.text[at..].chars().next() {
            let (character, length) = replacement(&self.text[at..]).unwrap_or((next, next.len_utf8()));
            word.push(character.encode_utf8(&mut [0; 4]), self.origins[at] as usize);
            at += length;
        }
        word
    }
}

/// The Python escape that starts `text`, with its length.
fn escape(text: &str) -> Option<(char, usize)> {
    let code = |digits: usize| {
        let hex = text.get(2..2 + digits).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, 2 + digits))
    };
    let character = match text.strip_prefix('\\')?.chars().next()? {
        'x' => return code(2),
        'u' => return code(4),
        'U' => return code(8),
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        same @ ('\\' | '\'' | '"') => same,
        _ => return None,
    };
    Some((character, 2))
}

/// The words of `text`, each with the extra spaces and the line break after it. `None` if something is left open.
fn split(text: &str) -> Option<Vec<Word>> {
    let mut words: Vec<Word> = Vec::new();
    let mut nesting = Nesting::default();
    let mut next = 0;
    let append = |words: &mut Vec<Word>, text: &str, origin: usize| {
        let mut last = words.pop().unwrap_or_default();
        last.push(text, origin);
        words.push(last);
    };
    for line in text.split('\n') {
        let mut continued = false;
        for (index, token) in line.split(' ').enumerate() {
            let start = next;
            next += token.len() + 1;
            if token.is_empty() && index > 0 {
                append(&mut words, " ", start - 1);
            } else if token == "\\" && nesting.quote.is_none() {
                continued = true;
            } else if nesting.is_open() {
                let start = start - usize::from(index > 0);
                append(&mut words, &text[start..next - 1], start);
                nesting.read(token);
            } else if !token.is_empty() {
                words.push(Word::default());
                append(&mut words, token, start);
                nesting.read(token);
            }
        }
        if next <= text.len() && !continued {
            append(&mut words, "\n", next - 1);
        }
    }
    (!nesting.is_open()).then_some(words)
}

/// The quote and the Jinja blocks that are open. Ansible tracks each without regard to the others.
#[derive(Default)]
struct Nesting {
    quote: Option<u8>,
    blocks: [usize; 3],
}

impl Nesting {
    fn is_open(&self) -> bool {
        self.quote.is_some() || self.blocks != [0; 3]
    }

    fn read(&mut self, token: &str) {
        let (mut previous, mut braces) = (0, false);
        for byte in token.bytes() {
            match byte {
                b'"' | b'\'' if previous != b'\\' && self.quote.is_none() => self.quote = Some(byte),
                _ if previous != b'\\' && self.quote == Some(byte) => self.quote = None,
                b'{' | b'}' => braces = true,
                _ => {}
            }
            previous = byte;
        }
        if braces {
            for (depth, (open, close)) in self.blocks.iter_mut().zip([("{{", "}}"), ("{%", "%}"), ("{#", "#}")]) {
                *depth = (*depth + token.matches(open).count()).saturating_sub(token.matches(close).count());
            }
        }
    }
}

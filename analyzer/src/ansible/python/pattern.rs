//! Python's regular expressions, translated for `fancy_regex` and cached.
//!
//! Compiling costs far more than matching, so each pattern gets the cheapest form that is exact for its subject. A
//! literal is not compiled at all. On ASCII text, classes such as `\w` need no Unicode tables. And `$`, which in
//! Python also matches before a final newline, needs the backtracking engine only if the text ends in one.

use std::{
    ops::Range,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use fancy_regex::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;

use super::{Stop, limits::require};

const MAX_PATTERN_BYTES: usize = 1 << 14;
const MAX_COMPILED_BYTES: usize = 1 << 20;
const MAX_BACKTRACKS: usize = 100_000;
const MAX_SUBJECT_BYTES: usize = 1 << 20;
const MAX_CACHED: usize = 1024;

/// Compiles a pattern in Python's syntax. `None` if it is invalid, too large or not modelled.
pub fn regex(pattern: &str) -> Option<Arc<Regex>> {
    compiled(pattern, Flags::default(), Subject { ascii: false, final_newline: true })
}

/// The number of capturing groups in a pattern.
pub fn group_count(pattern: &str) -> Option<usize> {
    Some(Matcher::new(pattern, Flags::default(), "").ok()?.group_count())
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Flags {
    pub ignorecase: bool,
    pub multiline: bool,
    /// The pattern must match the whole text.
    pub whole: bool,
}

/// Where each group matched. The first is the whole match.
pub(super) type Groups = Vec<Option<Range<usize>>>;

/// A pattern made ready for one text.
pub(super) struct Matcher<'t> {
    text: &'t str,
    engine: Engine,
}

enum Engine {
    Literal { needle: String, at_start: bool, at_end: bool },
    Compiled(Arc<Regex>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Subject {
    ascii: bool,
    final_newline: bool,
}

impl<'t> Matcher<'t> {
    pub fn new(pattern: &str, flags: Flags, text: &'t str) -> Result<Self, Stop> {
        require(text.len() <= MAX_SUBJECT_BYTES)?;
        let subject = Subject { ascii: text.is_ascii(), final_newline: text.ends_with('\n') && pattern.contains('$') };
        let engine = (flags == Flags::default() && !subject.final_newline).then(|| literal(pattern)).flatten();
        let engine = engine.or_else(|| compiled(pattern, flags, subject).map(Engine::Compiled));
        Ok(Matcher { text, engine: engine.ok_or(Stop::Unmodelled)? })
    }

    pub fn group_count(&self) -> usize {
        if let Engine::Compiled(regex) = &self.engine { regex.captures_len() - 1 } else { 0 }
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        let Engine::Compiled(regex) = &self.engine else { return None };
        regex.capture_names().position(|known| known == Some(name))
    }

    /// The first match that starts at or after this byte.
    pub fn find(&self, from: usize) -> Result<Option<Groups>, Stop> {
        match &self.engine {
            Engine::Literal { needle, at_start, at_end } => {
                let rest = &self.text[from..];
                let offset = match (at_start, at_end) {
                    (_, true) => rest.strip_suffix(needle).map(str::len),
                    (true, _) => rest.starts_with(needle).then_some(0),
                    _ => rest.find(needle),
                };
                let start = offset.map(|offset| from + offset).filter(|start| !at_start || *start == 0);
                Ok(start.map(|start| vec![Some(start..start + needle.len())]))
            }
            Engine::Compiled(regex) => {
                let found = regex.captures_from_pos(self.text, from).map_err(|_| Stop::Unmodelled)?;
                Ok(found.map(|groups| groups.iter().map(|group| group.map(|group| group.range())).collect()))
            }
        }
    }
}

fn literal(pattern: &str) -> Option<Engine> {
    let (mut needle, mut at_end) = (String::new(), false);
    let mut chars = pattern.strip_prefix('^').unwrap_or(pattern).chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => needle.push(chars.next().filter(|c| !c.is_ascii_alphanumeric())?),
            '$' if chars.as_str().is_empty() => at_end = true,
            '.' | '^' | '$' | '*' | '+' | '?' | '{' | '[' | '|' | '(' | ')' => return None,
            _ => needle.push(c),
        }
    }
    Some(Engine::Literal { needle, at_start: pattern.starts_with('^'), at_end })
}

fn compiled(pattern: &str, flags: Flags, subject: Subject) -> Option<Arc<Regex>> {
    type Cache = FxHashMap<(String, Flags, Subject), Option<Arc<Regex>>>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if pattern.len() > MAX_PATTERN_BYTES {
        return None;
    }
    let key = (pattern.to_owned(), flags, subject);
    if let Some(known) = cache().get(&key) {
        return known.clone();
    }
    let regex = translate(pattern, flags, subject).and_then(|translated| {
        let mut builder = RegexBuilder::new(&translated);
        builder.backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(MAX_COMPILED_BYTES).build().ok().map(Arc::new)
    });
    let mut cache = cache();
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.insert(key, regex.clone());
    regex
}

/// `None` for what Python refuses or reads in a way that is not modelled.
fn translate(pattern: &str, flags: Flags, subject: Subject) -> Option<String> {
    let inline = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    let (letters, mut rest) =
        inline.filter(|(letters, _)| letters.chars().all(|c| "ims".contains(c))).unwrap_or(("", pattern));
    let multiline = flags.multiline || letters.contains('m');
    let mut out = String::new();
    out += if flags.ignorecase || letters.contains('i') { "(?i)" } else { "" };
    out += if letters.contains('s') { "(?s)" } else { "" };
    out += if flags.whole { r"\A(?:" } else { "" };
    let (mut group, mut outer, mut can_repeat) = (Emptiness::default(), Vec::new(), false);
    while let Some(c) = next(&mut rest) {
        let repetition = match c {
            '*' | '+' | '?' => Some(c.to_string()),
            '{' => counts(&mut rest),
            _ => None,
        };
        if let Some(repetition) = repetition {
            std::mem::take(&mut can_repeat).then_some(())?;
            group.repeat(&repetition)?;
            out += &repetition;
            out += skip(&mut rest, &["?"]).unwrap_or("");
            continue;
        }
        can_repeat = !"^$|(".contains(c);
        match c {
            '(' => outer.push(std::mem::take(&mut group)),
            ')' => {
                let consumes = std::mem::replace(&mut group, outer.pop()?).consumes();
                group.push(consumes);
            }
            '|' => group = Emptiness { empty_branch: !group.consumes(), ..Emptiness::default() },
            _ => group.push(!"^$".contains(c) && (c != '\\' || !rest.starts_with(['A', 'b', 'B', 'Z']))),
        }
        match c {
            '^' => out += if multiline { "(?m:^)" } else { r"\A" },
            '$' if multiline => out += "(?m:$)",
            '$' => out += if subject.final_newline { r"(?=\n?\z)" } else { r"\z" },
            '[' => class(&mut rest, subject, &mut out)?,
            '(' => {
                out.push(c);
                if rest.starts_with('?') {
                    out += skip(&mut rest, &["?:", "?=", "?!", "?<=", "?<!", "?P<", "?P=", "?i:", "?s:"])?;
                }
            }
            '\\' => match next(&mut rest)? {
                'Z' => out += r"\z",
                c @ ('A' | 'b' | 'B') => out.extend(['\\', c]),
                c @ '1'..='9' if !rest.starts_with(|c: char| c.is_ascii_digit()) => out.extend(['\\', c]),
                c => escape(c, &mut rest, subject, &mut out)?,
            },
            '{' | '}' | ']' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out += if flags.whole { r")\z" } else { "" };
    Some(out)
}

/// Tracks whether a group can match nothing. Python and Rust part ways on a loop over such a group.
#[derive(Default)]
struct Emptiness {
    empty_branch: bool,
    /// Items of the current branch that take at least one character.
    consuming: usize,
    last_consumes: bool,
}

impl Emptiness {
    fn consumes(&self) -> bool {
        !self.empty_branch && self.consuming > 0
    }

    fn push(&mut self, consumes: bool) {
        self.consuming += usize::from(consumes);
        self.last_consumes = consumes;
    }

    fn repeat(&mut self, repetition: &str) -> Option<()> {
        let optional = repetition.starts_with(['*', '?']) || repetition.starts_with("{0");
        self.consuming -= usize::from(optional && self.last_consumes);
        (self.last_consumes || repetition == "?").then_some(())
    }
}

/// The rest of `{m,n}`. A brace that starts no such thing is literal.
fn counts(rest: &mut &str) -> Option<String> {
    let (inside, after) = rest.split_once('}')?;
    let (low, high) = inside.split_once(',').unwrap_or((inside, inside));
    if inside.is_empty() || !low.chars().chain(high.chars()).all(|c| c.is_ascii_digit()) {
        return None;
    }
    *rest = after;
    Some(format!("{{{low:0>1},{high}}}"))
}

/// The rest of `[…]`, in which Python knows neither nested classes nor operators.
fn class(rest: &mut &str, subject: Subject, out: &mut String) -> Option<()> {
    out.push('[');
    *out += skip(rest, &["^"]).unwrap_or("");
    let member = |rest: &mut &str, out: &mut String| match next(rest)? {
        '\\' => escape(next(rest)?, rest, subject, out),
        c => {
            *out += &spelled(c);
            Some(())
        }
    };
    loop {
        member(rest, out)?;
        if !rest.starts_with("-]") && skip(rest, &["-"]).is_some() {
            // A range cannot start at a class such as `\w`.
            (!out.ends_with(']')).then(|| out.push('-'))?;
            member(rest, out)?;
        }
        if skip(rest, &["]"]).is_some() {
            out.push(']');
            return Some(());
        }
    }
}

/// What follows a backslash, inside a class or outside.
fn escape(c: char, rest: &mut &str, subject: Subject, out: &mut String) -> Option<()> {
    let members = match (c.to_ascii_lowercase(), subject.ascii) {
        ('d', true) => "0-9",
        ('d', false) => r"\d",
        ('s', true) => r"\x09-\x0d\x1c-\x20",
        ('s', false) => r"\s\x1c-\x1f",
        ('w', true) => "0-9A-Za-z_",
        ('w', false) => r"\p{L}\p{N}_",
        _ => {
            let literal = match c {
                'x' | 'u' => {
                    let digits;
                    (digits, *rest) = rest.split_at_checked(if c == 'x' { 2 } else { 4 })?;
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                _ if c.is_ascii_alphanumeric() => control_character(c)?,
                _ => c,
            };
            *out += &spelled(literal);
            return Some(());
        }
    };
    out.extend(["[", if c.is_ascii_uppercase() { "^" } else { "" }, members, "]"]);
    Some(())
}

pub(super) fn control_character(letter: char) -> Option<char> {
    Some(b"\x07\x0c\n\r\t\x0b"["afnrtv".find(letter)?].into())
}

fn next(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn skip(rest: &mut &str, choices: &[&'static str]) -> Option<&'static str> {
    let found = choices.iter().find(|choice| rest.starts_with(**choice))?;
    *rest = &rest[found.len()..];
    Some(found)
}

/// A character that stands for itself.
fn spelled(c: char) -> String {
    if c.is_ascii() && !c.is_ascii_alphanumeric() { format!("\\x{:02x}", c as u32) } else { c.to_string() }
}

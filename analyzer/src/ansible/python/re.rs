//! The filters and tests that Ansible builds on Python's `re`.

use std::ops::Range;

use playproof_graph::{Data, Version};

use super::{
    Call, Outcome, Stop,
    arguments::Arg,
    limits::{push, require},
    pattern::{Flags, Groups, Matcher, control_character},
};

/// Matches in one text. Each search is bounded on its own, so their number must be too.
const MAX_MATCHES: usize = 2_000;

/// A backslash and digits in a replacement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Escape {
    /// In bytes, from the backslash on.
    pub range: Range<usize>,
    pub kind: EscapeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EscapeKind {
    Group(usize),
    Octal,
}

/// The numeric escapes of a replacement, as `re.sub` reads them. `\g<1>` is not one, as no digit can extend it.
pub fn replacement_escapes(replacement: &str) -> Vec<Escape> {
    let (mut escapes, mut from) = (Vec::new(), 0);
    while let Some(offset) = replacement.bytes().skip(from).position(|byte| byte == b'\\') {
        let escape = numeric_escape(replacement, from + offset);
        from = escape.as_ref().map_or(from + offset + 2, |escape| escape.range.end);
        escapes.extend(escape);
    }
    escapes
}

fn numeric_escape(replacement: &str, at: usize) -> Option<Escape> {
    let digit = |byte: &u8| usize::from(byte - b'0');
    let (len, kind) = match &replacement.as_bytes()[at + 1..] {
        [b'0'..=b'7', b'0'..=b'7', b'0'..=b'7', ..] => (3, EscapeKind::Octal),
        [b'0', b'0'..=b'7', ..] => (2, EscapeKind::Octal),
        [b'0', ..] => (1, EscapeKind::Octal),
        [tens @ b'1'..=b'9', ones @ b'0'..=b'9', ..] => (2, EscapeKind::Group(10 * digit(tens) + digit(ones))),
        [ones @ b'1'..=b'9', ..] => (1, EscapeKind::Group(digit(ones))),
        _ => return None,
    };
    Some(Escape { range: at..at + 1 + len, kind })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anchor {
    Anywhere,
    Start,
}

/// The `match`, `search` and `regex` tests.
pub(super) fn test(call: Call, anchor: Anchor) -> Outcome {
    let (text, [pattern, ignorecase, multiline, kind]) =
        call.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
    let kind = kind.str_or(if anchor == Anchor::Start { "match" } else { "search" })?;
    require(matches!(kind, "search" | "match" | "fullmatch"))?;
    let flags = Flags { whole: kind == "fullmatch", ..flags(ignorecase, multiline) };
    let found = Matcher::new(pattern.str_or("")?, flags, &text.text()?)?.find(0)?;
    Ok(found.is_some_and(|groups| kind == "search" || whole(&groups).start == 0).into())
}

pub(super) fn search(call: Call) -> Outcome {
    let [ignorecase, multiline] = call.keywords(["ignorecase", "multiline"])?;
    let [text, Data::Str(pattern), wanted @ ..] = call.positional else { return Err(Stop::Unmodelled) };
    let text = subject(call, Arg(Some(text)))?;
    let matcher = Matcher::new(pattern, flags(ignorecase, multiline), &text)?;
    let index = |reference: &Data| {
        let reference = reference.as_str()?.strip_prefix('\\')?;
        match reference.strip_prefix("g<") {
            Some(name) => matcher.group_named(name.strip_suffix('>')?),
            None => reference.parse().ok().filter(|index| *index <= matcher.group_count()),
        }
    };
    let wanted = wanted.iter().map(index).collect::<Option<Vec<_>>>().ok_or(Stop::Unmodelled)?;
    let Some(groups) = matcher.find(0)? else { return Ok(Data::None) };
    let group = |index: usize| groups[index].clone().map(|range| Data::from(&text[range])).unwrap_or_default();
    Ok(if wanted.is_empty() { group(0) } else { Data::list(wanted.into_iter().map(group)) })
}

pub(super) fn findall(call: Call) -> Outcome {
    let (text, [pattern, multiline, ignorecase]) = call.bind(["regex", "multiline", "ignorecase"])?;
    let (text, pattern) = (subject(call, text)?, pattern.str()?);
    let matcher = Matcher::new(pattern, flags(ignorecase, multiline), &text)?;
    let group = |range: &Option<Range<usize>>| Data::from(&text[range.clone().unwrap_or_default()]);
    Ok(Data::list(matches(&matcher, pattern, &text, usize::MAX)?.iter().map(|groups| match &groups[..] {
        [only] | [_, only] => group(only),
        _ => Data::tuple(groups[1..].iter().map(group)),
    })))
}

pub(super) fn replace(call: Call) -> Outcome {
    let (text, [pattern, replacement, ignorecase, multiline, count, mandatory]) =
        call.bind(["pattern", "replacement", "ignorecase", "multiline", "count", "mandatory_count"])?;
    if call.ansible < Version(2, 17) && count.0.or(mandatory.0).is_some() {
        return Err(Stop::Raises("`count` and `mandatory_count` need Ansible 2.17"));
    }
    require(call.ansible >= Version(2, 10) || multiline.0.is_none())?;
    let (text, pattern) = (subject(call, text)?, pattern.str_or("")?);
    let matcher = Matcher::new(pattern, flags(ignorecase, multiline), &text)?;
    let pieces = pieces(replacement.str_or("")?, &matcher)?;
    let count = usize::try_from(count.int_or(0)?).map_err(|_| Stop::Unmodelled)?;
    let found = matches(&matcher, pattern, &text, if count == 0 { usize::MAX } else { count })?;
    if mandatory.flag() && mandatory.int()? != found.len() as i64 {
        return Err(Stop::Raises("the number of matches is not the mandatory one"));
    }
    let (mut out, mut copied) = (String::new(), 0);
    for groups in &found {
        push(&mut out, &text[copied..whole(groups).start])?;
        copied = whole(groups).end;
        for (literal, group) in &pieces {
            push(&mut out, literal)?;
            push(&mut out, &text[group.and_then(|index| groups[index].clone()).unwrap_or_default()])?;
        }
    }
    Ok((out + &text[copied..]).into())
}

pub(super) fn escape(call: Call) -> Outcome {
    let (text, [dialect]) = call.bind(["re_type"])?;
    let special = match dialect.str_or("python")? {
        "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
        "posix_basic" => "].[^$*\\",
        _ => return Err(Stop::Raises("the type of regular expression is unknown")),
    };
    let escaped = |c| special.contains(c).then_some('\\').into_iter().chain([c]);
    let mut out = String::new();
    push(&mut out, &subject(call, text)?.chars().flat_map(escaped).collect::<String>())?;
    Ok(out.into())
}

/// Older releases convert only some inputs to text.
fn subject(call: Call, input: Arg) -> Result<std::sync::Arc<str>, Stop> {
    require(call.ansible >= Version(2, 9) || input.str().is_ok())?;
    input.text()
}

fn flags(ignorecase: Arg, multiline: Arg) -> Flags {
    Flags { ignorecase: ignorecase.flag(), multiline: multiline.flag(), whole: false }
}

fn whole(groups: &Groups) -> Range<usize> {
    groups[0].clone().unwrap_or_default()
}

/// The matches that Python finds. Unlike Rust, it takes an empty match that directly follows another match.
fn matches(matcher: &Matcher, pattern: &str, text: &str, limit: usize) -> Result<Vec<Groups>, Stop> {
    let (mut found, mut from) = (Vec::new(), 0);
    while found.len() < limit
        && let Some(groups) = matcher.find(from)?
    {
        let range = whole(&groups);
        found.push(groups);
        require(found.len() <= MAX_MATCHES)?;
        from = range.end;
        if range.is_empty() {
            let Some(next) = text[from..].chars().next() else { break };
            // Python now tries for a longer match at the same place, which only these operators can have passed over.
            require(!["|", "*?", "+?", "??", "}?"].iter().any(|operator| pattern.contains(operator)))?;
            from += next.len_utf8();
        }
    }
    Ok(found)
}

/// A replacement as runs of text, each followed by a group or by nothing.
fn pieces(replacement: &str, matcher: &Matcher) -> Result<Vec<(String, Option<usize>)>, Stop> {
    const BAD_ESCAPE: Stop = Stop::Raises("the replacement has a bad escape");
    const BAD_GROUP: Stop = Stop::Raises("the replacement refers to a group that the pattern lacks");
    let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), replacement);
    while let Some(at) = rest.find('\\') {
        literal.push_str(&rest[..at]);
        let mut group = None;
        if let Some(Escape { range, kind }) = numeric_escape(rest, at) {
            match kind {
                EscapeKind::Group(index) => group = Some(index),
                EscapeKind::Octal => {
                    literal.push(u8::from_str_radix(&rest[at + 1..range.end], 8).map_err(|_| BAD_ESCAPE)?.into());
                }
            }
            rest = &rest[range.end..];
        } else if let Some(named) = rest[at..].strip_prefix("\\g<") {
            let name;
            (name, rest) = named.split_once('>').ok_or(BAD_ESCAPE)?;
            group = Some(name.parse().ok().or_else(|| matcher.group_named(name)).ok_or(BAD_GROUP)?);
        } else {
            let c = rest[at + 1..].chars().next().ok_or(BAD_ESCAPE)?;
            match c {
                '\\' => literal.push(c),
                'b' => literal.push('\x08'),
                _ if c.is_ascii_alphabetic() => literal.push(control_character(c).ok_or(BAD_ESCAPE)?),
                _ => literal.extend(['\\', c]),
            }
            rest = &rest[at + 1 + c.len_utf8()..];
        }
        match group {
            Some(index) if index > matcher.group_count() => return Err(BAD_GROUP),
            Some(_) => pieces.push((std::mem::take(&mut literal), group)),
            None => {}
        }
    }
    pieces.push((literal + rest, None));
    Ok(pieces)
}

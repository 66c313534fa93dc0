//! The methods of Python's `str`.

use playproof_graph::Data;

use super::{
    Call, Outcome, Stop, Types,
    arguments::Arg,
    limits::{self, MAX_SIZE, bounded_list, push, require},
    slice,
};

/// The end of a string that a method works from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Left,
    Right,
    Both,
}

const EMPTY_SEPARATOR: Stop = Stop::Raises("the separator is empty");

pub(super) fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

pub(super) fn is_lower(text: &str) -> bool {
    text.chars().any(char::is_lowercase) && !text.chars().any(char::is_uppercase)
}

pub(super) fn is_upper(text: &str) -> bool {
    text.chars().any(char::is_uppercase) && !text.chars().any(char::is_lowercase)
}

/// The receiver, for methods where Rust's Unicode tables and Python's part ways.
pub(super) fn ascii<'a>(call: Call<'a>) -> Result<&'a str, Stop> {
    call.input()?.str().and_then(|text| require(text.is_ascii()).map(|()| text))
}

/// `isdigit` and its kin.
pub(super) fn consists_of(call: Call, class: fn(&u8) -> bool) -> Outcome {
    let text = ascii(call)?;
    Ok((!text.is_empty() && text.as_bytes().iter().all(class)).into())
}

/// Upper case for the first character and for each that follows a boundary, and lower case for the others.
pub(super) fn capitalized(text: &str, is_boundary: fn(char) -> bool) -> Outcome {
    require(text.is_ascii())?;
    let previous = std::iter::once(true).chain(text.chars().map(is_boundary));
    let cased = |(c, starts): (char, bool)| if starts { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
    Ok(text.chars().zip(previous).map(cased).collect::<String>().into())
}

pub(super) fn swapcase(call: Call) -> Outcome {
    let swap = |c: char| if c.is_lowercase() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
    Ok(ascii(call)?.chars().map(swap).collect::<String>().into())
}

pub(super) fn strip(call: Call, side: Side) -> Outcome {
    let (text, [chars]) = call.bind([""])?;
    stripped(text.str()?, chars, side)
}

pub(super) fn stripped(mut text: &str, chars: Arg, side: Side) -> Outcome {
    let chars = chars.given().map(Arg::str).transpose()?;
    let goes = |c: char| chars.map_or(is_space(c), |chars| chars.contains(c));
    if side != Side::Right {
        text = text.trim_start_matches(goes);
    }
    Ok(if side == Side::Left { text } else { text.trim_end_matches(goes) }.into())
}

pub(super) fn split(call: Call, side: Side) -> Outcome {
    let (text, [separator, limit]) = call.bind(["sep", "maxsplit"])?;
    let (text, pieces) = (text.str()?, usize::try_from(limit.int_or(-1)?).map_or(usize::MAX, |n| n.saturating_add(1)));
    let mut parts: Vec<&str> = match separator.given().map(Arg::str).transpose()? {
        Some("") => return Err(EMPTY_SEPARATOR),
        Some(separator) if side == Side::Left => text.splitn(pieces, separator).collect(),
        Some(separator) => text.rsplitn(pieces, separator).collect(),
        None => words(text, pieces, side),
    };
    if side == Side::Right {
        parts.reverse();
    }
    bounded_list(parts.into_iter().map(Data::from))
}

fn words(mut rest: &str, pieces: usize, side: Side) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = if side == Side::Left { rest.trim_start_matches(is_space) } else { rest.trim_end_matches(is_space) };
        if rest.is_empty() {
            return words;
        }
        let cut = match side {
            _ if words.len() + 1 == pieces => None,
            Side::Left => rest.split_once(is_space),
            _ => rest.rsplit_once(is_space).map(|(rest, word)| (word, rest)),
        };
        let word;
        (word, rest) = cut.unwrap_or((rest, ""));
        words.push(word);
    }
}

pub(super) fn splitlines(call: Call) -> Outcome {
    let (text, [keep_ends]) = call.bind(["keepends"])?;
    bounded_list(lines(text.str()?, keep_ends.int_or(0)? != 0).map(Data::from))
}

pub(super) fn lines(mut rest: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_break = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (end, mark) = rest.match_indices(is_break).next().unwrap_or((rest.len(), ""));
        let next = end + if rest[end..].starts_with("\r\n") { 2 } else { mark.len() };
        let line = &rest[..if keep_ends { next } else { end }];
        rest = &rest[next..];
        Some(line)
    })
}

pub(super) fn partition(call: Call, side: Side) -> Outcome {
    let (text, [separator]) = call.bind([""])?;
    let (text, separator) = (text.str()?, separator.str()?);
    let found = |(before, after)| [before, separator, after];
    let parts = match side {
        _ if separator.is_empty() => return Err(EMPTY_SEPARATOR),
        Side::Left => text.split_once(separator).map_or([text, "", ""], found),
        _ => text.rsplit_once(separator).map_or(["", "", text], found),
    };
    Ok(Data::tuple(parts.map(Data::from)))
}

/// The receiver cut to the optional `start` and `end`, the count of characters cut from its front, and the needle.
fn window<'a>(call: Call<'a>) -> Result<(Data, usize, Arg<'a>), Stop> {
    let (text, [needle, start, end]) = call.bind([""; 3])?;
    let whole = text.str()?;
    needle.of(Types::STR | Types::TUPLE)?;
    if start.0.is_none() {
        return Ok((text.or_none(), 0, needle));
    }
    // An empty needle is found in some empty windows and not in others.
    require(!needle.str()?.is_empty())?;
    let (start, end) = (start.given().map(Arg::int).transpose()?, end.given().map(Arg::int).transpose()?);
    let skipped =
        start.map_or(0, |start| if start < 0 { (start + whole.chars().count() as i64).max(0) } else { start });
    Ok((slice(text.data()?, [start, end, None])?, skipped as usize, needle))
}

pub(super) fn has_affix(call: Call, side: Side) -> Outcome {
    let (text, _, affixes) = window(call)?;
    let (text, affixes) = (Arg(Some(&text)).str()?, affixes.data()?);
    for affix in if let Data::Tuple(items) = affixes { &items[..] } else { std::slice::from_ref(affixes) } {
        let affix = affix.as_str().ok_or(Stop::Unmodelled)?;
        if if side == Side::Left { text.starts_with(affix) } else { text.ends_with(affix) } {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

pub(super) fn remove_affix(call: Call, side: Side) -> Outcome {
    let (text, [affix]) = call.bind([""])?;
    let (text, affix) = (text.str()?, affix.str()?);
    Ok(if side == Side::Left { text.strip_prefix(affix) } else { text.strip_suffix(affix) }.unwrap_or(text).into())
}

pub(super) fn find(call: Call, side: Side) -> Outcome {
    let (text, skipped, needle) = window(call)?;
    let (text, needle) = (Arg(Some(&text)).str()?, needle.str()?);
    let found = if side == Side::Left { text.find(needle) } else { text.rfind(needle) };
    Ok(Data::Int(found.map_or(-1, |at| (skipped + text[..at].chars().count()) as i64)))
}

pub(super) fn index(call: Call, side: Side) -> Outcome {
    match find(call, side)? {
        Data::Int(-1) => Err(Stop::Raises("the substring is not found")),
        found => Ok(found),
    }
}

pub(super) fn count(call: Call) -> Outcome {
    let (text, _, needle) = window(call)?;
    Ok(Data::Int(Arg(Some(&text)).str()?.matches(needle.str()?).count() as i64))
}

pub(super) fn replace(call: Call) -> Outcome {
    let (text, [old, new, count]) = call.bind([""; 3])?;
    Ok(replaced(text.str()?, old.str()?, new.str()?, count.int_or(-1)?)?.into())
}

/// A negative count replaces every occurrence.
pub(super) fn replaced(text: &str, old: &str, new: &str, count: i64) -> Result<String, Stop> {
    let count = text.matches(old).take(usize::try_from(count).unwrap_or(usize::MAX)).count();
    require(count.saturating_mul(new.len()) + text.len() <= MAX_SIZE)?;
    Ok(text.replacen(old, new, count))
}

pub(super) fn join(call: Call) -> Outcome {
    let (separator, [items]) = call.bind([""])?;
    let items = items.items()?;
    joined(separator.str()?, items.iter().map(|item| item.as_str().ok_or(Stop::Mistyped("an item is not a string"))))
}

pub(super) fn joined<T: AsRef<str>>(separator: &str, parts: impl Iterator<Item = Result<T, Stop>>) -> Outcome {
    let mut out = String::new();
    for (index, part) in parts.enumerate() {
        push(&mut out, if index > 0 { separator } else { "" })?;
        push(&mut out, part?.as_ref())?;
    }
    Ok(out.into())
}

pub(super) fn justify(call: Call, side: Side) -> Outcome {
    let (text, [width, fill]) = call.bind([""; 2])?;
    justified(text.str()?, width.int()?, fill.str_or(" ")?, side)
}

pub(super) fn justified(text: &str, width: i64, fill: &str, side: Side) -> Outcome {
    require(fill.chars().count() == 1)?;
    let width = limits::width(width)?;
    let room = width.saturating_sub(text.chars().count());
    let before = match side {
        Side::Left => 0,
        Side::Right => room,
        Side::Both => room / 2 + (room & width & 1),
    };
    Ok((fill.repeat(before) + text + &fill.repeat(room - before)).into())
}

pub(super) fn zfill(call: Call) -> Outcome {
    let (text, [width]) = call.bind([""])?;
    let text = text.str()?;
    let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
    let zeros = "0".repeat(limits::width(width.int()?)?.saturating_sub(text.chars().count()));
    Ok([sign, &zeros, digits].concat().into())
}

//! Filters that lay text out.

use playproof_graph::{Data, Version};

use super::{
    Call, Outcome, Stop, Types,
    arguments::Arg,
    limits::{self, MAX_SIZE, push, require},
    repr,
    strings::{self, Side, is_space, joined, lines, replaced},
    try_str,
};

pub(super) fn center(call: Call) -> Outcome {
    let (text, [width]) = call.bind(["width"])?;
    strings::justified(&text.text()?, width.int_or(80)?, " ", Side::Both)
}

pub(super) fn title(call: Call) -> Outcome {
    strings::capitalized(&call.input()?.text()?, |c| is_space(c) || "-({[<".contains(c))
}

pub(super) fn trim(call: Call) -> Outcome {
    let (text, [chars]) = call.bind(["chars"])?;
    strings::stripped(&text.text()?, chars, Side::Both)
}

pub(super) fn replace(call: Call) -> Outcome {
    let (text, [old, new, count]) = call.bind(["old", "new", "count"])?;
    Ok(replaced(&text.text()?, &old.text()?, &new.text()?, count.given().map_or(Ok(-1), Arg::int)?)?.into())
}

/// The result is a plain string. Jinja2's remembers that it is escaped, and escapes what is added to it.
pub(super) fn escape(call: Call) -> Outcome {
    Ok(escaped(&call.input()?.text()?)?.into())
}

fn escaped(text: &str) -> Result<String, Stop> {
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&#39;"), ("\"", "&#34;")]
        .iter()
        .try_fold(text.to_owned(), |text, (old, new)| replaced(&text, old, new, -1))
}

pub(super) fn xmlattr(call: Call) -> Outcome {
    let (entries, [space]) = call.bind(["autospace"])?;
    let mut out = String::new();
    for (key, value) in entries.dict()?.iter().filter(|(_, value)| !matches!(value, Data::None)) {
        let key =
            key.as_str().filter(|key| !key.contains(|c| is_space(c) || "/>=".contains(c))).ok_or(Stop::Unmodelled)?;
        push(&mut out, &format!(" {}=\"{}\"", escaped(key)?, escaped(&try_str(value)?)?))?;
    }
    Ok(if space.flag_or(true) { &out } else { out.trim_start() }.into())
}

pub(super) fn striptags(call: Call) -> Outcome {
    let text = call.input()?.text()?;
    require(!text.contains('&') && !text.contains("<!--"))?;
    let (mut out, mut rest) = (String::new(), &*text);
    while let Some((before, tag)) = rest.split_once('<')
        && let Some((_, after)) = tag.split_once('>')
    {
        out.push_str(before);
        rest = after;
    }
    joined(" ", (out + rest).split(is_space).filter(|word| !word.is_empty()).map(Ok))
}

pub(super) fn indent(call: Call) -> Outcome {
    let (text, [width, first, blank]) = call.bind(["width", "first", "blank"])?;
    let padding = match width.0 {
        Some(Data::Str(padding)) => padding.to_string(),
        _ => " ".repeat(limits::width(width.int_or(4)?)?),
    };
    let text = [text.str()?, "\n"].concat();
    let padded = lines(&text, false).enumerate().map(|(index, line)| {
        let pad = if index == 0 { first.flag() } else { blank.flag() || !line.is_empty() };
        Ok([if pad { &padding } else { "" }, line].concat())
    });
    joined("\n", padded)
}

pub(super) fn truncate(call: Call) -> Outcome {
    let (text, [length, kill_words, end, leeway]) = call.bind(["length", "killwords", "end", "leeway"])?;
    let (text, length, end) = (text.str()?, limits::width(length.int_or(255)?)?, end.str_or("...")?);
    let room = length.checked_sub(end.chars().count()).ok_or(Stop::Unmodelled)?;
    if text.chars().count() <= length + limits::width(leeway.int_or(5)?)? {
        return Ok(text.into());
    }
    let kept: String = text.chars().take(room).collect();
    let kept = kept.rsplit_once(' ').filter(|_| !kill_words.flag()).map_or(&*kept, |(words, _)| words);
    Ok([kept, end].concat().into())
}

pub(super) fn wordcount(call: Call) -> Outcome {
    let text = call.input()?.text()?;
    require(text.is_ascii())?;
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    Ok(Data::Int(words.count() as i64))
}

/// Only lines that fit, or that are short words with single spaces between them, are modelled.
pub(super) fn wordwrap(call: Call) -> Outcome {
    let (text, [width, _, separator]) = call.bind(["width", "break_long_words", "wrapstring"])?;
    if text.flag() {
        width.of(Types::NUMBER)?;
    }
    let (text, width) = (text.str()?, limits::width(width.int_or(79)?)?);
    require(text.is_ascii() && width > 0)?;
    let mut wrapped = Vec::new();
    for mut rest in lines(text, false) {
        require(!rest.ends_with(is_space) && !rest.contains('\t'))?;
        require(rest.len() <= width || !(rest.contains('-') || rest.contains("  ") || rest.starts_with(' ')))?;
        while rest.len() > width {
            let cut = rest[..=width].rfind(' ').ok_or(Stop::Unmodelled)?;
            wrapped.push(&rest[..cut]);
            rest = &rest[cut + 1..];
        }
        wrapped.push(rest);
    }
    joined(separator.given().map_or(Ok("\n"), Arg::str)?, wrapped.into_iter().map(Ok))
}

/// Only what fits on a line, and has no dict to sort, is modelled.
pub(super) fn pprint(call: Call) -> Outcome {
    let data = call.input()?.data()?;
    require(limits::size(data)? <= 80)?;
    let text = repr(data);
    require(text.len() <= 80 && !text.contains('{'))?;
    Ok(text.into())
}

pub(super) fn type_debug(call: Call) -> Outcome {
    let data = call.input()?.data()?;
    // Before 2.19 the class of a string tells where it came from. A list may stand for a range or a view.
    require(call.ansible >= Version(2, 19) || !matches!(data, Data::Str(_)))?;
    Ok(data.type_name().into())
}

pub(super) fn quote(call: Call) -> Outcome {
    let input = call.input()?;
    let text = if input.given().is_none() && call.ansible >= Version(2, 10) { "".into() } else { input.text()? };
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c)) {
        return Ok(Data::Str(text));
    }
    Ok(format!("'{}'", replaced(&text, "'", "'\"'\"'", -1)?).into())
}

pub(super) fn comment(call: Call) -> Outcome {
    let (text, [style, newline, beginning, end, decoration, prefix, prefix_count, postfix, postfix_count]) = call
        .bind([
            "style",
            "newline",
            "beginning",
            "end",
            "decoration",
            "prefix",
            "prefix_count",
            "postfix",
            "postfix_count",
        ])?;
    let (opening, margin, closing) = match style.str_or("plain")? {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => return Err(Stop::Raises("the style of comment is unknown")),
    };
    let (newline, margin) = (newline.str_or("\n")?, decoration.str_or(margin)?);
    let bare = margin.trim_end_matches(is_space);
    let repeated = |line: String, count: Arg| -> Result<String, Stop> {
        let count = limits::width(count.int_or(1)?)?;
        require(line.len() * count <= MAX_SIZE).map(|()| line.repeat(count))
    };
    let mut out = String::new();
    if let opening = beginning.str_or(opening)?
        && !opening.is_empty()
    {
        out.extend([opening, newline]);
    }
    match prefix.str_or(bare)? {
        "" => {}
        prefix => out += &repeated([if prefix == newline { "" } else { prefix }, newline].concat(), prefix_count)?,
    }
    let body = margin.to_owned() + &replaced(text.str()?, newline, &[newline, margin].concat(), -1)?;
    out += &replaced(&body, &[margin, newline].concat(), &[bare, newline].concat(), -1)?;
    out += &repeated([newline, postfix.str_or(bare)?].concat(), postfix_count)?;
    if let closing = end.str_or(closing)?
        && !closing.is_empty()
    {
        out.extend([newline, closing]);
    }
    Ok(out.into())
}

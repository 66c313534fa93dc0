//! Python's two formatting languages: `%` and `str.format`.

use playproof_graph::Data;

use super::{
    Call, Outcome, Stop, item,
    limits::{self, push, require},
    numbers::truncated,
    repr,
    repr::python_exponent,
    try_str,
};

/// `template % values`.
pub(super) fn percent(template: &str, values: &Data) -> Outcome {
    let mut pending = if let Data::Tuple(items) = values { &items[..] } else { std::slice::from_ref(values) }.iter();
    let (mut out, mut rest) = (String::new(), template);
    while let Some((literal, after)) = rest.split_once('%') {
        push(&mut out, literal)?;
        rest = after;
        if eat(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        let value = if eat(&mut rest, "(").is_some() {
            let key;
            (key, rest) = rest.split_once(')').ok_or(Stop::Unmodelled)?;
            require(values.as_dict().is_some() && !key.contains('('))?;
            pending = [].iter();
            values.get(key).ok_or_else(|| Stop::MissingKey(key.into()))?
        } else {
            pending.next().ok_or(Stop::Raises("the format has more fields than values"))?
        };
        push(&mut out, &percent_field(&mut rest, value)?)?;
    }
    // Whatever can be subscripted may go unused.
    if pending.len() > 0 && !matches!(values, Data::Dict(_) | Data::List(_)) {
        return Err(Stop::Raises("the format has fewer fields than values"));
    }
    Ok((out + rest).into())
}

/// The `format` filter.
pub(super) fn filter(call: Call) -> Outcome {
    let (template, values) = call.positional.split_first().ok_or(Stop::Unmodelled)?;
    require(values.is_empty() || call.named.is_empty())?;
    let values = if call.named.is_empty() { Data::tuple(values.to_vec()) } else { Data::dict(call.named_entries()) };
    percent(&try_str(template)?, &values)
}

/// The `format` method.
pub(super) fn method(call: Call) -> Outcome {
    let [Data::Str(template), values @ ..] = call.positional else { return Err(Stop::Unmodelled) };
    let (mut out, mut rest) = (String::new(), &**template);
    let (mut automatic, mut manual) = (0, false);
    while let Some(at) = rest.find(['{', '}']) {
        push(&mut out, &rest[..at])?;
        let brace = &rest[at..=at];
        rest = &rest[at + 1..];
        if eat(&mut rest, brace).is_some() {
            out.push_str(brace);
            continue;
        }
        let field;
        (field, rest) = rest.split_once('}').ok_or(Stop::Unmodelled)?;
        require(brace == "{" && !field.contains('{'))?;
        let (field, spec) = field.split_once(':').unwrap_or((field, ""));
        let (field, conversion) = field.split_once('!').unwrap_or((field, ""));
        let (name, subscripts) = field.split_at(field.find(['[', '.']).unwrap_or(field.len()));
        let index = if name.is_empty() {
            automatic += 1;
            Some(automatic - 1)
        } else {
            name.parse::<usize>().ok().inspect(|_| manual = true)
        };
        require(!manual || automatic == 0)?;
        let value = match index {
            Some(index) => values.get(index).ok_or(Stop::Raises("the format has more fields than values"))?,
            None => &call.named.iter().find(|(key, _)| *key == name).ok_or_else(|| Stop::MissingKey(name.into()))?.1,
        };
        let value = subscripted(value, subscripts)?;
        let value = match conversion {
            "" => value,
            "s" => Data::Str(try_str(&value)?),
            "r" => limits::size(&value).map(|_| repr(&value).into())?,
            _ => return Err(Stop::Unmodelled),
        };
        push(&mut out, &brace_field(spec, &value)?)?;
    }
    Ok((out + rest).into())
}

/// How to lay one value out.
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    alternate: bool,
    width: usize,
    separator: Option<char>,
    precision: Option<usize>,
}

fn percent_field(rest: &mut &str, value: &Data) -> Result<String, Stop> {
    let flags;
    (flags, *rest) = rest.split_at(rest.find(|c| !"-+ #0".contains(c)).unwrap_or(rest.len()));
    let mut spec = Spec {
        align: Some(if flags.contains('-') { '<' } else { '>' }),
        sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
        alternate: flags.contains('#'),
        width: count(rest)?,
        precision: eat(rest, ".").map(|_| count(rest)).transpose()?,
        ..Spec::default()
    };
    let kind = eat(rest, "srdiuxXofFeEgG").ok_or(Stop::Unmodelled)?;
    if kind == 's' || kind == 'r' {
        let text = try_str(value)?;
        return Ok(if kind == 'r' { spec.text(&repr(value)) } else { spec.text(&text) });
    }
    if flags.contains('0') && !flags.contains('-') {
        (spec.fill, spec.align) = (Some('0'), Some('='));
    }
    match (kind, value) {
        (_, _) if value.as_float().is_none() => Err(Stop::Mistyped("the format needs a number")),
        ('d' | 'i' | 'u', Data::Float(number)) => spec.number('d', &Data::Int(truncated(*number)?)),
        ('i' | 'u', _) => spec.number('d', value),
        _ => spec.number(kind, value),
    }
}

fn brace_field(mut rest: &str, value: &Data) -> Result<String, Stop> {
    if rest.is_empty() {
        return Ok(try_str(value)?.to_string());
    }
    let rest = &mut rest;
    let mut spec = Spec::default();
    let mut chars = rest.chars();
    if let (fill, true) = (chars.next(), chars.as_str().starts_with(['<', '>', '^', '='])) {
        (spec.fill, *rest) = (fill, chars.as_str());
    }
    spec.align = eat(rest, "<>^=");
    spec.sign = eat(rest, "+- ").filter(|sign| *sign != '-');
    spec.alternate = eat(rest, "#").is_some();
    let zero = eat(rest, "0");
    spec.fill = spec.fill.or(zero);
    spec.width = count(rest)?;
    spec.separator = eat(rest, ",_");
    spec.precision = eat(rest, ".").map(|_| count(rest)).transpose()?;
    let kind = eat(rest, "sdxXobfFeEgG%");
    require(rest.is_empty())?;
    if let Data::Str(text) = value {
        let numeric = spec.sign.or(spec.separator).is_some() || spec.alternate || spec.align == Some('=');
        require(matches!(kind, None | Some('s')) && !numeric)?;
        return Ok(spec.text(text));
    }
    spec.align = spec.align.or(Some(if zero.is_some() { '=' } else { '>' }));
    spec.number(kind.unwrap_or('d'), value)
}

impl Spec {
    fn text(&self, text: &str) -> String {
        self.pad("", &text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>())
    }

    fn number(&self, kind: char, value: &Data) -> Result<String, Stop> {
        let number = value.as_float().filter(|number| number.is_finite()).ok_or(Stop::Unmodelled)?;
        let mut prefix = String::from_iter(if number.is_sign_negative() { Some('-') } else { self.sign });
        let mut digits = if "dxXob".contains(kind) {
            require(self.precision.is_none())?;
            let whole = value.as_int().ok_or(Stop::Unmodelled)?.unsigned_abs();
            if self.alternate && kind != 'd' {
                prefix.extend(['0', kind]);
            }
            match kind {
                'd' => whole.to_string(),
                'o' => format!("{whole:o}"),
                'b' => format!("{whole:b}"),
                _ => format!("{whole:x}"),
            }
        } else {
            require(!self.alternate)?;
            let (number, precision) = (number.abs(), self.precision.unwrap_or(6));
            match kind.to_ascii_lowercase() {
                'f' => format!("{number:.precision$}"),
                'e' => python_exponent(&format!("{number:.precision$e}")),
                'g' => general(number, precision.max(1) - 1),
                '%' => format!("{:.precision$}%", number * 100.0),
                _ => return Err(Stop::Unmodelled),
            }
        };
        if let Some(separator) = self.separator {
            require("df".contains(kind) && self.fill != Some('0'))?;
            for at in (1..digits.find('.').unwrap_or(digits.len())).rev().skip(2).step_by(3) {
                digits.insert(at, separator);
            }
        }
        if kind.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        Ok(self.pad(&prefix, &digits))
    }

    fn pad(&self, prefix: &str, body: &str) -> String {
        let room = self.width.saturating_sub(prefix.len() + body.chars().count());
        let fill = |count| String::from_iter(std::iter::repeat_n(self.fill.unwrap_or(' '), count));
        match self.align {
            Some('>') => fill(room) + prefix + body,
            Some('=') => [prefix, &fill(room), body].concat(),
            Some('^') => fill(room / 2) + prefix + body + &fill(room - room / 2),
            _ => [prefix, body, &fill(room)].concat(),
        }
    }
}

/// The `g` format, with this many digits after the first.
fn general(number: f64, decimals: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{number:.decimals$e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i64>() {
        Ok(power) if (-4..=decimals as i64).contains(&power) => {
            trim(&format!("{number:.*}", (decimals as i64 - power) as usize))
        }
        _ => python_exponent(&format!("{}e{exponent}", trim(mantissa))),
    }
}

fn subscripted(value: &Data, mut subscripts: &str) -> Outcome {
    let mut value = value.clone();
    while !subscripts.is_empty() {
        let key;
        (key, subscripts) =
            subscripts.strip_prefix('[').and_then(|rest| rest.split_once(']')).ok_or(Stop::Unmodelled)?;
        let key = key.parse::<u32>().map_or_else(|_| key.into(), |index| Data::Int(index.into()));
        value = item(&value, &key).ok_or(Stop::Unmodelled)?;
    }
    Ok(value)
}

/// Takes the next character if it is one of these.
fn eat(rest: &mut &str, choices: &str) -> Option<char> {
    let next = rest.chars().next().filter(|c| choices.contains(*c))?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

fn count(rest: &mut &str) -> Result<usize, Stop> {
    let digits;
    (digits, *rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    if digits.is_empty() { Ok(0) } else { limits::width(digits.parse().map_err(|_| Stop::Unmodelled)?) }
}

//! Filters that give numbers and booleans, or spell numbers out.

use playproof_graph::{Data, Version};

use super::{
    Call, Outcome, Stop, Types, arguments::Arg, limits::require, negate, operators::finite, strings::is_space,
};

/// The first letters of the units of size, each 1024 times the last.
const UNITS: &str = "BKMGTPEZY";

pub(super) fn bool(call: Call) -> Outcome {
    Ok(match call.input()?.data()? {
        // The filter of 2.19 always gives a boolean. The last releases of 2.16 have it too.
        Data::None if call.ansible < Version(2, 19) && call.ansible != Version(2, 16) => Data::None,
        Data::Str(text) => ["yes", "on", "1", "true"].iter().any(|word| text.eq_ignore_ascii_case(word)).into(),
        other => (*other == Data::Int(1)).into(),
    })
}

/// Ansible's reading of a boolean option, which knows more words than the filter.
pub(super) fn boolean(data: &Data) -> Option<bool> {
    match data {
        Data::Str(text) => match text.trim().to_lowercase().as_str() {
            "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
            "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
            _ => None,
        },
        _ => data.as_float().filter(|number| [0.0, 1.0].contains(number)).map(|number| number == 1.0),
    }
}

pub(super) fn int(call: Call) -> Outcome {
    let (value, [default, base]) = call.bind(["default", "base"])?;
    let number = match value.data()? {
        Data::Str(text) => match parse_int(text, base.int_or(10)?)? {
            Some(number) => Some(number),
            None => parse_float(text)?.map(truncated).transpose()?,
        },
        Data::Float(number) => Some(truncated(*number)?),
        other => other.as_int(),
    };
    Ok(number.map(Data::Int).or(default.0.cloned()).unwrap_or(Data::Int(0)))
}

pub(super) fn float(call: Call) -> Outcome {
    let (value, [default]) = call.bind(["default"])?;
    Ok(to_float(value.data()?)?.map(Data::Float).or(default.0.cloned()).unwrap_or(Data::Float(0.0)))
}

pub(super) fn truncated(number: f64) -> Result<i64, Stop> {
    require(number.abs() < i64::MAX as f64).map(|()| number as i64)
}

/// Python's `int(text, base)`, with `None` for its `ValueError`.
pub(super) fn parse_int(text: &str, base: i64) -> Result<Option<i64>, Stop> {
    let Some(text) = numeral(text, if base == 10 { u8::is_ascii_digit } else { u8::is_ascii_alphanumeric })? else {
        return Ok(None);
    };
    let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
    let (base, digits) = match (base, digits.get(..2)) {
        (0 | 16, Some("0x")) => (16, &digits[2..]),
        (0 | 8, Some("0o")) => (8, &digits[2..]),
        (0 | 2, Some("0b")) => (2, &digits[2..]),
        (0, _) => (10, digits),
        (2..=36, _) => (base as u32, digits),
        _ => return Err(Stop::Unmodelled),
    };
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(base)) {
        return Ok(None);
    }
    i64::from_str_radix(&[sign, digits].concat(), base).map(Some).map_err(|_| Stop::Unmodelled)
}

fn parse_float(text: &str) -> Result<Option<f64>, Stop> {
    let number = numeral(text, u8::is_ascii_digit)?.and_then(|text| text.parse::<f64>().ok());
    require(number.is_none_or(f64::is_finite)).map(|()| number)
}

fn to_float(data: &Data) -> Result<Option<f64>, Stop> {
    if let Data::Str(text) = data { parse_float(text) } else { Ok(data.as_float()) }
}

/// The text without the spaces and underscores that Python allows in a number, or `None` for a stray underscore.
fn numeral(text: &str, is_digit: fn(&u8) -> bool) -> Result<Option<String>, Stop> {
    require(text.chars().all(|c| c.is_ascii() || !c.is_numeric()))?;
    let text = text.trim_matches(is_space);
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(is_digit);
    let well_placed = text.match_indices('_').all(|(at, _)| at > 0 && digit_at(at - 1) && digit_at(at + 1));
    Ok(well_placed.then(|| text.replace('_', "").to_ascii_lowercase()))
}

pub(super) fn abs(call: Call) -> Outcome {
    match call.input()?.data()? {
        Data::Float(number) => Ok(Data::Float(number.abs())),
        other => match other.as_int().ok_or(Stop::Mistyped("the value is not a number"))? {
            ..0 => negate(other),
            number => Ok(Data::Int(number)),
        },
    }
}

pub(super) fn round(call: Call) -> Outcome {
    let (value, [precision, method]) = call.bind(["precision", "method"])?;
    if method.0.is_none() {
        precision.of(Types::WHOLE | Types::NULL)?;
    }
    let (number, precision) = (value.float()?, precision.int_or(0)?);
    require((0..=i64::from(f64::DIGITS)).contains(&precision))?;
    let scale = 10_f64.powi(precision as i32);
    match (method.str_or("common")?, value.int()) {
        ("common", Ok(whole)) => Ok(Data::Int(whole)),
        ("common", _) => finite(format!("{number:.*}", precision as usize).parse().map_err(|_| Stop::Unmodelled)?),
        ("ceil", _) => finite(truncated((number * scale).ceil())? as f64 / scale),
        ("floor", _) => finite(truncated((number * scale).floor())? as f64 / scale),
        _ => Err(Stop::Raises("the method of rounding is unknown")),
    }
}

pub(super) fn log(call: Call) -> Outcome {
    let (value, [base]) = call.bind(["base"])?;
    let (number, base) = (value.float()?, base.0.map_or(Ok(std::f64::consts::E), |_| base.float())?);
    require(base > 0.0)?;
    finite(if base == 10.0 { number.log10() } else { number.ln() / base.ln() })
}

pub(super) fn pow(call: Call) -> Outcome {
    let (value, [power]) = call.bind(["y"])?;
    finite(value.float()?.powf(power.float()?))
}

pub(super) fn root(call: Call) -> Outcome {
    let (value, [base]) = call.bind(["base"])?;
    if base.0.map(to_float) == Some(Ok(None)) {
        return Err(Stop::Mistyped("the base is not a number"));
    }
    let (number, base) = (value.float()?, base.0.map_or(Ok(2.0), |_| base.float())?);
    require(base != 0.0)?;
    finite(if base == 2.0 { number.sqrt() } else { number.powf(1.0 / base) })
}

pub(super) fn filesizeformat(call: Call) -> Outcome {
    let (value, [binary]) = call.bind(["binary"])?;
    let size = to_float(value.data()?)?.ok_or(Stop::Unmodelled)?;
    let base: f64 = if binary.flag() { 1024.0 } else { 1000.0 };
    if size < base {
        return Ok(if size == 1.0 { "1 Byte".into() } else { format!("{} Bytes", truncated(size)?).into() });
    }
    let power = (1..6).find(|power| size < base.powi(power + 1)).ok_or(Stop::Unmodelled)?;
    let letter = if power == 1 && !binary.flag() { "k" } else { &UNITS[power as usize..][..1] };
    let scaled = base * size / base.powi(power + 1);
    Ok(format!("{scaled:.1} {letter}{}B", if binary.flag() { "i" } else { "" }).into())
}

pub(super) fn human_readable(call: Call) -> Outcome {
    let (size, [bits, unit]) = call.bind(["isbits", "unit"])?;
    let size = size.float()?;
    let power = match unit.given().map(Arg::str).transpose()? {
        Some(unit) => UNITS.find(&unit.to_uppercase()).filter(|_| unit.len() == 1).unwrap_or(0),
        None => (1..UNITS.len()).rfind(|power| size >= 1024_f64.powi(*power as i32)).unwrap_or(0),
    };
    let word = if bits.flag() { "bits" } else { "Bytes" };
    let unit = if power == 0 { word.to_owned() } else { [&UNITS[power..=power], &word[..1]].concat() };
    Ok(format!("{:.2} {unit}", size / 1024_f64.powi(power as i32)).into())
}

pub(super) fn human_to_bytes(call: Call) -> Outcome {
    let (size, [default_unit, bits]) = call.bind(["default_unit", "isbits"])?;
    let size = size.text()?;
    let (digits, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(size.len()));
    require(!digits.ends_with('.'))?;
    let number: f64 = digits.parse().map_err(|_| Stop::Unmodelled)?;
    let unit = if unit.is_empty() {
        default_unit.of(Types::STR | Types::FALSY.without(Types::NUMBER))?.given().map_or(Ok("B"), Arg::str)?
    } else {
        unit.trim()
    };
    let (letter, rest) = unit.split_at_checked(1).ok_or(Stop::Unmodelled)?;
    let suffix = if bits.flag() { "b" } else { "B" };
    require(rest.is_empty() || (rest == suffix && UNITS[1..].contains(letter)))?;
    let power = UNITS.find(&letter.to_uppercase()).ok_or(Stop::Unmodelled)?;
    Ok(Data::Int(truncated((number * 1024_f64.powi(power as i32)).round_ties_even())?))
}

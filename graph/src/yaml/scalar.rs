//! The types that YAML 1.1 gives to unquoted scalars, as PyYAML implements it. Timestamps stay strings.

use crate::Data;

/// The value of an unquoted scalar, unless it is a string.
pub(super) fn resolve(text: &str) -> Option<Data> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Data::None),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Data::Bool(true)),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(Data::Bool(false)),
        ".nan" | ".NaN" | ".NAN" => Some(Data::Float(f64::NAN)),
        _ if text.starts_with(|first| matches!(first, '0'..='9' | '+' | '-' | '.')) => number(text),
        _ => None,
    }
}

/// The value of an unquoted scalar of valid JSON, where `1e3` is a number too.
pub(super) fn resolve_json(text: &str) -> Option<Data> {
    resolve(text).or_else(|| text.parse().ok().map(Data::Float))
}

fn number(text: &str) -> Option<Data> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        return Some(Data::Float(f64::from(sign) * f64::INFINITY));
    }
    match unsigned.split_once('.') {
        Some(("", _)) if unsigned != text => None,
        Some((whole, fraction)) => Some(Data::Float(f64::from(sign) * float(whole, fraction)?)),
        None => {
            let value = i128::try_from(integer(unsigned)?).ok()? * i128::from(sign);
            Some(i64::try_from(value).map_or(Data::Float(value as f64), Data::Int))
        }
    }
}

fn integer(text: &str) -> Option<u128> {
    match text.as_bytes() {
        [b'0', b'b', ..] => digits(&text[2..], 2),
        [b'0', b'x', ..] => digits(&text[2..], 16),
        [b'0', ..] => digits(text, 8),
        _ => sexagesimal(text),
    }
}

/// Decimal digits, and then any number of `:59`.
fn sexagesimal(text: &str) -> Option<u128> {
    let mut parts = text.split(':');
    let first = digits(parts.next().filter(|part| starts_with_digit(part))?, 10)?;
    parts.try_fold(first, |total, part| {
        let part = digits(part, 10).filter(|&value| value < 60 && part.len() <= 2 && !part.contains('_'))?;
        total.checked_mul(60)?.checked_add(part)
    })
}

/// A float needs its dot, and an exponent needs its sign.
fn float(whole: &str, fraction: &str) -> Option<f64> {
    let decimal = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    if whole.contains(':') {
        let fraction: f64 = decimal(fraction).then(|| format!("0.{fraction}").replace('_', ""))?.parse().ok()?;
        return Some(sexagesimal(whole)? as f64 + fraction);
    }
    let (mantissa, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "+0"));
    let valid = starts_with_digit(if whole.is_empty() { mantissa } else { whole })
        && decimal(whole)
        && decimal(mantissa)
        && exponent.starts_with(['+', '-'])
        && !exponent.contains('_');
    valid.then(|| format!("{whole}.{fraction}").replace('_', ""))?.parse().ok()
}

fn digits(text: &str, radix: u32) -> Option<u128> {
    let mut digits = text.chars().filter(|&digit| digit != '_').map(|digit| digit.to_digit(radix).map(u128::from));
    let first = digits.next()??;
    digits.try_fold(first, |total, digit| total.checked_mul(radix.into())?.checked_add(digit?))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

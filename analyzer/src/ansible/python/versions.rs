//! Comparison of version numbers.

use std::cmp::Ordering;

use playproof_graph::{Data, Version};

use super::{Call, Outcome, Stop, arguments::Arg, limits::require, operators};

/// Compares as `LooseVersion` does. `None` where that raises, as when a number meets a word.
pub fn compare_versions(a: &str, b: &str) -> Option<Ordering> {
    operators::order(&loose(a).ok()?, &loose(b).ok()?).ok()
}

/// The `version` test.
pub(super) fn test(call: Call) -> Outcome {
    let (left, [right, operator, strict, scheme]) = call.bind(["version", "operator", "strict", "version_type"])?;
    require(strict.given().is_none() || scheme.given().is_none())?;
    require(call.ansible >= Version(2, 11) || scheme.0.is_none())?;
    if !left.flag() || !right.data()?.truthy() {
        require(call.ansible >= Version(2, 11) || left.str() == Ok("") || right.str() == Ok(""))?;
        return Err(Stop::Raises("a version is empty"));
    }
    let scheme = if strict.flag() { "strict" } else { scheme.given().map_or(Ok("loose"), Arg::str)? };
    let ordering = operators::order(&parts(&left.text()?, scheme)?, &parts(&right.text()?, scheme)?)?;
    Ok(Data::Bool(match operator.str_or("eq")? {
        "==" | "=" | "eq" => ordering.is_eq(),
        "!=" | "<>" | "ne" => ordering.is_ne(),
        "<" | "lt" => ordering.is_lt(),
        "<=" | "le" => ordering.is_le(),
        ">" | "gt" => ordering.is_gt(),
        ">=" | "ge" => ordering.is_ge(),
        _ => return Err(Stop::Raises("the operator is unknown")),
    }))
}

pub(super) fn version_sort(call: Call) -> Outcome {
    let (input, [reverse]) = call.bind(["reverse"])?;
    let keyed = |item: &Data| -> Result<_, Stop> { Ok((loose(Arg(Some(item)).str()?)?, item.clone())) };
    let mut pairs = input.items()?.iter().map(keyed).collect::<Result<Vec<_>, _>>()?;
    operators::sort_by_key(&mut pairs, reverse.flag())?;
    Ok(Data::list(pairs.into_iter().map(|(_, item)| item)))
}

/// A list that orders as the version does. Of the stricter schemes, only plain releases are modelled.
fn parts(text: &str, scheme: &str) -> Outcome {
    let counts = match scheme {
        "loose" => return loose(text),
        "strict" => 2..=3,
        "semver" | "semantic" => 3..=3,
        "pep440" => 1..=usize::MAX,
        _ => return Err(Stop::Unmodelled),
    };
    let number = |part: &str| part.parse::<u32>().ok().filter(|number| number.to_string() == part);
    let mut numbers = text.split('.').map(number).collect::<Option<Vec<_>>>().ok_or(Stop::Unmodelled)?;
    require(counts.contains(&numbers.len()))?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Ok(Data::list(numbers.into_iter().map(|number| Data::Int(number.into()))))
}

/// Runs of digits, of lower-case letters and of anything else, without the dots.
fn loose(text: &str) -> Outcome {
    require(text.is_ascii() && !text.is_empty())?;
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase());
    let runs = text.split('.').flat_map(|part| part.as_bytes().chunk_by(|a, b| class(a) == class(b)));
    let part = |run: &[u8]| match String::from_utf8_lossy(run) {
        digits if run[0].is_ascii_digit() => digits.parse().map(Data::Int).map_err(|_| Stop::Unmodelled),
        word => Ok(Data::from(&*word)),
    };
    Ok(Data::list(runs.map(part).collect::<Result<Vec<_>, _>>()?))
}

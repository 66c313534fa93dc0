//! Filters on sequences.

use std::{cmp::Ordering, sync::Arc};

use playproof_graph::{Data, Version, jinja::ast::BinaryOp};

use super::{
    Call, Outcome, Stop, Types,
    arguments::Arg,
    binary, has_method, item,
    limits::{self, MAX_DEPTH, MAX_ITEMS, MAX_SIZE, require},
    operators::{items, order, sort_by_key},
    slice,
    strings::joined,
    try_str,
};

/// What Jinja2's `attribute` and `case_sensitive` arguments make of an item.
pub(super) struct Key {
    path: Vec<Data>,
    fold_case: bool,
    ansible: Version,
}

impl Key {
    pub fn new(call: Call, attribute: Arg, fold_case: bool) -> Key {
        let step = |part: &str| match part.parse() {
            Ok(index) if part.bytes().all(|byte| byte.is_ascii_digit()) => Data::Int(index),
            _ => part.into(),
        };
        let path = match attribute.0 {
            None | Some(Data::None) => Vec::new(),
            Some(Data::Str(path)) => path.split('.').map(step).collect(),
            Some(other) => vec![other.clone()],
        };
        Key { path, fold_case, ansible: call.ansible }
    }

    pub fn of(&self, data: &Data) -> Outcome {
        let mut value = data.clone();
        for step in &self.path {
            value = item(&value, step).ok_or_else(|| match step {
                Data::Str(name) if has_method(&value, name) => Stop::Unmodelled,
                // From 2.19, a filter that trips over an undefined value gives that value.
                _ if self.ansible >= Version(2, 19) => Stop::Undefined(step.clone()),
                _ => Stop::MissingKey(step.clone()),
            })?;
        }
        Ok(if self.fold_case { folded(&value) } else { value })
    }
}

pub(super) fn folded(data: &Data) -> Data {
    match data {
        Data::Str(text) if text.chars().any(char::is_uppercase) => text.to_lowercase().into(),
        _ => data.clone(),
    }
}

pub(super) fn length(call: Call) -> Outcome {
    let len = match call.input()?.data()? {
        Data::Str(text) => text.chars().count(),
        Data::List(items) | Data::Tuple(items) => items.len(),
        Data::Dict(entries) => entries.len(),
        _ => return Err(Stop::Mistyped("the value has no length")),
    };
    Ok(Data::Int(len as i64))
}

/// `first` and `last`.
pub(super) fn end(call: Call, index: i64) -> Outcome {
    item(&Data::List(call.input()?.items()?), &Data::Int(index)).ok_or(Stop::Undefined(Data::Int(index)))
}

pub(super) fn reverse(call: Call) -> Outcome {
    match call.input()?.data()? {
        text @ Data::Str(_) => slice(text, [None, None, Some(-1)]),
        other => Ok(Data::list(items(other)?.iter().rev().cloned())),
    }
}

pub(super) fn join(call: Call) -> Outcome {
    let (input, [separator, attribute]) = call.bind(["d", "attribute"])?;
    let (key, separator) = (Key::new(call, attribute, false), separator.0.map_or(Ok("".into()), try_str)?);
    joined(&separator, input.items()?.iter().map(|item| try_str(&key.of(item)?)))
}

pub(super) fn sum(call: Call) -> Outcome {
    let (input, [attribute, start]) = call.bind(["attribute", "start"])?;
    let (key, start) = (Key::new(call, attribute, false), start.0.cloned().unwrap_or(Data::Int(0)));
    Arg(Some(&start)).of(Types::ANY.without(Types::STR))?;
    let terms = input.items()?.iter().map(|item| key.of(item)).collect::<Result<Vec<_>, _>>()?;
    if let Some(first) = terms.first() {
        binary(BinaryOp::Add, &start, first)?;
    }
    if let Data::List(start) = &start
        && terms.iter().all(|term| matches!(term, Data::List(_)))
    {
        return limits::bounded_list(start.iter().chain(terms.iter().filter_map(Data::as_slice).flatten()).cloned());
    }
    // From Python 3.12, a sum of floats makes up for their rounding errors.
    let inexact = terms.iter().any(|term| term.as_float().is_some_and(|number| (number * 1024.0).fract() != 0.0));
    require(start.as_float().is_some() && !(inexact && terms.len() > 2))?;
    terms.iter().try_fold(start, |total, term| binary(BinaryOp::Add, &total, term))
}

/// `min` and `max`.
pub(super) fn extreme(call: Call, wanted: Ordering) -> Outcome {
    let (input, [case_sensitive, attribute]) = call.bind(["case_sensitive", "attribute"])?;
    // Until 2.11 these were Python's own functions.
    let native = call.ansible < Version(2, 11);
    let (all, key) = (input.items()?, Key::new(call, attribute, !case_sensitive.flag() && !native));
    require(!native || (call.input().is_ok() && !all.is_empty()))?;
    let mut best = all.first().ok_or(Stop::Undefined(Data::Int(0)))?;
    // From 2.19 a missing attribute counts even with nothing to compare it to.
    require(all.len() > 1 || key.of(best).is_ok())?;
    for item in &all[1..] {
        if order(&key.of(item)?, &key.of(best)?)? == wanted {
            best = item;
        }
    }
    Ok(best.clone())
}

pub(super) fn sort(call: Call) -> Outcome {
    let (input, [reverse, case_sensitive, attribute]) = call.bind(["reverse", "case_sensitive", "attribute"])?;
    let all = input.items()?;
    let key = |attribute: Arg| Key::new(call, attribute, !case_sensitive.flag());
    let keys: Vec<Key> = match attribute.0 {
        Some(Data::Str(paths)) => paths.split(',').map(|path| key(Arg(Some(&path.into())))).collect(),
        _ => vec![key(attribute)],
    };
    let keyed = |item: &Data| -> Result<(Data, Data), Stop> {
        Ok((Data::list(keys.iter().map(|key| key.of(item)).collect::<Result<Vec<_>, _>>()?), item.clone()))
    };
    let mut pairs = match all.iter().map(keyed).collect::<Result<Vec<_>, _>>() {
        // A key that is missing does no harm unless it is compared.
        Err(_) if all.len() < 2 || keys.len() > 1 => return Err(Stop::Unmodelled),
        pairs => pairs?,
    };
    sort_by_key(&mut pairs, reverse.int_or(0)? != 0)?;
    Ok(Data::list(pairs.into_iter().map(|(_, item)| item)))
}

pub(super) fn groupby(call: Call) -> Outcome {
    let (input, [attribute, default, case_sensitive]) = call.bind(["attribute", "default", "case_sensitive"])?;
    let key = Key::new(call, attribute, false);
    // Jinja2 3.1, which 2.13 was the first to meet, began to ignore case here.
    let fold_case = !case_sensitive.flag() && call.ansible >= Version(2, 13);
    require(call.ansible >= Version(2, 13) || default.0.or(case_sensitive.0).is_none())?;
    let mut pairs = Vec::new();
    for item in input.items()?.iter() {
        let value = match (key.of(item), default.given()) {
            (Err(Stop::MissingKey(_)), Some(default)) => default.or_none(),
            (value, _) => value?,
        };
        pairs.push((if fold_case { folded(&value) } else { value.clone() }, (value, item.clone())));
    }
    sort_by_key(&mut pairs, false)?;
    Ok(Data::list(pairs.chunk_by(|a, b| a.0 == b.0).map(|group| {
        let (_, (grouper, _)) = &group[0];
        Data::tuple([grouper.clone(), Data::list(group.iter().map(|(_, (_, item))| item.clone()))])
    })))
}

pub(super) fn batch(call: Call) -> Outcome {
    let (input, [count, fill]) = call.bind(["linecount", "fill_with"])?;
    if fill.given().is_some() && input.flag() {
        count.of(Types::NUMBER)?;
    }
    let count = limits::width(count.int()?)?;
    require(count > 0)?;
    let padding = || fill.given().map(Arg::or_none).into_iter().cycle();
    Ok(Data::list(input.items()?.chunks(count).map(|row| Data::list(row.iter().cloned().chain(padding()).take(count)))))
}

/// The `slice` filter.
pub(super) fn columns(call: Call) -> Outcome {
    let (input, [count, fill]) = call.bind(["slices", "fill_with"])?;
    let (all, count) = (input.items()?, limits::width(count.int()?)?);
    require(count > 0)?;
    let (longer, mut rest) = (all.len() % count, all.iter().cloned());
    Ok(Data::list((0..count).map(|index| {
        let padding = fill.given().filter(|_| index >= longer).map(Arg::or_none);
        Data::list(rest.by_ref().take(all.len() / count + usize::from(index < longer)).chain(padding))
    })))
}

pub(super) fn flatten(call: Call) -> Outcome {
    let (input, [levels, skip_nulls]) = call.bind(["levels", "skip_nulls"])?;
    require(call.ansible >= Version(2, 11) || skip_nulls.0.is_none())?;
    let items = input.items()?;
    if items.iter().any(|item| item.as_slice().is_some()) {
        levels.of(Types::NUMBER | Types::NULL)?;
    }
    let levels = levels.given().map_or(Ok(i64::MAX), Arg::int)?;
    // Older releases end a list at its first null.
    require(call.ansible >= Version(2, 11) || !flattened(&items, levels, false)?.iter().any(is_null))?;
    Ok(Data::list(flattened(&items, levels, skip_nulls.flag_or(true))?))
}

pub(super) fn flattened(items: &[Data], levels: i64, skip_nulls: bool) -> Result<Vec<Data>, Stop> {
    let (mut out, mut stack) = (Vec::new(), vec![items.iter()]);
    for _ in 0..MAX_ITEMS {
        let Some(innermost) = stack.last_mut() else { return Ok(out) };
        match innermost.next() {
            None => drop(stack.pop()),
            Some(item) if skip_nulls && is_null(item) => {}
            Some(Data::List(inner) | Data::Tuple(inner)) if stack.len() as i64 <= levels => stack.push(inner.iter()),
            Some(item) => out.push(item.clone()),
        }
        require(stack.len() <= MAX_DEPTH)?;
    }
    Err(Stop::Unmodelled)
}

pub(super) fn is_null(data: &Data) -> bool {
    matches!(data, Data::None) || matches!(data.as_str(), Some("None" | "null"))
}

pub(super) fn zip(call: Call) -> Outcome {
    call.keywords([])?;
    let lists = lists(call.positional)?;
    transposed(&lists, lists.iter().map(|list| list.len()).min(), &Data::None)
}

pub(super) fn zip_longest(call: Call) -> Outcome {
    let ([fill], lists) = (call.keywords(["fillvalue"])?, lists(call.positional)?);
    transposed(&lists, lists.iter().map(|list| list.len()).max(), &fill.or_none())
}

fn transposed(lists: &[Arc<Vec<Data>>], rows: Option<usize>, fill: &Data) -> Outcome {
    let rows = rows.unwrap_or(0);
    require(rows * lists.len() <= 4 * MAX_ITEMS)?;
    Ok(Data::list((0..rows).map(|row| Data::tuple(lists.iter().map(|list| list.get(row).unwrap_or(fill).clone())))))
}

pub(super) fn product(call: Call) -> Outcome {
    let ([repeat], once) = (call.keywords(["repeat"])?, lists(call.positional)?);
    let repeat = limits::width(repeat.int_or(1)?)?;
    let lists: Vec<_> = std::iter::repeat_n(&once, repeat).flatten().collect();
    let rows = lists.iter().fold(1, |rows: usize, list| rows.saturating_mul(list.len()));
    require(rows <= MAX_ITEMS && rows * lists.len() <= MAX_SIZE / 8)?;
    Ok(Data::list((0..rows).map(|row| {
        let mut period = rows;
        Data::tuple(lists.iter().map(|list| {
            period /= list.len();
            list[row / period % list.len()].clone()
        }))
    })))
}

/// `permutations`, in which order counts, and `combinations`.
pub(super) fn selections(call: Call, ordered: bool) -> Outcome {
    let (input, [count]) = call.bind(["r"])?;
    let all = input.items()?;
    let count = if ordered { count.int_or(all.len() as i64)? } else { count.int()? };
    require((0..=MAX_DEPTH as i64).contains(&count))?;
    let mut rows: Vec<Vec<usize>> = vec![Vec::new()];
    for _ in 0..count {
        require(rows.len() * all.len() <= MAX_ITEMS)?;
        let fits = |row: &[usize], next: usize| if ordered { !row.contains(&next) } else { row.last() < Some(&next) };
        let pairs = rows.iter().flat_map(|row| (0..all.len()).map(move |next| (row, next)));
        rows = pairs.filter(|(row, next)| fits(row, *next)).map(|(row, next)| [&row[..], &[next]].concat()).collect();
    }
    Ok(Data::list(rows.iter().map(|row| Data::tuple(row.iter().map(|index| all[*index].clone())))))
}

fn lists(values: &[Data]) -> Result<Vec<Arc<Vec<Data>>>, Stop> {
    values.iter().map(items).collect()
}

//! Python's operators, subscripts and iteration.

use std::{cmp::Ordering, sync::Arc};

use playproof_graph::{
    Data,
    jinja::ast::{BinaryOp, CompareOp},
};

use super::{
    Outcome, Stop, format,
    limits::{MAX_ITEMS, MAX_SIZE, require, size},
};

const OPERANDS: Stop = Stop::Mistyped("the operator does not apply to values of these types");
/// Python 2 orders any two values.
pub const UNORDERED: Stop = Stop::Mistyped("values of these types cannot be ordered");
const ZERO_DIVISION: Stop = Stop::Raises("division by zero");

pub fn binary(op: BinaryOp, left: &Data, right: &Data) -> Outcome {
    if let (Some(a), Some(b)) = (left.as_int(), right.as_int()) {
        return integers(op, a, b);
    }
    if let (Some(a), Some(b)) = (left.as_float(), right.as_float()) {
        return floats(op, a, b);
    }
    match (op, left, right) {
        (BinaryOp::Add, Data::Str(a), Data::Str(b)) => {
            require(a.len() + b.len() <= MAX_SIZE)?;
            Ok([&**a, &**b].concat().into())
        }
        (BinaryOp::Add, Data::List(a), Data::List(b)) | (BinaryOp::Add, Data::Tuple(a), Data::Tuple(b)) => {
            require(a.len() + b.len() <= MAX_ITEMS)?;
            Ok(same_kind(left, [&a[..], &b[..]].concat()))
        }
        (BinaryOp::Mul, ..) => match (left.as_int(), right.as_int()) {
            (Some(times), _) => repeat(right, times),
            (_, Some(times)) => repeat(left, times),
            _ => Err(OPERANDS),
        },
        (BinaryOp::Mod, Data::Str(template), _) => format::percent(template, right),
        // A list may stand for a dict's keys, which subtract as a set.
        (BinaryOp::Sub, Data::List(_), _) | (BinaryOp::Sub, _, Data::List(_)) => Err(Stop::Unmodelled),
        // A tuple may have become a list on its way here.
        (BinaryOp::Add, Data::List(_), Data::Tuple(_)) | (BinaryOp::Add, Data::Tuple(_), Data::List(_)) => {
            Err(Stop::Unmodelled)
        }
        _ => Err(OPERANDS),
    }
}

pub fn compare(op: CompareOp, left: &Data, right: &Data) -> Result<bool, Stop> {
    let is_nan = |data: &Data| data.as_float().is_some_and(f64::is_nan);
    Ok(match op {
        CompareOp::Eq => left == right,
        CompareOp::Ne => left != right,
        CompareOp::In => contains(right, left)?,
        CompareOp::NotIn => !contains(right, left)?,
        _ if is_nan(left) || is_nan(right) => return Err(Stop::Unmodelled),
        CompareOp::Lt => order(left, right)?.is_lt(),
        CompareOp::Le => order(left, right)?.is_le(),
        CompareOp::Gt => order(left, right)?.is_gt(),
        CompareOp::Ge => order(left, right)?.is_ge(),
    })
}

pub fn negate(data: &Data) -> Outcome {
    match data {
        Data::Float(number) => Ok(Data::Float(-number)),
        _ => data.as_int().ok_or(OPERANDS)?.checked_neg().map(Data::Int).ok_or(Stop::Unmodelled),
    }
}

/// `data[key]`, if there is such an item.
pub fn item(data: &Data, key: &Data) -> Option<Data> {
    match data {
        Data::Dict(entries) => entries.get(key).cloned(),
        // The pairs that `groupby` makes have names for their halves.
        Data::Tuple(pair) if matches!(pair[..], [_, Data::List(_)]) && key.as_str().is_some() => {
            ["grouper", "list"].iter().position(|name| key.as_str() == Some(name)).map(|half| pair[half].clone())
        }
        Data::List(items) | Data::Tuple(items) => Some(items[position(key.as_int()?, items.len())?].clone()),
        Data::Str(text) => text.chars().nth(position(key.as_int()?, text.chars().count())?).map(character),
        _ => None,
    }
}

/// `data[start:stop:step]`.
pub fn slice(data: &Data, bounds: [Option<i64>; 3]) -> Outcome {
    match data {
        Data::Str(text) => Ok(String::from_iter(pick(&text.chars().collect::<Vec<_>>(), bounds)?).into()),
        Data::List(items) | Data::Tuple(items) => Ok(same_kind(data, pick(items, bounds)?)),
        _ => Err(Stop::Unmodelled),
    }
}

pub fn iterate(data: &Data) -> Result<Vec<Data>, Stop> {
    items(data).map(Arc::unwrap_or_clone)
}

/// As [`iterate`], without copying a list.
pub(super) fn items(data: &Data) -> Result<Arc<Vec<Data>>, Stop> {
    match data {
        Data::List(items) | Data::Tuple(items) => Ok(items.clone()),
        Data::Dict(entries) => Ok(Arc::new(entries.keys().cloned().collect())),
        Data::Str(text) => require(text.len() <= MAX_ITEMS).map(|()| Arc::new(text.chars().map(character).collect())),
        _ => Err(Stop::Mistyped("the value is not iterable")),
    }
}

pub(super) fn contains(container: &Data, member: &Data) -> Result<bool, Stop> {
    match (container, member) {
        (Data::Str(text), Data::Str(part)) => Ok(text.contains(&**part)),
        (Data::List(items) | Data::Tuple(items), _) => Ok(items.contains(member)),
        (Data::Dict(entries), _) => Ok(entries.contains_key(as_key(member)?)),
        _ => Err(OPERANDS),
    }
}

pub(super) fn is_hashable(data: &Data) -> bool {
    match data {
        Data::List(_) | Data::Dict(_) => false,
        Data::Tuple(items) => items.iter().all(is_hashable),
        _ => true,
    }
}

pub(super) fn as_key(data: &Data) -> Result<&Data, Stop> {
    if is_hashable(data) { Ok(data) } else { Err(Stop::Mistyped("a list or dict cannot be a key")) }
}

/// Where an index, which counts from the end when negative, points.
pub(super) fn position(index: i64, len: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|index| *index < len)
}

pub(super) fn order(left: &Data, right: &Data) -> Result<Ordering, Stop> {
    let mut comparable = true;
    let ordering = total_order(left, right, &mut comparable);
    if comparable { Ok(ordering) } else { Err(UNORDERED) }
}

/// Python's stable sort of values by the key that each is paired with.
pub(super) fn sort_by_key<T>(pairs: &mut [(Data, T)], reverse: bool) -> Result<(), Stop> {
    let mut comparable = true;
    pairs.sort_by(|(a, _), (b, _)| {
        let ordering = total_order(a, b, &mut comparable);
        if reverse { ordering.reverse() } else { ordering }
    });
    if comparable { Ok(()) } else { Err(UNORDERED) }
}

/// Extends Python's order to all values, as Rust's sort demands, and notes where Python would have raised.
fn total_order(left: &Data, right: &Data, comparable: &mut bool) -> Ordering {
    if let (Some(a), Some(b)) = (left.as_float(), right.as_float()) {
        let whole = |data: &Data, number: f64| data.as_int().map_or(number as i128, i128::from);
        return a.partial_cmp(&b).unwrap_or(a.total_cmp(&b)).then(whole(left, a).cmp(&whole(right, b)));
    }
    match (left, right) {
        (Data::Str(a), Data::Str(b)) => a.cmp(b),
        (Data::List(a) | Data::Tuple(a), Data::List(b) | Data::Tuple(b)) => {
            let differing = a.iter().zip(b.iter()).filter(|(a, b)| a != b);
            let first = differing.map(|(a, b)| total_order(a, b, comparable)).find(|ordering| ordering.is_ne());
            first.unwrap_or(a.len().cmp(&b.len()))
        }
        _ => {
            *comparable = false;
            let rank = |data: &Data| if data.as_float().is_some() { "" } else { data.type_name() };
            rank(left).cmp(rank(right))
        }
    }
}

fn integers(op: BinaryOp, a: i64, b: i64) -> Outcome {
    let rounds_down = |rest: i64| rest != 0 && (rest < 0) != (b < 0);
    let result = match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::FloorDiv | BinaryOp::Mod if b == 0 => return Err(ZERO_DIVISION),
        BinaryOp::FloorDiv => a.checked_rem(b).map(|rest| a / b - i64::from(rounds_down(rest))),
        BinaryOp::Mod => a.checked_rem(b).map(|rest| if rounds_down(rest) { rest + b } else { rest }),
        BinaryOp::Pow if b >= 0 => u32::try_from(b).ok().and_then(|power| a.checked_pow(power)),
        BinaryOp::Div | BinaryOp::Pow => {
            require(a.unsigned_abs().max(b.unsigned_abs()) <= 1 << f64::MANTISSA_DIGITS)?;
            return floats(op, a as f64, b as f64);
        }
    };
    result.map(Data::Int).ok_or(Stop::Unmodelled)
}

fn floats(op: BinaryOp, a: f64, b: f64) -> Outcome {
    let modulo = || match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    finite(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Pow => a.powf(b),
        _ if b == 0.0 => return Err(ZERO_DIVISION),
        BinaryOp::Div => a / b,
        BinaryOp::Mod => modulo(),
        BinaryOp::FloorDiv => ((a - modulo()) / b).round().copysign(a / b),
    })
}

/// Where IEEE 754 gives an infinity or NaN, Python may raise or turn to complex numbers.
pub(super) fn finite(number: f64) -> Outcome {
    require(number.is_finite()).map(|()| Data::Float(number))
}

fn repeat(data: &Data, times: i64) -> Outcome {
    let times = usize::try_from(times.max(0)).map_err(|_| Stop::Unmodelled)?;
    let fits = || require(size(data)?.saturating_mul(times) <= MAX_SIZE);
    match data {
        Data::Str(text) => fits().map(|()| text.repeat(times).into()),
        Data::List(items) | Data::Tuple(items) => {
            fits()?;
            require(items.len() * times <= MAX_ITEMS)?;
            Ok(same_kind(data, items.iter().cycle().take(items.len() * times).cloned().collect()))
        }
        _ => Err(OPERANDS),
    }
}

fn pick<T: Clone>(items: &[T], [start, stop, step]: [Option<i64>; 3]) -> Result<Vec<T>, Stop> {
    let (len, step) = (items.len() as i64, step.unwrap_or(1));
    if step == 0 {
        return Err(Stop::Raises("the step of a slice is zero"));
    }
    let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let clamp = |index: i64| if index < 0 { index + len } else { index }.clamp(low, high);
    let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    let at = |index: i64| items[index as usize].clone();
    Ok(if step > 0 {
        (start.map_or(low, clamp)..stop.map_or(high, clamp)).step_by(stride).map(at).collect()
    } else {
        (stop.map_or(low, clamp) + 1..=start.map_or(high, clamp)).rev().step_by(stride).map(at).collect()
    })
}

fn same_kind(model: &Data, items: Vec<Data>) -> Data {
    if let Data::Tuple(_) = model { Data::Tuple(items.into()) } else { Data::List(items.into()) }
}

fn character(c: char) -> Data {
    Data::from(&*c.encode_utf8(&mut [0; 4]))
}

//! How large a value is, in parts: each item or entry is one, and so are some bytes of text.

use playproof_graph::Data;

use super::{Op, Value};

const BYTES_PER_PART: usize = 16;
/// Lists, maps and choices inside one another: what the deepest YAML and the deepest expression make together.
const MOST_DEPTH: usize = 300;

impl Value {
    /// Its parts at any depth, unless they are more than `most` or nest too deeply. A shared part counts each time.
    pub fn parts_within(&self, most: usize) -> Option<usize> {
        let mut left = most;
        take_value(self, MOST_DEPTH, &mut left)?;
        Some(most - left)
    }

    /// Its parts at the top level only, which takes no walk.
    pub fn width(&self) -> usize {
        match self {
            Value::Known(data) => width(data),
            Value::List(list) => list.items.len(),
            Value::Map(map) => map.entries.len(),
            Value::Sym(sym) if sym.op == Op::Concat => sym.args.iter().map(|piece| 1 + piece.width()).sum(),
            _ => 0,
        }
    }
}

pub fn width(data: &Data) -> usize {
    match data {
        Data::Str(text) => text.len() / BYTES_PER_PART,
        Data::List(items) | Data::Tuple(items) => items.len(),
        Data::Dict(entries) => entries.len(),
        _ => 0,
    }
}

fn take_value(value: &Value, depth: usize, left: &mut usize) -> Option<()> {
    if let Value::Known(data) = value {
        return take_data(data, depth, left);
    }
    *left = left.checked_sub(value.width())?;
    let depth = depth.checked_sub(1)?;
    match value {
        Value::List(list) => list.items.iter().try_for_each(|item| take_value(&item.value, depth, left)),
        Value::Map(map) => map.entries.values().try_for_each(|entry| take_value(&entry.value, depth, left)),
        Value::Choice(choice) => {
            *left = left.checked_sub(choice.arms.len())?;
            choice.arms.iter().try_for_each(|(_, arm)| take_value(arm, depth, left))
        }
        _ => Some(()),
    }
}

fn take_data(data: &Data, depth: usize, left: &mut usize) -> Option<()> {
    *left = left.checked_sub(width(data))?;
    let depth = depth.checked_sub(1)?;
    match data {
        Data::List(items) | Data::Tuple(items) => items.iter().try_for_each(|item| take_data(item, depth, left)),
        Data::Dict(entries) => {
            entries.iter().flat_map(|(key, value)| [key, value]).try_for_each(|part| take_data(part, depth, left))
        }
        _ => Some(()),
    }
}

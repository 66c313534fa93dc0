//! Bounds on what a function may build. Past them its result is unmodelled.

use playproof_graph::Data;

use super::{Outcome, Stop};

/// Bytes in a string; for a nested value, its items and the bytes of its strings together.
pub(super) const MAX_SIZE: usize = 1 << 23;
/// Items in one list.
pub(super) const MAX_ITEMS: usize = 1 << 18;
/// Levels of lists and dicts inside each other.
pub(super) const MAX_DEPTH: usize = 100;
/// A width, precision or indentation.
const MAX_WIDTH: i64 = 10_000;

/// Whether a value is small and shallow enough to walk. Shared parts count each time that they occur.
pub fn within_limits(data: &Data) -> bool {
    size(data).is_ok()
}

pub(super) fn size(data: &Data) -> Result<usize, Stop> {
    fn add(data: &Data, depth: usize, total: &mut usize) -> Result<(), Stop> {
        *total += 1 + data.as_str().map_or(0, str::len);
        require(*total <= MAX_SIZE && depth <= MAX_DEPTH)?;
        match data {
            Data::List(items) | Data::Tuple(items) => items.iter().try_for_each(|item| add(item, depth + 1, total)),
            Data::Dict(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).try_for_each(|item| add(item, depth + 1, total))
            }
            _ => Ok(()),
        }
    }
    let mut total = 0;
    add(data, 0, &mut total)?;
    Ok(total)
}

/// The call is unmodelled unless the condition holds.
pub(super) fn require(condition: bool) -> Result<(), Stop> {
    if condition { Ok(()) } else { Err(Stop::Unmodelled) }
}

/// A width, of which a negative one is as good as none.
pub(super) fn width(width: i64) -> Result<usize, Stop> {
    require(width <= MAX_WIDTH)?;
    Ok(width.max(0) as usize)
}

pub(super) fn push(out: &mut String, text: &str) -> Result<(), Stop> {
    require(out.len() + text.len() <= MAX_SIZE)?;
    out.push_str(text);
    Ok(())
}

pub(super) fn bounded_list(items: impl IntoIterator<Item = Data>) -> Outcome {
    let items: Vec<Data> = items.into_iter().take(MAX_ITEMS + 1).collect();
    require(items.len() <= MAX_ITEMS)?;
    Ok(Data::List(items.into()))
}

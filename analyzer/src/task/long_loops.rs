//! Keeps the registered results of a long loop small.
//!
//! The items after the first [`MOST_DISTINCT`] take turns at two sets of symbols for what their module returns, so that
//! the conditions over all of them stay small. In a loop of more than [`MOST_RESULTS`] items, the results that are then
//! equal become one, whose `item` has what their items have in common.

use indexmap::IndexMap;
use playproof_graph::{Data, Name};

use crate::domain::{Cond, Item, Map, Origin, Sym, Value, same, shapes};

const MOST_DISTINCT: usize = 256;
const MOST_RESULTS: usize = 2_500;
/// A result is compared with this many of the latest, so that a loop whose results all differ stays linear.
const MOST_COMPARED: usize = 8;

/// The variables that a loop binds for one item.
pub(super) type Bound = Vec<(Name, Value)>;

#[derive(Default)]
pub(super) struct Results {
    items: Vec<Item>,
    is_long: bool,
    origins: [Option<Origin>; 2],
    /// Each result after the first [`MOST_DISTINCT`], with the items that have it.
    merged: Vec<(Item, Vec<Bound>)>,
}

impl Results {
    pub fn of_loop(length: usize) -> Results {
        Results { is_long: length > MOST_RESULTS, ..Results::default() }
    }

    /// The maker of the symbols in this item's result, if it shares them.
    pub fn origin(&mut self, index: usize) -> Option<Origin> {
        (index >= MOST_DISTINCT).then(|| *self.origins[index % 2].get_or_insert_with(Origin::unique))
    }

    /// `result` lacks the loop's variables. Returns whether it needs room of its own.
    pub fn add(&mut self, index: usize, result: Item, bound: Bound) -> bool {
        if !self.is_long || index < MOST_DISTINCT {
            self.items.push(result.with(with_entries(&result.value, &bound)));
            return true;
        }
        if let Some((_, alike)) = self.merged.iter_mut().rev().take(MOST_COMPARED).find(|(other, _)| *other == result) {
            alike.push(bound);
            return false;
        }
        self.merged.push((result, vec![bound]));
        true
    }

    pub fn finish(mut self) -> Vec<Item> {
        for (result, alike) in self.merged {
            let common = |(at, (name, _)): (usize, &(Name, Value))| {
                let values = Option::<Vec<_>>::from_iter(alike.iter().map(|bound| bound[at].1.as_known()));
                (*name, values.map_or_else(Value::opaque, |values| in_common(&values)))
            };
            let bound =
                if let [only] = &alike[..] { only.clone() } else { alike[0].iter().enumerate().map(common).collect() };
            self.items.push(Item {
                many: result.many || alike.len() > 1,
                ..result.with(with_entries(&result.value, &bound))
            });
        }
        self.items
    }
}

/// A value that stands for any of these, of which there is at least one.
fn in_common(values: &[&Data]) -> Value {
    if values.iter().all(|value| same(value, values[0])) {
        return values[0].clone().into();
    }
    let Some(dicts) = Option::<Vec<_>>::from_iter(values.iter().map(|value| value.as_dict())) else {
        let shape = if values.iter().all(|value| value.as_str().is_some()) { &shapes::STR } else { &shapes::ANY };
        return Sym::opaque_as(shape).into();
    };
    let mut by_key: IndexMap<&Data, Vec<&Data>> = IndexMap::new();
    dicts.into_iter().flatten().for_each(|(key, value)| by_key.entry(key).or_default().push(value));
    let mut map = Map::default();
    for (key, found) in by_key {
        let when = if found.len() == values.len() { Cond::TRUE } else { Sym::opaque().truth() };
        map.set_when(key.clone(), when, in_common(&found));
    }
    map.finish()
}

/// An item's result with the loop's variables in it.
pub(super) fn with_entries(result: &Value, entries: &[(Name, Value)]) -> Value {
    let arms = result
        .arms()
        .iter()
        .cloned()
        .map(|(when, arm)| {
            let Some(mut map) = arm.to_map() else { return (when, arm) };
            entries.iter().for_each(|(name, value)| map.set(name.as_str(), value.clone()));
            (when, map.finish())
        })
        .collect();
    Value::choice(arms)
}

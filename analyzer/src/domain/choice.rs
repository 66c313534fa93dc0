//! A value that is one of several, each under its own condition.

use std::{borrow::Cow, hash::BuildHasher, rc::Rc};

use playproof_graph::Data;
use rustc_hash::FxBuildHasher;

use super::{Cond, Entry, Item, Map, Sym, Traits, Value, shapes};

/// Room for one value for each distribution.
const MOST_ARMS: usize = 64;
/// Past this many lists or maps, they are merged part by part, so that a value built up in a loop stays small.
const MOST_CONTAINERS: usize = 6;

/// The conditions exclude one another. Where none holds, the value is never used.
#[derive(PartialEq, Eq)]
pub struct Choice {
    pub arms: Vec<(Cond, Value)>,
    pub traits: Traits,
}

impl Value {
    pub fn pick(when: Cond, then: Value, otherwise: Value) -> Value {
        match when.as_bool() {
            Some(true) => then,
            Some(false) => otherwise,
            None => Value::choice(vec![(when, then), (!when, otherwise)]),
        }
    }

    pub fn choice(given: Vec<(Cond, Value)>) -> Value {
        let mut arms: Vec<(Cond, Value)> = Vec::with_capacity(given.len());
        // Comparing fingerprints first keeps a choice among all the distributions from being quadratic in strings.
        let (many, mut prints) = (given.len() > MOST_CONTAINERS, Vec::new());
        let mut add = |when: Cond, value: Value| {
            let print = if many { FxBuildHasher.hash_one(&value) } else { 0 };
            match (0..arms.len()).find(|&index| (!many || prints[index] == print) && arms[index].1 == value) {
                Some(index) => arms[index].0 |= when,
                None => {
                    arms.push((when, value));
                    prints.extend(many.then_some(print));
                }
            }
        };
        for (when, value) in given.into_iter().filter(|(when, _)| !when.is_false()) {
            if let Value::Choice(_) | Value::Truth(_) = value {
                for (inner, value) in value.arms().iter() {
                    let both = when & *inner;
                    if !both.is_false() {
                        add(both, value.clone());
                    }
                }
            } else {
                add(when, value);
            }
        }
        if arms.len() > MOST_CONTAINERS {
            widen(&mut arms);
        }
        match arms.as_slice() {
            [] => Value::opaque(),
            [(_, only)] => only.clone(),
            [(first, Value::Known(Data::Bool(holds))), (second, Value::Known(Data::Bool(_)))] => {
                Value::from(if *holds { *first } else { *second })
            }
            _ => {
                let traits =
                    arms.iter().fold(Traits::GUARDED, |all, (when, value)| all | when.traits() | value.traits());
                Value::Choice(Rc::new(Choice { arms, traits }))
            }
        }
    }

    /// The alternatives, of which a value that is no choice has one.
    pub fn arms(&self) -> Cow<'_, [(Cond, Value)]> {
        match self {
            Value::Choice(choice) => Cow::Borrowed(&choice.arms),
            Value::Truth(cond) => Cow::Owned(vec![(*cond, Cond::TRUE.into()), (!*cond, Cond::FALSE.into())]),
            other => Cow::Owned(vec![(Cond::TRUE, other.clone())]),
        }
    }

    /// Changes each alternative by itself, but leaves a bool that depends on the run. The same value comes back if none changes.
    pub fn map_arms(&self, mut change: impl FnMut(&Value) -> Value) -> Value {
        let Value::Choice(choice) = self else {
            return if let Value::Truth(_) = self { self.clone() } else { change(self) };
        };
        let arms: Vec<_> = choice.arms.iter().map(|(when, arm)| (*when, change(arm))).collect();
        if arms == choice.arms { self.clone() } else { Value::choice(arms) }
    }

    pub fn is_choice(&self) -> bool {
        matches!(self, Value::Choice(_) | Value::Truth(_))
    }

    /// Drops the alternatives that cannot occur where `path` holds.
    pub fn given(self, path: Cond) -> Value {
        match &self {
            _ if path.is_true() => self,
            // A long table of known values is cheaper to carry whole, since results for it are remembered.
            Value::Choice(choice)
                if choice.arms.len() > MOST_CONTAINERS && choice.arms.iter().all(|(_, arm)| arm.as_str().is_some()) =>
            {
                self
            }
            Value::Choice(choice) if choice.arms.iter().any(|(when, _)| !path.meets(*when)) => {
                Value::choice(choice.arms.iter().filter(|(when, _)| path.meets(*when)).cloned().collect())
            }
            _ => self,
        }
    }

    /// The condition under which the value itself is undefined.
    pub fn undefined(&self) -> Cond {
        match self {
            Value::Undefined(_) => Cond::TRUE,
            Value::Choice(choice) => Cond::any(choice.arms.iter().map(|(when, value)| *when & value.undefined())),
            _ => Cond::FALSE,
        }
    }
}

fn widen(arms: &mut Vec<(Cond, Value)>) {
    let is_list = |value: &Value| matches!(value, Value::List(_) | Value::Known(Data::List(_)));
    let is_map = |value: &Value| matches!(value, Value::Map(_) | Value::Known(Data::Dict(_)));
    // A table by platform keeps its alternatives, so that a missing entry can be told from a missing key.
    if arms.iter().any(|(when, _)| when.traits().has(Traits::STATE | Traits::OPAQUE)) {
        merge(arms, MOST_CONTAINERS, is_list, merge_lists);
        merge(arms, MOST_CONTAINERS, is_map, merge_maps);
    }
    merge(
        arms,
        MOST_ARMS,
        |value| !matches!(value, Value::Undefined(_)),
        |arms| {
            let args = arms.iter().flat_map(|(when, value)| [Value::from(*when), value.clone()]).collect();
            Sym::opaque_call("choice", args, &shapes::ANY).into()
        },
    );
}

fn merge(
    arms: &mut Vec<(Cond, Value)>,
    most: usize,
    select: impl Fn(&Value) -> bool,
    join: fn(&[(Cond, Value)]) -> Value,
) {
    if arms.iter().filter(|(_, value)| select(value)).count() > most {
        let chosen: Vec<_> = arms.extract_if(.., |(_, value)| select(value)).collect();
        arms.push((Cond::any(chosen.iter().map(|(when, _)| *when)), join(&chosen)));
    }
}

/// Items that the lists share, in order, appear once; each item is guarded by the lists that hold it.
pub fn merge_lists(arms: &[(Cond, Value)]) -> Value {
    let elsewhere = !Cond::any(arms.iter().map(|(when, _)| *when));
    let mut merged: Vec<Item> = Vec::new();
    for (when, list) in arms {
        let mut next = 0;
        for item in list.items().unwrap_or_default().iter() {
            let guard = *when & item.when;
            match merged[next..].iter().position(|other| other.value == item.value && other.many == item.many) {
                Some(offset) => {
                    merged[next + offset].when |= guard;
                    next += offset + 1;
                }
                None => {
                    merged.push(Item { when: guard, ..item.clone() });
                    next = merged.len();
                }
            }
        }
    }
    Value::list(merged.into_iter().map(|item| Item { when: certain_if_total(item.when, elsewhere), ..item }))
}

fn merge_maps(arms: &[(Cond, Value)]) -> Value {
    let elsewhere = !Cond::any(arms.iter().map(|(when, _)| *when));
    let maps: Vec<(Cond, Map)> =
        arms.iter().filter_map(|(when, value)| Some((*when, value.to_map()?.spelled_out()))).collect();
    let mut merged = Map::default();
    for key in maps.iter().flat_map(|(_, map)| map.entries.keys()) {
        if !merged.entries.contains_key(key) {
            let holders = maps.iter().filter_map(|(when, map)| Some((*when, map.entries.get(key)?)));
            let values: Vec<_> = holders.map(|(when, entry)| (when & entry.when, entry.value.clone())).collect();
            let when = certain_if_total(Cond::any(values.iter().map(|(when, _)| *when)), elsewhere);
            merged.entries.insert(key.clone(), Entry { when, value: Value::choice(values) });
        }
    }
    if maps.iter().any(|(_, map)| map.rest.is_some()) {
        merged.rest = Some(Sym::opaque_as(&shapes::MAP));
    }
    merged.overridden = maps.iter().any(|(_, map)| map.overridden);
    merged.origin = maps.iter().find_map(|(_, map)| map.origin);
    merged.finish()
}

fn certain_if_total(when: Cond, elsewhere: Cond) -> Cond {
    if (when | elsewhere).is_true() { Cond::TRUE } else { when }
}

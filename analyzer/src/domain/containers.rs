//! Lists and maps that are only partly known.

use std::{borrow::Cow, rc::Rc};

use indexmap::IndexMap;
use playproof_graph::{Data, Span};
use rustc_hash::FxBuildHasher;

use super::{Cond, Op, Sym, Traits, Value, shapes};
use crate::ansible::tables::Shape;

/// Counting guarded items exactly costs their number times this.
const MOST_COUNTED: i64 = 32;
/// The values under keys that are not known are kept apart while there are this few.
const MOST_VALUES: usize = 4;

#[derive(PartialEq, Eq)]
pub struct List {
    pub items: Vec<Item>,
    pub traits: Traits,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Item {
    /// The item is in the list only under this condition.
    pub when: Cond,
    pub value: Value,
    /// It stands for one or more items of the same shape.
    pub many: bool,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Map {
    pub entries: IndexMap<Data, Entry, FxBuildHasher>,
    /// Answers for every other key.
    pub rest: Option<Sym>,
    /// `rest` may hold the listed keys too, and then its values win.
    pub overridden: bool,
    /// It is a definition with an undefined value, which from 2.19 fails only once it is asked for.
    pub has_lazy_fault: bool,
    /// The task whose result this is.
    pub origin: Option<Span>,
    pub traits: Traits,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    pub when: Cond,
    pub value: Value,
}

impl Item {
    pub fn one(value: impl Into<Value>) -> Item {
        Item { when: Cond::TRUE, value: value.into(), many: false }
    }

    /// Another value in this item's place.
    pub fn with(&self, value: Value) -> Item {
        Item { when: self.when, value, many: self.many }
    }

    pub fn is_certain(&self) -> bool {
        self.when.is_true() && !self.many
    }
}

impl Map {
    /// A map of which nothing is known but what `rest` says.
    pub fn over(rest: Sym) -> Map {
        Map { rest: Some(rest), ..Map::default() }
    }

    pub fn set(&mut self, key: impl Into<Data>, value: impl Into<Value>) {
        self.entries.insert(key.into(), Entry { when: Cond::TRUE, value: value.into() });
    }

    /// Writes `value` where `when` holds, and keeps the old entry elsewhere.
    pub fn set_when(&mut self, key: impl Into<Data>, when: Cond, value: Value) {
        let key = key.into();
        let entry = match self.entries.get(&key) {
            Some(old) => Entry { when: when | old.when, value: Value::pick(when, value, old.value.clone()) },
            None => Entry { when, value },
        };
        if !entry.when.is_false() {
            self.entries.insert(key, entry);
        }
    }

    /// What Jinja's `loop` and `ansible_loop` say of the position of an item.
    pub fn of_position(index: usize, length: usize, is_known: bool) -> Map {
        let (mut map, left) = (Map::default(), length - index);
        let numbers =
            [("index", index + 1), ("index0", index), ("revindex", left), ("revindex0", left - 1), ("length", length)];
        numbers.into_iter().for_each(|(name, number)| map.set(name, Value::position(number, is_known)));
        map
    }

    /// Allows for keys that are not known.
    pub fn open(&mut self) {
        let known = std::mem::take(self).spelled_out();
        *self = Map { rest: Some(Sym::opaque_as(&shapes::MAP)), ..known };
    }

    /// Writes `value` under a key that is not known.
    pub fn set_unknown(&mut self, value: Value) {
        let known = std::mem::take(self).spelled_out();
        let added = Sym::intern(Op::Entries, vec![value], &shapes::MAP, Traits::OPAQUE);
        *self = Map { rest: Some(known.rest.as_ref().map_or(added.clone(), |own| both(own, &added))), ..known };
    }

    /// Lists the keys that the shape of `rest` promises, and drops `rest` if it can have no others.
    pub fn spelled_out(mut self) -> Map {
        if let Some(sym) = self.rest.clone()
            && let Shape::Map { keys, rest } = sym.shape
        {
            let mut complete = rest.is_none();
            for key in keys.iter().map(|key| Data::from(key.name.as_str())) {
                let found = sym.key(&key);
                if found.doubt.is_some() {
                    complete = false;
                } else if !self.entries.contains_key(&key) {
                    self.entries.insert(key, Entry { when: found.when, value: found.value });
                }
            }
            self.rest = self.rest.filter(|_| !complete);
        }
        self
    }

    pub fn finish(mut self) -> Value {
        let rest = self.rest.as_ref().map_or(Traits::NONE, |rest| rest.traits);
        self.traits = self.entries.values().fold(rest, |all, entry| all | guard(entry.when) | entry.value.traits());
        if self.traits != Traits::NONE || self.origin.is_some() {
            return Value::Map(Rc::new(self));
        }
        Data::dict(self.entries.into_iter().filter_map(|(key, entry)| Some((key, entry.value.as_known()?.clone()))))
            .into()
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Item>) -> Value {
        let items: Vec<Item> = items.into_iter().filter(|item| !item.when.is_false()).collect();
        if items.iter().all(|item| item.is_certain() && item.value.as_known().is_some()) {
            return Data::list(items.iter().filter_map(|item| item.value.as_known().cloned())).into();
        }
        let of_item = |item: &Item| {
            guard(item.when) | item.value.traits() | if item.many { Traits::SYMBOLIC } else { Traits::NONE }
        };
        let traits = items.iter().fold(Traits::NONE, |all, item| all | of_item(item));
        Value::List(Rc::new(List { items, traits }))
    }

    /// A position in a list, which is not known if some of the items may be absent.
    pub fn position(index: usize, is_known: bool) -> Value {
        if is_known { Data::Int(index as i64).into() } else { Sym::opaque_as(&shapes::INT).into() }
    }

    pub fn list_of(values: impl IntoIterator<Item = Value>) -> Value {
        Value::list(values.into_iter().map(Item::one))
    }

    /// A tuple that is only partly known is kept as a list.
    pub fn tuple_of(values: impl IntoIterator<Item = Value>) -> Value {
        match Value::list_of(values) {
            Value::Known(Data::List(items)) => Data::Tuple(items).into(),
            partial => partial,
        }
    }

    /// What iterating gives: the items of a list, the keys of a map, the characters of a string.
    pub fn items(&self) -> Option<Cow<'_, [Item]>> {
        Some(Cow::Owned(match self {
            Value::List(list) => return Some(Cow::Borrowed(&list.items)),
            Value::Known(data) => crate::ansible::python::iterate(data).ok()?.into_iter().map(Item::one).collect(),
            Value::Sym(sym) if !self.is_map() => sym.summaries(),
            _ => self.pairs()?.into_iter().map(|(key, _)| key).collect(),
        }))
    }

    /// The keys of a map with their values.
    pub fn pairs(&self) -> Option<Vec<(Item, Value)>> {
        let map = self.to_map()?.spelled_out();
        let known =
            map.entries.into_iter().map(|(key, entry)| (Item { when: entry.when, ..Item::one(key) }, entry.value));
        let others = map.rest.iter().flat_map(|rest| {
            rest.summaries().into_iter().map(|key| {
                let value = rest.under(key.value.clone());
                (key, value)
            })
        });
        Some(known.chain(others).collect())
    }

    pub fn to_map(&self) -> Option<Map> {
        match self {
            Value::Map(map) => Some(Map::clone(map)),
            Value::Known(Data::Dict(dict)) => {
                let entries = dict
                    .iter()
                    .map(|(key, value)| (key.clone(), Entry { when: Cond::TRUE, value: value.clone().into() }));
                Some(Map { entries: entries.collect(), ..Map::default() })
            }
            Value::Sym(sym) if matches!(sym.shape, Shape::Map { .. } | Shape::Any) => Some(Map::over(sym.clone())),
            _ => None,
        }
    }

    /// The data of a value that is known, though kept apart to remember which task it came from.
    pub fn to_data(&self) -> Option<Data> {
        match self {
            Value::Known(data) => Some(data.clone()),
            Value::List(list) if list.traits == Traits::NONE => {
                Some(Data::list(list.items.iter().filter_map(|item| item.value.to_data())))
            }
            Value::Map(map) if map.traits == Traits::NONE => Some(Data::dict(
                map.entries.iter().filter_map(|(key, entry)| Some((key.clone(), entry.value.to_data()?))),
            )),
            _ => None,
        }
    }

    pub fn length(&self) -> Value {
        match self {
            Value::List(list) if list.items.iter().all(Item::is_certain) => Data::Int(list.items.len() as i64).into(),
            Value::Map(map) if map.rest.is_none() && map.entries.values().all(|entry| entry.when.is_true()) => {
                Data::Int(map.entries.len() as i64).into()
            }
            _ => Sym::apply(Op::Length, vec![self.clone()], &shapes::INT).into(),
        }
    }

    /// The condition under which it has `count` items or more, where that can be stated exactly.
    pub fn has_at_least(&self, count: i64) -> Option<Cond> {
        match self {
            _ if count <= 0 => return Some(Cond::TRUE),
            Value::Sym(sym) => return (count == 1).then(|| sym.truth()),
            _ => {}
        }
        let items = self.items()?;
        let certain = items.iter().filter(|item| item.when.is_true()).count() as i64;
        if count <= certain {
            return Some(Cond::TRUE);
        }
        let wanted = count - certain;
        if wanted > MOST_COUNTED || (count > 1 && items.iter().any(|item| item.many)) {
            return None;
        }
        let mut at_least = vec![Cond::FALSE; wanted as usize + 1];
        at_least[0] = Cond::TRUE;
        for item in items.iter().filter(|item| !item.when.is_true()) {
            for number in (1..at_least.len()).rev() {
                at_least[number] = at_least[number] | (at_least[number - 1] & item.when);
            }
        }
        at_least.pop()
    }
}

/// The unknown keys of two maps together.
fn both(first: &Sym, second: &Sym) -> Sym {
    if first.op == Op::Entries && second.op == Op::Entries && first.args.len() + second.args.len() <= MOST_VALUES {
        let values = first.args.iter().chain(second.args.iter().filter(|value| !first.args.contains(value)));
        return Sym::intern(Op::Entries, values.cloned().collect(), &shapes::MAP, Traits::OPAQUE);
    }
    Sym::opaque_call("combine", vec![first.clone().into(), second.clone().into()], &shapes::MAP)
}

fn guard(when: Cond) -> Traits {
    if when.is_true() { Traits::NONE } else { when.traits() | Traits::GUARDED }
}

/// `under | combine(over)`.
pub fn combine(under: &Value, over: &Value, recursive: bool) -> Value {
    if under.is_choice() {
        return Value::choice(under.arms().iter().map(|(when, arm)| (*when, combine(arm, over, recursive))).collect());
    }
    if over.is_choice() {
        return Value::choice(over.arms().iter().map(|(when, arm)| (*when, combine(under, arm, recursive))).collect());
    }
    let unknown = |value: &Value| Map::over(Sym::opaque_call("dict", vec![value.clone()], &shapes::MAP));
    let mut merged = under.to_map().unwrap_or_else(|| unknown(under));
    let over = over.to_map().unwrap_or_else(|| unknown(over)).spelled_out();
    if let Some(rest) = over.rest {
        merged = merged.spelled_out();
        // Going through the result meets `rest`'s own items anyway, so only a read by key need allow for it.
        let is_unlisted = rest.shape.keys().is_empty();
        merged.overridden |= is_unlisted;
        for (key, entry) in merged.entries.iter_mut().filter(|_| !is_unlisted) {
            let theirs = rest.key(key);
            *entry = Entry {
                when: entry.when | theirs.when,
                value: Value::pick(theirs.when, theirs.value, entry.value.clone()),
            };
        }
        merged.rest = Some(match merged.rest {
            Some(own) => both(&own, &rest),
            None => rest,
        });
    }
    for (key, Entry { when, value }) in over.entries {
        let value = match merged.entries.get(&key).filter(|old| recursive && old.value.is_map() && value.is_map()) {
            Some(old) => Value::pick(old.when, combine(&old.value, &value, true), value),
            None => value,
        };
        merged.set_when(key, when, value);
    }
    merged.finish()
}

//! Finding a known key or index in a value that is not a choice.

use playproof_graph::{Data, Name, inventory::HostId};

use super::{Cond, Doubt, Item, Op, Sym, Traits, Value, shapes};
use crate::ansible::{
    python,
    tables::{Key, Presence, Shape},
};

/// The result of looking for a name, key or index.
#[derive(Clone, PartialEq)]
pub struct Found {
    pub when: Cond,
    /// Meaningful only under `when`.
    pub value: Value,
    /// Why its absence would be a guess rather than a fault.
    pub doubt: Option<Doubt>,
}

impl Found {
    pub const ABSENT: Found = Found { when: Cond::FALSE, value: Value::NONE, doubt: None };

    pub fn certain(value: impl Into<Value>) -> Found {
        Found { when: Cond::TRUE, value: value.into(), doubt: None }
    }

    /// The same as `host` has it.
    pub fn localize(&self, host: HostId) -> Found {
        Found { when: self.when.localize(host), value: self.value.localize(host), doubt: self.doubt }
    }

    /// This where it is present, and `other` elsewhere.
    pub fn or(self, other: Found) -> Found {
        if self.when.is_false() {
            return Found { doubt: self.doubt.or(other.doubt), ..other };
        }
        let value = if other.when.is_false() { self.value } else { Value::pick(self.when, self.value, other.value) };
        Found { when: self.when | other.when, value, doubt: self.doubt.or(other.doubt) }
    }
}

impl Key {
    pub fn is_certain(&self) -> bool {
        self.presence == Presence::Always
    }
}

impl Value {
    pub fn key(&self, key: &Data) -> Found {
        match (self, key) {
            (Value::Known(data), _) => python::item(data, key).map_or(Found::ABSENT, Found::certain),
            (Value::Map(map), _) => {
                let own = map.entries.get(key).map(|entry| Found {
                    when: entry.when,
                    value: entry.value.clone(),
                    doubt: None,
                });
                match (own.unwrap_or(Found::ABSENT), &map.rest) {
                    (own, Some(rest)) if map.overridden => rest.key(key).or(own),
                    // Only the executor sets these in a result, however open the module's own part is.
                    (own, _)
                        if map.origin.is_some() && matches!(key.as_str(), Some("skipped" | "failed" | "changed")) =>
                    {
                        own
                    }
                    // Which keys a module returns beyond its table is our ignorance, not the run's choice.
                    (own, Some(rest))
                        if own.when.is_false()
                            && map.origin.is_some()
                            && key.as_str().is_some_and(|key| rest.shape.key(key).is_none()) =>
                    {
                        let found = rest.key(key);
                        let args = vec![rest.clone().into(), key.clone().into()];
                        let returned = || Sym::opaque_call("returns", args, &shapes::BOOL).truth();
                        Found { when: if found.when.is_false() { Cond::FALSE } else { returned() }, ..found }
                    }
                    (own, Some(rest)) if !own.when.is_true() => own.or(rest.key(key)),
                    (own, _) => own,
                }
            }
            (_, Data::Bool(flag)) if self.is_list() => self.key(&Data::Int((*flag).into())),
            (Value::List(list), Data::Int(index)) if *index >= 0 => self.nth(list.items.iter(), *index),
            (Value::List(list), Data::Int(index)) => self.nth(list.items.iter().rev(), -(*index + 1)),
            (Value::Sym(sym), _) => sym.key(key),
            _ => Found::ABSENT,
        }
    }

    /// Whether it is a map that lists this key, under some condition.
    pub fn has_entry(&self, key: &str) -> bool {
        match self {
            Value::Map(map) => map.entries.contains_key(&Data::from(key)),
            other => other.as_known().is_some_and(|data| data.get(key).is_some()),
        }
    }

    fn nth<'a>(&self, items: impl Iterator<Item = &'a Item> + Clone, index: i64) -> Found {
        if let Some(item) = items.clone().take_while(|item| item.is_certain()).nth(index as usize) {
            return Found::certain(item.value.clone());
        }
        let doubt = items.clone().any(|item| item.many).then_some(Doubt::UnknownLength);
        let when = !Sym::apply(Op::Length, vec![self.clone()], &shapes::INT).below(index.saturating_add(1));
        if self.has_at_least(index.saturating_add(1)).is_none() || index > 64 {
            let items = Vec::from_iter(items);
            let first = match items[..] {
                [one, other] if one.many && other.many => Some(&other.value),
                _ => items.first().map(|first| &first.value).filter(|first| items.iter().all(|it| it.value == **first)),
            };
            return Found {
                when,
                value: first.cloned().unwrap_or_else(Value::opaque),
                doubt: Some(Doubt::UnknownLength),
            };
        }
        // `before[n]`: exactly `n` of the items so far are present.
        let mut before = vec![Cond::FALSE; index as usize + 1];
        before[0] = Cond::TRUE;
        let mut arms = Vec::new();
        for item in items.clone() {
            arms.push((before[index as usize] & item.when, item.value.clone()));
            for count in (0..before.len()).rev() {
                before[count] =
                    item.when.pick(count.checked_sub(1).map_or(Cond::FALSE, |less| before[less]), before[count]);
            }
        }
        Found { when, value: self.in_any_order(Value::choice(arms), items.filter(|item| item.many), index), doubt }
    }

    /// `value` is the item at `index` if the list is in order. Any of `unplaced` may be there instead, as after `sort`.
    fn in_any_order<'a>(&self, value: Value, unplaced: impl Iterator<Item = &'a Item>, index: i64) -> Value {
        const MOST_UNPLACED: usize = 12;
        let unplaced = Vec::from_iter(unplaced);
        let are_summaries = |[a, b]: [&Item; 2]| a.when != b.when && (a.when.implies(b.when) || b.when.implies(a.when));
        match unplaced[..] {
            [one, other] if are_summaries([one, other]) => value,
            _ if unplaced.iter().all(|item| item.value == unplaced[0].value) => value,
            _ if unplaced.len() > MOST_UNPLACED => Value::opaque(),
            _ => unplaced.iter().fold(value, |others, item| {
                let which = vec![self.clone(), Data::Int(index).into(), item.value.clone(), unplaced[0].value.clone()];
                let is_there = Sym::intern(Op::Key, which, &shapes::BOOL, Traits::OPAQUE).truth();
                Value::pick(item.when & is_there, item.value.clone(), others)
            }),
        }
    }
}

impl Sym {
    pub fn key(&self, key: &Data) -> Found {
        let listed = match self.shape {
            Shape::Map { keys, .. } => keys.iter().find(|listed| Some(listed.name.as_str()) == key.as_str()),
            _ => None,
        };
        let guess = |when: Cond, value: Value| {
            let doubt = if self.traits.has(Traits::OPAQUE) { Doubt::OpaqueValue } else { Doubt::OpenShape };
            Found { when, value, doubt: Some(doubt) }
        };
        match (self.shape, listed, key) {
            (_, Some(listed), _) => {
                let value = self.listed_value(listed);
                let sibling =
                    |name: Name| self.key(&name.as_str().into()).value.as_sym().map_or(Cond::TRUE, Sym::truth);
                match listed.presence {
                    Presence::Always => Found::certain(value),
                    Presence::When(name) => Found { when: sibling(name), value, doubt: None },
                    Presence::Maybe => guess(self.has(key.clone().into()), value),
                    Presence::MaybeWhen(name) => guess(sibling(name) & self.has(key.clone().into()), value),
                }
            }
            (Shape::List { .. } | Shape::Str, _, Data::Int(index)) => {
                let needed = if *index < 0 { index.saturating_neg() } else { index.saturating_add(1) };
                let when = !Sym::apply(Op::Length, vec![self.clone().into()], &shapes::INT).below(needed);
                Found { when, value: self.under(key.clone().into()), doubt: Some(Doubt::UnknownLength) }
            }
            (Shape::Any, _, Data::Int(0 | -1)) => guess(self.truth(), self.under(key.clone().into())),
            // Before 2.19, text that looks like a dict becomes one.
            (Shape::Any | Shape::Str | Shape::Map { rest: Some(_), .. }, ..) => {
                guess(self.has(key.clone().into()), self.under(key.clone().into()))
            }
            _ => Found::ABSENT,
        }
    }

    /// Whether `key in self`.
    pub fn has(&self, key: Value) -> Cond {
        let is_own = |key: &Sym| key.op == Op::Element && key.args[0].as_sym() == Some(self);
        if matches!(self.shape, Shape::Map { .. }) && key.as_sym().is_some_and(is_own) {
            return self.truth();
        }
        self.truth() & Sym::apply(Op::Has, vec![self.clone().into(), key], &shapes::BOOL).truth()
    }

    /// The value under a key that the shape does not list, supposing there is one.
    pub fn under(&self, key: Value) -> Value {
        if self.op == Op::Entries {
            let (mut arms, mut left) = (Vec::new(), Cond::TRUE);
            for (index, value) in self.args.iter().enumerate() {
                let which = vec![self.clone().into(), key.clone(), Data::Int(index as i64).into()];
                let is_last = index + 1 == self.args.len();
                let is_it = if is_last { Cond::TRUE } else { Sym::apply(Op::Key, which, &shapes::BOOL).truth() };
                arms.push((left & is_it, value.clone()));
                left &= !is_it;
            }
            return Value::choice(arms);
        }
        let shape = match self.shape {
            Shape::List { item, .. } | Shape::Map { rest: Some(item), .. } => item,
            _ => &shapes::ANY,
        };
        Value::shaped(Sym::apply(Op::Key, vec![self.clone().into(), key], shape))
    }

    /// The items that stand for all those of this list, or for all the keys of this map. There are two, since the items
    /// can differ from each other: one may pass a test that another fails.
    pub fn summaries(&self) -> Vec<Item> {
        let first = self.summary();
        let (Value::Sym(item), false) = (&first.value, self.traits.has(Traits::OPAQUE)) else { return vec![first] };
        let other = Sym::apply(Op::Element, vec![self.clone().into(), Data::Int(1).into()], item.shape);
        let second = Item { when: !self.clone().count().below(2), value: other.into(), many: true };
        vec![first, second]
    }

    /// One item that stands for all those of this list, or for all the keys of this map.
    pub fn summary(&self) -> Item {
        let shape = match self.shape {
            Shape::List { item, .. } => item,
            Shape::Map { .. } | Shape::Str => &shapes::STR,
            _ => &shapes::ANY,
        };
        Item {
            when: self.truth(),
            value: Value::shaped(Sym::apply(Op::Element, vec![self.clone().into()], shape)),
            many: true,
        }
    }

    /// Results repeat some of what they hold: `stdout_lines` is `stdout` split, and `matched` counts `files`.
    fn listed_value(&self, key: &Key) -> Value {
        let sibling =
            |name: &str| Some(self.key(&name.into())).filter(|found| found.when.is_true()).map(|found| found.value);
        let derived = match key.shape {
            Shape::List { .. } => key.name.strip_suffix("_lines").and_then(sibling).map(|text| (Op::Lines, text)),
            Shape::Int if key.name == "matched" => sibling("files").map(|files| (Op::Length, files)),
            _ => None,
        };
        match derived {
            Some((op, source @ Value::Sym(_))) => Sym::apply(op, vec![source], key.shape).into(),
            _ => Value::shaped(Sym::apply(Op::Key, vec![self.clone().into(), Value::text(&key.name)], key.shape)),
        }
    }
}

//! `set_fact`, `add_host` and `group_by`.

use playproof_graph::Data;

use super::{Effect, Execution, Store};
use crate::{
    ansible::{Dialect, Level, Settings, python},
    domain::{BlindSpot, Cond, Given, Item, Map, Mark, Marked, Names, OMIT, Unchecked, Value},
    state::Slot,
    template::{Arguments, makes_text},
};

impl Execution<'_, '_> {
    pub(super) fn set_fact(&mut self, arguments: &Arguments) -> Value {
        let cacheable = arguments.named("cacheable").map_or(Cond::FALSE, |flag| self.eval.as_switch(flag.clone()));
        let (Settings { dialect, config, .. }, mut set) = (self.eval.settings, Map::default());
        for (name, value) in arguments.named.iter().filter(|(name, _)| *name != "cacheable") {
            if name.is_empty() {
                self.set_unknown_names(&Value::opaque());
                continue;
            }
            let (spelled, mark) = self.marks_of(name);
            self.made_name(spelled);
            let (retypes, repeats) = (!dialect.keeps_types() && !config.jinja2_native, self.repeats);
            let omitted = value.omitted();
            let value = without_omitted(&value.clone().given(!omitted), *dialect).map_arms(|arm| {
                match arm.as_str().filter(|text| retypes && text.len() < 6) {
                    Some(text) if ["true", "yes"].contains(&text.to_lowercase().as_str()) => Cond::TRUE.into(),
                    Some(text) if ["false", "no"].contains(&text.to_lowercase().as_str()) => Cond::FALSE.into(),
                    // A list built up over an unknown number of items has an unknown length.
                    _ if repeats && arm.is_list() && arm.as_sym().is_none() => {
                        let mut items = arm.items().unwrap_or_default().into_owned();
                        items.last_mut().into_iter().for_each(|last| last.many = true);
                        Value::list(items)
                    }
                    _ => arm.clone(),
                }
            });
            let value =
                self.task.arg(name).map_or(value.clone(), |written| self.eval.with_written_braces(written, value));
            let when = self.eval.path() & !omitted;
            let slot = Slot {
                when: if repeats { when.for_some_item() } else { when },
                mark: mark | self.eval.env.mark_of_task(),
                is_made: self.task.arg(name).is_some_and(makes_text),
                ..self.slot(value.clone())
            };
            self.write_slot(Store::Set, *name, slot.clone());
            if !cacheable.is_false() {
                self.write_slot(Store::Facts, *name, Slot { when: slot.when & cacheable, ..slot });
            }
            if self.task.register.is_some() {
                set.set_when(name.as_str(), !omitted, value);
            }
        }
        set.finish()
    }

    /// A `set_fact` sets a name of which only this much is known.
    pub(super) fn set_unknown_names(&mut self, name: &Value) {
        for (when, name) in name.as_written().arms().iter() {
            let names =
                name.as_str().map_or_else(|| Names::spelled_by(name), |name| Names::Listed([name.into()].into()));
            let spot = BlindSpot::new(Unchecked::ComputedName, self.task.span).replacing(Level::SetFact, names);
            self.eval.under(*when, |eval| eval.give_up(spot));
        }
    }

    pub(super) fn add_host(&mut self, arguments: &Arguments) {
        const NAME: [&str; 3] = ["name", "hostname", "host"];
        const GROUPS: [&str; 3] = ["groupname", "groups", "group"];
        let [name, listed] = [NAME, GROUPS].map(|names| self.argument(arguments, &names));
        let name = name.unwrap_or(Marked::public(Value::opaque())).map(|value| value.as_written());
        let (mut groups, mark) = (Vec::new(), listed.as_ref().map_or(Mark::PUBLIC, |listed| listed.mark));
        for group in
            self.eval.flatten(Vec::from_iter(listed.map(|listed| Item::one(listed.value.as_written()))), 1, true)
        {
            for (when, name) in group.value.arms().iter() {
                let names = name.as_str().map_or(vec![name.clone()], |names| {
                    names.split(',').map(|name| Value::text(name.trim())).collect()
                });
                groups.extend(names.into_iter().map(|value| Item { when: group.when & *when, value, many: false }));
            }
        }
        let others = arguments
            .named
            .iter()
            .filter(|(name, _)| !NAME.contains(&name.as_str()) && !GROUPS.contains(&name.as_str()));
        let mut vars = Vec::new();
        for (name, value) in others {
            let (spelled, mark) = self.marks_of(name);
            if name.is_empty() {
                self.eval.give_up(
                    BlindSpot::new(Unchecked::UnknownDelegate, self.task.span).replacing(Level::HostVar, Names::Any),
                );
            }
            self.made_name(spelled);
            let (when, mark) = (self.eval.path() & !value.omitted(), mark | self.eval.env.mark_of_task());
            vars.push((*name, Slot { when, mark, ..self.slot(value.clone()) }));
        }
        let port = name.value.as_str().and_then(|name| name.split_once(':')?.1.parse().ok());
        vars.extend(port.map(|port| ("ansible_ssh_port".into(), self.slot(Data::Int(port).into()))));
        for (when, spelled) in name.value.arms().iter() {
            self.effects.push(Effect::AddHost {
                when: self.eval.path() & *when,
                name: Marked { value: spelled.clone(), mark: name.mark },
                groups: Marked { value: groups.clone(), mark },
                vars: vars.clone(),
            });
        }
    }

    pub(super) fn group_by(&mut self, arguments: &Arguments) {
        let (mut parents, listed) =
            (Vec::new(), self.argument(arguments, &["parents"]).unwrap_or(Marked::public(Value::NONE)));
        for parent in self.eval.flatten(vec![Item::one(listed.value.as_written())], 1, true) {
            match self.text(Some(&parent.value)) {
                Given::Known(name) => parents.push(Marked { value: name.replace(' ', "-").into(), mark: listed.mark }),
                _ => self
                    .eval
                    .give_up(BlindSpot::of_keyword("parents", self.task.span).replacing(Level::GroupVar, Names::Any)),
            }
        }
        let space = if self.eval.settings.dialect.group_by_replaces_spaces() { "-" } else { " " };
        let key = self.argument(arguments, &["key"]).unwrap_or(Marked::public(Value::opaque()));
        for (when, name) in key.value.as_written().arms().iter() {
            let name = self.eval.settle(name);
            let value =
                name.as_known().map_or(name.clone(), |name| Value::text(&python::to_str(name).replace(' ', space)));
            let name = Marked { value, mark: key.mark };
            self.effects.push(Effect::GroupBy { when: self.eval.path() & *when, name, parents: parents.clone() });
        }
    }
}

/// `omit` takes a key out of the dicts inside an argument too, and from 2.19 an item out of its lists.
pub(super) fn without_omitted(value: &Value, dialect: Dialect) -> Value {
    if !holds_omit(value) {
        return value.clone();
    }
    value.map_arms(|arm| {
        if let Some(mut map) = arm.to_map().filter(|_| arm.as_sym().is_none()) {
            map.entries.retain(|_, entry| {
                let omitted = entry.value.omitted();
                entry.when &= !omitted;
                entry.value = without_omitted(&entry.value.clone().given(!omitted), dialect);
                !entry.when.is_false()
            });
            return map.finish();
        }
        let Some(items) = arm.items().filter(|_| arm.is_list() && arm.as_sym().is_none()) else { return arm.clone() };
        let kept = items.iter().map(|item| {
            let omitted = item.value.omitted() & dialect.keeps_types().into();
            Item {
                when: item.when & !omitted,
                ..item.with(without_omitted(&item.value.clone().given(!omitted), dialect))
            }
        });
        Value::list(kept.filter(|item| !item.when.is_false()))
    })
}

fn holds_omit(value: &Value) -> bool {
    fn is_in(data: &Data) -> bool {
        match data {
            Data::List(items) | Data::Tuple(items) => items.iter().any(is_in),
            Data::Dict(entries) => entries.values().any(is_in),
            _ => data.as_str() == Some(OMIT),
        }
    }
    match value {
        Value::Known(data) => is_in(data),
        Value::List(list) => list.items.iter().any(|item| holds_omit(&item.value)),
        Value::Map(map) => map.entries.values().any(|entry| holds_omit(&entry.value)),
        Value::Choice(choice) => choice.arms.iter().any(|(_, arm)| holds_omit(arm)),
        _ => false,
    }
}

//! `set_fact`, `add_host` and `group_by`.

use playproof_graph::{
    Data, Name,
    lazy::{Lazy, LazyKind},
};

use super::{Effect, Execution, Store};
use crate::{
    eval::{Arguments, is_omit},
    logic::Cond,
    state::Slot,
    value::{Item, Map, Value},
};

impl Execution<'_, '_> {
    pub(super) fn set_fact(&mut self, arguments: &Arguments) -> Value {
        let cacheable = arguments.named("cacheable").map_or(Cond::FALSE, |flag| self.eval.as_switch(flag.clone()));
        let (world, mut set) = (self.eval.world, Map::default());
        for (name, value) in arguments.named.iter().filter(|(name, _)| *name != "cacheable") {
            if name.is_empty() {
                self.blind("a `set_fact` computes a name that only the run knows");
                continue;
            }
            self.mask(Some(name));
            let (retypes, repeats) = (!world.dialect.strict() && !world.config.jinja2_native, self.repeats);
            let omitted = is_omit(value);
            let is_written_out = matches!(self.task.arg(name), Some(Lazy { kind: LazyKind::Map(_), .. }));
            let value = &if is_written_out { without_omitted(value) } else { value.clone() };
            let value = value.clone().given(!omitted).map_arms(|arm| {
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
            self.write(Store::Set, *name, !omitted, value.clone());
            if !cacheable.is_false() {
                self.write(Store::Facts, *name, cacheable & !omitted, value.clone());
            }
            if self.task.register.is_some() {
                set.set_when(name.as_str(), !omitted, value);
            }
        }
        set.finish()
    }

    pub(super) fn add_host(&mut self, arguments: &Arguments) {
        const NAME: [&str; 3] = ["name", "hostname", "host"];
        const GROUPS: [&str; 3] = ["groupname", "groups", "group"];
        let given = |names: [&str; 3]| names.iter().find_map(|name| arguments.named(name)).cloned();
        let mut groups = Vec::new();
        for group in self.eval.flatten(Vec::from_iter(given(GROUPS).map(Item::one)), 1, true) {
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
        let mut vars: Vec<(Name, Slot)> = others
            .map(|(name, value)| (*name, Slot { when: self.eval.path & !is_omit(value), ..self.slot(value.clone()) }))
            .collect();
        let port = given(NAME).and_then(|name| name.as_str()?.split_once(':')?.1.parse().ok());
        vars.extend(port.map(|port| ("ansible_ssh_port".into(), self.slot(Data::Int(port).into()))));
        groups.iter().for_each(|group| self.mask(group.value.as_str()));
        vars.iter().for_each(|(name, _)| self.mask(Some(name)));
        for (when, name) in given(NAME).unwrap_or_else(Value::opaque).arms().iter() {
            self.mask(name.as_str());
            self.effects.push(Effect::AddHost {
                when: self.eval.path & *when,
                name: name.clone(),
                groups: groups.clone(),
                vars: vars.clone(),
            });
        }
    }

    pub(super) fn group_by(&mut self, arguments: &Arguments) {
        let parents = self.eval.flatten(Vec::from_iter(arguments.named("parents").cloned().map(Item::one)), 1, true);
        let parents: Vec<Name> = parents
            .iter()
            .filter_map(|parent| self.eval.settle(&parent.value).as_str().map(|name| name.replace(' ', "-").into()))
            .collect();
        parents.iter().for_each(|parent| self.mask(Some(parent)));
        let space = if self.eval.world.dialect.group_by_replaces_spaces() { "-" } else { " " };
        for (when, name) in arguments.named("key").cloned().unwrap_or_else(Value::opaque).arms().iter() {
            let name = self.eval.settle(name);
            let name = name
                .as_known()
                .map_or(name.clone(), |name| Value::text(&crate::ansible::python::to_str(name).replace(' ', space)));
            self.mask(name.as_str());
            self.effects.push(Effect::GroupBy { when: self.eval.path & *when, name, parents: parents.clone() });
        }
    }
}

/// `omit` takes a key out of the dicts inside an argument too.
fn without_omitted(value: &Value) -> Value {
    let Some(mut map) = value.to_map().filter(|_| value.as_sym().is_none()) else { return value.clone() };
    map.entries.retain(|_, entry| {
        let omitted = is_omit(&entry.value);
        entry.when &= !omitted;
        entry.value = without_omitted(&entry.value.clone().given(!omitted));
        !entry.when.is_false()
    });
    map.finish()
}

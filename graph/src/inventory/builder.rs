//! What every kind of source does to an inventory: add hosts and groups, and set their variables.

use std::sync::Arc;

use super::{GroupId, Inventory, address, safe_group_name};
use crate::{
    Data, Name, Problem, Span,
    config::Config,
    lazy::{Lazy, LazyKind, Var, Vars},
};

pub(super) struct Builder<'a> {
    pub inventory: Inventory,
    pub config: &'a Config,
    /// The file being read.
    pub source: Option<Name>,
    /// Whether its values are never to be shown.
    pub secret: bool,
    range_budget: usize,
}

impl<'a> Builder<'a> {
    pub fn new(config: &'a Config) -> Self {
        let inventory = Inventory::default();
        Builder { inventory, config, source: None, secret: false, range_budget: address::MAX_RANGE_HOSTS }
    }

    pub fn group_name(&self, written: &str) -> Name {
        if self.config.transform_group_chars { safe_group_name(written).into() } else { written.into() }
    }

    pub fn group(&mut self, written: &str) -> GroupId {
        self.inventory.add_group(self.group_name(written))
    }

    pub fn child(&mut self, parent: GroupId, child: GroupId, span: Span) -> Result<(), Problem> {
        if self.inventory.add_child(parent, child) {
            return Ok(());
        }
        Err(Problem::new(span, format!("the group `{}` would contain itself", self.inventory.group_name(child))))
    }

    /// Adds the hosts that a name with ranges and a port stands for.
    pub fn hosts(&mut self, written: &str, span: Span, group: GroupId, vars: Vars) -> Result<(), Problem> {
        if written.is_empty() {
            return Err(Problem::new(span, "a host's name is empty"));
        }
        let (name, port) = written.contains(':').then(|| address::parse(written)).flatten().unwrap_or((written, None));
        let (port, vars) = (port.map(|port| (port, span)), self.shared(vars));
        if !name.contains('[') {
            self.host(name, port, group, &vars);
            return Ok(());
        }
        for name in address::expand(name, &mut self.range_budget).map_err(|message| Problem::new(span, message))? {
            self.host(&name, port, group, &vars);
        }
        Ok(())
    }

    /// Only a host's first mention can give it a port.
    pub fn host(&mut self, name: &str, port: Option<(i64, Span)>, group: GroupId, vars: &Arc<Vars>) {
        let (name, known) = (Name::from(name), self.inventory.hosts.len());
        let id = self.inventory.add_host(name);
        self.inventory.add_member(group, id);
        let host = &mut self.inventory.hosts[id];
        if id == known {
            host.source = self.source;
            if let Some((port, span)) = port.filter(|&(port, _)| port != 0) {
                let var = Var { span, value: Lazy::constant(span, Data::Int(port)), secret: self.secret };
                Arc::make_mut(&mut host.vars).entries.insert("ansible_port".into(), var);
            }
        }
        // Ansible sets variables by name, and a group of that name comes first.
        let target = self.inventory.groups.get_mut(&name).map_or(&mut host.vars, |group| &mut group.vars);
        update(target, vars, self.config.merge_hashes);
    }

    pub fn group_vars(&mut self, group: GroupId, mut vars: Vars) -> Result<(), Problem> {
        if let Some(Var { value, .. }) = vars.entries.shift_remove(&Name::from("ansible_group_priority")) {
            let priority = value.as_const().and_then(|data| match data {
                Data::Str(text) => text.trim().parse().ok(),
                number => Some(number.as_float()? as i64),
            });
            self.inventory.groups[group].priority =
                priority.ok_or_else(|| Problem::new(value.span, "`ansible_group_priority` must be a number"))?;
        }
        let vars = self.shared(vars);
        update(&mut self.inventory.groups[group].vars, &vars, self.config.merge_hashes);
        Ok(())
    }

    pub fn shared(&self, mut vars: Vars) -> Arc<Vars> {
        vars.entries.values_mut().for_each(|var| var.secret = self.secret);
        Arc::new(vars)
    }
}

fn update(target: &mut Arc<Vars>, vars: &Arc<Vars>, merge_hashes: bool) {
    if target.entries.is_empty() {
        return *target = Arc::clone(vars);
    }
    for (&name, var) in &vars.entries {
        let entries = &mut Arc::make_mut(target).entries;
        let var = match entries.get(&name) {
            Some(old) if merge_hashes => {
                Var { span: var.span, value: merged(&old.value, &var.value), secret: old.secret || var.secret }
            }
            _ => var.clone(),
        };
        entries.insert(name, var);
    }
}

fn merged(old: &Lazy, new: &Lazy) -> Lazy {
    let (Some(mut entries), Some(added)) = (entries_of(old), entries_of(new)) else { return new.clone() };
    for (key, value) in added {
        match entries.iter_mut().find(|(known, _)| key.as_const().is_some() && known.as_const() == key.as_const()) {
            Some((_, known)) => *known = merged(known, &value),
            None => entries.push((key, value)),
        }
    }
    Lazy { span: new.span, kind: LazyKind::Map(entries.into()) }
}

fn entries_of(value: &Lazy) -> Option<Vec<(Lazy, Lazy)>> {
    let constant = |data: &Data| Lazy::constant(value.span, data.clone());
    match &value.kind {
        LazyKind::Map(entries) => Some(entries.to_vec()),
        LazyKind::Const(Data::Dict(dict)) => {
            Some(dict.iter().map(|(key, value)| (constant(key), constant(value))).collect())
        }
        _ => None,
    }
}

//! Keeps lanes in step with the inventory: who is in which group, and which variables follow from that.

use std::{
    hash::{Hash, Hasher},
    path::PathBuf,
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{
    Data, Name, Problem,
    inventory::{self, GroupId, HostId},
    lazy::{LazyKind, Vars},
};
use rustc_hash::{FxHashMap, FxHasher};

use super::{Lane, LaneId, Lanes, World, partition};
use crate::{
    logic::{Cond, Sym, Traits, shapes},
    value::{Item, Map, Value},
};

impl World<'_> {
    /// Gives every host its variables and a lane, after the inventory or the playbook's folder has changed.
    /// Returns what is wrong in the vars files.
    pub fn regroup(&mut self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let folders = self.vars_dirs("host_vars");
        self.host_vars = (0..self.inventory.hosts.len())
            .map(|host| {
                let mut layers = vec![self.inventory.hosts[host].vars.clone()];
                for dir in &folders {
                    layers.extend(self.vars_beside(dir, "host_vars", self.inventory.host_name(host), &mut problems));
                }
                layers
            })
            .collect();
        let signatures: Vec<u64> = (0..self.host_vars.len()).map(|host| self.signature(host)).collect();
        for id in self.lanes.iter().map(|lane| lane.id).collect::<Vec<_>>() {
            self.lanes.split_by(id, |host| signatures[host]);
        }
        let new: Vec<HostId> = (self.lanes.hosts()..signatures.len()).collect();
        for hosts in partition(&new, |host| signatures[host]) {
            self.lanes.add(hosts);
        }
        let (folders, mut loaded) = (self.vars_dirs("group_vars"), FxHashMap::default());
        for id in self.lanes.iter().map(|lane| lane.id).collect::<Vec<_>>() {
            self.lanes[id].kind.columns.borrow_mut().retain(|(_, layer), _| *layer == usize::MAX);
            self.load_groups(id, &folders, &mut loaded, &mut problems);
        }
        self.host_lists.get_mut().clear();
        self.lanes[Lanes::HOSTLESS].answers.get_mut().clear();
        problems
    }

    /// The condition under which `host` is in `group`, given that the inventory lists it there.
    pub fn membership(&self, host: HostId, group: GroupId) -> Cond {
        let lane = self.lanes.of(host);
        if lane.joined.is_empty() {
            return Cond::TRUE;
        }
        lane.groups.iter().find(|(other, _)| *other == group).map_or(Cond::FALSE, |(_, when)| when.localize(host))
    }

    /// The hosts that a pattern matches, each with the condition under which it does.
    pub fn select(&self, pattern: &str) -> Vec<(HostId, Cond)> {
        let hosts = self.inventory.select(pattern);
        if self.lanes.iter().all(|lane| lane.joined.is_empty()) {
            return hosts.into_iter().map(|host| (host, Cond::TRUE)).collect();
        }
        let terms = self.inventory.terms(pattern);
        let mut selected: indexmap::IndexMap<HostId, Cond> =
            hosts.into_iter().map(|host| (host, Cond::FALSE)).collect();
        for term in &terms {
            let by_name = |host| term.groups.is_empty() || term.text == self.inventory.host_name(host).as_str();
            let matches = |host| {
                if by_name(host) {
                    Cond::TRUE
                } else {
                    Cond::any(term.groups.iter().map(|&group| self.membership(host, group)))
                }
            };
            let matched: FxHashMap<HostId, Cond> = term.hosts.iter().map(|&host| (host, matches(host))).collect();
            match term.op {
                inventory::Op::Union => {
                    term.hosts.iter().for_each(|host| *selected.entry(*host).or_insert(Cond::FALSE) |= matched[host])
                }
                inventory::Op::Intersect => selected
                    .iter_mut()
                    .for_each(|(host, when)| *when &= matched.get(host).copied().unwrap_or(Cond::FALSE)),
                inventory::Op::Exclude => selected
                    .iter_mut()
                    .for_each(|(host, when)| *when &= !matched.get(host).copied().unwrap_or(Cond::FALSE)),
            }
        }
        selected.into_iter().filter(|(_, when)| !when.is_false()).collect()
    }

    /// The value of `groups`.
    pub fn groups(&self) -> Value {
        self.host_list("groups", || {
            let mut groups = Map::default();
            for (group, name) in self.inventory.groups.keys().enumerate() {
                let members =
                    self.inventory.members(group).into_iter().map(|host| (host, self.membership(host, group)));
                let members = self.names(members);
                // A group that the run makes exists only once some host has joined it.
                let exists = if group < self.listed_groups { None } else { members.has_at_least(1) };
                groups.set_when(name.as_str(), exists.unwrap_or(Cond::TRUE), members);
            }
            if self.stand_in.is_some() || !self.nameless_groups.is_empty() {
                static GROUPS: crate::ansible::tables::Shape =
                    crate::ansible::tables::Shape::Map { keys: Vec::new(), rest: Some(&shapes::STR_LIST) };
                groups.rest = Some(Sym::named(None, "groups".into(), &GROUPS, Traits::OPAQUE));
            }
            groups.finish()
        })
    }

    pub fn host_list(&self, name: &'static str, compute: impl FnOnce() -> Value) -> Value {
        let cached = self.host_lists.borrow().get(name).cloned();
        cached.unwrap_or_else(|| {
            let value = compute();
            self.host_lists.borrow_mut().insert(name, value.clone());
            value
        })
    }

    /// A list of hosts' names. A stand-in is followed by however many hosts a real inventory would add.
    pub fn names(&self, hosts: impl Iterator<Item = (HostId, Cond)>) -> Value {
        let items = hosts.flat_map(|(host, when)| {
            let more = (self.stand_in == Some(host))
                .then(|| Sym::named(None, "hosts".into(), &shapes::STR_LIST, Traits::OPAQUE).summary());
            let many = self.nameless.iter().any(|&(_, other)| other == host);
            [Item { when, value: self.name_of(host).into(), many }].into_iter().chain(more)
        });
        Value::list(items)
    }

    pub fn name_of(&self, host: HostId) -> Data {
        let mut names = self.caches.host_names.borrow_mut();
        for missing in names.len()..=host {
            names.push(self.inventory.host_name(missing).as_str().into());
        }
        names[host].clone()
    }

    /// The folders that have a `group_vars` or `host_vars`, from low to high precedence.
    pub fn vars_dirs(&self, folder: &str) -> Vec<PathBuf> {
        let beside = (!self.inventory.dirs.ends_with(std::slice::from_ref(&self.search.playbook_dir)))
            .then_some(&self.search.playbook_dir);
        let dirs = self.inventory.dirs.iter().chain(beside);
        dirs.filter(|dir| self.reads_vars_files && !playproof_graph::fs::list(self.db, &dir.join(folder)).is_empty())
            .cloned()
            .collect()
    }

    fn vars_beside(
        &mut self,
        dir: &std::path::Path,
        folder: &str,
        name: Name,
        problems: &mut Vec<Problem>,
    ) -> Vec<Arc<Vars>> {
        let files = inventory::vars_beside(self.db, dir, folder, &name, &self.invocation.vault_passwords);
        for file in &files {
            problems.extend(file.problems.iter().cloned());
            self.loads(&file.vars);
        }
        files.iter().map(|file| file.vars.clone()).collect()
    }

    /// Equal for hosts that can share a lane: they differ only in the values of constants.
    fn signature(&self, host: HostId) -> u64 {
        let (mut hasher, entry) = (FxHasher::default(), &self.inventory.hosts[host]);
        let has_facts = self.invocation.facts.iter().any(|(name, _)| *name == self.inventory.host_name(host));
        let alone = !self.invocation.share_hosts || has_facts || self.nameless.iter().any(|&(_, other)| other == host);
        (&entry.groups, entry.implicit, entry.source, alone.then_some(host)).hash(&mut hasher);
        for (index, layer) in self.host_vars[host].iter().enumerate() {
            for (name, var) in &layer.entries {
                (index, name, var.secret).hash(&mut hasher);
                match var.value.kind {
                    LazyKind::Const(_) => {}
                    LazyKind::Vault(_) if self.invocation.vault_passwords.is_empty() => hasher.write_u8(1),
                    _ => var.value.span.hash(&mut hasher),
                }
            }
        }
        hasher.finish()
    }

    fn load_groups(
        &mut self,
        id: LaneId,
        folders: &[PathBuf],
        loaded: &mut FxHashMap<(usize, GroupId), Vec<Arc<Vars>>>,
        problems: &mut Vec<Problem>,
    ) {
        let groups = self.memberships(&self.lanes[id]);
        self.lanes[id].answers.get_mut().clear();
        // What the inventory sources say comes first, then the files for `all`, then those for the other groups.
        let mut layers =
            Vec::from_iter(groups.iter().map(|&(group, when)| (when, self.inventory.groups[group].vars.clone())));
        for tier in [&groups[..1], &groups[1..]] {
            for (index, dir) in folders.iter().enumerate() {
                for &(group, when) in tier {
                    let files = loaded.entry((index, group)).or_insert_with(|| {
                        self.vars_beside(dir, "group_vars", self.inventory.group_name(group), problems)
                    });
                    layers.extend(files.iter().map(|vars| (when, vars.clone())));
                }
            }
        }
        layers.retain(|(_, vars)| !vars.entries.is_empty());
        (self.lanes[id].groups, self.lanes[id].group_vars) = (Rc::new(groups), Rc::new(layers));
    }

    fn memberships(&self, lane: &Lane) -> Vec<(GroupId, Cond)> {
        let host = lane.hosts[0];
        let mut ancestry = self.inventory.ancestry(host);
        if ancestry.is_empty() {
            ancestry.push(0);
        }
        if lane.joined.is_empty() {
            return ancestry.into_iter().map(|group| (group, Cond::TRUE)).collect();
        }
        let mut when: FxHashMap<GroupId, Cond> = FxHashMap::default();
        for &direct in &self.inventory.hosts[host].groups {
            let joined = lane.joined.iter().find(|(group, _)| *group == direct).map_or(Cond::TRUE, |(_, when)| *when);
            let mut pending = vec![direct];
            while let Some(group) = pending.pop() {
                let known = when.entry(group).or_insert(Cond::FALSE);
                if !joined.implies(*known) {
                    *known |= joined;
                    pending.extend(&self.inventory.groups[group].parents);
                }
            }
        }
        ancestry
            .into_iter()
            .map(|group| (group, when.get(&group).copied().filter(|_| group != 0).unwrap_or(Cond::TRUE)))
            .collect()
    }
}

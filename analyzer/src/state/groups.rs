//! Keeps lanes in step with the inventory: who is in which group, and which variables follow from that.

use std::{
    hash::{Hash, Hasher},
    path::PathBuf,
    sync::Arc,
};

use playproof_graph::{
    Name, fs,
    inventory::{self, GroupId, HostId},
    lazy::{LazyKind, Vars},
    playbook::VarsFile,
};
use rustc_hash::{FxHashMap, FxHasher};
use std::path::Path;

use super::{Lane, LaneId, Layer, World, partition};
use crate::{
    ansible::tables::Shape,
    domain::{Cond, Item, Map, Mark, Sym, Traits, Value, shapes},
};

impl World<'_> {
    /// Gives every host its variables and a lane, after the inventory or the playbook's folder has changed.
    /// Returns the vars files that are faulty or locked, each with a lane that has it.
    pub fn regroup(&mut self) -> Vec<(LaneId, Arc<VarsFile>)> {
        self.hosts.inventory.reconcile();
        let mut unread = Vec::new();
        let folders = self.vars_dirs("host_vars");
        self.hosts.vars = (0..self.hosts.inventory.hosts.len())
            .map(|host| {
                let mut layers = vec![self.hosts.inventory.hosts[host].vars.clone()];
                for dir in &folders {
                    for file in self.vars_beside(dir, "host_vars", self.hosts.inventory.host_name(host)) {
                        layers.push(file.vars.clone());
                        unread.extend(is_unread(&file).then_some((host, file)));
                    }
                }
                layers
            })
            .collect();
        let signatures: Vec<u64> = (0..self.hosts.vars.len()).map(|host| self.signature(host)).collect();
        for id in self.lanes.ids() {
            self.lanes.split_by(id, |host| signatures[host]);
        }
        let new: Vec<HostId> = (self.lanes.hosts()..signatures.len()).collect();
        for hosts in partition(&new, |host| signatures[host]) {
            self.lanes.add(hosts);
        }
        let (folders, mut loaded) = (self.vars_dirs("group_vars"), FxHashMap::default());
        let mut unread = Vec::from_iter(unread.into_iter().map(|(host, file)| (self.lanes.of(host).id(), file)));
        for id in self.lanes.ids() {
            unread.extend(self.load_groups(id, &folders, &mut loaded).into_iter().map(|file| (id, file)));
        }
        unread
    }

    /// The condition under which `host` is in `group`, given that the inventory lists it there.
    pub fn membership(&self, host: HostId, group: GroupId) -> Cond {
        let lane = self.lanes.of(host);
        if lane.variables.joined().is_empty() {
            return Cond::TRUE;
        }
        lane.variables
            .groups()
            .iter()
            .find(|(other, _)| *other == group)
            .map_or(Cond::FALSE, |(_, when)| when.localize(host))
    }

    /// The hosts that a pattern matches, each with the condition under which it does.
    pub fn select(&self, pattern: &str) -> Vec<(HostId, Cond)> {
        let hosts = self.hosts.inventory.select(pattern);
        if self.lanes.iter().all(|lane| lane.variables.joined().is_empty()) {
            return hosts.into_iter().map(|host| (host, Cond::TRUE)).collect();
        }
        let terms = self.hosts.inventory.terms(pattern);
        let mut selected: indexmap::IndexMap<HostId, Cond> =
            hosts.into_iter().map(|host| (host, Cond::FALSE)).collect();
        for term in &terms {
            let by_name = |host| term.groups.is_empty() || term.text == self.hosts.inventory.host_name(host).as_str();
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
        let mut groups = Map::default();
        for (group, name) in self.hosts.inventory.groups.keys().enumerate() {
            let members =
                self.hosts.inventory.members(group).into_iter().map(|host| (host, self.membership(host, group)));
            let members = self.names(members);
            // A group that the run makes exists only once some host has joined it.
            let exists = if group < self.hosts.listed_groups { None } else { members.has_at_least(1) };
            groups.set_when(name.as_str(), exists.unwrap_or(Cond::TRUE), members);
        }
        if self.hosts.may_have_more_groups() {
            static GROUPS: Shape = Shape::Map { keys: Vec::new(), rest: Some(&shapes::STR_LIST) };
            groups.rest = Some(Sym::named(None, "groups".into(), &GROUPS, Traits::OPAQUE));
        }
        groups.finish()
    }

    /// A list of hosts' names. A stand-in is followed by however many hosts a real inventory would add.
    pub fn names(&self, hosts: impl Iterator<Item = (HostId, Cond)>) -> Value {
        let items = hosts.flat_map(|(host, when)| {
            let more = (self.hosts.stand_in() == Some(host))
                .then(|| Sym::named(None, "hosts".into(), &shapes::STR_LIST, Traits::OPAQUE).summary());
            let many = self.hosts.nameless.iter().any(|&(_, other)| other == host);
            [Item { when, value: Value::text(&self.hosts.inventory.host_name(host)), many }].into_iter().chain(more)
        });
        Value::list(items)
    }

    /// The folders that have a `group_vars` or `host_vars`, from low to high precedence.
    pub fn vars_dirs(&self, folder: &str) -> Vec<PathBuf> {
        let beside = (!self.hosts.inventory.dirs.ends_with(std::slice::from_ref(&self.search.playbook_dir)))
            .then_some(&self.search.playbook_dir);
        let dirs = self.hosts.inventory.dirs.iter().chain(beside);
        let is_filled =
            |dir: &Path| fs::names(self.setup.db, dir).next().is_some() || fs::is_closed(self.setup.db, dir);
        dirs.filter(|dir| self.hosts.reads_vars_files && is_filled(&dir.join(folder))).cloned().collect()
    }

    fn vars_beside(&self, dir: &Path, folder: &str, name: Name) -> Vec<Arc<VarsFile>> {
        inventory::vars_in(self.setup.loader(), self.setup.config(), &playproof_graph::path::join(dir, folder), &name)
    }

    /// Equal for hosts that can share a lane: they differ only in the values of constants.
    fn signature(&self, host: HostId) -> u64 {
        let (mut hasher, entry) = (FxHasher::default(), &self.hosts.inventory.hosts[host]);
        let has_facts =
            self.setup.invocation.facts.iter().any(|(name, _)| *name == self.hosts.inventory.host_name(host));
        let is_secret = self.hosts.marked(self.hosts.inventory.host_name(host)).mark != Mark::PUBLIC;
        let alone = is_secret
            || !self.setup.invocation.share_hosts
            || has_facts
            || self.hosts.nameless.iter().any(|&(_, other)| other == host);
        (&entry.groups, entry.implicit, entry.source, alone.then_some(host)).hash(&mut hasher);
        for (index, layer) in self.hosts.vars[host].iter().enumerate() {
            layer.locked.hash(&mut hasher);
            for (name, var) in &layer.entries {
                (index, name, var.secret).hash(&mut hasher);
                match var.value.kind {
                    LazyKind::Const(_) => {}
                    LazyKind::Vault(_) if self.setup.invocation.vault_passwords.is_empty() => hasher.write_u8(1),
                    _ => var.value.span.hash(&mut hasher),
                }
            }
        }
        hasher.finish()
    }

    /// Returns the files that are faulty or locked.
    fn load_groups(
        &mut self,
        id: LaneId,
        folders: &[PathBuf],
        loaded: &mut FxHashMap<(usize, GroupId), Vec<Arc<VarsFile>>>,
    ) -> Vec<Arc<VarsFile>> {
        let (groups, inventory, mut unread) = (self.memberships(&self.lanes[id]), &self.hosts.inventory, Vec::new());
        let layer = |when, vars: &Arc<Vars>| Layer { when, vars: vars.clone(), mark: Mark::PRIVATE };
        // What the inventory sources say comes first, then the files for `all`, then those for the other groups.
        let mut layers = Vec::from_iter(groups.iter().map(|&(group, when)| layer(when, &inventory.groups[group].vars)));
        for tier in [&groups[..1], &groups[1..]] {
            for (index, dir) in folders.iter().enumerate() {
                for &(group, when) in tier {
                    let load = || self.vars_beside(dir, "group_vars", inventory.group_name(group));
                    let files = loaded.entry((index, group)).or_insert_with(load);
                    layers.extend(files.iter().map(|file| layer(when, &file.vars)));
                    unread.extend(files.iter().filter(|file| is_unread(file)).cloned());
                }
            }
        }
        layers.retain(|layer| !layer.vars.entries.is_empty());
        self.lanes[id].variables.set_groups(groups, layers);
        unread
    }

    fn memberships(&self, lane: &Lane) -> Vec<(GroupId, Cond)> {
        let host = lane.hosts()[0];
        let mut ancestry = self.hosts.inventory.ancestry(host);
        if ancestry.is_empty() {
            ancestry.push(0);
        }
        if lane.variables.joined().is_empty() {
            return ancestry.into_iter().map(|group| (group, Cond::TRUE)).collect();
        }
        let mut when: FxHashMap<GroupId, Cond> = FxHashMap::default();
        for &direct in &self.hosts.inventory.hosts[host].groups {
            let joined = lane
                .variables
                .joined()
                .iter()
                .find(|(group, _)| *group == direct)
                .map_or(Cond::TRUE, |(_, when)| *when);
            let mut pending = vec![direct];
            while let Some(group) = pending.pop() {
                let known = when.entry(group).or_insert(Cond::FALSE);
                if !joined.implies(*known) {
                    *known |= joined;
                    pending.extend(&self.hosts.inventory.groups[group].parents);
                }
            }
        }
        ancestry
            .into_iter()
            .map(|group| (group, when.get(&group).copied().filter(|_| group != 0).unwrap_or(Cond::TRUE)))
            .collect()
    }
}

fn is_unread(file: &VarsFile) -> bool {
    !file.problems.is_empty() || !file.vars.locked.is_empty()
}

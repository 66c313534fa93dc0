//! Keeps lanes in step with the inventory: who is in which group, and which variables follow from that.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{
    Name, fs,
    inventory::{self, GroupId, HostId},
    lazy::Vars,
    playbook::VarsFile,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::{
    Groups, Lane, LaneId, Layer, World,
    hosts::{Loaded, Unevenly},
    partition,
};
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
        let (folders, (earlier, loaded)) = (self.vars_dirs("group_vars"), std::mem::take(&mut self.hosts.group_vars));
        let mut loaded = if folders == earlier { loaded } else { Loaded::default() };
        let mut by_listing: FxHashMap<&[GroupId], Rc<Groups>> = FxHashMap::default();
        let mut groups = Vec::new();
        for (host, entry) in self.hosts.inventory.hosts.values().enumerate() {
            let load = || {
                let all = self.hosts.inventory.ancestry(host).into_iter().map(|group| (group, Cond::TRUE)).collect();
                Rc::new(self.load_groups(all, &folders, &mut loaded))
            };
            groups.push(by_listing.entry(&entry.groups).or_insert_with(load).clone());
        }
        self.hosts.groups = groups;
        self.hosts.uneven = self.uneven(&loaded);
        let faulty = loaded.iter().flat_map(|((_, group), files)| files.iter().map(|file| (*group, file.clone())));
        let mut faulty = Vec::from_iter(faulty.filter(|(_, file)| is_unread(file)));
        faulty.sort_by_key(|(group, file)| {
            (*group, file.problems.first().map(|it| it.span), file.vars.locked.first().copied())
        });
        let is_in = |host: HostId, group| self.hosts.groups[host].all.iter().any(|(other, _)| *other == group);
        for host in 0..self.hosts.vars.len() {
            unread.extend(faulty.iter().filter(|(group, _)| is_in(host, *group)).map(|(_, file)| (host, file.clone())));
        }
        // A lane's conditions are about its groups, and a file that was not read is in doubt for a whole lane.
        let connection = Vec::from_iter(self.hosts.uneven.keys().copied().filter(|name| name.starts_with("ansible_")));
        let mut signatures = Vec::from_iter((0..self.hosts.vars.len()).map(|host| self.signature(host, &connection)));
        for (host, file) in &unread {
            signatures[*host] = FxBuildHasher.hash_one((signatures[*host], Arc::as_ptr(file)));
        }
        for id in self.lanes.ids() {
            let by_groups = self.lanes[id].variables.has_joined();
            let listed = |host: HostId| by_groups.then_some(&self.hosts.inventory.hosts[host].groups);
            self.lanes.split_by(id, |host| (signatures[host], listed(host)));
        }
        let new: Vec<HostId> = (self.lanes.hosts()..signatures.len()).collect();
        for hosts in partition(&new, |host| signatures[host]) {
            self.lanes.add(hosts);
        }
        for id in self.lanes.ids() {
            let lane = &self.lanes[id];
            let load = || Rc::new(self.load_groups(self.memberships(lane), &folders, &mut loaded));
            let groups = (lane.variables.has_joined()).then(load);
            self.lanes[id].variables.set_groups(groups);
        }
        self.hosts.group_vars = (folders, loaded);
        unread.retain(|(host, _)| self.lanes.of(*host).hosts()[0] == *host);
        unread.into_iter().map(|(host, file)| (self.lanes.of(host).id(), file)).collect()
    }

    pub fn groups_of(&self, host: HostId) -> &Groups {
        self.lanes.of(host).variables.groups().unwrap_or(&self.hosts.groups[host])
    }

    /// The inventory's variables for a host, from the highest precedence down.
    pub fn inventory_vars(&self, host: HostId) -> impl Iterator<Item = &Arc<Vars>> {
        self.hosts.vars[host].iter().rev().chain(self.groups_of(host).vars.iter().rev().map(|layer| &layer.vars))
    }

    /// The hosts of each lane, apart where their groups or the names of their variables differ.
    pub fn kinds(&self) -> Vec<Vec<HostId>> {
        let key = |host: HostId| {
            let names = self.hosts.vars[host].iter().map(|layer| Vec::from_iter(layer.entries.keys()));
            (&self.hosts.inventory.hosts[host].groups, Vec::from_iter(names))
        };
        let lanes = self.lanes.iter().filter(|lane| !self.hosts.is_implicit(lane.hosts()[0]));
        let mut kinds = Vec::from_iter(lanes.flat_map(|lane| partition(lane.hosts(), key)));
        kinds.sort_unstable_by_key(|hosts| hosts[0]);
        kinds
    }

    fn uneven(&self, loaded: &Loaded) -> FxHashMap<Name, Unevenly> {
        let listed = self.hosts.inventory.groups.values().skip(1).map(|group| &group.vars);
        let files = loaded.iter().filter(|((_, group), _)| *group != 0).flat_map(|(_, files)| files);
        let mut uneven = FxHashMap::default();
        for vars in listed.chain(files.map(|file| &file.vars)).chain(self.hosts.vars.iter().flatten()) {
            for (name, var) in &vars.entries {
                let entry = uneven.entry(*name).or_insert(Unevenly { first: var.span, is_templated: false });
                entry.first = entry.first.min(var.span);
                entry.is_templated |= var.value.as_const().is_none();
            }
        }
        uneven
    }

    /// The condition under which `host` is in `group`, given that the inventory lists it there.
    pub fn membership(&self, host: HostId, group: GroupId) -> Cond {
        let lane = self.lanes.of(host);
        if lane.variables.joined().is_empty() {
            return Cond::TRUE;
        }
        self.groups_of(host)
            .all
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

    /// Equal for hosts that can start in one lane. What their variables differ in splits it only once that is read.
    fn signature(&self, host: HostId, connection: &[Name]) -> u64 {
        let (mut hasher, entry) = (FxHasher::default(), &self.hosts.inventory.hosts[host]);
        let has_facts =
            self.setup.invocation.facts.iter().any(|(name, _)| *name == self.hosts.inventory.host_name(host));
        let is_secret = self.hosts.marked(self.hosts.inventory.host_name(host)).mark != Mark::PUBLIC;
        let alone = is_secret
            || !self.setup.invocation.share_hosts
            || has_facts
            || self.hosts.nameless.iter().any(|&(_, other)| other == host);
        (entry.implicit, entry.source, alone.then_some(host)).hash(&mut hasher);
        // With a stand-in or a group of unknown name, `group_names` is no plain list that a column could hold.
        if self.hosts.stand_in().is_some() || !self.hosts.nameless_groups().is_empty() || self.hosts.has_secret_names()
        {
            entry.groups.hash(&mut hasher);
        }
        // Every task depends on the connection's variables, without a read of them.
        connection.iter().for_each(|&name| self.way_of_defining(host, name).hash(&mut hasher));
        hasher.finish()
    }

    /// Equal for hosts whose inventory defines the name alike, but for the values of their own constants.
    pub fn way_of_defining(&self, host: HostId, name: Name) -> u64 {
        let mut way = FxHasher::default();
        for (index, vars) in self.hosts.vars[host].iter().enumerate() {
            let defined = vars.entries.get(&name);
            defined.iter().for_each(|var| {
                (index + 1, var.secret, var.value.as_const().is_none().then_some(var.span)).hash(&mut way)
            });
        }
        for layer in &self.hosts.groups[host].vars {
            layer.vars.entries.get(&name).iter().for_each(|var| var.span.hash(&mut way));
        }
        way.finish()
    }

    fn load_groups(&self, groups: Vec<(GroupId, Cond)>, folders: &[PathBuf], loaded: &mut Loaded) -> Groups {
        let inventory = &self.hosts.inventory;
        let layer = |when, vars: &Arc<Vars>| Layer { when, vars: vars.clone(), mark: Mark::PRIVATE };
        // What the inventory sources say comes first, then the files for `all`, then those for the other groups.
        let mut layers = Vec::from_iter(groups.iter().map(|&(group, when)| layer(when, &inventory.groups[group].vars)));
        for tier in [&groups[..1], &groups[1..]] {
            for (index, dir) in folders.iter().enumerate() {
                for &(group, when) in tier {
                    let load = || self.vars_beside(dir, "group_vars", inventory.group_name(group));
                    let files = loaded.entry((index, group)).or_insert_with(load);
                    layers.extend(files.iter().map(|file| layer(when, &file.vars)));
                }
            }
        }
        layers.retain(|layer| !layer.vars.entries.is_empty());
        Groups { all: groups, vars: layers }
    }

    fn memberships(&self, lane: &Lane) -> Vec<(GroupId, Cond)> {
        let host = lane.hosts()[0];
        let ancestry = self.hosts.inventory.ancestry(host);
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

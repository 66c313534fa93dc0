//! Who belongs to what, in the orders that Ansible gives.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{ALL, Group, GroupId, HostId, Inventory, UNGROUPED};
use crate::{Name, NameMap};

pub(super) const LOCALHOST: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

impl Default for Inventory {
    fn default() -> Inventory {
        let mut inventory = Inventory {
            hosts: NameMap::default(),
            groups: NameMap::default(),
            dirs: Vec::new(),
            constructed: Vec::new(),
            unread: Vec::new(),
        };
        inventory.add_group("all".into());
        inventory.add_group("ungrouped".into());
        inventory.reconcile();
        inventory
    }
}

impl Inventory {
    /// Finds or adds a host. Adding the implicit localhost makes it a listed one.
    pub fn add_host(&mut self, name: Name) -> HostId {
        let entry = self.hosts.entry(name);
        let id = entry.index();
        entry.or_default().implicit = false;
        id
    }

    /// Finds or adds a group.
    pub fn add_group(&mut self, name: Name) -> GroupId {
        let entry = self.groups.entry(name);
        let id = entry.index();
        entry.or_insert_with(|| Group { priority: 1, ..Group::default() });
        id
    }

    pub fn add_member(&mut self, group: GroupId, host: HostId) {
        if !self.hosts[host].groups.contains(&group) {
            self.hosts[host].groups.push(group);
            self.groups[group].hosts.push(host);
        }
    }

    /// Returns false, and adds nothing, if the child would be its own ancestor.
    pub fn add_child(&mut self, parent: GroupId, child: GroupId) -> bool {
        if self.groups[child].parents.contains(&parent) {
            return true;
        }
        let has_children = !self.groups[child].children.is_empty();
        if child == parent
            || child == ALL
            || (has_children && self.reach([parent], |group| &group.parents).contains(&child))
        {
            return false;
        }
        self.groups[parent].children.push(child);
        self.groups[child].parents.push(parent);
        true
    }

    /// To be called after changes: puts every group under `all`, and exactly the hosts of no group in `ungrouped`.
    pub fn reconcile(&mut self) {
        for group in UNGROUPED..self.groups.len() {
            if self.groups[group].parents.is_empty() {
                self.add_child(ALL, group);
            }
        }
        for id in 0..self.hosts.len() {
            let host = &mut self.hosts[id];
            if host.groups.iter().any(|&group| group > UNGROUPED) {
                host.groups.retain(|&group| group != UNGROUPED);
            } else if !host.implicit {
                self.add_member(UNGROUPED, id);
            }
        }
        self.groups[UNGROUPED].hosts.retain(|&host| self.hosts[host].groups.contains(&UNGROUPED));
        self.measure_depths();
    }

    /// `localhost`, `127.0.0.1` and `::1` all find the first of them that is listed, or else the implicit localhost.
    pub fn host(&self, name: &str) -> Option<HostId> {
        let find = |name: &str| self.hosts.get_index_of(&Name::from_existing(name)?);
        find(name).or_else(|| LOCALHOST.contains(&name).then(|| LOCALHOST.into_iter().filter_map(find).min())?)
    }

    pub fn group(&self, name: &str) -> Option<GroupId> {
        self.groups.get_index_of(&Name::from_existing(name)?)
    }

    pub fn host_name(&self, host: HostId) -> Name {
        self.hosts.keys()[host]
    }

    pub fn group_name(&self, group: GroupId) -> Name {
        self.groups.keys()[group]
    }

    /// The hosts as in `groups[name]`: the group's own, then its descendants', breadth first.
    pub fn members(&self, group: GroupId) -> Vec<HostId> {
        if self.groups[group].children.is_empty() {
            return self.groups[group].hosts.clone();
        }
        let descendants = self.reach([group], |group| &group.children);
        let hosts = descendants.iter().flat_map(|&descendant| &self.groups[descendant].hosts).copied();
        self.distinct(hosts.filter(|&host| group != ALL || !self.hosts[host].implicit))
    }

    /// All the host's groups, in rising precedence of their variables. `all` is first, even for the implicit localhost.
    pub fn ancestry(&self, host: HostId) -> Vec<GroupId> {
        let direct = self.hosts[host].groups.iter().copied().chain([ALL]);
        let mut groups = Vec::from_iter(self.reach(direct, |group| &group.parents));
        groups.sort_unstable_by_key(|&id| {
            (id != ALL, self.groups[id].depth, self.groups[id].priority, self.group_name(id))
        });
        groups
    }

    /// Each host once, where it first comes.
    pub(super) fn distinct(&self, hosts: impl Iterator<Item = HostId>) -> Vec<HostId> {
        let mut seen = vec![false; self.hosts.len()];
        hosts.filter(|&host| !std::mem::replace(&mut seen[host], true)).collect()
    }

    /// The groups `from`, then all that `next` leads to, breadth first.
    fn reach(
        &self,
        from: impl IntoIterator<Item = GroupId>,
        next: fn(&Group) -> &Vec<GroupId>,
    ) -> IndexSet<GroupId, FxBuildHasher> {
        let mut found = IndexSet::from_iter(from);
        let mut done = 0;
        while let Some(&group) = found.get_index(done) {
            found.extend(next(&self.groups[group]));
            done += 1;
        }
        found
    }

    /// Visits each group after all its parents.
    fn measure_depths(&mut self) {
        let mut waiting: Vec<usize> = self.groups.values().map(|group| group.parents.len()).collect();
        let mut ready = vec![ALL];
        while let Some(id) = ready.pop() {
            let group = &self.groups[id];
            for &child in &group.children {
                waiting[child] -= 1;
                ready.extend((waiting[child] == 0).then_some(child));
            }
            self.groups[id].depth =
                group.parents.iter().map(|&parent| self.groups[parent].depth + 1).max().unwrap_or(0);
        }
    }
}

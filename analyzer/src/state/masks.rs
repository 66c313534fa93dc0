//! The names that the run has made from a secret, which nothing may show.

use playproof_graph::{
    Name,
    inventory::{GroupId, HostId, safe_group_name},
};
use rustc_hash::FxHashSet;

use super::World;

#[derive(Default)]
pub struct Masks {
    /// Ascending.
    pub hosts: Vec<HostId>,
    pub groups: Vec<GroupId>,
    pub variables: FxHashSet<Name>,
}

impl World<'_> {
    /// Takes the names that one task has made from a secret. The counts are the inventory's before that task.
    pub fn mask(&mut self, names: Vec<Name>, [hosts, groups]: [usize; 2]) {
        if names.is_empty() {
            return;
        }
        // A host's port is dropped, and some characters of a group's name are replaced.
        let safe = Vec::from_iter(names.iter().map(|name| safe_group_name(name)));
        let is_among = |name: Name| safe.iter().any(|given| given.starts_with(&safe_group_name(&name)));
        let inventory = &self.inventory;
        self.masks.hosts.extend((hosts..inventory.hosts.len()).filter(|&host| is_among(inventory.host_name(host))));
        self.masks
            .groups
            .extend((groups..inventory.groups.len()).filter(|&group| is_among(inventory.group_name(group))));
        self.masks
            .variables
            .extend(names.into_iter().filter(|name| inventory.host(name).is_none() && inventory.group(name).is_none()));
    }

    /// A host's name as a report may give it.
    pub fn shown_name(&self, host: HostId) -> Name {
        match self.masks.hosts.binary_search(&host) {
            Ok(index) => format!("(masked host {})", index + 1).into(),
            Err(_) => self.inventory.host_name(host),
        }
    }

    /// Whether it is the masked name of a host, a group or a variable.
    pub fn is_masked(&self, name: &str) -> bool {
        let Masks { hosts, groups, variables } = &self.masks;
        hosts.iter().any(|&host| self.inventory.host_name(host) == name)
            || groups.iter().any(|&group| self.inventory.group_name(group) == name)
            || variables.iter().any(|variable| *variable == name)
    }

    /// Whether a magic variable holds a masked name, as `host` has it.
    pub fn gives_away(&self, name: &str, host: Option<HostId>) -> bool {
        let Masks { hosts, groups, .. } = &self.masks;
        if hosts.is_empty() && groups.is_empty() {
            return false;
        }
        match (name, host) {
            ("groups", _) => true,
            ("ansible_play_hosts" | "ansible_play_hosts_all" | "ansible_play_batch" | "play_hosts", _) => {
                self.play_hosts.iter().any(|(host, _)| hosts.contains(host))
            }
            ("group_names", Some(host)) => self.lanes.of(host).groups.iter().any(|(group, _)| groups.contains(group)),
            ("inventory_hostname" | "inventory_hostname_short" | "ansible_host" | "ansible_ssh_host", Some(host)) => {
                hosts.contains(&host)
            }
            _ => false,
        }
    }
}

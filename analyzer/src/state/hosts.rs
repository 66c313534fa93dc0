//! The inventory, as the run has changed it.

use std::{path::PathBuf, rc::Rc, sync::Arc};

use playproof_graph::{
    Name, Span,
    inventory::{GroupId, HostId, Inventory},
    lazy::Vars,
    playbook::VarsFile,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Groups, LaneId};
use crate::domain::{Cond, Mark, Marked, Value};

/// The name of the host that stands for a whole inventory.
const STAND_IN: &str = "(any host)";

#[derive(Default)]
pub struct Hosts {
    pub(super) inventory: Inventory,
    /// How many groups there were before the first play.
    pub(super) listed_groups: usize,
    /// Each host's own variables: from the inventory, then from `host_vars`.
    pub(super) vars: Vec<Vec<Arc<Vars>>>,
    /// Each host's groups. Hosts that are listed in the same ones share the entry.
    pub(super) groups: Vec<Rc<Groups>>,
    /// The folders that have a `group_vars`, and what has been loaded from those.
    pub(super) group_vars: (Vec<PathBuf>, Loaded),
    /// The names that some host has of its own, or from a group other than `all`, each with the first such place.
    pub(super) uneven: FxHashMap<Name, Unevenly>,
    /// `group_vars` and `host_vars` are loaded; `constructed` does not see them unless it asks.
    pub(super) reads_vars_files: bool,
    /// Hosts that `add_host` made under a name that only the run knows.
    pub(super) nameless: Vec<(Value, HostId)>,
    /// Groups that hosts joined under a name that only the run knows.
    nameless_groups: Vec<(LaneId, Cond, Value)>,
    /// The host that stands for a whole inventory, once a play has needed one.
    stand_in: Option<HostId>,
    /// A source is dynamic or was rewritten, so there may be more hosts and groups.
    is_incomplete: bool,
    /// Ascending.
    secret_hosts: Vec<HostId>,
    secret_names: FxHashSet<Name>,
}

/// The files of each group, by the position of their folder.
pub(super) type Loaded = FxHashMap<(usize, GroupId), Vec<Arc<VarsFile>>>;

/// How the inventory defines a name that not every host need have.
#[derive(Clone, Copy)]
pub struct Unevenly {
    pub first: Span,
    /// Some definition has Jinja in it.
    pub is_templated: bool,
}

impl Hosts {
    pub fn new(inventory: Inventory) -> Hosts {
        Hosts { inventory, listed_groups: usize::MAX, ..Hosts::default() }
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// To be followed by [`super::World::regroup`].
    pub fn inventory_mut(&mut self) -> &mut Inventory {
        &mut self.inventory
    }

    pub fn read_vars_files(&mut self, reads: bool) {
        self.reads_vars_files = reads;
    }

    /// The inventory is loaded. A group that is added from now on exists only once a host has joined it.
    pub fn finish_loading(&mut self) {
        (self.reads_vars_files, self.listed_groups) = (true, self.inventory.groups.len());
    }

    pub fn vars(&self) -> &[Vec<Arc<Vars>>] {
        &self.vars
    }

    pub fn uneven(&self) -> &FxHashMap<Name, Unevenly> {
        &self.uneven
    }

    pub fn is_implicit(&self, host: HostId) -> bool {
        self.inventory.hosts[host].implicit
    }

    /// The host of this name, known or not.
    pub fn find(&self, name: &Value) -> Option<HostId> {
        match name.as_str() {
            Some(name) => self.inventory.host(name),
            None => self.nameless.iter().find(|(other, _)| other == name).map(|(_, host)| *host),
        }
    }

    /// Adds a host, unless it is there. A port may follow its name.
    pub fn add(&mut self, name: &Marked<Value>) -> HostId {
        let Some(text) = name.value.as_str() else {
            return self.find(&name.value).unwrap_or_else(|| {
                let host = self.inventory.add_host(format!("(added host {})", self.nameless.len() + 1).into());
                self.nameless.push((name.value.clone(), host));
                host
            });
        };
        let text = text.rsplit_once(':').filter(|(host, _)| !host.contains(':')).map_or(text, |(host, _)| host);
        let (known, host) = (self.inventory.hosts.len(), self.inventory.add_host(text.into()));
        if host == known && name.mark.has(Mark::SECRET) {
            self.secret_hosts.push(host);
            self.secret_names.insert(text.into());
        }
        host
    }

    /// Adds a group, unless it is there.
    pub fn add_group(&mut self, name: Marked<Name>) -> GroupId {
        if self.inventory.group(&name.value).is_none() {
            self.add_name(name);
        }
        self.inventory.add_group(name.value)
    }

    /// The run has computed this name, of a variable or a group.
    pub fn add_name(&mut self, name: Marked<Name>) {
        if name.mark.has(Mark::SECRET) {
            self.secret_names.insert(name.value);
        }
    }

    /// The name of a host, a group or a variable, with the mark of the value that the run made it from.
    pub fn marked(&self, name: Name) -> Marked<Name> {
        Marked { value: name, mark: Mark::secret_if(self.secret_names.contains(&name)) }
    }

    pub fn has_secret_names(&self) -> bool {
        !self.secret_names.is_empty()
    }

    /// A host's name as a report may give it.
    pub fn shown_name(&self, host: HostId) -> Name {
        match self.secret_hosts.binary_search(&host) {
            Ok(index) => format!("(masked host {})", index + 1).into(),
            Err(_) => self.inventory.host_name(host),
        }
    }

    pub fn nameless_groups(&self) -> &[(LaneId, Cond, Value)] {
        &self.nameless_groups
    }

    pub fn join_nameless_group(&mut self, lane: LaneId, when: Cond, name: Value) {
        self.nameless_groups.push((lane, when, name));
    }

    pub fn stand_in(&self) -> Option<HostId> {
        self.stand_in
    }

    pub fn add_stand_in(&mut self) -> HostId {
        *self.stand_in.insert(self.inventory.add_host(STAND_IN.into()))
    }

    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    pub fn allow_for_more(&mut self) {
        self.is_incomplete = true;
    }

    pub fn may_have_more_hosts(&self) -> bool {
        self.stand_in.is_some() || self.is_incomplete || !self.nameless.is_empty()
    }

    pub fn may_have_more_groups(&self) -> bool {
        self.stand_in.is_some() || self.is_incomplete || !self.nameless_groups.is_empty()
    }
}

//! Hosts that are evaluated together.
//!
//! A *kind* is the hosts with the same groups and the same variable names. A *lane* is those of a kind that have
//! taken the same branches so far. A lane has one state, written in terms of [`Who::Me`], and each task is
//! evaluated once for it. When a branch depends on a real difference, the lane splits and the task is evaluated
//! again for each part. A lane of one host names that host outright, so with sharing off no renaming happens.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use playproof_graph::{
    Name, Span,
    inventory::{GroupId, HostId},
    lazy::{Var, Vars},
};
use rustc_hash::FxHashMap;

use super::RoleKey;
use crate::{
    ansible::tables::facts::Collectors,
    eval::Answers,
    logic::{Cond, Sym, Who, renew_budget},
    value::Value,
};

pub type LaneId = usize;

pub struct Lanes {
    nodes: Vec<Node>,
    of_host: Vec<LaneId>,
}

struct Node {
    parent: Option<LaneId>,
    children: Vec<LaneId>,
    /// `None` once it has split.
    lane: Option<Box<Lane>>,
}

pub struct Kind {
    /// Ascending.
    pub hosts: Rc<[HostId]>,
    /// The value of a host variable across the kind.
    pub columns: RefCell<FxHashMap<(Name, usize), Value>>,
}

#[derive(Clone)]
pub struct Lane {
    pub id: LaneId,
    /// Ascending. Empty for the lane in which play keywords are templated.
    pub hosts: Rc<[HostId]>,
    pub kind: Rc<Kind>,
    /// Groups joined during the run under a condition.
    pub joined: Vec<(GroupId, Cond)>,
    /// Every group, in order of precedence, and the variables that they bring.
    pub groups: Rc<Vec<(GroupId, Cond)>>,
    pub group_vars: Rc<Vec<(Cond, Arc<Vars>)>>,
    /// From `add_host`.
    pub added: Slots,
    pub gathered: Vec<Gathering>,
    /// From modules other than `setup`, and from a cacheable `set_fact`.
    pub facts: Slots,
    pub vars_files: Vec<(Cond, Arc<Vars>)>,
    /// From `include_vars`, oldest first.
    pub included: FxHashMap<Name, Vec<IncludedVar>>,
    /// From `set_fact` and `register`.
    pub set: Layers,
    /// The loop variables of the enclosing includes, outermost first.
    pub items: Vec<(Name, Slot)>,
    /// To be told of every change to the variables above.
    pub answers: RefCell<Answers>,
    /// The paths that tasks have made on the host.
    pub paths: FxHashMap<Value, Cond>,
    /// How many of the connection's variables a task has templated.
    pub connection_checked: usize,
    /// The host is on its way to a `rescue`.
    pub failed: Cond,
    /// Only because another host failed, under `any_errors_fatal`.
    pub follows_failure: Cond,
    pub left_role: Cond,
    pub left_play: Cond,
    pub notified: FxHashMap<usize, Cond>,
    pub roles_started: FxHashMap<RoleKey, Cond>,
    pub roles_completed: FxHashMap<RoleKey, Cond>,
}

#[derive(Clone, PartialEq)]
pub struct Gathering {
    pub when: Cond,
    pub collectors: Collectors,
    /// The patterns of `filter`. With none, every fact is kept.
    pub filter: Vec<glob::Pattern>,
}

#[derive(Clone)]
pub struct IncludedVar {
    pub when: Cond,
    pub var: Var,
    /// Its task has `hash_behaviour: merge`.
    pub merges: bool,
}

/// A value that a task has stored.
#[derive(Clone)]
pub struct Slot {
    pub when: Cond,
    pub value: Value,
    pub secret: bool,
    /// The latest writer.
    pub span: Span,
}

#[derive(Clone, Default)]
pub struct Slots(pub FxHashMap<Name, Slot>);

/// For each name, what was written under each condition, oldest first. A task that runs under the condition of the
/// latest write needs no more than that one, however tangled the others are.
#[derive(Clone, Default)]
pub struct Layers(pub FxHashMap<Name, Vec<Slot>>);

impl Layers {
    /// Older writes than this many are merged.
    const MOST: usize = 12;
    /// The condition of the merged writes is forgotten past this many atoms, or each write would cost more than the last.
    const MOST_ATOMS: usize = 32;

    pub fn write(&mut self, name: Name, slot: Slot) {
        if slot.when.is_false() {
            return;
        }
        let layers = self.0.entry(name).or_default();
        while layers.last().is_some_and(|last| last.when.implies(slot.when)) {
            layers.pop();
        }
        layers.push(slot);
        if layers.len() > Layers::MOST {
            let oldest = layers.remove(0);
            let next = &mut layers[0];
            if next.value != oldest.value {
                next.value = Value::opaque();
            }
            next.when |=
                if oldest.when.atoms().len() > Layers::MOST_ATOMS { Sym::opaque().truth() } else { oldest.when };
            next.secret |= oldest.secret;
        }
    }
}

impl Slot {
    /// Equal but for the place of the writer, which no evaluation sees.
    pub fn holds_the_same(&self, other: &Slot) -> bool {
        (self.when, &self.value, self.secret) == (other.when, &other.value, other.secret)
    }

    pub fn localize(&self, host: HostId) -> Slot {
        Slot { when: self.when.localize(host), value: self.value.localize(host), ..*self }
    }
}

impl Slots {
    pub fn write(&mut self, name: Name, mut slot: Slot) {
        if slot.when.is_false() {
            return;
        }
        if let Some(old) = self.0.remove(&name).filter(|old| !old.when.implies(slot.when)) {
            slot.value = Value::choice(vec![(slot.when, slot.value), (old.when & !slot.when, old.value)]);
            slot.when |= old.when;
            slot.secret |= old.secret;
        }
        self.0.insert(name, slot);
    }
}

impl Lane {
    pub fn who(&self) -> Who {
        if let [only] = *self.hosts { Who::Host(only) } else { Who::Me }
    }

    pub fn running(&self) -> Cond {
        !(self.failed | self.left_role | self.left_play)
    }

    /// Forgets what lasts only for a play.
    pub fn start_play(&mut self) {
        (self.failed, self.left_role, self.left_play) = (Cond::FALSE, Cond::FALSE, Cond::FALSE);
        self.follows_failure = Cond::FALSE;
        self.vars_files.clear();
        self.answers.get_mut().clear();
        self.notified.clear();
        self.roles_started.clear();
        self.roles_completed.clear();
    }

    /// A condition from before this lane split off, as it is meant here.
    pub fn adopt(&self, cond: Cond) -> Cond {
        if let [only] = *self.hosts { cond.localize(only) } else { cond }
    }

    fn new(id: LaneId, hosts: Rc<[HostId]>) -> Lane {
        Lane {
            id,
            kind: Rc::new(Kind { hosts: hosts.clone(), columns: RefCell::default() }),
            hosts,
            joined: Vec::new(),
            groups: Rc::default(),
            group_vars: Rc::default(),
            added: Slots::default(),
            gathered: Vec::new(),
            facts: Slots::default(),
            vars_files: Vec::new(),
            included: FxHashMap::default(),
            set: Layers::default(),
            items: Vec::new(),
            answers: RefCell::default(),
            paths: FxHashMap::default(),
            connection_checked: 0,
            failed: Cond::FALSE,
            follows_failure: Cond::FALSE,
            left_role: Cond::FALSE,
            left_play: Cond::FALSE,
            notified: FxHashMap::default(),
            roles_started: FxHashMap::default(),
            roles_completed: FxHashMap::default(),
        }
    }

    /// What tasks have set or loaded is left to be localized when it is read: most of it never is.
    fn localize(&mut self, host: HostId) {
        let slots = [&mut self.added, &mut self.facts].into_iter().flat_map(|slots| slots.0.values_mut());
        for slot in slots.chain(self.items.iter_mut().map(|(_, slot)| slot)) {
            renew_budget();
            *slot = slot.localize(host);
        }
        self.paths = self.paths.iter().map(|(path, when)| (path.localize(host), when.localize(host))).collect();
        renew_budget();
        let memberships = self.joined.iter_mut().chain(Rc::make_mut(&mut self.groups)).map(|(_, when)| when);
        let layers = self.vars_files.iter_mut().chain(Rc::make_mut(&mut self.group_vars)).map(|(when, _)| when);
        let conds = memberships
            .chain(layers)
            .chain(self.gathered.iter_mut().map(|gathering| &mut gathering.when))
            .chain([&mut self.failed, &mut self.follows_failure, &mut self.left_role, &mut self.left_play])
            .chain(self.notified.values_mut())
            .chain(self.roles_started.values_mut())
            .chain(self.roles_completed.values_mut());
        for cond in conds {
            *cond = cond.localize(host);
        }
    }
}

impl Default for Lanes {
    fn default() -> Lanes {
        let mut lanes = Lanes { nodes: Vec::new(), of_host: Vec::new() };
        lanes.add(Vec::new());
        lanes
    }
}

impl Lanes {
    pub const HOSTLESS: LaneId = 0;

    /// Starts a new kind.
    pub fn add(&mut self, hosts: Vec<HostId>) -> LaneId {
        self.insert(Lane::new(self.nodes.len(), hosts.into()), None)
    }

    pub fn of(&self, host: HostId) -> &Lane {
        &self[self.of_host[host]]
    }

    /// How many lanes there have been.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// How many hosts have a lane.
    pub fn hosts(&self) -> usize {
        self.of_host.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.nodes[1..].iter().filter_map(|node| node.lane.as_deref())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.nodes.iter_mut().filter_map(|node| node.lane.as_deref_mut())
    }

    pub fn has_split(&self, id: LaneId) -> bool {
        self.nodes[id].lane.is_none()
    }

    /// The lanes that `id` has become.
    pub fn leaves(&self, id: LaneId) -> Vec<LaneId> {
        let (mut leaves, mut pending) = (Vec::new(), vec![id]);
        while let Some(id) = pending.pop() {
            leaves.extend((!self.has_split(id)).then_some(id));
            pending.extend(self.nodes[id].children.iter().rev());
        }
        leaves
    }

    pub fn descends(&self, lane: LaneId, ancestor: LaneId) -> bool {
        std::iter::successors(Some(lane), |&id| self.nodes[id].parent).any(|id| id == ancestor)
    }

    /// Splits a lane so that hosts stay together only if `key` agrees on them.
    pub fn split_by<K: Eq + std::hash::Hash>(&mut self, id: LaneId, key: impl FnMut(HostId) -> K) {
        let parts = partition(&self[id].hosts, key);
        self.split(id, parts);
    }

    pub fn split(&mut self, id: LaneId, parts: Vec<Vec<HostId>>) {
        let Some(whole) = self.nodes[id].lane.take_if(|_| parts.len() > 1) else { return };
        for hosts in parts {
            let mut part = Lane { id: self.nodes.len(), hosts: hosts.into(), ..Lane::clone(&whole) };
            if let [only] = *part.hosts {
                part.localize(only);
            }
            let child = self.insert(part, Some(id));
            self.nodes[id].children.push(child);
        }
    }

    /// Gives `host` a lane of its own.
    pub fn isolate(&mut self, host: HostId) -> LaneId {
        if self.of(host).hosts.len() > 1 {
            self.split_by(self.of_host[host], |other| other == host);
        }
        self.of_host[host]
    }

    fn insert(&mut self, lane: Lane, parent: Option<LaneId>) -> LaneId {
        let id = lane.id;
        self.of_host.resize(self.of_host.len().max(lane.hosts.last().map_or(0, |last| last + 1)), Lanes::HOSTLESS);
        for &host in lane.hosts.iter() {
            self.of_host[host] = id;
        }
        self.nodes.push(Node { parent, children: Vec::new(), lane: Some(Box::new(lane)) });
        id
    }
}

impl std::ops::Index<LaneId> for Lanes {
    type Output = Lane;

    fn index(&self, id: LaneId) -> &Lane {
        self.nodes[id].lane.as_ref().expect("a lane that has split is replaced by its leaves before use")
    }
}

impl std::ops::IndexMut<LaneId> for Lanes {
    fn index_mut(&mut self, id: LaneId) -> &mut Lane {
        self.nodes[id].lane.as_mut().expect("a lane that has split is replaced by its leaves before use")
    }
}

/// Groups hosts by `key`, in order of first appearance.
pub fn partition<K: Eq + std::hash::Hash>(hosts: &[HostId], mut key: impl FnMut(HostId) -> K) -> Vec<Vec<HostId>> {
    let mut parts: indexmap::IndexMap<K, Vec<HostId>, rustc_hash::FxBuildHasher> = Default::default();
    for &host in hosts {
        parts.entry(key(host)).or_default().push(host);
    }
    parts.into_values().collect()
}

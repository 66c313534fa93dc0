//! Hosts that are evaluated together.
//!
//! A *lane* is the hosts that nothing has told apart so far. It has one state, written in terms of [`Who::Me`], and
//! each task is evaluated once for it. Constants that differ among its hosts are columns. When a task branches on one,
//! or reads a name that they define in different ways, the lane splits and the task is evaluated again for each part.
//! A lane of one host names that host outright, so with sharing off no renaming happens.

use std::rc::Rc;

use playproof_graph::inventory::HostId;
use rustc_hash::FxHashMap;

use super::{RoleKey, variables::Variables};
use crate::domain::{Cond, Who};

pub type LaneId = usize;

pub struct Lanes {
    nodes: Vec<Node>,
    of_host: Vec<LaneId>,
    /// How often hosts have left a play or come back.
    departures: u64,
}

struct Node {
    parent: Option<LaneId>,
    children: Vec<LaneId>,
    /// `None` once it has split.
    lane: Option<Box<Lane>>,
}

#[derive(Clone)]
pub struct Lane {
    id: LaneId,
    /// Ascending. Empty for the lane in which play keywords are templated.
    hosts: Rc<[HostId]>,
    /// The hosts of the lane that it has split from at first. Columns cover them, and so outlast a split.
    root: Rc<[HostId]>,
    left_play: Cond,
    pub variables: Variables,
    pub control: Control,
    /// Where hosts do not wait for one another: what it held when the batch began, which is all that others can rely on.
    pub settled: Option<Rc<Variables>>,
}

/// Where the lane's hosts are in the play. No variable depends on it.
#[derive(Clone, Default)]
pub struct Control {
    /// The host is on its way to a `rescue`.
    pub failed: Cond,
    /// Only because another host failed, under `any_errors_fatal`.
    pub follows_failure: Cond,
    pub left_role: Cond,
    pub notified: FxHashMap<usize, Cond>,
    pub roles_started: FxHashMap<RoleKey, Cond>,
    pub roles_completed: FxHashMap<RoleKey, Cond>,
    /// The host counts as failed, and so takes no part in later plays.
    pub dropped: Cond,
}

impl Lane {
    pub fn id(&self) -> LaneId {
        self.id
    }

    pub fn hosts(&self) -> &Rc<[HostId]> {
        &self.hosts
    }

    pub fn root(&self) -> &Rc<[HostId]> {
        &self.root
    }

    pub fn who(&self) -> Who {
        if let [only] = *self.hosts { Who::Host(only) } else { Who::Me }
    }

    pub fn left_play(&self) -> Cond {
        self.left_play
    }

    pub fn running(&self) -> Cond {
        !(self.control.failed | self.control.left_role | self.left_play)
    }

    /// A condition from before this lane split off, as it is meant here.
    pub fn adopt(&self, cond: Cond) -> Cond {
        if let [only] = *self.hosts { cond.localize(only) } else { cond }
    }

    fn new(id: LaneId, hosts: Rc<[HostId]>) -> Lane {
        let (variables, control) = Default::default();
        Lane { id, root: hosts.clone(), hosts, left_play: Cond::FALSE, variables, control, settled: None }
    }

    fn localize(&mut self, host: HostId) {
        self.variables.localize(host);
        let Control { failed, follows_failure, left_role, notified, roles_started, roles_completed, dropped } =
            &mut self.control;
        let roles = roles_started.values_mut().chain(roles_completed.values_mut());
        let conds =
            [failed, follows_failure, left_role, dropped, &mut self.left_play].into_iter().chain(notified.values_mut());
        conds.chain(roles).for_each(|cond| *cond = cond.localize(host));
    }
}

impl Default for Lanes {
    fn default() -> Lanes {
        let mut lanes = Lanes { nodes: Vec::new(), of_host: Vec::new(), departures: 0 };
        lanes.add(Vec::new());
        lanes
    }
}

impl Lanes {
    pub const HOSTLESS: LaneId = 0;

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

    /// Forgets what lasts only for a play.
    pub fn start_play(&mut self) {
        self.departures += 1;
        for lane in self.nodes.iter_mut().filter_map(|node| node.lane.as_deref_mut()) {
            (lane.left_play, lane.settled) = (lane.control.dropped, None);
            lane.control = Control { dropped: lane.control.dropped, ..Control::default() };
            lane.variables.clear_vars_files();
        }
    }

    pub fn leave_play(&mut self, lane: LaneId, when: Cond) {
        self.departures += 1;
        self[lane].left_play |= when;
    }

    /// Grows whenever the hosts that remain in the play change.
    pub fn departures(&self) -> u64 {
        self.departures
    }

    pub fn ids(&self) -> Vec<LaneId> {
        self.iter().map(Lane::id).collect()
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
        let Some(mut whole) = self.nodes[id].lane.take_if(|_| parts.len() > 1) else { return };
        whole.variables.forget_changes();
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

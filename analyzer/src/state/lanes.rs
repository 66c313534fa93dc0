//! Hosts that are evaluated together.
//!
//! A *lane* is the hosts that nothing has told apart so far. It has one state, written in terms of [`Who::Me`], and
//! each task is evaluated once for it. Constants that differ among its hosts are columns. When a task branches on one,
//! or reads a name that they define in different ways, the lane splits and the task is evaluated again for each part.
//! A lane of one host still speaks of `Me`, so that it can share steps with others. Only a *named* lane has its state
//! in that host's own terms. A host that starts alone has one, so with sharing off no renaming happens.

use std::{
    cell::{Ref, RefCell},
    rc::Rc,
};

use indexmap::IndexSet;
use playproof_graph::{Name, inventory::HostId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{RoleKey, variables::Variables};
use crate::domain::{Cond, Renaming, Traits, Who};

pub type LaneId = usize;

pub struct Lanes {
    nodes: Vec<Node>,
    of_host: Vec<LaneId>,
    /// How often hosts have left a play or come back.
    departures: u64,
    changed: Rc<RefCell<IndexSet<Name, FxBuildHasher>>>,
}

/// How a lane must split before it can be evaluated.
#[derive(Clone)]
pub enum Split {
    Parts(Vec<Vec<HostId>>),
    /// Each of these hosts, which are ascending, gets a named lane. The others stay together.
    Named(Vec<HostId>),
}

struct Node {
    parent: Option<LaneId>,
    children: Vec<LaneId>,
    only_host: Option<HostId>,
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
    who: Who,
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
    /// Only because another host failed, under `any_errors_fatal` or `run_once`.
    pub follows_failure: Cond,
    /// It has been failed twice over, so that it passes the nearest `rescue` by.
    pub misses_rescue: Cond,
    pub left_role: Cond,
    pub notified: FxHashMap<usize, Cond>,
    pub roles: FxHashMap<RoleKey, Progress>,
    /// The host counts as failed, and so takes no part in later plays.
    pub dropped: Cond,
}

/// The conditions under which the tasks of a role have run. Few roles are met again, so only then are they joined.
#[derive(Clone, Default)]
pub struct Progress {
    ran: Vec<Cond>,
    /// How many of those there were when the role last came to its end.
    completed: usize,
}

impl Progress {
    pub fn add(&mut self, ran: Cond) {
        if !ran.is_false() && self.ran.last().is_none_or(|last| *last != ran && !last.is_true()) {
            self.ran.push(ran);
        }
    }

    pub fn complete(&mut self) {
        self.completed = self.ran.len();
    }

    /// Some task of the role has run, and the role has come to its end.
    pub fn is_completed(&mut self) -> Cond {
        let ran = &self.ran[..self.completed];
        let any = if ran.contains(&Cond::TRUE) { Cond::TRUE } else { Cond::any(ran.iter().copied()) };
        self.ran.splice(..std::mem::replace(&mut self.completed, 1), [any]);
        any
    }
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
        self.who
    }

    /// Whether it comes from so many hosts that telling each apart must be avoided.
    pub fn is_in_fleet(&self) -> bool {
        const FEWEST_HOSTS: usize = 16;
        self.who == Who::Me && self.root.len() >= FEWEST_HOSTS
    }

    pub fn only_host(&self) -> Option<HostId> {
        if let [only] = *self.hosts { Some(only) } else { None }
    }

    pub fn left_play(&self) -> Cond {
        self.left_play
    }

    pub fn running(&self) -> Cond {
        !(self.control.failed | self.control.left_role | self.left_play)
    }

    /// Where `when` holds, the host fails because another has. No `rescue` clears that, so later plays leave it out.
    pub fn follow_failure(&mut self, when: Cond) {
        let when = when & self.running();
        for cond in [&mut self.control.failed, &mut self.control.follows_failure, &mut self.control.dropped] {
            *cond |= when;
        }
    }

    /// What another host has made may speak of the lane's only host by name, as when that one ran in its place.
    pub fn own_terms(&self) -> Option<Renaming> {
        self.only_host().filter(|_| self.who == Who::Me).map(Renaming::ToMe)
    }

    /// Where the hosts are running and `reach` holds, in the lane's own terms. One that names others too is left as it
    /// is, since to move one host among those costs more than it tells.
    pub fn running_under(&self, reach: Cond) -> Cond {
        let reach = reach & self.running();
        let names_another = || reach.atoms().iter().filter_map(|it| it.owner()?.host()).any(|it| it != self.hosts[0]);
        match self.own_terms() {
            Some(own) if reach.traits().has(Traits::NAMED) && !names_another() => reach.rename(own),
            _ => reach,
        }
    }

    /// A condition from before this lane split off, as it is meant here.
    pub fn adopt(&self, cond: Cond) -> Cond {
        self.who.host().map_or(cond, |host| cond.localize(host))
    }

    fn new(id: LaneId, hosts: Rc<[HostId]>, variables: Variables) -> Lane {
        let who = if let [only] = *hosts { Who::Host(only) } else { Who::Me };
        Lane {
            id,
            root: hosts.clone(),
            hosts,
            who,
            left_play: Cond::FALSE,
            variables,
            control: Control::default(),
            settled: None,
        }
    }

    fn localize(&mut self, host: HostId) {
        self.who = Who::Host(host);
        self.variables.localize(host);
        let Control { failed, follows_failure, misses_rescue, left_role, notified, roles, dropped } = &mut self.control;
        let roles = roles.values_mut().flat_map(|role| &mut role.ran);
        let conds = [failed, follows_failure, misses_rescue, left_role, dropped, &mut self.left_play]
            .into_iter()
            .chain(notified.values_mut());
        conds.chain(roles).for_each(|cond| *cond = cond.localize(host));
    }
}

impl Default for Lanes {
    fn default() -> Lanes {
        let mut lanes = Lanes { nodes: Vec::new(), of_host: Vec::new(), departures: 0, changed: Rc::default() };
        lanes.add(Vec::new());
        lanes
    }
}

impl Lanes {
    pub const HOSTLESS: LaneId = 0;

    pub fn add(&mut self, hosts: Vec<HostId>) -> LaneId {
        self.insert(Box::new(Lane::new(self.nodes.len(), hosts.into(), Variables::new(self.changed.clone()))), None)
    }

    /// The names to which some lane has given a value, in the order of their first.
    pub fn changed_names(&self) -> Ref<'_, IndexSet<Name, FxBuildHasher>> {
        self.changed.borrow()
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

    /// The host of a lane that has, or had, only one.
    pub fn only_host(&self, id: LaneId) -> Option<HostId> {
        self.nodes[id].only_host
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
        self.ancestry(lane).any(|id| id == ancestor)
    }

    /// The lane, and then those that it has split from.
    pub fn ancestry(&self, lane: LaneId) -> impl Iterator<Item = LaneId> {
        std::iter::successors(Some(lane), |&id| self.nodes[id].parent)
    }

    /// Splits a lane so that hosts stay together only if `key` agrees on them.
    pub fn split_by<K: Eq + std::hash::Hash>(&mut self, id: LaneId, key: impl FnMut(HostId) -> K) {
        if self[id].only_host().is_none() {
            let parts = partition(&self[id].hosts, key);
            self.split(id, &Split::Parts(parts));
        }
    }

    pub fn split(&mut self, id: LaneId, split: &Split) {
        let (parts, named) = match split {
            Split::Parts(parts) if parts.len() < 2 => return,
            Split::Parts(parts) => (parts.clone(), &[][..]),
            Split::Named(named) => (partition(&self[id].hosts, |host| named.binary_search(&host).ok()), &named[..]),
        };
        let Some(mut whole) = self.nodes[id].lane.take() else { return };
        whole.variables.forget_changes();
        for (mut part, hosts) in std::iter::repeat_n(whole, parts.len()).zip(parts) {
            (part.id, part.hosts) = (self.nodes.len(), hosts.into());
            if named.binary_search(&part.hosts[0]).is_ok() {
                part.localize(part.hosts[0]);
            }
            let child = self.insert(part, Some(id));
            self.nodes[id].children.push(child);
        }
    }

    /// Gives `host` a lane of its own.
    pub fn set_apart(&mut self, host: HostId) -> LaneId {
        self.split_by(self.of_host[host], |other| other == host);
        self.of_host[host]
    }

    /// Gives `host` a named lane.
    pub fn isolate(&mut self, host: HostId) -> LaneId {
        if self.of(host).who == Who::Me {
            self.split(self.of_host[host], &Split::Named(vec![host]));
        }
        self.of_host[host]
    }

    fn insert(&mut self, lane: Box<Lane>, parent: Option<LaneId>) -> LaneId {
        let id = lane.id;
        self.of_host.resize(self.of_host.len().max(lane.hosts.last().map_or(0, |last| last + 1)), Lanes::HOSTLESS);
        for &host in lane.hosts.iter() {
            self.of_host[host] = id;
        }
        self.nodes.push(Node { parent, children: Vec::new(), only_host: lane.only_host(), lane: Some(lane) });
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

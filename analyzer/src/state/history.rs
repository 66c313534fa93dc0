//! What happened to the tasks that set variables, kept to explain why one is missing.

use std::{collections::BTreeSet, rc::Rc};

use playproof_graph::{Name, Span, inventory::HostId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{LaneId, Lanes, Scope};
use crate::domain::Cond;

#[derive(Default)]
pub struct History {
    pub plays: Vec<PlayRecord>,
    /// By task.
    pub visits: FxHashMap<Span, Vec<Visit>>,
    /// Where those of each lane are among them.
    by_lane: FxHashMap<(Span, LaneId), Vec<usize>>,
    /// The tasks that tags left out, with their tags.
    pub untagged: FxHashMap<Span, Vec<Name>>,
    /// Under `--skip-tags`, the tasks that remain, with the tags that would skip them too.
    pub selected: FxHashMap<Span, Vec<Name>>,
    pub before_start: FxHashSet<Span>,
    /// The tasks that gather facts, each with its play.
    pub gatherers: Vec<(Span, Span)>,
    pub tags: BTreeSet<Name>,
    pub tasks: FxHashSet<Span>,
    pub lanes: FxHashSet<LaneId>,
}

impl History {
    pub fn add_visit(&mut self, task: Span, visit: Visit) {
        let visits = self.visits.entry(task).or_default();
        self.by_lane.entry((task, visit.lane)).or_default().push(visits.len());
        visits.push(visit);
    }

    /// The visits of the lane's hosts to a task, in order.
    pub fn visits_of(&self, task: Span, lane: LaneId, lanes: &Lanes) -> Vec<&Visit> {
        let own = lanes.ancestry(lane).filter_map(|lane| self.by_lane.get(&(task, lane))).flatten();
        let mut visits = Vec::from_iter(own.map(|&position| &self.visits[&task][position]));
        visits.sort_by_key(|visit| visit.step);
        visits
    }
}

pub struct PlayRecord {
    pub span: Span,
    /// Both ascending. The play's pattern matches `excluded` too, but `--limit` does not.
    pub hosts: Vec<HostId>,
    pub excluded: Vec<HostId>,
    /// The step before its first task.
    pub step: u32,
}

pub struct Visit {
    pub lane: LaneId,
    pub step: u32,
    pub ran: Cond,
    pub scope: Rc<Scope>,
}

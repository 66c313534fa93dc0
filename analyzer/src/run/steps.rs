//! Control flow: blocks, roles and dynamic includes.

use std::sync::Arc;

use playproof_graph::{
    Data,
    lazy::Vars,
    playbook::{Keywords, Task},
};

use super::{Active, Inclusion, LaneItems, MOST_NESTING, Node, Run, compile::is_start, effects::on_any_host};
use crate::{
    domain::{BlindSpot, Cond, Map, Mark, Names, Sym, Unchecked, Who, shapes},
    report::{Rule, Severity},
    state::{FrameKind, LaneId, Scope, Slot},
    task::Included,
    vars::RACE,
};

/// How often a file may include itself when only the run can tell whether it does.
const MOST_RETRIES: usize = 2;

impl Run<'_> {
    pub(super) fn steps(&mut self, nodes: &[Node], active: &Active) {
        for node in nodes {
            match node {
                _ if self.fuel == 0 => return,
                Node::Task(task, scope) => {
                    self.started = self.started || is_start(task, scope, self.world.setup.invocation);
                    if self.started {
                        self.task(task, scope, active);
                    } else {
                        self.history.before_start.insert(task.span);
                    }
                }
                Node::Block { block, rescue, always } => self.block(block, rescue, always, active),
                Node::Guarded(when, nodes) => self.steps(nodes, &only_where(active, *when)),
                Node::Unread(spot) => {
                    self.play.unknown_role =
                        self.play.unknown_role.or((spot.what == Unchecked::UnknownRole).then_some(spot.span));
                    self.give_up(spot.clone(), Some(&self.current(active)))
                }
                Node::Role { role, scope, entry, repeats, validates, steps } => {
                    let mut fresh = self.current(active);
                    let ran_unseen = self.play.unknown_role.map_or(Cond::FALSE, BlindSpot::perhaps);
                    for (lane, reach) in fresh.iter_mut().filter(|_| !repeats.is_true()) {
                        let progress = self.world.lanes[*lane].control.roles.entry(role.key).or_default();
                        *reach &= *repeats | !(progress.is_completed() | ran_unseen);
                    }
                    fresh.retain(|(_, reach)| !reach.is_false());
                    if fresh.is_empty() {
                        continue;
                    }
                    self.validate_arguments(role, scope, *entry, &only_where(&fresh, *validates));
                    self.steps(steps, &fresh);
                    for (lane, reach) in self.present(&fresh) {
                        let lane = &mut self.world.lanes[lane];
                        lane.control.left_role &= !reach;
                        lane.control.roles.entry(role.key).or_default().complete();
                    }
                }
            }
        }
    }

    /// Hosts that include the same thing for the same item run it together.
    pub(super) fn include_all(&mut self, task: &Arc<Task>, scope: &Scope, mut wishes: Vec<Inclusion>) {
        wishes.sort_by_key(|wish| wish.index);
        let mut groups: indexmap::IndexMap<(usize, Included), Vec<Inclusion>> = Default::default();
        for wish in wishes {
            groups.entry((wish.index, wish.what.clone())).or_default().push(wish);
        }
        for ((_, what), wishes) in groups {
            let active = self.current(&wishes.iter().map(|wish| (wish.lane, wish.when)).collect::<Vec<_>>());
            if active.is_empty() || self.fuel == 0 || self.recurses_too_deeply(task, &what, &active) {
                continue;
            }
            let items = Vec::from_iter(wishes.into_iter().map(|wish| (wish.lane, wish.items)));
            self.with_items(&items, |run| run.include(task, scope, what, active));
        }
    }

    /// Runs `work` with these loop variables in each lane.
    pub(super) fn with_items(&mut self, items: &[LaneItems], work: impl FnOnce(&mut Self)) {
        for (lane, items) in items {
            for leaf in self.world.lanes.leaves(*lane) {
                let lane = &mut self.world.lanes[leaf];
                for (name, slot) in items {
                    let slot = lane.who().host().map_or_else(|| slot.clone(), |host| slot.localize(host));
                    lane.variables.push_item(*name, slot);
                }
            }
        }
        work(self);
        for (lane, added) in items {
            for leaf in self.world.lanes.leaves(*lane) {
                added.iter().for_each(|_| self.world.lanes[leaf].variables.pop_item());
            }
        }
    }

    pub(super) fn batch_lanes(&self) -> Vec<LaneId> {
        let mut lanes: Vec<LaneId> = self.world.batch.iter().map(|&(host, _)| self.world.lanes.of(host).id()).collect();
        lanes.dedup();
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    fn block(&mut self, block: &[Node], rescue: &[Node], always: &[Node], active: &Active) {
        if rescue.is_empty() && always.is_empty() {
            return self.steps(block, active);
        }
        let entered = self.current(active);
        self.steps(block, &entered);
        if !rescue.is_empty() {
            let mut failed = self.take_failures(&entered);
            failed.retain_mut(|(lane, when)| {
                let control = &mut self.world.lanes[*lane].control;
                let missing = *when & control.misses_rescue;
                (control.failed, control.misses_rescue) = (control.failed | missing, control.misses_rescue & !missing);
                *when &= !missing;
                !when.is_false()
            });
            for (name, keys) in [
                ("ansible_failed_task", ["name", "action", "args"]),
                ("ansible_failed_result", ["msg", "failed", "changed"]),
            ] {
                let mut value = Map::over(Sym::fresh(Some(Who::Me), &shapes::MAP));
                keys.into_iter().for_each(|key| value.set(Data::from(key), Sym::fresh(Some(Who::Me), &shapes::ANY)));
                let value = value.finish();
                for &(lane, when) in &failed {
                    let lane = &mut self.world.lanes[lane];
                    let (when, value) = (when & !lane.control.follows_failure, value.clone());
                    lane.variables.set(name.into(), Slot::new(when, value, Mark::PUBLIC, Default::default()));
                }
            }
            failed.iter().for_each(|&(lane, when)| self.world.lanes[lane].control.follows_failure &= !when);
            let outer = self.play.rescuing.len();
            self.play.rescuing.extend(&failed);
            self.steps(rescue, &failed);
            self.play.rescuing.truncate(outer);
        }
        // A host on its way to an outer `rescue` runs `always` first.
        let failed = self.take_failures(&entered);
        self.steps(always, &entered);
        for (lane, when) in self.present(&failed) {
            self.world.lanes[lane].control.failed |= when;
        }
    }

    fn take_failures(&mut self, entered: &Active) -> Active {
        let mut failed = self.present(entered);
        failed.retain_mut(|(lane, reach)| {
            let lane = &mut self.world.lanes[*lane];
            (*reach, lane.control.failed) = (*reach & lane.control.failed, lane.control.failed & !*reach);
            !reach.is_false()
        });
        failed
    }

    fn include(&mut self, task: &Arc<Task>, scope: &Scope, what: Included, active: Active) {
        let mut inner = self.enclose(scope, &task.keywords, FrameKind::Include);
        if let Some(apply) = &task.apply {
            inner = self.enclose(&inner, apply, FrameKind::Block);
        }
        let mut nodes = Vec::new();
        self.play.including = Some(active.clone());
        match &what {
            Included::Tasks(path) => nodes = self.compile_included(path, inner),
            Included::Role(role) => {
                // Ansible lays the parameters of the including role over the task's own vars.
                let overrides = |params: &&Arc<Vars>| {
                    params.entries.keys().any(|name| task.keywords.vars.entries.contains_key(name))
                };
                for params in scope.role.iter().flat_map(|role| &role.params).filter(overrides) {
                    let keywords = Arc::new(Keywords { vars: params.clone(), ..Keywords::default() });
                    inner = self.enclose(&inner, &keywords, FrameKind::Include);
                }
                self.included_role(role, task, inner, &mut nodes)
            }
        }
        self.play.including = None;
        self.play.includes.push((what, active.clone()));
        self.steps(&nodes, &active);
        self.play.includes.pop();
    }

    /// Some host has come to the include that is being expanded, whose public roles the whole play then sees.
    pub(super) fn exports_when(&mut self) -> Cond {
        let Some(active) = &self.play.including.clone() else { return Cond::TRUE };
        // A host's own condition stands beside those of the named hosts, so that the same `when` guards a read.
        let anywhere = |&(lane, reach): &(LaneId, Cond)| reach | on_any_host(&self.world.lanes[lane], reach);
        let is_certain = active.iter().any(|(_, reach)| reach.is_true());
        let when = if is_certain { Cond::TRUE } else { Cond::any(self.present(active).iter().map(anywhere)) };
        // The hosts that come here may be in another batch than those that do not.
        when & !self.play.unknown_order.map_or(Cond::FALSE, BlindSpot::perhaps) & self.is_loaded_in_time(active)
    }

    /// Under `free`, a host that passes an include by may read before another host has loaded it.
    fn is_loaded_in_time(&mut self, including: &Active) -> Cond {
        let including = self.present(including);
        let certain = including.iter().filter(|(_, reach)| reach.is_true());
        let hosts: usize = certain.map(|&(lane, _)| self.world.lanes[lane].hosts().len()).sum();
        if !self.world.is_free || self.world.batch.len() <= hosts.max(1) {
            return Cond::TRUE;
        }
        let is_loaded = Sym::result(Who::Me, RACE.into(), &shapes::BOOL).truth();
        including.iter().for_each(|&(lane, reach)| self.ledger.assume(lane, !reach | is_loaded));
        self.ledger.narrow();
        is_loaded
    }

    /// A retry loop is followed for a few rounds, and then assumed to have ended.
    fn recurses_too_deeply(&mut self, task: &Task, what: &Included, active: &Active) -> bool {
        let earlier: Vec<&Active> =
            self.play.includes.iter().filter(|(other, _)| other == what).map(|(_, entered)| entered).collect();
        let is_certain =
            earlier.last().is_none_or(|entered| self.present(entered).iter().any(|lane| active.contains(lane)));
        if !is_certain && earlier.len() >= MOST_RETRIES {
            active.iter().for_each(|&(lane, when)| self.ledger.assume(lane, !when));
            self.ledger.narrow();
            return true;
        }
        if self.play.includes.len() < MOST_NESTING / 2 {
            return false;
        }
        self.note(Rule::AnalysisLimit, Severity::Note, task.span, "includes nest too deeply to follow".into(), None);
        self.give_up(BlindSpot::new(Unchecked::TooDeep, task.span).hiding_tasks().defining(Names::Any), Some(active));
        true
    }
}

pub(super) fn only_where(active: &[(LaneId, Cond)], when: Cond) -> Active {
    active.iter().map(|&(lane, reach)| (lane, reach & when)).collect()
}

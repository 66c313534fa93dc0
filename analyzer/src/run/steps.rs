//! Control flow: blocks, roles, dynamic includes and `meta`.

use std::sync::Arc;

use playproof_graph::{
    Data, Name,
    lazy::Vars,
    playbook::{Keywords, Task},
};

use super::{
    Active, Run,
    compile::{MOST_NESTING, Node, is_start},
};
use crate::{
    logic::{Cond, Sym, shapes},
    report::{Rule, Severity},
    state::{BlindSpot, FrameKind, Lane, LaneId, Scope, Slot},
    task::Included,
    value::Map,
};

/// How often a file may include itself when only the run can tell whether it does.
const MOST_RETRIES: usize = 2;

/// Loop variables, as one lane has them.
pub(super) type LaneItems = (LaneId, Vec<(Name, Slot)>);

/// One lane's wish to include something.
pub(super) struct Inclusion {
    pub lane: LaneId,
    pub when: Cond,
    pub what: Included,
    pub index: usize,
    pub items: Vec<(Name, Slot)>,
}

impl Run<'_> {
    pub(super) fn steps(&mut self, nodes: &[Node], active: &Active) {
        for node in nodes {
            match node {
                _ if self.fuel == 0 => return,
                Node::Task(task, scope) => {
                    self.started = self.started || is_start(task, scope, self.world.invocation);
                    if self.started {
                        self.task(task, scope, active);
                    } else {
                        self.history.before_start.insert(task.span);
                    }
                }
                Node::Block { block, rescue, always } => self.block(block, rescue, always, active),
                Node::Role { role, scope, entry, allow_duplicates, validate, steps } => {
                    let mut fresh = self.current(active);
                    for (lane, reach) in fresh.iter_mut().filter(|_| !allow_duplicates) {
                        *reach &=
                            !self.world.lanes[*lane].roles_completed.get(&role.key).copied().unwrap_or(Cond::FALSE);
                    }
                    fresh.retain(|(_, reach)| !reach.is_false());
                    if fresh.is_empty() {
                        continue;
                    }
                    if *validate {
                        self.validate_arguments(role, scope, *entry, &fresh);
                    }
                    self.steps(steps, &fresh);
                    for (lane, reach) in self.present(&fresh) {
                        let lane = &mut self.world.lanes[lane];
                        lane.left_role &= !reach;
                        lane.roles_completed
                            .extend(lane.roles_started.get(&role.key).map(|started| (role.key, *started)));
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
                    lane.answers.get_mut().forget(*name);
                    lane.items.push((*name, if let [only] = *lane.hosts { slot.localize(only) } else { slot.clone() }));
                }
            }
        }
        work(self);
        for (lane, added) in items {
            for leaf in self.world.lanes.leaves(*lane) {
                let Lane { items, answers, .. } = &mut self.world.lanes[leaf];
                items.drain(items.len() - added.len()..).for_each(|(name, _)| answers.get_mut().forget(name));
            }
        }
    }

    pub(super) fn meta(&mut self, action: Name, task: &Task, hosts: &Active) {
        let leave = |run: &mut Self, hosts: &Active, which: fn(&mut Lane) -> &mut Cond| {
            for (lane, when) in run.present(hosts) {
                *which(&mut run.world.lanes[lane]) |= when;
            }
            run.world.host_lists.get_mut().retain(|list, _| matches!(*list, "groups" | "all"));
        };
        match action.as_str() {
            "flush_handlers" => self.flush_handlers(hosts),
            "end_host" => leave(self, hosts, |lane| &mut lane.left_play),
            "end_role" => leave(self, hosts, |lane| &mut lane.left_role),
            "end_play" | "end_batch" => {
                let when = Cond::any(hosts.iter().map(|(_, when)| *when));
                let batch = self.batch_lanes().into_iter().map(|lane| (lane, when)).collect();
                leave(self, &batch, |lane| &mut lane.left_play);
                self.play_ended |= when & (action == "end_play").into();
            }
            "clear_facts" => {
                for (lane, when) in self.present(hosts) {
                    let lane = &mut self.world.lanes[lane];
                    let kept = lane
                        .gathered
                        .iter_mut()
                        .map(|gathering| &mut gathering.when)
                        .chain(lane.facts.0.values_mut().map(|slot| &mut slot.when));
                    kept.for_each(|kept| *kept &= !when);
                    lane.answers.get_mut().clear();
                }
            }
            "refresh_inventory"
                if self.world.written.iter().any(|file| {
                    self.world
                        .inventory
                        .hosts
                        .values()
                        .any(|host| host.source.is_some_and(|source| source.ends_with(file.as_str())))
                }) =>
            {
                self.world.add_blind_spot(BlindSpot {
                    span: task.span,
                    reason: "the inventory is rewritten during the run",
                    prefix: None,
                    any_name: true,
                });
            }
            _ => {}
        }
    }

    pub(super) fn batch_lanes(&self) -> Vec<LaneId> {
        let mut lanes: Vec<LaneId> = self.world.batch.iter().map(|&(host, _)| self.world.lanes.of(host).id).collect();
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
            let failed = self.take_failures(&entered);
            for (name, keys) in [
                ("ansible_failed_task", ["name", "action", "args"]),
                ("ansible_failed_result", ["msg", "failed", "changed"]),
            ] {
                self.renews(name.into());
                for &(lane, when) in &failed {
                    let lane = &mut self.world.lanes[lane];
                    let mut value = Map::over(Sym::fresh(Some(lane.who()), &shapes::MAP));
                    keys.into_iter()
                        .for_each(|key| value.set(Data::from(key), Sym::fresh(Some(lane.who()), &shapes::ANY)));
                    lane.answers.get_mut().forget(name.into());
                    lane.set.write(
                        name.into(),
                        Slot {
                            when: when & !lane.follows_failure,
                            value: value.finish(),
                            secret: false,
                            span: Default::default(),
                        },
                    );
                }
            }
            failed.iter().for_each(|&(lane, when)| self.world.lanes[lane].follows_failure &= !when);
            self.steps(rescue, &failed);
        }
        // A host on its way to an outer `rescue` runs `always` first.
        let failed = self.take_failures(&entered);
        self.steps(always, &entered);
        for (lane, when) in self.present(&failed) {
            self.world.lanes[lane].failed |= when;
        }
    }

    fn take_failures(&mut self, entered: &Active) -> Active {
        let mut failed = self.present(entered);
        failed.retain_mut(|(lane, reach)| {
            let lane = &mut self.world.lanes[*lane];
            (*reach, lane.failed) = (*reach & lane.failed, lane.failed & !*reach);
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
        match &what {
            Included::Tasks(path) => nodes = self.compile_file(path, inner),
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
        self.includes.push((what, active.clone()));
        self.steps(&nodes, &active);
        self.includes.pop();
    }

    /// A retry loop is followed for a few rounds, and then assumed to have ended.
    fn recurses_too_deeply(&mut self, task: &Task, what: &Included, active: &Active) -> bool {
        let earlier: Vec<&Active> =
            self.includes.iter().filter(|(other, _)| other == what).map(|(_, entered)| entered).collect();
        let is_certain =
            earlier.last().is_none_or(|entered| self.present(entered).iter().any(|lane| active.contains(lane)));
        if !is_certain && earlier.len() >= MOST_RETRIES {
            active.iter().for_each(|&(lane, when)| self.ledger.assume(lane, !when));
            self.ledger.narrow();
            return true;
        }
        if self.includes.len() < MOST_NESTING / 2 {
            return false;
        }
        let reason = "includes nest too deeply to follow";
        self.note(Rule::AnalysisLimit, Severity::Note, task.span, reason.into(), None);
        self.world.add_blind_spot(BlindSpot { span: task.span, reason, prefix: None, any_name: true });
        true
    }
}

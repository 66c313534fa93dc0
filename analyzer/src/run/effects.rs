//! Applies the effects of a task, once every lane has evaluated it.

use std::{path::Path, sync::Arc};

use playproof_graph::{Data, Name, inventory::HostId, playbook::Task};
use rustc_hash::FxHashMap;

use super::{Active, Evaluation, Run, steps::Inclusion};
use crate::{
    logic::{Cond, Sym, Traits},
    state::{BlindSpot, IncludedVar, Lane, LaneId, Scope},
    task::{Effect, Outcome, Owner, Store},
    value::Value,
};

impl Run<'_> {
    /// With `once`, what the task sets goes to every host of the batch.
    pub(super) fn apply(&mut self, task: &Arc<Task>, scope: &Scope, once: bool, outcomes: Vec<Evaluation<Outcome>>) {
        let (mut includes, mut delegated, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        let mut metas: FxHashMap<Name, Active> = FxHashMap::default();
        let (mut batch, mut masked) = (None, Vec::new());
        let is_fatal = scope.rescued && self.fails_every_host(task, scope);
        let present = Vec::from_iter(outcomes.iter().filter(|_| is_fatal).map(|it| (it.lane, it.reach)));
        for Evaluation { lane, result, .. } in outcomes {
            for effect in result.effects {
                match effect {
                    Effect::Write { owner, .. } | Effect::Gather { owner, .. } | Effect::LoadVars { owner, .. } => {
                        match owner {
                            Owner::Itself if once => {
                                for other in batch.get_or_insert_with(|| self.batch_lanes()).clone() {
                                    self.store(other, effect.clone());
                                }
                            }
                            Owner::Itself => self.store(lane, effect),
                            Owner::Host(host) => {
                                self.world.ties.touch(host, self.world.step);
                                // Of several hosts that write, the last one's value stays.
                                if !once && !matches!(effect, Effect::Gather { .. }) {
                                    self.world.ties.by_position();
                                }
                                delegated.push((host, self.world.lanes[lane].hosts.last().copied(), effect))
                            }
                            Owner::Unknown => self.delegate_to_unknown(task, &effect),
                        }
                    }
                    Effect::Notify { when, name } => {
                        for (arm, name) in name.arms().iter() {
                            self.notify(lane, when & *arm, name);
                        }
                    }
                    Effect::Include { when, what, index, items } => {
                        includes.push(Inclusion { lane, when, what, index, items })
                    }
                    Effect::Meta { when, action } => metas.entry(action).or_default().push((lane, when)),
                    Effect::Fail { when } if is_fatal && !once => {
                        let anywhere = on_any_host(&self.world.lanes[lane], when);
                        for &(other, reach) in &present {
                            let other = &mut self.world.lanes[other];
                            other.follows_failure |= reach & anywhere & !other.failed;
                            other.failed |= reach & anywhere;
                        }
                        self.world.lanes[lane].failed |= when;
                        self.world.lanes[lane].follows_failure &= !when;
                        self.world.ties.shared.set(true);
                    }
                    Effect::Fail { when } if scope.rescued => {
                        let lanes =
                            if once { batch.get_or_insert_with(|| self.batch_lanes()).clone() } else { vec![lane] };
                        lanes.into_iter().for_each(|lane| self.world.lanes[lane].failed |= when);
                    }
                    Effect::Fail { when } => self.ledger.fails(&self.world, lane, when, task),
                    Effect::Assume(cond) => self.ledger.assume(lane, cond),
                    Effect::Path { when, path, exists } => {
                        let paths = &mut self.world.lanes[lane].paths;
                        if let Some(gone) = path.as_str().filter(|_| !exists) {
                            let is_below =
                                |other: &Value| other.as_str().is_some_and(|other| Path::new(other).starts_with(gone));
                            paths
                                .iter_mut()
                                .filter(|(other, _)| is_below(other))
                                .for_each(|(_, known)| *known &= !when);
                        }
                        let known = paths.entry(path).or_default();
                        *known = when.pick(exists.into(), *known);
                    }
                    Effect::Connected(checked) => self.world.lanes[lane].connection_checked = checked,
                    Effect::Mask(name) => masked.push(name),
                    Effect::Blind(spot) => self.world.add_blind_spot(spot),
                    Effect::Wrote(name) => self.world.written.extend([name]),
                    Effect::Problem(problem) => self.problems([&problem]),
                    Effect::AddHost { .. } | Effect::GroupBy { .. } => changes.push((lane, effect)),
                }
            }
        }
        self.ledger.narrow();
        self.delegate(delegated);
        let known = [self.world.inventory.hosts.len(), self.world.inventory.groups.len()];
        self.change_inventory(changes);
        self.world.mask(masked, known);
        for (action, hosts) in metas {
            self.meta(action, task, &hosts);
        }
        self.include_all(task, scope, includes);
    }

    /// Whether `any_errors_fatal` sends every host to the `rescue` when one fails.
    fn fails_every_host(&self, task: &Task, scope: &Scope) -> bool {
        let mut settings = scope.inherited(&task.keywords).rev().flat_map(|keywords| &keywords.others);
        let setting = settings.find(|(name, _)| *name == "any_errors_fatal").and_then(|(_, it)| it.as_const());
        self.world.dialect.rescues_every_host() && setting.map_or(self.world.config.any_errors_fatal, Data::truthy)
    }

    fn store(&mut self, lane: LaneId, effect: Effect) {
        if let Effect::LoadVars { vars, .. } = &effect {
            self.world.note_locked(vars);
        }
        store(&mut self.world.lanes[lane], effect);
    }

    /// Each entry is the receiver, the host whose values these are, and the effect.
    fn delegate(&mut self, delegated: Vec<(HostId, Option<HostId>, Effect)>) {
        // Gathering for a whole group is the same for each member, so the group's lanes can stay whole.
        let mut received: FxHashMap<HostId, Vec<usize>> = FxHashMap::default();
        let mut effects: Vec<Effect> = Vec::new();
        for (host, source, mut effect) in delegated {
            if let (Effect::Write { slot, .. }, Some(source)) = (&mut effect, source) {
                *slot = slot.localize(source);
            }
            let known = effects
                .iter()
                .rev()
                .take(4)
                .position(|other| is_same(other, &effect))
                .map(|back| effects.len() - 1 - back);
            received.entry(host).or_default().push(known.unwrap_or(effects.len()));
            effects.extend(known.is_none().then_some(effect));
        }
        let mut lanes: Vec<LaneId> = received.keys().map(|&host| self.world.lanes.of(host).id).collect();
        lanes.sort_unstable();
        lanes.dedup();
        for lane in lanes {
            self.world.lanes.split_by(lane, |host| received.get(&host));
            for leaf in self.world.lanes.leaves(lane) {
                for &index in received.get(&self.world.lanes[leaf].hosts[0]).into_iter().flatten() {
                    self.store(leaf, effects[index].clone());
                }
            }
        }
    }

    fn delegate_to_unknown(&mut self, task: &Task, effect: &Effect) {
        let prefix = match effect {
            Effect::Write { name, .. } => Some(name.to_string()),
            Effect::Gather { .. } => Some("ansible_".into()),
            _ => None,
        };
        let reason = "it may be set on a delegate that only the run knows";
        self.world.add_blind_spot(BlindSpot { span: task.span, reason, any_name: prefix.is_none(), prefix });
    }

    fn change_inventory(&mut self, changes: Vec<(LaneId, Effect)>) {
        if changes.is_empty() {
            return;
        }
        let sizes: Vec<usize> = self.world.inventory.groups.values().map(|group| group.hosts.len()).collect();
        let by_lane = changes.iter().any(|(_, effect)| matches!(effect, Effect::GroupBy { .. }));
        for (lane, effect) in changes {
            match effect {
                Effect::AddHost { when, name, groups, vars } => self.add_host(when, name, groups, vars),
                Effect::GroupBy { when, name, parents } => {
                    self.join(lane, &self.world.lanes[lane].hosts.clone(), when, &name, &parents)
                }
                _ => {}
            }
        }
        // Hosts join in the order of the inventory, whichever lanes they are in.
        for (index, group) in self.world.inventory.groups.values_mut().enumerate().filter(|_| by_lane) {
            group.hosts[sizes.get(index).copied().unwrap_or(0)..].sort_unstable();
        }
        self.regroup();
    }
}

/// The condition that `when` holds for some host of the lane.
fn on_any_host(lane: &Lane, when: Cond) -> Cond {
    const MOST_HOSTS: usize = 16;
    match &*lane.hosts {
        hosts if hosts.len() > MOST_HOSTS && when.traits().has(Traits::MINE) => Sym::opaque().truth(),
        hosts => Cond::any(hosts.iter().map(|&host| when.localize(host))),
    }
}

fn store(lane: &mut Lane, effect: Effect) {
    let answers = lane.answers.get_mut();
    match &effect {
        Effect::Write { store: Store::Set, name, .. } => answers.forget(*name),
        Effect::LoadVars { vars, .. } => vars.entries.keys().for_each(|name| answers.forget(*name)),
        _ => answers.clear(),
    }
    match effect {
        Effect::Write { store: Store::Set, name, slot, .. } => lane.set.write(name, slot),
        Effect::Write { store: Store::Facts, name, slot, .. } => lane.facts.write(name, slot),
        Effect::Gather { gathering, .. } => {
            match lane
                .gathered
                .iter_mut()
                .find(|other| other.collectors == gathering.collectors && other.filter == gathering.filter)
            {
                Some(other) => other.when |= gathering.when,
                None => lane.gathered.push(gathering),
            }
        }
        Effect::LoadVars { when, vars, merges, .. } if !when.is_false() => {
            for (name, var) in &vars.entries {
                let definitions = lane.included.entry(*name).or_default();
                definitions.retain(|earlier| !earlier.when.implies(when) || (merges && earlier.var.span != var.span));
                definitions.push(IncludedVar { when, var: var.clone(), merges });
            }
        }
        _ => {}
    }
}

fn is_same(a: &Effect, b: &Effect) -> bool {
    match (a, b) {
        (Effect::Gather { gathering: a, .. }, Effect::Gather { gathering: b, .. }) => {
            (a.when, a.collectors, &a.filter) == (b.when, b.collectors, &b.filter)
        }
        (
            Effect::Write { store, name, slot, .. },
            Effect::Write { store: other_store, name: other_name, slot: other, .. },
        ) => (store, name, slot.when, &slot.value) == (other_store, other_name, other.when, &other.value),
        _ => false,
    }
}

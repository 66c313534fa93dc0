//! Applies the effects of a task, once every lane has evaluated it.

use std::sync::Arc;

use playproof_graph::{Data, inventory::HostId, playbook::Task};
use rustc_hash::FxHashMap;

use super::{Active, Evaluation, Inclusion, Run};
use crate::{
    ansible::Level,
    domain::{BlindSpot, Cond, Marked, Names, Renaming, Sym, Traits, Unchecked},
    explain::assertion,
    state::{Lane, LaneId, Scope, Slot},
    task::{Effect, Meta, Outcome, Owner, Store},
};

impl Run<'_> {
    /// With `once`, what the task sets goes to every host of the batch.
    pub(super) fn apply(&mut self, task: &Arc<Task>, scope: &Scope, once: bool, outcomes: Vec<Evaluation<Outcome>>) {
        let (mut includes, mut delegated, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        let mut metas: FxHashMap<Meta, Active> = FxHashMap::default();
        let mut batch = None;
        let is_fatal = scope.enclosing.rescued && self.fails_every_host(task, scope);
        let setting = scope.enclosing.other_keyword(&task.keywords, "any_errors_fatal");
        let is_templated = is_fatal && setting.is_some_and(|setting| setting.as_const().is_none());
        let is_set = if is_templated { Sym::opaque().truth() } else { Cond::TRUE };
        // Unless it stops every host, and so the run, a failure only parts its host from the others until then.
        let fails = |it: &Evaluation<Outcome>| {
            it.result.effects.iter().any(|it| matches!(it, Effect::Fail { when } if when.is_true()))
        };
        let may_revive = !self.revivals.is_empty() && !once && !outcomes.iter().all(fails);
        let stray_skip = if once { None } else { self.stray_skip(task, scope, &outcomes) };
        let (mut arriving, mut unhandled, mut for_all) = (Vec::new(), Vec::new(), Cond::FALSE);
        for Evaluation { lane, reach, result, .. } in outcomes {
            let runner = self.world.lanes[lane].only_host().filter(|_| once);
            let for_others =
                |effect: &Effect| runner.map_or_else(|| effect.clone(), |host| effect.rename(Renaming::ToName(host)));
            for effect in result.effects {
                let is_for_others = matches!(effect, Effect::AddHost { .. })
                    || matches!(effect, Effect::Meta { action, .. } if action.runs_once());
                match if is_for_others { for_others(&effect) } else { effect } {
                    ref effect @ (Effect::Write { owner, .. }
                    | Effect::Gather { owner, .. }
                    | Effect::LoadVars { owner, .. }) => {
                        match owner {
                            // Under `free` each host has its own result, until that of another host arrives.
                            Owner::Itself if once && self.world.is_free => {
                                store(&mut self.world.lanes[lane], effect.clone());
                                arriving.push((lane, for_others(effect)));
                            }
                            Owner::Itself if once => {
                                let theirs = for_others(effect);
                                for &other in batch.get_or_insert_with(|| self.batch_lanes()).iter() {
                                    hand_over(
                                        &mut self.world.lanes[other],
                                        if other == lane { effect } else { &theirs },
                                    );
                                }
                            }
                            Owner::Itself => store(&mut self.world.lanes[lane], effect.clone()),
                            Owner::Host(host) => {
                                self.cross_host.touch(host, self.step);
                                // Of several hosts that write, the last one's value stays.
                                if !once && !matches!(effect, Effect::Gather { .. }) {
                                    self.cross_host.by_position();
                                }
                                delegated.push((host, self.world.lanes[lane].hosts().last().copied(), effect.clone()))
                            }
                            Owner::Unknown => self.delegate_to_unknown(task, effect),
                        }
                    }
                    Effect::Notify { ran, changed, name } => {
                        for (arm, value) in name.value.arms().iter() {
                            if !self.notify(lane, ran & changed & *arm, value) {
                                unhandled.push((
                                    lane,
                                    ran & *arm,
                                    changed,
                                    Marked { value: value.clone(), mark: name.mark },
                                ));
                            }
                        }
                    }
                    Effect::Include { when, what, index, items } => {
                        includes.push(Inclusion { lane, when, what, index, items })
                    }
                    Effect::Meta { when, action } => metas.entry(action).or_default().push((lane, when)),
                    Effect::Fail { when } if is_fatal && !once => {
                        let lane = &mut self.world.lanes[lane];
                        lane.control.failed |= when;
                        for_all |= on_any_host(lane, when) & is_set;
                        self.cross_host.shared = true;
                    }
                    Effect::Fail { when } if scope.enclosing.rescued => {
                        self.world.lanes[lane].control.failed |= when;
                        if once {
                            self.fail_beside(lane, runner.map_or(when, |host| when.localize(host)));
                        }
                    }
                    // To assume it away would take these hosts for absent, and prove all that follows.
                    Effect::Fail { when }
                        if reach.traits().has(Traits::OPAQUE)
                            && reach.implies(when)
                            && self.play.includes.is_empty() => {}
                    Effect::Fail { when } if may_revive => self.drop_hosts(lane, when),
                    Effect::Fail { when } => {
                        self.ledger
                            .fails(&self.world, when, self.occasion(lane, scope, Some(task), when), || assertion(task))
                    }
                    Effect::Assume(cond) => self.ledger.assume(lane, cond),
                    Effect::Path { when, path, exists } => {
                        self.world.lanes[lane].variables.set_path(when, path, exists)
                    }
                    Effect::RanProgram { on_controller } => {
                        self.world.files.run_program(self.world.setup.db, task.span, on_controller)
                    }
                    Effect::MadeName(name) => self.world.hosts.add_name(name),
                    Effect::Wrote(file) => self.world.files.write(file),
                    Effect::Unread(file) => self
                        .unread_vars(&file)
                        .into_iter()
                        .for_each(|spot| self.give_up(spot, Some(&[(lane, Cond::TRUE)]))),
                    effect @ (Effect::AddHost { .. } | Effect::GroupBy { .. }) => changes.push((lane, effect)),
                }
            }
        }
        if !for_all.is_false() {
            self.batch_lanes().into_iter().for_each(|lane| self.world.lanes[lane].follow_failure(for_all));
        }
        if let Some(skip) = stray_skip {
            self.batch_lanes().into_iter().for_each(|lane| store(&mut self.world.lanes[lane], skip.clone()));
        }
        self.hand_over_in_any_order(arriving);
        for (lane, ran, changed, name) in unhandled {
            self.missing_handler(task, scope, (lane, ran), changed, name);
        }
        self.ledger.narrow();
        self.delegate(delegated);
        self.change_inventory(changes);
        for (action, hosts) in metas {
            self.meta(action, task, scope, &hosts);
        }
        self.include_all(task, scope, includes);
    }

    /// The skipped result of one host that may replace those of the others, depending on which comes last.
    fn stray_skip(&self, task: &Task, scope: &Scope, outcomes: &[Evaluation<Outcome>]) -> Option<Effect> {
        let (register, _) = task.register.filter(|_| self.world.batch.len() > 1)?;
        let setting = scope.enclosing.keyword(&task.keywords, |keywords| &keywords.run_once)?;
        if setting.as_const().is_some() || !self.world.setup.dialect().shares_skips_under_templated_run_once() {
            return None;
        }
        let Evaluation { result, .. } = outcomes.iter().find(|it| !it.reach.implies(it.result.ran))?;
        result.effects.iter().find_map(|effect| match effect {
            Effect::Write { name, slot, .. } if *name == register => {
                let slot = Slot { when: Sym::opaque().truth(), value: slot.value.clone().given(!result.ran), ..*slot };
                Some(Effect::Write { owner: Owner::Itself, store: Store::Set, name: register, slot })
            }
            _ => None,
        })
    }

    /// A `run_once` task that fails on the lane `runner` fails the rest of the batch too.
    fn fail_beside(&mut self, runner: LaneId, when: Cond) {
        let is_twice = self.world.setup.dialect().rescues_only_the_runner() && !self.world.is_free;
        for other in self.batch_lanes().into_iter().filter(|&other| other != runner) {
            let other = &mut self.world.lanes[other];
            if is_twice {
                other.control.misses_rescue |= when & other.running();
                other.follow_failure(when);
            } else {
                other.control.failed |= when;
            }
        }
    }

    /// Every host gets what each other one has set, but only the run knows when, and so which value comes last.
    fn hand_over_in_any_order(&mut self, effects: Vec<(LaneId, Effect)>) {
        for (source, effect) in effects {
            for lane in self.batch_lanes().into_iter().filter(|&lane| lane != source) {
                let mut so_far = effect.clone();
                if let Effect::Write { store: Store::Set, slot, .. } = &mut so_far {
                    slot.when &= Sym::opaque().truth();
                    self.play.on_the_way.push((lane, effect.clone()));
                }
                hand_over(&mut self.world.lanes[lane], &so_far);
            }
        }
    }

    /// By the end of a batch all of that has arrived.
    pub(super) fn finish_handing_over(&mut self) {
        for (lane, effect) in std::mem::take(&mut self.play.on_the_way) {
            for leaf in self.world.lanes.leaves(lane) {
                let (lane, mut effect) = (&mut self.world.lanes[leaf], effect.clone());
                if let Effect::Write { name, slot, .. } = &mut effect {
                    slot.when &= !Cond::any(lane.variables.writes(*name).iter().map(|(slot, _)| slot.when));
                }
                hand_over(lane, &effect);
            }
        }
    }

    /// Whether `any_errors_fatal` may send every host to the `rescue` when one fails.
    fn fails_every_host(&self, task: &Task, scope: &Scope) -> bool {
        let setting = scope.enclosing.other_keyword(&task.keywords, "any_errors_fatal");
        self.world.setup.dialect().rescues_every_host()
            && !self.world.is_free
            && setting.map_or(self.world.setup.config().any_errors_fatal, |it| it.as_const().is_none_or(Data::truthy))
    }

    /// Each entry is the receiver, the host whose values these are, and the effect.
    fn delegate(&mut self, delegated: Vec<(HostId, Option<HostId>, Effect)>) {
        // Gathering for a whole group is the same for each member, so the group's lanes can stay whole.
        let mut received: FxHashMap<HostId, Vec<usize>> = FxHashMap::default();
        let mut effects: Vec<Effect> = Vec::new();
        for (host, source, effect) in delegated {
            let effect = source.map_or_else(|| effect.clone(), |source| effect.rename(Renaming::ToName(source)));
            let known = effects
                .iter()
                .rev()
                .take(4)
                .position(|other| is_same(other, &effect))
                .map(|back| effects.len() - 1 - back);
            received.entry(host).or_default().push(known.unwrap_or(effects.len()));
            effects.extend(known.is_none().then_some(effect));
        }
        let mut lanes: Vec<LaneId> = received.keys().map(|&host| self.world.lanes.of(host).id()).collect();
        lanes.sort_unstable();
        lanes.dedup();
        for lane in lanes {
            self.world.lanes.split_by(lane, |host| received.get(&host));
            for leaf in self.world.lanes.leaves(lane) {
                for &index in received.get(&self.world.lanes[leaf].hosts()[0]).into_iter().flatten() {
                    hand_over(&mut self.world.lanes[leaf], &effects[index]);
                }
            }
        }
    }

    fn delegate_to_unknown(&mut self, task: &Task, effect: &Effect) {
        let spot = BlindSpot::new(Unchecked::UnknownDelegate, task.span);
        let spot = match effect {
            Effect::Write { name, .. } => spot.replacing(Level::SetFact, Names::Listed([*name].into())),
            Effect::LoadVars { file, .. } => {
                spot.replacing(Level::IncludeVars, Names::Listed(file.vars.entries.keys().copied().collect()))
            }
            _ => spot.defining(Names::starting("ansible_")),
        };
        self.cross_host.shared = true;
        self.give_up(spot, Some(&Vec::from_iter(self.world.lanes.iter().map(|lane| (lane.id(), Cond::TRUE)))));
    }

    fn change_inventory(&mut self, changes: Vec<(LaneId, Effect)>) {
        if changes.is_empty() {
            return;
        }
        let sizes: Vec<usize> = self.world.hosts.inventory().groups.values().map(|group| group.hosts.len()).collect();
        let by_lane = changes.iter().any(|(_, effect)| matches!(effect, Effect::GroupBy { .. }));
        for (lane, effect) in changes {
            match effect {
                Effect::AddHost { when, name, groups, vars } => self.add_host(when, name, groups, vars),
                Effect::GroupBy { when, name, parents } => {
                    self.join(lane, &self.world.lanes[lane].hosts().clone(), when, &name, &parents)
                }
                _ => {}
            }
        }
        // Hosts join in the order of the inventory, whichever lanes they are in.
        for (index, group) in self.world.hosts.inventory_mut().groups.values_mut().enumerate() {
            if by_lane {
                group.hosts[sizes.get(index).copied().unwrap_or(0)..].sort_unstable();
            }
        }
        self.regroup();
    }
}

/// The condition that `when` holds for some host of the lane.
pub(super) fn on_any_host(lane: &Lane, when: Cond) -> Cond {
    const MOST_HOSTS: usize = 16;
    match &**lane.hosts() {
        hosts if hosts.len() > MOST_HOSTS && when.traits().has(Traits::MINE) => Sym::opaque().truth(),
        hosts => Cond::any(hosts.iter().map(|&host| when.localize(host))),
    }
}

/// Stores what another host has made.
fn hand_over(lane: &mut Lane, effect: &Effect) {
    store(lane, lane.own_terms().map_or_else(|| effect.clone(), |own| effect.rename(own)));
}

fn store(lane: &mut Lane, effect: Effect) {
    match effect {
        Effect::Write { store: Store::Set, name, slot, .. } => lane.variables.set(name, slot),
        Effect::Write { store: Store::Facts, name, slot, .. } => lane.variables.write_fact(name, slot),
        Effect::Gather { gathering, .. } => lane.variables.gather(gathering),
        Effect::LoadVars { file, merges, .. } => lane.variables.include(&file, merges),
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

//! Evaluates a step once for all the lanes in which it reads the same.
//!
//! Lanes never join, since their states differ for good. But a step reads little of that state. So one lane is
//! evaluated, and each other lane is only asked the few reads that may differ. Those that give the same answers take
//! over the outcome. The rest are grouped by their first other answer, and each group is treated likewise.
//!
//! Say a role is skipped for half the hosts. They part there, share every later step that reads nothing of that role,
//! and are evaluated apart again only where its register is read.

use playproof_graph::playbook::Task;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Active, Evaluation, Run};
use crate::{
    domain::{Cond, Who, renew_budget},
    state::{LaneId, Scope, Split},
    vars::{Difference, TaskState},
};

const LARGE_GROUP: usize = 32;

type Groups<K> = indexmap::IndexMap<K, Active, FxBuildHasher>;

impl Run<'_> {
    /// An evaluation for each lane that `active` comes to, in order.
    pub(super) fn each_lane<T: Clone>(
        &mut self,
        active: Active,
        (scope, task): (&Scope, Option<&Task>),
        mut attempt: impl FnMut(&mut Self, LaneId, Cond) -> Result<Evaluation<T>, Split>,
    ) -> Vec<Evaluation<T>> {
        self.cache.start_step(&self.world);
        let (mut done, mut pending) = (Vec::with_capacity(active.len()), Vec::new());
        self.add_groups(active.clone(), &mut pending);
        while let Some(mut group) = pending.pop() {
            let (lane, reach) = group[0];
            renew_budget();
            match attempt(self, lane, reach) {
                Ok(evaluation) if group.len() == 1 => done.push(evaluation),
                Ok(evaluation) => {
                    done.push(evaluation.clone());
                    self.share(&evaluation, group.split_off(1), (scope, task), &mut done, &mut pending);
                }
                Err(split) => {
                    self.world.lanes.split(lane, &split);
                    self.add_groups(self.present(&group), &mut pending);
                }
            }
        }
        self.charge(&done);
        if done.len() > 1 && !done.iter().map(|it| it.lane).eq(active.iter().map(|(lane, _)| *lane)) {
            let order = FxHashMap::from_iter(self.present(&active).into_iter().map(|(lane, _)| lane).zip(0..));
            done.sort_by_cached_key(|evaluation| order.get(&evaluation.lane).copied().unwrap_or(0usize));
        }
        done
    }

    /// Groups the lanes that may share a step. The first group goes on top.
    fn add_groups(&self, active: Active, pending: &mut Vec<Active>) {
        if active.len() == 1 {
            return pending.push(active);
        }
        let watched = self.observer.as_ref().and_then(|(watch, _)| self.world.hosts.inventory().host(&watch.host?));
        let mut groups = Groups::default();
        for (lane, reach) in active {
            let is_alone = self.world.lanes[lane].who() != Who::Me
                || watched.is_some_and(|host| self.world.lanes.of(host).id() == lane);
            groups.entry((reach, is_alone.then_some(lane))).or_default().push((lane, reach));
        }
        pending.extend(groups.into_values().rev());
    }

    /// Hands `evaluation` to those of the `others` that read the same. The rest become pending.
    fn share<T: Clone>(
        &mut self,
        evaluation: &Evaluation<T>,
        mut others: Active,
        (scope, task): (&Scope, Option<&Task>),
        done: &mut Vec<Evaluation<T>>,
        pending: &mut Vec<Active>,
    ) {
        let is_observed = evaluation.observations.is_some();
        if is_observed && self.observer.as_ref().is_some_and(|(watch, _)| !watch.sees_only_reads()) {
            return pending.extend(others.into_iter().rev().map(|other| vec![other]));
        }
        let reads =
            TaskState::new(&self.world, evaluation.lane, scope, task, &mut self.cache).reads_of_lane(&evaluation.reads);
        let (mut rest, mut named) = (Groups::default(), Vec::new());
        others.reverse();
        while let Some((lane, reach)) = others.pop() {
            let [own, theirs] = [evaluation.lane, lane].map(|lane| &self.world.lanes[lane]);
            let difference = if theirs.who() != Who::Me {
                named.push(vec![(lane, reach)]);
                continue;
            } else if own.variables.blind_spots() != theirs.variables.blind_spots() {
                Some(Difference::Other(theirs.variables.blind_spots().len() as u64))
            } else {
                let state = TaskState::new(&self.world, lane, scope, task, &mut self.cache);
                state
                    .difference(&reads, is_observed)
                    .or_else(|| evaluation.reads.peers_in(theirs).map(Difference::Within))
            };
            match difference {
                Some(Difference::Other(answer)) => rest.entry(answer).or_default().push((lane, reach)),
                Some(Difference::Within(split)) => {
                    self.world.lanes.split(lane, &split);
                    others.extend(self.present(&[(lane, reach)]).into_iter().rev());
                }
                None => {
                    let taken_over = Evaluation { lane, fuel: 0, is_shared: true, ..evaluation.clone() };
                    self.show_taken_over(&taken_over, scope, task);
                    done.push(taken_over);
                }
            }
        }
        // Lanes that all differ, in a way that the grouping does not tell, would each be held against all the others.
        let is_futile = done.last().is_some_and(|last| !last.is_shared);
        let halves = |mut group: Active| {
            let second = (is_futile && group.len() > LARGE_GROUP).then(|| group.split_off(group.len() / 2));
            [group].into_iter().chain(second)
        };
        pending.extend(named.into_iter().chain(rest.into_values().flat_map(halves)).rev());
    }
}

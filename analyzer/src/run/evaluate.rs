//! Evaluates something for each lane, and has it judged.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{Data, lazy::Lazy, playbook::Task};

use super::{Active, Evaluation, Run, Seen};
use crate::{
    domain::{BlindSpot, Cond, Given, Log, Mark, Marked, Unchecked, Value, renew_budget},
    state::{LaneId, Lanes, Scope, Split},
    vars::{Context, Eval, Finished, TaskState},
    verdict::Occasion,
};

/// How many conjunctions of conditions take about as long as one unit of fuel.
const CONJUNCTIONS_PER_STEP: usize = 8;
/// The fuel that an evaluation takes even if it has no template.
const EVALUATION_COST: u64 = 4;
/// Beside the costliest lane of a step, the others pay this fraction, so that the same loop fits for any fleet.
const OTHER_LANES_DISCOUNT: u64 = 8;

impl Run<'_> {
    pub(super) fn effort(&self) -> usize {
        self.fuel_taken + Cond::work_done() / CONJUNCTIONS_PER_STEP
    }

    /// Evaluates `work` for each lane, splitting those whose hosts disagree.
    pub(super) fn evaluate<T: Clone>(
        &mut self,
        lanes: Active,
        scope: &Scope,
        task: Option<&Task>,
        work: impl Fn(&mut Eval) -> T,
    ) -> Vec<Evaluation<T>> {
        self.each_lane(lanes, (scope, task), |run, lane, reach| {
            run.attempt(lane, reach, scope, task, |context| {
                let mut eval = context.interpreter();
                (work(&mut eval), eval.finish())
            })
        })
    }

    /// Takes the fuel of one step.
    pub(super) fn charge<T>(&mut self, done: &[Evaluation<T>]) {
        let costs = done
            .iter()
            .filter(|evaluation| !evaluation.is_shared)
            .map(|evaluation| u64::from(evaluation.fuel) + EVALUATION_COST);
        self.fuel_taken += costs.clone().sum::<u64>() as usize;
        self.fuel =
            self.fuel.saturating_sub(costs.clone().max().unwrap_or(0) + costs.sum::<u64>() / OTHER_LANES_DISCOUNT);
        if self.world.setup.invocation.most_effort.is_some_and(|most| self.effort() > most) {
            self.fuel = 0;
        }
    }

    /// One evaluation for one lane.
    pub(super) fn attempt<T>(
        &mut self,
        lane: LaneId,
        reach: Cond,
        scope: &Scope,
        task: Option<&Task>,
        work: impl FnOnce(&mut Context) -> (T, Log),
    ) -> Result<Evaluation<T>, Split> {
        let (world, watch) = (&self.world, self.observer.as_ref().map(|(watch, _)| *watch));
        let state = TaskState::new(world, lane, scope, task, &mut self.cache);
        let mut context = Context::new(state, &mut self.reuse.memo, reach, watch);
        let (result, log) = work(&mut context);
        if log.hangs_on_the_name() {
            context.split_into_hosts();
        }
        if let Some(split) = context.split() {
            return Err(split);
        }
        let observations = context.take_observations();
        self.ledger.take_notes(&log);
        if let Some((_, observer)) = &mut self.observer {
            let seen = Seen {
                world,
                lane: &world.lanes[lane],
                scope,
                task,
                step: self.step,
                log: &log,
                observations: observations.as_deref(),
            };
            observer.evaluated(Some(&mut context), seen, &mut self.ledger);
        }
        let Finished { reads, fuel, exhausted } = context.finish();
        self.idle_tags.iter_mut().for_each(|idle| idle.add_reads(task, scope, &reads));
        Ok(Evaluation {
            lane,
            reach,
            log: Rc::new(log),
            reads: Rc::new(reads),
            fuel,
            exhausted,
            observations,
            is_shared: false,
            result,
        })
    }

    /// Shows the observer an evaluation that its lane has taken over.
    pub(super) fn show_taken_over<T>(&mut self, evaluation: &Evaluation<T>, scope: &Scope, task: Option<&Task>) {
        if let Some((_, observer)) = &mut self.observer {
            let (world, log, observations) = (&self.world, &*evaluation.log, evaluation.observations.as_deref());
            let seen =
                Seen { world, lane: &world.lanes[evaluation.lane], scope, task, step: self.step, log, observations };
            observer.evaluated(None, seen, &mut self.ledger);
        }
    }

    /// Evaluates something that belongs to no host, such as a play's keyword. `None` if it surely fails.
    pub(super) fn hostless<T: Clone>(
        &mut self,
        scope: &Scope,
        task: Option<&Arc<Task>>,
        work: impl Fn(&mut Eval) -> T,
    ) -> Option<T> {
        let evaluation =
            self.evaluate(vec![(Lanes::HOSTLESS, Cond::TRUE)], scope, task.map(|task| &**task), work).pop()?;
        let fails =
            evaluation.log.raised.iter().any(|raised| raised.fault.is_real() && raised.cond().as_written().is_true());
        self.judge(&evaluation, self.occasion(Lanes::HOSTLESS, scope, task, Cond::TRUE), false);
        self.ledger.narrow();
        (!fails).then_some(evaluation.result)
    }

    /// A keyword or a name that is templated before any host has variables. `None` if it surely fails.
    pub(super) fn static_value(
        &mut self,
        scope: &Scope,
        task: Option<&Arc<Task>>,
        written: &Lazy,
    ) -> Option<Marked<Value>> {
        let mark = Mark::secret_if(written.span.is_hidden());
        match written.as_const() {
            Some(data) => Some(Marked { value: data.clone().into(), mark }),
            None => self.hostless(scope, task, |eval| {
                eval.marked(|eval| eval.lazy(written)).map(|value| value.as_written()).and(mark)
            }),
        }
    }

    /// Likewise, for one that has to be known. One that fails counts as absent, since that is reported.
    pub(super) fn static_data(
        &mut self,
        scope: &Scope,
        task: Option<&Arc<Task>>,
        written: Option<&Lazy>,
    ) -> Given<Data> {
        let value = written.and_then(|written| self.static_value(scope, task, written));
        value.map_or(Given::Absent, |value| Given::present(value.value.to_data()))
    }

    pub(super) fn occasion<'s>(
        &self,
        lane: LaneId,
        scope: &'s Scope,
        task: Option<&'s Arc<Task>>,
        ran: Cond,
    ) -> Occasion<'s> {
        Occasion { lane, step: self.step, scope, task, ran, ignored: Cond::FALSE, voided_by: None, is_shared: false }
    }

    /// With `once`, one host has evaluated it for the whole batch.
    pub(super) fn judge<T>(&mut self, evaluation: &Evaluation<T>, mut occasion: Occasion, once: bool) {
        renew_budget();
        occasion.is_shared = evaluation.is_shared;
        if !evaluation.is_shared {
            self.cross_host.add(&evaluation.reads, self.world.lanes[evaluation.lane].who(), self.step, once);
        }
        if evaluation.exhausted {
            let first_read = evaluation.log.reads.first().map(|read| read.what);
            let span = occasion.task.map(|task| task.span).or(first_read).unwrap_or_default();
            self.give_up(BlindSpot::new(Unchecked::TooLarge, span).hiding_tasks(), Some(&[]));
            occasion.voided_by = Some(span);
        } else if evaluation.reads.crosses_hosts() {
            occasion.voided_by = self.play.unknown_order;
        }
        for (when, spot) in self.ledger.judge(&self.world, &evaluation.log, occasion) {
            self.play.handlers_unread |= spot.hides_tasks;
            let lanes = match spot.what {
                Unchecked::UnknownDelegate => self.world.lanes.ids(),
                _ if once => self.batch_lanes(),
                _ => vec![evaluation.lane],
            };
            let theirs = self.world.lanes[evaluation.lane].only_host().map_or(when, |host| when.localize(host));
            lanes
                .into_iter()
                .for_each(|lane| self.attach(&spot, lane, if lane == evaluation.lane { when } else { theirs }));
        }
    }
}

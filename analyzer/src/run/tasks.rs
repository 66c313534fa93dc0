//! Runs one task on every lane that reaches it.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    lazy::Lazy,
    playbook::{Action, Task},
};

use super::{Active, Evaluation, Run, history::Visit};
use crate::{
    logic::Cond,
    state::Scope,
    task::{self, Effect, Outcome},
    verdict::Context,
};

/// When only the run can tell which host is first, this many are considered.
const MOST_RUNNERS: usize = 3;

impl Run<'_> {
    pub(super) fn task(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, active: &Active) {
        self.world.db.unwind_if_revision_cancelled();
        let mut active = self.current(active);
        if active.is_empty() {
            return;
        }
        self.world.step += 1;

        let meta = task.arg("_raw_params").and_then(Lazy::as_written).filter(|_| task.action == Action::Meta);
        if meta == Some("flush_handlers") && !self.world.dialect.conditional_flush() {
            return self.flush_handlers(&active);
        }
        let once =
            matches!(meta, Some("end_play" | "end_batch")) || (meta.is_none() && self.runs_once(task, scope, &active));
        active = if once { self.runners(active) } else { self.present(&active) };
        self.world.ties.once.set(once);
        let outcomes = self.outcomes(task, scope, once, active);
        self.world.ties.once.set(false);
        let sets = task.register.is_some()
            || task.action.includes_tasks()
            || matches!(
                task.action,
                Action::SetFact | Action::IncludeVars | Action::AddHost | Action::Setup | Action::GatherFacts
            );
        self.history.tasks.insert(task.span);
        for evaluation in &outcomes {
            let (lane, Outcome { ran, ignored, .. }) = (evaluation.lane, &evaluation.result);
            self.judge(evaluation, Context { scope, task: Some(task), ran: *ran, ignored: *ignored });
            self.history.lanes.insert(lane);
            if sets {
                self.history.visits.entry(task.span).or_default().push(Visit {
                    lane,
                    step: self.world.step,
                    ran: *ran,
                });
            }
            if let Some(role) = scope.role.as_ref().filter(|_| !ran.is_false()) {
                *self.world.lanes[lane].roles_started.entry(role.key).or_insert(Cond::FALSE) |= *ran;
            }
        }
        self.apply(task, scope, once, outcomes);
    }

    pub(super) fn execute(&mut self, task: &Task, scope: &Scope, active: Active) -> Vec<Evaluation<Outcome>> {
        self.evaluate(active, scope, Some(task), |eval| {
            let outcome = task::execute(eval, eval.task.expect("the task that was given"));
            // What one host of a lane hands to another host must be that one host's.
            if outcome.effects.iter().any(Effect::needs_one_host) {
                eval.split_into_hosts();
            }
            outcome
        })
    }

    fn runs_once(&mut self, task: &Task, scope: &Scope, active: &Active) -> bool {
        if matches!(task.action, Action::AddHost | Action::Pause) {
            return true;
        }
        let Some(setting) = scope.keyword(&task.keywords, |keywords| &keywords.run_once) else { return false };
        let mut settings = scope.play.play.iter().flat_map(|play| &play.settings);
        let strategy =
            settings.find(|(name, _)| *name == "strategy").and_then(|(_, it)| it.as_written()?.rsplit('.').next());
        if matches!(strategy, Some("free" | "host_pinned")) {
            return false;
        }
        if let Some(playproof_graph::Data::Bool(once)) = setting.as_const() {
            return *once;
        }
        let first = self.runners(active.clone());
        let answers = self.evaluate(first, scope, Some(task), |eval| eval.switch(Some(setting)));
        answers.first().is_some_and(|answer| answer.result.is_some_and(Cond::is_true))
    }

    /// The first host that is here, in a lane of its own, under the condition that no host before it is.
    fn runners(&mut self, active: Active) -> Active {
        let (mut active, mut runners, mut nobody) = (self.present(&active), Active::new(), Cond::TRUE);
        self.world.ties.shared.set(true);
        self.history.runs_once = true;
        for position in 0..self.world.batch.len() {
            let host = self.world.batch[position].0;
            let Some(&(_, reach)) = active.iter().find(|(lane, _)| *lane == self.world.lanes.of(host).id) else {
                continue;
            };
            if runners.len() == MOST_RUNNERS {
                active.iter().for_each(|&(lane, reach)| self.ledger.assume(lane, !(nobody & reach)));
                break;
            }
            let first = nobody & reach.localize(host);
            if !first.is_false() {
                runners.push((self.world.lanes.isolate(host), first));
                nobody &= !first;
                active = self.present(&active);
            }
            if nobody.is_false() || active.iter().all(|(_, reach)| !nobody.meets(*reach)) {
                break;
            }
        }
        runners
    }
}

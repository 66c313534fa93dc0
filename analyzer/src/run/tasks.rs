//! Runs one task on every lane that reaches it.

use std::{rc::Rc, sync::Arc};

use playproof_graph::playbook::{Action, Task};

use super::{Active, Run, steps::only_where};
use crate::{
    domain::{BlindSpot, Cond, Sym},
    report::{Rule, Severity},
    state::{Scope, Visit},
    task::{Meta, Outcome},
    verdict::Occasion,
};

/// When only the run can tell which host is first, this many are considered.
const MOST_RUNNERS: usize = 3;

impl Run<'_> {
    pub(super) fn task(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, active: &Active) {
        self.world.setup.db.unwind_if_revision_cancelled();
        let active = self.current(active);
        if active.is_empty() {
            return;
        }
        let once = match Meta::of(task) {
            Some(Meta::FlushHandlers) if !self.world.setup.dialect().conditional_flush() => {
                self.step += 1;
                self.idle_tags.iter_mut().for_each(|idle| idle.add_acting(task, scope));
                return self.flush_handlers(&active, false);
            }
            Some(meta) => (meta.runs_once() && !self.world.is_free).into(),
            None => self.runs_once(task, scope, &active),
        };
        // Where only the run knows the order, any host may be the first of a batch.
        let once = match self.play.unknown_order {
            Some(keyword) if !once.is_false() && Meta::of(task).is_none() => once & !BlindSpot::perhaps(keyword),
            _ => once,
        };
        for (when, once) in [(once, true), (!once, false)].into_iter().filter(|(when, _)| !when.is_false()) {
            let active = self.current(&only_where(&active, when));
            self.step_of(task, scope, once, active);
        }
    }

    fn step_of(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, once: bool, active: Active) {
        self.step += 1;
        // Under `free` every host runs such a task, and each hands what it sets to all.
        self.cross_host.shared |= once;
        let active = if once && !self.world.is_free { self.runners(active) } else { active };
        let outcomes = self.outcomes(task, scope, active);
        self.idle_tags.iter_mut().for_each(|idle| idle.add_step(task, scope, &outcomes));
        let sets = task.register.is_some()
            || task.action.includes_tasks()
            || matches!(
                task.action,
                Action::SetFact | Action::IncludeVars | Action::AddHost | Action::Setup | Action::GatherFacts
            );
        // The task that gathers a play's facts is not written anywhere.
        if scope.play.play.as_ref().is_none_or(|play| play.span != task.span) {
            self.history.tasks.insert(task.span);
        }
        for evaluation in &outcomes {
            let (lane, Outcome { ran, ignored, .. }) = (evaluation.lane, &evaluation.result);
            self.judge(
                evaluation,
                Occasion { ignored: *ignored, ..self.occasion(lane, scope, Some(task), *ran) },
                once,
            );
            self.history.lanes.insert(lane);
            if sets {
                self.history.add_visit(task.span, Visit { lane, step: self.step, ran: *ran, scope: scope.clone() });
            }
            if let Some(role) = &scope.role {
                self.world.lanes[lane].control.roles.entry(role.key).or_default().add(*ran);
            }
        }
        self.apply(task, scope, once, outcomes);
    }

    fn runs_once(&mut self, task: &Arc<Task>, scope: &Scope, active: &Active) -> Cond {
        if matches!(task.action, Action::AddHost | Action::Pause) {
            if self.world.is_free {
                let message =
                    format!("`{}` runs once for all hosts, which this play's strategy cannot do", task.module);
                let help = "move it to a play with `strategy: linear`".to_owned();
                self.note(Rule::InvalidFile, Severity::Error, task.span, message, Some(help));
            }
            return Cond::TRUE;
        }
        let Some(setting) = scope.enclosing.keyword(&task.keywords, |keywords| &keywords.run_once) else {
            return Cond::FALSE;
        };
        if let Some(playproof_graph::Data::Bool(once)) = setting.as_const() {
            return (*once).into();
        }
        let asked = if self.world.is_free { active.clone() } else { self.runners(active.clone()) };
        let answers = self.evaluate(asked, scope, Some(task), |eval| eval.switch(Some(setting)));
        // Before, each host templates it again with the task's other keywords.
        if self.world.setup.dialect().first_host_settles_run_once() {
            for answer in &answers {
                self.judge(answer, self.occasion(answer.lane, scope, Some(task), answer.reach), false);
            }
        }
        let once = answers.first().and_then(|answer| answer.result).map_or(Cond::FALSE, Cond::as_written);
        // It is one answer for all hosts, in the terms of none of them.
        once.as_bool().map_or_else(|| Sym::opaque().truth(), Cond::from)
    }

    /// The first host that is here, in a lane of its own, under the condition that no host before it is.
    fn runners(&mut self, active: Active) -> Active {
        let (mut active, mut runners, mut nobody) = (self.present(&active), Active::new(), Cond::TRUE);
        self.cross_host.shared = true;
        self.cross_host.runs_once = true;
        for position in 0..self.world.batch.len() {
            let host = self.world.batch[position].0;
            let Some(&(_, reach)) = active.iter().find(|(lane, _)| *lane == self.world.lanes.of(host).id()) else {
                continue;
            };
            if runners.len() == MOST_RUNNERS {
                active.iter().for_each(|&(lane, reach)| self.ledger.assume(lane, !(nobody & reach)));
                break;
            }
            let first = nobody & reach.localize(host);
            if !first.is_false() {
                runners.push((self.world.lanes.set_apart(host), nobody & reach));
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

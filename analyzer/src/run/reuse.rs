//! Reuses a step of an earlier run: after an edit, or under another limit or tag.
//!
//! A step is one task on one lane. Its outcome is a function of the task, the keywords around it, the condition under
//! which it is reached, and what it reads. So where the first three are the same, and each read in its read set gives
//! the same answer, the outcome is the same. The run still goes through the playbooks, and judges and applies every step.
//!
//! Say `set_fact: {port: 80}` becomes `81`. That task is new, so it is evaluated. The steps that read `port`, directly or
//! through `url: "db:{{ port }}"`, get another answer and are evaluated too. A step that is evaluated again has the
//! [`Origin`] that it had, so it registers the same symbols as before, and the change spreads no further.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{Name, inventory::HostId, playbook::Task};
use rustc_hash::FxHashMap;

use super::{Active, Evaluation, Run, evaluate::Split};
use crate::{
    ansible::Settings,
    domain::{Cond, Origin},
    state::{LaneId, Scope},
    task,
    task::{Effect, Outcome},
    vars::{Memo, Read, TaskState},
};

/// The outcomes that are kept for one step: that of the first run, and those of the latest.
const MOST_OUTCOMES: usize = 3;

/// What one run leaves for the next. It is tied to the store that its conditions are in.
#[derive(Default)]
pub struct Reuse {
    pub(super) memo: Memo,
    /// With none, no step is kept.
    steps: Option<Steps>,
    settings: Option<Arc<Settings>>,
}

#[derive(Default)]
pub struct Steps {
    slots: FxHashMap<(Place, HostId), (Origin, Vec<Step>)>,
    /// How often the present run has come to each task.
    visits: FxHashMap<TaskName, u32>,
    /// How many steps of the latest run were evaluated, and how many reused.
    pub evaluated: usize,
    pub reused: usize,
}

/// What tells a task from most others in its file, and survives an edit above it: its file, module and register.
type TaskName = (Name, Name, Option<Name>);
/// A task, and how often the run had come to one of that name before.
type Place = (TaskName, u32);

struct Step {
    task: Arc<Task>,
    scope: Rc<Scope>,
    reads: Vec<Rc<Read>>,
    evaluation: Evaluation<Outcome>,
}

impl Reuse {
    pub fn keeping_steps() -> Reuse {
        Reuse { steps: Some(Steps::default()), ..Reuse::default() }
    }

    pub fn steps(&self) -> Option<&Steps> {
        self.steps.as_ref()
    }

    /// Evaluations read the settings untracked, so nothing outlives a change of those.
    pub(super) fn start_run(&mut self, settings: &Arc<Settings>) {
        let is_same = self.settings.replace(settings.clone()).is_none_or(|earlier| earlier == *settings);
        if !is_same {
            self.memo = Memo::default();
        }
        if let Some(steps) = &mut self.steps {
            *steps = Steps {
                slots: if is_same { std::mem::take(&mut steps.slots) } else { Default::default() },
                ..Steps::default()
            };
        }
    }
}

impl Steps {
    pub fn count(&self) -> usize {
        self.slots.values().map(|(_, steps)| steps.len()).sum()
    }
}

impl Run<'_> {
    /// What `task` comes to on each lane.
    pub(super) fn outcomes(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, active: Active) -> Vec<Evaluation<Outcome>> {
        let (Some(steps), true) = (&mut self.reuse.steps, self.world.setup.invocation.share_hosts) else {
            return self.each_lane(active, |run, lane, reach| run.execute(task, scope, lane, reach));
        };
        let name = (task.span.file, task.module, task.register.map(|(name, _)| name));
        let place = (name, *steps.visits.entry(name).and_modify(|count| *count += 1).or_default());
        self.each_lane(active, |run, lane, reach| run.reuse_or_execute(place, task, scope, lane, reach))
    }

    fn reuse_or_execute(
        &mut self,
        place: Place,
        task: &Arc<Task>,
        scope: &Rc<Scope>,
        lane: LaneId,
        reach: Cond,
    ) -> Result<Evaluation<Outcome>, Split> {
        let key = (place, self.world.lanes[lane].hosts()[0]);
        let steps = self.reuse.steps.get_or_insert_default();
        let (origin, earlier) = steps.slots.entry(key).or_insert_with(|| (Origin::unique(), Vec::new()));
        let (origin, state) = (*origin, TaskState::new(&self.world, lane, scope, Some(task), &mut self.cache));
        let holds = |step: &&Step| {
            Arc::ptr_eq(&step.task, task)
                && (step.evaluation.reach, &step.scope.enclosing) == (reach, &scope.enclosing)
                && step.reads.iter().all(|read| read.holds(&state))
        };
        if let Some(step) = earlier.iter().rev().find(holds) {
            steps.reused += 1;
            self.ledger.take_notes(&step.evaluation.log);
            return Ok(Evaluation { lane, ..step.evaluation.clone() });
        }
        let evaluation = Origin::making(Some(origin), || self.execute(task, scope, lane, reach))?;
        let steps = self.reuse.steps.get_or_insert_default();
        steps.evaluated += 1;
        if let (Some((_, earlier)), false) = (steps.slots.get_mut(&key), evaluation.exhausted) {
            if earlier.len() == MOST_OUTCOMES {
                earlier.remove(1);
            }
            let (task, scope, reads) = (task.clone(), scope.clone(), evaluation.reads.flatten());
            earlier.push(Step { task, scope, reads, evaluation: evaluation.clone() });
        }
        Ok(evaluation)
    }

    fn execute(&mut self, task: &Task, scope: &Scope, lane: LaneId, reach: Cond) -> Result<Evaluation<Outcome>, Split> {
        self.attempt(lane, reach, scope, Some(task), |context| {
            let (outcome, log) = task::execute(context, context.task().expect("the task that was given"));
            // What one host of a lane hands to another host must be that one host's.
            if outcome.effects.iter().any(Effect::needs_one_host) {
                context.split_into_hosts();
            }
            (outcome, log)
        })
    }
}

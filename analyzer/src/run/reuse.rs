//! Reuses a step of an earlier run or batch: after an edit, under another limit or tag, or with `serial`.
//!
//! A step is one task on one lane. Its outcome is a function of the task, the keywords around it, the condition under
//! which it is reached, and what it reads. So where the first three are the same, and each read in its read set gives
//! the same answer, the outcome is the same. The run still goes through the playbooks, and judges and applies every step.
//!
//! Say `set_fact: {port: 80}` becomes `81`. That task is new, so it is evaluated. The steps that read `port`, directly or
//! through `url: "db:{{ port }}"`, get another answer and are evaluated too. A step that is evaluated again has the
//! [`Origin`] that it had, so it registers the same symbols as before, and the change spreads no further.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{Name, inventory::HostId, playbook::Task};
use rustc_hash::FxHashMap;

use super::{Active, Evaluation, Run};
use crate::{
    ansible::Settings,
    domain::{Cond, Log, Origin, Who},
    state::{LaneId, Scope, Split},
    task,
    task::{Effect, Outcome},
    vars::{Differing, Memo, NameTests, TaskState},
};

/// The outcomes that are kept for one place.
const MOST_OUTCOMES: usize = 48;
/// A play with this many batches keeps its steps, even outside a session.
const MANY_BATCHES: usize = 4;

/// What one run leaves for the next. It is tied to the store that its conditions are in.
#[derive(Default)]
pub struct Reuse {
    pub(super) memo: Memo,
    pub(super) differing: Rc<RefCell<Differing>>,
    /// With none, no step is kept.
    steps: Option<Steps>,
    settings: Option<Arc<Settings>>,
    /// Of the symbols that are made between steps.
    origin: Option<Origin>,
}

#[derive(Default)]
pub struct Steps {
    /// The latest used comes last.
    slots: FxHashMap<Place, Vec<Step>>,
    /// How many plays the present run has started, and how often the present batch has come to each task.
    plays: u32,
    visits: FxHashMap<TaskName, u32>,
    /// The evaluation that each origin stands for in the present run. It must not stand for two.
    taken: FxHashMap<Origin, Rc<Log>>,
    /// How many steps of the latest run were evaluated, and how many reused.
    pub evaluated: usize,
    pub reused: usize,
}

/// What tells a task from most others in its file, and survives an edit above it: its file, module and register.
type TaskName = (Name, Name, Option<Name>);
/// A play, a task, and how often a batch had come to one of that name before. No host comes to a place twice.
type Place = (u32, TaskName, u32);

struct Step {
    task: Arc<Task>,
    scope: Rc<Scope>,
    /// Whose terms it is in, and the first host that it was evaluated for.
    lane: (Who, HostId),
    origin: Origin,

    evaluation: Evaluation<Outcome>,
}

impl Reuse {
    pub fn keeping_steps() -> Reuse {
        Reuse { steps: Some(Steps::default()), ..Reuse::default() }
    }

    pub fn steps(&self) -> Option<&Steps> {
        self.steps.as_ref()
    }

    pub(super) fn origin(&mut self) -> Origin {
        *self.origin.get_or_insert_with(Origin::unique)
    }

    /// Returns whether steps are kept for this play alone.
    pub(super) fn start_play(&mut self, batches: usize) -> bool {
        let is_alone = self.steps.is_none() && batches >= MANY_BATCHES;
        if is_alone {
            self.steps = Some(Steps::default());
        }
        self.steps.iter_mut().for_each(|steps| steps.plays += 1);
        is_alone
    }

    pub(super) fn start_batch(&mut self) {
        self.steps.iter_mut().for_each(|steps| steps.visits.clear());
    }

    pub(super) fn end_play(&mut self, kept_steps_alone: bool) {
        if kept_steps_alone {
            self.steps = None;
        }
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
        self.slots.values().map(Vec::len).sum()
    }
}

impl Run<'_> {
    /// What `task` comes to on each lane.
    pub(super) fn outcomes(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, active: Active) -> Vec<Evaluation<Outcome>> {
        // What is observed of one host is observed nowhere else.
        let may_reuse = self.world.setup.invocation.share_hosts
            && self.observer.as_ref().is_none_or(|(watch, _)| watch.host.is_none());
        let (Some(steps), true) = (&mut self.reuse.steps, may_reuse) else {
            return self.each_lane(active, (scope, Some(task)), |run, lane, reach| {
                Origin::making(None, || run.execute(task, scope, lane, reach))
            });
        };
        let name = (task.span.file, task.module, task.register.map(|(name, _)| name));
        let place = (steps.plays, name, *steps.visits.entry(name).and_modify(|count| *count += 1).or_default());
        self.each_lane(active, (scope, Some(task)), |run, lane, reach| {
            run.reuse_or_execute(place, task, scope, lane, reach)
        })
    }

    fn reuse_or_execute(
        &mut self,
        place: Place,
        task: &Arc<Task>,
        scope: &Rc<Scope>,
        lane: LaneId,
        reach: Cond,
    ) -> Result<Evaluation<Outcome>, Split> {
        let own = (self.world.lanes[lane].who(), self.world.lanes[lane].hosts()[0]);
        let Steps { slots, taken, reused, .. } = self.reuse.steps.get_or_insert_default();
        let (earlier, state) =
            (slots.entry(place).or_default(), TaskState::new(&self.world, lane, scope, Some(task), &mut self.cache));
        let watch = self.observer.as_ref().map(|(watch, _)| *watch);
        let holds = |step: &Step| {
            Arc::ptr_eq(&step.task, task)
                && (step.lane.0, step.evaluation.reach, &step.scope.enclosing) == (own.0, reach, &scope.enclosing)
                && taken.get(&step.origin).is_none_or(|log| Rc::ptr_eq(log, &step.evaluation.log))
                && watch.is_none_or(|watch| !watch.misses(Some(task), &step.evaluation.log))
                && state.gives_the_same(&step.evaluation.reads)
        };
        if let Some(position) = earlier.iter().rposition(holds) {
            let step = &earlier[position];
            if let Some(split) = step.evaluation.reads.peers_in(&self.world.lanes[lane]) {
                return Err(split);
            }
            *reused += 1;
            taken.entry(step.origin).or_insert_with(|| {
                self.ledger.take_notes(&step.evaluation.log);
                step.evaluation.log.clone()
            });

            let evaluation = Evaluation { lane, ..step.evaluation.clone() };
            earlier[position..].rotate_left(1);
            self.show_taken_over(&evaluation, scope, Some(task));
            return Ok(evaluation);
        }
        let former = earlier.iter().rfind(|step| step.lane == own && !taken.contains_key(&step.origin));
        let origin = former.map_or_else(Origin::unique, |step| step.origin);
        let evaluation = Origin::making(Some(origin), || self.execute(task, scope, lane, reach))?;
        let steps = self.reuse.steps.get_or_insert_default();
        steps.evaluated += 1;
        steps.taken.insert(origin, evaluation.log.clone());
        if !evaluation.exhausted && evaluation.observations.is_none() {
            let earlier = steps.slots.entry(place).or_default();
            if earlier.len() == MOST_OUTCOMES {
                earlier.remove(0);
            }
            let (task, scope) = (task.clone(), scope.clone());
            earlier.push(Step { task, scope, lane: own, origin, evaluation: evaluation.clone() });
        }
        Ok(evaluation)
    }

    fn execute(&mut self, task: &Task, scope: &Scope, lane: LaneId, reach: Cond) -> Result<Evaluation<Outcome>, Split> {
        let is_worth_another = Cell::new(false);
        let mut attempt = |name_tests| {
            self.attempt(lane, reach, scope, Some(task), |context| {
                context.name_tests = name_tests;
                let (outcome, log) = task::execute(context, context.task().expect("the task that was given"));
                let hangs_on_the_name = outcome.hangs_on_the_name() || log.hangs_on_the_name();
                is_worth_another.set(hangs_on_the_name && context.name_tests == NameTests::Left);
                // What one host of a lane hands to another host must be that one host's.
                let hands_over = outcome.effects.iter().any(Effect::needs_one_host) && !context.is_alone();
                if hangs_on_the_name || hands_over {
                    context.split_into_hosts();
                }
                (outcome, log)
            })
        };
        let first = attempt(NameTests::Open);
        if is_worth_another.get() { attempt(NameTests::Decided) } else { first }
    }
}

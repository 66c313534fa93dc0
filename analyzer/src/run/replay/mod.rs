//! Runs again after an edit, and evaluates only the tasks that the edit can have touched.
//!
//! A recorded run keeps each *step*: a task, the circumstances in which it was reached, and each lane's log and
//! effects. It also notes what consults what, in a [`Trail`]. A replay goes through the playbooks as any run does,
//! with the recording's conditions and symbols, and judges and applies every step anew. It skips only the evaluation,
//! and only where both of these hold:
//!
//! - the recording has the same task in the same circumstances ([`cue`]);
//! - nothing that the step consulted has changed ([`changes`]).
//!
//! Say `set_fact: {port: 80}` becomes `81`. That task is new, so it is evaluated. Its effect differs from the recorded
//! one, which marks `port` as changed, and with it `url: "db:{{ port }}"`, and the steps that read either. Those are
//! evaluated too. A result gets the symbols that the recorded step made, so a task that registers what it did before
//! changes nothing, and the spread stops there.
//!
//! A replay can differ from a whole run in small ways. Its atoms are in another order, which may change how a
//! condition is worded, and a value that playproof cannot compute is a new unknown to a step that is evaluated again.
//! So a replay is a first answer, and never becomes a recording itself.

mod changes;
mod cue;

use std::{cell::RefCell, ops::Range, path::Path, rc::Rc, sync::Arc};

use playproof_graph::{DependencyGraph, Name, db::Db, fs, lazy::Vars, playbook::Task};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Active, Evaluation, Run};
use crate::{
    invocation::Invocation,
    logic::{Store, Sym},
    report::Report,
    state::{Part, Scope, Traces, Trail, World},
    task::Outcome,
};
use changes::Changes;
use cue::{Cue, Prompter};

/// How many later steps of the same task are considered for a match.
const MOST_CANDIDATES: usize = 8;

pub struct Recording {
    store: RefCell<Store>,
    steps: Vec<Step>,
    /// The steps of the task that starts at each place, on each stage.
    by_place: FxHashMap<(u64, Name, u32), Vec<usize>>,
    readers: FxHashMap<Part, FxHashSet<Part>>,
    /// The files whose edits a replay can follow, with their lengths.
    files: FxHashMap<Name, usize>,
    vars: Vec<Arc<Vars>>,
    /// With stand-in hosts, it decides which names are inputs.
    graph: Option<Arc<DependencyGraph>>,
}

pub(super) struct Step {
    cue: Cue,
    outcomes: Vec<Evaluation<Outcome>>,
    traces: Traces,
    /// The serial numbers of the symbols that it made.
    symbols: Range<usize>,
    fuel: u64,
}

#[derive(Default)]
pub(super) enum Tape<'a> {
    #[default]
    Off,
    Recording(Prompter, Vec<Step>),
    Replaying(Prompter, Box<Replay<'a>>),
}

pub(super) struct Replay<'a> {
    recording: &'a Recording,
    changes: Changes<'a>,
    /// The first step that has been neither matched nor passed over.
    next: usize,
    evaluated: usize,
}

/// The report of a replay. Its `ties` and `inputs` cover only the steps that were evaluated.
pub struct Revision {
    pub report: Report,
    /// How many steps had to be evaluated, and how many the recording has.
    pub evaluated: usize,
    pub recorded: usize,
}

pub fn record(db: &dyn Db, invocation: &Invocation) -> (Report, Recording) {
    let store = RefCell::<Store>::default();
    let (report, recording) = store.borrow_mut().enter(|| {
        let mut run = Run::new(db, invocation);
        run.world.trail = Some(RefCell::default());
        run.tape = Tape::Recording(Prompter::default(), Vec::new());
        let (groups, aborted) = (run.groups(), !run.playbooks());
        let recording = run.take_recording();
        (run.finish(aborted, groups), recording)
    });
    (report, Recording { store, ..recording })
}

impl Recording {
    /// Whether a replay can follow an edit of this file. An inventory, say, shapes the whole run.
    pub fn follows(&self, file: Name) -> bool {
        self.files.contains_key(&file)
    }

    /// `edited` are all the files that have changed since the recording, which must follow each.
    pub fn replay(&self, db: &dyn Db, invocation: &Invocation, edited: &[Name]) -> Revision {
        self.store.borrow_mut().enter(|| {
            let mut run = Run::new(db, invocation);
            let changes = Changes::new(self, &run.world, edited);
            let replay = Replay { recording: self, changes, next: 0, evaluated: 0 };
            run.tape = Tape::Replaying(Prompter::default(), Box::new(replay));
            let (groups, aborted) = (run.groups(), !run.playbooks());
            let evaluated = if let Tape::Replaying(_, replay) = &run.tape { replay.evaluated } else { 0 };
            Revision { report: run.finish(aborted, groups), evaluated, recorded: self.steps.len() }
        })
    }
}

impl Run<'_> {
    /// What `task` comes to on each lane.
    pub(super) fn outcomes(
        &mut self,
        task: &Arc<Task>,
        scope: &Rc<Scope>,
        once: bool,
        active: Active,
    ) -> Vec<Evaluation<Outcome>> {
        let mut tape = std::mem::take(&mut self.tape);
        let outcomes = match &mut tape {
            Tape::Off => self.execute(task, scope, active),
            Tape::Recording(prompter, steps) => {
                let step = self.record_step(prompter.cue(self, task, scope, once, &active), active);
                let outcomes = step.outcomes.clone();
                steps.push(step);
                outcomes
            }
            Tape::Replaying(prompter, replay) => {
                let cue = prompter.cue(self, task, scope, once, &active);
                self.replay_step(replay, &cue, active)
            }
        };
        self.tape = tape;
        outcomes
    }

    /// The run itself has given the name a new value, outside any step.
    pub(super) fn renews(&mut self, name: Name) {
        if let Tape::Replaying(_, replay) = &mut self.tape {
            replay.changes.mark_variable(name);
        }
    }

    fn record_step(&mut self, cue: Cue, active: Active) -> Step {
        let (fuel, first) = (self.fuel, Sym::serials());
        self.world.trace(|traces| *traces = Traces::default());
        let outcomes = self.execute(&cue.task, &cue.scope, active);
        let traces = self.world.trail.as_mut().map(RefCell::get_mut).map_or_else(Traces::default, |trail| {
            trail.step += 1;
            std::mem::take(&mut trail.traces)
        });
        Step { cue, outcomes, traces, symbols: first..Sym::serials(), fuel: fuel - self.fuel }
    }

    fn replay_step(&mut self, replay: &mut Replay, cue: &Cue, active: Active) -> Vec<Evaluation<Outcome>> {
        let matched = replay.advance_to(cue).map(|index| (index, &replay.recording.steps[index]));
        if let Some((index, step)) = matched
            && !replay.changes.reaches(index)
            && step.cue.is_like(cue, &|old, new| replay.changes.is_same_layer(old, new))
        {
            let Traces { files, asked, phrases, splits } = &step.traces;
            files.iter().for_each(|file| self.world.uses(file));
            self.world.caches.asked.get_mut().extend(asked);
            phrases.iter().for_each(|&(cond, phrase)| self.world.phrase(cond, phrase));
            splits.iter().for_each(|(lane, parts)| self.world.lanes.split(*lane, parts.clone()));
            self.fuel = self.fuel.saturating_sub(step.fuel);
            return step.outcomes.clone();
        }
        replay.evaluated += 1;
        let step = matched.map(|(_, step)| step);
        let symbols = step.map_or(0..0, |step| step.symbols.clone());
        let outcomes = Sym::reissuing(symbols, || self.execute(&cue.task, &cue.scope, active));
        replay.changes.compare(step.map_or(&[], |step| &step.outcomes), &outcomes);
        outcomes
    }

    /// All but the store, which is in use.
    fn take_recording(&mut self) -> Recording {
        let Tape::Recording(_, steps) = std::mem::take(&mut self.tape) else { unreachable!("the run is recorded") };
        let (world, mut by_place) = (&mut self.world, FxHashMap::<_, Vec<usize>>::default());
        for (index, Step { cue, .. }) in steps.iter().enumerate() {
            by_place.entry((cue.stage, cue.task.span.file, cue.task.span.start)).or_default().push(index);
        }
        let Trail { readers, vars, .. } = world.trail.take().unwrap_or_default().into_inner();
        let vars = Vec::from_iter(vars.into_values());
        let used = Vec::from_iter(world.files.borrow().iter().map(|path| fs::canonical(world.db, path)));
        let consulted = readers.keys().filter_map(|part| if let Part::File(file) = part { Some(*file) } else { None });
        let files = used.into_iter().chain(consulted).chain(vars.iter().filter_map(|vars| changes::file_of(vars)));
        let shaping = shaping_files(world);
        Recording {
            store: RefCell::default(),
            files: files
                .filter(|file| !shaping.contains(file))
                .map(|file| (file, changes::length(world.db, file)))
                .collect(),
            graph: world.graph.get().filter(|_| world.stand_in.is_some()).cloned(),
            steps,
            by_place,
            readers,
            vars,
        }
    }
}

/// The configuration, the inventory and the extra variables, which a task may read as files too.
fn shaping_files(world: &World) -> FxHashSet<Name> {
    let World { config, inventory, extra_vars, .. } = world;
    let vars = inventory.groups.values().map(|group| &group.vars).chain(extra_vars);
    let vars = vars.flat_map(|vars| vars.entries.values()).map(|var| var.span.file);
    let sources = inventory.hosts.values().filter_map(|host| host.source).map(|source| Path::new(source.as_str()));
    sources.chain(config.file.as_deref()).map(|path| fs::canonical(world.db, path)).chain(vars).collect()
}

impl Replay<'_> {
    /// Finds the step that stands where this one does, and takes back the effects of those that it passes over.
    /// A wrong match only costs time, since cues and effects are compared.
    fn advance_to(&mut self, cue: &Cue) -> Option<usize> {
        let (Recording { steps, by_place, .. }, span) = (self.recording, cue.task.span);
        let is_alike = |index: &usize| {
            let other = &steps[*index].cue;
            (other.task.action, other.once, &other.scope.files) == (cue.task.action, cue.once, &cue.scope.files)
        };
        let first_at = |start: u32| {
            let indices = by_place.get(&(cue.stage, span.file, start))?;
            let later = &indices[indices.partition_point(|&index| index < self.next)..];
            later.iter().copied().take(MOST_CANDIDATES).find(is_alike)
        };
        let index = [span.start, self.changes.start_before_shift(span)].into_iter().filter_map(first_at).min()?;
        steps[self.next..index].iter().for_each(|passed| self.changes.compare(&passed.outcomes, &[]));
        self.next = index + 1;
        Some(index)
    }
}

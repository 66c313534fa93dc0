//! Remembers what a definition evaluated to, with the bindings that it read.
//!
//! A result is reused, by any task and any lane, when each of those names still gives the same answer. The
//! definition is evaluated on the path `TRUE`, so its result does not depend on where it is read.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use playproof_graph::{Data, Name, Span};
use rustc_hash::FxHashMap;

use super::{Eval, Log, Reached, variables::Answer};
use crate::{
    logic::{Cond, Who},
    report::Rule,
    state::{LaneId, Part},
    value::{Fault, Found, Raised, Value},
};

/// Results kept for one definition: enough for the usual number of lanes.
const MOST_RESULTS: usize = 8;
/// Past this many reads of other hosts, checking them costs as much as evaluating again.
const MOST_HOST_READS: usize = 16;
/// Definitions that are computed from one another, at once.
const MOST_NESTING: usize = 100;

/// What it costs to copy a fault, beside the reads that it has passed through.
const PARTS_PER_FAULT: usize = 4;

type Cache<K, V> = RefCell<FxHashMap<K, V>>;

#[derive(Default)]
pub struct Caches {
    /// By the place of the definition.
    results: Cache<Span, Vec<Rc<Evaluated>>>,
    pub(super) calls: Cache<super::apply::CallKey, Value>,
    pub(super) plugins: Cache<(Name, bool), Option<Rc<Fault>>>,
    pub(super) misspelt_facts: Cache<Name, bool>,
    pub(super) located: Cache<(u32, &'static str, String), Option<std::path::PathBuf>>,
    pub(super) platforms: Cache<Who, Rc<[Value; 4]>>,
    pub module_facts: Cache<Name, playproof_graph::plugins::ModuleFacts>,
    /// Every name that has been read, if there are extra variables to check against them.
    pub asked: RefCell<rustc_hash::FxHashSet<Name>>,
    /// The names that were left to a real inventory to supply, each with the first expression that asked,
    /// unless that may have computed the name from a secret.
    pub inputs: Cache<Name, Option<Span>>,
    pub host_names: RefCell<Vec<Data>>,
}

pub struct Evaluated {
    pub value: Value,
    pub raised: Vec<Raised>,
    pub reads: Vec<Reached<Span>>,
    pub nested: Vec<Reached<Rc<Evaluated>>>,
    pub secret: bool,
    /// Which ledger last counted its reads, on which path, and whether that was shielded.
    pub counted: Cell<Option<(u32, Cond, bool)>>,
    depends: Vec<Dependency>,
}

#[derive(Clone)]
pub(super) enum Dependency {
    Variable(Name, Rc<Answer>),
    HostVar(Who, Name, Rc<Answer>),
    /// Where a name is defined, when only part of its definition was evaluated.
    Place(Name, Span),
    Fact(Who, Name, Found),
    Lane(LaneId),
    Step(u32),
    Never,
}

impl Eval<'_> {
    /// Evaluates the definition at `place`, unless an earlier result still holds.
    pub(super) fn memoised(&mut self, place: Span, name: Name, work: impl FnOnce(&mut Self) -> Value) -> Rc<Evaluated> {
        self.consult(Part::Definition(place));
        let key = (place, self.viewpoint);
        let outer_log = std::mem::take(&mut self.log);
        let outer = (self.path, self.shielded, self.site, std::mem::take(&mut self.template));
        (self.path, self.shielded) = (Cond::TRUE, false);
        let evaluated = if self.in_progress.contains(&key) || self.in_progress.len() > MOST_NESTING || !self.burn() {
            self.circular(key, name)
        } else {
            self.in_progress.push(key);
            let evaluated = self.reading_for(Part::Definition(place), |eval| {
                eval.recall(place).unwrap_or_else(|| {
                    let value = work(eval);
                    eval.remember(place, value)
                })
            });
            self.in_progress.pop();
            evaluated
        };
        (self.log, self.path, self.shielded, self.site, self.template) =
            (outer_log, outer.0, outer.1, outer.2, outer.3);
        evaluated
    }

    /// Takes on the reads and the failures of a definition, as reached through `read` under `when`.
    pub(super) fn replay(&mut self, evaluated: &Rc<Evaluated>, when: Cond, read: Option<Span>) {
        // Variables that read one another pass their faults on again and again.
        if !self.spend(evaluated.raised.iter().map(|raised| PARTS_PER_FAULT + raised.fault.via.len()).sum()) {
            return;
        }
        let path = self.path & when;
        self.log.secret |= evaluated.secret;
        self.log.nested.push(Reached { what: evaluated.clone(), path, shielded: self.shielded });
        for raised in evaluated.raised.iter().filter(|raised| path.meets(raised.cond())) {
            let fault = read.map_or_else(|| raised.fault.clone(), |read| Rc::new(raised.fault.through(read)));
            self.log.raised.push(Raised { path: path & raised.path, missing: raised.missing, fault });
        }
    }

    /// Renders a template file. Lanes share the result unless it read something of their own.
    pub(super) fn memoised_file(&mut self, place: Span, work: impl FnOnce(&mut Self) -> Value) -> Value {
        let evaluated = self.memoised(place, Name::default(), work);
        self.replay(&evaluated, Cond::TRUE, None);
        self.depends_on_all_of(&evaluated);
        evaluated.value.clone()
    }

    pub(super) fn depends_on_all_of(&mut self, evaluated: &Evaluated) {
        if !self.in_progress.is_empty() {
            self.log.depends.extend(evaluated.depends.iter().cloned());
        }
    }

    pub(super) fn depend(&mut self, dependency: impl FnOnce() -> Dependency) {
        if !self.in_progress.is_empty() {
            let dependency = dependency();
            self.note(&dependency);
            self.log.depends.push(dependency);
        }
    }

    fn note(&self, dependency: &Dependency) {
        match dependency {
            Dependency::Fact(who, ..) if *who == self.lane.who() => {}
            Dependency::Fact(..) | Dependency::Step(_) | Dependency::Never => self.fleeting(),
            _ => {}
        }
    }

    /// The result holds for this lane and this task only.
    pub(super) fn depend_on_everything(&mut self) {
        self.depend(|| Dependency::Never);
    }

    fn recall(&mut self, place: Span) -> Option<Rc<Evaluated>> {
        let count = self.world.caches.results.borrow().get(&place)?.len();
        for index in (0..count).rev() {
            let candidate = self.world.caches.results.borrow()[&place].get(index)?.clone();
            if candidate.depends.iter().all(|dependency| self.still_holds(dependency)) {
                return Some(candidate);
            }
        }
        self.log = Log::default();
        None
    }

    fn still_holds(&mut self, dependency: &Dependency) -> bool {
        self.note(dependency);
        match dependency {
            Dependency::Variable(name, answer) => self.answer(*name) == *answer,
            Dependency::HostVar(Who::Me, ..) | Dependency::Fact(Who::Me, ..) if self.lane.who() != Who::Me => false,
            Dependency::HostVar(who, name, answer) => self.host_answer(*who, *name) == *answer,
            Dependency::Place(name, place) => self.container(*name).is_some_and(|lazy| lazy.span == *place),
            Dependency::Fact(who, name, found) => self.fact(*who, *name) == *found,
            Dependency::Lane(id) => self.lane.id == *id,
            Dependency::Step(step) => self.world.step == *step,
            Dependency::Never => false,
        }
    }

    fn remember(&mut self, place: Span, value: Value) -> Rc<Evaluated> {
        let Log { raised, mut reads, mut nested, secret, mut depends } = std::mem::take(&mut self.log);
        let on_other_host = |dependency: &Dependency| {
            matches!(dependency, Dependency::HostVar(Who::Host(_), ..) | Dependency::Fact(Who::Host(_), ..))
        };
        if depends.len() > MOST_HOST_READS {
            let mut seen = rustc_hash::FxHashSet::default();
            depends.retain(|dependency| !matches!(dependency, Dependency::Variable(name, _) if !seen.insert(*name)));
            if depends.iter().filter(|dependency| on_other_host(dependency)).count() > MOST_HOST_READS {
                depends.retain(|dependency| !on_other_host(dependency));
                depends.insert(0, Dependency::Step(self.world.step));
            }
            let mut seen = rustc_hash::FxHashSet::default();
            reads.retain(|read| seen.insert((read.what.start, read.what.file, read.path, read.shielded)));
            let mut seen = rustc_hash::FxHashSet::default();
            nested.retain(|inner| seen.insert((Rc::as_ptr(&inner.what), inner.path, inner.shielded)));
        }
        let reusable = self.split.is_none()
            && self.fuel > 0
            && !depends.iter().any(|dependency| matches!(dependency, Dependency::Never));
        let evaluated = Rc::new(Evaluated { value, raised, reads, nested, secret, counted: Cell::new(None), depends });
        if reusable && place.in_file() {
            let mut results = self.world.caches.results.borrow_mut();
            let results = results.entry(place).or_default();
            if results.len() == MOST_RESULTS {
                results.remove(0);
            }
            results.push(evaluated.clone());
        }
        evaluated
    }

    fn circular(&mut self, key: (Span, Option<Who>), name: Name) -> Rc<Evaluated> {
        let message = format!("`{name}` is defined in terms of itself");
        let help = format!("give one of the two another name, or compute `{name}` once with `set_fact`");
        let mut fault = Fault::other(Rule::RecursiveVariable, key.0, message).about(name).help(help);
        if !self.in_progress.contains(&key) || name.is_empty() {
            fault.doubt = Some("its definition nests too deeply to follow");
        }
        self.raise(Cond::TRUE, fault);
        self.fleeting();
        self.log.depends.push(Dependency::Never);
        self.remember(key.0, Value::opaque())
    }
}

//! What an evaluation met on its way.

use std::rc::Rc;

use playproof_graph::{Name, Span};
use rustc_hash::FxHashSet;

use super::{BlindSpot, Cond, Fault, Mark, Marked, Origin, Phrased, Raised, Traits, Value};

#[derive(Clone, Default)]
pub struct Log {
    pub raised: Vec<Raised>,
    pub reads: Vec<Reached<Span>>,
    /// The definitions and template files that it evaluated. Their faults are among `raised`.
    pub nested: Vec<Reached<Rc<Evaluated>>>,
    pub notes: Vec<Note>,
    /// Where an operation may raise. That is never reported, but a task that is expected to fail may fail so.
    pub risks: Vec<(Cond, Risk)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Risk {
    /// It raises on some of the values that the run can supply, as `from_json` does.
    RunTime,
    /// playproof cannot tell whether it can.
    Unknown,
}

#[derive(Clone)]
pub struct Reached<T> {
    pub what: T,
    pub path: Cond,
    /// A failure here would be forgiven, or an undefined value discarded.
    pub shielded: bool,
}

/// A definition or a template file, evaluated on the path `TRUE` so that the result holds wherever it is read.
pub struct Evaluated {
    /// Equal for evaluations of the same text on the same inputs.
    pub origin: Origin,
    pub value: Value,
    pub mark: Mark,
    pub log: Log,
}

#[derive(Clone)]
pub enum Note {
    /// A condition, with the words in the playbook that stand for it.
    Phrase(Phrased),
    /// The message with which an `assert` or a `fail` stops the run.
    Says(Marked<Name>),
    /// The file was used.
    File(Name),
    /// A name that is left to an inventory was asked for here, perhaps only by a guard.
    Input(Name, Span),
    /// A name is missing on this path, and its own template has no guard for that. One further out may.
    Unguarded(Cond, Rc<Fault>),
    /// A value is undefined under this condition, and Ansible goes on without it, though no guard asks for that.
    Pardoned(Cond, Rc<Fault>),
    /// Under this condition, something could not be followed.
    GaveUp(Cond, Rc<BlindSpot>),
}

impl Log {
    /// Its own reads, and those of the definitions that it has entered at any depth.
    pub fn every_read(&self) -> Vec<Span> {
        let (mut spans, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![self]);
        while let Some(log) = pending.pop() {
            spans.extend(log.reads.iter().map(|read| read.what));
            pending
                .extend(log.nested.iter().filter(|inner| seen.insert(inner.what.origin)).map(|inner| &inner.what.log));
        }
        spans
    }

    /// Whether judging it would take a test of the host's own name.
    pub fn hangs_on_the_name(&self) -> bool {
        let gave_up = self
            .notes
            .iter()
            .filter_map(|note| if let Note::GaveUp(when, _) = note { Some(when.traits()) } else { None });
        let raised = self.raised.iter().map(|raised| raised.path.traits() | raised.missing.traits());
        raised.chain(gave_up).any(|traits| traits.has(Traits::OWN_NAME))
    }

    /// The condition under which one of its faults really happens.
    pub fn failed(&self) -> Cond {
        Raised::any_real(&self.raised)
    }
}

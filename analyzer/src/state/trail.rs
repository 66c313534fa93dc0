//! What evaluations consult, and what they leave in the world beside their results. Only a recorded run keeps this.

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{Name, Span, inventory::HostId, lazy::Vars};
use rustc_hash::{FxHashMap, FxHashSet};

use super::LaneId;
use crate::logic::{Cond, Phrase};

/// Something that an evaluation consults, or that consults others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    /// Whatever the name stands for, in any task and on any host.
    Variable(Name),
    /// The list of all names.
    Names,
    /// A definition or a template, by the place under which its result is remembered.
    Definition(Span),
    File(Name),
    /// The facts that modules other than `setup` have stored.
    Facts,
    /// Which files tasks have made, on a host or on the controller.
    Paths,
    /// A step of the recording.
    Step(usize),
}

#[derive(Default)]
pub struct Trail {
    /// What has consulted each part, at any time in the run.
    pub readers: FxHashMap<Part, FxHashSet<Part>>,
    /// The files of variables that the run has loaded, by address.
    pub vars: FxHashMap<*const Vars, Arc<Vars>>,
    /// The step that is being recorded.
    pub step: usize,
    pub traces: Traces,
}

/// What one step has left.
#[derive(Default)]
pub struct Traces {
    pub files: Vec<PathBuf>,
    pub asked: Vec<Name>,
    pub phrases: Vec<(Cond, Phrase)>,
    pub splits: Vec<(LaneId, Vec<Vec<HostId>>)>,
}

impl Trail {
    /// Without a `reader`, the step itself consults `part`.
    pub fn consult(&mut self, part: Part, reader: Option<Part>) {
        self.readers.entry(part).or_default().insert(reader.unwrap_or(Part::Step(self.step)));
    }
}

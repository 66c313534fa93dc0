//! What differs from the recording so far, and every step that this reaches. Nothing is ever unmarked.

use std::{path::Path, sync::Arc};

use playproof_graph::{
    Name, Span,
    db::Db,
    fs,
    lazy::{Lazy, LazyKind, Vars},
    load,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Recording,
    cue::{are_same_slots, pairwise},
};
use crate::{
    eval::is_made_by_a_task,
    run::Evaluation,
    state::{LaneId, Part, World},
    task::{Effect, Outcome, Store},
    value::same,
};

pub(super) struct Changes<'a> {
    recording: &'a Recording,
    changed: FxHashSet<Part>,
    /// Something has changed that evaluations do not note when they consult it.
    everything: bool,
    /// By how many bytes each edited file has grown.
    growth: FxHashMap<Name, isize>,
    /// The variables of each edited file, by the address of what it held before.
    successors: FxHashMap<*const Vars, Arc<Vars>>,
}

impl<'a> Changes<'a> {
    pub fn new(recording: &'a Recording, world: &World, edited: &[Name]) -> Changes<'a> {
        let growth = edited.iter().map(|file| {
            (*file, length(world.db, *file) as isize - recording.files.get(file).copied().unwrap_or(0) as isize)
        });
        let (changed, successors) = Default::default();
        let mut changes = Changes { recording, changed, everything: false, growth: growth.collect(), successors };
        edited.iter().for_each(|&file| changes.mark(Part::File(file)));
        for old in &recording.vars {
            let Some(file) = file_of(old).filter(|file| edited.contains(file)) else { continue };
            let new = load::vars(world.db, Path::new(file.as_str()), &world.invocation.vault_passwords).vars.clone();
            for name in old.entries.keys().chain(new.entries.keys()) {
                let both = old.entries.get(name).zip(new.entries.get(name));
                if !both.is_some_and(|(old, new)| old.secret == new.secret && is_same_lazy(&old.value, &new.value)) {
                    changes.mark_variable(*name);
                }
            }
            changes.successors.insert(Arc::as_ptr(old), new);
        }
        if let Some(old) = &recording.graph {
            let new = world.graph();
            let differs = |name: &Name| is_made_by_a_task(old, *name) != is_made_by_a_task(new, *name);
            old.names().chain(new.names()).filter(differs).for_each(|name| changes.mark_variable(name));
        }
        changes
    }

    /// Whether the recorded step consulted something that has changed.
    pub fn reaches(&self, step: usize) -> bool {
        self.everything || self.changed.contains(&Part::Step(step))
    }

    /// The names in which an edited layer differs are marked already.
    pub fn is_same_layer(&self, old: &Arc<Vars>, new: &Arc<Vars>) -> bool {
        Arc::ptr_eq(self.successors.get(&Arc::as_ptr(old)).unwrap_or(old), new)
    }

    /// Where `span` started in the recording, if it lies after the edit.
    pub fn start_before_shift(&self, span: Span) -> u32 {
        span.start.wrapping_sub(self.growth.get(&span.file).copied().unwrap_or(0) as u32)
    }

    /// Marks what a step did in the recording and no longer does, and the other way round.
    pub fn compare(&mut self, old: &[Evaluation<Outcome>], new: &[Evaluation<Outcome>]) {
        let (old, new) = (lasting_effects(old), lasting_effects(new));
        let is_same = |old: &(LaneId, &Effect), new: &(LaneId, &Effect)| old.0 == new.0 && self.is_same(old.1, new.1);
        let differing: Vec<_> = if old.len() == new.len() {
            old.iter().zip(&new).filter(|(old, new)| !is_same(old, new)).flat_map(|(old, new)| [old, new]).collect()
        } else {
            old.iter().chain(&new).collect()
        };
        for (_, effect) in differing {
            match effect {
                Effect::Write { store: Store::Set, name, .. } => self.mark_variable(*name),
                Effect::Write { store: Store::Facts, name, .. } => {
                    self.mark_variable(*name);
                    self.mark(Part::Facts);
                }
                Effect::LoadVars { vars, .. } => vars.entries.keys().for_each(|name| self.mark_variable(*name)),
                Effect::Path { .. } | Effect::Wrote(_) => self.mark(Part::Paths),
                _ => self.everything = true,
            }
        }
    }

    pub fn mark_variable(&mut self, name: Name) {
        self.mark(Part::Variable(name));
        self.mark(Part::Names);
    }

    fn mark(&mut self, part: Part) {
        let mut pending = vec![part];
        while let Some(part) = pending.pop() {
            if self.changed.insert(part) {
                pending.extend(self.recording.readers.get(&part).into_iter().flatten());
            }
        }
    }

    fn is_same(&self, old: &Effect, new: &Effect) -> bool {
        use Effect::*;
        match (old, new) {
            (Write { owner, store, name, slot }, Write { owner: o, store: s, name: n, slot: other }) => {
                (owner, store, name) == (o, s, n) && slot.holds_the_same(other)
            }
            (Gather { owner, gathering }, Gather { owner: o, gathering: g }) => (owner, gathering) == (o, g),
            (LoadVars { owner, when, vars, merges }, LoadVars { owner: o, when: w, vars: other, merges: m }) => {
                (owner, when, merges) == (o, w, m) && self.is_same_layer(vars, other)
            }
            (AddHost { when, name, groups, vars }, AddHost { when: w, name: n, groups: g, vars: others }) => {
                (when, name, groups) == (w, n, g) && are_same_slots(vars, others)
            }
            (GroupBy { when, name, parents }, GroupBy { when: w, name: n, parents: p }) => {
                (when, name, parents) == (w, n, p)
            }
            (Meta { when, action }, Meta { when: w, action: a }) => (when, action) == (w, a),
            (Path { when, path, exists }, Path { when: w, path: p, exists: e }) => (when, path, exists) == (w, p, e),
            (Mask(name), Mask(other)) => name == other,
            (Wrote(name), Wrote(other)) => name == other,
            _ => false,
        }
    }
}

/// The effects that a later evaluation can see, other than through its cue.
fn lasting_effects(outcomes: &[Evaluation<Outcome>]) -> Vec<(LaneId, &Effect)> {
    use Effect::*;
    let lasts = |effect: &&Effect| match effect {
        Write { .. }
        | Gather { .. }
        | LoadVars { .. }
        | AddHost { .. }
        | GroupBy { .. }
        | Path { .. }
        | Wrote(_)
        | Mask(_) => true,
        Meta { action, .. } => *action != "flush_handlers",
        Notify { .. } | Include { .. } | Fail { .. } | Blind(_) | Assume(_) | Connected(_) | Problem(_) => false,
    };
    let lanes = outcomes.iter().map(|evaluation| (evaluation.lane, &evaluation.result.effects));
    lanes.flat_map(|(lane, effects)| effects.iter().filter(lasts).map(move |effect| (lane, effect))).collect()
}

/// A template that has only moved differs too, since logs hold the places of its reads.
fn is_same_lazy(old: &Lazy, new: &Lazy) -> bool {
    match (&old.kind, &new.kind) {
        (LazyKind::Const(old), LazyKind::Const(new)) => same(old, new),
        (LazyKind::Vault(old), LazyKind::Vault(new)) => old == new,
        _ if old.span != new.span => false,
        (LazyKind::Template(old), LazyKind::Template(new)) => (&old.text, &old.offsets) == (&new.text, &new.offsets),
        (LazyKind::List(old), LazyKind::List(new)) => pairwise(old, new, is_same_lazy),
        (LazyKind::Map(old), LazyKind::Map(new)) => {
            pairwise(old, new, |old, new| is_same_lazy(&old.0, &new.0) && is_same_lazy(&old.1, &new.1))
        }
        _ => false,
    }
}

pub(super) fn file_of(vars: &Vars) -> Option<Name> {
    vars.entries.first().map(|(_, var)| var.span).filter(|span| span.in_file()).map(|span| span.file)
}

pub(super) fn length(db: &dyn Db, file: Name) -> usize {
    fs::text(db, Path::new(file.as_str())).map_or(0, |text| text.len())
}

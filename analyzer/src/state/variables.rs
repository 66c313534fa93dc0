//! What the hosts of one lane hold. Each method that changes a variable adds to the list of changes.

use std::{cell::RefCell, path::Path, rc::Rc};

use indexmap::IndexSet;
use playproof_graph::{
    Name,
    inventory::{GroupId, HostId},
    lazy::Var,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Facts, Gathering, Groups, Layer, Slot, Slots};
use crate::{
    ansible::Level,
    domain::{BlindSpot, Cond, Mark, Sym, Value, renew_budget},
};

/// Older writes of one name than this many are merged.
const MOST_WRITES: usize = 12;
/// A blind spot is merged with a like one among this many of the latest. Listing it twice does no harm.
const MOST_COMPARED: usize = 256;
/// The condition of the merged writes is forgotten past this many atoms, or each write would cost more than the last.
const MOST_ATOMS: usize = 32;

#[derive(Clone, Default)]
pub struct Variables {
    /// Groups joined during the run under a condition.
    joined: Vec<(GroupId, Cond)>,
    /// The groups of the lane's hosts, if they have joined some under a condition.
    groups: Option<Rc<Groups>>,
    /// From `add_host`.
    added: Slots,
    facts: Facts,
    vars_files: Vec<Layer>,
    /// From `include_vars`, oldest first.
    included: FxHashMap<Name, Vec<Dated<IncludedVar>>>,
    /// From `set_fact` and `register`, oldest first. A task that runs under the condition of the latest write needs no
    /// more than that one, however tangled the others are.
    set: FxHashMap<Name, Vec<Dated<Slot>>>,
    /// The loop variables of the enclosing includes, outermost first.
    items: Vec<(Name, Slot)>,
    blind_spots: Vec<(Cond, Rc<BlindSpot>)>,
    /// The paths that tasks have made on the host.
    paths: FxHashMap<Value, Cond>,
    changes: Vec<Change>,
    /// All lanes share it. They can differ only in these names, in their facts, and in their blind spots.
    changed_anywhere: Rc<RefCell<IndexSet<Name, FxBuildHasher>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Name(Name),
    /// The keys of `ansible_facts`, and the names that gathering defines.
    Facts,
    Everything,
}

#[derive(Clone)]
pub struct IncludedVar {
    pub when: Cond,
    pub var: Var,
    pub mark: Mark,
    /// Its task has `hash_behaviour: merge`.
    pub merges: bool,
}

/// A definition, with the number of the lane's blind spots that came before it and so cannot replace it.
pub type Dated<T> = (T, usize);

impl Variables {
    pub(super) fn new(changed_anywhere: Rc<RefCell<IndexSet<Name, FxBuildHasher>>>) -> Variables {
        Variables { changed_anywhere, ..Variables::default() }
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub(super) fn groups(&self) -> Option<&Groups> {
        self.groups.as_deref()
    }

    pub fn has_joined(&self) -> bool {
        !self.joined.is_empty()
    }

    pub(super) fn joined(&self) -> &[(GroupId, Cond)] {
        &self.joined
    }

    pub(super) fn set_groups(&mut self, groups: Option<Rc<Groups>>) {
        self.change(Change::Everything);
        self.groups = groups;
    }

    /// To be followed by [`super::World::regroup`].
    pub fn join(&mut self, group: GroupId, when: Cond, was_member: bool) {
        match self.joined.iter_mut().find(|(other, _)| *other == group) {
            Some((_, earlier)) => *earlier |= when,
            None if !was_member && !when.is_true() => self.joined.push((group, when)),
            None => {}
        }
    }

    pub fn added(&self) -> &Slots {
        &self.added
    }

    pub fn add(&mut self, name: Name, slot: Slot) {
        self.change(Change::Name(name));
        self.added.write(name, slot);
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    pub fn write_fact(&mut self, name: Name, slot: Slot) {
        self.change(Change::Name(name));
        self.change(Change::Facts);
        self.facts.write(name, slot);
    }

    pub fn gather(&mut self, gathering: Gathering) {
        self.change(Change::Facts);
        self.facts.gather(gathering);
    }

    pub fn clear_facts(&mut self, when: Cond) {
        self.change(Change::Everything);
        self.facts.clear(when);
    }

    pub fn vars_files(&self) -> &[Layer] {
        &self.vars_files
    }

    pub fn add_vars_file(&mut self, file: Layer) {
        self.change(Change::Everything);
        self.changed_anywhere.borrow_mut().extend(file.vars.entries.keys());
        self.vars_files.push(file);
    }

    /// Forgets the play's `vars_files`, and those of them that could not be read.
    pub fn clear_vars_files(&mut self) {
        if self.vars_files.is_empty()
            && !self.blind_spots.iter().any(|(when, spot)| spot.ends_with_play && !when.is_false())
        {
            return;
        }
        self.change(Change::Everything);
        self.vars_files.clear();
        for (when, spot) in &mut self.blind_spots {
            *when &= (!spot.ends_with_play).into();
        }
    }

    pub fn included(&self, name: Name) -> &[Dated<IncludedVar>] {
        self.included.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn include(&mut self, Layer { when, vars, mark }: &Layer, merges: bool) {
        if when.is_false() {
            return;
        }
        for (name, var) in &vars.entries {
            self.change(Change::Name(*name));
            let definitions = self.included.entry(*name).or_default();
            definitions.retain(|(earlier, _)| !earlier.when.implies(*when) || (merges && earlier.var.span != var.span));
            definitions
                .push((IncludedVar { when: *when, var: var.clone(), mark: *mark, merges }, self.blind_spots.len()));
        }
    }

    pub fn writes(&self, name: Name) -> &[Dated<Slot>] {
        self.set.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn set(&mut self, name: Name, slot: Slot) {
        if slot.when.is_false() {
            return;
        }
        self.change(Change::Name(name));
        let writes = self.set.entry(name).or_default();
        while writes.last().is_some_and(|(last, _)| last.when.implies(slot.when)) {
            writes.pop();
        }
        writes.push((slot, self.blind_spots.len()));
        if writes.len() > MOST_WRITES {
            let (oldest, date) = writes.remove(0);
            let (next, next_date) = &mut writes[0];
            if next.value != oldest.value {
                next.value = Value::opaque();
            }
            next.when |= if oldest.when.atoms().len() > MOST_ATOMS { Sym::opaque().truth() } else { oldest.when };
            (next.mark, *next_date) = (next.mark | oldest.mark, date);
        }
    }

    /// The names that tasks have given a value.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        let stored = self.facts.stored.names().filter(|name| *name != Facts::GATHERED);
        stored.chain(self.added.names()).chain(self.included.keys().copied()).chain(self.set.keys().copied())
    }

    pub fn items(&self) -> &[(Name, Slot)] {
        &self.items
    }

    pub fn push_item(&mut self, name: Name, slot: Slot) {
        self.change(Change::Name(name));
        self.items.push((name, slot));
    }

    pub fn pop_item(&mut self) {
        if let Some((name, _)) = self.items.pop() {
            self.change(Change::Name(name));
        }
    }

    pub fn blind_spots(&self) -> &[(Cond, Rc<BlindSpot>)] {
        &self.blind_spots
    }

    pub fn add_blind_spot(&mut self, when: Cond, spot: &Rc<BlindSpot>) {
        // Only what may replace a task's writes gains by coming later.
        let is_dated = matches!(spot.replaces, Some((Level::SetFact | Level::IncludeVars, _)));
        let known = self
            .blind_spots
            .iter_mut()
            .rev()
            .take(if is_dated { 1 } else { MOST_COMPARED })
            .find(|(_, other)| other == spot);
        match known {
            Some((earlier, _)) if when.implies(*earlier) && !is_dated => return,
            Some((earlier, _)) if !is_dated => *earlier |= when,
            Some((earlier, _)) if self.changes.last() == Some(&Change::Everything) => *earlier |= when,
            _ => self.blind_spots.push((when, spot.clone())),
        }
        self.change(Change::Everything);
    }

    /// The condition under which a task has made the path. `None` if no task has touched it.
    pub fn path(&self, path: &Value) -> Option<Cond> {
        self.paths.get(path).copied()
    }

    pub fn set_path(&mut self, when: Cond, path: Value, exists: bool) {
        if let (Some(gone), false) = (path.as_str(), exists) {
            // Comparing the parts of two paths is slow, and most differ in the last.
            let last = Path::new(gone).file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let is_below = |other: &Value| {
                other.as_str().is_some_and(|other| other.contains(last) && Path::new(other).starts_with(gone))
            };
            self.paths.iter_mut().filter(|(other, _)| is_below(other)).for_each(|(_, known)| *known &= !when);
        }
        let known = self.paths.entry(path).or_default();
        *known = when.pick(exists.into(), *known);
    }

    /// The lane is about to split, and each part starts its own list of changes.
    pub(super) fn forget_changes(&mut self) {
        self.changes = Vec::new();
    }

    /// What tasks have set or loaded is left to be localized when it is read: most of it never is.
    pub(super) fn localize(&mut self, host: HostId) {
        let slots = [&mut self.added, &mut self.facts.stored].into_iter().flat_map(|slots| slots.0.values_mut());
        for slot in slots.chain(self.items.iter_mut().map(|(_, slot)| slot)) {
            renew_budget();
            *slot = slot.localize(host);
        }
        self.paths = self.paths.iter().map(|(path, when)| (path.localize(host), when.localize(host))).collect();
        renew_budget();
        let (all, vars) = self.groups.as_mut().map(Rc::make_mut).map(|it| (&mut it.all, &mut it.vars)).unzip();
        let memberships = self.joined.iter_mut().chain(all.into_iter().flatten()).map(|(_, when)| when);
        let layers = self.vars_files.iter_mut().chain(vars.into_iter().flatten()).map(|layer| &mut layer.when);
        let gatherings = self.facts.gathered.iter_mut().map(|gathering| &mut gathering.when);
        memberships.chain(layers).chain(gatherings).for_each(|cond| *cond = cond.localize(host));
    }

    fn change(&mut self, change: Change) {
        if let Change::Name(name) = change {
            self.changed_anywhere.borrow_mut().insert(name);
        }
        self.changes.push(change);
    }
}

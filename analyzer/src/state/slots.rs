//! Values that tasks have stored.

use std::sync::Arc;

use playproof_graph::{
    Name, Span,
    inventory::{GroupId, HostId},
    lazy::Vars,
};
use rustc_hash::FxHashMap;

use crate::{
    ansible::tables::facts::Collectors,
    domain::{Cond, Mark, Renaming, Value},
};

#[derive(Clone, PartialEq)]
pub struct Slot {
    pub when: Cond,
    pub value: Value,
    pub mark: Mark,
    /// The latest writer.
    pub span: Span,
    /// If the value is text, a template has made it, so that Ansible 2.19 does not trust it.
    pub is_made: bool,
}

#[derive(Clone, Default)]
pub struct Slots(pub(super) FxHashMap<Name, Slot>);

/// A host's facts.
#[derive(Clone, Default)]
pub struct Facts {
    pub(super) gathered: Vec<Gathering>,
    /// From modules other than `setup`, and from a cacheable `set_fact`.
    pub(super) stored: Slots,
}

#[derive(Clone, PartialEq)]
pub struct Gathering {
    pub when: Cond,
    pub collectors: Collectors,
    /// The patterns of `filter`. With none, every fact is kept.
    pub filter: Vec<glob::Pattern>,
}

impl Slot {
    pub fn new(when: Cond, value: Value, mark: Mark, span: Span) -> Slot {
        Slot { when, value, mark, span, is_made: false }
    }

    pub fn localize(&self, host: HostId) -> Slot {
        self.rename(Renaming::ToName(host))
    }

    pub fn rename(&self, renaming: Renaming) -> Slot {
        Slot { when: self.when.rename(renaming), value: self.value.rename(renaming), ..*self }
    }
}

impl Slots {
    pub fn get(&self, name: Name) -> Option<&Slot> {
        self.0.get(&name)
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.0.keys().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn write(&mut self, name: Name, mut slot: Slot) {
        if slot.when.is_false() {
            return;
        }
        if let Some(old) = self.0.remove(&name).filter(|old| !old.when.implies(slot.when)) {
            slot.value = Value::choice(vec![(slot.when, slot.value), (old.when & !slot.when, old.value)]);
            slot.when |= old.when;
            slot.mark |= old.mark;
            slot.is_made &= old.is_made;
        }
        self.0.insert(name, slot);
    }
}

impl Facts {
    /// The fact by which `gathering = smart` knows that a host is done.
    pub const GATHERED: &str = "_ansible_facts_gathered";

    pub fn gathered(&self) -> &[Gathering] {
        &self.gathered
    }

    pub fn stored(&self) -> &Slots {
        &self.stored
    }

    pub fn write(&mut self, name: Name, slot: Slot) {
        self.stored.write(name, slot);
    }

    pub fn gather(&mut self, gathering: Gathering) {
        let is_alike =
            |other: &&mut Gathering| (other.collectors, &other.filter) == (gathering.collectors, &gathering.filter);
        match self.gathered.iter_mut().find(is_alike) {
            Some(other) => other.when |= gathering.when,
            None => self.gathered.push(gathering),
        }
    }

    /// Forgets them all where `when` holds.
    pub fn clear(&mut self, when: Cond) {
        let gathered = self.gathered.iter_mut().map(|gathering| &mut gathering.when);
        gathered.chain(self.stored.0.values_mut().map(|slot| &mut slot.when)).for_each(|kept| *kept &= !when);
    }
}

/// A file of variables, which counts only under a condition.
#[derive(Clone)]
pub struct Layer {
    pub when: Cond,
    pub vars: Arc<Vars>,
    pub mark: Mark,
}

/// Every group of a host, in order of precedence, and the variables that they bring.
#[derive(Clone, Default)]
pub struct Groups {
    pub all: Vec<(GroupId, Cond)>,
    pub vars: Vec<Layer>,
}

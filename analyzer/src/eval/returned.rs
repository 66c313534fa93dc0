//! What the task at hand has returned so far. Its own conditions and its later items see that before it is stored.

use std::sync::Arc;

use playproof_graph::{Name, lazy::Vars};

use super::Eval;
use crate::{
    logic::{Cond, Who},
    state::{Gathering, Slot, Slots},
};

#[derive(Default)]
pub(super) struct Returned {
    /// From `set_fact`.
    pub set: Slots,
    /// From `include_vars`.
    pub vars: Vec<(Cond, Arc<Vars>)>,
    pub facts: Slots,
    pub gathered: Vec<Gathering>,
}

impl Returned {
    /// Whether the name may stand for something else once the task is over.
    pub fn may_define(&self, name: Name) -> bool {
        self.set.0.contains_key(&name)
            || self.vars.iter().any(|(_, vars)| vars.entries.contains_key(&name))
            || !self.facts.0.is_empty()
            || !self.gathered.is_empty()
    }
}

impl Eval<'_> {
    pub fn show_set(&mut self, name: Name, slot: Slot) {
        self.returned.set.write(name, slot);
        self.lane.answers.borrow_mut().forget(name);
    }

    pub fn show_vars(&mut self, when: Cond, vars: Arc<Vars>) {
        vars.entries.keys().for_each(|name| self.lane.answers.borrow_mut().forget(*name));
        self.returned.vars.push((when, vars));
    }

    pub fn show_fact(&mut self, name: Name, slot: Slot) {
        self.returned.facts.write(name, slot);
        self.lane.answers.borrow_mut().clear();
    }

    pub fn show_gathering(&mut self, gathering: Gathering) {
        self.returned.gathered.push(gathering);
        self.lane.answers.borrow_mut().clear();
    }

    pub fn take_set(&mut self) -> Slots {
        std::mem::take(&mut self.returned.set)
    }

    /// What is seen of it when a fact of `who` is read, `namespaced` if through `ansible_facts`.
    pub(super) fn returned_to(&self, who: Who, namespaced: bool) -> Option<&Returned> {
        let is_own = self.viewpoint.is_none() && who == self.lane.who();
        (is_own && (!namespaced || self.world.dialect.shows_results_as_stored())).then_some(&self.returned)
    }
}

//! Under the `free` strategy a host does not wait for the others, so what they set in the same play may not be there yet.

use playproof_graph::Name;

use super::{Definition, TaskState};
use crate::{
    ansible::Level,
    domain::{Cond, Sym, Traits, Who, shapes},
    state::Variables,
};

/// Starts the name of each symbol that says whether a setter has run in time.
pub const RACE: &str = "<race>";

impl<'a> TaskState<'a> {
    pub(super) fn is_free(&self) -> bool {
        self.world.is_free
    }

    /// What another host held when the batch began, if it may have come no further since.
    pub(super) fn settled(&self, who: Who) -> Option<&'a Variables> {
        if who == self.who() { None } else { self.lane_of(who).settled.as_deref() }
    }

    pub(super) fn allow_for_race(&self, who: Who, name: Name, definitions: &mut [Definition]) {
        let Some(settled) = self.settled(who) else { return };
        let set = settled.writes(name).iter().map(|(slot, _)| slot.when);
        let was_set = Cond::any(set.chain(settled.included(name).iter().map(|(included, _)| included.when)));
        for definition in definitions {
            definition.when &= match definition.level {
                Level::SetFact | Level::IncludeVars => was_set | has_come_to(who, name),
                Level::Fact => self.injected(settled.facts(), who, name).value.when | has_gathered(who),
                _ => Cond::TRUE,
            };
        }
    }
}

/// The condition that the host has got as far as its facts.
pub(super) fn has_gathered(who: Who) -> Cond {
    has_come_to(who, "ansible_facts".into())
}

fn has_come_to(who: Who, name: Name) -> Cond {
    Sym::named(Some(who), format!("{RACE}{name}").into(), &shapes::BOOL, Traits::STATE).truth()
}

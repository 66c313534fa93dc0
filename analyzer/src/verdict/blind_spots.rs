//! The blind spots that a run has met, and the names that are taken to come from each.

use std::{collections::BTreeSet, rc::Rc};

use indexmap::IndexMap;
use playproof_graph::{Name, Span};

use crate::{
    domain::{BlindSpot, Marked, Unchecked},
    state::{LaneId, Scope, World},
    vars::{is_defined_anywhere, is_misspelt, is_set_by_a_task},
};

type Identity = (Span, Unchecked, Option<Marked<Name>>);

#[derive(Default)]
pub struct BlindSpots {
    met: IndexMap<Identity, Rc<BlindSpot>>,
    names: IndexMap<Span, BTreeSet<Name>>,
}

impl BlindSpots {
    pub fn iter(&self) -> impl Iterator<Item = &BlindSpot> {
        self.met.values().map(|spot| &**spot)
    }

    /// The names that are read, that nothing else defines, and that it may.
    pub fn names(&self, spot: &BlindSpot) -> impl Iterator<Item = Name> {
        self.names.get(&spot.span).into_iter().flatten().copied()
    }

    pub(super) fn add(&mut self, spot: &Rc<BlindSpot>) {
        self.met.entry((spot.span, spot.what, spot.subject)).or_insert_with(|| spot.clone());
    }

    pub(super) fn attribute(&mut self, name: Name, spot: Span) {
        self.names.entry(spot).or_default().insert(name);
    }
}

/// A blind spot that may define a name, although the project defines it somewhere else or the spot is a role with
/// another prefix. A missing role counts only for a read in the playbook itself, or in the role that needs it.
pub(super) fn may_define(world: &World, lane: LaneId, scope: &Scope, name: Name) -> Option<Span> {
    let own =
        world.lanes[lane].variables.blind_spots().iter().filter(|(when, _)| !when.is_false()).map(|(_, spot)| spot);
    let is_near_it =
        |spot: &BlindSpot| scope.role.as_ref().is_none_or(|role| spot.span.path().starts_with(&role.location.path));
    let may = |spot: &&Rc<BlindSpot>| match spot.what {
        Unchecked::MissingRole => is_near_it(spot) && !is_defined_anywhere(world, name),
        _ => spot.supplies && !is_set_by_a_task(world, name),
    };
    own.chain(world.blind_spots.iter()).find(may).map(|spot| spot.span).filter(|_| !is_misspelt(world, name))
}

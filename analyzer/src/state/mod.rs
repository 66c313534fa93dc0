//! The state of a run: its hosts and what they hold, and the scope of the task at hand.
//!
//! This layer never evaluates anything, and keeps no cache. Every change leaves a trace, which the caches of `vars/`
//! follow: a part of the world counts its changes in [`Versioned`], and a lane lists the names that it has changed.

mod files;
mod groups;
mod history;
mod hosts;
mod lanes;
mod scope;
mod setup;
mod slots;
mod variables;

pub use files::{Files, Written};
pub use history::{History, PlayRecord, Visit};
pub use hosts::Hosts;
pub use lanes::{Lane, LaneId, Lanes, Split, partition};
pub use scope::{Enclosing, Exported, Exports, Frame, FrameKind, PlayScope, RoleKey, RoleRun, Scope};
pub use setup::Setup;
pub use slots::{Facts, Gathering, Groups, Layer, Slot, Slots};
pub use variables::{Change, Variables};

use std::{ops::DerefMut, rc::Rc};

use derive_more::Deref;
use playproof_graph::{inventory::HostId, resolve::Place, search::Search};

use crate::domain::{BlindSpot, Cond};

/// It changes only between tasks.
pub struct World<'a> {
    pub setup: Setup<'a>,
    /// Where the current playbook finds roles and files.
    pub search: Versioned<Search>,
    pub hosts: Versioned<Hosts>,
    pub lanes: Lanes,
    /// The hosts of the current play and of its current batch, in order.
    pub play_hosts: Versioned<Vec<(HostId, Cond)>>,
    pub batch: Versioned<Vec<(HostId, Cond)>>,
    /// The play's hosts do not wait for one another.
    pub is_free: bool,
    pub exports: Exported,
    /// Those that touch every host. A lane has its own too.
    pub blind_spots: Versioned<Vec<Rc<BlindSpot>>>,
    pub files: Files,
}

impl<'a> World<'a> {
    /// What the names of files and roles in `scope` are resolved against.
    pub fn place<'s>(&'s self, scope: &'s Scope) -> Place<'s> {
        let roles = scope.role.iter().flat_map(|role| role.chain()).map(|role| role.location.path.as_path()).collect();
        let (loader, collections) = (self.setup.loader(), &scope.collections);
        Place { loader, search: &self.search, roles, collections, includers: scope.includers() }
    }

    pub fn new(setup: Setup<'a>, hosts: Hosts) -> World<'a> {
        let cwd = &setup.invocation.cwd;
        World {
            search: Search::new(&setup.settings.config, cwd, cwd).into(),
            hosts: hosts.into(),
            lanes: Lanes::default(),
            play_hosts: Vec::new().into(),
            batch: Vec::new().into(),
            is_free: false,
            exports: Exported::default(),
            blind_spots: Vec::new().into(),
            files: Files::default(),
            setup,
        }
    }

    /// Grows whenever a variable that lasts may have changed, other than in a lane or by a role's exports.
    pub fn version(&self) -> u64 {
        // A new part must be counted here, or this does not compile. The exports list their own changes, the lists of the
        // play's hosts never last, and no variable's definition depends on `files`.
        let World {
            search,
            hosts,
            blind_spots,
            exports: _,
            play_hosts: _,
            batch: _,
            is_free: _,
            setup: _,
            lanes: _,
            files: _,
        } = self;
        search.version + hosts.version + blind_spots.version
    }
}

/// A value that counts the times that it was open to change.
#[derive(Default, Deref)]
pub struct Versioned<T> {
    #[deref]
    value: T,
    version: u64,
}

impl<T> Versioned<T> {
    pub fn version(&self) -> u64 {
        self.version
    }
}

impl<T> From<T> for Versioned<T> {
    fn from(value: T) -> Self {
        Versioned { value, version: 0 }
    }
}

impl<T> DerefMut for Versioned<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.version += 1;
        &mut self.value
    }
}

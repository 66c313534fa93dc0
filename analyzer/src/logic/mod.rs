//! Conditions over what only the run can tell.
//!
//! A [`Sym`] stands for a run-time value, an atom is one test of it, and a [`Cond`] is a decision diagram over
//! atoms. All of them live in a store that belongs to one run on one thread, so that conditions can be combined
//! with plain `&`, `|` and `!`.

mod assumptions;
mod cond;
mod phrases;
mod sym;
#[cfg(test)]
mod tests;

pub use assumptions::{Assumptions, Moment};
pub use cond::{Atom, Cond, renew_budget};
pub use phrases::{Phrase, Phrases};
pub use sym::{Op, Sym, intern_column, shapes};

use playproof_graph::inventory::HostId;

/// The conditions and symbols of one run. None of them may be used while another store is entered.
#[derive(Default)]
pub struct Store(cond::Diagrams, sym::Symbols);

impl Store {
    pub fn enter<T>(&mut self, work: impl FnOnce() -> T) -> T {
        // A thread that waits for rayon may start another run, so the outer store is put back, also on unwinding.
        struct Entered<'a>(&'a mut Store);
        impl Drop for Entered<'_> {
            fn drop(&mut self) {
                self.0.swap();
            }
        }
        self.swap();
        let _entered = Entered(self);
        work()
    }

    fn swap(&mut self) {
        cond::swap(&mut self.0);
        sym::swap(&mut self.1);
    }
}

/// Runs `work` with an empty store.
pub fn with_store<T>(work: impl FnOnce() -> T) -> T {
    Store::default().enter(work)
}

/// The host that a run-time value belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Who {
    /// Whichever host of the lane is being evaluated.
    Me,
    Host(HostId),
}

/// What a value or a condition holds, anywhere inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traits(u8);

impl Traits {
    pub const NONE: Traits = Traits(0);
    /// Something that only the run can tell.
    pub const SYMBOLIC: Traits = Traits(1);
    /// Something that playproof failed to compute.
    pub const OPAQUE: Traits = Traits(2);
    /// Something relative to [`Who::Me`].
    pub const MINE: Traits = Traits(4);
    pub const UNDEFINED: Traits = Traits(8);
    /// A part that exists only under a condition.
    pub const GUARDED: Traits = Traits(16);
    /// A fact that identifies the platform.
    pub const PLATFORM: Traits = Traits(32);
    /// A run-time value other than the platform.
    pub const STATE: Traits = Traits(64);

    pub fn has(self, other: Traits) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Traits) -> Traits {
        Traits(self.0 & !other.0)
    }
}

impl std::ops::BitOr for Traits {
    type Output = Traits;

    fn bitor(self, other: Traits) -> Traits {
        Traits(self.0 | other.0)
    }
}

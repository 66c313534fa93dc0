//! What the analysis computes with: values, conditions over what only the run can tell, faults, and reasons for doubt.
//!
//! A [`Sym`] stands for a run-time value, an atom is one test of it, and a [`Cond`] is a decision diagram over atoms.
//! They live in a [`Store`], which a run owns and enters, so that conditions combine with plain `&`, `|` and `!`.
//! A [`Value`] may hold conditions and a symbol may hold values, so these files are one module.
//!
//! This layer never knows of a task, a scope or what a host holds, and it never words anything.

mod atoms;
mod blind_spot;
mod choice;
mod column;
mod cond;
mod containers;
mod doubt;
mod fault;
mod keys;
mod log;
mod mark;
mod phrases;
mod size;
mod spelling;
mod store;
mod sufficient;
mod supplied;
mod symbols;
#[cfg(test)]
mod tests;
mod traits;
mod value;

pub use atoms::Place;
pub use blind_spot::{BlindSpot, Names, Unchecked};
pub use choice::{Choice, merge_lists};
pub use column::Column;
pub use cond::{Atom, Cond, renew_budget, start_budget};
pub use containers::{Entry, Item, List, Map, combine};
pub use doubt::{Doubt, Given, Obstacle};
pub use fault::{Cause, Fault, Raised};
pub use keys::Found;
pub use log::{Evaluated, Log, Note, Reached, Risk};
pub use mark::{Mark, Marked};
pub use phrases::{Phrase, Phrased, Phrases};
pub use size::width;
pub use spelling::{Spellings, doubles_a_letter, is_near, is_slip, nearest};
pub use store::Store;
pub use sufficient::{Assignment, sufficient};
pub use supplied::{choice_symbols, choice_tests, supplied_value};
pub use symbols::{Op, Origin, Sym, shapes};
pub use traits::Traits;
pub use value::{Closure, OMIT, Value, View, same};

use playproof_graph::inventory::HostId;

/// The host that a run-time value belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Who {
    /// Whichever host of the lane is being evaluated.
    Me,
    Host(HostId),
}

impl Who {
    pub fn host(self) -> Option<HostId> {
        if let Who::Host(host) = self { Some(host) } else { None }
    }
}

/// A change of the terms in which one host is spoken of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Renaming {
    /// `Me` becomes this host.
    ToName(HostId),
    /// This host becomes `Me`, for a lane that has no other.
    ToMe(HostId),
}

impl Renaming {
    fn of(self, who: Who) -> Who {
        match (self, who) {
            (Renaming::ToName(host), Who::Me) => Who::Host(host),
            (Renaming::ToMe(host), Who::Host(other)) if host == other => Who::Me,
            _ => who,
        }
    }

    /// What has none of these traits stays as it is.
    fn touches(self) -> Traits {
        if let Renaming::ToName(_) = self { Traits::MINE } else { Traits::NAMED }
    }
}

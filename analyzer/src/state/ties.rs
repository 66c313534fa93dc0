//! How one host's run depends on which other hosts take part, which is what `--limit` changes.

use std::{
    cell::{Cell, RefCell},
    hash::{BuildHasher, Hash},
};

use playproof_graph::inventory::HostId;

use crate::eval::Level;

#[derive(Default)]
pub struct Ties {
    /// Some host used what another one's tasks did.
    pub shared: Cell<bool>,
    /// It matters which hosts of a kind take part, and not only how many.
    pub positional: Cell<bool>,
    /// `add_host` or `group_by` changed the inventory.
    pub regrouped: Cell<bool>,
    /// A play has `serial`, so the limit decides who has already run when another host looks.
    pub batched: Cell<bool>,
    /// A `run_once` task is being evaluated.
    pub once: Cell<bool>,
    /// For each host, a digest of the places at which other hosts looked at what its tasks may have set.
    marks: RefCell<Vec<u64>>,
}

impl Ties {
    pub fn by_position(&self) {
        self.shared.set(true);
        self.positional.set(true);
    }

    pub fn regroup(&self) {
        self.by_position();
        self.regrouped.set(true);
    }

    /// A variable was looked up, on `other` if not on the host itself. `level` is that of its first definition.
    pub fn look_up(&self, other: Option<HostId>, level: Option<Level>, place: impl Hash) {
        match (other, level) {
            (None, Some(Level::HostVar | Level::Connection)) if self.once.get() => self.by_position(),
            (Some(host), Some(Level::SetFact | Level::IncludeVars | Level::Fact)) => self.touch(host, place),
            (Some(host), _) if self.batched.get() => self.touch(host, place),
            (Some(host), None) => self.mark(host, place),
            _ => {}
        }
    }

    /// Another host used or changed the state of `host`.
    pub fn touch(&self, host: HostId, place: impl Hash) {
        self.shared.set(true);
        self.mark(host, place);
    }

    pub fn marks(&self) -> impl Iterator<Item = (HostId, u64)> {
        self.marks.take().into_iter().enumerate().filter(|(_, mark)| *mark != 0)
    }

    fn mark(&self, host: HostId, place: impl Hash) {
        let mut marks = self.marks.borrow_mut();
        if marks.len() <= host {
            marks.resize(host + 1, 0);
        }
        marks[host] = marks[host].wrapping_add(rustc_hash::FxBuildHasher.hash_one(place));
    }
}

//! How one host's run depends on which other hosts take part, which is what `--limit` changes.

use super::{Read, memo::MANY_READS};
use rustc_hash::FxHashSet;
use std::{
    cell::RefCell,
    hash::{BuildHasher, Hash},
};

use playproof_graph::inventory::HostId;

use super::ReadSet;
use crate::{ansible::Level, domain::Who};

#[derive(Default)]
pub struct CrossHost {
    /// Some host used what another one's tasks did.
    pub shared: bool,
    /// It matters which hosts of a kind take part, and not only how many.
    pub positional: bool,
    pub runs_once: bool,
    /// `add_host` or `group_by` changed the inventory.
    pub regrouped: bool,
    /// The play has `serial`, so the limit decides who has already run when another host looks.
    pub batched: bool,
    /// For each host, a digest of the places at which other hosts looked at what its tasks may have set.
    digests: Vec<u64>,
    /// The step at hand, with the large read sets that it has taken in. Many lanes share those.
    taken: (u32, FxHashSet<*const ReadSet>),
}

impl CrossHost {
    /// Takes in what the hosts `own` read at a step. With `once`, one host ran it for all.
    pub fn add(&mut self, reads: &ReadSet, own: Who, step: u32, once: bool) {
        let (last, taken) = std::mem::take(&mut self.taken);
        let taken = RefCell::new(if last == step { taken } else { FxHashSet::default() });
        let is_new = |set: &ReadSet| set.dependencies.len() <= MANY_READS || taken.borrow_mut().insert(set);
        reads.each(&|set| (once || set.crosses_hosts) && is_new(set), &mut |read, at| match &**read {
            Read::Stack { answer, .. } if answer.lists_participants => self.by_position(),
            Read::Stack { host, name, answer, .. } => {
                let other = host.filter(|host| *host != own).and_then(Who::host);
                let place = (name, step, at);
                match (other, answer.definitions.first().map(|first| first.level)) {
                    (None, Some(Level::HostVar)) if once => self.by_position(),
                    (Some(host), Some(Level::SetFact | Level::IncludeVars | Level::Fact)) => self.touch(host, place),
                    (Some(host), _) if self.batched => self.touch(host, place),
                    (Some(host), None) => self.digest(host, place),
                    _ => {}
                }
            }
            Read::Connection { answer: Some(_), .. } if once => self.by_position(),
            Read::Fact { host: who @ Who::Host(host), name, .. } if *who != own => self.touch(*host, (name, step, at)),
            _ => {}
        });
        self.taken = (step, taken.into_inner());
    }

    pub fn by_position(&mut self) {
        (self.shared, self.positional) = (true, true);
    }

    pub fn regroup(&mut self) {
        self.by_position();
        self.regrouped = true;
    }

    /// Another host used or changed the state of `host`.
    pub fn touch(&mut self, host: HostId, place: impl Hash) {
        self.shared = true;
        self.digest(host, place);
    }

    pub fn digests(&self) -> impl Iterator<Item = (HostId, u64)> {
        self.digests.iter().copied().enumerate().filter(|(_, digest)| *digest != 0)
    }

    fn digest(&mut self, host: HostId, place: impl Hash) {
        self.digests.resize(self.digests.len().max(host + 1), 0);
        self.digests[host] = self.digests[host].wrapping_add(rustc_hash::FxBuildHasher.hash_one(place));
    }
}

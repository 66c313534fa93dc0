//! Puts a condition into words, by finding the tests in the playbook that add up to it.
//!
//! Quoting the author's own `when` reads better than printing atoms, and never shows a computed value.

use playproof_graph::{Span, inventory::HostId};
use rustc_hash::FxHashSet;

use super::{Cond, Traits, Who};

/// More clauses than this explain nothing.
const MOST_CLAUSES: usize = 3;
const MOST_HOSTS: usize = 4;
const MOST_CANDIDATES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phrase {
    /// The test written here is true.
    Test(Span),
    /// The list written here has items.
    HasItems(Span),
    /// The task here fails.
    Fails(Span),
    /// The task here reports a change.
    Changes(Span),
    TimesOut(Span),
    /// The module of the task here skips itself.
    Skips(Span),
    Unreachable,
    /// The file chosen here is this one.
    Chooses(Span, playproof_graph::Name),
    CacheWarm,
}

/// A phrase that is true or false, on a host if it is about another one.
pub struct Clause {
    pub phrase: Phrase,
    pub holds: bool,
    pub host: Option<HostId>,
    cond: Cond,
}

#[derive(Default)]
pub struct Phrases {
    list: Vec<(Cond, Phrase)>,
    seen: FxHashSet<Cond>,
}

impl Phrases {
    pub fn record(&mut self, cond: Cond, phrase: Phrase) {
        if cond.as_bool().is_none() && self.seen.insert(cond.min(!cond)) {
            self.list.push((cond, phrase));
        }
    }

    /// Clauses that bring `target` about where `given` holds, and that are true in some world of `example`.
    /// All three are about named hosts. `more` are phrases beside those that were recorded.
    pub fn describe(&self, target: Cond, given: Cond, example: Cond, more: &[(Cond, Phrase)]) -> Vec<Clause> {
        let atoms = target.atoms();
        let host_of = |cond: Cond| match cond.atoms().first()?.owner()? {
            Who::Host(host) => Some(host),
            Who::Me => None,
        };
        let mut hosts: Vec<HostId> = atoms.iter().filter_map(|atom| host_of(atom.cond())).collect();
        hosts.sort_unstable();
        hosts.dedup();
        hosts.truncate(MOST_HOSTS);
        let mut candidates = Vec::new();
        let roots: FxHashSet<_> = atoms.iter().map(|atom| atom.root()).collect();
        let is_related = |cond: Cond| cond.atoms().iter().all(|atom| roots.contains(&atom.root()));
        let top_is_related = |cond: Cond| cond.first_atom().is_some_and(|atom| roots.contains(&atom.root()));
        for &(cond, phrase) in
            self.list.iter().chain(more).filter(|(cond, _)| top_is_related(*cond) && is_related(*cond))
        {
            let restated = if cond.traits().has(Traits::MINE) { &hosts[..] } else { &[0] };
            for cond in restated.iter().map(|&host| cond.localize(host)) {
                if cond.atoms().iter().any(|atom| atoms.binary_search(atom).is_ok()) {
                    candidates.push((cond, phrase));
                }
            }
        }
        let mut world = target & given & example;
        // What the target forces comes first, then what says least beside it. The rest picks one of its worlds.
        let is_forced = |cond: Cond| (target & given).implies(cond) || (target & given).implies(!cond);
        let strays = |cond: Cond| cond.atoms().iter().filter(|atom| atoms.binary_search(atom).is_err()).count();
        candidates.sort_by_cached_key(|&(cond, _)| (!is_forced(cond), strays(cond)));
        let all = |clauses: &[Clause]| clauses.iter().fold(given, |all, clause| all & clause.cond);
        let mut clauses = Vec::new();
        for (cond, phrase) in candidates.into_iter().take(MOST_CANDIDATES) {
            let holds = !world.meets(!cond);
            let cond = if holds { cond } else { !cond };
            let so_far = all(&clauses);
            if so_far.implies(target) {
                break;
            }
            if !so_far.implies(cond) {
                world &= cond;
                clauses.push(Clause { phrase, holds, host: host_of(cond), cond });
            }
        }
        if !all(&clauses).implies(target) {
            clauses.retain(|clause| is_forced(clause.cond));
        }
        let needed = target | all(&clauses);
        for index in (0..clauses.len()).rev() {
            let clause = clauses.remove(index);
            if !all(&clauses).implies(needed) {
                clauses.insert(index, clause);
            }
        }
        clauses.truncate(MOST_CLAUSES);
        clauses
    }
}

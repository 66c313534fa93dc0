//! Finds the hosts whose addition makes a limit safe.
//!
//! The findings' own hints are followed first, and failing that every host is added. Then hosts are dropped again, by
//! halves, until none can go. Safety is not monotone, so the result is always confirmed by a run. Where the hints name
//! many hosts, each because a finding reads it, only the first and the last are tried: if neither can go, none can.

use indexmap::IndexSet;
use playproof_graph::{Name, db::Database};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Flag, Safety, Trial, Whole, kinds::inventory_hosts, limit::MOST_ONE_BY_ONE};
use crate::report::{Finding, Repair};

/// How often the hosts that were added may call for others in turn.
const MOST_ROUNDS: usize = 4;
/// A longer list of hosts is written with the names of groups where it can be, and if it is hinted, tried at its ends.
const MOST_SPELLED: usize = 8;

pub(super) struct HostSearch<'a> {
    pub db: &'a Database,
    pub whole: &'a Whole<'a>,
    pub kinds: &'a [Vec<Name>],
    /// What single hosts are known to need, which saves the rounds that would find it out.
    pub needs: &'a FxHashMap<Name, Vec<Name>>,
    /// The worst outcome that will do.
    pub accepts: Safety,
    /// When these are spent, what has been confirmed so far is the answer.
    pub runs: usize,
}

pub(super) struct Widened {
    pub added: Vec<Name>,
    /// The terms of the old limit, to which the hosts can be appended.
    pub terms: Vec<Name>,
}

impl HostSearch<'_> {
    pub fn find(mut self, limit: &str, broken: &Trial) -> Option<Widened> {
        let selected = &broken.report.cross_host.selected;
        // After an exclusion or an intersection, a host that is appended may still be left out.
        let terms = if limit.contains(['!', '&', ':', ' ']) { self.shorten(selected) } else { vec![limit.into()] };
        let (report, selected) = (&self.whole.report, FxHashSet::from_iter(selected));
        // The implicit localhost and the hosts of `add_host` are in no inventory.
        let others = inventory_hosts(report).iter().chain(&report.hosts).filter(|host| !host.starts_with('('));
        let candidates: IndexSet<Name> = others.filter(|host| !selected.contains(host)).copied().collect();
        let hinted = self.follow_hints(&terms, &candidates, broken);
        if let Some(added) = hinted.as_ref().filter(|added| added.len() > MOST_SPELLED)
            && !self.works(&terms, &added[1..])
            && !self.works(&terms, &added[..added.len() - 1])
        {
            return Some(Widened { added: added.clone(), terms });
        }
        let mut added = hinted.or_else(|| {
            let all = Vec::from_iter(candidates.iter().copied());
            (!all.is_empty() && self.works(&terms, &all)).then_some(all)
        })?;
        let kind_of: FxHashMap<Name, usize> =
            self.kinds.iter().enumerate().flat_map(|(index, kind)| kind.iter().map(move |it| (*it, index))).collect();
        loop {
            let mut block = added.clone();
            block.sort_by_key(|host| kind_of.get(host));
            self.drop_from(&terms, &mut added, &block, &kind_of);
            if added.len() == block.len() {
                return Some(Widened { added, terms });
            }
        }
    }

    /// The same hosts, with whole groups by name if they are many.
    pub fn shorten(&self, hosts: &[Name]) -> Vec<Name> {
        let (report, all) = (&self.whole.report, FxHashSet::from_iter(hosts));
        let mut groups: Vec<_> = report.groups.iter().filter(|_| hosts.len() > MOST_SPELLED).collect();
        groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        let (mut terms, mut covered) = (Vec::new(), FxHashSet::<Name>::default());
        for (group, members) in groups {
            let is_plain = !report.cross_host.grown.contains(group) && !inventory_hosts(report).contains(group);
            let adds = members.iter().filter(|host| !covered.contains(host)).count();
            if is_plain && adds > 1 && members.iter().all(|host| all.contains(host)) {
                terms.push(*group);
                covered.extend(members);
            }
        }
        terms.extend(hosts.iter().filter(|host| !covered.contains(host)));
        terms
    }

    fn follow_hints(&mut self, terms: &[Name], candidates: &IndexSet<Name>, broken: &Trial) -> Option<Vec<Name>> {
        let (mut wanted, mut findings) = (FxHashSet::default(), broken.caused.findings.clone());
        for _ in 0..MOST_ROUNDS {
            let before = wanted.len();
            let mut pending = hints(&findings);
            while let Some(host) = pending.pop() {
                if candidates.contains(&host) && wanted.insert(host) {
                    pending.extend(self.needs.get(&host).into_iter().flatten());
                }
            }
            if wanted.len() == before {
                break;
            }
            let added: Vec<Name> = candidates.iter().copied().filter(|host| wanted.contains(host)).collect();
            let caused = self.trial(terms, &added)?.caused;
            if caused.safety <= self.accepts {
                return Some(added);
            }
            findings = caused.findings;
        }
        None
    }

    /// Removes from `added` as much of `block` as can go. The block is ordered by kind.
    fn drop_from(&mut self, terms: &[Name], added: &mut Vec<Name>, block: &[Name], kind_of: &FxHashMap<Name, usize>) {
        let without = |gone: &[Name]| {
            let gone = FxHashSet::from_iter(gone);
            added.iter().copied().filter(|host| !gone.contains(host)).collect::<Vec<_>>()
        };
        let rest = without(block);
        if !rest.is_empty() && self.works(terms, &rest) {
            return *added = rest;
        }
        let [first, .., last] = *block else { return };
        if block.len() <= 3 {
            return block.chunks(1).rev().for_each(|host| self.drop_from(terms, added, host, kind_of));
        }
        let edges = (1..block.len()).filter(|&at| kind_of.get(&block[at - 1]) != kind_of.get(&block[at]));
        let edge = edges.min_by_key(|at| at.abs_diff(block.len() / 2));
        // If neither end of a large kind can go, no host between them can.
        let is_sampled = edge.is_none() && block.len() > MOST_ONE_BY_ONE;
        if is_sampled && [first, last].iter().all(|end| !self.works(terms, &without(&[*end]))) {
            return;
        }
        let (early, late) = block.split_at(edge.unwrap_or(block.len() / 2));
        self.drop_from(terms, added, late, kind_of);
        self.drop_from(terms, added, early, kind_of);
    }

    fn works(&mut self, terms: &[Name], added: &[Name]) -> bool {
        self.trial(terms, added).is_some_and(|trial| trial.caused.safety <= self.accepts)
    }

    fn trial(&mut self, terms: &[Name], added: &[Name]) -> Option<Trial> {
        self.runs = self.runs.checked_sub(1)?;
        // The order of a union does not matter, and in one order the rows of `limits` share their trials.
        let report = &self.whole.report;
        let group = |name: &Name| {
            report.groups.iter().find(|(group, _)| group == name && !report.cross_host.grown.contains(name))
        };
        let mut terms = match terms {
            [host] if inventory_hosts(report).contains(host) => self.shorten(&[terms, added].concat()),
            [name] if let Some((_, members)) = group(name) => self.shorten(&[members, added].concat()),
            _ => [terms, &self.shorten(added)].concat(),
        };
        terms.sort_unstable();
        Some(self.whole.trial(self.db, Flag::Limit, &terms))
    }
}

/// The hosts that these findings would have in the limit.
pub(super) fn hints(findings: &[Finding]) -> Vec<Name> {
    let repairs = findings.iter().flat_map(|finding| &finding.repairs);
    repairs.flat_map(|repair| if let Repair::AddToLimit(hosts) = repair { &hosts[..] } else { &[] }).copied().collect()
}

//! What is known to hold from here on, because the run would otherwise have stopped.
//!
//! Assumptions stay a list. A question is conjoined only with those that share atoms with it, directly or
//! through one another, so one hard assertion costs nothing elsewhere.

use playproof_graph::inventory::HostId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Atom, Cond, Traits, Who};
use crate::state::{LaneId, Lanes};

#[derive(Default)]
pub struct Assumptions {
    /// With a lane, the condition is about each of that lane's hosts.
    list: Vec<(Cond, Vec<Atom>, Option<LaneId>)>,
    by_atom: FxHashMap<Atom, Vec<usize>>,
    /// The entries that have a lane, and how many of them have been restated for each host.
    shared: Vec<usize>,
    restated: FxHashMap<HostId, usize>,
}

impl Assumptions {
    /// Assumes `cond`, unless that would leave no world at all. Returns whether it can hold.
    pub fn assume(&mut self, cond: Cond, lane: LaneId, lanes: &Lanes) -> bool {
        if let Some(holds) = cond.as_bool() {
            return holds;
        }
        let given = self.relevant(cond, lane, lanes);
        let possible = !(given & cond).is_false();
        if possible && !given.implies(cond) {
            self.push(cond, cond.traits().has(Traits::MINE).then_some(lane));
        }
        possible
    }

    pub fn possible(&mut self, cond: Cond, lane: LaneId, lanes: &Lanes) -> bool {
        !(cond & self.relevant(cond, lane, lanes)).is_false()
    }

    /// The conjunction of the assumptions that bear on `question`, as asked in `lane`.
    pub fn relevant(&mut self, question: Cond, lane: LaneId, lanes: &Lanes) -> Cond {
        let mut pending = question.atoms();
        let mut seen: FxHashSet<Atom> = pending.iter().copied().collect();
        let mut chosen = FxHashSet::default();
        while let Some(atom) = pending.pop() {
            if let Some(Who::Host(host)) = atom.owner() {
                self.restate(host, lanes);
            }
            for &index in self.by_atom.get(&atom).into_iter().flatten() {
                let (_, atoms, about) = &self.list[index];
                if about.is_none_or(|about| lanes.descends(lane, about)) && chosen.insert(index) {
                    pending.extend(atoms.iter().filter(|&&atom| seen.insert(atom)));
                }
            }
        }
        // In the order of their hosts, each conjunction adds to the top of the diagram.
        let mut chosen: Vec<usize> = chosen.into_iter().collect();
        chosen.sort_by_cached_key(|&index| (self.list[index].1[0].owner(), index));
        chosen.into_iter().fold(Cond::TRUE, |all, index| all & self.list[index].0)
    }

    fn restate(&mut self, host: HostId, lanes: &Lanes) {
        let done = self.restated.insert(host, self.shared.len()).unwrap_or(0);
        for position in done..self.shared.len() {
            let (cond, _, about) = self.list[self.shared[position]];
            if about.is_some_and(|about| lanes.descends(lanes.of(host).id, about)) {
                self.push(cond.localize(host), None);
            }
        }
    }

    fn push(&mut self, cond: Cond, about: Option<LaneId>) {
        let (index, atoms) = (self.list.len(), cond.atoms());
        if atoms.is_empty() {
            return;
        }
        for &atom in &atoms {
            self.by_atom.entry(atom).or_default().push(index);
        }
        self.shared.extend(about.map(|_| index));
        self.list.push((cond, atoms, about));
    }
}

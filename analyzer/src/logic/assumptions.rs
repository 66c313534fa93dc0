//! What is known to hold from here on, because the run would otherwise have stopped.
//!
//! Assumptions stay a list, since their conjunction over several hosts can be vast. Beside the list is a *witness*:
//! one world in which they all hold. To ask whether a condition is possible, we pick the world of it that is nearest
//! to the witness, and look only at the assumptions about the atoms that had to change. Those that this breaks are
//! conjoined with the question, and we pick again. So one hard assertion costs nothing elsewhere.

use playproof_graph::inventory::HostId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Atom, Cond, Traits, Who};
use crate::state::{LaneId, Lanes};

/// A question that still breaks assumptions after this many picks is taken to be possible.
const MOST_ROUNDS: usize = 64;

#[derive(Default)]
pub struct Assumptions {
    /// About named hosts only, each with the moment at which it was made.
    list: Vec<(Cond, Moment)>,
    by_atom: FxHashMap<Atom, Vec<usize>>,
    /// The atoms that are true in the witness.
    witness: FxHashSet<Atom>,
    /// Those about every host of a lane. They are restated for a host when a question names it.
    shared: Vec<(Cond, Moment, LaneId)>,
    restated: FxHashMap<HostId, usize>,
    now: Moment,
}

/// How many assumptions had been made.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u32);

/// A world in which a question holds.
pub struct Example {
    /// The question, with the assumptions that stood in its way.
    pub narrowed: Cond,
    /// The atoms in which it differs from the witness.
    flipped: FxHashSet<Atom>,
}

impl Assumptions {
    pub fn now(&self) -> Moment {
        self.now
    }

    /// Assumes `cond` of each host of the lane, unless that would leave no world at all.
    pub fn assume(&mut self, cond: Cond, lane: LaneId, lanes: &Lanes) {
        if cond.as_bool().is_some() {
            return;
        }
        if cond.traits().has(Traits::MINE) {
            self.shared.push((cond, self.now, lane));
        } else {
            self.add(cond, self.now, lanes);
        }
        self.now.0 += 1;
    }

    /// Whether `cond` can hold for a host of the lane.
    pub fn possible(&mut self, cond: Cond, lane: LaneId, lanes: &Lanes) -> bool {
        let local = lanes[lane].hosts.last().map_or(cond, |&host| cond.localize(host));
        local.as_bool().unwrap_or_else(|| self.example(local, self.now, lanes).is_some())
    }

    /// A world in which `question`, which is about named hosts, holds with all that was assumed before `moment`.
    pub fn example(&mut self, question: Cond, moment: Moment, lanes: &Lanes) -> Option<Example> {
        let (mut narrowed, mut added) = (question, question);
        for _ in 0..MOST_ROUNDS {
            if narrowed.is_false() {
                return None;
            }
            if !self.shared.is_empty() {
                added.atoms().into_iter().for_each(|atom| self.restate(atom.owner(), lanes));
            }
            let flipped: FxHashSet<Atom> = narrowed.nearest(&|atom| self.witness.contains(&atom)).into_iter().collect();
            let mut touched: Vec<usize> =
                flipped.iter().filter_map(|atom| self.by_atom.get(atom)).flatten().copied().collect();
            touched.sort_unstable();
            touched.dedup();
            let example = Example { narrowed, flipped };
            let broken = touched
                .into_iter()
                .map(|index| self.list[index])
                .filter(|&(cond, made)| made < moment && !self.holds(cond, &example));
            added = broken.fold(Cond::TRUE, |all, (cond, _)| all & cond);
            if added.is_true() {
                return Some(example);
            }
            narrowed &= added;
        }
        (!narrowed.is_false()).then(|| Example { narrowed, flipped: FxHashSet::default() })
    }

    pub fn holds(&self, cond: Cond, example: &Example) -> bool {
        cond.holds(&|atom| self.witness.contains(&atom) != example.flipped.contains(&atom))
    }

    fn add(&mut self, cond: Cond, made: Moment, lanes: &Lanes) {
        let Some(example) = self.example(cond, Moment(u32::MAX), lanes) else { return };
        if !self.holds(cond, &example) {
            return;
        }
        for atom in example.flipped {
            if !self.witness.remove(&atom) {
                self.witness.insert(atom);
            }
        }
        for atom in cond.atoms() {
            self.by_atom.entry(atom).or_default().push(self.list.len());
        }
        self.list.push((cond, made));
    }

    fn restate(&mut self, owner: Option<Who>, lanes: &Lanes) {
        let Some(Who::Host(host)) = owner else { return };
        let done = self.restated.insert(host, self.shared.len()).unwrap_or(0);
        for position in done..self.shared.len() {
            let (cond, made, lane) = self.shared[position];
            if lanes.descends(lanes.of(host).id, lane) {
                self.add(cond.localize(host), made, lanes);
            }
        }
    }
}

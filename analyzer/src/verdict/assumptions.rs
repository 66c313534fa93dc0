//! What is known to hold from here on, because the run would otherwise have stopped.
//!
//! Assumptions stay a list, since their conjunction over several hosts can be vast. Beside the list is a *witness*:
//! one world in which they all hold. To ask whether a condition is possible, we pick the world of it that is nearest
//! to the witness, and look only at the assumptions about the atoms that had to change. Those that this breaks are
//! conjoined with the question, and we pick again. So one hard assertion costs nothing elsewhere.

use playproof_graph::{Name, inventory::HostId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    domain::{Assignment, Atom, Cond, Traits, Who},
    state::{LaneId, Lanes},
};

/// A question that still breaks assumptions after this many picks is taken to be possible.
const MOST_ROUNDS: usize = 64;
/// With open switches, so is one that has taken this much of [`Cond::work_done`]. An ordinary run has to confirm it anyway.
const MOST_WORK: usize = 3_000;
/// One task has up to this many run-time values that decide whether it fails, such as a return code and a timeout.
const MOST_RESULTS: usize = 3;

#[derive(Default)]
pub struct Assumptions {
    /// Those that some question has woken, about named hosts only, each with the moment at which it was made.
    list: Vec<(Cond, Moment)>,
    /// The earliest moment at which each is in the list. Tasks under one guard assume the same again and again.
    earliest: FxHashMap<Cond, Moment>,
    by_atom: FxHashMap<Atom, Vec<usize>>,
    /// The atoms that are true in the witness.
    witness: FxHashSet<Atom>,
    /// All that were made, each with the lane that it is about.
    made: Vec<(Cond, Moment, LaneId)>,
    /// Which of them a question about each run-time value wakes: those about named hosts, and those about a lane.
    asleep: FxHashMap<(Name, u32), [Vec<usize>; 2]>,

    /// How many of the latter have been restated for each host.
    restated: FxHashMap<(HostId, (Name, u32)), usize>,
    awake: FxHashSet<(Option<HostId>, usize)>,
    wakers: FxHashMap<Cond, Vec<(Name, u32)>>,
    now: Moment,
    /// The symbols of the open switches. Nearly every assumption mentions one, so those that also mention a run-time
    /// value are looked at only for that value.
    switches: FxHashSet<Name>,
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
    pub fn with_switches(switches: FxHashSet<Name>) -> Assumptions {
        Assumptions { switches, ..Assumptions::default() }
    }

    pub fn now(&self) -> Moment {
        self.now
    }

    /// Assumes `cond` of each host of the lane, unless that would leave no world at all.
    pub fn assume(&mut self, cond: Cond, lane: LaneId) {
        if !self.wakers.contains_key(&cond) {
            self.wakers.insert(cond, self.wakers_of(cond));
        }
        for root in &self.wakers[&cond] {
            self.asleep.entry(*root).or_default()[usize::from(cond.traits().has(Traits::MINE))].push(self.made.len());
        }
        self.made.push((cond, self.now, lane));
        self.now.0 += 1;
    }

    /// Assumes a condition that is about no host, and has every later example meet it, whatever the question.
    pub fn assume_at_once(&mut self, cond: Cond, lanes: &Lanes) {
        self.add(cond, self.now, lanes);
        self.now.0 += 1;
    }

    pub fn all(&self) -> impl Iterator<Item = Cond> {
        self.made.iter().map(|(cond, ..)| *cond)
    }

    /// Whether `cond` can hold for a host of the lane.
    pub fn possible(&mut self, cond: Cond, lane: LaneId, lanes: &Lanes) -> bool {
        let local = lanes[lane].hosts().last().map_or(cond, |&host| cond.localize(host));
        let most_work = if self.switches.is_empty() { usize::MAX } else { MOST_WORK };
        local.as_bool().unwrap_or_else(|| self.search(local, self.now, lanes, most_work).is_some())
    }

    /// A world in which `question`, which is about named hosts, holds with all that was assumed before `moment`.
    pub fn example(&mut self, question: Cond, moment: Moment, lanes: &Lanes) -> Option<Example> {
        self.search(question, moment, lanes, usize::MAX)
    }

    fn search(&mut self, question: Cond, moment: Moment, lanes: &Lanes, most_work: usize) -> Option<Example> {
        let (mut narrowed, mut added, start) = (question, question, Cond::work_done());
        for _ in 0..MOST_ROUNDS {
            if narrowed.is_false() || Cond::work_done() - start > most_work {
                break;
            }
            added.atoms().into_iter().for_each(|atom| self.wake(atom, lanes));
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

    pub fn assignment(&self, example: &Example) -> Assignment {
        Assignment(&self.witness ^ &example.flipped)
    }

    pub fn holds(&self, cond: Cond, example: &Example) -> bool {
        cond.holds(&|atom| self.is_true(atom, example))
    }

    pub fn is_true(&self, atom: Atom, example: &Example) -> bool {
        self.witness.contains(&atom) != example.flipped.contains(&atom)
    }

    fn add(&mut self, cond: Cond, made: Moment, lanes: &Lanes) {
        if self.earliest.get(&cond).is_some_and(|earliest| *earliest <= made) {
            return;
        }
        let Some(example) = self.example(cond, Moment(u32::MAX), lanes) else { return };
        if !self.holds(cond, &example) {
            return;
        }
        for atom in example.flipped {
            if !self.witness.remove(&atom) {
                self.witness.insert(atom);
            }
        }
        for atom in self.subjects(cond) {
            self.by_atom.entry(atom).or_default().push(self.list.len());
        }
        self.list.push((cond, made));
        self.earliest.insert(cond, made);
    }

    /// The run-time values about which a question must look at `cond`.
    fn wakers_of(&self, cond: Cond) -> Vec<(Name, u32)> {
        let mut roots: Vec<_> = self.subjects(cond).into_iter().map(Atom::root).collect();
        roots.sort_unstable_by_key(|&(name, serial)| (serial, name.precomputed_hash()));
        roots.dedup();
        // "The command succeeded" says nothing about anything else, so only a question about that command wakes it.
        let newest = (0..roots.len()).rev().take(MOST_RESULTS).map(|first| &roots[first..]);
        let mut results = newest.take_while(|newest| newest[0].1 > 0);
        results.find(|newest| cond.is_settled_by(&|atom| newest.contains(&atom.root()))).unwrap_or(&roots).to_vec()
    }

    /// The atoms under which an assumption is filed.
    fn subjects(&self, cond: Cond) -> Vec<Atom> {
        let (mut atoms, is_switch) = (cond.atoms(), |atom: &Atom| self.switches.contains(&atom.root().0));
        if !self.switches.is_empty() && !atoms.iter().all(is_switch) {
            atoms.retain(|atom| !is_switch(atom));
        }
        atoms
    }

    fn wake(&mut self, atom: Atom, lanes: &Lanes) {
        let root = atom.root();
        let Some([named, shared]) = self.asleep.get_mut(&root) else { return };
        let mut woken: Vec<(Option<HostId>, usize)> = named.drain(..).map(|index| (None, index)).collect();
        if let (Some(Who::Host(host)), false) = (atom.owner(), shared.is_empty()) {
            let done = self.restated.insert((host, root), shared.len()).unwrap_or(0);
            let own = shared[done..].iter().filter(|&&index| lanes.descends(lanes.of(host).id(), self.made[index].2));
            woken.extend(own.map(|&index| (Some(host), index)));
        }
        for (host, index) in woken {
            if self.awake.insert((host, index)) {
                let (cond, made, _) = self.made[index];
                self.add(host.map_or(cond, |host| cond.localize(host)), made, lanes);
            }
        }
    }
}

//! Picks a few clauses that together are enough for a condition.

use rustc_hash::FxHashSet;

use super::{Atom, Cond};

/// One world: the atoms that are true in it.
#[derive(Clone, Default)]
pub struct Assignment(pub FxHashSet<Atom>);

impl Assignment {
    pub fn satisfies(&self, cond: Cond) -> bool {
        cond.holds(&|atom| self.0.contains(&atom))
    }

    /// `cond` or its negation, whichever holds here.
    pub fn side_of(&self, cond: Cond) -> Cond {
        if self.satisfies(cond) { cond } else { !cond }
    }

    /// The nearest world in which `cond` holds.
    pub fn nearest(&self, cond: Cond) -> Assignment {
        let flipped = FxHashSet::from_iter(cond.nearest(&|atom| self.0.contains(&atom)));
        Assignment(&self.0 ^ &flipped)
    }

    /// The atoms whose values here are enough to decide `cond`.
    pub fn deciding(&self, cond: Cond) -> Vec<Atom> {
        let asked = std::cell::RefCell::new(Vec::new());
        cond.holds(&|atom| {
            asked.borrow_mut().push(atom);
            self.0.contains(&atom)
        });
        asked.into_inner()
    }
}

/// Drops each clause in turn, unless `given` and the rest then no longer imply `target`. So the first are the ones to
/// be rid of, and what is left implies `target` if all did.
pub fn sufficient<T>(target: Cond, given: Cond, clauses: Vec<(Cond, T)>) -> Vec<(Cond, T)> {
    let mut after = vec![Cond::TRUE; clauses.len() + 1];
    for (index, (cond, _)) in clauses.iter().enumerate().rev() {
        after[index] = after[index + 1] & *cond;
    }
    let (mut kept, mut before) = (Vec::new(), given);
    for (clause, after) in clauses.into_iter().zip(&after[1..]) {
        if !(before & *after).implies(target) {
            before &= clause.0;
            kept.push(clause);
        }
    }
    kept
}

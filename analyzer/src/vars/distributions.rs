//! The conditions under which a host runs each distribution.
//!
//! The distributions are numbered in binary, with an atom for each bit, so that any set of them is a small diagram.

use crate::{
    ansible::Platforms,
    domain::{Atom, Cond, Sym, Traits, Who, shapes},
};

/// By row of the table of distributions.
pub struct Distributions(Vec<Cond>);

impl Distributions {
    /// A host runs one of the `declared`, if the user has declared any.
    pub fn of(who: Who, declared: Option<Platforms>) -> Distributions {
        let mut distributions = Distributions(vec![Cond::FALSE; Platforms::ALL.len()]);
        let rows = Vec::from_iter(declared.unwrap_or(Platforms::ALL).rows());
        let traits = Traits::PLATFORM | Traits::DISTRIBUTION;
        let bit = |bit| Sym::named(Some(who), format!("<distribution {bit}>").into(), &shapes::BOOL, traits).truth();
        distributions.halve(&rows, &Vec::from_iter((0..rows.len().next_power_of_two().ilog2()).map(bit)), Cond::TRUE);
        distributions
    }

    /// Whether the atom is one of the bits.
    pub fn owns(atom: Atom) -> bool {
        atom.traits().has(Traits::DISTRIBUTION)
    }

    pub fn each(&self) -> impl Iterator<Item = Cond> {
        self.0.iter().copied()
    }

    pub fn any_of(&self, platforms: Platforms) -> Cond {
        Cond::any(platforms.rows().map(|row| self.0[row]))
    }

    /// Those on which `cond` can hold.
    pub fn meeting(&self, cond: Cond) -> Platforms {
        Platforms::such_that(|row| self.0[row].meets(cond))
    }

    fn halve(&mut self, rows: &[usize], bits: &[Cond], so_far: Cond) {
        if let [row] = rows {
            return self.0[*row] = so_far;
        }
        let (low, high) = rows.split_at(rows.len().div_ceil(2));
        self.halve(low, &bits[1..], so_far & !bits[0]);
        self.halve(high, &bits[1..], so_far & bits[0]);
    }
}

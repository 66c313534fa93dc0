//! The conditions under which a host runs each distribution.
//!
//! The distributions are numbered in binary, with an atom for each bit, so that any set of them is a small diagram.

use crate::{
    ansible::Platforms,
    domain::{Atom, Cond, Sym, Traits, Who, shapes},
};

const BIT: &str = "<distribution ";

/// By row of the table of distributions.
pub struct Distributions(Vec<Cond>);

impl Distributions {
    /// A host runs one of the `declared`, if the user has declared any.
    pub fn of(who: Who, declared: Option<Platforms>) -> Distributions {
        let mut distributions = Distributions(vec![Cond::FALSE; Platforms::ALL.len()]);
        distributions.halve(who, &Vec::from_iter(declared.unwrap_or(Platforms::ALL).rows()), 0, Cond::TRUE);
        distributions
    }

    /// Whether the atom is one of the bits.
    pub fn owns(atom: Atom) -> bool {
        atom.traits().has(Traits::PLATFORM) && atom.root().0.starts_with(BIT) && atom.subject().args.is_empty()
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

    fn halve(&mut self, who: Who, rows: &[usize], bit: usize, so_far: Cond) {
        if let [row] = rows {
            return self.0[*row] = so_far;
        }
        let set = Sym::named(Some(who), format!("{BIT}{bit}>").into(), &shapes::BOOL, Traits::PLATFORM).truth();
        let (low, high) = rows.split_at(rows.len().div_ceil(2));
        self.halve(who, low, bit + 1, so_far & !set);
        self.halve(who, high, bit + 1, so_far & set);
    }
}

//! Sets of distributions.

use std::ops::Not;

use derive_more::{BitAnd, BitOr, BitOrAssign};

use super::tables::facts::DISTRIBUTIONS;

/// One bit for each row of [`DISTRIBUTIONS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BitAnd, BitOr, BitOrAssign)]
pub struct Platforms(u128);

/// Usual names that are neither a distribution's nor a family's.
const ALIASES: [(&str, &str); 4] =
    [("EL", "RedHat family"), ("macOS", "MacOSX"), ("Amazon Linux", "Amazon"), ("Windows", "Windows family")];

impl Platforms {
    pub const NONE: Platforms = Platforms(0);
    pub const ALL: Platforms = Platforms((1 << DISTRIBUTIONS.len()) - 1);

    /// The distribution with this name, in any case. Failing that the family, which `NAME family` always means.
    pub fn named(name: &str) -> Platforms {
        let name = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, real)| real);
        match Platforms::such_that(|row| DISTRIBUTIONS[row].0.eq_ignore_ascii_case(name)) {
            Platforms::NONE => Platforms::family(name.strip_suffix(" family").unwrap_or(name)),
            distribution => distribution,
        }
    }

    pub fn family(name: &str) -> Platforms {
        Platforms::such_that(|row| DISTRIBUTIONS[row].1.eq_ignore_ascii_case(name))
    }

    /// Each family once, with its name.
    pub fn families() -> impl Iterator<Item = (&'static str, Platforms)> {
        DISTRIBUTIONS.chunk_by(|a, b| a.1 == b.1).map(|rows| (rows[0].1, Platforms::family(rows[0].1)))
    }

    pub fn such_that(mut holds: impl FnMut(usize) -> bool) -> Platforms {
        Platforms((0..DISTRIBUTIONS.len()).filter(|&row| holds(row)).map(|row| 1 << row).sum())
    }

    pub fn rows(self) -> impl Iterator<Item = usize> {
        (0..DISTRIBUTIONS.len()).filter(move |row| self.0 >> row & 1 == 1)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.rows().map(|row| DISTRIBUTIONS[row].0)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self == Platforms::NONE
    }

    pub fn includes(self, other: Platforms) -> bool {
        self & other == other
    }
}

impl Not for Platforms {
    type Output = Platforms;

    fn not(self) -> Platforms {
        Platforms(!self.0 & Platforms::ALL.0)
    }
}

impl FromIterator<Platforms> for Platforms {
    fn from_iter<I: IntoIterator<Item = Platforms>>(sets: I) -> Platforms {
        sets.into_iter().fold(Platforms::NONE, |all, set| all | set)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_distribution_before_it_is_a_family() {
        assert_eq!(Vec::from_iter(Platforms::named("debian").names()), ["Debian"]);
        assert!(Platforms::named("Debian family").includes(Platforms::named("Ubuntu")));
        assert!(Platforms::named("EL").includes(Platforms::named("Rocky")));
        assert!(Platforms::named("Suse").includes(Platforms::named("SLES")));
        assert!(Platforms::named("Plan 9").is_empty());
        assert_eq!(Platforms::families().map(|(_, family)| family.len()).sum::<usize>(), Platforms::ALL.len());
    }
}

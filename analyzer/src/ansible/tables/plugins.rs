//! Which filters and tests exist, by version of Ansible and of Jinja2. The data is `plugins.txt`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use playproof_graph::Version;
use rustc_hash::FxBuildHasher;

use super::notation::Releases;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Available,
    NeedsAnsible(Version),
    NeedsJinja(Version),
    /// Gone from this version of Ansible on.
    Removed(Version),
    /// Neither Ansible nor Jinja2 ever shipped it.
    Unknown,
}

pub fn filter(name: &str, ansible: Version, jinja: Version) -> Availability {
    let name = short(name);
    let mut shipped = NAMES.filters.get(name).copied().unwrap_or_default();
    if shipped.ansible.is_none() {
        let as_test = NAMES.tests.get(name).and_then(|test| test.ansible);
        let as_filter = as_test.map(|releases| Releases { last: LAST_WITH_TESTS_AS_FILTERS, ..releases });
        shipped.ansible = as_filter.filter(|releases| releases.first <= releases.last);
    }
    shipped.availability(ansible, jinja)
}

pub fn test(name: &str, ansible: Version, jinja: Version) -> Availability {
    NAMES.tests.get(short(name)).map_or(Availability::Unknown, |shipped| shipped.availability(ansible, jinja))
}

pub fn filter_names() -> impl Iterator<Item = &'static str> {
    NAMES.filters.keys().copied()
}

pub fn test_names() -> impl Iterator<Item = &'static str> {
    NAMES.tests.keys().copied()
}

/// Up to here, each of Ansible's own tests was a filter too: `result | changed`.
const LAST_WITH_TESTS_AS_FILTERS: Version = Version(2, 8);

#[derive(Clone, Copy, Default)]
struct Shipped {
    ansible: Option<Releases>,
    jinja: Option<Releases>,
}

impl Shipped {
    fn availability(self, ansible: Version, jinja: Version) -> Availability {
        match (self.ansible, self.jinja) {
            (Some(releases), _) if releases.contains(ansible) => Availability::Available,
            (_, Some(releases)) if releases.contains(jinja) => Availability::Available,
            (_, Some(releases)) => Availability::NeedsJinja(releases.first),
            (Some(releases), None) if ansible < releases.first => Availability::NeedsAnsible(releases.first),
            (Some(Releases { last, .. }), None) => Availability::Removed(Version(last.0, last.1 + 1)),
            (None, None) => Availability::Unknown,
        }
    }
}

#[derive(Default)]
struct Names {
    filters: IndexMap<&'static str, Shipped, FxBuildHasher>,
    tests: IndexMap<&'static str, Shipped, FxBuildHasher>,
}

static NAMES: LazyLock<Names> = LazyLock::new(|| {
    let mut names = Names::default();
    for line in include_str!("plugins.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_ascii_whitespace();
        let (Some(maker), Some(kind), Some(range)) = (words.next(), words.next(), words.next()) else { continue };
        let table = if kind == "filter" { &mut names.filters } else { &mut names.tests };
        let releases = Some(Releases::parse(range));
        for name in words {
            let shipped = table.entry(name).or_default();
            *(if maker == "jinja" { &mut shipped.jinja } else { &mut shipped.ansible }) = releases;
        }
    }
    names
});

fn short(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").or_else(|| name.strip_prefix("ansible.legacy.")).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::{Availability::*, Version, filter};

    #[test]
    fn filters_by_version() {
        for (name, ansible, jinja, expected) in [
            ("ansible.builtin.split", Version(2, 11), Version(2, 7), Available),
            ("split", Version(2, 10), Version(3, 1), NeedsAnsible(Version(2, 11))),
            ("items", Version(2, 16), Version(3, 0), NeedsJinja(Version(3, 1))),
            ("max", Version(2, 9), Version(2, 7), Available),
            ("max", Version(2, 21), Version(3, 1), Available),
            ("json_query", Version(2, 21), Version(3, 1), Available),
            ("changed", Version(2, 8), Version(2, 7), Available),
            ("changed", Version(2, 9), Version(2, 7), Removed(Version(2, 9))),
            ("abs", Version(2, 21), Version(3, 1), Available),
            ("truthy", Version(2, 21), Version(3, 1), Unknown),
            ("defined", Version(2, 8), Version(3, 1), Unknown),
        ] {
            assert_eq!(filter(name, ansible, jinja), expected, "{name} in {ansible}");
        }
    }

    #[test]
    fn tests_by_version() {
        assert_eq!(super::test("equalto", Version(2, 9), Version(2, 7)), NeedsJinja(Version(2, 8)));
        assert_eq!(super::test("version", Version(2, 4), Version(2, 7)), NeedsAnsible(Version(2, 5)));
        assert_eq!(super::test("bool", Version(2, 21), Version(3, 1)), Unknown);
    }
}

//! The table of all of Ansible's settings, in `settings.txt`, whose top gives its format.

use super::Affects;
use crate::Version;

const TABLE: &str = include_str!("settings.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Modelled,
    Unsupported(Affects),
    Irrelevant,
}

/// A setting as one version of Ansible has it, or as any has.
pub(super) struct Row {
    pub name: &'static str,
    pub class: Class,
    words: &'static str,
    version: Option<Version>,
}

#[derive(Clone, Copy)]
pub(super) enum Spelling {
    Key { section: &'static str, key: &'static str },
    Variable(&'static str),
}

/// The settings of a version that are not irrelevant.
pub(super) fn rows(version: Option<Version>) -> impl Iterator<Item = Row> {
    lines().take_while(|(class, _)| *class != Class::Irrelevant).filter_map(move |(class, line)| {
        let (first, words) = line.split_once(' ')?;
        Some(Row { name: in_version(first, version)?, class, words, version })
    })
}

impl Row {
    /// The ways to set it, in falling precedence.
    pub fn spellings(&self) -> impl Iterator<Item = Spelling> {
        self.words().filter(|word| !word.starts_with('=')).map(|word| match word.strip_prefix('$') {
            Some(name) => Spelling::Variable(name),
            None => {
                let (section, key) = word.split_once('.').unwrap_or(("defaults", word));
                Spelling::Key { section, key }
            }
        })
    }

    /// The values that change nothing.
    pub fn harmless(&self) -> impl Iterator<Item = &'static str> {
        self.words().filter_map(|word| word.strip_prefix('='))
    }

    fn words(&self) -> impl Iterator<Item = &'static str> {
        self.words.rsplit(' ').filter_map(|word| in_version(word, self.version))
    }
}

fn lines() -> impl Iterator<Item = (Class, &'static str)> {
    let mut class = Class::Modelled;
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(move |line| {
        class = match line {
            "[modelled]" => Class::Modelled,
            "[unsupported: any read]" => Class::Unsupported(Affects::AnyRead),
            "[unsupported: facts]" => Class::Unsupported(Affects::Facts),
            "[unsupported: what Ansible refuses]" => Class::Unsupported(Affects::Refusals),
            _ if line.starts_with("[irrelevant: ") => Class::Irrelevant,
            _ => return Some((class, line)),
        };
        None
    })
}

/// A word without its range, unless that leaves out `version`.
fn in_version(word: &str, version: Option<Version>) -> Option<&str> {
    let Some((word, range)) = word.split_once('@') else { return Some(word) };
    let (first, last) = range.split_once('-')?;
    let range = first.parse().unwrap_or(Version(0, 0))..=last.parse().unwrap_or(Version(u8::MAX, 0));
    version.is_none_or(|version| range.contains(&version)).then_some(word)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_setting_has_one_class_in_each_version() {
        let irrelevant = lines().filter(|(class, _)| *class == Class::Irrelevant).flat_map(|(_, line)| line.split(' '));
        let irrelevant = Vec::from_iter(irrelevant);
        for minor in Version::OLDEST_ANSIBLE.1..=Version::NEWEST_ANSIBLE.1 {
            let mut seen = BTreeSet::new();
            for name in rows(Some(Version(2, minor))).map(|row| row.name).chain(irrelevant.iter().copied()) {
                assert!(seen.insert(name), "{name} is twice in 2.{minor}");
                assert!(name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')), "{name}");
            }
        }
    }

    #[test]
    fn every_row_is_well_formed() {
        let read = Vec::from_iter(lines().filter(|(class, _)| *class != Class::Irrelevant));
        assert_eq!(read.len(), rows(None).count(), "the irrelevant ones come last, and every other can be set");
        for (_, range) in read.iter().flat_map(|(_, line)| line.split(' ')).filter_map(|word| word.split_once('@')) {
            let ends = <[&str; 2]>::from(range.split_once('-').unwrap());
            assert!(ends.iter().all(|end| end.is_empty() || end.parse::<Version>().is_ok()), "{range}");
        }
        assert!(rows(None).all(|row| row.spellings().next().is_some()));
    }
}

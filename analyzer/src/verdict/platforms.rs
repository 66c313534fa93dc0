//! The platforms that a project supports.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use playproof_graph::{Name, fs};
use rustc_hash::FxHashSet;
use std::path::PathBuf;

use crate::{ansible::tables::facts::DISTRIBUTIONS, state::World};

/// A project supports the distributions that it names. One that names only a family supports all of it, and one
/// that names none supports any.
pub(super) fn supported_distributions(world: &World, files: &FxHashSet<Name>) -> Vec<bool> {
    let defaults = world
        .files
        .roles()
        .iter()
        .flat_map(|role| ["defaults", "vars"].map(|folder| fs::walk(world.setup.db, &role.join(folder), &|_, _| true)))
        .flatten();
    let names: Vec<&str> = DISTRIBUTIONS.iter().flat_map(|(name, family, _)| [*name, *family]).collect();
    let finder = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .build(&names)
        .expect("a few short names");
    let mut mentioned = BTreeSet::new();
    for file in files.iter().map(|file| PathBuf::from(file.as_str())).chain(defaults) {
        for text in [
            &*fs::text(world.setup.db, &file).unwrap_or_default(),
            &file.file_name().unwrap_or_default().to_string_lossy(),
        ] {
            for found in finder.find_overlapping_iter(text) {
                let (before, after) = (&text[..found.start()], &text[found.end()..]);
                let is_comment =
                    before.rsplit(['\n', '\r']).next().is_some_and(|line| line.trim_start().starts_with('#'));
                if !is_comment && !before.ends_with(char::is_alphabetic) && !after.starts_with(char::is_alphabetic) {
                    mentioned.insert(names[found.pattern()]);
                }
            }
        }
    }
    let is_named = |name: &str| mentioned.contains(name);
    let named: Vec<bool> = DISTRIBUTIONS.iter().map(|(name, ..)| is_named(name)).collect();
    let has_named_member =
        |family: &str| DISTRIBUTIONS.iter().zip(&named).any(|((_, other, _), named)| *named && *other == family);
    let supported: Vec<bool> = DISTRIBUTIONS
        .iter()
        .zip(&named)
        .map(|((_, family, _), named)| *named || (!has_named_member(family) && is_named(family)))
        .collect();
    if supported.contains(&true) { supported } else { vec![true; supported.len()] }
}

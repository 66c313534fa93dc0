//! The platforms that a project supports.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use playproof_graph::{Name, path::is_within, platforms};
use rustc_hash::FxHashSet;

use crate::{ansible::tables::facts::DISTRIBUTIONS, state::World};

/// A project supports the distributions that it names. One that names only a family supports all of it, and one
/// that names none supports any.
pub(super) fn supported_distributions(world: &World, files: &FxHashSet<Name>) -> Vec<bool> {
    let names =
        Vec::from_iter(BTreeSet::from_iter(DISTRIBUTIONS.iter().flat_map(|(name, family, _)| [*name, *family])));
    let used = Vec::from_iter(files.iter().map(|file| PathBuf::from(file.as_str())));
    // A role's metadata, defaults and vars count even where this run does not load them.
    let is_part_of_run = |file: Name| {
        let path = Path::new(file.as_str());
        let describes = |role: &PathBuf| {
            is_within(path, role)
                && (path == role || ["defaults", "vars"].iter().any(|folder| is_within(path, &role.join(folder))))
        };
        files.contains(&file) || world.files.roles().iter().any(describes)
    };
    let named = platforms::named(world.setup.loader(), world.setup.graph(), &used, &names).by_file;
    let mentioned =
        BTreeSet::from_iter(named.into_iter().filter(|(file, _)| is_part_of_run(*file)).map(|(_, name)| name));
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

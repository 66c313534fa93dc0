//! The folders beside which Ansible may find the project's own plugins, known without parsing any role.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustc_hash::FxHashSet;

use super::{
    Pattern,
    pattern::sort_paths,
    walk::{Item, Unit},
};
use crate::{fs, load::Loader, search::Search};

/// The folders of `targets` and of the playbooks that they import, and every role that those could name.
pub fn plugin_folders(loader: Loader<'_>, search: &Search, targets: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(targets.iter().filter(|path| fs::kind(loader.db, path) == fs::Kind::Dir).cloned());
    let mut pending = Vec::from_iter(targets.iter().filter_map(|path| Unit::root(loader.db, search, path)));
    let (mut seen, mut with_roles) = (FxHashSet::default(), search.roles_paths.clone());
    while let Some(unit) = pending.pop() {
        if unit.role.is_some() || !seen.insert(unit.id.clone()) {
            continue;
        }
        let folder: &Path = &unit.place(loader).search.playbook_dir;
        // Many playbooks may have a link to the same roles.
        with_roles.push(fs::canonical(loader.db, &folder.join("roles")).as_str().into());
        folders.push(folder.to_owned());
        let imports = unit.visits(loader).iter().filter(|visit| matches!(visit.item, Item::Import { .. }));
        pending.extend(imports.flat_map(|visit| &visit.units).map(Arc::clone));
    }
    sort_paths(&mut with_roles);
    for folder in &with_roles {
        folders.extend(Pattern::unknown().roles(loader.db, folder).iter().map(|role| folder.join(role)));
    }
    sort_paths(&mut folders);
    folders
}

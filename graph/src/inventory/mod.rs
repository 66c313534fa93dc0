//! Hosts and groups, from every static kind of inventory source.
//!
//! `sources` decides what each source is, and hands it to `ini`, `yaml`, `listing` or `constructed`, which fill the
//! inventory through a `builder`. Like Ansible, it keeps what a broken source gave before its fault.

mod address;
mod builder;
mod constructed;
mod groups;
mod ini;
mod listing;
mod model;
mod molecule;
mod pattern;
mod sources;
mod stand_ins;
#[cfg(test)]
mod tests;
mod words;
mod yaml;

use std::{path::Path, sync::Arc};

pub use address::MAX_RANGE_HOSTS;
pub use listing::{SNAPSHOT_KEY, SNAPSHOT_MARKER, SNAPSHOT_VERSION};
pub use model::*;
pub use molecule::without_variables;
pub use pattern::{Op, Term, expand_limit};
pub use stand_ins::{is_stand_in, stand_in_sets, stand_in_source};

use crate::{db::Db, fs, load, playbook::VarsFile};

/// The files of a group or a host in `dir`'s `group_vars` or `host_vars`, in rising precedence.
pub fn vars_beside(db: &dyn Db, dir: &Path, folder: &str, name: &str, passwords: &[Vec<u8>]) -> Vec<Arc<VarsFile>> {
    let folder = dir.join(folder);
    // The name of a chroot is an absolute path.
    if name.starts_with('/') || fs::kind(db, &folder) != fs::Kind::Dir {
        return Vec::new();
    }
    load::vars_files(db, &folder, name).iter().map(|path| load::vars(db, path, passwords)).collect()
}

/// The name with `_` for each character that a variable's name could not have there.
pub fn safe_group_name(name: &str) -> String {
    let fits = |at, c: char| if at == 0 { c.is_alphabetic() } else { c.is_alphanumeric() };
    name.char_indices().map(|(at, c)| if fits(at, c) { c } else { '_' }).collect()
}

//! Hosts and groups, from every static kind of inventory source. It never runs a source, and never knows a play.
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
pub mod molecule;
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
pub use pattern::{Op, Term, expand_limit, regex};
pub use stand_ins::{is_stand_in, stand_in_prefix, stand_in_sets, stand_in_source};

use crate::{
    config::Config,
    load::{self, Loader},
    playbook::VarsFile,
};

/// The files of a group or a host in `folder`, which is a `group_vars` or a `host_vars`, in rising precedence.
pub fn vars_in(loader: Loader<'_>, config: &Config, folder: &Path, name: &str) -> Vec<Arc<VarsFile>> {
    // The name of a chroot is an absolute path.
    if name.starts_with('/') || !config.reads_group_vars {
        return Vec::new();
    }
    let extensions = Vec::from_iter([""].into_iter().chain(config.yaml_extensions.iter().map(String::as_str)));
    let files = load::find_files(loader.db, folder, name, &extensions, true);
    files.iter().map(|path| load::vars(loader.db, path, loader.passwords)).collect()
}

/// The name with `_` for each character that a variable's name could not have there.
pub fn safe_group_name(name: &str) -> String {
    let fits = |at, c: char| if at == 0 { c.is_alphabetic() } else { c.is_alphanumeric() };
    name.char_indices().map(|(at, c)| if fits(at, c) { c } else { '_' }).collect()
}

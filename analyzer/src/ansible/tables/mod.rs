//! Tables of what Ansible ships: the results of modules, facts, and the names of plugins, by version.
//!
//! The data is in the text files beside this one; `notation.rs` describes how shapes are written there.

mod awx;
pub mod connection;
pub mod facts;
mod modules;
mod notation;
pub mod plugins;
mod shape;
pub mod windows_facts;

pub use awx::is_from_awx;
pub use modules::*;
pub use notation::Arg;
pub use shape::*;

/// Whether every Linux host has this path, by the Filesystem Hierarchy Standard.
pub fn is_standard_path(path: &str) -> bool {
    const FOLDERS: &str = "/bin /dev /etc /lib /proc /run /sbin /sys /tmp /usr /usr/bin /usr/lib /usr/local /usr/sbin \
        /usr/share /var /var/lib /var/log /var/tmp /etc/group /etc/hosts /etc/passwd";
    path == "/" || FOLDERS.split_whitespace().any(|standard| standard == path.trim_end_matches('/'))
}

//! From the name in an include to the files and roles that it stands for. The run, the dependency graph and the
//! prefetch all ask here. It evaluates nothing, and never knows a variable's value.
//!
//! A [`Place`] is where a name is written. A known name leads to at most one file, in the order of [`crate::search`].
//! A [`Pattern`] such as `setup-{{ os }}.yml` leads to every file that could match, in the folders that Ansible searches.
//! [`walk`] lists what one playbook, role or task file holds, with all that each item may include.

mod pattern;
mod place;
mod plugin_folders;
mod targets;
#[cfg(test)]
mod tests;
pub(crate) mod walk;

pub use pattern::Pattern;
pub use place::{Place, Sought};
pub use plugin_folders::plugin_folders;
pub use targets::{Target, VarsOrigin};

//! Plays, blocks, tasks and roles, lowered from YAML.
//!
//! Lowering does not know which Ansible will run, so it accepts whatever some supported version accepts. What is
//! malformed costs one problem, and is kept as far as it can be understood, so that what it defines is not missed.

mod action;
mod arguments;
mod keywords;
mod model;
pub(crate) mod play;
pub(crate) mod role;
pub(crate) mod task;
#[cfg(test)]
mod tests;

pub use action::Action;
pub use model::*;

/// A name without the prefix that says it is Ansible's own.
pub(crate) fn short_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.").or_else(|| name.strip_prefix("ansible.legacy.")).unwrap_or(name)
}

//! What an Ansible project's files say, independent of any run.
//!
//! This crate never knows about `--limit`, tags chosen on a command line, or a host's state. It never prints,
//! never executes anything, and reads files only through its database. Broken input still yields a result,
//! with a [`Problem`] beside it.

pub mod config;

pub mod data;

pub mod db;

pub mod dependency;

mod disk;

pub mod fs;

pub mod inventory;

pub mod jinja;

pub mod lazy;

pub mod literal;

pub mod load;

pub mod playbook;

pub mod plugins;

pub mod search;

pub mod span;

#[cfg(test)]
mod testing;

pub mod vault;

pub mod version;

pub mod yaml;

pub use data::Data;
pub use dependency::DependencyGraph;
pub use span::{Problem, Refusal, Span, Unread};
pub use version::Version;

/// An interned name: of a variable, a filter, a module, a tag.
pub type Name = ustr::Ustr;

/// A map from names that keeps the order of insertion, as Python's `dict` does.
pub type NameMap<V> = indexmap::IndexMap<Name, V, rustc_hash::FxBuildHasher>;

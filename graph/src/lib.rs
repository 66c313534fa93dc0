//! What an Ansible project's files say, independent of any run.
//!
//! This crate never knows about `--limit`, tags chosen on a command line, or a host's state. It never prints,
//! never executes anything, and reads files only through its database. Broken input still yields a result,
//! with a [`Problem`] beside it.
//!
//! A module imports only from those after it:
//!
//! | Layer | Modules |
//! | --- | --- |
//! | the project as a whole | [`platforms`], [`dependency`], [`prefetch`], [`resolve`] |
//! | one file or source at a time | [`inventory`], [`load`], [`plugins`], [`search`], [`config`] |
//! | files as inputs | `changes`, [`fs`], [`db`], [`former`], `disk` |
//! | text, with no file | [`playbook`], [`yaml`], [`vault`], [`lazy`], [`jinja`], [`literal`] |
//! | plain types | [`path`], [`data`], [`span`], [`version`], `name` |

mod changes;
pub mod config;
pub mod data;
pub mod db;
pub mod dependency;
mod disk;
pub mod former;
pub mod fs;
pub mod inventory;
pub mod jinja;
pub mod lazy;
pub mod literal;
pub mod load;
mod name;
pub mod path;
pub mod platforms;
pub mod playbook;
pub mod plugins;
pub mod prefetch;
pub mod resolve;
pub mod search;
pub mod span;
#[cfg(test)]
mod testing;
pub mod vault;
pub mod version;
pub mod yaml;

pub use data::Data;
pub use dependency::{DefinitionGraph, DependencyGraph};
pub use name::{Name, NameMap};
pub use span::{Problem, Refusal, Span, Unread};
pub use version::Version;

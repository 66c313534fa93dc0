//! Tables of what Ansible ships: the results of modules, facts, and the names of plugins, by version.
//!
//! The data is in `tables/`, as text; `notation.rs` describes how shapes are written there.

pub mod facts;
mod modules;
mod notation;
pub mod plugins;
mod shape;

pub use modules::*;
pub use notation::Arg;
pub use shape::*;

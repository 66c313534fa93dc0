//! Tables of what Ansible ships: the results of modules, facts, and the names of plugins, by version.

mod shape;

pub use shape::*;

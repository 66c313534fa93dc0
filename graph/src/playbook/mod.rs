//! Plays, blocks, tasks and roles, lowered from YAML.

mod model;

pub use model::*;

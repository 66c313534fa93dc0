//! Hosts and groups, from every static kind of inventory source.

mod model;

pub use model::*;

//! What Ansible, Jinja2 and Python do, as pure functions and tables.
//!
//! This layer never knows of a run: no host, no task, no symbolic value.

mod dialect;
pub mod python;
pub mod tables;

pub use dialect::Dialect;

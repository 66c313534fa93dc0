//! What a run of `ansible-playbook` does to variables, found by executing it abstractly.
//!
//! This crate never prints, never executes anything from the project, and reads files only through the database.
//! Its modules are layers, and each imports only from those below it. `docs/architecture.md` has their order.

pub mod ansible;
mod domain;
mod explain;
pub mod invocation;
pub mod probe;
mod project;
pub mod questions;
pub mod report;
pub mod rules;
mod run;
mod session;
mod state;
mod task;
mod template;
mod vars;
mod verdict;

pub use probe::{probe, survey};
pub use project::read_ahead;
pub use session::{STACK_SIZE, Session, analyze};

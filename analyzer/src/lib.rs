//! What a run of `ansible-playbook` does to variables, found by executing it abstractly.
//!
//! This crate never prints, never executes anything from the project, and reads files only through the database.

pub mod ansible;
mod eval;
pub mod invocation;
mod logic;
pub mod probe;
mod project;
pub mod questions;
mod recordings;
pub mod report;
pub mod rules;
mod run;
mod state;
mod task;
mod value;
mod verdict;

pub use probe::{probe, survey};

use std::sync::Arc;

use playproof_graph::db::{Database, Db};

pub use project::read_ahead;
pub use recordings::{record, revise};
pub use run::Revision;

use crate::{invocation::Invocation, report::Report};

/// The stack that a thread needs to run [`analyze`] on any input within the stated limits.
pub const STACK_SIZE: usize = 64 << 20;

/// Analyzes one command line. The result is remembered until a file that the run read changes.
pub fn analyze(db: &Database, invocation: &Invocation) -> Arc<Report> {
    analyze_query(db, Request::new(db, invocation.clone())).clone()
}

#[salsa::interned]
struct Request<'db> {
    #[returns(ref)]
    invocation: Invocation,
}

#[salsa::tracked(no_eq, returns(ref))]
fn analyze_query<'db>(db: &'db dyn Db, request: Request<'db>) -> Arc<Report> {
    Arc::new(logic::with_store(|| run::run(db, request.invocation(db))))
}

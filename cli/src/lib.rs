//! The `playproof` command: it turns arguments into runs, and reports into text. It never decides a verdict.
//!
//! A command goes through four steps, each of which the other commands and the language server can use alone:
//!
//! 1. [`Workspace::open`] finds `playproof.yml`.
//! 2. [`run::plan`] turns [`args::RunArgs`] into [`run::Run`]s, which are analyzed in parallel.
//! 3. [`triage::Outcome`] merges their reports, and applies levels, exclusions, suppressions and the baseline.
//! 4. [`output`] renders it. Nothing there shows a secret, or lets the project's text act as markup.
//!
//! Imports go only downward, in the order that `tests/layers/main.rs` gives.

pub mod args;
pub mod commands;
pub mod discovery;
pub mod fail_on;
pub mod lsp;
pub mod output;
pub mod problems;
pub mod run;
pub mod settings;
pub mod sources;
pub mod text;
pub mod triage;

mod changes;
mod excerpt;
mod memory;
mod patch;
mod progress;
mod status;
mod threads;
mod workspace;

use std::{process, thread, time::Duration};

use clap::Parser;
use playproof_analyzer::STACK_SIZE;
use playproof_graph::db::Database;

pub use memory::Allocator;
pub use status::Status;
pub use threads::start_threads;
pub use workspace::Workspace;

/// Runs the process's command line, and exits without freeing the database.
pub fn main() -> ! {
    if let Err(message) = supervise(commands::Cli::parse()) {
        message.lines().for_each(output::tell);
    }
    process::exit(Status::CouldNotAnalyze as i32)
}

/// Watches the thread that does the work. That one ends the process, unless it panics, which prints its own message.
fn supervise(cli: commands::Cli) -> Result<(), String> {
    const PAUSE: Duration = Duration::from_millis(50);
    let limit = memory::limit()?;
    memory::check(limit)?;
    start_threads();
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        let db = Database::new();
        process::exit(commands::execute(&db, cli) as i32)
    });
    let worker = worker.map_err(|error| format!("error: cannot start a thread: {error}"))?;
    while !worker.is_finished() {
        thread::sleep(PAUSE);
        memory::check(limit)?;
    }
    Ok(())
}

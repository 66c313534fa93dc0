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
mod patch;
mod progress;
mod status;
mod threads;
mod workspace;

use std::{process, thread};

use clap::Parser;
use playproof_analyzer::STACK_SIZE;
use playproof_graph::db::Database;

pub use status::Status;
pub use threads::start_threads;
pub use workspace::Workspace;

/// Runs the process's command line, and exits without freeing the database.
pub fn main() -> ! {
    let cli = commands::Cli::parse();
    start_threads();
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
        let db = Database::new();
        process::exit(commands::execute(&db, cli) as i32)
    });
    match worker {
        // Joining returns only after a panic, whose message is already printed.
        Ok(worker) => drop(worker.join()),
        Err(error) => output::tell(&format!("error: cannot start a thread: {error}")),
    }
    process::exit(Status::CouldNotAnalyze as i32)
}

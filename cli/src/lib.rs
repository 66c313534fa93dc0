//! The `playproof` command: it turns arguments into runs, and reports into text. It never decides a verdict.
//!
//! A command goes through four steps, each of which the other commands and the language server can use alone:
//!
//! 1. [`Workspace::open`] finds `playproof.yml`.
//! 2. [`run::plan`] turns [`args::RunArgs`] into [`run::Run`]s, which are analyzed in parallel.
//! 3. [`triage::Outcome`] merges their reports, and applies levels, exclusions, suppressions and the baseline.
//! 4. [`output`] renders it. Nothing there shows a secret, or lets the project's text act as markup.

pub mod args;
pub mod commands;
pub mod lsp;
pub mod output;
pub mod run;
pub mod settings;
pub mod sources;
pub mod triage;

mod progress;
mod spelling;
mod workspace;

use std::{env, num::NonZero, process, thread};

use clap::Parser;
use playproof_analyzer::STACK_SIZE;
use playproof_graph::db::Database;

pub use workspace::Workspace;

/// Unless more are asked for. Each thread reserves 128 MiB, with its heap, and a CI job may cap address space at 2 GB.
const MOST_THREADS: usize = 4;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    CouldNotAnalyze = 2,
}

/// Runs the process's command line, and exits without freeing the database.
pub fn main() -> ! {
    let cli = args::Cli::parse();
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

/// Gives rayon's threads the stack that an analysis needs. Only the first call has an effect.
pub fn start_threads() {
    let asked = env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let threads = asked.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS));
    let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE).build_global();
}

//! The pool on which runs are analyzed. It never knows what they are.

use std::{env, num::NonZero, thread};

use playproof_analyzer::STACK_SIZE;

/// Unless more are asked for. Each thread reserves 128 MiB, with its heap, and a CI job may cap address space at 2 GB.
const MOST_THREADS: usize = 4;

/// Gives rayon's threads the stack that an analysis needs. Only the first call has an effect.
pub fn start_threads() {
    let asked = env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let threads = asked.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS));
    let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE).build_global();
}

//! Questions about many command lines at once: which limits and tags are safe, and what would make them so.
//!
//! Each answer comes from ordinary runs, which share the parsed project. A narrowed run is held against the *whole*
//! run, the same command without the flag in question, and only what the narrowing adds counts.

pub mod check;
mod compare;
mod correction;
pub mod flow;
mod hosts_to_add;
mod kinds;
mod limit;
mod limits;
mod subsets;
mod tags;
#[cfg(test)]
mod tests;
pub mod usage;
mod where_read;

pub use compare::{Caused, Flag, Likelihood, Progress, Safety, Triage, Tried, is_partial};
pub use correction::{Correction, corrections};
pub use limit::{Limit, LimitKind};
pub use limits::{Limits, limits};
pub use subsets::Coverage;
pub use tags::{TagRow, Tags, tags};
pub use where_read::where_read;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use playproof_graph::db::Database;

use crate::STACK_SIZE;
use compare::{Trial, Whole, key};

/// Maps `items` on every core, in order.
///
/// These are not rayon's threads: one of those that waits inside a run could pick up another run, which salsa forbids.
pub fn in_parallel<T: Sync, R: Send>(db: &Database, items: &[T], work: impl Fn(&Database, &T) -> R + Sync) -> Vec<R> {
    let (next, threads) = (AtomicUsize::new(0), rayon::current_num_threads().min(items.len()));
    let share = |db: &Database| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(db, items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let spawn = |_| {
            let (db, share) = (db.clone(), &share);
            thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, move || share(&db)).ok()
        };
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = share(db);
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

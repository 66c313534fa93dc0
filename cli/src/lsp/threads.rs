//! Analyzes runs in parallel, each on the thread that has its recording.

use std::sync::{Arc, Mutex, PoisonError};

use playproof_analyzer::report::Report;
use playproof_graph::db::Database;

use super::worker::guarded;
use crate::run::Run;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Replay what can be replayed.
    Quick,
    Whole,
}

/// The reports, and the least effort that any of them took.
pub fn analyze_all(db: &Database, runs: &[Run], effort: Effort) -> (Vec<Arc<Report>>, Effort) {
    let analyze = |db: &Database, Run { invocation, .. }: &Run| {
        // After a panic the whole run replaces the recording. After a cancellation it is cancelled too.
        let revise = || guarded(|| playproof_analyzer::revise(db, invocation)).flatten();
        match (effort == Effort::Quick).then(revise).flatten() {
            Some(revision) => (Arc::new(revision.report), Effort::Quick),
            None => (playproof_analyzer::record(db, invocation), Effort::Whole),
        }
    };
    let mut done = match runs {
        [run] => vec![(0, analyze(db, run))],
        _ => {
            let shared = Mutex::new(db.clone());
            let shares = rayon::broadcast(|thread| {
                let db = shared.lock().unwrap_or_else(PoisonError::into_inner).clone();
                let own = runs.iter().enumerate().skip(thread.index()).step_by(thread.num_threads());
                own.map(|(index, run)| (index, analyze(&db, run))).collect::<Vec<_>>()
            });
            shares.concat()
        }
    };
    done.sort_unstable_by_key(|(index, _)| *index);
    let is_whole = done.iter().all(|(_, (_, took))| *took == Effort::Whole);
    (done.into_iter().map(|(_, (report, _))| report).collect(), if is_whole { Effort::Whole } else { Effort::Quick })
}

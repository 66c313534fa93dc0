//! Quick answers after an edit, from the recording of an earlier run. `run/replay/` says how a replay works.
//!
//! A recording cannot leave its thread, so a command line must come to the same thread each time to gain anything.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::db::{Database, Db, Stamp};

use crate::{
    Request, Revision,
    invocation::Invocation,
    project,
    report::Report,
    run::{self, Recording},
};

/// A recording takes about as much memory as its run did.
const MOST_PER_THREAD: usize = 4;

struct Kept {
    invocation: Invocation,
    report: Arc<Report>,
    recording: Recording,
    /// The latest state of the files that it is known to be of.
    stamp: Cell<Option<Stamp>>,
}

// The latest comes last.
thread_local!(static KEPT: RefCell<Vec<Rc<Kept>>> = RefCell::default());

/// Like [`crate::analyze`], and leaves a recording for [`revise`].
pub fn record(db: &Database, invocation: &Invocation) -> Arc<Report> {
    let report = record_query(db, Request::new(db, invocation.clone())).clone();
    if let Some(kept) = find(invocation).filter(|kept| Arc::ptr_eq(&kept.report, &report)) {
        kept.stamp.set(Some(db.stamp()));
    }
    report
}

/// What [`record`] would find now, but for rare details. `None` if the changes since its last call need a whole run.
pub fn revise(db: &Database, invocation: &Invocation) -> Option<Revision> {
    let kept = find(invocation)?;
    let edited = db.edited_since(kept.stamp.get()?)?;
    if edited.is_empty() || !edited.iter().all(|&file| kept.recording.follows(file)) {
        return None;
    }
    rayon::in_place_scope(|scope| {
        // Most edits in progress give a finding, which needs the graph.
        let clone = db.clone();
        scope.spawn(move |_| drop(project::graph(&clone, invocation)));
        Some(kept.recording.replay(db, invocation, &edited))
    })
}

fn find(invocation: &Invocation) -> Option<Rc<Kept>> {
    KEPT.with_borrow(|all| all.iter().find(|kept| kept.invocation == *invocation).cloned())
}

#[salsa::tracked(no_eq, returns(ref))]
fn record_query<'db>(db: &'db dyn Db, request: Request<'db>) -> Arc<Report> {
    let invocation = request.invocation(db).clone();
    let (report, recording) = run::record(db, &invocation);
    let report = Arc::new(report);
    KEPT.with_borrow_mut(|all| {
        all.retain(|kept| kept.invocation != invocation);
        all.drain(..all.len().saturating_sub(MOST_PER_THREAD - 1));
        all.push(Rc::new(Kept { invocation, report: report.clone(), recording, stamp: Cell::new(None) }));
    });
    report
}

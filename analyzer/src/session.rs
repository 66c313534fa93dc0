//! Analyses of a command line: by itself, or in a session that reuses the steps of its earlier runs.

use std::{
    hash::{Hash, Hasher},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use playproof_graph::db::{Database, Db};

use crate::{
    domain::Store,
    invocation::Invocation,
    report::Report,
    run::{self, Reuse, Steps},
};

/// The stack that a thread needs to run [`analyze`] on any input within the stated limits.
pub const STACK_SIZE: usize = 64 << 20;

/// A session starts afresh once it holds this many times what its largest run has added.
const MOST_GROWTH: usize = 4;

/// Analyzes one command line. The result is remembered until a file that the run read changes.
pub fn analyze(db: &Database, invocation: &Invocation) -> Arc<Report> {
    analyze_query(db, Request::new(db, invocation.clone(), Handle::default())).clone()
}

/// Runs that are much alike, as before and after an edit. Each evaluates only the steps whose inputs have changed, and
/// gives the findings that [`analyze`] would. Any thread may use it, one at a time.
#[derive(Clone, Default)]
pub struct Session(Arc<Mutex<Kept>>);

impl Session {
    pub fn analyze(&self, db: &Database, invocation: &Invocation) -> Arc<Report> {
        analyze_query(db, Request::new(db, invocation.clone(), self.handle())).clone()
    }

    pub(crate) fn handle(&self) -> Handle {
        Handle(Arc::downgrade(&self.0))
    }

    /// How many steps the latest run evaluated, and how many it reused.
    pub fn steps(&self) -> (usize, usize) {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.reuse.steps().map_or((0, 0), |steps| (steps.evaluated, steps.reused))
    }
}

struct Kept {
    store: Store,
    reuse: Reuse,
    /// The most that one run has added to the store, and to the steps.
    largest: [usize; 2],
}

// SAFETY: The `Rc`s and pointers in here are shared only among the fields of one `Kept`, so they all move together.
// None gets out: `Kept::run` is the only way in, its store leaves the thread before it returns, and its result is `Send`.
unsafe impl Send for Kept {}

impl Default for Kept {
    fn default() -> Kept {
        Kept { store: Store::new(), reuse: Reuse::keeping_steps(), largest: [0; 2] }
    }
}

impl Kept {
    fn run<T: Send>(&mut self, work: impl FnOnce(&mut Reuse) -> T) -> T {
        let size = |kept: &Kept| [kept.store.size(), kept.reuse.steps().map_or(0, Steps::count)];
        // Small projects cost too little to be worth starting afresh.
        if size(self).into_iter().zip(self.largest).any(|(now, largest)| now > MOST_GROWTH * largest.max(1_000)) {
            *self = Kept::default();
        }
        let before = size(self);
        let result = self.store.enter(|| work(&mut self.reuse));
        let after = size(self);

        self.largest = [0, 1].map(|at| self.largest[at].max(after[at].saturating_sub(before[at])));
        result
    }
}

/// A session, known by its address. It is only a cache, so it has no bearing on the query's result.
#[derive(Clone, Default)]
pub(crate) struct Handle(Weak<Mutex<Kept>>);

impl Handle {
    /// Runs `work` with what the session has kept, or with nothing if there is none.
    pub fn run<T: Send>(&self, work: impl FnOnce(&mut Reuse) -> T) -> T {
        match self.0.upgrade() {
            // A run that was cancelled has left only whole steps behind.
            Some(kept) => kept.lock().unwrap_or_else(PoisonError::into_inner).run(work),
            None => {
                let mut kept = Kept { reuse: Reuse::default(), ..Kept::default() };
                let result = kept.run(work);
                // Where the pool is idle, the caller need not wait while all of that is freed.
                if rayon::current_thread_index().is_none() {
                    rayon::spawn(move || drop(kept));
                }
                result
            }
        }
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Handle) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for Handle {}

impl Hash for Handle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

#[salsa::interned]
struct Request<'db> {
    #[returns(ref)]
    invocation: Invocation,
    #[returns(ref)]
    session: Handle,
}

#[salsa::tracked(no_eq, returns(ref))]
fn analyze_query<'db>(db: &'db dyn Db, request: Request<'db>) -> Arc<Report> {
    Arc::new(request.session(db).run(|reuse| run::run(db, request.invocation(db), reuse)))
}

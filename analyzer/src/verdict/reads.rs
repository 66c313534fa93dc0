//! The worst verdict so far of every read that some host has reached.

use std::{
    rc::Rc,
    sync::atomic::{AtomicU32, Ordering},
};

use playproof_graph::{Name, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    eval::{Evaluated, Log, Reached},
    logic::Cond,
    report::{Read, Verdict},
    value::Fault,
};

pub(super) struct Reads {
    by_place: FxHashMap<(Name, u32), Read>,
    /// Each replay of a recording counts the same logs anew.
    id: u32,
}

impl Default for Reads {
    fn default() -> Reads {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Reads { by_place: FxHashMap::default(), id: MADE.fetch_add(1, Ordering::Relaxed) }
    }
}

impl Reads {
    pub fn count(&mut self, log: &Log, shielded: bool) {
        self.walk(&log.reads, &log.nested, Cond::TRUE, shielded);
    }

    /// Lowers the verdict of the fault's read, and of the reads that led to it.
    pub fn mark(&mut self, fault: &Fault, verdict: Verdict, reason: &str) {
        for span in fault.read.iter().chain(&fault.via).filter(|span| span.start < span.end) {
            let read = self.entry(*span, false);
            if verdict > read.verdict {
                (read.verdict, read.reason) = (verdict, Some(reason.to_owned()));
            }
        }
    }

    pub fn is_doubted(&self, fault: &Fault) -> bool {
        fault
            .read
            .iter()
            .chain(&fault.via)
            .all(|span| self.by_place.get(&(span.file, span.start)).is_some_and(|read| read.verdict > Verdict::Proven))
    }

    pub fn doubt_log(&mut self, log: &Log, reason: &str) {
        let (mut spans, mut seen) = (Vec::from_iter(log.reads.iter().map(|read| read.what)), FxHashSet::default());
        let mut pending: Vec<&Reached<Rc<Evaluated>>> = log.nested.iter().collect();
        while let Some(next) = pending.pop() {
            if seen.insert(Rc::as_ptr(&next.what)) {
                spans.extend(next.what.reads.iter().map(|read| read.what));
                pending.extend(&next.what.nested);
            }
        }
        spans.into_iter().for_each(|span| doubt(self.entry(span, false), reason));
    }

    pub fn doubt_all(&mut self, reason: &str) {
        self.by_place.values_mut().for_each(|read| doubt(read, reason));
    }

    pub fn sorted(self) -> Vec<Read> {
        let mut reads: Vec<Read> = self.by_place.into_values().filter(|read| read.span.in_file()).collect();
        reads.sort_unstable_by_key(|read| read.span);
        reads
    }

    /// Returns whether every read below has now been counted, so that the definition need never be walked again.
    fn walk(&mut self, reads: &[Reached<Span>], nested: &[Reached<Rc<Evaluated>>], path: Cond, shielded: bool) -> bool {
        let mut complete = true;
        for read in reads {
            if !path.meets(read.path) {
                complete = false;
            } else {
                self.entry(read.what, true).guarded &= shielded || read.shielded;
            }
        }
        for inner in nested {
            let (path, shielded) = (path & inner.path, shielded || inner.shielded);
            let counted = inner.what.counted.get().filter(|(id, ..)| *id == self.id);
            let (done, done_shielded) = counted.map_or((Cond::FALSE, true), |(_, done, shielded)| (done, shielded));
            if path.implies(done) && (shielded || !done_shielded || path.is_false()) {
                complete &= done.is_true();
                continue;
            }
            let all = self.walk(&inner.what.reads, &inner.what.nested, path, shielded);
            inner.what.counted.set(Some((self.id, if all { Cond::TRUE } else { path }, shielded)));
            complete &= all;
        }
        complete
    }

    fn entry(&mut self, span: Span, guarded: bool) -> &mut Read {
        self.by_place.entry((span.file, span.start)).or_insert(Read {
            span,
            verdict: Verdict::Proven,
            reason: None,
            obstacle: None,
            guarded,
        })
    }
}

fn doubt(read: &mut Read, reason: &str) {
    if read.verdict == Verdict::Proven {
        (read.verdict, read.reason) = (Verdict::Unknown, Some(reason.to_owned()));
    }
}

//! What is known so far of every read that some host has reached.

use std::rc::Rc;

use indexmap::IndexSet;
use playproof_graph::{Name, Span};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    domain::{BlindSpot, Cond, Doubt, Fault, Log, Note, Obstacle, Origin},
    report::Verdict,
};

#[derive(Default)]
pub struct Reads {
    by_place: FxHashMap<(Name, u32), Tally>,
    /// The path on which the reads of each definition have been counted, and whether that was shielded.
    counted: FxHashMap<Origin, (Cond, bool)>,
}

/// What the evaluations of one read have shown.
pub struct Tally {
    pub span: Span,
    /// Wherever it is evaluated, a failure would be forgiven.
    pub guarded: bool,
    /// Some evaluation of it ran to its end, and each of that one's faults was judged.
    is_judged: bool,
    pub doubt: Option<(Doubt, Option<Obstacle>)>,
    /// The worst failure, with the number that its finding has.
    pub failure: Option<(Verdict, usize)>,
}

/// What a log holds beside its reads and its faults, each with its condition.
#[derive(Default)]
pub(super) struct Met {
    pub spots: Vec<(Cond, Rc<BlindSpot>)>,
    /// The names that a definition lacks, whether or not that fails the task, and those that Ansible pardons.
    pub unguarded: Vec<(Cond, Rc<Fault>)>,
}

impl Tally {
    /// A read is unknown until an evaluation has been judged and has left no doubt.
    pub fn verdict(&self) -> Verdict {
        match self {
            Tally { failure: Some((verdict, _)), .. } => *verdict,
            Tally { is_judged: true, doubt: None, .. } => Verdict::Proven,
            _ => Verdict::Unknown,
        }
    }
}

impl Reads {
    /// Counts the reads of a log whose faults are being judged.
    pub(super) fn count(&mut self, log: &Log, shielded: bool) -> Met {
        let mut met = Met::default();
        for note in &log.notes {
            if let Note::Pardoned(when, fault) = note {
                met.unguarded.push((*when, fault.clone()));
            }
        }
        self.walk(log, Cond::TRUE, shielded, &mut met);
        met
    }

    /// The fault's read fails, and so do the reads that led to it.
    pub fn fail(&mut self, fault: &Fault, verdict: Verdict, finding: usize) {
        for span in spans(fault) {
            let failure = &mut self.entry(span, false).failure;
            if failure.is_none_or(|(worst, _)| verdict > worst) {
                *failure = Some((verdict, finding));
            }
        }
    }

    pub(super) fn doubt(&mut self, fault: &Fault, doubt: Doubt, obstacle: Option<Obstacle>) {
        spans(fault).for_each(|span| self.doubt_at(span, (doubt, obstacle)));
    }

    pub(super) fn is_doubted(&self, fault: &Fault) -> bool {
        spans(fault).all(|span| self.by_place.get(&(span.file, span.start)).is_some_and(|read| read.doubt.is_some()))
    }

    /// Doubts every read of a log, and the `others`, because of the blind spot at `spot`.
    pub(super) fn doubt_log(&mut self, log: &Log, others: impl IntoIterator<Item = Span>, spot: Span) {
        others.into_iter().chain(log.every_read()).for_each(|span| self.doubt_at(span, (Doubt::BlindSpot(spot), None)));
    }

    /// Doubts every read in each file for which `spot_of` gives a blind spot.
    pub(super) fn doubt_files(&mut self, spot_of: impl Fn(Name) -> Option<Span>) {
        let mut spots = FxHashMap::default();
        for read in self.by_place.values_mut().filter(|read| read.doubt.is_none()) {
            let spot = spots.entry(read.span.file).or_insert_with_key(|file| spot_of(*file));
            read.doubt = spot.map(|spot| (Doubt::BlindSpot(spot), None));
        }
    }

    pub fn sorted(self) -> Vec<Tally> {
        let mut reads = Vec::from_iter(self.by_place.into_values().filter(|read| read.span.in_file()));
        // Paths are slow to compare, so each is given its rank once.
        let mut files = IndexSet::<Name, FxBuildHasher>::from_iter(reads.iter().map(|read| read.span.file));
        files.sort_unstable();
        reads.sort_by_cached_key(|read| (files.get_index_of(&read.span.file), read.span.start));
        reads
    }

    /// Returns whether every read below has now been counted, so that the definition need never be walked again.
    fn walk(&mut self, log: &Log, path: Cond, shielded: bool, met: &mut Met) -> bool {
        let mut complete = true;
        for read in &log.reads {
            if path.meets(read.path) {
                let tally = self.entry(read.what, true);
                (tally.is_judged, tally.guarded) = (true, tally.guarded && (shielded || read.shielded));
            } else {
                complete = false;
            }
        }
        for note in &log.notes {
            if let Note::GaveUp(when, spot) = note {
                complete = false;
                met.spots.push((path & *when, spot.clone()));
            }
        }
        for inner in &log.nested {
            let (path, shielded) = (path & inner.path, shielded || inner.shielded);
            let (done, done_shielded) = self.counted.get(&inner.what.origin).copied().unwrap_or((Cond::FALSE, true));
            if path.implies(done) && (shielded || !done_shielded || path.is_false()) {
                complete &= done.is_true();
                continue;
            }
            for note in &inner.what.log.notes {
                if let Note::Unguarded(when, fault) = note {
                    met.unguarded.push((path & *when, fault.clone()));
                }
            }
            let all = self.walk(&inner.what.log, path, shielded, met);
            self.counted.insert(inner.what.origin, (if all { Cond::TRUE } else { path }, shielded));
            complete &= all;
        }
        complete
    }

    fn doubt_at(&mut self, span: Span, doubt: (Doubt, Option<Obstacle>)) {
        self.entry(span, false).doubt.get_or_insert(doubt);
    }

    fn entry(&mut self, span: Span, guarded: bool) -> &mut Tally {
        let unknown = Tally { span, guarded, is_judged: false, doubt: None, failure: None };
        self.by_place.entry((span.file, span.start)).or_insert(unknown)
    }
}

/// The fault's read, and the reads that led to it.
fn spans(fault: &Fault) -> impl Iterator<Item = Span> {
    fault.read.iter().chain(&fault.via).copied().filter(|span| span.start < span.end)
}

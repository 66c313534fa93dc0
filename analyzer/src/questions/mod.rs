//! Questions about many command lines at once: which limits and tags are safe, and what would make them so.
//!
//! Each answer comes from ordinary runs, which share the parsed project. A narrowed run is held against the *whole*
//! run, the same command without the flag in question, and only what the narrowing adds counts.

pub mod check;
mod correction;
pub mod flow;
mod hosts_to_add;
mod limits;
mod subsets;
mod tags;
#[cfg(test)]
mod tests;

pub use correction::{Correction, corrections};
pub use limits::{Limit, LimitKind, Limits, limits};
pub use subsets::Coverage;
pub use tags::{TagRow, Tags, tags};

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use playproof_graph::{Span, db::Database};
use rustc_hash::FxHashMap;

use crate::{
    STACK_SIZE, analyze,
    invocation::Invocation,
    report::{Finding, Read, Report, Rule, Severity, Verdict},
};

/// The severity that the user gives a finding; none if it is suppressed.
pub type Triage<'a> = &'a (dyn Fn(&Database, &Finding) -> Option<Severity> + Sync);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    Limit,
    Tags,
    SkipTags,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Safety {
    #[default]
    Safe,
    Unknown,
    MayFail,
    Fails,
}

/// What narrowing a run causes.
#[derive(Clone, Debug, Default)]
pub struct Caused {
    pub safety: Safety,
    /// The errors and then the warnings that the whole run does not have.
    pub findings: Vec<Finding>,
    /// The reads that are unknown here, and that the whole run proves or does not reach.
    pub unknown: Vec<Read>,
}

impl Safety {
    pub fn breaks(self) -> bool {
        self >= Safety::MayFail
    }
}

/// The whole run, with which narrowed ones are compared.
struct Whole<'a> {
    invocation: Invocation,
    report: Arc<Report>,
    findings: FxHashMap<FindingKey, Severity>,
    triage: Triage<'a>,
}

type FindingKey = (Rule, Span, Option<Span>, Option<String>);

/// One narrowed run.
struct Trial {
    report: Arc<Report>,
    caused: Caused,
}

impl<'a> Whole<'a> {
    fn new(db: &Database, invocation: Invocation, triage: Triage<'a>) -> Whole<'a> {
        let (report, mut findings) = (analyze(db, &invocation), FxHashMap::default());
        for finding in &report.findings {
            let worst = findings.entry(key(finding)).or_insert(finding.severity);
            *worst = finding.severity.max(*worst);
        }
        Whole { invocation, report, findings, triage }
    }

    /// The report itself is the error when there is nothing to compare with.
    fn analyzable(self) -> Result<Whole<'a>, Arc<Report>> {
        if self.report.aborted { Err(self.report) } else { Ok(self) }
    }

    /// Analyzes the command with `flag` set to the list `values`.
    fn trial(&self, db: &Database, flag: Flag, values: &[impl AsRef<str>]) -> Trial {
        let (mut invocation, values) = (self.invocation.clone(), values.iter().map(|value| value.as_ref().to_owned()));
        match flag {
            Flag::Limit => invocation.limit = Some(values.collect::<Vec<_>>().join(",")),
            Flag::Tags => invocation.tags = values.collect(),
            Flag::SkipTags => invocation.skip_tags = values.collect(),
        }
        let report = analyze(db, &invocation);
        Trial { caused: self.compare(db, &report), report }
    }

    fn compare(&self, db: &Database, narrowed: &Report) -> Caused {
        let is_new = |finding: &&Finding| self.findings.get(&key(finding)).is_none_or(|had| *had < finding.severity);
        let triaged = |finding: &Finding| Some(Finding { severity: (self.triage)(db, finding)?, ..finding.clone() });
        let mut findings: Vec<Finding> = narrowed.findings.iter().filter(is_new).filter_map(triaged).collect();
        findings.retain(|finding| finding.severity >= Severity::Warning);
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let reads = &self.report.reads;
        let was_sound = |read: &&Read| {
            let found = reads.binary_search_by_key(&read.span, |other| other.span);
            found.map_or(true, |index| reads[index].verdict == Verdict::Proven)
        };
        let unknown: Vec<Read> =
            narrowed.reads.iter().filter(|read| read.verdict == Verdict::Unknown).filter(was_sound).cloned().collect();
        let safety = match findings.first().map(|finding| finding.severity) {
            Some(Severity::Error) => Safety::Fails,
            Some(_) => Safety::MayFail,
            None if unknown.is_empty() => Safety::Safe,
            None => Safety::Unknown,
        };
        Caused { safety, findings, unknown }
    }
}

fn key(finding: &Finding) -> FindingKey {
    (finding.rule, finding.span, finding.task.as_ref().map(|task| task.span), finding.variable.clone())
}

/// Maps `items` on every core, in order.
///
/// These are not rayon's threads: one of those that waits inside a run could pick up another run, which salsa forbids.
fn in_parallel<T: Sync, R: Send>(db: &Database, items: &[T], work: impl Fn(&Database, &T) -> R + Sync) -> Vec<R> {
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

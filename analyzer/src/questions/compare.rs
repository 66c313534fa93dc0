//! What narrowing a run causes, against the whole run.

use std::{
    cmp::Reverse,
    sync::{Arc, Mutex, PoisonError},
};

use playproof_graph::{Name, Span, db::Database};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Session,
    invocation::{FactCache, Invocation},
    report::{Finding, NotChecked, Read, Report, Rule, Severity, Verdict},
};

/// The findings of a report that the user has neither silenced nor accepted, at the severity that the user gives them.
pub type Triage<'a> = &'a (dyn Fn(&Database, &Arc<Report>) -> Vec<Finding> + Sync);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    Limit,
    Tags,
    SkipTags,
}

/// Is told each row as soon as it is known, on any thread.
pub type Progress<'a> = &'a (dyn Fn(Tried) + Sync);

pub struct Tried {
    pub flag: Flag,
    pub value: Name,
    pub safety: Safety,
    /// How many rows are to be tried, as far as is known yet.
    pub of: usize,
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

/// What a failure needs, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likelihood {
    Certain,
    /// Every cache is cold at some time.
    ColdCache,
    StateOfHosts,
}

impl Likelihood {
    pub fn of(finding: &Finding) -> Likelihood {
        match finding.rule {
            Rule::ColdFactCache => Likelihood::ColdCache,
            _ if finding.certain => Likelihood::Certain,
            _ => Likelihood::StateOfHosts,
        }
    }
}

/// What narrowing a run causes.
#[derive(Clone, Debug, Default)]
pub struct Caused {
    /// As far as the narrowed run was checked. [`Caused::verdict`] is the one to show.
    pub safety: Safety,
    /// The errors and warnings that the whole run does not have. The likeliest come first.
    pub findings: Vec<Finding>,
    /// The reads that are unknown here, and that the whole run proves or does not reach.
    pub unknown: Vec<Read>,
    /// The blind spots of the narrowed run. What it causes there is not known, even if the whole run has them too.
    pub not_checked: Vec<NotChecked>,
    /// Some of its tasks were not analyzed.
    pub is_partial: bool,
    /// It reaches no task.
    pub is_idle: bool,
}

impl Caused {
    /// Safe only if something ran, and all of it was checked.
    pub fn verdict(&self) -> Safety {
        if self.is_blind() || self.is_idle { self.safety.max(Safety::Unknown) } else { self.safety }
    }

    pub fn is_blind(&self) -> bool {
        self.is_partial || !self.not_checked.is_empty()
    }
}

impl Safety {
    pub fn breaks(self) -> bool {
        self >= Safety::MayFail
    }
}

/// The whole run, with which narrowed ones are compared.
#[derive(Clone)]
pub(super) struct Whole<'a> {
    invocation: Invocation,
    pub report: Arc<Report>,
    findings: FxHashMap<FindingKey, Severity>,
    triage: Triage<'a>,
    /// Those that no thread is using. Narrowed runs share most of their steps.
    sessions: Arc<Mutex<Vec<Session>>>,
}

pub(super) type FindingKey = (Rule, Span, Option<Span>, Option<String>);

/// One narrowed run.
pub(super) struct Trial {
    pub report: Arc<Report>,
    pub caused: Caused,
}

impl<'a> Whole<'a> {
    pub(super) fn new(db: &Database, invocation: Invocation, triage: Triage<'a>) -> Whole<'a> {
        let (session, invocation) = (Session::default(), Invocation { is_trial: true, ..invocation });
        let (report, mut findings) = (session.analyze(db, &invocation), FxHashMap::default());
        let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let fatal: FxHashSet<&str> = errors.map(|finding| &*finding.cause).collect();
        for finding in &report.findings {
            // A note that repeats an error becomes one when the narrowing leaves out the first, yet nothing is new.
            let repeats = finding.severity == Severity::Note && fatal.contains(&*finding.cause);
            let severity = if repeats { Severity::Error } else { finding.severity };
            let worst = findings.entry(key(finding)).or_insert(severity);
            *worst = severity.max(*worst);
        }
        Whole { invocation, report, findings, triage, sessions: Arc::new(Mutex::new(vec![session])) }
    }

    /// The report itself is the error when there is nothing to compare with.
    pub(super) fn analyzable(self) -> Result<Whole<'a>, Arc<Report>> {
        if self.report.aborted { Err(self.report) } else { Ok(self) }
    }

    /// Its trials start with a warm fact cache.
    pub(super) fn with_warm_cache(&self) -> Whole<'a> {
        Whole { invocation: Invocation { fact_cache: FactCache::Warm, ..self.invocation.clone() }, ..self.clone() }
    }

    /// Analyzes the command with `flag` set to the list `values`.
    pub(super) fn trial(&self, db: &Database, flag: Flag, values: &[impl AsRef<str>]) -> Trial {
        if let (Flag::SkipTags, [tag]) = (flag, values)
            && self.report.idle_tags.iter().any(|idle| *idle == tag.as_ref())
        {
            return self.compare(db, self.report.clone());
        }
        let mut invocation = Invocation { finds_idle_tags: false, ..self.invocation.clone() };
        let values = values.iter().map(|value| value.as_ref().to_owned());
        match flag {
            Flag::Limit => invocation.limit = Some(values.collect::<Vec<_>>().join(",")),
            Flag::Tags => invocation.tags = values.collect(),
            Flag::SkipTags => invocation.skip_tags = values.collect(),
        }
        let idle = || self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        let session = idle().pop().unwrap_or_default();
        let report = session.analyze(db, &invocation);
        idle().push(session);
        self.compare(db, report)
    }

    pub(super) fn compare(&self, db: &Database, narrowed: Arc<Report>) -> Trial {
        let is_new = |finding: &&Finding| self.findings.get(&key(finding)).is_none_or(|had| *had < finding.severity);
        let can_be_caused = |finding: &&Finding| !is_about_the_analysis(finding.rule);
        let new: FxHashSet<FindingKey> =
            narrowed.findings.iter().filter(can_be_caused).filter(is_new).map(key).collect();
        let mut findings = if new.is_empty() { Vec::new() } else { (self.triage)(db, &narrowed) };
        findings.retain(|finding| finding.severity >= Severity::Warning && new.contains(&key(finding)));
        findings.sort_by_key(|finding| (Likelihood::of(finding), Reverse(finding.severity)));
        let reads = &self.report.reads;
        let was_sound = |read: &&Read| {
            let found = reads.binary_search_by_key(&read.span, |other| other.span);
            found.map_or(true, |index| reads[index].verdict == Verdict::Proven)
        };
        let unknown: Vec<Read> =
            narrowed.reads.iter().filter(|read| read.verdict == Verdict::Unknown).filter(was_sound).cloned().collect();
        let safety = match findings.iter().map(|finding| finding.severity).max() {
            Some(Severity::Error) => Safety::Fails,
            Some(_) => Safety::MayFail,
            None if unknown.is_empty() => Safety::Safe,
            None => Safety::Unknown,
        };
        let (not_checked, is_partial, is_idle) =
            (narrowed.not_checked.clone(), is_partial(&narrowed), narrowed.is_idle());
        Trial { caused: Caused { safety, findings, unknown, not_checked, is_partial, is_idle }, report: narrowed }
    }
}

/// Whether some task of the run was left out of the analysis.
pub fn is_partial(report: &Report) -> bool {
    report.aborted || report.not_checked.iter().any(|spot| spot.hides_tasks)
}

/// These are told at the first place that a run meets, so they move when it is narrowed, and no flag causes them.
fn is_about_the_analysis(rule: Rule) -> bool {
    matches!(
        rule,
        Rule::AnalysisLimit | Rule::LockedVault | Rule::MissingDependency | Rule::NothingToRun | Rule::UnreadInventory
    )
}

pub(super) fn key(finding: &Finding) -> FindingKey {
    (finding.rule, finding.span, finding.task.as_ref().map(|task| task.span), finding.variable.clone())
}

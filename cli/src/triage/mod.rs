//! Which findings the user is shown: the reports of several runs are merged, and then levels, excluded paths,
//! suppressions and the baseline are applied, in that order. The counts of reads are left as the analyzer gave them.
//! It never knows a format.

pub mod baseline;
mod fingerprint;
pub mod suppression;

use std::sync::Arc;

use playproof_analyzer::report::{Finding, Read, Report, Rule, Severity, Verdict};
use playproof_graph::{Name, Problem, Span, db::Database, fs};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Status, Workspace, excerpt::Excerpts, problems::finding_from, run::Run, settings::FailOn, sources::Sources,
};
use baseline::Baseline;
use suppression::Suppressions;

/// What some runs found together.
#[derive(Debug, Default)]
pub struct Outcome {
    pub runs: Vec<(Run, Arc<Report>)>,
    pub findings: Vec<Reported>,
    /// Each with its worst verdict in any run.
    pub reads: Vec<Read>,
    /// Some run could not be analyzed.
    pub aborted: bool,
    /// How many findings are left out by `playproof.yml` or by a comment.
    pub suppressed: usize,
    pub baselined: usize,
}

#[derive(Clone, Debug)]
pub struct Reported {
    pub finding: Finding,
    /// The runs that have it, as indexes into [`Outcome::runs`].
    pub runs: Vec<usize>,
    /// Identifies it across commits: it depends on no line number.
    pub fingerprint: String,
}

impl Outcome {
    /// Merges the reports and applies `playproof.yml` and the suppressions. With `report_unused`, the runs are all that
    /// the project has, so a suppression that they do not need is reported.
    pub fn new(db: &Database, workspace: &Workspace, runs: Vec<(Run, Arc<Report>)>, report_unused: bool) -> Outcome {
        let aborted = runs.iter().any(|(_, report)| report.aborted);
        let mut outcome =
            Outcome { findings: merge_findings(&runs), reads: merge_reads(&runs), runs, aborted, ..Outcome::default() };
        let sources = Sources::new(db, &workspace.cwd);
        let mut suppressions = Suppressions::new(&sources);
        outcome.suppressed = outcome.drop_where(|reported| suppressions.silence(&reported.finding));
        if report_unused && !aborted {
            let files = outcome.runs.iter().flat_map(|(_, report)| &report.files);
            let marked = files.filter(|path| fs::text(db, path).is_ok_and(|text| suppression::may_be_in(&text)));
            marked.for_each(|path| suppressions.scan(fs::canonical(db, path)));
        }
        let complaints = suppressions.complaints(report_unused && !aborted).into_iter();
        outcome.findings.extend(complaints.map(|finding| Reported {
            finding,
            runs: Vec::new(),
            fingerprint: String::new(),
        }));
        outcome.suppressed += outcome.drop_where(|Reported { finding, .. }| {
            let severity = workspace.settings.severity(finding.rule, finding.severity);
            finding.severity = severity.unwrap_or(finding.severity);
            severity.is_none() || is_excluded(workspace, finding.span)
        });
        fingerprint::assign(&mut outcome.findings, &Excerpts::new(db, &sources, &outcome.runs), &workspace.root);
        outcome
    }

    /// For a command line that could not be turned into runs.
    pub fn refused(problem: Problem) -> Outcome {
        let rule = if problem.span.in_file() { Rule::InvalidFile } else { Rule::NothingToRun };
        let finding = finding_from(rule, Severity::Error, problem);
        let findings =
            vec![Reported { fingerprint: fingerprint::digest(&[&finding.cause]), finding, runs: Vec::new() }];
        Outcome { findings, aborted: true, ..Outcome::default() }
    }

    pub fn apply_baseline(&mut self, baseline: &Baseline) {
        self.baselined = self.drop_where(|reported| baseline.accepts(reported));
    }

    pub fn status(&self, fail_on: FailOn) -> Status {
        if self.aborted {
            Status::CouldNotAnalyze
        } else if self.findings.iter().any(|reported| reported.finding.severity >= fail_on.severity()) {
            Status::Failed
        } else {
            Status::Passed
        }
    }

    pub fn count_reads(&self, verdict: Verdict) -> usize {
        self.reads.iter().filter(|read| read.verdict == verdict).count()
    }

    pub fn count_findings(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|reported| reported.finding.severity == severity).count()
    }

    /// The hosts that ran a task in any run.
    pub fn count_hosts(&self) -> usize {
        self.runs.iter().flat_map(|(_, report)| &report.hosts).collect::<FxHashSet<_>>().len()
    }

    pub fn count_tasks(&self) -> usize {
        self.runs.iter().map(|(_, report)| report.tasks).sum()
    }

    /// The names of the runs that have a finding.
    pub fn run_names<'a>(&'a self, reported: &'a Reported) -> impl Iterator<Item = &'a str> {
        reported.runs.iter().filter_map(|&run| self.runs[run].0.name.as_deref())
    }

    /// Returns how many were dropped. What explains an aborted run always stays, as it is.
    fn drop_where(&mut self, mut unwanted: impl FnMut(&mut Reported) -> bool) -> usize {
        let (before, runs) = (self.findings.len(), &self.runs);
        self.findings
            .retain_mut(|reported| reported.runs.iter().any(|&run| runs[run].1.aborted) || !unwanted(reported));
        before - self.findings.len()
    }
}

/// The severity of one finding after levels, exclusions and suppressions. None if it is silenced.
pub fn severity(db: &Database, workspace: &Workspace, finding: &Finding) -> Option<Severity> {
    let is_suppressed = || Suppressions::new(&Sources::new(db, &workspace.cwd)).silence(finding);
    let severity = workspace.settings.severity(finding.rule, finding.severity);
    severity.filter(|_| !is_excluded(workspace, finding.span) && !is_suppressed())
}

fn is_excluded(workspace: &Workspace, span: Span) -> bool {
    let within = span.path().strip_prefix(&workspace.root);
    within.is_ok_and(|path| path.ancestors().any(|part| workspace.settings.exclude.is_match(part)))
}

/// A finding that several runs share is reported once, for the hosts of them all.
fn merge_findings(runs: &[(Run, Arc<Report>)]) -> Vec<Reported> {
    let mut merged: Vec<Reported> = Vec::new();
    let mut seen = FxHashMap::default();
    for (index, (run, report)) in runs.iter().enumerate() {
        for finding in run.notes.iter().chain(&report.findings) {
            let task = finding.task.as_ref().map(|task| task.span);
            let key = (finding.rule, finding.severity, finding.span, task, &finding.variable, &finding.cause);
            let first = *seen.entry(key).or_insert(merged.len());
            match merged.get_mut(first) {
                Some(earlier) if !earlier.runs.contains(&index) => {
                    let known: FxHashSet<Name> = earlier.finding.hosts.iter().copied().collect();
                    earlier.finding.hosts.extend(finding.hosts.iter().filter(|host| !known.contains(host)));
                    earlier.runs.push(index);
                }
                _ => merged.push(Reported { finding: finding.clone(), runs: vec![index], fingerprint: String::new() }),
            }
        }
    }
    merged
}

fn merge_reads(runs: &[(Run, Arc<Report>)]) -> Vec<Read> {
    let mut reads: Vec<Read> = runs.iter().flat_map(|(_, report)| report.reads.iter().cloned()).collect();
    if runs.len() > 1 {
        reads.sort_by_key(|read| (read.span, std::cmp::Reverse(read.verdict)));
        reads.dedup_by(|later, worst| {
            let same = later.span == worst.span;
            worst.guarded &= !same || later.guarded;
            same
        });
    }
    reads
}

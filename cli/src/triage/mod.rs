//! Which findings the user is shown: the reports of several runs are merged, and then levels, excluded paths,
//! suppressions and the baseline are applied, in that order. The counts of reads are left as the analyzer gave them.
//! It never knows a format.

pub mod baseline;
mod checked;
mod compared;
mod fingerprint;
mod merge;
pub mod suppression;

use std::{cmp::Reverse, sync::Arc};

use indexmap::IndexMap;
use playproof_analyzer::report::{Finding, NotChecked, Read, Report, Rule, Severity, Verdict};
use playproof_graph::{Problem, db::Database, fs};
use rustc_hash::FxHashSet;

use crate::{
    Status, Workspace, excerpt::Excerpts, fail_on::FailOn, problems::finding_from, run::Run, sources::Sources,
};
use baseline::Baseline;
pub use checked::Coverage;
pub use compared::{Base, Comparison, Key, key};
use suppression::Suppressions;

/// What some runs found together.
#[derive(Debug, Default)]
pub struct Outcome {
    pub runs: Vec<(Run, Arc<Report>)>,
    pub findings: Vec<Reported>,
    /// Each with its worst verdict in any run.
    pub reads: Vec<Read>,
    /// No setting, comment or baseline hides these.
    pub not_checked: Vec<BlindSpot>,
    /// Some run could not be analyzed, or reached no task.
    pub aborted: bool,
    /// How many findings are left out by `playproof.yml` or by a comment.
    pub suppressed: usize,
    pub baselined: usize,
    /// Only from `check`.
    pub coverage: Option<Coverage>,
    /// Only with `--since` or `--upgrade-from`.
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Debug)]
pub struct Reported {
    pub finding: Finding,
    /// The runs that have it, as indexes into [`Outcome::runs`].
    pub runs: Vec<usize>,
    /// Identifies it across commits: it depends on no line number.
    pub fingerprint: String,
    /// The fingerprint of what the finding withholds. It is compared with a baseline, and never written.
    withheld: Option<String>,
}

impl Reported {
    fn new(finding: Finding, runs: Vec<usize>) -> Reported {
        Reported { finding, runs, fingerprint: String::new(), withheld: None }
    }
}

/// Something that was not checked, with the names of all the runs that take them from it.
#[derive(Clone, Debug)]
pub struct BlindSpot {
    pub spot: NotChecked,
    /// Indexes into [`Outcome::runs`].
    pub runs: Vec<usize>,
    pub fingerprint: String,
}

impl Outcome {
    /// Merges the reports and applies `playproof.yml` and the suppressions. With `report_unused`, the runs are all that
    /// the project has, so a suppression that they do not need is reported.
    pub fn new(db: &Database, workspace: &Workspace, runs: Vec<(Run, Arc<Report>)>, report_unused: bool) -> Outcome {
        Outcome::merged(runs).triaged(db, workspace, report_unused)
    }

    fn merged(runs: Vec<(Run, Arc<Report>)>) -> Outcome {
        let is_idle = |(_, report): &(Run, Arc<Report>)| report.is_idle();
        let aborted = runs.iter().any(|(run, report)| report.aborted || (report.is_idle() && !run.may_be_empty))
            || runs.iter().all(is_idle);
        let (findings, reads, not_checked) = (merge::findings(&runs), merge::reads(&runs), merge::blind_spots(&runs));
        Outcome { findings, reads, not_checked, runs, aborted, ..Outcome::default() }
    }

    fn triaged(self, db: &Database, workspace: &Workspace, report_unused: bool) -> Outcome {
        let (aborted, mut outcome) = (self.aborted, self);
        fingerprint::assign_to_blind_spots(&mut outcome.not_checked, &workspace.root);
        let sources = Sources::new(db, &workspace.cwd);
        let mut suppressions = Suppressions::new(&sources);
        outcome.suppressed = outcome.drop_where(|reported| suppressions.silence(&reported.finding));
        if report_unused && !aborted {
            let files = outcome.runs.iter().flat_map(|(_, report)| &report.files);
            let marked = files.filter(|path| fs::text(db, path).is_ok_and(|text| suppression::may_be_in(&text)));
            marked.for_each(|path| suppressions.scan(fs::canonical(db, path)));
        }
        let complaints = suppressions.complaints(report_unused && !aborted).into_iter();
        outcome.findings.extend(complaints.map(|finding| Reported::new(finding, Vec::new())));
        outcome.suppressed += outcome.drop_where(|Reported { finding, .. }| {
            let severity = workspace.settings.severity(finding.rule, finding.severity);
            finding.severity = severity.unwrap_or(finding.severity);
            severity.is_none() || workspace.excludes(finding.span.path())
        });
        fingerprint::assign(&mut outcome.findings, &Excerpts::new(db, &sources, &outcome.runs), &workspace.root);
        outcome
    }

    /// For a command line that could not be turned into runs.
    pub fn refused(problem: Problem) -> Outcome {
        let rule = if problem.span.in_file() { Rule::InvalidFile } else { Rule::NothingToRun };
        let finding = finding_from(rule, Severity::Error, problem);
        let findings = vec![Reported {
            fingerprint: fingerprint::digest(&[&finding.cause]),
            ..Reported::new(finding, Vec::new())
        }];
        Outcome { findings, aborted: true, ..Outcome::default() }
    }

    pub fn apply_baseline(&mut self, baseline: &Baseline) {
        self.baselined = self.drop_where(|reported| baseline.accepts(reported));
    }

    pub fn status(&self, fail_on: FailOn) -> Status {
        if self.aborted {
            Status::CouldNotAnalyze
        } else if self.findings.iter().any(|reported| fail_on.fails(&reported.finding))
            || (fail_on.unchecked && !self.not_checked.is_empty())
        {
            Status::Failed
        } else {
            Status::Passed
        }
    }

    pub fn count_reads(&self, verdict: Verdict) -> usize {
        self.reads.iter().filter(|read| read.verdict == verdict).count()
    }

    /// The findings, together where several tasks share one fault, as those of a block do that of its `when`. The
    /// first of each group stands for it. A note about a read that also has an error or a warning joins that.
    pub fn distinct(&self) -> Vec<Vec<&Reported>> {
        let mut places: IndexMap<_, Vec<&Reported>> = IndexMap::new();
        for (index, reported) in self.findings.iter().enumerate() {
            let Finding { rule, span, variable, task, .. } = &reported.finding;
            places.entry((rule, span, variable, task.is_none().then_some(index))).or_default().push(reported);
        }
        let mut groups = Vec::new();
        for mut alike in places.into_values() {
            alike.sort_by_key(|Reported { finding, .. }| (Reverse(finding.severity), !finding.certain));
            let is_one =
                |a: &&Reported, b: &&Reported| [a.finding.severity, Severity::Note].contains(&b.finding.severity);
            groups.extend(alike.chunk_by(is_one).map(<[_]>::to_vec));
        }
        groups
    }

    /// A fault that several tasks share counts once.
    pub fn count_findings(&self, severity: Severity) -> usize {
        self.distinct().iter().filter(|group| group[0].finding.severity == severity).count()
    }

    /// How many of the errors need no state of the hosts.
    pub fn count_certain(&self) -> usize {
        self.distinct().iter().filter(|group| group[0].finding.stops_the_run()).count()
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

    /// Returns how many were dropped. What may explain why a run was not analyzed always stays, as it is.
    fn drop_where(&mut self, mut unwanted: impl FnMut(&mut Reported) -> bool) -> usize {
        let (before, runs, aborted) = (self.findings.len(), &self.runs, self.aborted);
        let explains = |Reported { finding, runs: own, .. }: &Reported| {
            let mut reports = own.iter().map(|&run| &runs[run].1);
            aborted
                && finding.task.is_none()
                && reports.any(|report| report.is_idle() || (report.aborted && finding.severity == Severity::Error))
        };
        self.findings.retain_mut(|reported| explains(reported) || !unwanted(reported));
        before - self.findings.len()
    }
}

/// The findings of one report that stay after levels, exclusions, suppressions and the baseline.
pub fn remaining(
    db: &Database,
    workspace: &Workspace,
    baseline: &Baseline,
    run: &Run,
    report: &Arc<Report>,
) -> Vec<Finding> {
    let mut outcome = Outcome::new(db, workspace, vec![(run.clone(), report.clone())], false);
    outcome.apply_baseline(baseline);
    outcome.findings.into_iter().filter(|reported| !reported.runs.is_empty()).map(|reported| reported.finding).collect()
}

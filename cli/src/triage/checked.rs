//! What `check` found, as an [`Outcome`].

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use playproof_analyzer::{
    questions::{
        check::{Checked, Narrowing, Origin, Unreached, Variation},
        usage::Usage,
    },
    report::{Finding, NotChecked, Report},
};
use playproof_graph::{Span, db::Database, fs};
use rustc_hash::FxHashSet;

use super::{BlindSpot, Outcome, Reported};
use crate::{
    Workspace,
    discovery::{MOST_ENTRIES, Plan},
    run::Run,
    text,
};

/// How many of the limits and tags that were not tried are named.
const MOST_NAMED: usize = 5;
const CUT_SHORT: &str = "the search was cut short";

/// What an outcome of `check` has beside that of `analyze`.
#[derive(Debug, Default)]
pub struct Coverage {
    /// How many reads are written in the repository.
    pub written: usize,
    pub unreached: Vec<Unreached>,
    /// The first of [`Outcome::runs`] are the starts. The rest are variations of them.
    pub starts: usize,
    /// For each of [`Outcome::runs`], the arguments with which `analyze` repeats it.
    pub arguments: Vec<Vec<String>>,
    /// How many names the user is left to supply.
    pub inputs: usize,
}

impl Coverage {
    pub fn reached(&self) -> usize {
        self.written - self.unreached.len()
    }
}

impl Outcome {
    pub fn of_check(db: &Database, workspace: &Workspace, plan: &Plan, checked: Checked) -> Outcome {
        let (mut runs, mut arguments) = (Vec::new(), Vec::new());
        let mut add = |start: usize, variation: &Variation, report: Report| {
            let (run, is_declared) = (&plan.runs[start].0, plan.repository.starts[start].origin == Origin::Declared);
            let words = plan.arguments(db, start, variation, &checked.public);
            let is_own = is_declared && *variation == Variation::default();
            let run = Run {
                name: run.name.clone().or_else(|| Some(run.invocation.playbooks.first()?.display().to_string())),
                invocation: variation.apply(db, &run.invocation),
                may_be_empty: run.may_be_empty || !is_own,
                ..run.clone()
            };
            // A playbook that was found and does not parse is a finding like any other.
            runs.push((run, Arc::new(Report { aborted: report.aborted && is_own, reads: Vec::new(), ..report })));
            arguments.push(words);
        };
        let unvaried = Variation::default();
        for (start, report) in &checked.explored {
            let own = checked.witnesses.iter().find(|it| it.start == *start && it.variation == unvaried);
            let findings = own.map(|witness| witness.findings.clone()).unwrap_or_default();
            let mut report = Report { findings, ..Report::clone(report) };
            report.not_checked.extend(untried(db, plan, *start, &checked));
            if let Some(own) = own.filter(|_| plan.repository.starts[*start].origin == Origin::Declared) {
                (report.aborted, report.tasks) = (own.report.aborted, report.tasks.max(own.report.tasks));
            }
            add(*start, &unvaried, report);
        }
        for witness in checked.witnesses.iter().filter(|witness| witness.variation != unvaried) {
            let report = Report { findings: witness.findings.clone(), ..Report::clone(&witness.report) };
            add(witness.start, &witness.variation, Report { not_checked: Vec::new(), ..report });
        }
        if let Some((_, first)) = runs.first_mut().filter(|_| plan.is_cut_short) {
            Arc::make_mut(first).not_checked.push(NotChecked {
                hides_tasks: false,
                follows_a_fault: false,
                span: Span::default(),
                cause: None,
                what: format!("the files and folders beyond the first {MOST_ENTRIES}"),
                help: "start in the folder that holds the Ansible project".to_owned(),
                names: Vec::new(),
            });
        }
        let inputs = FxHashSet::from_iter(checked.inputs.iter().map(|input| input.name)).len();
        let starts = checked.explored.len();
        let coverage = Coverage { written: checked.written, unreached: checked.unreached, starts, arguments, inputs };
        let mut outcome = Outcome { reads: checked.reads, coverage: Some(coverage), ..Outcome::merged(runs) };
        let unwitnessed = |finding| Reported::new(finding, Vec::new());
        outcome.findings.extend(checked.static_findings.into_iter().map(unwitnessed));
        outcome.explain_untold_faults();
        outcome.aborted &= !outcome.has_only_found_faults();
        outcome.findings.extend(Usage::of(db, &plan.repository).unused(db).into_iter().map(unwitnessed));
        outcome.triaged(db, workspace, false)
    }

    /// Findings that need no run, after all of `playproof.yml` but the baseline.
    pub fn without_runs(db: &Database, workspace: &Workspace, findings: Vec<Finding>) -> Outcome {
        let findings = findings.into_iter().map(|finding| Reported::new(finding, Vec::new())).collect();
        Outcome { findings, ..Outcome::default() }.triaged(db, workspace, false)
    }

    /// The arguments with which `analyze` shows what these runs have. `None` outside `check`, or with no run.
    pub fn witness(&self, runs: &[usize]) -> Option<&[String]> {
        Some(&self.coverage.as_ref()?.arguments[*runs.first()?])
    }

    /// `check` leaves out a failure that is for want of an input, so its blind spot must not point at a finding.
    fn explain_untold_faults(&mut self) {
        let findings = self.findings.iter().map(|reported| &reported.finding);
        let places = FxHashSet::from_iter(findings.clone().map(|finding| finding.span));
        let tasks = FxHashSet::from_iter(
            findings.filter_map(|it| Some(it.task.as_ref()?.span).filter(|task| task.contains(it.span))),
        );
        let is_told = |span: Span| places.contains(&span) || tasks.iter().any(|task| task.contains(span));
        for BlindSpot { spot, .. } in &mut self.not_checked {
            if spot.follows_a_fault && !is_told(spot.span) {
                spot.what = "what this would bring in, where it fails for want of an input, a file or a setting".into();
                spot.help = "see `playproof inputs`, and give `check` the arguments that you run it with".into();
            }
        }
    }

    /// Nothing ran because of what is reported, and no run was asked for.
    fn has_only_found_faults(&self) -> bool {
        !self.findings.is_empty() && self.runs.iter().all(|(run, _)| run.may_be_empty)
    }
}

/// What the budget left out for a start.
fn untried(db: &Database, plan: &Plan, start: usize, checked: &Checked) -> Option<NotChecked> {
    let mut left = IndexMap::<&str, IndexSet<String>>::new();
    for (_, variation) in checked.untried.iter().filter(|(other, _)| *other == start) {
        let (flag, value) = match variation.narrowing {
            _ if !variation.settings.is_empty() => ("-e", variation.settings[0].to_string()),
            Some(Narrowing::Check) => ("--check", String::new()),
            Some(Narrowing::Limit(host)) => ("--limit", host.to_string()),
            Some(Narrowing::Tags(tag)) => ("--tags", tag.to_string()),
            Some(Narrowing::SkipTags(tag)) => ("--skip-tags", tag.to_string()),
            None => ("its own settings", String::new()),
        };
        left.entry(flag).or_default().insert(value);
    }
    let list = |(flag, values): (&&str, &IndexSet<String>)| {
        let named = Vec::from_iter(values.iter().take(MOST_NAMED).map(String::as_str)).join(", ");
        match values.len().saturating_sub(MOST_NAMED) {
            0 => format!("{flag} {named}").trim_end().to_owned(),
            more => format!("{flag} {named} and {more} more"),
        }
    };
    let mut parts = Vec::from_iter(left.iter().map(list));
    if checked.left_closed.contains(&start) {
        parts.insert(0, "turning every switch in every run".to_owned());
    }
    let invocation = &plan.runs[start].0.invocation;
    let playbook = fs::normalize(&invocation.cwd.join(invocation.playbooks.first().filter(|_| !parts.is_empty())?));
    let command = text::command(&plan.arguments(db, start, &Variation::default(), &checked.public));
    Some(NotChecked {
        hides_tasks: true,
        follows_a_fault: false,
        span: Span { file: fs::canonical(db, &playbook), start: 0, end: 0 },
        what: format!("{CUT_SHORT} before {}", parts.join("; ")),
        cause: Some(CUT_SHORT),
        help: format!("`playproof check {command}` looks further, and `limits` and `tags` try every one"),
        names: Vec::new(),
    })
}

//! What a report lists: each fault once, and each blind spot that no listed finding tells of.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use playproof_analyzer::report::{Condition, Finding, NotChecked, Rule, Severity, TaskRef, TraceStep};
use playproof_graph::{Name, Span};
use rustc_hash::FxHashMap;

use crate::{
    fail_on::FailOn,
    triage::{BlindSpot, Outcome, Reported},
};

/// What stands for the name of a rule in a blind spot's line.
pub const NOT_CHECKED: &str = "not-checked";

#[derive(Clone)]
pub struct Item<'a> {
    /// None for a blind spot.
    pub rule: Option<Rule>,
    pub severity: Severity,
    /// It makes the exit status 1.
    pub fails: bool,
    pub message: &'a str,
    pub variable: Option<&'a str>,
    pub cause: &'a str,
    pub span: Span,
    pub task: Option<&'a TaskRef>,
    /// How many more tasks have the same fault.
    pub other_tasks: usize,
    pub hosts: Vec<Name>,
    /// Indexes into [`Outcome::runs`].
    pub runs: Vec<usize>,
    pub section: Section,
    pub condition: Option<&'a Condition>,
    pub trace: &'a [TraceStep],
    pub help: Option<&'a str>,
    /// The names that are taken to come from what was not checked here.
    pub names: Vec<Name>,
    pub fingerprint: &'a str,
}

/// The parts of a report, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// The errors that will stop the run.
    Certain,
    /// The errors and warnings that need some state of the hosts.
    OnlyIf,
    Other,
    NotChecked,
}

impl Section {
    fn of(finding: &Finding) -> Section {
        match finding.severity {
            _ if finding.stops_the_run() => Section::Certain,
            Severity::Error => Section::OnlyIf,
            Severity::Warning if finding.condition.is_some() => Section::OnlyIf,
            _ => Section::Other,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notes {
    Listed,
    /// Only those about the command line, or about a misspelt pattern of hosts, are listed.
    Counted,
}

/// The findings in the order of the runs, and then the blind spots.
pub fn list(outcome: &Outcome, fail_on: FailOn, notes: Notes) -> Vec<Item<'_>> {
    let groups = outcome.distinct().into_iter().filter(|group| notes == Notes::Listed || !is_minor(&group[0].finding));
    let mut items: Vec<Item> = groups.map(|group| of_findings(&group, fail_on)).collect();
    let mut places = FxHashMap::<Span, Vec<usize>>::default();
    items.iter().enumerate().for_each(|(at, item)| places.entry(item.span).or_default().push(at));
    for blind in &outcome.not_checked {
        let mut there = places.get(&blind.spot.span).into_iter().flatten();
        match there.find(|&&at| tells_of(items[at].rule, items[at].span, items[at].message, &blind.spot)) {
            Some(&at) => {
                let item = &mut items[at];
                item.names.extend(&blind.spot.names);
                item.help = item.help.or((!blind.spot.follows_a_fault).then_some(&blind.spot.help));
                item.fails |= fail_on.unchecked;
            }
            None => items.push(of_blind_spot(blind, fail_on)),
        }
    }
    items
}

/// How many notes [`Notes::Counted`] leaves unsaid.
pub fn unlisted_notes(outcome: &Outcome) -> usize {
    let mut spots = FxHashMap::<Span, Vec<&NotChecked>>::default();
    outcome.not_checked.iter().for_each(|blind| spots.entry(blind.spot.span).or_default().push(&blind.spot));
    let is_blind_spot = |it: &Finding| {
        spots.get(&it.span).into_iter().flatten().any(|spot| tells_of(Some(it.rule), it.span, &it.message, spot))
    };
    outcome.distinct().iter().map(|group| &group[0].finding).filter(|it| is_minor(it) && !is_blind_spot(it)).count()
}

/// The groups, and the items in each, come by section and then by severity.
pub fn by_cause<'a, 'b>(items: &'b [Item<'a>]) -> Vec<Vec<&'b Item<'a>>> {
    let missing = items.iter().filter(|item| item.rule == Some(Rule::MissingDependency));
    let causes: IndexMap<&str, &str> = missing.map(|item| (item.message, item.cause)).collect();
    let mut groups: IndexMap<_, Vec<&Item>> = IndexMap::new();
    for item in items {
        // A role that is missing has one finding, and a blind spot at each further use.
        let told = if item.rule.is_none() { causes.get(item.message) } else { None };
        let key = told.map_or((item.rule.is_some(), item.cause), |cause| (true, *cause));
        groups.entry(key).or_default().push(item);
    }
    let rank = |item: &Item| (item.section, Reverse(item.severity));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.sort_by_key(|item| rank(item)));
    groups.sort_by_key(|group| rank(group[0]));
    groups
}

impl Item<'_> {
    pub fn label(&self) -> &'static str {
        self.rule.map_or(NOT_CHECKED, Rule::name)
    }
}

fn is_minor(finding: &Finding) -> bool {
    let is_misspelt_pattern = finding.rule == Rule::NothingToRun && finding.help.is_some();
    finding.severity == Severity::Note && finding.span.in_file() && !is_misspelt_pattern
}

/// Whether a finding says that the blind spot could not be read.
fn tells_of(rule: Option<Rule>, span: Span, message: &str, spot: &NotChecked) -> bool {
    use Rule::{AnalysisLimit, InvalidFile, LockedVault, MissingDependency, MissingFile, UnreadInventory};
    matches!(rule, Some(AnalysisLimit | InvalidFile | LockedVault | MissingDependency | MissingFile | UnreadInventory))
        && span == spot.span
        && (span.in_file() || message == spot.what)
}

fn of_findings<'a>(group: &[&'a Reported], fail_on: FailOn) -> Item<'a> {
    let Reported { finding, fingerprint, .. } = group[0];
    let alike = || group.iter().filter(|other| other.finding.severity == finding.severity);
    let tasks: IndexSet<Span> = group.iter().filter_map(|other| Some(other.finding.task.as_ref()?.span)).collect();
    Item {
        rule: Some(finding.rule),
        severity: finding.severity,
        fails: group.iter().any(|other| fail_on.fails(&other.finding)),
        message: &finding.message,
        variable: finding.variable.as_deref(),
        cause: &finding.cause,
        span: finding.span,
        task: finding.task.as_ref(),
        other_tasks: tasks.len().saturating_sub(1),
        hosts: Vec::from_iter(alike().flat_map(|other| other.finding.hosts.iter().copied()).collect::<IndexSet<_>>()),
        runs: Vec::from_iter(alike().flat_map(|other| other.runs.iter().copied()).collect::<IndexSet<_>>()),
        section: Section::of(finding),
        condition: finding.condition.as_ref(),
        trace: &finding.trace,
        help: finding.help.as_deref(),
        names: Vec::new(),
        fingerprint,
    }
}

fn of_blind_spot(BlindSpot { spot, runs, fingerprint }: &BlindSpot, fail_on: FailOn) -> Item<'_> {
    Item {
        rule: None,
        severity: if fail_on.unchecked { Severity::Error } else { Severity::Note },
        fails: fail_on.unchecked,
        message: &spot.what,
        variable: None,
        cause: spot.cause.unwrap_or(&spot.what),
        span: spot.span,
        task: None,
        other_tasks: 0,
        hosts: Vec::new(),
        runs: runs.clone(),
        section: Section::NotChecked,
        condition: None,
        trace: &[],
        help: Some(&spot.help),
        names: spot.names.clone(),
        fingerprint,
    }
}

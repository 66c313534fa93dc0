//! From the findings of open runs to the ordinary runs that confirm them.

use std::sync::Arc;

use indexmap::IndexMap;
use playproof_graph::{Name, Span, db::Database};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Checked, FeatureInput, Narrowing, Origin, Start, Variation, Witness,
    evidence::{Evidence, Judgement},
    explore::{Explored, OpenStart},
    stand_ins,
    written::Written,
};
use crate::{
    analyze,
    questions::in_parallel,
    report::{Finding, Repair, Report, Rule, Setting, Severity},
};

/// What all confirming runs together may cost, in the units of [`Report::effort`].
const BUDGET: usize = 4_000_000;
/// How many command lines are tried for one finding.
const MOST_ATTEMPTS: usize = 3;
/// With more causes than this under one flag, a project is taken not to support the flag.
const MOST_CAUSES: usize = 3;

/// What makes the findings of two runs the same one.
pub(super) type Key = (Span, Option<Span>, Option<String>);

pub(super) fn key(finding: &Finding) -> Key {
    (finding.span, finding.task.as_ref().map(|task| task.span), finding.variable.clone())
}

/// A finding, and a command line that should show it.
struct Candidate<'a> {
    /// A position in [`Explored::starts`].
    at: usize,
    variation: Variation,
    finding: &'a Finding,
}

/// Candidates are alternatives if they have the same subject.
#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    Finding(Key),
    /// What a limit, a tag or `--check` brings about is reported once for each cause.
    Cause(&'a str),
}

/// The reads of each input, by its start, its name and the settings that need it.
type Inputs = IndexMap<(usize, Name, Vec<Setting>), Vec<Span>>;

struct Search<'a> {
    starts: &'a [Start],
    written: &'a Written,
    explored: &'a Explored,
    /// One for each of the explored starts.
    evidence: Vec<Evidence<'a>>,
    witnesses: IndexMap<(usize, Variation), Witness>,
    reported: FxHashSet<Key>,
    inputs: Inputs,
    untried: Vec<(usize, Variation)>,
    spent: usize,
}

pub(super) fn confirm(db: &Database, starts: &[Start], written: &Written, explored: &Explored) -> Checked {
    let mut search = Search::new(db, starts, written, explored);
    search.declared();
    for narrowed in [false, true] {
        let mut subjects = IndexMap::<Subject, Vec<Candidate>>::new();
        for candidate in search.candidates(narrowed) {
            let finding = candidate.finding;
            let subject = if narrowed { Subject::Cause(&finding.cause) } else { Subject::Finding(key(finding)) };
            subjects.entry(subject).or_default().push(candidate);
        }
        search.settle(db, subjects.into_values().collect());
    }
    let mut witnesses: Vec<Witness> = search.witnesses.into_values().collect();
    demote_unsupported(starts, &mut witnesses);
    demote_repeats(starts, &mut witnesses);
    Checked {
        explored: explored.starts.iter().map(|start| (start.index, start.whole().clone())).collect(),
        witnesses,
        inputs: listed(search.inputs),
        untried: search.untried,
        left_closed: explored.starts.iter().filter(|start| start.left_closed).map(|start| start.index).collect(),
        public: explored.starts.iter().flat_map(|it| it.survey.public(db, &starts[it.index].invocation)).collect(),
        ..Checked::default()
    }
}

pub(super) fn inputs(db: &Database, starts: &[Start], explored: &Explored) -> Vec<FeatureInput> {
    let written = Written::default();
    let mut search = Search::new(db, starts, &written, explored);
    search.candidates(false);
    listed(search.inputs)
}

fn listed(inputs: Inputs) -> Vec<FeatureInput> {
    inputs.into_iter().map(|((start, name, settings), reads)| FeatureInput { start, name, settings, reads }).collect()
}

/// A run warns once for a cause, and several settings of a sample should not warn more often than that.
fn demote_repeats(starts: &[Start], witnesses: &mut [Witness]) {
    let is_sample =
        |witness: &&mut Witness| !matches!(starts[witness.start].origin, Origin::Declared | Origin::Inventory);
    let mut causes = FxHashSet::default();
    for finding in witnesses.iter_mut().filter(is_sample).flat_map(|witness| &mut witness.findings) {
        let is_plain = finding.rule == Rule::UndefinedVariable && finding.severity == Severity::Warning;
        let is_misspelt = finding.repairs.iter().any(|repair| matches!(repair, Repair::Respell { .. }));
        if is_plain && !is_misspelt && !causes.insert(finding.cause.clone()) {
            finding.severity = Severity::Note;
        }
    }
}

/// Playbooks that break under one flag in many ways were not written for it, and that is their one cause. So unless
/// the user named them, the first way is a warning and the rest are notes.
fn demote_unsupported(starts: &[Start], witnesses: &mut [Witness]) {
    let mut by_flag = IndexMap::<Flag, Vec<&mut Finding>>::new();
    for witness in witnesses.iter_mut().filter(|witness| starts[witness.start].origin != Origin::Declared) {
        let flag = match witness.variation.narrowing {
            None => continue,
            Some(Narrowing::Check) => Flag::Check,
            Some(Narrowing::Limit(_)) => Flag::Limit,
            Some(Narrowing::Tags(_) | Narrowing::SkipTags(_)) => Flag::Tags,
        };
        by_flag.entry(flag).or_default().extend(&mut witness.findings);
    }
    for mut findings in by_flag.into_values().filter(|findings| findings.len() > MOST_CAUSES) {
        let (others, first) = (findings.len() - 1, &mut findings[0]);
        let rest = format!("the project breaks in {others} more ways under this flag, which are notes");
        first.help = Some(first.help.take().map_or(rest.clone(), |help| format!("{help}; {rest}")));
        findings[1..].iter_mut().for_each(|finding| finding.severity = Severity::Note);
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Flag {
    Check,
    Limit,
    Tags,
}

impl<'a> Search<'a> {
    fn new(db: &'a Database, starts: &'a [Start], written: &'a Written, explored: &'a Explored) -> Search<'a> {
        Search {
            starts,
            written,
            explored,
            evidence: explored
                .starts
                .iter()
                .map(|open| Evidence::new(db, written, open, &starts[open.index]))
                .collect(),
            witnesses: IndexMap::new(),
            reported: FxHashSet::default(),
            inputs: IndexMap::new(),
            untried: explored.untried.clone(),
            spent: 0,
        }
    }

    /// A declared start is its own witness for all that it finds, unless its hosts are made up.
    fn declared(&mut self) {
        for open in &self.explored.starts {
            let (start, Some(report)) = (&self.starts[open.index], &open.plain) else { continue };
            if start.origin == Origin::Declared && (!start.has_stand_ins() || report.aborted || report.is_idle()) {
                self.reported.extend(report.findings.iter().filter(|it| it.severity > Severity::Note).map(key));
                let witness = Witness {
                    start: open.index,
                    variation: Variation::default(),
                    invocation: start.invocation.clone(),
                    report: report.clone(),
                    findings: report.findings.clone(),
                };
                self.witnesses.insert((open.index, Variation::default()), witness);
            }
        }
    }

    /// The faults of the narrowed runs, or of the others. The inputs among the rest are noted.
    fn candidates(&mut self, narrowed: bool) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for (at, start) in self.explored.starts.iter().enumerate() {
            let whole = start.whole();
            let alarms = start.plain.iter().chain([whole]).flat_map(|it| &it.findings);
            let unvaried: FxHashSet<(Key, &str)> =
                alarms.filter(|it| it.severity > Severity::Note).map(|it| (key(it), &*it.cause)).collect();
            // Where an assertion refuses the defaults, only the open run knows the valid settings.
            let is_usable = |plain: &&Arc<Report>| !narrowed && failing(plain).is_subset(&failing(whole));
            let plain = start.plain.iter().filter(is_usable).flat_map(|report| &report.findings);
            let mut found: Vec<_> = plain.map(|finding| (Variation::default(), finding)).collect();
            for (variation, report) in start.runs.iter().filter(|(it, _)| it.narrowing.is_some() == narrowed) {
                let is_telling = |finding: &&Finding| match variation.len() {
                    0 => true,
                    _ if narrowed => !unvaried.contains(&(key(finding), &*finding.cause)),
                    // A stand-in is a poor member of a group whose other code the inventory's own hosts run.
                    _ => !whole.reads.iter().any(|read| read.span.contains(finding.span)),
                };
                found.extend(
                    report.findings.iter().filter(is_telling).map(|finding| {
                        (Variation { settings: finding.settings.clone(), ..variation.clone() }, finding)
                    }),
                );
            }
            for (variation, finding) in found.into_iter().filter(|(_, it)| !self.reported.contains(&key(it))) {
                match self.evidence[at].judge(finding, &variation) {
                    // A misspelling fails under any flag.
                    Judgement::Fault if narrowed && self.is_misspelt(finding) => {}
                    Judgement::Fault => candidates.push(Candidate { at, variation, finding }),
                    Judgement::Input(name) if !narrowed => {
                        let reads = self.inputs.entry((start.index, name, variation.settings)).or_default();
                        if !reads.contains(&finding.span) {
                            reads.push(finding.span);
                        }
                    }
                    Judgement::Input(_) | Judgement::Dismissed => {}
                }
            }
        }
        candidates
    }

    fn is_misspelt(&self, finding: &Finding) -> bool {
        finding.variable.iter().any(|name| self.written.misspelling_of(name.into()).is_some())
    }

    /// Tries the candidates of each subject, the shortest first, until one is confirmed.
    fn settle(&mut self, db: &Database, mut subjects: Vec<Vec<Candidate<'a>>>) {
        for candidates in &mut subjects {
            candidates.sort_by_key(|candidate| candidate.variation.len());
            let mut seen = FxHashSet::default();
            candidates.retain(|candidate| seen.insert((candidate.at, candidate.variation.clone())));
        }
        // A misspelling is reported even without a witness, so it gives way when the budget runs out.
        subjects.sort_by_cached_key(|candidates| self.is_misspelt(candidates[0].finding));
        for attempt in 0..MOST_ATTEMPTS {
            subjects.retain(|candidates| attempt < candidates.len());
            let mut commands = indexmap::IndexSet::new();
            for Candidate { at, variation, .. } in subjects.iter().map(|candidates| &candidates[attempt]) {
                let start = &self.explored.starts[*at];
                if self.spent >= BUDGET && !commands.contains(&(*at, variation.clone())) {
                    self.untried.push((start.index, variation.clone()));
                } else if commands.insert((*at, variation.clone())) {
                    self.spent += start.plain_cost();
                }
            }
            let commands = Vec::from_iter(commands);
            let (starts, explored) = (self.starts, self.explored);
            let trials = in_parallel(db, &commands, |db, (at, variation)| {
                let invocation = variation.apply(db, &starts[explored.starts[*at].index].invocation);
                Trial { report: analyze(db, &invocation), invocation }
            });
            let trials: FxHashMap<_, _> =
                commands.iter().map(|(at, variation)| (*at, variation)).zip(&trials).collect();
            subjects.retain(|candidates| {
                let candidate = &candidates[attempt];
                trials
                    .get(&(candidate.at, &candidate.variation))
                    .is_some_and(|trial| !self.accept(db, candidate, trial))
            });
        }
    }

    /// Whether the project's assertions allow a trial. One that fails without its variation too says nothing about it.
    fn is_valid(&self, db: &Database, start: &OpenStart, trial: &Report) -> bool {
        let own = failing(trial);
        own.is_empty()
            || own.is_subset(&(&failing(start.whole()) | &failing(&analyze(db, &self.starts[start.index].invocation))))
    }

    /// Reports the candidate's finding as the trial has it, if it does.
    fn accept(&mut self, db: &Database, Candidate { at, variation, finding }: &Candidate, trial: &Trial) -> bool {
        let (start, wanted) = (&self.explored.starts[*at], key(finding));
        // A report does not name a key that comes from `-e`.
        let is_same = |it: &&Finding| key(it) == wanted || key(it) == (wanted.0, wanted.1, None);
        let is_fault = |it: &&Finding| match it.variable {
            None => it.severity > Severity::Note,
            Some(_) => self.evidence[*at].judge(it, variation) == Judgement::Fault,
        };
        let mut shown: Vec<Finding> = trial.report.findings.iter().filter(is_same).filter(is_fault).cloned().collect();
        if shown.is_empty() || !self.is_valid(db, start, &trial.report) || depends_on_stand_ins(db, trial, &shown[0]) {
            return false;
        }
        if variation.narrowing.is_some() {
            shown.truncate(1);
            shown[0].severity = Severity::Warning;
        }
        if self.reported.insert(key(&shown[0])) {
            let witness = self.witnesses.entry((start.index, variation.clone())).or_insert_with(|| Witness {
                start: start.index,
                variation: variation.clone(),
                invocation: trial.invocation.clone(),
                report: trial.report.clone(),
                findings: Vec::new(),
            });
            witness.findings.extend(shown);
        }
        true
    }
}

struct Trial {
    invocation: crate::invocation::Invocation,
    report: Arc<Report>,
}

/// The assertions that are certain to fail.
fn failing(report: &Report) -> FxHashSet<Span> {
    report.findings.iter().filter(|it| it.rule == Rule::FailingAssertion).map(|it| it.span).collect()
}

/// Nothing says that the groups of stand-ins have different hosts. So a read that passes when they have the same ones
/// is no fault.
fn depends_on_stand_ins(db: &Database, trial: &Trial, finding: &Finding) -> bool {
    let Some(mut together) = stand_ins::together(&trial.invocation) else { return false };
    if let Some(limit) = together.limit.as_mut().filter(|limit| playproof_graph::inventory::is_stand_in(limit)) {
        *limit = format!("*{}", &limit[limit.rfind("stand-in").unwrap_or(0)..]);
    }
    let report = analyze(db, &together);
    let is_reached = report.reads.iter().any(|read| read.span.contains(finding.span));
    is_reached && !report.findings.iter().any(|other| key(other) == key(finding))
}

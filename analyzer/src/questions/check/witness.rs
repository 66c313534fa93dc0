//! From the findings of open runs to the ordinary runs that confirm them.

use std::sync::Arc;

use indexmap::IndexMap;
use playproof_graph::{
    Name, Span,
    db::Database,
    dependency::{Definition, DefinitionKind},
    fs, inventory,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Checked, Extent, FeatureInput, Narrowing, Origin, Repository, Start, Variation, Witness, budget,
    evidence::{Evidence, Judgement},
    explore::{Explored, OpenStart},
    likeness, stand_ins,
    written::Written,
};
use crate::{
    invocation::Invocation,
    questions::in_parallel,
    report::{Finding, Repair, Report, Rule, Setting, Severity},
};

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
    /// The ordinary runs so far, by the position of their start.
    trials: FxHashMap<(usize, Variation), Trial>,
}

pub(super) fn confirm(db: &Database, repository: &Repository, written: &Written, explored: &Explored) -> Checked {
    let Repository { starts, extent, .. } = repository;
    let mut search = Search::new(db, starts, written, explored);
    search.declared();
    for narrowed in [false, true] {
        let mut subjects = IndexMap::<Subject, Vec<Candidate>>::new();
        for candidate in search.candidates(narrowed) {
            let finding = candidate.finding;
            if matches!(extent, Extent::Changes(changes) if changes.shared.contains(&likeness(finding))) {
                continue;
            }
            let subject = if narrowed { Subject::Cause(&finding.cause) } else { Subject::Finding(key(finding)) };
            subjects.entry(subject).or_default().push(candidate);
        }
        search.settle(db, subjects.into_values().collect());
    }
    let mut witnesses: Vec<Witness> = search.witnesses.into_values().collect();
    demote_unsupported(starts, &mut witnesses);
    demote_repeats(starts, explored, &mut witnesses);
    let findings = explored.starts.iter().flat_map(OpenStart::reports).flat_map(|report| &report.findings);
    Checked {
        explored: explored.starts.iter().map(|start| (start.index, start.fullest().clone())).collect(),
        effort: explored.effort(),
        seen: findings.filter(|finding| finding.severity > Severity::Note).map(likeness).collect(),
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

/// A run warns once for a cause, and several settings of a sample should not warn more often than that. Nor should a
/// file of variables that a setting keeps from being loaded give an error for each of them.
fn demote_repeats(starts: &[Start], explored: &Explored, witnesses: &mut [Witness]) {
    let (mut causes, mut files) = (FxHashSet::default(), FxHashSet::default());
    for Witness { start, findings, .. } in witnesses {
        if matches!(starts[*start].origin, Origin::Declared | Origin::Inventory) {
            continue;
        }
        let graph = explored.starts.iter().find(|it| it.index == *start).map(|it| &it.graph);
        for finding in findings.iter_mut().filter(|it| it.rule == Rule::UndefinedVariable) {
            let name = Name::from(finding.variable.as_deref().unwrap_or_default());
            let definitions = graph.map_or(Vec::new(), |graph| graph.definitions(name));
            let is_loaded_from = |file, it: &Definition| it.kind == DefinitionKind::IncludeVars && it.span.file == file;
            let first_file = definitions.first().map(|it| it.span.file);
            let only_file = first_file.filter(|&file| definitions.iter().all(|it| is_loaded_from(file, it)));
            let is_misspelt = finding.repairs.iter().any(|repair| matches!(repair, Repair::Respell { .. }));
            let repeats = match (finding.severity, only_file) {
                (Severity::Error, Some(file)) => !files.insert(file),
                (Severity::Warning, _) => !is_misspelt && !causes.insert(finding.cause.clone()),
                _ => false,
            };
            if repeats {
                finding.severity = Severity::Note;
            }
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
    for mut findings in by_flag.into_values() {
        let causes = FxHashSet::from_iter(findings.iter().map(|finding| &finding.cause)).len();
        if causes <= MOST_CAUSES {
            continue;
        }
        let (others, first) = (causes - 1, &mut findings[0]);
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
            trials: FxHashMap::default(),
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
            let is_usable =
                |plain: &&Arc<Report>| !narrowed && (start.is_cut_short() || failing(plain).is_subset(&failing(whole)));
            let plain = start.plain.iter().filter(is_usable).flat_map(|report| &report.findings);
            let mut found: Vec<_> = plain.map(|finding| (Variation::default(), finding)).collect();
            for (variation, report) in start.runs.iter().filter(|(it, _)| it.narrowing.is_some() == narrowed) {
                let is_telling = |finding: &&Finding| match variation.len() {
                    0 => true,
                    _ if narrowed => !unvaried.contains(&(key(finding), &*finding.cause)),
                    // A stand-in is a poor member of a group whose other code the inventory's own hosts run.
                    _ => !start.fullest().reads.iter().any(|read| read.span.contains(finding.span)),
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
            candidates.truncate(MOST_ATTEMPTS);
            // An open run may name settings that are not needed, and one run without them serves many subjects.
            let Candidate { at, variation, finding } = &candidates[0];
            if !variation.settings.is_empty() {
                let variation = Variation { settings: Vec::new(), ..variation.clone() };
                candidates.insert(0, Candidate { at: *at, variation, finding });
            }
        }
        // A misspelling is reported even without a witness, so it gives way when the budget runs out.
        subjects.sort_by_cached_key(|candidates| self.is_misspelt(candidates[0].finding));
        let mut spent = 0;
        for attempt in 0..=MOST_ATTEMPTS {
            subjects.retain(|candidates| attempt < candidates.len());
            let mut commands = indexmap::IndexSet::new();
            for Candidate { at, variation, .. } in subjects.iter().map(|candidates| &candidates[attempt]) {
                let (start, command) = (&self.explored.starts[*at], (*at, variation.clone()));
                if self.trials.contains_key(&command) || commands.contains(&command) {
                    continue;
                }
                let cost = if start.has_run(variation, self.explored.budget) { 0 } else { start.cost_of(variation) };
                if cost == 0 || spent < self.explored.budget.confirming {
                    commands.insert(command);
                    spent += cost;
                } else {
                    self.untried.push((start.index, variation.clone()));
                }
            }
            self.run(db, Vec::from_iter(commands));
            let shown = Vec::from_iter(subjects.iter().map(|candidates| self.shown(db, &candidates[attempt])));
            let candidates = subjects.iter().map(|candidates| &candidates[attempt]);
            let doubts = self.doubts(db, candidates.zip(&shown).filter_map(|(it, shown)| Some((it, shown.first()?))));
            let mut outcomes = shown.into_iter();
            subjects.retain(|candidates| {
                let (candidate, shown) = (&candidates[attempt], outcomes.next().unwrap_or_default());
                if shown.first().is_some_and(|finding| !doubts.contains(&key(finding))) {
                    self.report(candidate, shown);
                    return false;
                }
                true
            });
        }
    }

    fn run(&mut self, db: &Database, commands: Vec<(usize, Variation)>) {
        let (starts, explored) = (self.starts, self.explored);
        let trials = in_parallel(db, &commands, |db, (at, variation)| {
            let open = &explored.starts[*at];
            let invocation = variation.apply(db, &starts[open.index].invocation);
            let known = if variation.len() == 0 { open.plain.clone() } else { None };
            Trial::new(db, known.unwrap_or_else(|| explored.budget.analyze(db, &invocation)), invocation, open.whole())
        });
        for ((at, variation), trial) in commands.into_iter().zip(trials) {
            if budget::is_cut_short(&trial.report) {
                self.untried.push((explored.starts[at].index, variation.clone()));
            }
            self.trials.insert((at, variation), trial);
        }
    }

    /// The candidate's finding as its trial has it, if it does and the project's assertions allow that trial.
    fn shown(&self, db: &Database, Candidate { at, variation, finding }: &Candidate) -> Vec<Finding> {
        let (Some(trial), wanted) = (self.trials.get(&(*at, variation.clone())), key(finding)) else {
            return Vec::new();
        };
        // A report does not name a key that comes from `-e`.
        let is_same = |it: &&Finding| key(it) == wanted || key(it) == (wanted.0, wanted.1, None);
        let is_fault = |it: &&Finding| match it.variable {
            None if it.rule == Rule::UndefinedKey => it.severity > Severity::Note,
            _ => self.evidence[*at].judge(it, variation) == Judgement::Fault,
        };
        let mut shown: Vec<Finding> = trial.findings_at(wanted.0).filter(is_same).filter(is_fault).cloned().collect();
        shown.retain(|finding| !follows_a_failure(&trial.report, finding));
        // The settings that were left out may be there to meet an assertion.
        let needs_settings = variation.settings != finding.settings && !trial.refusals.is_empty();
        if shown.is_empty() || needs_settings || !self.is_valid(db, *at, trial, self.is_misspelt(finding)) {
            return Vec::new();
        }
        if variation.narrowing.is_some() {
            // One warning shows a cause, with all that its line lacks for that cause.
            let first = shown.swap_remove(0);
            let line = |it: &Finding| (it.span.file, fs::position(db, it.span.shown()).0);
            let is_beside = |it: &&Finding| {
                (&it.task, &it.cause) == (&first.task, &first.cause)
                    && it.span != first.span
                    && line(it) == line(&first)
            };
            let others = Vec::from_iter(trial.report.findings.iter().filter(is_beside).filter(is_fault).cloned());
            shown = [first].into_iter().chain(others).map(|it| Finding { severity: Severity::Warning, ..it }).collect();
        }
        shown
    }

    /// Whether the project's assertions allow a trial. One that fails without its variation too says nothing about it,
    /// unless it refuses the groups of an inventory that we chose: what follows then takes other groups for granted.
    fn is_valid(&self, db: &Database, at: usize, trial: &Trial, is_misspelt: bool) -> bool {
        let start = &self.explored.starts[at];
        let Start { invocation, origin } = &self.starts[start.index];
        if *origin != Origin::Declared && !is_misspelt && trial.refuses_the_groups {
            return false;
        }
        let plain = || start.plain.clone().unwrap_or_else(|| self.explored.budget.analyze(db, invocation));
        trial.refusals.is_empty() || trial.refusals.is_subset(&failing(&plain()))
    }

    /// Nothing says that the groups of stand-ins have different hosts. So a read that passes when they have the same ones
    /// is no fault. Returns those among the findings.
    fn doubts<'c>(
        &self,
        db: &Database,
        shown: impl Iterator<Item = (&'c Candidate<'c>, &'c Finding)>,
    ) -> FxHashSet<Key> {
        let mut asked = IndexMap::<Invocation, Vec<&Finding>>::new();
        for (Candidate { at, variation, .. }, finding) in shown.filter(|(_, it)| !self.is_misspelt(it)) {
            let Trial { invocation, .. } = &self.trials[&(*at, variation.clone())];
            if let Some(together) = stand_ins::together(invocation).filter(|_| may_hang_on_groups(invocation, finding))
            {
                asked.entry(together).or_default().push(finding);
            }
        }
        let (asked, budget) = (Vec::from_iter(asked), self.explored.budget);
        let passing = in_parallel(db, &asked, |db, (together, findings)| {
            let report = budget.analyze(db, together);
            let is_reached = |finding: &Finding| report.reads.iter().any(|read| read.span.contains(finding.span));
            let passes = |it: &&&Finding| is_reached(it) && !report.findings.iter().any(|other| key(other) == key(it));
            Vec::from_iter(findings.iter().filter(passes).map(|finding| key(finding)))
        });
        passing.into_iter().flatten().collect()
    }

    fn report(&mut self, Candidate { at, variation, .. }: &Candidate, shown: Vec<Finding>) {
        let (start, trial) = (self.explored.starts[*at].index, &self.trials[&(*at, variation.clone())]);
        if self.reported.insert(key(&shown[0])) {
            let witness = self.witnesses.entry((start, variation.clone())).or_insert_with(|| Witness {
                start,
                variation: variation.clone(),
                invocation: trial.invocation.clone(),
                report: trial.report.clone(),
                findings: Vec::new(),
            });
            witness.findings.extend(shown);
        }
    }
}

/// An ordinary run, with what each of its candidates asks of it.
struct Trial {
    invocation: Invocation,
    report: Arc<Report>,
    /// The positions of its findings, by their place.
    places: FxHashMap<Span, Vec<usize>>,
    /// The assertions that are certain to fail in it, and not in the open run.
    refusals: FxHashSet<Span>,
    /// An assertion that counts the hosts of a group is certain to fail.
    refuses_the_groups: bool,
}

impl Trial {
    fn new(db: &Database, report: Arc<Report>, invocation: Invocation, open: &Report) -> Trial {
        let mut places = FxHashMap::<Span, Vec<usize>>::default();
        report.findings.iter().enumerate().for_each(|(at, it)| places.entry(it.span).or_default().push(at));
        let counts_hosts = |span: &Span| {
            let text = fs::snippet(db, *span);
            text.contains("groups") && (text.contains("length") || text.contains("count"))
        };
        let own = failing(&report);
        Trial {
            invocation,
            report,
            places,
            refusals: &own - &failing(open),
            refuses_the_groups: own.iter().any(counts_hosts),
        }
    }

    fn findings_at(&self, span: Span) -> impl Iterator<Item = &Finding> {
        self.places.get(&span).into_iter().flatten().map(|&at| &self.report.findings[at])
    }
}

/// The assertions that are certain to fail.
fn failing(report: &Report) -> FxHashSet<Span> {
    report.findings.iter().filter(|it| it.rule == Rule::FailingAssertion).map(|it| it.span).collect()
}

/// What fails for the stand-ins of every set, without a look at another host, would fail for a host in all of them too.
fn may_hang_on_groups(invocation: &Invocation, finding: &Finding) -> bool {
    let mut sets = invocation.inventories.iter().filter_map(|source| inventory::stand_in_sets(source)).flatten();
    let fails_in = |set: &str| finding.hosts.iter().any(|host| host.starts_with(&inventory::stand_in_prefix(set)));
    matches!(finding.rule, Rule::UndefinedHostvar | Rule::UndefinedFact | Rule::UndefinedGroup | Rule::ColdFactCache)
        || !sets.all(fails_in)
}

/// Whether it reads the result of a task that itself lacks a variable. That failure is the cause, and is rescued or ignored.
fn follows_a_failure(report: &Report, finding: &Finding) -> bool {
    let registers =
        |other: &Finding| other.task.iter().any(|task| finding.trace.iter().any(|step| task.span.contains(step.span)));
    let mut lacks = report.findings.iter().filter(|it| it.rule == Rule::UndefinedVariable && it.task != finding.task);
    finding.rule == Rule::UndefinedKey && lacks.any(registers)
}

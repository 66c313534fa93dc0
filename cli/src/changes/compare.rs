//! The one comparison of two analyses.
//!
//! `check` reports each cause once, and has a budget, so a finding may be missing from one side's report and yet be
//! there. A finding is therefore new only if its witness, run on the other side, does not give it.

use std::sync::Arc;

use playproof_analyzer::{
    analyze,
    invocation::Invocation,
    questions::{
        check::{Checked, Start, Witness},
        in_parallel,
    },
    report::{Finding, Report, Severity},
};
use playproof_graph::{Name, Span, db::Database, fs};
use rustc_hash::{FxHashMap, FxHashSet};

use super::moves::{Line, Moves, line};
use crate::triage::{Key, key};

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub db: &'a Database,
    pub starts: &'a [Start],
    pub checked: &'a Checked,
    /// To the other side.
    pub moves: &'a Moves,
    /// The only files in which the sides differ, if a run that uses none of them is the same on both.
    pub edited: Option<&'a FxHashSet<Name>>,
}

/// A finding, in the terms in which the other side can know it.
struct Placed<'a> {
    finding: &'a Finding,
    severity: Severity,
    text: String,
    line: Line,
    /// The same line on the other side.
    moved: Option<Line>,
    task: Option<(Line, Option<Line>)>,
}

impl<'a> Side<'a> {
    /// The findings that this side has, and the other has not.
    pub fn beyond(self, other: Side) -> Vec<&'a Finding> {
        let (own, theirs) = (self.reported(), other.reported());
        let twins = self.counterparts(own.iter().map(|it| it.0), other, theirs.iter().map(|it| it.0));
        let length =
            |witness: &Witness| witness.variation.settings.len() + usize::from(witness.variation.narrowing.is_some());
        let (mut new, mut doubted) = (Vec::new(), Vec::new());
        for ((finding, witness), twin) in own.into_iter().zip(twins) {
            match (witness, twin.map(|twin| theirs[twin].1)) {
                (None, twin) => new.extend(twin.is_none().then_some(finding)),
                // It takes no less to bring it about than it did, though a switch or a host may have another name.
                (Some(witness), Some(Some(known))) if length(known) <= length(witness) => {}
                (Some(witness), _)
                    if self.is_untouched(witness) || self.is_in_both_open_runs(finding, witness, other) => {}
                (Some(witness), twin) => doubted.push((finding, witness, twin.is_none())),
            }
        }
        let by_witness = Vec::from_iter(doubted.chunk_by(|a, b| std::ptr::eq(a.1, b.1)));
        let commands = Vec::from_iter(by_witness.iter().map(|findings| other.adapted(&findings[0].1.invocation)));
        // The database remembers these runs for the loop below.
        in_parallel(other.db, &commands, analyze);
        for findings in by_witness {
            let shown = self.shown_only_here(findings[0].1, other);
            let is_new = |(finding, _, is_alone): &&(&Finding, _, bool)| {
                shown.as_ref().map_or(*is_alone, |keys| keys.contains(&key(finding)))
            };
            new.extend(findings.iter().filter(is_new).map(|(finding, ..)| *finding));
        }
        new
    }

    fn is_untouched(self, witness: &Witness) -> bool {
        let mut used = witness.report.files.iter().map(|path| fs::canonical(self.db, path));
        self.edited.is_some_and(|edited| !witness.report.aborted && used.all(|file| !edited.contains(&file)))
    }

    /// Whether the open runs of both sides have the finding, on the same hosts and under the same settings and conditions.
    fn is_in_both_open_runs(self, finding: &Finding, Witness { start, variation, .. }: &Witness, other: Side) -> bool {
        let (Some(own), Some(theirs)) = (self.open_run(&self.starts[*start]), other.open_run(&self.starts[*start]))
        else {
            return false;
        };
        let is_its_source = |it: &&Finding| key(it) == key(finding) && it.settings == variation.settings;
        let Some(source) = own.findings.iter().find(is_its_source) else { return false };
        let alike = Vec::from_iter(theirs.findings.iter().filter(|it| {
            (&it.settings, &it.hosts, &it.condition) == (&source.settings, &source.hosts, &source.condition)
        }));
        variation.narrowing.is_none()
            && variation.stand_ins.is_empty()
            && self.counterparts([source], other, alike)[0].is_some()
    }

    /// This side's open run of a start of either side.
    pub fn open_run(self, Start { invocation, .. }: &Start) -> Option<&'a Report> {
        let is_it = |own: &Invocation| {
            (&own.cwd, &own.playbooks, &own.inventories)
                == (&invocation.cwd, &invocation.playbooks, &invocation.inventories)
        };
        self.checked
            .explored
            .iter()
            .find(|(start, _)| is_it(&self.starts[*start].invocation))
            .map(|(_, report)| &**report)
    }

    /// The findings of a witness's run that the other side does not have under the same command line. `None` if it
    /// cannot be run there.
    pub fn shown_only_here(self, witness: &Witness, other: Side) -> Option<FxHashSet<Key>> {
        let (own, theirs) = (&witness.report.findings, other.run(&witness.invocation)?);
        let twins = self.counterparts(own, other, &theirs.findings);
        Some(own.iter().zip(twins).filter(|(_, twin)| twin.is_none()).map(|(finding, _)| key(finding)).collect())
    }

    /// Runs a command line of the other side.
    pub fn run(self, invocation: &Invocation) -> Option<Arc<Report>> {
        let report = analyze(self.db, &self.adapted(invocation));
        (!report.aborted).then_some(report)
    }

    /// With the versions that this side has.
    fn adapted(self, invocation: &Invocation) -> Invocation {
        let mut starts = self.starts.iter().map(|start| &start.invocation);
        let first = starts.clone().next().unwrap_or(invocation);
        let own =
            starts.find(|it| (&it.cwd, &it.playbooks) == (&invocation.cwd, &invocation.playbooks)).unwrap_or(first);
        Invocation { ansible: own.ansible, jinja: own.jinja, ..invocation.clone() }
    }

    fn reported(self) -> Vec<(&'a Finding, Option<&'a Witness>)> {
        let witnessed =
            self.checked.witnesses.iter().flat_map(|it| it.findings.iter().map(move |found| (found, Some(it))));
        witnessed.chain(self.checked.static_findings.iter().map(|finding| (finding, None))).collect()
    }

    /// For each of the `own` findings, the position of the same one among `theirs`, if it is no less severe there.
    fn counterparts<'f>(
        self,
        own: impl IntoIterator<Item = &'f Finding>,
        other: Side,
        theirs: impl IntoIterator<Item = &'f Finding>,
    ) -> Vec<Option<usize>> {
        let (own, mut theirs) = (self.placed(own), other.placed(theirs));
        // A note that repeats an error becomes one when that is mended, yet nothing is new.
        let errors = theirs.iter().filter(|it| it.severity == Severity::Error);
        let fatal: FxHashSet<&str> = errors.map(|it| &*it.finding.cause).collect();
        for repeat in theirs.iter_mut().filter(|it| it.severity == Severity::Note && fatal.contains(&*it.finding.cause))
        {
            repeat.severity = Severity::Error;
        }
        let mut alike = FxHashMap::<_, Vec<usize>>::default();
        // One that has stayed is sought at its line, and one that has moved at any.
        for (at, it) in theirs.iter().enumerate() {
            [Some(it.line), None].into_iter().for_each(|line| alike.entry((it.subject(), line)).or_default().push(at));
        }
        // Each of their places stands for one of ours, so that a copy of a faulty line is new.
        let mut taken = FxHashMap::<Span, Span>::default();
        let mut found = vec![None; own.len()];
        for has_stayed in [true, false] {
            let is_same = if has_stayed { Placed::has_stayed } else { Placed::has_moved };
            for (ours, found) in own.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
                let line = ours.moved.filter(|_| has_stayed);
                *found = alike.get(&(ours.subject(), line)).into_iter().flatten().copied().find(|&at| {
                    let it = &theirs[at];
                    let is_free = taken.get(&it.finding.span).is_none_or(|by| *by == ours.finding.span);
                    is_free && it.severity >= ours.severity && ours.is_in_task_of(it) && is_same(ours, it)
                });
                taken.extend(found.map(|at| (theirs[at].finding.span, ours.finding.span)));
            }
        }
        found
    }

    fn placed<'f>(self, findings: impl IntoIterator<Item = &'f Finding>) -> Vec<Placed<'f>> {
        let both = |span| (line(self.db, span), self.moves.follow(line(self.db, span)));
        let place = |finding: &'f Finding| {
            let (line, moved) = both(finding.span);
            let text = match finding.span.in_file() {
                true => fs::snippet(self.db, finding.span).split_whitespace().collect(),
                false => finding.cause.clone(),
            };
            let task = finding.task.as_ref().map(|task| both(task.span));
            Placed { finding, severity: finding.severity, text, line, moved, task }
        };
        findings.into_iter().map(place).collect()
    }
}

impl<'a> Placed<'a> {
    fn subject(&self) -> (&'static str, Option<&'a str>) {
        (self.finding.rule.name(), self.finding.variable.as_deref())
    }

    fn has_stayed(&self, other: &Placed) -> bool {
        self.moved == Some(other.line) && self.text == other.text
    }

    /// It was cut and pasted, or edited and left as faulty as it was.
    fn has_moved(&self, other: &Placed) -> bool {
        match (self.moved, other.moved) {
            (Some(_), Some(_)) => false,
            (None, None) if self.is_named_as(other) => true,
            _ => self.text == other.text,
        }
    }

    fn is_in_task_of(&self, other: &Placed) -> bool {
        match (self.task, other.task) {
            (Some((_, Some(moved))), Some((line, Some(_)))) => moved == line || self.is_named_as(other),
            // The first line of one is changed.
            (Some((_, ours)), Some((_, theirs))) => ours == theirs || self.task_name() == other.task_name(),
            // A finding that needs no run does not always know its task.
            _ => true,
        }
    }

    fn is_named_as(&self, other: &Placed) -> bool {
        !self.task_name().is_empty() && self.task_name() == other.task_name()
    }

    fn task_name(&self) -> &str {
        self.finding.task.as_ref().map_or("", |task| &task.name)
    }
}

//! `check --upgrade-from`: what works on an older Ansible, and fails on the target.
//!
//! A run goes no further where a conditional fails, or where the project refuses the version. So that one pass lists
//! what lies behind those, they are mended in memory and the project is checked again.

use std::sync::Arc;

use indexmap::IndexMap;
use playproof_analyzer::{
    analyze,
    invocation::Invocation,
    questions::check::{
        Checked, Extent, Repository, Variation, Witness, check,
        porting::{Change, Outdated, Porting, Rewrite},
    },
    report::{Finding, Report, Rule, Severity},
};
use playproof_graph::{Problem, Span, Version, db::Database, fs};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{compare::Side, moves::Moves};
use crate::{
    Workspace,
    args::RunArgs,
    discovery::Plan,
    patch::{self, Patch, Texts},
    problems::refusal,
    triage::{Base, Key, Outcome, key},
};

/// How many conditionals, one behind the other, are mended.
pub(super) const MOST_ROUNDS: usize = 8;
/// The first Ansible that warns of any deprecation that is noted.
const FIRST_TO_WARN: Version = Version(2, 19);

/// The arguments with the version to upgrade to: the one given, else the project's if that is later, else the newest.
pub fn target(db: &Database, workspace: &Workspace, args: &RunArgs, from: Version) -> Result<RunArgs, Problem> {
    let own = || Plan::new(db, workspace, args).ok()?.runs.first().map(|(run, _)| run.invocation.ansible);
    let target = args.ansible_version.or_else(|| own().filter(|own| *own > from)).unwrap_or(Version::NEWEST_ANSIBLE);
    if target <= from {
        let problem = refusal(format!("there is no upgrade from Ansible {from} to {target}"));
        return Err(problem.with_help("--upgrade-from takes the older version, and --ansible-version the later one"));
    }
    Ok(RunArgs { ansible_version: Some(target), ..args.clone() })
}

/// `args` are those of [`target`].
pub fn upgrade(db: &Database, workspace: &Workspace, args: &RunArgs, from: Version) -> Result<Outcome, Problem> {
    let (plan, target) = (Plan::new(db, workspace, args)?, args.ansible_version.unwrap_or(Version::NEWEST_ANSIBLE));
    let mut old = Plan::new(db, workspace, &RunArgs { ansible_version: Some(from), ..args.clone() })?.repository;
    old.extent = Extent::Brief;
    let (repository, mut checked, refusals) = check_past_refusals(db, &plan.repository);
    old.starts
        .iter_mut()
        .zip(&repository.starts)
        .for_each(|(old, new)| old.invocation.version_guessed = new.invocation.version_guessed);
    let porting = porting(db, &repository);
    add_hidden(db, &repository, &porting, &mut checked, from);

    let (old_checked, moves) = (check(db, &old), &Moves::default());
    let before = Side { db, starts: &old.starts, checked: &old_checked, moves, edited: None };
    let after = Side { db, starts: &repository.starts, checked: &checked, moves, edited: None };
    let mut new: FxHashSet<Key> = after.beyond(before).into_iter().map(key).collect();
    let applies = |Outdated { change, .. }: &Outdated| match change.is_announced() {
        true => target >= FIRST_TO_WARN,
        false => from < change.release() && change.release() <= target,
    };
    let written = outdated(&porting, &checked).into_iter().filter(applies);
    let mut written = IndexMap::<_, _>::from_iter(written.map(|it| ((it.finding.rule, it.finding.span), it)));
    let mut changes = FxHashMap::default();
    for witness in &mut checked.witnesses {
        for finding in witness.findings.iter_mut().filter(|finding| new.contains(&key(finding))) {
            let change = match written.get(&(finding.rule, finding.span)) {
                Some(Outdated { change, rewrite, .. }) => describe(finding, *change, rewrite.as_ref()),
                None => name_change(db, &porting, &witness.invocation, finding, from),
            };
            changes.insert(finding.span, change);
        }
    }
    new.iter().for_each(|(rule, span, ..)| _ = written.shift_remove(&(*rule, *span)));
    for Outdated { mut finding, change, rewrite } in written.into_values() {
        let words = describe(&mut finding, change, rewrite.as_ref());
        changes.entry(finding.span).or_insert(words);
        new.insert(key(&finding));
        checked.static_findings.push(finding);
    }
    for refusal in refusals {
        new.extend(refusal.findings.iter().map(key));
        changes.extend(refusal.findings.iter().map(|it| (it.span, format!("the project refuses Ansible {target}"))));
        checked.add(refusal);
    }

    let mut outcome = Outcome::of_check(db, workspace, &plan, checked);
    // Reports group findings by their cause, and the fingerprints are settled by now.
    for finding in outcome.findings.iter_mut().map(|reported| &mut reported.finding) {
        finding.cause = changes.get(&finding.span).unwrap_or(&finding.cause).clone();
    }
    outcome.keep_new(Base::Ansible(from), &new).changes = changes;
    Ok(outcome)
}

pub(super) fn porting<'a>(db: &'a Database, repository: &Repository) -> Porting<'a> {
    let invocations: Vec<&Invocation> = repository.starts.iter().map(|start| &start.invocation).collect();
    // A collection's action may render a template, of which the graph knows nothing.
    let templates = if repository.only_included { &[][..] } else { &repository.files.templates };
    Porting::new(db, &invocations, &repository.files.variables, templates)
}

pub(super) fn outdated(porting: &Porting, checked: &Checked) -> Vec<Outdated> {
    porting.outdated(&checked.reads.iter().map(|read| (read.span.file, read.span.start)).collect())
}

/// Where the project's own assertion refuses the target, it is taken to be met. Returns the repository as it was then
/// checked, what that found, and the runs that show those assertions.
pub(super) fn check_past_refusals(db: &Database, repository: &Repository) -> (Repository, Checked, Vec<Witness>) {
    let (mut repository, checked) = (repository.clone(), check(db, repository));
    let (mut refusals, mut seen) = (Vec::new(), FxHashSet::default());
    for (start, report) in &checked.explored {
        let is_refusal = |it: &&Finding| {
            it.rule == Rule::FailingAssertion
                && it.task.iter().any(|it| fs::snippet(db, it.span).contains("ansible_version"))
        };
        let mut findings: Vec<Finding> = report.findings.iter().filter(is_refusal).cloned().collect();
        let invocation = &mut repository.starts[*start].invocation;
        if !findings.is_empty() {
            findings.retain(|finding| seen.insert(finding.span));
            let (variation, report) = (Variation::default(), report.clone());
            refusals.push(Witness { start: *start, variation, invocation: invocation.clone(), report, findings });
            invocation.version_guessed = true;
        }
    }
    let checked = if refusals.is_empty() { checked } else { check(db, &repository) };
    (repository, checked, refusals)
}

/// Adds what runs come to once the conditionals that fail are mended.
fn add_hidden(db: &Database, repository: &Repository, porting: &Porting, checked: &mut Checked, from: Version) {
    let mut known: FxHashSet<Key> = checked.witnesses.iter().flat_map(|it| &it.findings).map(key).collect();
    let (mut rewrites, mut tried) = (Vec::new(), FxHashSet::default());
    for _ in 0..MOST_ROUNDS {
        let before = rewrites.len();
        let untried = checked
            .witnesses
            .iter()
            .flat_map(|it| &it.findings)
            .filter(|it| it.rule == Rule::InvalidConditional && tried.insert(it.span));
        rewrites.extend(untried.filter_map(|finding| porting.rewrite(finding, from)));
        if rewrites.len() == before {
            return;
        }
        let mut patch = Patch::default();
        rewrites.iter().for_each(|rewrite| _ = patch.add(db, rewrite));
        let mended = check(&patch::database(&patch.apply(db, &Texts::new())), repository);
        let reached: FxHashSet<_> =
            mended.reads.iter().map(|read| patch.before(read.span)).map(|it| (it.file, it.start)).collect();
        checked.unreached.retain(|read| !reached.contains(&(read.span.file, read.span.start)));
        for witness in mended.witnesses {
            let restore = |findings: &[Finding]| {
                Vec::from_iter(findings.iter().map(|it| restored(it, |span| patch.before(span))))
            };
            let mut findings = restore(&witness.findings);
            findings.retain(|finding| finding.severity > Severity::Note && known.insert(key(finding)));
            if !findings.is_empty() {
                let report = Report {
                    findings: restore(&witness.report.findings),
                    reads: Vec::new(),
                    ..Report::clone(&witness.report)
                };
                checked.add(Witness { findings, report: Arc::new(report), ..witness });
            }
        }
    }
}

fn restored(finding: &Finding, before: impl Fn(Span) -> Span) -> Finding {
    let mut finding = Finding { span: before(finding.span), ..finding.clone() };
    finding.task.iter_mut().for_each(|task| task.span = before(task.span));
    finding.trace.iter_mut().for_each(|step| step.span = before(step.span));
    finding
}

/// Says which change in Ansible brings a finding about, and makes the repair for that its help.
fn name_change(db: &Database, porting: &Porting, run: &Invocation, finding: &mut Finding, from: Version) -> String {
    let first_release = || {
        let releases: Vec<Version> = (from.1 + 1..run.ansible.1).map(|minor| Version(from.0, minor)).collect();
        let passes = |&ansible: &Version| {
            analyze(db, &Invocation { ansible, ..run.clone() }).findings.iter().all(|it| key(it) != key(finding))
        };
        // No run shows what lies behind a failing conditional.
        (!passes(&run.ansible)).then(|| releases.get(releases.partition_point(passes)).copied().unwrap_or(run.ansible))
    };
    let rewrite = porting.rewrite(finding, from);
    match porting.change_behind(finding, first_release) {
        Ok(change) => describe(finding, change, rewrite.as_ref()),
        Err(release) => {
            offer_fix(finding, rewrite.as_ref());
            let release = release.unwrap_or(run.ansible);
            format!("Ansible {release}: {}", finding.message.replace(&format!("from Ansible {release}, "), ""))
        }
    }
}

/// Gives a finding the repair for a change, and returns the words for that change.
fn describe(finding: &mut Finding, change: Change, rewrite: Option<&Rewrite>) -> String {
    finding.help = change.repair().map(str::to_owned).or(finding.help.take());
    offer_fix(finding, rewrite);
    format!("Ansible {}: {}", change.release(), change.words())
}

fn offer_fix(finding: &mut Finding, rewrite: Option<&Rewrite>) {
    if rewrite.is_some_and(|rewrite| rewrite.keeps_meaning) {
        finding.help.iter_mut().for_each(|help| help.push_str("; `--fix` does it"));
    }
}

//! `check --since`: what the working tree breaks that a revision did not.

use std::{path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use playproof_analyzer::{
    questions::{
        check::{Changes, Checked, Extent, Repository, SMALL_EFFORT, check},
        usage::Usage,
    },
    report::{Finding, NotChecked, Severity, TraceStep},
};
use playproof_graph::{Name, Problem, Span, db::Database, fs};
use rustc_hash::FxHashSet;

use super::{
    compare::Side,
    inputs,
    moves::{Diff, Hunk, Renaming, has_word, line},
    revision::Revision,
};
use crate::{
    Workspace,
    args::RunArgs,
    discovery::Plan,
    sources::relative,
    triage::{Base, Outcome, key},
};

/// How closely a hunk is tied to a finding, from the closest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    RemovesDefinition,
    InTask,
    RemovesName,
    AddsName,
    InRelatedFile,
}

pub fn since(db: &Database, workspace: &Workspace, args: &RunArgs, name: &str) -> Result<Outcome, Problem> {
    let Revision { id, differences, files } = Revision::read(&workspace.cwd, name, &given_paths(workspace, args))?;
    let (old_db, plan) = (&Database::formerly(differences), Plan::new(db, workspace, args)?);
    let mut checked = check(db, &plan.repository);
    let old_workspace = workspace.open(old_db).unwrap_or_else(|_| workspace.clone());
    // What could not even be found at the revision had no findings there.
    let old = Plan::new(old_db, &old_workspace, args).map_or_else(|_| Repository::default(), |plan| plan.repository);
    let old = Repository { extent: extent(&checked, &files), ..old };
    let (mut old_checked, diff) = (check(old_db, &old), Diff::new(old_db, db, &files));
    // The unused variables are compared too. The outcome adds them by itself.
    let without_unused = checked.static_findings.len();
    checked.static_findings.extend(Usage::of(db, &plan.repository).unused(db));
    if !old.starts.is_empty() {
        old_checked.static_findings.extend(Usage::of(old_db, &old).unused(old_db));
    }
    let edited = edited_tasks(&plan.repository, &files);
    let edited = edited.as_ref();
    let before = Side { db: old_db, starts: &old.starts, checked: &old_checked, moves: &diff.forward, edited };
    let after = Side { db, starts: &plan.repository.starts, checked: &checked, moves: &diff.backward, edited };
    let added = inputs::added(before, after, &diff);
    let new: FxHashSet<_> =
        after.beyond(before).into_iter().chain(added.iter().flat_map(|it| &it.findings)).map(key).collect();
    let mended = before.beyond(after).into_iter().filter(|finding| finding.severity > Severity::Note);
    let mended = FxHashSet::from_iter(mended.map(|finding| finding.span)).len();
    checked.static_findings.truncate(without_unused);
    // That a flag was broken in other ways before does not make a new way a note.
    let narrowed = checked.witnesses.iter_mut().filter(|witness| witness.variation.narrowing.is_some());
    for finding in narrowed.flat_map(|witness| &mut witness.findings).filter(|finding| new.contains(&key(finding))) {
        finding.severity = finding.severity.max(Severity::Warning);
    }
    for witness in added {
        checked.add(witness);
    }
    name_unreached(db, &diff, &mut checked);

    let mut outcome = Outcome::of_check(db, workspace, &plan, checked);
    outcome.keep_new(Base::Revision(id), &new).mended = mended;
    let causes = outcome
        .findings
        .iter_mut()
        .filter_map(|it| Some((it.finding.span, blame(db, workspace, &diff, &mut it.finding)?)));
    let causes: Vec<_> = causes.collect();
    outcome.comparison.iter_mut().for_each(|comparison| comparison.changed_lines.extend(causes.iter().copied()));
    Ok(outcome)
}

/// How much of the revision is explored. That only tells what was mended, and saves some runs: what is new is settled by
/// its own witness.
fn extent(checked: &Checked, files: &[Renaming]) -> Extent {
    if checked.effort < SMALL_EFFORT {
        return Extent::Brief;
    }
    let files = files.iter().filter_map(|file| file.before).collect();
    Extent::Changes(Changes { files, shared: checked.seen.clone() })
}

/// The changed files, if all of them but manuals are playbooks, tasks or templates that were edited in place. A run that
/// uses none of them is then the same on both sides.
fn edited_tasks(Repository { files, .. }: &Repository, changed: &[Renaming]) -> Option<FxHashSet<Name>> {
    let is_listed = |name: &Name| {
        [&files.playbooks, &files.tasks, &files.templates]
            .into_iter()
            .flatten()
            .any(|path| path.as_os_str() == name.as_str())
    };
    let edited = |file: &Renaming| file.after.filter(|name| file.before == file.after && is_listed(name));
    changed.iter().filter(|file| !file.is_manual()).map(edited).collect()
}

/// The files that the command line names, which its user may keep out of git.
fn given_paths(workspace: &Workspace, args: &RunArgs) -> Vec<PathBuf> {
    let files = args.extra_vars.iter().filter_map(|vars| vars.strip_prefix('@'));
    let named = args.inventories.iter().map(String::as_str).chain(files).map(PathBuf::from);
    let dir = workspace.cwd.join(args.workdir.clone().unwrap_or_default());
    named.chain(args.password_files().map(PathBuf::from)).map(|path| fs::normalize(&dir.join(path))).collect()
}

/// A changed read that no run reaches is a blind spot, since the report would otherwise pass for a proof of it.
fn name_unreached(db: &Database, diff: &Diff, checked: &mut Checked) {
    let mut files = IndexMap::<Name, Vec<Span>>::new();
    for read in checked.unreached.iter().filter(|read| diff.backward.follow(line(db, read.span)).is_none()) {
        files.entry(read.span.file).or_default().push(read.span);
    }
    let Some((_, report)) = checked.explored.first_mut() else { return };
    for reads in files.values().flat_map(|reads| reads.chunk_by(|a, b| line(db, *a) == line(db, *b))) {
        let names =
            indexmap::IndexSet::<String>::from_iter(reads.iter().map(|read| format!("`{}`", fs::snippet(db, *read))));
        Arc::make_mut(report).not_checked.push(NotChecked {
            span: reads[0],
            cause: None,
            what: format!("a changed line that no run reaches, which reads {}", Vec::from_iter(names).join(", ")),
            help: "`--show unreached` gives the reason".to_owned(),
            names: Vec::new(),
            hides_tasks: false,
            follows_a_fault: false,
        });
    }
}

/// Adds to the trace of a finding on an unchanged line the change that most likely causes it, and returns its place.
fn blame(db: &Database, workspace: &Workspace, diff: &Diff, finding: &mut Finding) -> Option<Span> {
    if !finding.span.in_file() {
        return None;
    }
    diff.backward.follow(line(db, finding.span))?;
    let hunks: Vec<&Hunk> = diff.hunks.iter().filter(|hunk| !hunk.file.is_manual()).collect();
    let closest = hunks.iter().filter_map(|hunk| Some((tie(hunk, finding)?, *hunk))).min_by(|a, b| a.0.cmp(&b.0));
    let (tie, hunk) = match (closest, &hunks[..]) {
        (Some((tie, hunk)), _) => (Some(tie), hunk),
        (None, [only]) => (None, *only),
        (None, _) => return None,
    };
    let name = finding.variable.as_deref().unwrap_or_default();
    let message = match (hunk.place, tie) {
        (None, _) => format!("the change deletes {}", relative(hunk.file.before?.as_str().as_ref(), &workspace.cwd)),
        (_, Some(Tie::RemovesDefinition | Tie::RemovesName)) => format!("the change removes `{name}` here"),
        _ => "changed here".to_owned(),
    };
    finding.trace.push(TraceStep { span: hunk.place.unwrap_or_default(), message });
    hunk.place
}

fn tie(hunk: &Hunk, finding: &Finding) -> Option<Tie> {
    let name = finding.variable.as_deref().unwrap_or("\0");
    let mentions = |text: &str| has_word(text, name);
    let defines = |text: &str| {
        let is_key = |line: &str| line.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with([':', '=']));
        text.lines().any(|line| is_key(line) || (line.starts_with("register:") && mentions(line)))
    };
    let related = || finding.trace.iter().map(|step| step.span).chain(finding.task.as_ref().map(|task| task.span));
    let is_in =
        |span: Span| hunk.place.is_some_and(|at| at.file == span.file && at.start <= span.end && span.start <= at.end);
    match () {
        _ if defines(&hunk.removed) => Some(Tie::RemovesDefinition),
        _ if related().any(is_in) => Some(Tie::InTask),
        _ if mentions(&hunk.removed) && !mentions(&hunk.added) => Some(Tie::RemovesName),
        _ if mentions(&hunk.added) => Some(Tie::AddsName),
        _ if related().any(|span| Some(span.file) == hunk.file.after) => Some(Tie::InRelatedFile),
        _ => None,
    }
}

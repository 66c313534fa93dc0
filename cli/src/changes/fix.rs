//! `check --fix`: the rewrites that keep the meaning. It writes nothing.
//!
//! It goes in rounds, since a mended conditional lets runs come to more. Each round is checked again in memory, and a
//! rewrite is taken back if its line then has an error or a warning that it did not have.

use playproof_analyzer::{
    questions::check::porting::Rewrite,
    report::{Rule, Severity},
};
use playproof_graph::{Problem, Span, Version, db::Database, fs};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    moves::{Line, line},
    upgrade::{MOST_ROUNDS, check_past_refusals, outdated, porting},
};
use crate::{
    Workspace,
    args::RunArgs,
    discovery::Plan,
    patch::{self, Patch, Texts},
    triage::{Outcome, key},
};

/// The first Ansible with `ansible_facts`.
const OLDEST_TARGET: Version = Version(2, 5);

#[derive(Default)]
pub struct Fixes {
    pub texts: Texts,
    /// Where each rewrite is. No rewrite adds or removes a line.
    pub lines: Vec<Line>,
}

struct Round {
    db: Database,
    rewrites: Vec<(Line, Rewrite)>,
    alarms: FxHashSet<(Rule, Line)>,
}

/// `from` is the Ansible whose meaning is kept. `db` is left with the files as they were read.
pub fn find(db: &Database, workspace: &Workspace, args: &RunArgs, from: Version) -> Result<Fixes, Problem> {
    let (mut fixes, mut refused) = (Fixes::default(), FxHashSet::default());
    let mut now = Round::new(db.clone(), workspace, args, from)?;
    for _ in 0..2 * MOST_ROUNDS {
        let mut patch = Patch::default();
        let rewrites = now.rewrites.iter().filter(|(at, rewrite)| !refused.contains(at) && patch.add(&now.db, rewrite));
        let lines: Vec<Line> = rewrites.map(|(at, _)| *at).collect();
        if patch.is_empty() {
            break;
        }
        let texts = patch.apply(&now.db, &fixes.texts);
        let next = Round::new(patch::database(&texts), workspace, args, from)?;
        let new = || next.alarms.difference(&now.alarms);
        let is_broken =
            |at: &&Line| new().any(|(rule, line)| line == *at || (*rule == Rule::InvalidFile && line.0 == at.0));
        let broken: Vec<Line> = lines.iter().filter(is_broken).copied().collect();
        if broken.is_empty() {
            fixes.lines.extend(lines);
            (fixes.texts, now) = (texts, next);
        }
        refused.extend(broken);
    }
    Ok(fixes)
}

impl Round {
    fn new(db: Database, workspace: &Workspace, args: &RunArgs, from: Version) -> Result<Round, Problem> {
        let plan = Plan::new(&db, workspace, args)?;
        let (repository, mut checked, _) = check_past_refusals(&db, &plan.repository);
        let (porting, mut offered) = (porting(&db, &repository), FxHashMap::default());
        if repository.starts.iter().all(|start| start.invocation.ansible >= OLDEST_TARGET) {
            for found in outdated(&porting, &checked) {
                offered.extend(found.rewrite.map(|rewrite| (key(&found.finding), rewrite)));
                checked.static_findings.push(found.finding);
            }
        }
        let named: FxHashSet<_> =
            checked.explored.iter().flat_map(|(_, report)| &report.files).map(|it| fs::canonical(&db, it)).collect();
        // What is installed from elsewhere, or is no part of the command line's playbooks, is not ours to edit.
        let is_own = |span: Span| {
            let files = &repository.files;
            let mut all =
                [&files.playbooks, &files.tasks, &files.templates, &files.variables, &files.others].into_iter();
            let is_listed = all.any(|paths| paths.iter().any(|path| path == span.path()))
                || files.roles.iter().any(|role| span.path().starts_with(role.join("meta")));
            let is_text = fs::text(&db, span.path()).is_ok_and(|text| !text.contains(char::REPLACEMENT_CHARACTER));
            is_listed && is_text && (!repository.only_included || named.contains(&span.file))
        };
        // What the user has suppressed, excluded or turned off stays as it is.
        let outcome = Outcome::of_check(&db, workspace, &plan, checked);
        let findings = || outcome.findings.iter().map(|reported| &reported.finding);
        let mut rewrites = indexmap::IndexMap::<Span, Rewrite>::new();
        for finding in findings().filter(|finding| is_own(finding.span)) {
            if let Some(rewrite) = offered.remove(&key(finding)).or_else(|| porting.rewrite(finding, from)) {
                // A conditional may hold other values in another task.
                rewrites.entry(finding.span).or_insert(rewrite.clone()).keeps_meaning &= rewrite.keeps_meaning;
            }
        }
        let rewrites =
            rewrites.into_iter().filter(|(_, it)| it.keeps_meaning).map(|(span, it)| (line(&db, span), it)).collect();
        let alarms =
            findings().filter(|it| it.severity > Severity::Note).map(|it| (it.rule, line(&db, it.span))).collect();
        drop(porting);
        Ok(Round { db, rewrites, alarms })
    }
}

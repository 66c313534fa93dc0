//! Whether each tag is safe under `--tags` and under `--skip-tags`.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use playproof_graph::{Name, db::Database};
use rustc_hash::FxHashSet;

use super::{Caused, Flag, Progress, Safety, Triage, Trial, Tried, Whole, in_parallel};
use crate::{
    invocation::Invocation,
    report::{Finding, Repair, Report},
};

/// Ansible gives these a meaning of its own.
const SPECIAL: [&str; 5] = ["all", "always", "never", "tagged", "untagged"];
/// The runs that may be spent on finding the tags to add to one list.
const MOST_REPAIR_RUNS: usize = 8;
/// A repair may always leave out this many tasks.
const FEW_TASKS: usize = 3;
/// With no more tags than this, each is tried when the findings give no hint.
const MOST_GUESSES: usize = 6;

#[derive(Debug)]
pub struct Tags {
    /// By name.
    pub rows: Vec<TagRow>,
    /// The tags that some run met, and Ansible's special ones.
    pub known: BTreeSet<Name>,
    /// The run without `--tags` and `--skip-tags`.
    pub whole: Arc<Report>,
}

#[derive(Debug)]
pub struct TagRow {
    pub tag: Name,
    /// `--tags` or `--skip-tags`.
    pub flag: Flag,
    pub caused: Caused,
    /// If it breaks: tags whose addition to the same flag makes it safe. Empty if none were found.
    pub safe_with: Vec<Name>,
}

/// Tries the tags that the command names, or else all. The error is the run without tags, if it cannot be analyzed.
pub fn tags(db: &Database, invocation: &Invocation, triage: Triage, progress: Progress) -> Result<Tags, Arc<Report>> {
    let untagged = Invocation {
        tags: Vec::new(),
        skip_tags: Vec::new(),
        finds_idle_tags: invocation.share_hosts,
        ..invocation.clone()
    };
    let whole = Whole::new(db, untagged, triage).analyzable()?;
    let row = |db: &Database, &(tag, flag): &(Name, Flag)| {
        let trial = whole.trial(db, flag, &[tag]);
        progress(Tried { flag, value: tag, safety: trial.caused.safety, of: 2 * whole.report.tags.len() });
        let search = TagSearch { db, whole: &whole, flag, accepts: Safety::Safe };
        let safe_with = trial.caused.safety.breaks().then(|| search.find(&[tag], &trial)).flatten().unwrap_or_default();
        (TagRow { tag, flag, caused: trial.caused, safe_with }, trial.report)
    };
    let named = |tags: &[String], flag| tags.iter().map(|tag| (Name::from(tag), flag)).collect::<Vec<_>>();
    let mut questions = [named(&invocation.tags, Flag::Tags), named(&invocation.skip_tags, Flag::SkipTags)].concat();
    let tries_all = questions.is_empty();
    let (mut rows, mut known) = (Vec::new(), BTreeSet::from(SPECIAL.map(Name::from)));
    let mut met = whole.report.tags.clone();
    // A tag can select an include that the whole run passes over, with more tags inside.
    while !met.is_empty() || !questions.is_empty() {
        let fresh = met.drain(..).filter(|tag| known.insert(*tag) && tries_all);
        questions.extend(fresh.flat_map(|tag| [(tag, Flag::Tags), (tag, Flag::SkipTags)]));
        for (row, report) in in_parallel(db, &std::mem::take(&mut questions), row) {
            rows.push(row);
            met.extend(&report.tags);
        }
    }
    rows.sort_by_key(|row| row.tag);
    Ok(Tags { rows, known, whole: whole.report })
}

/// Skipping more cures any run in the end. It is no repair once nothing is left, or over a tenth of a long run goes.
fn keeps_the_purpose(broken: &Trial, repaired: &Trial) -> bool {
    let (before, after) = (broken.report.tasks, repaired.report.tasks);
    !repaired.caused.is_idle && before.saturating_sub(after) <= FEW_TASKS.max(before / 10)
}

/// Looks for tags to add: under `--tags` those of the setters, and under `--skip-tags` those of the readers.
pub(super) struct TagSearch<'a> {
    pub db: &'a Database,
    pub whole: &'a Whole<'a>,
    pub flag: Flag,
    /// The worst outcome that will do.
    pub accepts: Safety,
}

impl TagSearch<'_> {
    pub fn find(&self, given: &[Name], broken: &Trial) -> Option<Vec<Name>> {
        let trial = |added: &[Name]| self.whole.trial(self.db, self.flag, &[given, added].concat());
        let cures = |trial: &Trial| trial.caused.safety <= self.accepts && keeps_the_purpose(broken, trial);
        let works = |added: &[Name]| cures(&trial(added));
        let mut pending = VecDeque::from(self.widenings(given, &[], broken));
        let guesses = self.guesses().into_iter().filter(|tag| !given.contains(tag));
        pending.extend(guesses.map(|tag| vec![tag]));
        let mut tried = FxHashSet::default();
        while let Some(mut added) = pending.pop_front().filter(|_| tried.len() < MOST_REPAIR_RUNS) {
            if !tried.insert(added.clone()) {
                continue;
            }
            let outcome = trial(&added);
            if cures(&outcome) {
                let less = |added: &[Name], at: usize| [&added[..at], &added[at + 1..]].concat();
                while let Some(fewer) = (0..added.len()).map(|at| less(&added, at)).find(|fewer| works(fewer)) {
                    added = fewer;
                }
                return Some(added);
            }
            // The likeliest way on is tried next, and the others last.
            let mut wider = self.widenings(given, &added, &outcome).into_iter();
            wider.next().into_iter().for_each(|next| pending.push_front(next));
            pending.extend(wider);
        }
        None
    }

    /// `added` with a tag for each finding: first the innermost tag of each, then the next one out, and so on.
    fn widenings(&self, given: &[Name], added: &[Name], trial: &Trial) -> Vec<Vec<Name>> {
        let is_new = |tag: &Name| !given.contains(tag) && !added.contains(tag) && *tag != "always" && *tag != "never";
        let choices = trial.caused.findings.iter().map(|finding| self.hints(finding, &trial.report));
        let choices: Vec<Vec<Name>> = choices.map(|tags| tags.into_iter().filter(is_new).collect()).collect();
        let at_depth = |depth: usize| {
            let mut wider = BTreeSet::from_iter(added.iter().copied());
            for tags in &choices {
                if !tags.iter().any(|tag| wider.contains(tag)) {
                    wider.extend(tags.get(depth).or(tags.last()));
                }
            }
            Vec::from_iter(wider)
        };
        (0..choices.iter().map(Vec::len).max().unwrap_or(0)).map(at_depth).collect()
    }

    fn hints(&self, finding: &Finding, report: &Report) -> Vec<Name> {
        if self.flag == Flag::SkipTags {
            let reader = finding.task.as_ref().map(|task| task.span);
            let found = report.task_tags.iter().find(|(task, _)| Some(*task) == reader);
            return found.map(|(_, tags)| tags.clone()).unwrap_or_default();
        }
        let of_setter = |repair: &Repair| match repair {
            Repair::SelectTags { tags, .. } if tags.is_empty() => Some(vec!["untagged".into()]),
            Repair::SelectTags { tags, .. } => Some(tags.clone()),
            _ => None,
        };
        finding.repairs.iter().find_map(of_setter).unwrap_or_default()
    }

    fn guesses(&self) -> Vec<Name> {
        let known = &self.whole.report.tags;
        let own = known.iter().copied().filter(|tag| known.len() <= MOST_GUESSES && !SPECIAL.contains(&tag.as_str()));
        if self.flag == Flag::Tags { own.chain(["untagged".into()]).collect() } else { Vec::new() }
    }
}

//! The command that will work, for one that fails because of its `--limit` or its tags.

use std::sync::Arc;

use playproof_graph::{Name, db::Database};

use super::{Flag, Safety, Triage, Trial, Whole, hosts_to_add::HostSearch, key, kinds::kinds, tags::TagSearch};
use crate::{
    invocation::Invocation,
    report::{Finding, Report, Severity},
};

/// The runs that may be spent on a limit while the user waits for `analyze`.
const MOST_RUNS: usize = 12;

/// A new value for one flag. A run has confirmed that it cures `cured`, and breaks nothing that the flag's absence
/// would not.
#[derive(Debug)]
pub struct Correction {
    pub flag: Flag,
    /// The whole value, not yet quoted. Empty if the flag has to go.
    pub value: String,
    /// The hosts or tags that it has gained.
    pub added: Vec<Name>,
    cured: Vec<Finding>,
}

impl Correction {
    pub fn cures(&self, finding: &Finding) -> bool {
        self.cured.iter().any(|cured| key(cured) == key(finding))
    }
}

/// At most one for each flag. It costs nothing unless the command is narrowed and a task has an error or a warning.
pub fn corrections(db: &Database, invocation: &Invocation, report: &Arc<Report>, triage: Triage) -> Vec<Correction> {
    let flags = [
        (Flag::Limit, invocation.limit.as_ref().is_some_and(|limit| !limit.is_empty())),
        (Flag::Tags, !invocation.tags.is_empty()),
        (Flag::SkipTags, !invocation.skip_tags.is_empty()),
    ];
    let is_alarm = |finding: &Finding| finding.task.is_some() && finding.severity >= Severity::Warning;
    let given =
        flags.into_iter().filter(|(_, given)| *given && !report.aborted && triage(db, report).iter().any(is_alarm));
    given.filter_map(|(flag, _)| correct(db, invocation, report, flag, triage)).collect()
}

fn correct(
    db: &Database,
    invocation: &Invocation,
    report: &Arc<Report>,
    flag: Flag,
    triage: Triage,
) -> Option<Correction> {
    let mut wide = invocation.clone();
    let values = match flag {
        Flag::Limit => Vec::from_iter(wide.limit.take()),
        Flag::Tags => std::mem::take(&mut wide.tags),
        Flag::SkipTags => std::mem::take(&mut wide.skip_tags),
    };
    let (whole, given) =
        (Whole::new(db, wide, triage), values.iter().map(|value| Name::from(value)).collect::<Vec<_>>());
    let broken = Some(whole.compare(db, report.clone())).filter(|trial| trial.caused.safety.breaks())?;
    let (terms, added) = match flag {
        Flag::Limit => widen_limit(db, &whole, &given[0], &broken),
        _ => change_tags(db, &whole, flag, &given, &broken),
    }
    .unwrap_or_default();
    let value = terms.iter().map(Name::as_str).collect::<Vec<_>>().join(",");
    Some(Correction { flag, value, added, cured: broken.caused.findings })
}

/// The terms of the new value, and what is new among them.
type Change = (Vec<Name>, Vec<Name>);

fn widen_limit(db: &Database, whole: &Whole, limit: &str, broken: &Trial) -> Option<Change> {
    let kinds = kinds(&whole.report);
    let needs = Default::default();
    let search = || HostSearch { db, whole, kinds: &kinds, needs: &needs, accepts: Safety::Unknown, runs: MOST_RUNS };
    let found = search().find(limit, broken)?;
    Some(([found.terms, search().shorten(&found.added)].concat(), found.added))
}

fn change_tags(db: &Database, whole: &Whole, flag: Flag, given: &[Name], broken: &Trial) -> Option<Change> {
    if let Some(added) = (TagSearch { db, whole, flag, accepts: Safety::Unknown }).find(given, broken) {
        return Some(([given, &added].concat(), added));
    }
    let less = (0..given.len().min(MOST_RUNS)).map(|at| [&given[..at], &given[at + 1..]].concat());
    let mut less = less.filter(|rest| flag == Flag::SkipTags && !rest.is_empty());
    less.find(|rest| !whole.trial(db, flag, rest).caused.safety.breaks()).map(|rest| (rest, Vec::new()))
}

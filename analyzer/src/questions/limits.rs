//! Whether `--limit` is safe on each host and each group.

use std::sync::Arc;

use playproof_graph::{Name, db::Database};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Caused, Flag, Limit, LimitKind, Progress, Safety, Triage, Trial, Tried, Whole,
    hosts_to_add::{HostSearch, hints},
    in_parallel,
    kinds::{inventory_hosts, kinds},
    limit::MOST_ONE_BY_ONE,
    subsets::{self, Coverage},
};
use crate::{
    invocation::Invocation,
    report::{Report, Rule},
};

/// The runs that may be spent on finding the hosts to add to one limit.
const MOST_REPAIR_RUNS: usize = 200;

#[derive(Debug)]
pub struct Limits {
    /// The command's own limit if it has one, every host, then every group.
    pub rows: Vec<Limit>,
    /// Whether every non-empty set of the inventory's hosts is a safe limit. None if neither could be shown.
    pub every_subset_safe: Option<bool>,
    pub coverage: Coverage,
    /// The run without a limit.
    pub whole: Arc<Report>,
}

/// The error is the report of a command that cannot be analyzed even without a limit.
pub fn limits(
    db: &Database,
    invocation: &Invocation,
    triage: Triage,
    progress: Progress,
) -> Result<Limits, Arc<Report>> {
    let whole = Whole::new(db, Invocation { limit: None, ..invocation.clone() }, triage).analyzable()?;
    let (hosts, kinds) = (inventory_hosts(&whole.report), kinds(&whole.report));
    let warm = whole.with_warm_cache();
    let tried = |db: &Database, &(limit, kind): &(Name, LimitKind)| {
        let trial = whole.trial(db, Flag::Limit, &[limit]);
        progress(Tried {
            flag: Flag::Limit,
            value: limit,
            safety: trial.caused.safety,
            of: hosts.len() + whole.report.groups.len(),
        });
        (limit, kind, trial)
    };
    let no_needs = FxHashMap::default();
    let row = |db: &Database,
               &(limit, kind, ref trial): &(Name, LimitKind, Trial),
               needs: &FxHashMap<Name, Vec<Name>>| {
        let to_add = |whole: &Whole, trial: &Trial, needs| -> Option<Arc<[Name]>> {
            let search = HostSearch { db, whole, kinds: &kinds, needs, accepts: Safety::Safe, runs: MOST_REPAIR_RUNS };
            if trial.caused.safety.breaks() { Some(search.find(&limit, trial)?.added.into()) } else { Some([].into()) }
        };
        let is_cold = trial.caused.findings.iter().any(|finding| finding.rule == Rule::ColdFactCache);
        let once_gathered = is_cold.then(|| to_add(&warm, &warm.trial(db, Flag::Limit, &[limit]), &no_needs)).flatten();
        let (hosts, safe_with) =
            (trial.report.cross_host.selected.len(), to_add(&whole, trial, needs).unwrap_or_default());
        Limit { limit, kind, hosts, caused: trial.caused.clone().into(), safe_with, once_gathered, like: None }
    };
    let groups = groups(&whole.report, hosts);
    let is_sampled = |kind: &&Vec<Name>| hosts.len() > MOST_ONE_BY_ONE && kind.len() > 2;
    let between: FxHashSet<Name> =
        kinds.iter().filter(is_sampled).flat_map(|kind| &kind[1..kind.len() - 1]).copied().collect();
    let given = invocation.limit.as_ref().filter(|limit| !limit.is_empty()).map(|it| (it.into(), LimitKind::Given));
    // Groups take longest, so they start first.
    let first: Vec<(Name, LimitKind)> = (groups.iter().filter(|(group, like)| Some(*group) == *like))
        .map(|(group, _)| (*group, LimitKind::Group))
        .chain(hosts.iter().filter(|host| !between.contains(host)).map(|host| (*host, LimitKind::Host)))
        .chain(given)
        .collect();
    let trials = in_parallel(db, &first, tried);
    let of_hosts = trials.iter().filter(|(_, kind, _)| *kind == LimitKind::Host);
    let needs = of_hosts.map(|(host, _, trial)| (*host, hints(&trial.caused.findings))).collect();
    let mut rows: FxHashMap<_, _> =
        first.iter().copied().zip(in_parallel(db, &trials, |db, trial| row(db, trial, &needs))).collect();
    for kind in kinds.iter().filter(is_sampled) {
        let ends = [kind[0], kind[kind.len() - 1]].map(|host| rows[&(host, LimitKind::Host)].clone());
        let others: Vec<_> = kind[1..kind.len() - 1].iter().map(|host| (*host, LimitKind::Host)).collect();
        let found = infer(&ends, kind)
            .unwrap_or_else(|| in_parallel(db, &others, |db, limit| row(db, &tried(db, limit), &needs)));
        rows.extend(others.into_iter().zip(found));
    }
    let group_rows = groups.iter().map(|&(limit, like)| match like {
        Some(like) => Limit { limit, like: (like != limit).then_some(like), ..rows[&(like, LimitKind::Group)].clone() },
        None => {
            let caused = Caused { is_idle: true, ..Caused::default() }.into();
            Limit { limit, kind: LimitKind::Group, hosts: 0, caused, safe_with: [].into(), once_gathered: None, like }
        }
    });
    let own_rows = given.into_iter().chain(hosts.iter().map(|host| (*host, LimitKind::Host)));
    let rows: Vec<Limit> = own_rows.map(|key| rows[&key].clone()).chain(group_rows).collect();
    let (every_subset_safe, coverage) = subsets::decide(db, &whole, hosts, &kinds, &rows);
    Ok(Limits { rows, every_subset_safe, coverage, whole: whole.report })
}

/// Each group with the first that has the same hosts, or with none if it is empty.
fn groups(report: &Report, hosts: &[Name]) -> Vec<(Name, Option<Name>)> {
    let (mut first, hosts) = (FxHashMap::default(), FxHashSet::from_iter(hosts));
    // In a pattern, a host's name hides a group's.
    let groups = report.groups.iter().filter(|(group, _)| !hosts.contains(group));
    let alike = groups.map(|(group, members)| {
        let mut members = members.clone();
        members.sort_unstable();
        // Hosts that join a group during the run join its limit too.
        let own = report.cross_host.grown.contains(group).then_some(*group);
        (*group, (!members.is_empty()).then(|| *first.entry((members, own)).or_insert(*group)))
    });
    alike.collect()
}

/// The rows of the hosts between the `ends` of a kind, if those two agree.
fn infer([first, last]: &[Limit; 2], kind: &[Name]) -> Option<Vec<Limit>> {
    let places = |row: &Limit| row.caused.findings.iter().map(super::key).collect::<Vec<_>>();
    let members = FxHashSet::from_iter(kind);
    let peers = |row: &Limit| row.safe_with.iter().filter(|host| members.contains(host)).count();
    let needs_kind = [first, last].iter().all(|row| peers(row) == kind.len() - 1);
    let agree = (first.caused.verdict(), places(first)) == (last.caused.verdict(), places(last));
    let once_gathered = if first.once_gathered == last.once_gathered { first.once_gathered.clone() } else { None };
    let row = |&host: &Name| {
        let swapped = || first.safe_with.iter().map(|&other| if other == host { first.limit } else { other }).collect();
        let safe_with = if needs_kind { swapped() } else { first.safe_with.clone() };
        Limit { limit: host, safe_with, once_gathered: once_gathered.clone(), like: Some(first.limit), ..first.clone() }
    };
    let repaired_alike = needs_kind || (peers(first) == 0 && first.safe_with == last.safe_with);
    (agree && repaired_alike).then(|| kind[1..kind.len() - 1].iter().map(row).collect())
}

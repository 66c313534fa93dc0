//! The kinds of host: those that a run treats alike.

use indexmap::IndexMap;
use playproof_graph::Name;
use rustc_hash::FxHashMap;

use crate::report::Report;

pub(super) fn inventory_hosts(report: &Report) -> &[Name] {
    report.groups.iter().find(|(group, _)| *group == "all").map_or(&[], |(_, hosts)| hosts)
}

/// The inventory's hosts, together where they took the same branches and others looked at them alike.
pub(super) fn kinds(report: &Report) -> Vec<Vec<Name>> {
    let (mut kinds, traits) = (IndexMap::<_, Vec<Name>>::new(), traits(report));
    for host in inventory_hosts(report) {
        kinds.entry(traits.get(host)).or_default().push(*host);
    }
    kinds.into_values().collect()
}

/// Equal for hosts that a run did not tell apart.
pub(super) fn traits(report: &Report) -> FxHashMap<Name, (usize, u64)> {
    let marks: FxHashMap<Name, u64> = report.cross_host.marks.iter().copied().collect();
    let numbered = report.kinds.iter().enumerate().flat_map(|(index, kind)| kind.iter().map(move |host| (index, host)));
    numbered.map(|(index, host)| (*host, (index, marks.get(host).copied().unwrap_or(0)))).collect()
}

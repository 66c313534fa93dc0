//! A variable that has gone out of scope by the end of the run is explained where it is read.

use playproof_graph::{Name, db::Database, dependency::DefinitionKind};
use rustc_hash::FxHashSet;

use crate::{
    invocation::Invocation,
    probe::{self, Defined, Inspection, Level, Probe, Standing},
    project,
};

/// Each place costs a run.
const MOST_PLACES: usize = 8;

/// `at_end` is the answer to a probe with no place. For the hosts whose variable belongs to a role or a play that has
/// ended, it is replaced by the answers at the first read in each play and role.
pub fn where_read(db: &Database, invocation: &Invocation, probe: &Probe, at_end: Vec<Inspection>) -> Vec<Inspection> {
    let graph = project::graph(db, invocation);
    let has_ended = |inspection: &Inspection| {
        let kinds = || inspection.variable.into_iter().flat_map(|name| graph.kinds(name));
        let in_effect = || inspection.definitions.iter().filter(|it| !matches!(it.standing, Standing::Absent(_)));
        let is_of_role =
            kinds().any(is_roles) && !in_effect().any(|it| matches!(it.level, Level::RoleDefault | Level::RoleVar));
        let is_gone = matches!(inspection.defined, Defined::No { .. }) && kinds().any(is_scoped);
        inspection.owner.is_none() && (is_of_role || is_gone)
    };
    let ended = || at_end.iter().filter(|inspection| has_ended(inspection));
    let Some(name) = ended().find_map(|inspection| inspection.variable) else { return at_end };
    let hosts: FxHashSet<Name> = ended().flat_map(|inspection| inspection.hosts.iter().copied()).collect();
    let (mut seen, mut places) = (FxHashSet::default(), indexmap::IndexSet::new());
    for read in probe::reads(db, invocation, name, probe.host).iter().filter(|read| read.owner.is_none()) {
        let readers = read.hosts.iter().filter(|host| hosts.contains(host));
        if readers.filter(|host| seen.insert((**host, read.play, read.role))).count() > 0 {
            places.insert(read.span);
        }
    }
    let mut answers = Vec::new();
    for place in places.into_iter().take(MOST_PLACES) {
        let probed = probe::probe(db, invocation, &Probe { place: Some(place), ..probe.clone() });
        answers.extend(probed.iter().flat_map(|probed| &probed.inspections).filter(|it| !it.skipped).cloned());
    }
    let answered: FxHashSet<Name> = answers.iter().flat_map(|answer| answer.hosts.iter().copied()).collect();
    for inspection in &at_end {
        let left = inspection.hosts.iter().copied().filter(|host| !(answered.contains(host) && has_ended(inspection)));
        let rest = Inspection { hosts: left.collect(), ..inspection.clone() };
        if !rest.hosts.is_empty() {
            answers.push(rest);
        }
    }
    answers
}

fn is_roles(kind: DefinitionKind) -> bool {
    matches!(kind, DefinitionKind::RoleDefault | DefinitionKind::RoleVar | DefinitionKind::RoleParam)
}

fn is_scoped(kind: DefinitionKind) -> bool {
    use DefinitionKind::{BlockVar, PlayVar, Prompt, TaskVar, VarsFile};
    is_roles(kind) || matches!(kind, PlayVar | VarsFile | Prompt | BlockVar | TaskVar)
}

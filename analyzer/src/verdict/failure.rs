//! A failure on one lane, and how the failures of all lanes merge into one finding for each task and read.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use indexmap::IndexMap;
use playproof_graph::{
    Name, Span,
    inventory::HostId,
    playbook::{Keywords, Task},
};

use super::{Remark, assumptions::Moment};
use crate::{
    ansible::Platforms,
    domain::{Assignment, Cause, Cond, Fault, Marked, Phrase, Value, Who},
    report::{Setting, Severity},
    state::{LaneId, World},
};

/// It becomes a finding at the end of the run, when the project's platforms are known.
#[derive(Default)]
pub struct Failure {
    pub step: u32,
    pub(super) batch: Batch,
    pub task: Option<Arc<Task>>,
    pub lane: LaneId,
    pub hosts: Rc<[HostId]>,
    /// All at one place and for one name; they may differ in the host that was read.
    pub faults: Vec<Rc<Fault>>,
    pub severity: Severity,
    /// It fails whenever the task runs.
    pub always: bool,
    pub cond: Cond,
    /// The thing is missing, whether or not it is read.
    pub(super) missing: Cond,
    /// The task gets past its `when`.
    pub ran: Cond,
    /// The read is reached.
    pub path: Cond,
    pub(super) moment: Moment,
    /// For an assertion: its message, if all of that is known.
    pub says: Option<Marked<Name>>,
    /// The keywords around the task.
    pub enclosing: Vec<Arc<Keywords>>,
    /// It would be a fault wherever it was reached, as a name is that nothing defines.
    pub(super) is_mistake: bool,
    /// Found at the end: no run that comes this far escapes it.
    pub certain: bool,
    /// Found at the end: the platforms to speak of, and a world in which it happens.
    pub platforms: Platforms,
    pub example: Assignment,
    /// Found at the end: the likeliest part of `cond`, from which the example is taken.
    pub(super) shown: Cond,
    /// Found at the end: `cond` for the first host, on supported platforms, with the assumptions that stood in its way.
    pub(super) narrowed: Cond,
    pub remark: Option<Remark>,
    pub spelling: Option<Name>,
    /// Found at the end: the open switches to turn for it, after a rank that is lower where they are surer to show it.
    pub settings: (usize, Vec<Setting>),
    /// For an assertion: the names that it reads, which it may be there to demand.
    pub(super) demands: Vec<Name>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Batch {
    pub number: usize,
    pub size: usize,
}

/// The failures of one read in one task that have the same severity, earliest first, with the hosts to name.
pub struct Merged {
    pub failures: Vec<Failure>,
    pub hosts: Vec<HostId>,
}

impl Failure {
    /// Whether it is known to happen whenever its task runs.
    pub fn is_definite(&self) -> bool {
        self.always && self.remark.is_none_or(|remark| !remark.is_doubt())
    }

    /// Its task, or else its read.
    pub(super) fn place(&self) -> Span {
        self.task.as_ref().map_or(self.faults[0].span, |task| task.span)
    }

    /// Whether the phrase is about what fails, so that its condition holds the failure's own.
    pub fn spoils(&self, phrase: Phrase) -> bool {
        let (fault, span) = (&self.faults[0], phrase.span());
        !matches!(phrase, Phrase::Chooses(..)) && fault.via.iter().chain([&fault.span]).any(|read| span.contains(*read))
    }

    /// The hosts that lack the variable: those that were read, or else the task's own.
    pub fn owners(&self) -> Vec<HostId> {
        let read = self.faults.iter().flat_map(|fault| match fault.cause {
            Cause::Name { of: Some(Who::Host(host)), .. } | Cause::Fact { of: Who::Host(host), .. } => vec![host],
            _ => self.hosts.to_vec(),
        });
        std::collections::BTreeSet::from_iter(read).into_iter().collect()
    }

    /// Whether this error has stopped the lane's hosts before `step`, for want of the same thing, wherever `cond` holds.
    pub(super) fn precedes(&self, world: &World, lane: LaneId, step: u32, fault: &Fault, cond: Cond) -> bool {
        self.severity == Severity::Error
            && self.lacks_the_same(world, lane, step, fault)
            && cond.implies(world.lanes[lane].adopt(self.cond))
    }

    /// Whether this comes before `step` for the lane's hosts, and is for want of the same thing.
    pub(super) fn lacks_the_same(&self, world: &World, lane: LaneId, step: u32, fault: &Fault) -> bool {
        let origin = |container: &Marked<Value>| if let Value::Map(map) = &container.value { map.origin } else { None };
        let named = |who: Who| if who == Who::Me { world.lanes.only_host(lane).map_or(who, Who::Host) } else { who };
        let is_same = match (&self.faults[0].cause, &fault.cause) {
            (Cause::Name { name, of }, Cause::Name { name: other, of: theirs }) => {
                (name, of.map(named)) == (other, theirs.map(named))
            }
            (Cause::Fact { name, of }, Cause::Fact { name: other, of: theirs }) => {
                (name, named(*of)) == (other, named(*theirs))
            }
            (Cause::Key { key, container }, Cause::Key { key: other, container: theirs }) => {
                key == other && origin(container).is_some() && origin(container) == origin(theirs)
            }
            (_, Cause::Name { name, of: None }) => self.demands.contains(name),
            _ => false,
        };
        is_same && self.step < step && self.task.is_some() && world.lanes.descends(lane, self.lane)
    }
}

/// Each host is named once for a read, at its worst severity.
pub(super) fn merge(failures: Vec<Failure>) -> Vec<Merged> {
    let mut by_read: IndexMap<(Option<Span>, Span, Option<String>), Vec<Failure>> = IndexMap::new();
    for failure in failures {
        let fault = &failure.faults[0];
        by_read
            .entry((failure.task.as_ref().map(|task| task.span), fault.span, fault.variable()))
            .or_default()
            .push(failure);
    }
    let mut merged = Vec::new();
    for mut all in by_read.into_values() {
        let mut named = BTreeSet::new();
        for severity in [Severity::Error, Severity::Warning, Severity::Note] {
            let mut failures = reachable(all.extract_if(.., |failure| failure.severity == severity).collect());
            failures.sort_by_key(|failure| (failure.step, failure.hosts.first().copied()));
            let hosts = BTreeSet::from_iter(failures.iter().flat_map(|failure| failure.hosts.iter().copied()));
            let hosts = Vec::from_iter(hosts.into_iter().filter(|host| named.insert(*host)));
            if failures.first().is_some_and(|first| !hosts.is_empty() || first.hosts.is_empty()) {
                merged.push(Merged { failures, hosts });
            }
        }
    }
    merged
}

/// When a whole batch fails, Ansible never starts the next one.
fn reachable(failures: Vec<Failure>) -> Vec<Failure> {
    let is_fatal = |failure: &&Failure| failure.severity == Severity::Error && failure.cond == Cond::TRUE;
    let mut failed: IndexMap<_, usize> = IndexMap::new();
    for failure in failures.iter().filter(is_fatal) {
        *failed.entry((failure.batch, failure.step)).or_default() += failure.hosts.len();
    }
    let last = failed.iter().find(|((batch, _), hosts)| **hosts == batch.size).map(|((batch, _), _)| *batch);
    failures.into_iter().filter(|failure| last.is_none_or(|last| failure.batch.number <= last.number)).collect()
}

//! Whether another lane would answer an evaluation's reads in the same way.
//!
//! Most names stand for the same in every lane: no task has set them, and no host has a definition of its own. So only
//! a few reads of a read set need be asked again, and those are listed once for each set.

use std::{hash::BuildHasher, rc::Rc};

use playproof_graph::{Name, inventory::HostId};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Read, ReadSet, Source, TaskState, facts::may_be_gathered, magic, read_set::Dependency};
use crate::{
    domain::{Value, Who},
    state::{Split, World},
};

/// The names that lanes may differ in. It only grows, so that a list of reads stays good from one run to the next.
#[derive(Default)]
pub struct Differing {
    names: FxHashSet<Name>,
    /// The names that some list leaves out, because they are not among those.
    passed_over: FxHashSet<Name>,
    /// Grows when one of the latter comes to differ.
    version: u32,
    /// How many of the names that this run's lanes have changed it has seen, and which version of the hosts.
    seen: (usize, Option<u64>),
}

/// The first read that a lane answers in another way.
pub enum Difference {
    /// Its hosts do not even agree with each other.
    Within(Split),
    /// Equal for lanes that are likely to agree with each other.
    Other(u64),
}

impl Differing {
    pub(super) fn start_run(&mut self) {
        self.seen = (0, None);
    }

    pub(super) fn update(&mut self, world: &World) {
        let (changed, hosts) = (world.lanes.changed_names(), Some(world.hosts.version()));
        let uneven = (hosts != self.seen.1).then(|| world.hosts.uneven().keys()).into_iter().flatten();
        for &name in changed[self.seen.0..].iter().chain(uneven) {
            self.version += u32::from(self.names.insert(name) && self.passed_over.contains(&name));
        }
        self.seen = (changed.len(), hosts);
    }

    fn has(&mut self, name: Name) -> bool {
        let has = self.names.contains(&name);
        if !has {
            self.passed_over.insert(name);
        }
        has
    }
}

impl TaskState<'_> {
    /// The reads of a set, at any depth, that a lane with the same blind spots may answer in another way.
    pub fn reads_of_lane(&self, set: &ReadSet) -> Rc<[Rc<Read>]> {
        let version = self.cache.differing.borrow().version;
        if let Some((_, known)) = set.of_lane.borrow().as_ref().filter(|(of, _)| *of == version) {
            return known.clone();
        }
        let (mut reads, mut seen) = (Vec::new(), FxHashSet::default());
        let mut add = |read: &Rc<Read>| reads.extend(seen.insert(question(read)).then(|| read.clone()));
        for dependency in &set.dependencies {
            match dependency {
                Dependency::State(read) if self.may_differ(read) => add(read),
                Dependency::Variable { host: Some(Who::Host(_)), .. } => {}
                Dependency::Variable { resolved, .. } => self.reads_of_lane(&resolved.reads).iter().for_each(&mut add),
                Dependency::Nested(inner) => self.reads_of_lane(inner).iter().for_each(&mut add),
                _ => {}
            }
        }
        let reads: Rc<[_]> = if reads.is_empty() { Rc::default() } else { reads.into() };
        set.of_lane.replace(Some((version, reads.clone())));
        reads
    }

    /// `None` if this lane gives every one of the answers in `reads`. With `by_place`, the definitions that an observer
    /// has listed must also be written in the same places.
    pub fn difference(&self, reads: &[Rc<Read>], by_place: bool) -> Option<Difference> {
        let is_elsewhere = |read: &Read| {
            let Read::Stack { host, name, all: true, answer } = read else { return false };
            self.stack(*host, *name, true)
                .definitions
                .iter()
                .zip(&answer.definitions)
                .any(|(own, theirs)| own.span != theirs.span)
        };
        let position = reads.iter().position(|read| !read.holds(self) || (by_place && is_elsewhere(read)))?;
        let answer = match &*reads[position] {
            Read::Uniform { column, .. } => match self.uniform(column.clone()) {
                Some(value) => FxBuildHasher.hash_one(&value),
                None => return Some(Difference::Within(self.split_by(column))),
            },
            Read::Stack { host, name, all, .. } => {
                let stack = self.stack(*host, *name, *all);
                if let Some(Value::Varying(ways)) = &stack.differs {
                    return Some(Difference::Within(self.split_by(ways)));
                }
                let winner = stack.definitions.first().map(|winner| match &winner.source {
                    Source::Written(lazy) => (winner.when, Some(lazy.span), None),
                    Source::Stored(value, _) | Source::Unread(value, _) => (winner.when, None, Some(value)),
                });
                FxBuildHasher.hash_one(winner)
            }
            Read::Hosts { .. } | Read::Sample { .. } => self.lane.id() as u64,
            _ => 0,
        };
        Some(Difference::Other(FxBuildHasher.hash_one((position, answer))))
    }

    /// To say yes is always safe.
    fn may_differ(&self, read: &Read) -> bool {
        match read {
            Read::Stack { host: Some(Who::Host(_)), .. } | Read::Fact { host: Who::Host(_), .. } => false,
            Read::Stack { name, .. } => {
                self.cache.differing.borrow_mut().has(*name)
                    || may_be_gathered(*name)
                    || matches!(magic::find(name), Some(magic::Magic::Host(_)))
            }

            Read::Who { .. } | Read::Host { .. } | Read::AllHosts { .. } | Read::MatchingHosts { .. } => false,
            Read::Locate { .. } | Read::Candidates { .. } | Read::Suits { .. } | Read::Substitute { .. } => false,
            Read::Template { .. } | Read::VarsFile { .. } | Read::Text { .. } | Read::Glob { .. } => false,
            _ => true,
        }
    }
}

/// Equal for reads that ask the same.
#[derive(PartialEq, Eq, Hash)]
enum Question {
    Stack(Option<Who>, Name, bool),
    Fact(Who, Name),
    /// Any other, by its address or that of its column.
    At(*const ()),
    IsMe(HostId),
    IsInFleet,
}

fn question(read: &Rc<Read>) -> Question {
    match &**read {
        Read::Stack { host, name, all, .. } => Question::Stack(*host, *name, *all),
        Read::Fact { host, name, .. } => Question::Fact(*host, *name),
        Read::Uniform { column, .. } => Question::At(Rc::as_ptr(column).cast()),
        Read::IsMe { host, .. } => Question::IsMe(*host),
        Read::IsInFleet { .. } => Question::IsInFleet,
        _ => Question::At(Rc::as_ptr(read).cast()),
    }
}

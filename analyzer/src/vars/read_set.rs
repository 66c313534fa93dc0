//! The one tracked way to read state.
//!
//! An evaluation holds a [`Reader`], and nothing else that leads to the state. Each line of the table below gives the
//! reader a method, which asks [`TaskState`] and notes the answer. The same line lets the note be checked later, by
//! asking again. So to let evaluations read something new, write a method of `TaskState` and give it a line here.

use std::{cell::RefCell, ops::ControlFlow, path::PathBuf, rc::Rc, sync::Arc};

use playproof_graph::{
    Name, Span,
    inventory::HostId,
    jinja::{Syntax, ast::Template},
    lazy::Lazy,
    playbook::VarsFile,
    plugins::ModuleFacts,
};
use rustc_hash::FxHashSet;

use super::{ConnectionVariable, Exact, TaskState, definitions::Stack};
use crate::{
    domain::{Column, Cond, Found, Given, Marked, Value, Who},
    state::{Facts, Lane, Split, partition},
    template::{Answer, Candidate, Located, Parsed, Presence, Sought},
};

/// Hosts that are read by name get lanes of their own, unless a task reads more than this many.
const MOST_PEERS: usize = 12;

macro_rules! reads {
    ($($read:ident: $method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        /// A question about the state, with the answer that it got.
        pub enum Read {
            $($read { $($argument: $type,)* answer: $answer },)*
        }

        impl Read {
            /// Whether the question has the same answer in `state`.
            pub fn holds(&self, state: &TaskState) -> bool {
                match self {
                    $(Read::$read { $($argument,)* answer } => state.$method($(Clone::clone($argument)),*) == *answer,)*
                }
            }
        }

        impl Reader<'_> {
            $(pub fn $method(&mut self, $($argument: $type),*) -> $answer {
                let answer = self.state.$method($(Clone::clone(&$argument)),*);
                self.note(Dependency::State(Rc::new(Read::$read { $($argument,)* answer: Clone::clone(&answer) })));
                answer
            })*
        }
    };
}

reads! {
    Stack: stack(host: Option<Who>, name: Name, all: bool) -> Rc<Stack>;
    Names: defined_names(host: Option<Who>) -> Vec<Marked<Name>>;
    Connection: connection_variable(name: Name) -> Option<Marked<Found>>;
    ConnectionVariables: connection_variables(delegate: Option<Who>) -> Rc<[ConnectionVariable]>;
    ConnectionsDiffer: connections_differ() -> bool;
    IsInScope: is_in_scope(name: Name) -> bool;
    Fact: fact(host: Who, name: Name) -> Marked<Found>;
    ReturnedFact: returned_fact(facts: Rc<Facts>, name: Name, namespaced: bool) -> Marked<Found>;
    HasFacts: has_facts(host: Who) -> Cond;
    Gathered: has_gathered() -> Cond;

    Host: host(name: Value) -> Given<Who>;
    AllHosts: all_hosts() -> Marked<Value>;
    MatchingHosts: matching_hosts(pattern: Name) -> Marked<Value>;
    HasStandIn: has_stand_in() -> bool;
    TemplatedInInventory: is_templated_in_inventory(name: Name) -> bool;
    Who: who() -> Who;
    IsInFleet: is_in_fleet() -> bool;
    IsFree: is_free() -> bool;
    IsMe: is_me(host: HostId) -> bool;
    Hosts: hosts() -> Rc<[HostId]>;
    Uniform: uniform(column: Rc<Column>) -> Option<Exact>;
    Sample: sample(column: Rc<Column>) -> Exact;

    MadePath: made_path(path: Value) -> Option<Cond>;
    MayHaveMade: may_have_made(name: Name) -> bool;
    Locate: locate(name: Rc<str>, sought: Sought) -> Located;
    Substitute: substitute(span: Span) -> Option<Located>;
    Candidates: candidates(folder: Name, sought: Sought) -> Rc<[Candidate]>;
    Suits: suits(file: Name, sought: Sought) -> bool;
    FolderForAction: folder_for_action() -> &'static str;
    HomeFolder: home_folder() -> PathBuf;
    Glob: glob(pattern: Name) -> Option<Exact>;
    Presence: presence(path: Name) -> Presence;
    VarsFolder: vars_folder(name: Name) -> Option<Vec<(PathBuf, usize)>>;
    Text: text(file: Name) -> Option<Arc<str>>;
    Template: template(file: Name, syntax: Option<Rc<Syntax>>, included: bool) -> Marked<Parsed<Template>>;
    VarsFile: vars_file(file: Name) -> Marked<Parsed<VarsFile>>;
    OwnPlugin: own_plugin(name: Name, is_test: bool) -> Given<()>;
    ModuleFacts: module_facts(module: Name) -> ModuleFacts;
}

pub type Reads = Rc<[Rc<Read>]>;

pub struct Reader<'a> {
    state: TaskState<'a>,
    reads: ReadSet,
}

/// What an evaluation has read, in order.
#[derive(Default)]
pub struct ReadSet {
    pub(super) dependencies: Vec<Dependency>,
    /// Something in it may change without a trace in the lane's list of changes, or from one task to the next.
    pub(super) is_volatile: bool,
    /// Evaluating the same text again would not give the same.
    pub(super) is_unrepeatable: bool,
    /// Something in it depends on which other hosts take part.
    pub(super) crosses_hosts: bool,
    /// The hosts whose run-time values it reads by name. They are no longer listed once they are more than [`MOST_PEERS`].
    peers: Vec<HostId>,
    /// Its reads that lanes may answer differently, with the [`Differing`](super::differences::Differing) that says so.
    pub(super) of_lane: RefCell<Option<(u32, Reads)>>,
}

#[derive(Clone)]
pub(super) enum Dependency {
    State(Rc<Read>),
    /// A variable, of `host` or else from the viewpoint at hand. `at` is where the read starts.
    Variable {
        host: Option<Who>,
        name: Name,
        at: u32,
        resolved: Rc<Resolved>,
    },
    /// The definition of a name as it is written.
    Written(Name, Option<Rc<Marked<Lazy>>>),
    Viewpoint(Option<Who>),
    /// Whether tests of the host's own name are left open.
    OpenNames(bool),
    /// A definition or a template file that was evaluated.
    Nested(Rc<ReadSet>),
}

/// What a name stands for, and what was read to find that out.
pub(super) struct Resolved {
    pub answer: Rc<Answer>,
    pub reads: Rc<ReadSet>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(state: TaskState<'a>) -> Reader<'a> {
        Reader { state, reads: ReadSet::default() }
    }

    /// For the caches, and for what is asked by an observer or of a void evaluation. Nothing read this way is noted.
    pub(super) fn untracked(&self) -> TaskState<'a> {
        self.state
    }

    pub(super) fn reads(&mut self) -> &mut ReadSet {
        &mut self.reads
    }

    pub(super) fn note(&mut self, dependency: Dependency) {
        let (own, reads) = (self.state.who(), &mut self.reads);
        match &dependency {
            Dependency::State(read) => {
                reads.is_volatile |= !read.lasts(own);
                reads.crosses_hosts |= read.crosses_hosts(own);
            }
            Dependency::Variable { resolved, .. } => reads.take_in(&resolved.reads),
            Dependency::Nested(inner) => {
                reads.is_unrepeatable |= inner.is_unrepeatable;
                reads.take_in(inner);
            }
            Dependency::OpenNames(_) => reads.is_volatile = true,
            Dependency::Written(..) | Dependency::Viewpoint(_) => {}
        }
        reads.dependencies.push(dependency);
    }
}

impl Read {
    /// Whether the answer holds in a lane until the lane's list of changes says otherwise. To say no is always safe.
    fn lasts(&self, own: Who) -> bool {
        match self {
            Read::Stack { host, answer, .. } => host.is_none() && answer.lasts,
            Read::Fact { host, .. } | Read::HasFacts { host, .. } => *host == own,
            Read::Who { .. }
            | Read::IsInFleet { .. }
            | Read::IsMe { .. }
            | Read::Hosts { .. }
            | Read::Uniform { .. }
            | Read::Sample { .. }
            | Read::HasStandIn { .. } => true,
            _ => false,
        }
    }

    fn crosses_hosts(&self, own: Who) -> bool {
        match self {
            Read::Stack { host, answer, .. } => host.is_some_and(|host| host != own) || answer.lists_participants,
            Read::Fact { host, .. } | Read::HasFacts { host, .. } => *host != own,
            _ => false,
        }
    }
}

impl ReadSet {
    pub fn crosses_hosts(&self) -> bool {
        self.crosses_hosts
    }

    /// The hosts of `lane` that are read by name, and so cannot be evaluated as any one of its hosts.
    pub fn peers_in(&self, lane: &Lane) -> Option<Split> {
        if lane.who() != Who::Me || self.peers.len() > MOST_PEERS {
            return None;
        }
        let mut peers =
            Vec::from_iter(self.peers.iter().copied().filter(|peer| lane.hosts().binary_search(peer).is_ok()));
        peers.sort_unstable();
        // A host that is alone, and still meets its own values under its name, would take them for another's.
        (!peers.is_empty()).then(|| match lane.is_in_fleet() || lane.only_host().is_some() {
            true => Split::Named(peers),
            false => Split::Parts(partition(lane.hosts(), |host| peers.binary_search(&host).ok())),
        })
    }

    /// Breaks once they are too many to list.
    pub(super) fn add_peer(&mut self, host: HostId) -> ControlFlow<()> {
        if self.peers.len() > MOST_PEERS {
            return ControlFlow::Break(());
        }
        self.peers.extend((!self.peers.contains(&host)).then_some(host));
        ControlFlow::Continue(())
    }

    fn take_in(&mut self, inner: &ReadSet) {
        self.is_volatile |= inner.is_volatile;
        self.crosses_hosts |= inner.crosses_hosts;
        let _ = inner.peers.iter().try_for_each(|peer| self.add_peer(*peer));
    }

    /// Visits each name that is looked up, of any host and at any depth.
    pub fn each_name(&self, visit: &mut dyn FnMut(Name)) {
        self.each(&|_| true, &mut |read, _| {
            if let Read::Stack { name, .. } = **read {
                visit(name)
            }
        });
    }

    /// Visits the reads of the state, also in each nested set that is `wanted`, with the place of the variable's read.
    pub(super) fn each(&self, wanted: &dyn Fn(&ReadSet) -> bool, visit: &mut dyn FnMut(&Rc<Read>, u32)) {
        fn walk(
            set: &ReadSet,
            at: u32,
            seen: &mut FxHashSet<*const ReadSet>,
            wanted: &dyn Fn(&ReadSet) -> bool,
            visit: &mut dyn FnMut(&Rc<Read>, u32),
        ) {
            for dependency in &set.dependencies {
                let (inner, at) = match dependency {
                    Dependency::State(read) => {
                        visit(read, at);
                        continue;
                    }
                    Dependency::Variable { at, resolved, .. } => (&resolved.reads, *at),
                    Dependency::Nested(inner) => (inner, at),
                    Dependency::Written(..) | Dependency::Viewpoint(_) | Dependency::OpenNames(_) => continue,
                };
                if wanted(inner) && seen.insert(Rc::as_ptr(inner)) {
                    walk(inner, at, seen, wanted, visit);
                }
            }
        }
        if wanted(self) {
            walk(self, 0, &mut FxHashSet::default(), wanted, visit);
        }
    }
}

/// A read set that goes through many hosts, in two parts.
pub(super) struct Checked {
    /// It is kept so that no other set takes its address.
    pub _whole: Rc<ReadSet>,
    /// What it reads of named hosts, which is the same for every lane. `None` if that no longer holds.
    pub of_others: Option<Rc<ReadSet>>,
    pub own: ReadSet,
}

//! Runs the playbooks abstractly, in Ansible's own order.
//!
//! Every host of a batch finishes a task before any starts the next, as with the `linear` strategy; `vars/races.rs` allows
//! for the others. Control flow carries a list of lanes, each with the condition under which its hosts are there. This is the only layer that
//! changes the state. It never decides a verdict, and never evaluates Jinja but through a [`Context`].

mod arguments;
mod blind_spots;
mod compile;
mod constructed;
mod effects;
mod evaluate;
mod handlers;
mod hosts;
mod idle_tags;
mod meta;
mod play;
mod reuse;
mod roles;
mod sharing;
mod start;
mod steps;
mod tasks;
mod vars_files;

pub use reuse::{Reuse, Steps};
pub use start::{observe, run};

use std::{path::Path, rc::Rc, sync::Arc};

use playproof_graph::{Name, Problem, Span, playbook::Task};

use crate::{
    domain::{BlindSpot, Cond, Log, Value},
    explain::Notes,
    report::{Rule, Severity},
    state::{History, Lane, LaneId, RoleRun, Scope, Slot, World},
    task::{Effect, Included},
    vars::{Cache, Context, CrossHost, Observations, ReadSet, Watch},
    verdict::Ledger,
};

/// Lanes, each with the condition under which its hosts are here.
type Active = Vec<(LaneId, Cond)>;

/// Loop variables, as one lane has them.
type LaneItems = (LaneId, Vec<(Name, Slot)>);

/// Imports, includes and roles inside one another.
const MOST_NESTING: usize = 100;

struct Run<'a> {
    world: World<'a>,
    ledger: Ledger,
    notes: Notes,
    history: History,
    cross_host: CrossHost,
    /// Only if the invocation asks.
    idle_tags: Option<idle_tags::IdleTags>,
    cache: Cache,
    reuse: &'a mut Reuse,
    observer: Option<(&'a Watch, &'a mut dyn Observer)>,
    /// Counts the tasks run.
    step: u32,
    /// The pattern of `--limit`, with its files read.
    limit: Option<String>,
    play: PlayState,
    /// Each `meta: clear_host_errors` that is known to be ahead.
    revivals: Vec<Span>,
    /// `--start-at-task` has been reached.
    started: bool,
    /// What is left of the budget for the whole run.
    fuel: u64,
    /// The fuel that all lanes together have taken.
    fuel_taken: usize,
    /// Something that the run cannot do without could not be read.
    aborted: bool,
}

/// What lasts for one play.
#[derive(Default)]
struct PlayState {
    handlers: Vec<Handler>,
    /// Some of the play's handlers may be in what could not be read.
    handlers_unread: bool,
    /// What a `run_once` task has set under `free`, for each lane that may not have it yet.
    on_the_way: Vec<(LaneId, Effect)>,
    /// The lanes that have come to the include that is being expanded.
    including: Option<Active>,
    /// The hosts that are in a `rescue`.
    rescuing: Active,
    /// `meta: end_play` has cancelled the batches that remain.
    ended: Cond,
    /// The keyword that leaves it to the run which hosts have come how far in this play.
    unknown_order: Option<Span>,
    /// A role of this play that only the run can name. It may be one that comes again later, and is then passed over.
    unknown_role: Option<Span>,
    /// The dynamic includes in progress, with the lanes that entered each.
    includes: Vec<(Included, Active)>,
}

/// Someone who looks at the evaluations of a run.
pub trait Observer {
    /// Called once an evaluation stands, and before it is judged. A lane that takes one over has no `context`.
    fn evaluated(&mut self, context: Option<&mut Context>, seen: Seen, ledger: &mut Ledger);
    /// Called last.
    fn finished(&mut self, world: &World, history: &History);
}

/// What an observer is shown of an evaluation.
#[derive(Clone, Copy)]
pub struct Seen<'s> {
    pub world: &'s World<'s>,
    pub lane: &'s Lane,
    pub scope: &'s Scope,
    pub task: Option<&'s Task>,
    pub step: u32,
    pub log: &'s Log,
    pub observations: Option<&'s Observations>,
}

/// One lane's evaluation of something.
#[derive(Clone)]
struct Evaluation<T> {
    lane: LaneId,
    reach: Cond,
    log: Rc<Log>,
    reads: Rc<ReadSet>,
    fuel: u32,
    exhausted: bool,
    observations: Option<Rc<Observations>>,
    /// It is taken over from another lane of the same step.
    is_shared: bool,
    result: T,
}

/// What Ansible expands before a play starts.
enum Node {
    Task(Arc<Task>, Rc<Scope>),
    Block {
        block: Vec<Node>,
        rescue: Vec<Node>,
        always: Vec<Node>,
    },
    /// A role's own tasks. Its dependencies come before it.
    Role {
        role: Rc<RoleRun>,
        scope: Rc<Scope>,
        entry: Span,
        repeats: Cond,
        validates: Cond,
        steps: Vec<Node>,
    },
    /// These are there only under a condition, as when only the run knows a tag or the name of an import.
    Guarded(Cond, Vec<Node>),
    /// It stands where tasks could not be read.
    Unread(Rc<BlindSpot>),
}

#[derive(Clone)]
struct Handler {
    task: Arc<Task>,
    scope: Rc<Scope>,
    name: Option<Value>,
    topics: Vec<Value>,
    /// Counts the lists of handlers, in the order of their loading.
    list: usize,
    /// The loop variables of the includes that loaded it, in each lane that was inside them.
    items: Rc<[LaneItems]>,
}

impl Node {
    fn each_task(&self, visit: &mut dyn FnMut(&Arc<Task>, &Rc<Scope>)) {
        match self {
            Node::Task(task, scope) => visit(task, scope),
            Node::Block { block, rescue, always } => {
                [block, rescue, always].into_iter().flatten().for_each(|node| node.each_task(visit))
            }
            Node::Role { steps, .. } | Node::Guarded(_, steps) => steps.iter().for_each(|node| node.each_task(visit)),
            Node::Unread(_) => {}
        }
    }

    fn is_empty(&self) -> bool {
        match self {
            Node::Task(..) | Node::Unread(_) | Node::Role { .. } => false,
            Node::Block { block, rescue, always } => [block, rescue, always].into_iter().flatten().all(Node::is_empty),
            Node::Guarded(_, steps) => steps.iter().all(Node::is_empty),
        }
    }

    fn guarded(when: Cond, nodes: Vec<Node>) -> Vec<Node> {
        if when.is_true() { nodes } else { vec![Node::Guarded(when, nodes)] }
    }
}

impl Run<'_> {
    /// The same hosts in their present lanes, without those that have stopped.
    fn current(&self, active: &[(LaneId, Cond)]) -> Active {
        let mut current = self.present(active);
        current.retain_mut(|(lane, reach)| {
            *reach = self.world.lanes[*lane].running_under(*reach);
            !reach.is_false()
        });
        current
    }

    /// The same hosts in their present lanes.
    fn present(&self, active: &[(LaneId, Cond)]) -> Active {
        let (lanes, mut present) = (&self.world.lanes, Vec::with_capacity(active.len()));
        for &(lane, reach) in active {
            if lanes.has_split(lane) {
                present.extend(lanes.leaves(lane).into_iter().map(|leaf| (leaf, lanes[leaf].adopt(reach))));
            } else {
                present.push((lane, reach));
            }
        }
        present
    }

    fn uses(&mut self, file: &Path) {
        self.ledger.uses(file.to_string_lossy().as_ref().into());
    }

    /// Reports what Ansible would refuse in a file.
    fn problems<'p>(&mut self, problems: impl IntoIterator<Item = &'p Problem>) {
        for problem in problems {
            self.notes.problem(self.step, Rule::InvalidFile, Severity::Error, problem.clone());
        }
    }

    /// Reports something that belongs to no task and no host.
    fn note(&mut self, rule: Rule, severity: Severity, span: Span, message: String, help: Option<String>) {
        self.notes.problem(self.step, rule, severity, Problem { span, message, help });
    }

    fn error(&mut self, rule: Rule, span: Span, message: impl Into<String>) {
        self.note(rule, Severity::Error, span, message.into(), None);
    }
}

/// One lane's wish to include something.
struct Inclusion {
    lane: LaneId,
    when: Cond,
    what: Included,
    index: usize,
    items: Vec<(Name, Slot)>,
}

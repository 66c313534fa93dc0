//! What a name or a file stands for, for one task on one lane: precedence, facts, magic variables and file search.
//!
//! This is the only way in which an evaluation reads the state of a run. [`TaskState`] answers questions about it,
//! and `read_set.rs` lists those questions, so that each answer is noted in a [`ReadSet`]. [`Context`] resolves
//! variables from those answers, and is the interpreter's environment. All reuse is a view of the read set:
//!
//! | Where | What is kept | For as long as |
//! | --- | --- | --- |
//! | `answers.rs` | what each name stands for in a lane | no name in its read set has changed |
//! | `memo.rs` | the result of a definition or a template file | its read set gives the same answers |
//! | `run/sharing.rs` | a whole step, for another lane | `differences.rs` finds no other answer there |
//! | `run/reuse.rs` | a whole step, for a later run or batch | `checking.rs` finds the same answers |
//! | `cross_host.rs` | how one host's run depends on others | |
//!
//! This layer never changes the state, and never knows what an action does.

mod answers;
mod blind_spots;
mod checking;
mod connection;
mod context;
mod cross_host;
mod definitions;
mod differences;
mod distributions;
mod facts;
mod files;
mod inventory;
mod magic;
mod memo;
mod races;
mod read_set;
mod resolve;
mod watch;

pub use answers::Cache;
pub use blind_spots::{in_inventory, is_defined_anywhere, is_fact, is_misspelt, is_set_by_a_task};
pub use connection::ConnectionVariable;
pub use context::Finished;
pub use cross_host::CrossHost;
pub use definitions::{Definition, Source, defined_names};
pub use differences::{Difference, Differing};
pub use distributions::Distributions;
pub use facts::FACT_CACHE;
pub use files::substitute;
pub use magic::is_from_ansible;
pub use memo::Memo;
pub use races::RACE;
use read_set::Read;
pub use read_set::ReadSet;
pub use watch::{Observation, Observations, Watch, Watched};

use std::{
    hash::{Hash, Hasher},
    rc::Rc,
};

use playproof_graph::{Data, Name, Span, inventory::HostId, playbook::Task};
use rustc_hash::FxHashMap;

use crate::{
    domain::{Column, Cond, Value, Who, same},
    state::{Facts, Lane, LaneId, Layer, Scope, Slot, Slots, Split, World, partition},
    template::{Budget, Interpreter},
};
use read_set::{Reader, Resolved};

/// The state, as one task on one lane sees it. Its methods are pure functions of that state.
#[derive(Clone, Copy)]
pub struct TaskState<'a> {
    world: &'a World<'a>,
    lane: &'a Lane,
    scope: &'a Scope,
    task: Option<&'a Task>,
    cache: &'a Cache,
}

impl<'a> TaskState<'a> {
    pub fn new(
        world: &'a World<'a>,
        lane: LaneId,
        scope: &'a Scope,
        task: Option<&'a Task>,
        cache: &'a mut Cache,
    ) -> Self {
        let lane = &world.lanes[lane];
        cache.enter(world, lane, scope, task);
        TaskState { world, lane, scope, task, cache }
    }

    fn lane_of(&self, who: Who) -> &'a Lane {
        if let Who::Host(host) = who { self.world.lanes.of(host) } else { self.lane }
    }

    fn who(&self) -> Who {
        self.lane.who()
    }

    fn hosts(&self) -> Rc<[HostId]> {
        self.lane.hosts().clone()
    }

    fn is_in_fleet(&self) -> bool {
        self.lane.is_in_fleet()
    }

    /// Whether `Me` is this very host.
    fn is_me(&self, host: HostId) -> bool {
        self.who() == Who::Me && self.lane.only_host() == Some(host)
    }

    fn split_by(&self, column: &Column) -> Split {
        Split::Parts(partition(self.lane.hosts(), |host| Exact(column.of(host).clone())))
    }

    /// The one value that a column has in this lane.
    fn uniform(&self, column: Rc<Column>) -> Option<Exact> {
        column.is_uniform(self.lane.hosts()).then(|| self.sample(column))
    }

    fn sample(&self, column: Rc<Column>) -> Exact {
        Exact(column.of(self.lane.hosts()[0]).clone())
    }

    fn made_path(&self, path: Value) -> Option<Cond> {
        self.lane.variables.path(&path)
    }
}

/// Data that is equal to other data only if no template can tell the two apart.
#[derive(Clone)]
pub struct Exact(pub Data);

impl PartialEq for Exact {
    fn eq(&self, other: &Exact) -> bool {
        same(&self.0, &other.0)
    }
}

impl Eq for Exact {}

impl Hash for Exact {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

pub type Eval<'e, 'a> = Interpreter<'e, Context<'a>>;

pub struct Context<'a> {
    pub state: Reader<'a>,
    memo: &'a mut Memo,
    budget: Budget,
    /// Holds for all that is being evaluated, so a definition that it implies is certain.
    reach: Cond,
    own: Own,
    /// Variables are looked up as `hostvars` has them for this host.
    viewpoint: Option<Who>,
    /// What the lane's own `hostvars` give.
    own_hostvars: FxHashMap<Name, Rc<Resolved>>,
    /// The definitions being evaluated.
    in_progress: Vec<(Span, Option<Who>)>,
    split: Option<Split>,
    /// The template file at hand takes both branches where the hosts differ. The definitions that it reads never do.
    both_branches: bool,
    pub name_tests: NameTests,
    watch: Option<&'a Watch>,
    observations: Observations,
}

/// What an evaluation does with `item != inventory_hostname` over a long list of hosts.
#[derive(Clone, Copy, PartialEq)]
pub enum NameTests {
    /// It splits the lane for each.
    Decided,
    /// It may leave them as conditions, so that "all but me" is evaluated once for all.
    Open,
    /// It has left some so.
    Left,
}

/// What only the task at hand sees. Its own conditions and its later items see what it returns before that is stored.
#[derive(Default)]
struct Own {
    /// Loop variables, and the task's own register.
    pub items: Vec<(Name, Slot)>,
    /// From `set_fact`.
    pub set: Slots,
    /// From `include_vars`.
    pub vars: Vec<Layer>,
    pub facts: Option<Rc<Facts>>,
    /// The connection's variables exist, as they do once the loop's source has been evaluated.
    pub connected: bool,
    pub in_template_file: bool,
}

/// What tells apart the columns of one name.
#[derive(Hash)]
enum Of {
    Magic,
    /// This layer of each host's own variables.
    Layer(usize),
    /// A number for the way in which each host defines the name.
    Ways,
    /// The winning constant, where the host has one, and else this.
    Winner(Option<String>),
}

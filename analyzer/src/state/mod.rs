//! The state of a run: hosts and what they hold, and the scope of the task at hand.

mod groups;
mod lanes;
mod masks;
mod scope;
mod ties;
mod trail;

pub use lanes::{Gathering, IncludedVar, Lane, LaneId, Lanes, Slot, Slots, partition};
pub use scope::{Frame, FrameKind, PlayScope, RoleKey, RoleRun, Scope};
pub use ties::Ties;
pub use trail::{Part, Traces, Trail};

use std::{
    cell::{OnceCell, RefCell},
    path::{Path, PathBuf},
    sync::Arc,
};

use playproof_graph::{
    DependencyGraph, Name, Span,
    config::Config,
    db::Db,
    inventory::{HostId, Inventory},
    lazy::Vars,
    search::Search,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    ansible::Dialect,
    eval::Caches,
    invocation::Invocation,
    logic::{Cond, Phrase, Phrases},
    probe::Watch,
    value::Value,
};

/// Everything that evaluating a template may consult. It changes only between tasks.
pub struct World<'a> {
    pub db: &'a dyn Db,
    pub invocation: &'a Invocation,
    pub config: Config,
    pub dialect: Dialect,
    pub search: Search,

    pub inventory: Inventory,
    /// How many groups there were before the first play.
    pub listed_groups: usize,
    pub lanes: Lanes,
    /// Each host's own variables: from the inventory, then from `host_vars`.
    pub host_vars: Vec<Vec<Arc<Vars>>>,
    pub extra_vars: Vec<Arc<Vars>>,
    pub tags: Vec<Name>,
    pub skip_tags: Vec<Name>,
    /// The pattern of `--limit`, with its files read.
    pub limit: Option<String>,
    /// The hosts of the current play and of its current batch, in order.
    pub play_hosts: Vec<(HostId, Cond)>,
    pub batch: Vec<(HostId, Cond)>,
    pub blind_spots: Vec<BlindSpot>,
    /// Hosts that `add_host` made under a name that only the run knows.
    pub nameless: Vec<(Value, HostId)>,
    pub masks: masks::Masks,
    /// Groups that hosts joined under a name that only the run knows.
    pub nameless_groups: Vec<(LaneId, Cond, Value)>,
    pub has_missing_role: bool,
    /// The host that stands for a whole inventory, once a play has needed one.
    pub stand_in: Option<HostId>,
    /// `group_vars` and `host_vars` are loaded; `constructed` does not see them unless it asks.
    pub reads_vars_files: bool,
    /// The names of the files that tasks have written, which a later task may read.
    pub written: FxHashSet<String>,
    /// The roles loaded so far, whose plugins are available.
    pub role_paths: Vec<PathBuf>,
    /// Counts the tasks run; whatever was read from other hosts is valid within one step.
    pub step: u32,
    pub ties: Ties,
    pub files: RefCell<FxHashSet<PathBuf>>,
    pub phrases: RefCell<Phrases>,
    /// `groups` and the lists of the play's hosts, until one of them changes.
    pub host_lists: RefCell<FxHashMap<&'static str, Value>>,
    pub caches: Caches,
    pub graph: OnceCell<Arc<DependencyGraph>>,
    pub watch: Option<Watch>,
    pub trail: Option<RefCell<Trail>>,
}

/// A source of variables that could not be read.
#[derive(Clone)]
pub struct BlindSpot {
    pub span: Span,
    pub reason: &'static str,
    /// Names that start with this may well come from it.
    pub prefix: Option<String>,
    /// So may any other name. Otherwise, a name that nothing defines is still worth a warning.
    pub any_name: bool,
}

impl BlindSpot {
    /// Whether the name has the prefix. A role's author may have put their own name before it.
    pub fn claims(&self, name: &str) -> bool {
        let Some(prefix) = &self.prefix else { return false };
        let after_author = name.split_once('_').map(|(_, rest)| rest).filter(|_| self.reason == MISSING_ROLE);
        name.starts_with(prefix)
            || after_author.and_then(|rest| rest.strip_prefix(prefix)).is_some_and(|rest| rest.starts_with('_'))
    }

    /// Whether a name without the prefix may still come from it, though that is less likely.
    pub fn blinds_others(&self) -> bool {
        [LOCKED_VAULT, MISSING_ROLE].contains(&self.reason)
    }
}

impl World<'_> {
    /// Built on first use: a clean run never needs it.
    pub fn graph(&self) -> &DependencyGraph {
        self.graph.get_or_init(|| crate::project::graph(self.db, self.invocation))
    }

    pub fn phrase(&self, cond: Cond, phrase: Phrase) {
        if cond.as_bool().is_none() {
            self.phrases.borrow_mut().record(cond, phrase);
            self.trace(|traces| traces.phrases.push((cond, phrase)));
        }
    }

    /// Notes what the step at hand leaves in the world, if the run is recorded.
    pub fn trace(&self, note: impl FnOnce(&mut Traces)) {
        if let Some(trail) = &self.trail {
            note(&mut trail.borrow_mut().traces);
        }
    }

    pub fn uses(&self, file: &Path) {
        self.trace(|traces| traces.files.push(file.to_owned()));
        if !self.files.borrow().contains(file) {
            self.files.borrow_mut().insert(file.to_owned());
        }
    }

    pub fn add_blind_spot(&mut self, spot: BlindSpot) {
        if !self.blind_spots.iter().any(|other| other.span == spot.span && other.prefix == spot.prefix) {
            self.blind_spots.push(spot);
        }
    }

    /// The run has loaded a file of variables.
    pub fn loads(&mut self, vars: &Arc<Vars>) {
        self.note_locked(vars);
        if let Some(trail) = &mut self.trail {
            trail.get_mut().vars.entry(Arc::as_ptr(vars)).or_insert_with(|| vars.clone());
        }
    }

    /// Notes the vault files in `vars` that could not be decrypted.
    pub fn note_locked(&mut self, vars: &Vars) {
        for &span in &vars.locked {
            self.add_blind_spot(BlindSpot {
                span,
                reason: LOCKED_VAULT,
                prefix: Some("vault_".into()),
                any_name: false,
            });
        }
    }
}

pub const MISSING_ROLE: &str = "it may be set by a role that is not installed";
pub const VARS_PLUGIN: &str = "it may come from a vars plugin, which is never executed";
pub const LOCKED_VAULT: &str = "it may be in a vault that could not be decrypted";

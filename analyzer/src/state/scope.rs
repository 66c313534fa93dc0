//! What encloses a task: its play, its role, and the blocks and includes above it.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{
    Name, Span,
    lazy::{Lazy, Vars},
    playbook::{FromFiles, Keywords, Play, Role, RoleLocation},
};
use rustc_hash::FxHashMap;

#[derive(Clone)]
pub struct Scope {
    pub play: Rc<PlayScope>,
    pub role: Option<Rc<RoleRun>>,
    /// Outermost first.
    pub frames: Vec<Frame>,
    pub tags: Vec<Name>,
    pub collections: Vec<Name>,
    /// The task files being run, outermost first.
    pub files: Vec<PathBuf>,
    /// How many of `files` belong to the play or to outer roles.
    pub outer_files: usize,
    /// A failure here goes to a `rescue`.
    pub rescued: bool,
    /// Tags do not select among handlers.
    pub in_handler: bool,
}

/// The keywords of one enclosing play, role entry, block, import or include.
#[derive(Clone)]
pub struct Frame {
    pub keywords: Arc<Keywords>,
    /// Its keywords pass to the tasks inside. Those of a dynamic include do not.
    pub inherited: bool,
    pub kind: FrameKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    /// A play or an `import_playbook`. Its vars are play vars, and are found in the [`PlayScope`].
    Play,
    Block,
    /// An entry of `roles` or of `dependencies`. Its vars are found in the [`RoleRun`].
    RoleEntry,
    ImportTasks,
    ImportRole,
    /// Its vars are include params, which beat `set_fact`.
    Include,
}

#[derive(Default)]
pub struct PlayScope {
    pub play: Option<Arc<Play>>,
    /// The play's `vars`, then those of the imports around it.
    pub vars: Vec<Arc<Vars>>,
    pub prompts: Vec<(Name, Span)>,
    pub role_defaults: RefCell<Exports>,
    pub role_vars: RefCell<Exports>,
    /// The play's roles, and the roles that they depend on.
    pub role_names: RefCell<[Vec<Name>; 2]>,
}

/// What the roles of a play show to all its tasks.
#[derive(Default)]
pub struct Exports {
    layers: Vec<Arc<Vars>>,
    version: usize,
    /// The layers that hold each name asked for so far: a play can have a hundred.
    holders: FxHashMap<Name, Rc<[Arc<Vars>]>>,
}

/// One application of a role.
pub struct RoleRun {
    pub location: RoleLocation,
    pub role: Arc<Role>,
    pub key: RoleKey,
    /// The role that depends on it or includes it.
    pub parent: Option<Rc<RoleRun>>,
    /// Each from low to high precedence, with what dependencies and parents contribute.
    pub defaults: Vec<Arc<Vars>>,
    pub vars: Vec<Arc<Vars>>,
    pub params: Vec<Arc<Vars>>,
    /// The `vars` of its entry, which are among `vars` too. `include_role` and `import_role` make no entry.
    pub entry_vars: Option<Arc<Vars>>,
}

/// Equal for applications that count as the same, of which only the first runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RoleKey(u64);

impl RoleKey {
    pub fn new(location: &RoleLocation, from: &FromFiles, identity: u64) -> RoleKey {
        use std::hash::BuildHasher;
        RoleKey(rustc_hash::FxBuildHasher.hash_one((&location.path, from, identity)))
    }
}

impl RoleRun {
    /// This role, then its parents.
    pub fn chain(&self) -> impl Iterator<Item = &RoleRun> {
        std::iter::successors(Some(self), |role| role.parent.as_deref())
    }

    pub fn full_name(&self) -> Name {
        self.location
            .collection
            .map_or(self.location.name, |collection| format!("{collection}.{}", self.location.name).into())
    }
}

impl Exports {
    pub fn extend(&mut self, layers: impl IntoIterator<Item = Arc<Vars>>) {
        for layer in layers.into_iter().filter(|layer| !layer.entries.is_empty()) {
            if !self.layers.last().is_some_and(|last| Arc::ptr_eq(last, &layer)) {
                self.layers.retain(|other| !Arc::ptr_eq(other, &layer));
                self.layers.push(layer);
                self.holders.clear();
                self.version += 1;
            }
        }
    }

    pub fn holders(&mut self, name: Name) -> Rc<[Arc<Vars>]> {
        let holding = || self.layers.iter().filter(|layer| layer.entries.contains_key(&name)).cloned().collect();
        self.holders.entry(name).or_insert_with(holding).clone()
    }

    /// Grows whenever the layers change.
    pub fn version(&self) -> usize {
        self.version
    }

    pub fn layers(&self) -> &[Arc<Vars>] {
        &self.layers
    }
}

impl Scope {
    pub fn new(play: PlayScope) -> Scope {
        Scope {
            play: Rc::new(play),
            role: None,
            frames: Vec::new(),
            tags: Vec::new(),
            collections: Vec::new(),
            files: Vec::new(),
            outer_files: 0,
            rescued: false,
            in_handler: false,
        }
    }

    /// The task files through which the task was reached within its role, innermost first.
    pub fn includers(&self) -> Vec<&Path> {
        self.files[self.outer_files..].iter().rev().map(PathBuf::as_path).collect()
    }

    /// The keywords that apply to a task with `own`, outermost first.
    pub fn inherited<'a>(&'a self, own: &'a Keywords) -> impl DoubleEndedIterator<Item = &'a Keywords> + Clone {
        self.frames.iter().filter(|frame| frame.inherited).map(|frame| &*frame.keywords).chain([own])
    }

    /// The innermost setting of a keyword.
    pub fn keyword<'a>(&'a self, own: &'a Keywords, field: fn(&Keywords) -> &Option<Lazy>) -> Option<&'a Lazy> {
        self.inherited(own).rev().find_map(|keywords| field(keywords).as_ref())
    }
}

//! What encloses a task: its play, its role, and the blocks and includes above it.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use derive_more::Deref;
use playproof_graph::{
    Name, Span,
    lazy::{Lazy, Vars},
    playbook::{FromFiles, Keywords, Play, Role, RoleLocation},
};
use rustc_hash::FxHashMap;

use super::Layer;
use crate::domain::{Cond, Mark};

#[derive(Clone)]
pub struct Scope {
    pub play: Rc<PlayScope>,
    pub role: Option<Rc<RoleRun>>,
    pub enclosing: Enclosing,
    pub tags: Vec<Name>,
    /// Only the run knows one of the tags, and it lets the tasks run under this condition.
    pub unknown_tag: Option<Cond>,
    pub collections: Vec<Name>,
    /// The task files being run, outermost first.
    pub files: Vec<PathBuf>,
    /// How many of `files` belong to the play or to outer roles.
    pub outer_files: usize,
    /// Tags do not select among handlers.
    pub in_handler: bool,
}

/// The keywords around a task. With the task itself, they are all that its evaluation reads without that being tracked.
#[derive(Clone, Default, PartialEq)]
pub struct Enclosing {
    /// Outermost first.
    pub frames: Vec<Frame>,
    /// A failure here goes to a `rescue`.
    pub rescued: bool,
}

/// The keywords of one enclosing play, role entry, block, import or include.
#[derive(Clone)]
pub struct Frame {
    pub keywords: Arc<Keywords>,
    /// Its keywords pass to the tasks inside. Those of a dynamic include do not.
    pub inherited: bool,
    pub kind: FrameKind,
}

/// Keywords from a file that has not changed are known by their address.
impl PartialEq for Frame {
    fn eq(&self, other: &Frame) -> bool {
        Arc::ptr_eq(&self.keywords, &other.keywords) && (self.inherited, self.kind) == (other.inherited, other.kind)
    }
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
}

/// What the roles of the current play show to all its tasks.
#[derive(Clone, Default)]
pub struct Exports {
    defaults: ByName,
    vars: ByName,
    roles: Vec<Name>,
    dependencies: Vec<Name>,
    files: Vec<Arc<Vars>>,
}

/// The play's [`Exports`], with every file of variables that has come or gone since the run began.
#[derive(Default, Deref)]
pub struct Exported {
    #[deref]
    present: Exports,
    changes: Vec<Arc<Vars>>,
}

/// Files of variables, from low to high precedence. A play can have a hundred, so they are found by what they define.
#[derive(Clone, Default)]
pub struct ByName {
    holders: FxHashMap<Name, Vec<Layer>>,
    latest: Option<(Cond, Arc<Vars>)>,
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
    pub fn defaults(&self) -> &ByName {
        &self.defaults
    }

    pub fn vars(&self) -> &ByName {
        &self.vars
    }

    /// The play's roles.
    pub fn roles(&self) -> &[Name] {
        &self.roles
    }

    /// The roles that those depend on.
    pub fn dependencies(&self) -> &[Name] {
        &self.dependencies
    }
}

impl Exported {
    pub fn changes(&self) -> &[Arc<Vars>] {
        &self.changes
    }

    /// Goes back to what was exported earlier, or to nothing.
    pub fn go_back(&mut self, earlier: Exports) {
        let later = std::mem::replace(&mut self.present, earlier).files;
        self.changes.extend(later.into_iter().skip(self.present.files.len()));
    }

    pub fn add_role(&mut self, role: Name, dependencies: impl IntoIterator<Item = Name>) {
        self.present.roles.push(role);
        self.present.dependencies.extend(dependencies);
    }

    pub fn add_variables<'v>(
        &mut self,
        when: Cond,
        defaults: impl Iterator<Item = &'v Arc<Vars>>,
        vars: impl Iterator<Item = &'v Arc<Vars>>,
    ) {
        let Exports { defaults: all_defaults, vars: all_vars, files, .. } = &mut self.present;
        let known = files.len();
        files.extend(defaults.filter(|layer| all_defaults.add(when, layer)).cloned());
        files.extend(vars.filter(|layer| all_vars.add(when, layer)).cloned());
        self.changes.extend_from_slice(&files[known..]);
    }
}

impl ByName {
    pub fn holding(&self, name: Name) -> &[Layer] {
        self.holders.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.holders.keys().copied()
    }

    /// Returns whether that changes anything.
    fn add(&mut self, when: Cond, vars: &Arc<Vars>) -> bool {
        let is_repeated = |(earlier, last): (Cond, Arc<Vars>)| earlier == when && Arc::ptr_eq(&last, vars);
        if vars.entries.is_empty() || self.latest.replace((when, vars.clone())).is_some_and(is_repeated) {
            return false;
        }
        for name in vars.entries.keys() {
            let holders = self.holders.entry(*name).or_default();
            holders.retain(|other| !Arc::ptr_eq(&other.vars, vars) || !other.when.implies(when));
            holders.push(Layer { when, vars: vars.clone(), mark: Mark::PUBLIC });
        }
        true
    }
}

impl Scope {
    pub fn new(play: PlayScope) -> Scope {
        Scope {
            play: Rc::new(play),
            role: None,
            enclosing: Enclosing::default(),
            tags: Vec::new(),
            unknown_tag: None,
            collections: Vec::new(),
            files: Vec::new(),
            outer_files: 0,
            in_handler: false,
        }
    }

    /// The task files through which the task was reached within its role, innermost first.
    pub fn includers(&self) -> Vec<&Path> {
        self.files[self.outer_files..].iter().rev().map(PathBuf::as_path).collect()
    }
}

impl Enclosing {
    /// The keywords that apply to a task with `own`, outermost first.
    pub fn inherited<'a>(&'a self, own: &'a Keywords) -> impl DoubleEndedIterator<Item = &'a Keywords> + Clone {
        self.frames.iter().filter(|frame| frame.inherited).map(|frame| &*frame.keywords).chain([own])
    }

    /// The innermost setting of a keyword.
    pub fn keyword<'a>(&'a self, own: &'a Keywords, field: fn(&Keywords) -> &Option<Lazy>) -> Option<&'a Lazy> {
        self.inherited(own).rev().find_map(|keywords| field(keywords).as_ref())
    }

    /// Likewise for one that has no field of its own.
    pub fn other_keyword<'a>(&'a self, own: &'a Keywords, name: &str) -> Option<&'a Lazy> {
        let mut settings = self.inherited(own).rev().flat_map(|keywords| &keywords.others);
        settings.find(|(other, _)| *other == name).map(|(_, setting)| setting)
    }
}

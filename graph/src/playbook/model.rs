//! The lowered form of playbooks and roles. Imports are not expanded here: their names may be templates.

use std::{path::PathBuf, sync::Arc};

use super::Action;
use crate::{
    Name, Problem, Refusal, Span, Unread,
    lazy::{Lazy, Snippet, Vars},
};

#[derive(Debug, Default)]
pub struct Playbook {
    pub entries: Vec<Entry>,
    pub problems: Vec<Problem>,
    /// Why the file gave nothing. The only problem then says the same in words.
    pub unread: Option<Unread>,
}

#[derive(Debug)]
pub enum Entry {
    Play(Arc<Play>),
    /// `import_playbook`, or the old `include`. Inline `k=v` parameters are among the keywords' vars.
    Import {
        span: Span,
        file: Lazy,
        keywords: Arc<Keywords>,
    },
}

#[derive(Debug)]
pub struct Play {
    /// From the play's first key to the end of its last value.
    pub span: Span,
    pub keywords: Arc<Keywords>,
    pub hosts: Lazy,
    pub gather_facts: Option<Lazy>,
    pub gather_subset: Option<Lazy>,
    pub serial: Option<Lazy>,
    pub order: Option<Lazy>,
    /// Templated once, with no host: `strategy`, `max_fail_percentage`, `force_handlers` and the like.
    pub settings: Vec<(Name, Lazy)>,
    /// Each entry is a list of alternatives, of which the first that exists is loaded.
    pub vars_files: Vec<Vec<Lazy>>,
    pub vars_prompt: Vec<(Name, Span)>,
    pub pre_tasks: Vec<Step>,
    pub roles: Vec<RoleEntry>,
    pub tasks: Vec<Step>,
    pub post_tasks: Vec<Step>,
    pub handlers: Vec<Step>,
}

impl Play {
    /// A play with nothing in it.
    pub fn new(span: Span, hosts: Lazy) -> Play {
        Play {
            span,
            keywords: Arc::default(),
            hosts,
            gather_facts: None,
            gather_subset: None,
            serial: None,
            order: None,
            settings: Vec::new(),
            vars_files: Vec::new(),
            vars_prompt: Vec::new(),
            pre_tasks: Vec::new(),
            roles: Vec::new(),
            tasks: Vec::new(),
            post_tasks: Vec::new(),
            handlers: Vec::new(),
        }
    }
}

/// The keywords that plays, roles, blocks and tasks share, and that tasks inherit.
#[derive(Debug, Default)]
pub struct Keywords {
    pub name: Option<Lazy>,
    pub vars: Arc<Vars>,
    pub when: Vec<Conditional>,
    /// One entry a tag. A template may give several.
    pub tags: Vec<Lazy>,
    pub delegate_to: Option<Lazy>,
    pub delegate_facts: Option<Lazy>,
    pub run_once: Option<Lazy>,
    pub ignore_errors: Option<Lazy>,
    pub ignore_unreachable: Option<Lazy>,
    pub check_mode: Option<Lazy>,
    pub no_log: Option<Lazy>,
    pub environment: Option<Lazy>,
    pub notify: Option<Lazy>,
    pub module_defaults: Option<Lazy>,
    pub collections: Vec<Name>,
    /// The other keywords that are templated for a task that runs (`become_user`, `retries`, `delay`…).
    /// Constants are kept too, since they hide an inherited template.
    pub others: Vec<(Name, Lazy)>,
}

/// One entry of `when`, `until`, `changed_when`, `failed_when` or `assert`'s `that`.
#[derive(Clone, Debug)]
pub enum Conditional {
    /// Any string, with or without delimiters.
    Text(Arc<Snippet>),
    /// Something other than a string, usually a bool.
    Other(Lazy),
}

impl Conditional {
    pub fn span(&self) -> Span {
        match self {
            Conditional::Text(snippet) => snippet.span(),
            Conditional::Other(lazy) => lazy.span,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    Task(Arc<Task>),
    Block(Arc<Block>),
}

#[derive(Debug)]
pub struct Block {
    pub span: Span,
    pub keywords: Arc<Keywords>,
    pub block: Vec<Step>,
    pub rescue: Vec<Step>,
    pub always: Vec<Step>,
}

#[derive(Debug, Default)]
pub struct Task {
    /// Starts where Ansible locates the task, and ends with its last value.
    pub span: Span,
    /// `local_action` shows as `delegate_to`; the inline parameters of an old `include` show as vars.
    pub keywords: Arc<Keywords>,
    /// The module's name without an `ansible.builtin.` or `ansible.legacy.` prefix. Empty if `templated_action` is set.
    pub module: Name,
    /// The module is written with `ansible.builtin.`, so that none of the project's own can replace it.
    pub is_builtin: bool,
    pub action: Action,
    pub templated_action: Option<Lazy>,
    /// Arguments from every form (`k=v`, a mapping, `args`). Free-form text is under `_raw_params`.
    /// A key can be a template, as in `set_fact`.
    pub args: Vec<(Lazy, Lazy)>,
    /// `args: "{{ x }}"`, or `module: "{{ x }}"` for a module that takes no free-form text.
    pub templated_args: Vec<Lazy>,
    /// `that` of an `assert`, or `var` of a `debug`, which are bare expressions. They are not among `args`.
    pub expressions: Vec<Conditional>,
    /// `apply` of an include. It is not among `args`.
    pub apply: Option<Arc<Keywords>>,
    pub register: Option<(Name, Span)>,
    /// `register` as a mapping, from Ansible 2.21: each name with the bare expression that gives its value.
    pub projections: Vec<(Name, Span, Conditional)>,
    pub looping: Option<Loop>,
    pub until: Vec<Conditional>,
    pub changed_when: Vec<Conditional>,
    pub failed_when: Vec<Conditional>,
    pub r#async: Option<Lazy>,
    pub poll: Option<Lazy>,
    pub listen: Vec<Lazy>,
    /// `static` of an old `include` or `include_role`.
    pub r#static: Option<bool>,
}

impl Task {
    /// The variable through which a task reads its own result, from Ansible 2.21. With projections, it is the `register`.
    pub const CURRENT: &str = "_task";

    pub fn arg(&self, name: &str) -> Option<&Lazy> {
        self.args.iter().rev().find(|(key, _)| key.as_written() == Some(name)).map(|(_, value)| value)
    }
}

#[derive(Debug)]
pub struct Loop {
    /// `items` for `with_items`, without a builtin prefix; `None` for `loop`.
    pub lookup: Option<Name>,
    pub source: Lazy,
    pub loop_var: Option<Lazy>,
    pub index_var: Option<Lazy>,
    pub label: Option<Lazy>,
    pub extended: Option<Lazy>,
    pub extended_allitems: Option<Lazy>,
    pub pause: Option<Lazy>,
    pub break_when: Vec<Conditional>,
}

/// An entry of a play's `roles` or of a role's `dependencies`.
#[derive(Clone, Debug)]
pub struct RoleEntry {
    pub span: Span,
    pub name: Lazy,
    pub keywords: Arc<Keywords>,
    /// The keys that are not keywords.
    pub params: Arc<Vars>,
    /// Equal for two entries that Ansible counts as the same application of a role:
    /// a hash of the params, `when`, `tags` and `vars` as written.
    pub identity: u64,
}

#[derive(Debug, Default)]
pub struct TaskFile {
    pub steps: Vec<Step>,
    pub problems: Vec<Problem>,
    /// Why the file gave nothing. The only problem then says the same in words.
    pub unread: Option<Unread>,
}

#[derive(Debug, Default)]
pub struct VarsFile {
    pub vars: Arc<Vars>,
    pub problems: Vec<Problem>,
    /// Why the file gave nothing. The only problem then says the same in words, but a locked vault has none.
    pub unread: Option<Unread>,
}

/// Where a role was found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RoleLocation {
    /// The value of `role_name`.
    pub name: Name,
    /// The value of `role_path`: absolute, with links resolved.
    pub path: PathBuf,
    /// `namespace.name`, for a role in a collection.
    pub collection: Option<Name>,
}

/// `tasks_from` and its like. `None` stands for `main`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FromFiles {
    pub tasks: Option<Name>,
    pub defaults: Option<Name>,
    pub vars: Option<Name>,
    pub handlers: Option<Name>,
}

impl FromFiles {
    /// Those of an `include_role` or `import_role` that are not templates.
    pub fn constant_in(task: &Task) -> FromFiles {
        let constant = |option| task.arg(option)?.as_const()?.as_str().map(Name::from);
        FromFiles {
            tasks: constant("tasks_from"),
            defaults: constant("defaults_from"),
            vars: constant("vars_from"),
            handlers: constant("handlers_from"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Role {
    /// One entry a file, in the order of loading: later ones win.
    pub defaults: Vec<Arc<Vars>>,
    pub vars: Vec<Arc<Vars>>,
    /// The path as found (links not resolved), with the file.
    pub tasks: Option<(PathBuf, Arc<TaskFile>)>,
    pub handlers: Option<(PathBuf, Arc<TaskFile>)>,
    pub dependencies: Vec<RoleEntry>,
    pub allow_duplicates: bool,
    pub collections: Vec<Name>,
    /// The names in `galaxy_info.platforms`.
    pub platforms: Vec<Name>,
    /// The options that `argument_specs` declares for this entry point.
    pub options: Vec<RoleOption>,
    /// A `tasks_from` or its like that names no file, as `tasks/NAME`.
    pub missing: Option<String>,
    /// From the role's meta, defaults and vars files.
    pub problems: Vec<Problem>,
    /// The role's folder, or those of its meta, defaults and vars files, that gave nothing. Faults are in `problems` too.
    pub unread: Vec<Refusal>,
}

#[derive(Debug)]
pub struct RoleOption {
    pub name: Name,
    pub span: Span,
    pub required: bool,
    /// All that is written about it.
    pub spec: Lazy,
}

//! The hosts and groups of an inventory.

use std::{path::PathBuf, sync::Arc};

use crate::{
    Name, NameMap, Refusal, Span,
    lazy::{Snippet, Vars},
};

/// An index into [`Inventory::hosts`].
pub type HostId = usize;
/// An index into [`Inventory::groups`].
pub type GroupId = usize;

pub const ALL: GroupId = 0;
pub const UNGROUPED: GroupId = 1;

#[derive(Clone, Debug)]
pub struct Inventory {
    pub hosts: NameMap<Host>,
    /// `all` and `ungrouped` come first.
    pub groups: NameMap<Group>,
    /// The folders beside which `group_vars` and `host_vars` are sought, in the order of the sources.
    pub dirs: Vec<PathBuf>,
    /// `constructed` sources, which the analyzer applies since they hold expressions.
    pub constructed: Vec<Arc<Constructed>>,
    /// The sources that were not read, or not to their end. Ansible too only warns of one that is at fault.
    pub unread: Vec<Refusal>,
}

#[derive(Clone, Debug, Default)]
pub struct Host {
    /// The groups that list the host directly.
    pub groups: Vec<GroupId>,
    /// From the inventory sources, not from `host_vars`. `host:2222` shows as `ansible_port`.
    pub vars: Arc<Vars>,
    /// The value of `inventory_file`; `None` for a host list or an added host.
    pub source: Option<Name>,
    /// The implicit localhost, which belongs to no group, not even `all`.
    pub implicit: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    /// The hosts that it lists directly.
    pub hosts: Vec<HostId>,
    pub children: Vec<GroupId>,
    pub parents: Vec<GroupId>,
    pub vars: Arc<Vars>,
    pub priority: i64,
    /// The length of the longest way down from `all`, as of the last [`Inventory::reconcile`].
    pub depth: usize,
}

#[derive(Debug, Default)]
pub struct Constructed {
    pub span: Span,
    /// It applies to this many hosts: those of the sources before it.
    pub hosts: usize,
    pub strict: bool,
    pub use_vars_plugins: bool,
    pub leading_separator: bool,
    pub compose: Vec<(Name, Span, Arc<Snippet>)>,
    pub groups: Vec<(Name, Arc<Snippet>)>,
    pub keyed_groups: Vec<KeyedGroup>,
}

#[derive(Debug)]
pub struct KeyedGroup {
    pub key: Arc<Snippet>,
    pub prefix: String,
    pub separator: String,
    pub parent_group: Option<Arc<Snippet>>,
    pub default_value: Option<String>,
    pub trailing_separator: bool,
}

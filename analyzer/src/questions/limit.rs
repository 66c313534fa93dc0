//! One row of `limits`.

use playproof_graph::Name;
use std::sync::Arc;

use super::Caused;

#[derive(Clone, Debug)]
pub struct Limit {
    pub limit: Name,
    pub kind: LimitKind,
    /// How many hosts it selects. Ansible refuses a limit that selects none.
    pub hosts: usize,
    pub caused: Arc<Caused>,
    /// If it breaks: hosts whose addition makes it safe, none of which can be dropped. Empty if there are none.
    pub safe_with: Arc<[Name]>,
    /// If a warm fact cache cures some of it: the hosts that must then still be added.
    pub once_gathered: Option<Arc<[Name]>>,
    /// The limit that was analyzed in its place: a host of its kind, or a group with the same hosts.
    pub like: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LimitKind {
    Host,
    Group,
    /// The pattern on the command line.
    Given,
}

/// Up to this many hosts, each is analyzed. Beyond, the first and the last of a kind stand for those between.
pub(super) const MOST_ONE_BY_ONE: usize = 32;

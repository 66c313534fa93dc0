//! What a task does to the state of the run.

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{Name, Problem, inventory::HostId, lazy::Vars, playbook::FromFiles};

use crate::{
    logic::{Cond, Traits},
    state::{BlindSpot, Gathering, Slot},
    value::{Item, Value},
};

#[derive(Clone)]
pub enum Effect {
    Write {
        owner: Owner,
        store: Store,
        name: Name,
        slot: Slot,
    },
    Gather {
        owner: Owner,
        gathering: Gathering,
    },
    LoadVars {
        owner: Owner,
        when: Cond,
        vars: Arc<Vars>,
        merges: bool,
    },
    AddHost {
        when: Cond,
        name: Value,
        groups: Vec<Item>,
        vars: Vec<(Name, Slot)>,
    },
    GroupBy {
        when: Cond,
        name: Value,
        parents: Vec<Name>,
    },
    /// The task has computed this name, of a host, a group or a variable, from a secret.
    Mask(Name),
    Notify {
        when: Cond,
        name: Value,
    },
    /// `index` is the position of the loop's item, and `items` are the loop's variables.
    Include {
        when: Cond,
        what: Included,
        index: usize,
        items: Vec<(Name, Slot)>,
    },
    Meta {
        when: Cond,
        action: Name,
    },
    /// The host fails, and does not ignore it.
    Fail {
        when: Cond,
    },
    Blind(BlindSpot),
    Assume(Cond),
    /// This many of the connection's variables have been checked.
    Connected(usize),
    /// The path now exists on the host, or no longer does.
    Path {
        when: Cond,
        path: Value,
        exists: bool,
    },
    /// A file of this name now exists.
    Wrote(String),
    Problem(Problem),
}

impl Effect {
    /// Whether it hands another host something that differs among the hosts of a lane.
    pub fn needs_one_host(&self) -> bool {
        let differs = match self {
            Effect::Write { owner: Owner::Host(_), slot, .. } => slot.when.traits(),
            Effect::Gather { owner: Owner::Host(_), gathering } => gathering.when.traits(),
            Effect::LoadVars { owner: Owner::Host(_), when, .. } => when.traits(),
            _ => return false,
        };
        differs.has(Traits::MINE)
    }
}

/// Who receives a task's facts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Itself,
    /// Through `delegate_facts`.
    Host(HostId),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    /// With `set_fact` and `register`.
    Set,
    Facts,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Included {
    Tasks(PathBuf),
    Role(RoleInclude),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RoleInclude {
    pub name: Name,
    /// The name may come from a secret.
    pub hidden: bool,
    pub from: FromFiles,
    pub public: bool,
    pub allow_duplicates: bool,
    pub validate: bool,
}

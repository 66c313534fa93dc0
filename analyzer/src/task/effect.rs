//! What a task does to the state of the run.

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{
    Name,
    inventory::HostId,
    playbook::{Action, Task, VarsFile},
};

use crate::{
    domain::{Cond, Given, Item, Marked, Renaming, Traits, Value},
    state::{Gathering, Layer, Slot, Written},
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
        file: Layer,
        merges: bool,
    },
    AddHost {
        when: Cond,
        name: Marked<Value>,
        groups: Marked<Vec<Item>>,
        vars: Vec<(Name, Slot)>,
    },
    GroupBy {
        when: Cond,
        name: Marked<Value>,
        parents: Vec<Marked<Name>>,
    },
    /// The task has computed the name of a variable.
    MadeName(Marked<Name>),
    Notify {
        ran: Cond,
        changed: Cond,
        name: Marked<Value>,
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
        action: Meta,
    },
    /// The host fails, and does not ignore it.
    Fail {
        when: Cond,
    },
    Assume(Cond),
    /// The task runs a program, which may make any file.
    RanProgram {
        on_controller: bool,
    },
    /// The path now exists on the host, or no longer does.
    Path {
        when: Cond,
        path: Value,
        exists: bool,
    },
    Wrote(Written),
    /// A file of variables is faulty or locked.
    Unread(Arc<VarsFile>),
}

impl Effect {
    /// The same in other terms, for another lane to take.
    pub fn rename(&self, renaming: Renaming) -> Effect {
        let mut effect = self.clone();
        match &mut effect {
            Effect::Write { slot, .. } => *slot = slot.rename(renaming),
            Effect::Gather { gathering: Gathering { when, .. }, .. }
            | Effect::LoadVars { file: Layer { when, .. }, .. }
            | Effect::Meta { when, .. }
            | Effect::Fail { when } => *when = when.rename(renaming),
            Effect::AddHost { when, name, groups, vars } => {
                (*when, name.value) = (when.rename(renaming), name.value.rename(renaming));
                for group in &mut groups.value {
                    (group.when, group.value) = (group.when.rename(renaming), group.value.rename(renaming));
                }
                vars.iter_mut().for_each(|(_, slot)| *slot = slot.rename(renaming));
            }
            _ => {}
        }
        effect
    }

    /// Whether the run would have to follow a test of the host's own name. A value that holds one can be stored.
    pub fn hangs_on_the_name(&self) -> bool {
        let when = match self {
            Effect::Write { slot: Slot { when, .. }, .. }
            | Effect::Gather { gathering: Gathering { when, .. }, .. }
            | Effect::LoadVars { file: Layer { when, .. }, .. }
            | Effect::Include { when, .. }
            | Effect::Meta { when, .. }
            | Effect::Fail { when }
            | Effect::Assume(when) => when.traits(),
            Effect::GroupBy { when, name, .. } => when.traits() | name.value.traits(),
            Effect::Notify { ran, changed, name } => ran.traits() | changed.traits() | name.value.traits(),
            _ => Traits::NONE,
        };
        when.has(Traits::OWN_NAME)
    }

    /// Whether it adds nothing to `earlier`.
    pub(super) fn repeats(&self, earlier: &Effect) -> bool {
        match (self, earlier) {
            (Effect::RanProgram { on_controller }, Effect::RanProgram { on_controller: other }) => {
                on_controller == other
            }
            (Effect::Wrote(file), Effect::Wrote(other)) => file == other,
            _ => false,
        }
    }

    /// Whether it hands another host something that differs among the hosts of a lane.
    pub fn needs_one_host(&self) -> bool {
        let differs = match self {
            Effect::Write { owner: Owner::Host(_), slot, .. } => slot.when.traits(),
            Effect::Gather { owner: Owner::Host(_), gathering } => gathering.when.traits(),
            Effect::LoadVars { owner: Owner::Host(_), file, .. } => file.when.traits(),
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
    pub name: Marked<Name>,
    /// `tasks_from`, `defaults_from`, `vars_from` and `handlers_from`.
    pub from: [Given<Name>; 4],
    pub public: Given<bool>,
    pub allow_duplicates: Given<bool>,
    pub validate: Given<bool>,
}

/// The actions of `meta`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Meta {
    FlushHandlers,
    EndHost,
    EndRole,
    EndBatch,
    EndPlay,
    ClearFacts,
    ClearHostErrors,
    RefreshInventory,
    ResetConnection,
    Noop,
}

impl Meta {
    /// Ansible does not template the action's name.
    pub fn of(task: &Task) -> Option<Meta> {
        if task.action != Action::Meta {
            return None;
        }
        Some(match task.arg("_raw_params")?.as_written()?.trim() {
            "flush_handlers" => Meta::FlushHandlers,
            "end_host" => Meta::EndHost,
            "end_role" => Meta::EndRole,
            "end_batch" => Meta::EndBatch,
            "end_play" => Meta::EndPlay,
            "clear_facts" => Meta::ClearFacts,
            "refresh_inventory" => Meta::RefreshInventory,
            "clear_host_errors" => Meta::ClearHostErrors,
            "reset_connection" => Meta::ResetConnection,
            "noop" => Meta::Noop,
            _ => return None,
        })
    }

    /// Whether the `linear` strategy lets the first host decide for all.
    pub fn runs_once(self) -> bool {
        matches!(self, Meta::EndPlay | Meta::EndBatch | Meta::ClearFacts | Meta::ClearHostErrors)
    }

    pub(super) fn heeds_when(self) -> bool {
        !matches!(self, Meta::Noop | Meta::RefreshInventory | Meta::ResetConnection)
    }
}

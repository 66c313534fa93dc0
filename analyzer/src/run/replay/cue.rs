//! The circumstances of a step: all that its evaluation may depend on without leaving a [`crate::state::Trail`].

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{Name, inventory::HostId, lazy::Vars, playbook::Task};

use crate::{
    logic::Cond,
    run::{Active, Run},
    state::{LaneId, PlayScope, RoleRun, Scope, Slot, World},
};

/// Whether a layer of the recording stands for this one of the replay.
type SameLayer<'a> = &'a dyn Fn(&Arc<Vars>, &Arc<Vars>) -> bool;

pub(super) struct Cue {
    pub task: Arc<Task>,
    pub scope: Rc<Scope>,
    pub once: bool,
    /// A digest of what seldom changes: the hosts, their groups and lanes, the play's batch and the roles loaded.
    pub stage: u64,
    exported: Rc<Exported>,
    lanes: Vec<LaneCue>,
}

/// What the play's roles show to its tasks at this moment.
#[derive(Default)]
struct Exported {
    defaults: Vec<Arc<Vars>>,
    vars: Vec<Arc<Vars>>,
    names: [Vec<Name>; 2],
}

struct LaneCue {
    id: LaneId,
    reach: Cond,
    connection_checked: usize,
    items: Vec<(Name, Slot)>,
    vars_files: Vec<(Cond, Arc<Vars>)>,
}

/// Makes cues, and shares what is the same from one to the next.
#[derive(Default)]
pub(in crate::run) struct Prompter {
    progress: Progress,
    stage: u64,
    exported: Rc<Exported>,
}

/// The stage can differ only once this does.
#[derive(Clone, Copy, Default, PartialEq)]
struct Progress {
    plays: usize,
    first_of_batch: Option<HostId>,
    lanes: usize,
    roles: usize,
    blind_spots: usize,
}

impl Prompter {
    pub(super) fn cue(&mut self, run: &Run, task: &Arc<Task>, scope: &Rc<Scope>, once: bool, active: &Active) -> Cue {
        let world = &run.world;
        let progress = Progress {
            plays: run.history.plays.len(),
            first_of_batch: world.batch.first().map(|(host, _)| *host),
            lanes: world.lanes.count(),
            roles: world.role_paths.len(),
            blind_spots: world.blind_spots.len(),
        };
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.stage = stage(world, progress.plays);
        }
        if !self.exported.is_current(&scope.play) {
            self.exported = Rc::new(Exported::of(&scope.play));
        }
        let lanes = active.iter().map(|&(id, reach)| {
            let lane = &world.lanes[id];
            let (items, vars_files) = (lane.items.clone(), lane.vars_files.clone());
            LaneCue { id, reach, connection_checked: lane.connection_checked, items, vars_files }
        });
        let (task, scope, exported) = (task.clone(), scope.clone(), self.exported.clone());
        Cue { task, scope, once, stage: self.stage, exported, lanes: lanes.collect() }
    }
}

impl Cue {
    /// `self` is of the recording. What comes from a file that has not changed is known by its address.
    pub fn is_like(&self, new: &Cue, same_layer: SameLayer) -> bool {
        let (old, layers) = (self, |old: &[Arc<Vars>], new: &[Arc<Vars>]| pairwise(old, new, same_layer));
        Arc::ptr_eq(&old.task, &new.task)
            && (old.once, old.stage) == (new.once, new.stage)
            && pairwise(&old.lanes, &new.lanes, |old, new| old.is_like(new, same_layer))
            && is_same_scope(&old.scope, &new.scope, same_layer)
            && old.exported.names == new.exported.names
            && layers(&old.exported.defaults, &new.exported.defaults)
            && layers(&old.exported.vars, &new.exported.vars)
    }
}

impl Exported {
    fn of(play: &PlayScope) -> Exported {
        Exported {
            defaults: play.role_defaults.borrow().layers().to_vec(),
            vars: play.role_vars.borrow().layers().to_vec(),
            names: play.role_names.borrow().clone(),
        }
    }

    fn is_current(&self, play: &PlayScope) -> bool {
        pairwise(&self.defaults, play.role_defaults.borrow().layers(), Arc::ptr_eq)
            && pairwise(&self.vars, play.role_vars.borrow().layers(), Arc::ptr_eq)
            && self.names == *play.role_names.borrow()
    }
}

impl LaneCue {
    fn is_like(&self, new: &LaneCue, same_layer: SameLayer) -> bool {
        (self.id, self.reach, self.connection_checked) == (new.id, new.reach, new.connection_checked)
            && are_same_slots(&self.items, &new.items)
            && pairwise(&self.vars_files, &new.vars_files, |old, new| old.0 == new.0 && same_layer(&old.1, &new.1))
    }
}

pub(super) fn pairwise<T>(old: &[T], new: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new))
}

pub(super) fn are_same_slots(old: &[(Name, Slot)], new: &[(Name, Slot)]) -> bool {
    pairwise(old, new, |old, new| old.0 == new.0 && old.1.holds_the_same(&new.1))
}

/// The frames hold the play's keywords too, and with them its variables.
fn is_same_scope(old: &Scope, new: &Scope, same_layer: SameLayer) -> bool {
    let Scope { play, role, frames, tags: _, collections, files, outer_files, rescued, in_handler: _ } = old;
    play.play.as_ref().map(Arc::as_ptr) == new.play.play.as_ref().map(Arc::as_ptr)
        && pairwise(frames, &new.frames, |old, new| Arc::ptr_eq(&old.keywords, &new.keywords) && old.kind == new.kind)
        && (collections, outer_files, rescued) == (&new.collections, &new.outer_files, &new.rescued)
        && pairwise(files, &new.files, |old, new| old.as_os_str() == new.as_os_str())
        && is_same_role(role.as_deref(), new.role.as_deref(), same_layer)
}

fn is_same_role(old: Option<&RoleRun>, new: Option<&RoleRun>, same_layer: SameLayer) -> bool {
    let (Some(old), Some(new)) = (old, new) else { return old.is_none() && new.is_none() };
    let RoleRun { location, role: _, key: _, entry_vars, parent, defaults, vars, params } = old;
    (location, entry_vars.is_some()) == (&new.location, new.entry_vars.is_some())
        && [(defaults, &new.defaults), (vars, &new.vars), (params, &new.params)]
            .into_iter()
            .all(|(old, new)| pairwise(old, new, same_layer))
        && is_same_role(parent.as_deref(), new.parent.as_deref(), same_layer)
}

fn stage(world: &World, play: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    (play, &world.play_hosts, &world.batch, &world.search.playbook_dir, &world.role_paths).hash(&mut hasher);
    (world.stand_in, world.has_missing_role).hash(&mut hasher);
    for spot in world.blind_spots.iter().filter(|spot| spot.prefix.is_some()) {
        (&spot.prefix, spot.reason).hash(&mut hasher);
    }
    for (name, group) in &world.inventory.groups {
        (name, &group.hosts).hash(&mut hasher);
    }
    for lane in world.lanes.iter() {
        // A file that had no variables when it was recorded is not known as a file of variables.
        let own = world.host_vars[lane.hosts[0]].iter().filter(|vars| !vars.entries.is_empty()).count();
        (lane.id, &lane.hosts, lane.kind.hosts.len(), &lane.groups, lane.group_vars.len(), own).hash(&mut hasher);
    }
    hasher.finish()
}

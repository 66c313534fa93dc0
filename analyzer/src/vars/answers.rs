//! What each name stands for in a lane, kept from one task to the next.
//!
//! Each name knows the names whose read sets hold it, and forgetting a name forgets those too. Between tasks, only the
//! names that the two scopes differ in, or that the lane has changed, are forgotten. So a dict that is built from
//! hundreds of variables costs nothing to read again. An answer with a volatile read set lasts for one evaluation.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use playproof_graph::{Name, inventory::HostId, lazy::Vars, playbook::Task, plugins::ModuleFacts};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Read, ReadSet,
    connection::{ConnectionNames, ConnectionVariable, is_of_a_connection},
    definitions::Stack,
    differences::Differing,
    facts::may_be_gathered,
    read_set::{Checked, Dependency, Resolved},
};
use crate::{
    ansible::tables::connection::Uses,
    domain::{Mark, Value, Who},
    state::{Change, FrameKind, Lane, Lanes, PlayScope, RoleRun, Scope, World},
    template::{Located, Sought},
};

type Table<K, V> = RefCell<FxHashMap<K, V>>;

/// What one run has worked out from its state.
#[derive(Default)]
pub struct Cache {
    lanes: Vec<RefCell<Answers>>,
    /// What `hostvars` gives for hosts other than the one that asks. It lasts for one step.
    pub(super) of_others: Table<(HostId, Name), Rc<Resolved>>,
    /// The large read sets that have been checked in this step, as far as they are about named hosts.
    pub(super) checked: Table<*const ReadSet, Rc<Checked>>,
    /// Where files were found in this step. Each lane asks for the same.
    pub(super) located: Table<(Rc<str>, Sought), Located>,

    pub(super) connection_names: RefCell<ConnectionNames>,
    pub(super) connection_uses: Table<Name, Uses>,
    /// Values that are costly for many hosts, each with the version of the state that it is of.
    by_version: Table<(Name, usize, HostId), (u64, Value)>,
    /// By the value, and the version of the hosts.
    pub(super) marks_of_names: Table<(Value, u64), Mark>,
    pub(super) platforms: Table<Who, Rc<[Value; 4]>>,
    pub(super) interfaces: Table<Name, bool>,
    pub(super) cacheable: Table<Name, bool>,
    pub(super) misspelt: Table<Name, bool>,
    pub(super) module_facts: Table<Name, ModuleFacts>,
    pub(super) own_plugins: Table<(Name, bool), bool>,
    pub(super) differing: Rc<RefCell<Differing>>,
    /// Every name that has been read, if there are extra variables to check against them.
    pub(super) names_read: RefCell<FxHashSet<Name>>,
}

#[derive(Default)]
pub(super) struct Answers {
    entries: FxHashMap<Name, Entry>,
    volatile: Vec<Name>,
    /// The names that may be facts, or that read `ansible_facts`.
    of_facts: FxHashSet<Name>,
    /// Of this many variables of a connection, those that are defined. It lasts while their stacks do.
    pub connection: Option<(usize, Rc<[ConnectionVariable]>)>,
    /// The state and the scope that the answers are for.
    version: u64,
    changes: usize,
    exports: usize,
    play: Option<Rc<PlayScope>>,
    role: Option<Rc<RoleRun>>,
    enclosing: Vec<(Arc<Vars>, Option<FrameKind>)>,
}

#[derive(Default)]
struct Entry {
    stack: Option<Rc<Stack>>,
    resolved: Option<Rc<Resolved>>,
    readers: Vec<Name>,
}

impl Cache {
    pub fn new(differing: Rc<RefCell<Differing>>) -> Cache {
        differing.borrow_mut().start_run();
        Cache { differing, ..Cache::default() }
    }

    /// The state may have changed since the last evaluation.
    pub fn start_step(&mut self, world: &World) {
        self.differing.borrow_mut().update(world);
        self.of_others.get_mut().clear();
        self.located.get_mut().clear();

        self.checked.get_mut().clear();
    }

    pub fn has_read(&self, name: Name) -> bool {
        self.names_read.borrow().contains(&name)
    }

    pub fn names_read(&self) -> Vec<Name> {
        self.names_read.borrow().iter().copied().collect()
    }

    pub(super) fn enter(&mut self, world: &World, lane: &Lane, scope: &Scope, task: Option<&Task>) {
        self.lanes.resize_with(world.lanes.count(), Default::default);
        // With reuse off nothing is kept between evaluations, so that the two ways check each other.
        if !world.setup.invocation.share_hosts {
            self.start_step(world);
            self.by_version.get_mut().clear();
            [lane.id(), Lanes::HOSTLESS].into_iter().for_each(|lane| self.lanes[lane].get_mut().clear());
        }
        // That lane tells every other which variables of a connection the scope has.
        self.lanes[Lanes::HOSTLESS].get_mut().enter(world, &world.lanes[Lanes::HOSTLESS], scope, task);
        self.lanes[lane.id()].get_mut().enter(world, lane, scope, task);
    }

    pub(super) fn of(&self, lane: &Lane) -> std::cell::RefMut<'_, Answers> {
        self.lanes[lane.id()].borrow_mut()
    }

    pub(super) fn versioned(&self, key: (Name, usize, HostId), version: u64, compute: impl FnOnce() -> Value) -> Value {
        let known = self.by_version.borrow().get(&key).filter(|(of, _)| *of == version).map(|(_, value)| value.clone());
        known.unwrap_or_else(|| {
            let value = compute();
            self.by_version.borrow_mut().insert(key, (version, value.clone()));
            value
        })
    }
}

impl Answers {
    pub fn stack(&self, name: Name) -> Option<Rc<Stack>> {
        self.entries.get(&name)?.stack.clone()
    }

    pub fn set_stack(&mut self, name: Name, stack: Rc<Stack>) {
        self.of_facts.extend(may_be_gathered(name).then_some(name));
        self.entries.entry(name).or_default().stack = Some(stack);
    }

    pub fn resolved(&self, name: Name) -> Option<Rc<Resolved>> {
        self.entries.get(&name)?.resolved.clone()
    }

    pub fn is_resolved_as(&self, name: Name, resolved: &Rc<Resolved>) -> bool {
        self.entries
            .get(&name)
            .and_then(|entry| entry.resolved.as_ref())
            .is_some_and(|known| Rc::ptr_eq(known, resolved))
    }

    pub fn set_resolved(&mut self, name: Name, resolved: Rc<Resolved>) {
        self.add_reader(name, &resolved.reads);
        if resolved.reads.is_volatile {
            self.volatile.push(name);
        }
        self.entries.entry(name).or_default().resolved = Some(resolved);
    }

    /// Forgets what the name stands for, though its definitions in the state are the same.
    pub fn forget_answer(&mut self, name: Name) {
        if let Some(entry) = self.entries.get_mut(&name) {
            entry.resolved = None;
            std::mem::take(&mut entry.readers).into_iter().for_each(|reader| self.forget_answer(reader));
        }
    }

    pub fn forget_volatile(&mut self) {
        while let Some(name) = self.volatile.pop() {
            self.forget_answer(name);
        }
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.volatile.clear();
        self.of_facts.clear();
        self.connection = None;
    }

    fn add_reader(&mut self, reader: Name, reads: &ReadSet) {
        for dependency in &reads.dependencies {
            match dependency {
                Dependency::Variable { host: None, name, .. } | Dependency::Written(name, _) => {
                    let readers = &mut self.entries.entry(*name).or_default().readers;
                    if !readers.iter().rev().take(32).any(|other| *other == reader) {
                        readers.push(reader);
                    }
                }
                Dependency::Nested(inner) => self.add_reader(reader, inner),
                Dependency::State(read) if matches!(**read, Read::Fact { .. } | Read::HasFacts { .. }) => {
                    self.of_facts.insert(reader);
                }
                _ => {}
            }
        }
    }

    fn forget(&mut self, name: Name) {
        if let Some(entry) = self.entries.get_mut(&name) {
            if entry.stack.take().is_some() && is_of_a_connection(name) {
                self.connection = None;
            }
            self.forget_answer(name);
        }
    }

    /// Forgets what may be different for this task.
    fn enter(&mut self, world: &World, lane: &Lane, scope: &Scope, task: Option<&Task>) {
        let changes = &lane.variables.changes()[self.changes..];
        if self.version != world.version() || changes.contains(&Change::Everything) {
            self.version = world.version();
            self.clear();
        }
        if self.play.as_ref().is_none_or(|play| !Rc::ptr_eq(play, &scope.play)) {
            for play in self.play.replace(scope.play.clone()).iter().chain([&scope.play]) {
                play.vars.iter().for_each(|vars| self.forget_all(vars));
                play.prompts.iter().for_each(|(name, _)| self.forget(*name));
            }
        }
        let exported = &world.exports.changes()[self.exports..];
        self.exports += exported.len();
        if !self.entries.is_empty() {
            exported.iter().for_each(|vars| self.forget_all(vars));
        }
        self.changes += changes.len();
        for change in changes {
            match change {
                Change::Name(name) => self.forget(*name),
                Change::Facts => std::mem::take(&mut self.of_facts).into_iter().for_each(|name| self.forget(name)),
                Change::Everything => {}
            }
        }
        self.forget_volatile();
        if self.role.as_ref().map(Rc::as_ptr) != scope.role.as_ref().map(Rc::as_ptr) {
            let old = std::mem::replace(&mut self.role, scope.role.clone());
            type Part = fn(&RoleRun) -> &[Arc<Vars>];
            let parts: [Part; 3] = [|role| &role.defaults, |role| &role.vars, |role| &role.params];
            for part in parts {
                let (old, new) = (old.as_deref().map_or(&[][..], part), scope.role.as_deref().map_or(&[][..], part));
                let shared = old.iter().zip(new).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
                old[shared..].iter().chain(&new[shared..]).for_each(|vars| self.forget_all(vars));
            }
        }
        let frames = scope.enclosing.frames.iter().map(|frame| (&frame.keywords.vars, Some(frame.kind)));
        let new =
            frames.chain(task.map(|task| (&task.keywords.vars, None))).filter(|(vars, _)| !vars.entries.is_empty());
        let is_same = |(old, new): &(&(Arc<Vars>, _), (&Arc<Vars>, _))| Arc::ptr_eq(&old.0, new.0) && old.1 == new.1;
        let shared = self.enclosing.iter().zip(new.clone()).take_while(is_same).count();
        self.enclosing.split_off(shared).iter().for_each(|(vars, _)| self.forget_all(vars));
        for (vars, kind) in new.skip(shared) {
            self.forget_all(vars);
            self.enclosing.push((vars.clone(), kind));
        }
    }

    fn forget_all(&mut self, vars: &Vars) {
        // A lane that mostly takes over the steps of others knows few names.
        if self.entries.len() < vars.entries.len() {
            let known = Vec::from_iter(self.entries.keys().copied().filter(|name| vars.entries.contains_key(name)));
            known.into_iter().for_each(|name| self.forget(name));
        } else {
            vars.entries.keys().for_each(|name| self.forget(*name));
        }
    }
}

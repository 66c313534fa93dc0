//! What each name stands for in a lane, kept from one task to the next.
//!
//! It works like a spreadsheet. Each answer knows the answers that were computed from it, and forgetting a name
//! forgets those too. Between tasks, only the names that the two scopes or the tasks' writes differ in are forgotten,
//! so a dict built from hundreds of variables costs nothing to read again. An answer that depends on more than
//! names, such as on another host or on the path, is *fleeting*: it is forgotten whenever anything changes.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{Name, lazy::Vars, playbook::Task};
use rustc_hash::FxHashMap;

use super::variables::Answer;
use crate::state::{PlayScope, RoleRun, Scope};

#[derive(Default)]
pub struct Answers {
    entries: FxHashMap<Name, Entry>,
    fleeting: Vec<Name>,
    /// The scope that the answers are for.
    role: Option<Rc<RoleRun>>,
    enclosing: Vec<Arc<Vars>>,
    play: Option<Rc<PlayScope>>,
    epoch: [usize; 2],
}

#[derive(Default)]
struct Entry {
    answer: Option<Rc<Answer>>,
    readers: Vec<Name>,
}

/// A lane that splits off starts afresh.
impl Clone for Answers {
    fn clone(&self) -> Answers {
        Answers::default()
    }
}

impl Answers {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.fleeting.clear();
    }

    pub fn forget(&mut self, name: Name) {
        if let Some(entry) = self.entries.get_mut(&name) {
            entry.answer = None;
            std::mem::take(&mut entry.readers).into_iter().for_each(|reader| self.forget(reader));
        }
    }

    /// Forgets what may be different for this task. A new `epoch` means that anything may be.
    pub(super) fn enter(&mut self, scope: &Scope, task: Option<&Task>, epoch: [usize; 2]) {
        if self.epoch != epoch || !self.play.as_ref().is_some_and(|play| Rc::ptr_eq(play, &scope.play)) {
            (self.epoch, self.play) = (epoch, Some(scope.play.clone()));
            self.clear();
        }
        self.forget_fleeting();
        if self.role.as_ref().map(Rc::as_ptr) != scope.role.as_ref().map(Rc::as_ptr) {
            let old = std::mem::replace(&mut self.role, scope.role.clone());
            type Part = fn(&RoleRun) -> &[Arc<Vars>];
            let parts: [Part; 3] = [|role| &role.defaults, |role| &role.vars, |role| &role.params];
            for part in parts {
                self.forget_difference(old.as_deref().map_or(&[], part), scope.role.as_deref().map_or(&[], part));
            }
        }
        let frames = scope.frames.iter().map(|frame| &frame.keywords.vars);
        let enclosing = frames.chain(task.map(|task| &task.keywords.vars)).filter(|vars| !vars.entries.is_empty());
        if !enclosing.clone().map(Arc::as_ptr).eq(self.enclosing.iter().map(Arc::as_ptr)) {
            let (old, new) = (std::mem::take(&mut self.enclosing), enclosing.cloned().collect::<Vec<_>>());
            self.forget_difference(&old, &new);
            self.enclosing = new;
        }
    }

    pub(super) fn forget_fleeting(&mut self) {
        while let Some(name) = self.fleeting.pop() {
            self.forget(name);
        }
    }

    pub(super) fn make_fleeting(&mut self, name: Name) {
        if self.fleeting.last() != Some(&name) {
            self.fleeting.push(name);
        }
    }

    /// `reader` is the name whose answer is being computed, if any.
    pub(super) fn get(&mut self, name: Name, reader: Option<Name>) -> Option<Rc<Answer>> {
        let entry = self.entries.entry(name).or_default();
        entry.readers.extend(reader.filter(|reader| !entry.readers.iter().rev().take(32).any(|other| other == reader)));
        entry.answer.clone()
    }

    pub(super) fn set(&mut self, name: Name, answer: Rc<Answer>) {
        self.entries.entry(name).or_default().answer = Some(answer);
    }

    fn forget_difference(&mut self, old: &[Arc<Vars>], new: &[Arc<Vars>]) {
        let shared = old.iter().zip(new).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        for vars in old[shared..].iter().chain(&new[shared..]) {
            vars.entries.keys().for_each(|name| self.forget(*name));
        }
    }
}

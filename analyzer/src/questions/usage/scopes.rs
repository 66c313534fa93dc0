//! What may include what, over all starts.

use playproof_graph::{Name, Span, dependency::Node};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) type ScopeId = usize;

#[derive(Default)]
pub(super) struct Scopes {
    ids: FxHashMap<Key, ScopeId>,
    all: Vec<Scope>,
}

#[derive(Default)]
struct Scope {
    parents: Vec<ScopeId>,
    /// It is the value of this variable, and so is evaluated wherever that is read.
    value_of: Option<Name>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    File(Name),
    Role(Name),
    Definition(Name, Span),
    /// A play, an import, a role entry, a block or a task.
    Item(Span),
}

impl Key {
    pub fn of(node: &Node) -> Key {
        match node {
            Node::Playbook { file } | Node::TaskFile { file } | Node::Template { file, .. } => Key::File(*file),
            Node::Role { path, .. } => Key::Role(Name::from(&path.to_string_lossy())),
            Node::Definition { name, span, .. } => Key::Definition(*name, *span),
            other => Key::Item(other.span().unwrap_or_default()),
        }
    }
}

impl Scopes {
    pub fn get(&self, key: Key) -> Option<ScopeId> {
        self.ids.get(&key).copied()
    }

    /// With whether it is new.
    pub fn add(&mut self, key: Key) -> (ScopeId, bool) {
        let id = *self.ids.entry(key).or_insert(self.all.len());
        let is_new = id == self.all.len();
        if is_new {
            let value_of = if let Key::Definition(name, _) = key { Some(name) } else { None };
            self.all.push(Scope { parents: Vec::new(), value_of });
        }
        (id, is_new)
    }

    pub fn link(&mut self, parent: ScopeId, child: ScopeId) {
        if !self.all[child].parents.contains(&parent) {
            self.all[child].parents.push(parent);
        }
    }

    pub fn parents(&self, scope: ScopeId) -> &[ScopeId] {
        &self.all[scope].parents
    }

    pub fn value_of(&self, scope: ScopeId) -> Option<Name> {
        self.all[scope].value_of
    }

    /// The scopes around `start`, itself included, going no further out than one that `stops`. With whether some way
    /// leads all the way out.
    pub fn around(&self, start: ScopeId, stops: impl Fn(ScopeId) -> bool) -> (FxHashSet<ScopeId>, bool) {
        let (mut seen, mut pending, mut gets_out) = (FxHashSet::from_iter([start]), vec![start], false);
        while let Some(scope) = pending.pop() {
            if !stops(scope) {
                gets_out |= self.parents(scope).is_empty();
                pending.extend(self.parents(scope).iter().filter(|parent| seen.insert(**parent)));
            }
        }
        (seen, gets_out)
    }
}

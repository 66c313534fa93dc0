//! What is known of a value that only the run can tell.

use playproof_graph::{Data, Name};

#[derive(Debug)]
pub enum Shape {
    Any,
    Bool,
    Int,
    Float,
    Str,
    Const(Data),
    List {
        item: &'static Shape,
        non_empty: bool,
    },
    /// A list of exactly this many items.
    Fields(&'static Shape, usize),
    /// `rest` is the shape under any other key. With none the map is closed: no other key ever exists.
    Map {
        keys: Vec<Key>,
        rest: Option<&'static Shape>,
    },
}

impl Shape {
    /// The keys that a map lists; none for any other shape.
    pub fn keys(&self) -> &[Key] {
        if let Shape::Map { keys, .. } = self { keys } else { &[] }
    }

    pub fn key(&self, name: &str) -> Option<&Key> {
        self.keys().iter().find(|key| key.name == name)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: Name,
    pub shape: &'static Shape,
    pub presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Always,
    /// It depends on things that are not modelled, so an unguarded read is unknown.
    Maybe,
    /// Present exactly when this sibling key is true, as `size` is with `exists`.
    When(Name),
    /// Absent unless this sibling key is true, and not certain even then.
    MaybeWhen(Name),
}

//! A call of a function that depends on nothing but its arguments.

use playproof_graph::{
    Name,
    jinja::ast::{BinaryOp, CompareOp},
};
use rustc_hash::FxHashMap;

use crate::{
    ansible::python::{self, FunctionKind, Use},
    domain::{Traits, Value},
};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Arguments {
    /// The input of a filter or test, or the receiver of a method, comes first.
    pub positional: Vec<Value>,
    pub named: Vec<(Name, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pure {
    Filter(Name),
    Test(Name),
    Method(Name),
    Global(Name),
    Lookup(Name),
    Binary(BinaryOp),
    Compare(CompareOp),
    Slice,
    Concat,
    HasItem,
    Item,
    Truth,
    /// The bits of [`python::Types`].
    Types,
    /// What Ansible before 2.19 makes of a template's result.
    Retype,
}

/// The results of calls for each host or each alternative, which are costly and come up again and again.
#[derive(Default)]
pub struct Calls(
    pub(super) FxHashMap<(Pure, Arguments), Value>,
    /// The hashes of the calls that have been asked for.
    pub(super) rustc_hash::FxHashSet<u64>,
);

impl Pure {
    pub fn named(self) -> Option<(FunctionKind, Name)> {
        Some(match self {
            Pure::Filter(name) => (FunctionKind::Filter, name),
            Pure::Test(name) => (FunctionKind::Test, name),
            Pure::Method(name) => (FunctionKind::Method, name),
            Pure::Global(name) => (FunctionKind::Global, name),
            Pure::Lookup(name) => (FunctionKind::Lookup, name),
            _ => return None,
        })
    }

    /// What it does with each of these arguments.
    pub fn uses(self, arguments: &Arguments) -> Vec<Use> {
        let names = Vec::from_iter(arguments.named.iter().map(|(name, _)| *name));
        let signature = self.named().and_then(|(kind, name)| python::signature(kind, &name));
        let usual = match self {
            Pure::Lookup(_) | Pure::Concat | Pure::Slice | Pure::Global(_) => Use::All,
            Pure::Binary(BinaryOp::Mod) | Pure::Method(_) => Use::Printed,
            _ => Use::Itself,
        };
        match signature.and_then(|signature| signature.bind(arguments.positional.len(), &names).ok()) {
            Some(bound) if !matches!(self, Pure::Lookup(_)) => {
                bound.into_iter().map(|parameter| parameter.map_or(usual, |it| it.usage)).collect()
            }
            _ => vec![usual; arguments.values().count()],
        }
    }
}

impl Arguments {
    pub fn of(positional: impl IntoIterator<Item = Value>) -> Arguments {
        Arguments { positional: positional.into_iter().collect(), named: Vec::new() }
    }

    /// An argument given by position or by name.
    pub fn get(&self, position: usize, name: &str) -> Option<&Value> {
        self.positional.get(position).or_else(|| self.named(name))
    }

    pub fn named(&self, name: &str) -> Option<&Value> {
        self.named.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.positional.iter_mut().chain(self.named.iter_mut().map(|(_, value)| value))
    }

    /// Leaves the input or the receiver, and returns the others.
    pub fn split_off_input(&mut self) -> Arguments {
        Arguments { positional: self.positional.split_off(1), named: std::mem::take(&mut self.named) }
    }

    pub fn traits(&self) -> Traits {
        self.values().fold(Traits::NONE, |all, value| all | value.traits())
    }

    /// Whether one of them is a choice among known values, and the others are known.
    pub fn is_table(&self) -> bool {
        let is_table = |value: &Value| matches!(value, Value::Choice(choice) if choice.arms.iter().all(|(_, arm)| arm.as_known().is_some()));
        let mut unknown = self.values().filter(|value| value.as_known().is_none());
        unknown.next().is_some_and(is_table) && unknown.next().is_none()
    }

    /// Whether `ansible::python` can compute with them, host by host if need be.
    pub fn are_concrete(&self) -> bool {
        self.traits().without(Traits::MINE) == Traits::NONE
    }
}

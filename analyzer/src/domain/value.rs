//! Values as the analysis knows them: wholly, partly, or only by shape.
//!
//! A value is kept in its most known form. A list whose items are all certain and known is [`Value::Known`], so
//! that [`python`] can compute with it.

use std::{
    hash::{Hash, Hasher},
    mem::discriminant,
    ops::ControlFlow,
    rc::Rc,
    sync::Arc,
};

use derive_more::From;
use playproof_graph::{Data, Name, inventory::HostId, jinja::ast::Macro};

use super::{
    Choice, Column, Cond, Entry, Fault, Item, List, Map, Marked, Obstacle, Op, Renaming, Sym, Traits, Who, shapes,
};
use crate::ansible::tables::Shape;

/// The value of `omit`.
pub const OMIT: &str = "__omit_place_holder__";

#[derive(Clone, From)]
pub enum Value {
    #[from]
    Known(Data),
    /// A bool that depends on the run.
    Truth(Cond),
    #[from]
    Sym(Sym),
    List(Rc<List>),
    Map(Rc<Map>),
    Choice(Rc<Choice>),
    /// Flows like any value until something consumes it.
    Undefined(Rc<Fault>),
    /// Known, but different for each host of the lane.
    Varying(Rc<Column>),
    View(View),
    Macro(Rc<Closure>),
}

/// A macro, with what it can see.
pub struct Closure {
    pub definition: Arc<Macro>,
    /// How many of the template's frames enclose it.
    pub depth: usize,
    /// It was imported without context, so Ansible's variables may be out of its reach.
    pub isolated: bool,
    /// For the body of a `call`: the names of the loops and blocks around it, which the macro that calls it cannot see.
    pub captured: Vec<(Name, Marked<Value>)>,
}

/// A mapping whose keys are looked up in the state of the run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum View {
    /// `hostvars`.
    Hosts,
    /// `hostvars[host]`.
    Host(Who),
    /// `ansible_facts`.
    Facts(Who),
    /// `vars`.
    Vars,
}

impl Value {
    pub const NONE: Value = Value::Known(Data::None);

    pub fn opaque() -> Value {
        Value::Sym(Sym::opaque())
    }

    pub fn text(text: &str) -> Value {
        Value::Known(text.into())
    }

    /// The value that `sym` stands for, which its shape may fix.
    pub fn shaped(sym: Sym) -> Value {
        match *sym.shape {
            Shape::Const(ref data) => Value::Known(data.clone()),
            Shape::Fields(item, count) => Value::list_of((0..count as i64).map(|index| {
                Value::shaped(Sym::apply(Op::Key, vec![sym.clone().into(), Data::Int(index).into()], item))
            })),
            _ => Value::Sym(sym),
        }
    }

    /// Joins pieces of text, none of them a choice. Known pieces must be strings already.
    pub fn pieces(pieces: Vec<Value>) -> Value {
        let mut joined: Vec<Value> = Vec::new();
        let mut known = String::with_capacity(pieces.iter().filter_map(Value::as_str).map(str::len).sum());
        let flat = pieces.iter().flat_map(|piece| match piece {
            Value::Sym(sym) if sym.op == Op::Concat => sym.args.as_slice(),
            other => std::slice::from_ref(other),
        });
        for piece in flat {
            if let Value::Known(data) = piece {
                let Ok(text) = crate::ansible::python::try_str(data) else { return Value::opaque() };
                known.push_str(&text);
                continue;
            }
            if !known.is_empty() {
                joined.push(Value::text(&known));
                known.clear();
            }
            joined.push(piece.clone());
        }
        if joined.is_empty() || !known.is_empty() {
            joined.push(Value::Known(known.into()));
        }
        match joined.as_slice() {
            [only @ Value::Known(_)] => only.clone(),
            [Value::Sym(only)] if matches!(only.shape, Shape::Str) => Value::Sym(only.clone()),
            _ => Value::Sym(Sym::apply(Op::Concat, joined, &shapes::STR)),
        }
    }

    pub fn as_known(&self) -> Option<&Data> {
        if let Value::Known(data) = self { Some(data) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_known()?.as_str()
    }

    pub fn as_sym(&self) -> Option<&Sym> {
        if let Value::Sym(sym) = self { Some(sym) } else { None }
    }

    pub fn is_text(&self) -> bool {
        self.as_str().is_some() || self.as_sym().is_some_and(|sym| matches!(sym.shape, Shape::Str))
    }

    pub fn is_list(&self) -> bool {
        match self {
            Value::Known(data) => data.as_slice().is_some(),
            Value::Sym(sym) => matches!(sym.shape, Shape::List { .. }),
            other => matches!(other, Value::List(_)),
        }
    }

    pub fn is_map(&self) -> bool {
        match self {
            Value::Sym(sym) => matches!(sym.shape, Shape::Map { .. }),
            other => matches!(other, Value::Map(_) | Value::Known(Data::Dict(_))),
        }
    }

    /// The condition under which an argument with this value is left out.
    pub fn omitted(&self) -> Cond {
        Cond::any(self.arms().iter().filter(|(_, arm)| arm.as_str() == Some(OMIT)).map(|(when, _)| *when))
    }

    /// What stands in the way of knowing it, or a part of it.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self {
            Value::Sym(sym) => sym.obstacle,
            Value::Truth(cond) => cond.obstacle(),
            Value::Map(map) => map.rest.as_ref()?.obstacle,
            Value::List(list) => list.items.iter().filter(|item| item.many).find_map(|item| item.value.obstacle()),
            Value::Choice(choice) => choice.arms.iter().find_map(|(_, arm)| arm.obstacle()),
            _ => None,
        }
    }

    pub fn traits(&self) -> Traits {
        match self {
            Value::Known(_) => Traits::NONE,
            Value::Truth(cond) => cond.traits() | Traits::GUARDED,
            Value::Sym(sym) => sym.traits,
            Value::List(list) => list.traits,
            Value::Map(map) => map.traits,
            Value::Choice(choice) => choice.traits,
            Value::Undefined(fault) if fault.is_mine() => Traits::UNDEFINED | Traits::MINE,
            Value::Undefined(_) => Traits::UNDEFINED,
            Value::Varying(_) => Traits::MINE,
            Value::View(View::Host(Who::Me) | View::Facts(Who::Me)) => Traits::SYMBOLIC | Traits::OPAQUE | Traits::MINE,
            Value::View(_) | Value::Macro(_) => Traits::SYMBOLIC | Traits::OPAQUE,
        }
    }

    /// The hosts for which it has values of their own: the fewest that a column inside it covers.
    pub fn column_hosts(&self) -> Option<Rc<[HostId]>> {
        let fewest = |parts: &mut dyn Iterator<Item = &Value>| {
            parts.filter_map(Value::column_hosts).min_by_key(|hosts| hosts.len())
        };
        match self {
            Value::Varying(column) => Some(column.hosts.clone()),
            Value::List(list) => fewest(&mut list.items.iter().map(|item| &item.value)),
            Value::Map(map) => fewest(&mut map.entries.values().map(|entry| &entry.value)),
            _ => None,
        }
    }

    /// Visits the named hosts whose run-time values it holds, until `visit` breaks.
    pub fn each_owner(&self, visit: &mut dyn FnMut(HostId) -> ControlFlow<()>) -> ControlFlow<()> {
        if !self.traits().has(Traits::NAMED) {
            return ControlFlow::Continue(());
        }
        let mut part = |when: Cond, value: &Value| {
            Value::from(when).each_owner(visit)?;
            value.each_owner(visit)
        };
        match self {
            Value::Truth(cond) => cond.atoms().into_iter().filter_map(|atom| atom.owner()?.host()).try_for_each(visit),
            Value::Sym(sym) => sym.owner.and_then(Who::host).into_iter().try_for_each(visit),
            Value::List(list) => list.items.iter().try_for_each(|item| part(item.when, &item.value)),
            Value::Map(map) => {
                map.entries.values().try_for_each(|entry| part(entry.when, &entry.value))?;
                map.rest.iter().try_for_each(|rest| part(Cond::TRUE, &rest.clone().into()))
            }
            Value::Choice(choice) => choice.arms.iter().try_for_each(|(when, arm)| part(*when, arm)),
            _ => ControlFlow::Continue(()),
        }
    }

    /// Whether it is known for each host, though perhaps not the same for all.
    pub fn is_concrete(&self) -> bool {
        self.traits().without(Traits::MINE) == Traits::NONE
    }

    /// The same value as `host` has it.
    pub fn localize(&self, host: HostId) -> Value {
        self.rename(Renaming::ToName(host))
    }

    pub fn rename(&self, renaming: Renaming) -> Value {
        if !self.traits().has(renaming.touches()) {
            return self.clone();
        }
        match self {
            Value::Truth(cond) => cond.rename(renaming).into(),
            Value::Sym(sym) => sym.rename(renaming),
            Value::List(list) => Value::list(list.items.iter().map(|item| Item {
                when: item.when.rename(renaming),
                value: item.value.rename(renaming),
                many: item.many,
            })),
            Value::Map(map) => {
                let entries = map.entries.iter().map(|(key, entry)| {
                    (key.clone(), Entry { when: entry.when.rename(renaming), value: entry.value.rename(renaming) })
                });
                let rest = map.rest.as_ref().and_then(|rest| rest.rename(renaming).as_sym().cloned());
                Map {
                    entries: entries.collect(),
                    rest,
                    overridden: map.overridden,
                    has_lazy_fault: map.has_lazy_fault,
                    origin: map.origin,
                    traits: Traits::NONE,
                }
                .finish()
            }
            Value::Choice(choice) => Value::choice(
                choice.arms.iter().map(|(when, value)| (when.rename(renaming), value.rename(renaming))).collect(),
            ),
            Value::Undefined(fault) => Value::Undefined(Rc::new(fault.rename(renaming))),
            Value::Varying(column) if let Renaming::ToName(host) = renaming => Value::Known(column.of(host).clone()),
            Value::View(View::Host(who)) => Value::View(View::Host(renaming.of(*who))),
            Value::View(View::Facts(who)) => Value::View(View::Facts(renaming.of(*who))),
            other => other.clone(),
        }
    }
}

/// Equal in every way that a template can tell, unlike `[1]` and `[True]`, or dicts in different orders.
pub fn same(a: &Data, b: &Data) -> bool {
    match (a, b) {
        (Data::List(a), Data::List(b)) | (Data::Tuple(a), Data::Tuple(b)) => {
            Arc::ptr_eq(a, b) || (a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same(a, b)))
        }
        (Data::Dict(a), Data::Dict(b)) => {
            let is_same = |(a, b): ((_, _), (_, _))| same(a.0, b.0) && same(a.1, b.1);
            Arc::ptr_eq(a, b) || (a.len() == b.len() && a.iter().zip(b.iter()).all(is_same))
        }
        _ => discriminant(a) == discriminant(b) && a == b,
    }
}

impl Default for Value {
    fn default() -> Value {
        Value::NONE
    }
}

impl From<Cond> for Value {
    fn from(cond: Cond) -> Value {
        cond.as_bool().map_or(Value::Truth(cond), |holds| Value::Known(holds.into()))
    }
}

impl From<Fault> for Value {
    fn from(fault: Fault) -> Value {
        Value::Undefined(Rc::new(fault))
    }
}

/// Sameness of what is known, not Python's `==`.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Known(a), Value::Known(b)) => same(a, b),
            (Value::Truth(a), Value::Truth(b)) => a == b,
            (Value::Sym(a), Value::Sym(b)) => a == b,
            (Value::List(a), Value::List(b)) => a == b,
            (Value::Map(a), Value::Map(b)) => a == b,
            (Value::Choice(a), Value::Choice(b)) => a == b,
            (Value::Undefined(a), Value::Undefined(b)) => Rc::ptr_eq(a, b),
            (Value::Varying(a), Value::Varying(b)) => Rc::ptr_eq(a, b),
            (Value::View(a), Value::View(b)) => a == b,
            (Value::Macro(a), Value::Macro(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Containers hash by their size and last part only: comparing settles the rest.
        match self {
            Value::Known(data) => data.hash(state),
            Value::Truth(cond) => cond.hash(state),
            Value::Sym(sym) => sym.hash(state),
            Value::List(list) => (list.items.len(), list.items.last().map(|item| (item.when, &item.value))).hash(state),
            Value::Map(map) => {
                (map.entries.len(), map.entries.last().map(|(_, entry)| &entry.value), &map.rest).hash(state)
            }
            Value::Choice(choice) => choice.arms.last().hash(state),
            Value::Undefined(fault) => Rc::as_ptr(fault).hash(state),
            Value::Varying(column) => Rc::as_ptr(column).hash(state),
            Value::View(view) => view.hash(state),
            Value::Macro(_) => {}
        }
    }
}

//! Values as short text, in Python's notation. What only the run can tell stands in angle brackets.

use playproof_graph::{
    Data, Name,
    inventory::HostId,
    lazy::{Lazy, LazyKind},
};

use super::Audience;
use crate::{
    ansible::{python, tables::Shape},
    domain::{Map, Mark, Marked, Op, Sym, Traits, Value, View, Who},
    state::World,
};

/// The items, keys or alternatives that are shown of one value, and how deep and long it is shown.
const MOST_PARTS: usize = 8;
const MOST_DEPTH: usize = 3;
const MOST_CHARACTERS: usize = 400;

/// A value as the `hosts` of one lane have it, if the audience may see it.
pub fn value(world: &World, audience: Audience, hosts: &[HostId], value: Marked<&Value>) -> Option<String> {
    audience.may_see(value.mark).then(|| cut(Writer { world, audience, hosts }.value(value.value, 0)))
}

/// A definition before templating, if the audience may see it.
pub fn written(world: &World, audience: Audience, lazy: Marked<&Lazy>) -> Option<String> {
    let is_shown = audience.may_see(lazy.mark) && !matches!(lazy.value.kind, LazyKind::Vault(_));
    is_shown.then(|| cut(Writer { world, audience, hosts: &[] }.lazy(lazy.value, 0)))
}

/// The keys of any alternative.
pub fn keys(value: &Value) -> Vec<Name> {
    let mut keys = Vec::new();
    for (_, arm) in value.arms().iter() {
        let arm = if let Value::Varying(column) = arm { &Value::Known(column.values[0].clone()) } else { arm };
        let Some(map) = arm.to_map() else { continue };
        keys.extend(map.entries.keys().filter_map(Data::as_str).map(Name::from));
        keys.extend(map.rest.iter().flat_map(|rest| rest.shape.keys()).map(|key| key.name));
    }
    keys
}

struct Writer<'a> {
    world: &'a World<'a>,
    audience: Audience,
    hosts: &'a [HostId],
}

impl Writer<'_> {
    fn value(&self, value: &Value, depth: usize) -> String {
        match value {
            Value::Known(data) => self.data(data, depth),
            Value::Truth(_) => "<bool>".into(),
            Value::Sym(sym) => self.sym(sym, depth),
            Value::List(list) => {
                let items = list.items.iter().map(|item| {
                    let sign = if item.many {
                        ", …"
                    } else if item.when.is_true() {
                        ""
                    } else {
                        "?"
                    };
                    format!("{}{sign}", self.value(&item.value, depth + 1))
                });
                format!("[{}]", join(items, ", ", depth))
            }
            Value::Map(map) => {
                let map = Map::clone(map).spelled_out();
                let entries = map.entries.iter().map(|(key, entry)| {
                    let sign = if entry.when.is_true() { "" } else { "?" };
                    format!(
                        "{}{sign}: {}",
                        python::repr(key),
                        self.under(key.as_str(), || self.value(&entry.value, depth + 1))
                    )
                });
                format!("{{{}}}", join(entries.chain(map.rest.as_ref().map(|_| "…".into())), ", ", depth))
            }
            Value::Choice(choice) => {
                let defined = choice.arms.iter().filter(|(_, arm)| depth > 0 || !matches!(arm, Value::Undefined(_)));
                let arms: indexmap::IndexSet<String> = defined.map(|(_, arm)| self.value(arm, depth)).collect();
                join(arms.into_iter(), " or ", 0)
            }
            Value::Undefined(_) => "<undefined>".into(),
            Value::Varying(column) => {
                let on = |&host| format!("{} on {}", self.data(column.of(host), depth), self.name(host));
                format!("<{}>", join(self.hosts.iter().map(on), ", ", 0))
            }
            Value::View(View::Hosts) => "<the variables of every host>".into(),
            Value::View(View::Host(who)) => format!("<the variables of {}>", self.who(*who)),
            Value::View(View::Facts(who)) => format!("<the facts of {}>", self.who(*who)),
            Value::View(View::Vars) => "<every variable>".into(),
            Value::Macro(_) => "<macro>".into(),
        }
    }

    fn sym(&self, sym: &Sym, depth: usize) -> String {
        if sym.op == Op::Concat && depth <= MOST_DEPTH {
            return join(sym.args.iter().map(|piece| self.value(piece, depth + 1)), " ~ ", 0);
        }
        match sym.shape {
            Shape::Const(data) => self.data(data, depth),
            Shape::Any if sym.traits.has(Traits::OPAQUE) => "<not computed>".into(),
            Shape::Map { keys, .. } if !keys.is_empty() => {
                format!("<dict with {}>", join(keys.iter().map(|key| key.name.to_string()), ", ", 0))
            }
            Shape::List { item, .. } if !matches!(item, Shape::Any) => format!("<list of {}>", type_name(item)),
            shape => format!("<{}>", type_name(shape)),
        }
    }

    fn data(&self, data: &Data, depth: usize) -> String {
        if let Some(items) = data.as_slice() {
            format!("[{}]", join(items.iter().map(|item| self.data(item, depth + 1)), ", ", depth))
        } else if let Some(dict) = data.as_dict() {
            let entries = dict.iter().map(|(key, value)| {
                format!("{}: {}", python::repr(key), self.under(key.as_str(), || self.data(value, depth + 1)))
            });
            format!("{{{}}}", join(entries, ", ", depth))
        } else {
            cut(python::repr(data))
        }
    }

    fn lazy(&self, lazy: &Lazy, depth: usize) -> String {
        match &lazy.kind {
            LazyKind::Const(data) => self.data(data, depth),
            LazyKind::Template(snippet) => cut(snippet.text.split_whitespace().collect::<Vec<_>>().join(" ")),
            LazyKind::List(items) => {
                format!("[{}]", join(items.iter().map(|item| self.lazy(item, depth + 1)), ", ", depth))
            }
            LazyKind::Map(entries) => {
                let entry = |(key, value): &(Lazy, Lazy)| {
                    format!(
                        "{}: {}",
                        self.lazy(key, depth),
                        self.under(key.as_written(), || self.lazy(value, depth + 1))
                    )
                };
                format!("{{{}}}", join(entries.iter().map(entry), ", ", depth))
            }
            LazyKind::Vault(_) => "<vault>".into(),
        }
    }

    /// The value under `key`, unless that is named like a secret.
    fn under(&self, key: Option<&str>, text: impl FnOnce() -> String) -> String {
        if self.audience.may_see(key.map_or(Mark::PUBLIC, Mark::of_key)) { text() } else { "<masked>".into() }
    }

    fn who(&self, who: Who) -> &str {
        if let Who::Host(host) = who { self.name(host) } else { "the host" }
    }

    fn name(&self, host: HostId) -> &str {
        self.world.hosts.shown_name(host).as_str()
    }
}

fn type_name(shape: &Shape) -> &'static str {
    match shape {
        Shape::Any => "any",
        Shape::Bool => "bool",
        Shape::Int => "int",
        Shape::Float => "float",
        Shape::Str => "str",
        Shape::Const(data) => data.type_name(),
        Shape::List { .. } | Shape::Fields(..) => "list",
        Shape::Map { .. } => "dict",
    }
}

fn join(parts: impl Iterator<Item = String>, between: &str, depth: usize) -> String {
    let most = if depth < MOST_DEPTH { MOST_PARTS } else { 0 };
    if most == 0 {
        return if parts.size_hint().0 > 0 { "…".into() } else { String::new() };
    }
    let mut parts: Vec<String> = parts.take(most + 1).collect();
    parts.iter_mut().skip(most).for_each(|part| *part = "…".into());
    parts.join(between)
}

fn cut(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(MOST_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    text
}

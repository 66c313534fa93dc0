//! Which arguments each function takes, as far as their number, names and types tell. The data is `signatures.txt`.

use std::sync::LazyLock;

use playproof_graph::Name;
use rustc_hash::FxHashMap;

use super::{Fit, Types};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    Filter,
    Test,
    Method,
    Global,
    Lookup,
}

#[derive(Default)]
pub struct Signature {
    parameters: Vec<Parameter>,
    /// Takes the positional arguments that are left over. The parameters after it are given by name only.
    rest: Option<Parameter>,
    named_only: Vec<Parameter>,
    takes_any_name: bool,
    pub raising: Raising,
}

/// Whether a function raises on an input of the right type.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Raising {
    #[default]
    Never,
    /// On input that one hardly meets, such as items that cannot be ordered.
    OnRareInput,
    /// On input that a playbook may well expect, such as text that does not parse.
    OnBadInput,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub types: Types,
    pub usage: Use,
    is_optional: bool,
    /// A value of another type is sure to raise.
    is_strict: bool,
}

/// What a function does with an argument, which decides whether an undefined value there fails it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It may never look at it. From 2.19 Ansible does that for it.
    Unused,
    /// It needs the value itself, but perhaps nothing inside.
    Itself,
    /// As `Itself`, and before 2.19 the failure is an error of its own, which nothing takes for an undefined value.
    Checked,
    /// It turns the value into text, which before 2.19 spells out an undefined item and goes on.
    Printed,
    /// It needs each item of a list, and each key of a dict.
    Items,
    /// From 2.19 it needs each value of a dict.
    Values,
    /// It needs all that is inside.
    All,
}

/// Why the arguments cannot be matched with the parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unbound {
    TooMany,
    Missing(&'static str),
    NoSuchName(Name),
}

pub fn signature(kind: FunctionKind, name: &str) -> Option<&'static Signature> {
    static SIGNATURES: LazyLock<FxHashMap<(FunctionKind, &str), &Signature>> = LazyLock::new(parse);
    let short =
        ["community.general.", "ansible.utils.", "ansible.netcommon."].iter().find_map(|it| name.strip_prefix(it));
    let table: &FxHashMap<(FunctionKind, &str), &'static Signature> = &SIGNATURES;
    table.get(&(kind, short.filter(|_| kind == FunctionKind::Filter).unwrap_or(name))).copied()
}

impl Signature {
    /// The parameter for each positional argument and then for each named one. `None` takes any value.
    pub fn bind(&self, positional: usize, named: &[Name]) -> Result<Vec<Option<&Parameter>>, Unbound> {
        let by_position = |index| self.parameters.get(index).or(self.rest.as_ref()).map(Some).ok_or(Unbound::TooMany);
        let by_name = |name: &Name| match self.parameters.iter().chain(&self.named_only).find(|it| *name == it.name) {
            None if !self.takes_any_name => Err(Unbound::NoSuchName(*name)),
            Some(_) if self.parameters.iter().take(positional).any(|it| *name == it.name) => Err(Unbound::TooMany),
            found => Ok(found),
        };
        let bound = (0..positional).map(by_position).chain(named.iter().map(by_name)).collect::<Result<_, _>>()?;
        let is_missing = |it: &&Parameter| !it.is_optional && !named.iter().any(|name| *name == it.name);
        self.parameters.iter().skip(positional).find(is_missing).map_or(Ok(bound), |it| Err(Unbound::Missing(it.name)))
    }
}

impl Parameter {
    pub fn fit(&self, found: Types) -> Fit {
        let fit = Fit::of(found, self.types);
        if self.is_strict { fit } else { fit.min(Fit::Sometimes) }
    }

    fn parse(word: &'static str) -> Parameter {
        let (word, usage) = word.split_once('/').unwrap_or((word, ""));
        let (name, types) = word.split_once([':', '~']).unwrap_or((word, "any"));
        Parameter {
            name: name.trim_end_matches('?'),
            types: types.split('|').map(types_named).fold(Types::NOTHING, |all, types| all | types),
            usage: match usage {
                "" => Use::Itself,
                "unused" => Use::Unused,
                "checked" => Use::Checked,
                "printed" => Use::Printed,
                "items" => Use::Items,
                "values" => Use::Values,
                "all" => Use::All,
                _ => panic!("`{usage}` is not a use"),
            },
            is_optional: name.ends_with('?'),
            is_strict: word.contains(':'),
        }
    }
}

fn types_named(word: &str) -> Types {
    match word {
        "any" => Types::ANY,
        "null" => Types::NULL,
        "int" => Types::WHOLE,
        "integral" => Types::WHOLE | Types::INTEGRAL,
        "number" => Types::NUMBER,
        "text" => Types::STR,
        "list" => Types::SEQUENCE | Types::RANGE,
        "tuple" => Types::TUPLE,
        "dict" => Types::DICT,
        "iterable" => Types::ITERABLE,
        "hashable" => Types::HASHABLE,
        "falsy" => Types::FALSY,
        _ => panic!("`{word}` is not a type"),
    }
}

fn parse() -> FxHashMap<(FunctionKind, &'static str), &'static Signature> {
    let mut table = FxHashMap::default();
    let lines = include_str!("signatures.txt").lines().filter(|line| !line.starts_with('#'));
    for (head, parameters) in lines.filter_map(|line| line.split_once(" = ")) {
        let mut signature = Signature::default();
        for word in parameters.split(' ') {
            match word {
                "!" => signature.raising = Raising::OnBadInput,
                "?" => signature.raising = Raising::OnRareInput,
                "**" => signature.takes_any_name = true,
                _ if word.starts_with('*') => signature.rest = Some(Parameter::parse(word)),
                _ if signature.rest.is_some() => signature.named_only.push(Parameter::parse(word)),
                _ => signature.parameters.push(Parameter::parse(word)),
            }
        }
        let (signature, mut words) = (&*Box::leak(Box::new(signature)), head.split(' '));
        let kind = match words.next() {
            Some("filter") => FunctionKind::Filter,
            Some("test") => FunctionKind::Test,
            Some("method") => FunctionKind::Method,
            Some("global") => FunctionKind::Global,
            Some("lookup") => FunctionKind::Lookup,
            _ => panic!("`{head}` names no kind of function"),
        };
        table.extend(words.map(|name| ((kind, name), signature)));
    }
    table
}

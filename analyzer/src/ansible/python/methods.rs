//! The methods of `str`, `list` and `dict`, by name.

use std::sync::{Arc, LazyLock};

use playproof_graph::{Data, data::Dict};

use super::{
    Call, Outcome, Stop, Types,
    arguments::unmodelled,
    format,
    limits::{MAX_ITEMS, require},
    mappings,
    operators::{as_key, position, sort_by_key},
    strings::{self, Side},
};

registry! {
    /// A method that leaves its receiver as it is. [`has_method`] tells whether a receiver has it.
    pub fn method, METHODS;

    "capitalize" => Str, |call| strings::capitalized(call.input()?.str()?, |_| false);
    "casefold" => Str, |call| Ok(strings::ascii(call)?.to_lowercase().into());
    "center" => Str, |call| strings::justify(call, Side::Both);
    "copy" => Any, |call| Ok(call.input()?.or_none());
    "count" => Int, count;
    "encode" => Any, unmodelled;
    "endswith" => Bool, |call| strings::has_affix(call, Side::Right);
    "find" => Int, |call| strings::find(call, Side::Left);
    "format" => Str, format::method;
    "get" => Any, get;
    "index" => Int, index;
    "isalnum" => Bool, |call| strings::consists_of(call, u8::is_ascii_alphanumeric);
    "isalpha" => Bool, |call| strings::consists_of(call, u8::is_ascii_alphabetic);
    "isascii" => Bool, |call| Ok(call.input()?.str()?.is_ascii().into());
    "isdecimal" | "isdigit" | "isnumeric" => Bool, |call| strings::consists_of(call, u8::is_ascii_digit);
    "islower" => Bool, |call| Ok(strings::is_lower(call.input()?.str()?).into());
    "isspace" => Bool, |call| strings::consists_of(call, |byte| strings::is_space(char::from(*byte)));
    "isupper" => Bool, |call| Ok(strings::is_upper(call.input()?.str()?).into());
    "items" => List, mappings::items;
    "join" => Str, strings::join;
    "keys" => List, |call| Ok(Data::list(call.input()?.dict()?.keys().cloned()));
    "ljust" => Str, |call| strings::justify(call, Side::Left);
    "lower" => Str, |call| Ok(call.input()?.str()?.to_lowercase().into());
    "lstrip" => Str, |call| strings::strip(call, Side::Left);
    "partition" => Pieces, |call| strings::partition(call, Side::Left);
    "removeprefix" => Str, |call| strings::remove_affix(call, Side::Left);
    "removesuffix" => Str, |call| strings::remove_affix(call, Side::Right);
    "replace" => Str, strings::replace;
    "rfind" => Int, |call| strings::find(call, Side::Right);
    "rindex" => Int, |call| strings::index(call, Side::Right);
    "rjust" => Str, |call| strings::justify(call, Side::Right);
    "rpartition" => Pieces, |call| strings::partition(call, Side::Right);
    "rsplit" => Pieces, |call| strings::split(call, Side::Right);
    "rstrip" => Str, |call| strings::strip(call, Side::Right);
    "split" => Pieces, |call| strings::split(call, Side::Left);
    "splitlines" => StrList, strings::splitlines;
    "startswith" => Bool, |call| strings::has_affix(call, Side::Left);
    "strip" => Str, |call| strings::strip(call, Side::Both);
    "swapcase" => Str, strings::swapcase;
    "title" => Str, |call| strings::capitalized(call.input()?.str()?, |c| !c.is_alphabetic());
    "upper" => Str, |call| Ok(call.input()?.str()?.to_uppercase().into());
    "values" => List, |call| Ok(Data::list(call.input()?.dict()?.values().cloned()));
    "zfill" => Str, strings::zfill;
}

/// Whether Python's `getattr` finds this attribute, modelled or not.
#[rustfmt::skip]
pub fn has_method(receiver: &Data, name: &str) -> bool {
    let container = matches!(name, "__contains__" | "__getitem__" | "__iter__" | "__len__");
    let mutable = matches!(name, "clear" | "copy" | "pop" | "__delitem__" | "__setitem__");
    matches!(name, "__class__" | "__doc__" | "__eq__" | "__ne__" | "__repr__" | "__str__") || match receiver {
        Data::None => false,
        Data::Bool(_) | Data::Int(_) => matches!(name,
            "as_integer_ratio" | "bit_count" | "bit_length" | "conjugate" | "denominator" | "from_bytes" | "imag"
            | "is_integer" | "numerator" | "real" | "to_bytes"),
        Data::Float(_) => matches!(name,
            "as_integer_ratio" | "conjugate" | "fromhex" | "hex" | "imag" | "is_integer" | "real"),
        Data::Str(_) => container || matches!(name,
            "capitalize" | "casefold" | "center" | "count" | "encode" | "endswith" | "expandtabs" | "find" | "format"
            | "format_map" | "index" | "isalnum" | "isalpha" | "isascii" | "isdecimal" | "isdigit" | "isidentifier"
            | "islower" | "isnumeric" | "isprintable" | "isspace" | "istitle" | "isupper" | "join" | "ljust" | "lower"
            | "lstrip" | "maketrans" | "partition" | "removeprefix" | "removesuffix" | "replace" | "rfind" | "rindex"
            | "rjust" | "rpartition" | "rsplit" | "rstrip" | "split" | "splitlines" | "startswith" | "strip"
            | "swapcase" | "title" | "translate" | "upper" | "zfill"),
        Data::Tuple(_) => container || matches!(name, "count" | "index"),
        Data::List(_) => container || mutable || matches!(name,
            "append" | "count" | "extend" | "index" | "insert" | "remove" | "reverse" | "sort"),
        Data::Dict(_) => container || mutable || matches!(name,
            "fromkeys" | "get" | "items" | "keys" | "popitem" | "setdefault" | "update" | "values"),
    }
}

pub fn always_has_method(types: Types, name: &str) -> bool {
    !types.meets(Types::OTHER | Types::METHOD | Types::OMIT) && samples(types).all(|data| has_method(data, name))
}

pub fn may_have_method(types: Types, name: &str) -> bool {
    types.meets(Types::OTHER | Types::VIEW) || samples(types).any(|data| has_method(data, name))
}

pub fn is_python_2_method(name: &str) -> bool {
    matches!(
        name,
        "decode" | "has_key" | "iteritems" | "iterkeys" | "itervalues" | "viewitems" | "viewkeys" | "viewvalues"
    )
}

/// A value of each of these types. A range has the methods of a tuple.
fn samples(types: Types) -> impl Iterator<Item = &'static Data> {
    static SAMPLES: LazyLock<[(Types, Data); 7]> = LazyLock::new(|| {
        [
            (Types::NULL, Data::None),
            (Types::WHOLE, Data::Int(0)),
            (Types::FLOAT, Data::Float(0.0)),
            (Types::STR, "".into()),
            (Types::SEQUENCE, Data::list([])),
            (Types::RANGE | Types::VIEW, Data::tuple([])),
            (Types::DICT, Data::dict([])),
        ]
    });
    SAMPLES.iter().filter(move |(of, _)| types.meets(*of)).map(|(_, data)| data)
}

/// Calls a method that changes its receiver, and gives the new receiver and the result. `None` if the receiver has
/// no such method. Here `args` holds the arguments alone, without the receiver.
pub fn mutate(receiver: &Data, method: &str, args: Call) -> Option<Result<(Data, Data), Stop>> {
    match (receiver, method) {
        (
            Data::List(items),
            "append" | "clear" | "extend" | "insert" | "pop" | "remove" | "reverse" | "sort" | "__setitem__",
        ) => {
            let mut items = items.to_vec();
            Some(mutate_list(&mut items, method, args).map(|result| (Data::List(Arc::new(items)), result)))
        }
        (Data::Dict(entries), "clear" | "pop" | "popitem" | "setdefault" | "update" | "__setitem__") => {
            let mut entries = Dict::clone(entries);
            Some(mutate_dict(&mut entries, method, args).map(|result| (Data::Dict(Arc::new(entries)), result)))
        }
        _ => None,
    }
}

const NOT_IN_LIST: Stop = Stop::Raises("the item is not in the list");

fn mutate_list(items: &mut Vec<Data>, method: &str, args: Call) -> Outcome {
    let len = items.len();
    let at = |index: i64| position(index, len).ok_or(Stop::MissingKey(Data::Int(index)));
    require(args.named.is_empty() || method == "sort")?;
    match (method, args.positional) {
        ("append", [item]) => items.push(item.clone()),
        ("clear", []) => items.clear(),
        ("extend", [more]) => items.extend(super::iterate(more)?),
        ("insert", [Data::Int(index), item]) => {
            items.insert(position(*index, len).unwrap_or(if *index < 0 { 0 } else { len }), item.clone());
        }
        ("pop", []) => return Ok(items.remove(at(-1)?)),
        ("pop", [Data::Int(index)]) => return Ok(items.remove(at(*index)?)),
        ("pop", [index]) if index.as_int().is_none() => return Err(Stop::Mistyped("the index is not an integer")),
        ("remove", [item]) => {
            items.remove(items.iter().position(|other| other == item).ok_or(NOT_IN_LIST)?);
        }
        ("reverse", []) => items.reverse(),
        ("sort", []) => {
            let [reverse] = args.keywords(["reverse"])?;
            let mut keyed: Vec<_> = items.drain(..).map(|item| (item, ())).collect();
            sort_by_key(&mut keyed, reverse.flag())?;
            items.extend(keyed.into_iter().map(|(item, ())| item));
        }
        ("__setitem__", [Data::Int(index), item]) => items[at(*index)?] = item.clone(),
        _ => return Err(Stop::Unmodelled),
    }
    require(items.len() <= MAX_ITEMS).map(|()| Data::None)
}

fn mutate_dict(entries: &mut Dict, method: &str, args: Call) -> Outcome {
    require(args.named.is_empty() || method == "update")?;
    match (method, args.positional) {
        ("clear", []) => entries.clear(),
        ("pop", [key]) => return entries.shift_remove(as_key(key)?).ok_or_else(|| Stop::MissingKey(key.clone())),
        ("pop", [key, default]) => return Ok(entries.shift_remove(as_key(key)?).unwrap_or_else(|| default.clone())),
        ("popitem", []) => {
            return entries
                .pop()
                .map(|(key, value)| Data::tuple([key, value]))
                .ok_or(Stop::Raises("the dict is empty"));
        }
        ("setdefault", [key]) => return Ok(entries.entry(as_key(key)?.clone()).or_default().clone()),
        ("setdefault", [key, value]) => {
            return Ok(entries.entry(as_key(key)?.clone()).or_insert(value.clone()).clone());
        }
        ("update", _) => mappings::update(entries, args)?,
        ("__setitem__", [key, value]) => {
            entries.insert(as_key(key)?.clone(), value.clone());
        }
        _ => return Err(Stop::Unmodelled),
    }
    Ok(Data::None)
}

fn get(call: Call) -> Outcome {
    let (entries, [key, default]) = call.bind([""; 2])?;
    Ok(entries.dict()?.get(as_key(key.data()?)?).cloned().unwrap_or_else(|| default.or_none()))
}

fn count(call: Call) -> Outcome {
    let [Data::List(items) | Data::Tuple(items), item] = call.positional else { return strings::count(call) };
    // From 2.19 the items of a variable may not have been unwrapped yet, and then none is counted.
    require(
        call.ansible < playproof_graph::Version(2, 19)
            || !items.iter().any(|other| other == item && other.as_str().is_some()),
    )?;
    Ok(Data::Int(items.iter().filter(|other| *other == item).count() as i64))
}

fn index(call: Call) -> Outcome {
    let [Data::List(items) | Data::Tuple(items), item] = call.positional else {
        return strings::index(call, Side::Left);
    };
    items.iter().position(|other| other == item).map(|index| Data::Int(index as i64)).ok_or(NOT_IN_LIST)
}

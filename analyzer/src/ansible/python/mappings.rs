//! Filters that take or give dicts.

use std::sync::Arc;

use playproof_graph::{Data, Version, data::Dict};

use super::{
    Call, Outcome, Stop,
    arguments::Arg,
    limits::{MAX_DEPTH, MAX_ITEMS, bounded_list, require},
    operators::{self, as_key, sort_by_key},
    sequences::{flattened, folded, is_null},
};

const NOT_A_DICT: Stop = Stop::Mistyped("the value is not a dict");

/// Python's `dict()`.
pub(super) fn dict(call: Call) -> Outcome {
    let mut entries = Dict::default();
    update(&mut entries, call)?;
    Ok(Data::Dict(entries.into()))
}

/// `dict.update`, with the arguments alone.
pub(super) fn update(entries: &mut Dict, args: Call) -> Result<(), Stop> {
    match args.positional {
        [] => {}
        [Data::Dict(more)] => entries.extend(more.iter().map(|(key, value)| (key.clone(), value.clone()))),
        [pairs] => {
            for pair in operators::items(pairs)?.iter() {
                let [key, value] = &operators::items(pair)?[..] else {
                    return Err(Stop::Raises("an item is not a pair"));
                };
                entries.insert(as_key(key)?.clone(), value.clone());
            }
        }
        _ => return Err(Stop::Unmodelled),
    }
    entries.extend(args.named_entries());
    require(entries.len() <= MAX_ITEMS)
}

pub(super) fn dict_kv(call: Call) -> Outcome {
    let (value, [key]) = call.bind(["key"])?;
    Ok(Data::dict([(as_key(key.data()?)?.clone(), value.or_none())]))
}

pub(super) fn items(call: Call) -> Outcome {
    Ok(Data::list(call.input()?.dict()?.iter().map(pair)))
}

pub(super) fn dictsort(call: Call) -> Outcome {
    let (input, [case_sensitive, by, reverse]) = call.bind(["case_sensitive", "by", "reverse"])?;
    let by = by.str_or("key")?;
    require(matches!(by, "key" | "value"))?;
    let keyed = |(key, value)| {
        let sorted_on: &Data = if by == "key" { key } else { value };
        (if case_sensitive.flag() { sorted_on.clone() } else { folded(sorted_on) }, pair((key, value)))
    };
    let mut pairs: Vec<_> = input.data()?.as_dict().ok_or(NOT_A_DICT)?.iter().map(keyed).collect();
    sort_by_key(&mut pairs, reverse.flag())?;
    Ok(Data::list(pairs.into_iter().map(|(_, pair)| pair)))
}

pub(super) fn dict2items(call: Call) -> Outcome {
    let (input, names) = call.bind(["key_name", "value_name"])?;
    Ok(Data::list(entry_dicts(input.data()?, entry_names(names)?)?))
}

/// Each entry as a dict of two, under these names.
pub(super) fn entry_dicts(data: &Data, names: [Data; 2]) -> Result<impl Iterator<Item = Data>, Stop> {
    let entries = data.as_dict().ok_or(NOT_A_DICT)?.iter();
    if entries.len() > 0 {
        names.iter().try_for_each(|name| as_key(name).map(drop))?;
    }
    Ok(entries.map(move |(key, value)| Data::dict(names.clone().into_iter().zip([key.clone(), value.clone()]))))
}

pub(super) fn items2dict(call: Call) -> Outcome {
    let (input, names) = call.bind(["key_name", "value_name"])?;
    let [key_name, value_name] = entry_names(names)?;
    let items = input.data()?.as_slice().ok_or(Stop::Mistyped("the value is not a list"))?;
    let entry = |item| -> Result<_, Stop> {
        Ok((as_key(member(item, &key_name)?)?.clone(), member(item, &value_name)?.clone()))
    };
    Ok(Data::Dict(Arc::new(items.iter().map(entry).collect::<Result<_, _>>()?)))
}

pub(super) fn rekey_on_member(call: Call) -> Outcome {
    let (input, [key, duplicates]) = call.bind(["key", "duplicates"])?;
    let (key, duplicates) = (key.data()?, duplicates.str_or("error")?);
    require(matches!(duplicates, "error" | "overwrite"))?;
    let mut entries = Dict::default();
    for item in elements(input.data()?)? {
        let replaced = entries.insert(as_key(member(item, key)?)?.clone(), item.clone());
        if replaced.is_some() && duplicates == "error" {
            return Err(Stop::Raises("two items have the same key"));
        }
    }
    Ok(Data::Dict(entries.into()))
}

pub(super) fn subelements(call: Call) -> Outcome {
    let (input, [path, skip_missing]) = call.bind(["subelements", "skip_missing"])?;
    let path: Vec<Data> = match path.data()? {
        Data::List(steps) => steps.to_vec(),
        _ => path.str()?.split('.').map(Data::from).collect(),
    };
    let mut pairs = Vec::new();
    for element in elements(input.data()?)? {
        match path.iter().try_fold(element, member) {
            Ok(Data::List(values)) => pairs.extend(values.iter().map(|value| pair((element, value)))),
            Ok(_) => return Err(Stop::Mistyped("the subelement is not a list")),
            Err(Stop::MissingKey(_)) if skip_missing.flag() => {}
            Err(stop) => return Err(stop),
        }
        require(pairs.len() <= MAX_ITEMS)?;
    }
    Ok(Data::list(pairs))
}

pub(super) fn combine(call: Call) -> Outcome {
    let [recursive, list_merge] = call.keywords(["recursive", "list_merge"])?;
    let merge = Merge { recursive: recursive.flag(), lists: list_merge.str_or("replace")? };
    require(matches!(merge.lists, "replace" | "keep" | "append" | "prepend" | "append_rp" | "prepend_rp"))?;
    let dicts = flattened(call.positional, 1, true)?;
    let is_dict = |data: &Data| data.as_dict().is_some();
    if call.ansible < Version(2, 10) {
        let plain = |term: &Data| term.as_slice().map_or(!is_null(term), |items| items.iter().all(is_dict));
        require(list_merge.0.is_none() && call.positional.iter().all(plain))?;
    }
    if (dicts.len() > 1 || call.ansible < Version(2, 10)) && !dicts.iter().all(is_dict) {
        return Err(NOT_A_DICT);
    }
    require(dicts.iter().all(is_dict))?;
    // Ansible merges from the right, which shows in how lists are merged.
    let mut dicts = dicts.into_iter().rev();
    let last = dicts.next().unwrap_or_else(|| Data::dict([]));
    dicts.try_fold(last, |high, low| merge.values(&low, &high, 0))
}

struct Merge<'a> {
    recursive: bool,
    lists: &'a str,
}

impl Merge<'_> {
    fn values(&self, low: &Data, high: &Data, depth: usize) -> Outcome {
        require(depth <= MAX_DEPTH)?;
        match (low, high) {
            (Data::Dict(old), Data::Dict(new)) if (depth == 0 || self.recursive) && !old.is_empty() && old != new => {
                let mut merged = Dict::clone(old);
                for (key, value) in new.iter() {
                    let value = old.get(key).map_or(Ok(value.clone()), |old| self.values(old, value, depth + 1))?;
                    merged.insert(key.clone(), value);
                }
                Ok(Data::Dict(merged.into()))
            }
            (Data::List(_), Data::List(_)) if self.lists == "keep" => Ok(low.clone()),
            (Data::List(old), Data::List(new)) if self.lists != "replace" => {
                let repeated: rustc_hash::FxHashSet<_> = new.iter().filter(|_| self.lists.ends_with("_rp")).collect();
                let old = old.iter().filter(|item| !repeated.contains(item));
                if self.lists.starts_with("append") {
                    bounded_list(old.chain(new.iter()).cloned())
                } else {
                    bounded_list(new.iter().chain(old).cloned())
                }
            }
            _ => Ok(high.clone()),
        }
    }
}

/// The items of a list, or the values of a dict.
pub(super) fn elements(data: &Data) -> Result<Vec<&Data>, Stop> {
    match data {
        Data::List(items) => Ok(items.iter().collect()),
        Data::Dict(entries) => Ok(entries.values().collect()),
        _ => Err(Stop::Unmodelled),
    }
}

fn member<'a>(data: &'a Data, key: &Data) -> Result<&'a Data, Stop> {
    require(data.as_dict().is_some() || key.as_str().is_some())?;
    data.as_dict().ok_or(NOT_A_DICT)?.get(as_key(key)?).ok_or_else(|| Stop::MissingKey(key.clone()))
}

fn entry_names([key, value]: [Arg; 2]) -> Result<[Data; 2], Stop> {
    Ok([key.0.cloned().unwrap_or("key".into()), value.0.cloned().unwrap_or("value".into())])
}

fn pair((key, value): (&Data, &Data)) -> Data {
    Data::tuple([key.clone(), value.clone()])
}

//! Filters and tests that treat lists as sets.

use playproof_graph::{Data, Version};
use rustc_hash::FxHashSet;

use super::{
    Call, Outcome, Stop,
    arguments::Arg,
    limits::{MAX_ITEMS, require},
    operators::{as_key, is_hashable},
    sequences::{Key, folded},
};

/// From this release the set filters go through Python's `set`.
const PYTHON_SETS: Version = Version(2, 16);
/// Lists and dicts hash poorly, so telling them apart takes quadratic time.
const MAX_UNHASHABLE: usize = 5_000;

/// Whether the order of this filter's result can change from run to run, as that of a Python set of strings does.
/// The result given here lists the members as they first appear.
pub fn has_arbitrary_order(filter: &str, ansible: Version) -> bool {
    ansible >= PYTHON_SETS && matches!(filter, "difference" | "intersect" | "symmetric_difference" | "union")
}

pub(super) fn unique(call: Call) -> Outcome {
    let (input, [case_sensitive, attribute]) = call.bind(["case_sensitive", "attribute"])?;
    require(call.ansible >= PYTHON_SETS || !is_hashable(input.data()?))?;
    // Ansible falls back on comparing whole items, unless an attribute is really named.
    require(attribute.given().is_none() || attribute.flag())?;
    let (items, key) = (input.items()?, Key::new(call, attribute, !case_sensitive.flag()));
    let keys = items.iter().map(|item| key.of(item)).collect::<Result<Vec<_>, _>>()?;
    if all_hashable(&keys)? {
        return Ok(Data::list(distinct(&items, &keys)));
    }
    // Ansible then compares whole items, which the arguments cannot affect.
    require(call.input().is_ok())?;
    Ok(Data::list(distinct(&items, &items)))
}

/// The members of the left operand, and of the right one too if `both`, that `keep` accepts given where they occur.
pub(super) fn select(call: Call, keep: fn(bool, bool) -> bool, both: bool) -> Outcome {
    let (left, [right]) = call.bind(["b"])?;
    let lists = matches!((left.data()?, right.data()?), (Data::List(_), Data::List(_)));
    let against_keys = !both && !is_hashable(left.data()?) && right.dict().is_ok();
    // The right operand is searched for each item of the left, so perhaps never.
    require(both || left.flag() || right.items().is_ok())?;
    let (left, right) = (left.items()?, right.items()?);
    let hashable = all_hashable(&left)? & all_hashable(&right)?;
    let as_sets = hashable && call.ansible >= PYTHON_SETS;
    require((as_sets || lists || (against_keys && hashable)) && left.len() + right.len() <= MAX_ITEMS)?;
    let (in_left, in_right): (FxHashSet<_>, FxHashSet<_>) = (left.iter().collect(), right.iter().collect());
    let candidates = left.iter().chain(if both { &right[..] } else { &[] });
    let kept: Vec<Data> =
        candidates.filter(|item| keep(in_left.contains(item), in_right.contains(item))).cloned().collect();
    let mut members = distinct(&kept, &kept);
    if call.ansible < Version(2, 11) && hashable {
        // These releases drop members that differ only in case, if their Jinja2 is recent enough.
        require(members.iter().map(folded).collect::<FxHashSet<_>>().len() == members.len())?;
    }
    // Strings are hashed anew in each run. Numbers have a fixed order, which is plain only for the smallest.
    if as_sets && members.len() > 1 && members.iter().all(|member| member.as_float().is_some()) {
        require(members.iter().all(|member| matches!(member, Data::Int(0..8))))?;
        members.sort_by_key(Data::as_int);
    }
    Ok(Data::list(members))
}

pub(super) fn is_subset(part: Arg, whole: Arg) -> Outcome {
    let (part, whole) = (part.items()?, whole.items()?);
    let whole = whole.iter().map(as_key).collect::<Result<FxHashSet<_>, _>>()?;
    Ok(part.iter().map(as_key).collect::<Result<FxHashSet<_>, _>>()?.is_subset(&whole).into())
}

fn all_hashable(items: &[Data]) -> Result<bool, Stop> {
    let hashable = items.iter().all(is_hashable);
    require(hashable || items.len() <= MAX_UNHASHABLE).map(|()| hashable)
}

/// The first item for each key.
fn distinct(items: &[Data], keys: &[Data]) -> Vec<Data> {
    let mut seen = FxHashSet::default();
    items.iter().zip(keys).filter(|(_, key)| seen.insert(*key)).map(|(item, _)| item.clone()).collect()
}

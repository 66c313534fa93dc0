//! Made-up hosts for the groups that a project names and its inventory leaves empty.
//!
//! They come in *sets*, which [`inventory::stand_in_source`] turns into an inventory source. A set is written as its
//! groups with `+` between them, and its hosts are in all of those.

use indexmap::IndexSet;
use playproof_graph::{
    db::Database,
    inventory::{self, ALL, GroupId, Inventory, Op, UNGROUPED},
    lazy::Lazy,
    playbook::Action,
};

use super::{switches::Survey, uses::Uses};
use crate::{invocation::Invocation, project};

/// Each set is a kind of host to analyze, so beyond this many the rest share their hosts.
const MOST_SETS: usize = 24;

/// Adds stand-ins to the inventory of a command line.
pub fn add(db: &Database, invocation: &mut Invocation, sets: &[String]) {
    if sets.is_empty() {
        return;
    }
    if invocation.inventories.is_empty() {
        invocation.inventories = project::config(db, invocation).inventory;
    }
    invocation.inventories.push(inventory::stand_in_source(sets));
    invocation.stand_in_hosts = false;
}

/// The sets without which the playbooks would have no hosts. If the inventory has groups, they are among those.
pub fn essential(db: &Database, invocation: &Invocation) -> Vec<String> {
    let survey = Survey::of(db, invocation);
    let inventory = &survey.inventory;
    let mut sets = unfilled(&survey);
    let is_declared = |set: &String| set.split('+').all(|group| inventory.group(group).is_some());
    if sets.iter().any(is_declared) {
        sets.retain(is_declared);
    }
    if sets.is_empty() && inventory.members(ALL).is_empty() {
        sets.push(inventory.group_name(UNGROUPED).to_string());
    }
    bounded(sets)
}

/// The sets for every group that is named and has no host.
pub(super) fn optional(survey: &Survey) -> Vec<String> {
    bounded(unfilled(survey))
}

/// The groups that expressions look up and that have one host. Code for their other hosts needs more.
pub(super) fn lone_groups(Survey { uses, inventory, .. }: &Survey) -> Vec<String> {
    let is_lone = |name: &String| inventory.group(name).is_some_and(|group| inventory.members(group).len() == 1);
    let names = uses.groups.iter().filter_map(|name| uses.spell_group(name)).filter(|name| group(name).is_some());
    let leaves =
        names.filter(is_lone).flat_map(|name| Vec::from_iter(leaves(inventory, &name).into_iter().map(String::from)));
    bounded(leaves.filter(is_lone).collect::<IndexSet<_>>().into_iter().collect())
}

/// One set for all the groups of the command line's stand-ins, if it has several. Its hosts are new ones.
pub(super) fn in_every_group(invocation: &Invocation) -> Option<String> {
    let sets = Vec::from_iter(invocation.inventories.iter().filter_map(|it| inventory::stand_in_sets(it)).flatten());
    (sets.len() > 1).then(|| format!("all+{}", sets.join("+")))
}

/// The same command line with one set of stand-ins in place of its several. `None` if it has no more than one.
pub(super) fn together(invocation: &Invocation) -> Option<Invocation> {
    let (set, mut joined) = (in_every_group(invocation)?, invocation.clone());
    joined.inventories.retain(|source| inventory::stand_in_sets(source).is_none());
    joined.inventories.push(inventory::stand_in_source(&[set]));
    if let Some(limit) = joined.limit.as_mut().filter(|limit| inventory::is_stand_in(limit)) {
        *limit = format!("*{}", &limit[limit.rfind("stand-in").unwrap_or(0)..]);
    }
    Some(joined)
}

fn unfilled(Survey { uses, inventory, .. }: &Survey) -> Vec<String> {
    let mut sets = IndexSet::new();
    for pattern in uses.patterns.iter().filter_map(|pattern| uses.spell(pattern)) {
        let terms = inventory.terms(&pattern);
        let named =
            |op| terms.iter().filter(move |term| term.op == op).filter_map(|term| Some((term, group(&term.text)?)));
        let required: Vec<&str> = named(Op::Intersect).map(|(_, group)| group).collect();
        for (_, group) in named(Op::Union).filter(|(term, _)| term.hosts.is_empty()) {
            sets.extend(leaves(inventory, group).into_iter().map(|leaf| [&[leaf], &required[..]].concat().join("+")));
        }
    }
    for name in &uses.groups {
        let name = uses.spell_group(name);
        let Some(name) = name.as_deref().and_then(group) else { continue };
        if inventory.group(name).is_none_or(|group| inventory.members(group).is_empty()) {
            sets.extend(leaves(inventory, name).into_iter().map(String::from));
        }
    }
    // A stand-in would lack the variables that the run gives to the hosts that it adds.
    // But `group_by` only adds to a group that the inventory declares, as when it maps old names to new ones.
    let is_filled = |group: &str| {
        let fills = |names: &Lazy| {
            uses.spell(names).is_some_and(|names| names.split(',').any(|name| name.trim() == group))
                || Uses::may_spell(names, group)
        };
        let is_declared = inventory.group(group).is_some();
        uses.filled_groups.iter().any(|(action, names)| (*action == Action::AddHost || !is_declared) && fills(names))
    };
    sets.retain(|set: &String| !set.split('+').any(is_filled));
    sets.into_iter().collect()
}

/// A group that the term of a pattern would match.
fn group(term: &str) -> Option<&str> {
    let name = term.split('[').next()?.trim().trim_matches('*');
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    (is_plain && !["all", "ungrouped", "localhost", "127.0.0.1"].contains(&name)).then_some(name)
}

/// The groups at the bottom of `name`, which is where an inventory lists hosts.
fn leaves<'a>(inventory: &Inventory, name: &'a str) -> Vec<&'a str> {
    let Some(top) = inventory.group(name) else { return vec![name] };
    let (mut below, mut next) = (IndexSet::<GroupId>::from([top]), 0);
    while let Some(&group) = below.get_index(next) {
        below.extend(&inventory.groups[group].children);
        next += 1;
    }
    let leaves = below.into_iter().filter(|&group| inventory.groups[group].children.is_empty());
    leaves.map(|group| inventory.group_name(group).as_str()).collect()
}

fn bounded(mut sets: Vec<String>) -> Vec<String> {
    for (index, set) in sets.split_off(sets.len().min(MOST_SETS)).into_iter().enumerate() {
        sets[index % MOST_SETS] += &format!("+{set}");
    }
    sets
}

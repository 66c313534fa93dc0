//! Which variables of a start are switches, and what each may be turned to.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use playproof_graph::{
    Data, Name, NameMap,
    db::Database,
    dependency::DefinitionKind,
    inventory::{self, Inventory},
    lazy::{Lazy, Vars},
    load::{self, Loader},
};
use rustc_hash::FxHashSet;

use super::uses::{Use, Uses, is_ansibles_own};
use crate::{invocation::Invocation, project};

#[derive(Clone, Debug)]
pub(super) struct Switch {
    pub name: Name,
    /// The values beside the one that it has. With none, it may have any.
    pub choices: Vec<Data>,
    /// The choices that no condition names: they only spell the name of a file.
    pub guessed: Vec<Data>,
}

/// A start's playbooks and inventory, as far as they can be known without a run.
pub(super) struct Survey {
    pub uses: Uses,
    pub inventory: Inventory,
    /// The names that the inventory defines, each with whether it does so for all its hosts alike.
    pub in_inventory: NameMap<bool>,
    /// The files that define them.
    pub files: FxHashSet<Name>,
}

impl Survey {
    pub fn of(db: &Database, invocation: &Invocation) -> Survey {
        let Invocation { cwd, inventories, ansible, vault_passwords: passwords, .. } = invocation;
        let (config, loader) = (project::config(db, invocation), Loader { db, passwords });
        let inventory = Inventory::load(db, cwd, inventories, &config, *ansible, passwords);
        let mut uses = Uses::of(loader, &project::graph(db, invocation));
        let playbooks = invocation.playbooks.iter().filter_map(|playbook| Some(cwd.join(playbook).parent()?.into()));
        let dirs: IndexSet<std::path::PathBuf> = inventory.dirs.iter().cloned().chain(playbooks).collect();
        let mut values = NameMap::<Option<Option<Data>>>::default();
        let mut files = FxHashSet::default();
        let mut note = |vars: &Vars, is_of_host: bool| {
            for (name, var) in &vars.entries {
                files.insert(var.span.file);
                let value = Some(&var.value).filter(|_| !var.secret);
                // A host's variables tell hosts apart, and can be as many as they.
                if !is_of_host {
                    uses.define(*name, DefinitionKind::RoleDefault, value);
                }
                let own = (!is_of_host).then(|| value.and_then(Lazy::as_const).cloned());
                let shared = values.entry(*name).or_insert(own.clone());
                if *shared != own {
                    *shared = None;
                }
            }
        };
        let groups = inventory.groups.iter().map(|(name, group)| ("group_vars", name, &group.vars));
        let hosts = inventory.hosts.iter().map(|(name, host)| ("host_vars", name, &host.vars));
        for (folder, name, vars) in groups.chain(hosts) {
            note(vars, folder == "host_vars");
            for file in dirs.iter().flat_map(|dir| inventory::vars_in(loader, &config, &dir.join(folder), name)) {
                note(&file.vars, folder == "host_vars");
            }
        }
        let in_inventory = values.into_iter().map(|(name, shared)| (name, shared.is_some())).collect();
        uses.close();
        Survey { uses, inventory, in_inventory, files }
    }

    /// The switches that the command line leaves open, by name.
    pub fn switches(&self, db: &Database, invocation: &Invocation) -> Vec<Switch> {
        let given = extra_vars(db, invocation);
        let is_open = |name: &Name| {
            !is_ansibles_own(name)
                && (!name.starts_with("ansible_") || !self.uses.names[name].definitions.is_empty())
                && self.in_inventory.get(name) != Some(&false)
                && invocation.supplied.get(*name).is_none()
                && !given.iter().any(|file| file.entries.contains_key(name))
        };
        let open = self.uses.names.iter().filter(|(name, usage)| usage.is_read && is_open(name));
        let mut switches: Vec<Switch> = open.filter_map(|(name, usage)| switch(*name, usage)).collect();
        switches.sort_by_key(|switch| switch.name.as_str());
        switches
    }

    /// The names given with `-e` of which every value is a flag, or one that the playbooks spell out.
    pub fn public(&self, db: &Database, invocation: &Invocation) -> Vec<Name> {
        let mut names = NameMap::<bool>::default();
        for (name, var) in extra_vars(db, invocation).iter().flat_map(|vars| &vars.entries) {
            let is_spelled = |value| {
                self.uses
                    .names
                    .get(name)
                    .is_some_and(|it| it.literals.contains(value) || file_choices(it).contains(value))
            };
            *names.entry(*name).or_insert(true) &=
                var.value.as_const().is_some_and(|value| opposite(value).is_some() || is_spelled(value));
        }
        names.into_iter().filter(|(_, is_public)| *is_public).map(|(name, _)| name).collect()
    }
}

pub(super) fn extra_vars(db: &Database, invocation: &Invocation) -> Vec<Arc<Vars>> {
    let load = |argument: &String| load::extra_vars(db, &invocation.cwd, argument, &invocation.vault_passwords);
    invocation.extra_vars.iter().map(|argument| load(argument).vars.clone()).collect()
}

fn switch(name: Name, usage: &Use) -> Option<Switch> {
    use DefinitionKind::{PlayVar, Prompt, RoleDefault, VarsFile};
    // What a task, a role's `vars` or a caller sets is the project's own business, and so is a default that a play
    // overrides.
    let all_are = |kinds: &[DefinitionKind]| usage.definitions.iter().all(|(kind, _)| kinds.contains(kind));
    if !(all_are(&[RoleDefault, VarsFile]) || all_are(&[PlayVar, VarsFile]))
        || usage.definitions.iter().any(|it| it.0 == Prompt)
    {
        return None;
    }
    // A computed default follows the switches that it is computed from.
    let defaults = usage.definitions.iter().map(|(_, value)| value.as_ref()?.as_const().cloned());
    let defaults: IndexSet<Data> = defaults.collect::<Option<_>>()?;
    let files = file_choices(usage);
    let is_empty = |value: &Data| !value.truthy() && !matches!(value, Data::Int(_));
    let mut choices: IndexSet<Data> = match defaults.first() {
        // `false` stands for "none" here, and `true` would be no use.
        Some(Data::Bool(false)) if usage.has_parts && defaults.len() == 1 => IndexSet::new(),
        Some(first) if defaults.iter().all(|value| opposite(value).is_some()) => {
            opposite(first).into_iter().chain([first.clone()]).collect()
        }
        _ if !usage.guards => return None,
        None if usage.is_pattern => [Data::from("all")].into(),
        None if usage.is_flag && usage.literals.is_empty() => [true, false].map(Data::Bool).into(),
        _ => usage.literals.iter().chain(&files).cloned().collect(),
    };
    let default = defaults.first().cloned();
    let is_compared = !choices.is_empty();
    if defaults.len() == 1 {
        choices.retain(|choice| Some(choice) != default.as_ref());
    }
    // Any value will do for one that is unset, empty, or only ever compared with its default.
    let is_free = defaults.iter().all(is_empty) || (is_compared && files.is_empty());
    if choices.is_empty() && !is_free {
        return None;
    }
    let guessed = files.into_iter().filter(|value| !usage.literals.contains(value)).collect();
    Some(Switch { name, choices: choices.into_iter().collect(), guessed })
}

/// The other state of a flag, spelled in the same way.
fn opposite(value: &Data) -> Option<Data> {
    const PAIRS: [(&str, &str); 4] = [("yes", "no"), ("true", "false"), ("True", "False"), ("on", "off")];
    match value {
        Data::Bool(flag) => Some(Data::Bool(!flag)),
        Data::Str(text) => {
            PAIRS.iter().flat_map(|&(on, off)| [(on, off), (off, on)]).find(|it| it.0 == &**text).map(|it| it.1.into())
        }
        _ => None,
    }
}

/// `{{ action }}.yml` fits every file of its folder, but most of them are parts of the others. A value counts if it is
/// the only way to some file, or if it has a file at most of the places where the variable chooses one.
fn file_choices(usage: &Use) -> Vec<Data> {
    let (mut counts, places) = (IndexMap::<&str, (usize, bool)>::new(), usage.file_names.len());
    for choices in &usage.file_names {
        for choice in choices {
            let (count, is_only_way) = counts.entry(&choice.value).or_default();
            *count += 1;
            *is_only_way |= choice.is_only_way;
        }
    }
    counts.retain(|_, (count, is_only_way)| *is_only_way || (places > 1 && *count * 4 > places * 3));
    counts.sort_keys();
    counts.into_keys().map(Data::from).collect()
}

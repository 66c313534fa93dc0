//! The inventory that Molecule writes for a scenario: its `platforms`, and `provisioner.inventory`.

use std::{path::Path, sync::Arc};

use super::{UNGROUPED, builder::Builder, yaml};
use crate::{
    Data, Problem,
    lazy::{Lazy, Vars},
    yaml::Node,
};

pub(super) fn is_scenario(document: &Node) -> bool {
    document.get("platforms").is_some_and(|platforms| platforms.as_list().is_some())
        || document.get("provisioner").is_some_and(|it| it.get("inventory").or(it.get("name")).is_some())
}

pub(super) fn read(builder: &mut Builder, document: &Node) -> Result<(), Problem> {
    // A base that scenarios share does not tell which of them is meant.
    let file = document.span.path();
    let environment = file.parent().filter(|_| file.ends_with("molecule.yml")).map(Environment::of).unwrap_or_default();
    for platform in document.get("platforms").and_then(Node::as_list).unwrap_or_default() {
        let Some(name) = platform.get("name").and_then(Node::as_str).map(|name| environment.expand(name)) else {
            continue;
        };
        let names = |key| platform.get(key).map_or(&[][..], Node::listed).iter().filter_map(Node::as_str);
        let mut groups: Vec<_> = names("groups").map(|group| builder.group(group)).collect();
        for child in names("children") {
            let child = builder.group(child);
            groups.iter().try_for_each(|&parent| builder.child(parent, child, platform.span))?;
            builder.host(&name, None, child, &Arc::default());
        }
        if groups.is_empty() {
            groups.push(UNGROUPED);
        }
        groups.into_iter().for_each(|group| builder.host(&name, None, group, &Arc::default()));
    }
    let Some(inventory) = document.get("provisioner").and_then(|it| it.get("inventory")) else { return Ok(()) };
    if let Some(hosts) = inventory.get("hosts") {
        yaml::read(builder, hosts)?;
    }
    let entries = |key| inventory.get(key).and_then(Node::as_map).unwrap_or_default();
    // These become files in `group_vars` and `host_vars`, which make no group or host.
    for (name, vars) in entries("group_vars") {
        if let Some(group) = name.as_str().and_then(|name| builder.inventory.group(name)) {
            builder.group_vars(group, environment.expand_vars(vars.to_vars()?))?;
        }
    }
    for (name, vars) in entries("host_vars") {
        let Some(name) = name.as_str().map(|name| environment.expand(name)) else { continue };
        let listed =
            builder.inventory.host(&name).and_then(|host| builder.inventory.hosts[host].groups.first().copied());
        if let Some(group) = listed {
            let vars = builder.shared(environment.expand_vars(vars.to_vars()?));
            builder.host(&name, None, group, &vars);
        }
    }
    Ok(())
}

/// The variables that Molecule puts in an otherwise empty environment.
#[derive(Default)]
pub struct Environment(pub Vec<(&'static str, String)>);

impl Environment {
    pub const NAMES: [&str; 3] =
        ["MOLECULE_PROJECT_DIRECTORY", "MOLECULE_SCENARIO_DIRECTORY", "MOLECULE_SCENARIO_NAME"];

    pub fn of(scenario: &Path) -> Environment {
        let values = [project_of(scenario).as_os_str(), scenario.as_os_str(), scenario.file_name().unwrap_or_default()];
        Environment(Self::NAMES.into_iter().zip(values.map(|it| it.to_string_lossy().into_owned())).collect())
    }

    /// Replaces each `${NAME}` and `${NAME:-default}`.
    pub fn expand(&self, text: &str) -> String {
        let mut pieces = text.split("${");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| {
            let (variable, rest) = piece.split_once('}').unwrap_or((piece, ""));
            let (name, default) = variable.split_once('-').unwrap_or((variable, ""));
            let known = self.0.iter().find(|(known, _)| *known == name.trim_end_matches(':'));
            text + known.map_or(default, |(_, value)| value) + rest
        })
    }

    fn expand_vars(&self, mut vars: Vars) -> Vars {
        for var in vars.entries.values_mut() {
            if let Some(data) = var.value.as_const() {
                var.value = Lazy::constant(var.value.span, self.expand_data(data));
            }
        }
        vars
    }

    fn expand_data(&self, data: &Data) -> Data {
        match data {
            Data::Str(text) => self.expand(text).as_str().into(),
            Data::List(items) => Data::list(items.iter().map(|item| self.expand_data(item))),
            Data::Dict(entries) => {
                Data::dict(entries.iter().map(|(key, value)| (key.clone(), self.expand_data(value))))
            }
            other => other.clone(),
        }
    }
}

/// The folder of the role or the collection that a scenario tests.
pub fn project_of(scenario: &Path) -> &Path {
    let home = scenario.ancestors().find(|dir| dir.ends_with("molecule")).and_then(Path::parent).unwrap_or(scenario);
    if home.ends_with("extensions") { home.parent().unwrap_or(home) } else { home }
}

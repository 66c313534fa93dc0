//! The inventory that Molecule writes for a scenario: its `platforms`, and `provisioner.inventory`.

use std::sync::Arc;

use super::{UNGROUPED, builder::Builder, yaml};
use crate::{Problem, yaml::Node};

pub(super) fn is_scenario(document: &Node) -> bool {
    document.get("platforms").is_some_and(|platforms| platforms.as_list().is_some())
        || document.get("provisioner").is_some_and(|it| it.get("inventory").or(it.get("name")).is_some())
}

pub(super) fn read(builder: &mut Builder, document: &Node) -> Result<(), Problem> {
    for platform in document.get("platforms").and_then(Node::as_list).unwrap_or_default() {
        let Some(name) = platform.get("name").and_then(Node::as_str).map(without_variables) else { continue };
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
            builder.group_vars(group, vars.to_vars()?)?;
        }
    }
    for (name, vars) in entries("host_vars") {
        let Some(name) = name.as_str().map(without_variables) else { continue };
        let listed =
            builder.inventory.host(&name).and_then(|host| builder.inventory.hosts[host].groups.first().copied());
        if let Some(group) = listed {
            let vars = builder.shared(vars.to_vars()?);
            builder.host(&name, None, group, &vars);
        }
    }
    Ok(())
}

/// The text as Molecule has it in an empty environment: `${NAME:-default}` is its default, and `${NAME}` is nothing.
pub fn without_variables(text: &str) -> String {
    let mut pieces = text.split("${");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let (variable, rest) = piece.split_once('}').unwrap_or((piece, ""));
        text + variable.split_once('-').map_or("", |(_, default)| default) + rest
    })
}

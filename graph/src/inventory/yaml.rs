//! YAML and JSON inventories, in which groups nest under `children`.

use super::{GroupId, builder::Builder};
use crate::{
    Data, Problem,
    yaml::{Node, NodeKind},
};

pub(super) fn read(builder: &mut Builder, document: &Node) -> Result<(), Problem> {
    let groups = document.as_map().unwrap_or_default();
    if !groups.is_empty() && !groups.iter().any(|(_, body)| is_group(body)) {
        return Err(Problem::new(document.span, "Ansible reads this inventory as YAML, and finds no group in it"));
    }
    groups.iter().try_for_each(|(name, body)| group(builder, name, body).map(drop))
}

pub(super) fn name_of(node: &Node) -> Result<&str, Problem> {
    node.as_str().filter(|name| !name.is_empty()).ok_or_else(|| Problem {
        span: node.span,
        message: "the name of a host or a group must be a string that is not empty".into(),
        help: Some("put quotes around a name that looks like a number or a boolean".into()),
    })
}

/// Like Ansible, passes over a group that is not a mapping and a key that it does not know.
fn group(builder: &mut Builder, name: &Node, body: &Node) -> Result<Option<GroupId>, Problem> {
    if !is_group(body) {
        return Ok(name.as_str().and_then(|name| builder.inventory.group(name)));
    }
    let id = builder.group(name_of(name)?);
    let sections = body.as_map().unwrap_or_default().iter().filter_map(|(key, value)| {
        let key = key.as_str().filter(|key| matches!(*key, "vars" | "hosts" | "children"))?;
        Some(mapping(key, value).map(|value| (key, value)))
    });
    for (key, section) in sections.collect::<Result<Vec<_>, _>>()? {
        if key == "vars" {
            builder.group_vars(id, section.to_vars()?)?;
            continue;
        }
        for (name, body) in section.as_map().unwrap_or_default() {
            if key == "children" {
                let child = group(builder, name, body)?.ok_or_else(|| not_a_mapping("a group", body))?;
                builder.child(id, child, name.span)?;
            } else if body.truthy() && body.as_map().is_none() {
                return Err(not_a_mapping("a host's variables", body));
            } else {
                builder.hosts(name_of(name)?, name.span, id, body.to_vars()?)?;
            }
        }
    }
    Ok(Some(id))
}

fn is_group(body: &Node) -> bool {
    body.as_map().is_some() || body.is_null()
}

/// A lone string stands for a mapping with that key.
fn mapping(key: &str, value: &Node) -> Result<Node, Problem> {
    let holding = |kind| Node { span: value.span, kind };
    match value.kind {
        NodeKind::Map(_) | NodeKind::Scalar(Data::None) => Ok(value.clone()),
        NodeKind::Text(_) => {
            Ok(holding(NodeKind::Map([(value.clone(), holding(NodeKind::Scalar(Data::None)))].into())))
        }
        _ => Err(not_a_mapping(&format!("`{key}`"), value)),
    }
}

fn not_a_mapping(what: &str, found: &Node) -> Problem {
    Problem::new(found.span, format!("{what} must be a mapping, not {}", found.describe()))
}

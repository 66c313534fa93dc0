//! References to roles, and what a role's `meta` says.

use std::{
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use super::{
    Keywords, Role, RoleEntry, RoleOption,
    keywords::{self, Owner},
};
use crate::{
    Data, Name, Problem,
    lazy::{Lazy, Vars},
    yaml::{self, Node, NodeKind},
};

/// A play's `roles`, or a role's `dependencies`.
pub(super) fn entries(node: &Node, problems: &mut Vec<Problem>) -> Vec<RoleEntry> {
    if node.truthy() && node.as_list().is_none() {
        problems.push(Problem::new(node.span, format!("roles must be a list, not {}", node.describe())));
    }
    node.as_list().unwrap_or_default().iter().filter_map(|item| entry(item, problems)).collect()
}

/// Takes in `meta/main.yml`.
pub(crate) fn add_meta(role: &mut Role, meta: &Node) {
    if meta.truthy() && meta.as_map().is_none() {
        role.problems
            .push(Problem::new(meta.span, format!("a role's meta must be a mapping, not {}", meta.describe())));
    }
    role.dependencies = meta.get("dependencies").map(|list| entries(list, &mut role.problems)).unwrap_or_default();
    role.collections = meta.get("collections").map(keywords::names).unwrap_or_default();
    let platforms = meta.get("galaxy_info").and_then(|info| info.get("platforms")).map_or(&[][..], Node::listed);
    role.platforms = platforms.iter().filter_map(|platform| platform.get("name")?.as_str()).map(Name::from).collect();
    role.allow_duplicates = meta.get("allow_duplicates").is_some_and(is_true);
}

/// The options of one entry point, from a document with the key `argument_specs`.
pub(crate) fn options(document: &Node, entry_point: &str) -> Vec<RoleOption> {
    document.get("argument_specs").and_then(|specs| specs.get(entry_point)).map(options_in).unwrap_or_default()
}

fn options_in(spec: &Node) -> Vec<RoleOption> {
    let option = |(key, spec): &(Node, Node)| {
        Some(RoleOption {
            name: Name::from(key.as_str()?),
            span: key.span,
            required: spec.get("required").is_some_and(is_true),
            spec: spec.to_lazy(),
        })
    };
    spec.get("options").and_then(Node::as_map).unwrap_or_default().iter().filter_map(option).collect()
}

fn entry(node: &Node, problems: &mut Vec<Problem>) -> Option<RoleEntry> {
    let Some(name) = name(node) else {
        problems.push(Problem::new(node.span, "this entry names no role"));
        return None;
    };
    let mut keywords = Keywords::default();
    let mut params = Vars::default();
    let mut identity = 0u64;
    for (key, value) in node.as_map().unwrap_or_default() {
        let Some(word) = key.as_str().filter(|&word| word != "role") else { continue };
        let digest = if !keywords.take(Owner::Role, word, value, problems) {
            params.entries.extend(yaml::variable(key, value));
            digest(value)
        } else {
            match word {
                _ if !value.truthy() && !matches!(value.kind, NodeKind::Scalar(Data::Bool(_))) => continue,
                "vars" => digest(value),
                "when" => hash(value.listed().iter().map(digest).collect::<Vec<_>>()),
                "tags" => hash(keywords.tags.iter().map(Lazy::as_written).collect::<Vec<_>>()),
                _ => continue,
            }
        };
        identity = identity.wrapping_add(hash((word, digest)));
    }
    Some(RoleEntry { span: node.span, name, keywords: Arc::new(keywords), params: Arc::new(params), identity })
}

fn name(entry: &Node) -> Option<Lazy> {
    if let NodeKind::Scalar(Data::Int(number)) = entry.kind {
        return Some(Lazy::constant(entry.span, number.to_string().into()));
    }
    if let Some(name) =
        [Some(entry), entry.get("role"), entry.get("name")].into_iter().flatten().find(|name| name.as_str().is_some())
    {
        return name.truthy().then(|| name.to_lazy());
    }
    // A dependency may be written as a Galaxy requirement, which is installed under the last part of its address.
    let source = entry.get("src")?;
    let address = source.as_str()?;
    let name = if address.contains("://") || address.contains('@') {
        address.rsplit('/').next()?.split(',').next()?.trim_end_matches(".git").trim_end_matches(".tar.gz")
    } else {
        address
    };
    Some(Lazy::constant(source.span, name.into()))
}

fn is_true(value: &Node) -> bool {
    match value.as_str() {
        Some(text) => matches!(text.to_lowercase().as_str(), "y" | "yes" | "on" | "1" | "true" | "t"),
        None => value.truthy(),
    }
}

/// A hash of a value as written, in which the order of a mapping does not count.
fn digest(node: &Node) -> u64 {
    match &node.kind {
        NodeKind::List(items) => hash(items.iter().map(digest).collect::<Vec<_>>()),
        NodeKind::Map(entries) => {
            entries.iter().map(|(key, value)| hash((digest(key), digest(value)))).fold(1, u64::wrapping_add)
        }
        NodeKind::Scalar(data) => hash(data.as_float().map(f64::to_bits)),
        _ => hash(node.to_data()),
    }
}

fn hash(value: impl Hash) -> u64 {
    std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one(value)
}

//! What `ansible-inventory --list` prints, which stands in for sources that would have to be executed.

use std::sync::Arc;

use super::{ALL, builder::Builder, yaml::name_of};
use crate::{
    Data, Problem, Refusal, Unread,
    load::malformed,
    vault,
    yaml::{Node, NodeKind},
};

/// A listing with this key in its `_meta` is a snapshot: it has [`SNAPSHOT_MARKER`] in place of values.
pub const SNAPSHOT_KEY: &str = "playproof_snapshot";
pub const SNAPSHOT_VERSION: i64 = 1;
pub const SNAPSHOT_MARKER: &str = "<hidden>";

const META: &str = "_meta";

pub(super) fn is_listing(document: &Node) -> bool {
    document.get(META).is_some_and(|meta| meta.get("hostvars").is_some())
}

pub(super) fn read(builder: &mut Builder, document: &Node) -> Result<(), Refusal> {
    // The listing holds the plain text of vaults, and whatever a plugin fetched.
    builder.secret = true;
    let Some(version) = document.get(META).and_then(|meta| meta.get(SNAPSHOT_KEY)) else {
        return groups_and_hosts(builder, document).map_err(malformed);
    };
    let problem = Problem::new(version.span, format!("this playproof reads snapshots of version {SNAPSHOT_VERSION}"));
    match version.to_data() {
        Data::Int(SNAPSHOT_VERSION) => groups_and_hosts(builder, &with_opaque_markers(document)).map_err(malformed),
        Data::Int(version) if version > SNAPSHOT_VERSION => Err((
            Unread::NewerSnapshot,
            problem.with_help("upgrade playproof, or take the snapshot again with this one"),
        )),
        _ => Err(malformed(problem)),
    }
}

fn groups_and_hosts(builder: &mut Builder, document: &Node) -> Result<(), Problem> {
    let no_vars = Arc::default();
    for (name, body) in document.as_map().unwrap_or_default().iter().filter(|(name, _)| name.as_str() != Some(META)) {
        let group = builder.group(name_of(name)?);
        let list = |key| body.get(key).map_or(&[][..], Node::listed);
        for host in body.as_list().unwrap_or_else(|| list("hosts")) {
            builder.host(name_of(host)?, None, group, &no_vars);
        }
        for child in list("children") {
            let id = builder.group(name_of(child)?);
            builder.child(group, id, child.span)?;
        }
        if let Some(vars) = body.get("vars") {
            builder.group_vars(group, vars.to_vars()?)?;
        }
    }
    let hostvars = document.get(META).and_then(|meta| meta.get("hostvars")?.as_map());
    for (name, vars) in hostvars.unwrap_or_default() {
        let name = name_of(name)?;
        let listed = builder.inventory.hosts.get(&crate::Name::from(name));
        if let Some(group) = listed.map(|host| host.groups.first().copied().unwrap_or(ALL)) {
            builder.host(name, None, group, &builder.shared(vars.to_vars()?));
        }
    }
    Ok(())
}

/// Each marker becomes a vault with an empty envelope, which no password opens: defined, but unknown.
fn with_opaque_markers(node: &Node) -> Node {
    let kind = match &node.kind {
        NodeKind::Text(text) if &*text.value == SNAPSHOT_MARKER => NodeKind::Vault(vault::EMPTY_ENVELOPE.into()),
        NodeKind::List(items) => NodeKind::List(items.iter().map(with_opaque_markers).collect()),
        NodeKind::Map(entries) => {
            NodeKind::Map(entries.iter().map(|(key, value)| (key.clone(), with_opaque_markers(value))).collect())
        }
        other => other.clone(),
    };
    Node { span: node.span, kind }
}

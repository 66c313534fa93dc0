//! What `ansible-inventory --list` prints, which stands in for sources that would have to be executed.

use std::sync::Arc;

use super::{ALL, builder::Builder, yaml::name_of};
use crate::{Problem, yaml::Node};

const META: &str = "_meta";

pub(super) fn is_listing(document: &Node) -> bool {
    document.get(META).is_some_and(|meta| meta.get("hostvars").is_some())
}

pub(super) fn read(builder: &mut Builder, document: &Node) -> Result<(), Problem> {
    // The listing holds the plain text of vaults, and whatever a plugin fetched.
    builder.secret = true;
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

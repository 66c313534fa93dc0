//! Vars plugins are never executed, so one may define any name that the project does not.

use std::path::PathBuf;

use playproof_graph::{Span, fs};

use crate::state::{BlindSpot, VARS_PLUGIN, World};

/// Notes the vars plugins that Ansible would run for the current playbook.
pub(super) fn notice(world: &mut World) {
    let beside = world.inventory.dirs.iter().chain([&world.search.playbook_dir]).map(|dir| dir.join("vars_plugins"));
    let folders: Vec<PathBuf> = beside.chain(world.config.vars_plugin_paths.iter().cloned()).collect();
    let is_plugin = |name: &str| name.ends_with(".py") && name != "__init__.py";
    let is_built_in = |name: &String| name.rsplit('.').next() == Some("host_group_vars");
    if folders.iter().any(|folder| fs::names(world.db, folder).any(is_plugin))
        || !world.config.vars_plugins_enabled.iter().all(is_built_in)
    {
        world.add_blind_spot(BlindSpot { span: Span::default(), reason: VARS_PLUGIN, prefix: None, any_name: false });
    }
}

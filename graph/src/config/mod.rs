//! The settings of `ansible.cfg` and the `ANSIBLE_*` variables that bear on a run's variables. It never knows a
//! playbook or a command line.

mod ini;
mod load;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use crate::{Problem, Span};

/// Every path is absolute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// The `ansible.cfg` in force.
    pub file: Option<PathBuf>,
    /// Why Ansible would refuse to start.
    pub problems: Vec<Problem>,
    /// Empty unless it is set; Ansible then tries `/etc/ansible/hosts`.
    pub inventory: Vec<String>,
    pub roles_paths: Vec<PathBuf>,
    pub collections_paths: Vec<PathBuf>,
    pub module_paths: Vec<PathBuf>,
    pub action_paths: Vec<PathBuf>,
    pub filter_paths: Vec<PathBuf>,
    pub test_paths: Vec<PathBuf>,
    pub lookup_paths: Vec<PathBuf>,
    pub vars_plugin_paths: Vec<PathBuf>,
    pub vars_plugins_enabled: Vec<String>,
    pub gathering: Gathering,
    pub gather_subset: Option<Vec<String>>,
    /// Where a fact cache that outlives the run is chosen. The span is in no file if the environment chose it.
    pub persistent_fact_cache: Option<Span>,
    pub inject_facts_as_vars: bool,
    /// `hash_behaviour = merge`.
    pub merge_hashes: bool,
    pub error_on_undefined_vars: bool,
    pub private_role_vars: bool,
    pub jinja2_native: bool,
    pub jinja2_extensions: Vec<String>,
    pub allow_broken_conditionals: bool,
    pub tags_run: Vec<String>,
    pub tags_skip: Vec<String>,
    pub remote_user: Option<String>,
    /// `vault_password_file`, and the files of `vault_identity_list`.
    pub vault_password_files: Vec<PathBuf>,
    pub playbook_vars_root: PlaybookVarsRoot,
    /// `None` leaves the default, which depends on Ansible's version.
    pub inventory_ignore_extensions: Option<Vec<String>>,
    pub inventory_ignore_patterns: Vec<String>,
    /// Whether characters that a variable's name cannot hold become `_` in the names of groups.
    pub transform_group_chars: bool,
    pub force_handlers: bool,
    pub any_errors_fatal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gathering {
    Implicit,
    Explicit,
    Smart,
}

/// Which playbooks' folders supply `group_vars` and `host_vars` when one playbook imports another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PlaybookVarsRoot {
    Top,
    Bottom,
    All,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            file: None,
            problems: Vec::new(),
            inventory: Vec::new(),
            roles_paths: Vec::new(),
            collections_paths: Vec::new(),
            module_paths: Vec::new(),
            action_paths: Vec::new(),
            filter_paths: Vec::new(),
            test_paths: Vec::new(),
            lookup_paths: Vec::new(),
            vars_plugin_paths: Vec::new(),
            vars_plugins_enabled: Vec::new(),
            gathering: Gathering::Implicit,
            gather_subset: None,
            persistent_fact_cache: None,
            inject_facts_as_vars: true,
            merge_hashes: false,
            error_on_undefined_vars: true,
            private_role_vars: false,
            jinja2_native: false,
            jinja2_extensions: Vec::new(),
            allow_broken_conditionals: false,
            tags_run: Vec::new(),
            tags_skip: Vec::new(),
            remote_user: None,
            vault_password_files: Vec::new(),
            playbook_vars_root: PlaybookVarsRoot::Top,
            inventory_ignore_extensions: None,
            inventory_ignore_patterns: Vec::new(),
            transform_group_chars: false,
            force_handlers: false,
            any_errors_fatal: false,
        }
    }
}

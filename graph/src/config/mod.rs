//! The settings of `ansible.cfg` and the `ANSIBLE_*` variables that bear on a run's variables. It never knows a
//! playbook or a command line.
//!
//! `settings.txt` classes every setting of every version as modelled, unsupported or irrelevant, and says how it is spelled.

mod ini;
mod load;
mod table;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use crate::{Name, Problem, Span, lazy::Lazy, span::Offsets};

/// Every path is absolute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// The `ansible.cfg` in force.
    pub file: Option<PathBuf>,
    /// Why Ansible would refuse to start.
    pub problems: Vec<Problem>,
    /// The settings in force that playproof does not follow.
    pub unsupported: Vec<Unsupported>,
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
    /// The enabled vars plugins other than `host_group_vars`.
    pub vars_plugins_enabled: Vec<String>,
    /// Whether `host_group_vars` is enabled, which reads `group_vars` and `host_vars`.
    pub reads_group_vars: bool,
    /// The extensions of their files, and of YAML inventories, each with its dot.
    pub yaml_extensions: Vec<String>,
    pub inventory_plugins: Vec<InventoryPlugin>,
    pub gathering: Gathering,
    pub gather_subset: Option<Vec<String>>,
    /// Where a fact cache that outlives the run is chosen. The span is in no file if the environment chose it.
    pub persistent_fact_cache: Option<Span>,
    /// What the name of each file of a `jsonfile` cache starts with.
    pub fact_cache_prefix: String,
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
    /// `None` leaves the default, which depends on Ansible's version.
    pub inventory_ignore_extensions: Option<Vec<String>>,
    pub inventory_ignore_patterns: Vec<String>,
    /// Whether characters that a variable's name cannot hold become `_` in the names of groups.
    pub transform_group_chars: bool,
    pub any_errors_fatal: bool,
    pub error_on_missing_handler: bool,
    /// The strategy of a play that names none.
    pub strategy: Option<Name>,
    /// Whether a task without a `timeout` of its own can time out.
    pub task_timeout: bool,
    pub inject_invocation: bool,
    pub verbosity: u32,
    /// Every run is as with `--diff`.
    pub always_diff: bool,
    /// `ansible_managed` as written, with the place of that text.
    pub managed_as_written: Option<(String, Span)>,
}

/// A setting that has a value of which playproof does not know the effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unsupported {
    /// The key or the environment variable that sets it.
    pub written: &'static str,
    /// In no file if the environment sets it.
    pub span: Span,
    pub affects: Affects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Affects {
    /// It changes what is defined, or how text is templated.
    AnyRead,
    /// It changes what gathering facts defines.
    Facts,
    /// It changes only what Ansible refuses to run, so every proof stands.
    Refusals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InventoryPlugin {
    HostList,
    AdvancedHostList,
    Script,
    Yaml,
    Ini,
    /// `auto`, `constructed` and `toml`, which take only files that say what they are.
    Named,
    /// One that is not Ansible's own, and so might take any file.
    Other,
}

impl Config {
    /// The configured `ansible_managed`, as the template that Ansible makes of it with Python's `format`.
    /// The times in it are not filled in.
    pub fn managed(&self) -> Option<Lazy> {
        let (written, span) = self.managed_as_written.as_ref()?;
        let (mut text, mut anchors, mut at) = (String::new(), Vec::new(), 0);
        while let Some(next) = written[at..].chars().next() {
            let rest = &written[at..];
            let (read, result) = match FORMAT_FIELDS.into_iter().find(|(field, _)| rest.starts_with(field)) {
                Some(field) => field,
                None => (&rest[..next.len_utf8()], &rest[..next.len_utf8()]),
            };
            anchors.push((text.len() as u32, span.start + at as u32));
            text.push_str(result);
            at += read.len();
        }
        Some(Lazy::text(&text, Offsets { span: *span, anchors }))
    }
}

/// The fields become variables that every template has, so they are left out.
const FORMAT_FIELDS: [(&str, &str); 5] = [("{{", "{"), ("}}", "}"), ("{host}", ""), ("{uid}", ""), ("{file}", "")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gathering {
    Implicit,
    Explicit,
    Smart,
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
            inventory_ignore_extensions: None,
            inventory_ignore_patterns: Vec::new(),
            transform_group_chars: false,
            any_errors_fatal: false,
            unsupported: Vec::new(),
            reads_group_vars: true,
            yaml_extensions: [".yml", ".yaml", ".json"].map(String::from).into(),
            inventory_plugins: {
                use InventoryPlugin::*;
                vec![HostList, Script, Named, Yaml, Ini]
            },
            fact_cache_prefix: String::new(),
            error_on_missing_handler: true,
            strategy: None,
            task_timeout: false,
            inject_invocation: false,
            verbosity: 0,
            always_diff: false,
            managed_as_written: None,
        }
    }
}

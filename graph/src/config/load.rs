//! Finds `ansible.cfg`, and reads each setting from the environment or else from it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{Config, Gathering, PlaybookVarsRoot, ini};
use crate::{
    Span,
    db::Db,
    fs::{self, Kind},
};

impl Config {
    pub fn load(db: &dyn Db, cwd: &Path, env: &BTreeMap<String, String>) -> Config {
        let mut settings = Settings { cwd, env, folder: cwd, entries: Vec::new() };
        let Some(file) = settings.find_file(db) else { return settings.config() };
        let input = fs::file(db, &file);
        let (entries, problems) = match input.source(db) {
            Ok(source) => {
                let (entries, mut problems) = ini::parse(&source.text, input.path(db));
                problems.splice(..0, source.refuse_bom(input.path(db)).err());
                (entries, problems)
            }
            Err((_, problem)) => (Vec::new(), vec![problem]),
        };
        settings.entries = entries;
        settings.folder = file.parent().unwrap_or(cwd);
        Config { file: Some(file.clone()), problems, ..settings.config() }
    }
}

struct Settings<'a> {
    cwd: &'a Path,
    env: &'a BTreeMap<String, String>,
    /// The folder of the configuration file.
    folder: &'a Path,
    entries: Vec<ini::Entry<'a>>,
}

#[derive(Clone, Copy)]
struct Setting<'a> {
    value: &'a str,
    span: Span,
    /// What its paths are relative to.
    base: &'a Path,
}

impl Settings<'_> {
    fn find_file(&self, db: &dyn Db) -> Option<PathBuf> {
        let named = self.env.get("ANSIBLE_CONFIG").map(|name| self.path(name, self.cwd));
        let named = named.map(|path| if fs::kind(db, &path) == Kind::Dir { path.join("ansible.cfg") } else { path });
        let usual = ["ansible.cfg", "~/.ansible.cfg", "/etc/ansible/ansible.cfg"].map(|name| self.path(name, self.cwd));
        named.into_iter().chain(usual).find(|path| fs::exists(db, path))
    }

    fn config(&self) -> Config {
        let usual = Config::default();
        let flag = |variable, key, usual| self.get(variable, key).map_or(usual, Setting::flag);
        let text = |variable, key| self.get(variable, key).map(Setting::text);
        let list = |variable, key| self.get(variable, key).map(Setting::list);
        let home = self.get("HOME", "home").map(|home| self.path(home.value, home.base));
        let home = home.unwrap_or_else(|| self.path("~/.ansible", self.cwd));
        let search = |setting: Option<Setting>, folder: &str| match setting {
            Some(setting) => setting.value.split(':').map(|name| self.path(name, setting.base)).collect(),
            None => vec![home.join(folder), Path::new("/usr/share/ansible").join(folder)],
        };
        let roles = self.get("ROLES_PATH", "roles_path");
        let mut roles_paths = search(roles, "roles");
        roles_paths.extend(roles.is_none().then(|| PathBuf::from("/etc/ansible/roles")));
        let collections = (self.variable("COLLECTIONS_PATH"))
            .or_else(|| self.get("COLLECTIONS_PATHS", "collections_path"))
            .or_else(|| self.entry("collections_paths"));
        let inventory_option = |variable, key, older| self.get(variable, key).or_else(|| self.entry(older));
        Config {
            inventory: self.inventory(),
            roles_paths,
            collections_paths: search(collections, "collections"),
            module_paths: search(self.get("LIBRARY", "library"), "plugins/modules"),
            action_paths: search(self.get("ACTION_PLUGINS", "action_plugins"), "plugins/action"),
            filter_paths: search(self.get("FILTER_PLUGINS", "filter_plugins"), "plugins/filter"),
            test_paths: search(self.get("TEST_PLUGINS", "test_plugins"), "plugins/test"),
            lookup_paths: search(self.get("LOOKUP_PLUGINS", "lookup_plugins"), "plugins/lookup"),
            vars_plugin_paths: search(self.get("VARS_PLUGINS", "vars_plugins"), "plugins/vars"),
            vars_plugins_enabled: list("VARS_ENABLED", "vars_plugins_enabled").unwrap_or_default(),
            gathering: match text("GATHERING", "gathering") {
                Some("explicit") => Gathering::Explicit,
                Some("smart") => Gathering::Smart,
                _ => usual.gathering,
            },
            gather_subset: list("GATHER_SUBSET", "gather_subset"),
            persistent_fact_cache: (self.get("CACHE_PLUGIN", "fact_caching"))
                .filter(|cache| !matches!(cache.text(), "" | "memory" | "ansible.builtin.memory"))
                .map(|cache| cache.span),
            inject_facts_as_vars: flag("INJECT_FACT_VARS", "inject_facts_as_vars", usual.inject_facts_as_vars),
            merge_hashes: text("HASH_BEHAVIOUR", "hash_behaviour") == Some("merge"),
            error_on_undefined_vars: flag(
                "ERROR_ON_UNDEFINED_VARS",
                "error_on_undefined_vars",
                usual.error_on_undefined_vars,
            ),
            private_role_vars: flag("PRIVATE_ROLE_VARS", "private_role_vars", usual.private_role_vars),
            jinja2_native: flag("JINJA2_NATIVE", "jinja2_native", usual.jinja2_native),
            jinja2_extensions: list("JINJA2_EXTENSIONS", "jinja2_extensions").unwrap_or_default(),
            allow_broken_conditionals: flag(
                "ALLOW_BROKEN_CONDITIONALS",
                "allow_broken_conditionals",
                usual.allow_broken_conditionals,
            ),
            tags_run: list("RUN_TAGS", "tags.run").unwrap_or_default(),
            tags_skip: list("SKIP_TAGS", "tags.skip").unwrap_or_default(),
            remote_user: text("REMOTE_USER", "remote_user").map(String::from),
            vault_password_files: self.vault_password_files(),
            playbook_vars_root: match text("PLAYBOOK_VARS_ROOT", "playbook_vars_root") {
                Some("bottom") => PlaybookVarsRoot::Bottom,
                Some("all") => PlaybookVarsRoot::All,
                _ => usual.playbook_vars_root,
            },
            inventory_ignore_extensions: inventory_option(
                "INVENTORY_IGNORE",
                "inventory.ignore_extensions",
                "inventory_ignore_extensions",
            )
            .map(Setting::list),
            inventory_ignore_patterns: inventory_option(
                "INVENTORY_IGNORE_REGEX",
                "inventory.ignore_patterns",
                "inventory_ignore_patterns",
            )
            .map_or_else(Vec::new, Setting::list),
            transform_group_chars: matches!(
                text("TRANSFORM_INVALID_GROUP_CHARS", "force_valid_group_names"),
                Some("always" | "silently")
            ),
            force_handlers: flag("FORCE_HANDLERS", "force_handlers", usual.force_handlers),
            any_errors_fatal: flag("ANY_ERRORS_FATAL", "any_errors_fatal", usual.any_errors_fatal),
            ..usual
        }
    }

    fn inventory(&self) -> Vec<String> {
        let Some(setting) = self.get("INVENTORY", "inventory") else { return Vec::new() };
        setting.list().iter().map(|name| self.path(name, setting.base).to_string_lossy().into_owned()).collect()
    }

    fn vault_password_files(&self) -> Vec<PathBuf> {
        let identities = self.get("VAULT_IDENTITY_LIST", "vault_identity_list").map_or_else(Vec::new, Setting::list);
        let sources =
            identities.iter().map(|identity| identity.split_once('@').map_or(&**identity, |(_, source)| source));
        let files = sources.filter(|&source| source != "prompt").map(|source| self.path(source, self.cwd));
        let single = self.get("VAULT_PASSWORD_FILE", "vault_password_file").filter(|file| !file.value.is_empty());
        files.chain(single.map(|file| self.path(file.value, file.base))).collect()
    }

    fn get(&self, variable: &str, key: &str) -> Option<Setting<'_>> {
        self.variable(variable).or_else(|| self.entry(key))
    }

    /// `name` lacks the prefix `ANSIBLE_`.
    fn variable(&self, name: &str) -> Option<Setting<'_>> {
        let value = self.env.get(&format!("ANSIBLE_{name}"))?;
        Some(Setting { value, span: Span::default(), base: self.cwd })
    }

    /// `key` is `section.key`, or a key of `[defaults]`.
    fn entry(&self, key: &str) -> Option<Setting<'_>> {
        let (section, key) = key.split_once('.').unwrap_or(("defaults", key));
        let within = |section| self.entries.iter().rfind(|entry| entry.section == section && entry.key == key);
        let entry = within(section).or_else(|| within("DEFAULT"))?;
        Some(Setting { value: &entry.value, span: entry.span, base: self.folder })
    }

    /// Expands `{{CWD}}`, `$NAME`, `${NAME}` and `~`.
    fn path(&self, written: &str, base: &Path) -> PathBuf {
        let written = written.replace("{{CWD}}", &self.cwd.to_string_lossy());
        let mut pieces = written.split('$');
        let mut path = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let plain =
                piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
            let (name, rest) = piece.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or(plain);
            path.extend(self.env.get(name).map_or(["$", piece], |value| [value, rest]));
        }
        if let Some(home) = self.env.get("HOME").filter(|_| path == "~" || path.starts_with("~/")) {
            path.replace_range(..1, home);
        }
        fs::normalize(&base.join(path))
    }
}

impl<'a> Setting<'a> {
    fn flag(self) -> bool {
        ["y", "yes", "on", "1", "true", "t"].iter().any(|word| self.value.trim().eq_ignore_ascii_case(word))
    }

    fn text(self) -> &'a str {
        unquoted(self.value)
    }

    fn list(self) -> Vec<String> {
        self.value
            .split(',')
            .map(|item| unquoted(item.trim()))
            .filter(|item| !item.is_empty())
            .map(String::from)
            .collect()
    }
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

//! Finds `ansible.cfg`, and reads each setting from the environment or else from it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    Config, Gathering, InventoryPlugin, Unsupported, ini,
    table::{self, Class, Row, Spelling},
};
use crate::{
    Name, Span, Version,
    db::Db,
    fs::{self, Kind},
    playbook::short_name,
};

const GROUP_VARS_PLUGIN: &str = "host_group_vars";

impl Config {
    /// The configuration that this version of Ansible sees.
    pub fn of_version(db: &dyn Db, cwd: &Path, env: &BTreeMap<String, String>, ansible: Version) -> Config {
        Config::read(db, cwd, env, Some(ansible))
    }

    /// For use before the version is known. It takes every setting that some version has.
    pub fn load(db: &dyn Db, cwd: &Path, env: &BTreeMap<String, String>) -> Config {
        Config::read(db, cwd, env, None)
    }

    fn read(db: &dyn Db, cwd: &Path, env: &BTreeMap<String, String>, version: Option<Version>) -> Config {
        let mut settings =
            Settings { cwd, env, folder: cwd, entries: Vec::new(), rows: table::rows(version).collect() };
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
    rows: Vec<Row>,
}

#[derive(Clone, Copy)]
struct Setting<'a> {
    /// The key or the variable.
    written: &'static str,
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
        let flag = |name, usual| self.get(name).map_or(usual, Setting::flag);
        let text = |name| self.get(name).map(Setting::text);
        let list = |name| self.get(name).map(Setting::list);
        let number = |name| text(name).and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        let home = self.get("ANSIBLE_HOME").map(|home| self.path(home.value, home.base));
        let home = home.unwrap_or_else(|| self.path("~/.ansible", self.cwd));
        let search = |name, folder: &str| match self.get(name) {
            Some(setting) => setting.value.split(':').map(|name| self.path(name, setting.base)).collect(),
            None => vec![home.join(folder), Path::new("/usr/share/ansible").join(folder)],
        };
        let mut roles_paths = search("DEFAULT_ROLES_PATH", "roles");
        roles_paths.extend(self.get("DEFAULT_ROLES_PATH").is_none().then(|| PathBuf::from("/etc/ansible/roles")));
        let vars_plugins = list("VARIABLE_PLUGINS_ENABLED").unwrap_or_else(|| vec![GROUP_VARS_PLUGIN.into()]);
        let (built_in, vars_plugins_enabled): (Vec<_>, _) =
            vars_plugins.into_iter().partition(|name| short_name(name) == GROUP_VARS_PLUGIN);
        Config {
            unsupported: self.rows.iter().filter_map(|row| self.unsupported(row)).collect(),
            inventory: self.inventory(),
            roles_paths,
            collections_paths: search("COLLECTIONS_PATHS", "collections"),
            module_paths: search("DEFAULT_MODULE_PATH", "plugins/modules"),
            action_paths: search("DEFAULT_ACTION_PLUGIN_PATH", "plugins/action"),
            filter_paths: search("DEFAULT_FILTER_PLUGIN_PATH", "plugins/filter"),
            test_paths: search("DEFAULT_TEST_PLUGIN_PATH", "plugins/test"),
            lookup_paths: search("DEFAULT_LOOKUP_PLUGIN_PATH", "plugins/lookup"),
            vars_plugin_paths: search("DEFAULT_VARS_PLUGIN_PATH", "plugins/vars"),
            vars_plugins_enabled,
            reads_group_vars: !built_in.is_empty(),
            yaml_extensions: list("YAML_FILENAME_EXTENSIONS").unwrap_or(usual.yaml_extensions),
            inventory_plugins: list("INVENTORY_ENABLED")
                .map_or(usual.inventory_plugins, |names| names.iter().map(|name| inventory_plugin(name)).collect()),
            gathering: match text("DEFAULT_GATHERING") {
                Some("explicit") => Gathering::Explicit,
                Some("smart") => Gathering::Smart,
                _ => usual.gathering,
            },
            gather_subset: list("DEFAULT_GATHER_SUBSET"),
            persistent_fact_cache: (self.get("CACHE_PLUGIN"))
                .filter(|cache| !matches!(short_name(cache.text()), "" | "memory"))
                .map(|cache| cache.span),
            // The default in `base.yml` is not that of the cache plugins, which have none.
            fact_cache_prefix: text("CACHE_PLUGIN_PREFIX").unwrap_or_default().to_owned(),
            inject_facts_as_vars: flag("INJECT_FACTS_AS_VARS", usual.inject_facts_as_vars),
            merge_hashes: text("DEFAULT_HASH_BEHAVIOUR") == Some("merge"),
            error_on_undefined_vars: flag("DEFAULT_UNDEFINED_VAR_BEHAVIOR", usual.error_on_undefined_vars),
            private_role_vars: flag("DEFAULT_PRIVATE_ROLE_VARS", usual.private_role_vars),
            jinja2_native: flag("DEFAULT_JINJA2_NATIVE", usual.jinja2_native),
            jinja2_extensions: list("DEFAULT_JINJA2_EXTENSIONS").unwrap_or_default(),
            allow_broken_conditionals: flag("ALLOW_BROKEN_CONDITIONALS", usual.allow_broken_conditionals),
            tags_run: list("TAGS_RUN").unwrap_or_default(),
            tags_skip: list("TAGS_SKIP").unwrap_or_default(),
            remote_user: text("DEFAULT_REMOTE_USER").map(String::from),
            vault_password_files: self.vault_password_files(),
            inventory_ignore_extensions: list("INVENTORY_IGNORE_EXTS"),
            inventory_ignore_patterns: list("INVENTORY_IGNORE_PATTERNS").unwrap_or_default(),
            transform_group_chars: matches!(text("TRANSFORM_INVALID_GROUP_CHARS"), Some("always" | "silently")),
            any_errors_fatal: flag("ANY_ERRORS_FATAL", usual.any_errors_fatal),
            error_on_missing_handler: flag("ERROR_ON_MISSING_HANDLER", usual.error_on_missing_handler),
            strategy: text("DEFAULT_STRATEGY").map(Name::from),
            task_timeout: number("TASK_TIMEOUT") > 0,
            inject_invocation: flag("INJECT_INVOCATION", usual.inject_invocation),
            verbosity: number("DEFAULT_VERBOSITY"),
            always_diff: flag("DIFF_ALWAYS", usual.always_diff),
            managed_as_written: self.get("DEFAULT_MANAGED_STR").map(|Setting { value, span, .. }| {
                (value.to_owned(), Span { start: span.end.saturating_sub(value.len() as u32).max(span.start), ..span })
            }),
            ..usual
        }
    }

    fn unsupported(&self, row: &Row) -> Option<Unsupported> {
        let Class::Unsupported(affects) = row.class else { return None };
        let setting = self.find(row)?;
        let is_harmless = row.harmless().any(|value| match value {
            "*" => true,
            "true" | "false" => setting.flag() == (value == "true"),
            _ => setting.list().join(",") == value,
        });
        (!is_harmless).then_some(Unsupported { written: setting.written, span: setting.span, affects })
    }

    fn inventory(&self) -> Vec<String> {
        let Some(setting) = self.get("DEFAULT_HOST_LIST") else { return Vec::new() };
        setting.list().iter().map(|name| self.path(name, setting.base).to_string_lossy().into_owned()).collect()
    }

    fn vault_password_files(&self) -> Vec<PathBuf> {
        let identities = self.get("DEFAULT_VAULT_IDENTITY_LIST").map_or_else(Vec::new, Setting::list);
        let sources =
            identities.iter().map(|identity| identity.split_once('@').map_or(&**identity, |(_, source)| source));
        let files = sources.filter(|&source| source != "prompt").map(|source| self.path(source, self.cwd));
        let single = self.get("DEFAULT_VAULT_PASSWORD_FILE").filter(|file| !file.value.is_empty());
        files.chain(single.map(|file| self.path(file.value, file.base))).collect()
    }

    /// `name` is that of `base.yml`.
    fn get(&self, name: &str) -> Option<Setting<'_>> {
        self.find(self.rows.iter().find(|row| row.name == name)?)
    }

    fn find(&self, row: &Row) -> Option<Setting<'_>> {
        row.spellings().find_map(|spelling| match spelling {
            Spelling::Variable(written) => {
                Some(Setting { written, value: self.env.get(written)?, span: Span::default(), base: self.cwd })
            }
            Spelling::Key { section, key } => {
                let within = |section| self.entries.iter().rfind(|entry| entry.key == key && entry.section == section);
                let entry = within(section).or_else(|| within("DEFAULT"))?;
                Some(Setting { written: key, value: &entry.value, span: entry.span, base: self.folder })
            }
        })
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
        if (path == "~" || path.starts_with("~/"))
            && let Some(home) = self.env.get("HOME")
        {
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

fn inventory_plugin(name: &str) -> InventoryPlugin {
    match short_name(name) {
        "host_list" => InventoryPlugin::HostList,
        "advanced_host_list" => InventoryPlugin::AdvancedHostList,
        "script" => InventoryPlugin::Script,
        "yaml" => InventoryPlugin::Yaml,
        "ini" => InventoryPlugin::Ini,
        "auto" | "constructed" | "toml" => InventoryPlugin::Named,
        _ => InventoryPlugin::Other,
    }
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

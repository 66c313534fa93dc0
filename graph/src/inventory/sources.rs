//! Tells the kinds of inventory source apart, as Ansible's default plugins do, and reads them in order.

use std::{path::Path, sync::Arc};

use fancy_regex::Regex;

use super::{
    Inventory, UNGROUPED, address, builder::Builder, constructed, ini, listing, molecule, pattern, stand_ins, yaml,
};
use crate::{
    Name, Problem, Refusal, Span, Unread, Version,
    config::{Config, InventoryPlugin},
    db::Db,
    disk::Source,
    fs::{self, Kind},
    lazy::{Lazy, Var, Vars},
    load::{Plain, malformed},
    span::Offsets,
    yaml::{Node, parse_at},
};

const DEFAULT_SOURCE: &str = "/etc/ansible/hosts";

const IGNORED_NAMES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];
const IGNORED_ENDINGS: [&str; 12] =
    [".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"];
/// Before this, `.ini` files in a folder are ignored too.
const READS_INI_IN_FOLDERS: Version = Version(2, 19);

const USE_A_LISTING: &str = "save the output of `ansible-inventory --list` as a `.json` file, and give that to -i";

impl Inventory {
    /// Reads the sources given with `-i`; without any, those of the configuration, or else Ansible's default.
    pub fn load(
        db: &dyn Db,
        cwd: &Path,
        sources: &[String],
        config: &Config,
        ansible: Version,
        passwords: &[Vec<u8>],
    ) -> Inventory {
        let ignored = config.inventory_ignore_patterns.iter().filter_map(|text| pattern::regex(text)).collect();
        let mut loader = Loader { db, builder: Builder::new(config), ansible, passwords, ignored };
        let sources = if sources.is_empty() { &config.inventory } else { sources };
        if sources.is_empty() && fs::exists(db, Path::new(DEFAULT_SOURCE)) {
            loader.source(cwd, DEFAULT_SOURCE);
        }
        sources.iter().filter(|source| !source.is_empty()).for_each(|source| loader.source(cwd, source));
        let mut inventory = loader.builder.inventory;
        inventory.dirs.dedup();
        if inventory.host("localhost").is_none() {
            inventory.add_implicit_localhost();
        }
        inventory.reconcile();
        inventory
    }

    fn add_implicit_localhost(&mut self) {
        let id = self.add_host("localhost".into());
        let (host, span) = (&mut self.hosts[id], Span::default());
        host.implicit = true;
        // The interpreter is really whichever runs Ansible.
        for (name, value) in [("ansible_python_interpreter", "/usr/bin/python3"), ("ansible_connection", "local")] {
            let var = Var { span, value: Lazy::constant(span, value.into()), secret: false };
            Arc::make_mut(&mut host.vars).entries.insert(name.into(), var);
        }
    }
}

struct Loader<'a> {
    db: &'a dyn Db,
    builder: Builder<'a>,
    ansible: Version,
    passwords: &'a [Vec<u8>],
    ignored: Vec<Regex>,
}

impl Loader<'_> {
    fn source(&mut self, cwd: &Path, source: &str) {
        if let Some(sets) = stand_ins::stand_in_sets(source) {
            return sets.for_each(|set| stand_ins::add(&mut self.builder, set));
        }
        let path = fs::normalize(&cwd.join(source));
        let kind = fs::kind(self.db, &path);
        if kind == Kind::Missing && source.contains(',') {
            let outcome = self.host_list(source);
            return self.builder.inventory.unread.extend(outcome.err());
        }
        let dir = if kind == Kind::Dir { &path } else { path.parent().unwrap_or(&path) };
        self.builder.inventory.dirs.push(dir.to_owned());
        match kind {
            Kind::Dir => {
                fs::walk(self.db, &path, &|name, _| !self.ignores(name)).iter().for_each(|file| self.file(file))
            }
            Kind::File | Kind::Other => self.file(&path),
            Kind::Missing => {
                let message = format!("the inventory `{source}` does not exist");
                let help = (!source.contains('/')).then(|| format!("to name a single host, write `-i {source},`"));
                self.builder.inventory.unread.push((Unread::Missing, Problem { span: Span::default(), message, help }));
            }
        }
    }

    fn host_list(&mut self, list: &str) -> Result<(), Refusal> {
        (self.builder.source, self.builder.secret) = (None, false);
        let mut plugins = self.builder.config.inventory_plugins.iter();
        let first =
            plugins.find(|plugin| matches!(plugin, InventoryPlugin::HostList | InventoryPlugin::AdvancedHostList));
        let has_ranges = first == Some(&InventoryPlugin::AdvancedHostList);
        if !has_ranges {
            self.require(InventoryPlugin::HostList, "host_list", Span::default())?;
        }
        for written in list.split(',').map(str::trim).filter(|written| !written.is_empty()) {
            if has_ranges {
                self.builder.hosts(written, Span::default(), UNGROUPED, Vars::default()).map_err(malformed)?;
                continue;
            }
            let (name, port) =
                address::parse(written).filter(|(name, _)| !name.contains('[')).unwrap_or((written, None));
            if !self.builder.inventory.hosts.contains_key(&Name::from(name)) {
                self.builder.host(name, port.map(|port| (port, Span::default())), UNGROUPED, &Arc::default());
            }
        }
        Ok(())
    }

    /// Refuses the source at `span` if `enable_plugins` leaves out the plugin that reads it.
    fn require(&self, plugin: InventoryPlugin, name: &str, span: Span) -> Result<(), Refusal> {
        let enabled = &self.builder.config.inventory_plugins;
        if enabled.contains(&plugin) {
            return Ok(());
        }
        let problem =
            Problem::new(span, format!("this inventory needs the plugin `{name}`, which `enable_plugins` leaves out"));
        // One of the enabled plugins that are not Ansible's own may read it.
        let unread = if enabled.contains(&InventoryPlugin::Other) { Unread::Dynamic } else { Unread::Malformed };
        Err((unread, problem.with_help(format!("add `{name}` to `enable_plugins` under `[inventory]`"))))
    }

    fn ignores(&self, name: &str) -> bool {
        let by_ending = match &self.builder.config.inventory_ignore_extensions {
            Some(endings) => endings.iter().any(|ending| name.ends_with(ending)),
            None => {
                IGNORED_ENDINGS.iter().any(|ending| name.ends_with(ending))
                    || (self.ansible < READS_INI_IN_FOLDERS && name.ends_with(".ini"))
            }
        };
        by_ending
            || name.starts_with('.')
            || IGNORED_NAMES.contains(&name)
            || self.ignored.iter().any(|regex| regex.is_match(name).unwrap_or(false))
    }

    fn file(&mut self, path: &Path) {
        let outcome = self.read(path);
        self.builder.inventory.unread.extend(outcome.err());
    }

    fn read(&mut self, path: &Path) -> Result<(), Refusal> {
        let file = fs::file(self.db, path);
        let (contents, start) = (file.contents(self.db), Span::start_of(file.path(self.db)));
        // The kernel runs only binaries and files with a `#!` line. Ansible reads any other as a static source.
        if contents.executable && contents.source.as_ref().map_or(true, |source| source.text.starts_with("#!")) {
            return Err(needs_a_listing(
                Unread::Dynamic,
                start,
                "this inventory is a program, which playproof never runs",
            ));
        }
        let source = contents.source.as_ref().map_err(Refusal::clone)?;
        if path.extension().is_some_and(|extension| extension == "toml") {
            return Err(needs_a_listing(Unread::Unsupported, start, "playproof does not read TOML inventories"));
        }
        let plain = Plain::of(source, start.file, self.passwords)?;
        (self.builder.source, self.builder.secret) =
            (Some(Name::from(&path.to_string_lossy())), plain.whole.is_hidden());
        self.text(path, source, &plain)
    }

    /// Tries YAML if the extension allows it, and then INI.
    fn text(&mut self, path: &Path, source: &Source, Plain { text, whole }: &Plain) -> Result<(), Refusal> {
        let extension = path.extension().and_then(|extension| extension.to_str());
        let named_yaml =
            self.builder.config.yaml_extensions.iter().any(|end| extension == Some(end.trim_start_matches('.')));
        let is_json = text.trim_start().starts_with('{');
        let mut yaml_problem = None;
        if named_yaml || is_json || (extension.is_none() && has_yaml_key(text)) {
            match source.require_utf8(whole.file).and_then(|()| parse_at(text, *whole)) {
                Ok(document) if document.as_map().is_some() => return self.document(&document),
                Ok(document) => {
                    yaml_problem = Some(Problem::new(document.span, "a YAML inventory is a mapping of groups"))
                }
                // As INI, JSON that is cut short might give a host named `{`.
                Err(problem) if is_json => return Err(malformed(problem)),
                Err(problem) => yaml_problem = Some(problem),
            }
        }
        if yaml_problem.is_none() {
            self.require(InventoryPlugin::Ini, "ini", Span::start_of(whole.file))?;
        }
        let outcome =
            source.refuse_bom(whole.file).and_then(|()| ini::read(&mut self.builder, text, &Offsets::verbatim(*whole)));
        outcome.map_err(|problem| malformed(if named_yaml { yaml_problem.unwrap_or(problem) } else { problem }))
    }

    fn document(&mut self, document: &Node) -> Result<(), Refusal> {
        match document.get("plugin").and_then(|plugin| Some((plugin.span, plugin.as_str()?))) {
            None if listing::is_listing(document) => listing::read(&mut self.builder, document),
            None if molecule::is_scenario(document) => molecule::read(&mut self.builder, document).map_err(malformed),
            None => {
                self.require(InventoryPlugin::Yaml, "yaml", Span::start_of(document.span.file))?;
                yaml::read(&mut self.builder, document).map_err(malformed)
            }
            Some((_, "constructed" | "ansible.builtin.constructed" | "ansible.legacy.constructed")) => {
                let constructed = constructed::read(document, self.builder.inventory.hosts.len()).map_err(malformed)?;
                self.builder.inventory.constructed.push(Arc::new(constructed));
                Ok(())
            }
            Some((span, _)) => {
                Err(needs_a_listing(Unread::Dynamic, span, "this inventory needs a plugin, which playproof never runs"))
            }
        }
    }
}

fn needs_a_listing(unread: Unread, span: Span, message: &str) -> Refusal {
    (unread, Problem::new(span, message).with_help(USE_A_LISTING))
}

/// Spares a large INI file the attempt to parse it as YAML.
fn has_yaml_key(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b':', bytes).any(|colon| bytes.get(colon + 1).is_none_or(u8::is_ascii_whitespace))
}

//! What a project's own plugins may provide, judged from their source text. They are never run.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Name,
    config::Config,
    db::{Db, File, Folder},
    fs::{self, Kind},
    search::{self, Search},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleFacts {
    NotFound,
    NoFacts,
    /// The source mentions `ansible_facts`. These are the names in it, any of which it may define, and the
    /// texts in it from which it may build more, as in `"site_" + key`.
    Facts {
        names: Arc<[Name]>,
        prefixes: Arc<[Name]>,
    },
}

/// The names that the project's own plugins surely have. Each replaces a built-in one of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnPlugins {
    plugins: BTreeSet<(PluginKind, Name)>,
    modules: BTreeSet<Name>,
}

/// The built-in actions that run no module of their own name, so that only an action plugin replaces them.
const WITHOUT_A_MODULE: &str = "add_host assert debug fail fetch gather_facts group_by include_vars pause raw reboot \
    script set_fact set_stats shell template validate_argument_spec wait_for_connection";

impl OwnPlugins {
    /// Those in the configured folders.
    pub fn configured(db: &dyn Db, config: &Config) -> OwnPlugins {
        let mut own = OwnPlugins::default();
        for kind in PluginKind::ALL {
            kind.folders(config).1.iter().for_each(|folder| own.add_plugins(db, kind, folder));
        }
        config.module_paths.iter().for_each(|folder| own.add_modules(db, folder));
        own.modules.extend(config.action_paths.iter().flat_map(|folder| stems(db, folder)));
        own
    }

    /// Adds those of a role, or those beside a playbook.
    pub fn add_beside(&mut self, db: &dyn Db, folder: &Path) {
        for name in fs::names(db, folder) {
            match name {
                "library" => self.add_modules(db, &folder.join(name)),
                "action_plugins" => self.modules.extend(stems(db, &folder.join(name))),
                "filter_plugins" => self.add_plugins(db, PluginKind::Filter, &folder.join(name)),
                "test_plugins" => self.add_plugins(db, PluginKind::Test, &folder.join(name)),
                "lookup_plugins" => self.add_plugins(db, PluginKind::Lookup, &folder.join(name)),
                _ => {}
            }
        }
    }

    /// Adds those of a folder such as `library`.
    pub fn add_modules(&mut self, db: &dyn Db, folder: &Path) {
        self.modules
            .extend(stems(db, folder).filter(|name| !WITHOUT_A_MODULE.split(' ').any(|action| *name == action)));
    }

    pub fn extend(&mut self, other: &OwnPlugins) {
        self.plugins.extend(&other.plugins);
        self.modules.extend(&other.modules);
    }

    pub fn has(&self, kind: PluginKind, name: Name) -> bool {
        self.plugins.contains(&(kind, name))
    }

    pub fn has_module(&self, name: Name) -> bool {
        self.modules.contains(&name)
    }

    fn add_plugins(&mut self, db: &dyn Db, kind: PluginKind, folder: &Path) {
        if kind == PluginKind::Lookup {
            return self.plugins.extend(stems(db, folder).map(|name| (kind, name)));
        }
        for source in sources(db, folder).iter().filter(|source| source.extension().is_some_and(|end| end == "py")) {
            self.plugins.extend(table_keys(fs::file(db, source).text(db)).map(|name| (kind, Name::from(name))));
        }
    }
}

impl PluginKind {
    const ALL: [PluginKind; 3] = [PluginKind::Filter, PluginKind::Test, PluginKind::Lookup];

    /// The name of its folder beside a playbook or in a role, and the configured folders.
    fn folders(self, config: &Config) -> (&'static str, &[PathBuf]) {
        match self {
            PluginKind::Filter => ("filter_plugins", &config.filter_paths),
            PluginKind::Test => ("test_plugins", &config.test_paths),
            PluginKind::Lookup => ("lookup_plugins", &config.lookup_paths),
        }
    }
}

/// Whether a plugin of the project or of a collection could supply this name.
/// `role_paths` are the folders of the run's roles and imported playbooks, all of whose plugins Ansible loads.
pub fn provides(
    db: &dyn Db,
    search: &Search,
    config: &Config,
    role_paths: &[PathBuf],
    kind: PluginKind,
    name: &str,
) -> bool {
    if name.contains('.') {
        return true;
    }
    let (folder, configured) = kind.folders(config);
    let folders = beside(search, role_paths, folder).chain(configured.iter().cloned());
    folders.flat_map(|folder| sources(db, &folder)).any(|source| match kind {
        PluginKind::Lookup => is_named(source, name),
        PluginKind::Filter | PluginKind::Test => {
            source.extension().is_some_and(|extension| extension == "py")
                && (names_in(db, fs::file(db, source)).iter().any(|found| *found == name) || hides_names(db, source))
        }
    })
}

/// Which facts a module of the project or of a collection may set, through its action plugin too.
pub fn module_facts(db: &dyn Db, search: &Search, config: &Config, role_paths: &[PathBuf], name: &str) -> ModuleFacts {
    let mut folders: Vec<PathBuf> = Vec::new();
    let collections: Vec<PathBuf> = match search::qualified(name) {
        Some((collection, _)) => search::collection(db, search, collection).into_iter().collect(),
        None => {
            folders.extend(beside(search, role_paths, "action_plugins").chain(beside(search, role_paths, "library")));
            folders.extend(config.action_paths.iter().chain(&config.module_paths).cloned());
            // A collection's roles and playbooks call its modules by their short names.
            let around_roles = role_paths.iter().filter_map(|role| role.parent()?.parent());
            let around_playbook = search::checkout(db, &search.playbook_dir).map(|(_, path)| path);
            around_roles.chain(around_playbook).collect::<BTreeSet<_>>().into_iter().map(Path::to_path_buf).collect()
        }
    };
    folders.extend(collections.iter().flat_map(|root| [root.join("plugins/action"), root.join("plugins/modules")]));

    let short = name.rsplit('.').next().unwrap_or(name);
    let found = folders.iter().flat_map(|folder| sources(db, folder)).filter(|source| is_named(source, short));
    let files: Vec<File> = found.map(|source| fs::file(db, source)).collect();
    if files.is_empty() {
        return ModuleFacts::NotFound;
    }
    if !files.iter().any(|file| file.text(db).contains("ansible_facts")) {
        return ModuleFacts::NoFacts;
    }
    let names: BTreeSet<Name> = files.iter().flat_map(|&file| names_in(db, file)).copied().collect();
    let prefixes: BTreeSet<&str> = files.iter().flat_map(|file| prefixes_in(file.text(db))).collect();
    ModuleFacts::Facts { names: names.into_iter().collect(), prefixes: prefixes.into_iter().map(Name::from).collect() }
}

fn beside<'a>(search: &'a Search, role_paths: &'a [PathBuf], folder: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    std::iter::once(&search.playbook_dir).chain(role_paths).map(move |path| path.join(folder))
}

/// Whether a plugin takes its table of names from somewhere else, so that any name could be in it.
fn hides_names(db: &dyn Db, source: &Path) -> bool {
    let text = fs::text(db, source).unwrap_or_default();
    let returned = table_method(&text).and_then(|body| body.split_once("return")).map(|(_, value)| value.trim_start());
    returned.is_some_and(|value| !value.starts_with('{') && !value.starts_with("dict("))
}

/// The words that open a string and end in `_`, where more is added to them: by `+`, `%s` or `{}`.
fn prefixes_in(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(['"', '\'']).filter_map(|(at, quote)| {
        let inside = &text[at + 1..];
        let (word, after) =
            inside.split_at(inside.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')?);
        let is_added_to = after.strip_prefix(quote).is_some_and(|rest| rest.trim_start().starts_with('+'));
        (word.len() > 1 && word.ends_with('_') && (is_added_to || after.starts_with(['%', '{']))).then_some(word)
    })
}

/// The body of the method that returns a plugin's filters or tests.
fn table_method(text: &str) -> Option<&str> {
    let (_, rest) = ["def filters(", "def tests("].iter().find_map(|method| text.split_once(method))?;
    Some(["\n    def ", "\ndef ", "\nclass "].iter().fold(rest, |body, next| body.split(next).next().unwrap_or(body)))
}

/// The keys in that method, whether written `'name': f` or `dict(name=f)`.
fn table_keys(text: &str) -> impl Iterator<Item = &str> {
    let lines = table_method(text).unwrap_or_default().lines().filter_map(|line| line.split('#').next());
    lines.flat_map(|line| line.split([',', '{', '('])).filter_map(|entry| {
        let key = match entry.split_once(':') {
            Some((key, _)) => key.trim().strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?,
            None => entry.split_once('=').filter(|(key, _)| !key.ends_with(' '))?.0.trim_start(),
        };
        (!key.is_empty() && key.chars().all(|letter| letter.is_alphanumeric() || letter == '_')).then_some(key)
    })
}

/// The names of the programs in a folder of modules or plugins, without their documentation.
fn stems<'db>(db: &'db dyn Db, folder: &Path) -> impl Iterator<Item = Name> + use<'db> {
    let is_text =
        |end: &std::ffi::OsStr| ["md", "rst", "txt", "yml", "yaml", "ini", "bak"].iter().any(|text| end == *text);
    let programs = sources(db, folder).iter().filter(move |source| !source.extension().is_some_and(is_text));
    programs.filter_map(|source| Some(Name::from(source.file_stem()?.to_str()?)))
}

/// A leading underscore marks a deprecated plugin or an alias.
fn is_named(source: &Path, name: &str) -> bool {
    let stem = source.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    stem == name || stem.strip_prefix('_') == Some(name)
}

fn sources<'db>(db: &'db dyn Db, folder: &Path) -> &'db [PathBuf] {
    if fs::kind(db, folder) == Kind::Dir { list_sources(db, db.folder(fs::canonical(db, folder))) } else { &[] }
}

#[salsa::tracked(returns(deref))]
fn list_sources(db: &dyn Db, folder: Folder) -> Vec<PathBuf> {
    fs::walk(db, Path::new(folder.path(db).as_str()), &|name, _| !name.starts_with('.') && name != "__pycache__")
}

/// The words that a source could use as keys: those in quotes, keyword arguments, and the names of functions.
#[salsa::tracked(returns(deref))]
fn names_in(db: &dyn Db, source: File) -> Vec<Name> {
    let text = source.text(db);
    let mut names = BTreeSet::new();
    let mut end = 0;
    for piece in text.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_') {
        let word = piece.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let (before, after) = (&text[..end], &text[end + word.len()..]);
        end += piece.len();
        let quoted = before.ends_with(['"', '\'']) && after.starts_with(['"', '\'']);
        let assigned = after.trim_start_matches(' ').strip_prefix('=').is_some_and(|rest| !rest.starts_with('='));
        let keyword = || assigned && before.trim_end().ends_with(['(', ',', '{', ';']);
        if !word.is_empty() && (quoted || before.ends_with("def ") || keyword()) {
            names.insert(word);
        }
    }
    names.into_iter().map(Name::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::project;

    #[test]
    fn only_a_name_that_a_plugin_surely_has_replaces_a_built_in_one() {
        let filters = "class FilterModule:\n    def filters(self):\n        return {\n            'upper': f,  # 'lower': g\n        }\n\
                       def f(text): return {'join': 'list'}";
        let db = project(&[
            ("filter_plugins/own.py", filters),
            ("test_plugins/own.py", "def tests(self): return dict(match=f, search=g)"),
            ("library/ping.py", ""),
            ("library/debug.py", ""),
            ("library/stat.yml", ""),
            ("action_plugins/template.py", ""),
        ]);
        let mut own = OwnPlugins::default();
        own.add_beside(&db, Path::new("/p"));
        assert_eq!(Vec::from_iter(own.plugins.iter().map(|(_, name)| name.as_str())), ["upper", "match", "search"]);
        assert_eq!(Vec::from_iter(own.modules.iter().map(Name::as_str)), ["ping", "template"]);
    }

    #[test]
    fn plugins_are_judged_by_their_source() {
        let db = project(&[
            ("filter_plugins/own.py", "return {'to_toml': render}"),
            ("web/lookup_plugins/store.py", ""),
            ("library/plain.py", "exit_json(changed=False)"),
            ("web/library/net/probe.py", "exit_json(ansible_facts=dict(speed=fast, **{'duplex': full}))"),
        ]);
        let config = Config::default();
        let (search, roles) = (Search::new(&config, Path::new("/p"), Path::new("/p")), ["/p/web".into()]);
        let provided = |kind, name| provides(&db, &search, &config, &roles, kind, name);
        assert!(provided(PluginKind::Filter, "to_toml") && provided(PluginKind::Lookup, "store"));
        assert!(!provided(PluginKind::Filter, "render") && !provided(PluginKind::Test, "to_toml"));

        let facts = |name| module_facts(&db, &search, &config, &roles, name);
        assert_eq!((facts("absent"), facts("plain")), (ModuleFacts::NotFound, ModuleFacts::NoFacts));
        let names = ["ansible_facts", "duplex", "speed"].map(Name::from).into();
        assert_eq!(facts("probe"), ModuleFacts::Facts { names, prefixes: Arc::default() });
        let built = "{'a_' + k: 1, f'b_{k}': 1, 'c_%s' % k: 1, 'd_': 1, 'e' + k: 1}";
        assert_eq!(Vec::from_iter(prefixes_in(built)), ["a_", "b_", "c_"]);
    }
}

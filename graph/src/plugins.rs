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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleFacts {
    NotFound,
    NoFacts,
    /// The source mentions `ansible_facts`. These are the names in it, any of which it may define.
    Facts(Arc<[Name]>),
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
    let (folder, configured) = match kind {
        PluginKind::Filter => ("filter_plugins", &config.filter_paths),
        PluginKind::Test => ("test_plugins", &config.test_paths),
        PluginKind::Lookup => ("lookup_plugins", &config.lookup_paths),
    };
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
    let names: BTreeSet<Name> = files.into_iter().flat_map(|file| names_in(db, file)).copied().collect();
    ModuleFacts::Facts(names.into_iter().collect())
}

fn beside<'a>(search: &'a Search, role_paths: &'a [PathBuf], folder: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    std::iter::once(&search.playbook_dir).chain(role_paths).map(move |path| path.join(folder))
}

/// Whether a plugin takes its table of names from somewhere else, so that any name could be in it.
fn hides_names(db: &dyn Db, source: &Path) -> bool {
    let text = fs::text(db, source).unwrap_or_default();
    let table = ["def filters(", "def tests("].iter().find_map(|method| text.split_once(method));
    let returned = table.and_then(|(_, body)| body.split_once("return")).map(|(_, value)| value.trim_start());
    returned.is_some_and(|value| !value.starts_with('{') && !value.starts_with("dict("))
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
        assert_eq!(facts("probe"), ModuleFacts::Facts(["ansible_facts", "duplex", "speed"].map(Name::from).into()));
    }
}

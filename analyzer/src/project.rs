//! The dependency graph of an invocation's playbooks, which all runs of them share.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use playproof_graph::{
    DefinitionGraph, DependencyGraph, Name, Version,
    config::Config,
    db::{Database, Db},
    dependency, fs,
    load::Loader,
    plugins::OwnPlugins,
    prefetch,
    search::{self, Search},
};

use crate::invocation::Invocation;

/// Starts parsing, on the other cores, the files that a first analysis will come to, and then the graph that its
/// findings will need, with its Jinja. It holds a clone of the database until it is done.
pub fn read_ahead(db: &Database, invocation: &Invocation) {
    let (db, invocation) = (db.clone(), invocation.clone());
    rayon::spawn(move || {
        let project = Project::of(&db, &invocation);
        prefetch::playbooks(&db, project.search(&db), project.playbooks(&db), project.passwords(&db));
        let inventories =
            if invocation.inventories.is_empty() { project.inventory(&db) } else { &invocation.inventories };
        let sources = inventories.iter().map(|source| fs::normalize(&invocation.cwd.join(source)));
        let folders = sources.filter_map(|source| match fs::kind(&db, &source) {
            fs::Kind::Dir => Some(source),
            fs::Kind::File => source.parent().map(Into::into),
            _ => None,
        });
        prefetch::host_vars(&db, &Vec::from_iter(folders), project.passwords(&db));
        for node in build_definitions(&db, project).structure().node_weights() {
            dependency::each_snippet(node, &mut |snippet, _| _ = dependency::parsed(snippet));
        }
    });
}

/// What may define each name. It is much cheaper than the whole [`graph`].
pub(crate) fn definitions(db: &dyn Db, invocation: &Invocation) -> Arc<DefinitionGraph> {
    build_definitions(db, Project::of(db, invocation)).clone()
}

/// The plugins and modules that replace Ansible's own.
pub(crate) fn own_plugins(db: &dyn Db, invocation: &Invocation, config: &Config) -> OwnPlugins {
    let mut own = OwnPlugins::configured(db, config);
    own.extend(find_plugins(db, Project::of(db, invocation)));
    invocation.module_paths.iter().for_each(|folder| own.add_modules(db, &invocation.cwd.join(folder)));
    own
}

pub(crate) fn graph(db: &dyn Db, invocation: &Invocation) -> Arc<DependencyGraph> {
    build(db, Project::of(db, invocation)).clone()
}

pub(crate) fn config(db: &dyn Db, invocation: &Invocation) -> Config {
    read_config(db, invocation.cwd.clone(), invocation.env.clone(), invocation.ansible)
}

/// The playbook or role folder that the command line names, with the collection that holds it.
pub(crate) fn find(db: &dyn Db, search: &Search, given: &std::path::Path) -> Option<(PathBuf, Option<Name>)> {
    let path = fs::normalize(&search.cwd.join(given));
    let role = (fs::kind(db, &path) == fs::Kind::Dir).then_some((path, None));
    role.or_else(|| search::playbook(db, search, &search.cwd, &given.to_string_lossy()))
}

#[salsa::interned]
struct Project<'db> {
    #[returns(ref)]
    search: Search,
    #[returns(ref)]
    playbooks: Vec<PathBuf>,
    #[returns(ref)]
    passwords: Vec<Vec<u8>>,
    /// The configured sources.
    #[returns(ref)]
    inventory: Vec<String>,
}

impl<'db> Project<'db> {
    fn of(db: &'db dyn Db, invocation: &Invocation) -> Project<'db> {
        let (cwd, config) = (&invocation.cwd, config(db, invocation));
        let found = invocation.playbooks.iter().filter_map(|given| find(db, &Search::new(&config, cwd, cwd), given));
        let playbooks: Vec<PathBuf> = found.map(|(path, _)| path).collect();
        let search = Search::new(&config, cwd, playbooks.first().and_then(|path| path.parent()).unwrap_or(cwd));
        Project::new(db, search, playbooks, invocation.vault_passwords.clone(), config.inventory)
    }
}

#[salsa::tracked(no_eq, returns(ref))]
fn build<'db>(db: &'db dyn Db, project: Project<'db>) -> Arc<DependencyGraph> {
    Arc::new(DependencyGraph::build(db, project.search(db), project.playbooks(db), project.passwords(db)))
}

#[salsa::tracked(no_eq, returns(ref))]
fn build_definitions<'db>(db: &'db dyn Db, project: Project<'db>) -> Arc<DefinitionGraph> {
    let loader = Loader { db, passwords: project.passwords(db) };
    Arc::new(DefinitionGraph::build(loader, project.search(db), project.playbooks(db)))
}

#[salsa::tracked(returns(ref))]
fn find_plugins<'db>(db: &'db dyn Db, project: Project<'db>) -> OwnPlugins {
    let (loader, search) = (Loader { db, passwords: project.passwords(db) }, project.search(db));
    let mut own = OwnPlugins::default();
    playproof_graph::resolve::plugin_folders(loader, search, project.playbooks(db))
        .iter()
        .for_each(|folder| own.add_beside(db, folder));
    own
}

#[salsa::tracked(returns(clone))]
fn read_config(db: &dyn Db, cwd: PathBuf, env: BTreeMap<String, String>, ansible: Version) -> Config {
    Config::of_version(db, &cwd, &env, ansible)
}

//! The dependency graph of an invocation's playbooks, which all runs of them share.

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{
    DependencyGraph, Name,
    config::Config,
    db::{Database, Db},
    fs, prefetch,
    search::{self, Search},
};

use crate::invocation::Invocation;

/// Starts parsing, on the other cores, the files that a first analysis will come to, and then the graph that its
/// findings will need. It holds a clone of the database until it is done.
pub fn read_ahead(db: &Database, invocation: &Invocation) {
    let (db, invocation) = (db.clone(), invocation.clone());
    rayon::spawn(move || {
        let project = Project::of(&db, &invocation);
        prefetch::playbooks(&db, project.search(&db), project.playbooks(&db), project.passwords(&db));
        build(&db, project);
    });
}

pub(crate) fn graph(db: &dyn Db, invocation: &Invocation) -> Arc<DependencyGraph> {
    build(db, Project::of(db, invocation)).clone()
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
}

impl<'db> Project<'db> {
    fn of(db: &'db dyn Db, invocation: &Invocation) -> Project<'db> {
        let (cwd, config) = (&invocation.cwd, Config::load(db, &invocation.cwd, &invocation.env));
        let found = invocation.playbooks.iter().filter_map(|given| find(db, &Search::new(&config, cwd, cwd), given));
        let playbooks: Vec<PathBuf> = found.map(|(path, _)| path).collect();
        let search = Search::new(&config, cwd, playbooks.first().and_then(|path| path.parent()).unwrap_or(cwd));
        Project::new(db, search, playbooks, invocation.vault_passwords.clone())
    }
}

#[salsa::tracked(no_eq, returns(ref))]
fn build<'db>(db: &'db dyn Db, project: Project<'db>) -> Arc<DependencyGraph> {
    Arc::new(DependencyGraph::build(db, project.search(db), project.playbooks(db), project.passwords(db)))
}

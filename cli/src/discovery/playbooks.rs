//! Which playbooks are run, and which are only parts of others.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use playproof_graph::{
    Data,
    config::Config,
    db::Database,
    fs,
    lazy::{Lazy, LazyKind},
    load,
    playbook::Entry,
    search::{self, Search},
};
use rustc_hash::FxHashSet;

use super::is_test;

pub(super) struct EntryPlaybook {
    pub path: PathBuf,
    /// The words in the `hosts` of its plays, which are mostly the names of groups.
    pub groups: FxHashSet<String>,
}

/// The playbooks that no other builds on, the shallowest first. Molecule's own are left to their scenarios.
pub(super) fn entries(db: &Database, root: &Path, playbooks: &[PathBuf]) -> Vec<EntryPlaybook> {
    let within = |path: &'_ Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let own = playbooks.iter().filter(|path| !within(path).iter().any(|name| name == "molecule"));
    let imports: IndexMap<&Path, Vec<PathBuf>> = own.map(|path| (&**path, imports(db, root, path))).collect();
    let imported = |path: &Path| imports.get(path).map_or(&[][..], Vec::as_slice);
    // That a test imports a playbook does not make it a part of something larger.
    let parts: FxHashSet<&PathBuf> = (imports.iter())
        .flat_map(|(path, targets)| targets.iter().filter(|it| !is_test(&within(path)) || is_test(&within(it))))
        .collect();
    // `site.yml` is what users run, whatever else builds on it.
    let is_top = |path: &&Path| !parts.contains(&path.to_path_buf()) || path.ends_with("site.yml");
    let mut tops: Vec<&Path> = imports.keys().copied().filter(is_top).collect();
    tops.sort_by_key(|path| (is_test(&within(path)), path.components().count(), !path.ends_with("site.yml")));
    let mut seen = FxHashSet::default();
    let mut entries = Vec::new();
    for path in tops {
        let (mut below, mut next) = (IndexSet::from([path]), 0);
        while let Some(&file) = below.get_index(next) {
            below.extend(imported(file).iter().map(PathBuf::as_path));
            next += 1;
        }
        // A file that is one import is another name for it.
        let is_alias = |file: &&&Path| imported(file).len() == 1 && load::playbook(db, file).entries.len() == 1;
        if !seen.insert(below.iter().find(|file| !is_alias(file)).copied().unwrap_or(path)) {
            continue;
        }
        let mut groups = FxHashSet::default();
        for file in below {
            for entry in &load::playbook(db, file).entries {
                if let Entry::Play(play) = entry {
                    add_words(&play.hosts, &mut groups);
                }
            }
        }
        groups.retain(|word| !["all", "localhost", "127.0.0.1", "default"].contains(&word.as_str()));
        entries.push(EntryPlaybook { path: path.to_owned(), groups });
    }
    entries
}

fn imports(db: &Database, root: &Path, path: &Path) -> Vec<PathBuf> {
    let dir = path.parent().unwrap_or(root);
    let search = Search::new(&Config::default(), root, dir);
    let imported = |entry: &Entry| {
        let Entry::Import { file, .. } = entry else { return None };
        let name = file.as_written()?.trim_start_matches("{{ playbook_dir }}/");
        Some(PathBuf::from(fs::canonical(db, &search::playbook(db, &search, dir, name)?.0).as_str()))
    };
    load::playbook(db, path).entries.iter().filter_map(imported).collect()
}

fn add_words(hosts: &Lazy, words: &mut FxHashSet<String>) {
    let texts: Vec<&str> = match &hosts.kind {
        LazyKind::List(items) => return items.iter().for_each(|item| add_words(item, words)),
        LazyKind::Const(Data::List(items)) => items.iter().filter_map(Data::as_str).collect(),
        // Of a template, only the strings can be groups.
        LazyKind::Template(snippet) => snippet.text.split(['\'', '"']).skip(1).step_by(2).collect(),
        _ => Vec::from_iter(hosts.as_written()),
    };
    let found = texts.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)));
    words.extend(found.filter(|word| word.contains(char::is_alphabetic)).map(String::from));
}

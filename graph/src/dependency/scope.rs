//! Resolves the names in a file, known or not, to the files and roles that they could mean.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use super::matching::{Pattern, Places};
use crate::{
    Name,
    db::Db,
    fs,
    lazy::Lazy,
    playbook::{Keywords, RoleLocation, Task},
    search::{self, Search},
};

/// What the names in a file are resolved against.
#[derive(Clone)]
pub(super) struct Scope {
    pub search: Rc<Search>,
    pub role: Option<Rc<RoleLocation>>,
    pub collections: Rc<[Name]>,
    /// The file, and the nearest of those that included it, innermost first.
    pub files: Rc<[PathBuf]>,
}

const MAX_INCLUDERS: usize = 8;

impl Scope {
    pub fn in_file(&self, file: PathBuf) -> Scope {
        let files = [file].into_iter().chain(self.files.iter().cloned()).take(MAX_INCLUDERS).collect();
        Scope { files, ..self.clone() }
    }

    pub fn in_role(&self, role: &RoleLocation, collections: &[Name]) -> Scope {
        let collections = role.collection.iter().chain(collections).chain(&*self.collections).copied().collect();
        Scope { search: Rc::clone(&self.search), role: Some(Rc::new(role.clone())), collections, files: Rc::default() }
    }

    pub fn places(&self) -> Places<'_> {
        Places { role_path: self.role.as_ref().map(|role| &*role.path), playbook_dir: &self.search.playbook_dir }
    }

    pub fn pattern(&self, name: &Lazy) -> Option<Pattern> {
        Pattern::of(name, self.places())
    }

    /// The pattern of a task's file. A name such as `{{ item }}` may also be any file that the task's loop or vars spell
    /// out, or be in any folder that they do, as with `first_found`.
    pub fn names(&self, task: &Task, name: Option<&Lazy>) -> Vec<Pattern> {
        let mut names: Vec<Pattern> = name.and_then(|name| self.pattern(name)).into_iter().collect();
        if names.iter().any(Pattern::starts_unknown) {
            let mut spelled = Vec::new();
            let vars = task.keywords.vars.entries.values().map(|var| &var.value);
            for value in task.looping.iter().map(|looping| &looping.source).chain(vars) {
                Pattern::all_in(value, self.places(), &mut spelled);
            }
            names.extend(spelled.iter().filter_map(Pattern::as_candidate));
        }
        names
    }

    /// The file with a known name, or else all that match and look like files of `subdir`.
    pub fn files(&self, db: &dyn Db, pattern: &Pattern, subdir: &str) -> Vec<PathBuf> {
        if let Some(name) = pattern.known() {
            let found = search::needle(db, &self.search_path(), &self.search.playbook_dir, subdir, name);
            return found.into_iter().collect();
        }
        let mut files = pattern.files(db, &search::needle_dirs(&self.search_path(), &self.search.playbook_dir, subdir));
        files.retain(|file| match subdir {
            "templates" => file.extension().is_some_and(|end| end == "j2") || file.iter().any(|name| name == subdir),
            "tasks" => is_yaml(file),
            _ => is_yaml(file) && !fs::text(db, file).is_ok_and(|text| is_list(&text)),
        });
        files
    }

    pub fn roles(&self, db: &dyn Db, name: &Lazy, keywords: &Keywords) -> Vec<RoleLocation> {
        let search = &*self.search;
        let Some(pattern) = self.pattern(name) else { return Vec::new() };
        let collections = [&keywords.collections[..], &self.collections].concat();
        let beside = self.places().role_path;
        let find = |name: &str| search::role(db, search, name, &collections, beside);
        if let Some(name) = pattern.known() {
            return find(name).into_iter().collect();
        }
        let roles_of = |collection: &str| Some(search::collection(db, search, collection)?.join("roles"));
        let mut folders = vec![search.playbook_dir.join("roles")];
        folders.extend(search.roles_paths.iter().cloned().chain(beside.and_then(Path::parent).map(Path::to_path_buf)));
        folders.extend(collections.iter().filter_map(|collection| roles_of(collection)));
        let mut names: Vec<String> = folders.iter().flat_map(|folder| pattern.roles(db, folder)).collect();
        if let Some((collection, pattern)) = pattern.in_collection()
            && let Some(folder) = roles_of(collection)
        {
            names.extend(
                pattern.roles(db, &folder).iter().map(|role| format!("{collection}.{}", role.replace('/', "."))),
            );
        }
        names.sort();
        names.dedup();
        names.iter().filter_map(|name| find(name)).collect()
    }

    fn search_path(&self) -> Vec<PathBuf> {
        let folders = self.files.iter().take(1).filter_map(|file| file.parent());
        self.places().role_path.into_iter().chain(folders).map(Path::to_path_buf).collect()
    }
}

pub(super) fn is_yaml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "yml" || extension == "yaml" || extension == "json")
}

/// Whether a YAML file holds tasks or plays rather than variables.
fn is_list(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim_start);
    lines
        .find(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("---"))
        .is_some_and(|line| line.starts_with('-'))
}

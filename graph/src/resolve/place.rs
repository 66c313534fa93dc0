//! Resolves one name, known or not.

use std::path::{Path, PathBuf};

use super::pattern::{KnownPaths, Pattern};
use crate::{
    Name,
    fs::{self, Kind},
    inventory::molecule,
    jinja::ast::Template,
    lazy::Lazy,
    load::Loader,
    path,
    playbook::RoleLocation,
    search::{self, Search},
};

/// What a name is resolved against.
#[derive(Clone)]
pub struct Place<'a> {
    pub loader: Loader<'a>,
    pub search: &'a Search,
    /// The folder of the role, then those of the roles that it was reached from.
    pub roles: Vec<&'a Path>,
    /// The `collections` keyword, led by the collection of the role.
    pub collections: &'a [Name],
    /// The file that holds the name, then those that included it.
    pub includers: Vec<&'a Path>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sought<'a> {
    IncludedTasks,
    ImportedTasks,
    Vars,
    Template,
    /// Any other file, with the subfolder that is searched first, such as `files`.
    FileIn(&'a str),
    /// A template that Jinja includes, imports or extends, with the folder of the one being rendered.
    IncludedTemplate(Option<&'a Path>),
}

impl<'a> Sought<'a> {
    /// The folder of a role that is searched first.
    pub fn folder(self) -> &'a str {
        match self {
            Sought::IncludedTasks | Sought::ImportedTasks => "tasks",
            Sought::Vars => "vars",
            Sought::Template | Sought::IncludedTemplate(_) => "templates",
            Sought::FileIn(folder) => folder,
        }
    }
}

impl Place<'_> {
    /// The file that Ansible takes for `name`.
    pub fn file(&self, sought: Sought<'_>, name: &str) -> Option<PathBuf> {
        let db = self.loader.db;
        match sought {
            Sought::IncludedTasks | Sought::ImportedTasks => search::task_file(
                db,
                self.search,
                name,
                self.role_path(),
                &self.includers,
                sought == Sought::IncludedTasks,
            ),
            Sought::IncludedTemplate(_) => self
                .folders(sought)
                .iter()
                .map(|folder| folder.join(name))
                .find(|path| fs::kind(db, path) == Kind::File),
            _ => search::needle(db, &self.search_path(), &self.search.playbook_dir, sought.folder(), name),
        }
    }

    /// Every file that `pattern` could stand for, sorted. An unknown part is taken to stay within [`Place::folders`].
    pub fn files(&self, sought: Sought<'_>, pattern: &Pattern) -> Vec<PathBuf> {
        if let Some(name) = pattern.known() {
            return Vec::from_iter(self.file(sought, name));
        }
        let mut files = pattern.files(self.loader.db, &self.folders(sought));
        files.retain(|file| self.could_be(sought, file));
        files
    }

    /// The folders in which a relative name is sought, in order.
    pub fn folders(&self, sought: Sought<'_>) -> Vec<PathBuf> {
        let search_path = self.search_path();
        let usual = || search::needle_dirs(&search_path, &self.search.playbook_dir, sought.folder());
        match sought {
            Sought::IncludedTasks | Sought::ImportedTasks => {
                self.includers.iter().filter_map(|file| file.parent()).map(Path::to_owned).chain(usual()).collect()
            }
            Sought::IncludedTemplate(beside) => {
                let folders = search_path.iter().map(PathBuf::as_path).chain(beside);
                folders.flat_map(|folder| [folder.join("templates"), folder.to_owned()]).collect()
            }
            _ => usual(),
        }
    }

    /// Whether a file that a pattern matches is of the sort that is sought. `{{ name }}.yml` beside a playbook matches
    /// playbooks, task files and vars files alike.
    pub fn could_be(&self, sought: Sought<'_>, file: &Path) -> bool {
        match sought {
            Sought::IncludedTasks | Sought::ImportedTasks => {
                is_yaml(file) && self.holds_a_list(file) != Some(false) && !self.is_playbook(file)
            }
            Sought::Vars => is_yaml(file) && self.holds_a_list(file) != Some(true),
            Sought::Template | Sought::IncludedTemplate(_) => {
                file.extension().is_some_and(|end| end == "j2") || file.iter().any(|name| name == "templates")
            }
            Sought::FileIn(_) => true,
        }
    }

    /// The role that Ansible takes for `name`.
    pub fn role(&self, name: &str) -> Option<RoleLocation> {
        search::role(self.loader.db, self.search, name, self.collections, self.role_path())
    }

    /// Every role that `pattern` could stand for.
    pub fn roles(&self, pattern: &Pattern) -> Vec<RoleLocation> {
        if let Some(name) = pattern.known() {
            return Vec::from_iter(self.role(name));
        }
        let (db, search) = (self.loader.db, self.search);
        let roles_of = |collection: &str| Some(search::collection(db, search, collection)?.join("roles"));
        let mut folders = vec![search.playbook_dir.join("roles")];
        folders.extend(
            search.roles_paths.iter().cloned().chain(self.role_path().and_then(Path::parent).map(Path::to_owned)),
        );
        folders.extend(self.collections.iter().filter_map(|collection| roles_of(collection)));
        // Molecule searches the folder above the role that it tests, which may hold any number of other checkouts.
        let project = molecule::project_of(&search.playbook_dir);
        let is_alone = pattern.is_any() && project != search.playbook_dir && project.iter().all(|part| part != "roles");
        let roles_in = |folder: &PathBuf| match project.file_name() {
            Some(own) if is_alone && project.parent() == Some(folder) => vec![own.to_string_lossy().into_owned()],
            _ => pattern.roles(db, folder),
        };
        let mut names: Vec<String> = folders.iter().flat_map(roles_in).collect();
        if let Some((collection, pattern)) = pattern.in_collection()
            && let Some(folder) = roles_of(collection)
        {
            names.extend(
                pattern.roles(db, &folder).iter().map(|role| format!("{collection}.{}", role.replace('/', "."))),
            );
        }
        names.sort();
        names.dedup();
        names.iter().filter_map(|name| self.role(name)).collect()
    }

    /// Every playbook that an `import_playbook` of `pattern` could stand for.
    pub fn playbooks(&self, pattern: &Pattern) -> Vec<PathBuf> {
        let (db, folder) = (self.loader.db, &self.search.playbook_dir);
        match pattern.known() {
            Some(name) => search::playbook(db, self.search, folder, name).map(|(path, _)| path).into_iter().collect(),
            None => pattern.files(db, std::slice::from_ref(folder)),
        }
    }

    /// What is known of a name without a run. `None` if it is not a string.
    pub fn pattern(&self, name: &Lazy) -> Option<Pattern> {
        Pattern::of(name, self.known_paths())
    }

    /// The templates that some Jinja may include, import, extend or render with a lookup.
    /// `folder` holds that Jinja, if it is a file.
    pub fn templates_used_by(&self, jinja: &Template, folder: Option<&Path>) -> Vec<PathBuf> {
        let included = Pattern::included_by(jinja, self.known_paths());
        let looked_up = Pattern::looked_up_by(jinja, self.known_paths());
        let included = included.iter().flat_map(|name| self.files(Sought::IncludedTemplate(folder), name));
        included.chain(looked_up.iter().flat_map(|name| self.files(Sought::Template, name))).collect()
    }

    /// `ansible_search_path`.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let mut folders: Vec<PathBuf> = self.roles.iter().map(|role| role.to_path_buf()).collect();
        for folder in
            self.includers.first().and_then(|file| file.parent()).into_iter().chain([&*self.search.playbook_dir])
        {
            if !folders.iter().any(|known| known.as_os_str() == folder.as_os_str()) {
                folders.push(folder.to_owned());
            }
        }
        folders
    }

    pub(super) fn known_paths(&self) -> KnownPaths<'_> {
        KnownPaths { role_path: self.role_path(), playbook_dir: &self.search.playbook_dir }
    }

    fn role_path(&self) -> Option<&Path> {
        self.roles.first().copied()
    }

    /// Whether a YAML file starts as a list does. `None` if its start does not tell, as for a vault.
    fn holds_a_list(&self, file: &Path) -> Option<bool> {
        let mut lines = fs::file(self.loader.db, file).text(self.loader.db).lines().map(str::trim_start);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("---"))?;
        (!first.starts_with('$')).then(|| first.starts_with(['-', '[']))
    }

    fn is_playbook(&self, file: &Path) -> bool {
        let in_tasks = file.parent().is_some_and(|folder| path::is_named(folder, "tasks"));
        !in_tasks && !self.loader.tasks(file).problems.is_empty() && !self.loader.playbook(file).entries.is_empty()
    }
}

pub(super) fn is_yaml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "yml" || extension == "yaml" || extension == "json")
}

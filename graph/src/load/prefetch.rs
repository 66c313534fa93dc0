//! Parses ahead, in parallel, the files that a run will ask for one at a time.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use rustc_hash::FxHashSet;

use crate::{
    Name,
    db::Database,
    fs,
    lazy::Lazy,
    playbook::{Action, Entry, FromFiles, RoleEntry, Step},
    search::{self, Search},
    yaml::kv::RAW_PARAMS,
};

/// Loads the playbooks, roles and task files that `playbooks` reach by constant names.
/// It uses clones of the database, so it must not be called from within a query.
pub fn prefetch(db: &Database, search: &Search, playbooks: &[PathBuf]) {
    let seen = Mutex::default();
    let db = db.clone();
    rayon::in_place_scope(|pool| {
        let start =
            Fetch { db, seen: &seen, search: Arc::new(search.clone()), role: None, collections: Arc::default() };
        playbooks.iter().for_each(|path| start.playbook(pool, path.clone()));
    });
}

/// A file, or a role's folder with the files chosen from it.
type Key = (Name, FromFiles);

#[derive(Clone)]
struct Fetch<'a> {
    db: Database,
    seen: &'a Mutex<FxHashSet<Key>>,
    search: Arc<Search>,
    role: Option<Arc<Path>>,
    collections: Arc<[Name]>,
}

impl<'a> Fetch<'a> {
    fn playbook(&self, pool: &rayon::Scope<'a>, path: PathBuf) {
        self.once(pool, (fs::canonical(&self.db, &path), FromFiles::default()), move |mut fetch, pool| {
            let Some(folder) = path.parent() else { return };
            fetch.search = Arc::new(fetch.search.with_playbook_dir(folder));
            for entry in &super::playbook(&fetch.db, &path).entries {
                match entry {
                    Entry::Import { file, .. } => {
                        let found =
                            constant(file).and_then(|name| search::playbook(&fetch.db, &fetch.search, folder, name));
                        found.into_iter().for_each(|(path, _)| fetch.playbook(pool, path));
                    }
                    Entry::Play(play) => {
                        fetch.collections = play.keywords.collections[..].into();
                        fetch.role_entries(pool, &play.roles);
                        for steps in [&play.pre_tasks, &play.tasks, &play.post_tasks, &play.handlers] {
                            fetch.steps(pool, steps, &path);
                        }
                    }
                }
            }
        });
    }

    fn role_entries(&self, pool: &rayon::Scope<'a>, entries: &[RoleEntry]) {
        entries.iter().for_each(|entry| self.role(pool, &entry.name, FromFiles::default()));
    }

    fn role(&self, pool: &rayon::Scope<'a>, name: &Lazy, from: FromFiles) {
        let find = |name| search::role(&self.db, &self.search, name, &self.collections, self.role.as_deref());
        let Some(location) = constant(name).and_then(find) else { return };
        self.once(pool, (fs::name_of(&location.path), from.clone()), move |mut fetch, pool| {
            let role = super::role(&fetch.db, &location, &from, &[]);
            fetch.collections = location.collection.iter().chain(&role.collections).copied().collect();
            fetch.role = Some(location.path.into());
            fetch.role_entries(pool, &role.dependencies);
            role.tasks.iter().chain(&role.handlers).for_each(|(path, file)| fetch.steps(pool, &file.steps, path));
        });
    }

    fn steps(&self, pool: &rayon::Scope<'a>, steps: &[Step], file: &Path) {
        for step in steps {
            match step {
                Step::Block(block) => {
                    [&block.block, &block.rescue, &block.always]
                        .into_iter()
                        .for_each(|steps| self.steps(pool, steps, file));
                }
                Step::Task(task) => match task.action {
                    Action::IncludeRole | Action::ImportRole
                        if let Some(name) = task.arg("name").or(task.arg("role")) =>
                    {
                        self.role(pool, name, FromFiles::constant_in(task));
                    }
                    action @ (Action::IncludeTasks | Action::ImportTasks | Action::Include)
                        if let Some(name) = task.arg(RAW_PARAMS).and_then(constant) =>
                    {
                        self.task_file(pool, name, file, action != Action::ImportTasks);
                    }
                    _ => {}
                },
            }
        }
    }

    fn task_file(&self, pool: &rayon::Scope<'a>, name: &str, includer: &Path, dynamic: bool) {
        let found = search::task_file(&self.db, &self.search, name, self.role.as_deref(), &[includer], dynamic);
        let Some(path) = found else { return };
        self.once(pool, (fs::canonical(&self.db, &path), FromFiles::default()), move |fetch, pool| {
            fetch.steps(pool, &super::tasks(&fetch.db, &path).steps, &path);
        });
    }

    fn once(&self, pool: &rayon::Scope<'a>, key: Key, work: impl FnOnce(Self, &rayon::Scope<'a>) + Send + 'a) {
        if self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(key) {
            let fetch = self.clone();
            pool.spawn(move |pool| work(fetch, pool));
        }
    }
}

fn constant(name: &Lazy) -> Option<&str> {
    name.as_const()?.as_str()
}

//! The one walk over playbooks, roles and task files.
//!
//! Each such [`Unit`] is listed by a query of its own, which also resolves the names in it. The prefetch runs those
//! queries in parallel, the dependency graph then finds them done, and an edit repeats one.

use std::{
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Place, Sought, Target, VarsOrigin};
use crate::{
    Name, Span,
    db::Db,
    fs,
    lazy::Lazy,
    load::{self, Loader},
    path::name_of,
    playbook::{Block, Entry, FromFiles, Keywords, Play, Role, RoleEntry, RoleLocation, Step, Task},
    search::{self, Search},
};

/// How many folders of including files are remembered.
const MAX_INCLUDERS: usize = 8;

/// A playbook, a role or a task file, with what the names in it are resolved against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub id: UnitId,
    search: Arc<Search>,
    pub role: Option<Arc<RoleLocation>>,
    collections: Arc<[Name]>,
    /// The file as it was found, then one file for each other folder on the way to it. Empty for a role.
    files: Vec<PathBuf>,
}

/// Equal for units that count as one, however they are reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UnitId {
    /// With the folder, since a link to a playbook has the roles beside the link.
    Playbook {
        file: Name,
        folder: Name,
    },
    Role {
        path: Name,
        from: FromFiles,
    },
    /// With the folder of the role or else of the playbook, from which its own includes are sought.
    Tasks {
        file: Name,
        base: Name,
    },
}

/// One thing in a unit. A parent comes before its children.
pub struct Visit {
    /// An index into the unit's visits. `None` for the unit itself.
    pub parent: Option<usize>,
    pub item: Item,
    pub units: Vec<Arc<Unit>>,
    pub vars_files: Vec<(PathBuf, VarsOrigin)>,
}

pub enum Item {
    Import {
        span: Span,
        file: Lazy,
        keywords: Arc<Keywords>,
    },
    Play(Arc<Play>),
    RoleEntry(RoleEntry),
    Block(Arc<Block>),
    Task(Arc<Task>),
    /// The unit's own role, whose task files are its `units`.
    Role(Arc<Role>),
}

impl Unit {
    /// A playbook, or the folder of a role that no playbook applies.
    pub fn root(db: &dyn Db, search: &Search, path: &Path) -> Option<Arc<Unit>> {
        if fs::kind(db, path) != fs::Kind::Dir {
            return Unit::playbook(db, search, path.to_owned());
        }
        let role = search::role(db, search, path.to_str()?, &[], None)?;
        Some(Unit::role(Arc::new(search.clone()), role, FromFiles::default(), &[]))
    }

    /// A file of tasks by itself, in no role.
    pub fn loose_tasks(db: &dyn Db, search: &Search, path: &Path) -> Arc<Unit> {
        let id = UnitId::Tasks { file: fs::canonical(db, path), base: name_of(&search.playbook_dir) };
        let search = Arc::new(search.clone());
        Arc::new(Unit { id, search, role: None, collections: Arc::default(), files: vec![path.to_owned()] })
    }

    pub fn visits<'db>(self: &Arc<Unit>, loader: Loader<'db>) -> &'db [Visit] {
        visits(loader.db, Arc::clone(self), loader.passwords.to_vec())
    }

    pub fn place<'a>(&'a self, loader: Loader<'a>) -> Place<'a> {
        let (roles, includers) = (self.role.iter().map(|role| &*role.path), self.files.iter().map(PathBuf::as_path));
        Place {
            loader,
            search: &self.search,
            roles: roles.collect(),
            collections: &self.collections,
            includers: includers.collect(),
        }
    }

    fn playbook(db: &dyn Db, search: &Search, path: PathBuf) -> Option<Arc<Unit>> {
        let folder = path.parent()?;
        let id = UnitId::Playbook { file: fs::canonical(db, &path), folder: fs::canonical(db, folder) };
        let search = Arc::new(search.with_playbook_dir(folder));
        Some(Arc::new(Unit { id, search, role: None, collections: Arc::default(), files: vec![path] }))
    }

    fn role(search: Arc<Search>, role: RoleLocation, from: FromFiles, outer: &[Name]) -> Arc<Unit> {
        let id = UnitId::Role { path: name_of(&role.path), from };
        let collections = joined(role.collection.as_slice(), outer);
        Arc::new(Unit { id, search, role: Some(Arc::new(role)), collections, files: Vec::new() })
    }

    /// A task file that this unit includes.
    fn tasks(&self, db: &dyn Db, path: PathBuf, collections: &[Name]) -> Arc<Unit> {
        let base = name_of(self.role.as_ref().map_or(&self.search.playbook_dir, |role| &role.path));
        let id = UnitId::Tasks { file: fs::canonical(db, &path), base };
        // Only the folders of the outer files matter. Files that are reached in two ways thus mostly share a query.
        let mut files = vec![path];
        files.extend(self.files.iter().take(MAX_INCLUDERS).map(|file| file.with_file_name("main.yml")));
        files.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        Arc::new(Unit {
            id,
            search: Arc::clone(&self.search),
            role: self.role.clone(),
            collections: collections.into(),
            files,
        })
    }
}

/// The id tells nearly all units apart, and is quick to hash.
impl Hash for Unit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

#[salsa::tracked(no_eq, returns(deref))]
fn visits(db: &dyn Db, unit: Arc<Unit>, passwords: Vec<Vec<u8>>) -> Vec<Visit> {
    let loader = Loader { db, passwords: &passwords };
    let (mut walk, place) = (Walk { unit: &unit, visits: Vec::new() }, unit.place(loader));
    match (&unit.id, &unit.role) {
        (UnitId::Role { from, .. }, Some(role)) => walk.role(load::role(db, role, from, &passwords), &place),
        (UnitId::Playbook { .. }, _) => {
            loader.playbook(&unit.files[0]).entries.iter().for_each(|entry| walk.entry(entry, &place));
        }
        _ => walk.steps(None, &loader.tasks(&unit.files[0]).steps, &place),
    }
    walk.visits
}

struct Walk<'a> {
    unit: &'a Unit,
    visits: Vec<Visit>,
}

impl Walk<'_> {
    fn entry(&mut self, entry: &Entry, place: &Place) {
        match entry {
            Entry::Import { span, file, keywords } => {
                let playbooks = place.pattern(file).map(|name| place.playbooks(&name)).unwrap_or_default();
                let item = Item::Import { span: *span, file: file.clone(), keywords: Arc::clone(keywords) };
                self.add(None, item, playbooks.into_iter().map(Target::Playbook), place);
            }
            Entry::Play(play) => {
                let place = &Place { collections: &play.keywords.collections, ..place.clone() };
                let names = play.vars_files.iter().flatten().filter_map(|name| place.pattern(name));
                let files = names.flat_map(|name| place.files(Sought::Vars, &name));
                let targets = files.map(|file| Target::Vars(file, VarsOrigin::VarsFiles));
                let index = self.add(None, Item::Play(Arc::clone(play)), targets, place);
                self.steps(index, &play.pre_tasks, place);
                self.role_entries(index, &play.roles, place);
                for steps in [&play.tasks, &play.post_tasks, &play.handlers] {
                    self.steps(index, steps, place);
                }
            }
        }
    }

    fn role(&mut self, role: Arc<Role>, place: &Place) {
        let place = &Place { collections: &joined(&role.collections, place.collections), ..place.clone() };
        self.role_entries(None, &role.dependencies, place);
        let files = role.tasks.iter().chain(&role.handlers).map(|(path, _)| Target::Tasks(path.clone()));
        self.add(None, Item::Role(Arc::clone(&role)), files, place);
    }

    fn role_entries(&mut self, parent: Option<usize>, entries: &[RoleEntry], place: &Place) {
        for entry in entries {
            let roles = place.roles_named(&entry.name, &entry.keywords);
            let targets = roles.into_iter().map(|role| Target::Role(role, FromFiles::default()));
            self.add(parent, Item::RoleEntry(entry.clone()), targets, place);
        }
    }

    fn steps(&mut self, parent: Option<usize>, steps: &[Step], place: &Place) {
        for step in steps {
            match step {
                Step::Block(block) => {
                    let index = self.add(parent, Item::Block(Arc::clone(block)), [], place);
                    for steps in [&block.block, &block.rescue, &block.always] {
                        self.steps(index, steps, place);
                    }
                }
                Step::Task(task) => _ = self.add(parent, Item::Task(Arc::clone(task)), place.targets(task), place),
            }
        }
    }

    /// Returns the `parent` of the item's children.
    fn add(
        &mut self,
        parent: Option<usize>,
        item: Item,
        targets: impl IntoIterator<Item = Target>,
        place: &Place,
    ) -> Option<usize> {
        let (db, unit) = (place.loader.db, self.unit);
        let role = |role, from| Unit::role(Arc::clone(&unit.search), role, from, place.collections);
        let mut visit = Visit { parent, item, units: Vec::new(), vars_files: Vec::new() };
        for target in targets {
            match target {
                Target::Playbook(path) => visit.units.extend(Unit::playbook(db, &unit.search, path)),
                Target::Role(location, from) => visit.units.push(role(location, from)),
                Target::Tasks(path) => visit.units.push(unit.tasks(db, path, place.collections)),
                Target::RoleTasks(location, path) => {
                    let role = role(location, FromFiles::default());
                    visit.units.push(role.tasks(db, path, &role.collections));
                }
                Target::Vars(path, origin) => visit.vars_files.push((path, origin)),
            }
        }
        self.visits.push(visit);
        Some(self.visits.len() - 1)
    }
}

/// Each collection once, where it first comes.
fn joined(first: &[Name], then: &[Name]) -> Arc<[Name]> {
    first.iter().chain(then).copied().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

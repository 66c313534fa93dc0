//! The salsa database. It holds text and listings, and never knows what they mean.
//!
//! It has two kinds of input, each created when first asked for: a file's contents and a folder's listing. Both are
//! keyed by a path without symbolic links, which [`crate::fs`] resolves by walking the listings. A query that finds
//! a file missing thus depends on its folder, and runs again when the file appears.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use rustc_hash::FxHashMap;
use salsa::{Database as _, Setter};
use ustr::UstrMap;

use crate::{
    Name, Refusal,
    disk::{self, Access, Contents, Entry, Listing, Source},
    former::{Differences, Former},
    path::{name_of, normalize},
};

#[salsa::db]
pub trait Db: salsa::Database {
    /// The input for a path with no symbolic link in it. Others use [`crate::fs`].
    fn file(&self, path: Name) -> File;

    /// Likewise, for a folder.
    fn folder(&self, path: Name) -> Folder;

    /// The input for a folder that has been listed before, under exactly this path.
    fn listed_folder(&self, path: &str) -> Option<Folder>;
}

/// Clones share their cache. A method that takes `&mut self` waits until all other clones are dropped.
#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    inputs: Arc<RwLock<Inputs>>,
    on_disk: bool,
    differences: Arc<Differences>,
    executed: Arc<Mutex<Option<Vec<salsa::IngredientIndex>>>>,
}

#[salsa::input]
pub struct File {
    #[returns(copy)]
    pub(crate) path: Name,
    pub(crate) contents: Contents,
}

#[salsa::input]
pub struct Folder {
    #[returns(copy)]
    pub(crate) path: Name,
    pub(crate) listing: Listing,
}

#[derive(Default)]
struct Inputs {
    files: UstrMap<File>,
    folders: FxHashMap<&'static str, Folder>,
    /// Texts that take the place of what is on disk.
    overlay: BTreeMap<PathBuf, Arc<str>>,
    /// The latest change of anything, of any folder's listing, and of each file.
    changed: Stamp,
    listing_changed: Stamp,
    file_changed: UstrMap<Stamp>,
}

/// A moment in the history of a database.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64);

impl File {
    /// The text of a file that is not an inventory.
    pub(crate) fn source(self, db: &dyn Db) -> Result<&Source, Refusal> {
        match &self.contents(db).source {
            Ok(source) if source.text.len() > disk::MAX_FILE_BYTES => {
                Err(disk::too_large(self.path(db), disk::MAX_FILE_BYTES))
            }
            source => source.as_ref().map_err(Refusal::clone),
        }
    }

    /// Empty if the file cannot be read.
    pub(crate) fn text(self, db: &dyn Db) -> &str {
        self.source(db).map_or("", |source| &source.text)
    }
}

impl Database {
    /// A database that reads the disk.
    pub fn new() -> Database {
        Database::with_disk(true)
    }

    /// A database that sees these files and nothing else.
    pub fn in_memory(files: impl IntoIterator<Item = (PathBuf, String)>) -> Database {
        let db = Database::with_disk(false);
        db.inputs_mut().overlay.extend(files.into_iter().map(|(path, text)| (normalize(&path), text.into())));
        db
    }

    /// A database that sees the disk as it was before these paths changed. It is not to be told of later changes.
    pub fn formerly(differences: BTreeMap<PathBuf, Former>) -> Database {
        Database { differences: Arc::new(Differences(differences)), ..Database::new() }
    }

    pub fn stamp(&self) -> Stamp {
        self.inputs().changed
    }

    /// The files whose contents have changed since `stamp`. `None` if a file or a folder has come or gone.
    pub fn edited_since(&self, stamp: Stamp) -> Option<Vec<Name>> {
        let inputs = self.inputs();
        let edited = inputs.file_changed.iter().filter(|(_, changed)| **changed > stamp).map(|(file, _)| *file);
        (inputs.listing_changed <= stamp).then(|| edited.collect())
    }

    /// The folders that have been listed so far. Every file that has been read is in one of them.
    pub fn listed_folders(&self) -> Vec<Name> {
        self.inputs().folders.keys().map(|&path| Name::from(path)).collect()
    }

    /// Runs `work`, and returns the name of each query that had to be executed for it rather than reused.
    pub fn executed_queries(&self, work: impl FnOnce(&Database)) -> Vec<String> {
        let log = || self.executed.lock().unwrap_or_else(PoisonError::into_inner);
        *log() = Some(Vec::new());
        work(self);
        let executed = log().take().unwrap_or_default();
        executed.into_iter().map(|query| self.ingredient_debug_name(query).into_owned()).collect()
    }

    fn with_disk(on_disk: bool) -> Database {
        let executed = Arc::new(Mutex::new(None::<Vec<_>>));
        let log = Arc::clone(&executed);
        let storage = salsa::Storage::new(Some(Box::new(move |event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind
                && let Some(log) = &mut *log.lock().unwrap_or_else(PoisonError::into_inner)
            {
                log.push(database_key.ingredient_index());
            }
        })));
        Database { storage, inputs: Arc::default(), on_disk, differences: Arc::default(), executed }
    }

    pub(crate) fn lay_over(&mut self, path: &Path, text: Option<String>) {
        match text {
            Some(text) => self.inputs_mut().overlay.insert(path.to_path_buf(), text.into()),
            None => self.inputs_mut().overlay.remove(path),
        };
    }

    /// Brings up to date the inputs at and below `path`, and the listings that lead to it. Says if any changed.
    pub(crate) fn reload(&mut self, path: &Path) -> bool {
        let below = |name: &str| Path::new(name).starts_with(path);
        let inputs = self.inputs();
        let files: Vec<File> = inputs.files.iter().filter(|(name, _)| below(name)).map(|(_, &file)| file).collect();
        let mut folders: Vec<Folder> =
            inputs.folders.iter().filter(|(name, _)| below(name)).map(|(_, &folder)| folder).collect();
        let above: Vec<(Folder, &Path)> = path
            .ancestors()
            .filter_map(|child| Some((*inputs.folders.get(name_of(child.parent()?).as_str())?, child)))
            .collect();
        drop(inputs);

        // Unrelated changes to a folder far above, such as the home folder, must not invalidate every query.
        folders.extend(above.into_iter().filter_map(|(folder, child)| {
            let known = folder.listing(self).entries.get(child.file_name()?.to_str()?);
            (known != self.read_entry(child).as_ref()).then_some(folder)
        }));
        let (before, next) = (self.stamp(), Stamp(self.stamp().0 + 1));
        for folder in folders {
            let path = folder.path(self);
            let listing = if self.is_folder(path) {
                self.read_listing(path)
            } else {
                Listing { access: Access::Gone, ..Listing::default() }
            };
            if *folder.listing(self) != listing {
                folder.set_listing(self).to(listing);
                let mut inputs = self.inputs_mut();
                (inputs.changed, inputs.listing_changed) = (next, next);
            }
        }
        for file in files {
            let contents = self.read_contents(file.path(self));
            if *file.contents(self) != contents {
                file.set_contents(self).to(contents);
                let mut inputs = self.inputs_mut();
                inputs.changed = next;
                inputs.file_changed.insert(file.path(self), next);
            }
        }
        self.stamp() != before
    }

    fn read_contents(&self, path: Name) -> Contents {
        let laid_over = self.inputs().overlay.get(Path::new(path.as_str())).cloned();
        match laid_over {
            Some(text) => Contents::from_bytes(path, text.as_bytes()),
            None if self.on_disk => self.differences.contents(path).unwrap_or_else(|| disk::contents(path)),
            None => Contents::missing(path),
        }
    }

    fn read_listing(&self, folder: Name) -> Listing {
        let folder = Path::new(folder.as_str());
        let mut listing = if self.on_disk { disk::listing(folder) } else { Listing::default() };
        self.differences.amend(folder, &mut listing);
        for below in self.inputs().laid_over_below(folder) {
            let mut names = below.iter();
            if let Some(name) = names.next().and_then(|name| name.to_str()) {
                let entry = if names.next().is_some() { Entry::Dir } else { Entry::File };
                listing.entries.insert(name.into(), entry);
            }
        }
        listing
    }

    /// Whether there is a folder at `path`, with no symbolic link on the way to it.
    fn is_folder(&self, path: Name) -> bool {
        Path::new(path.as_str()).ancestors().all(|folder| folder == "/" || self.read_entry(folder) == Some(Entry::Dir))
    }

    fn read_entry(&self, path: &Path) -> Option<Entry> {
        let laid_over = self.inputs().laid_over_below(path).next().map(|below| below.as_os_str().is_empty());
        match laid_over {
            Some(true) => Some(Entry::File),
            Some(false) => Some(Entry::Dir),
            None if self.on_disk => disk::entry(path),
            None => None,
        }
    }

    fn inputs(&self) -> RwLockReadGuard<'_, Inputs> {
        self.inputs.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn inputs_mut(&self) -> RwLockWriteGuard<'_, Inputs> {
        self.inputs.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inputs {
    /// The overlay's paths at and below `path`, relative to it.
    fn laid_over_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.overlay.range(path.to_path_buf()..).map_while(move |(file, _)| file.strip_prefix(path).ok())
    }
}

impl Default for Database {
    fn default() -> Database {
        Database::new()
    }
}

#[salsa::db]
impl salsa::Database for Database {}

// The disk is read outside the lock, so that threads read in parallel.
#[salsa::db]
impl Db for Database {
    fn file(&self, path: Name) -> File {
        if let Some(&file) = self.inputs().files.get(&path) {
            return file;
        }
        let contents = self.read_contents(path);
        *self.inputs_mut().files.entry(path).or_insert_with(|| File::new(self, path, contents))
    }

    fn folder(&self, path: Name) -> Folder {
        if let Some(folder) = self.listed_folder(&path) {
            return folder;
        }
        let listing = self.read_listing(path);
        *self.inputs_mut().folders.entry(path.as_str()).or_insert_with(|| Folder::new(self, path, listing))
    }

    fn listed_folder(&self, path: &str) -> Option<Folder> {
        self.inputs().folders.get(path).copied()
    }
}

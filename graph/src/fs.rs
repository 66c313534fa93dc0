//! Files and folders, as the database sees them. Paths are absolute, and every answer is tracked, absence included.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

pub use crate::disk::{MAX_FILE_BYTES, MAX_INVENTORY_BYTES};
use crate::{
    Name, Problem, Span,
    db::{Db, File, Folder},
    disk::{self, Access, Entry},
};

/// How many symbolic links one path may pass through, as on Linux.
const MAX_LINKS: u32 = 40;

/// Linux's `PATH_MAX`. Anything longer is text that was mistaken for a path.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Dir,
    /// A device, a pipe, a socket or a cycle of links. It is never opened.
    Other,
    Missing,
}

/// What is at a path, following symbolic links.
pub fn kind(db: &dyn Db, path: &Path) -> Kind {
    // Most probes end here, in a folder's listing.
    if let (Some(parent), Some(name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) {
        let Some(folder) = folder(db, parent) else { return Kind::Missing };
        match entry(db, folder, name) {
            None => return Kind::Missing,
            Some(Entry::File) => return Kind::File,
            Some(Entry::Dir) => return Kind::Dir,
            Some(Entry::Other | Entry::Link(_)) => {}
        }
    }
    resolve(db, path).kind
}

pub fn exists(db: &dyn Db, path: &Path) -> bool {
    kind(db, path) != Kind::Missing
}

pub fn is_executable(db: &dyn Db, path: &Path) -> bool {
    file(db, path).contents(db).executable
}

/// Whether `path` is a folder in which nothing can be read. Reading it as a file gives the cause.
pub fn is_closed(db: &dyn Db, path: &Path) -> bool {
    folder(db, path).is_some_and(|folder| folder.listing(db).access == Access::Closed)
}

/// The paths in a folder, sorted. Empty for anything but a folder.
pub fn list(db: &dyn Db, path: &Path) -> Arc<[PathBuf]> {
    names(db, path).map(|name| path.join(name)).collect()
}

/// The names in a folder, sorted.
pub fn names<'db>(db: &'db dyn Db, path: &Path) -> impl Iterator<Item = &'db str> + use<'db> {
    folder(db, path).into_iter().flat_map(|folder| folder.listing(db).entries.keys().map(|name| &**name))
}

/// The files in and below a folder whose names pass `keep`, depth first and sorted.
/// `keep` sees folders too. A folder that links lead to several times is entered once. One that may not be listed
/// is returned as though it were a file, so that whoever reads it learns the cause.
pub fn walk(db: &dyn Db, path: &Path, keep: &dyn Fn(&str, Kind) -> bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut entered = ustr::UstrSet::default();
    let mut pending = vec![(path.to_path_buf(), Kind::Dir)];
    while let Some((path, found)) = pending.pop() {
        let is_unlisted = || folder(db, &path).is_some_and(|folder| folder.listing(db).access != Access::Open);
        if found == Kind::File || (found == Kind::Dir && is_unlisted()) {
            files.push(path);
        } else if found == Kind::Dir && entered.insert(canonical(db, &path)) {
            let first = pending.len();
            pending.extend(names(db, &path).filter_map(|name| {
                let child = path.join(name);
                let found = kind(db, &child);
                keep(name, found).then_some((child, found))
            }));
            pending[first..].reverse();
        }
    }
    files
}

/// The path with symbolic links resolved, as far as it exists. It is the [`Span::file`] of what is in that file.
pub fn canonical(db: &dyn Db, path: &Path) -> Name {
    resolve(db, path).path
}

/// Removes `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// A file's text, without a byte order mark, and with U+FFFD for bytes that are not UTF-8. Spans index into exactly this.
pub fn text(db: &dyn Db, path: &Path) -> Result<Arc<str>, Problem> {
    file(db, path).source(db).map(|source| Arc::clone(&source.text)).map_err(|(_, problem)| problem)
}

/// The line and column at which a span starts, both from 1. Columns count characters.
pub fn position(db: &dyn Db, span: Span) -> (u32, u32) {
    let Some((file, text)) = source(db, span) else { return (1, 1) };
    let offset = text.floor_char_boundary(span.start as usize);
    let starts = line_starts(db, file);
    let line = starts.partition_point(|&start| start as usize <= offset);
    (line as u32, text[starts[line - 1] as usize..offset].chars().count() as u32 + 1)
}

/// The text that a span covers. Empty for a span that is hidden, or outside any file.
pub fn snippet(db: &dyn Db, span: Span) -> String {
    let Some((_, text)) = source(db, span) else { return String::new() };
    let range = text.floor_char_boundary(span.start as usize)..text.ceil_char_boundary(span.end as usize);
    text.get(range).unwrap_or_default().to_owned()
}

pub(crate) fn file(db: &dyn Db, path: &Path) -> File {
    db.file(canonical(db, path))
}

pub(crate) fn name_of(path: &Path) -> Name {
    path.to_str().map_or_else(|| Name::from(&path.to_string_lossy()), Name::from)
}

fn source(db: &dyn Db, span: Span) -> Option<(File, &str)> {
    let file = (span.in_file() && !span.is_hidden()).then(|| db.file(span.file))?;
    Some((file, &file.contents(db).source.as_ref().ok()?.text))
}

#[salsa::tracked]
fn line_starts(db: &dyn Db, file: File) -> Vec<u32> {
    let text = file.contents(db).source.as_ref().map_or("", |source| &source.text);
    crate::span::line_starts(text).map(|start| start as u32).collect()
}

#[derive(Clone, Copy)]
struct Resolved {
    path: Name,
    kind: Kind,
}

#[salsa::interned]
struct FolderPath<'db> {
    #[returns(deref)]
    path: String,
}

fn folder(db: &dyn Db, path: &Path) -> Option<Folder> {
    let path = path.to_str().filter(|path| path.len() <= MAX_PATH_BYTES)?;
    resolve_folder(db, FolderPath::new(db, path))
}

#[salsa::tracked(returns(copy))]
fn resolve_folder<'db>(db: &'db dyn Db, path: FolderPath<'db>) -> Option<Folder> {
    let path = Path::new(path.path(db));
    // Starting from the parent's cached answer is quicker, but takes stack for each level.
    let found = if path.iter().count() <= 32 { resolve(db, path) } else { follow(db, root(), path, &mut 0) };
    (found.kind == Kind::Dir).then(|| db.folder(found.path))
}

fn resolve(db: &dyn Db, path: &Path) -> Resolved {
    match (path.parent().and_then(|parent| folder(db, parent)), path.file_name()) {
        (Some(folder), Some(name)) => {
            follow(db, Resolved { path: folder.path(db), kind: Kind::Dir }, Path::new(name), &mut 0)
        }
        _ => follow(db, root(), path, &mut 0),
    }
}

fn root() -> Resolved {
    Resolved { path: Name::from("/"), kind: Kind::Dir }
}

/// Walks `path` from the folder `at`, as the kernel would.
fn follow(db: &dyn Db, mut at: Resolved, path: &Path, links: &mut u32) -> Resolved {
    let mut components = path.components();
    while let Some(component) = components.next() {
        let here = Path::new(at.path.as_str());
        if at.kind != Kind::Dir {
            // `..` stays, so that `missing/../file` names nothing that exists.
            let mut path = here.join(component);
            path.extend(components);
            return Resolved { path: name_of(&path), kind: Kind::Missing };
        }
        at = match component {
            Component::RootDir | Component::Prefix(_) => root(),
            Component::CurDir => at,
            Component::ParentDir => Resolved { path: name_of(here.parent().unwrap_or(here)), kind: Kind::Dir },
            Component::Normal(name) => {
                let kind = match entry(db, db.folder(at.path), &name.to_string_lossy()) {
                    Some(Entry::Link(target)) if *links < MAX_LINKS => {
                        *links += 1;
                        at = follow(db, at, &target, links);
                        continue;
                    }
                    Some(Entry::Link(_) | Entry::Other) => Kind::Other,
                    Some(Entry::File) => Kind::File,
                    Some(Entry::Dir) => Kind::Dir,
                    None => Kind::Missing,
                };
                Resolved { path: name_of(&here.join(name)), kind }
            }
        };
    }
    at
}

fn entry(db: &dyn Db, folder: Folder, name: &str) -> Option<Entry> {
    let listing = folder.listing(db);
    match listing.entries.get(name) {
        None if listing.access == Access::Unlisted => disk::entry(&Path::new(folder.path(db).as_str()).join(name)),
        found => found.cloned(),
    }
}

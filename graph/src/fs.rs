//! Files and folders, as the database sees them. Paths are absolute, and every answer is tracked, absence included.
//! It never knows what a file is for.
//!
//! A path is followed from the nearest folder above it that has been listed, which is nearly always its parent. So a
//! probe is two look-ups, and depends on one listing.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Name, Problem, Span,
    db::{Db, File, Folder},
    disk::{self, Access, Entry},
    path::{join, name_of},
};
pub use crate::{
    disk::{MAX_FILE_BYTES, MAX_INVENTORY_BYTES},
    path::normalize,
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
    locate(db, &as_text(path)).map_or(Kind::Missing, |found| found.kind)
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
    names(db, path).map(|name| join(path, name)).collect()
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
                let child = join(&path, name);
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
    locate(db, &as_text(path)).map_or_else(|| name_of(path), |found| found.path(db))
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

fn source(db: &dyn Db, span: Span) -> Option<(File, &str)> {
    let file = (span.in_file() && !span.is_hidden()).then(|| db.file(span.file))?;
    Some((file, &file.contents(db).source.as_ref().ok()?.text))
}

#[salsa::tracked]
fn line_starts(db: &dyn Db, file: File) -> Vec<u32> {
    let text = file.contents(db).source.as_ref().map_or("", |source| &source.text);
    crate::span::line_starts(text).map(|start| start as u32).collect()
}

/// Where a path leads: to `rest` in `folder`, or to the folder itself if `rest` is empty.
struct Located<'a> {
    folder: Folder,
    /// One name, unless it is missing. `..` stays in it, so that `missing/../file` names nothing that exists.
    rest: Cow<'a, str>,
    kind: Kind,
}

impl Located<'_> {
    fn path(&self, db: &dyn Db) -> Name {
        let folder = self.folder.path(db);
        let names = self.rest.split('/').filter(|name| !matches!(*name, "" | "."));
        let mut path = String::with_capacity(folder.len() + 1 + self.rest.len());
        path.push_str(folder.trim_end_matches('/'));
        names.for_each(|name| path.extend(["/", name]));
        if path.is_empty() { folder } else { Name::from(&path) }
    }
}

fn as_text(path: &Path) -> Cow<'_, str> {
    path.to_str().map_or_else(|| path.to_string_lossy(), Cow::Borrowed)
}

fn folder(db: &dyn Db, path: &Path) -> Option<Folder> {
    let path = as_text(path);
    listed(db, &path).or_else(|| {
        let found = locate(db, &path)?;
        (found.kind == Kind::Dir).then(|| db.folder(found.path(db)))
    })
}

fn listed(db: &dyn Db, path: &str) -> Option<Folder> {
    db.listed_folder(path).filter(|folder| folder.listing(db).access != Access::Gone)
}

/// `None` for a path that is too long.
fn locate<'a>(db: &dyn Db, path: &'a str) -> Option<Located<'a>> {
    // A walk over a repository runs no query, so an edit would otherwise wait for its end.
    db.unwind_if_revision_cancelled();
    if path.len() > MAX_PATH_BYTES {
        return None;
    }
    let mut slashes = memchr::memrchr_iter(b'/', path.as_bytes());
    let nearest = slashes.find_map(|slash| Some((listed(db, &path[..slash])?, &path[slash + 1..])));
    let (folder, rest) = nearest.unwrap_or_else(|| (root(db), path));
    Some(follow(db, folder, rest, 0))
}

fn root(db: &dyn Db) -> Folder {
    db.folder(Name::from("/"))
}

/// Walks `rest` from `folder`, as the kernel would. `links` is the number of symbolic links passed so far.
fn follow<'a>(db: &dyn Db, mut folder: Folder, mut rest: &'a str, links: u32) -> Located<'a> {
    while !rest.is_empty() {
        let (name, after) = rest.split_once('/').unwrap_or((rest, ""));
        if name == ".." {
            folder = db.folder(Path::new(folder.path(db).as_str()).parent().map_or(folder.path(db), name_of));
        } else if !matches!(name, "" | ".") {
            let kind = match entry(db, folder, name) {
                Some(Entry::Link(target)) if links < MAX_LINKS => {
                    let (start, path) = (
                        if target.is_absolute() { root(db) } else { folder },
                        target.join(after.trim_start_matches('/')),
                    );
                    let path = as_text(&path);
                    let found = follow(db, start, &path, links + 1);
                    return Located { folder: found.folder, rest: found.rest.into_owned().into(), kind: found.kind };
                }
                Some(Entry::Link(_) | Entry::Other) => Kind::Other,
                Some(Entry::File) => Kind::File,
                Some(Entry::Dir) => Kind::Dir,
                None => Kind::Missing,
            };
            if after.is_empty() || kind != Kind::Dir {
                return Located {
                    folder,
                    rest: rest.into(),
                    kind: if after.is_empty() { kind } else { Kind::Missing },
                };
            }
            folder = db.folder(Located { folder, rest: name.into(), kind }.path(db));
        }
        rest = after;
    }
    Located { folder, rest: Cow::Borrowed(""), kind: Kind::Dir }
}

fn entry(db: &dyn Db, folder: Folder, name: &str) -> Option<Entry> {
    let listing = folder.listing(db);
    match listing.entries.get(name) {
        None if listing.access == Access::Unlisted => disk::entry(&Path::new(folder.path(db).as_str()).join(name)),
        found => found.cloned(),
    }
}

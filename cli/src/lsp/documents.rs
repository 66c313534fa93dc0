//! The folders and files that are open in the editor, and the way from a span to a place that the editor knows.
//!
//! Spans name files with their links resolved. The editor must be answered with the names that it used.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    sync::Arc,
};

use gen_lsp_types::{Location, Range, Uri};
use playproof_graph::{Name, NameMap, Span, db::Database, fs};

use super::{
    text::{Encoding, Text},
    uri,
};

#[derive(Default)]
pub struct Documents {
    pub folders: Vec<Folder>,
    pub open: NameMap<Document>,
}

pub struct Folder {
    pub given: PathBuf,
    pub resolved: PathBuf,
}

pub struct Document {
    pub uri: Uri,
    pub version: i32,
    pub text: Arc<Text>,
}

/// Each file that is not open is indexed once.
pub struct Places<'a> {
    db: &'a Database,
    documents: &'a Documents,
    encoding: Encoding,
    closed: RefCell<NameMap<Arc<Text>>>,
}

impl Documents {
    pub fn add_folder(&mut self, db: &Database, uri: &str) {
        let folder = |given: PathBuf| Folder { resolved: fs::canonical(db, &given).as_str().into(), given };
        self.folders.extend(uri::to_path(uri).map(folder));
    }

    pub fn remove_folder(&mut self, uri: &str) {
        let path = uri::to_path(uri);
        self.folders.retain(|folder| Some(&folder.given) != path.as_ref());
    }

    /// An open document keeps the file that it was opened as, even if a link on the way to it has changed since.
    pub fn file(&self, db: &Database, uri: &Uri) -> Option<Name> {
        let open = self.open.iter().find(|(_, document)| document.uri == *uri).map(|(&file, _)| file);
        open.or_else(|| Some(fs::canonical(db, &uri::to_path(&uri.0)?)))
    }

    pub fn uri(&self, file: Name) -> Uri {
        if let Some(document) = self.open.get(&file) {
            return document.uri.clone();
        }
        let path = Path::new(file.as_str());
        let as_given = |folder: &Folder| Some(folder.given.join(path.strip_prefix(&folder.resolved).ok()?));
        uri::of(self.folders.iter().find_map(as_given).as_deref().unwrap_or(path))
    }
}

impl<'a> Places<'a> {
    pub fn new(db: &'a Database, documents: &'a Documents, encoding: Encoding) -> Places<'a> {
        Places { db, documents, encoding, closed: RefCell::default() }
    }

    /// Empty if the file cannot be read.
    pub fn text(&self, file: Name) -> Arc<Text> {
        if let Some(document) = self.documents.open.get(&file) {
            return document.text.clone();
        }
        let read = || fs::text(self.db, Path::new(file.as_str())).unwrap_or_default();
        self.closed.borrow_mut().entry(file).or_insert_with(|| Arc::new(Text::new(read(), self.encoding))).clone()
    }

    pub fn range(&self, span: Span) -> Range {
        let span = span.shown();
        self.text(span.file).range(span.start as usize..span.end as usize)
    }

    /// `None` for a span on the command line.
    pub fn location(&self, span: Span) -> Option<Location> {
        span.in_file().then(|| Location { uri: self.documents.uri(span.file), range: self.range(span) })
    }
}

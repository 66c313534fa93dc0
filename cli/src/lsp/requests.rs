//! Requests that are answered from what is known, without changing anything.

use std::{cell::RefCell, path::Path, sync::Arc};

use gen_lsp_types::{TextDocumentPositionParams, Uri};
use playproof_graph::{Name, Span, db::Database};

use super::{
    client::Client,
    context::Selection,
    documents::{Documents, Places},
    knowledge::{Knowledge, Need},
    text::Text,
};
use crate::sources::relative;

pub type Answer<T> = Result<T, Unanswered>;

pub enum Unanswered {
    Lacks(Need),
    Invalid(String),
    /// The request is sound, and is not carried out for this reason.
    Refused(String),
}

/// All that a handler may look at.
pub struct View<'a> {
    pub db: &'a Database,
    pub client: &'a Client,
    pub documents: &'a Documents,
    pub places: Places<'a>,
    pub selection: &'a Selection,
    pub knowledge: &'a Knowledge,
    /// The warning with which the last rename was refused. The same rename goes ahead if it is asked for again.
    pub rename_warning: &'a RefCell<Option<String>>,
}

/// The place that a request asks about.
pub struct Point {
    pub file: Name,
    pub text: Arc<Text>,
    pub offset: usize,
}

impl From<Need> for Unanswered {
    fn from(need: Need) -> Unanswered {
        Unanswered::Lacks(need)
    }
}

impl View<'_> {
    pub fn file(&self, uri: &Uri) -> Option<Name> {
        self.documents.file(self.db, uri)
    }

    /// Whether a file is Jinja throughout, judged by its name and its folders within the workspace.
    pub fn is_template(&self, file: Name) -> bool {
        let path = Path::new(file.as_str());
        let within = self.documents.folders.iter().find_map(|folder| path.strip_prefix(&folder.resolved).ok());
        path.extension().is_some_and(|extension| ["j2", "jinja", "jinja2"].iter().any(|known| extension == *known))
            || within.unwrap_or(path).iter().any(|name| name == "templates")
    }

    /// The file's name, within its project if it is in one, and the line from 1.
    pub fn file_and_line(&self, span: Span) -> (String, u32) {
        let projects = self.knowledge.latest_analyses().into_iter().flatten().map(|analysis| &analysis.workspace.cwd);
        let mut folders = projects.chain(self.documents.folders.iter().map(|folder| &folder.resolved));
        let name = folders.find(|folder| span.path().starts_with(folder)).map(|folder| relative(span.path(), folder));
        (name.unwrap_or_else(|| span.file.to_string()), self.places.range(span).start.line + 1)
    }

    pub fn point(&self, at: &TextDocumentPositionParams) -> Option<Point> {
        let file = self.file(&at.text_document.uri)?;
        let text = self.places.text(file);
        Some(Point { file, offset: text.offset(at.position), text })
    }
}

impl Point {
    /// A cursor just after the last character is still in the span.
    pub fn is_in(&self, span: Span) -> bool {
        span.file == self.file && (span.start as usize..=span.end as usize).contains(&self.offset)
    }
}

//! Requests that are answered from what is known, without changing anything.

use std::{path::Path, sync::Arc};

use gen_lsp_types::{TextDocumentPositionParams, Uri};
use playproof_graph::{Name, Span, db::Database};

use super::{
    client::Client,
    context::Selection,
    documents::{Documents, Places},
    knowledge::{Knowledge, Need},
    text::Text,
};

pub type Answer<T> = Result<T, Unanswered>;

pub enum Unanswered {
    Lacks(Need),
    Invalid(String),
}

/// All that a handler may look at.
pub struct View<'a> {
    pub db: &'a Database,
    pub client: &'a Client,
    pub documents: &'a Documents,
    pub places: Places<'a>,
    pub selection: &'a Selection,
    pub knowledge: &'a Knowledge,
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

//! YAML and JSON as Ansible reads them, with spans. It never knows what a document is for.

mod align;
mod build;
pub mod kv;
mod scalar;
mod tabs;
#[cfg(test)]
mod tests;

use std::{ops::Range, sync::Arc};

pub use build::{MAX_ALIASED_NODES, MAX_DEPTH, MAX_NODES};

use crate::{
    Data, Name, Problem, Span,
    lazy::{Lazy, LazyKind, Var, Vars, is_template},
    span::Offsets,
};

/// A value with aliases and merge keys resolved. An alias has the span of its anchor, as in Ansible's messages.
/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub kind: NodeKind,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    /// Null, a bool or a number.
    Scalar(Data),
    Text(Text),
    /// The envelope of a `!vault` scalar.
    Vault(Arc<str>),
    List(Arc<[Node]>),
    /// Keys are scalars, and distinct.
    Map(Arc<[(Node, Node)]>),
}

#[derive(Clone, Debug)]
pub struct Text {
    pub value: Arc<str>,
    /// Under `!unsafe`, so never a template.
    pub is_unsafe: bool,
    layout: Layout,
}

/// How a string stands in its node's span.
#[derive(Clone, Debug)]
enum Layout {
    Verbatim,
    /// Verbatim, after an opening quote.
    Quoted,
    /// See [`Offsets::anchors`].
    Anchors(Arc<[(u32, u32)]>),
}

/// Parses one document, as JSON if it is valid as such. An empty document is null.
pub fn parse(text: &str, file: Name) -> Result<Node, Problem> {
    parse_at(text, Span::whole(file, text))
}

/// Parses the text that stands in `whole`, which is hidden for a decrypted vault.
pub(crate) fn parse_at(text: &str, whole: Span) -> Result<Node, Problem> {
    build::document(text, whole, is_json(text)).map_err(|problem| conflict(text, whole).unwrap_or(problem))
}

/// The first marker of a merge conflict, which is then why the text does not parse.
fn conflict(text: &str, whole: Span) -> Option<Problem> {
    const OPENING: &str = "<<<<<<<";
    let mut lines = crate::span::line_starts(text);
    let start = lines.find(|&start| text[start..].starts_with(OPENING))?;
    lines.find(|&start| text[start..].starts_with(">>>>>>>"))?;
    let marker = Offsets::verbatim(whole).span(start, start + OPENING.len());
    Some(Problem::new(marker, "the file has the markers of a merge conflict").with_help("resolve the conflict"))
}

/// What the filter `from_yaml` returns.
pub fn parse_data(text: &str) -> Result<Data, Problem> {
    Ok(build::document(text, Span::default(), false)?.to_data())
}

impl Node {
    /// A string that stands in `span` exactly as it is.
    pub fn verbatim(span: Span, value: &str) -> Node {
        Node { span, kind: NodeKind::Text(Text { value: value.into(), is_unsafe: false, layout: Layout::Verbatim }) }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, NodeKind::Scalar(Data::None))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let NodeKind::Text(text) = &self.kind { Some(&text.value) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let NodeKind::List(items) = &self.kind { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&[(Node, Node)]> {
        if let NodeKind::Map(entries) = &self.kind { Some(entries) } else { None }
    }

    /// The items of a list, nothing for null, and otherwise the node itself.
    pub fn listed(&self) -> &[Node] {
        if self.is_null() { &[] } else { self.as_list().unwrap_or(std::slice::from_ref(self)) }
    }

    /// The value under a string key of a mapping.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    pub fn truthy(&self) -> bool {
        match &self.kind {
            NodeKind::Scalar(data) => data.truthy(),
            NodeKind::Text(text) => !text.value.is_empty(),
            NodeKind::Vault(_) => true,
            NodeKind::List(items) => !items.is_empty(),
            NodeKind::Map(entries) => !entries.is_empty(),
        }
    }

    /// What the node is, for a message.
    pub fn describe(&self) -> &'static str {
        match &self.kind {
            NodeKind::Scalar(Data::None) => "an empty value",
            NodeKind::Scalar(Data::Bool(_)) => "a boolean",
            NodeKind::Scalar(_) => "a number",
            NodeKind::Text(_) | NodeKind::Vault(_) => "a string",
            NodeKind::List(_) => "a list",
            NodeKind::Map(_) => "a mapping",
        }
    }

    /// Where each byte of a string is in the file.
    pub fn offsets(&self) -> Offsets {
        let anchors = match &self.kind {
            NodeKind::Text(Text { layout: Layout::Quoted, .. }) => vec![(0, self.span.start + 1)],
            NodeKind::Text(Text { layout: Layout::Anchors(anchors), .. }) => anchors.to_vec(),
            _ => Vec::new(),
        };
        Offsets { span: self.span, anchors }
    }

    /// Part of a string. Any other node is returned whole.
    pub fn slice(&self, range: Range<usize>) -> Node {
        let NodeKind::Text(text) = &self.kind else { return self.clone() };
        let offsets = self.offsets();
        let layout = align::anchors((0..).zip(range.clone().map(|at| offsets.span(at, at).start)));
        let span = offsets.span(range.start, range.end);
        Node { span, kind: NodeKind::Text(Text { value: text.value[range].into(), is_unsafe: text.is_unsafe, layout }) }
    }

    /// The value with templates left as text. A vault gives its envelope.
    pub fn to_data(&self) -> Data {
        match &self.kind {
            NodeKind::Scalar(data) => data.clone(),
            NodeKind::Text(Text { value, .. }) | NodeKind::Vault(value) => Data::Str(Arc::clone(value)),
            NodeKind::List(items) => Data::list(items.iter().map(Node::to_data)),
            NodeKind::Map(entries) => Data::dict(entries.iter().map(|(key, value)| (key.to_data(), value.to_data()))),
        }
    }

    pub fn to_lazy(&self) -> Lazy {
        let kind = match &self.kind {
            _ if self.is_constant() => LazyKind::Const(self.to_data()),
            NodeKind::Scalar(data) => LazyKind::Const(data.clone()),
            NodeKind::Text(text) => return Lazy::text(&text.value, self.offsets()),
            NodeKind::Vault(envelope) => LazyKind::Vault(Arc::clone(envelope)),
            NodeKind::List(items) => LazyKind::List(items.iter().map(Node::to_lazy).collect()),
            NodeKind::Map(entries) => {
                LazyKind::Map(entries.iter().map(|(key, value)| (key.to_lazy(), value.to_lazy())).collect())
            }
        };
        Lazy { span: self.span, kind }
    }

    /// The variables of a mapping, or of a list of mappings. Anything empty has none.
    pub fn to_vars(&self) -> Result<Vars, Problem> {
        let mut vars = Vars::default();
        for node in self.listed().iter().filter(|node| node.truthy()) {
            let Some(entries) = node.as_map() else {
                return Err(Problem::new(node.span, format!("variables must be a mapping, not {}", node.describe())));
            };
            vars.entries.extend(entries.iter().filter_map(|(key, value)| variable(key, value)));
        }
        Ok(vars)
    }

    fn is_constant(&self) -> bool {
        match &self.kind {
            NodeKind::Scalar(_) => true,
            NodeKind::Text(text) => text.is_unsafe || !is_template(&text.value),
            NodeKind::Vault(_) => false,
            NodeKind::List(items) => items.iter().all(Node::is_constant),
            NodeKind::Map(entries) => entries.iter().all(|(key, value)| key.is_constant() && value.is_constant()),
        }
    }
}

/// The variable that an entry of a mapping defines. A key that is not a string defines none that can be read.
pub(crate) fn variable(key: &Node, value: &Node) -> Option<(Name, Var)> {
    Some((Name::from(key.as_str()?), Var { span: key.span, value: value.to_lazy(), secret: key.span.is_hidden() }))
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

//! Values as they are written, before templating. They are parsed here, and never evaluated.

use std::sync::{Arc, OnceLock};

use crate::{
    Data, NameMap, Span,
    jinja::{self, ast::Template},
    span::Offsets,
};

/// A YAML value that may hold templates. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Lazy {
    pub span: Span,
    pub kind: LazyKind,
}

#[derive(Clone, Debug)]
pub enum LazyKind {
    /// A value with no template anywhere inside it. `!unsafe` text is constant too.
    Const(Data),
    Template(Arc<Snippet>),
    List(Arc<[Lazy]>),
    Map(Arc<[(Lazy, Lazy)]>),
    /// The envelope of a `!vault` scalar.
    Vault(Arc<str>),
}

impl Lazy {
    pub fn constant(span: Span, data: Data) -> Lazy {
        Lazy { span, kind: LazyKind::Const(data) }
    }

    /// A string, which is a template if it holds a Jinja delimiter.
    pub fn text(text: &str, offsets: Offsets) -> Lazy {
        if is_template(text) {
            Lazy { span: offsets.span, kind: LazyKind::Template(Arc::new(Snippet::new(text, offsets))) }
        } else {
            Lazy::constant(offsets.span, text.into())
        }
    }

    pub fn as_const(&self) -> Option<&Data> {
        if let LazyKind::Const(data) = &self.kind { Some(data) } else { None }
    }

    /// The text of a string as written, template or not.
    pub fn as_written(&self) -> Option<&str> {
        match &self.kind {
            LazyKind::Const(data) => data.as_str(),
            LazyKind::Template(snippet) => Some(&snippet.text),
            _ => None,
        }
    }
}

pub fn is_template(text: &str) -> bool {
    memchr::memchr_iter(b'{', text.as_bytes()).any(|at| matches!(text.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#')))
}

/// Jinja text in a scalar. It is parsed when first needed, since a run reads few of a project's variables.
#[derive(Debug)]
pub struct Snippet {
    pub text: Arc<str>,
    pub offsets: Offsets,
    template: OnceLock<Template>,
    expression: OnceLock<Box<Template>>,
}

impl Snippet {
    pub fn new(text: &str, offsets: Offsets) -> Snippet {
        Snippet { text: text.into(), offsets, template: OnceLock::new(), expression: OnceLock::new() }
    }

    pub fn span(&self) -> Span {
        self.offsets.span
    }

    /// The part of the text that stands at `span` in its file.
    pub fn part_at(&self, span: Span) -> Option<&str> {
        let place = |at: usize| self.offsets.span(at, at + 1).start;
        let mut inside = self.text.char_indices().filter(|(at, _)| (span.start..span.end).contains(&place(*at)));
        let first = inside.next().filter(|_| span.file == self.span().file)?;
        let (last, letter) = inside.next_back().unwrap_or(first);
        Some(&self.text[first.0..last + letter.len_utf8()])
    }

    pub fn template(&self) -> &Template {
        self.template.get_or_init(|| jinja::parse_template(&self.text, &self.offsets))
    }

    /// The text as a bare expression, as in `when`.
    pub fn expression(&self) -> &Template {
        self.expression.get_or_init(|| Box::new(jinja::parse_expression(&self.text, &self.offsets)))
    }
}

/// One variable's definition.
#[derive(Clone, Debug)]
pub struct Var {
    /// Where the name is written.
    pub span: Span,
    pub value: Lazy,
    /// Decrypted from a vault, or given with `-e`: the value is never to be shown.
    pub secret: bool,
}

/// A mapping of variables: a vars file, or a `vars:` keyword.
#[derive(Clone, Debug, Default)]
pub struct Vars {
    pub entries: NameMap<Var>,
    /// Vault files that belong here but could not be decrypted, so that more names may be defined.
    pub locked: Vec<Span>,
}

//! The parser's state: a cursor over one tag's tokens, the errors so far, and the limit on depth.

use std::borrow::Cow;

use super::{
    ast::{Expr, ExprKind, Feature, Stmt, SyntaxError, Template},
    context::Context,
    lexer::{Lexer, Piece},
    syntax::Syntax,
    token::{Kind, Token},
};
use crate::{Name, Problem, Span, Version, span::Offsets};

/// The greatest height of a template's tree, counting blocks, brackets and the links of chains such as `a | f | g`.
/// Jinja2 gives up at about this height too, since Python does.
pub const MAX_DEPTH: usize = 200;

/// Parsing stops after this many errors, which also bounds the cost of recovering from them.
const MAX_ERRORS: usize = 50;

pub(super) struct Parser<'a> {
    pub text: &'a str,
    pub output: Template,
    pub context: Context,
    /// Whether backslashes in the current tag's strings stand for themselves.
    pub plain_backslashes: bool,
    plain_backslashes_in_output: bool,
    offsets: &'a Offsets,
    lexer: Lexer<'a>,
    cursor: usize,
    /// The end of the last token taken.
    taken: usize,
    /// The current tag already has its error.
    failed: bool,
    stopped: bool,
    /// How far below the root the node being parsed is.
    depth: usize,
    /// The depth of the deepest leaf of the chain being parsed. Each new link pushes it down.
    deepest: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, start: usize, offsets: &'a Offsets, syntax: &'a Syntax) -> Self {
        Parser {
            text,
            output: Template::default(),
            context: Context::default(),
            plain_backslashes: false,
            plain_backslashes_in_output: false,
            offsets,
            lexer: Lexer::new(text, start, syntax),
            cursor: 0,
            taken: start,
            failed: false,
            stopped: false,
            depth: 0,
            deepest: 0,
        }
    }

    pub fn template(mut self, plain_backslashes_in_output: bool) -> Template {
        self.plain_backslashes_in_output = plain_backslashes_in_output;
        self.output.body = self.statements();
        super::scoping::declare_unset(&mut self.output.body);
        for (range, since, what) in std::mem::take(&mut self.lexer.features) {
            self.feature(self.span(range.start, range.end), since, what, None);
        }
        self.output
    }

    pub fn bare_expression(mut self) -> Template {
        self.lexer.bare();
        self.begin_piece();
        let expr = self.tuple(Self::expression);
        self.end_tag();
        self.output.body = vec![Stmt::Output(expr)];
        self.output
    }

    pub fn next_piece(&mut self) -> Piece {
        let piece = if self.stopped { Piece::End } else { self.lexer.next_piece() };
        self.plain_backslashes = self.plain_backslashes_in_output && matches!(piece, Piece::Output);
        self.begin_piece();
        if matches!(piece, Piece::End) {
            // Blocks left open must not read the last tag again.
            self.cursor = self.lexer.tokens.len().saturating_sub(1);
        }
        piece
    }

    fn begin_piece(&mut self) {
        self.cursor = 0;
        self.failed = self.lexer.error.is_some();
        if let Some((range, message)) = self.lexer.error.take() {
            self.report(self.span(range.start, range.end), message);
        }
    }

    pub fn end_tag(&mut self) {
        if !self.at_end() {
            self.unexpected("an operator or the end of the expression");
        }
    }

    pub fn token(&self) -> Token {
        self.lexer.tokens[self.cursor]
    }

    /// The text of the current token. That of a string includes its quotes, so it never looks like a keyword.
    pub fn word(&self) -> &'a str {
        self.word_ahead(0)
    }

    pub fn word_ahead(&self, distance: usize) -> &'a str {
        match self.lexer.tokens.get(self.cursor + distance) {
            Some(token) if token.kind != Kind::End => &self.text[token.start..token.end],
            _ => "",
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    pub fn at_end(&self) -> bool {
        self.token().kind == Kind::End
    }

    pub fn take(&mut self) -> Span {
        let token = self.token();
        self.skip();
        self.span(token.start, token.end)
    }

    pub fn skip(&mut self) {
        if !self.at_end() {
            self.taken = self.token().end;
            self.cursor += 1;
        }
    }

    pub fn eat(&mut self, word: &str) -> bool {
        let found = self.word() == word;
        if found {
            self.skip();
        }
        found
    }

    /// Takes two words that only count together, such as `not in`.
    pub fn eat_pair(&mut self, first: &str, second: &str) -> bool {
        self.word() == first && self.word_ahead(1) == second && self.eat(first) && self.eat(second)
    }

    pub fn expect(&mut self, word: &str) {
        if !self.eat(word) {
            self.unexpected(&format!("`{word}`"));
        }
    }

    /// Takes a name. It is empty after an error.
    pub fn name(&mut self, expected: &str) -> &'a str {
        if self.token().kind != Kind::Name {
            self.unexpected(expected);
        }
        let word = self.word();
        self.skip();
        word
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        self.offsets.span(start, end)
    }

    /// From `start` to the end of the last token taken.
    pub fn since(&self, start: usize) -> Span {
        self.span(start, self.taken)
    }

    pub fn node(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { span: self.since(start), kind }
    }

    pub fn feature(&mut self, span: Span, since: Version, what: &'static str, name: Option<Name>) {
        self.output.features.push(Feature { span, since, what, name });
    }

    /// Literals are described rather than quoted, since they may be secrets.
    pub fn unexpected(&mut self, expected: &str) {
        let found: Cow<str> = match self.token().kind {
            Kind::Str => "a string".into(),
            Kind::Int | Kind::Float => "a number".into(),
            Kind::End => "nothing more".into(),
            Kind::Name | Kind::Operator => format!("`{}`", self.word()).into(),
        };
        self.fail(format!("expected {expected}, found {found}"));
    }

    /// Reports an error at the current token, unless the tag has one, and gives up on the rest of the tag.
    pub fn fail(&mut self, message: impl Into<String>) {
        let token = self.token();
        self.refuse(self.span(token.start, token.end), message);
        self.cursor = self.lexer.tokens.len() - 1;
    }

    /// Reports an error, unless the tag has one, and reads on.
    pub fn refuse(&mut self, span: Span, message: impl Into<String>) {
        if !std::mem::replace(&mut self.failed, true) {
            self.report(span, message);
        }
    }

    pub fn report(&mut self, span: Span, message: impl Into<String>) {
        self.add_error(Problem::new(span, message).into());
    }

    pub fn add_error(&mut self, error: SyntaxError) {
        if !self.stopped {
            self.output.errors.push(if error.span.is_hidden() { error.redacted() } else { error });
            self.stopped = self.output.errors.len() == MAX_ERRORS;
        }
    }

    /// Parses something one level down. `None` if that is too deep.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth == MAX_DEPTH {
            self.too_deep();
            return None;
        }
        self.depth += 1;
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let parsed = parse(self);
        self.deepest = self.deepest.max(outer);
        self.depth -= 1;
        Some(parsed)
    }

    /// Accounts for a new node above all that the innermost [`Parser::nested`] has parsed so far.
    pub fn link(&mut self) {
        self.deepest += 1;
        if self.deepest > MAX_DEPTH {
            self.too_deep();
        }
    }

    fn too_deep(&mut self) {
        self.fail(format!("this is nested or chained more than {MAX_DEPTH} deep"));
        self.stopped = true;
    }
}

/// Jinja2 reads every kind of line break as `\n`.
pub(super) fn normalize_line_breaks(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

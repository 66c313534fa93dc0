//! The Jinja grammar, as Ansible configures it. It never evaluates, and never reads a file.
//!
//! The `lexer` cuts the text into literal text and tags, and `token` cuts each tag into tokens. `statement` and
//! `expression` descend over one tag's tokens at a time, with the shared state of `parser`.
//!
//! Parsing never fails. The first error in a tag moves the cursor to the tag's end, so every rule in progress returns
//! what it has, and the next tag starts afresh: `{% if a | %}{{ b }}` gives one error, and still shows `a` and `b`.

pub mod ast;
mod context;
mod expression;
mod lexer;
mod parser;
mod scoping;
mod statement;
mod syntax;
#[cfg(test)]
mod tests;
mod token;
pub mod walk;

pub use parser::MAX_DEPTH;
pub use syntax::Syntax;

use crate::span::Offsets;
use ast::Template;
use parser::Parser;
use syntax::Header;

/// Parses a templated YAML scalar. In a string inside `{{ }}`, Ansible makes a backslash stand for itself.
pub fn parse_template(text: &str, offsets: &Offsets) -> Template {
    parse(text, offsets, Syntax::default(), true)
}

/// Parses a bare expression, such as a `when`. Without errors, the body is one [`ast::Stmt::Output`].
/// Backslashes are escapes here, as they are inside `{% if %}`.
pub fn parse_expression(text: &str, offsets: &Offsets) -> Template {
    Parser::new(text, 0, offsets, &Syntax::default()).bare_expression()
}

/// Parses a bare expression that Ansible puts inside `{{ }}`, where backslashes are plain.
pub fn parse_output(text: &str, offsets: &Offsets) -> Template {
    let syntax = Syntax::default();
    let mut parser = Parser::new(text, 0, offsets, &syntax);
    parser.plain_backslashes = true;
    parser.bare_expression()
}

/// Parses a template file, honouring a `#jinja2:` header.
pub fn parse_file(text: &str, offsets: &Offsets) -> Template {
    parse_file_with(text, offsets, Syntax::default())
}

/// Parses a template file for a task that gives options such as `variable_start_string`.
pub fn parse_file_with(text: &str, offsets: &Offsets, syntax: Syntax) -> Template {
    parse(text, offsets, syntax, false)
}

/// Parses a template file in which Ansible sees no header, such as one that starts with a byte order mark.
pub(crate) fn parse_file_without_header(text: &str, offsets: &Offsets, syntax: &Syntax) -> Template {
    Parser::new(text, 0, offsets, syntax).template(false)
}

fn parse(text: &str, offsets: &Offsets, mut syntax: Syntax, plain_backslashes: bool) -> Template {
    let Header { end: start, problem, loose, loose_flags } = syntax.read_header(text, offsets);
    let mut template = Parser::new(text, start, offsets, &syntax).template(plain_backslashes);
    template.errors.splice(..0, problem.map(Into::into));
    (template.loose_header, template.loose_flags) = (loose, loose_flags);
    template
}

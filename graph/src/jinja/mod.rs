//! The Jinja grammar, as Ansible configures it.

pub mod ast;
pub mod walk;

use crate::span::Offsets;
use ast::Template;

/// Parses a templated YAML scalar.
pub fn parse_template(_text: &str, _offsets: &Offsets) -> Template {
    todo!()
}

/// Parses a bare expression, such as a `when`. Without errors, the body is one [`ast::Stmt::Output`].
pub fn parse_expression(_text: &str, _offsets: &Offsets) -> Template {
    todo!()
}

/// Parses a template file, honouring a `#jinja2:` header.
pub fn parse_file(_text: &str, _offsets: &Offsets) -> Template {
    todo!()
}

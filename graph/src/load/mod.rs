//! Parsing and lowering, as one query per file. A file that cannot be read gives an empty result and a problem.

mod vars;

use std::{path::Path, sync::Arc};

pub use vars::{extra_vars, vars, vars_files};

use crate::{
    Problem, Span,
    db::{Db, File},
    fs,
    jinja::{self, ast::Template},
    span::Offsets,
    yaml::{self, Node},
};

pub fn template(db: &dyn Db, path: &Path) -> Arc<Template> {
    parse_template(db, fs::file(db, path))
}

#[salsa::tracked(returns(clone), no_eq)]
fn parse_template(db: &dyn Db, file: File) -> Arc<Template> {
    Arc::new(match &file.contents(db).text {
        Ok(text) => {
            jinja::parse_file(text, &Offsets::verbatim(Span { file: file.path(db), start: 0, end: text.len() as u32 }))
        }
        Err(problem) => Template { errors: vec![problem.clone()], ..Template::default() },
    })
}

fn document(db: &dyn Db, file: File) -> Result<Node, Problem> {
    yaml::parse(file.contents(db).text.as_ref().map_err(Problem::clone)?, file.path(db))
}

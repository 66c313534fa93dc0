//! Parsing and lowering, as one query per file. A file that cannot be read gives an empty result and a problem.

mod prefetch;
mod role;
#[cfg(test)]
mod tests;
mod vars;

use std::{path::Path, sync::Arc};

pub use prefetch::prefetch;
pub use role::role;
pub use vars::{extra_vars, vars, vars_files};

use crate::{
    Problem, Span,
    db::{Db, File},
    fs,
    jinja::{self, Syntax, ast::Template},
    playbook::{self, Playbook, TaskFile},
    span::Offsets,
    vault,
    yaml::{self, Node},
};

pub fn playbook(db: &dyn Db, path: &Path) -> Arc<Playbook> {
    lower_playbook(db, fs::file(db, path))
}

/// A file of tasks or of handlers.
pub fn tasks(db: &dyn Db, path: &Path) -> Arc<TaskFile> {
    lower_tasks(db, fs::file(db, path))
}

pub fn template(db: &dyn Db, path: &Path) -> Arc<Template> {
    parse_template(db, fs::file(db, path))
}

/// A template for a task that sets its own delimiters. That is rare, so the result is not kept.
pub fn template_with(db: &dyn Db, path: &Path, syntax: &Syntax) -> Arc<Template> {
    parse_with(db, fs::file(db, path), syntax.clone())
}

#[salsa::tracked(returns(clone), no_eq)]
fn lower_playbook(db: &dyn Db, file: File) -> Arc<Playbook> {
    let mut problems = Vec::new();
    let entries = match document(db, file) {
        Ok(node) => playbook::play::entries(&node, &mut problems),
        Err(problem) => return Arc::new(Playbook { entries: Vec::new(), problems: vec![problem] }),
    };
    Arc::new(Playbook { entries, problems })
}

#[salsa::tracked(returns(clone), no_eq)]
fn lower_tasks(db: &dyn Db, file: File) -> Arc<TaskFile> {
    let mut problems = Vec::new();
    let steps = match document(db, file) {
        Ok(node) => playbook::task::steps(&node, &mut problems),
        Err(problem) => return Arc::new(TaskFile { steps: Vec::new(), problems: vec![problem] }),
    };
    Arc::new(TaskFile { steps, problems })
}

#[salsa::tracked(returns(clone), no_eq)]
fn parse_template(db: &dyn Db, file: File) -> Arc<Template> {
    parse_with(db, file, Syntax::default())
}

fn parse_with(db: &dyn Db, file: File, syntax: Syntax) -> Arc<Template> {
    Arc::new(match &file.contents(db).text {
        Ok(text) => {
            let whole = Span { file: file.path(db), start: 0, end: text.len() as u32 };
            jinja::parse_file_with(text, &Offsets::verbatim(whole), syntax)
        }
        Err(problem) => Template { errors: vec![problem.clone()], ..Template::default() },
    })
}

fn document(db: &dyn Db, file: File) -> Result<Node, Problem> {
    let text = file.contents(db).text.as_ref().map_err(Problem::clone)?;
    if vault::is_vault(text) {
        let start = Span { file: file.path(db), start: 0, end: 0 };
        return Err(Problem::new(start, "this file is a vault, and playproof decrypts only files of variables"));
    }
    yaml::parse(text, file.path(db))
}

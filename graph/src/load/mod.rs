//! Parsing and lowering, as one query per file. A file that cannot be read gives an empty result and a problem.
//! It never follows an include.

mod contents;
mod role;
#[cfg(test)]
mod tests;
mod vars;

use std::{path::Path, sync::Arc};

pub use role::role;
pub(crate) use vars::find_files;
pub use vars::{extra_vars, vars, vars_files};

use crate::{
    Problem, Refusal, Unread,
    db::{Db, File},
    fs,
    jinja::{self, Syntax, ast::Template},
    playbook::{self, Playbook, TaskFile},
    span::Offsets,
    yaml::Node,
};
use contents::{Passwords, passwords_for};
pub(crate) use contents::{Plain, malformed};

/// Loads files, and decrypts those that are vaults. Spans in decrypted text are [hidden](crate::Span::is_hidden).
#[derive(Clone, Copy)]
pub struct Loader<'a> {
    pub db: &'a dyn Db,
    pub passwords: &'a [Vec<u8>],
}

impl Loader<'_> {
    pub fn playbook(self, path: &Path) -> Arc<Playbook> {
        let (file, passwords) = self.file(path);
        lower_playbook(self.db, file, passwords)
    }

    /// A file of tasks or of handlers.
    pub fn tasks(self, path: &Path) -> Arc<TaskFile> {
        let (file, passwords) = self.file(path);
        lower_tasks(self.db, file, passwords)
    }

    /// A template that a module or a lookup renders. `syntax` is that of a task that sets its own delimiters, which is
    /// rare, so that the result is not kept.
    pub fn template(self, path: &Path, syntax: Option<&Syntax>) -> Arc<Template> {
        let (file, passwords) = self.file(path);
        match syntax {
            Some(syntax) => parse_with(self.db, file, &passwords, syntax),
            None => parse_template(self.db, file, passwords),
        }
    }

    /// A template that another includes, imports or extends. Jinja reads it, and takes only UTF-8 and decrypts nothing.
    pub fn included_template(self, path: &Path, syntax: Option<&Syntax>) -> Arc<Template> {
        let (file, _) = self.file(path);
        match file.source(self.db).map(|source| source.require_utf8(file.path(self.db))) {
            Ok(Err(problem)) => unread_template((Unread::Malformed, problem)),
            _ if crate::vault::is_vault(file.text(self.db)) => Arc::new(Template {
                body: vec![jinja::ast::Stmt::Text(file.text(self.db).into())],
                ..Template::default()
            }),
            _ => self.template(path, syntax),
        }
    }

    fn file(self, path: &Path) -> (File, Passwords) {
        let file = fs::file(self.db, path);
        (file, passwords_for(self.db, file, self.passwords))
    }
}

/// [`Loader::playbook`] without passwords.
pub fn playbook(db: &dyn Db, path: &Path) -> Arc<Playbook> {
    Loader { db, passwords: &[] }.playbook(path)
}

/// [`Loader::tasks`] without passwords.
pub fn tasks(db: &dyn Db, path: &Path) -> Arc<TaskFile> {
    Loader { db, passwords: &[] }.tasks(path)
}

/// [`Loader::template`] without passwords.
pub fn template(db: &dyn Db, path: &Path) -> Arc<Template> {
    Loader { db, passwords: &[] }.template(path, None)
}

#[salsa::tracked(returns(clone), no_eq)]
fn lower_playbook(db: &dyn Db, file: File, passwords: Passwords) -> Arc<Playbook> {
    let (entries, problems, unread) = lower(contents::document(db, file, &passwords), playbook::play::entries);
    Arc::new(Playbook { entries, problems, unread })
}

#[salsa::tracked(returns(clone), no_eq)]
fn lower_tasks(db: &dyn Db, file: File, passwords: Passwords) -> Arc<TaskFile> {
    let (steps, problems, unread) = lower(contents::document(db, file, &passwords), playbook::task::steps);
    Arc::new(TaskFile { steps, problems, unread })
}

fn lower<T>(
    document: Result<Node, Refusal>,
    items: fn(&Node, &mut Vec<Problem>) -> Vec<T>,
) -> (Vec<T>, Vec<Problem>, Option<Unread>) {
    let mut problems = Vec::new();
    match document {
        Ok(node) => (items(&node, &mut problems), problems.into_iter().map(contents::redacted).collect(), None),
        Err((unread, problem)) => (Vec::new(), vec![problem], Some(unread)),
    }
}

#[salsa::tracked(returns(clone), no_eq)]
fn parse_template(db: &dyn Db, file: File, passwords: Passwords) -> Arc<Template> {
    parse_with(db, file, &passwords, &Syntax::default())
}

fn parse_with(db: &dyn Db, file: File, passwords: &[Vec<u8>], syntax: &Syntax) -> Arc<Template> {
    let parsed = file.source(db).and_then(|source| {
        let Plain { text, whole } = Plain::of(source, file.path(db), passwords)?;
        Ok(if source.has_bom {
            jinja::parse_file_without_header(&text, &Offsets::verbatim(whole), syntax)
        } else {
            jinja::parse_file_with(&text, &Offsets::verbatim(whole), syntax.clone())
        })
    });
    parsed.map_or_else(unread_template, Arc::new)
}

fn unread_template((unread, problem): Refusal) -> Arc<Template> {
    Arc::new(Template { errors: vec![problem.into()], unread: Some(unread), ..Template::default() })
}

//! A role's files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::vars::find_files;
use crate::{
    Name, Problem,
    db::{Db, File},
    fs::{self, Kind},
    playbook::{self, FromFiles, Role, RoleLocation},
    yaml::Node,
};

pub fn role(db: &dyn Db, location: &RoleLocation, from: &FromFiles, passwords: &[Vec<u8>]) -> Arc<Role> {
    assemble_role(db, fs::name_of(&location.path), from.clone(), passwords.to_vec())
}

#[salsa::tracked(returns(clone), no_eq)]
fn assemble_role(db: &dyn Db, path: Name, from: FromFiles, passwords: Vec<Vec<u8>>) -> Arc<Role> {
    let path = Path::new(path.as_str());
    let mut missing = None;
    let mut find = |folder: &str, name: Option<Name>| {
        let found = files(db, &path.join(folder), name.as_deref(), matches!(folder, "vars" | "defaults"));
        if let Some(name) = name.filter(|_| found.is_empty() && fs::kind(db, &path.join(folder)) == Kind::Dir) {
            missing.get_or_insert(format!("{folder}/{name}"));
        }
        found
    };
    let mut problems = Vec::new();
    let mut vars = |files: Vec<PathBuf>| {
        let files = files.iter().map(|file| super::vars(db, file, &passwords));
        files.inspect(|file| problems.extend_from_slice(&file.problems)).map(|file| Arc::clone(&file.vars)).collect()
    };
    let tasks = |mut files: Vec<PathBuf>| files.pop().map(|file| (file.clone(), super::tasks(db, &file)));
    let mut role = Role {
        vars: vars(find("vars", from.vars)),
        defaults: vars(find("defaults", from.defaults)),
        tasks: tasks(find("tasks", from.tasks)),
        handlers: tasks(find("handlers", from.handlers)),
        missing,
        problems,
        ..Role::default()
    };

    // `argument_specs` may be in either file, and its own file wins.
    for name in [None, Some("argument_specs")] {
        let Some(file) = files(db, &path.join("meta"), name, false).pop() else { continue };
        match parse_meta(db, fs::file(db, &file)) {
            Ok(document) => {
                if name.is_none() {
                    playbook::role::add_meta(&mut role, document);
                }
                role.options = playbook::role::options(document, from.tasks.as_deref().unwrap_or("main"));
            }
            Err(problem) => role.problems.push(problem.clone()),
        }
    }
    Arc::new(role)
}

/// A name that was asked for is tried as it is first; `main` is tried bare only last.
fn files(db: &dyn Db, folder: &Path, name: Option<&str>, allow_dir: bool) -> Vec<PathBuf> {
    match name {
        Some(name) => find_files(db, folder, name, &["", ".yml", ".yaml", ".json"], allow_dir),
        None => find_files(db, folder, "main", &[".yml", ".yaml", ".json", ""], allow_dir),
    }
}

#[salsa::tracked(no_eq)]
fn parse_meta(db: &dyn Db, file: File) -> Result<Node, Problem> {
    super::document(db, file)
}

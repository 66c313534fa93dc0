//! A role's files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Loader,
    contents::{self, Passwords, passwords_for},
    vars::find_files,
};
use crate::{
    Name, Refusal,
    db::{Db, File},
    fs::{self, Kind},
    playbook::{self, FromFiles, Role, RoleLocation},
    vault::VaultError,
    yaml::Node,
};

pub fn role(db: &dyn Db, location: &RoleLocation, from: &FromFiles, passwords: &[Vec<u8>]) -> Arc<Role> {
    assemble_role(db, crate::path::name_of(&location.path), from.clone(), passwords.to_vec())
}

#[salsa::tracked(returns(clone), no_eq)]
fn assemble_role(db: &dyn Db, path: Name, from: FromFiles, passwords: Passwords) -> Arc<Role> {
    let path = Path::new(path.as_str());
    if let Some(closed) = [path, &path.join("templates")].into_iter().find(|folder| fs::is_closed(db, folder))
        && let Err(refusal) = fs::file(db, closed).source(db)
    {
        return Arc::new(Role { problems: vec![refusal.1.clone()], unread: vec![refusal], ..Role::default() });
    }
    let mut missing = None;
    let mut find = |folder: &str, name: Option<Name>| {
        let found = files(db, &path.join(folder), name.as_deref(), matches!(folder, "vars" | "defaults"));
        if let Some(name) = name
            && found.is_empty()
            && fs::kind(db, &path.join(folder)) == Kind::Dir
        {
            missing.get_or_insert(format!("{folder}/{name}"));
        }
        found
    };
    let mut unread = Vec::new();
    let mut vars = |files: Vec<PathBuf>| {
        let load = |path: &PathBuf| {
            let file = super::vars(db, path, &passwords);
            unread.extend(file.unread.zip(file.problems.first().cloned()));
            unread.extend(file.vars.locked.iter().map(|&span| VaultError::Locked.at(span)));
            Arc::clone(&file.vars)
        };
        files.iter().map(load).collect()
    };
    let loader = Loader { db, passwords: &passwords };
    let tasks = |mut files: Vec<PathBuf>| files.pop().map(|file| (file.clone(), loader.tasks(&file)));
    let mut role = Role {
        vars: vars(find("vars", from.vars)),
        defaults: vars(find("defaults", from.defaults)),
        tasks: tasks(find("tasks", from.tasks)),
        handlers: tasks(find("handlers", from.handlers)),
        missing,
        unread,
        ..Role::default()
    };

    // `argument_specs` may be in either file, and its own file wins.
    for name in [None, Some("argument_specs")] {
        let Some(file) = files(db, &path.join("meta"), name, false).pop() else { continue };
        let file = fs::file(db, &file);
        match parse_meta(db, file, passwords_for(db, file, &passwords)) {
            Ok(document) => {
                if name.is_none() {
                    playbook::role::add_meta(&mut role, document);
                }
                role.options = playbook::role::options(document, from.tasks.as_deref().unwrap_or("main"));
            }
            Err(refusal) if role.unread.contains(refusal) => {}
            Err(refusal) => role.unread.push(refusal.clone()),
        }
    }
    let faults = role.unread.iter().filter(|(unread, _)| unread.is_fault()).map(|(_, problem)| problem.clone());
    role.problems = faults.chain(role.problems.into_iter().map(contents::redacted)).collect();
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
fn parse_meta(db: &dyn Db, file: File, passwords: Passwords) -> Result<Node, Refusal> {
    contents::document(db, file, &passwords)
}

//! Files of variables, and `-e`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::contents::{self, Passwords, malformed, passwords_for};
use crate::{
    Name, Problem, Refusal, Span, Unread,
    db::{Db, File},
    fs::{self, Kind},
    lazy::Vars,
    playbook::VarsFile,
    yaml::{self, Node, NodeKind, kv},
};

/// The variables of a YAML or JSON file. A vault that none of the passwords opens is listed in [`Vars::locked`].
pub fn vars(db: &dyn Db, path: &Path, passwords: &[Vec<u8>]) -> Arc<VarsFile> {
    let file = fs::file(db, path);
    lower_vars(db, file, passwords_for(db, file, passwords))
}

/// The files that hold the variables of `name` in `dir`: the first of `name`, `name.yml`, `name.yaml` and `name.json`
/// that exists, or all such files below it if it is a folder.
pub fn vars_files(db: &dyn Db, dir: &Path, name: &str) -> Vec<PathBuf> {
    find_files(db, dir, name, &["", ".yml", ".yaml", ".json"], true)
}

/// One `-e` argument. Its variables are secret, and no problem quotes it.
pub fn extra_vars(db: &dyn Db, cwd: &Path, argument: &str, passwords: &[Vec<u8>]) -> Arc<VarsFile> {
    let whole = Span { file: Name::default(), start: 0, end: argument.len() as u32 };
    let file = if let Some(name) = argument.strip_prefix('@') {
        let path = cwd.join(name);
        if let Err((unread, problem)) = fs::file(db, &path).source(db) {
            return finish(Err((unread, Problem::new(whole, format!("-e @{name}: {}", problem.message)))));
        }
        vars(db, &path, passwords)
    } else if argument.starts_with(['/', '.']) {
        let problem = Problem::new(whole, "an -e argument starts like a path");
        return finish(Err(malformed(problem.with_help("write a file of variables as `-e @FILE`"))));
    } else if argument.starts_with(['{', '[']) {
        finish(yaml::parse(argument, whole.file).and_then(|node| node.to_vars()).map_err(malformed))
    } else {
        let pairs = kv::parse(&Node::verbatim(whole, argument), false);
        let mapping = pairs.map(|pairs| Node { span: whole, kind: NodeKind::Map(pairs.into()) });
        finish(mapping.and_then(|node| node.to_vars()).map_err(malformed))
    };
    match (file.unread, &file.problems[..]) {
        (None, _) => finish(Ok(secret(Vars::clone(&file.vars)))),
        (Some(Unread::Malformed), [problem]) => {
            let message = "an -e argument is not `key=value` pairs or a valid mapping";
            finish(Err(malformed(Problem::new(problem.span, message))))
        }
        (Some(_), _) => file,
    }
}

/// Ansible's `find_vars_files`. A folder that cannot be read stands for its files, so that loading it gives the cause.
pub(crate) fn find_files(db: &dyn Db, dir: &Path, name: &str, extensions: &[&str], allow_dir: bool) -> Vec<PathBuf> {
    let keep = |name: &str, kind| {
        let extension = name.rfind('.').map_or("", |dot| &name[dot..]);
        let fits = extension.is_empty() || (kind == Kind::File && extensions.contains(&extension));
        fits && !name.starts_with('.') && !name.ends_with('~')
    };
    for extension in extensions {
        let path = crate::path::join(dir, [name, extension].concat());
        match fs::kind(db, &path) {
            Kind::Dir if allow_dir => return fs::walk(db, &path, &keep),
            Kind::File | Kind::Other => return vec![path],
            Kind::Dir | Kind::Missing => {}
        }
    }
    if fs::is_closed(db, dir) { vec![dir.to_path_buf()] } else { Vec::new() }
}

#[salsa::tracked(returns(clone), no_eq)]
fn lower_vars(db: &dyn Db, file: File, passwords: Passwords) -> Arc<VarsFile> {
    finish(contents::document(db, file, &passwords).and_then(|node| node.to_vars().map_err(malformed)))
}

fn secret(mut vars: Vars) -> Vars {
    vars.entries.values_mut().for_each(|var| var.secret = true);
    vars
}

fn finish(vars: Result<Vars, Refusal>) -> Arc<VarsFile> {
    let (vars, problems, unread) = match vars {
        Ok(vars) => (vars, Vec::new(), None),
        Err((Unread::Locked, problem)) => {
            (Vars { locked: vec![problem.span], ..Vars::default() }, Vec::new(), Some(Unread::Locked))
        }
        Err((unread, problem)) => (Vars::default(), vec![problem], Some(unread)),
    };
    Arc::new(VarsFile { vars: Arc::new(vars), problems, unread })
}

//! Files of variables, and `-e`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Name, Problem, Span,
    db::{Db, File},
    fs::{self, Kind},
    lazy::Vars,
    playbook::VarsFile,
    vault,
    yaml::{self, Node, NodeKind, kv},
};

/// The variables of a YAML or JSON file. A vault that none of the passwords opens is listed in [`Vars::locked`].
pub fn vars(db: &dyn Db, path: &Path, passwords: &[Vec<u8>]) -> Arc<VarsFile> {
    let file = fs::file(db, path);
    if file.contents(db).text.as_deref().is_ok_and(vault::is_vault) {
        decrypt_vars(db, file, passwords.to_vec())
    } else {
        lower_vars(db, file)
    }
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
        if let Err(problem) = fs::text(db, &path) {
            return finish(Err(Problem::new(whole, format!("-e @{name}: {}", problem.message))));
        }
        vars(db, &path, passwords)
    } else if argument.starts_with(['/', '.']) {
        let help = Some("write a file of variables as `-e @FILE`".to_owned());
        return finish(Err(Problem { span: whole, message: "an -e argument starts like a path".to_owned(), help }));
    } else if argument.starts_with(['{', '[']) {
        finish(yaml::parse(argument, whole.file).and_then(|node| node.to_vars()))
    } else {
        let pairs = kv::parse(&Node::verbatim(whole, argument), false);
        finish(pairs.and_then(|pairs| Node { span: whole, kind: NodeKind::Map(pairs.into()) }.to_vars()))
    };
    finish(match file.problems.first() {
        Some(problem) => Err(Problem::new(problem.span, "an -e argument is not `key=value` pairs or a valid mapping")),
        None => Ok(secret(Vars::clone(&file.vars))),
    })
}

/// Ansible's `find_vars_files`.
pub(super) fn find_files(db: &dyn Db, dir: &Path, name: &str, extensions: &[&str], allow_dir: bool) -> Vec<PathBuf> {
    let keep = |name: &str, kind| {
        let extension = name.rfind('.').map_or("", |dot| &name[dot..]);
        let fits = extension.is_empty() || (kind == Kind::File && extensions.contains(&extension));
        fits && !name.starts_with('.') && !name.ends_with('~')
    };
    for extension in extensions {
        let path = dir.join([name, extension].concat());
        match fs::kind(db, &path) {
            Kind::Dir if allow_dir => return fs::walk(db, &path, &keep),
            Kind::File | Kind::Other => return vec![path],
            Kind::Dir | Kind::Missing => {}
        }
    }
    Vec::new()
}

#[salsa::tracked(returns(clone), no_eq)]
fn lower_vars(db: &dyn Db, file: File) -> Arc<VarsFile> {
    finish(super::document(db, file).and_then(|node| node.to_vars()))
}

#[salsa::tracked(returns(clone), no_eq)]
fn decrypt_vars(db: &dyn Db, file: File, passwords: Vec<Vec<u8>>) -> Arc<VarsFile> {
    let start = Span { file: file.path(db), start: 0, end: 0 };
    let envelope = file.contents(db).text.as_deref().unwrap_or_default();
    let Some(text) = vault::decrypt(envelope, &passwords) else {
        return finish(Ok(Vars { locked: vec![start], ..Vars::default() }));
    };
    let vars = yaml::parse_hidden(&text, start.file).and_then(|node| node.to_vars());
    finish(vars.map(secret).map_err(|_| Problem::new(start, "this vault does not hold a valid YAML mapping")))
}

fn secret(mut vars: Vars) -> Vars {
    vars.entries.values_mut().for_each(|var| var.secret = true);
    vars
}

fn finish(vars: Result<Vars, Problem>) -> Arc<VarsFile> {
    Arc::new(match vars {
        Ok(vars) => VarsFile { vars: Arc::new(vars), problems: Vec::new() },
        Err(problem) => VarsFile { vars: Arc::default(), problems: vec![problem] },
    })
}

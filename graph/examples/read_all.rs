//! Reads every YAML file and template under the given folders, and lists those that cause a panic.
//!
//! Nothing says what a YAML file is for, so each is read as a playbook, as tasks and as variables.

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    process::ExitCode,
};

use playproof_graph::{
    db::Database,
    fs,
    lazy::{Lazy, LazyKind},
    load, yaml,
};

fn main() -> ExitCode {
    let (mut read, mut refused, mut panics) = (0, 0, 0);
    for folder in env::args_os().skip(1).map(PathBuf::from) {
        let db = Database::new();
        let folder = folder.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
        let wanted = |name: &str| [".yml", ".yaml", ".j2"].iter().any(|suffix| name.ends_with(suffix));
        for path in
            fs::walk(&db, &folder, &|name, kind| if kind == fs::Kind::Dir { name != ".git" } else { wanted(name) })
        {
            read += 1;
            match catch_unwind(AssertUnwindSafe(|| parses(&db, &path))) {
                Ok(parses) => refused += usize::from(!parses),
                Err(_) => {
                    panics += 1;
                    println!("panic: {}", path.display());
                }
            }
        }
    }
    println!("{read} files read, {refused} with a syntax error, {panics} panics");
    if read > 0 && panics == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn parses(db: &Database, path: &Path) -> bool {
    if path.extension().is_some_and(|extension| extension == "j2") {
        return load::template(db, path).errors.is_empty();
    }
    load::playbook(db, path);
    load::tasks(db, path);
    load::vars(db, path, &[]);
    let document = fs::text(db, path).and_then(|text| yaml::parse(&text, fs::canonical(db, path)));
    document.map(|node| parse_strings(&node.to_lazy())).is_ok()
}

/// Strings are parsed as Jinja only when they are first used.
fn parse_strings(lazy: &Lazy) {
    match &lazy.kind {
        LazyKind::Template(snippet) => _ = (snippet.template(), snippet.expression()),
        LazyKind::List(items) => items.iter().for_each(parse_strings),
        LazyKind::Map(entries) => entries.iter().for_each(|(_, value)| parse_strings(value)),
        LazyKind::Const(_) | LazyKind::Vault(_) => {}
    }
}

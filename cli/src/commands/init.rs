//! `playproof init`: a first `playproof.yml`, with a run for each playbook and inventory in sight.

use std::path::{Path, PathBuf};

use playproof_graph::{
    config::Config,
    db::Database,
    fs::{self, Kind},
};

use crate::{
    Status, Workspace,
    output::{self, words},
    problems::refusal,
    run::{entry, version},
    settings::FILE_NAME,
    sources::{is_yaml_list, relative},
    status::Failure,
};

const INVENTORY_NAMES: [&str; 6] = ["hosts", "inventory", "inventories", "production", "staging", "environments"];

const REST: &str = "
# Variables that get a value from outside, such as a survey in AWX.
supplied: []

# Levels that differ from the default: off, note, warning or error. `playproof rules` lists the names.
rules: {}

# Files and folders whose findings are not reported.
exclude: []
";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Replace an existing playproof.yml
    #[arg(long)]
    pub force: bool,
}

pub fn run(db: &Database, here: &Workspace, options: &Options) -> Result<Status, Failure> {
    let (dir, file) = (&here.cwd, here.cwd.join(FILE_NAME));
    if !options.force && fs::kind(db, &file) != Kind::Missing {
        return Err(refusal(format!("{FILE_NAME} exists already; --force replaces it")).into());
    }
    let configured = !Config::load(db, dir, &here.env).inventory.is_empty();
    let inventories = if configured { Vec::new() } else { inventories(db, dir) };
    let playbooks = entry::playbooks(db, dir);
    let targets = match entry::evident(db, dir, configured || !inventories.is_empty()) {
        Ok(targets) if targets.iter().any(|target| !playbooks.contains(target)) => targets,
        Err(problem) if playbooks.is_empty() => return Err(problem.into()),
        _ => playbooks.clone(),
    };
    let mut runs = serde_yaml::Mapping::new();
    for target in &targets {
        let inventories = if playbooks.contains(target) { &inventories[..] } else { &[] };
        let name = if target == Path::new(".") { "role".to_owned() } else { stem(target) };
        let mut add = |name: String, line: String| {
            let name = if runs.contains_key(&name) { format!("{name}-{}", runs.len() + 1) } else { name };
            runs.insert(name.into(), line.into());
        };
        match inventories {
            [] => add(name, quoted(target)),
            [only] => add(name, format!("-i {} {}", quoted(only), quoted(target))),
            _ => inventories
                .iter()
                .for_each(|it| add(format!("{name}-{}", stem(it)), format!("-i {} {}", quoted(it), quoted(target)))),
        }
    }
    let (ansible, origin) = version::choose(db, here, dir, &fs::normalize(&dir.join(&targets[0])));
    let listed = serde_yaml::to_string(&runs).map_err(|error| refusal(error.to_string()))?;
    let listed: String = listed.lines().map(|line| format!("  {line}\n")).collect();
    let text = format!(
        "version: 1\n\nansible-version: \"{ansible}\" # {}\n\n\
         # The ansible-playbook command lines that you use. A bare `playproof analyze` checks them all.\n\
         runs:\n{listed}{REST}",
        words::plain(&origin.to_string())
    );
    output::write_file(&file, &text)?;
    output::print(&format!(
        "Wrote {FILE_NAME} with {}. Review it, then run `playproof analyze`.\n",
        words::count(runs.len(), "run")
    ))?;
    Ok(Status::Passed)
}

/// The sources with a usual name, relative to `dir`. A folder of folders holds an inventory for each environment.
fn inventories(db: &Database, dir: &Path) -> Vec<PathBuf> {
    let named = |path: &Path, names: &[&str]| names.contains(&&*stem(path));
    let is_source = |path: &&PathBuf| {
        named(path, &INVENTORY_NAMES)
            && path.extension().is_none_or(|extension| ["ini", "yml", "yaml", "json"].iter().any(|it| extension == *it))
            && !fs::text(db, path).is_ok_and(|text| is_yaml_list(&text))
    };
    let mut found = Vec::new();
    for path in fs::list(db, dir).iter().filter(is_source) {
        let inner = fs::list(db, path);
        let is_environment = |it: &&PathBuf| fs::kind(db, it) == Kind::Dir && !named(it, &["group_vars", "host_vars"]);
        let environments: Vec<_> = inner.iter().filter(is_environment).collect();
        found.extend(
            if environments.is_empty() { vec![path] } else { environments }.iter().map(|it| relative(it, dir).into()),
        );
    }
    found
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).expect("a path has no NUL").into_owned()
}

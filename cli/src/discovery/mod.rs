//! Finds what a repository holds, as a person would: its playbooks, roles, inventories and Molecule scenarios.
//!
//! What is found is given as command lines, so that `playproof analyze` can repeat each of them.

mod files;
mod inventories;
mod plan;
mod playbooks;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use playproof_analyzer::questions::check::{Files, Origin};
use playproof_graph::{
    config::Config,
    db::Database,
    fs::{self, Kind},
};

use crate::{args::RunArgs, run::molecule::Scenario, sources::relative, workspace::Workspace};
use files::Listing;
pub use files::MOST_ENTRIES;
use inventories::Inventories;
pub use plan::Plan;
use playbooks::EntryPlaybook;

/// A command line that somebody is likely to run, relative to the working directory.
#[derive(Clone, Debug)]
struct Found {
    args: RunArgs,
    origin: Origin,
    /// The absolute path of its playbook or role.
    target: PathBuf,
}

/// The playbooks with their inventories, then the scenarios, then every role by itself.
/// With `has_inventory`, the user gives one, and none is sought.
fn commands(db: &Database, workspace: &Workspace, listing: &Listing, has_inventory: bool) -> Vec<Found> {
    let Listing { files: Files { playbooks, roles, .. }, scenarios, .. } = listing;
    let inventories = Inventories::find(db, workspace, listing);
    let mut found = Vec::new();
    for playbook in playbooks::entries(db, &workspace.cwd, playbooks) {
        let dir = project_folder(db, workspace, &playbook.path);
        let config = Config::load(db, &dir, &workspace.env);
        let args = RunArgs {
            playbooks: vec![relative(&playbook.path, &dir).into()],
            workdir: (dir != workspace.cwd).then(|| relative(&dir, &workspace.cwd).into()),
            env: Vec::from_iter(roles_path(db, workspace, &dir, &config, &playbook)),
            ..RunArgs::default()
        };
        if has_inventory {
            found.push(Found { args, origin: Origin::Inventory, target: playbook.path });
            continue;
        }
        for choice in inventories.choose(db, &dir, &config, &playbook) {
            let args = RunArgs {
                inventories: choice.sources.iter().map(|source| relative(source, &dir)).collect(),
                stand_ins: Vec::from_iter(choice.needs_stand_ins.then(String::new)),
                ..args.clone()
            };
            let is_test = playbook.path.strip_prefix(&workspace.cwd).is_ok_and(is_test);
            found.push(Found {
                args,
                origin: if is_test { Origin::Test } else { choice.origin },
                target: playbook.path.clone(),
            });
        }
    }
    for folder in scenarios.iter().filter(|_| !has_inventory) {
        let Ok(scenario) = Scenario::load(db, folder) else { continue };
        let is_drivers =
            |path: &Path| has_word(Path::new(path.file_name().unwrap_or_default()), &["create", "destroy"]);
        let extra = playbooks.iter().filter(|path| path.parent() == Some(folder) && !is_drivers(path));
        let targets = scenario.converge.iter().chain(&scenario.others).chain(extra);
        found.extend(IndexSet::<&PathBuf>::from_iter(targets).into_iter().map(|target| {
            let is_converge = scenario.converge.as_ref() == Some(target);
            let args = RunArgs {
                playbooks: Vec::from_iter((!is_converge).then(|| relative(target, &workspace.cwd).into())),
                molecule: Some(relative(folder, &workspace.cwd).into()),
                stand_ins: Vec::from_iter((!scenario.has_hosts).then(String::new)),
                ..RunArgs::default()
            };
            Found { args, origin: if is_converge { Origin::Sample } else { Origin::Test }, target: target.clone() }
        }));
    }
    found.extend(roles.iter().map(|role| {
        let dir = project_folder(db, workspace, &role.join("tasks"));
        let workdir = (dir != workspace.cwd).then(|| relative(&dir, &workspace.cwd).into());
        let args = RunArgs {
            playbooks: vec![relative(role, &dir).into()],
            workdir,
            stand_ins: vec![String::new()],
            ..RunArgs::default()
        };
        Found { args, origin: Origin::Role, target: role.clone() }
    }));
    found
}

/// Where a file's playbooks are run from: the nearest folder with an `ansible.cfg`, else the working directory.
fn project_folder(db: &Database, workspace: &Workspace, file: &Path) -> PathBuf {
    let configured = folders_above(workspace, file).find(|dir| fs::kind(db, &dir.join("ansible.cfg")) == Kind::File);
    configured.unwrap_or(&workspace.cwd).to_owned()
}

/// Those within the checkout, nearest first.
fn folders_above<'a>(workspace: &'a Workspace, file: &'a Path) -> impl Iterator<Item = &'a Path> {
    file.ancestors().skip(1).take_while(|dir| dir.starts_with(&workspace.repository))
}

/// A project that is installed somewhere else, or run through a script, has its roles where no setting leads.
fn roles_path(
    db: &Database,
    workspace: &Workspace,
    dir: &Path,
    config: &Config,
    playbook: &EntryPlaybook,
) -> Option<(String, String)> {
    let is_there = |path: &PathBuf| fs::kind(db, path) == Kind::Dir;
    let nearest = folders_above(workspace, &playbook.path).map(|dir| dir.join("roles")).find(is_there)?;
    let installed = config.roles_paths.iter().filter(|path| is_there(path));
    let is_configured = installed.clone().any(|path| path.starts_with(&workspace.repository));
    if is_configured || nearest.parent() == playbook.path.parent() {
        return None;
    }
    let paths = [relative(&nearest, dir)].into_iter().chain(installed.map(|path| path.display().to_string()));
    Some(("ANSIBLE_ROLES_PATH".to_owned(), paths.collect::<Vec<_>>().join(":")))
}

/// The words in the names along a path, in lower case.
fn words(path: &Path) -> Vec<String> {
    let text = path.to_string_lossy().to_lowercase();
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

fn has_word(path: &Path, wanted: &[&str]) -> bool {
    words(path).iter().any(|word| wanted.contains(&word.as_str()))
}

/// Whether a path, relative to the working directory, is in a project's tests.
fn is_test(path: &Path) -> bool {
    has_word(path, &["test", "tests", "molecule", "ci"])
}

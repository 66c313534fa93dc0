//! Sorts the files below the working directory by what Ansible would take them for.

use std::{
    cell::Cell,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use playproof_analyzer::questions::check::Files;
use playproof_graph::{
    db::Database,
    fs::{self, Kind},
};
use rustc_hash::FxHashSet;

use crate::{run::entry::is_meant_as_playbook, sources::is_yaml_list, workspace::Workspace};

/// The files and folders that are looked at.
pub const MOST_ENTRIES: usize = 200_000;

/// What others installed or generated.
const SKIPPED: [&str; 5] = ["node_modules", "__pycache__", "site-packages", "ansible_collections", "venv"];
const SAMPLE_ENDINGS: [&str; 3] = [".sample", ".example", ".dist"];
/// Those of the files in which a user may be told of a variable. JSON is left out, as our own reports are JSON.
const TEXT_EXTENSIONS: [&str; 16] = [
    "md", "rst", "txt", "adoc", "yml", "yaml", "ini", "cfg", "sh", "py", "tf", "tpl", "hcl", "sample", "example",
    "dist",
];

#[derive(Debug, Default)]
pub(super) struct Listing {
    pub files: Files,
    /// The folder of each `molecule.yml`.
    pub scenarios: Vec<PathBuf>,
    /// Each `ansible.cfg`.
    pub configs: Vec<PathBuf>,
    /// The files that may be inventories: those that are nothing else.
    pub rest: Vec<PathBuf>,
    /// There were more than [`MOST_ENTRIES`].
    pub is_cut_short: bool,
}

pub(super) fn list(db: &Database, workspace: &Workspace) -> Listing {
    let (root, met) = (&workspace.cwd, Cell::new(0));
    let keep = |name: &str, kind| {
        met.set(met.get() + 1);
        met.get() <= MOST_ENTRIES && !name.starts_with('.') && !(kind == Kind::Dir && SKIPPED.contains(&name))
    };
    let found = fs::walk(db, root, &keep).into_iter().map(|path| PathBuf::from(fs::canonical(db, &path).as_str()));
    let paths: BTreeSet<PathBuf> = found.filter(|path| path.starts_with(root) && !workspace.excludes(path)).collect();
    let folders: FxHashSet<&Path> =
        paths.iter().flat_map(|path| path.ancestors().skip(1).take_while(|dir| dir.starts_with(root))).collect();
    let roles: FxHashSet<&Path> = folders.iter().copied().filter(|dir| is_role(db, dir)).collect();
    // A role that came from Galaxy and that no requirement names any more has become the project's own.
    let required = paths.iter().filter(|path| path.file_stem().is_some_and(|stem| stem == "requirements"));
    let required = String::from_iter(required.filter_map(|path| Some(fs::text(db, path).ok()?.to_string())));
    let is_installed = |role: &Path| {
        fs::exists(db, &role.join("meta/.galaxy_install_info")) && required.contains(text(role.file_name()))
    };
    let mut listing = Listing { is_cut_short: met.get() > MOST_ENTRIES, ..Listing::default() };
    listing
        .files
        .roles
        .extend(BTreeSet::from_iter(&roles).into_iter().filter(|dir| !is_installed(dir)).map(PathBuf::from));
    let mut loose_templates = Vec::new();
    for path in &paths {
        let role = path.ancestors().skip(1).find(|dir| roles.contains(dir));
        if role.is_some_and(is_installed) {
            continue;
        }
        let below = path.strip_prefix(role.unwrap_or(root)).unwrap_or(path);
        let folders: Vec<&str> = below.parent().into_iter().flatten().filter_map(|name| name.to_str()).collect();
        let is_in = |names: &[&str]| folders.iter().any(|folder| names.contains(folder));
        let (name, extension) = (text(path.file_name()), text(path.extension()));
        let is_yaml = matches!(extension, "yml" | "yaml");
        let is_list = || fs::text(db, path).is_ok_and(|text| is_yaml_list(&text));
        let (files, part) = (&mut listing.files, folders.first().copied().filter(|_| role.is_some()));
        let list = match part {
            Some("templates") => &mut files.templates,
            Some("tasks" | "handlers") if is_yaml && !is_playbook(db, path) => &mut files.tasks,
            Some("defaults" | "vars") if is_yaml => &mut files.variables,
            Some(part) if extension == "j2" && part != "files" => &mut files.templates,
            _ if extension == "j2" || is_in(&["templates"]) => &mut loose_templates,
            _ if name == "molecule.yml" && is_in(&["molecule"]) => {
                listing.scenarios.extend(path.parent().map(PathBuf::from));
                &mut files.others
            }
            _ if name == "ansible.cfg" => &mut listing.configs,
            _ if is_in(&["group_vars", "host_vars"]) && (is_yaml || extension.is_empty()) => &mut files.variables,
            _ if !is_in(&["files"]) && is_playbook(db, path) => &mut files.playbooks,
            _ if is_yaml && is_in(&["tasks", "handlers"]) && is_list() => &mut files.tasks,
            _ if is_yaml && is_in(&["vars", "defaults"]) && !is_list() => &mut files.variables,
            Some("meta") => continue,
            _ => {
                if !is_in(&["files", "group_vars", "host_vars"]) {
                    listing.rest.push(path.clone());
                }
                if !extension.is_empty() && !TEXT_EXTENSIONS.contains(&extension) {
                    continue;
                }
                &mut files.others
            }
        };
        list.push(path.clone());
    }
    // Helm, Django and others have templates too. Ansible's are beside a playbook.
    let homes: FxHashSet<PathBuf> = listing.files.playbooks.iter().filter_map(|it| Some(it.parent()?.into())).collect();
    let is_beside_playbook = |path: &PathBuf| {
        let folder = path.ancestors().find(|dir| dir.ends_with("templates")).unwrap_or(path);
        folder.parent().is_some_and(|home| homes.contains(home))
    };
    listing.files.templates.extend(loose_templates.into_iter().filter(is_beside_playbook));
    listing.files.all.extend(paths.iter().cloned());
    listing
}

fn text(name: Option<&std::ffi::OsStr>) -> &str {
    name.and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_role(db: &Database, dir: &Path) -> bool {
    let has_main = |part: &str| fs::names(db, &dir.join(part)).any(|name| matches!(name, "main.yml" | "main.yaml"));
    let is_among_roles = dir.parent().is_some_and(|parent| parent.ends_with("roles"));
    let has = |part: &str| fs::kind(db, &dir.join(part)) == Kind::Dir;
    has_main("tasks") || has_main("meta") || (is_among_roles && ["tasks", "defaults", "vars"].into_iter().any(has))
}

fn is_playbook(db: &Database, path: &Path) -> bool {
    let name = text(path.file_name());
    let name = SAMPLE_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    (name.ends_with(".yml") || name.ends_with(".yaml"))
        && fs::text(db, path).is_ok_and(|text| is_meant_as_playbook(&text))
}

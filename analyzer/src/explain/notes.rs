//! The findings that belong to no task and no host, and so need no verdict.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use playproof_graph::{Name, Problem, Span, fs, search};
use rustc_hash::FxHashSet;

use super::Audience;
use crate::{
    domain::{Mark, Marked, nearest},
    report::{Finding, Rule, Severity},
    state::World,
};

#[derive(Default)]
pub struct Notes {
    /// Each with its step.
    findings: Vec<(u32, Finding)>,
    said: FxHashSet<(Span, String)>,
}

impl Notes {
    pub fn add(&mut self, step: u32, finding: Finding) {
        if self.said.insert((finding.span, finding.message.clone())) {
            self.findings.push((step, finding));
        }
    }

    pub fn problem(&mut self, step: u32, rule: Rule, severity: Severity, Problem { span, message, help }: Problem) {
        self.add(step, Finding { help, ..Finding::plain(rule, severity, span, message) });
    }

    /// Names a role or a collection that is not installed, once.
    pub fn missing_dependency(&mut self, world: &World, step: u32, name: Marked<Name>, span: Span) {
        let (message, help) = missing_dependency(world, name);
        if !self.findings.iter().any(|(_, other)| other.message == message) {
            self.problem(step, Rule::MissingDependency, Severity::Warning, Problem { span, message, help });
        }
    }

    pub fn reached_missing_role(&mut self, span: Span, hosts: impl Iterator<Item = Name>) {
        let mut findings = self.findings.iter_mut().map(|(_, finding)| finding);
        if let Some(finding) = findings.find(|it| it.span == span && it.rule == Rule::MissingDependency) {
            finding.hosts = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(finding.hosts.drain(..).chain(hosts)));
        }
    }

    pub(super) fn into_findings(self) -> Vec<(u32, Finding)> {
        self.findings
    }
}

/// What is missing, and how to get it.
pub(super) fn missing_dependency(world: &World, name: Marked<Name>) -> (String, Option<String>) {
    let Some(name) = Audience::Report.name(world, name) else {
        return ("the role named here is not installed".into(), None);
    };
    let (db, search) = (world.setup.db, &world.search);
    let is_path = name.contains('/') || name.starts_with('.');
    let words = Vec::from_iter(name.split('.'));
    let collection = (words.len() > 2 && !is_path).then(|| words[..2].join("."));
    if let Some(collection) = collection.filter(|collection| search::collection(db, search, collection).is_none()) {
        let help = format!("if it comes from Galaxy, run `ansible-galaxy collection install {collection}`");
        return (format!("the collection `{collection}` is not installed"), Some(help));
    }
    let shown = |path: &Path| match path.strip_prefix(&search.cwd) {
        Ok(inside) => Path::new(".").join(inside).components().collect::<PathBuf>().display().to_string(),
        Err(_) => path.display().to_string(),
    };
    let folders = search::role_folders(search, None);
    let searched = IndexSet::<String>::from_iter(folders.iter().map(|folder| shown(folder)));
    let searched = format!("it is not in {}", Vec::from_iter(searched).join(", "));
    let may_hold_it =
        |empty: &&PathBuf| folders.iter().any(|folder| fs::normalize(&folder.join(name.as_str())).starts_with(empty));
    let is_of_galaxy = words.len() == 2 && !is_path;
    let remedy = match empty_submodules(world).iter().find(may_hold_it) {
        // A submodule that is only one of the folders searched says little about a name in Galaxy's form.
        Some(empty) if !is_of_galaxy || empty.ends_with(name.as_str()) => {
            format!("the submodule {} is empty, so run `git submodule update --init`", shown(empty))
        }
        _ if is_path => "correct the path".into(),
        _ if is_of_galaxy => format!("if it comes from Galaxy, run `ansible-galaxy role install {name}`"),
        _ => match requirements(world, &name) {
            Some(file) => format!("run `ansible-galaxy install -r {}`", shown(&file)),
            None => "correct its name, or add its folder to `roles_path`".into(),
        },
    };
    (format!("the role `{name}` is not installed"), Some(format!("{remedy}; {searched}")))
}

/// The file of requirements that names the role.
fn requirements(world: &World, role: &str) -> Option<PathBuf> {
    let names = ["requirements.yml", "requirements.yaml", "roles/requirements.yml"];
    let mut files =
        [&world.search.cwd, &world.search.playbook_dir].into_iter().flat_map(|dir| names.map(|name| dir.join(name)));
    files.find(|file| fs::text(world.setup.db, file).is_ok_and(|text| text.contains(role)))
}

/// The git submodules of the project that are not checked out.
pub fn empty_submodules(world: &World) -> Vec<PathBuf> {
    let db = world.setup.db;
    let of_checkout = |top: &Path| {
        let text = fs::text(db, &top.join(".gitmodules")).ok()?;
        let settings = text.lines().filter_map(|line| line.split_once('='));
        Some(Vec::from_iter(settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| top.join(path.trim()))))
    };
    let all = world.search.playbook_dir.ancestors().find_map(of_checkout).unwrap_or_default();
    all.into_iter().filter(|folder| fs::list(db, folder).is_empty()).collect()
}

/// For a play that runs on no host, since its pattern names something that the inventory does not have.
pub fn unmatched_pattern(world: &World, span: Span, term: Marked<Name>) -> Problem {
    let Some(term) = Audience::Report.name(world, term) else {
        return Problem::new(span, "this play's pattern matches no host");
    };
    let inventory = world.hosts.inventory();
    let known = inventory.groups.keys().chain(inventory.hosts.keys());
    let shown = known.filter(|name| world.hosts.marked(**name).mark == Mark::PUBLIC).map(Name::as_str);
    let help = nearest(&term, shown).map(|near| format!("did you mean `{near}`?"));
    Problem { help, ..Problem::new(span, format!("this play runs on no host: `{term}` matches no group or host")) }
}

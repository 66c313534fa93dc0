//! Which runs are analyzed.
//!
//! The runs of a `playproof.yml` always are. Elsewhere each open file brings in the playbooks that may reach it, or
//! failing that its role alone. Each project is then analyzed exactly as `playproof analyze` would. An open file that
//! none of these runs reaches gets a [`witness`].

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use playproof_analyzer::Session;
use playproof_graph::{
    DependencyGraph, Name, Problem,
    config::Config,
    db::Database,
    dependency::Node,
    fs::{self, Kind},
    search::Search,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::witness::{self, Witness, Witnesses};
use crate::{
    Workspace,
    args::RunArgs,
    problems::refusal,
    run::{self, entry},
    settings,
    sources::relative,
    triage::{Outcome, baseline::Baseline},
};

const ROLE_FOLDERS: [&str; 6] = ["tasks", "handlers", "templates", "vars", "defaults", "meta"];

/// What the choice of runs depends on, beside the files.
#[derive(Clone)]
pub struct Context {
    pub env: BTreeMap<String, String>,
    pub folders: Vec<PathBuf>,
    pub open: Vec<Name>,
    pub selection: Selection,
}

/// What the user has chosen in the editor. It is added to each run, as flags are to a bare `playproof analyze`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selection {
    pub run: Option<String>,
    pub limit: Option<String>,
    pub tags: Option<String>,
    pub skip_tags: Option<String>,
}

/// Each working directory, with the playbooks and roles to run there unless `playproof.yml` has runs.
pub type Projects = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

/// What `playproof analyze` finds in one project.
pub struct Analysis {
    pub workspace: Workspace,
    /// The runs that can be selected.
    pub offered: Vec<String>,
    /// The last of its runs are the witnesses.
    pub outcome: Outcome,
    pub witnesses: Witnesses,
    selection: Selection,
    sessions: Sessions,
}

/// By the name of the run.
type Sessions = FxHashMap<Option<String>, Session>;

impl Analysis {
    pub fn active_runs(&self) -> impl Iterator<Item = &run::Run> {
        let runs = self.outcome.runs.iter().map(|(run, _)| run);
        runs.filter(|run| !run.name.as_deref().is_some_and(|name| self.is_witness(name)))
    }

    pub fn witness_names(&self) -> impl Iterator<Item = &str> {
        self.witnesses.values().flatten().map(Witness::name)
    }

    /// What earlier analyses of the run have left.
    pub fn session(&self, run: &run::Run) -> Session {
        let witness = self.witnesses.values().flatten().find(|witness| run.name.as_deref() == Some(witness.name()));
        self.sessions.get(&run.name).or(witness.map(|witness| &witness.session)).cloned().unwrap_or_default()
    }

    pub fn is_witness(&self, run: &str) -> bool {
        self.witness_names().any(|name| name == run)
    }
}

impl Context {
    pub fn projects(&self, db: &Database) -> Projects {
        let mut projects = Projects::new();
        let configured = self.folders.iter().filter_map(|folder| self.configured_root(db, folder));
        projects.extend(configured.map(|root| (root, BTreeSet::new())));
        let mut graphs = FxHashMap::default();
        for file in &self.open {
            let file = Path::new(file.as_str());
            let cwd = self.working_directory(db, file);
            if let Some(root) = self.configured_root(db, &cwd) {
                projects.entry(root).or_default();
                continue;
            }
            let config = Config::load(db, &cwd, &self.env);
            let targets = targets(db, &cwd, &config, file, &mut graphs);
            if !targets.is_empty() {
                let targets: Vec<PathBuf> = targets.iter().map(|target| relative(target, &cwd).into()).collect();
                projects.entry(cwd).or_default().extend(targets);
            }
        }
        projects
    }

    /// Runs go on in the sessions that they have in the `earlier` analyses.
    pub fn analyze(&self, db: &Database, cwd: &Path, targets: &BTreeSet<PathBuf>, earlier: &[Analysis]) -> Analysis {
        let here = Workspace::new(db, cwd.to_owned(), self.env.clone());
        let earlier = earlier.iter().find(|analysis| analysis.workspace.cwd == cwd);
        let (mut sessions, selection) =
            (earlier.map(|it| it.sessions.clone()).unwrap_or_default(), self.selection.clone());
        let earlier = earlier.filter(|analysis| analysis.selection == selection);
        let mut witnesses = earlier.map(|analysis| analysis.witnesses.clone()).unwrap_or_default();
        let workspace = match here.open(db) {
            Ok(workspace) => workspace,
            Err(problem) => {
                let outcome = Outcome::refused(problem);
                return Analysis {
                    workspace: here,
                    offered: Vec::new(),
                    outcome,
                    witnesses: Witnesses::default(),
                    selection,
                    sessions,
                };
            }
        };
        let offered: Vec<String> = if workspace.settings.runs.is_empty() {
            targets.iter().map(|target| target.display().to_string()).collect()
        } else {
            workspace.settings.runs.keys().cloned().collect()
        };
        let outcome =
            self.find(db, &workspace, &offered, &mut sessions, &mut witnesses).unwrap_or_else(Outcome::refused);
        Analysis { workspace, offered, outcome, witnesses, selection, sessions }
    }

    fn find(
        &self,
        db: &Database,
        workspace: &Workspace,
        offered: &[String],
        sessions: &mut Sessions,
        witnesses: &mut Witnesses,
    ) -> Result<Outcome, Problem> {
        let Selection { run, limit, tags, skip_tags } = self.selection.clone();
        let chosen = Vec::from_iter(run.filter(|run| offered.contains(run)));
        let (tags, skip_tags) = (Vec::from_iter(tags), Vec::from_iter(skip_tags));
        let mut args = RunArgs { limit, tags, skip_tags, ..RunArgs::default() };
        let baseline = Baseline::of_project(db, workspace)?;
        let mut runs = Vec::new();
        if workspace.settings.runs.is_empty() {
            for target in if chosen.is_empty() { offered } else { &chosen } {
                args.playbooks = vec![target.into()];
                let planned = run::plan(db, workspace, &args)?.into_iter();
                runs.extend(planned.map(|run| run::Run { name: Some(target.clone()), ..run }));
            }
        } else {
            refuse_pipes(workspace)?;
            args.runs = chosen;
            runs = run::plan(db, workspace, &args)?;
        }
        *sessions = runs.iter().map(|run| (run.name.clone(), sessions.remove(&run.name).unwrap_or_default())).collect();
        let analyze = |db: &mut Database, run: &run::Run| sessions[&run.name].analyze(db, &run.invocation);
        let reports: Vec<_> = runs.par_iter().map_with(db.clone(), analyze).collect();
        let report_unused = run::covers_project(workspace, &args);
        let mut runs: Vec<_> = runs.into_iter().zip(reports).collect();
        let open = self.open.iter().copied().filter(|file| Path::new(file.as_str()).starts_with(&workspace.cwd));
        let others = |file: Name| self.other_runs(db, workspace, Path::new(file.as_str()));
        runs.extend(witness::update(db, witnesses, open, &runs, &others));
        let mut outcome = Outcome::new(db, workspace, runs, report_unused);
        outcome.apply_baseline(&baseline);
        Ok(outcome)
    }

    /// The runs that a file would bring in if there were no `playproof.yml`, and then its role alone. A limit or tags
    /// are meant to leave files out, so with them there are none.
    fn other_runs(&self, db: &Database, workspace: &Workspace, file: &Path) -> Vec<run::Run> {
        let Selection { limit: None, tags: None, skip_tags: None, .. } = self.selection else { return Vec::new() };
        let (cwd, config) = (&workspace.cwd, Config::load(db, &workspace.cwd, &self.env));
        if is_read_by_all(cwd, &config, file) {
            return Vec::new();
        }
        let mut found = targets(db, cwd, &config, file, &mut FxHashMap::default());
        found.extend(role_of(db, file).filter(|role| !found.iter().any(|it| it == role)).map(Path::to_owned));
        let plan = |target: &PathBuf| {
            let name = relative(target, cwd);
            let args = RunArgs { playbooks: vec![name.clone().into()], ..RunArgs::default() };
            let planned = run::plan(db, workspace, &args).unwrap_or_default().into_iter();
            planned.map(move |run| run::Run { name: Some(name.clone()), ..run })
        };
        found.iter().flat_map(plan).collect()
    }

    /// The folder of the `playproof.yml` that applies in `dir`, if that has runs or a fault to report.
    fn configured_root(&self, db: &Database, dir: &Path) -> Option<PathBuf> {
        match Workspace::new(db, dir.to_owned(), self.env.clone()).open(db) {
            Ok(workspace) => (!workspace.settings.runs.is_empty()).then_some(workspace.root),
            Err(problem) => problem.span.path().parent().map(Path::to_owned),
        }
    }

    /// Where `ansible-playbook` would be started to run this file.
    fn working_directory(&self, db: &Database, file: &Path) -> PathBuf {
        let has = |dir: &Path, name| fs::kind(db, &dir.join(name)) != Kind::Missing;
        let dirs = || file.ancestors().skip(1);
        let top = dirs().find(|dir| has(dir, ".git") || self.folders.iter().any(|folder| folder == dir));
        let top = top.or_else(|| dirs().find(|dir| file.starts_with(dir.join("roles"))));
        let top = top.or_else(|| role_of(db, file)).or(file.parent()).unwrap_or(file);
        let marked = dirs().find(|dir| *dir == top || has(dir, settings::FILE_NAME) || has(dir, "ansible.cfg"));
        marked.unwrap_or(top).to_owned()
    }
}

/// What a playbook or a role may include, define and read on any run.
pub fn graph(db: &Database, cwd: &Path, config: &Config, target: &Path, passwords: &[Vec<u8>]) -> DependencyGraph {
    let search = Search::new(config, cwd, target.parent().unwrap_or(cwd));
    DependencyGraph::build(db, &search, &[target.to_owned()], passwords)
}

/// `analyze` reads a password once. The server would wait for it again at each edit, or take it from the editor's stream.
pub fn refuse_pipes(workspace: &Workspace) -> Result<(), Problem> {
    for run in workspace.settings.runs.values() {
        let is_pipe = |file: &&Path| {
            workspace.root.join(&run.dir).join(file).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
        };
        if let Some(file) = run.args.password_files().find(is_pipe) {
            let file = file.display();
            return Err(refusal(format!("in an editor, a vault password must be in a regular file, unlike `{file}`")));
        }
    }
    Ok(())
}

/// The outermost playbooks that reach the file, since those further in are usually parts of them.
fn targets(
    db: &Database,
    cwd: &Path,
    config: &Config,
    file: &Path,
    graphs: &mut FxHashMap<PathBuf, DependencyGraph>,
) -> Vec<PathBuf> {
    let dirs: Vec<&Path> = file.ancestors().skip(1).take_while(|dir| dir.starts_with(cwd)).collect();
    let read_by_all = is_read_by_all(cwd, config, file);
    for dir in dirs.into_iter().rev() {
        let mut playbooks: Vec<PathBuf> = entry::playbooks(db, dir).iter().map(|name| dir.join(name)).collect();
        playbooks.retain(|playbook| {
            let build = || graph(db, cwd, config, playbook, &[]);
            read_by_all || reaches(graphs.entry(playbook.clone()).or_insert_with(build), file)
        });
        if !playbooks.is_empty() {
            return playbooks;
        }
    }
    let has_play = || {
        let is_yaml = file.extension().is_some_and(|extension| extension == "yml" || extension == "yaml");
        is_yaml && fs::text(db, file).is_ok_and(|text| entry::is_meant_as_playbook(&text))
    };
    role_of(db, file).or_else(|| has_play().then_some(file)).map(Path::to_owned).into_iter().collect()
}

fn is_read_by_all(cwd: &Path, config: &Config, file: &Path) -> bool {
    let below = file.strip_prefix(cwd).unwrap_or(file);
    below.iter().any(|name| name == "group_vars" || name == "host_vars" || name == "ansible.cfg")
        || config.inventory.iter().any(|source| file.starts_with(cwd.join(source)))
}

/// Any file of a role counts, so that the choice holds while the task that names the file is half typed.
fn reaches(graph: &DependencyGraph, file: &Path) -> bool {
    graph.structure().node_weights().any(|node| match node {
        Node::Role { path, .. } => is_in_role(file, path),
        node => node.span().is_some_and(|span| span.path().as_os_str() == file.as_os_str()),
    })
}

fn role_of<'a>(db: &Database, file: &'a Path) -> Option<&'a Path> {
    file.ancestors().find(|dir| is_in_role(file, dir) && entry::is_role(db, dir))
}

fn is_in_role(file: &Path, role: &Path) -> bool {
    file.strip_prefix(role).is_ok_and(|below| ROLE_FOLDERS.iter().any(|folder| below.starts_with(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASKS: &str = "- debug: {msg: '{{ one }}'}\n";

    fn project(settings: &str) -> Database {
        let files = [
            ("playproof.yml", settings),
            ("web.yml", "- hosts: all\n  roles: [common, web]\n"),
            ("db.yml", "- hosts: all\n  roles: [common, db]\n"),
            ("group_vars/all.yml", "one: 1\n"),
            ("notes.yml", "a: 1\n"),
            ("roles/common/tasks/main.yml", TASKS),
            ("roles/web/tasks/main.yml", TASKS),
            ("roles/db/tasks/main.yml", TASKS),
            ("roles/spare/tasks/main.yml", TASKS),
        ];
        Database::in_memory(files.map(|(name, text)| (Path::new("/p").join(name), text.to_owned())))
    }

    fn context(open: &str) -> Context {
        let open = vec![format!("/p/{open}").into()];
        Context { env: BTreeMap::new(), folders: vec!["/p".into()], open, selection: Selection::default() }
    }

    #[test]
    fn an_open_file_brings_in_what_reaches_it() {
        for (open, expected) in [
            ("roles/web/tasks/main.yml", "web.yml"),
            ("roles/web/templates/new.j2", "web.yml"),
            ("roles/common/tasks/main.yml", "db.yml web.yml"),
            ("group_vars/all.yml", "db.yml web.yml"),
            ("db.yml", "db.yml"),
            ("roles/spare/tasks/main.yml", "roles/spare"),
            ("notes.yml", ""),
        ] {
            let projects = context(open).projects(&project(""));
            let targets: Vec<_> = projects.values().flatten().map(|target| target.to_string_lossy()).collect();
            assert_eq!(targets.join(" "), expected, "{open}");
        }
    }

    #[test]
    fn an_edit_parses_one_file_and_repeats_only_the_runs_that_read_it() {
        crate::start_threads();
        let mut db = project("runs:\n  web: -i a, web.yml\n  db: -i a, db.yml\n");
        let earlier = std::sync::Mutex::new(Vec::new());
        let executed = |db: &Database| {
            let mut queries = db.executed_queries(|db| {
                let mut earlier = earlier.lock().unwrap();
                let analysis = context("web.yml").analyze(db, Path::new("/p"), &BTreeSet::new(), &earlier);
                assert_eq!((analysis.outcome.runs.len(), analysis.outcome.findings.len()), (2, 0));
                *earlier = vec![analysis];
            });
            queries.sort();
            queries
        };
        executed(&db);
        for (file, expected) in [
            ("roles/web/tasks/main.yml", &["analyze_query", "assemble_role", "lower_tasks"][..]),
            ("roles/common/tasks/main.yml", &["analyze_query", "analyze_query", "assemble_role", "lower_tasks"]),
            ("roles/spare/tasks/main.yml", &[]),
        ] {
            db.set_text(&Path::new("/p").join(file), Some(TASKS.repeat(2)));
            assert_eq!(executed(&db), expected, "{file}");
        }
    }
}

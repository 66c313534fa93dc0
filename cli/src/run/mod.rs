//! From arguments and `playproof.yml` to the invocations that the analyzer takes. It never looks into a report.

pub mod entry;
mod facts;
pub mod molecule;
mod passwords;
pub mod version;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use playproof_analyzer::{
    invocation::{FactCache, Invocation, Substitute, Supplied, Supply},
    questions::check::stand_ins,
    report::{Finding, Report},
};
use playproof_graph::{
    Problem, Span, Version,
    config::Config,
    db::Database,
    fs::{self, Kind},
    inventory::molecule::Environment,
};
use rayon::prelude::*;

use crate::{
    Workspace,
    args::{CacheState, RunArgs},
    problems::refusal,
    settings::{self, NamedRun, Sample, SuppliedName},
    sources::relative,
    text,
};

/// One command line, ready to be analyzed.
#[derive(Clone, Debug)]
pub struct Run {
    /// Its name in `playproof.yml`, or the target that playproof chose. `None` if the user named the playbooks.
    pub name: Option<String>,
    pub invocation: Invocation,
    /// Why `invocation.ansible` is what it is.
    pub version_origin: version::Origin,
    /// About vault passwords that were not used.
    pub notes: Vec<Finding>,
    /// It may reach no task, since it is one of several that playproof chose.
    pub may_be_empty: bool,
}

/// The runs that the arguments ask for: their own playbooks, else the runs of `playproof.yml` with the flags added,
/// else the project's evident targets.
pub fn plan(db: &Database, workspace: &Workspace, args: &RunArgs) -> Result<Vec<Run>, Problem> {
    let configured = &workspace.settings.runs;
    let has_own_place = args.molecule.is_some() || args.workdir.is_some();
    if !playbooks(args).is_empty() || has_own_place || (configured.is_empty() && args.runs.is_empty()) {
        return build(db, workspace, None, &workspace.cwd, &NamedRun { args: args.clone(), ..NamedRun::default() });
    }
    let names = if args.runs.is_empty() { configured.keys().collect() } else { Vec::from_iter(&args.runs) };
    let mut runs = Vec::new();
    for name in names {
        let Some(mut run) = configured.get(name).cloned() else {
            let help = (!configured.is_empty()).then(|| text::suggest(name, configured.keys().map(String::as_str)));
            return Err(Problem { help, ..refusal(format!("no run is named `{name}` in {}", settings::FILE_NAME)) });
        };
        run.args.extend(args, &workspace.cwd);
        let cwd = fs::canonical(db, &fs::normalize(&workspace.root.join(&run.dir)));
        runs.extend(build(db, workspace, Some(name), Path::new(cwd.as_str()), &run)?);
    }
    Ok(runs)
}

/// Whether [`plan`] gives everything that the project is known to run, so that a suppression they leave unused is.
pub fn covers_project(workspace: &Workspace, args: &RunArgs) -> bool {
    let all_runs = workspace.settings.runs.is_empty() || (args.playbooks.is_empty() && args.runs.is_empty());
    all_runs && !args.narrows()
}

/// Analyzes the runs in parallel. The reports are in the same order.
pub fn analyze_all(db: &Database, runs: &[Run]) -> Vec<Arc<Report>> {
    match runs {
        [run] => vec![run.analyze(db)],
        _ => runs.par_iter().map_with(db.clone(), |db, run| run.analyze(db)).collect(),
    }
}

impl Run {
    pub fn analyze(&self, db: &Database) -> Arc<Report> {
        playproof_analyzer::analyze(db, &self.invocation)
    }

    /// Makes it a run on stand-in hosts, whatever inventory is given or configured.
    pub fn set_inventory_aside(&mut self) {
        // An empty list of hosts, since no source at all would mean the configured one.
        self.invocation.inventories = vec![",".to_owned()];
        self.invocation.stand_in_hosts = true;
    }

    /// The file of each `-e @file`.
    pub fn extra_vars_files(&self) -> impl Iterator<Item = PathBuf> {
        let Invocation { cwd, env, extra_vars, .. } = &self.invocation;
        extra_vars.iter().filter_map(|vars| vars.strip_prefix('@')).map(|file| resolve(cwd, env, Path::new(file)))
    }
}

/// A whole command may be pasted, with its first word.
fn playbooks(args: &RunArgs) -> &[PathBuf] {
    args.playbooks.strip_prefix(&[PathBuf::from("ansible-playbook")]).unwrap_or(&args.playbooks)
}

/// One run, unless it names no playbook and the folder holds several independent targets.
fn build(
    db: &Database,
    workspace: &Workspace,
    name: Option<&str>,
    cwd: &Path,
    run: &NamedRun,
) -> Result<Vec<Run>, Problem> {
    let (cwd, run) = &placed(db, cwd, run)?;
    let (args, settings) = (&run.args, &workspace.settings);
    refuse_stray_pair(db, cwd, args)?;
    let env = ansible_env(workspace, run);
    let config = Config::load(db, cwd, &env);
    let has_inventory = !args.inventories.is_empty()
        || !config.inventory.is_empty()
        || fs::kind(db, Path::new("/etc/ansible/hosts")) != Kind::Missing;
    let (vault_passwords, notes) = passwords::read(db, cwd, &env, args, &config);
    let tags = |lists: &[String]| lists.iter().flat_map(|list| list.split(',')).map(|tag| tag.trim().into()).collect();
    let substitute = |(pattern, sample): (&String, _)| substitute(db, workspace, pattern, sample);
    let mut supplied = Supplied::default();
    for SuppliedName { name, optional, choices } in settings.supplied.iter().chain(&run.supplied) {
        supplied.add(name, Supply { optional: *optional, choices: choices.clone() });
    }
    args.supplied.iter().for_each(|name| supplied.add(name, Supply::default()));
    let shared = Invocation {
        inventories: args.inventories.clone(),
        limit: args.limit.clone(),
        tags: tags(&args.tags),
        skip_tags: tags(&args.skip_tags),
        extra_vars: args.extra_vars.clone(),
        supplied,
        substitutes: run.files.iter().chain(&settings.files).map(substitute).collect::<Result<_, _>>()?,
        platforms: run.platforms.or(settings.platforms),
        check: args.check,
        diff: args.diff || config.always_diff,
        becomes: args.becomes,
        verbosity: args.verbose,
        start_at_task: args.start_at_task.clone(),
        module_paths: args.module_paths.iter().map(|dir| resolve(cwd, &env, dir)).collect(),
        remote_user: args.user.clone(),
        vault_passwords,
        fact_cache: match args.fact_cache {
            Some(CacheState::Warm) => FactCache::Warm,
            Some(CacheState::Cold) => FactCache::Cold,
            // Under a limit, some versions flush only the hosts within it.
            None if args.flush_cache && args.limit.is_none() => FactCache::Cold,
            None => FactCache::Either,
        },
        facts: match &args.facts {
            Some(dir) => Arc::new(facts::read(db, &resolve(cwd, &env, dir), &config.fact_cache_prefix)?),
            None => Arc::default(),
        },
        share_hosts: !args.no_sharing,
        env,
        ..Invocation::new(cwd.to_owned())
    };
    let targets = match playbooks(args) {
        [] => {
            let named =
                |target: PathBuf| (Some(name.map_or(target.display().to_string(), str::to_owned)), vec![target]);
            entry::evident(db, cwd, has_inventory)?.into_iter().map(named).collect()
        }
        given => vec![(name.map(str::to_owned), given.to_vec())],
    };
    let may_be_empty = targets.len() > 1;
    let finish = |(name, playbooks): (Option<String>, Vec<PathBuf>)| {
        let paths: Vec<PathBuf> = playbooks.iter().map(|path| fs::normalize(&cwd.join(path))).collect();
        let role = paths.iter().find(|path| fs::kind(db, path) == Kind::Dir);
        if let Some(folder) = role.filter(|folder| !entry::is_role(db, folder)) {
            let folder = relative(folder, cwd);
            return Err(refusal(format!("`{folder}` is a folder, but not a role: it has no tasks or meta")));
        }
        if role.is_some() && !args.inventories.is_empty() {
            return Err(refusal("a role folder runs on stand-in hosts; to use -i, name a playbook that applies it"));
        }
        let (ansible, version_origin) = match args.ansible_version.or(settings.ansible_version) {
            Some(version) => (version, version::Origin::Given),
            None => version::choose(db, workspace, cwd, &paths[0]),
        };
        let usual_jinja = if ansible <= Version(2, 10) { Version(2, 11) } else { Version::NEWEST_JINJA };
        let invocation = Invocation {
            ansible,
            jinja: args.jinja_version.or(settings.jinja_version).unwrap_or(usual_jinja),
            version_guessed: version_origin != version::Origin::Given,
            stand_in_hosts: !has_inventory,
            playbooks,
            ..shared.clone()
        };
        let mut run = Run { name, invocation, version_origin, notes: notes.clone(), may_be_empty };
        if role.is_some() {
            run.set_inventory_aside();
        }
        for groups in &args.stand_ins {
            let sets = match groups.as_str() {
                "" => stand_ins::essential(db, &run.invocation),
                groups => groups.split(',').map(str::to_owned).collect(),
            };
            stand_ins::add(db, &mut run.invocation, &sets);
        }
        Ok(run)
    };
    targets.into_iter().map(finish).collect()
}

/// The folder in which a run starts, and the run as it is there, after `--workdir` or `--molecule`.
fn placed(db: &Database, cwd: &Path, run: &NamedRun) -> Result<(PathBuf, NamedRun), Problem> {
    let mut run = run.clone();
    let Some(given) = run.args.molecule.as_ref().or(run.args.workdir.as_ref()) else { return Ok((cwd.into(), run)) };
    let folder = PathBuf::from(fs::canonical(db, &fs::normalize(&cwd.join(given))).as_str());
    if fs::kind(db, &folder) != Kind::Dir {
        return Err(refusal(format!("there is no folder `{}`", given.display())));
    }
    if run.args.molecule.is_some() {
        let scenario = molecule::Scenario::load(db, &folder)?;
        let named = playbooks(&run.args).iter().map(|playbook| fs::normalize(&cwd.join(playbook)));
        let mut playbooks = Vec::from_iter(named);
        if playbooks.is_empty() {
            playbooks.push(scenario.converge.unwrap_or(folder.join("converge.yml")));
        }
        let inventories = scenario.inventories.iter().map(|source| source.display().to_string()).collect();
        let playbooks = playbooks.iter().map(|playbook| relative(playbook, &folder).into()).collect();
        let typed = std::mem::replace(&mut run.args, RunArgs { playbooks, inventories, ..RunArgs::default() });
        run.args.extend(&typed, cwd);
        run.env.extend(scenario.env);
        run.supplied.extend(molecule::VARIABLES.map(SuppliedName::from));
    }
    Ok((folder, run))
}

fn substitute(
    db: &Database,
    workspace: &Workspace,
    pattern: &str,
    Sample(path): &Sample,
) -> Result<Substitute, Problem> {
    let sample = path.as_ref().map(|path| fs::normalize(&workspace.root.join(path)));
    match &sample {
        Some(path) if fs::kind(db, path) != Kind::File => {
            let file = fs::canonical(db, &workspace.root.join(settings::FILE_NAME));
            let start = fs::text(db, Path::new(file.as_str()))?.find(pattern).unwrap_or_default() as u32;
            let message = format!("there is no sample `{}` for `{pattern}`", relative(path, &workspace.root));
            let help = Some(format!("give a file's path from {}, or `absent`", settings::FILE_NAME));
            Err(Problem { help, ..Problem::new(Span { file, start, end: start }, message) })
        }
        _ => Ok(Substitute { pattern: pattern.to_owned(), sample }),
    }
}

/// `-e a=1 b=2` makes `b=2` a playbook, whose name a finding would quote with the value in it.
fn refuse_stray_pair(db: &Database, cwd: &Path, args: &RunArgs) -> Result<(), Problem> {
    let missing = args.playbooks.iter().filter(|path| fs::kind(db, &fs::normalize(&cwd.join(path))) == Kind::Missing);
    match missing.filter_map(|path| path.to_str()?.split_once('=')).next() {
        Some((name, _)) => Err(Problem {
            help: Some("if it is a variable, give it an -e of its own".to_owned()),
            ..refusal(format!("there is no playbook `{name}=…`"))
        }),
        None => Ok(()),
    }
}

fn ansible_env(workspace: &Workspace, run: &NamedRun) -> BTreeMap<String, String> {
    let given = run.args.env.iter().map(|(name, value)| (name, value));
    let relevant = workspace
        .env
        .iter()
        .chain(&run.env)
        .chain(given)
        .filter(|(name, _)| *name == "HOME" || name.trim_start_matches('_').starts_with("ANSIBLE_"));
    let forced = run.args.force_handlers.then(|| ("ANSIBLE_FORCE_HANDLERS".to_owned(), "true".to_owned()));
    let of_molecule = run.env.iter().filter(|(name, _)| Environment::NAMES.contains(&name.as_str()));
    relevant.chain(of_molecule).map(|(name, value)| (name.clone(), value.clone())).chain(forced).collect()
}

/// An absolute path. A shell leaves the `~` of `--flag=~/x` for Ansible to expand.
fn resolve(cwd: &Path, env: &BTreeMap<String, String>, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env.get("HOME")) {
        (Ok(rest), Some(home)) => fs::normalize(&cwd.join(home).join(rest)),
        _ => fs::normalize(&cwd.join(path)),
    }
}

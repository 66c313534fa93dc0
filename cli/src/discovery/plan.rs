//! The command lines that `check` starts from, and the words that repeat each of them.

use std::path::PathBuf;

use playproof_analyzer::questions::check::{Extent, Narrowing, Origin, Repository, Start, Variation};
use playproof_graph::{Name, Problem, db::Database, fs, load};

use super::{commands, files};
use crate::{
    args::RunArgs,
    problems::refusal,
    run::{self, Run},
    workspace::Workspace,
};

pub struct Plan {
    pub repository: Repository,
    /// One for each of the repository's starts, with the arguments that give it.
    pub runs: Vec<(Run, RunArgs)>,
    /// The folder has too many files to look at them all.
    pub is_cut_short: bool,
}

impl Plan {
    /// The arguments' own playbooks or runs. Else the runs of `playproof.yml` and all that is found beside them, each
    /// with the arguments' flags.
    pub fn new(db: &Database, workspace: &Workspace, args: &RunArgs) -> Result<Plan, Problem> {
        let listing = files::list(db, workspace);
        let is_given = !args.playbooks.is_empty() || !args.runs.is_empty() || args.molecule.is_some();
        let (mut runs, mut origins) = (Vec::new(), Vec::new());
        if is_given || !workspace.settings.runs.is_empty() {
            for run in run::plan(db, workspace, args)? {
                let named = run.name.clone().filter(|name| workspace.settings.runs.contains_key(name));
                let args = RunArgs { runs: Vec::from_iter(named), ..args.clone() };
                runs.push((run, args));
                origins.push(Origin::Declared);
            }
        }
        let targets = |(run, _): &(Run, _)| {
            let resolve = |path: &PathBuf| fs::canonical(db, &fs::normalize(&run.invocation.cwd.join(path)));
            Vec::from_iter(run.invocation.playbooks.iter().map(resolve))
        };
        let declared: Vec<Name> = runs.iter().flat_map(targets).collect();
        let found = if is_given { Vec::new() } else { commands(db, workspace, &listing, !args.inventories.is_empty()) };
        for mut found in found.into_iter().filter(|found| !declared.contains(&fs::canonical(db, &found.target))) {
            let mut flags = args.clone();
            if found.origin == Origin::Role {
                (flags.inventories, flags.limit) = (Vec::new(), None);
            }
            // Paths stay as they were typed unless the command runs in another folder.
            let moves = found.args.workdir.is_some() || found.args.molecule.is_some();
            found.args.extend(&flags, if moves { &workspace.cwd } else { "".as_ref() });
            match run::plan(db, workspace, &found.args) {
                Ok(planned) => runs.extend(planned.into_iter().map(|run| (run, found.args.clone()))),
                // A folder with only variables is a role to others, but has nothing to run.
                Err(_) if found.origin == Origin::Role => {}
                Err(problem) => return Err(problem),
            }
            origins.resize(runs.len(), found.origin);
        }
        if runs.is_empty() {
            return Err(refusal("there is no playbook or role in this folder, or below it"));
        }
        let start = |((run, _), origin): (&(Run, _), _)| Start { invocation: run.invocation.clone(), origin };
        let starts = runs.iter().zip(origins).map(start).collect();
        let repository = Repository { files: listing.files, starts, only_included: is_given, extent: Extent::Whole };
        Ok(Plan { repository, runs, is_cut_short: listing.is_cut_short })
    }

    /// The arguments of `playproof analyze` for a start with a variation.
    ///
    /// A value that the user gave with `-e` may be a secret. Unless its name is among the `public`, it is left out, and
    /// the name is given with `--supplied`.
    pub fn arguments(&self, db: &Database, start: usize, variation: &Variation, public: &[Name]) -> Vec<String> {
        let (run, mut args) = (&self.runs[start].0, self.runs[start].1.clone());
        for argument in std::mem::take(&mut args.extra_vars) {
            let given = load::extra_vars(db, &run.invocation.cwd, &argument, &[]);
            let names = given.vars.entries.keys();
            if argument.starts_with('@') || (given.problems.is_empty() && names.clone().all(|it| public.contains(it))) {
                args.extra_vars.push(argument);
            } else {
                args.supplied.extend(names.map(Name::to_string));
            }
        }
        args.extra_vars.extend(variation.extra_vars());
        args.supplied.extend(variation.supplied().map(|name| name.to_string()));
        if !variation.stand_ins.is_empty() {
            args.stand_ins.push(variation.stand_ins.join(","));
        }
        match variation.narrowing {
            None => {}
            Some(Narrowing::Check) => args.check = true,
            Some(Narrowing::Limit(host)) => args.limit = Some(host.to_string()),
            Some(Narrowing::Tags(tag)) => args.tags.push(tag.to_string()),
            Some(Narrowing::SkipTags(tag)) => args.skip_tags.push(tag.to_string()),
        }
        args.words()
    }
}

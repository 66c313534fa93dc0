//! Sets a run up from its command line, and sums it up at the end.

use std::{path::Path, sync::Arc};

use playproof_graph::{
    Name, Span,
    config::Config,
    db::Db,
    fs,
    inventory::{self, Inventory},
    load,
    search::Search,
};

use super::{History, Run};
use crate::{
    ansible::Dialect,
    invocation::Invocation,
    logic::Cond,
    probe::{Probed, Watch},
    report::{HostTies, Report, Rule, Severity},
    state::{LOCKED_VAULT, Lanes, World},
    verdict::{Ledger, nearest},
};

/// The tasks, loop passes and variables that a whole run may evaluate, beside an allowance for each host.
const FUEL: u64 = 4_000_000;
const FUEL_PER_HOST: u64 = 20_000;

pub fn run(db: &dyn Db, invocation: &Invocation) -> Report {
    let mut run = Run::new(db, invocation);
    let groups = run.groups();
    let aborted = !run.playbooks();
    run.finish(aborted, groups)
}

pub fn watched(db: &dyn Db, invocation: &Invocation, watch: Watch) -> Probed {
    let mut run = Run::new(db, invocation);
    run.world.watch = Some(watch);
    if run.playbooks() {
        run.watch_end_of_run();
    }
    run.world.watch.take().map(|watch| watch.finish(&run.world, &run.history)).unwrap_or_default()
}

fn not_checked(spot: &crate::state::BlindSpot) -> crate::report::NotChecked {
    let help = "supply it, or map it to a sample under `files` in playproof.yml".into();
    crate::report::NotChecked { span: spot.span, what: spot.reason.into(), help, names: Vec::new() }
}

impl<'a> Run<'a> {
    pub(super) fn new(db: &'a dyn Db, invocation: &'a Invocation) -> Run<'a> {
        let (cwd, passwords) = (&invocation.cwd, &invocation.vault_passwords);
        let config = Config::load(db, cwd, &invocation.env);
        let inventory = Inventory::load(db, cwd, &invocation.inventories, &config, invocation.ansible, passwords);
        let extra_vars: Vec<_> =
            invocation.extra_vars.iter().map(|argument| load::extra_vars(db, cwd, argument, passwords)).collect();
        let names = |configured: &[String], given: &[String]| {
            configured.iter().chain(given).map(|tag| Name::from(tag)).collect::<Vec<_>>()
        };
        let tags = Some(names(&config.tags_run, &invocation.tags)).filter(|tags| !tags.is_empty());
        let world = World {
            db,
            invocation,
            dialect: Dialect { ansible: invocation.ansible, jinja: invocation.jinja },
            search: Search::new(&config, cwd, cwd),

            listed_groups: usize::MAX,
            lanes: Lanes::default(),
            host_vars: Vec::new(),
            extra_vars: extra_vars.iter().map(|file| file.vars.clone()).collect(),
            tags: tags.unwrap_or_else(|| vec!["all".into()]),
            skip_tags: names(&config.tags_skip, &invocation.skip_tags),
            limit: None,
            play_hosts: Vec::new(),
            batch: Vec::new(),
            blind_spots: Vec::new(),
            nameless: Vec::new(),
            masks: Default::default(),
            nameless_groups: Vec::new(),
            has_missing_role: false,
            stand_in: None,
            reads_vars_files: false,
            written: Default::default(),
            role_paths: Vec::new(),
            step: 0,
            ties: Default::default(),
            files: Default::default(),
            phrases: Default::default(),
            host_lists: Default::default(),
            caches: Default::default(),
            graph: Default::default(),
            watch: None,
            trail: None,
            config,
            inventory,
        };
        let mut run = Run {
            fuel: FUEL + FUEL_PER_HOST * world.inventory.hosts.len() as u64,
            world,
            ledger: Ledger::default(),
            history: History::default(),
            handlers: Vec::new(),
            started: invocation.start_at_task.is_none(),
            play_ended: Cond::FALSE,
            includes: Vec::new(),
            tape: Default::default(),
        };
        run.problems(&run.world.config.problems.clone());
        for file in extra_vars {
            run.problems(&file.problems);
            run.world.note_locked(&file.vars);
        }
        let Inventory { dynamic, problems, .. } = &run.world.inventory;
        for problem in [dynamic.clone(), problems.clone()].concat() {
            run.note(Rule::UnreadInventory, Severity::Warning, problem.span, problem.message, problem.help);
        }
        run.construct();
        (run.world.reads_vars_files, run.world.listed_groups) = (true, run.world.inventory.groups.len());
        run
    }

    /// Returns whether there was anything to analyze.
    pub(super) fn playbooks(&mut self) -> bool {
        let (db, invocation) = (self.world.db, self.world.invocation);
        let mut found = Vec::new();
        for given in &invocation.playbooks {
            match crate::project::find(db, &self.world.search, given) {
                Some(playbook) => found.push(playbook),
                None => self.note(
                    Rule::MissingFile,
                    Severity::Error,
                    Span::default(),
                    format!("there is no playbook `{}`", given.display()),
                    None,
                ),
            }
        }

        if found.len() < invocation.playbooks.len() || !self.limit() {
            return false;
        }
        let mut readable = true;
        for (path, collection) in found {
            self.world.search =
                Search::new(&self.world.config, &invocation.cwd, path.parent().unwrap_or(Path::new("/")));
            self.regroup();
            super::vars_plugins::notice(&mut self.world);
            if fs::kind(db, &path) == fs::Kind::Dir {
                self.role_alone(&path);
            } else {
                let playbook = load::playbook(db, &path);
                readable &= playbook.problems.is_empty() || !playbook.entries.is_empty();
                self.playbook(&path, collection, &[], &mut Vec::new());
            }
        }
        readable
    }

    fn limit(&mut self) -> bool {
        let (world, invocation) = (&self.world, self.world.invocation);
        let Some(limit) = invocation.limit.as_ref().filter(|limit| !limit.is_empty()) else { return true };
        let pattern = match inventory::expand_limit(world.db, &invocation.cwd, limit) {
            Ok(pattern) => pattern,
            Err(problem) => {
                self.problems([&problem]);
                return false;
            }
        };
        let has_hosts = world.inventory.hosts.values().any(|host| !host.implicit) && world.inventory.dynamic.is_empty();
        if has_hosts && world.inventory.select(&pattern).is_empty() {
            let names = world
                .inventory
                .hosts
                .keys()
                .chain(world.inventory.groups.keys())
                .map(Name::as_str)
                .filter(|name| !world.is_masked(name));
            let help = nearest(limit, names).map(|near| format!("did you mean `{near}`?"));
            self.note(
                Rule::NothingToRun,
                Severity::Error,
                Span::default(),
                format!("--limit {limit} matches no host"),
                help,
            );
            return false;
        }
        self.world.limit = Some(pattern);
        true
    }

    pub(super) fn groups(&self) -> Vec<(Name, Vec<Name>)> {
        let inventory = &self.world.inventory;
        let members = |group| inventory.members(group).into_iter().map(|host| inventory.host_name(host)).collect();
        inventory
            .groups
            .keys()
            .enumerate()
            .filter(|(group, _)| !self.world.masks.groups.contains(group))
            .map(|(group, name)| (*name, members(group)))
            .collect()
    }

    pub(super) fn finish(mut self, aborted: bool, groups: Vec<(Name, Vec<Name>)>) -> Report {
        if !aborted {
            self.closing_notes();
        }
        let ties = self.host_ties(&groups);
        let Run { world, ledger, history, .. } = self;
        let lanes = history.lanes.iter().flat_map(|&lane| world.lanes.leaves(lane));
        let mut hosts: Vec<_> = lanes.flat_map(|lane| world.lanes[lane].hosts.to_vec()).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let names = |hosts: &[usize]| hosts.iter().map(|&host| world.shown_name(host)).collect::<Vec<_>>();
        let mut kinds: Vec<_> = world
            .lanes
            .iter()
            .map(|lane| &lane.hosts)
            .filter(|hosts| !world.inventory.hosts[hosts[0]].implicit)
            .collect();
        kinds.sort_unstable_by_key(|hosts| hosts[0]);
        let (findings, reads, inputs) = ledger.close(&world, &history);
        let mut files = Vec::from_iter(world.files.take());
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        let tasks = findings.iter().filter_map(|finding| finding.task.as_ref());
        let task_tags = tasks.filter_map(|task| Some((task.span, history.selected.get(&task.span)?.clone()))).collect();
        Report {
            findings,
            reads,
            not_checked: world.blind_spots.iter().map(not_checked).collect(),
            aborted,
            hosts: names(&hosts),
            tasks: history.tasks.len(),
            kinds: kinds.into_iter().map(|hosts| names(hosts)).collect(),
            groups,
            tags: history.tags.iter().copied().collect(),
            limit_dependent: world.ties.shared.get(),
            ties,
            task_tags,
            files,
            inputs,
        }
    }

    /// `before` are the groups as the run found them.
    fn host_ties(&self, before: &[(Name, Vec<Name>)]) -> HostTies {
        let World { ties, inventory, limit, .. } = &self.world;
        let after = if ties.regrouped.get() { self.groups() } else { Vec::new() };
        let selected = limit.iter().flat_map(|limit| inventory.select(limit));
        HostTies {
            positional: ties.positional.get(),
            runs_once: self.history.runs_once,
            marks: ties.marks().map(|(host, mark)| (self.world.shown_name(host), mark)).collect(),
            grown: before.iter().zip(&after).filter(|(old, new)| old != new).map(|(old, _)| old.0).collect(),
            selected: selected.map(|host| self.world.shown_name(host)).collect(),
        }
    }

    fn closing_notes(&mut self) {
        let nowhere = Span::default();
        if self.fuel == 0 {
            self.ledger.give_up("the run is too long to analyze to its end");
            self.note(
                Rule::AnalysisLimit,
                Severity::Note,
                nowhere,
                "the run is too long to analyze to its end, so nothing is proven".into(),
                None,
            );
        }
        if let Some(task) = self.world.invocation.start_at_task.as_ref().filter(|_| !self.started) {
            self.note(Rule::NothingToRun, Severity::Note, nowhere, format!("no task is named `{task}`"), None);
        } else if self.history.lanes.is_empty() {
            let any_hosts = self.history.plays.iter().any(|play| !play.hosts.is_empty());
            let message = if any_hosts { "the run reaches no task" } else { "no play matches any host" };
            self.note(Rule::NothingToRun, Severity::Note, nowhere, message.into(), None);
        }
        let (invocation, met) = (self.world.invocation, self.history.tags.clone());
        for tag in invocation.tags.iter().chain(&invocation.skip_tags).filter(|tag| !met.contains(&Name::from(tag))) {
            if let Some(near) = nearest(tag, met.iter().map(Name::as_str)) {
                let help = Some(format!("did you mean `{near}`?"));
                self.note(Rule::NothingToRun, Severity::Note, nowhere, format!("the run meets no tag `{tag}`"), help);
            }
        }
        for spot in self.world.blind_spots.clone().into_iter().filter(|spot| spot.reason == LOCKED_VAULT) {
            let help = "pass --vault-password-file to check the variables in it".to_string();
            self.note(
                Rule::LockedVault,
                Severity::Note,
                spot.span,
                "this vault could not be decrypted".into(),
                Some(help),
            );
        }
        let given: Vec<(Name, Span)> = self
            .world
            .extra_vars
            .iter()
            .flat_map(|vars: &Arc<_>| &vars.entries)
            .map(|(name, var)| (*name, var.span))
            .collect();
        let asked = self.world.caches.asked.take();
        for (name, span) in given.into_iter().filter(|(name, _)| !asked.contains(name) && !name.starts_with("ansible_"))
        {
            // The run may have skipped every task that reads it.
            let mut candidates: Vec<&str> =
                asked.iter().map(|name| name.as_str()).filter(|other| other.len().abs_diff(name.len()) <= 2).collect();
            candidates.sort_unstable();
            let Some(near) = nearest(&name, candidates)
                .filter(|near| !self.world.extra_vars.iter().any(|vars| vars.entries.contains_key(&Name::from(near))))
            else {
                continue;
            };
            // A name that is only ever computed may come from a secret.
            let graph = self.world.graph();
            if graph.reads(name).is_empty()
                && graph.kinds(name).next().is_none()
                && !graph.reads(near.into()).is_empty()
            {
                let help = Some(format!("did you mean `{near}`?"));
                let finding = crate::report::Finding::plain(
                    Rule::UnusedExtraVar,
                    Severity::Note,
                    span,
                    format!("nothing reads the extra variable `{name}`"),
                );
                self.ledger
                    .add(self.world.step, crate::report::Finding { variable: Some(name.to_string()), help, ..finding });
            }
        }
    }
}

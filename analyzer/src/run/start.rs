//! Sets a run up from its command line, and sums it up at the end.

use std::{collections::BTreeSet, path::Path};

use playproof_graph::{
    Name, Span,
    db::Db,
    fs,
    inventory::{self, HostId, Inventory},
    load,
    search::Search,
};

use super::{Observer, Reuse, Run, play::Imports};
use crate::{
    domain::{BlindSpot, Cond, Mark, Origin, Unchecked, nearest, start_budget},
    explain,
    explain::Notes,
    invocation::Invocation,
    report::{CrossHostUse, Finding, Report, Rule, Severity},
    state::{History, Hosts, PlayScope, Scope, Setup, World},
    vars::{Cache, CrossHost, Watch},
    verdict::Ledger,
};

/// The tasks, loop passes and variables that a whole run may evaluate, beside an allowance for each host.
const FUEL: u64 = 4_000_000;
const FUEL_PER_HOST: u64 = 20_000;

pub fn run(db: &dyn Db, invocation: &Invocation, reuse: &mut Reuse) -> Report {
    let mut run = Run::new(db, invocation, reuse);
    let groups = run.groups();
    let is_analyzed = Origin::making(Some(run.reuse.origin()), || run.playbooks());
    run.finish(is_analyzed, groups)
}

/// Runs the playbooks for an observer.
pub fn observe<'a>(
    db: &'a dyn Db,
    invocation: &'a Invocation,
    watch: &'a Watch,
    observer: &'a mut dyn Observer,
    reuse: &'a mut Reuse,
) {
    let mut run = Run::new(db, invocation, reuse);
    run.observer = Some((watch, observer));
    if Origin::making(Some(run.reuse.origin()), || run.playbooks()) {
        // This is for the hosts that no play has.
        let lanes = run.world.lanes.iter().filter(|lane| !run.world.hosts.is_implicit(lane.hosts()[0]));
        run.watch_end_of_play(&Scope::new(PlayScope::default()), &lanes.map(|lane| (lane.id(), Cond::TRUE)).collect());
    }
    if let Some((_, observer)) = run.observer {
        observer.finished(&run.world, &run.history);
    }
}

impl<'a> Run<'a> {
    fn new(db: &'a dyn Db, invocation: &'a Invocation, reuse: &'a mut Reuse) -> Run<'a> {
        let (cwd, passwords) = (&invocation.cwd, &invocation.vault_passwords);
        let config = crate::project::config(db, invocation);
        let inventory = Inventory::load(db, cwd, &invocation.inventories, &config, invocation.ansible, passwords);
        let extra_vars =
            Vec::from_iter(invocation.extra_vars.iter().map(|argument| load::extra_vars(db, cwd, argument, passwords)));
        let setup = Setup::new(db, invocation, config, extra_vars.iter().map(|file| file.vars.clone()).collect());
        reuse.start_run(&setup.settings);
        start_budget(!invocation.is_trial);
        let mut run = Run {
            fuel: FUEL + FUEL_PER_HOST * inventory.hosts.len() as u64,
            fuel_taken: 0,
            world: World::new(setup, Hosts::new(inventory)),
            ledger: Ledger::new(invocation),
            notes: Notes::default(),
            history: History::default(),
            cross_host: CrossHost::default(),
            idle_tags: invocation.finds_idle_tags.then(Default::default),
            cache: Cache::new(reuse.differing.clone()),
            reuse,
            observer: None,
            step: 0,
            limit: None,
            play: Default::default(),
            revivals: Vec::new(),
            started: invocation.start_at_task.is_none(),
            aborted: false,
        };
        run.problems(&run.world.setup.config().problems.clone());
        for file in extra_vars {
            run.unread_vars(&file).into_iter().for_each(|spot| run.give_up(spot, None));
        }
        run.unsupported_settings();
        run.unread_inventories();
        run.construct();
        run.world.hosts.finish_loading();
        run
    }

    fn finish(mut self, is_analyzed: bool, groups: Vec<(Name, Vec<Name>)>) -> Report {
        if is_analyzed {
            self.closing_notes();
        }
        let (cross_host, effort) = (self.cross_host_use(&groups), self.effort());
        let Run { world, ledger, notes, history, .. } = self;
        let idle_tags = self.idle_tags.map(|idle| idle.among(history.tags.iter().copied()));
        let lanes = history.lanes.iter().flat_map(|&lane| world.lanes.leaves(lane));
        let hosts =
            Vec::from_iter(BTreeSet::from_iter(lanes.flat_map(|lane| world.lanes[lane].hosts().iter().copied())));
        let names = |hosts: &[HostId]| Vec::from_iter(hosts.iter().map(|&host| world.hosts.shown_name(host)));
        let report = explain::report(&world, &history, ledger.close(&world), notes);
        let tasks = report.findings.iter().filter_map(|finding| finding.task.as_ref());
        Report {
            aborted: self.aborted || !is_analyzed,
            hosts: names(&hosts),
            tasks: history.tasks.len(),
            effort,
            kinds: world.kinds().iter().map(|hosts| names(hosts)).collect(),
            groups,
            tags: history.tags.iter().copied().collect(),
            idle_tags: idle_tags.unwrap_or_default(),
            limit_dependent: self.cross_host.shared,
            cross_host,
            task_tags: tasks.filter_map(|task| Some((task.span, history.selected.get(&task.span)?.clone()))).collect(),
            ..report
        }
    }

    /// Returns whether there was anything to analyze.
    fn playbooks(&mut self) -> bool {
        let (db, invocation) = (self.world.setup.db, self.world.setup.invocation);
        let mut found = Vec::new();
        for given in &invocation.playbooks {
            match crate::project::find(db, &self.world.search, given) {
                Some(playbook) => found.push(playbook),
                None => self.error(
                    Rule::MissingFile,
                    Span::default(),
                    format!("there is no playbook `{}`", given.display()),
                ),
            }
        }

        if self.aborted || found.len() < invocation.playbooks.len() || !self.limit() {
            return false;
        }
        let mut readable = true;
        for (path, collection) in found {
            *self.world.search =
                Search::new(self.world.setup.config(), &invocation.cwd, path.parent().unwrap_or(Path::new("/")));
            self.regroup();
            self.vars_plugins();
            if fs::kind(db, &path) == fs::Kind::Dir {
                self.role_alone(&path);
            } else {
                let playbook = self.world.setup.loader().playbook(&path);
                readable &= playbook.problems.is_empty() || !playbook.entries.is_empty();
                self.playbook(&path, &Imports::none(collection), &mut Vec::new());
            }
        }
        readable
    }

    fn limit(&mut self) -> bool {
        let (world, invocation) = (&self.world, self.world.setup.invocation);
        let Some(limit) = invocation.limit.as_ref().filter(|limit| !limit.is_empty()) else { return true };
        let pattern = match inventory::expand_limit(world.setup.db, &invocation.cwd, limit) {
            Ok(pattern) => pattern,
            Err(problem) => {
                self.problems([&problem]);
                return false;
            }
        };
        let has_hosts =
            world.hosts.inventory().hosts.values().any(|host| !host.implicit) && !world.hosts.is_incomplete();
        if has_hosts && world.hosts.inventory().select(&pattern).is_empty() {
            let names = world
                .hosts
                .inventory()
                .hosts
                .keys()
                .chain(world.hosts.inventory().groups.keys())
                .map(Name::as_str)
                .filter(|name| world.hosts.marked((*name).into()).mark == Mark::PUBLIC);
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
        self.limit = Some(pattern);
        true
    }

    fn groups(&self) -> Vec<(Name, Vec<Name>)> {
        let inventory = self.world.hosts.inventory();
        let members = |group| inventory.members(group).into_iter().map(|host| inventory.host_name(host)).collect();
        inventory
            .groups
            .keys()
            .enumerate()
            .filter(|(_, name)| self.world.hosts.marked(**name).mark == Mark::PUBLIC)
            .map(|(group, name)| (*name, members(group)))
            .collect()
    }

    /// `before` are the groups as the run found them.
    fn cross_host_use(&self, before: &[(Name, Vec<Name>)]) -> CrossHostUse {
        let (Run { cross_host, limit, .. }, inventory) = (self, self.world.hosts.inventory());
        let after = if cross_host.regrouped { self.groups() } else { Vec::new() };
        let selected = limit.iter().flat_map(|limit| inventory.select(limit));
        CrossHostUse {
            positional: cross_host.positional,
            runs_once: cross_host.runs_once,
            marks: cross_host.digests().map(|(host, mark)| (self.world.hosts.shown_name(host), mark)).collect(),
            grown: before.iter().zip(&after).filter(|(old, new)| old != new).map(|(old, _)| old.0).collect(),
            selected: selected.map(|host| self.world.hosts.shown_name(host)).collect(),
        }
    }

    fn closing_notes(&mut self) {
        let nowhere = Span::default();
        if self.fuel == 0 {
            let spot = BlindSpot::new(Unchecked::RunTooLong, nowhere).hiding_tasks();
            self.give_up(spot.rerunning_all(), None);
            let message = "the run is too long to analyze to its end, so nothing is proven";
            self.error(Rule::AnalysisLimit, nowhere, message);
            self.aborted = true;
        }
        if let Some(task) = &self.world.setup.invocation.start_at_task
            && !self.started
        {
            self.note(Rule::NothingToRun, Severity::Note, nowhere, format!("no task is named `{task}`"), None);
        } else if self.history.tasks.is_empty() {
            let any_hosts = self.history.plays.iter().any(|play| !play.hosts.is_empty());
            let message = if any_hosts { "the run reaches no task" } else { "no play matches any host" };
            self.note(Rule::NothingToRun, Severity::Note, nowhere, message.into(), None);
        }
        let (invocation, met) = (self.world.setup.invocation, self.history.tags.clone());
        for tag in invocation.tags.iter().chain(&invocation.skip_tags).filter(|tag| !met.contains(&Name::from(tag))) {
            if let Some(near) = nearest(tag, met.iter().map(Name::as_str)) {
                let help = Some(format!("did you mean `{near}`?"));
                self.note(Rule::NothingToRun, Severity::Note, nowhere, format!("the run meets no tag `{tag}`"), help);
            }
        }
        self.unused_extra_vars();
    }

    /// Notes an extra variable that nothing reads, if it is a close misspelling of one that something does.
    fn unused_extra_vars(&mut self) {
        let setup = &self.world.setup;
        let is_given = |name: Name| setup.extra_vars.iter().any(|vars| vars.entries.contains_key(&name));
        for (&name, var) in setup.extra_vars.iter().flat_map(|vars| &vars.entries) {
            if self.cache.has_read(name) || name.starts_with("ansible_") {
                continue;
            }
            let read = self.cache.names_read();
            let Some(near) = nearest(&name, read.iter().map(Name::as_str)).map(Name::from) else { continue };
            // The run may have skipped every task that reads it. A name that is only ever computed may be a secret.
            let graph = setup.whole_graph();
            if !is_given(near)
                && graph.reads(name).is_empty()
                && graph.kinds(name).next().is_none()
                && !graph.reads(near).is_empty()
            {
                let message = format!("nothing reads the extra variable `{name}`");
                let finding = Finding::plain(Rule::UnusedExtraVar, Severity::Note, var.span, message);
                let (variable, help) = (Some(name.to_string()), Some(format!("did you mean `{near}`?")));
                self.notes.add(self.step, Finding { variable, help, ..finding });
            }
        }
    }
}

//! Playbooks, plays and their batches.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{
    Data, Name, Span,
    config::Gathering,
    fs,
    inventory::HostId,
    lazy::Lazy,
    playbook::{Action, Entry, Keywords, Play, RoleEntry, Task},
    search,
};

use super::{Active, Node, Run, compile::is_start};
use crate::{
    domain::{BlindSpot, Cond, Given},
    report::Rule,
    state::{Exports, Facts, FrameKind, Lanes, PlayScope, Scope},
    task::Meta,
};

/// What the `import_playbook`s that led to a playbook give it.
pub(super) struct Imports {
    pub keywords: Vec<Arc<Keywords>>,
    pub collection: Option<Name>,
    /// The condition under which they name this playbook.
    pub when: Cond,
}

impl Imports {
    pub fn none(collection: Option<Name>) -> Imports {
        Imports { keywords: Vec::new(), collection, when: Cond::TRUE }
    }
}

/// Whether it is the full name of a collection's playbook, and not a path.
fn is_in_collection(name: &str) -> bool {
    name.matches('.').count() >= 2 && !name.contains('/') && !name.ends_with("ml")
}

impl Run<'_> {
    /// `files` are the playbooks that hold the imports which led here.
    pub(super) fn playbook(&mut self, path: &Path, imports: &Imports, files: &mut Vec<PathBuf>) {
        let (db, dir) = (self.world.setup.db, path.parent().unwrap_or(path));
        self.uses(path);
        self.world.files.add_role(dir);
        let playbook = self.world.setup.loader().playbook(path);
        for spot in self.unread(&playbook.problems, playbook.unread) {
            // A play with a fault in it is kept as far as it can be understood.
            if playbook.entries.is_empty() {
                self.give_up(spot.hiding_tasks(), None);
            }
        }
        self.foresee_revivals(&playbook.entries);
        files.push(path.to_owned());
        for entry in &playbook.entries {
            match entry {
                _ if self.fuel == 0 => break,
                Entry::Play(play) => {
                    self.enter_dir(dir);
                    self.play(play, path, imports);
                }
                Entry::Import { file, keywords, .. } => {
                    self.fuel = self.fuel.saturating_sub(imports.keywords.len() as u64 + 1);
                    let keywords = [imports.keywords.as_slice(), std::slice::from_ref(keywords)].concat();
                    let vars = keywords.iter().map(|import| import.vars.clone()).collect();
                    let scope = Scope::new(PlayScope { vars, ..PlayScope::default() });
                    if file.as_const().is_none() {
                        self.enter_dir(dir);
                    }
                    let is_running = |imported: &Path, files: &[PathBuf]| {
                        files.iter().any(|file| fs::canonical(db, file) == fs::canonical(db, imported))
                    };
                    for (when, found) in
                        self.imported(&scope, None, file, |world, name| search::playbook(db, &world.search, dir, name))
                    {
                        match found {
                            Ok((imported, _)) if is_running(&imported, files) => {
                                self.error(Rule::InvalidFile, file.span, "this playbook imports itself")
                            }
                            Ok((imported, holder)) => {
                                let (keywords, collection) = (keywords.clone(), holder.or(imports.collection));
                                self.playbook(
                                    &imported,
                                    &Imports { keywords, collection, when: imports.when & when },
                                    files,
                                )
                            }
                            Err(BlindSpot { subject: Some(name), .. }) if is_in_collection(&name.value) => {
                                self.missing_dependency(name, file.span);
                            }
                            Err(spot) => {
                                self.missing_import(file, &spot);
                                self.give_up(spot, None);
                            }
                        }
                    }
                }
            }
        }
        files.pop();
    }

    /// Runs a role's folder as a play of its own.
    pub(super) fn role_alone(&mut self, path: &Path) {
        let text = |text: &str| Lazy::constant(Span::default(), text.into());
        self.world.search.roles_paths.splice(..0, path.parent().map(Path::to_owned));
        let entry = RoleEntry {
            span: Span::default(),
            name: text(&path.file_name().unwrap_or_default().to_string_lossy()),
            keywords: Arc::default(),
            params: Arc::default(),
            identity: 0,
        };
        let play = Play {
            gather_facts: Some(Lazy::constant(Span::default(), true.into())),
            roles: vec![entry],
            ..Play::new(Span::default(), text("all"))
        };
        self.play(&Arc::new(play), path, &Imports::none(None));
    }

    /// Each play finds `group_vars`, roles and files beside the playbook that it is written in.
    fn enter_dir(&mut self, dir: &Path) {
        if self.world.search.playbook_dir != dir {
            let folders = |run: &Self| ["group_vars", "host_vars"].map(|folder| run.world.vars_dirs(folder));
            let before = folders(self);
            *self.world.search = self.world.search.with_playbook_dir(dir);
            if folders(self) != before {
                self.regroup();
            }
        }
    }

    fn play(&mut self, play: &Arc<Play>, file: &Path, Imports { keywords: imports, collection, when }: &Imports) {
        // An import's vars replace the play's own, and an outer import's replace an inner one's.
        let vars =
            [&play.keywords].into_iter().chain(imports.iter().rev()).map(|keywords| keywords.vars.clone()).collect();
        let mut scope = Scope::new(PlayScope { play: Some(play.clone()), vars, prompts: play.vars_prompt.clone() });
        (scope.files, scope.outer_files) = (vec![file.to_owned()], 1);
        scope.collections.extend(collection);
        self.play = Default::default();
        (*self.world.play_hosts, *self.world.batch) = (Vec::new(), Vec::new());
        self.world.lanes.start_play();
        self.load_vars_files(&[(Lanes::HOSTLESS, Cond::TRUE)], &scope);
        for keywords in imports.iter().chain([&play.keywords]) {
            scope = self.enclose(&scope, keywords, FrameKind::Play);
        }
        self.play_in(play, &Rc::new(scope), *when);
        self.world.exports.go_back(Exports::default());
    }

    fn play_in(&mut self, play: &Play, scope: &Rc<Scope>, when: Cond) {
        let gathering = self.gathering(play, scope);
        let sections = self.compile_play(play, scope);
        let named = play.keywords.name.iter().take(self.world.setup.dialect().names_must_template().into());
        // `fact_path` is an argument of the gathering, and is templated with it.
        let settings = play.settings.iter().filter(|(name, _)| *name != "fact_path").map(|(_, setting)| setting);
        for setting in named.chain(settings).filter(|setting| setting.as_const().is_none()) {
            self.hostless(scope, None, |eval| eval.lazy(setting));
        }
        self.choose_strategy(play, scope);
        let validation = self.validation_of_play(play, scope);
        let hosts = self.play_hosts(play, scope);
        let (mut starts, invocation) = (self.started, self.world.setup.invocation);
        for node in sections.iter().flatten().take_while(|_| !self.started) {
            node.each_task(&mut |task, scope| starts |= is_start(task, scope, invocation));
        }
        if !starts {
            return sections
                .iter()
                .flatten()
                .chain(&gathering)
                .for_each(|node| node.each_task(&mut |task, _| self.history.before_start.extend([task.span])));
        }
        let (mut revivals, mut may_end) = (Vec::new(), false);
        for node in sections.iter().flatten() {
            node.each_task(&mut |task, _| {
                revivals.extend((Meta::of(task) == Some(Meta::ClearHostErrors)).then_some(task.span));
                may_end |= Meta::of(task) == Some(Meta::EndPlay) || task.action.includes_tasks();
            });
        }
        self.revivals.extend(&revivals);
        let batches = self.batches(play, scope, hosts);
        // Where only the run knows the batches, `end_play` in an earlier one may keep any host from starting.
        let unknown_batches = self.play.unknown_order.filter(|_| may_end && play.serial.is_some());
        let when = when & !unknown_batches.map_or(Cond::FALSE, BlindSpot::perhaps);
        // Each batch runs a copy of the play, which knows nothing of the roles that earlier batches included.
        let compiled = (batches.len() > 1).then(|| (Exports::clone(&self.world.exports), self.play.handlers.clone()));
        let keeps_steps = self.reuse.start_play(batches.len());
        for (batch, active) in batches {
            self.reuse.start_batch();
            if let Some((exports, handlers)) = &compiled {
                self.world.exports.go_back(exports.clone());
                self.play.handlers = handlers.clone();
            }
            for lane in if self.world.is_free { self.world.lanes.ids() } else { Vec::new() } {
                let lane = &mut self.world.lanes[lane];
                let races = batch.len() > 1 && active.iter().any(|(other, _)| *other == lane.id());
                lane.settled = races.then(|| Rc::new(lane.variables.clone()));
            }
            self.ledger.start_batch(batch.len());
            *self.world.batch = batch;
            let active: Active =
                active.into_iter().map(|(lane, reach)| (lane, reach & when & !self.play.ended)).collect();
            self.load_vars_files(&active, scope);
            if let Some(gathering) = &gathering {
                self.gather(gathering, &active);
                self.load_vars_files(&active, scope);
            }
            self.steps(validation.as_slice(), &active);
            for section in &sections {
                self.steps(section, &active);
                self.flush_handlers(&active, false);
            }
            self.finish_handing_over();
            self.watch_end_of_play(scope, &active);
        }
        self.reuse.end_play(keeps_steps);
        self.revivals.retain(|span| !revivals.contains(span));
    }

    fn choose_strategy(&mut self, play: &Play, scope: &Scope) {
        let written = play.settings.iter().find(|(name, _)| *name == "strategy").map(|(_, strategy)| strategy);
        let name = match self.static_data(scope, None, written) {
            Given::Known(name) => name.as_str().map(Name::from),
            Given::Absent => self.world.setup.config().strategy,
            Given::Unknown => {
                self.leave_order_to_the_run("strategy", written.map_or(play.span, |strategy| strategy.span));
                None
            }
        };
        self.world.is_free = name.is_some_and(|name| name.ends_with("free") || name.ends_with("host_pinned"));
    }

    pub(super) fn watch_end_of_play(&mut self, scope: &Scope, active: &Active) {
        if self.observer.as_ref().is_some_and(|(watch, _)| watch.looks_at_end()) {
            self.evaluate(self.present(active), scope, None, |eval| eval.watch_end());
        }
    }

    fn gather(&mut self, gathering: &Node, active: &Active) {
        let mut wanting = self.current(active);
        if self.world.setup.config().gathering == Gathering::Smart {
            for (lane, reach) in &mut wanting {
                let done = self.world.lanes[*lane].variables.facts().stored().get(Facts::GATHERED.into());
                *reach &= !done.map_or(Cond::FALSE, |slot| slot.when);
            }
        }
        let started = std::mem::replace(&mut self.started, true);
        self.steps(std::slice::from_ref(gathering), &wanting);
        self.started = started;
    }

    /// The task with which the play gathers facts, if it does.
    fn gathering(&mut self, play: &Play, scope: &Rc<Scope>) -> Option<Node> {
        let asked = self.hostless(scope, None, |eval| eval.switch(play.gather_facts.as_ref())).flatten();
        let asked = asked.unwrap_or((self.world.setup.config().gathering != Gathering::Explicit).into());
        if asked.is_false() {
            return None;
        }
        let constant = |data: Data| Lazy::constant(play.span, data);
        let configured =
            self.world.setup.config().gather_subset.as_ref().map(|subset| constant(subset.join(",").into()));
        let args = play.gather_subset.clone().or(configured).map(|subset| (constant("gather_subset".into()), subset));
        let fact_path = play.settings.iter().filter(|(name, _)| *name == "fact_path");
        let args = args.into_iter().chain(fact_path.map(|(_, path)| (constant("fact_path".into()), path.clone())));
        let always = scope.tags.is_empty() || !self.world.setup.dialect().play_tags_select_gathering();
        let keywords = Keywords {
            name: Some(constant("Gathering Facts".into())),
            tags: Vec::from_iter(always.then(|| constant("always".into()))),
            ..Keywords::default()
        };
        let task = Task {
            span: play.span,
            keywords: Arc::new(keywords),
            module: "gather_facts".into(),
            action: Action::GatherFacts,
            args: Vec::from_iter(args),
            ..Task::default()
        };
        Node::guarded(asked, vec![self.leaf(&Arc::new(task), scope)?]).pop()
    }

    /// Cuts the play's hosts as `serial` says, and gives each batch lanes of its own.
    fn batches(
        &mut self,
        play: &Play,
        scope: &Scope,
        hosts: Vec<(HostId, Cond)>,
    ) -> Vec<(Vec<(HostId, Cond)>, Active)> {
        let sizes = match self.static_data(scope, None, play.serial.as_ref()) {
            Given::Known(serial) => serial.as_slice().map_or(vec![serial.clone()], <[Data]>::to_vec),
            Given::Absent => Vec::new(),
            Given::Unknown => {
                self.leave_order_to_the_run("serial", play.serial.as_ref().map_or(play.span, |serial| serial.span));
                Vec::new()
            }
        };
        let size = |written: &Data| {
            let text = crate::ansible::python::to_str(written);
            let percent = text.strip_suffix('%').and_then(|percent| percent.parse::<f64>().ok());
            percent
                .map_or(text.parse().unwrap_or(0), |percent| ((percent / 100.0 * hosts.len() as f64) as usize).max(1))
        };
        let (mut batches, mut left) = (Vec::new(), hosts.as_slice());
        while !left.is_empty() {
            let wanted = sizes.get(batches.len()).or(sizes.last()).map_or(0, size);
            let (batch, rest) = left.split_at(if wanted == 0 { left.len() } else { wanted.min(left.len()) });
            batches.push(batch.to_vec());
            left = rest;
        }
        let mut place = vec![None; self.world.lanes.hosts()];
        for (index, batch) in batches.iter().enumerate() {
            batch.iter().for_each(|&(host, when)| place[host] = Some((index, when)));
        }

        for lane in self.world.lanes.ids() {
            self.world.lanes.split_by(lane, |host| place[host]);
        }
        let mut active = vec![Active::new(); batches.len()];
        let mut lanes: Vec<_> = self.world.lanes.iter().map(|lane| (lane.hosts()[0], lane.id())).collect();
        lanes.sort_unstable();
        for (host, lane) in lanes {
            place[host].into_iter().for_each(|(index, when)| active[index].push((lane, when)));
        }

        batches.into_iter().zip(active).collect()
    }
}

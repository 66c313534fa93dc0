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
    lazy::{Lazy, Vars},
    load,
    playbook::{Action, Entry, Keywords, Play, RoleEntry, Task},
    search,
};

use super::{Active, GATHERED, Run, compile::Node};
use crate::{
    eval::{Eval, Sought, Target},
    logic::Cond,
    report::{Rule, Severity},
    state::{BlindSpot, FrameKind, Lanes, PlayScope, Scope},
    value::Item,
    verdict::Context,
};

impl Run<'_> {
    /// `imports` are the keywords of the `import_playbook`s that led here, and `files` the playbooks that hold them.
    pub(super) fn playbook(
        &mut self,
        path: &Path,
        collection: Option<Name>,
        imports: &[Arc<Keywords>],
        files: &mut Vec<PathBuf>,
    ) {
        let (db, dir) = (self.world.db, path.parent().unwrap_or(path));
        self.world.uses(path);
        if !self.world.role_paths.iter().any(|known| known == dir) {
            self.world.role_paths.push(dir.to_owned());
        }
        let playbook = load::playbook(db, path);
        self.problems(&playbook.problems);
        files.push(path.to_owned());
        for entry in &playbook.entries {
            if self.fuel == 0 {
                break;
            }
            match entry {
                Entry::Play(play) => {
                    self.enter_dir(dir);
                    self.play(play, path, collection, imports);
                }
                Entry::Import { file, keywords, .. } => {
                    self.fuel = self.fuel.saturating_sub(imports.len() as u64 + 1);
                    let imports = [imports, std::slice::from_ref(keywords)].concat();
                    let scope = Scope::new(PlayScope {
                        vars: imports.iter().map(|import| import.vars.clone()).collect(),
                        ..PlayScope::default()
                    });
                    if file.as_const().is_none() {
                        self.enter_dir(dir);
                    }
                    let Some(name) = self.static_name(&scope, None, file) else { continue };
                    match search::playbook(db, &self.world.search, dir, &name) {
                        Some((imported, _))
                            if files.iter().any(|file| fs::canonical(db, file) == fs::canonical(db, &imported)) =>
                        {
                            self.note(
                                Rule::InvalidFile,
                                Severity::Error,
                                file.span,
                                "this playbook imports itself".into(),
                                None,
                            );
                        }
                        Some((imported, holder)) => self.playbook(&imported, holder.or(collection), &imports, files),
                        None if name.matches('.').count() >= 2 && !name.contains('/') && !name.ends_with("ml") => {
                            self.missing_dependency(name, false, file.span)
                        }
                        None => self.missing_import(file),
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
        self.play(&Arc::new(play), path, None, &[]);
    }

    /// Each play finds `group_vars`, roles and files beside the playbook that it is written in.
    fn enter_dir(&mut self, dir: &Path) {
        if self.world.search.playbook_dir != dir {
            let folders = |run: &Self| ["group_vars", "host_vars"].map(|folder| run.world.vars_dirs(folder));
            let before = folders(self);
            self.world.search = self.world.search.with_playbook_dir(dir);
            if folders(self) != before {
                self.regroup();
            }
        }
    }

    fn play(&mut self, play: &Arc<Play>, file: &Path, collection: Option<Name>, imports: &[Arc<Keywords>]) {
        // An import's vars replace the play's own, and an outer import's replace an inner one's.
        let vars =
            [&play.keywords].into_iter().chain(imports.iter().rev()).map(|keywords| keywords.vars.clone()).collect();
        let mut scope = Scope::new(PlayScope {
            play: Some(play.clone()),
            vars,
            prompts: play.vars_prompt.clone(),
            ..PlayScope::default()
        });
        (scope.files, scope.outer_files) = (vec![file.to_owned()], 1);
        scope.collections.extend(collection);
        self.handlers.clear();
        self.play_ended = Cond::FALSE;
        (self.world.play_hosts, self.world.batch) = (Vec::new(), Vec::new());
        for lane in self.world.lanes.iter_mut() {
            lane.start_play();
        }
        self.load_vars_files(&[(Lanes::HOSTLESS, Cond::TRUE)], &scope);
        for keywords in imports.iter().chain([&play.keywords]) {
            scope = self.enclose(&scope, keywords, FrameKind::Play);
        }
        let scope = Rc::new(scope);
        let gathering = self.gathering(play, &scope);
        let sections = self.compile_play(play, &scope);
        let named = play.keywords.name.as_ref().filter(|_| self.world.dialect.strict()).into_iter();
        for setting in
            named.chain(play.settings.iter().map(|(_, setting)| setting)).filter(|setting| setting.as_const().is_none())
        {
            self.hostless(&scope, None, |eval| eval.lazy(setting));
        }
        let hosts = self.play_hosts(play, &scope);
        if !self.started && !sections.iter().flatten().any(|node| node.holds_start(self.world.invocation)) {
            return sections
                .iter()
                .flatten()
                .chain(&gathering)
                .for_each(|node| node.each_task(&mut |task, _| self.history.before_start.extend([task.span])));
        }
        for (batch, active) in self.batches(play, &scope, hosts) {
            self.ledger.start_batch(self.history.plays.len(), batch.len());
            self.world.batch = batch;
            self.world.host_lists.get_mut().retain(|list, _| *list != "batch");
            let active: Active = active.into_iter().map(|(lane, reach)| (lane, reach & !self.play_ended)).collect();
            self.load_vars_files(&active, &scope);
            if let Some(gathering) = &gathering {
                self.gather(gathering, &active);
                self.load_vars_files(&active, &scope);
            }
            for section in &sections {
                self.steps(section, &active);
                self.flush_handlers(&active);
            }
            self.watch_end_of_play(&scope, &active);
        }
    }

    fn gather(&mut self, gathering: &Node, active: &Active) {
        let mut wanting = self.current(active);
        for (lane, reach) in wanting.iter_mut().filter(|_| self.world.config.gathering == Gathering::Smart) {
            *reach &= !self.world.lanes[*lane].facts.0.get(&GATHERED.into()).map_or(Cond::FALSE, |slot| slot.when);
        }
        let started = std::mem::replace(&mut self.started, true);
        self.steps(std::slice::from_ref(gathering), &wanting);
        self.started = started;
    }

    /// The task with which the play gathers facts, if it does.
    fn gathering(&mut self, play: &Play, scope: &Rc<Scope>) -> Option<Node> {
        let asked = self.hostless(scope, None, |eval| eval.switch(play.gather_facts.as_ref())).flatten();
        if asked.map_or(self.world.config.gathering == Gathering::Explicit, Cond::is_false) {
            return None;
        }
        let constant = |data: Data| Lazy::constant(play.span, data);
        let configured = self.world.config.gather_subset.as_ref().map(|subset| constant(subset.join(",").into()));
        let args = play.gather_subset.clone().or(configured).map(|subset| (constant("gather_subset".into()), subset));
        let always = scope.tags.is_empty() || !self.world.dialect.play_tags_select_gathering();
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
        self.leaf(&Arc::new(task), scope)
    }

    /// A name that does not template is skipped, since it may need facts that are yet to be gathered.
    fn load_vars_files(&mut self, active: &[(usize, Cond)], scope: &Scope) {
        let Some(play) = scope.play.play.clone().filter(|play| !play.vars_files.is_empty()) else { return };
        for (lane, _) in self.present(active) {
            self.world.lanes[lane].vars_files.clear();
            self.world.lanes[lane].answers.get_mut().clear();
        }
        for alternatives in &play.vars_files {
            let find = |eval: &mut Eval| {
                let (names, undefined) = eval
                    .forgiving(|eval| alternatives.iter().map(|name| Item::one(eval.lazy(name))).collect::<Vec<_>>());
                let skipped =
                    Cond::any(undefined.iter().filter(|raised| raised.fault.is_real()).map(|raised| raised.cond()));
                let gathered = Cond::any(eval.lane.gathered.iter().map(|gathering| gathering.when));
                eval.under(gathered, |eval| {
                    undefined.into_iter().for_each(|raised| eval.raise(raised.cond(), raised.fault))
                });
                eval.at(alternatives.first().map_or(play.span, |name| name.span));
                let optional = eval.lane.hosts.is_empty();
                let found = eval.under(!skipped, |eval| eval.first_existing(&names, &Sought::In("vars"), optional));
                found.into_iter().map(|(when, target)| (when & !skipped, target)).collect::<Vec<_>>()
            };
            for evaluation in self.evaluate(self.present(active), scope, None, find) {
                self.judge(&evaluation, Context { scope, task: None, ran: evaluation.reach, ignored: Cond::FALSE });
                for (when, target) in evaluation.result {
                    let vars = self.vars_file(&target, play.span);
                    self.world.lanes[evaluation.lane].vars_files.push((when, vars));
                    self.world.lanes[evaluation.lane].answers.get_mut().clear();
                }
            }
            self.ledger.narrow();
        }
    }

    fn vars_file(&mut self, target: &Target, play: Span) -> Arc<Vars> {
        let Target::File(path) = target else {
            self.world.add_blind_spot(BlindSpot {
                span: play,
                reason: "it may be in a vars file that could not be found",
                prefix: None,
                any_name: true,
            });
            return Arc::default();
        };
        self.world.uses(path);
        let file = load::vars(self.world.db, path, &self.world.invocation.vault_passwords);
        self.problems(&file.problems);
        self.world.loads(&file.vars);
        file.vars.clone()
    }

    /// Cuts the play's hosts as `serial` says, and gives each batch lanes of its own.
    fn batches(
        &mut self,
        play: &Play,
        scope: &Scope,
        hosts: Vec<(HostId, Cond)>,
    ) -> Vec<(Vec<(HostId, Cond)>, Active)> {
        let serial = play.serial.as_ref().and_then(|serial| self.hostless(scope, None, |eval| eval.lazy(serial)));
        let sizes = serial
            .as_ref()
            .and_then(|serial| serial.as_known())
            .map_or(Vec::new(), |serial| serial.as_slice().map_or(vec![serial.clone()], <[Data]>::to_vec));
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
        for lane in self.world.lanes.iter().map(|lane| lane.id).collect::<Vec<_>>() {
            self.world.lanes.split_by(lane, |host| place[host]);
        }
        let mut active = vec![Active::new(); batches.len()];
        let mut lanes: Vec<_> = self.world.lanes.iter().map(|lane| (lane.hosts[0], lane.id)).collect();
        lanes.sort_unstable();
        for (host, lane) in lanes {
            place[host].into_iter().for_each(|(index, when)| active[index].push((lane, when)));
        }

        batches.into_iter().zip(active).collect()
    }
}

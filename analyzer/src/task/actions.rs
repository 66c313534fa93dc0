//! The actions that read or set variables themselves. Any other module only has a result.

use std::path::Path;

use playproof_graph::{
    Data, Name, fs,
    playbook::{Action, FromFiles},
    plugins::{self, ModuleFacts},
};

use super::{
    Effect, Execution, Included, RoleInclude, Store,
    results::{Known, TaskResult},
};
use crate::{
    ansible::tables::{self, facts},
    eval::{Arguments, Sought, Target},
    logic::{Cond, Sym, Traits, shapes},
    state::{BlindSpot, Gathering, Part},
    value::{Item, Map, Value},
};

impl Execution<'_, '_> {
    pub(super) fn act(&mut self, arguments: &Arguments) -> TaskResult {
        let (task, mut known) = (self.task, Known::default());
        let module = self.module(arguments);
        let effects = self.effects.len();
        match task.action {
            Action::SetFact => known.entries.push(("ansible_facts", self.set_fact(arguments))),
            Action::IncludeVars => self.include_vars(arguments),
            Action::Setup | Action::GatherFacts => self.gather(arguments),
            Action::AddHost => self.add_host(arguments),
            Action::GroupBy => self.group_by(arguments),
            Action::Include | Action::IncludeTasks => self.include_tasks(arguments),
            Action::IncludeRole => self.include_role(arguments),
            Action::Meta => {
                let action = self.text(arguments, &["_raw_params"]).unwrap_or_default();
                self.effects.push(Effect::Meta { when: self.eval.path, action });
            }
            Action::Assert => {
                let mark = self.eval.log.raised.len();
                known.fails = Some(!self.eval.conditionals(&task.expressions) & !self.eval.failed_since(mark));
            }
            Action::Stat => {
                known.exists = arguments.named("path").map_or(Cond::FALSE, |path| {
                    self.eval.any_arm(path, |eval, path| {
                        let is_standard = path.as_str().is_some_and(tables::is_standard_path);
                        eval.consult(Part::Paths);
                        let noted = eval.lane.paths.get(path).copied();
                        let is_shipped = || {
                            (path.as_str().is_some_and(|path| eval.is_shipped(path)) && eval.runs_on_controller())
                                .into()
                        };

                        noted.unwrap_or_else(is_shipped) | is_standard.into()
                    })
                })
            }
            Action::Uri => known.entries.extend(self.accepted_status(arguments).map(|status| ("status", status))),
            Action::Fail => known.fails = Some(Cond::TRUE),
            Action::Debug => {
                for var in &task.expressions {
                    self.eval.forgiving(|eval| eval.bare(var));
                    // Only the user knows whether the run is verbose enough for it.
                    if arguments.named("verbosity").is_none() {
                        self.eval.check_unspliced(var);
                    }
                }
                known.entries.extend(arguments.named("msg").map(|msg| ("msg", msg.clone())));
            }
            Action::Template => self.template(arguments),
            Action::Replace => {
                task.arg("replace").into_iter().for_each(|replacement| self.eval.check_replacement(replacement))
            }
            Action::Lineinfile
                if arguments.named("backrefs").is_some_and(|flag| self.eval.as_switch(flag.clone()).is_true()) =>
            {
                task.arg("line").into_iter().for_each(|replacement| self.eval.check_replacement(replacement));
            }
            _ if module.is_none() => self.unknown_module(arguments),
            _ => {}
        }
        if let Some(name) = arguments
            .named("dest")
            .or(arguments.named("path").filter(|_| task.action != Action::Stat))
            .and_then(file_name)
        {
            self.effects.push(Effect::Wrote(name));
        }
        self.note_path(arguments);
        let module = module.unwrap_or_else(tables::unknown_module);
        if let Some(shape) = module.facts {
            for (key, entry) in Map::over(self.fresh(shape)).spelled_out().entries {
                self.write(Store::Facts, key.as_str().unwrap_or_default().into(), entry.when, entry.value);
            }
            if let tables::Shape::Map { rest: Some(_), .. } = shape {
                self.blind_prefix(&task.module);
            }
        }
        self.show_effects(effects);
        let result = self.result(module, known);
        let lost = (result.failed & self.handled()) | (result.skipped & Cond::from(!module.may_skip));
        if !lost.is_false() {
            for effect in &mut self.effects[effects..] {
                match effect {
                    Effect::Write { slot, .. } => slot.when &= !lost,
                    Effect::Gather { gathering, .. } => gathering.when &= !lost,
                    _ => {}
                }
            }
        }
        result
    }

    pub(super) fn gather(&mut self, arguments: &Arguments) {
        let world = self.eval.world;
        let mut words = |name| {
            let given = self.eval.flatten(Vec::from_iter(arguments.named(name).cloned().map(Item::one)), 1, true);
            let words = given
                .iter()
                .map(|word| Some(self.eval.settle(&word.value).as_str().filter(|_| word.is_certain())?.to_owned()));
            Some(
                Option::<Vec<_>>::from_iter(words)?
                    .iter()
                    .flat_map(|word| word.split(','))
                    .map(|word| word.trim().to_owned())
                    .collect::<Vec<_>>(),
            )
        };
        let (subset, filter) = (words("gather_subset"), words("filter"));
        let certain = if subset.is_some() && filter.is_some() { Cond::TRUE } else { Sym::opaque().truth() };
        let subset = subset.filter(|subset| !subset.is_empty()).unwrap_or_else(|| vec!["all".into()]);
        let collectors =
            facts::collectors(&subset.iter().map(String::as_str).collect::<Vec<_>>(), world.dialect.ansible);
        let gathering = Gathering {
            when: self.eval.path & certain,
            collectors,
            filter: filter
                .iter()
                .flatten()
                .filter(|pattern| !pattern.is_empty())
                .filter_map(|pattern| glob::Pattern::new(pattern).ok())
                .collect(),
        };
        self.effects.push(Effect::Gather { owner: self.owner, gathering });
        if self.task.action == Action::GatherFacts {
            self.write(Store::Facts, crate::run::GATHERED.into(), Cond::TRUE, Cond::TRUE.into());
        }
    }

    /// The first of these arguments that is given, if it is known.
    pub(super) fn text(&mut self, arguments: &Arguments, names: &[&str]) -> Option<Name> {
        let value = names.iter().find_map(|name| arguments.named(name))?;
        self.eval.settle(value).as_str().map(|text| text.trim().into())
    }

    /// The file that an argument names.
    pub(super) fn file(&mut self, arguments: &Arguments, names: &[&str], sought: &Sought) -> Vec<(Cond, Target)> {
        let Some((name, value)) = names.iter().find_map(|name| Some((name, arguments.named(name)?))) else {
            return vec![(Cond::TRUE, Target::Unknown)];
        };
        self.eval.at(self.task.arg(name).map_or(self.task.span, |written| written.span));
        let value = match value.as_str() {
            Some(name) if self.task.action == Action::IncludeVars => Value::text(name.trim_end_matches('\n')),
            _ => value.clone(),
        };
        self.eval.first_existing(&[Item::one(value)], sought, false)
    }

    /// A later `stat` of a path that this task makes or waits for will find it, and the folders above it.
    fn note_path(&mut self, arguments: &Arguments) {
        let state = arguments.named("state").map(Value::as_str);
        let exists = match self.task.action {
            Action::Copy | Action::Template | Action::GetUrl | Action::Assemble => true,
            Action::File | Action::WaitFor => state.is_none_or(|state| state.is_some_and(|state| state != "absent")),
            _ => return,
        };
        for (when, path) in ["dest", "path"]
            .iter()
            .find_map(|name| arguments.named(name))
            .iter()
            .flat_map(|path| path.arms().into_owned())
        {
            let exists = exists && !self.eval.world.invocation.check && self.handled().is_false();
            let when = self.eval.path & when;
            let folders =
                path.as_str().filter(|_| exists).into_iter().flat_map(|path| Path::new(path).ancestors().skip(1));
            self.effects.extend(folders.map(|folder| Effect::Path {
                when,
                path: Value::text(&folder.to_string_lossy()),
                exists,
            }));
            self.effects.push(Effect::Path { when, path, exists });
        }
    }

    fn include_tasks(&mut self, arguments: &Arguments) {
        for (when, target) in self.file(arguments, &["_raw_params", "file"], &Sought::Tasks) {
            match target {
                Target::File(path) => self.include(when, Included::Tasks(path)),
                Target::Unknown => self.blind("it may be set in an included file that could not be found"),
            }
        }
    }

    fn include_role(&mut self, arguments: &Arguments) {
        let mut switch = |name, usual: bool| {
            arguments.named(name).map_or(usual, |flag| !self.eval.as_switch(flag.clone()).is_false())
        };
        let (public, allow_duplicates, validate) =
            (switch("public", false), switch("allow_duplicates", true), switch("rolespec_validate", true));
        let [defaults, vars, handlers] =
            ["defaults_from", "vars_from", "handlers_from"].map(|name| self.text(arguments, &[name]));
        let name = arguments.named("name").or(arguments.named("role")).cloned().unwrap_or_else(Value::opaque);
        for (named, name) in name.arms().iter() {
            for (chosen, tasks) in arguments.named("tasks_from").unwrap_or(&Value::NONE).arms().iter() {
                let (Value::Known(Data::Str(name)), Value::Known(tasks)) =
                    (self.eval.settle(name), self.eval.settle(tasks))
                else {
                    self.blind("it may be set by a role whose name only the run knows");
                    continue;
                };
                let from = FromFiles { tasks: tasks.as_str().map(Name::from), defaults, vars, handlers };
                let hidden = self.eval.log.secret && self.task.arg("name").is_none_or(|name| name.as_const().is_none());
                self.include(
                    *named & *chosen,
                    Included::Role(RoleInclude {
                        name: Name::from(&name),
                        hidden,
                        from,
                        public,
                        allow_duplicates,
                        validate,
                    }),
                );
            }
        }
    }

    fn include(&mut self, when: Cond, what: Included) {
        self.effects.push(Effect::Include {
            when: self.eval.path & when,
            what,
            index: self.index,
            items: self.eval.bound().to_vec(),
        });
    }

    fn template(&mut self, arguments: &Arguments) {
        for (when, target) in self.file(arguments, &["src"], &Sought::In("templates")) {
            if let Target::File(path) = target {
                self.eval.under(when, |eval| eval.render_file(&path, Vec::new(), arguments, true));
            }
        }
    }

    /// A module defines variables only if its name or its source suggests facts, and then only names found in that
    /// source or in its arguments. Whether it really does is not known.
    fn unknown_module(&mut self, arguments: &Arguments) {
        let (world, action) = (self.eval.world, self.task.module);
        let cached = world.caches.module_facts.borrow().get(&action).cloned();
        let source = cached.unwrap_or_else(|| {
            let mut config = world.config.clone();
            config.module_paths.extend(
                world.invocation.module_paths.iter().map(|path| fs::normalize(&world.invocation.cwd.join(path))),
            );
            let found = plugins::module_facts(world.db, &world.search, &config, &world.role_paths, &action);
            world.caches.module_facts.borrow_mut().insert(action, found.clone());
            found
        });
        let mut names = match source {
            ModuleFacts::Facts(names) => names.to_vec(),
            ModuleFacts::NotFound if action.contains("fact") => {
                self.blind_prefix(&action);
                Vec::new()
            }
            _ => return,
        };
        for (name, value) in &arguments.named {
            names.push(*name);
            names.extend(value.as_str().filter(|text| text.len() < 64).map(Name::from));
            names.extend(value.pairs().into_iter().flatten().filter_map(|(key, _)| key.value.as_str().map(Name::from)));
        }
        let owner = Some(self.eval.lane.who());
        for name in names {
            let sets = Sym::named(owner, format!("<sets {name}>").into(), &shapes::BOOL, Traits::OPAQUE).truth();
            self.write(
                Store::Facts,
                name,
                sets,
                Sym::named(owner, format!("<set {name}>").into(), &shapes::ANY, Traits::OPAQUE).into(),
            );
        }
    }

    /// A module named `ec2_metadata_facts` may set `ec2_*` and `ansible_ec2_*`.
    fn blind_prefix(&mut self, action: &str) {
        let word = action.rsplit('.').next().and_then(|name| name.split('_').next()).unwrap_or(action);
        for prefix in [word.to_owned(), format!("ansible_{word}")] {
            let reason = "it may be set by a module that playproof does not model";
            self.effects.push(Effect::Blind(BlindSpot {
                span: self.task.span,
                reason,
                prefix: Some(prefix),
                any_name: false,
            }));
        }
    }
}

/// The last part of a path, if that much is known.
fn file_name(path: &Value) -> Option<String> {
    let last = path.as_sym().map_or(Some(path), |sym| sym.args.last())?.as_str()?;
    last.rsplit('/').next().map(String::from)
}

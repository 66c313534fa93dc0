//! The actions that read or set variables themselves. Any other module only has a result.

use std::path::Path;

use playproof_graph::{fs, playbook::Action};

use super::{
    Effect, Execution, Meta, Store,
    results::{Known, TaskResult},
};
use crate::{
    ansible::{tables, tables::facts},
    domain::{Cond, Item, Map, Sym, Value},
    state::{Facts, Gathering, Written},
    template::{Arguments, Presence},
    vars::Eval,
};

impl Execution<'_, '_> {
    pub(super) fn act(&mut self, arguments: &Arguments) -> TaskResult {
        let (task, mut known) = (self.task, Known::default());
        let module = if self.is_replaced() { None } else { self.module(arguments) };
        let effects = self.effects.len();
        match self.action {
            _ if self.is_replaced() => self.other_module(arguments, false),
            Action::SetFact => known.entries.push(("ansible_facts", self.set_fact(arguments))),
            Action::IncludeVars => self.include_vars(arguments),
            Action::Setup | Action::GatherFacts => self.gather(arguments),
            Action::AddHost => self.add_host(arguments),
            Action::GroupBy => self.group_by(arguments),
            Action::Include | Action::IncludeTasks => self.include_tasks(arguments),
            Action::IncludeRole => self.include_role(arguments),
            Action::Meta => {
                self.effects.extend(Meta::of(task).map(|action| Effect::Meta { when: self.eval.path(), action }))
            }
            Action::Assert => {
                let (holds, failed) = self.eval.failing(|eval| eval.assertions(&task.expressions));
                known.fails = Some(!holds & !failed);
            }
            Action::Stat => {
                known.exists = arguments.named("path").map_or(Cond::FALSE, |path| self.is_known_to_exist(path))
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
            Action::Template => self.render_argument(arguments, "src", false),
            Action::Replace => {
                task.arg("replace").into_iter().for_each(|replacement| self.eval.check_replacement(replacement))
            }
            Action::Lineinfile
                if arguments.named("backrefs").is_some_and(|flag| self.eval.as_switch(flag.clone()).is_true()) =>
            {
                task.arg("line").into_iter().for_each(|replacement| self.eval.check_replacement(replacement));
            }
            Action::Other => self.other_module(arguments, module.is_some()),
            _ => {}
        }
        self.note_written(arguments);
        self.note_path(arguments);
        let module = module.unwrap_or_else(tables::unknown_module);
        if let Some(shape) = module.facts {
            for (key, entry) in Map::over(self.fresh(shape)).spelled_out().entries {
                self.write(Store::Facts, key.as_str().unwrap_or_default().into(), entry.when, entry.value);
            }
            if let tables::Shape::Map { rest: Some(_), .. } = shape {
                self.may_set_facts();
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
        let ansible = self.eval.settings.dialect.ansible;
        let mut words = |name| {
            let given = self.eval.flatten(
                Vec::from_iter(arguments.named(name).cloned().map(|value| value.as_written()).map(Item::one)),
                1,
                true,
            );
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
        let is_usual = !self.gathers_with_other_modules();
        let certain = if is_usual && subset.is_some() && filter.is_some() { Cond::TRUE } else { Sym::opaque().truth() };
        let subset = subset.filter(|subset| !subset.is_empty()).unwrap_or_else(|| vec!["all".into()]);
        let collectors = facts::collectors(&subset.iter().map(String::as_str).collect::<Vec<_>>(), ansible);
        let gathering = Gathering {
            when: self.eval.path() & certain,
            collectors,
            filter: filter
                .iter()
                .flatten()
                .filter(|pattern| !pattern.is_empty())
                .filter_map(|pattern| glob::Pattern::new(pattern).ok())
                .collect(),
        };
        self.effects.push(Effect::Gather { owner: self.owner, gathering });
        if self.action == Action::GatherFacts {
            self.write(Store::Facts, Facts::GATHERED.into(), Cond::TRUE, Cond::TRUE.into());
        }
    }

    /// The condition under which `stat` is sure to find the path.
    fn is_known_to_exist(&mut self, path: &Value) -> Cond {
        let mut exists = Cond::FALSE;
        for (when, path) in path.arms().iter() {
            let made = self.eval.env.state.made_path(path.clone());
            let mut is_shipped = |path: &str| {
                matches!(self.eval.env.state.presence(path.into()), Presence::File | Presence::Folder)
                    && self.runs_on_controller()
            };
            let is_standard = path.as_str().is_some_and(tables::is_standard_path);
            exists |= *when
                & (made.unwrap_or_else(|| path.as_str().is_some_and(&mut is_shipped).into()) | is_standard.into());
        }
        exists
    }

    /// Whether the task's module surely runs on the controller.
    fn runs_on_controller(&mut self) -> bool {
        let (enclosing, own) = (self.enclosing, &*self.task.keywords);
        let mut others = enclosing.inherited(own).rev().flat_map(|keywords| &keywords.others);
        let keyword = others.find(|(name, _)| *name == "connection").and_then(|(_, value)| value.as_written());
        let is_local = |eval: &mut Eval| match enclosing.keyword(own, |keywords| &keywords.delegate_to) {
            Some(delegate) => matches!(eval.lazy(delegate).as_str(), Some("localhost" | "127.0.0.1")),
            None => eval.find_variable("ansible_connection".into()).value.as_str() == Some("local"),
        };
        keyword == Some("local") || self.eval.forgiving(is_local).0
    }

    /// A later task may read the file that this one writes.
    fn note_written(&mut self, arguments: &Arguments) {
        let path = arguments.named("dest").or(if self.action == Action::Stat { None } else { arguments.named("path") });
        let changes_contents = !matches!(self.action, Action::File | Action::WaitFor);
        let downloaded =
            matches!(self.action, Action::GetUrl | Action::Uri | Action::Unarchive) || self.module == "fetch";
        for (_, path) in path.iter().flat_map(|path| path.arms().into_owned()) {
            let whole = path.as_str().filter(|path| changes_contents && path.starts_with('/'));
            let path_if_known = whole.map(|path| fs::normalize(Path::new(path)));
            self.effects
                .extend(file_name(&path).map(|name| Effect::Wrote(Written { name, path: path_if_known, downloaded })));
        }
    }

    /// A later `stat` of a path that this task makes or waits for will find it, and the folders above it.
    fn note_path(&mut self, arguments: &Arguments) {
        let state = arguments.named("state").map(Value::as_str);
        let exists = match self.action {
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
            let exists = exists && !self.eval.settings.check && self.handled().is_false();
            let when = self.eval.path() & when;
            let made = if exists { path.as_str() } else { None };
            let folders = made.into_iter().flat_map(|path| Path::new(path).ancestors().skip(1));
            self.effects.extend(folders.map(|folder| Effect::Path {
                when,
                path: Value::text(&folder.to_string_lossy()),
                exists,
            }));
            self.effects.push(Effect::Path { when, path, exists });
        }
    }
}

/// The last part of a path, if that much is known.
fn file_name(path: &Value) -> Option<String> {
    let last = path.as_sym().map_or(Some(path), |sym| sym.args.last())?.as_str()?;
    last.rsplit('/').next().map(String::from)
}

//! The actions that read or set variables themselves. Any other module only has a result.

use playproof_graph::playbook::{Action, Conditional};

use super::{
    Effect, Execution, Meta, Store,
    results::{Known, TaskResult},
};
use crate::{
    ansible::{tables, tables::Shape},
    domain::{Cond, Map, Marked},
    template::Arguments,
};

impl Execution<'_, '_> {
    pub(super) fn act(&mut self, arguments: &Arguments) -> TaskResult {
        let (task, mut known) = (self.task, Known::default());
        let module = if self.is_replaced() { None } else { self.module(arguments) };
        let (effects, faults) = (self.effects.len(), self.eval.faults_so_far());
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
                if holds.as_written().is_false() {
                    self.note_message(arguments);
                }
            }
            Action::Stat => {
                known.exists = arguments.named("path").map_or(Cond::FALSE, |path| self.is_known_to_exist(path))
            }
            Action::Uri => known.entries.extend(self.accepted_status(arguments).map(|status| ("status", status))),
            Action::ValidateArgumentSpec => self.validate_argument_spec(arguments),
            Action::Fail => {
                known.fails = Some(Cond::TRUE);
                self.note_message(arguments);
            }
            Action::Debug => {
                for var in &task.expressions {
                    self.eval.forgiving(|eval| eval.bare(var));
                    if self.is_too_quiet(arguments) == Some(false) {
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
        let setting = self.enclosing.keyword(&task.keywords, |keywords| &keywords.check_mode);
        let checking = self.eval.switch(setting).unwrap_or(self.eval.settings.check.into());
        if module.is_some() {
            self.seek_source(arguments, checking);
        }
        if self.overrules_failure() {
            let failed = self.eval.overrule_since(faults);
            known.fails = known.fails.or((!failed.is_false()).then_some(failed));
        }
        self.note_written(arguments, module.is_some());
        self.note_path(arguments, checking);
        let module = module.unwrap_or_else(tables::unknown_module);
        self.faulty.push((self.eval.failed_since(faults), module.faulty));
        known.refuses = module.takes.is_some_and(|takes| {
            matches!(takes, Shape::Map { rest: None, .. })
                && arguments.named.iter().any(|(name, _)| !name.is_empty() && takes.key(name).is_none())
        });
        if let Some(shape) = module.facts {
            for (key, entry) in Map::over(self.fresh(shape)).spelled_out().entries {
                self.write(Store::Facts, key.as_str().unwrap_or_default().into(), entry.when, entry.value);
            }
            if let Shape::Map { rest: Some(_), .. } = shape {
                self.may_set_facts();
            }
        }
        self.show_effects(effects);
        let result = self.making_result(|execution| execution.result(&module, &known, checking));
        // Where a failure stops the run, the analysis carries on as though the action had worked.
        let lost = result.failed.pick(self.handled(), !result.worked);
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

    /// Whether `failed_when: false` has the last word on what goes wrong inside the action.
    pub(super) fn overrules_failure(&self) -> bool {
        let is_returned = match self.action {
            Action::IncludeVars | Action::ValidateArgumentSpec => true,
            Action::Template | Action::Copy | Action::Script | Action::Unarchive => {
                self.eval.settings.dialect.actions_return_their_failures()
            }
            _ => false,
        };
        let is_false = |it: &Conditional| matches!(it, Conditional::Other(it) if it.as_const() == Some(&false.into()));
        is_returned && self.task.failed_when.iter().any(is_false)
    }

    fn note_message(&mut self, arguments: &Arguments) {
        let message = ["fail_msg", "msg"].into_iter().find_map(|name| Some((name, arguments.named(name)?)));
        if let Some((name, message)) = message
            && let Some(text) = message.as_str()
        {
            self.eval.says(Marked { value: text.into(), mark: self.marks_of(name).1 });
        }
    }
}

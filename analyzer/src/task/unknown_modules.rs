//! Modules that playproof does not model. None is ever executed.

use playproof_graph::{Name, config::Affects, playbook::Action, plugins::ModuleFacts};

use super::{Execution, Store};
use crate::{
    domain::{BlindSpot, Mark, Marked, Names, Obstacle, Sym, Traits, Unchecked, shapes},
    template::Arguments,
};

impl Execution<'_, '_> {
    /// `has_table` says whether its result is known. Even then it may be one that renders a template.
    pub(super) fn other_module(&mut self, arguments: &Arguments, has_table: bool) {
        self.render_for_plugin(arguments, has_table && !self.module.contains('.'));
        if !has_table {
            self.guess_facts(arguments);
        }
    }

    /// A module named `ec2_metadata_facts` may set `ec2_*` and `ansible_ec2_*`.
    pub(super) fn may_set_facts(&mut self) {
        let word = self.module.rsplit('.').next().and_then(|name| name.split('_').next()).unwrap_or_default();
        [word.to_owned(), format!("ansible_{word}")].iter().for_each(|prefix| self.may_set_names(prefix));
    }

    fn may_set_names(&mut self, prefix: &str) {
        let spot = BlindSpot::new(Unchecked::FactsModule, self.task.span).about(self.marked_module());
        self.eval.give_up(spot.defining(Names::starting(prefix)));
    }

    /// Whether `facts_modules` or its like decides what this task gathers. Any fact may then be set, or missing.
    pub(super) fn gathers_with_other_modules(&mut self) -> bool {
        let setting = self.eval.settings.config.unsupported.iter().find(|setting| setting.affects == Affects::Facts);
        let Some(setting) = setting else { return false };
        if self.action != Action::GatherFacts {
            return false;
        }
        let spot =
            BlindSpot::new(Unchecked::UnsupportedSetting, setting.span).about(Marked::public(setting.written.into()));
        self.eval.give_up(spot.defining(Names::starting("ansible_")));
        true
    }

    /// Whether the project has a module of this name, which replaces the one that playproof knows.
    pub(super) fn is_replaced(&self) -> bool {
        let is_structural = self.action.includes_tasks() || self.action == Action::Meta;
        !self.task.is_builtin && !is_structural && self.eval.settings.own_plugins.has_module(self.module)
    }

    pub(super) fn marked_module(&self) -> Marked<Name> {
        let is_written = self.task.templated_action.is_none() && !self.task.span.is_hidden();
        Marked { value: self.module, mark: if is_written { Mark::PUBLIC } else { self.mark } }
    }

    /// A module defines variables only if its name or its source suggests facts, and then only names found in that
    /// source or in its arguments. Whether it really does is not known.
    fn guess_facts(&mut self, arguments: &Arguments) {
        let mut names = match self.eval.env.state.module_facts(self.module) {
            ModuleFacts::Facts { names, prefixes } => {
                prefixes.iter().for_each(|prefix| self.may_set_names(prefix));
                Vec::from_iter(names.iter().copied().map(Marked::public))
            }
            ModuleFacts::NotFound if self.module.contains("fact") => {
                self.may_set_facts();
                Vec::new()
            }
            _ => return,
        };
        for (name, value) in &arguments.named {
            let (name, mark) = self.marks_of(name);
            let keys = value.pairs().into_iter().flatten().filter_map(|(key, _)| key.value.as_str().map(Name::from));
            let words = value.as_str().filter(|text| text.len() < 64).map(Name::from).into_iter().chain(keys);
            names.extend([name].into_iter().chain(words.map(|value| Marked { value, mark })));
        }
        let (owner, module) = (Some(self.eval.env.state.who()), Obstacle::Module(self.module));
        for name in names {
            let unknown = |what: &str, shape| {
                let fact = Sym::named(owner, format!("<{what} {}>", name.value).into(), shape, Traits::OPAQUE);
                Sym::blocked(module, vec![fact.into()], shape)
            };
            self.made_name(name);
            self.write(
                Store::Facts,
                name.value,
                unknown("sets", &shapes::BOOL).truth(),
                unknown("set", &shapes::ANY).into(),
            );
        }
    }
}

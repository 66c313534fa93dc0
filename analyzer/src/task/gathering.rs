//! `setup` and `gather_facts`.

use playproof_graph::playbook::Action;

use super::{Effect, Execution, Store};
use crate::{
    ansible::tables::{facts, windows_facts},
    domain::{Cond, Item, Sym},
    state::{Facts, Gathering},
    template::Arguments,
};

impl Execution<'_, '_> {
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
        let subset = Vec::from_iter(subset.iter().map(String::as_str));
        let collectors = if self.runs_on_windows() {
            windows_facts::collectors(&subset)
        } else {
            facts::collectors(&subset, ansible)
        };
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
}

//! Every definition that a name may have, in any run.

use playproof_graph::{Data, Name, NameMap, db::Database, dependency::DefinitionKind, lazy::Lazy};

use super::super::switches::{Survey, extra_vars};
use crate::{invocation::Invocation, questions::in_parallel};

#[derive(Default)]
pub(super) struct Definitions {
    names: NameMap<Vec<Definition>>,
    invocations: Vec<Invocation>,
}

pub(super) enum Definition {
    /// Every Ansible gives it as it is written.
    Literal(Data),
    /// It holds a template, or is text that `set_fact` may turn into a bool.
    Computed(Lazy),
    Register,
    Unknown,
}

impl Definitions {
    pub fn of(db: &Database, invocations: &[&Invocation]) -> Definitions {
        let mut all = Definitions { invocations: invocations.iter().copied().cloned().collect(), ..Default::default() };
        for Survey { uses, in_inventory, .. } in in_parallel(db, invocations, |db, it| Survey::of(db, it)) {
            for (name, usage) in &uses.names {
                usage.definitions.iter().for_each(|(kind, value)| all.add(*name, *kind, value.as_ref()));
            }
            // The survey has the values of groups, and not those of hosts.
            for (name, _) in in_inventory.into_iter().filter(|(_, is_shared)| !is_shared) {
                all.add(name, DefinitionKind::VarsFile, None);
            }
        }
        for vars in invocations.iter().flat_map(|invocation| extra_vars(db, invocation)) {
            vars.entries.keys().for_each(|name| all.add(*name, DefinitionKind::VarsFile, None));
        }
        all
    }

    pub fn add(&mut self, name: Name, kind: DefinitionKind, value: Option<&Lazy>) {
        let definition = match (kind, value, value.and_then(Lazy::as_const)) {
            (DefinitionKind::Register, ..) => Definition::Register,
            (DefinitionKind::LoopVar | DefinitionKind::Prompt, ..) | (_, None, _) => Definition::Unknown,
            (DefinitionKind::SetFact, Some(value), Some(Data::Str(_))) | (_, Some(value), None) => {
                Definition::Computed(value.clone())
            }
            (.., Some(data)) => Definition::Literal(data.clone()),
        };
        self.names.entry(name).or_default().push(definition);
    }

    pub fn get(&self, name: Name) -> &[Definition] {
        self.names.get(&name).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, name: Name) -> bool {
        !self.get(name).is_empty() || self.invocations.iter().any(|it| it.supplied.get(name).is_some())
    }

    /// Whether the name has definitions, and each passes.
    pub fn all(&self, name: Name, passes: impl Fn(&Definition) -> bool) -> bool {
        !self.get(name).is_empty() && self.get(name).iter().all(passes)
    }
}

//! `include_tasks` and `include_role`.

use playproof_graph::{Name, playbook::Action};

use super::{Effect, Execution, Included, RoleInclude};
use crate::{
    ansible::python,
    domain::{BlindSpot, Cond, Given, Item, Mark, Marked, Unchecked, Value},
    template::{Arguments, Sought, Target},
};

impl Execution<'_, '_> {
    pub(super) fn include_tasks(&mut self, arguments: &Arguments) {
        for (when, target) in self.file(arguments, &["_raw_params", "file"], Sought::Tasks) {
            let home =
                if matches!(target, Target::File(_)) { Default::default() } else { self.eval.env.state.home_folder() };
            if let Some(path) =
                self.eval.under(when, |eval| eval.readable(target, |spot, name| spot.of_tasks(name, home)))
            {
                self.include(when, Included::Tasks(path.as_str().into()));
            }
        }
    }

    pub(super) fn include_role(&mut self, arguments: &Arguments) {
        let [public, allow_duplicates, validate] = ["public", "allow_duplicates", "rolespec_validate"].map(|name| {
            let flag = arguments.named(name).map(|flag| self.eval.as_switch(flag.clone()).as_written());
            flag.map_or(Given::Absent, |flag| Given::present(flag.as_bool()))
        });
        let [defaults, vars, handlers] =
            ["defaults_from", "vars_from", "handlers_from"].map(|name| self.text(arguments.named(name)));
        let name = self.argument(arguments, &["name", "role"]).unwrap_or(Marked::public(Value::opaque()));
        for (named, role) in name.value.arms().iter() {
            let Given::Known(known) = self.text(Some(role)) else {
                let spot = BlindSpot::new(Unchecked::UnknownRole, self.task.span).of_tasks(role, "/".into());
                self.eval.under(*named, |eval| eval.give_up(spot));
                continue;
            };
            for (chosen, tasks) in arguments.named("tasks_from").unwrap_or(&Value::NONE).arms().iter() {
                let from = [self.text(Some(tasks)), defaults, vars, handlers];
                let name = Marked { value: known, mark: name.mark };
                self.include(
                    *named & *chosen,
                    Included::Role(RoleInclude { name, from, public, allow_duplicates, validate }),
                );
            }
        }
    }

    /// An argument that is a name. A null counts as none.
    pub(super) fn text(&mut self, value: Option<&Value>) -> Given<Name> {
        let given = self.eval.given(value.filter(|value| **value != Value::NONE));
        given.and_then(|text| Some(python::to_str(&text).trim().into()))
    }

    /// The file that the first of these arguments names.
    pub(super) fn file(&mut self, arguments: &Arguments, names: &[&str], sought: Sought) -> Vec<(Cond, Target)> {
        let Some(name) = self.argument(arguments, names) else {
            return vec![(Cond::TRUE, Target::Unread(Unchecked::UnknownFile, Value::opaque()))];
        };
        let value = match name.value.as_str() {
            Some(name) if self.action == Action::IncludeVars => Value::text(name.trim_end_matches('\n')),
            _ => name.value,
        };
        self.eval.first_existing(&[Item::one(value)], sought, false)
    }

    /// The first of these arguments that is given. It is blamed for what goes wrong next.
    pub(super) fn argument(&mut self, arguments: &Arguments, names: &[&str]) -> Option<Marked<Value>> {
        let found = names.iter().find_map(|name| Some((*name, arguments.named(name)?)));
        let mark = found.map_or(self.mark, |(name, _)| self.marks_of(name).1);
        self.eval
            .at(found.and_then(|(name, _)| self.task.arg(name)).map_or(self.task.span, |written| written.span), mark);
        found.map(|(_, value)| Marked { value: value.clone(), mark })
    }

    /// An argument's name with its mark, and the mark of its value.
    pub(super) fn marks_of(&self, name: &str) -> (Marked<Name>, Mark) {
        let found = self.argument_marks.iter().rev().find(|(other, _)| other.value == name).copied();
        found.unwrap_or((Marked::public(name.into()), self.mark))
    }

    fn include(&mut self, when: Cond, what: Included) {
        let (when, items) = (self.eval.path() & when, self.eval.env.bound().to_vec());
        self.effects.push(Effect::Include { when, what, index: self.index, items });
    }
}

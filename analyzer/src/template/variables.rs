//! Reads a variable, and templates a value as it is written.

use std::rc::Rc;

use playproof_graph::{
    Data, Name, Span,
    lazy::{Lazy, LazyKind},
    vault::{self, VaultError},
};

use super::{Environment, Interpreter};
use crate::{
    domain::{
        Cause, Cond, Doubt, Evaluated, Fault, Found, Item, Map, Mark, Marked, Note, Raised, Reached, Risk, Sym, Traits,
        Value, Who, shapes,
    },
    report::Rule,
};

/// What it costs to copy a fault, beside the reads that it has passed through.
const PARTS_PER_FAULT: usize = 4;

impl<E: Environment> Interpreter<'_, E> {
    pub fn find_variable(&mut self, name: Name) -> Found {
        self.find_of(None, name)
    }

    /// A variable here, or in the `hostvars` of `host`.
    pub fn find_of(&mut self, host: Option<Who>, name: Name) -> Found {
        let answer = self.env.variable(host, name, self.site.span);
        self.inputs |= answer.mark;
        for (when, evaluated) in &answer.sources {
            self.enter(evaluated, *when, self.site.read);
        }
        if answer.found.doubt == Some(Doubt::Input) && !(self.site.mark | self.text).has(Mark::SECRET) {
            self.log.notes.push(Note::Input(name, self.site.span));
        }
        Found { value: self.through_read(answer.found.value.clone()), ..answer.found }
    }

    /// Before 2.19, `hostvars` and `vars` give the raw text of a definition that does not template.
    pub(super) fn leniently(&mut self, find: impl FnOnce(&mut Self) -> Found) -> Found {
        if self.settings.dialect.hostvars_must_template() {
            return find(self);
        }
        let mut found = self.shield(find);
        if found.value.traits().has(Traits::UNDEFINED) {
            found.value = self.each_arm(&found.value, |_, arm| match arm {
                Value::Undefined(_) => Value::opaque(),
                other => other.clone(),
            });
        }
        found
    }

    pub(super) fn or_undefined(&mut self, found: Found, cause: impl FnOnce(&Self) -> Cause) -> Value {
        match self.decide(found.when) {
            Cond::TRUE => found.value.given(self.path),
            when => {
                let fault = self.fault(cause(self));
                let is_near_a_local =
                    matches!(fault.cause, Cause::Name { name, of: None } if self.local_near(name).is_some());
                Value::pick(when, found.value, Fault { doubt: found.doubt, is_near_a_local, ..fault }.into())
                    .given(self.path)
            }
        }
    }

    /// The value of the variable `name`, undefined where it is not `found`.
    pub(super) fn or_missing(&mut self, found: Found, name: Name) -> Value {
        let of = if found.when.is_true() { None } else { self.env.viewpoint() };
        let value = self.or_undefined(found, |_| Cause::Name { name, of });
        if let Value::Undefined(fault) = &value
            && fault.is_real()
            && !self.shielded
            && of.is_none()
        {
            self.log.notes.push(Note::Unguarded(self.path, fault.clone()));
        }
        value
    }

    /// Templates a value as written. An undefined part fails it, unless `deferred` leaves that to its user.
    pub fn written(&mut self, lazy: &Lazy, deferred: bool) -> Value {
        match &lazy.kind {
            LazyKind::Const(data) => data.clone().into(),
            LazyKind::Template(snippet) if deferred => self.catching(|eval| eval.snippet(snippet, true)),
            LazyKind::Template(snippet) => self.snippet(snippet, false),
            _ if !self.burn() => Value::opaque(),
            LazyKind::List(items) => {
                Value::list(items.iter().map(|item| Item::one(self.written(item, deferred))).collect::<Vec<_>>())
            }
            LazyKind::Map(entries) => {
                let mut map = Map::default();
                for (key, value) in entries.iter() {
                    // Ansible templates the values of a dict, never its keys.
                    let key = key.as_const().cloned().or_else(|| key.as_written().map(Data::from)).unwrap_or_default();
                    let value = self.written(value, deferred);
                    map.has_lazy_fault |= deferred && !value.undefined().is_false();
                    map.set(key, value);
                }
                map.finish()
            }
            LazyKind::Vault(envelope) => {
                self.inputs |= Mark::SECRET;
                let error = match vault::open(envelope, &self.settings.vault_passwords) {
                    Ok(text) => return Value::text(&text),
                    Err(error) => error,
                };
                // Only an envelope is a vault. Other text here stands for a value that is known to be unknown.
                if error == VaultError::Damaged && vault::is_vault(envelope) {
                    let (_, problem) = error.at(lazy.span);
                    self.raise(
                        Cond::TRUE,
                        Fault::other(Rule::InvalidFile, lazy.span, problem.message).help_if(problem.help),
                    );
                }
                Sym::opaque_call("vault", vec![Value::text(envelope)], &shapes::ANY).into()
            }
        }
    }

    /// Templates a task's argument or keyword.
    pub fn lazy(&mut self, lazy: &Lazy) -> Value {
        self.written(lazy, false)
    }

    /// Templates one part of the definition of `name`.
    pub(super) fn part(&mut self, name: Name, part: Marked<Lazy>) -> Value {
        self.inputs |= part.mark;
        if let Some(data) = part.value.as_const() {
            return data.clone().into();
        }
        let evaluated = self.env.part(name, Marked { value: &part.value, mark: part.mark });
        self.enter(&evaluated, Cond::TRUE, self.site.read);
        self.through_read(evaluated.value.clone())
    }

    /// Takes on the reads and the failures of a definition, as reached through `read` under `when`.
    pub(super) fn enter(&mut self, evaluated: &Rc<Evaluated>, when: Cond, read: Option<Span>) {
        // Variables that read one another pass their faults on again and again.
        if !self.spend(evaluated.log.raised.iter().map(|raised| PARTS_PER_FAULT + raised.fault.via.len()).sum()) {
            return;
        }
        let path = self.path & when;
        self.inputs |= evaluated.mark;
        self.log.nested.push(Reached { what: evaluated.clone(), path, shielded: self.shielded });
        for risk in [Risk::RunTime, Risk::Unknown] {
            if evaluated.log.risks.iter().any(|(_, other)| *other == risk) {
                self.under(when, |eval| eval.risk(risk));
            }
        }
        for raised in evaluated.log.raised.iter().filter(|raised| path.meets(raised.cond())) {
            let fault = read.map_or_else(|| raised.fault.clone(), |read| Rc::new(raised.fault.through(read)));
            self.log.raised.push(Raised { path: path & raised.path, missing: raised.missing, fault });
        }
    }

    /// Makes the read at hand answerable for an undefined value that it passes on.
    fn through_read(&self, value: Value) -> Value {
        let Some(read) = self.site.read.filter(|_| !value.undefined().is_false()) else { return value };
        let arms = value
            .arms()
            .iter()
            .cloned()
            .map(|(when, arm)| match arm {
                Value::Undefined(fault) => (when, fault.through(read).into()),
                other => (when, other),
            })
            .collect();
        Value::choice(arms)
    }

    pub(super) fn count_read(&mut self, read: Span) {
        if read.start < read.end {
            self.log.reads.push(Reached { what: read, path: self.path, shielded: self.shielded });
        }
    }
}

//! Reads a variable: picks among its definitions, and templates the winner.

use std::rc::Rc;

use playproof_graph::{
    Data, DependencyGraph, Name, Span,
    dependency::DefinitionKind,
    lazy::{Lazy, LazyKind},
    vault,
};

use super::{Eval, Evaluated, Level, Reached, Source, memo::Dependency};
use crate::{
    logic::{Cond, Op, Sym, Traits, Who, shapes},
    state::Part,
    value::{Cause, Fault, Found, Item, Map, Value},
};

/// The reason given for a name that a stand-in inventory leaves to the user.
pub const INPUT: &str = "it is an input, which the inventory or the caller must supply";

const PARTLY_SET: &str = "it is not set on every path, and there is no inventory to tell whether that matters";

/// What a name stands for at present, wherever it is read.
pub struct Answer {
    pub found: Found,
    secret: bool,
    sources: Vec<(Cond, Rc<Evaluated>)>,
}

impl PartialEq for Answer {
    fn eq(&self, other: &Answer) -> bool {
        let identity = |(when, evaluated): &(Cond, Rc<Evaluated>)| (*when, Rc::as_ptr(evaluated));
        let same_sources = self.sources.iter().map(identity).eq(other.sources.iter().map(identity));
        same_sources && self.secret == other.secret && self.found == other.found
    }
}

impl Eq for Answer {}

/// Whether the name is a register or a loop variable somewhere, so that no inventory is meant to supply it.
pub fn is_made_by_a_task(graph: &DependencyGraph, name: Name) -> bool {
    graph.kinds(name).any(|kind| matches!(kind, DefinitionKind::Register | DefinitionKind::LoopVar))
}

impl Eval<'_> {
    /// The value of a variable, undefined where it has none.
    pub fn variable(&mut self, name: Name) -> Value {
        let found = self.find_variable(name);
        self.or_undefined(found, |eval| Cause::Name { name, of: eval.viewpoint })
    }

    pub fn find_variable(&mut self, name: Name) -> Found {
        let answer = self.answer_for_memo(name);
        self.take(&answer)
    }

    pub(super) fn answer_for_memo(&mut self, name: Name) -> Rc<Answer> {
        let answer = self.answer(name);
        self.depend(|| Dependency::Variable(name, answer.clone()));
        answer
    }

    pub(super) fn find_host_variable(&mut self, who: Who, name: Name) -> Found {
        let answer = self.host_answer(who, name);
        self.depend(|| Dependency::HostVar(who, name, answer.clone()));
        self.leniently(|eval| eval.take(&answer))
    }

    /// Before 2.19, `hostvars` and `vars` give the raw text of a definition that does not template.
    pub(super) fn leniently(&mut self, find: impl FnOnce(&mut Self) -> Found) -> Found {
        if self.world.dialect.strict() {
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
            when => Value::pick(when, found.value, Fault { doubt: found.doubt, ..self.fault(cause(self)) }.into())
                .given(self.path),
        }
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
                self.log.secret = true;
                match vault::decrypt(envelope, &self.world.invocation.vault_passwords) {
                    Some(text) => Value::text(&text),
                    None => {
                        Sym::intern(Op::Call("vault".into()), vec![Value::text(envelope)], &shapes::ANY, Traits::OPAQUE)
                            .into()
                    }
                }
            }
        }
    }

    /// Templates a task's argument or keyword.
    pub fn lazy(&mut self, lazy: &Lazy) -> Value {
        self.written(lazy, false)
    }

    /// The definition of `name`, if it is one certain list or dict whose parts can be templated separately.
    pub(super) fn container(&self, name: Name) -> Option<Lazy> {
        self.consult(Part::Variable(name));
        if self.viewpoint.is_none() && !self.resolving.is_empty() {
            self.lane.answers.borrow_mut().get(name, self.resolving.last().copied());
        }
        if self.items.iter().any(|(bound, _)| *bound == name) {
            return None;
        }
        let winner = self.definitions(name, false).into_iter().next();
        let winner = winner.filter(|winner| !winner.merges && !self.world.config.merge_hashes)?;
        match winner.source {
            Source::Written(lazy) if winner.when.is_true() && lazy.span.in_file() && !winner.secret => {
                matches!(lazy.kind, LazyKind::List(_) | LazyKind::Map(_)).then_some(lazy)
            }
            _ => None,
        }
    }

    /// Templates one part of the definition of `name`.
    pub(super) fn part(&mut self, name: Name, whole: Span, part: &Lazy) -> Value {
        self.depend(|| Dependency::Place(name, whole));
        if let Some(data) = part.as_const() {
            return data.clone().into();
        }
        let evaluated = self.definition(name, part, false);
        self.depends_on_all_of(&evaluated);
        self.replay(&evaluated, Cond::TRUE, self.site.read);
        self.through_read(evaluated.value.clone())
    }

    pub(super) fn answer(&mut self, name: Name) -> Rc<Answer> {
        self.consult(Part::Variable(name));
        if !self.world.extra_vars.is_empty() {
            self.world.trace(|traces| traces.asked.push(name));
        }
        if let Some(who) = self.viewpoint {
            if let Some(answer) = self.host_answers.get(&(who, name)) {
                return answer.clone();
            }
            let answer = Rc::new(self.reading_for(Part::Variable(name), |eval| eval.resolve(name)));
            self.host_answers.insert((who, name), answer.clone());
            return answer;
        }
        if let Some(answer) = self.lane.answers.borrow_mut().get(name, self.resolving.last().copied()) {
            return answer;
        }
        self.resolving.push(name);
        let answer = Rc::new(self.reading_for(Part::Variable(name), |eval| eval.resolve(name)));
        if self.fuel == 0 || super::magic::is_contextual(&name) {
            self.fleeting();
        }
        self.resolving.pop();
        self.lane.answers.borrow_mut().set(name, answer.clone());
        answer
    }

    pub(super) fn host_answer(&mut self, who: Who, name: Name) -> Rc<Answer> {
        self.fleeting();
        let outer = self.viewpoint.replace(who);
        let answer = self.answer(name);
        self.viewpoint = outer;
        answer
    }

    /// Notes a read of `host`'s state, which is in terms of [`Who::Me`] if that host shares a lane.
    pub(super) fn as_host_has_it(&mut self, found: Found, who: Option<Who>) -> Found {
        let Some(Who::Host(host)) = who else { return found };
        let traits = found.when.traits() | found.value.traits();
        if traits.has(Traits::SYMBOLIC) && self.lane.who() == Who::Me && self.world.lanes.of(host).id == self.lane.id {
            self.peers.push(host);
        }
        Found { when: found.when.localize(host), value: found.value.localize(host), ..found }
    }

    fn resolve(&mut self, name: Name) -> Answer {
        let merging = self.world.config.merge_hashes;
        if !self.world.extra_vars.is_empty() {
            self.world.caches.asked.borrow_mut().insert(name);
        }
        let mut answer = Answer { found: Found::ABSENT, secret: false, sources: Vec::new() };
        if self.returned.may_define(name) {
            self.fleeting();
        }
        // Whether the definitions so far take in the keys of those below them.
        let mut takes_keys = false;
        for definition in self.definitions(name, merging) {
            let (value, doubt) = match &definition.source {
                Source::Stored(value, doubt) => (value.clone(), *doubt),
                Source::Written(lazy) => (lazy.as_const().cloned().map_or(Value::NONE, Value::Known), None),
            };
            let mut found = self.as_host_has_it(
                Found { when: definition.when, value, doubt },
                self.viewpoint.or(Some(self.lane.who())),
            );
            if !found.when.is_true() || definition.level == Level::LoopVar {
                self.fleeting();
            }
            if self.reach.implies(found.when) {
                found.when = Cond::TRUE;
            }
            // Merging comes before templating, so a dict that a template gives is not merged.
            let is_template =
                matches!(&definition.source, Source::Written(lazy) if matches!(lazy.kind, LazyKind::Template(_)));
            let merges = takes_keys && !is_template && answer.found.value.is_map();
            if self.reach.meets(found.when) {
                let is_seen = merges || !answer.found.when.is_true();
                takes_keys = is_seen && !is_template && (merging || definition.merges);
            }
            let wins = if merges { found.when } else { found.when & !answer.found.when };
            if !self.reach.meets(wins) && found.doubt.is_none() {
                continue;
            }
            if let Source::Written(lazy) = &definition.source
                && lazy.as_const().is_none()
            {
                let evaluated = self.definition(name, lazy, definition.secret);
                found.value = evaluated.value.clone();
                answer.sources.push((wins, evaluated));
            }
            answer.secret |= definition.secret;
            if merges && found.value.is_map() {
                let merged = super::lists::combine(&found.value, &answer.found.value, true);
                answer.found.value = Value::pick(found.when, merged, answer.found.value);
            }
            answer.found = answer.found.or(found);
            if self.reach.implies(answer.found.when) {
                answer.found.when = Cond::TRUE;
            }
        }
        if !answer.found.when.is_true() {
            answer.found = answer.found.clone().or(self.unseen(name, !answer.found.when.is_false()));
        }
        answer
    }

    fn definition(&mut self, name: Name, lazy: &Lazy, secret: bool) -> Rc<Evaluated> {
        let strict = self.world.dialect.strict();
        // Text from the command line or from a vault has no place of its own to be remembered by.
        let place = if secret {
            Span { file: Name::default(), start: name.precomputed_hash() as u32, end: 0 }
        } else {
            lazy.span
        };
        // A dict that is read whole from one of its own values is fine from 2.19, but cannot be followed.
        let name = if strict && !matches!(lazy.kind, LazyKind::Template(_)) { Name::default() } else { name };
        self.memoised(place, name, |eval| {
            eval.log.secret = secret;
            if strict { eval.written(lazy, true) } else { eval.catching(|eval| eval.written(lazy, false)) }
        })
    }

    /// A name that no definition supplies may still come from a source that could not be read. One that is
    /// `partly_set` by the project itself is no input, though an inventory could fill the gap.
    fn unseen(&self, name: Name, partly_set: bool) -> Found {
        let mut spots = self.world.blind_spots.iter();
        let blind = spots.find(|spot| spot.claims(&name)).map(|spot| spot.reason);
        let is_input = || self.world.stand_in.is_some() && !is_made_by_a_task(self.world.graph(), name);
        let Some(reason) = blind.or_else(|| is_input().then_some(if partly_set { PARTLY_SET } else { INPUT })) else {
            return Found::ABSENT;
        };
        if reason == INPUT {
            self.world.caches.inputs.borrow_mut().entry(name).or_insert((!self.log.secret).then_some(self.site.span));
        }
        let traits = if blind.is_some() { Traits::OPAQUE } else { Traits::STATE };
        let value = Sym::named(None, name, &shapes::ANY, traits);
        let when = Sym::apply(Op::Has, vec![value.clone().into()], &shapes::BOOL).truth();
        Found { when, value: value.into(), doubt: Some(reason) }
    }

    fn take(&mut self, answer: &Answer) -> Found {
        self.log.secret |= answer.secret;
        for (when, evaluated) in &answer.sources {
            self.replay(evaluated, *when, self.site.read);
        }
        Found { value: self.through_read(answer.found.value.clone()), ..answer.found }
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

//! Resolves a variable: picks among its definitions, and templates the winner.

use std::{ops::ControlFlow, rc::Rc};

use playproof_graph::{
    Name, Span,
    lazy::{Lazy, LazyKind},
};

use super::{
    Context, Definition, Source,
    definitions::{Collector, Stack},
    magic,
    magic::Magic,
    memo::Text,
    read_set::{Dependency, Resolved},
};
use crate::{
    ansible::Level,
    domain::{Cond, Doubt, Evaluated, Found, Mark, Marked, Origin, Value, Who, combine, shapes},
    template::{Answer, Environment},
};

impl Context<'_> {
    /// What a name stands for, in the `hostvars` of `host` or else from the viewpoint at hand.
    pub(super) fn answer(&mut self, host: Option<Who>, name: Name, at: u32) -> Rc<Answer> {
        let host = host.map(|who| self.as_seen(who));
        let resolved = match host.or(self.viewpoint) {
            Some(who) => self.resolved_for(who, name),
            None => {
                let known = self.answers().resolved(name);
                known.unwrap_or_else(|| {
                    let resolved = self.resolve(name);
                    self.answers().set_resolved(name, resolved.clone());
                    resolved
                })
            }
        };
        let answer = resolved.answer.clone();
        // Only a definition is checked by the values that it read. A loop that builds a list would keep it at every length.
        let is_passing = self.in_progress.is_empty()
            && host.is_none()
            && resolved.reads.is_volatile
            && !resolved.reads.crosses_hosts;
        self.state.note(match is_passing {
            true => Dependency::Nested(resolved.reads.clone()),
            false => Dependency::Variable { host, name, at, resolved },
        });
        answer
    }

    /// A host that is alone in its lane finds itself in `hostvars` as `Me`. In a fleet each lane would then differ in
    /// any loop over all hosts, so there a host that reads itself gets a named lane instead.
    pub(super) fn as_seen(&mut self, who: Who) -> Who {
        let Who::Host(host) = who else { return who };
        let lane = self.state.untracked().lane;
        if lane.who() != Who::Me
            || lane.is_in_fleet()
            || matches!(self.viewpoint, Some(Who::Host(_)))
            || !self.state.is_me(host)
        {
            return who;
        }
        self.state.note(Dependency::Viewpoint(self.viewpoint));
        Who::Me
    }

    /// The definition of a name as it is written, if it is one certain definition that is not merged with another.
    pub(super) fn written_winner(&mut self, name: Name) -> Option<Marked<Lazy>> {
        let stack = self.definitions(name, false);
        let winner = stack.definitions.first().filter(|winner| winner.when.is_true() && !winner.merges);
        let written = match winner {
            Some(Definition { source: Source::Written(lazy), mark, .. }) if !self.settings().config.merge_hashes => {
                Some(Marked { value: lazy.clone(), mark: *mark | Mark::of_name(&name) })
            }
            _ => None,
        };
        self.state.note(Dependency::Written(name, written.clone().map(Rc::new)));
        written
    }

    /// Templates the definition of `name`, or a part of it.
    pub(super) fn definition(&mut self, name: Name, Marked { value: lazy, mark }: Marked<&Lazy>) -> Rc<Evaluated> {
        let is_lazy = self.settings().dialect.templates_parts_lazily();
        // Text from the command line has no place of its own to be told apart by.
        let place =
            if lazy.span.in_file() { lazy.span } else { Span { start: name.precomputed_hash() as u32, ..lazy.span } };
        // Where parts are lazy, a dict may be read whole from one of its own values. That cannot be followed.
        let may_read_itself = is_lazy && !matches!(lazy.kind, LazyKind::Template(_));
        // The text of a playbook or a role may be quoted, whatever it is called.
        let mark = if mark.has(Mark::PRIVATE | Mark::SECRET) { mark } else { Mark::PUBLIC };
        self.memoised(Text { place, lazy: Some(lazy.clone()), mark }, (!may_read_itself).then_some(name), &|eval| {
            if is_lazy { eval.written(lazy, true) } else { eval.catching(|eval| eval.written(lazy, false)) }
        })
    }

    /// The definitions in the state, with the task's own among them.
    pub(super) fn definitions(&mut self, name: Name, all: bool) -> Rc<Stack> {
        let stack = self.state.stack(self.viewpoint, name, all);
        if let Some(Value::Varying(ways)) = &stack.differs {
            self.settle(ways);
        }
        if self.viewpoint.is_some() {
            return stack;
        }
        let mut own = Collector::new(name, true);
        let _ = self.collect_own(name, &stack, &mut own);
        if own.found.is_empty() {
            return stack;
        }
        self.state.reads().is_volatile = true;
        let mut definitions = [own.found, stack.definitions.clone()].concat();
        // What the task has returned comes right after the extra variables. What was not read stays last.
        let rank = |definition: &Definition| match definition.level {
            Level::SetFact | Level::IncludeVars if definition.date == usize::MAX => Level::IncludeParam,
            level => level,
        };
        definitions.sort_by_key(rank);
        Rc::new(Stack { definitions, differs: None, ..*stack })
    }

    fn collect_own(&mut self, name: Name, stack: &Stack, out: &mut Collector) -> ControlFlow<()> {
        out.bound(Level::LoopVar, &self.own.items)?;
        let before = out.found.len();
        out.slots(Level::SetFact, &self.own.set)?;
        out.guarded(Level::IncludeVars, &self.own.vars)?;
        out.found[before..].iter_mut().for_each(|returned| returned.date = usize::MAX);
        if !stack.lasts && self.own.in_template_file && matches!(magic::find(&name), Some(Magic::TemplateFile)) {
            if name == "ansible_managed"
                && let Some(value) = self.settings().config.managed().filter(|text| text.as_const().is_none())
            {
                let var = playproof_graph::lazy::Var { span: value.span, value, secret: false };
                out.add(Definition::written(Level::Magic, Cond::TRUE, &var, Mark::PUBLIC))?;
            }
            out.found(Level::Magic, Some(Marked::public(Found::certain(magic::setting(name, &shapes::STR)))))?;
        }
        if let Some(facts) = self.own.facts.clone() {
            let returned = self.state.returned_fact(facts, name, false);
            out.found(Level::Fact, Some(returned).filter(|found| !found.value.when.is_false()))?;
        }
        if name.starts_with("ansible_") && !stack.definitions.iter().any(|found| found.when.is_true()) {
            // Whether the task has connected yet is no part of the state.
            self.state.reads().is_volatile = true;
            if self.own.connected {
                out.found(Level::Connection, self.state.connection_variable(name))?;
            }
        }
        ControlFlow::Continue(())
    }

    fn resolved_for(&mut self, who: Who, name: Name) -> Rc<Resolved> {
        let state = self.state.untracked();
        let other = who.host().filter(|_| who != state.who());
        let known = match other {
            Some(host) => state.cache.of_others.borrow().get(&(host, name)).cloned(),
            None => self.own_hostvars.get(&name).cloned(),
        };
        let resolved = known.unwrap_or_else(|| {
            // Another host's variable is the same for every lane that asks, so it may not depend on this one's reach.
            let reach = if other.is_some() { Cond::TRUE } else { self.reach };
            let outer = (self.viewpoint.replace(who), std::mem::replace(&mut self.reach, reach));
            let resolved = self.resolve(name);
            (self.viewpoint, self.reach) = outer;
            match other {
                _ if self.budget.is_spent() => None,
                Some(host) => state.cache.of_others.borrow_mut().insert((host, name), resolved.clone()),
                None => self.own_hostvars.insert(name, resolved.clone()),
            };
            resolved
        });
        self.note_peer(who, &resolved.answer.found);
        resolved
    }

    fn resolve(&mut self, name: Name) -> Rc<Resolved> {
        let outer = std::mem::take(self.state.reads());
        // The answer outlives the step, so it must not be made of the step's symbols.
        let answer = Origin::making(None, || self.pick(name));
        let mut reads = std::mem::replace(self.state.reads(), outer);
        reads.is_volatile |= self.budget.is_spent();
        Rc::new(Resolved { answer: Rc::new(answer), reads: Rc::new(reads) })
    }

    fn pick(&mut self, name: Name) -> Answer {
        // The answer is kept for later tasks, so a part of this one that is never reached must not hide a definition.
        let reach = if self.reach.is_false() { Cond::TRUE } else { self.reach };
        let merging = self.settings().config.merge_hashes;
        let mark = Mark::of_name(&name);
        let mut answer = Answer { found: Found::ABSENT, mark, sources: Vec::new(), made_by_a_template: Cond::FALSE };
        // Whether the definitions so far take in the keys of those below them.
        let (mut takes_keys, mut is_set) = (false, false);
        for definition in &self.definitions(name, false).definitions {
            if answer.found.when.is_true() && !takes_keys {
                break;
            }
            let (value, doubt) = match &definition.source {
                Source::Written(lazy) => (lazy.as_const().cloned().map_or(Value::NONE, Value::Known), None),
                Source::Stored(value, doubt) => (value.clone(), *doubt),
                // A name that the project sets on some paths is no input, though an inventory could fill the gap.
                Source::Unread(value, Doubt::Input) if is_set => (value.clone(), Some(Doubt::PartlySet)),
                Source::Unread(value, doubt) => (value.clone(), Some(*doubt)),
            };
            if definition.level != Level::Fact && (self.viewpoint.is_some() || self.state.untracked().who() == Who::Me)
            {
                let reads = self.state.reads();
                let _ = [&definition.when.into(), &value]
                    .into_iter()
                    .try_for_each(|held| held.each_owner(&mut |host| reads.add_peer(host)));
            }
            // What the reach makes of a condition differs from one task to the next.
            self.state.reads().is_volatile |= !definition.when.is_true();
            let mut found =
                Found { when: if reach.implies(definition.when) { Cond::TRUE } else { definition.when }, value, doubt };
            // Merging comes before templating, so a dict that a template gives is not merged.
            let is_template =
                matches!(&definition.source, Source::Written(lazy) if matches!(lazy.kind, LazyKind::Template(_)));
            let merges = takes_keys && !is_template && answer.found.value.is_map();
            if reach.meets(found.when) {
                let is_seen = merges || !answer.found.when.is_true();
                takes_keys = is_seen && !is_template && (merging || definition.merges);
            }
            let wins = if merges { found.when } else { found.when & !answer.found.when };
            if !reach.meets(wins) && found.doubt.is_none() {
                continue;
            }
            answer.mark |= definition.mark;
            if self.settings().dialect.needs_trusted_expressions() && definition.is_made_by_a_template() {
                answer.made_by_a_template |= wins;
            }
            if let Source::Written(lazy) = &definition.source
                && lazy.as_const().is_none()
            {
                let evaluated = self.definition(name, Marked { value: lazy, mark: definition.mark | mark });
                found.value = evaluated.value.clone();
                answer.sources.push((wins, evaluated));
            }
            if merges && found.value.is_map() {
                let merged = combine(&found.value, &answer.found.value, true);
                answer.found.value = Value::pick(found.when, merged, answer.found.value);
            }
            is_set |= !found.when.is_false() && !matches!(definition.source, Source::Unread(..));
            answer.found = answer.found.or(found);
            if reach.implies(answer.found.when) {
                answer.found.when = Cond::TRUE;
            }
        }
        answer
    }
}

//! Executes one task for one lane, in the order of Ansible's own executor.
//!
//! The loop's source comes first, then for each item `when`, the keywords, the arguments, the action, and last
//! `changed_when`, `failed_when` and `until`. Nothing is changed here: the outcome is a list of [`Effect`]s, which
//! the run applies once every lane has had its turn.

mod actions;
mod effect;
mod include_vars;
mod keywords;
mod loops;
mod register;
mod results;
mod setters;

pub use effect::{Effect, Included, Owner, RoleInclude, Store};

use playproof_graph::{
    Name, fs,
    playbook::{Action, Task},
};

use crate::{
    eval::{Arguments, Eval},
    logic::{Cond, Sym},
    state::Slot,
    value::Value,
};

#[derive(Clone)]
pub struct Outcome {
    /// Some item got past its `when`.
    pub ran: Cond,
    /// `ignore_errors` holds.
    pub ignored: Cond,
    pub effects: Vec<Effect>,
}

struct Execution<'e, 'a> {
    eval: &'e mut Eval<'a>,
    task: &'a Task,
    ignored: Cond,
    effects: Vec<Effect>,
    /// The names that the loop's items have set for the host itself.
    deferred: Vec<Name>,
    /// The position of the item at hand, and whether it stands for several.
    index: usize,
    repeats: bool,
    owner: Owner,
}

/// What became of one item, or of a task without a loop.
struct Attempt {
    ran: Cond,
    /// A template failed, so the action never happened.
    broken: Cond,
    result: results::TaskResult,
}

pub fn execute<'a>(eval: &mut Eval<'a>, task: &'a Task) -> Outcome {
    let setting = eval.scope.keyword(&task.keywords, |keywords| &keywords.ignore_errors);
    let ignored = eval.forgiving(|eval| eval.switch(setting)).0.unwrap_or(Cond::FALSE);
    let mut execution = Execution {
        eval,
        task,
        ignored,
        effects: Vec::new(),
        deferred: Vec::new(),
        index: 0,
        repeats: false,
        owner: Owner::Itself,
    };
    let attempt = match &task.looping {
        Some(looping) => execution.looped(looping),
        None => {
            execution.eval.connect();
            execution.attempt()
        }
    };
    execution.eval.watch_outcome(attempt.ran);
    execution.finish(attempt)
}

impl<'a> Execution<'_, 'a> {
    fn attempt(&mut self) -> Attempt {
        let (task, scope, path) = (self.task, self.eval.scope, self.eval.path);
        self.eval.watch_task();
        let mark = self.eval.log.raised.len();
        if self.eval.world.dialect.strict() {
            self.delegate();
        }
        let before_when = self.eval.failed_since(mark);
        let when = self.eval.under(!before_when, |eval| {
            eval.conditionals(scope.inherited(&task.keywords).flat_map(|keywords| &keywords.when))
        });
        let (ran, undecided) = (path & !before_when & when, self.eval.failed_since(mark));
        self.carry_on(undecided);
        if ran.is_false() {
            return Attempt { ran, broken: undecided, result: self.skipped() };
        }
        // What `when` read decides whether the task runs, but is no part of what it computes.
        self.eval.log.secret = false;
        self.eval.focus(ran);
        let mark = self.eval.log.raised.len();
        let notify = self.keywords();
        let arguments = self.arguments();
        let broken = self.eval.failed_since(mark);
        // Where a failure stops the run, the analysis carries on as though the action had worked.
        self.eval.path &= !(broken & self.handled());
        let result = if self.eval.path.is_false() { self.skipped() } else { self.act(&arguments) };
        let broken = broken | self.eval.failed_since(mark);
        for name in notify {
            self.effects.push(Effect::Notify {
                when: self.eval.path & result.changed & !result.failed & name.when,
                name: name.value,
            });
        }
        self.eval.focus(path);
        let result = if path.implies(ran) { result } else { result.or_else(ran, self.skipped()) };
        Attempt { ran, broken: broken | undecided, result }
    }

    fn finish(mut self, attempt: Attempt) -> Outcome {
        let Attempt { ran, broken, mut result } = if self.eval.fuel == 0 { self.give_up() } else { attempt };
        if !broken.is_false() {
            let handled = broken & self.handled();
            result = self.failure().or_else(handled, result);
            result.value = Value::pick(broken & !handled & !ran, Value::opaque(), result.value);
        }
        let failed = self.eval.path & result.failed & !self.ignored;
        if !failed.is_false() {
            self.effects.push(Effect::Fail { when: failed });
        }
        // One failed item fails the loop, which then stores nothing.
        let lost = result.failed & self.handled();
        let value = if self.eval.scope.rescued { result.value } else { result.value.given(!failed) };
        self.owner = Owner::Itself;

        let registered = self.registered(value);
        let own = self.eval.take_set().0.into_iter().filter(|(name, _)| self.deferred.contains(name));
        let own = own.map(|(name, slot)| (name, Slot { when: slot.when & !lost, ..slot }));

        self.effects.extend(
            own.chain(registered)
                .map(|(name, slot)| Effect::Write { owner: Owner::Itself, store: Store::Set, name, slot })
                .collect::<Vec<_>>(),
        );
        Outcome { ran, ignored: self.ignored, effects: self.effects }
    }

    /// The budget ran out part of the way, so what the task sets is not known, nor whether it does.
    fn give_up(&mut self) -> Attempt {
        let sets_variables = |effect: &Effect| {
            matches!(
                effect,
                Effect::Write { .. } | Effect::Gather { .. } | Effect::AddHost { .. } | Effect::Include { .. }
            )
        };
        if self.effects.iter().any(sets_variables)
            || self.task.action.includes_tasks()
            || self.task.action == Action::IncludeVars
        {
            self.blind("it may be set by a task that is too large to analyze");
        }
        self.effects.retain(|effect| matches!(effect, Effect::Blind(_)));
        self.owner = Owner::Itself;
        let perhaps = Sym::opaque().truth();
        if self.task.action == Action::SetFact {
            self.set_facts_unknown(perhaps);
        }
        let result = results::TaskResult { value: Value::opaque(), ..Default::default() };
        Attempt { ran: self.eval.path & perhaps, broken: Cond::FALSE, result }
    }

    /// The host goes on after a failure here.
    fn handled(&self) -> Cond {
        self.ignored | self.eval.scope.rescued.into()
    }

    /// Where the task fails before it starts, what it would have set is unknown rather than missing.
    fn carry_on(&mut self, failed: Cond) {
        let when = failed & !self.handled();
        if when.is_false() {
            return;
        }
        match self.task.action {
            Action::SetFact => self.set_facts_unknown(when),
            Action::Setup | Action::GatherFacts => {
                let path = std::mem::replace(&mut self.eval.path, when);
                self.gather(&Arguments::default());
                self.eval.path = path;
            }
            Action::AddHost | Action::GroupBy => {
                let path = std::mem::replace(&mut self.eval.path, when & Sym::opaque().truth());
                let (mark, reads) = (self.eval.log.raised.len(), self.eval.log.reads.len());
                let arguments = self.arguments();
                self.act(&arguments);
                self.eval.log.raised.truncate(mark);
                self.eval.log.reads.truncate(reads);
                self.eval.path = path;
            }
            action if action.includes_tasks() || action == Action::IncludeVars => {
                self.blind("it may be set by an include that fails")
            }
            _ => {}
        }
    }

    /// Gives each name that the `set_fact` spells out an unknown value.
    fn set_facts_unknown(&mut self, when: Cond) {
        for name in self.task.args.iter().filter_map(|(key, _)| key.as_const()?.as_str()) {
            self.write(Store::Set, name.into(), when, Value::opaque());
        }
    }

    fn slot(&self, value: Value) -> Slot {
        Slot {
            when: self.eval.path,
            value,
            secret: self.eval.log.secret || self.eval.hides_output(),
            span: self.task.span,
        }
    }

    fn write(&mut self, store: Store, name: Name, when: Cond, value: Value) {
        let slot = Slot { when: self.eval.path & when, ..self.slot(value) };
        let is_seen = self.owner == Owner::Itself || !self.eval.world.dialect.shows_results_as_stored();
        if self.task.looping.is_some() && store == Store::Set && is_seen {
            self.eval.show_set(name, slot.clone());
            // What a loop sets for itself is written once, as it stands after the last item.
            if self.owner == Owner::Itself {
                return self.deferred.extend((!self.deferred.contains(&name)).then_some(name));
            }
        }
        self.effects.push(Effect::Write { owner: self.owner, store, name, slot });
    }

    /// Shows the effects from `first` on to the task's own conditions, and its variables to its later items.
    fn show_effects(&mut self, first: usize) {
        let task = self.task;
        let has_conditions = [&task.changed_when, &task.failed_when, &task.until].iter().any(|it| !it.is_empty());
        for effect in self.effects[first..].iter().filter(|_| has_conditions || task.looping.is_some()) {
            match effect {
                Effect::LoadVars { when, vars, .. } => self.eval.show_vars(*when, vars.clone()),
                _ if !has_conditions => {}
                Effect::Write { store: Store::Set, name, slot, .. } => self.eval.show_set(*name, slot.clone()),
                Effect::Write { store: Store::Facts, name, slot, .. } => self.eval.show_fact(*name, slot.clone()),
                Effect::Gather { gathering, .. } => self.eval.show_gathering(gathering.clone()),
                _ => {}
            }
        }
    }

    /// Keeps a name out of reports if it may come from a secret, unless the task's own file spells it out.
    fn mask(&mut self, name: Option<&str>) {
        let is_written =
            |name| fs::text(self.eval.world.db, self.task.span.path()).is_ok_and(|text| text.contains(name));
        if let Some(name) = name.filter(|&name| self.eval.log.secret && !is_written(name)) {
            self.effects.push(Effect::Mask(name.into()));
        }
    }

    /// Any name may have been defined here.
    fn blind(&mut self, reason: &'static str) {
        self.effects.push(Effect::Blind(crate::state::BlindSpot {
            span: self.task.span,
            reason,
            prefix: None,
            any_name: true,
        }));
    }
}

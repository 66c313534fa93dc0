//! Executes one task for one lane, in the order of Ansible's own executor.
//!
//! The loop's source comes first, then for each item `when`, the keywords, the arguments, the action, and last
//! `changed_when`, `failed_when` and `until`. Nothing is changed here: the outcome is a list of [`Effect`]s, which
//! the run applies once every lane has had its turn.
//!
//! This layer never sees the world. It reads the task, the keywords around it, and what a [`Context`] tells it.

mod actions;
mod arguments;
mod connection;
mod effect;
mod files;
mod gathering;
mod include_vars;
mod includes;
mod keywords;
mod long_loops;
mod loops;
mod register;
mod results;
mod setters;
mod templates;
mod unknown_modules;
mod until;

pub use arguments::{Validation, validate_option};
pub use effect::{Effect, Included, Meta, Owner, RoleInclude, Store};
use playproof_graph::{
    Name, Span,
    playbook::{Action, Task},
};

use crate::{
    ansible::{
        Level,
        tables::{Executor, Shape},
    },
    domain::{
        BlindSpot, Cond, Item, Log, Mark, Marked, Names, Origin, Phrase, Risk, Sym, Traits, Unchecked, Value, shapes,
    },
    state::{Enclosing, Slot},
    template::{Arguments, Environment},
    vars::{Context, Eval},
};

#[derive(Clone)]
pub struct Outcome {
    /// Some item got past its `when`.
    pub ran: Cond,
    /// `ignore_errors` holds.
    pub ignored: Cond,
    pub effects: Vec<Effect>,
}

impl Outcome {
    pub fn hangs_on_the_name(&self) -> bool {
        (self.ran.traits() | self.ignored.traits()).has(Traits::OWN_NAME)
            || self.effects.iter().any(Effect::hangs_on_the_name)
    }
}

struct Execution<'e, 'a> {
    eval: Eval<'e, 'a>,
    task: &'a Task,
    enclosing: &'a Enclosing,
    /// Those of the task, or what its templated action comes to.
    module: Name,
    action: Action,
    /// The marks of the name and of the value of each argument.
    argument_marks: Vec<(Marked<Name>, Mark)>,
    /// Of all that may show in the task's result.
    mark: Mark,
    ignored: Cond,
    effects: Vec<Effect>,
    /// Where a template fails once the action has begun, with the result that this gives.
    faulty: Vec<(Cond, &'static Shape)>,
    /// The names that the loop's items have set for the host itself.
    deferred: Vec<Name>,
    /// The position of the item at hand, and whether it stands for several.
    index: usize,
    repeats: bool,
    /// The maker of the symbols in its result, if it shares them with other items of a long loop.
    shared_origin: Option<Origin>,
    owner: Owner,
}

/// What became of one item, or of a task without a loop.
struct Attempt {
    ran: Cond,
    /// A template failed, so the action never happened.
    broken: Cond,
    result: results::TaskResult,
}

pub fn execute<'a>(context: &mut Context<'a>, task: &'a Task) -> (Outcome, Log) {
    let (enclosing, mark) = (context.enclosing(), context.mark_of_task());
    let mut eval = context.interpreter();
    let setting = enclosing.keyword(&task.keywords, |keywords| &keywords.ignore_errors);
    let ignored = eval.forgiving(|eval| eval.switch(setting)).0.unwrap_or(Cond::FALSE);
    let mut execution = Execution {
        eval,
        task,
        enclosing,
        module: task.module,
        action: task.action,
        argument_marks: Vec::new(),
        mark,
        ignored,
        effects: Vec::new(),
        faulty: Vec::new(),
        deferred: Vec::new(),
        index: 0,
        repeats: false,
        shared_origin: None,
        owner: Owner::Itself,
    };
    let attempt = match &task.looping {
        Some(looping) => execution.looped(looping),
        None => {
            execution.eval.env.connect();
            execution.attempt()
        }
    };
    execution.eval.watch_outcome(attempt.ran);
    execution.finish(attempt)
}

impl<'a> Execution<'_, 'a> {
    fn attempt(&mut self) -> Attempt {
        let (task, enclosing, path) = (self.task, self.enclosing, self.eval.path());
        self.eval.watch_task();
        let delegates = self.eval.settings.dialect.delegates_before_when();
        let ((), before_when) = self.failing(|execution| {
            execution.strategy_keywords();
            if delegates {
                execution.delegate()
            }
        });
        let conditionals = enclosing.inherited(&task.keywords).flat_map(|keywords| &keywords.when);
        let (when, in_when) = if Meta::of(task).is_none_or(Meta::heeds_when) {
            let stops = !self.handled();
            self.eval.failing(|eval| eval.under(!before_when, |eval| eval.task_conditionals(conditionals, stops)))
        } else {
            (Cond::TRUE, Cond::FALSE)
        };
        let ran = path & !before_when & when & !(in_when & self.handled());
        let undecided = before_when | (in_when & !ran);
        self.carry_on(undecided);
        if ran.is_false() {
            return Attempt { ran, broken: undecided, result: self.skipped() };
        }
        self.focus(ran);
        let ((notify, arguments), broken) = self.failing(|execution| (execution.keywords(), execution.arguments()));
        let broken = broken | (ran & self.may_raise());
        // Where a failure stops the run, the analysis carries on as though the action had worked.
        let acts = ran & !(broken & self.handled());
        self.eval.set_path(acts);
        let (result, in_action) =
            self.failing(|execution| if acts.is_false() { execution.skipped() } else { execution.act(&arguments) });
        for Item { when, value, .. } in notify.value {
            let name = Marked { value, mark: notify.mark };
            self.effects.push(Effect::Notify { ran: acts & when, changed: result.changed & !result.failed, name });
        }
        self.focus(path);
        let result = if path.implies(ran) { result } else { result.or_else(ran, self.skipped()) };
        Attempt { ran, broken: broken | in_action | undecided, result }
    }

    fn finish(mut self, attempt: Attempt) -> (Outcome, Log) {
        let Attempt { ran, broken, mut result } =
            if self.eval.env.budget().is_spent() { self.abandon() } else { attempt };
        if !broken.is_false() {
            let handled = broken & self.handled();
            // An item's failure may be the whole loop's, or leave the other results.
            let usual = if self.task.looping.is_some() { &shapes::MAP } else { self.executor(Executor::Unanswered) };
            let mut failure = self.failure(usual);
            for (when, shape) in std::mem::take(&mut self.faulty) {
                if self.task.looping.is_none() && handled.meets(when) {
                    failure = self.failure(shape).or_else(when, failure);
                }
            }
            result = failure.or_else(handled, result);
            result.value = Value::pick(broken & !handled & !ran, Value::opaque(), result.value);
        }
        let failed = self.eval.path() & result.failed & !self.ignored;
        if !failed.is_false() {
            self.effects.push(Effect::Fail { when: failed });
        }
        // One failed item fails the loop, which then stores nothing.
        let lost = result.failed & self.handled();
        let value = if self.enclosing.rescued { result.value } else { result.value.given(!failed) };
        self.owner = Owner::Itself;

        let registered = self.registered(value);
        let shown =
            self.deferred.iter().filter_map(|name| Some((*name, self.eval.env.shown_set().get(*name)?.clone())));
        let own = shown.map(|(name, slot)| (name, Slot { when: slot.when & !lost, ..slot }));
        let write = |(name, slot)| Effect::Write { owner: Owner::Itself, store: Store::Set, name, slot };
        self.effects.extend(own.chain(registered).map(write));
        self.effects.dedup_by(|effect, earlier| effect.repeats(earlier));
        (Outcome { ran, ignored: self.ignored, effects: self.effects }, self.eval.finish())
    }

    /// The budget ran out part of the way, so what the task sets is not known, nor whether it does.
    fn abandon(&mut self) -> Attempt {
        let sets_variables = |effect: &Effect| {
            matches!(
                effect,
                Effect::Write { .. } | Effect::Gather { .. } | Effect::AddHost { .. } | Effect::LoadVars { .. }
            )
        };
        let mut spot = BlindSpot::new(Unchecked::TooLarge, self.task.span).voiding_task().hiding_tasks();
        if self.effects.iter().any(sets_variables) || self.action.includes_tasks() || self.action == Action::IncludeVars
        {
            spot = spot.replacing(Level::SetFact, Names::Any);
        }
        self.eval.give_up(spot);
        (self.effects, self.owner) = (Vec::new(), Owner::Itself);
        let perhaps = Sym::opaque().truth();
        if self.action == Action::SetFact {
            self.set_facts_unknown(perhaps);
        }
        let result = results::TaskResult { value: Value::opaque(), ..Default::default() };
        Attempt { ran: self.eval.path() & perhaps, broken: Cond::FALSE, result }
    }

    /// Goes on where `path` holds, and reads variables as they are there.
    fn focus(&mut self, path: Cond) {
        self.eval.set_path(path);
        self.eval.env.focus(path);
    }

    /// Runs `work` on this path in place of the present one.
    fn on<T>(&mut self, path: Cond, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.eval.path();
        self.eval.set_path(path);
        let result = work(self);
        self.eval.set_path(outer);
        result
    }

    /// Runs `work`, which makes the result of the item at hand.
    fn making_result<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        match self.shared_origin {
            Some(origin) => Origin::making(Some(origin), || work(self)),
            None => work(self),
        }
    }

    /// Runs `work` with a log of its own, which counts only if the interpreter adopts it.
    fn tentatively<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Log) {
        let outer = self.eval.start_log();
        (work(self), self.eval.end_log(outer))
    }

    /// Runs `work`, and returns the condition under which it fails.
    fn failing<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Cond) {
        let before = self.eval.faults_so_far();
        (work(self), self.eval.failed_since(before))
    }

    /// Binds a loop variable, or the task's own register.
    fn bind(&mut self, name: Name, value: Value, span: Span) {
        self.eval.env.bind(name, Slot::new(Cond::TRUE, value, self.mark, span));
    }

    /// The condition under which a filter, test or lookup in the task raises. Like a module, one is taken to succeed
    /// unless the playbook expects otherwise.
    fn may_raise(&mut self) -> Cond {
        let risks = self.eval.take_risks();
        if risks.is_empty() || self.handled().is_false() {
            return Cond::FALSE;
        }
        let path_of = |wanted| Cond::any(risks.iter().filter(|(_, risk)| *risk == wanted).map(|(path, _)| *path));
        let (run_time, unknown) = match self.action {
            Action::SetFact => (path_of(Risk::RunTime), path_of(Risk::Unknown)),
            Action::Debug | Action::Assert => (path_of(Risk::RunTime), Cond::FALSE),
            // Where a module runs, it is the module that the playbook expects to fail.
            _ if self.task.register.is_some() => (Cond::FALSE, path_of(Risk::RunTime)),
            _ => return Cond::FALSE,
        };
        let raises = self.fresh(&shapes::BOOL).truth();
        self.eval.phrase(raises, Phrase::Fails(self.task.span));
        self.handled() & ((run_time & raises) | (unknown & Sym::opaque().truth()))
    }

    /// The host goes on after a failure here.
    fn handled(&self) -> Cond {
        self.ignored | self.enclosing.rescued.into()
    }

    /// Where the task fails before it starts, what it would have set is unknown rather than missing.
    fn carry_on(&mut self, failed: Cond) {
        let when = failed & !self.handled();
        if when.is_false() {
            return;
        }
        match self.action {
            Action::SetFact => self.set_facts_unknown(when),
            Action::Setup | Action::GatherFacts => self.on(when, |execution| execution.gather(&Arguments::default())),
            Action::AddHost | Action::GroupBy => {
                let act = |execution: &mut Self| {
                    let arguments = execution.arguments();
                    execution.act(&arguments);
                };
                self.on(when & Sym::opaque().truth(), |execution| execution.tentatively(act));
            }
            action if action.includes_tasks() || action == Action::IncludeVars => {
                let spot = BlindSpot::new(Unchecked::FaultyFile, self.task.span).defining(Names::Any);
                self.eval.under(when, |eval| eval.give_up(spot));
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
        Slot::new(self.eval.path(), value, self.mark, self.task.span)
    }

    fn write(&mut self, store: Store, name: Name, when: Cond, value: Value) {
        self.write_slot(store, name, Slot { when: self.eval.path() & when, ..self.slot(value) });
    }

    fn write_slot(&mut self, store: Store, name: Name, slot: Slot) {
        let is_seen = self.owner == Owner::Itself || !self.eval.settings.dialect.shows_results_as_stored();
        if self.task.looping.is_some() && store == Store::Set && is_seen {
            self.eval.env.show_set(name, slot.clone());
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
        if !has_conditions && task.looping.is_none() {
            return;
        }
        for effect in &self.effects[first..] {
            match effect {
                Effect::LoadVars { file, .. } => self.eval.env.show_vars(file.clone()),
                _ if !has_conditions => {}
                Effect::Write { store: Store::Set, name, slot, .. } => self.eval.env.show_set(*name, slot.clone()),
                Effect::Write { store: Store::Facts, name, slot, .. } => {
                    self.eval.env.show_facts().write(*name, slot.clone())
                }
                Effect::Gather { gathering, .. } => self.eval.env.show_facts().gather(gathering.clone()),
                _ => {}
            }
        }
    }

    /// The run has computed the name of a variable.
    fn made_name(&mut self, name: Marked<Name>) {
        self.effects.extend(name.mark.has(Mark::SECRET).then_some(Effect::MadeName(name)));
    }
}

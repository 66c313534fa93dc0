//! What a task registers, by outcome.
//!
//! A module is assumed to succeed unless the playbook shows that it expects otherwise, with `ignore_errors`,
//! `failed_when`, `until` or a `rescue`. Only then does its result include the shape of a failure. The outcomes, in the
//! order in which they are told apart:
//!
//! | Outcome | Possible | Result |
//! | --- | --- | --- |
//! | unreachable | with `ignore_unreachable` | a message; no condition is evaluated |
//! | timed out | with `timeout`, where a failure is handled | likewise |
//! | the module skips itself | as its table says | the table's; only `until` is evaluated |
//! | the module fails | where a failure is expected | the table's, or only a message if it refuses its arguments or its job times out |
//! | the module succeeds | | the table's |

use playproof_graph::{
    Data, Name,
    lazy::Lazy,
    playbook::{Action, Conditional},
};

use super::{Effect, Execution};
use crate::{
    ansible::{
        python, tables,
        tables::{Arg, Behaviour, Executor, ExitCode, Likelihood, Module, Shape},
    },
    domain::{Cond, Given, Map, Mark, Phrase, Sym, Traits, Value, shapes},
    template::Arguments,
};

#[derive(Clone, Default)]
pub(super) struct TaskResult {
    /// Built only if the task registers it.
    pub value: Value,
    pub changed: Cond,
    pub failed: Cond,
    pub skipped: Cond,
    pub unreachable: Cond,
    /// The module has done its work, whatever `failed_when` makes of that.
    pub worked: Cond,
}

/// What an action adds to the result that its table gives.
#[derive(Default)]
pub(super) struct Known {
    /// It fails exactly under this condition.
    pub fails: Option<Cond>,
    pub entries: Vec<(&'static str, Value)>,
    /// The path of a `stat` is known to exist under this condition.
    pub exists: Cond,
    /// It is given an argument that it does not take.
    pub refuses: bool,
}

/// How a module is run.
#[derive(Clone, Copy)]
struct Call<'k> {
    module: &'k Module,
    behaviour: Behaviour,
    known: &'k Known,
    /// It runs as a job, for which the task waits.
    polled: bool,
    /// `until` is evaluated.
    retries: Cond,
}

impl TaskResult {
    /// This where `when` holds, and `other` elsewhere.
    pub fn or_else(self, when: Cond, other: TaskResult) -> TaskResult {
        TaskResult {
            value: Value::pick(when, self.value, other.value),
            changed: when.pick(self.changed, other.changed),
            failed: when.pick(self.failed, other.failed),
            skipped: when.pick(self.skipped, other.skipped),
            unreachable: when.pick(self.unreachable, other.unreachable),
            worked: when.pick(self.worked, other.worked),
        }
    }
}

impl Execution<'_, '_> {
    pub(super) fn module(&self, arguments: &Arguments) -> Option<Module> {
        let arg = |name: &str| match arguments.named(name) {
            Some(value) => value.as_known().cloned().map_or(Arg::Unknown, Arg::Known),
            None if arguments.named("").is_some() => Arg::Unknown,
            None if name == "var" && self.action == Action::Debug => match self.task.expressions.first() {
                Some(Conditional::Text(snippet)) => Arg::Known(Data::Str(snippet.text.clone())),
                other => other.map_or(Arg::Absent, |_| Arg::Unknown),
            },
            None if name == "too_quiet" => {
                self.is_too_quiet(arguments).map_or(Arg::Unknown, |it| Arg::Known(it.into()))
            }
            None => Arg::Absent,
        };
        tables::module(&self.module, &arg, self.eval.settings.dialect.ansible)
    }

    /// Whether the run's verbosity is below that of a `debug`. `None` if that is not known.
    pub(super) fn is_too_quiet(&self, arguments: &Arguments) -> Option<bool> {
        let Some(wanted) = arguments.named("verbosity") else { return Some(false) };
        Some(python::to_str(wanted.as_known()?).parse::<i64>().ok()? > self.eval.settings.verbosity)
    }

    /// `uri` succeeds only with one of the codes in `status_code`. With `creates` or `removes` it may ask nothing.
    pub(super) fn accepted_status(&mut self, arguments: &Arguments) -> Option<Value> {
        if ["", "creates", "removes"].iter().any(|name| arguments.named(name).is_some()) {
            return None;
        }
        let given = arguments.named("status_code").map_or(Some(&Data::Int(200)), Value::as_known)?;
        let texts = Vec::from_iter(given.as_slice().unwrap_or(std::slice::from_ref(given)).iter().map(python::to_str));
        let codes = texts.iter().flat_map(|text| text.split(',')).map(|code| code.trim().parse().ok().map(Data::Int));
        let (mut codes, status) = (Option::<Vec<Data>>::from_iter(codes)?, self.fresh(&shapes::INT));
        let last = Value::from(codes.pop()?);
        Some(codes.into_iter().fold(last, |others, code| Value::pick(status.equals(&code), code.into(), others)))
    }

    /// The result of a task whose `when` is false.
    pub(super) fn skipped(&mut self) -> TaskResult {
        let mut map = self.making_result(|execution| execution.result_map(execution.executor(Executor::Skipped)));
        map.set("changed", Cond::FALSE);
        self.with_flags(map, TaskResult { skipped: Cond::TRUE, ..TaskResult::default() })
    }

    /// The result of a task whose templates failed.
    pub(super) fn failure(&mut self, shape: &'static Shape) -> TaskResult {
        let mut map = self.result_map(shape);
        // What it has for `changed` depends on how far the executor had come.
        map.set_when("changed", self.uniform_or_unknown(), self.unknown_condition().into());
        self.with_flags(map, TaskResult { failed: Cond::TRUE, ..TaskResult::default() })
    }

    /// `checking` says that the task runs in check mode.
    pub(super) fn result(&mut self, module: &Module, known: &Known, checking: Cond) -> TaskResult {
        let task = self.task;
        let [waits, polls] = [(&task.r#async, false), (&task.poll, true)]
            .map(|(setting, usual)| self.is_above_zero(setting.as_ref(), usual));
        let given = task.keywords.others.iter().find(|(name, _)| *name == "retries").map(|(_, count)| count);
        let retries = self.is_above_zero(given, !task.until.is_empty())
            & (!task.until.is_empty() || self.eval.settings.dialect.retries_without_until()).into();
        let (unreachable, timed_out) =
            if module.on_controller { Default::default() } else { (self.unreachable(), self.timed_out()) };

        let call = |behaviour, polled| Call { module, behaviour, known, polled, retries };
        let started = Behaviour { ok: self.executor(Executor::JobStarted), skips: None, ..module.real };
        // Until 2.19, check mode refuses a job.
        let no_job = waits & checking & self.eval.settings.dialect.refuses_jobs_in_check_mode().into();
        let mut result = TaskResult::default();
        let answers = self.eval.path() & !unreachable & !timed_out & !no_job;
        for (when, call) in [
            (!checking & !waits, call(module.real, false)),
            (!checking & waits & polls, call(module.real, true)),
            (waits & !polls, call(started, false)),
            (checking & !waits, call(module.in_check_mode, false)),
            (checking & waits & polls, call(module.in_check_mode, true)),
        ] {
            if answers.meets(when) {
                let own = self.on(answers & when, |execution| execution.called(call));
                result = if answers.implies(when) { own } else { own.or_else(when, result) };
            }
        }
        let failed = TaskResult { failed: Cond::TRUE, ..TaskResult::default() };
        let lost = TaskResult { unreachable: Cond::TRUE, ..TaskResult::default() };
        for (when, made, flags) in
            [(timed_out | no_job, Executor::Unanswered, failed), (unreachable, Executor::Unreachable, lost)]
        {
            if self.eval.path().meets(when) {
                let map = self.bare_map(self.executor(made));
                result = self.with_flags(map, flags).or_else(when, result);
            }
        }
        result
    }

    /// Whether a keyword that is a number is more than 0.
    fn is_above_zero(&mut self, setting: Option<&Lazy>, usual: bool) -> Cond {
        let number = setting.map(|setting| self.eval.lazy(setting));
        match self.text(number.as_ref()) {
            Given::Absent => usual.into(),
            Given::Known(number) => (number != "0" && !number.starts_with('-')).into(),
            Given::Unknown => Sym::opaque().truth(),
        }
    }

    /// Tasks that inherit `ignore_unreachable` find a host all reachable or all not, so that one test guards them all.
    fn unreachable(&mut self) -> Cond {
        let own = &self.task.keywords;
        let setting = self.enclosing.keyword(own, |keywords| &keywords.ignore_unreachable);
        let Some(ignored) = self.eval.switch(setting).filter(|ignored| !ignored.is_false()) else { return Cond::FALSE };
        let is_down = if own.ignore_unreachable.is_some() || own.delegate_to.is_some() {
            self.fresh(&shapes::BOOL)
        } else {
            Sym::named(Some(self.eval.env.state.who()), "<unreachable>".into(), &shapes::BOOL, Traits::STATE)
        };
        self.eval.phrase(is_down.truth(), Phrase::Unreachable);
        ignored & is_down.truth()
    }

    /// The timeout of the configuration says nothing of what this task expects, so its effect is unknown.
    fn timed_out(&mut self) -> Cond {
        if self.handled().is_false() {
            return Cond::FALSE;
        }
        let Some(limit) = self.other_keyword("timeout") else {
            return if self.eval.settings.config.task_timeout {
                self.handled() & Sym::opaque().truth()
            } else {
                Cond::FALSE
            };
        };
        self.handled() & self.is_above_zero(Some(limit), false) & self.runs_out_of_time()
    }

    fn runs_out_of_time(&mut self) -> Cond {
        let is_late = self.fresh(&shapes::BOOL).truth();
        self.eval.phrase(is_late, Phrase::TimesOut(self.task.span));
        is_late
    }

    fn called(&mut self, call: Call) -> TaskResult {
        let Some((likelihood, shape)) = call.behaviour.skips else { return self.ran(call) };
        let task = self.task;
        let matters = task.register.is_some() || call.module.facts.is_some() || self.notifies();
        let skips = match likelihood {
            // A module may look at its arguments, and change to its folder, before it skips itself.
            _ if (call.known.refuses || task.arg("chdir").is_some()) && !self.handled().is_false() => {
                self.unknown_condition()
            }
            Likelihood::Certain => Cond::TRUE,
            _ if !matters => Cond::FALSE,
            Likelihood::AtRunTime => self.fresh(&shapes::BOOL).truth(),
            Likelihood::Unknown => self.unknown_condition(),
        };
        self.eval.phrase(skips, Phrase::Skips(task.span));
        let path = self.eval.path();
        let mut side = |when: Cond, work: &dyn Fn(&mut Self) -> TaskResult| {
            if path.meets(when) { self.on(path & when, work) } else { TaskResult::default() }
        };
        let skipped = side(skips, &|execution| execution.skipped_itself(call, shape));
        skipped.or_else(skips, side(!skips, &|execution| execution.ran(call)))
    }

    fn ran(&mut self, call: Call) -> TaskResult {
        let Call { module, behaviour, known, .. } = call;
        let (task, dialect) = (self.task, self.eval.settings.dialect);
        let is_handled = !self.handled().is_false();
        let expects_failure = is_handled || !task.failed_when.is_empty() || !task.until.is_empty();
        let exit_code = module.exit_code.filter(|_| behaviour.ok.key("rc").is_some());
        let rc = exit_code.map(|code| match code {
            _ if !expects_failure => Data::Int(0).into(),
            ExitCode::Unsigned => Value::Sym(self.fresh(&shapes::STR).count()),
            ExitCode::Signed => Value::Sym(self.fresh(&shapes::INT)),
        });
        let broke = match (known.fails, rc.as_ref().and_then(Value::as_sym)) {
            (Some(fails), _) => fails,
            (_, Some(rc)) => rc.truth(),
            _ if expects_failure && !module.on_controller => self.fresh(&shapes::BOOL).truth(),
            _ => Cond::FALSE,
        };
        // A `failed_when` that reads the result fails on this one too, as the task would have anyway.
        let outlives_failure = is_handled || matches!(task.failed_when[..], [Conditional::Other(_)]);
        let (unanswered, message) = match behaviour.fails {
            _ if expects_failure && known.refuses => (Cond::TRUE, self.executor(Executor::Unanswered)),
            Some(shape) if expects_failure => (Cond::TRUE, shape),
            _ if call.polled && outlives_failure => (self.runs_out_of_time(), self.executor(Executor::JobTimedOut)),
            _ => (Cond::FALSE, module.failed),
        };
        let changed = if module.changes && !module.always_changes && (task.register.is_some() || self.notifies()) {
            self.fresh(&shapes::BOOL).truth()
        } else {
            module.changes.into()
        };
        // A command that cannot be started has changed nothing.
        let stops_early = module.always_changes && !broke.is_false() && task.register.is_some();
        let changed = changed & !unanswered & if stops_early { !broke | self.unknown_condition() } else { Cond::TRUE };
        let failed = broke | unanswered;
        let mut result = TaskResult { changed, failed, worked: !failed, ..TaskResult::default() };

        let mut arms = Vec::new();
        for (when, shape) in [(!failed, behaviour.ok), (broke & !unanswered, module.failed), (unanswered, message)] {
            if when.is_false() || task.register.is_none() {
                continue;
            }
            let mut map = self.module_map(Call { polled: call.polled && !when.meets(unanswered), ..call }, shape);
            if when.meets(!failed) {
                known.entries.iter().for_each(|(key, value)| map.set(*key, value.clone()));
            }
            if let (Some(rc), Some(key), false) = (&rc, shape.key("rc"), when.meets(unanswered)) {
                map.set_when("rc", if key.is_certain() { Cond::TRUE } else { self.unknown_condition() }, rc.clone());
            }
            arms.push((when, map));
        }
        let message = self.fresh(&shapes::STR);
        let is_returned_at_once =
            (behaviour.is_bare && task.looping.is_some()) || (known.refuses && module.on_controller);
        let has_changed = if is_returned_at_once { self.uniform_or_unknown() } else { Cond::TRUE };
        let show = |execution: &mut Self, result: &mut TaskResult, decided: Option<Cond>| {
            if arms.is_empty() {
                return;
            }
            let finish = |(when, mut map): (Cond, Map)| {
                map.set_when("changed", has_changed, result.changed.into());
                let is_noted = dialect.has_uniform_results() && !task.changed_when.is_empty();
                map.set_when("changed_when_result", is_noted.into(), result.changed.into());
                map.set_when("failed", result.failed | (!behaviour.is_bare).into(), result.failed.into());
                if let Some(failed) = decided {
                    map.set("failed_when_result", failed);
                    if dialect.every_failure_has_a_message() && !map.clone().finish().key(&"msg".into()).when.is_true()
                    {
                        map.set_when("msg", failed, message.clone().into());
                    }
                }
                (when, map.finish())
            };
            result.value = Value::choice(arms.iter().cloned().map(finish).collect());
            execution.show(&result.value);
        };
        show(self, &mut result, None);
        let before = self.eval.faults_so_far();
        if !task.changed_when.is_empty() {
            result.changed = self.eval.conditionals(&task.changed_when);
            show(self, &mut result, None);
        }
        let decided = (!task.failed_when.is_empty()).then(|| self.eval.conditionals(&task.failed_when));
        if let Some(failed) = decided {
            result.failed = failed;
            show(self, &mut result, decided);
        }
        self.faulty.push((self.eval.failed_since(before), module.failed));
        if !task.until.is_empty() {
            let gives_up = self.until(call.retries, Some(behaviour.ok));
            // `failed_when` has the last word on whether the task fails. Until 2.21 the result says `failed` all the same.
            result.failed |= gives_up & (decided.is_none() || !dialect.has_uniform_results()).into();
            show(self, &mut result, decided);
            result.failed = decided.unwrap_or(result.failed);
        }
        if self.action == Action::Stat
            && let Some((_, succeeded)) = arms.first().filter(|(when, _)| when.meets(!failed))
        {
            let exists = self.eval.flag(&succeeded.clone().finish().key(&"stat".into()).value, "exists");
            self.effects.push(Effect::Assume(!(self.eval.path() & known.exists) | exists));
        }
        self.eval.phrase(result.failed, Phrase::Fails(task.span));
        self.eval.phrase(broke, Phrase::Fails(task.span));
        self.eval.phrase(result.changed, Phrase::Changes(task.span));
        result
    }

    /// `changed_when` and `failed_when` pass over such a result, but `until` does not.
    fn skipped_itself(&mut self, call: Call, shape: &'static Shape) -> TaskResult {
        let mut result = TaskResult { skipped: Cond::TRUE, ..TaskResult::default() };
        if call.behaviour.is_bare {
            let map = self.bare_map(shape);
            return self.with_flags(map, result);
        }
        let mut map = self.module_map(call, shape);
        map.set("changed", Cond::FALSE);
        map.set("failed", Cond::FALSE);
        if !self.task.until.is_empty() {
            self.show(&self.with_flags(map.clone(), result.clone()).value);
            result.failed = self.until(call.retries, None);
        }
        self.with_flags(map, result)
    }

    /// A result that the module has given, with the keys that the executor adds to any such.
    fn module_map(&mut self, call: Call, shape: &'static Shape) -> Map {
        let mut map = self.result_map(shape);
        if self.task.register.is_none() {
            return map;
        }
        if call.polled {
            map.entries.extend(Map::over(self.fresh(self.executor(Executor::JobPolled))).spelled_out().entries);
            map.open();
        }
        if !call.retries.is_false() {
            map.set_when("attempts", call.retries, self.fresh(&shapes::INT).into());
        }
        // The task's own conditions see it, and the items of a loop keep it.
        let task = self.task;
        let is_seen = task.looping.is_some()
            || [&task.changed_when, &task.failed_when, &task.until].iter().any(|it| !it.is_empty());
        if self.eval.settings.config.inject_invocation || (is_seen && self.eval.settings.dialect.returns_invocation()) {
            map.set_when("invocation", self.unknown_condition(), Value::opaque());
        }
        map
    }

    /// A result that the executor returns at once. Until 2.21 it adds `changed` to a task's, and not to an item's.
    fn bare_map(&mut self, shape: &'static Shape) -> Map {
        let mut map = self.result_map(shape);
        let has_changed = if self.task.looping.is_none() { Cond::TRUE } else { self.uniform_or_unknown() };
        map.set_when("changed", has_changed, Cond::FALSE.into());
        map
    }

    /// The condition for a key that every result has from 2.21, and only most have before.
    fn uniform_or_unknown(&mut self) -> Cond {
        if self.eval.settings.dialect.has_uniform_results() { Cond::TRUE } else { self.unknown_condition() }
    }

    /// `flags` with this map as its value, which gets `skipped` and `failed` from them.
    fn with_flags(&self, mut map: Map, flags: TaskResult) -> TaskResult {
        if self.task.register.is_none() {
            return flags;
        }
        let is_uniform = Cond::from(self.eval.settings.dialect.has_uniform_results());
        map.set_when("skipped", flags.skipped, Cond::TRUE.into());
        map.set_when("failed", flags.failed | is_uniform, flags.failed.into());
        TaskResult { value: map.finish(), ..flags }
    }

    fn notifies(&self) -> bool {
        self.enclosing.keyword(&self.task.keywords, |keywords| &keywords.notify).is_some()
    }

    pub(super) fn executor(&self, made: Executor) -> &'static Shape {
        made.result(self.eval.settings.dialect.ansible)
    }

    /// Something about this host's run that is not modelled.
    fn unknown_condition(&mut self) -> Cond {
        Sym::unique(Some(self.eval.env.state.who()), &shapes::BOOL, Traits::OPAQUE).truth()
    }

    /// Empty unless the task registers it.
    fn result_map(&mut self, shape: &'static Shape) -> Map {
        if self.task.register.is_none() {
            return Map::default();
        }
        Map { origin: Some(self.task.span), ..Map::over(self.fresh(shape)) }
    }

    pub(super) fn fresh(&mut self, shape: &'static Shape) -> Sym {
        let module = self.marked_module();
        Sym::result(
            self.eval.env.state.who(),
            if module.mark == Mark::PUBLIC { module.value } else { Name::default() },
            shape,
        )
    }
}

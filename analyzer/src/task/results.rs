//! What a task registers, by outcome.
//!
//! A module is assumed to succeed unless the playbook shows that it expects otherwise, with `ignore_errors`,
//! `failed_when`, `until` or a `rescue`. Only then does its result include the shape of a failure.

use std::rc::Rc;

use playproof_graph::{
    Data, Name, Span,
    playbook::{Action, Conditional},
};

use super::{Effect, Execution};
use crate::{
    ansible::{
        python, tables,
        tables::{Arg, CheckMode, Module, Shape},
    },
    domain::{Cause, Cond, Fault, Map, Mark, Marked, Phrase, Raised, Sym, Traits, Value, shapes},
    report::Rule,
    template::Arguments,
};

#[derive(Clone)]
pub(super) struct TaskResult {
    /// Built only if the task registers it.
    pub value: Value,
    pub changed: Cond,
    pub failed: Cond,
    pub skipped: Cond,
}

/// What an action adds to the result that its table gives.
#[derive(Default)]
pub(super) struct Known {
    /// It fails exactly under this condition.
    pub fails: Option<Cond>,
    pub entries: Vec<(&'static str, Value)>,
    /// The path of a `stat` is known to exist under this condition.
    pub exists: Cond,
}

impl Default for TaskResult {
    fn default() -> Self {
        TaskResult { value: Value::NONE, changed: Cond::FALSE, failed: Cond::FALSE, skipped: Cond::FALSE }
    }
}

impl TaskResult {
    /// This where `when` holds, and `other` elsewhere.
    pub fn or_else(self, when: Cond, other: TaskResult) -> TaskResult {
        TaskResult {
            value: Value::pick(when, self.value, other.value),
            changed: when.pick(self.changed, other.changed),
            failed: when.pick(self.failed, other.failed),
            skipped: when.pick(self.skipped, other.skipped),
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
            None => Arg::Absent,
        };
        tables::module(&self.module, &arg, self.eval.settings.dialect.ansible)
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
        self.skipped_with(tables::skipped(self.eval.settings.dialect.ansible))
    }

    /// The result of a task whose templates failed.
    pub(super) fn failure(&mut self) -> TaskResult {
        let mut map = self.result_map(&shapes::MAP);
        map.set("msg", Sym::fresh(None, &shapes::STR));
        map.set("failed", Cond::TRUE);
        map.set("changed", Cond::FALSE);
        TaskResult { value: map.finish(), failed: Cond::TRUE, ..TaskResult::default() }
    }

    pub(super) fn result(&mut self, module: Module, known: Known) -> TaskResult {
        let (task, dialect) = (self.task, self.eval.settings.dialect);
        let setting = self.enclosing.keyword(&task.keywords, |keywords| &keywords.check_mode);
        let checking = self.eval.switch(setting).unwrap_or(self.eval.settings.check.into());
        let [waits, polls] = [(&task.r#async, false), (&task.poll, true)].map(|(setting, usual)| {
            let number = setting.as_ref().map(|setting| self.eval.lazy(setting));
            let is_on = self.text(number.as_ref()).and_then(|number| Some(number != "0")).or(usual);
            is_on.map_or_else(|| Sym::opaque().truth(), Cond::from)
        });
        let path = self.eval.path();
        let mut side = |when: Cond, mode: CheckMode, polled: bool| match mode {
            _ if !path.meets(when) => TaskResult::default(),
            CheckMode::Runs(shape) => self.on(path & when, |execution| execution.ran(module, shape, polled, &known)),
            CheckMode::Skipped(shape) => self.on(path & when, |execution| execution.skipped_by_check_mode(shape)),
        };
        let (in_background, polled) = (waits & !polls, waits & polls);
        let plain = side(!checking & !waits, CheckMode::Runs(module.ok), false);
        let real = side(!checking & polled, CheckMode::Runs(module.ok), true).or_else(polled, plain);
        let started = || CheckMode::Runs(tables::async_started(dialect.ansible));
        let real = if in_background.is_false() {
            real
        } else {
            side(!checking & in_background, started(), false).or_else(in_background, real)
        };
        side(checking, module.check, polled.is_true()).or_else(checking, real)
    }

    fn ran(&mut self, module: Module, shape: &'static Shape, polled: bool, known: &Known) -> TaskResult {
        let (task, dialect) = (self.task, self.eval.settings.dialect);
        let expects_failure = !self.handled().is_false() || !task.failed_when.is_empty() || !task.until.is_empty();
        let has_rc = shape.key("rc").is_some() && module.failed.key("rc").is_some();
        // Only a signal makes it negative, and no playbook allows for that.
        let rc = (has_rc && expects_failure).then(|| self.fresh(&shapes::STR).count());
        let broke = match (known.fails, &rc) {
            (Some(fails), _) => fails,
            (_, Some(rc)) => rc.truth(),
            _ if expects_failure && !module.on_controller => self.fresh(&shapes::BOOL).truth(),
            _ => Cond::FALSE,
        };
        let matters =
            task.register.is_some() || self.enclosing.keyword(&task.keywords, |keywords| &keywords.notify).is_some();
        let changed = if module.changes && !module.always_changes && matters {
            self.fresh(&shapes::BOOL).truth()
        } else {
            module.changes.into()
        };
        let skips = if module.may_skip && matters {
            Sym::unique(Some(self.eval.env.state.who()), &shapes::BOOL, Traits::OPAQUE).truth()
        } else {
            Cond::FALSE
        };
        let mut result = TaskResult { value: Value::NONE, changed, failed: broke, skipped: skips };
        let maps = task.register.map(|_| {
            [(shape, true), (module.failed, false)].map(|(shape, succeeded)| {
                let mut map = self.result_map(shape);
                if succeeded {
                    known.entries.iter().for_each(|(key, value)| map.set(*key, value.clone()));
                }
                if has_rc && shape.key("rc").is_some_and(|rc| rc.is_certain() || !succeeded) {
                    map.set("rc", rc.clone().map_or(Data::Int(0).into(), Value::Sym));
                }
                if polled {
                    let extra = Map::over(self.fresh(tables::async_extra(dialect.ansible))).spelled_out();
                    map.entries.extend(extra.entries);
                    map.open();
                }
                if !task.until.is_empty() || task.keywords.others.iter().any(|(name, _)| *name == "retries") {
                    map.set("attempts", self.fresh(&shapes::INT));
                }
                map.set_when("skipped", skips, Cond::TRUE.into());
                map
            })
        });
        let show = |execution: &mut Self, result: &mut TaskResult, decided: bool| {
            let Some(maps) = &maps else { return };
            let finish = |mut map: Map| {
                map.set("changed", result.changed);
                let is_noted = dialect.has_uniform_results() && !task.changed_when.is_empty();
                map.set_when("changed_when_result", is_noted.into(), result.changed.into());
                map.set("failed", result.failed);
                map.set_when("failed_when_result", decided.into(), result.failed.into());
                map.finish()
            };
            let succeeded = finish(maps[0].clone());
            result.value =
                if broke.is_false() { succeeded } else { Value::pick(broke, finish(maps[1].clone()), succeeded) };
            execution.show(&result.value);
        };
        show(self, &mut result, false);
        if !task.changed_when.is_empty() {
            result.changed = self.eval.conditionals(&task.changed_when);
            show(self, &mut result, false);
        }
        if !task.failed_when.is_empty() {
            result.failed = self.eval.conditionals(&task.failed_when);
            show(self, &mut result, true);
        }
        if !task.until.is_empty() {
            let (done, mut faults) = self.eval.intercepting(|eval| eval.conditionals(&task.until));
            result.failed |= !done & !Raised::any_real(&faults);
            self.blame_until(&mut faults, shape);
            self.eval.raise_again(faults);
            show(self, &mut result, !task.failed_when.is_empty());
        }
        if self.action == Action::Stat
            && let Some([succeeded, _]) = &maps
        {
            let exists = self.eval.flag(&succeeded.clone().finish().key(&"stat".into()).value, "exists");
            self.effects.push(Effect::Assume(!(self.eval.path() & known.exists) | exists));
        }
        self.eval.phrase(result.failed, Phrase::Fails(task.span));
        self.eval.phrase(result.changed, Phrase::Changes(task.span));
        result
    }

    /// `until` sees results that are not ready, so there a key that the module does not guarantee is a finding.
    fn blame_until(&self, faults: &mut [Raised], returns: &Shape) {
        let Some((register, _)) = self.task.register else { return };
        let written_at = |span: Span| {
            self.task.until.iter().find_map(|entry| match entry {
                Conditional::Text(snippet) => snippet.part_at(span),
                Conditional::Other(_) => None,
            })
        };
        let untested = faults.iter().enumerate().filter_map(|(index, raised)| {
            let (Cause::Key { key: Some(key), container: Marked { value: container, .. } }, Some(read), Some(_)) =
                (&raised.fault.cause, raised.fault.read, raised.fault.doubt)
            else {
                return None;
            };
            let (name, written) = (python::to_str(key), written_at(raised.fault.span)?);
            // At the top, only what the table says is uncertain is doubted.
            let trusted = matches!(container, Value::Map(_)) && returns.key(&name).is_none_or(|key| key.is_certain());
            let is_own = written_at(read)?.trim_start_matches('(').starts_with(register.as_str());
            let is_written = written.trim_end_matches([']', '\'', '"', ' ']).ends_with(&*name);
            (is_own && is_written && !trusted && !container.traits().has(Traits::OPAQUE)).then_some((
                key.as_int().is_some(),
                index,
                name,
                written,
            ))
        });
        // One test would cure them all, and a key says more than an index.
        let Some((_, index, name, written)) = untested.min() else { return };
        let raised = &mut faults[index];
        let message = format!("`until` reads `{name}`, which a result that is not ready yet may lack");
        let help = format!("test `{written} is defined` first, so that the task retries instead of failing");
        let fault = Fault::other(Rule::UnguardedUntil, raised.fault.span, message).about(name).help(help);
        raised.fault = Rc::new(Fault { read: raised.fault.read, mark: raised.fault.mark, ..fault });
    }

    /// `changed_when` and `failed_when` pass over such a result, but `until` does not.
    fn skipped_by_check_mode(&mut self, shape: &'static Shape) -> TaskResult {
        let (task, mut result) = (self.task, self.skipped_with(shape));
        if !task.until.is_empty() {
            self.show(&result.value);
            let (done, failed) = self.eval.failing(|eval| eval.conditionals(&task.until));
            result.failed = !done & !failed;
        }
        result
    }

    fn skipped_with(&mut self, shape: &'static Shape) -> TaskResult {
        let value = self.task.register.map_or(Value::NONE, |_| {
            let mut map = self.result_map(shape);
            map.set("changed", Cond::FALSE);
            map.set("skipped", Cond::TRUE);
            map.set_when("failed", self.eval.settings.dialect.has_uniform_results().into(), Cond::FALSE.into());
            map.finish()
        });
        TaskResult { value, skipped: Cond::TRUE, ..TaskResult::default() }
    }

    fn result_map(&mut self, shape: &'static Shape) -> Map {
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

//! Templates a task's keywords and arguments.

use playproof_graph::{
    Name,
    lazy::{Lazy, LazyKind},
    playbook::{Action, Task},
};

use super::{Execution, Owner};
use crate::{
    ansible::{Level, Settings, python},
    domain::{BlindSpot, Cause, Cond, Given, Item, Marked, Unchecked, Value, Who},
    state::FrameKind,
    template::{Arguments, Wanted},
};

/// Text that these modules get in these arguments has no bearing on any variable, so it need not be put together.
const PLAIN_MODULES: [Action; 14] = [
    Action::Command,
    Action::Shell,
    Action::Raw,
    Action::Debug,
    Action::Assert,
    Action::Fail,
    Action::GetUrl,
    Action::Uri,
    Action::Copy,
    Action::Template,
    Action::Replace,
    Action::Lineinfile,
    Action::Blockinfile,
    Action::Unarchive,
];
const ONLY_FOR_THE_MODULE: [&str; 7] = ["_raw_params", "url", "regexp", "content", "block", "validate", "checksum"];

impl<'a> Execution<'_, 'a> {
    /// Returns the handlers to notify.
    pub(super) fn keywords(&mut self) -> Marked<Vec<Item>> {
        let (enclosing, own, dialect) = (self.enclosing, &*self.task.keywords, self.eval.settings.dialect);
        let includes = self.action.includes_tasks();
        self.connection();
        if self.action == Action::Meta || (includes && !dialect.includes_template_keywords()) {
            return Marked::public(Vec::new());
        }
        if !dialect.delegates_before_when() {
            self.delegate();
        }
        let mut seen = Vec::new();
        for keywords in enclosing.inherited(own).rev() {
            for (name, setting) in &keywords.others {
                if !seen.contains(name) {
                    seen.push(*name);
                    self.check(Some(setting));
                }
            }
        }
        if !dialect.templates_own_module_defaults() {
            enclosing.inherited(own).for_each(|keywords| self.check(keywords.module_defaults.as_ref()));
        }
        self.check(enclosing.keyword(own, |keywords| &keywords.no_log));
        self.check(enclosing.keyword(own, |keywords| &keywords.ignore_errors));
        self.check(enclosing.keyword(own, |keywords| &keywords.ignore_unreachable));
        self.check(enclosing.keyword(own, |keywords| &keywords.delegate_facts));
        for frame in
            enclosing.frames.iter().filter(|frame| frame.kind == FrameKind::Block && dialect.names_must_template())
        {
            self.check(frame.keywords.name.as_ref());
        }
        for environment in enclosing.inherited(own).filter_map(|keywords| keywords.environment.as_ref()) {
            self.environment(environment, false);
        }
        let Some(notify) = enclosing.keyword(own, |keywords| &keywords.notify) else {
            return Marked::public(Vec::new());
        };
        self.eval.marked(|eval| {
            let names = eval.lazy(notify);
            eval.flatten(vec![Item::one(names)], 2, true)
        })
    }

    /// The strategy templates these before it hands the task over, so a false `when` does not spare them.
    pub(super) fn strategy_keywords(&mut self) {
        if self.action == Action::Meta {
            return;
        }
        self.check(self.other_keyword("throttle"));
        if !self.eval.settings.dialect.first_host_settles_run_once() {
            self.check(self.enclosing.keyword(&self.task.keywords, |keywords| &keywords.run_once));
        }
        let is_fatal = self.other_keyword("any_errors_fatal").filter(|setting| setting.as_const().is_none());
        if is_fatal.is_some()
            && self.eval.settings.dialect.templates_any_errors_fatal_early()
            && !self.eval.env.state.is_free()
        {
            self.check(is_fatal);
        }
    }

    /// The innermost setting of a keyword that has no field of its own.
    pub(super) fn other_keyword(&self, name: &str) -> Option<&'a Lazy> {
        self.enclosing.other_keyword(&self.task.keywords, name)
    }

    /// Works out who receives the task's facts.
    pub(super) fn delegate(&mut self) {
        let (enclosing, own) = (self.enclosing, &*self.task.keywords);
        self.owner = Owner::Itself;
        let Some(setting) = enclosing.keyword(own, |keywords| &keywords.delegate_to) else { return };
        let delegate = self.eval.lazy(setting);
        // `delegate_facts` fails only a task that gets past its `when`, so it is checked with the other keywords.
        let facts = enclosing.keyword(own, |keywords| &keywords.delegate_facts);
        let hands_over = self.eval.forgiving(|eval| eval.switch(facts)).0.unwrap_or(Cond::FALSE);
        if hands_over.is_false()
            || delegate.omitted().is_true()
            || matches!(&delegate, Value::Varying(column) if column.is_name)
        {
            return;
        }
        self.owner = match self.text(Some(&delegate)) {
            _ if !hands_over.as_written().is_true() => Owner::Unknown,
            Given::Known(name) if !name.is_empty() => match self.eval.env.state.host(Value::text(&name)) {
                Given::Known(Who::Host(host)) => Owner::Host(host),
                _ => Owner::Unknown,
            },
            Given::Known(_) | Given::Absent => Owner::Itself,
            Given::Unknown => Owner::Unknown,
        };
    }

    pub(super) fn arguments(&mut self) -> Arguments {
        let Settings { config, dialect, .. } = self.eval.settings;
        if config.error_on_undefined_vars || dialect.always_fails_on_undefined() {
            return self.templated_arguments();
        }
        let (arguments, mut log) = self.tentatively(Self::templated_arguments);
        log.raised.retain(|raised| raised.fault.hard);
        self.eval.adopt(log, true);
        arguments
    }

    /// Finds the module of an `action` that is a template.
    fn templated_module(&mut self, action: &Lazy) {
        let Marked { value: action, mark } = self.eval.marked(|eval| eval.lazy(action));
        self.mark |= mark;
        let action = self.eval.settle(&action.as_written());
        let name_of =
            |arm: &Value| arm.as_str().map(|name| Name::from(name.trim().trim_start_matches("ansible.builtin.")));
        let names = Option::<Vec<Name>>::from_iter(action.arms().iter().map(|(_, arm)| name_of(arm)));
        (self.module, self.action) = match names.as_deref() {
            Some([only]) => (*only, Action::of(only)),
            _ => Default::default(),
        };
        // A choice among modules that only have a result, as by `ansible_pkg_mgr`, leaves nothing out.
        let is_plain =
            |names: Vec<Name>| names.len() == 1 || names.iter().all(|name| Action::of(name) == Action::Other);
        if !names.is_some_and(is_plain) {
            let spot = BlindSpot::new(Unchecked::UnknownModule, self.task.span);
            self.eval.give_up(spot.of_source(&action, Level::SetFact));
        }
    }

    /// An argument whose name is not known is listed under the empty name.
    fn templated_arguments(&mut self) -> Arguments {
        let (task, mut arguments) = (self.task, Arguments::default());
        task.templated_action.iter().for_each(|action| self.templated_module(action));
        self.argument_marks.clear();
        let defaults =
            self.enclosing.inherited(&task.keywords).filter_map(|keywords| keywords.module_defaults.as_ref());
        // A module's defaults further in replace those further out as a whole. `gather_facts` runs `setup`.
        let modules = (self.action == Action::GatherFacts).then_some("setup".into()).into_iter().chain([self.module]);
        let innermost = |module| defaults.clone().flat_map(|defaults| module_defaults(defaults, module)).last();
        let own_defaults =
            Vec::from_iter(modules.filter_map(innermost).map(|defaults| not_overridden(&defaults, task)));
        for whole in own_defaults.iter().chain(&task.templated_args) {
            let Marked { value, mark } = self.eval.marked(|eval| eval.lazy(whole));
            let pairs = self.eval.settle(&value.as_written()).pairs();
            for (key, value) in pairs.unwrap_or_else(|| vec![(Item::one(Value::NONE), value)]) {
                let name = key.value.as_str().map_or_else(Name::default, Name::from);
                self.argument_marks.push((Marked { value: name, mark }, mark));
                arguments.named.retain(|(other, _)| *other != name || name.is_empty());
                arguments.named.push((name, value));
            }
        }
        let is_module = PLAIN_MODULES.contains(&self.action);
        for (key, value) in &task.args {
            let spelled = self.eval.marked(|eval| eval.lazy(key));
            let name = match self.eval.given(Some(&spelled.value)).and_then(|name| Some(python::to_str(&name))) {
                Given::Known(name) => Name::from(&name),
                _ if self.action == Action::SetFact => {
                    self.set_unknown_names(&spelled.value);
                    self.eval.lazy(value);
                    continue;
                }
                _ => Name::default(),
            };
            let is_plain = is_module
                && (ONLY_FOR_THE_MODULE.contains(&name.as_str()) || (name == "msg" && task.register.is_none()));
            // An empty command fails with a result of its own.
            let may_show = name == "_raw_params" && task.register.is_some() && !self.handled().is_false();
            let wanted = if is_plain && !may_show { Wanted::Nothing } else { Wanted::Text };
            let Marked { value, mark } = self.eval.marked(|eval| eval.wanting(wanted, |eval| eval.lazy(value)));
            self.argument_marks.push((Marked { value: name, mark: spelled.mark }, mark));
            arguments.named.retain(|(other, _)| *other != name || name.is_empty());
            arguments.named.push((name, value));
        }
        self.mark = self.argument_marks.iter().fold(self.mark, |all, (name, value)| all | name.mark | *value);
        arguments.named.retain(|(_, value)| !value.omitted().is_true());
        arguments
    }

    pub(super) fn check(&mut self, setting: Option<&Lazy>) {
        if let Some(setting) = setting.filter(|setting| setting.as_const().is_none()) {
            self.eval.lazy(setting);
        }
    }

    /// Ansible drops an entry whose error mentions `ansible_env`, so that a play can extend `PATH` before gathering.
    fn environment(&mut self, environment: &Lazy, is_entry: bool) {
        match &environment.kind {
            LazyKind::List(items) if !is_entry => items.iter().for_each(|item| self.environment(item, false)),
            LazyKind::Map(entries) if !is_entry => entries.iter().for_each(|(_, value)| self.environment(value, true)),
            _ => {
                let gathers = self.action.gathers_facts();
                let (_, raised) = self.eval.intercepting(|eval| eval.lazy(environment));
                let pardoned = |cause: &Cause| match cause {
                    Cause::Name { name, .. } => name.contains("ansible_env"),
                    Cause::Fact { name, .. } => gathers && *name == "env",
                    _ => false,
                };
                let (dropped, standing): (Vec<_>, Vec<_>) =
                    raised.into_iter().partition(|raised| is_entry && pardoned(&raised.fault.cause));
                dropped.iter().for_each(|raised| self.eval.pardon(raised.cond(), &raised.fault));
                self.eval.raise_again(standing);
            }
        }
    }
}

/// Leaves out each default for which the task has a value.
fn not_overridden(defaults: &Lazy, task: &Task) -> Lazy {
    let LazyKind::Map(entries) = &defaults.kind else { return defaults.clone() };
    let is_new = |key: &Lazy| !task.args.iter().any(|(other, _)| other.as_written() == key.as_written());
    Lazy { kind: LazyKind::Map(entries.iter().filter(|(key, _)| is_new(key)).cloned().collect()), ..*defaults }
}

/// The entries of `module_defaults` that are for this action.
fn module_defaults(defaults: &Lazy, action: Name) -> Vec<Lazy> {
    let is_for_action =
        |name: Option<&str>| name.is_some_and(|name| name.rsplit('.').next() == action.rsplit('.').next());
    match &defaults.kind {
        LazyKind::List(items) => items.iter().flat_map(|item| module_defaults(item, action)).collect(),
        LazyKind::Map(entries) => {
            entries.iter().filter(|(name, _)| is_for_action(name.as_written())).map(|(_, args)| args.clone()).collect()
        }
        LazyKind::Const(data) => {
            let own = data.as_dict().into_iter().flatten().filter(|(name, _)| is_for_action(name.as_str()));
            own.map(|(_, args)| Lazy::constant(defaults.span, args.clone())).collect()
        }
        _ => Vec::new(),
    }
}

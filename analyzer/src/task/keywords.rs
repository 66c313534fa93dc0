//! Templates a task's keywords and arguments.

use playproof_graph::{
    Data, Name,
    lazy::{Lazy, LazyKind},
    playbook::{Action, Task},
};

use super::{Effect, Execution, Owner};
use crate::{
    eval::{Arguments, Wanted, is_omit},
    logic::Cond,
    state::FrameKind,
    value::{Cause, Item, Value},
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

impl Execution<'_, '_> {
    /// Returns the handlers to notify.
    pub(super) fn keywords(&mut self) -> Vec<Item> {
        let (scope, own, dialect) = (self.eval.scope, &*self.task.keywords, self.eval.world.dialect);
        let includes = self.task.action.includes_tasks();
        if self.task.action == Action::Meta || (includes && !dialect.strict()) {
            return Vec::new();
        }
        if !dialect.strict() {
            self.delegate();
        }
        if !includes {
            self.connection();
        }
        let mut seen = Vec::new();
        for keywords in scope.inherited(own).rev() {
            for (name, setting) in &keywords.others {
                if !seen.contains(name) {
                    seen.push(*name);
                    self.check(Some(setting));
                }
            }
        }
        // Until 2.19 every task templates the defaults of every module.
        for keywords in scope.inherited(own).filter(|_| !dialect.strict()) {
            self.check(keywords.module_defaults.as_ref());
        }
        self.check(scope.keyword(own, |keywords| &keywords.no_log));
        self.check(scope.keyword(own, |keywords| &keywords.ignore_errors));
        self.check(scope.keyword(own, |keywords| &keywords.ignore_unreachable));
        self.check(scope.keyword(own, |keywords| &keywords.run_once));
        for frame in scope.frames.iter().filter(|frame| frame.kind == FrameKind::Block && dialect.strict()) {
            self.check(frame.keywords.name.as_ref());
        }
        for environment in scope.inherited(own).filter_map(|keywords| keywords.environment.as_ref()) {
            self.environment(environment, false);
        }
        let Some(notify) = scope.keyword(own, |keywords| &keywords.notify) else { return Vec::new() };
        let names = self.eval.lazy(notify);
        self.eval.flatten(vec![Item::one(names)], 2, true)
    }

    /// Every task templates the variables of its connection. Only a host's first is checked: the rest would repeat it.
    fn connection(&mut self) {
        const NAMES: [&str; 7] = [
            "ansible_host",
            "ansible_user",
            "ansible_port",
            "ansible_password",
            "ansible_become_password",
            "ansible_ssh_private_key_file",
            "ansible_python_interpreter",
        ];
        let (task, checked) = (self.task, self.eval.lane.connection_checked);
        if checked == NAMES.len() || self.eval.scope.keyword(&task.keywords, |keywords| &keywords.delegate_to).is_some()
        {
            return;
        }
        let needs_python = !matches!(
            task.action,
            Action::AddHost
                | Action::Assert
                | Action::Debug
                | Action::Fail
                | Action::GroupBy
                | Action::IncludeVars
                | Action::Pause
                | Action::Raw
                | Action::Script
                | Action::SetFact
                | Action::SetStats
        );
        let needed = NAMES.len() - usize::from(!needs_python);
        for name in &NAMES[checked..needed] {
            self.eval.at(task.span);
            let found = self.eval.find_variable((*name).into());
            self.eval.under(found.when, |eval| eval.consume(found.value));
        }
        self.eval.log.secret = false;
        self.effects.push(Effect::Connected(needed));
    }

    /// Works out who receives the task's facts.
    pub(super) fn delegate(&mut self) {
        let (scope, own) = (self.eval.scope, &*self.task.keywords);
        self.owner = Owner::Itself;
        let Some(setting) = scope.keyword(own, |keywords| &keywords.delegate_to) else { return };
        let delegate = self.eval.lazy(setting);
        let hands_over =
            self.eval.switch(scope.keyword(own, |keywords| &keywords.delegate_facts)).unwrap_or(Cond::FALSE);
        if hands_over.is_false()
            || is_omit(&delegate).is_true()
            || matches!(&delegate, Value::Varying(column) if column.is_name)
        {
            return;
        }
        self.eval.world.ties.shared.set(true);
        self.owner = match self.eval.settle(&delegate).as_str().filter(|_| hands_over.is_true()) {
            Some("") => Owner::Itself,
            Some(name) => self.eval.world.inventory.host(name).map_or(Owner::Unknown, Owner::Host),
            None => Owner::Unknown,
        };
    }

    pub(super) fn arguments(&mut self) -> Arguments {
        let world = self.eval.world;
        if world.config.error_on_undefined_vars || world.dialect.strict() {
            return self.templated_arguments();
        }
        let (mark, shielded) = (self.eval.log.raised.len(), std::mem::replace(&mut self.eval.shielded, true));
        let arguments = self.templated_arguments();
        self.eval.shielded = shielded;
        let raised = self.eval.log.raised.split_off(mark);
        self.eval.log.raised.extend(raised.into_iter().filter(|raised| raised.fault.hard));
        arguments
    }

    /// An argument whose name is not known is listed under the empty name.
    fn templated_arguments(&mut self) -> Arguments {
        let (task, mut arguments) = (self.task, Arguments::default());
        let action = task.templated_action.as_ref().map(|action| self.eval.lazy(action));
        let short = action.as_ref().and_then(|action| action.as_str()?.rsplit('.').next());
        if matches!(short, Some("set_fact" | "include_vars")) {
            self.blind("it may be set by a task whose action is a template");
        }
        let defaults =
            self.eval.scope.inherited(&task.keywords).filter_map(|keywords| keywords.module_defaults.as_ref());
        let own_defaults = defaults.flat_map(|defaults| module_defaults(defaults, task.module)).collect();
        for whole in not_overridden(own_defaults, task).iter().chain(&task.templated_args) {
            let value = self.eval.lazy(whole);
            match self.eval.settle(&value).pairs() {
                Some(pairs) => arguments.named.extend(
                    pairs
                        .into_iter()
                        .map(|(key, value)| (key.value.as_str().map_or_else(Name::default, Name::from), value)),
                ),
                None => arguments.named.push((Name::default(), value)),
            }
        }
        let is_module = PLAIN_MODULES.contains(&task.action);
        for (key, value) in &task.args {
            let name = match key.as_const() {
                Some(name) => name.as_str().map(Name::from),
                None => {
                    let name = self.eval.lazy(key);
                    self.eval.settle(&name).as_str().map(Name::from)
                }
            };
            let name = name.unwrap_or_default();
            let is_plain = is_module
                && (ONLY_FOR_THE_MODULE.contains(&name.as_str()) || (name == "msg" && task.register.is_none()));
            let value =
                self.eval.wanting(if is_plain { Wanted::Nothing } else { Wanted::Text }, |eval| eval.lazy(value));
            arguments.named.retain(|(other, _)| *other != name || name.is_empty());
            arguments.named.push((name, value));
        }
        arguments.named.retain(|(_, value)| !is_omit(value).is_true());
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
                let (mark, gathers) = (self.eval.log.raised.len(), self.task.action.gathers_facts());
                self.check(Some(environment));
                let pardoned = |cause: &Cause| match cause {
                    Cause::Name { name, .. } => name.contains("ansible_env"),
                    Cause::Fact { name, .. } => gathers && *name == "env",
                    _ => false,
                };
                let raised = self.eval.log.raised.split_off(mark);
                self.eval
                    .log
                    .raised
                    .extend(raised.into_iter().filter(|raised| !(is_entry && pardoned(&raised.fault.cause))));
            }
        }
    }
}

/// Leaves out each default for which the task, or a default further in, has a value.
fn not_overridden(mut defaults: Vec<Lazy>, task: &Task) -> Vec<Lazy> {
    let mut given = Vec::from_iter(task.args.iter().filter(|_| !defaults.is_empty()).map(|(key, _)| key.clone()));
    for Lazy { kind, .. } in defaults.iter_mut().rev() {
        match kind {
            LazyKind::Map(entries) => {
                let is_new = |key: &Lazy| !given.iter().any(|other| other.as_written() == key.as_written());
                *entries = entries.iter().filter(|(key, _)| is_new(key)).cloned().collect();
                given.extend(entries.iter().map(|(key, _)| key.clone()));
            }
            LazyKind::Const(Data::Dict(entries)) => {
                given.extend(entries.keys().map(|key| Lazy::constant(task.span, key.clone())))
            }
            _ => {}
        }
    }
    defaults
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

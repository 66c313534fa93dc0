//! The task's connection: the variables that it templates, and the kind of machine that it leads to.

use playproof_graph::{Name, playbook::Action};

use super::{Execution, Meta};
use crate::{
    ansible::tables::connection::Plugin,
    domain::{BlindSpot, Cause, Cond, Doubt, Fault, Given, Log, Mark, Sym, Value, Who},
    vars::ConnectionVariable,
};

impl Execution<'_, '_> {
    /// Templates the variables of the connection. A delegated task takes those of its delegate's plugins only.
    pub(super) fn connection(&mut self) {
        let resets = Meta::of(self.task) == Some(Meta::ResetConnection);
        if self.action == Action::Meta && !resets {
            return;
        }
        let Some(delegate) = self.delegate_host().if_known() else {
            let is_of_the_run = self.quiet_delegate().is_some_and(|delegate| delegate.as_sym().is_some());
            if is_of_the_run && self.eval.env.state.connections_differ() {
                self.eval.give_up(BlindSpot::of_keyword("delegate_to", self.task.span));
            }
            return;
        };
        let defined = self.eval.env.state.connection_variables(delegate);
        if defined.is_empty() {
            return;
        }
        let mut settings = Vec::from_iter(defined.iter().filter_map(|it| Some((it.uses.setting?, it))));
        settings.sort_unstable_by_key(|(place, _)| *place);
        for aliases in settings.chunk_by(|(own, _), (next, _)| own.0 == next.0).filter(|_| delegate.is_none()) {
            let mut left = Cond::TRUE;
            for (_, variable) in aliases {
                self.template_setting(None, variable, left);
                left &= !variable.when;
            }
        }
        if self.action.includes_tasks() {
            return;
        }
        let mut plugins = vec![(self.connection_plugin(delegate), Cond::TRUE)];
        if !resets {
            let method = self.setting(delegate, "ansible_become_method", "become_method");
            let method = method.map_or(Some(Plugin::Sudo), |name| Plugin::named(name.as_str()?));
            let becomes = self.setting(delegate, "ansible_become", "become");
            let becomes = becomes.map_or(self.eval.settings.becomes.into(), |flag| self.eval.as_switch(flag));
            let python = if self.runs_on_windows() { Cond::FALSE } else { needs_python(self.action).into() };
            if delegate.is_some() {
                plugins.extend([(Some(Plugin::Executor), Cond::TRUE), (Some(Plugin::Become), becomes)]);
            }
            plugins.extend([(Some(Plugin::Shell), Cond::TRUE), (method, becomes), (Some(Plugin::Python), python)]);
        }
        for (plugin, when) in plugins.into_iter().filter_map(|(plugin, when)| Some((plugin?, when))) {
            let templates = defined.iter().filter(|it| it.is_template);
            let mut taken = Vec::from_iter(templates.filter_map(|it| Some((it.uses.place_in(plugin)?, it))));
            taken.sort_unstable_by_key(|(place, _)| *place);
            for (_, variable) in taken {
                self.template_setting(delegate, variable, when);
            }
        }
    }

    /// Whether the task's module surely runs on the controller.
    pub(super) fn runs_on_controller(&mut self) -> bool {
        match self.quiet_delegate() {
            Some(delegate) if matches!(delegate.as_str(), Some("localhost" | "127.0.0.1")) => true,
            _ => {
                self.delegate_host().if_known().is_some_and(|host| self.connection_plugin(host) == Some(Plugin::Local))
            }
        }
    }

    pub(super) fn runs_on_windows(&mut self) -> bool {
        let Some(host) = self.delegate_host().if_known() else { return false };
        let shell = self.setting(host, "ansible_shell_type", "");
        matches!(self.connection_plugin(host), Some(Plugin::Winrm | Plugin::Psrp))
            || matches!(shell.as_ref().and_then(Value::as_str), Some("powershell" | "cmd"))
    }

    fn template_setting(&mut self, delegate: Option<Who>, variable: &ConnectionVariable, when: Cond) {
        if !variable.is_template || !self.eval.path().meets(when) {
            return;
        }
        self.eval.at(self.task.span, Mark::PUBLIC);
        if variable.is_of_scope {
            return self.doubt_reads_of(variable.name, when);
        }
        let ((), mut faults) = self.eval.intercepting(|eval| {
            eval.under(when, |eval| {
                let found = eval.find_of(delegate, variable.name);
                eval.under(found.when, |eval| eval.consume_all(found.value));
            })
        });
        // A delegate's variables also see those of the play and the task, which its `hostvars` lack.
        if delegate.is_some() {
            faults.retain(|raised| match raised.fault.cause {
                Cause::Name { name, .. } => !self.eval.env.state.is_in_scope(name),
                _ => true,
            });
        }
        self.eval.raise_again(faults);
    }

    /// No viewpoint has both the task's variables and its delegate's, so what this variable reads is unknown.
    fn doubt_reads_of(&mut self, name: Name, when: Cond) {
        let (_, log) = self.eval.tentatively(|eval| {
            eval.under(when, |eval| {
                let found = eval.find_variable(name);
                eval.consume_all(found.value)
            })
        });
        for read in log.every_read().into_iter().chain(log.raised.iter().filter_map(|raised| raised.fault.read)) {
            let fault = Fault::new(Cause::Name { name, of: None }, read);
            let fault = Fault { read: Some(read), doubt: Some(Doubt::ConnectionSetting), ..fault };
            self.eval.raise(when & Sym::opaque().truth(), fault);
        }
        self.eval.adopt(Log { raised: Vec::new(), ..log }, true);
    }

    fn connection_plugin(&mut self, delegate: Option<Who>) -> Option<Plugin> {
        let name = self.setting(delegate, "ansible_connection", "connection");
        name.map_or(Some(Plugin::Ssh), |name| Plugin::named(name.as_str()?))
    }

    /// A setting of the connection, from its variable or else its keyword. Its faults are reported elsewhere.
    fn setting(&mut self, delegate: Option<Who>, variable: &str, keyword: &str) -> Option<Value> {
        let (keyword, name) = (self.other_keyword(keyword), Name::from(variable));
        let is_defined = self.eval.env.state.stack(delegate, name, false).definitions.iter().any(|it| it.is_read());
        let (value, _) = self.eval.tentatively(|eval| match is_defined {
            true => Some(eval.find_of(delegate, name).value),
            false => keyword.map(|keyword| eval.lazy(keyword)),
        });
        value.map(|value| self.eval.settle(&value.as_written()))
    }

    fn quiet_delegate(&mut self) -> Option<Value> {
        let setting = self.enclosing.keyword(&self.task.keywords, |keywords| &keywords.delegate_to)?;
        Some(self.eval.tentatively(|eval| eval.lazy(setting)).0.as_written())
    }

    /// A delegate that differs among the lane's hosts counts as unknown, so that it does not split the lane.
    fn delegate_host(&mut self) -> Given<Who> {
        match self.quiet_delegate() {
            None => Given::Absent,
            Some(delegate) if delegate.omitted().is_true() || delegate.as_str() == Some("") => Given::Absent,
            Some(delegate) if delegate.as_str().is_none() => Given::Unknown,
            Some(delegate) => Given::present(self.eval.env.state.host(delegate).if_known().flatten()),
        }
    }
}

fn needs_python(action: Action) -> bool {
    use Action::*;
    !matches!(
        action,
        AddHost
            | Assert
            | Debug
            | Fail
            | GroupBy
            | IncludeVars
            | Pause
            | Raw
            | Script
            | SetFact
            | SetStats
            | ValidateArgumentSpec
    )
}

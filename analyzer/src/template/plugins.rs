//! What Jinja2 checks before it renders: the syntax, and that every filter and test exists.

use playproof_graph::{Name, Span, Unread, jinja::ast::Template, plugins::PluginKind};

use super::{Environment, Interpreter};
use crate::{
    ansible::{
        Dialect,
        tables::{plugins as known, plugins::Availability},
    },
    domain::{BlindSpot, Cause, Cond, Doubt, Fault, Given, Mark, Raised, Unchecked, nearest},
    report::Rule,
};

impl<E: Environment> Interpreter<'_, E> {
    /// Raises what would stop the template from compiling. Returns whether it is still worth evaluating.
    pub(super) fn compiles(&mut self, template: &Template) -> bool {
        let dialect = self.settings.dialect;
        if template.unread == Some(Unread::Locked) {
            self.give_up(BlindSpot::new(Unchecked::LockedVault, template.errors[0].span));
            return false;
        }
        if let Some(error) = template.errors.iter().find(|error| error.since.is_none_or(|since| dialect.jinja >= since))
        {
            let error = if self.quoted_text() == Mark::PUBLIC { error.clone() } else { error.redacted() };
            let fault =
                Fault::other(Rule::TemplateSyntax, error.span, error.message.clone()).help_if(error.help.clone());
            self.raise(Cond::TRUE, fault);
            return false;
        }
        if let Some(problem) = template.loose_header.as_ref().filter(|_| dialect.keeps_types()) {
            let fault = Fault::other(Rule::TypeMismatch, problem.span, problem.message.clone());
            self.raise(Cond::TRUE, fault.help_if(problem.help.clone()));
        }
        for feature in template.features.iter().filter(|feature| feature.since > dialect.jinja) {
            let message =
                format!("{} needs Jinja2 {}, and the target is {}", feature.what, feature.since, dialect.jinja);
            let fault = Fault::other(Rule::UnsupportedVersion, feature.span, message).help(format!(
                "upgrade Jinja2 on the controller to {} or later, or write this without it",
                feature.since
            ));
            self.raise(Cond::TRUE, feature.name.into_iter().fold(fault, Fault::about));
        }
        for plugin in
            template.plugins.iter().filter(|plugin| !(plugin.in_branch && dialect.checks_plugins_when_reached()))
        {
            self.check_plugin(plugin.name, plugin.is_test, plugin.span, Mark::PUBLIC);
        }
        true
    }

    /// The name under which to apply a plugin. Where the project's own replaces a built-in one, that is its full name,
    /// for which there is no model.
    pub(super) fn plugin_in_force(&self, kind: PluginKind, name: Name, is_builtin: bool) -> Name {
        if is_builtin || !self.settings.own_plugins.has(kind, name) {
            return name;
        }
        let Dialect { ansible, jinja } = self.settings.dialect;
        let is_modelled = match kind {
            PluginKind::Filter => matches!(known::filter(&name, ansible, jinja), Availability::Available),
            PluginKind::Test => matches!(known::test(&name, ansible, jinja), Availability::Available),
            PluginKind::Lookup => true,
        };
        if is_modelled { format!("ansible.legacy.{name}").into() } else { name }
    }

    /// Likewise for a name that is given as text, to `map`, `select` or `lookup`.
    pub fn plugin_named(&self, kind: PluginKind, written: &str) -> Name {
        let builtin = written.strip_prefix("ansible.builtin.");
        let name = builtin.or_else(|| written.strip_prefix("ansible.legacy.")).unwrap_or(written);
        self.plugin_in_force(kind, name.into(), builtin.is_some())
    }

    /// `mark` is that of the name, which `map` and `select` take as an argument.
    pub(super) fn check_plugin(&mut self, name: Name, is_test: bool, span: Span, mark: Mark) {
        let Some(fault) = self.plugin_fault(name, is_test) else { return };
        // Applying a plugin says nothing new if compiling the template has already failed for it.
        let is_raised = |raised: &Raised| {
            matches!(&raised.fault.cause, Cause::Other { variable: Some(other), .. } if *other == *name)
                && span.contains(raised.fault.span)
        };
        if !self.log.raised.iter().any(is_raised) {
            self.raise(Cond::TRUE, Fault { span, mark: mark | self.quoted_text(), ..fault });
        }
    }

    fn plugin_fault(&mut self, name: Name, is_test: bool) -> Option<Fault> {
        let dialect = self.settings.dialect;
        let word = if is_test { "test" } else { "filter" };
        let availability = if is_test {
            known::test(&name, dialect.ansible, dialect.jinja)
        } else {
            known::filter(&name, dialect.ansible, dialect.jinja)
        };
        let (rule, message) = match availability {
            Availability::Available => return None,
            Availability::NeedsAnsible(since) => (
                Rule::UnsupportedVersion,
                format!("the {word} `{name}` needs Ansible {since}, and the target is {}", dialect.ansible),
            ),
            Availability::NeedsJinja(since) => (
                Rule::UnsupportedVersion,
                format!("the {word} `{name}` needs Jinja2 {since}, and the target is {}", dialect.jinja),
            ),
            Availability::Removed(since) => {
                (Rule::UnsupportedVersion, format!("`{name}` is no {word} from Ansible {since} on"))
            }
            Availability::Unknown => (Rule::UnknownPlugin, format!("there is no {word} named `{name}`")),
        };
        let own = self.env.own_plugin(name, is_test);
        if own == Given::Known(()) {
            return None;
        }
        let names: Vec<&str> = if is_test { known::test_names().collect() } else { known::filter_names().collect() };
        let spelling =
            nearest(&name, names).filter(|_| rule == Rule::UnknownPlugin).map(|near| format!("did you mean `{near}`?"));
        let doubt = (rule == Rule::UnknownPlugin && own == Given::Unknown).then_some(Doubt::PluginOfMissingRole);
        Some(Fault { doubt, ..Fault::other(rule, Span::default(), message).about(name).help_if(spelling) })
    }
}

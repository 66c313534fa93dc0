//! What Jinja2 checks before it renders: the syntax, and that every filter and test exists.

use std::rc::Rc;

use playproof_graph::{
    Name, Span, Version, fs,
    jinja::ast::Template,
    plugins::{self, PluginKind},
};

use super::Eval;
use crate::{
    ansible::tables::plugins::{self as known, Availability},
    logic::Cond,
    report::Rule,
    value::{Cause, Fault, Raised},
    verdict::nearest,
};

impl Eval<'_> {
    /// Raises what would stop the template from compiling. Returns whether it is still worth evaluating.
    pub(super) fn compiles(&mut self, template: &Template) -> bool {
        let dialect = self.world.dialect;
        if let Some(error) = template
            .errors
            .iter()
            .find(|error| dialect.jinja >= Version(3, 0) || !error.message.starts_with("from Jinja2 3.0"))
        {
            self.raise(
                Cond::TRUE,
                Fault::other(Rule::TemplateSyntax, error.span, error.message.clone()).help(error.help.clone()),
            );
            return false;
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
        for plugin in template.plugins.iter().filter(|plugin| !(plugin.in_branch && dialect.strict())) {
            self.check_plugin(plugin.name, plugin.is_test, plugin.span);
        }
        true
    }

    pub(super) fn check_plugin(&mut self, name: Name, is_test: bool, span: Span) {
        let cached = self.world.caches.plugins.borrow().get(&(name, is_test)).cloned();
        let fault = cached.unwrap_or_else(|| {
            let fault = self.plugin_fault(name, is_test).map(Rc::new);
            self.world.caches.plugins.borrow_mut().insert((name, is_test), fault.clone());
            fault
        });
        // Applying a plugin says nothing new if compiling the template has already failed for it.
        let is_raised = |raised: &Raised| {
            matches!(&raised.fault.cause, Cause::Other { variable: Some(other), .. } if *other == *name)
                && span.contains(raised.fault.span)
        };
        if let Some(fault) = fault.filter(|_| !self.log.raised.iter().any(is_raised)) {
            let mut fault = Fault { span, ..Fault::clone(&fault) };
            // `map` and `select` take a name that may have been computed from a secret.
            if self.log.secret && !playproof_graph::fs::snippet(self.world.db, span).contains(name.as_str()) {
                let message = "the filter or test that is named here is not available".into();
                fault.cause = Fault::other(Rule::UnknownPlugin, span, message).cause;
            }
            self.raise(Cond::TRUE, fault);
        }
    }

    fn plugin_fault(&self, name: Name, is_test: bool) -> Option<Fault> {
        let (world, dialect) = (self.world, self.world.dialect);
        let (kind, word) = if is_test { (PluginKind::Test, "test") } else { (PluginKind::Filter, "filter") };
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
        // Ansible loads the plugins of every role in the playbook before the first play, so any role may supply it.
        let folders = world.search.roles_paths.iter().cloned().chain([world.search.playbook_dir.join("roles")]);
        let roles: Vec<_> = folders
            .flat_map(|folder| fs::list(world.db, &folder).to_vec())
            .chain(world.role_paths.iter().cloned())
            .collect();
        if plugins::provides(world.db, &world.search, &world.config, &roles, kind, &name) {
            return None;
        }
        let names: Vec<&str> = if is_test { known::test_names().collect() } else { known::filter_names().collect() };
        let spelling =
            nearest(&name, names).filter(|_| rule == Rule::UnknownPlugin).map(|near| format!("did you mean `{near}`?"));
        let doubt = (rule == Rule::UnknownPlugin && world.has_missing_role)
            .then_some("a role that is not installed may supply this plugin");
        Some(Fault { doubt, ..Fault::other(rule, Span::default(), message).about(name).help(spelling) })
    }
}

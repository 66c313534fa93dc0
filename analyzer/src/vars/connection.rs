//! The variables that a task's connection takes, and those that it adds where nothing else defines them.

use std::{rc::Rc, sync::LazyLock};

use playproof_graph::Name;

use super::{Source, TaskState, magic};
use crate::{
    ansible::{
        Level,
        tables::{connection, facts},
    },
    domain::{Cond, Doubt, Found, Marked, Op, Sym, Traits, Who, shapes},
};

/// The variables that every connection defines, without their prefix.
const CONNECTION: [&str; 9] = [
    "host",
    "ssh_host",
    "connection",
    "timeout",
    "ssh_timeout",
    "pipelining",
    "ssh_pipelining",
    "shell_executable",
    "module_compression",
];

pub(super) fn is_of_a_connection(name: Name) -> bool {
    name.starts_with("ansible_") && connection::variables().binary_search(&name.as_str()).is_ok()
}

static NAMES: LazyLock<Vec<Name>> =
    LazyLock::new(|| Vec::from_iter(connection::variables().iter().map(|name| Name::from(name))));

#[derive(Clone, PartialEq)]
pub struct ConnectionVariable {
    pub name: Name,
    /// It is defined.
    pub when: Cond,
    pub is_template: bool,
    /// The play or the task defines it, and it is templated with a delegate's variables.
    pub is_of_scope: bool,
}

impl TaskState<'_> {
    /// Those that are defined for the task or its delegate. Empty if none is a template, as in most projects.
    pub(super) fn connection_variables(&self, delegate: Option<Who>) -> Rc<[ConnectionVariable]> {
        let known = self.cache.of(self.lane).connection.clone();
        let own = known.unwrap_or_else(|| NAMES.iter().filter_map(|&name| self.defined_for(None, name)).collect());
        self.cache.of(self.lane).connection = Some(Rc::clone(&own));
        let defined = match delegate {
            None => own,
            Some(_) => {
                let (changed, uneven) = (self.world.lanes.changed_names(), self.world.hosts.uneven());
                let may_be_defined = |name: &&Name| {
                    own.iter().any(|it| it.name == **name) || changed.contains(*name) || uneven.contains_key(name)
                };
                NAMES.iter().filter(may_be_defined).filter_map(|&name| self.defined_for(delegate, name)).collect()
            }
        };
        if defined.iter().any(|variable| variable.is_template) { defined } else { Rc::default() }
    }

    fn defined_for(&self, delegate: Option<Who>, name: Name) -> Option<ConnectionVariable> {
        // What the play or the task sets hides what the inventory has for a delegate.
        let is_of_scope = delegate.is_some() && self.is_in_scope(name);
        let stack = self.stack(if is_of_scope { None } else { delegate }, name, false);
        let definitions = || stack.definitions.iter().filter(|definition| definition.is_read());
        definitions().next()?;
        let is_template = |source: &Source| matches!(source, Source::Written(lazy) if lazy.as_const().is_none());
        let is_template = definitions().any(|definition| is_template(&definition.source));
        let when = Cond::any(definitions().map(|definition| definition.when));
        Some(ConnectionVariable { name, when, is_template, is_of_scope })
    }

    /// Whether the play, a role or the task defines the name, so that it is no matter of the host.
    pub(super) fn is_in_scope(&self, name: Name) -> bool {
        let of_host = [Level::SetFact, Level::IncludeVars, Level::Fact, Level::HostVar, Level::GroupVar];
        self.stack(None, name, true).definitions.iter().any(|definition| !of_host.contains(&definition.level))
    }

    pub(super) fn connection_variable(&self, name: Name) -> Option<Marked<Found>> {
        let (setup, host) = (&self.world.setup, *self.lane.hosts().first()?);
        let user = setup.invocation.remote_user.as_ref().or(setup.config().remote_user.as_ref());
        let alias = |names: [&str; 2]| {
            names.into_iter().filter(|other| name != *other).any(|other| self.is_written(other.into()))
        };
        let value = Sym::named(Some(self.who()), name, &shapes::ANY, Traits::OPAQUE);
        Some(Marked::public(match name.as_str() {
            "ansible_host" | "ansible_ssh_host" if !alias(["ansible_host", "ansible_ssh_host"]) => {
                return self.host_magic(
                    magic::find("inventory_hostname"),
                    "inventory_hostname".into(),
                    self.who(),
                    host,
                );
            }
            "ansible_user" | "ansible_ssh_user" if user.is_some() || alias(["ansible_user", "ansible_ssh_user"]) => {
                Found::certain(value)
            }
            "ansible_port" | "ansible_ssh_port" if alias(["ansible_port", "ansible_ssh_port"]) => Found::certain(value),
            _ if CONNECTION.contains(&name.strip_prefix("ansible_")?) => Found::certain(value),
            _ if facts::is_connection_variable(&name) || name == "ansible_delegated_vars" => Found {
                when: Sym::apply(Op::Has, vec![value.clone().into()], &shapes::BOOL).truth(),
                value: value.into(),
                doubt: Some(Doubt::ConnectionSetting),
            },
            _ => return None,
        }))
    }

    fn is_written(&self, name: Name) -> bool {
        let own = self.world.inventory_vars(self.lane.hosts()[0]).chain(&self.world.setup.extra_vars);
        own.chain(&self.scope.play.vars).any(|vars| vars.entries.contains_key(&name))
    }
}

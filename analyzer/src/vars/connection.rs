//! The variables that a task's connection adds, where nothing else defines them.

use playproof_graph::Name;

use super::{TaskState, magic};
use crate::{
    ansible::tables::facts,
    domain::{Doubt, Found, Marked, Op, Sym, Traits, shapes},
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

impl TaskState<'_> {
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
        let own = self.world.hosts.vars()[self.lane.hosts()[0]].iter().chain(&self.world.setup.extra_vars);
        let groups = self.lane.variables.group_vars().iter().map(|layer| &layer.vars);
        own.chain(&self.scope.play.vars).chain(groups).any(|vars| vars.entries.contains_key(&name))
    }
}

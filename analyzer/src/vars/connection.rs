//! The variables that a task's connection takes, and those that it adds where nothing else defines them.

use std::{rc::Rc, sync::LazyLock};

use playproof_graph::Name;
use rustc_hash::FxHashSet;

use super::{Source, TaskState, magic};
use crate::{
    ansible::{
        Level,
        tables::{
            connection::{self, Uses},
            facts,
        },
    },
    domain::{Cond, Doubt, Found, Marked, Op, Sym, Traits, Who, shapes},
    state::{Lanes, World},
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
    static ALL: LazyLock<FxHashSet<Name>> = LazyLock::new(|| NAMES.iter().copied().collect());
    ALL.contains(&name)
}

static NAMES: LazyLock<Vec<Name>> =
    LazyLock::new(|| Vec::from_iter(connection::variables().iter().map(|name| Name::from(name))));

/// The variables of a connection that some lane may define so far. Asking every lane for all the others would be slow.
#[derive(Default)]
pub(super) struct ConnectionNames {
    names: FxHashSet<Name>,
    /// The version of the hosts that it has seen, and how many of the names that tasks have set.
    seen: (Option<u64>, usize),
    /// Those of the scope that it has seen last.
    of_scope: Rc<[ConnectionVariable]>,
}

impl ConnectionNames {
    fn update(&mut self, world: &World, of_scope: &Rc<[ConnectionVariable]>) {
        let (changed, version) = (world.lanes.changed_names(), Some(world.hosts.version()));
        if self.seen == (version, changed.len()) && Rc::ptr_eq(&self.of_scope, of_scope) {
            return;
        }
        let of_inventory = (version != self.seen.0).then(|| world.hosts.uneven().keys()).into_iter().flatten();
        let of_hosts =
            changed[self.seen.1..].iter().chain(of_inventory).copied().filter(|name| is_of_a_connection(*name));
        self.names.extend(of_hosts.chain(of_scope.iter().map(|variable| variable.name)));
        (self.seen, self.of_scope) = ((version, changed.len()), of_scope.clone());
    }
}

#[derive(Clone, PartialEq)]
pub struct ConnectionVariable {
    pub name: Name,
    /// It is defined.
    pub when: Cond,
    pub is_template: bool,
    /// The play or the task defines it, and it is templated with a delegate's variables.
    pub is_of_scope: bool,
    pub uses: Uses,
}

impl TaskState<'_> {
    /// Those that are defined for the task or its delegate. Empty if none is a template, as in most projects.
    pub(super) fn connection_variables(&self, delegate: Option<Who>) -> Rc<[ConnectionVariable]> {
        let hostless = TaskState { lane: &self.world.lanes[Lanes::HOSTLESS], ..*self };
        let of_scope = hostless.defined_among(NAMES.len(), NAMES.iter().copied());
        let mut in_use = self.cache.connection_names.borrow_mut();
        in_use.update(self.world, &of_scope);
        let names = &in_use.names;
        let own = if self.lane.id() == Lanes::HOSTLESS {
            of_scope
        } else {
            // The groups that a host has joined in the run bring variables that no other lane has.
            let joined = self.lane.hosts().first().map_or(&[][..], |&host| &self.world.groups_of(host).vars[..]);
            let is_wanted =
                |name: &Name| names.contains(name) || joined.iter().any(|layer| layer.vars.entries.contains_key(name));
            self.defined_among(names.len(), NAMES.iter().copied().filter(is_wanted))
        };
        let defined = match delegate {
            None => own,
            Some(_) => {
                let may_be_defined = |name: &&Name| names.contains(*name) || own.iter().any(|it| it.name == **name);
                NAMES.iter().filter(may_be_defined).filter_map(|&name| self.defined_for(delegate, name)).collect()
            }
        };
        if defined.iter().any(|variable| variable.is_template) { defined } else { Rc::default() }
    }

    /// Those of `names` that this lane defines. The answer is kept for as long as `count` is the same.
    fn defined_among(&self, count: usize, names: impl Iterator<Item = Name>) -> Rc<[ConnectionVariable]> {
        let known = self.cache.of(self.lane).connection.clone().filter(|(earlier, _)| *earlier == count);
        let defined =
            known.map_or_else(|| names.filter_map(|name| self.defined_for(None, name)).collect(), |(_, it)| it);
        self.cache.of(self.lane).connection = Some((count, Rc::clone(&defined)));
        defined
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
        let later = self.world.setup.dialect().has_later_plugin_variables();
        let uses = *self.cache.connection_uses.borrow_mut().entry(name).or_insert_with(|| Uses::of(&name, later));
        Some(ConnectionVariable { name, when, is_template, is_of_scope, uses })
    }

    /// Whether some hosts have a template of their own for a variable of the connection.
    pub(super) fn connections_differ(&self) -> bool {
        self.world.hosts.uneven().iter().any(|(name, uneven)| uneven.is_templated && is_of_a_connection(*name))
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

//! The variables that Ansible itself defines.

use std::path::{Path, PathBuf};

use playproof_graph::{Data, Name, inventory::HostId, playbook::Task};

use super::{Eval, output::OMIT};
use crate::{
    ansible::tables::{Shape, facts},
    logic::{Cond, Op, Sym, Traits, Who, shapes},
    state::Part,
    value::{Found, Item, Map, Value, View},
};

impl Eval<'_> {
    /// Those that nothing can override.
    pub(super) fn magic(&self, name: Name) -> Option<Found> {
        let (world, invocation) = (self.world, self.world.invocation);
        let value = match name.as_str() {
            // From 2.19, what is read through `hostvars` is templated without it.
            "hostvars" if self.viewpoint.is_some() && world.dialect.strict() => return None,
            "hostvars" => Value::View(View::Hosts),
            "groups" => world.groups(),
            "omit" => Value::text(OMIT),
            Task::CURRENT if world.dialect.has_current_task() => {
                Sym::named(None, name, &shapes::MAP, Traits::OPAQUE).into()
            }
            "playbook_dir" => path(&world.search.playbook_dir),
            "ansible_managed" | "template_host" | "template_uid" | "template_path" | "template_fullpath"
            | "template_destpath" | "template_run_date" | "template_mtime"
                if self.in_template_file && self.viewpoint.is_none() =>
            {
                setting(name, &shapes::STR)
            }
            _ if !name.starts_with("ansible_") => return self.play_magic(name).map(Found::certain),
            "ansible_check_mode" => Cond::from(invocation.check).into(),
            "ansible_diff_mode" => Cond::from(invocation.diff).into(),
            "ansible_forks" | "ansible_verbosity" => setting(name, &shapes::INT),
            "ansible_playbook_python" => setting(name, &shapes::STR),
            "ansible_inventory_sources" => setting(name, &shapes::PIECES),
            "ansible_config_file" => world.config.file.as_deref().map_or(Value::NONE, path),
            "ansible_run_tags" => names(&world.tags),
            "ansible_skip_tags" => names(&world.skip_tags),
            "ansible_version" => self.ansible_version(),
            "ansible_limit" => {
                world.ties.by_position();
                Value::text(invocation.limit.as_ref()?)
            }
            _ => self.play_magic(name)?,
        };
        Some(Found::certain(value))
    }

    /// Those that `hostvars` lacks.
    fn play_magic(&self, name: Name) -> Option<Value> {
        let play = self.scope.play.play.as_ref().filter(|_| self.viewpoint.is_none());
        let role = play.and(self.scope.role.as_deref());
        let role_names = |parts: &[usize]| {
            let all = self.scope.play.role_names.borrow();
            names(&parts.iter().flat_map(|&part| all[part].iter().copied()).collect::<Vec<_>>())
        };
        // Only `include_role` and `import_role` make a parent, not a dependency.
        let parents = || {
            let included = role?.chain().filter(|role| role.entry_vars.is_none());
            Some(Vec::from_iter(included.filter_map(|role| role.parent.as_deref())))
                .filter(|parents| !parents.is_empty())
        };
        Some(match name.as_str() {
            "vars" if self.viewpoint.is_none() => Value::View(View::Vars),
            "ansible_play_hosts_all" => play.map(|_| self.hosts("all", &self.world.play_hosts))?,
            "ansible_play_hosts" => play.map(|_| self.hosts("play", &self.world.play_hosts))?,
            "ansible_play_batch" | "play_hosts" => play.map(|_| self.hosts("batch", &self.world.batch))?,
            "ansible_play_name" => play?
                .keywords
                .name
                .as_ref()
                .and_then(|name| name.as_const())
                .map_or_else(|| setting(name, &shapes::STR), |name| name.clone().into()),
            "role_names" | "ansible_play_role_names" => play.map(|_| role_names(&[0]))?,
            "ansible_dependent_role_names" => play.map(|_| role_names(&[1]))?,
            "ansible_role_names" => play.map(|_| role_names(&[0, 1]))?,
            "role_name" => Value::text(&role?.location.name),
            "ansible_role_name" => Value::text(&role?.full_name()),
            "role_path" => path(&role?.location.path),
            "role_uuid" => role.map(|_| setting(name, &shapes::STR))?,
            "ansible_collection_name" => role?.location.collection.map_or(Value::NONE, |name| Value::text(&name)),
            "ansible_parent_role_names" => {
                Value::list_of(parents()?.into_iter().map(|role| Value::text(&role.full_name())))
            }
            "ansible_parent_role_paths" => Value::list_of(parents()?.into_iter().map(|role| path(&role.location.path))),
            "environment" => play.and(self.task).map(|_| setting(name, &shapes::LIST))?,
            "ansible_search_path" => {
                play.map(|_| Value::list_of(self.task_search_path().iter().map(|dir| path(dir))))?
            }
            _ => return None,
        })
    }

    /// Those that belong to a host.
    pub(super) fn host_magic(&self, who: Who, host: HostId, name: Name) -> Option<Found> {
        let (world, entry) = (self.world, &self.world.inventory.hosts[host]);
        let each_host = |of: &dyn Fn(HostId) -> Data| {
            if who == Who::Me { self.column(name, usize::MAX, of) } else { of(host).into() }
        };
        let source = || entry.source.map(|source| Path::new(source.as_str()));
        let value = match name.as_str() {
            "inventory_hostname" => each_host(&|host| world.name_of(host)),
            "inventory_hostname_short" => each_host(&|host| {
                let name = world.inventory.host_name(host).as_str();
                if name.parse::<std::net::IpAddr>().is_ok() {
                    name.into()
                } else {
                    name.split('.').next().unwrap_or(name).into()
                }
            }),
            "group_names" => self.group_names(who),
            "inventory_file" | "inventory_dir" if world.stand_in.is_some() => setting(name, &shapes::STR),
            "inventory_file" if !entry.implicit => source().map_or(Value::NONE, path),
            "inventory_dir" if !entry.implicit => source().and_then(Path::parent).map_or(Value::NONE, path),
            "ansible_connection" if entry.implicit => Value::text("local"),
            "ansible_python_interpreter" if entry.implicit => setting(name, &shapes::STR),
            _ => return None,
        };
        Some(Found::certain(value))
    }

    /// What the connection adds to a task's variables, where nothing else defines it.
    pub(super) fn connection_variable(&self, name: Name) -> Option<Found> {
        let host = *self.lane.hosts.first().filter(|_| self.connected && name.starts_with("ansible_"))?;
        let user = self.world.invocation.remote_user.as_ref().or(self.world.config.remote_user.as_ref());
        let alias = |names: [&str; 2]| {
            names.into_iter().filter(|other| name != *other).any(|other| self.is_written(other.into()))
        };
        let value = Sym::named(Some(self.lane.who()), name, &shapes::ANY, Traits::OPAQUE);
        match name.as_str() {
            "ansible_host" | "ansible_ssh_host" if !alias(["ansible_host", "ansible_ssh_host"]) => {
                self.host_magic(self.lane.who(), host, "inventory_hostname".into())
            }
            "ansible_user" | "ansible_ssh_user" if user.is_some() || alias(["ansible_user", "ansible_ssh_user"]) => {
                Some(Found::certain(value))
            }
            "ansible_port" | "ansible_ssh_port" if alias(["ansible_port", "ansible_ssh_port"]) => {
                Some(Found::certain(value))
            }
            _ if CONNECTION.contains(&&name["ansible_".len()..]) => Some(Found::certain(value)),
            _ => (facts::is_connection_variable(&name) || name == "ansible_delegated_vars").then(|| Found {
                when: Sym::apply(Op::Has, vec![value.clone().into()], &shapes::BOOL).truth(),
                value: value.into(),
                doubt: Some("it depends on the connection's settings"),
            }),
        }
    }

    /// The folders in which a task's files are sought.
    pub(super) fn task_search_path(&self) -> Vec<PathBuf> {
        let mut dirs: Vec<PathBuf> =
            self.scope.role.iter().flat_map(|role| role.chain()).map(|role| role.location.path.clone()).collect();
        let task_dir = self.scope.files.last().and_then(|file| file.parent());
        for dir in task_dir.into_iter().chain([self.world.search.playbook_dir.as_path()]) {
            if !dirs.iter().any(|other| other == dir) {
                dirs.push(dir.to_owned());
            }
        }
        dirs
    }

    fn is_written(&self, name: Name) -> bool {
        self.consult(Part::Variable(name));
        let own =
            self.world.host_vars[self.lane.hosts[0]].iter().chain(&self.world.extra_vars).chain(&self.scope.play.vars);
        own.chain(self.lane.group_vars.iter().map(|(_, vars)| vars)).any(|vars| vars.entries.contains_key(&name))
    }

    fn hosts(&self, list: &'static str, hosts: &[(HostId, Cond)]) -> Value {
        let world = self.world;
        world.ties.by_position();
        let remains =
            |host: HostId| if list == "all" { Cond::TRUE } else { !world.lanes.of(host).left_play.localize(host) };
        world.host_list(list, || world.names(hosts.iter().map(|&(host, when)| (host, when & remains(host)))))
    }

    fn group_names(&self, who: Who) -> Value {
        let name = |group| self.world.inventory.group_name(group).as_str();
        let mut groups: Vec<_> =
            self.lane_of(who).groups[1..].iter().map(|&(group, when)| (name(group), when)).collect();
        groups.sort_unstable();
        let open = self.world.stand_in.is_some() || !self.world.nameless_groups.is_empty();
        let others =
            open.then(|| Sym::named(Some(who), "group_names".into(), &shapes::STR_LIST, Traits::OPAQUE).summary());
        Value::list(groups.into_iter().map(|(name, when)| Item { when, ..Item::one(Data::from(name)) }).chain(others))
    }

    /// The patch level is not known, and neither is the series if it was only guessed.
    fn ansible_version(&self) -> Value {
        let series = self.world.dialect.ansible;
        let known = |name: &str, shape, data: Data| {
            if self.world.invocation.version_guessed { setting(name.into(), shape) } else { data.into() }
        };
        let full = known("ansible_version.full", &shapes::STR, format!("{series}.99").into());
        let mut version = Map::default();
        version.set("full", full.clone());
        version.set("string", full);
        version.set("major", Data::Int(series.0.into()));
        version.set("minor", known("ansible_version.minor", &shapes::INT, Data::Int(series.1.into())));
        version.set("revision", known("ansible_version.revision", &shapes::INT, Data::Int(99)));
        version.finish()
    }
}

/// Whether the name may be magic in one task and not, or different, in the next.
pub(super) fn is_contextual(name: &str) -> bool {
    const STARTS: [&str; 8] =
        ["play", "role", "parent_role", "dependent_role", "collection_name", "search_path", "managed", "delegated"];
    match name.strip_prefix("ansible_") {
        Some(rest) => {
            STARTS.iter().any(|start| rest.starts_with(start))
                || facts::is_connection_variable(name)
                || CONNECTION.contains(&rest)
        }
        None => {
            name.starts_with("role_") || name.starts_with("template_") || matches!(name, "play_hosts" | "environment")
        }
    }
}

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

/// Something about the controller that no finding should hang on.
fn setting(name: Name, shape: &'static Shape) -> Value {
    Sym::named(None, name, shape, Traits::STATE).into()
}

fn path(path: &Path) -> Value {
    Value::text(&path.to_string_lossy())
}

fn names(names: &[Name]) -> Value {
    Data::list(names.iter().map(|name| name.as_str().into())).into()
}

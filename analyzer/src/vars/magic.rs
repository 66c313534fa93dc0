//! The variables that Ansible itself defines. Each is one line of the table, whose variant says where it can be read.

use std::path::{Path, PathBuf};

use playproof_graph::{Data, Name, inventory::HostId, playbook::Play};

use super::{Of, TaskState};
use crate::{
    ansible::tables::Shape,
    domain::{Cond, Found, Given, Item, Map, Mark, Marked, OMIT, Sym, Traits, Value, View, Who, shapes},
    state::{Exports, Hosts, RoleRun, Versioned},
};

/// How a magic variable gets its value. Each function is given the variable's name, and `None` leaves it undefined.
#[derive(Clone, Copy)]
pub(super) enum Magic {
    /// The same in every task of a playbook, and in `hostvars`. Nothing overrides it. It must not depend on the scope.
    Run(fn(&TaskState, Name) -> Option<Value>),
    /// It may differ from one task to the next, and `hostvars` lacks it. Nothing overrides it.
    Task(fn(&TaskState, Name) -> Option<Value>),
    /// Like `Task`, and it says which hosts take part, so `--limit` changes it.
    Participants(fn(&TaskState, Name) -> Option<Value>),
    /// Like `Participants`, and `hostvars` has it too.
    Limit(fn(&TaskState, Name) -> Option<Value>),
    /// It belongs to a host, whose own variables override it. The host is given as it is named, and by its id.
    Host(fn(&TaskState, Name, Who, HostId) -> Option<Value>),
    /// Text that exists only in a template file.
    TemplateFile,
}

macro_rules! magic {
    ($($($name:literal)|+ => $magic:expr;)*) => {
        pub(super) const NAMES: &[&str] = &[$($($name),+),*];

        pub(super) fn find(name: &str) -> Option<Magic> {
            use Magic::*;
            Some(match name {
                $($($name)|+ => $magic,)*
                _ => return None,
            })
        }
    };
}

magic! {
    "hostvars" => Run(|_, _| Some(Value::View(View::Hosts)));
    "groups" => Run(|state, name| Some(state.cache.versioned((name, 0, 0), state.world.hosts.version(), || state.world.groups())));
    "omit" => Run(|_, _| Some(Value::text(OMIT)));
    "playbook_dir" => Run(|state, _| Some(path(&state.world.search.playbook_dir)));
    "ansible_check_mode" => Run(|state, _| Some(Cond::from(state.world.setup.invocation.check).into()));
    "ansible_diff_mode" => Run(|state, _| Some(Cond::from(state.world.setup.invocation.diff).into()));
    "ansible_forks" | "ansible_verbosity" => Run(|_, name| Some(setting(name, &shapes::INT)));
    "ansible_playbook_python" => Run(|_, name| Some(setting(name, &shapes::STR)));
    "ansible_inventory_sources" => Run(|_, name| Some(setting(name, &shapes::PIECES)));
    "ansible_config_file" => Run(|state, _| Some(state.world.setup.config().file.as_deref().map_or(Value::NONE, path)));
    "ansible_run_tags" => Run(|state, _| Some(names(&state.world.setup.tags)));
    "ansible_skip_tags" => Run(|state, _| Some(names(&state.world.setup.skip_tags)));
    "ansible_version" => Run(|state, _| Some(state.ansible_version()));
    "_task" => Run(|state, name| state.current_task(name));

    "ansible_limit" => Limit(|state, _| Some(Value::text(state.world.setup.invocation.limit.as_ref()?)));
    "ansible_play_hosts_all" => Participants(|state, name| state.host_list(name, &state.world.play_hosts, false));
    "ansible_play_hosts" => Participants(|state, name| state.host_list(name, &state.world.play_hosts, true));
    "ansible_play_batch" | "play_hosts" => Participants(|state, name| state.host_list(name, &state.world.batch, true));

    "vars" => Task(|_, _| Some(Value::View(View::Vars)));
    "environment" => Task(|state, name| state.play().and(state.task).map(|_| setting(name, &shapes::LIST)));
    "ansible_play_name" => Task(|state, name| state.play_name(name));
    "ansible_search_path" => Task(|state, _| state.play().map(|_| paths(&state.search_path())));
    "role_names" | "ansible_play_role_names" => Task(|state, _| Some(names(state.exports()?.roles())));
    "ansible_dependent_role_names" => Task(|state, _| Some(names(state.exports()?.dependencies())));
    "ansible_role_names" => Task(|state, _| state.exports().map(|all| names(&Vec::from_iter(indexmap::IndexSet::<Name>::from_iter([all.roles(), all.dependencies()].concat())))));
    "role_name" => Task(|state, _| Some(Value::text(&state.role()?.location.name)));
    "ansible_role_name" => Task(|state, _| Some(Value::text(&state.role()?.full_name())));
    "role_path" => Task(|state, _| Some(path(&state.role()?.location.path)));
    "role_uuid" => Task(|state, name| state.role().map(|_| setting(name, &shapes::STR)));
    "ansible_collection_name" => Task(|state, _| Some(state.role()?.location.collection.map_or(Value::NONE, |it| Value::text(&it))));
    "ansible_parent_role_names" => Task(|state, _| state.parent_roles(|role| Value::text(&role.full_name())));
    "ansible_parent_role_paths" => Task(|state, _| state.parent_roles(|role| path(&role.location.path)));

    "ansible_facts" => Host(|_, _, who, _| Some(Value::View(View::Facts(who))));
    "inventory_hostname" => Host(|state, name, who, host| Some(state.host_name(name, who, host, |whole| whole)));
    "inventory_hostname_short" => Host(|state, name, who, host| Some(state.host_name(name, who, host, short_name)));
    "group_names" => Host(|state, name, who, host| Some(state.group_names(name, who, host)));
    "inventory_file" => Host(|state, name, _, host| state.inventory_path(name, host, |file| Some(file)));
    "inventory_dir" => Host(|state, name, _, host| state.inventory_path(name, host, Path::parent));
    "ansible_connection" => Host(|state, _, _, host| state.world.hosts.is_implicit(host).then(|| Value::text("local")));
    "ansible_python_interpreter" => Host(|state, name, _, host| state.world.hosts.is_implicit(host).then(|| setting(name, &shapes::STR)));

    "ansible_managed" | "template_host" | "template_uid" | "template_path" | "template_fullpath" => TemplateFile;
    "template_destpath" | "template_run_date" | "template_mtime" => TemplateFile;
}

/// Whether Ansible itself may define the name, though it is neither a connection's nor one of the usual facts.
pub fn is_from_ansible(name: &str) -> bool {
    find(name).is_some()
        || matches!(name, "item" | "loop" | "discovered_interpreter_python" | "gather_subset" | "module_setup")
}

impl Magic {
    pub fn lasts(self) -> bool {
        matches!(self, Magic::Run(_) | Magic::Host(_))
    }

    pub fn lists_participants(self) -> bool {
        matches!(self, Magic::Participants(_) | Magic::Limit(_))
    }
}

impl TaskState<'_> {
    /// The value of a magic variable that nothing overrides.
    pub(super) fn magic(&self, magic: Option<Magic>, name: Name, in_hostvars: bool) -> Option<Marked<Found>> {
        let value = match magic? {
            _ if in_hostvars && name == "hostvars" && self.world.setup.dialect().hides_hostvars_from_hostvars() => None,
            Magic::Run(value) | Magic::Limit(value) => value(self, name),
            Magic::Task(value) | Magic::Participants(value) if !in_hostvars => value(self, name),
            _ => None,
        };
        Some(self.with_mark_of_names(value?).map(Found::certain))
    }

    /// The value of one that belongs to a host.
    pub(super) fn host_magic(&self, magic: Option<Magic>, name: Name, who: Who, host: HostId) -> Option<Marked<Found>> {
        let Some(Magic::Host(value)) = magic else { return None };
        let Marked { value, mark } = self.with_mark_of_names(value(self, name, who, host)?);
        let hosts = &self.world.hosts;
        let of_host = if name.starts_with("inventory_hostname") {
            hosts.marked(hosts.inventory().host_name(host)).mark
        } else {
            Mark::PUBLIC
        };
        Some(Marked { value: Found::certain(value), mark: mark | of_host })
    }

    pub(super) fn host(&self, name: Value) -> Given<Who> {
        match self.world.hosts.find(&name) {
            Some(host) => Given::Known(Who::Host(host)),
            None if name.as_known().is_none() || self.world.hosts.may_have_more_hosts() => Given::Unknown,
            None => Given::Absent,
        }
    }

    pub(super) fn has_stand_in(&self) -> bool {
        self.world.hosts.stand_in().is_some()
    }

    /// `hostvars`, as a map.
    pub(super) fn all_hosts(&self) -> Marked<Value> {
        let lists_implicit = self.world.setup.settings.dialect.hostvars_lists_localhost();
        let hosts = &self.world.hosts;
        self.with_mark_of_names(self.cache.versioned(("hostvars".into(), 0, 0), hosts.version(), || {
            let mut map = Map::default();
            for host in (0..self.world.lanes.hosts()).filter(|&host| lists_implicit || !hosts.is_implicit(host)) {
                map.set(hosts.inventory().host_name(host).as_str(), Value::View(View::Host(Who::Host(host))));
            }
            map.finish()
        }))
    }

    pub(super) fn matching_hosts(&self, pattern: Name) -> Marked<Value> {
        let select = || self.world.names(self.world.select(&pattern).into_iter());
        self.with_mark_of_names(self.cache.versioned((pattern, 1, usize::MAX), self.world.hosts.version(), select))
    }

    /// A value that holds names of hosts or groups is as secret as they are.
    fn with_mark_of_names(&self, value: Value) -> Marked<Value> {
        fn mark_of(hosts: &Hosts, value: &Value) -> Mark {
            let inner = match value.as_str() {
                Some(name) => return hosts.marked(name.into()).mark,
                None if value.is_map() => {
                    value.pairs().into_iter().flatten().flat_map(|(key, value)| [key.value, value]).collect()
                }
                None if value.is_list() && value.as_sym().is_none() => {
                    value.items().iter().flat_map(|items| items.iter()).map(|item| item.value.clone()).collect()
                }
                None => Vec::new(),
            };
            inner
                .iter()
                .filter(|part| part.as_sym().is_none())
                .fold(Mark::PUBLIC, |all, part| all | mark_of(hosts, part))
        }
        let hosts = &self.world.hosts;
        if !hosts.has_secret_names() {
            return Marked::public(value);
        }
        let mut known = self.cache.marks_of_names.borrow_mut();
        Marked { mark: *known.entry((value.clone(), hosts.version())).or_insert_with(|| mark_of(hosts, &value)), value }
    }

    fn play(&self) -> Option<&Play> {
        self.scope.play.play.as_deref()
    }

    fn role(&self) -> Option<&RoleRun> {
        self.play().and(self.scope.role.as_deref())
    }

    fn exports(&self) -> Option<&Exports> {
        self.play().map(|_| &*self.world.exports)
    }

    fn play_name(&self, variable: Name) -> Option<Value> {
        let name = self.play()?.keywords.name.as_ref().and_then(|name| name.as_const());
        Some(name.map_or_else(|| setting(variable, &shapes::STR), |name| name.clone().into()))
    }

    fn current_task(&self, name: Name) -> Option<Value> {
        self.world
            .setup
            .dialect()
            .has_current_task()
            .then(|| Sym::named(None, name, &shapes::MAP, Traits::OPAQUE).into())
    }

    /// Only `include_role` and `import_role` make a parent, not a dependency.
    fn parent_roles(&self, describe: fn(&RoleRun) -> Value) -> Option<Value> {
        let included = self.role()?.chain().filter(|role| role.entry_vars.is_none());
        let parents = Vec::from_iter(included.filter_map(|role| role.parent.as_deref()).map(describe));
        (!parents.is_empty()).then(|| Value::list_of(parents))
    }

    /// With `remaining`, it leaves out the hosts that have left the play.
    fn host_list(&self, name: Name, hosts: &Versioned<Vec<(HostId, Cond)>>, remaining: bool) -> Option<Value> {
        let world = self.play().and(Some(self.world))?;
        let remains = |host| if remaining { !world.lanes.of(host).left_play().localize(host) } else { Cond::TRUE };
        let list = || world.names(hosts.iter().map(|&(host, when)| (host, when & remains(host))));
        Some(self.cache.versioned(
            (name, 0, 0),
            hosts.version() + world.hosts.version() + world.lanes.departures(),
            list,
        ))
    }

    fn host_name(&self, variable: Name, who: Who, host: HostId, part: fn(&str) -> &str) -> Value {
        let of = |host| Data::from(part(&self.world.hosts.inventory().host_name(host)));
        if who == Who::Me { self.column(variable, Of::Magic, &of) } else { of(host).into() }
    }

    fn inventory_path(&self, name: Name, host: HostId, part: fn(&Path) -> Option<&Path>) -> Option<Value> {
        let entry = &self.world.hosts.inventory().hosts[host];
        if self.has_stand_in() && entry.source.is_none() {
            return Some(setting(name, &shapes::STR));
        }
        (!entry.implicit)
            .then(|| entry.source.and_then(|source| part(Path::new(source.as_str()))).map_or(Value::NONE, path))
    }

    fn group_names(&self, variable: Name, who: Who, host: HostId) -> Value {
        let name = |group| self.world.hosts.inventory().group_name(group).as_str();
        let of = |host| {
            let mut groups =
                Vec::from_iter(self.world.groups_of(host).all[1..].iter().map(|&(group, when)| (name(group), when)));
            groups.sort_unstable();
            groups
        };
        let is_open = self.has_stand_in() || !self.world.hosts.nameless_groups().is_empty();
        if who == Who::Me && !is_open && !self.lane.variables.has_joined() && !self.world.hosts.has_secret_names() {
            return self
                .column(variable, Of::Magic, &|host| Data::list(of(host).into_iter().map(|(name, _)| name.into())));
        }
        let groups = of(host);
        let others =
            is_open.then(|| Sym::named(Some(who), "group_names".into(), &shapes::STR_LIST, Traits::OPAQUE).summary());
        Value::list(groups.into_iter().map(|(name, when)| Item { when, ..Item::one(Data::from(name)) }).chain(others))
    }

    /// The patch level is not known, and neither is the series if it was only guessed.
    fn ansible_version(&self) -> Value {
        let series = self.world.setup.dialect().ansible;
        let known = |name: &str, shape, data: Data| {
            if self.world.setup.invocation.version_guessed { setting(name.into(), shape) } else { data.into() }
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

/// Something about the controller that no finding should hang on.
pub(super) fn setting(name: Name, shape: &'static Shape) -> Value {
    Sym::named(None, name, shape, Traits::STATE).into()
}

fn path(path: &Path) -> Value {
    Value::text(&path.to_string_lossy())
}

fn names(names: &[Name]) -> Value {
    Data::list(names.iter().map(|name| name.as_str().into())).into()
}

fn paths(paths: &[PathBuf]) -> Value {
    Value::list_of(paths.iter().map(|dir| path(dir)))
}

fn short_name(host: &str) -> &str {
    if host.parse::<std::net::IpAddr>().is_ok() { host } else { host.split('.').next().unwrap_or(host) }
}

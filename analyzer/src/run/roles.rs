//! Loads roles with their dependencies, and works out which variables each sees.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    Name, Span, fs,
    lazy::{Lazy, Vars},
    load,
    playbook::{FromFiles, Role, RoleEntry, RoleLocation, Task},
    search,
};

use super::{MOST_NESTING, Node, Run};
use crate::{
    ansible::{Level, python},
    domain::{BlindSpot, Cond, Given, Marked, Names, Sym, Unchecked, Value},
    explain::empty_submodules,
    report::Rule,
    state::{FrameKind, RoleKey, RoleRun, Scope},
    task::RoleInclude,
};

/// A role with its dependencies, as found on disk.
struct Loaded {
    location: RoleLocation,
    role: Arc<Role>,
    /// Each with its position among `role.dependencies`.
    dependencies: Vec<(usize, Loaded)>,
}

/// How a role is applied.
struct Application<'a> {
    span: Span,
    key: RoleKey,
    entry: Option<&'a RoleEntry>,
    /// It runs even if it has run before.
    repeats: Cond,
    validates: Cond,
}

impl Loaded {
    /// This role's dependencies at any depth, then itself.
    fn all(&self) -> Vec<&Loaded> {
        self.dependencies.iter().flat_map(|(_, dependency)| dependency.all()).chain([self]).collect()
    }
}

impl Run<'_> {
    /// An entry of a play's `roles`.
    pub(super) fn role_entry(&mut self, entry: &RoleEntry, scope: &Scope, nodes: &mut Vec<Node>) {
        let Some(name) = self.role_name(scope, None, &entry.name, nodes) else { return };
        let Some(loaded) = self.load_role(name, entry.span, &FromFiles::default(), scope, &mut Vec::new()) else {
            return;
        };
        if !self.world.setup.config().private_role_vars {
            self.export(&loaded, &entry.keywords.vars);
        }
        self.entry(entry, &loaded, scope, nodes);
    }

    /// `include_role` or `import_role`. `scope` already holds the task's keywords.
    pub(super) fn included_role(&mut self, include: &RoleInclude, task: &Task, scope: Scope, nodes: &mut Vec<Node>) {
        if scope.files.len() > MOST_NESTING {
            return self.error(Rule::InvalidFile, task.span, "this role imports itself without end");
        }
        let (db, name) = (self.world.setup.db, include.name);
        let Some(location) = search::role(db, &self.world.search, &name.value, &scope.collections, None) else {
            return nodes.push(Node::Unread(self.missing_dependency(name, task.span)));
        };
        let Some(choices) = self.entry_points(include, task, &location) else {
            let spot = BlindSpot::new(Unchecked::UnknownFile, task.span).of_tasks(&Value::opaque(), location.path);
            return nodes.push(Node::Unread(Rc::new(spot)));
        };
        for (when, from) in choices {
            let mut applied = Vec::new();
            self.role_from(include, &from, task, scope.clone(), &mut applied);
            nodes.extend(Node::guarded(when, applied));
        }
    }

    /// The name of a role that is expanded before the play starts.
    pub(super) fn role_name(
        &mut self,
        scope: &Scope,
        task: Option<&Arc<Task>>,
        written: &Lazy,
        nodes: &mut Vec<Node>,
    ) -> Option<Marked<Name>> {
        let name = self.static_value(scope, task, written);
        if let Some(Marked { value: Value::Known(known), mark }) = &name {
            return Some(Marked { value: python::to_str(known).trim().into(), mark: *mark });
        }
        let (what, name) =
            name.map_or((Unchecked::FaultyFile, Value::NONE), |name| (Unchecked::UnknownRole, name.value));
        nodes.push(Node::Unread(Rc::new(BlindSpot::new(what, written.span).of_tasks(&name, "/".into()))));
        None
    }

    /// The files that `tasks_from` and its like may name. Where only the run knows one, any of the role's may be meant.
    fn entry_points(
        &mut self,
        include: &RoleInclude,
        task: &Task,
        role: &RoleLocation,
    ) -> Option<Vec<(Cond, FromFiles)>> {
        const MOST_CHOICES: usize = 24;
        let mut choices = vec![(Cond::TRUE, Vec::new())];
        for (folder, given) in ["tasks", "defaults", "vars", "handlers"].into_iter().zip(include.from) {
            let names = match given.if_known() {
                Some(name) => vec![(Cond::TRUE, name)],
                None => {
                    self.give_up(BlindSpot::of_keyword(&format!("{folder}_from"), task.span), Some(&[]));
                    let (db, chosen) = (self.world.setup.db, Sym::opaque());
                    let folder = role.path.join(folder);
                    let files = fs::walk(db, &folder, &|name, kind| kind == fs::Kind::Dir || !name.starts_with('.'));
                    let names = files.iter().filter_map(|file| file.strip_prefix(&folder).ok()?.to_str());
                    names.map(|name| (chosen.equals(&name.into()), Some(Name::from(name)))).collect()
                }
            };
            let with_each = |(when, so_far): &(Cond, Vec<Option<Name>>)| {
                Vec::from_iter(
                    names.iter().map(|(chosen, name)| (*when & *chosen, [so_far.as_slice(), &[*name]].concat())),
                )
            };
            choices = choices.iter().flat_map(with_each).collect();
        }
        let files = |(when, names): (Cond, Vec<Option<Name>>)| {
            (when, FromFiles { tasks: names[0], defaults: names[1], vars: names[2], handlers: names[3] })
        };
        (1..=MOST_CHOICES).contains(&choices.len()).then(|| choices.into_iter().map(files).collect())
    }

    fn role_from(&mut self, include: &RoleInclude, from: &FromFiles, task: &Task, scope: Scope, nodes: &mut Vec<Node>) {
        let Some(loaded) = self.load_role(include.name, task.span, from, &scope, &mut Vec::new()) else { return };
        let is_one_choice = !include.from.contains(&Given::Unknown);
        match include.public.or(false) {
            Some(true) if is_one_choice => self.export(&loaded, &task.keywords.vars),
            Some(false) => {
                let name = loaded.location.name;
                if self.world.setup.dialect().lists_private_roles() && !self.world.exports.roles().contains(&name) {
                    self.world.exports.add_role(name, []);
                }
            }
            _ => {
                let all = loaded.all();
                let layers = all.iter().flat_map(|loaded| loaded.role.defaults.iter().chain(&loaded.role.vars));
                let names = Names::Listed(layers.flat_map(|vars| vars.entries.keys().copied()).collect());
                self.give_up(BlindSpot::of_keyword("public", task.span).replacing(Level::RoleVar, names), None);
            }
        }
        let identity = if task.keywords.vars.entries.is_empty() { 1 } else { u64::from(task.span.start) + 2 };
        let [repeats, validates] = [include.allow_duplicates, include.validate]
            .map(|flag| flag.or(true).map_or_else(|| Sym::opaque().truth(), Cond::from));
        // Each item of a loop makes an application of its own.
        let repeats = repeats | task.looping.is_some().into();
        let application = Application {
            span: task.span,
            key: RoleKey::new(&loaded.location, from, identity),
            entry: None,
            repeats,
            validates,
        };
        self.apply_role(&loaded, &application, scope, nodes);
    }

    fn load_role(
        &mut self,
        name: Marked<Name>,
        span: Span,
        from: &FromFiles,
        scope: &Scope,
        parents: &mut Vec<(RoleLocation, Arc<Role>)>,
    ) -> Option<Loaded> {
        let (db, search) = (self.world.setup.db, &self.world.search);
        let inherited =
            parents.last().into_iter().flat_map(|(location, role)| location.collection.iter().chain(&role.collections));
        let collections: Vec<Name> = inherited.chain(&scope.collections).copied().collect();
        let beside = parents.last().map(|(location, _)| location.path.as_path());
        let is_checked_out =
            |it: &RoleLocation| !fs::list(db, &it.path).is_empty() || !empty_submodules(&self.world).contains(&it.path);
        let Some(location) = search::role(db, search, &name.value, &collections, beside).filter(is_checked_out) else {
            self.missing_dependency(name, span);
            return None;
        };
        self.fuel = self.fuel.saturating_sub(30);
        if parents.iter().any(|(parent, _)| parent.path == location.path) || parents.len() > MOST_NESTING {
            self.error(Rule::InvalidFile, span, format!("the role `{}` depends on itself", location.name));
            return None;
        }
        let role = load::role(db, &location, from, &self.world.setup.invocation.vault_passwords);
        self.problems(&role.problems);
        for (unread, problem) in &role.unread {
            self.unread(std::slice::from_ref(problem), Some(*unread))
                .into_iter()
                .for_each(|spot| self.give_up(spot, None));
        }
        if role.missing.is_some() {
            // Its name may have been computed from a secret.
            let message = format!("the role `{}` lacks the file named here", location.name);
            self.error(Rule::MissingFile, span, message);
        }
        for &span in role.defaults.iter().chain(&role.vars).flat_map(|vars| &vars.locked) {
            self.give_up(BlindSpot::of_vault(span), None);
        }
        self.world.files.add_role(&location.path);
        parents.push((location.clone(), role.clone()));
        let mut dependencies = Vec::new();
        for (index, entry) in role.dependencies.iter().enumerate().take(if self.fuel > 0 { usize::MAX } else { 0 }) {
            let mut unread = Vec::new();
            let name = self.role_name(scope, None, &entry.name, &mut unread);
            if let Some(Node::Unread(spot)) = unread.pop() {
                self.give_up(spot, None);
            }
            let loaded = name.and_then(|name| self.load_role(name, entry.span, &FromFiles::default(), scope, parents));
            dependencies.extend(loaded.map(|loaded| (index, loaded)));
        }
        parents.pop();
        Some(Loaded { location, role, dependencies })
    }

    /// Shows a role's defaults and vars, and those of its dependencies, to the whole play.
    fn export(&mut self, loaded: &Loaded, entry_vars: &Arc<Vars>) {
        let (all, leaked) = (loaded.all(), self.world.setup.dialect().role_entry_vars_leak().then_some(entry_vars));
        let (defaults, vars) =
            (all.iter().flat_map(|loaded| &loaded.role.defaults), all.iter().flat_map(|loaded| &loaded.role.vars));
        let when = self.exports_when();
        self.world.exports.add_variables(when, defaults, vars.chain(leaked));
        self.world
            .exports
            .add_role(loaded.location.name, all[..all.len() - 1].iter().map(|loaded| loaded.location.name));
    }

    fn entry(&mut self, entry: &RoleEntry, loaded: &Loaded, outer: &Scope, nodes: &mut Vec<Node>) {
        let key = RoleKey::new(&loaded.location, &FromFiles::default(), entry.identity);
        let application = Application {
            span: entry.span,
            key,
            entry: Some(entry),
            repeats: loaded.role.allow_duplicates.into(),
            validates: Cond::TRUE,
        };
        let scope = self.enclose(outer, &entry.keywords, FrameKind::RoleEntry);
        self.apply_role(loaded, &application, scope, nodes);
    }

    fn apply_role(&mut self, loaded: &Loaded, application: &Application, mut scope: Scope, nodes: &mut Vec<Node>) {
        if self.fuel == 0 {
            return;
        }
        let (role, parent) = (&loaded.role, scope.role.take());
        let mut parents: Vec<&RoleRun> = parent.iter().flat_map(|parent| parent.chain()).collect();
        parents.reverse();
        let all = loaded.all();
        let dependencies = || all[..all.len() - 1].iter().map(|loaded| &loaded.role);
        let filled =
            |layers: Vec<&Arc<Vars>>| layers.into_iter().filter(|vars| !vars.entries.is_empty()).cloned().collect();
        let entry_vars = application.entry.map(|entry| &entry.keywords.vars);
        let run = Rc::new(RoleRun {
            location: loaded.location.clone(),
            role: role.clone(),
            key: application.key,
            defaults: filled(
                dependencies()
                    .chain(parents.iter().map(|parent| &parent.role))
                    .chain([role])
                    .flat_map(|role| &role.defaults)
                    .collect(),
            ),
            vars: filled(
                parents
                    .iter()
                    .flat_map(|parent| parent.entry_vars.iter().chain(&parent.role.vars))
                    .chain(dependencies().chain([role]).flat_map(|role| &role.vars))
                    .chain(entry_vars)
                    .collect(),
            ),
            entry_vars: entry_vars.cloned(),
            params: filled(
                parent
                    .iter()
                    .flat_map(|parent| &parent.params)
                    .chain(application.entry.map(|entry| &entry.params))
                    .collect(),
            ),

            parent: parent.clone(),
        });
        (scope.role, scope.outer_files) = (Some(run.clone()), scope.files.len());
        scope.collections.splice(..0, loaded.location.collection.into_iter().chain(role.collections.iter().copied()));
        for (index, dependency) in &loaded.dependencies {
            self.entry(&role.dependencies[*index], dependency, &scope, nodes);
        }
        if let Some((path, _)) = &role.handlers {
            self.uses(path);
            let file = self.world.setup.loader().tasks(path);
            self.unread(&file.problems, file.unread)
                .into_iter()
                .for_each(|spot| self.give_up(spot.hiding_tasks(), Some(&[])));
            let mut scope = scope.clone();
            scope.files.push(path.clone());
            self.add_handlers(&file.steps, &scope);
        }
        let steps = role.tasks.as_ref().map_or(Vec::new(), |(path, _)| self.compile_file(path, scope.clone()));
        let Application { span: entry, repeats, validates, .. } = *application;
        nodes.push(Node::Role { role: run, scope: Rc::new(scope), entry, repeats, validates, steps });
    }
}

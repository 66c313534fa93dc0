//! Loads roles with their dependencies, and works out which variables each sees.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    Name, Span,
    lazy::Vars,
    load,
    playbook::{FromFiles, Role, RoleEntry, RoleLocation, Task},
    search,
};

use super::{
    Run,
    compile::{MOST_NESTING, Node},
};
use crate::{
    report::{Finding, Rule, Severity},
    state::{BlindSpot, FrameKind, MISSING_ROLE, RoleKey, RoleRun, Scope},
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
    allow_duplicates: bool,
    validate: bool,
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
        let Some(name) = self.static_name(scope, None, &entry.name) else { return };
        let hidden = entry.name.as_const().is_none();
        let Some(loaded) = self.load_role(name, hidden, entry.span, &FromFiles::default(), scope, &mut Vec::new())
        else {
            return;
        };
        if !self.world.config.private_role_vars {
            self.export(&loaded, &entry.keywords.vars, scope);
        }
        self.entry(entry, &loaded, scope, nodes);
    }

    /// `include_role` or `import_role`. `scope` already holds the task's keywords.
    pub(super) fn included_role(&mut self, include: &RoleInclude, task: &Task, scope: Scope, nodes: &mut Vec<Node>) {
        if scope.files.len() > MOST_NESTING {
            return self.note(
                Rule::InvalidFile,
                Severity::Error,
                task.span,
                "this role imports itself without end".into(),
                None,
            );
        }
        let Some(loaded) =
            self.load_role(include.name, include.hidden, task.span, &include.from, &scope, &mut Vec::new())
        else {
            return;
        };
        if include.public {
            self.export(&loaded, &task.keywords.vars, &scope);
        } else if self.world.dialect.lists_private_roles() {
            let names = &mut scope.play.role_names.borrow_mut()[0];
            names.extend(Some(loaded.location.name).filter(|name| !names.contains(name)));
        }
        let key = RoleKey::new(
            &loaded.location,
            &include.from,
            if task.keywords.vars.entries.is_empty() { 1 } else { u64::from(task.span.start) + 2 },
        );
        let application = Application {
            span: task.span,
            key,
            entry: None,
            // Each item of a loop makes an application of its own.
            allow_duplicates: include.allow_duplicates || task.looping.is_some(),
            validate: include.validate,
        };
        self.apply_role(&loaded, &application, scope, nodes);
    }

    /// A role or a collection that is not installed is named once, and blinds only the names that may be its own.
    pub(super) fn missing_dependency(&mut self, name: Name, hidden: bool, span: Span) {
        let words: Vec<&str> = name.split('.').collect();
        let collection = (words.len() > 2).then(|| words[..2].join("."));
        let installed = collection
            .as_ref()
            .is_some_and(|collection| search::collection(self.world.db, &self.world.search, collection).is_some());
        let (message, help) = match collection {
            _ if hidden => ("the role named here is not installed".into(), None),
            Some(collection) if !installed => (
                format!("the collection `{collection}` is not installed"),
                Some(format!("ansible-galaxy collection install {collection}")),
            ),
            None if words.len() == 2 => {
                (format!("the role `{name}` is not installed"), Some(format!("ansible-galaxy role install {name}")))
            }
            _ => (
                format!("the role `{name}` is not installed"),
                Some("ansible-galaxy install -r requirements.yml".into()),
            ),
        };
        let finding = Finding::plain(Rule::MissingDependency, Severity::Warning, span, message);
        self.ledger.add_once(
            self.world.step,
            Finding { help: help.map(|command| format!("if it comes from Galaxy, run `{command}`")), ..finding },
        );
        let short =
            name.rsplit(['.', '/']).next().unwrap_or_default().trim_start_matches("ansible-role-").replace('-', "_");
        self.world.add_blind_spot(BlindSpot { span, reason: MISSING_ROLE, prefix: Some(short), any_name: false });
        self.world.has_missing_role = true;
    }

    fn load_role(
        &mut self,
        name: Name,
        hidden: bool,
        span: Span,
        from: &FromFiles,
        scope: &Scope,
        parents: &mut Vec<(RoleLocation, Arc<Role>)>,
    ) -> Option<Loaded> {
        let (db, search) = (self.world.db, &self.world.search);
        let inherited =
            parents.last().into_iter().flat_map(|(location, role)| location.collection.iter().chain(&role.collections));
        let collections: Vec<Name> = inherited.chain(&scope.collections).copied().collect();
        let beside = parents.last().map(|(location, _)| location.path.as_path());
        let Some(location) = search::role(db, search, &name, &collections, beside) else {
            self.missing_dependency(name, hidden, span);
            return None;
        };
        self.fuel = self.fuel.saturating_sub(30);
        if parents.iter().any(|(parent, _)| parent.path == location.path) || parents.len() > MOST_NESTING {
            self.note(
                Rule::InvalidFile,
                Severity::Error,
                span,
                format!("the role `{}` depends on itself", location.name),
                None,
            );
            return None;
        }
        let role = load::role(db, &location, from, &self.world.invocation.vault_passwords);
        self.problems(&role.problems);
        if role.missing.is_some() {
            // Its name may have been computed from a secret.
            let message = format!("the role `{}` lacks the file named here", location.name);
            self.note(Rule::MissingFile, Severity::Error, span, message, None);
        }
        role.defaults.iter().chain(&role.vars).for_each(|vars| self.world.loads(vars));
        if !self.world.role_paths.iter().any(|known| known.as_os_str() == location.path.as_os_str()) {
            self.world.role_paths.push(location.path.clone());
        }
        parents.push((location.clone(), role.clone()));
        let mut dependencies = Vec::new();
        for (index, entry) in role.dependencies.iter().enumerate().take(if self.fuel > 0 { usize::MAX } else { 0 }) {
            let name = self.static_name(scope, None, &entry.name);
            let loaded = name.and_then(|name| {
                self.load_role(name, entry.name.as_const().is_none(), entry.span, &FromFiles::default(), scope, parents)
            });
            dependencies.extend(loaded.map(|loaded| (index, loaded)));
        }
        parents.pop();
        Some(Loaded { location, role, dependencies })
    }

    /// Shows a role's defaults and vars, and those of its dependencies, to the whole play.
    fn export(&mut self, loaded: &Loaded, entry_vars: &Arc<Vars>, scope: &Scope) {
        let (all, play) = (loaded.all(), &scope.play);
        play.role_defaults.borrow_mut().extend(all.iter().flat_map(|loaded| &loaded.role.defaults).cloned());
        let leaked = self.world.dialect.role_entry_vars_leak().then_some(entry_vars);
        play.role_vars.borrow_mut().extend(all.iter().flat_map(|loaded| &loaded.role.vars).chain(leaked).cloned());
        let mut names = play.role_names.borrow_mut();
        names[0].push(loaded.location.name);
        names[1].extend(all[..all.len() - 1].iter().map(|loaded| loaded.location.name));
    }

    fn entry(&mut self, entry: &RoleEntry, loaded: &Loaded, outer: &Scope, nodes: &mut Vec<Node>) {
        let key = RoleKey::new(&loaded.location, &FromFiles::default(), entry.identity);
        let application = Application {
            span: entry.span,
            key,
            entry: Some(entry),
            allow_duplicates: loaded.role.allow_duplicates,
            validate: true,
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
        if let Some((path, file)) = &role.handlers {
            self.world.uses(path);
            self.problems(&file.problems);
            let mut scope = scope.clone();
            scope.files.push(path.clone());
            self.add_handlers(&file.steps, &scope);
        }
        let steps = role.tasks.as_ref().map_or(Vec::new(), |(path, _)| self.compile_file(path, scope.clone()));
        let Application { span: entry, allow_duplicates, validate, .. } = *application;
        nodes.push(Node::Role { role: run, scope: Rc::new(scope), entry, allow_duplicates, validate, steps });
    }
}

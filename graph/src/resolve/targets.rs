//! What a task may include or render, on any run.

use std::path::PathBuf;

use super::{
    pattern::{Pattern, sort_paths},
    place::{Place, Sought, is_yaml},
};
use crate::{
    fs,
    lazy::Lazy,
    playbook::{Action, FromFiles, Keywords, RoleLocation, Task},
    yaml::kv::RAW_PARAMS,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Playbook(PathBuf),
    Role(RoleLocation, FromFiles),
    Tasks(PathBuf),
    /// A file of a role that a templated `tasks_from` or `handlers_from` may choose.
    RoleTasks(RoleLocation, PathBuf),
    Vars(PathBuf, VarsOrigin),
}

/// What loads a file of variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VarsOrigin {
    VarsFiles,
    IncludeVars,
    DefaultsFrom,
    VarsFrom,
}

impl Place<'_> {
    /// The task files, roles and vars files that a task may include. Empty for any other task than an include.
    pub fn targets(&self, task: &Task) -> Vec<Target> {
        let tasks = |sought| self.named_by(task, task.arg(RAW_PARAMS), sought).into_iter().map(Target::Tasks).collect();
        match task.action {
            Action::IncludeTasks | Action::Include => tasks(Sought::IncludedTasks),
            Action::ImportTasks => tasks(Sought::ImportedTasks),
            Action::IncludeRole | Action::ImportRole => self.included_roles(task),
            Action::IncludeVars => {
                self.included_vars(task).into_iter().map(|file| Target::Vars(file, VarsOrigin::IncludeVars)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The files that `name`, which is an argument of `task`, may stand for. A name such as `{{ item }}` may also be any
    /// file that the task's loop or vars spell out, or be in any folder that they do, as with `first_found`.
    pub fn named_by(&self, task: &Task, name: Option<&Lazy>, sought: Sought<'_>) -> Vec<PathBuf> {
        let Some(pattern) = name.and_then(|name| self.pattern(name)) else { return Vec::new() };
        let mut files = self.files(sought, &pattern);
        if pattern.starts_unknown() {
            let mut spelled = Vec::new();
            let vars = task.keywords.vars.entries.values().map(|var| &var.value);
            for value in task.looping.iter().map(|looping| &looping.source).chain(vars) {
                Pattern::all_in(value, self.known_paths(), &mut spelled);
            }
            let mut candidates: Vec<Pattern> = spelled.iter().filter_map(Pattern::as_candidate).collect();
            candidates.dedup();
            files.extend(candidates.iter().flat_map(|candidate| self.files(sought, candidate)));
            sort_paths(&mut files);
        }
        files
    }

    /// The roles that `name` may stand for, in an entry or a task with these keywords.
    pub(super) fn roles_named(&self, name: &Lazy, keywords: &Keywords) -> Vec<RoleLocation> {
        let collections = &[&keywords.collections[..], self.collections].concat();
        self.pattern(name).map(|pattern| Place { collections, ..self.clone() }.roles(&pattern)).unwrap_or_default()
    }

    fn included_vars(&self, task: &Task) -> Vec<PathBuf> {
        let mut files = self.named_by(task, task.arg(RAW_PARAMS).or(task.arg("file")), Sought::Vars);
        if let Some(folder) = task.arg("dir").and_then(|folder| self.pattern(folder)) {
            match folder.known() {
                Some(name) => {
                    let below =
                        self.file(Sought::Vars, name).map(|folder| fs::walk(self.loader.db, &folder, &|_, _| true));
                    files.extend(below.into_iter().flatten().filter(|file| is_yaml(file)));
                }
                None => files.extend(self.files(Sought::Vars, &folder.contents())),
            }
            sort_paths(&mut files);
        }
        files
    }

    fn included_roles(&self, task: &Task) -> Vec<Target> {
        let Some(name) = task.arg("name").or(task.arg("role")) else { return Vec::new() };
        let mut targets = Vec::new();
        for role in self.roles_named(name, &task.keywords) {
            // A constant `tasks_from` is part of the role's `FromFiles`.
            let chosen = |option, folder| match task.arg(option).and_then(|name| self.pattern(name)) {
                Some(name) if task.arg(option).is_some_and(|name| name.as_const().is_none()) => {
                    name.with_any_ending().files(self.loader.db, &[role.path.join(folder)])
                }
                _ => Vec::new(),
            };
            let tasks = chosen("tasks_from", "tasks").into_iter().chain(chosen("handlers_from", "handlers"));
            targets.extend(tasks.map(|file| Target::RoleTasks(role.clone(), file)));
            for (option, folder, origin) in
                [("defaults_from", "defaults", VarsOrigin::DefaultsFrom), ("vars_from", "vars", VarsOrigin::VarsFrom)]
            {
                targets.extend(chosen(option, folder).into_iter().map(|file| Target::Vars(file, origin)));
            }
            targets.push(Target::Role(role, FromFiles::constant_in(task)));
        }
        targets
    }
}

//! The roles that a run has loaded, and the files that its tasks have written.

use std::path::{Path, PathBuf};

use playproof_graph::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::domain::Unchecked;

#[derive(Default)]
pub struct Files {
    roles: Vec<PathBuf>,
    has_missing_role: bool,
    /// By the last part of the path, which is often all that is known.
    written: FxHashMap<String, Unchecked>,
    edited: FxHashSet<PathBuf>,
    /// The tasks that have run a program, and whether one did on the controller.
    programs: FxHashSet<Span>,
    has_run_on_controller: bool,
}

/// A file that a task makes or changes, perhaps on the controller, or that it looks for there.
#[derive(Clone, PartialEq)]
pub struct Written {
    pub name: String,
    /// Its whole path, if that is known and the task changes its contents.
    pub path: Option<PathBuf>,
    /// Why its contents are not known.
    pub how: Unchecked,
}

impl Files {
    /// The folders of the roles and playbooks loaded so far, whose plugins are available.
    pub fn roles(&self) -> &[PathBuf] {
        &self.roles
    }

    pub fn add_role(&mut self, path: &Path) {
        if !self.roles.iter().any(|known| known.as_os_str() == path.as_os_str()) {
            self.roles.push(path.to_owned());
        }
    }

    pub fn has_missing_role(&self) -> bool {
        self.has_missing_role
    }

    pub fn miss_role(&mut self) {
        self.has_missing_role = true;
    }

    pub fn write(&mut self, Written { name, path, how }: Written) {
        let known = self.written.entry(name).or_insert(how);
        if *known == Unchecked::FileElsewhere {
            *known = how;
        }
        self.edited.extend(path);
    }

    pub fn run_program(&mut self, task: Span, on_controller: bool) {
        self.programs.insert(task);
        self.has_run_on_controller |= on_controller;
    }

    pub fn programs(&self) -> impl Iterator<Item = Span> {
        self.programs.iter().copied()
    }

    pub fn has_run_on_controller(&self) -> bool {
        self.has_run_on_controller
    }

    /// How a task may have made the file at `path`.
    pub fn origin(&self, path: &Path) -> Option<Unchecked> {
        self.written.get(&*path.file_name()?.to_string_lossy()).copied()
    }

    pub fn is_written(&self, path: &Path) -> bool {
        self.origin(path).is_some_and(|how| how != Unchecked::FileElsewhere)
    }

    pub fn is_edited(&self, path: &Path) -> bool {
        self.edited.contains(path)
    }
}

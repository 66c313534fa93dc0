//! The roles that a run has loaded, and the files that its tasks have written.

use std::{
    hash::BuildHasher,
    path::{Path, PathBuf},
};

use playproof_graph::{Span, db::Db, fs};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::domain::Unchecked;

#[derive(Default)]
pub struct Files {
    roles: Vec<PathBuf>,
    has_missing_role: bool,
    /// By the last part of the path, which is often all that is known.
    written: FxHashMap<String, Unchecked>,
    edited: FxHashSet<PathBuf>,
    /// The tasks that have run a program, also by the hash of each word in them, and whether one did on the controller.
    programs: FxHashSet<Span>,
    programs_by_word: FxHashMap<u64, Vec<Span>>,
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

    pub fn run_program(&mut self, db: &dyn Db, task: Span, on_controller: bool) {
        if self.programs.insert(task) {
            words(&fs::snippet(db, task)).for_each(|word| self.programs_by_word.entry(word).or_default().push(task));
        }
        self.has_run_on_controller |= on_controller;
    }

    /// Some of the tasks that have run a program, among which are all that have `text` as whole words.
    pub fn programs_near(&self, text: &str) -> &[Span] {
        let having = |word| self.programs_by_word.get(&word).map_or(&[][..], Vec::as_slice);
        words(text).map(having).min_by_key(|tasks| tasks.len()).unwrap_or_default()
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

fn words(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| FxBuildHasher.hash_one(word))
}

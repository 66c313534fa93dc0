//! Finds the tags whose skipping cannot change a run, so that `tags` need not try them.
//!
//! A tag is *idle* if each task that has it is skipped by its `when` without a fault, and only such tasks read what one
//! of them registers. In a project that offers many plugins, of which one is chosen, most tags are.

use playproof_graph::{Name, playbook::Task};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Evaluation;
use crate::{ansible::python, domain::Note, state::Scope, task::Outcome, vars::ReadSet};

#[derive(Default)]
pub(super) struct IdleTags {
    acting: FxHashSet<Name>,
    /// The register of a task that was skipped, with one of the task's tags.
    registers: FxHashSet<(Name, Name)>,
    /// For each name that is read, the tags that all its readers have.
    readers: FxHashMap<Name, Vec<Name>>,
    /// Some task runs, so that the run without the idle ones is not empty.
    has_acted: bool,
    /// Some task has a tag that is a template, and so may be any.
    has_template: bool,
}

impl IdleTags {
    pub fn add_step(&mut self, task: &Task, scope: &Scope, outcomes: &[Evaluation<Outcome>]) {
        let is_skipped = |Evaluation { result, log, exhausted, .. }: &Evaluation<Outcome>| {
            let gave_up = *exhausted || log.notes.iter().any(|note| matches!(note, Note::GaveUp(..)));
            result.ran.is_false() && log.raised.iter().all(|raised| raised.cond().is_false()) && !gave_up
        };
        let tags = self.tags_of(task, scope);
        if !outcomes.iter().all(is_skipped) {
            self.has_acted = true;
            self.acting.extend(tags);
        } else if let Some((name, _)) = task.register {
            self.registers.extend(tags.into_iter().map(|tag| (name, tag)));
        }
    }

    pub fn add_reads(&mut self, task: Option<&Task>, scope: &Scope, reads: &ReadSet) {
        let tags = task.map_or(Vec::new(), |task| self.tags_of(task, scope));
        reads.each_name(&mut |name| {
            self.readers.entry(name).or_insert_with(|| tags.clone()).retain(|tag| tags.contains(tag));
        });
    }

    /// For a task that matters whatever its `when` comes to.
    pub fn add_acting(&mut self, task: &Task, scope: &Scope) {
        let tags = self.tags_of(task, scope);
        self.acting.extend(tags);
    }

    pub fn add_validation(&mut self, scope: &Scope) {
        self.acting.extend(&scope.tags);
    }

    /// Those of `tags` that are idle, once the run has ended.
    pub fn among(mut self, tags: impl Iterator<Item = Name>) -> Vec<Name> {
        let is_read_by_others =
            |(name, tag): &&(Name, Name)| self.readers.get(name).is_some_and(|tags| !tags.contains(tag));
        self.acting.extend(self.registers.iter().filter(is_read_by_others).map(|(_, tag)| *tag));
        let can_tell =
            self.has_acted && !self.has_template && !self.readers.contains_key(&Name::from("ansible_skip_tags"));
        tags.filter(|tag| {
            can_tell && !self.acting.contains(tag) && !["all", "tagged", "untagged"].contains(&tag.as_str())
        })
        .collect()
    }

    fn tags_of(&mut self, task: &Task, scope: &Scope) -> Vec<Name> {
        self.has_template |= scope.unknown_tag.is_some() || task.keywords.tags.iter().any(|it| it.as_const().is_none());
        let own = task.keywords.tags.iter().filter_map(|tag| Some(Name::from(&python::to_str(tag.as_const()?))));
        own.chain(scope.tags.iter().copied()).collect()
    }
}

//! The keywords that plays, roles, blocks and tasks share.

use std::sync::Arc;

use super::{Conditional, Keywords};
use crate::{
    Data, Name, Problem,
    lazy::{Lazy, Snippet, is_template},
    yaml::{self, Node},
};

/// A longer string is left as one tag, since locating its parts takes quadratic time.
const MAX_TAGS_BYTES: usize = 1 << 14;

/// What a mapping describes, which decides the keywords that it may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Play,
    Import,
    Role,
    Block,
    Task,
}

impl Keywords {
    /// Takes one entry of a mapping. False if the key is not one of the shared keywords of `owner`.
    pub(super) fn take(&mut self, owner: Owner, key: &str, value: &Node, problems: &mut Vec<Problem>) -> bool {
        let delegates = matches!(owner, Owner::Role | Owner::Block | Owner::Task);
        match key {
            "name" => self.name = optional(value),
            "vars" => match value.to_vars() {
                Ok(vars) => self.vars = Arc::new(vars),
                Err(problem) => problems.push(problem),
            },
            "when" if owner != Owner::Play => self.when = conditionals(value),
            "tags" => self.tags.extend(tags(value)),
            "delegate_to" if delegates => self.delegate_to = optional(value),
            "delegate_facts" if delegates => self.delegate_facts = optional(value),
            "run_once" => self.run_once = optional(value),
            "ignore_errors" => self.ignore_errors = optional(value),
            "ignore_unreachable" => self.ignore_unreachable = optional(value),
            "check_mode" => self.check_mode = optional(value),
            "always_run" if value.truthy() => self.check_mode = Some(Lazy::constant(value.span, Data::Bool(false))),
            "always_run" => {}
            "no_log" => self.no_log = optional(value),
            "environment" => self.environment = optional(value),
            "notify" if matches!(owner, Owner::Block | Owner::Task) => self.notify = optional(value),
            "module_defaults" => self.module_defaults = optional(value),
            "collections" => self.collections = names(value),
            "retries" | "delay" if owner == Owner::Task => self.other(key, value),
            "connection" | "port" | "remote_user" | "diff" | "any_errors_fatal" | "throttle" | "timeout"
            | "debugger" | "become" | "become_method" | "become_user" | "become_flags" | "become_exe" => {
                self.other(key, value)
            }
            "user" if owner == Owner::Play => self.other("remote_user", value),
            "sudo" | "su" => self.other("become", value),
            "sudo_user" | "su_user" => self.other("become_user", value),
            _ => return false,
        }
        true
    }

    /// Adds the parameters of an old include, as in `include: file.yml port=80 tags=web`.
    pub(super) fn add_parameters<'a>(&mut self, parameters: impl IntoIterator<Item = &'a (Node, Node)>) {
        for (key, value) in parameters {
            if key.as_str() == Some("tags") {
                self.tags.extend(tags(value));
            } else {
                Arc::make_mut(&mut self.vars).entries.extend(yaml::variable(key, value));
            }
        }
    }

    fn other(&mut self, key: &str, value: &Node) {
        self.others.push((Name::from(key), value.to_lazy()));
    }
}

/// The keywords of a mapping that may hold nothing else but what `own` takes.
pub(super) fn only<'a>(
    owner: Owner,
    node: &'a Node,
    problems: &mut Vec<Problem>,
    mut own: impl FnMut(&'a str, &'a Node, &mut Vec<Problem>) -> bool,
) -> Keywords {
    let mut keywords = Keywords::default();
    for (key, value) in node.as_map().unwrap_or_default() {
        let name = key.as_str().unwrap_or_default();
        if !own(name, value, problems) && !keywords.take(owner, name, value, problems) {
            let owner = match owner {
                Owner::Play => "a play",
                Owner::Import => "`import_playbook`",
                Owner::Role => "a role",
                Owner::Block => "a block",
                Owner::Task => "a task",
            };
            problems.push(Problem::new(key.span, format!("`{name}` is not a keyword of {owner}")));
        }
    }
    keywords
}

pub(super) fn optional(value: &Node) -> Option<Lazy> {
    (!value.is_null()).then(|| value.to_lazy())
}

pub(super) fn names(value: &Node) -> Vec<Name> {
    value.listed().iter().filter_map(Node::as_str).map(Name::from).collect()
}

/// Empty entries, which hold always, are left out.
pub(super) fn conditionals(value: &Node) -> Vec<Conditional> {
    value.listed().iter().filter(|entry| !entry.is_null() && entry.as_str() != Some("")).map(conditional).collect()
}

pub(super) fn conditional(value: &Node) -> Conditional {
    match value.as_str() {
        Some(text) => Conditional::Text(Arc::new(Snippet::new(text, value.offsets()))),
        None => Conditional::Other(value.to_lazy()),
    }
}

/// Commas part the tags of a string, but not those of a list's item.
pub(super) fn tags(value: &Node) -> Vec<Lazy> {
    let whole =
        |tag: &str| !is_template(tag) || (tag.contains("{{") && tag.matches("{{").count() == tag.matches("}}").count());
    match value.as_str() {
        Some(text) if text.len() <= MAX_TAGS_BYTES && text.split(',').all(whole) => {
            let mut next = 0;
            let tags = text.split(',').map(|tag| {
                let start = next + tag.len() - tag.trim_start().len();
                next += tag.len() + 1;
                value.slice(start..start + tag.trim().len()).to_lazy()
            });
            tags.collect()
        }
        _ => value.listed().iter().flat_map(Node::listed).map(Node::to_lazy).collect(),
    }
}

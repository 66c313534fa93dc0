//! The entries of a playbook: plays and imports.

use std::sync::Arc;

use super::{
    Entry, Play,
    keywords::{self, Owner, optional},
    role, short_name,
    task::steps,
};
use crate::{
    Name, Problem, Span,
    yaml::{Node, kv},
};

pub(crate) fn entries(node: &Node, problems: &mut Vec<Problem>) -> Vec<Entry> {
    let Some(items) = node.as_list() else {
        problems.push(Problem::new(node.span, format!("a playbook must be a list of plays, not {}", node.describe())));
        return Vec::new();
    };
    items.iter().filter_map(|item| entry(item, problems).map_err(|problem| problems.push(problem)).ok()).collect()
}

fn entry(node: &Node, problems: &mut Vec<Problem>) -> Result<Entry, Problem> {
    let not_a_mapping = || Problem::new(node.span, format!("a play must be a mapping, not {}", node.describe()));
    match node.as_map().ok_or_else(not_a_mapping)?.iter().find(|(key, _)| key.as_str().is_some_and(is_import)) {
        Some((_, line)) => import(node, line, problems),
        None => Ok(Entry::Play(Arc::new(play(node, problems)?))),
    }
}

fn is_import(key: &str) -> bool {
    matches!(short_name(key), "import_playbook" | "include")
}

fn import(node: &Node, line: &Node, problems: &mut Vec<Problem>) -> Result<Entry, Problem> {
    let (file, rest) = kv::first_word(line)?;
    if file.as_str().is_none_or(str::is_empty) {
        return Err(Problem::new(node.span, "this import names no playbook"));
    }
    let mut keywords = keywords::only(Owner::Import, node, problems, |key, _, _| is_import(key));
    keywords.add_parameters(&kv::parse(&rest, false)?);
    Ok(Entry::Import { span: node.span, file: file.to_lazy(), keywords: Arc::new(keywords) })
}

fn play(node: &Node, problems: &mut Vec<Problem>) -> Result<Play, Problem> {
    let hosts = node.get("hosts").filter(|hosts| hosts.truthy());
    let hosts = hosts.ok_or_else(|| Problem::new(node.span, "this play has no `hosts`"))?;
    let mut play = Play::new(node.span, hosts.to_lazy());
    let keywords = keywords::only(Owner::Play, node, problems, |key, value, problems| {
        match key {
            "hosts" => {}
            "gather_facts" => play.gather_facts = optional(value),
            "gather_subset" => play.gather_subset = optional(value),
            "serial" => play.serial = optional(value),
            "order" => play.order = optional(value),
            "strategy"
            | "max_fail_percentage"
            | "force_handlers"
            | "gather_timeout"
            | "fact_path"
            | "validate_argspec"
            | "accelerate"
            | "accelerate_ipv6"
            | "accelerate_port"
            | "vault_password" => {
                play.settings.push((Name::from(key), value.to_lazy()));
            }
            "vars_files" => {
                let files = value.listed().iter().filter(|entry| entry.truthy());
                play.vars_files = files.map(|entry| entry.listed().iter().map(Node::to_lazy).collect()).collect();
            }
            "vars_prompt" => {
                play.vars_prompt = value.listed().iter().flat_map(prompted).collect();
                let prompts = value.to_lazy();
                play.settings.extend(prompts.as_const().is_none().then(|| (key.into(), prompts)));
            }
            "pre_tasks" => play.pre_tasks = steps(value, problems),
            "roles" => play.roles = role::entries(value, problems),
            "tasks" => play.tasks = steps(value, problems),
            "post_tasks" => play.post_tasks = steps(value, problems),
            "handlers" => play.handlers = steps(value, problems),
            _ => return false,
        }
        true
    });
    Ok(Play { keywords: Arc::new(keywords), ..play })
}

/// A prompt has a `name`, or is in the old form, which maps names to questions.
fn prompted(prompt: &Node) -> Vec<(Name, Span)> {
    let names = match prompt.get("name") {
        Some(name) => vec![name],
        None => prompt.as_map().unwrap_or_default().iter().map(|(key, _)| key).collect(),
    };
    names.into_iter().filter_map(|name| Some((Name::from(name.as_str()?), name.span))).collect()
}

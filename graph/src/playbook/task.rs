//! Lists of tasks and blocks.

use std::sync::Arc;

use super::{
    Action, Block, Keywords, Loop, Step, Task, arguments,
    keywords::{self, Owner, conditional, conditionals, optional},
    short_name,
};
use crate::{Name, Problem, yaml::Node};

pub(crate) fn steps(node: &Node, problems: &mut Vec<Problem>) -> Vec<Step> {
    if node.truthy() && node.as_list().is_none() {
        problems.push(Problem::new(node.span, format!("tasks must be a list, not {}", node.describe())));
    }
    let items = node.as_list().unwrap_or_default();
    items.iter().filter(|item| !item.is_null()).filter_map(|item| step(item, problems)).collect()
}

fn step(node: &Node, problems: &mut Vec<Problem>) -> Option<Step> {
    let Some(entries) = node.as_map() else {
        problems.push(Problem::new(node.span, format!("a task must be a mapping, not {}", node.describe())));
        return None;
    };
    if entries.iter().any(|(key, _)| matches!(key.as_str(), Some("block" | "rescue" | "always"))) {
        return Some(Step::Block(Arc::new(block(node, problems))));
    }
    let mut own = Vec::new();
    let task = task(node, entries, &mut own).map_err(|problem| own.push(problem)).ok();
    problems.extend(own.into_iter().next());
    task.map(|task| Step::Task(Arc::new(task)))
}

fn block(node: &Node, problems: &mut Vec<Problem>) -> Block {
    let (mut block, mut rescue, mut always) = Default::default();
    let keywords = keywords::only(Owner::Block, node, problems, |key, value, problems| {
        match key {
            "block" => block = steps(value, problems),
            "rescue" => rescue = steps(value, problems),
            "always" => always = steps(value, problems),
            _ => return false,
        }
        true
    });
    Block { span: node.span, keywords: Arc::new(keywords), block, rescue, always }
}

fn task(node: &Node, entries: &[(Node, Node)], problems: &mut Vec<Problem>) -> Result<Task, Problem> {
    let mut task = Task { span: node.span, ..Task::default() };
    let mut keywords = Keywords::default();
    let mut candidates = Vec::new();
    let (mut args, mut source, mut control) = (None, None, None);
    for entry @ (key, value) in entries {
        match key.as_str().unwrap_or_default() {
            "args" => args = Some(value),
            "register" => register(&mut task, value),
            "until" => task.until = conditionals(value),
            "changed_when" => task.changed_when = conditionals(value),
            "failed_when" => task.failed_when = conditionals(value),
            "async" | "async_val" => task.r#async = optional(value),
            "poll" => task.poll = optional(value),
            "listen" => task.listen = value.listed().iter().map(Node::to_lazy).collect(),
            "static" => task.r#static = value.to_data().as_int().map(|flag| flag != 0),
            "loop_control" => control = Some(value),
            "loop" if value.is_null() => {}
            "loop" => source = Some((source.and_then(|(lookup, _)| lookup), value)),
            name if name.starts_with("with_") => {
                if source.is_some() {
                    problems.push(Problem::new(key.span, "this task has a loop already"));
                } else if value.is_null() {
                    problems.push(Problem::new(key.span, format!("`{name}` needs a value")));
                } else {
                    source = Some((Some(Name::from(short_name(&name["with_".len()..]))), value));
                }
            }
            name if keywords.take(Owner::Task, name, value, problems) => {}
            _ => candidates.push(entry),
        }
    }
    arguments::lower(&mut task, &mut keywords, &candidates, args, problems)?;
    if let Some(control) = control.filter(|control| !control.is_null() && control.as_map().is_none()) {
        problems.push(Problem::new(control.span, "`loop_control` must be a mapping"));
    }
    if let Some((lookup, source)) = source {
        if matches!(task.action, Action::ImportTasks | Action::ImportRole) {
            let what = if task.action == Action::ImportRole { "role" } else { "tasks" };
            let help = Some(format!("use `include_{what}`"));
            problems.push(Problem { span: source.span, message: format!("`import_{what}` cannot loop"), help });
        }
        task.looping = Some(looping(lookup, source, control));
    }
    Ok(Task { keywords: Arc::new(keywords), ..task })
}

fn register(task: &mut Task, value: &Node) {
    task.register = value.as_str().filter(|name| !name.is_empty()).map(|name| (Name::from(name), value.span));
    let projections = value.as_map().unwrap_or_default().iter();
    task.projections = projections
        .filter_map(|(key, value)| Some((Name::from(key.as_str()?), key.span, conditional(value))))
        .collect();
    if !task.projections.is_empty() {
        task.register = Some((Task::CURRENT.into(), value.span));
    }
}

fn looping(lookup: Option<Name>, source: &Node, control: Option<&Node>) -> Loop {
    let setting = |key| control?.get(key);
    Loop {
        lookup,
        source: source.to_lazy(),
        loop_var: setting("loop_var").and_then(optional),
        index_var: setting("index_var").and_then(optional),
        label: setting("label").and_then(optional),
        extended: setting("extended").and_then(optional),
        extended_allitems: setting("extended_allitems").and_then(optional),
        pause: setting("pause").and_then(optional),
        break_when: setting("break_when").map(conditionals).unwrap_or_default(),
    }
}

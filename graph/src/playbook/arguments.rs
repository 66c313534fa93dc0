//! A task's module and arguments, in every spelling that Ansible's `ModuleArgsParser` knows.

use std::sync::Arc;

use super::{
    Action, Keywords, Task,
    keywords::{self, Owner},
    short_name,
};
use crate::{
    Data, Name, Problem, Span,
    lazy::{Lazy, is_template},
    yaml::{
        Node, NodeKind,
        kv::{self, RAW_PARAMS},
    },
};

type Arguments = Vec<(Node, Node)>;

/// Fills in the action of `task`. `candidates` are the task's entries that are not keywords, and `extra` is its `args`.
/// An error leaves no task worth keeping.
pub(super) fn lower(
    task: &mut Task,
    keywords: &mut Keywords,
    candidates: &[&(Node, Node)],
    extra: Option<&Node>,
    problems: &mut Vec<Problem>,
) -> Result<(), Problem> {
    let is_action = |key: &Node| matches!(key.as_str().map(short_name), Some("action" | "local_action" | "include"));
    let chosen = candidates.iter().position(|(key, _)| is_action(key)).unwrap_or(0);
    let (key, value) = candidates.get(chosen).ok_or_else(|| Problem::new(task.span, "this task names no module"))?;
    let mut others = candidates.iter().enumerate().filter(|&(index, _)| index != chosen).map(|(_, &entry)| entry);

    let (module, written) = match key.as_str() {
        Some("action") => old_style(value)?,
        Some("local_action") => {
            keywords.delegate_to = Some(Lazy::constant(key.span, Data::from("localhost")));
            old_style(value)?
        }
        _ => (key.clone(), arguments_of(key, value)),
    };
    let name = module.as_str().map(short_name).filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| Problem::new(module.span, "this is not the name of a module"))?;
    if is_template(name) {
        task.templated_action = Some(module.to_lazy());
    } else {
        (task.module, task.action) = (Name::from(name), Action::of(name));
        task.is_builtin = module.as_str().is_some_and(|written| written.starts_with("ansible.builtin."));
    }

    if name == "include" {
        keywords.add_parameters(others);
    } else if let Some((other, _)) = others.next() {
        let (first, second) = (key.as_str().unwrap_or_default(), other.as_str().unwrap_or_default());
        let message = format!("a task has one module, but neither `{first}` nor `{second}` is a keyword");
        let help = Some("check the spelling, and that the module's arguments are indented under it".to_owned());
        problems.push(Problem { span: other.span, message, help });
    }

    let mut arguments = Arguments::new();
    match extra.filter(|extra| extra.truthy()) {
        Some(Node { kind: NodeKind::Map(entries), .. }) => arguments.extend_from_slice(entries),
        Some(extra) if extra.as_str().is_some_and(is_template) => task.templated_args.push(extra.to_lazy()),
        Some(extra) => problems.push(Problem::new(extra.span, "`args` must be a mapping or a template")),
        None => {}
    }
    match written {
        Ok(written) => arguments.extend(written),
        Err(problem) => problems.push(problem),
    }
    interpret(task, keywords, distinct(arguments), problems)
}

/// `action: copy src=a dest=b`, or a mapping with the key `module`.
fn old_style(value: &Node) -> Result<(Node, Result<Arguments, Problem>), Problem> {
    let line = value.get("module").unwrap_or(value);
    if line.as_str().is_none() {
        return Err(Problem::new(value.span, "an action must be a string, or a mapping with the key `module`"));
    }
    let (module, rest) = kv::first_word(line)?;
    let arguments = arguments_of(&module, &rest).and_then(|inline| {
        let mut arguments = value.as_map().unwrap_or_default().to_vec();
        take(&mut arguments, "module");
        arguments.extend(inline);
        match take(&mut arguments, "args") {
            Some(Node { kind: NodeKind::Map(entries), .. }) => arguments.extend_from_slice(&entries),
            Some(nested) => arguments.extend(kv::parse(&nested, false)?),
            None => {}
        }
        Ok(arguments)
    });
    Ok((module, arguments))
}

fn arguments_of(module: &Node, value: &Node) -> Result<Arguments, Problem> {
    let name = module.as_str().unwrap_or_default();
    match &value.kind {
        NodeKind::Map(entries) => Ok(entries.to_vec()),
        NodeKind::Text(_) => kv::parse(value, is_command(name)),
        NodeKind::Scalar(Data::None) => Ok(Arguments::new()),
        _ => {
            let message = format!("the arguments of `{name}` must be a mapping or a string, not {}", value.describe());
            Err(Problem::new(value.span, message))
        }
    }
}

/// Moves the arguments that Ansible itself interprets to their own places.
fn interpret(
    task: &mut Task,
    keywords: &mut Keywords,
    mut arguments: Arguments,
    problems: &mut Vec<Problem>,
) -> Result<(), Problem> {
    let (module, action) = (task.module.as_str(), task.action);
    let mut raw = take(&mut arguments, RAW_PARAMS).filter(Node::truthy);
    if action.includes_tasks()
        && let Some(apply) = take(&mut arguments, "apply")
    {
        task.apply = Some(Arc::new(keywords::only(Owner::Block, &apply, problems, |_, _, _| false)));
    }
    match action {
        Action::Command | Action::Shell | Action::Script => raw = raw.or_else(|| take(&mut arguments, "cmd")),
        Action::IncludeTasks | Action::ImportTasks | Action::Include => {
            raw = Some(raw.or_else(|| take(&mut arguments, "file")).ok_or_else(|| unnamed(task.span, module, "file"))?);
            keywords.add_parameters(&std::mem::take(&mut arguments));
        }
        Action::IncludeRole | Action::ImportRole => {
            let named = arguments.iter().any(|(key, _)| matches!(key.as_str(), Some("name" | "role")));
            if !named {
                return Err(unnamed(task.span, module, "role"));
            }
        }
        Action::Assert => {
            task.expressions = take(&mut arguments, "that").iter().flat_map(keywords::conditionals).collect()
        }
        Action::Debug => {
            task.expressions =
                take(&mut arguments, "var").iter().filter(|var| var.truthy()).map(keywords::conditional).collect();
        }
        _ => {}
    }
    task.args = arguments.iter().map(|(key, value)| (key.to_lazy(), value.to_lazy())).collect();
    let Some(raw) = raw else { return Ok(()) };
    let takes_text = is_command(module)
        || matches!(
            action,
            Action::IncludeTasks | Action::ImportTasks | Action::Include | Action::IncludeVars | Action::Meta
        );
    if !takes_text && raw.as_str().is_some_and(is_template) {
        task.templated_args.push(raw.to_lazy());
    } else if takes_text
        || module.is_empty()
        || matches!(
            action,
            Action::SetFact | Action::AddHost | Action::GroupBy | Action::IncludeRole | Action::ImportRole
        )
    {
        task.args.push((Lazy::constant(raw.span, RAW_PARAMS.into()), raw.to_lazy()));
    } else {
        problems.push(Problem::new(raw.span, format!("`{module}` takes `key=value` arguments, not free text")));
    }
    Ok(())
}

fn unnamed(span: Span, action: &str, what: &str) -> Problem {
    Problem::new(span, format!("this `{action}` names no {what}"))
}

/// Whether the module takes a command line.
fn is_command(module: &str) -> bool {
    let name = short_name(module.strip_prefix("ansible.windows.").unwrap_or(module));
    matches!(name, "command" | "shell" | "raw" | "script" | "win_command" | "win_shell")
}

fn take(arguments: &mut Arguments, name: &str) -> Option<Node> {
    let index = arguments.iter().position(|(key, _)| key.as_str() == Some(name))?;
    Some(arguments.remove(index).1)
}

/// Keeps the last value of each key.
fn distinct(arguments: Arguments) -> Arguments {
    if arguments.len() < 2 {
        return arguments;
    }
    let by_key: indexmap::IndexMap<Data, _, rustc_hash::FxBuildHasher> =
        arguments.into_iter().map(|argument| (argument.0.to_data(), argument)).collect();
    by_key.into_values().collect()
}

//! Runs in which every switch is a run-time value.

use playproof_graph::{Data, DependencyGraph, playbook::Conditional};

use super::{Setting, json, switches::Switch};
use crate::{invocation::Invocation, report::Finding};

pub(super) fn open(invocation: &Invocation, switches: &[Switch]) -> Invocation {
    let (mut open, mut values) = (invocation.clone(), serde_json::Map::new());
    for Switch { name, choices, default, .. } in switches {
        let Some(last) = default.as_ref().or(choices.last()).filter(|_| !choices.is_empty()) else {
            open.supplied.push(*name);
            continue;
        };
        let literal = |value: &Data| crate::ansible::python::repr(value);
        let arms =
            choices.iter().enumerate().map(|(at, it)| format!("{} if _{name}_choice == {at} else ", literal(it)));
        values.insert(name.to_string(), format!("{{{{ {}{} }}}}", String::from_iter(arms), literal(last)).into());
        open.supplied.push(format!("_{name}_choice").into());
    }
    open.extra_vars.push(serde_json::Value::Object(values).to_string());
    open
}

/// The switches to turn for a finding of an open run: those that the conditions of its task name.
pub(super) fn settings(finding: &Finding, graph: &DependencyGraph, switches: &[Switch]) -> Vec<Setting> {
    let tasks = finding.task.iter().flat_map(|task| [task.span].into_iter().chain(graph.includers(task.span)));
    let entries = tasks.filter_map(|span| graph.task_at(span)).flat_map(|task| &task.keywords.when);
    let texts = entries.filter_map(|entry| if let Conditional::Text(it) = entry { Some(&*it.text) } else { None });
    let condition = texts.collect::<Vec<_>>().join(" ");
    let words: Vec<&str> = condition.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).collect();
    let setting = |switch: &Switch| {
        let named = switch.choices.iter().find(|choice| words.contains(&json(choice).to_string().trim_matches('"')));
        Setting { name: switch.name, value: named.or(switch.choices.first()).cloned() }
    };
    switches.iter().filter(|switch| words.contains(&switch.name.as_str())).map(setting).collect()
}

//! Words a finding: what is missing, where it would have come from, and what would cure it.

use std::collections::BTreeSet;

use playproof_graph::{
    Data, Span, fs,
    inventory::HostId,
    lazy::Lazy,
    playbook::{Action, Conditional, Task},
};

use super::{
    Audience, Question, Subject, condition,
    quoting::{host_list, quote},
    setters::{Why, first_line},
};
use crate::{
    ansible::{python, tables::facts},
    domain::{Cause, Cond, Fault, Mark, Marked, Phrases, Value, View, nearest},
    report::{Condition, Finding, Repair, Rule, TaskRef, TraceStep, Withheld},
    state::{History, World},
    verdict::{Failure, Merged, Remark},
};

const SEE_EXPLAIN: &str = "a report does not quote this value; `playproof explain` shows it";

pub(super) fn finding(world: &World, history: &History, phrases: &Phrases, merged: &Merged) -> Finding {
    let fault = &merged.failures[0].faults[0];
    let finding = worded(world, history, phrases, merged, Audience::Report);
    if Audience::Report.may_see(fault.mark) && !fault.in_secret_text {
        return finding;
    }
    let Finding { rule, span, variable, cause, .. } = worded(world, history, phrases, merged, Audience::Revealed);
    Finding { withheld: Some(Withheld { rule, span, subject: variable.unwrap_or(cause) }), ..finding }
}

/// A note for each further read of the same name in the definition that `first` is about.
pub(super) fn other_reads(first: &Finding, merged: &Merged) -> Vec<Finding> {
    let faults = merged.failures.iter().flat_map(|failure| &failure.faults).filter(|fault| !fault.in_secret_text);
    let places =
        BTreeSet::from_iter(faults.map(|fault| fault.span).filter(|span| *span != first.span && span.in_file()));
    let note = |span| Finding {
        severity: crate::report::Severity::Note,
        span,
        trace: vec![TraceStep { span: first.span, message: "the run stops here first".into() }],
        repairs: Vec::new(),
        ..first.clone()
    };
    places.into_iter().map(note).collect()
}

/// The fault of an `assert` or a `fail` that is certain to stop the run.
pub fn assertion(task: &Task) -> Option<Fault> {
    let message = match task.action {
        Action::Fail => "this `fail` is certain to be reached",
        Action::Assert => "this assertion is certain to fail",
        _ => return None,
    };
    let span = task.expressions.first().or(task.keywords.when.first()).map_or(task.span, Conditional::span);
    Some(Fault::other(Rule::FailingAssertion, span, message))
}

fn worded(world: &World, history: &History, phrases: &Phrases, merged: &Merged, audience: Audience) -> Finding {
    let (Merged { failures, hosts }, first) = (merged, &merged.failures[0]);
    let (fault, hosts) = (&first.faults[0], hosts.as_slice());
    let is = if first.is_definite() { "is" } else { "may be" };
    let variable = audience.variable(world, fault);
    // A fault inside a secret value is shown where that value is read.
    let hides_place = fault.in_secret_text && audience != Audience::Revealed;
    let outside = fault.via.last().copied().or(first.task.as_ref().map(|task| first_line(task.span)));
    let span = if hides_place { outside.unwrap_or_default() } else { fault.span };
    let certain = failures.iter().any(|failure| failure.certain);
    let mut finding = Finding {
        variable: variable.map(|name| name.to_string()),
        task: first.task.as_deref().map(task_ref),
        hosts: hosts.iter().map(|&host| world.hosts.shown_name(host)).collect(),
        certain,
        condition: if certain { None } else { needs(world, phrases, first) },
        settings: failures
            .iter()
            .map(|it| &it.settings)
            .min_by_key(|(rank, it)| (rank, it.len()))
            .map_or_else(Vec::new, |it| it.1.clone()),
        ..Finding::plain(Rule::UndefinedVariable, first.severity, span, String::new())
    };
    let owners: Vec<HostId> =
        BTreeSet::from_iter(failures.iter().flat_map(|failure| failure.owners())).into_iter().collect();
    let question = Question {
        world,
        history,
        hosts: &owners,
        step: first.step,
        reader: first.task.as_deref(),
        failures,
        always: first.always,
    };
    match &fault.cause {
        Cause::Fact { name, .. } if name.is_empty() => {
            finding.rule = Rule::UndefinedFact;
            finding.cause = format!("facts: {}", question.fact(&mut finding, true).words());
            finding.message =
                format!("`{}` {is} undefined: {} has no facts", quote(world, span), host_list(world, &owners));
        }
        Cause::Name { .. } | Cause::Fact { .. } if variable.is_none() => {
            let (read, what) =
                (quote(world, span), if hides_place { "reads a variable that" } else { "names a variable that" });
            finding.rule =
                if matches!(fault.cause, Cause::Fact { .. }) { Rule::UndefinedFact } else { Rule::UndefinedVariable };
            finding.message = format!("`{read}` {what} {is} undefined");
            (finding.cause, finding.help) = (format!("{read}: no such variable"), Some(SEE_EXPLAIN.into()));
        }
        Cause::Name { name, .. } | Cause::Fact { name, .. } => {
            let in_facts = matches!(fault.cause, Cause::Fact { .. });
            let short = if in_facts { Some(name.as_str()) } else { name.strip_prefix("ansible_") };
            let is_fact = short.is_some_and(|short| facts::fact(short, world.setup.dialect().ansible).is_some());
            let of_others = matches!(fault.cause, Cause::Name { of: Some(_), .. }) || (in_facts && owners != hosts);
            finding.rule = match () {
                _ if first.remark == Some(Remark::ColdCache) => Rule::ColdFactCache,
                _ if is_fact || in_facts => Rule::UndefinedFact,
                _ if of_others => Rule::UndefinedHostvar,
                _ => Rule::UndefinedVariable,
            };
            let reason = if is_fact {
                question.fact(&mut finding, in_facts)
            } else {
                question.variable(&mut finding, *name, of_others)
            };
            if let Some(module) = facts::module_that_gives(name)
                && reason == Why::DefinedNowhere
                && (in_facts || name.starts_with("getent_"))
            {
                finding.help = Some(format!("run the module `{module}` for {} first", host_list(world, &owners)));
            } else if in_facts && !is_fact && reason == Why::DefinedNowhere {
                finding.help = Some("run the module that gives this fact first, or add `| default(...)`".into());
            }
            let whose = if of_others { format!(" for {}", host_list(world, &owners)) } else { String::new() };
            let outside = match (reason == Why::OutsideLimit && of_others, owners.len()) {
                (false, _) => "",
                (true, 1) => ", which is outside --limit",
                (true, _) => ", which are outside --limit",
            };
            finding.message = format!("`{name}` {is} undefined{whose}{outside}");
            finding.cause = format!("{}: {}", if is_fact { "facts" } else { name }, reason.words());
            let known_fact = (if is_fact { None } else { short }).and_then(|short| {
                let bare = short
                    .strip_prefix("ansible_")
                    .filter(|bare| facts::fact(bare, world.setup.dialect().ansible).is_some());
                bare.or_else(|| {
                    nearest(short, facts::all(world.setup.dialect().ansible).map(|fact| fact.name.as_str()))
                })
            });
            let near = known_fact.map(|near| if in_facts { near.to_owned() } else { format!("ansible_{near}") });
            respell(world, &mut finding, near.or(first.spelling.map(|name| name.to_string())));
        }
        Cause::Key { key, container } => {
            let key = if variable.is_some() { key.as_ref() } else { None };
            missing_key(&question, &mut finding, key, container, is);
        }
        Cause::Other { rule, .. } if !audience.may_see(fault.mark) && variable.is_none() => {
            let message = match rule {
                Rule::MissingFile => "the file named here does not exist",
                Rule::UnknownPlugin | Rule::UnsupportedVersion => {
                    "the filter or test that is named here is not available"
                }
                _ => "this fails on a value that is not shown",
            };
            (finding.rule, finding.message, finding.help) = (*rule, message.into(), Some(SEE_EXPLAIN.into()));
            finding.cause = format!("{message} {}", fs::snippet(world.setup.db, span));
        }
        Cause::Other { rule, message, help, trace, .. } => {
            let steps = trace.iter().filter(|(span, _)| span.in_file() && !fault.in_secret_text);
            finding.trace.extend(steps.map(|(span, message)| TraceStep { span: *span, message: message.clone() }));
            (finding.rule, finding.message, finding.help) = (*rule, message.clone(), help.clone());
            finding.cause = format!("{message} {}", fs::snippet(world.setup.db, span));
            if *rule == Rule::InvalidValue && !hides_place {
                question.empty_output(&mut finding);
            }
            if *rule == Rule::FailingAssertion {
                finding.message.extend(authors_message(world, first).map(|text| format!(": {text}")));
            }
        }
        Cause::Platform | Cause::Blank => {}
    }
    for repair in failures.iter().flat_map(|failure| &failure.faults).filter_map(|fault| fault.repair.as_ref()) {
        finding.repairs.extend((!finding.repairs.contains(repair)).then(|| repair.clone()));
    }
    let through = fault
        .via
        .iter()
        .filter(|read| read.in_file() && !read.is_hidden() && !hides_place)
        .map(|&read| TraceStep { span: read, message: format!("needed for `{}`", fs::snippet(world.setup.db, read)) });
    finding.trace.extend(through);
    remark(world, &mut finding, first.remark);
    finding
}

/// The message of an `assert` or a `fail`. Where it would show a value that a report may not, it is given as written.
fn authors_message(world: &World, failure: &Failure) -> Option<String> {
    let task = failure.task.as_ref()?;
    let written = task.arg("fail_msg").or(task.arg("msg")).filter(|message| !message.span.is_hidden())?;
    let text = match &failure.says {
        Some(said) if Audience::Report.may_see(said.mark) => said.value.to_string(),
        _ => written.as_written().map_or_else(|| quote(world, written.span), str::to_owned),
    };
    Some(Vec::from_iter(text.split_whitespace()).join(" ")).filter(|text| !text.is_empty())
}

/// What has to be so for the failure to happen.
fn needs(world: &World, phrases: &Phrases, failure: &Failure) -> Option<Condition> {
    let Failure { cond, path, ref example, platforms, .. } = *failure;
    let is_until = matches!(failure.faults[0].cause, Cause::Other { rule: Rule::UnguardedUntil, .. });
    let cond = if is_until { failure.ran } else { cond };
    let subject = Subject {
        own: failure.hosts.first().copied(),
        cond,
        given: Cond::TRUE,
        path,
        example,
        platforms,
        failure: Some(failure),
    };
    let mut clauses = condition(world, phrases, &subject).map_or(Vec::new(), |condition| condition.0);
    if is_until {
        clauses.insert(0, "the result of an attempt lacks it".to_owned());
    }
    (!clauses.is_empty()).then_some(Condition(clauses))
}

pub fn task_ref(task: &Task) -> TaskRef {
    TaskRef {
        name: task
            .keywords
            .name
            .as_ref()
            .filter(|name| !name.span.is_hidden())
            .and_then(Lazy::as_written)
            .unwrap_or_default()
            .to_owned(),
        span: task.span,
    }
}

fn missing_key(question: &Question, finding: &mut Finding, key: Option<&Data>, container: &Marked<Value>, is: &str) {
    let Marked { value: container, mark } = container;
    let world = question.world;
    let read = quote(world, finding.span);
    let shown = key.map_or("by that name".into(), |key| format!("`{}`", python::to_str(key)));
    finding.rule = Rule::UndefinedKey;
    finding.cause = format!("{read}: no such key");
    let origin = if let Value::Map(map) = container { map.origin } else { None };
    let reason = match (container, key) {
        _ if *container == world.groups() => {
            finding.rule = Rule::UndefinedGroup;
            finding.cause = format!("{shown}: no such group");
            finding.help = Some("add the group to the inventory, even if it is empty, or add `| default([])`".into());
            format!("the inventory has no group {shown}")
        }
        (Value::View(View::Hosts), _) => {
            finding.rule = Rule::UndefinedHostvar;
            format!("the inventory has no host {shown}")
        }
        (_, Some(Data::Int(index))) if container.is_list() => {
            finding.help = Some("test the list's length first, or add `| default(...)`".into());
            if matches!(index, 0 | -1) { "the list is empty".into() } else { format!("the list has no item {index}") }
        }
        _ if origin.is_some() => question.result(finding, origin.unwrap_or_default(), container, &shown),
        (Value::Known(data), _) if data.as_dict().is_none() => {
            format!("a value of type {} has no key {shown}", data.type_name())
        }
        _ => {
            finding.help = Some(format!("test `{read} is defined` first, or add `| default(...)`"));
            format!("there is no key {shown}")
        }
    };
    finding.message = format!("`{read}` {is} undefined: {reason}");
    let keys = container.pairs().unwrap_or_default();
    let others = keys
        .iter()
        .filter_map(|(other, _)| other.value.as_str())
        .filter(|other| world.hosts.marked((*other).into()).mark == Mark::PUBLIC);
    // The keys of a result come from its module, and those of `groups` are names of groups.
    if origin.is_some() || finding.rule == Rule::UndefinedGroup || !mark.has(Mark::SECRET) {
        respell(world, finding, key.and_then(Data::as_str).and_then(|key| nearest(key, others)).map(String::from));
    }
}

fn respell(world: &World, finding: &mut Finding, near: Option<String>) {
    let (Some(near), Some(written)) = (near, &finding.variable) else { return };
    finding.help = Some(format!("did you mean `{near}`?"));
    if let Some(at) = fs::snippet(world.setup.db, finding.span).rfind(written.as_str()) {
        let start = finding.span.start + at as u32;
        finding.repairs.push(Repair::Respell {
            span: Span { start, end: start + written.len() as u32, ..finding.span },
            name: near,
        });
    }
}

fn remark(world: &World, finding: &mut Finding, remark: Option<Remark>) {
    let task = finding.task.as_ref().map_or(finding.span, |task| task.span);
    let (span, message) = match remark {
        None => return,
        Some(Remark::Ignored) => (task, "`ignore_errors` hides the failure, so the task does not do its job".into()),
        Some(Remark::Unexpected) => (task, "nothing in the project suggests that this state comes about".into()),
        Some(Remark::Rescued) => (task, "a `rescue` takes over when this fails".into()),
        Some(Remark::Repeat(span)) => (span, "the run stops here first".into()),
        Some(Remark::OpaqueGuard) => (task, "whether this task runs could not be computed".into()),
        Some(Remark::RuledOut) => (task, "in this run, an earlier task stops every host that would come here".into()),
        Some(Remark::Hidden) => {
            (task, "this task does not fail on it, but goes without the value that needs it".into())
        }
        Some(Remark::BlindSpot(span)) => (span, "it may come from here, which could not be checked".into()),
        Some(Remark::ColdCache) => (
            world.setup.config().persistent_fact_cache.unwrap_or_default(),
            "an earlier run may have left it in this fact cache".into(),
        ),
    };
    finding.trace.extend(span.in_file().then_some(TraceStep { span, message }));
}

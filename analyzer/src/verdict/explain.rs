//! Words a finding: what is missing, where it would have come from, and what would cure it.

use std::collections::BTreeSet;

use playproof_graph::{Data, Name, Span, fs, inventory::HostId, lazy::Lazy, playbook::Task};

use super::{
    Remark, Suspect, nearest,
    setters::{self, Question},
};
use crate::{
    ansible::{python, tables::facts},
    logic::{Cond, Phrase},
    report::{Finding, Repair, Rule, TaskRef, TraceStep},
    run::History,
    state::World,
    value::{Cause, Fault, Value, View},
};

/// More hosts than this are counted rather than named in a sentence.
const MOST_NAMED: usize = 3;

/// The missing name or key.
pub fn variable(fault: &Fault) -> Option<String> {
    match &fault.cause {
        Cause::Name { name, .. } | Cause::Fact { name, .. } => Some(name.to_string()),
        Cause::Key { key, .. } => key.as_ref().map(|key| python::to_str(key).to_string()),
        Cause::Other { variable, .. } => variable.clone(),
        Cause::Platform | Cause::Blank => None,
    }
}

/// `suspects` are about one read in one task, earliest first.
pub(super) fn finding(world: &World, history: &History, suspects: &[&Suspect], hosts: &[HostId]) -> Finding {
    let (first, fault) = (suspects[0], &suspects[0].faults[0]);
    let surely = first.certain && first.remark.is_none_or(|remark| !remark.is_doubt());
    let is = if surely { "is" } else { "may be" };
    let mut finding = Finding {
        variable: variable(fault),
        task: first.task.as_deref().map(task_ref),
        hosts: hosts.iter().map(|&host| world.shown_name(host)).collect(),
        condition: if first.path.implies(first.cond) {
            words(world, first.hosts.first().copied(), first.path, first.platforms, first.example)
        } else {
            words(world, first.hosts.first().copied(), first.cond, first.path & first.platforms, first.example)
        },
        ..Finding::plain(Rule::UndefinedVariable, first.severity, fault.span, String::new())
    };
    let owners: Vec<HostId> =
        BTreeSet::from_iter(suspects.iter().flat_map(|suspect| suspect.owners())).into_iter().collect();
    let question = Question {
        world,
        history,
        hosts: &owners,
        step: first.step,
        reader: first.task.as_deref(),
        certain: first.certain,
    };
    match &fault.cause {
        Cause::Name { name, .. } | Cause::Fact { name, .. } => {
            let in_facts = matches!(fault.cause, Cause::Fact { .. });
            let short = if in_facts { Some(name.as_str()) } else { name.strip_prefix("ansible_") };
            let is_fact = short.is_some_and(|short| facts::fact(short, world.dialect.ansible).is_some());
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
            let whose = if of_others { format!(" for {}", host_list(world, &owners)) } else { String::new() };
            let outside = match (reason == setters::OUTSIDE_LIMIT && of_others, owners.len()) {
                (false, _) => "",
                (true, 1) => ", which is outside --limit",
                (true, _) => ", which are outside --limit",
            };
            finding.message = format!("`{name}` {is} undefined{whose}{outside}");
            finding.cause = if is_fact { format!("facts: {reason}") } else { format!("{name}: {reason}") };
            let known_fact = short.filter(|_| !is_fact).and_then(|short| {
                let bare =
                    short.strip_prefix("ansible_").filter(|bare| facts::fact(bare, world.dialect.ansible).is_some());
                bare.or_else(|| nearest(short, facts::all(world.dialect.ansible).map(|fact| fact.name.as_str())))
            });
            let near = known_fact.map(|near| if in_facts { near.to_owned() } else { format!("ansible_{near}") });
            respell(world, &mut finding, near.or(first.spelling.map(|name| name.to_string())));
        }
        Cause::Key { key, container } => missing_key(&question, &mut finding, key.as_ref(), container, is),
        Cause::Other { rule, message, help, .. } => {
            (finding.rule, finding.message, finding.help) = (*rule, message.clone(), help.clone());
            finding.cause = format!("{message} {}", fs::snippet(world.db, fault.span));
        }
        Cause::Platform | Cause::Blank => {}
    }
    let through = fault
        .via
        .iter()
        .filter(|read| read.in_file())
        .map(|&read| TraceStep { span: read, message: format!("needed for `{}`", fs::snippet(world.db, read)) });
    finding.trace.extend(through);
    remark(world, &mut finding, first.remark);
    finding
}

pub(super) fn host_list(world: &World, hosts: &[HostId]) -> String {
    let names: Vec<&str> = hosts.iter().take(MOST_NAMED).map(|&host| world.shown_name(host).as_str()).collect();
    match names.split_last() {
        _ if hosts.len() > MOST_NAMED => format!("{} and {} more", names.join(", "), hosts.len() - MOST_NAMED),
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// The first line of what is written at `span`, without the quotes around a scalar.
pub(super) fn quote(world: &World, span: Span) -> String {
    let text = fs::snippet(world.db, span);
    let text = text.trim_start_matches(['>', '|', '-']).split_whitespace().collect::<Vec<_>>().join(" ");
    let unquoted = ['"', '\'']
        .into_iter()
        .find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark).filter(|inner| !inner.contains(mark)));
    unquoted.unwrap_or(&text).to_owned()
}

pub fn task_ref(task: &Task) -> TaskRef {
    TaskRef {
        name: task.keywords.name.as_ref().and_then(Lazy::as_written).unwrap_or_default().to_owned(),
        span: task.span,
    }
}

fn missing_key(question: &Question, finding: &mut Finding, key: Option<&Data>, container: &Value, is: &str) {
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
    let others = keys.iter().filter_map(|(other, _)| other.value.as_str()).filter(|other| !world.is_masked(other));
    let near = key.and_then(Data::as_str).and_then(|key| nearest(key, others));
    // The keys of a value from a vault or from `-e` are not to be shown.
    let has_secrets = !world.extra_vars.is_empty() || !world.invocation.vault_passwords.is_empty();
    respell(
        world,
        finding,
        near.filter(|_| origin.is_some() || finding.rule == Rule::UndefinedGroup || !has_secrets).map(String::from),
    );
}

fn respell(world: &World, finding: &mut Finding, near: Option<String>) {
    let (Some(near), Some(written)) = (near, &finding.variable) else { return };
    finding.help = Some(format!("did you mean `{near}`?"));
    if let Some(at) = fs::snippet(world.db, finding.span).rfind(written.as_str()) {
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
        Some(Remark::Rescued) => (task, "a `rescue` takes over when this fails".into()),
        Some(Remark::Repeat(span)) => (span, "the run stops here first".into()),
        Some(Remark::OpaqueGuard) => (task, "whether this task runs could not be computed".into()),
        Some(Remark::Blind(span, reason)) => (span, reason.to_owned()),
        Some(Remark::ColdCache) => (
            world.config.persistent_fact_cache.unwrap_or_default(),
            "an earlier run may have left it in this fact cache".into(),
        ),
    };
    finding.trace.extend(span.in_file().then_some(TraceStep { span, message }));
}

/// What brings `cond` about on the host `own`, where `given` holds, as in `example`.
pub fn words(world: &World, own: Option<HostId>, cond: Cond, given: Cond, example: Cond) -> Option<String> {
    let local = |cond: Cond| own.map_or(cond, |host| cond.localize(host));
    let task_at = |span: Span| {
        format!(
            "the task at {}:{}",
            Name::from(&span.path().file_name().unwrap_or_default().to_string_lossy()),
            fs::position(world.db, span).0
        )
    };
    let clauses = world.phrases.borrow().describe(local(cond), local(given), local(example));
    let words = clauses.iter().map(|clause| {
        let either = |yes: &'static str, no: &'static str| if clause.holds { yes } else { no };
        let words = match clause.phrase {
            Phrase::Test(span) => format!("`{}` is {}", quote(world, span), clause.holds),
            Phrase::HasItems(span) => format!("`{}` {}", quote(world, span), either("has items", "is empty")),
            Phrase::Fails(span) => format!("{} {}", task_at(span), either("fails", "succeeds")),
            Phrase::Changes(span) => format!("{} {}", task_at(span), either("changes something", "changes nothing")),
            Phrase::Chooses(_, file) => format!("{file} {}", either("is chosen", "is not chosen")),
            Phrase::CacheWarm => format!("the fact cache is {}", either("warm", "cold")),
        };
        match clause.host.filter(|host| Some(*host) != own) {
            Some(host) => format!("{words} on {}", world.shown_name(host)),
            None => words,
        }
    });
    // A task that runs twice tests two values in the same words.
    Some(Vec::from_iter(indexmap::IndexSet::<String>::from_iter(words)).join(" and ")).filter(|words| !words.is_empty())
}

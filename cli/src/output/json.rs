//! The JSON report, version 1. Fields may be added to it, but none removed or changed.

use playproof_analyzer::report::{Severity, Verdict};
use playproof_graph::Name;
use serde::Serialize;
use serde_json::{Value, json};

use super::{View, words};
use crate::{sources::Location, triage::Reported};

pub(super) fn render(view: &View) -> String {
    let outcome = view.outcome;
    let runs = outcome.runs.iter().map(|(run, report)| {
        json!({
            "name": run.name,
            "playbooks": run.invocation.playbooks.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "ansible_version": run.invocation.ansible.to_string(),
            "ansible_version_origin": run.version_origin.to_string(),
            "jinja_version": run.invocation.jinja.to_string(),
            "stand_in_hosts": run.invocation.stand_in_hosts,
            "hosts": report.hosts.len(),
            "tasks": report.tasks,
        })
    });
    let verdicts = [Verdict::Proven, Verdict::Fails, Verdict::MayFail, Verdict::Unknown];
    let mut report = json!({
        "version": 1,
        "findings": outcome.findings.iter().map(|reported| finding(view, reported)).collect::<Value>(),
        "summary": {
            "reads": Value::from_iter(verdicts.map(|verdict| (words::verdict(verdict), outcome.count_reads(verdict)))),
            "errors": outcome.count_findings(Severity::Error),
            "warnings": outcome.count_findings(Severity::Warning),
            "notes": outcome.count_findings(Severity::Note),
            "suppressed": outcome.suppressed,
            "baselined": outcome.baselined,
            "aborted": outcome.aborted,
        },
        "runs": runs.collect::<Value>(),
    });
    if view.show.is_some() {
        let reads = view.shown_reads().into_iter().map(|(at, read)| {
            located(
                at,
                json!({"verdict": words::verdict(read.verdict), "reason": read.reason, "guarded": read.guarded}),
            )
        });
        report["reads"] = reads.collect();
    }
    pretty(&report)
}

/// Indented, with a final newline. A raw `##[` would be a command in GitHub's log, and a raw C1 control in a terminal.
pub fn pretty(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("every key is a string");
    text.replace("##[", "##\\u005b").replace('\u{9b}', "\\u009b").replace('\u{9d}', "\\u009d") + "\n"
}

/// Adds a location's fields to an object. They are null for the command line.
pub fn located(at: Option<Location>, mut object: Value) -> Value {
    let at = at.as_ref();
    object["file"] = json!(at.map(|at| &*at.file));
    object["line"] = json!(at.map(|at| at.line));
    object["column"] = json!(at.map(|at| at.column));
    object["end_line"] = json!(at.map(|at| at.end_line));
    object["end_column"] = json!(at.map(|at| at.end_column));
    object
}

fn finding(view: &View, reported: &Reported) -> Value {
    let (finding, locate) = (&reported.finding, |span| view.sources.locate(span));
    let task = finding.task.as_ref().map(|task| {
        let at = locate(task.span);
        json!({"name": task.name, "file": at.as_ref().map(|at| &*at.file), "line": at.as_ref().map(|at| at.line)})
    });
    let trace = finding.trace.iter().map(|step| located(locate(step.span), json!({"message": step.message})));
    let object = json!({
        "rule": finding.rule.name(),
        "severity": words::severity(finding.severity),
        "variable": finding.variable,
        "message": finding.message,
        "task": task,
        "hosts": finding.hosts.iter().map(Name::as_str).collect::<Value>(),
        "condition": finding.condition,
        "trace": trace.collect::<Value>(),
        "help": finding.help,
        "runs": view.outcome.run_names(reported).collect::<Value>(),
        "fingerprint": reported.fingerprint,
    });
    located(locate(finding.span), object)
}

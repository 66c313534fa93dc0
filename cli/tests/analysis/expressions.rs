//! The rows of `testdata/expressions/evaluator.txt`, each as the condition of a task.

use std::fs;

use playproof_analyzer::report::{Severity, Verdict};

use crate::project::{Project, check_each, testdata};

#[test]
fn the_evaluator_gives_the_recorded_results() {
    let table = fs::read_to_string(testdata().join("expressions/evaluator.txt")).unwrap();
    let (mut rows, mut expression) = (Vec::new(), "");
    for line in table.lines() {
        match line.strip_prefix("    ").and_then(|line| line.split_once(": ")) {
            Some((versions, result)) => rows.extend(versions.split(' ').map(|version| (expression, version, result))),
            None => expression = line,
        }
    }
    check_each(&rows, |&(expression, version, result)| {
        let agrees = match result {
            "undefined" | "error" => fails(expression, version),
            value => surely_holds(&format!("({expression}) == {value}"), version),
        };
        Vec::from_iter((!agrees).then(|| format!("{expression} is {result} on {version}")))
    });
}

/// The probe is an error, not a warning or unknown, only if it is certain to be reached.
fn surely_holds(condition: &str, version: &str) -> bool {
    let reaches = |condition: &str| {
        let outcome = analyze(&format!("debug: msg={{{{ probe }}}}\n    when: >-\n      {condition}"), version);
        let found = outcome.findings.iter().map(|it| (it.finding.severity, it.finding.variable.clone()));
        (found.collect::<Vec<_>>(), outcome.count_reads(Verdict::Unknown))
    };
    reaches(condition) == (vec![(Severity::Error, Some("probe".to_owned()))], 0)
        && reaches(&format!("not ({condition})")) == (vec![], 0)
}

/// As in the recording, an undefined item of the result counts too.
fn fails(expression: &str, version: &str) -> bool {
    let task = format!("set_fact:\n      result: >-\n        {{{{ ({expression}) | to_json }}}}");
    analyze(&task, version).count_findings(Severity::Error) > 0
}

fn analyze(task: &str, version: &str) -> playproof::triage::Outcome {
    let project = Project::new(&format!("-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks:\n  - {task}\n"));
    project.analyze(&format!("--ansible-version {version} -i one, site.yml"))
}

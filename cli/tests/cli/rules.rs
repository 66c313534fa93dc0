//! The examples on the rules' pages.

use playproof_analyzer::report::Rule;

use crate::project::Project;

#[test]
fn each_example_fails_by_its_rule_alone_and_its_repair_is_clean() {
    let mut faults = Vec::new();
    for rule in Rule::ALL {
        let examples = rule.page().split("```text\nrun: ").skip(1).map(|rest| rest.split("```").next().unwrap());
        let project = Project::new("");
        let findings = examples.map(|example| {
            let (arguments, files) = example.split_once('\n').unwrap();
            project.unpack(files);
            match arguments.strip_prefix("check") {
                Some(arguments) => project.run(&format!("check --format json {arguments}")).findings(),
                None => project.findings(arguments),
            }
        });
        let [failing, repaired] = &findings.collect::<Vec<_>>()[..] else { panic!("{rule:?} needs two examples") };
        let by_this_rule = |finding: &String| finding.split(' ').nth(1) == Some(rule.name());
        if failing.is_empty() || !failing.iter().all(by_this_rule) || !repaired.is_empty() {
            faults.push(format!("{}: {failing:?}, then {repaired:?}", rule.name()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn rules_are_listed_and_explained() {
    let project = Project::new("");
    assert_eq!(project.run("rules").stdout.lines().count(), Rule::ALL.len());
    assert!(project.run("rules back-reference").stdout.contains("\\g<1>"));
    let mistyped = project.run("rules back-refrence");
    assert!(mistyped.status == 2 && mistyped.stderr.contains("did you mean `back-reference`?"));
}

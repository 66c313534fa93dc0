//! `playproof.yml`, suppressions and the baseline.

use serde_json::json;

use crate::project::Project;

const SITE: &str = "
-- hosts --
web1
web2
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - name: Report
      debug: msg={{ job_id }}
    - name: Configure
      template: src=app.j2 dest=/etc/app
-- templates/app.j2 --
{{ port }}
";

const JOB_ID: &str = "error undefined-variable job_id";
const PORT: &str = "error undefined-variable port";

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    assert!(project.read(file).contains(from));
    project.write(file, &project.read(file).replacen(from, to, 1));
}

#[test]
fn the_findings_of_named_runs_are_merged() {
    let project = Project::new(SITE);
    let runs = "runs:\n  one: -i hosts site.yml -l web1 -e port=1\n  two:\n    args: -i ../hosts ../site.yml -l web2\n    dir: templates\n";
    project.write("playproof.yml", runs);
    let report = project.run("-C templates analyze --format json").json();
    let rows = report["findings"].as_array().unwrap().iter().map(|it| json!([it["file"], it["hosts"], it["runs"]]));
    let expected = json!([["../site.yml", ["web1", "web2"], ["one", "two"]], ["app.j2", ["web2"], ["two"]]]);
    assert_eq!(rows.collect::<serde_json::Value>(), expected);
    assert_eq!(report["summary"]["reads"], json!({"proven": 0, "fails": 2, "may_fail": 0, "unknown": 0}));
    assert_eq!(project.findings("--run one"), [JOB_ID]);
    assert_eq!(project.findings("-e job_id=1"), [PORT]);
    assert!(project.run("analyze --run tow").stdout.contains("did you mean `two`?"));
}

#[test]
fn settings_apply_to_a_typed_command_line() {
    let project = Project::new(SITE);
    let with = |settings| {
        project.write("playproof.yml", settings);
        let finished = project.run("analyze -i hosts site.yml --format json");
        (finished.status, finished.findings().join(", "))
    };
    assert_eq!(with("supplied: [job_id]"), (1, PORT.to_owned()));
    assert_eq!(with("exclude: [templates/]"), (1, JOB_ID.to_owned()));
    assert_eq!(with("rules: {undefined-variable: off}"), (0, String::new()));
    let warning = JOB_ID.replace("error", "warning");
    assert_eq!(with("supplied: [port]\nrules: {undefined-variable: warning}"), (0, warning.clone()));
    assert_eq!(project.run("analyze -i hosts site.yml --fail-on warning").status, 1);
    assert_eq!(with("supplied: [port]\nrules: {undefined-variable: warning}\nfail-on: warning"), (1, warning));
    assert_eq!(with("suplied: [port]"), (2, "error invalid-file".to_owned()));
}

#[test]
fn init_writes_runs_that_work() {
    let project = Project::new(&SITE.replace("-- hosts --", "-- inventories/prod/hosts --"));
    project.write("inventories/my lab/hosts", "lab1\n");
    assert_eq!(project.run("init").status, 0);
    let report = project.run("analyze --format json").json();
    assert_eq!(report["findings"][0]["runs"], json!(["site-my lab", "site-prod"]));
    assert_eq!(report["findings"][0]["hosts"], json!(["lab1", "web1", "web2"]));
    project.write("playproof.yml", "# mine\n");
    assert_eq!((project.run("init").status, &*project.read("playproof.yml")), (2, "# mine\n"));
}

#[test]
fn a_comment_silences_its_rule_in_its_place() {
    let with = |file, from: &str, to: &str, flags: &str| {
        let project = Project::new(SITE);
        edit(
            &project,
            file,
            from,
            &to.replace('@', from).replace("IGNORE", "playproof: ignore[undefined-variable] why"),
        );
        project.findings(&format!("-i hosts site.yml {flags}"))
    };
    assert_eq!(with("site.yml", "{{ job_id }}", "@ # IGNORE", ""), [PORT]);
    assert_eq!(with("site.yml", "- name: Configure", "# IGNORE\n    @", ""), [JOB_ID]);
    assert_eq!(with("templates/app.j2", "{{ port }}", "{# IGNORE #}\n@", ""), [JOB_ID]);
    let other_rule = "@ # playproof: ignore[undefined-key]";
    assert_eq!(with("site.yml", "{{ job_id }}", other_rule, ""), [JOB_ID, PORT, "note unused-suppression"]);
    assert_eq!(with("site.yml", "{{ job_id }}", other_rule, "--limit web1"), [JOB_ID, PORT]);
    assert_eq!(with("templates/app.j2", "{{ port }}", "1 {# IGNORE #}", ""), [JOB_ID, "note unused-suppression"]);
}

#[test]
fn the_baseline_survives_moved_lines() {
    let project = Project::new(SITE);
    assert_eq!(project.run("analyze -i hosts site.yml --write-baseline").status, 0);
    let moved = Project::new(SITE);
    moved.write("playproof-baseline.json", &project.read("playproof-baseline.json"));
    edit(&moved, "templates/app.j2", "{{", "\n\n  {{");
    edit(&moved, "site.yml", "  tasks:\n", "  tasks:\n    - name: Report\n      debug: msg=new-{{ job_id }}\n");
    let finished = moved.run("-C templates analyze -i ../hosts ../site.yml --format json");
    assert_eq!((finished.status, finished.findings()), (1, vec![JOB_ID.to_owned()]));
    assert_eq!([&finished.json()["findings"][0]["line"], &finished.json()["summary"]["baselined"]], [5, 2]);
    assert_eq!(moved.findings("-i hosts site.yml --no-baseline").len(), 3);
}

#[test]
fn a_baseline_does_not_accept_a_worse_severity_or_another_version() {
    let project = Project::new(SITE);
    project.write("playproof.yml", "rules: {undefined-variable: warning}");
    project.run("analyze -i hosts site.yml --write-baseline");
    project.write("playproof.yml", "");
    assert_eq!(project.findings("-i hosts site.yml"), [JOB_ID, PORT]);
    edit(&project, "playproof-baseline.json", "\"version\": 1", "\"version\": 2");
    assert_eq!(project.findings("-i hosts site.yml"), ["error invalid-file"]);
}

#[test]
fn a_run_that_aborts_cannot_be_hidden() {
    let project = Project::new("-- playproof.yml --\nrules: {missing-file: off, invalid-file: off}");
    let finished = project.run("analyze -i a, nope.yml --write-baseline --format json");
    assert_eq!((finished.status, finished.findings().len()), (2, 1));
    assert!(!project.path("playproof-baseline.json").exists());
}

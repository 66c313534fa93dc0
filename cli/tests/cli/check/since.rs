//! `check --since`.

use std::fs;

use git2::Repository;
use serde_json::json;

use super::HOSTS;
use crate::project::Project;

const SITE: &str = "-- site.yml --\n- hosts: web\n  roles: [app]\n";
const DEFAULTS: &str = "roles/app/defaults/main.yml";
const TASKS: &str = "roles/app/tasks/main.yml";

fn committed(defaults: &str, tasks: &str) -> Project {
    let project = Project::new(&format!("{HOSTS}{SITE}-- {DEFAULTS} --\n{defaults}\n-- {TASKS} --\n{tasks}"));
    project.commit();
    project
}

#[test]
fn old_faults_are_followed_and_mended_ones_counted() {
    let old =
        "- name: One\n  debug: msg={{ first }}\n- name: Two\n  debug: msg={{ second }}\n- ping:\n- ping:\n- ping:\n";
    let project = committed("port: 1", old);
    assert_eq!(project.run("check --since HEAD").status, 0);
    project.write("roles/app/tasks/moved.yml", &format!("- ping:\n{}", old.replace("second", "port")));
    project.write(TASKS, "- import_tasks: moved.yml\n- debug: msg={{ third }}\n");
    assert_eq!(project.alarms("--since HEAD"), ["error third: -i hosts site.yml"]);
    let comparison = &project.check("--since HEAD")["summary"]["comparison"];
    assert_eq!([&comparison["unchanged"], &comparison["mended"]], [1, 1]);
}

#[test]
fn a_renamed_playbook_keeps_its_faults_and_a_new_one_does_not() {
    let project = committed("port: 1", "- debug: msg={{ first }}");
    fs::rename(project.path("site.yml"), project.path("main.yml")).unwrap();
    project.write("other.yml", "- hosts: db\n  tasks:\n  - debug: msg={{ second }}\n");
    assert_eq!(project.alarms("--since HEAD"), ["error second: -i hosts other.yml"]);
}

#[test]
fn a_deleted_default_is_a_break_and_is_annotated_where_it_was() {
    let project = committed("use_tls: false\ncert: a\nport: 1", "- debug: msg={{ cert }}{{ port }}\n  when: use_tls");
    project.write(DEFAULTS, "use_tls: false\nport: 1\n");
    assert_eq!(project.alarms(""), [""; 0]);
    assert_eq!(project.alarms("--since HEAD"), [r#"error cert: -i hosts site.yml -e {"use_tls":true}"#]);
    let annotations = project.run("check --since HEAD --format github").stdout;
    assert!(annotations.starts_with(&format!("::error file={DEFAULTS},line=2,")), "{annotations}");
    assert!(annotations.contains(&format!("(at {TASKS}:1:")), "{annotations}");
}

#[test]
fn a_new_feature_may_have_inputs_but_an_old_one_is_warned_of() {
    let project = committed("use_tls: false", "- ping:\n  when: use_tls");
    project.write(DEFAULTS, "use_tls: false\nuse_ldap: false\n");
    project.write(TASKS, "- debug: msg={{ cert }}\n  when: use_tls\n- debug: msg={{ realm }}\n  when: use_ldap\n");
    let report = project.run("check --since HEAD --format json");
    assert_eq!(report.findings(), ["warning undefined-variable cert"]);
}

#[test]
fn a_break_under_a_tag_is_found() {
    let tasks =
        |tag: &str| format!("- set_fact: {{port: 1}}\n  tags: {tag}\n- debug: msg={{{{ port }}}}\n  tags: show\n");
    let project = committed("", &tasks("show"));
    project.write(TASKS, &tasks("set"));
    assert_eq!(project.alarms("--since HEAD"), ["warning port: -i hosts site.yml --tags show"]);
}

#[test]
fn a_changed_read_that_nothing_reaches_is_named() {
    let project = committed("port: 1", "- debug: msg={{ port }}\n  when: false");
    project.write("roles/app/tasks/unused.yml", "- debug: msg={{ port }}\n");
    let report = project.check("--since HEAD");
    let places = report["not_checked"].as_array().unwrap().iter().map(|it| json!([it["file"], it["line"]]));
    assert_eq!(Vec::from_iter(places), [json!(["roles/app/tasks/unused.yml", 1])]);
}

#[test]
fn only_a_new_misspelt_override_is_reported() {
    let project = committed("listen_port: 1\nold_setting: 1", "- debug: msg={{ listen_port }}");
    project.write("group_vars/web.yml", "listen_prot: 2\n");
    assert_eq!(project.run("check --since HEAD --format json").findings(), ["warning unused-variable listen_prot"]);
}

#[test]
fn three_dots_mean_the_merge_base() {
    let project = committed("port: 1", "- ping:");
    let repository = Repository::open(project.path("")).unwrap();
    let base = repository.head().unwrap().peel_to_commit().unwrap();
    project.write(TASKS, "- debug: msg={{ first }}\n");
    repository.reference("refs/heads/other", project.commit(), false, "").unwrap();
    repository.set_head_detached(base.id()).unwrap();
    assert_eq!(["other", "other..."].map(|name| project.run(&format!("check --since {name}")).status), [0, 1]);
}

#[test]
fn a_missing_revision_is_told_with_the_fetch_for_it() {
    let project = committed("port: 1", "- ping:");
    assert!(project.run("check --since origin/main").stdout.contains("has no revision `origin/main`"));
    project.write(".git/shallow", &format!("{}\n", project.commit()));
    for (name, fetch) in
        [("origin/main", "--depth=1 origin main:refs/remotes/origin/main"), ("HEAD~1", "--unshallow origin")]
    {
        let refused = project.run(&format!("check --since {name} --format json"));
        assert_eq!(
            (refused.status, &refused.json()["findings"][0]["help"]),
            (2, &json!(format!("fetch it: git fetch {fetch}")))
        );
    }
}

#[test]
fn nothing_is_written_and_no_configured_program_runs() {
    let project = committed("port: 1", "- ping:");
    let touch = format!("touch {}", project.path("ran").display());
    let config =
        format!("[core]\nfsmonitor = {touch}\n[filter \"x\"]\nclean = {touch}\n[diff \"x\"]\ntextconv = {touch}\n");
    project.write(".git/config", &(project.read(".git/config") + &config));
    project.write(".gitattributes", "* filter=x diff=x\n");
    project.write(TASKS, "- debug: msg={{ first }}\n");
    let index = fs::read(project.path(".git/index")).unwrap();
    assert_eq!(project.run("check --since HEAD").status, 1);
    assert!(!project.path("ran").exists() && index == fs::read(project.path(".git/index")).unwrap());
}

#[test]
fn a_new_break_under_a_tag_is_a_warning_even_where_tags_break_much_else() {
    let pair = |n| format!("- set_fact: {{made{n}: 1}}\n- debug: msg={{{{ made{n} }}}}\n  tags: use{n}\n");
    let project = committed("port: 1", &String::from_iter((0..5).map(pair)));
    project.write(TASKS, &String::from_iter((0..6).map(pair)));
    assert_eq!(project.alarms("").len(), 1);
    assert_eq!(project.alarms("--since HEAD"), ["warning made5: -i hosts site.yml --tags use5"]);
}

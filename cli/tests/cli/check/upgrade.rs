//! `check --upgrade-from`.

use super::HOSTS;
use crate::project::Project;

fn project(tasks: &str) -> Project {
    Project::new(&format!("{HOSTS}-- site.yml --\n- hosts: web\n  vars: {{users: [a], word: b}}\n  tasks:\n{tasks}"))
}

/// Each finding as `severity file:line change`.
fn changes(project: &Project, arguments: &str) -> Vec<String> {
    let report = project.check(arguments);
    let brief = |it: &serde_json::Value| {
        let [severity, file, change] = ["severity", "file", "change"].map(|key| it[key].as_str().unwrap());
        format!("{severity} {file}:{} {change}", it["line"])
    };
    let mut all = Vec::from_iter(report["findings"].as_array().unwrap().iter().map(brief));
    all.sort();
    all
}

#[test]
fn only_what_the_upgrade_breaks_is_reported() {
    let project = project("  - {ping: , when: users}\n  - {ping: , when: word}\n  - debug: msg={{ nowhere }}");
    let boolean = |line| format!("error site.yml:{line} Ansible 2.19: a conditional must give a bool");
    assert_eq!(changes(&project, "--upgrade-from 2.16"), [boolean(4), boolean(5)]);
    let shown = project.run("check --upgrade-from 2.16");
    assert_eq!((shown.status, shown.stdout.matches("error[").count()), (1, 1), "{}", shown.stdout);
    assert!(shown.stdout.contains("1 already there on Ansible 2.16"), "{}", shown.stdout);
    assert_eq!(project.run("check --upgrade-from 2.19").status, 0);
    assert_eq!(project.run("check --upgrade-from 2.16 --ansible-version 2.18").status, 0);
    assert_eq!(project.run("check --upgrade-from 2.19 --ansible-version 2.16").status, 2);
}

#[test]
fn one_pass_sees_behind_a_failing_conditional_and_a_refused_version() {
    let project = project(
        "  - {fail: , when: ansible_version.minor > 17}\n  - {include_tasks: more.yml, when: users}\n\
         -- more.yml --\n- {ping: , when: [word, users]}\n- {ping: , delegate_to: '{{ leader }}', when: leader is defined}",
    );
    assert_eq!(
        changes(&project, "--upgrade-from 2.16"),
        [
            "error more.yml:1 Ansible 2.19: a conditional must give a bool",
            "error more.yml:1 Ansible 2.19: a conditional must give a bool",
            "error more.yml:2 Ansible 2.19: `delegate_to` is templated before `when`, even if the task is skipped",
            "error site.yml:4 the project refuses Ansible 2.21",
            "error site.yml:5 Ansible 2.19: a conditional must give a bool",
        ]
    );
}

#[test]
fn headers_and_omitted_items_are_found() {
    let project = project(
        "  - template: {src: a.j2, dest: /a}\n  - {ping: , loop: '{{ query(\"x\") }}', when: item.a != omit}\n  \
         - {ping: , loop: '{{ query(\"x\") }}', when: [item.a is defined, item.a != omit]}\n\
         -- templates/a.j2 --\n#jinja2: trim_blocks: \"true\"\na",
    );
    assert_eq!(
        changes(&project, "--upgrade-from 2.16"),
        [
            "error templates/a.j2:1 Ansible 2.19: the options in a `#jinja2:` header must have their types",
            "warning site.yml:5 Ansible 2.19: `omit` is dropped from a loop's items before the task sees them",
        ]
    );
    assert_eq!(changes(&project, "--upgrade-from 2.19"), [""; 0]);
}

#[test]
fn deprecations_are_notes_with_the_release_that_removes_them() {
    let reads = ["ansible_hostname", "play_hosts", "vars.word", "word | bool", "ansible_host", "'yes' | bool"];
    let project = project(&reads.map(|read| format!("  - debug: {{msg: \"{{{{ {read} }}}}\"}}\n")).concat());
    let found = changes(&project, "--upgrade-from 2.16");
    let releases = Vec::from_iter(found.iter().map(|it| it.rsplit_once(": ").unwrap().0));
    let expected = ["4 Ansible 2.24", "5 Ansible 2.23", "6 Ansible 2.24", "7 Ansible 2.23"];
    assert_eq!(releases, expected.map(|it| format!("note site.yml:{it}")));
    assert_eq!(project.run("check --upgrade-from 2.16").status, 0);
    assert_eq!(project.run("check --format json").findings().iter().filter(|it| it.contains("deprecated")).count(), 0);
}

#[test]
fn every_delegate_that_its_own_task_tests_for_is_found_once() {
    let guarded = "  - {ping: , delegate_to: '{{ leader }}', when: leader is defined}\n";
    let probe =
        "  - {command: id, register: it, check_mode: false}\n  - {set_fact: {leader: web1}, when: it.stdout == 'a'}\n";
    let change = "Ansible 2.19: `delegate_to` is templated before `when`, even if the task is skipped";
    assert_eq!(
        changes(&project(&format!("{probe}{guarded}{guarded}")), "--upgrade-from 2.16"),
        [6, 7].map(|line| format!("warning site.yml:{line} {change}"))
    );
}

//! What `check` says of the code that no run reaches.

use serde_json::json;

use super::HOSTS;
use crate::project::Project;

fn project() -> Project {
    Project::new(&format!(
        "{HOSTS}-- site.yml --\n- hosts: all\n  roles: [app]\n\
         -- roles/app/defaults/main.yml --\nlisten_port: 80\nextra: false\nunread: '{{{{ listen_port }}}}'\n\
         -- roles/app/tasks/main.yml --\n\
         - debug: {{msg: '{{{{ listen_port }}}}'}}\n  when: extra\n\
         - template: {{src: never.j2, dest: '{{{{ listen_port }}}}'}}\n  when: 1 > 2\n\
         -- roles/app/templates/never.j2 --\n{{{{ listen_port }}}}\n\
         -- roles/app/templates/stray.j2 --\n{{{{ listen_port }}}}\n{{{{ listen_port }}}}\n"
    ))
}

#[test]
fn the_last_line_gives_the_share_that_was_reached() {
    assert_eq!(project().check("")["summary"]["coverage"], json!({"reads": 7, "reached": 2}));
    assert!(project().run("check").stdout.lines().last().unwrap().starts_with("Reached 28% of the 7 reads"));
}

#[test]
fn the_rest_is_listed_by_file_with_the_reason() {
    let output = project().run("check --format concise --show unreached").stdout;
    assert_eq!(
        Vec::from_iter(output.lines().take(4)),
        [
            "roles/app/defaults/main.yml: 1 read not reached, in line 3: no run reads the variable",
            "roles/app/tasks/main.yml: 1 read not reached, in line 3: no setting that was tried gets past the conditions",
            "roles/app/templates/never.j2: 1 read not reached, in line 1: no run comes to a task that uses this file",
            "roles/app/templates/stray.j2: 2 reads not reached, in lines 1-2: nothing names this file",
        ]
    );
}

#[test]
fn lcov_has_a_line_for_each_line_with_reads() {
    let record = "SF:roles/app/tasks/main.yml\nBRDA:1,0,0,1\nBRDA:2,0,0,1\nBRDA:3,0,0,0\nBRF:3\nBRH:2\n\
                  DA:1,1\nDA:2,1\nDA:3,0\nLF:3\nLH:2\nend_of_record\n";
    let output = project().run("check --format lcov").stdout;
    assert!(output.contains(record), "{output}");
}

#[test]
fn syntax_filters_and_spelling_are_checked_without_a_run() {
    let project = project();
    project.write("roles/app/templates/never.j2", "{% if listen_port %}");
    project.write("roles/app/templates/stray.j2", "{{ listen_prot }} {{ listen_port | uper }} {{ unrelated }}");
    assert_eq!(
        project.alarms(""),
        ["error template-syntax: no run", "warning uper: no run", "warning listen_prot: no run"]
    );
}

#[test]
fn an_input_that_is_only_documented_can_be_misspelt() {
    let project = project();
    project.write("roles/app/templates/stray.j2", "{{ cluster_name }} {{ cluste_name }} {{ owner }} {{ owners }}");
    assert_eq!(project.alarms(""), [""; 0]);
    project.write("README.md", "The owner sets `cluster_name`.");
    assert_eq!(project.alarms(""), ["warning cluste_name: no run"]);
}

#[test]
fn a_name_that_is_documented_or_tested_is_no_misspelling() {
    let project = project();
    project.write("roles/app/templates/stray.j2", "{{ listen_ports }} {{ listen_sort }} {{ listen_sort is defined }}");
    project.write("README.md", "Set `listen_ports` for more than one.");
    assert_eq!(project.alarms(""), [""; 0]);
}

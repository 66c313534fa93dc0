//! What `check` finds to start from.

use super::{HOSTS, faulty_role};
use crate::project::Project;

const PLAY: &str = "- hosts: web\n  roles: [app]\n";

fn project(files: &str, role: &str) -> Project {
    Project::new(&format!("{files}{}", faulty_role(role)))
}

#[test]
fn a_hosts_file_beside_the_playbook_is_its_inventory() {
    let project = project(&format!("{HOSTS}-- site.yml.sample --\n{PLAY}"), "roles/app");
    assert_eq!(project.alarms(""), ["error late: -i hosts site.yml.sample"]);
    assert_eq!(project.run("check").status, 1);
}

#[test]
fn each_project_runs_in_the_folder_of_its_configuration() {
    let project = Project::new("");
    for name in ["one", "two"] {
        project.unpack(&format!(
            "-- {name}/ansible.cfg --\n[defaults]\ninventory = machines\nroles_path = lib\n\
             -- {name}/machines --\n[web]\nweb1\n-- {name}/playbooks/up/main.yml --\n{PLAY}{}",
            faulty_role(&format!("{name}/lib/app"))
        ));
    }
    assert_eq!(
        project.alarms(""),
        ["error late: --workdir one playbooks/up/main.yml", "error late: --workdir two playbooks/up/main.yml"]
    );
}

#[test]
fn roles_are_found_when_the_configured_path_is_not_there() {
    let files = format!("{HOSTS}-- ansible.cfg --\n[defaults]\nroles_path = /opt/none\n-- playbooks/up.yml --\n{PLAY}");
    assert_eq!(
        project(&files, "roles/app").alarms(""),
        ["error late: --setenv ANSIBLE_ROLES_PATH=roles -i hosts playbooks/up.yml"]
    );
}

#[test]
fn a_sample_without_hosts_gets_several_stand_ins_and_keeps_its_variables() {
    let project = Project::new(
        "-- inventory/sample/hosts.ini --\n[web]\n[app:children]\nweb\n\
         -- inventory/sample/group_vars/app.yml --\nports: {http: 80}\n\
         -- site.yml --\n- hosts: app\n  tasks:\n  - debug: {msg: '{{ groups.web[1] }} {{ ports.htp }}'}\n",
    );
    assert_eq!(project.alarms(""), ["error htp: -i inventory/sample/hosts.ini --stand-ins site.yml"]);
}

#[test]
fn what_only_a_stand_in_lacks_is_no_fault() {
    let project = Project::new(
        "-- site.yml --\n\
         - hosts: localhost\n  tasks:\n  - debug: {msg: '{{ api_token }}'}\n\
         - hosts: db\n  tasks:\n  - set_fact: {primary: 1}\n\
         - hosts: web\n  vars: {weights: {a: 1}}\n  tasks:\n\
         \x20 - debug: {msg: '{{ weights[inventory_hostname] }}'}\n\
         \x20 - debug: {msg: '{{ hostvars[groups.db[0]].address }}'}\n\
         \x20 - debug: {msg: '{{ primary }}'}\n",
    );
    assert_eq!(project.alarms(""), [""; 0]);
    assert_eq!(project.run("check").status, 0);
}

#[test]
fn a_group_that_the_inventory_lacks_is_covered_too() {
    let files = format!("{HOSTS}-- site.yml --\n- hosts: web\n  tasks: [ping: ]\n- hosts: cache\n  roles: [app]\n");
    assert_eq!(project(&files, "roles/app").alarms(""), ["error late: -i hosts --stand-ins=cache site.yml"]);
}

#[test]
fn a_role_that_no_playbook_applies_runs_by_itself() {
    let project = Project::new(&format!(
        "{HOSTS}-- site.yml --\n- hosts: web\n  tasks: [ping: ]\n\
         -- roles/spare/tasks/main.yml --\n- command: id\n  register: out\n- debug: {{msg: '{{{{ out.stdot }}}} {{{{ given }}}}'}}\n"
    ));
    assert_eq!(project.alarms(""), ["error stdot: --stand-ins roles/spare"]);
}

#[test]
fn configured_runs_come_first_and_the_rest_is_still_covered() {
    let project = project(
        &format!(
            "{HOSTS}-- playproof.yml --\nruns: {{main: -i hosts site.yml}}\n-- other.yml --\n{PLAY}\
             -- site.yml --\n- hosts: web\n  tasks:\n  - debug: {{msg: '{{{{ absent }}}}'}}\n"
        ),
        "roles/app",
    );
    assert_eq!(project.alarms(""), ["error absent: --run main", "error late: -i hosts other.yml"]);
    assert_eq!(project.alarms("-i hosts other.yml"), ["error late: -i hosts other.yml"]);
}

#[test]
fn a_molecule_scenario_is_a_run() {
    let project = Project::new(
        "-- roles/app/tasks/main.yml --\n- debug: {msg: '{{ molecule_file }} {{ limits.soft }} {{ own.key }} {{ limits.hard }}'}\n\
         -- roles/app/molecule/default/converge.yml --\n- hosts: web\n  roles: [app]\n\
         -- roles/app/molecule/default/molecule.yml --\n\
         platforms:\n- {name: '${IMAGE:-debian}', groups: [web]}\n\
         provisioner:\n  inventory:\n    group_vars: {web: {limits: {soft: 1}}}\n    host_vars: {debian: {own: {key: 1}}}\n",
    );
    let scenario = "roles/app/molecule/default";
    assert_eq!(project.alarms(""), [format!("error hard: --molecule {scenario}")]);
    let report = project.run(&format!("analyze --format json --molecule {scenario}")).json();
    assert_eq!(report["findings"][0]["hosts"][0], "debian");
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
}

#[test]
fn a_scenario_knows_the_folders_that_molecule_puts_in_the_environment() {
    let project = Project::new(&format!(
        "{}-- roles/app/molecule/default/molecule.yml --\nplatforms: [name: one]\n\
         -- roles/app/molecule/default/converge.yml --\n- hosts: all\n  tasks:\n  \
         - include_role: {{name: \"{{{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') | basename }}}}\"}}\n",
        faulty_role("roles/app")
    ));
    let finished = project.run("analyze --format json --molecule roles/app/molecule/default");
    assert_eq!(finished.findings(), ["error undefined-variable late"]);
    assert_eq!(finished.json()["not_checked"], serde_json::json!([]));

    let scenario = "roles/app/molecule/default";
    let vars = "{all: {files: ['${MOLECULE_SCENARIO_DIRECTORY}/${OTHER:-app}.j2']}}";
    project.write(
        &format!("{scenario}/molecule.yml"),
        &format!("platforms: [name: one]\nprovisioner: {{inventory: {{group_vars: {vars}}}}}"),
    );
    project.write(&format!("{scenario}/app.j2"), "{{ unset }}");
    project.write("roles/app/tasks/main.yml", "- template: {src: '{{ files[0] }}', dest: /etc/app}");
    assert_eq!(
        project.run(&format!("analyze --format json --molecule {scenario}")).findings(),
        ["error undefined-variable unset"]
    );
}

#[test]
fn a_computed_role_of_a_scenario_is_not_sought_in_the_checkouts_beside_it() {
    let project = Project::new(
        "-- app/tasks/main.yml --\n- debug: {msg: '{{ port }}'}\n\
         -- other/tasks/main.yml --\n- set_fact: {port: 1}\n\
         -- app/molecule/default/molecule.yml --\nplatforms: [name: one]\n\
         -- app/molecule/default/converge.yml --\n- hosts: all\n  tasks:\n  \
         - include_role: {name: \"{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') | basename }}\"}\n",
    );
    let shown = project.run("-C app analyze --molecule molecule/default").stdout;
    assert!(shown.contains("`port` is undefined") && !shown.contains("other/"), "{shown}");
}

#[test]
fn a_broken_playbook_is_an_error_and_an_empty_folder_is_refused() {
    let broken = Project::new("-- site.yml --\n- hosts: all\n  tasks: [\n").run("check --format json");
    assert_eq!((broken.status, broken.findings()), (1, vec!["error invalid-file".to_owned()]));
    assert_eq!(Project::new("-- README.md --\n").run("check").status, 2);
}

#[test]
fn a_given_playbook_without_an_inventory_has_inputs_on_localhost_too() {
    let project = Project::new("-- site.yml --\n- hosts: localhost\n  tasks:\n  - debug: {msg: '{{ api_token }}'}\n");
    assert_eq!(project.alarms("site.yml"), [""; 0]);
    assert_eq!(project.run("check absent.yml").status, 2);
}

#[test]
fn init_writes_the_runs_that_reach_something_with_their_inputs() {
    let project = Project::new(
        "-- ops/ansible.cfg --\n-- ops/hosts.example --\n[web]\nweb1\n-- ops/idle.yml --\n- hosts: web\n\
         -- ops/playbooks/up/main.yml --\n- hosts: web\n  tasks:\n  - debug: {msg: '{{ api_token }}'}\n",
    );
    assert_eq!(project.run("init").status, 0);
    let runs = "runs:\n  up:\n    args: -i hosts.example playbooks/up/main.yml\n    dir: ops\n    supplied:\n    - api_token\n\n";
    assert!(project.read("playproof.yml").contains(runs), "{}", project.read("playproof.yml"));
    assert_eq!(project.run("analyze").status, 0);
}

#[test]
fn a_sample_with_one_host_in_a_group_gets_more() {
    let project = Project::new(
        "-- hosts.example --\n[web]\nweb1\n-- site.yml --\n- hosts: web\n  tasks:\n\
         \x20 - debug: {msg: '{{ late }}'}\n    when: inventory_hostname != groups.web[0]\n  - set_fact: {late: 1}\n",
    );
    assert_eq!(project.alarms(""), ["error late: -i hosts.example --stand-ins=web site.yml"]);
}

#[test]
fn a_file_of_a_submodule_that_is_not_checked_out_is_not_missing() {
    let project = Project::new("-- site.yml --\n- hosts: all\n  tasks:\n  - include_tasks: vendor/kit/up.yml\n");
    assert_eq!(project.alarms(""), ["error missing-file: --stand-ins site.yml"]);
    std::fs::create_dir_all(project.path("vendor/kit")).unwrap();
    assert_eq!(project.alarms(""), [""; 0]);
}

#[test]
fn a_group_that_the_run_fills_gets_no_stand_ins() {
    let project = Project::new(
        "-- site.yml --\n- hosts: localhost\n  tasks:\n  - add_host: {name: new, groups: fresh, user: me}\n\
         - hosts: fresh\n  tasks:\n  - debug: {msg: '{{ user }}'}\n",
    );
    assert_eq!(project.alarms(""), [""; 0]);
    assert_eq!(project.check("")["summary"]["reads"]["proven"], 1);
}

#[test]
fn site_is_a_start_though_another_playbook_imports_it() {
    let files = "-- site.yml --\n- hosts: all\n  tasks:\n  - {debug: {msg: '{{ late }}'}, when: not migrating | default(false)}\n  \
                 - set_fact: {late: 1}\n-- migrate.yml --\n- {hosts: all, tasks: [set_fact: {migrating: true}]}\n\
                 - import_playbook: site.yml\n";
    assert_eq!(Project::new(&format!("{HOSTS}{files}")).alarms(""), ["error late: -i hosts site.yml"]);
}

#[test]
fn a_group_that_a_template_may_name_gets_no_stand_ins() {
    let files = "-- site.yml --\n- hosts: web\n  tasks:\n  - group_by: {key: 'tls_{{ tls | default(false) }}'}\n  \
                 - set_fact: {port: 1}\n- hosts: tls_True\n  tasks:\n  - debug: {msg: '{{ port }}'}\n";
    assert_eq!(Project::new(&format!("{HOSTS}{files}")).alarms(""), [""; 0]);
}

#[test]
fn what_follows_a_refusal_of_a_samples_groups_is_no_fault() {
    let files = "-- hosts.example --\n[db]\ndb1\n-- shrink.yml --\n- hosts: db[0]\n  tasks:\n  \
                 - {fail: {msg: the only one}, when: groups.db | length == 1}\n  \
                 - {set_fact: {other: '{{ item }}'}, loop: '{{ groups.db[1:] }}'}\n  - debug: {msg: '{{ other }}'}\n";
    assert_eq!(Project::new(files).alarms(""), [""; 0]);
}

#[test]
fn a_stand_in_has_a_valid_host_name() {
    let files = "-- site.yml --\n- hosts: Web_nodes\n  vars: {strict: true, backups: false}\n  tasks:\n  \
                 - {assert: {that: \"inventory_hostname is match('[a-z0-9-]+$')\"}, when: strict}\n  \
                 - {debug: {msg: '{{ late }}'}, when: backups}\n  - set_fact: {late: 1}\n";
    assert_eq!(Project::new(files).alarms(""), [r#"error late: --stand-ins site.yml -e {"backups":true}"#]);
}

#[test]
fn a_declared_group_gets_stand_ins_though_group_by_adds_to_it() {
    let files = "-- hosts.example --\n[new]\n[other]\n-- site.yml --\n- {hosts: old, tasks: [group_by: {key: new}]}\n\
                 - {hosts: other, tasks: [ping: ]}\n- hosts: new\n  tasks: [debug: {msg: '{{ late }}'}, set_fact: {late: 1}]\n";
    assert_eq!(Project::new(files).alarms(""), ["error late: -i hosts.example --stand-ins site.yml"]);
}

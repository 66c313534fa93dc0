//! What `check` finds behind switches, limits, tags and `--check`, and what it leaves unsaid.

use super::HOSTS;
use crate::project::Project;

/// A role with these defaults and tasks, applied to every host.
fn role(defaults: &str, tasks: &str) -> Project {
    Project::new(&format!(
        "{HOSTS}-- site.yml --\n- hosts: all\n  roles: [app]\n\
         -- roles/app/defaults/main.yml --\n{defaults}\n-- roles/app/tasks/main.yml --\n{tasks}"
    ))
}

#[test]
fn a_flag_is_turned() {
    let tasks = "- debug: {msg: '{{ port }}'}\n  when: monitor\n- set_fact: {port: 1}\n";
    assert_eq!(
        role("monitor: false\nother: false", tasks).alarms(""),
        [r#"error port: -i hosts site.yml -e {"monitor":true}"#]
    );
}

#[test]
fn a_choice_among_literals_is_turned() {
    let tasks = "- debug: {msg: '{{ port }}'}\n  when: engine == 'redis'\n- set_fact: {port: 1}\n";
    assert_eq!(role("engine: none", tasks).alarms(""), ["error port: -i hosts site.yml -e engine=redis"]);
}

#[test]
fn what_a_feature_needs_is_an_input_unless_it_is_misspelt() {
    let tasks = "- debug: {msg: '{{ cloud_password }} {{ cloud_regon }}'}\n  when: cloud\n";
    assert_eq!(
        role("cloud: false\ncloud_region: a", tasks).alarms(""),
        [r#"error cloud_regon: -i hosts site.yml -e {"cloud":true}"#]
    );
}

#[test]
fn a_combination_that_an_assertion_rules_out_is_no_fault() {
    let tasks = "- assert: {that: not monitor or database}\n- set_fact: {port: 1}\n  when: database\n\
                 - debug: {msg: '{{ port }}'}\n  when: monitor\n";
    assert_eq!(role("monitor: false\ndatabase: false", tasks).alarms(""), [""; 0]);
}

#[test]
fn check_mode_is_tried_and_each_cause_is_one_warning() {
    let tasks = "- uri: {url: 'http://localhost'}\n  register: page\n\
                 - debug: {msg: '{{ page.status }}'}\n- debug: {msg: '{{ page.url }}'}\n";
    assert_eq!(role("", tasks).alarms(""), ["warning status: -i hosts site.yml --check"]);
}

#[test]
fn limits_are_tried() {
    let tasks = "- set_fact: {token: a}\n- debug: {msg: '{{ hostvars.db1.token }}'}\n";
    assert_eq!(role("", tasks).alarms(""), ["warning token: -i hosts site.yml --limit web2"]);
}

#[test]
fn tags_are_tried() {
    let tasks = "- set_fact: {token: a}\n- debug: {msg: '{{ token }}'}\n  tags: join\n";
    assert_eq!(role("", tasks).alarms(""), ["warning token: -i hosts site.yml --tags join"]);
}

#[test]
fn a_witness_repeats_no_secret_of_the_command_line() {
    let tasks = "- debug: {msg: '{{ password }} {{ port }}'}\n  when: engine == 'redis'\n- set_fact: {port: 1}\n";
    let (project, arguments) = (role("engine: none", tasks), "-i hosts site.yml -e password=hunter2 -e engine=redis");
    assert_eq!(project.alarms(arguments), ["error port: -i hosts site.yml -e engine=redis --supplied password"]);
    assert!(!project.run(&format!("check {arguments}")).stdout.contains("hunter2"));
}

#[test]
fn suppressions_and_the_baseline_apply() {
    let tasks = "- debug: {msg: '{{ port }}'}\n  when: monitor\n\
                 - debug: {msg: '{{ host }}'} # playproof: ignore[undefined-variable] known\n  when: monitor\n\
                 - set_fact: {port: 1, host: a}\n";
    let project = role("monitor: false\nlisten_address: a", tasks);
    project.write("roles/app/templates/old.j2", "{{ listen_adress }}");
    assert_eq!(project.alarms("").len(), 2);
    assert_eq!(project.run("check --write-baseline").status, 0);
    let summary = &project.check("")["summary"];
    // The third is the note that nothing reads `listen_address`.
    assert_eq!([&summary["errors"], &summary["warnings"], &summary["baselined"], &summary["suppressed"]], [0, 0, 3, 1]);
}

#[test]
fn a_project_that_is_not_written_for_a_flag_gets_one_warning_for_it() {
    let task = |n| format!("- uri: {{url: u}}\n  register: page{n}\n- debug: {{msg: '{{{{ page{n}.status }}}}'}}\n");
    let project = role("", &String::from_iter((0..4).map(task)));
    assert_eq!(project.alarms("").len(), 1);
    assert_eq!(project.check("")["summary"]["notes"], 3);
    assert_eq!(project.alarms("-i hosts site.yml").len(), 4);
}

#[test]
fn inputs_are_listed_under_their_switch() {
    let project =
        role("cloud: false", "- debug: {msg: '{{ always }}'}\n- debug: {msg: '{{ secret }}'}\n  when: cloud\n");
    let listed = project.run("inputs site.yml").stdout;
    assert!(listed.ends_with("With cloud=true:\n  secret  roles/app/tasks/main.yml:2:20\n"), "{listed}");
    let features = &project.run("inputs site.yml --format json").json()["targets"][0]["features"];
    assert_eq!(
        (&features[0]["settings"][0], &features[0]["inputs"][0]["name"]),
        (&"cloud=true".into(), &"secret".into())
    );
}

#[test]
fn two_switches_are_turned_together_and_no_third() {
    let tasks =
        "- set_fact: {port: 1}\n  when: database\n- debug: {msg: '{{ port }} {{ verbose }}'}\n  when: monitor\n";
    assert_eq!(
        role("monitor: false\ndatabase: true\nverbose: false", tasks).alarms(""),
        [r#"error port: -i hosts site.yml -e {"database":false,"monitor":true}"#]
    );
}

#[test]
fn an_optional_variable_is_given_and_left_out() {
    let tasks = "- debug: {msg: '{{ port }}'}\n  when: proxy is defined\n\
                 - debug: {msg: '{{ host }}'}\n  when: proxy is not defined\n- set_fact: {port: 1, host: a}\n";
    assert_eq!(
        role("", tasks).alarms(""),
        ["error host: -i hosts site.yml", "error port: -i hosts site.yml --supplied proxy"]
    );
}

#[test]
fn a_choice_among_file_names_is_turned() {
    let project = role("engine: a", "- include_tasks: 'setup-{{ engine }}.yml'\n- debug: {msg: '{{ port }}'}\n");
    project.write("roles/app/tasks/setup-a.yml", "- set_fact: {port: 1}\n");
    project.write("roles/app/tasks/setup-b.yml", "- ping:\n");
    assert_eq!(project.alarms(""), ["error port: -i hosts site.yml -e engine=b"]);
}

#[test]
fn a_witness_meets_what_the_assertions_demand() {
    let tasks = "- assert: {that: token is defined}\n  when: cloud\n- debug: {msg: '{{ port }}'}\n  when: cloud\n- set_fact: {port: 1}\n";
    assert_eq!(
        role("cloud: false", tasks).alarms(""),
        [r#"error port: -i hosts site.yml -e {"cloud":true} --supplied token"#]
    );
}

#[test]
fn a_switch_and_a_limit_are_tried_together() {
    let tasks = "- set_fact: {token: a}\n- debug: {msg: '{{ hostvars.db1.token }}'}\n  when: join\n";
    assert_eq!(
        role("join: false", tasks).alarms(""),
        [r#"warning token: -i hosts site.yml -e {"join":true} --limit web2"#]
    );
}

#[test]
fn supplied_takes_globs_optional_names_and_choices() {
    let tasks = "- debug: {msg: '{{ vault_key }} {{ awx_job_id }} {{ tower_user_name }}'}\n- debug: {msg: '{{ proxy }}'}\n\
                 - debug: {msg: '{{ ports[stage] }}'}\n";
    let project = role("ports: {test: 1}", tasks);
    let with = |stages: &str| {
        let supplied =
            format!("supplied: ['vault_*', {{name: proxy, optional: true}}, {{name: stage, choices: {stages}}}]");
        project.write("playproof.yml", &supplied);
        project.findings("-i hosts site.yml")
    };
    assert_eq!(with("[test]"), ["warning undefined-variable proxy"]);
    assert_eq!(with("[test, live]"), ["warning undefined-variable proxy", "warning undefined-key live"]);
    assert_eq!(with("[[test]]"), ["error invalid-file"]);
}

#[test]
fn a_sample_warns_once_for_a_cause_under_several_settings() {
    let tasks = "- command: id\n  register: probe\n- set_fact: {port: 1}\n  when: probe.stdout == 'a'\n\
                 - debug: {msg: '{{ port }}'}\n  when: one\n- debug: {msg: '{{ port }}'}\n  when: two\n";
    let project = role("one: false\ntwo: false", tasks);
    assert_eq!(project.alarms("").len(), 2);
    std::fs::rename(project.path("hosts"), project.path("hosts.example")).unwrap();
    assert_eq!(project.alarms("").len(), 1);
}

#[test]
fn false_in_place_of_a_list_is_not_turned_to_true() {
    let tasks = "- debug: {msg: '{% if rules %}{% for rule in rules %}{{ rule.name }}{{ late }}{% endfor %}{% endif %}'}\n\
                 - set_fact: {late: 1}\n";
    assert_eq!(role("rules: false", tasks).alarms(""), ["warning late: -i hosts site.yml --supplied rules"]);
}

#[test]
fn a_placeholder_that_a_sample_leaves_is_an_input() {
    let files = "-- site.yml --\n- hosts: web\n  roles: [app]\n-- roles/app/defaults/main.yml --\naddress: x.x.x.x\n\
                 -- roles/app/tasks/main.yml --\n- {set_fact: {address: '{{ address }}'}}\n\
                 - {set_fact: {bind: 1}, when: address != 'x.x.x.x'}\n\
                 - debug: {msg: '{{ bind }}'}\n";
    assert_eq!(Project::new(files).alarms(""), [""; 0]);
    assert_eq!(Project::new(&format!("{HOSTS}{files}")).alarms(""), ["error bind: -i hosts site.yml"]);
}

#[test]
fn an_input_that_is_handed_on_stays_one() {
    let files = "-- site.yml --\n- hosts: localhost\n  tasks:\n  - add_host: {name: new, user: '{{ user }}'}\n";
    assert_eq!(Project::new(files).alarms(""), [""; 0]);
}

#[test]
fn a_result_that_is_lost_for_want_of_an_input_is_no_fault() {
    let files = "-- site.yml --\n- hosts: web\n  tasks:\n  - block:\n    - {command: 'login {{ password }}', register: it}\n    \
                 rescue:\n    - debug: {msg: failed}\n  - debug: {msg: '{{ it.stdout }}'}\n";
    assert_eq!(Project::new(files).alarms(""), [""; 0]);
}

#[test]
fn a_file_of_variables_that_is_not_loaded_is_one_error() {
    let files = "-- site.yml --\n- hosts: web\n  vars: {audit: true}\n  tasks:\n  - {include_vars: audit.yml, when: audit}\n  \
                 - debug: {msg: '{{ tool }}'}\n  - debug: {msg: '{{ folder }}'}\n-- vars/audit.yml --\ntool: a\nfolder: b\n";
    assert_eq!(Project::new(files).alarms(""), [r#"error tool: --stand-ins site.yml -e {"audit":false}"#]);
}

#[test]
fn a_cause_under_a_tag_has_all_that_its_line_lacks() {
    let files = "-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks:\n  - setup:\n  \
                 - {debug: {msg: '{{ ansible_system }} {{ ansible_machine }}'}, tags: show}\n  \
                 - {debug: {msg: '{{ ansible_kernel }}'}, tags: show}\n";
    assert_eq!(
        Project::new(&format!("{HOSTS}{files}")).alarms(""),
        ["ansible_system", "ansible_machine"].map(|name| format!("warning {name}: -i hosts site.yml --tags show"))
    );
}

#[test]
fn a_misspelling_in_the_term_of_a_lookup_is_found() {
    let tasks = "- debug:\n    msg: \"{{ lookup('url', 'https://{{ repositry }}/latest') }}\"\n  when: false\n";
    assert_eq!(role("repository: a", tasks).alarms(""), ["warning repositry: no run"]);
}

#[test]
fn a_flag_that_another_playbook_sets_for_itself_is_not_the_users() {
    let tasks =
        "- set_fact: {engine: docker}\n  when: not migrating | default(false)\n- debug: {msg: '{{ engine }}'}\n";
    let project = role("", tasks);
    let turned = [r#"error engine: -i hosts site.yml -e {"migrating":true}"#];
    assert_eq!(project.alarms(""), turned);
    project.write(
        "migrate.yml",
        "- hosts: all\n  pre_tasks:\n  - set_fact: {migrating: true, engine: podman}\n  roles: [app]\n",
    );
    assert_eq!(project.alarms(""), [""; 0]);
    project.write("roles/app/defaults/main.yml", "migrating: false\n");
    assert_eq!(project.alarms(""), turned);
}

#[test]
fn a_file_that_a_play_always_includes_holds_switches_and_blanks() {
    let project = Project::new(
        "-- site.yml --\n- hosts: all\n  tasks:\n  - include_vars: settings.yml\n\
         \x20 - {debug: {msg: '{{ port }}'}, when: monitor}\n  - set_fact: {port: 1}\n\
         \x20 - {ping: {}, when: \"release is version('2', '>')\"}\n\
         -- settings.yml --\nmonitor: false\nrelease: ''\n",
    );
    assert_eq!(project.alarms(""), [r#"error port: --stand-ins site.yml -e {"monitor":true}"#]);
}

#[test]
fn a_list_is_not_turned_to_what_its_items_are_compared_with() {
    let tasks = "- debug: {msg: '{{ port }}'}\n  loop: '{{ services }}'\n  when: item == 'db'\n- set_fact: {port: 1}\n";
    assert_eq!(role("services: []", tasks).alarms(""), ["error port: -i hosts site.yml --supplied services"]);
}

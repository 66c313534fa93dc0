//! What is reported beyond the one failure that a recorded run of Ansible can show.

use playproof_analyzer::report::{Severity, Verdict};

use crate::project::Project;

fn play(tasks: &str, files: &str) -> Project {
    Project::new(&format!("-- site.yml --\n- hosts: all\n  tasks:\n{tasks}{files}"))
}

fn findings(project: &Project, version: &str) -> Vec<(Severity, String)> {
    let outcome = project.analyze(&format!("-i one, site.yml --ansible-version {version}"));
    let findings = outcome.findings.into_iter().map(|reported| reported.finding);
    findings.map(|finding| (finding.severity, finding.variable.unwrap_or_default())).collect()
}

#[test]
fn one_cause_gives_one_error_and_an_independent_fault_its_own() {
    let project = play("  - debug: msg={{ port }}\n  - debug: msg={{ port }}\n  - debug: msg={{ zone }}\n", "");
    let expected = [(Severity::Error, "port"), (Severity::Note, "port"), (Severity::Error, "zone")];
    assert_eq!(findings(&project, "2.21"), expected.map(|(severity, name)| (severity, name.to_owned())));
}

#[test]
fn no_read_is_proven_for_being_behind_another_failure_in_its_dict() {
    let vars = "-- group_vars/all.yml --\ndb:\n  a: '{{ user }}'\n  b: '{{ user }}'\n  c: '{{ password }}'\n";
    let project = play("  - debug: msg={{ db.a }}\n", vars);
    let expected = [(Severity::Error, "user"), (Severity::Note, "user"), (Severity::Error, "password")];
    assert_eq!(findings(&project, "2.16"), expected.map(|(severity, name)| (severity, name.to_owned())));
    let reads = project.analyze("-i one, site.yml --ansible-version 2.16").reads;
    assert_eq!(reads.iter().map(|read| read.verdict).collect::<Vec<_>>(), [Verdict::Fails; 4]);
}

#[test]
fn a_failure_that_the_playbook_does_not_show_is_explained() {
    let told = |tasks: &str, files: &str| {
        let outcome = play(tasks, files).analyze("-i one, site.yml --ansible-version 2.21");
        format!("{:?}", outcome.findings[0].finding)
    };
    let vars = "-- group_vars/all.yml --\npeer: '{{ hostvars.one.inventory_hostname }}'\nurl: '{{ port }}'\n";
    assert!(told("  - debug: msg={{ hostvars.one.peer }}\n", vars).contains("cannot use `hostvars` itself"));
    assert!(told("  - {debug: {msg: '{{ tags }}'}, vars: {tags: 1}}\n", "").contains("Ansible drops this name"));
    let role = format!("{vars}-- roles/r/meta/main.yml --\nargument_specs: {{main: {{options: {{url: {{}}}}}}}}\n");
    assert!(told("  - include_role: {name: r}\n", &role).contains("needed for `url`"));
}

#[test]
fn uri_succeeds_only_with_a_status_that_it_accepts() {
    let warns = |keywords: &str| {
        let tasks = format!(
            "  - {{register: page, {keywords}}}\n  - {{set_fact: {{up: 1}}, when: page.status < 300}}\n  - debug: msg={{{{ up }}}}\n"
        );
        findings(&play(&tasks, ""), "2.16") == [(Severity::Warning, "up".to_owned())]
    };
    assert!(!warns("uri: {url: a}") && !warns("uri: {url: a, status_code: '200,201'}"));
    assert!(warns("uri: {url: a, status_code: [200, 404]}") && warns("uri: {url: a}, ignore_errors: true"));
}

#[test]
fn a_platform_counts_only_once_the_project_names_it() {
    let tasks = "  - {set_fact: {unit: a}, when: ansible_os_family == 'Debian'}\n  - debug: msg={{ unit }}\n";
    assert_eq!(findings(&play(tasks, ""), "2.16"), []);
    let with_suse = format!("{tasks}  - {{debug: {{}}, when: ansible_os_family == 'Suse'}}\n");
    assert_eq!(findings(&play(&with_suse, ""), "2.16"), [(Severity::Warning, "unit".to_owned())]);
}

#[test]
fn the_package_manager_follows_from_the_family() {
    let tasks = "  - {set_fact: {key: a}, when: ansible_os_family == 'Debian'}\n  \
        - {debug: {msg: '{{ key }}'}, when: ansible_pkg_mgr == 'apt'}\n  \
        - {debug: {}, when: ansible_os_family == 'RedHat'}\n";
    assert_eq!(findings(&play(tasks, ""), "2.16"), []);
}

#[test]
fn a_file_for_one_version_of_a_distribution_is_a_candidate() {
    let tasks = "  - include_vars: '{{ item }}'\n    with_first_found:\n    \
        - '{{ ansible_distribution | lower }}-{{ ansible_distribution_major_version }}.yml'\n    - default.yml\n  \
        - debug: msg={{ package }}\n";
    let files = |versioned| format!("-- vars/default.yml --\npackage: a\n-- vars/centos-7.yml --\n{versioned}: b\n");
    assert_eq!(findings(&play(tasks, &files("package")), "2.16"), []);
    assert_eq!(findings(&play(tasks, &files("other")), "2.16"), [(Severity::Warning, "package".to_owned())]);
}

#[test]
fn a_filter_plugin_that_imports_its_table_may_supply_any_name() {
    let plugin =
        |table| format!("-- filter_plugins/own.py --\nclass FilterModule:\n  def filters(self):\n    return {table}\n");
    let tasks = "  - debug: msg={{ 1 | enabled }}\n";
    assert_eq!(findings(&play(tasks, &plugin("library.all_filters()")), "2.16"), []);
    assert_eq!(findings(&play(tasks, &plugin("{'other': other}")), "2.16"), [(Severity::Error, "enabled".to_owned())]);
}

#[test]
fn a_failing_when_hides_no_mistake_behind_it() {
    let (error, warning, note) = (Severity::Error, Severity::Warning, Severity::Note);
    for (task, second) in [
        ("{debug: {msg: '{{ group_nmaes }}'}, when: use_it}", (warning, "group_nmaes")),
        ("{debug: {}, when: [use_it, group_nmaes == 1]}", (warning, "group_nmaes")),
        ("{include_tasks: more.yml, when: use_it}", (warning, "inventory_hostnmae")),
        ("{debug: {msg: '{{ use_it }}'}, when: use_it}", (note, "use_it")),
    ] {
        let project = play(&format!("  - {task}\n"), "-- more.yml --\n- debug: msg={{ inventory_hostnmae }}\n");
        let expected = [(error, "use_it"), second].map(|(severity, name)| (severity, name.to_owned()));
        let mut found = findings(&project, "2.21");
        found.sort_by_key(|(severity, _)| std::cmp::Reverse(*severity));
        assert_eq!(found, expected, "{task}");
    }
    // It may be an input of what the `when` is there to turn off.
    let input = play("  - {debug: {msg: '{{ zone }}'}, when: use_it}\n", "");
    assert_eq!(findings(&input, "2.21"), [(error, "use_it".to_owned())]);
}

#[test]
fn a_misspelt_name_is_reported_inside_what_an_own_filter_is_given() {
    let task = "  - debug: msg={{ services | acme.tools.enabled }}\n";
    let vars = "-- group_vars/all.yml --\nhealthcheck: 1\nservices: {a: '{{ healthhcheck }}', b: '{{ zone }}'}\n";
    assert_eq!(findings(&play(task, vars), "2.21"), [(Severity::Warning, "healthhcheck".to_owned())]);
}

#[test]
fn the_results_of_a_long_loop_keep_what_their_items_have_in_common() {
    let users = String::from_iter((0..3_000).map(|at| format!("- {{name: u{at}, home: {{path: /u{at}}}}}\n")));
    let vars = format!("-- group_vars/all.yml --\nusers:\n{users}- {{name: last}}\n");
    let verdict = |read: &str| {
        let made = "  - {user: {name: '{{ item.name }}'}, loop: '{{ users }}', register: made}\n";
        let tasks = format!("{made}  - {{debug: {{msg: '{{{{ {read} }}}}'}}, loop: '{{{{ made.results }}}}'}}\n");
        let reads = play(&tasks, &vars).analyze("-i one, site.yml").reads;
        reads[reads.len() - 2].verdict
    };
    let verdicts = ["item.item.name", "item.changed", "item.item.nmae", "item.item.home.path"].map(verdict);
    assert_eq!(verdicts, [Verdict::Proven, Verdict::Proven, Verdict::Fails, Verdict::Unknown]);
}

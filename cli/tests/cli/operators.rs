//! Will the run stop, is a warning worth reading, and does its help work?

use serde_json::{Value, json};

use crate::project::Project;

const PROBE: &str = "{command: probe, register: probe}";

fn play(tasks: &[&str]) -> Project {
    Project::new(&format!("-- site.yml --\n- hosts: all\n  tasks:\n    - {}", tasks.join("\n    - ")))
}

fn findings(project: &Project) -> Value {
    project.run("analyze -i web1, site.yml --format json").json()["findings"].take()
}

fn severities(project: &Project) -> String {
    let findings = findings(project);
    Vec::from_iter(findings.as_array().unwrap().iter().map(|it| it["severity"].as_str().unwrap())).join(" ")
}

#[test]
fn certain_failures_come_first_and_can_be_gated_on_alone() {
    let rare = "{debug: {msg: '{{ rare }}'}, when: [probe.stdout == 'a', ansible_os_family == 'Debian']}";
    let project = play(&[PROBE, rare, "debug: msg={{ always }}"]);
    let shown = project.run("analyze -i web1, site.yml").stdout;
    assert!(shown.starts_with("error[undefined-variable]: `always`"), "{shown}");
    assert!(shown.contains("only if: `probe.stdout == 'a'` is true\n    and: on Debian-family hosts\n"), "{shown}");
    assert!(shown.contains("\n2 errors (1 certain, 1 only if). "), "{shown}");
    assert_eq!(json!([findings(&project)[0]["certain"], findings(&project)[1]["certain"]]), json!([false, true]));
    let status = |project: &Project| project.run("analyze -i web1, site.yml --fail-on certain").status;
    assert_eq!([status(&project), status(&play(&[PROBE, rare]))], [1, 0]);
}

#[test]
fn a_state_is_worth_a_warning_once_the_project_tests_for_it() {
    let arch = |name: &str| format!("{{set_fact: {{x: 1}}, when: ansible_architecture == '{name}'}}");
    let (intel, arm) = (arch("x86_64"), arch("aarch64"));
    let each_line = "{set_fact: {x: 1}, loop: '{{ probe.stdout_lines }}'}";
    let stat = "{stat: {path: /opt/app}, register: app}";
    for (setup, read, test) in [
        ([&*intel, &*arm], "x", "ansible_architecture == 'armv7l'"),
        ([PROBE, each_line], "x", "probe.stdout == ''"),
        (["package: name=app", stat], "app.stat.mode", "not app.stat.exists"),
    ] {
        let (read, test) = (format!("debug: msg={{{{ {read} }}}}"), format!("{{ping: {{}}, when: {test:?}}}"));
        assert_eq!(severities(&play(&[setup[0], setup[1], &read])), "note", "{setup:?}");
        assert_eq!(severities(&play(&[setup[0], setup[1], &test, &read])), "warning", "{setup:?}");
    }
    let in_a_branch = "{debug: {msg: '{{ typo }}'}, when: ansible_os_family != 'Debian'}";
    assert_eq!(severities(&play(&[in_a_branch])), "error");
}

#[test]
fn an_empty_output_is_a_note_also_where_only_the_missing_list_lets_the_task_run() {
    let each_line = "{set_fact: {x: [a]}, loop: '{{ probe.stdout_lines }}'}";
    let switched_off = "{ping: {}, loop: '{{ x }}', when: [item != 'b', false]}";
    assert_eq!(severities(&play(&[PROBE, each_line, switched_off])), "note");
    assert_eq!(severities(&play(&[switched_off])), "error");
}

#[test]
fn platforms_are_judged_for_each_role_unless_they_are_declared() {
    let project = Project::new(
        "
-- site.yml --
- hosts: all
  roles: [app, other]
-- roles/app/tasks/main.yml --
- name: Not for Alpine or RedHat
  set_fact: {unit: app}
  when: ansible_os_family == 'Debian'
- debug: msg={{ unit }}
-- roles/other/tasks/main.yml --
- {ping: {}, when: ansible_os_family == 'RedHat'}
",
    );
    assert_eq!(severities(&project), "note");
    project.write("roles/app/meta/main.yml", "galaxy_info: {platforms: [{name: Debian}, {name: EL}]}");
    assert_eq!(
        (&*severities(&project), &findings(&project)[0]["condition"]),
        ("warning", &json!("on RedHat-family hosts"))
    );
    for (platforms, expected) in [("Ubuntu, Debian", ""), ("Ubuntu, Alpine", "warning"), ("Rocky", "error")] {
        project.write("playproof.yml", &format!("platforms: [{platforms}]"));
        assert_eq!(severities(&project), expected, "{platforms}");
    }
}

#[test]
fn a_declared_platform_needs_its_file() {
    let project = play(&["include_vars: '{{ ansible_os_family }}.yml'"]);
    project.write("vars/Debian.yml", "unit: app");
    assert_eq!(severities(&project), "");
    project.write("playproof.yml", "platforms: [Ubuntu, Rocky]");
    assert_eq!(findings(&project)[0]["condition"], "on Rocky");
}

#[test]
fn a_when_is_offered_for_copying_only_where_that_works() {
    let (set, read) = ("{set_fact: {x: 1}, when: probe.stdout == 'a'}", "debug: msg={{ x }}");
    let offered = |tasks: &[&str]| findings(&play(tasks))[0]["help"].as_str().unwrap().to_owned();
    assert!(offered(&[PROBE, set, read]).contains("same `when` (`probe.stdout == 'a'`)"));
    let in_block = format!("{{when: probe.stderr == 'b', block: [{set}]}}");
    assert!(offered(&[PROBE, &in_block, read]).contains("(`probe.stderr == 'b'` and `probe.stdout == 'a'`)"));
    for tasks in [
        &[PROBE, "{set_fact: {x: 1}, loop: [a, b], when: item == probe.stdout}", read][..],
        &[PROBE, set, "{set_fact: {x: 2}, when: probe.stdout == 'b'}", read],
        &[PROBE, set, PROBE, read],
        &[PROBE, "{set_fact: {x: 1}, vars: {own: a}, when: probe.stdout == own}", read],
    ] {
        assert!(!offered(tasks).contains("`when`"), "{tasks:?}: {}", offered(tasks));
    }
    assert!(offered(&["debug: msg={{ ansible_facts.packages }}"]).contains("`package_facts`"));
}

#[test]
fn a_missing_role_says_where_it_was_sought() {
    let said = |role: &str, submodule: bool| {
        let project = Project::new(&format!("-- site.yml --\n- {{hosts: all, roles: [{role}], tasks: [ping: ]}}"));
        if submodule {
            project.write(".gitmodules", "[submodule \"app\"]\n\tpath = roles/app\n");
            std::fs::create_dir_all(project.path("roles/app")).unwrap();
        }
        let finding = findings(&project)[0].take();
        format!("{} {}", finding["message"], finding["help"])
    };
    assert!(said("app", false).contains("it is not in ./roles, "), "{}", said("app", false));
    assert!(said("app", true).contains("the submodule ./roles/app is empty"), "{}", said("app", true));
    assert!(!said("other", true).contains("submodule"), "{}", said("other", true));
    assert!(
        said("../shared/app", false).starts_with("\"the role `../shared/app` is not installed\" \"correct the path")
    );
}

#[test]
fn a_failing_assertion_gives_its_authors_message_without_secrets() {
    let assertion =
        |message: &str| format!("{{assert: {{that: wanted > 1, fail_msg: '{message}'}}, vars: {{wanted: 1}}}}");
    let message = |text| {
        let report = play(&[&assertion(text)]).run("analyze -i web1, site.yml -e token=hunter2 --format json");
        report.json()["findings"][0]["message"].as_str().unwrap().to_owned()
    };
    assert_eq!(message("{{ wanted }} is too few"), "this assertion is certain to fail: 1 is too few");
    assert_eq!(message("bad {{ token }}"), "this assertion is certain to fail: bad {{ token }}");
}

#[test]
fn a_play_that_matches_nothing_names_the_nearest_group() {
    let project = Project::new(
        "-- hosts --\n[webservers]\nweb1\n[db]\n-- site.yml --\n- {hosts: webserver}\n- {hosts: db}\n- {hosts: all, tasks: [ping: ]}",
    );
    let finished = project.run("analyze -i hosts site.yml");
    assert!(finished.status == 0 && finished.stdout.contains("did you mean `webservers`?"), "{}", finished.stdout);
    assert_eq!(project.findings("-i hosts site.yml"), ["note nothing-to-run"]);
}

#[test]
fn a_condition_stays_short_among_many_tests_of_the_platform() {
    let look = "{stat: {path: /a}, register: mark}";
    let others = (0..40).flat_map(|n| {
        let test = format!("ansible_distribution == 'Ubuntu' and other{n}.rc == 1 or other{}.rc == 2", n / 2);
        [format!("{{command: probe, register: other{n}, failed_when: false}}"), format!("{{ping: , when: {test}}}")]
    });
    let others = Vec::from_iter(others).join("\n    - ");
    let include = "{include_tasks: inner.yml, when: [mark.stat.exists, ansible_os_family == 'Debian']}";
    let project = play(&[&others, look, include]);
    project.write("inner.yml", &format!("- {look}\n- {{debug: {{msg: '{{{{ missing }}}}'}}, when: mark.stat.exists}}"));
    assert_eq!(findings(&project)[0]["condition"], "`mark.stat.exists` is true and on Debian-family hosts");
}

#[test]
fn a_missing_role_is_told_of_once() {
    let report = play(&["include_role: {name: gone}"; 3]).run("analyze -i web1, site.yml").stdout;
    assert_eq!(report.matches("is not installed").count(), 1, "{report}");
    assert!(["site.yml:3:", "site.yml:4:", "site.yml:5:"].iter().all(|place| report.contains(place)), "{report}");
}

#[test]
fn an_architecture_that_is_named_for_one_distribution_rules_out_no_other() {
    let set = "{set_fact: {a: 1}, when: [ansible_distribution != 'Debian', ansible_architecture == 'x86_64']}";
    let project = play(&[set, "{ping: , when: ansible_distribution == 'Ubuntu'}", "debug: msg={{ a }}"]);
    assert_eq!(severities(&project), "warning");
    assert_eq!(findings(&project)[0]["condition"], "on Debian");
}

#[test]
fn a_file_of_requirements_is_named_only_if_it_has_the_missing_role() {
    let project = play(&["include_role: {name: app}"]);
    let help = || findings(&project)[0]["help"].to_string();
    project.write("requirements.yml", "- {name: other, src: 'https://example.com/other.git'}");
    assert!(!help().contains("requirements.yml"), "{}", help());
    project.write("roles/requirements.yml", "- {name: app, src: 'https://example.com/app.git'}");
    assert!(help().contains("`ansible-galaxy install -r ./roles/requirements.yml`"), "{}", help());
}

#[test]
fn a_cacheable_variable_of_a_host_outside_the_limit_needs_only_a_warm_cache() {
    let project = play(&[
        "set_fact: {address: here, cacheable: true}",
        "{command: 'ping {{ hostvars.b.address }}', register: probe, ignore_errors: true}",
        "{ping: , when: probe.rc == 0}",
        "{debug: {msg: '{{ slip }}'}, when: hostvars.b.address is defined}",
    ]);
    project.write("ansible.cfg", "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = cache\n");
    let errors = |cache: &str| {
        let found = project.findings(&format!("-i a,b site.yml --limit a {cache}"));
        Vec::from_iter(found.into_iter().filter(|it| it.starts_with("error")))
    };
    assert_eq!(errors(""), ["error undefined-variable slip"]);
    assert_eq!(errors("--fact-cache warm"), ["error undefined-variable slip"]);
    assert_eq!(errors("--fact-cache cold"), ["error undefined-key rc"]);
}

#[test]
fn until_is_warned_of_only_below_the_top_of_parsed_output() {
    let waits = |keys| play(&[&format!("{{command: probe, register: r, until: '(r.stdout | from_json){keys} == 1'}}")]);
    assert_eq!(severities(&waits(".state")), "");
    assert_eq!(severities(&waits(".status.state")), "warning");
}

#[test]
fn a_role_of_galaxy_is_not_sought_in_a_submodule_of_other_roles() {
    let project = Project::new(
        "-- site.yml --\n- {hosts: all, roles: [acme.ntp], tasks: [ping: ]}\n\
         -- ansible.cfg --\n[defaults]\nroles_path = vendor/roles\n-- .gitmodules --\n[submodule \"v\"]\npath = vendor\n",
    );
    std::fs::create_dir_all(project.path("vendor")).unwrap();
    let help = findings(&project)[0]["help"].to_string();
    assert!(help.contains("ansible-galaxy role install acme.ntp"), "{help}");
}

#[test]
fn a_blind_spot_does_not_take_the_words_from_a_condition() {
    let hook = "include_vars: \"{{ probe.stdout }}\"";
    let read = "{debug: {msg: '{{ probe.nope }}'}, when: ansible_architecture == 'x86_64'}";
    let shown = play(&[PROBE, hook, PROBE, read]).run("analyze -i web1, site.yml").stdout;
    assert!(shown.contains("only if: `ansible_architecture == 'x86_64'` is true"), "{shown}");
}

#[test]
fn a_when_that_may_lack_a_key_still_guards_the_source_of_its_loop() {
    let find = "{find: {paths: /opt}, register: found, ignore_errors: true}";
    let set = "{command: probe, register: probe, when: not found.matched}";
    let read = "{ping: {}, loop: '{{ probe.stdout_lines }}'";
    assert_eq!(severities(&play(&[find, set, &format!("{read}, when: not found.matched}}")])), "");
    assert_eq!(severities(&play(&[find, set, &format!("{read}}}")])), "warning");
}

#[test]
fn an_output_that_check_mode_leaves_empty_is_traced_to_its_task() {
    let project = play(&[PROBE, "debug: {msg: '{{ probe.stdout | from_json }}'}"]);
    let shown = project.run("analyze -i web1, site.yml --check").stdout;
    assert!(shown.contains("--check skips it") && shown.contains("`check_mode: false`"), "{shown}");
}

#[test]
fn help_points_only_at_a_fault_that_is_reported_elsewhere() {
    let missing = play(&["include_tasks: absent.yml"]).run("analyze -i web1, site.yml").stdout;
    assert!(missing.contains("there is no file") && !missing.contains("mend the fault"), "{missing}");
    let project = play(&["{include_tasks: more.yml, when: wanted}", "debug: msg={{ inventory_hostname }}"]);
    project.write("more.yml", "- ping:\n");
    project.write("hosts.example", "web1\n");
    let shown = project.run("check").stdout;
    assert!(shown.contains("for want of an input") && !shown.contains("mend the fault"), "{shown}");
}

#[test]
fn a_template_that_is_only_copied_is_no_blind_spot() {
    let project = play(&["ansible.posix.synchronize: {src: app.conf.j2, dest: /opt}"]);
    assert_eq!(project.run("analyze -i web1, site.yml --format json").json()["not_checked"], json!([]));
}

#[test]
fn a_get_is_taken_to_find_its_key_until_the_project_doubts_it() {
    let set = "set_fact: {tag: \"{{ (probe.stdout | from_json).get('tag') }}\"}";
    let read = "debug: {msg: \"{{ tag | string is version('1.0', '>') }}\"}";
    let compared = "{ping: {}, when: tag == '2.0'}";
    assert_eq!(severities(&play(&[PROBE, set, compared, read])), "note");
    let tested = play(&[PROBE, "{ping: {}, when: \"'tag' in probe.stdout | from_json\"}", set, read]);
    assert_eq!(severities(&tested), "warning");
}

//! The rule `unused-variable`.

use super::HOSTS;
use crate::project::Project;

const SITE: &str = "-- site.yml --\n- hosts: web\n  gather_facts: false\n  roles: [app]\n";
const NONE: [&str; 0] = [];

/// Each as `severity variable file`.
fn unused(files: &str) -> Vec<String> {
    let report = Project::new(&format!("{HOSTS}{SITE}{files}")).check("");
    let findings = report["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == "unused-variable");
    let brief = |it: &serde_json::Value| {
        assert!(it["witness"].is_null());
        ["severity", "variable", "file"].map(|key| it[key].as_str().unwrap()).join(" ")
    };
    let mut found: Vec<String> = findings.map(brief).collect();
    found.sort();
    found
}

/// With `web_port` in the inventory, and this as the role's tasks.
fn with_tasks(tasks: &str) -> Vec<String> {
    unused(&format!("-- group_vars/web.yml --\nweb_port: 80\n-- roles/app/tasks/main.yml --\n{tasks}\n"))
}

#[test]
fn what_nothing_reads_is_a_note_and_a_misspelt_override_a_warning() {
    let files = "-- group_vars/web.yml --\nmax_podz: 250\nleft_over: 1\nansible_port: 22\n\
        -- host_vars/db1.yml --\nmax_pod: 1\n\
        -- roles/app/defaults/main.yml --\nmax_pods: 110\nmax_podx: 1\nshared: &shared {a: 1}\n\
        -- roles/app/tasks/main.yml --\n- command: run {{ max_pods }}\n  register: out\n- set_fact: {done: true}\n";
    let expected = [
        "note done roles/app/tasks/main.yml",
        "note left_over group_vars/web.yml",
        "note max_podx roles/app/defaults/main.yml",
        "note out roles/app/tasks/main.yml",
        "warning max_pod host_vars/db1.yml",
        "warning max_podz group_vars/web.yml",
    ];
    assert_eq!(unused(files), expected);
}

#[test]
fn every_way_to_read_a_variable_counts() {
    for read in [
        "hostvars['web1'].web_port",
        "hostvars.web1['web_port']",
        "hostvars[inventory_hostname].get('web_port')",
        "groups.web | map('extract', hostvars, 'web_port') | list",
        "groups.web | map('extract', hostvars, ['web_port']) | list",
        "hostvars.values() | selectattr('web_port', 'defined') | list",
        "'web_port' in hostvars[inventory_hostname]",
        "vars['web_' ~ kind]",
        "lookup('vars', 'web_port')",
        "lookup('ansible.builtin.vars', group_names[0] + '_port')",
        "lookup('vars', '%s_port' % kind)",
        "lookup('vars', '{}_port'.format(kind))",
        "query('varnames', '^web_.+')",
        "vars | dict2items | selectattr('key', 'match', '^web_') | list",
    ] {
        assert_eq!(with_tasks(&format!("- debug:\n    msg: \"{{{{ {read} }}}}\"")), NONE, "{read}");
    }
    for tasks in [
        "- debug: {msg: \"{{ lookup('vars', item) }}\"}\n  loop: [web_port]",
        "- debug: {msg: '{{ item.web_port }}'}\n  loop: '{{ hostvars.values() | list }}'",
        "- ping:\n-- roles/app/meta/main.yml --\ndependencies: [{role: base, when: web_port}]\n-- roles/base/tasks/main.yml --\n- ping:",
        "- ping:\n-- roles/app/meta/argument_specs.yml --\nargument_specs: {main: {options: {web_port: {type: int}}}}",
        "- ping:\n-- roles/app/tasks/spare.yml --\n- ping:\n  when: web_port",
        "- ping:\n-- action_plugins/own.py --\nport = task_vars.get('web_port')",
        "- ping:\n-- filter_plugins/own.py --\nport = context.get(name + '_port')",
        "- template: {src: a.j2, dest: /a, variable_start_string: '[%', variable_end_string: '%]'}\n-- roles/app/templates/a.j2 --\n[% web_port %]",
    ] {
        assert_eq!(with_tasks(tasks), NONE, "{tasks}");
    }
}

#[test]
fn the_same_word_is_not_always_a_read() {
    for tasks in [
        "- debug: {msg: '{{ ansible_facts.web_port | default(1) }}'}",
        "- debug: {msg: '{% for web_port in [1] %}{{ web_port }}{% endfor %}'}",
        "- debug: {msg: \"{{ query('varnames', '^' ~ item ~ '$') }}\"}\n  loop: [old_port]",
        "- debug: {msg: \"{{ lookup('vars', 'db_' ~ inventory_hostname, default='') }}\"}",
        "# web_port\n- ping:\n-- README.md --\nSet `{{ web_port }}`.",
    ] {
        assert_eq!(with_tasks(tasks), ["note web_port group_vars/web.yml"], "{tasks}");
    }
}

#[test]
fn a_file_that_only_fits_a_computed_name_is_not_taken_for_variables() {
    let tasks = "- include_vars: '{{ inventory_hostname }}.yml'\n  when: web_port\n\
        -- mkdocs.yml --\ntheme: dark\n-- roles/app/vars/web1.yml --\nspare: 1";
    assert_eq!(with_tasks(tasks), ["note spare roles/app/vars/web1.yml"]);
}

#[test]
fn a_missing_role_may_read_anything() {
    assert_eq!(with_tasks("- include_role: {name: acme.nginx}"), NONE);
}

#[test]
fn a_missing_role_does_not_excuse_a_slip_in_the_name_of_another_roles_default() {
    let files = "-- group_vars/web.yml --\nmax_clientz: 1\nnginx_workerz: 1\nleft_over: 1\n\
        -- roles/app/defaults/main.yml --\nmax_clients: 2\nnginx_workers: 2\n-- roles/app/tasks/main.yml --\n\
        - debug: {msg: '{{ max_clients }} {{ nginx_workers }}'}\n- include_role: {name: acme.nginx}\n";
    assert_eq!(unused(files), ["warning max_clientz group_vars/web.yml"]);
}

#[test]
fn an_inventory_variable_that_always_loses_is_a_warning() {
    let role = "- debug: {msg: '{{ url }}'}\n-- roles/app/vars/main.yml --\nweb_port: 8080\nurl: 'x:{{ web_port }}'\n";
    assert_eq!(with_tasks(role), ["warning web_port group_vars/web.yml"]);
    for read in ["web_port", "hostvars.web1.web_port"] {
        let other = format!("-- other.yml --\n- hosts: web\n  tasks: [{{debug: {{msg: '{{{{ {read} }}}}'}}}}]");
        assert_eq!(with_tasks(&format!("{role}{other}")), NONE, "{read}");
    }
    assert_eq!(with_tasks(&role.replace("/vars/", "/defaults/")), NONE);
}

#[test]
fn it_can_be_suppressed() {
    let files = "-- group_vars/web.yml --\nfor_awx: 1 # playproof: ignore[unused-variable] read by a survey\n\
        -- roles/app/tasks/main.yml --\n- ping:";
    assert_eq!(unused(files), NONE);
}

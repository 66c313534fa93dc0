//! `playproof explain` without a place.

use crate::project::Project;

const PROJECT: &str = "
-- hosts --
[web]
web1 port=8080
[db]
db1
-- group_vars/all.yml --
port: 80
url: 'http://x:{{ port }}'
-- site.yml --
- hosts: web
  gather_facts: false
  roles: [app]
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {done: true}
-- roles/app/defaults/main.yml --
workers: 4
-- roles/app/tasks/main.yml --
- name: Start
  command: start {{ workers }}
";

#[test]
fn a_host_without_an_expression_lists_its_variables() {
    let project = Project::new(PROJECT);
    let listed = project.run("explain --host web1 -i hosts site.yml -e token=hunter2").stdout;
    let rows = Vec::from_iter(listed.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")));
    let expected = [
        "web1 has 5 variables, beside facts and Ansible's own",
        "done set_fact or register site.yml:7 True",
        "port host var hosts:2 8080",
        "token extra var - (hidden)",
        "url group var group_vars/all.yml:2 'http://x:8080'",
        "workers role default roles/app/defaults/main.yml:1 4",
    ];
    assert_eq!(rows, expected);
    let report = project.run("explain --host db1 -i hosts --format json").json();
    let names = Vec::from_iter(report["answers"].as_array().unwrap().iter().map(|it| it["variable"].as_str().unwrap()));
    assert_eq!(names, ["done", "port", "url"]);
    assert_eq!(project.run("explain -i hosts site.yml").status, 2);
}

#[test]
fn a_roles_variable_is_explained_where_it_is_read() {
    let said = Project::new(PROJECT).run("explain workers -i hosts site.yml").stdout;
    let start = "`workers` is defined for web1 in the task \"Start\" at roles/app/tasks/main.yml:1\n  value: 4";
    assert!(said.starts_with(start) && said.contains("`workers` is undefined for db1 at the end"), "{said}");
}

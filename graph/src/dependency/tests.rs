use std::path::Path;

use super::*;
use crate::{config::Config, db::Database, fs, testing::project};

fn build(db: &Database) -> DependencyGraph {
    let search = Search::new(&Config::default(), Path::new("/p"), Path::new("/p"));
    DependencyGraph::build(db, &search, &["/p/site.yml".into()], &[])
}

/// The kind of each definition of `name`, with the lines of the plays that reach it.
fn definitions(db: &Database, name: &str) -> Vec<(DefinitionKind, Vec<u32>)> {
    let lines = |plays: &[Span]| plays.iter().map(|&play| fs::position(db, play).0).collect();
    build(db).definitions(name.into()).iter().map(|found| (found.kind, lines(&found.plays))).collect()
}

#[test]
fn every_kind_of_definition_is_found() {
    use DefinitionKind::*;
    let site = "
- hosts: all
  vars: {x: 1}
  vars_files: [file.yml]
  vars_prompt: [{name: x}]
  roles: [{role: web, x: 1}]
  tasks:
    - block: [{set_fact: x=1, register: x, vars: {x: 1}, loop: [], loop_control: {loop_var: x}}]
      vars: {x: 1}
    - add_host: name=h x=1
    - include_vars: file.yml";
    let x = "x: 1";
    let db = project(&[
        ("site.yml", site),
        ("file.yml", x),
        ("roles/web/defaults/main.yml", x),
        ("roles/web/vars/main.yml", x),
    ]);
    let mut kinds: Vec<_> = definitions(&db, "x").into_iter().map(|(kind, _)| kind).collect();
    kinds.sort_by_key(|&kind| kind as u8);
    let all = [
        SetFact,
        Register,
        IncludeVars,
        AddHost,
        RoleDefault,
        RoleVar,
        RoleParam,
        PlayVar,
        VarsFile,
        Prompt,
        BlockVar,
        TaskVar,
        LoopVar,
    ];
    assert_eq!(kinds, all);
    assert_eq!(build(&db).names().collect::<Vec<_>>(), ["x"]);
}

#[test]
fn a_definition_knows_the_plays_that_reach_it() {
    let db = project(&[
        (
            "site.yml",
            "- {hosts: a, roles: [web]}\n- {hosts: b}\n- {hosts: c, roles: [base]}\n- import_playbook: more.yml z=1",
        ),
        ("more.yml", "\n\n\n\n\n- {hosts: d}\n- import_playbook: site.yml"),
        ("roles/web/meta/main.yml", "dependencies: [base]"),
        ("roles/base/tasks/main.yml", "- set_fact: x=1\n- include_tasks: main.yml\n- include_role: name=base"),
    ]);
    assert_eq!(definitions(&db, "x"), [(DefinitionKind::SetFact, vec![1, 3])]);
    assert_eq!(build(&db).definitions("x".into())[0].role.unwrap(), "base");
    assert!(definitions(&db, "z")[0].1.contains(&6));
}

#[test]
fn a_templated_name_reaches_all_that_could_match() {
    let tasks = "
- include_tasks: 'setup-{{ os }}.yml'
- include_vars: '{{ item }}'
  with_first_found: [{files: ['{{ os }}.yml'], paths: ['{{ playbook_dir }}/config']}]
- include_role: {name: 'net/{{ plugin }}', tasks_from: '{{ step }}'}";
    let db = project(&[
        ("site.yml", "- {hosts: all, roles: [web]}"),
        ("config/debian.yml", "configured: 1"),
        ("roles/web/tasks/main.yml", tasks),
        ("roles/web/tasks/setup-debian.yml", "- set_fact: debian=1"),
        ("roles/web/tasks/other.yml", "- set_fact: other=1"),
        ("roles/web/vars/os/suse.yml", "suse: 1"),
        ("roles/net/mesh/tasks/reset.yml", "- set_fact: mesh=1"),
        ("roles/db/defaults/main.yml", "db: 1"),
    ]);
    let mut names: Vec<Name> = build(&db).names().collect();
    names.sort();
    assert_eq!(names, ["configured", "debian", "item", "mesh", "suse"]);

    let graph = build(&db);
    let include = graph.includers(graph.definitions("debian".into())[0].task.as_ref().unwrap().span)[0];
    assert_eq!(graph.defined_through(include), [("debian".into(), DefinitionKind::SetFact)]);
}

#[test]
fn reads_are_linked_to_what_holds_them() {
    let site = "
- hosts: all
  vars: {url: '{{ host.name }}', page: \"{{ lookup('template', 'page.j2') }}\"}
  tasks:
    - template: src=conf.j2 dest={{ folder }}
      when: enabled";
    let db = project(&[
        ("site.yml", site),
        ("templates/conf.j2", "{% set local = 1 %}{{ local }}{% include 'parts/' ~ 'a.j2' %}"),
        ("templates/parts/a.j2", "{{ port }}"),
        ("templates/page.j2", "{{ title }}"),
    ]);
    let dependencies = build(&db);
    let graph = dependencies.graph();
    let mut edges: Vec<String> = (graph.edge_references())
        .filter_map(|edge| match graph[edge.target()] {
            Node::Read { name, span } if name != "lookup" => {
                Some(format!("{} {}", edge.weight(), fs::snippet(&db, span)))
            }
            _ => None,
        })
        .collect();
    edges.sort();
    assert_eq!(
        edges,
        ["is computed from host.name", "is guarded by enabled", "reads folder", "reads port", "reads title"]
    );
    assert_eq!(dependencies.reads("port".into())[0].file, "/p/templates/parts/a.j2");
}

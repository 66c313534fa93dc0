//! Vaults, dumps and fact caches made by real Ansible. Every secret in them contains `PLANTED`.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use clap::ValueEnum;
use playproof::output::Format;

use crate::project::{Finished, Project, command, finish, repository};

const PASSWORDS: &str = "--vault-password-file dev-password --vault-id prod@prod-password";
const EXTRA_VARS: &str = "-e @extra.yml -e from_flag=4PLANTED-flag";

fn fixtures() -> PathBuf {
    repository().join("testdata/secrets")
}

fn run(line: &str) -> Finished {
    finish(command(&fixtures(), line).env("ANSIBLE_TOKEN", "5PLANTED-environment"))
}

fn assert_no_secret(text: &str, source: &str) {
    let leak = text.lines().find(|line| line.to_lowercase().contains("planted"));
    assert_eq!(leak, None, "{source}");
}

/// A project that runs these tasks on `web1`.
fn playbook(tasks: &str) -> Project {
    Project::new(&format!("-- site.yml --\n- hosts: web1\n  tasks:\n{tasks}"))
}

#[test]
fn a_pair_without_its_flag_is_not_quoted() {
    let finished = run("analyze -i hosts site.yml -e user=me password=PLANTED");
    assert!(finished.stdout.contains("there is no playbook `password=…`"), "{}", finished.stdout);
    assert_no_secret(&(finished.stdout + &finished.stderr), "a stray pair");
}

#[test]
fn no_format_shows_a_secret() {
    let scratch = Project::new("");
    let sources = [
        format!("-i hosts {PASSWORDS} --facts facts-2.21"),
        "-i hosts --facts facts-2.16 --ansible-version 2.16".to_owned(),
        format!("-i dump/inventory.json {PASSWORDS} --ansible-version 2.16"),
    ];
    for source in sources {
        let analyze = format!("analyze site.yml {source} {EXTRA_VARS} --show all");
        for format in Format::value_variants() {
            let line = format!("{analyze} --format {}", format.to_possible_value().unwrap().get_name());
            let mut command = command(&fixtures(), &line);
            let finished =
                finish(command.env("ANSIBLE_TOKEN", "5PLANTED").env("GITHUB_STEP_SUMMARY", scratch.path("summary")));
            let expected = if *format == Format::Lcov { "site.yml" } else { "nowhere" };
            assert!(finished.status == 1 && finished.stdout.contains(expected), "{line}: {}", finished.stdout);
            assert_no_secret(&(finished.stdout + &finished.stderr), &line);
        }
        run(&format!("{analyze} --write-baseline --baseline '{}'", scratch.path("baseline").display()));
        assert_no_secret(&(scratch.read("baseline") + &scratch.read("summary")), &analyze);
    }
}

#[test]
fn a_name_that_is_made_from_a_secret_is_never_shown() {
    let project = Project::new(
        "-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - add_host: {name: '{{ secret }}.host:22', groups: 'new,{{ secret }}_added', '{{ secret }}_own': 1}
    - group_by: {key: '{{ secret }}_by', parents: '{{ secret }}_parent'}
    - set_fact: {'{{ secret }}_fact': 1, cacheable: true}
    - {set_fact: {named: '{{ ansible_loop_var }}'}, loop: [1], loop_control: {loop_var: '{{ secret }}_item'}}
    - set_fact: {'{{ secret }}_by': \"{{ lookup('vars', secret, default=1) }}\"}
    - include_vars: {file: more.yml, name: '{{ secret }}_more'}
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {own: '{{ inventory_hostname | upper }} {{ group_names }}'}
    - debug: {msg: '{{ own }} {{ hostvars[groups.new[0]].own }} {{ groups.xPLAMTED_by }}'}
    - debug: {msg: '{{ xPLAMTED_fact }} {{ xPLAMTED_by }} {{ {1: 1}[inventory_hostname] }}'}
-- made.yml --
plugin: constructed
compose: {composed: secret}
keyed_groups: [{key: secret, prefix: keyed}]
-- hosts --
web1
-- ansible.cfg --
[defaults]
inventory = hosts,made.yml
[inventory_plugins]
use_extra_vars = true
-- more.yml --
a: 1",
    );
    let expressions = [
        "own",
        "named",
        "composed",
        "groups",
        "group_names",
        "inventory_hostname_short",
        "ansible_host",
        "ansible_play_hosts",
        "ansible_facts",
        "vars",
        "hostvars",
        "hostvars | list",
        "hostvars[groups.new[0]]",
        "hostvars[groups.new[0]].own",
        "query('varnames', '.')",
        "query('inventory_hostnames', 'all')",
    ];
    let explanations = expressions.map(|expression| format!("explain \"{expression}\""));
    let others = ["analyze --show all", "inputs", "limits", "graph", "graph --var own"].map(String::from);
    for command in explanations.iter().chain(&others) {
        let finished = project.run(&format!("{command} site.yml -e secret=xPLANTED -e xPLAMTED=1 --format json"));
        assert!(finished.status < 2 && !finished.stdout.is_empty(), "{command}: {}", finished.stderr);
        assert_no_secret(&(finished.stdout + &finished.stderr), command);
    }
    let shown = project.run("explain inventory_hostname -i web1, site.yml -e secret=xPLANTED").stdout;
    assert!(shown.contains("'web1'") && shown.contains("(masked host 1)"), "{shown}");
}

#[test]
fn passwords_open_the_vault() {
    let found = |flags| run(&format!("analyze -i hosts site.yml {EXTRA_VARS} --format json {flags}")).findings();
    let (opened, locked) = (found(PASSWORDS), found("--ask-vault-pass --vault-id prod@prompt"));
    let has = |findings: &[String], part| findings.iter().any(|finding| finding.contains(part));
    assert!(
        has(&opened, "error undefined-key missing") && !has(&opened, "unset_in_vault") && !has(&opened, "locked-vault"),
        "{opened:?}"
    );
    assert!(has(&locked, "note locked-vault") && !has(&locked, "undefined-key missing"), "{locked:?}");
}

#[test]
fn a_vault_id_opens_an_inline_value() {
    let project = playbook("    - assert: {that: inline_token == 'other'}");
    let inventory = format!(
        "-i '{}' site.yml --vault-id '{}'",
        fixtures().join("hosts").display(),
        fixtures().join("dev-password").display()
    );
    assert_eq!(project.run(&format!("analyze {inventory}")).status, 0);
    let id = format!("--vault-id 'prod@{}'", fixtures().join("prod-password").display());
    assert_eq!(project.run(&format!("analyze {inventory} {id}")).status, 1);
}

#[test]
fn an_executable_password_file_is_not_run() {
    let project = playbook("    - debug: msg=hello\n-- pass.sh --\n#!/bin/sh\n: > ran\necho secret");
    fs::set_permissions(project.path("pass.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    let finished = project.run("analyze -i web1, site.yml --vault-password-file pass.sh");
    assert!(finished.status == 0 && finished.stdout.contains("it is executable"), "{}", finished.stdout);
    assert!(!project.path("ran").exists());
}

#[test]
fn a_snapshot_keeps_shapes_and_no_values() {
    let project = playbook(
        "    - debug: msg='{{ database.url }} {{ inline_token }} {{ groups.web }} {{ database.nope }}'\n\
         \x20   - assert: {that: api_key == 'other'}",
    );
    let dump = || File::open(fixtures().join("dump/inventory.json")).unwrap();
    assert_eq!(finish(project.command("snapshot --output hosts.json").stdin(dump())).status, 0);
    assert_no_secret(&project.read("hosts.json"), "snapshot");
    assert!(!project.read("hosts.json").contains("ANSIBLE_VAULT"));
    assert_eq!(project.findings("-i hosts.json site.yml"), ["error undefined-key nope"]);

    finish(project.command("snapshot --output hosts.json --keep api_key").stdin(dump()));
    assert!(project.findings("-i hosts.json site.yml")[1].starts_with("error failing-assertion"));

    let refused = run("snapshot hosts");
    assert_eq!(refused.status, 2);
    assert_no_secret(&refused.stderr, "a refusal");
}

#[test]
fn both_forms_of_a_fact_cache_decide_conditions() {
    let project = playbook(
        "    - set_fact: {manager: dnf}\n      when: ansible_facts.os_family == 'RedHat'\n\
         \x20   - debug: msg={{ manager }}",
    );
    for cache in ["facts-2.16", "facts-2.21"] {
        let found = project.findings(&format!("-i web1, site.yml --facts '{}'", fixtures().join(cache).display()));
        assert_eq!(found, ["error undefined-variable manager"], "{cache}");
    }
}

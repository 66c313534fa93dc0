//! A secret is never quoted, whichever way it travels and whatever it is then used for.

use std::fs;

use crate::project::{Project, check_each, testdata};

/// Each gives text that contains `PLANTED`.
const SOURCES: [&str; 5] =
    ["lookup('file', 'token')", "from_flag", "from_file.inner", "vault_password", "lookup('env', 'ANSIBLE_TOKEN')"];

/// Each makes `secret` from `SOURCE`, and then reaches `uses.yml`.
const CARRIERS: [&str; 6] = [
    "- {import_tasks: uses.yml, vars: {secret: \"{{ SOURCE }}\"}}",
    "- set_fact: {secret: \"{{ SOURCE }}\"}\n  - import_tasks: uses.yml",
    "- {include_tasks: uses.yml, loop: [\"{{ SOURCE }}\"], loop_control: {loop_var: secret}}",
    "- set_fact: {kept: \"{{ SOURCE }}\"}\n  - {import_tasks: uses.yml, vars: {secret: '{{ hostvars.two.kept }}'}}",
    "- {command: x, register: r, loop: [\"{{ SOURCE }}\"]}\n  - {import_tasks: uses.yml, vars: {secret: '{{ r.results[0].item }}'}}",
    "- add_host: {name: new, kept: \"{{ SOURCE }}\"}\n  - {import_tasks: uses.yml, vars: {secret: '{{ hostvars.new.kept }}'}}",
];

const USES: [&str; 24] = [
    "debug: msg={{ table[secret] }}",
    "debug: msg={{ table[secret ~ inventory_hostname] }}",
    "debug: msg={{ hostvars[secret].a }}",
    "debug: msg={{ hostvars.one[secret] }}",
    "debug: msg={{ vars[secret] }}",
    "debug: msg={{ ansible_facts[secret] }}",
    "debug: msg={{ lookup('vars', secret) }}",
    "debug: msg=\"{{ [table] | map(attribute=secret) | list }}\"",
    "debug: msg=\"{{ [table] | map(secret) | list }}\"",
    "debug: msg=\"{{ [table] | select(secret) | list }}\"",
    "debug: msg=\"{{ [table] | items2dict(key_name=secret) }}\"",
    "debug: msg=\"{{ 'a' | regex_replace('(a)', '\\\\1' ~ secret) }}\"",
    "debug: {msg: '{{ dict([[secret, 1]])[secret[:-1]] }}'}",
    "debug: {msg: '{{ dict([[secret, 1]]).other }}'}",
    "debug: var={{ secret }}",
    "{debug: {}, when: '{{ secret }}'}",
    "{debug: {}, when: '{{ secret }} {{ secret }}'}",
    "{debug: {}, when: '1 | x{{ secret | replace(\"-\", \"\") }}'}",
    "template: {src: '{{ secret }}', dest: /out}",
    "include_tasks: '{{ secret }}.yml'",
    "include_vars: '{{ secret }}.yml'",
    "include_role: {name: 'a.b.{{ secret }}'}",
    "include_role: {name: present, tasks_from: '{{ secret }}'}",
    "{command: x, notify: '{{ secret }}', delegate_to: '{{ secret }}', register: out}\n- debug: msg={{ out[secret].a }}",
];

#[test]
fn no_finding_and_no_reason_quotes_a_secret() {
    let fixtures = testdata().join("secrets");
    let vault = fs::read_to_string(fixtures.join("group_vars/all/vault.yml")).unwrap();
    let flags =
        format!("-e from_flag=1PLANTED1 -e @extra.yml --vault-id '{}'", fixtures.join("dev-password").display());
    // Each source takes the first carrier, and the first source takes each.
    let pairs = SOURCES
        .map(|source| (source, CARRIERS[0]))
        .into_iter()
        .chain(CARRIERS.map(|it| (SOURCES[0], it)).into_iter().skip(1));
    let flows = Vec::from_iter(pairs.map(|(source, carrier)| carrier.replace("SOURCE", source)));
    check_each(&flows, |carrier| {
        // The extra variables are there only when they are the source, so that they cannot hide another's leak.
        let flags = if carrier.contains("from_") { &flags } else { &flags[flags.find("--vault-id").unwrap()..] };
        let vault = if carrier.contains("vault_") { vault.as_str() } else { "" };
        let uses = USES.map(|task| format!("- {task}\n"));
        let plays = (0..uses.len()).map(|index| {
            let tasks = carrier.replace("uses.yml", &format!("{index}.yml"));
            let play = format!("- hosts: one,two\n  vars: {{table: {{a: 1}}}}\n  tasks:\n  {tasks}\n");
            format!("-- {index}.yml --\n{}-- site{index}.yml --\n{play}", uses[index])
        });
        let project = Project::new(&format!(
            "-- token --\n2PLANTED2\n-- extra.yml --\nfrom_file: {{inner: 3PLANTED3}}\n-- group_vars/all.yml --\n{vault}\
             -- roles/present/tasks/main.yml --\n{}",
            plays.collect::<String>()
        ));
        let (mut leaks, mut findings) = (Vec::new(), 0);
        for (index, version) in (0..uses.len()).flat_map(|index| [(index, "2.16"), (index, "2.21")]) {
            let outcome = project.analyze(&format!("-i one,two site{index}.yml --ansible-version {version} {flags}"));
            let told = outcome.findings.iter().map(|it| format!("{:?}", it.finding));
            let mut told = told.chain(outcome.reads.iter().map(|read| format!("{read:?}")));
            let leak = told.find(|text| text.to_lowercase().contains("planted"));
            leaks.extend(leak.map(|leak| format!("{carrier}\n{} on {version}\n{leak}", USES[index])));
            findings += outcome.findings.len();
        }
        assert!(findings > USES.len() / 2 || carrier.contains("'env'"), "{carrier}: {findings} findings");
        leaks
    });
}

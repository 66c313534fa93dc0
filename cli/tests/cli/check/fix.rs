//! `check --fix`.

use super::HOSTS;
use crate::project::Project;

const PLAY: &str = "- hosts: web\n  vars:\n    users: [a]\n    word: b\n    flag: true\n    size: 3\n    \
    count: '{{ users | length }}'\n    spelled: '{% if flag %}True{% else %}False{% endif %}'\n    \
    ansible_domain: ours\n  tasks:\n";

/// Each task before and after.
const TASKS: [(&str, &str); 17] = [
    ("ping:\n    when: users  # why", "ping:\n    when: users is truthy  # why"),
    ("ping:\n    when: 'word or ''x'''", "ping:\n    when: '(word or ''x'') is truthy'"),
    ("ping:\n    when: >-\n      users |\n      length", "ping:\n    when: >-\n      users |\n      length is truthy"),
    ("ping:\n    when: [word, size]", "ping:\n    when: [word is truthy, size is truthy]"),
    ("ping:\n    when: spelled", "ping:\n    when: spelled | bool"),
    ("ping:\n    when: \"{{ size > 2 }}\"", "ping:\n    when: \"size > 2\""),
    ("ping:\n    when: 2 < {{ size }}", "ping:\n    when: 2 < size | int"),
    ("ping:\n    when: users[0] != '{{ word }}'", "ping:\n    when: users[0] != (word | string)"),
    ("ping:\n    when: ansible_hostname", "ping:\n    when: ansible_facts['hostname'] is truthy"),
    ("ping:\n    when: [ansible_fqdn != 'a']", "ping:\n    when: [ansible_facts.fqdn != 'a']"),
    ("debug: {msg: '{{ ansible_fqdn }}'}", "debug: {msg: '{{ ansible_facts[\"fqdn\"] }}'}"),
    (
        "debug: msg={{ hostvars[inventory_hostname].ansible_fqdn }}",
        "debug: msg={{ hostvars[inventory_hostname].ansible_facts['fqdn'] }}",
    ),
    ("debug: msg={{ play_hosts }}", "debug: msg={{ ansible_play_batch }}"),
    // A variable shadows the fact; older versions made text of the number, and a bool of the item; the user has asked for silence.
    ("debug: msg={{ ansible_domain }}", "debug: msg={{ ansible_domain }}"),
    ("ping:\n    when: count", "ping:\n    when: count"),
    ("ping:\n    when: '[spelled] | select | list'", "ping:\n    when: '[spelled] | select | list'"),
    (
        "ping:\n    when: word # playproof: ignore[invalid-conditional] kept",
        "ping:\n    when: word # playproof: ignore[invalid-conditional] kept",
    ),
];

#[test]
fn only_the_span_changes_and_only_once() {
    for (start, ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let playbook = |tasks: [&str; 17]| {
            format!("{start}{PLAY}{}", tasks.map(|task| format!("  - {task}\n")).concat()).replace('\n', ending)
        };
        let project = Project::new(HOSTS);
        project.write("site.yml", &playbook(TASKS.map(|task| task.0)));
        let fixed = project.run("check --fix --format json");
        assert_eq!(project.read("site.yml"), playbook(TASKS.map(|task| task.1)));
        assert_eq!(
            Vec::from_iter(fixed.findings().into_iter().filter(|it| !it.starts_with("note"))),
            ["error invalid-conditional"; 2]
        );
        assert_eq!(project.run("check --fix").stderr, "Nothing to fix\n");
    }
}

#[test]
fn a_template_is_fixed_where_its_delimiters_are_jinjas() {
    let project = Project::new(&format!(
        "{HOSTS}-- site.yml --\n- hosts: web\n  tasks:\n  - template: {{src: a.j2, dest: /a}}\n  \
         - template: {{src: b.j2, dest: /b, variable_start_string: '[[', variable_end_string: ']]'}}\n\
         -- templates/a.j2 --\n#jinja2: trim_blocks: \"false\", lstrip_blocks: 0\n{{{{ ansible_fqdn }}}}\n\
         -- templates/b.j2 --\n{{{{ ansible_fqdn }}}}"
    ));
    assert_eq!(project.run("check --fix").status, 0);
    let fixed = "#jinja2: trim_blocks: True, lstrip_blocks: False\n{{ ansible_facts['fqdn'] }}\n";
    assert_eq!([project.read("templates/a.j2"), project.read("templates/b.j2")], [fixed, "{{ ansible_fqdn }}\n"]);
}

#[test]
fn a_diff_writes_nothing_and_shows_no_secret() {
    let project = Project::new(&format!(
        "{HOSTS}-- site.yml --\n- hosts: web\n  tasks:\n  - debug: msg={{{{ [own, url, password, play_hosts] }}}}\n\
         -- group_vars/web.yml --\npassword: hunter2\nown: \"{{{{ ansible_fqdn }}}}\"\nurl: me:hunter2@{{{{ ansible_fqdn }}}}"
    ));
    let before = ["site.yml", "group_vars/web.yml"].map(|file| project.read(file));
    let shown = project.run("check --fix --diff");
    assert_eq!(before, ["site.yml", "group_vars/web.yml"].map(|file| project.read(file)));
    assert!(shown.stdout.contains("+own: \"{{ ansible_facts['fqdn'] }}\"\n"), "{}", shown.stdout);
    assert!(shown.stdout.contains("ansible_play_batch") && !shown.stdout.contains("hunter2"), "{}", shown.stdout);
    assert!(shown.status == 1 && shown.stderr.contains("group_vars/web.yml:3 is not shown"), "{}", shown.stderr);
}

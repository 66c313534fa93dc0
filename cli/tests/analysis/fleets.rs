//! Hosts with different groups and variables share steps, and get the findings that each would get alone.

use std::fmt::Write;

use fastrand::Rng;
use playproof_analyzer::Session;

use crate::project::{Project, check_each};

const SITE: &str = "
-- roles/app/defaults/main.yml --
port: 80
tls: false
label: '{{ inventory_hostname }}'
-- group_vars/blue.yml --
colour: blue
port: 8080
-- group_vars/green.yml --
colour: '{{ shade }}'
-- templates/peers.j2 --
{% for h in groups.all if h != inventory_hostname %}{{ hostvars[h].address }}{% endfor %}{% if tls %}{{ port }}{% endif %}
-- templates/tls.j2 --
{% if tls %}{{ certificate }}{% endif %}
-- templates/only.j2 --
{% if inventory_hostname == 'h3' %}{{ colour }}{% endif %}
-- site.yml --
- hosts: all
  gather_facts: false
  roles: [app]
";

/// None of these tells any hosts apart.
const ALIKE: [&str; 8] = [
    "{command: 'ping {{ hostvars[item].address }}', loop: '{{ groups.all }}', when: item != inventory_hostname}",
    "{command: 'ping {{ item }}', loop: '{{ groups.all | difference([inventory_hostname]) }}'}",
    "set_fact: {others: \"{{ groups.all | reject('eq', inventory_hostname) | map('extract', hostvars, 'address') }}\"}",
    "{debug: {msg: '{{ nothing }}'}, when: 'groups.all | difference([inventory_hostname]) | length == 0'}",
    "debug: msg={{ port }}",
    "debug: msg='{{ address }} {{ group_names }}'",
    "template: {src: peers.j2, dest: /a}",
    "debug: msg={{ groups.all.index(inventory_hostname) }}",
];

const UNLIKE: [&str; 18] = [
    "{debug: {msg: '{{ hostvars[item].shade }}'}, loop: '{{ groups.all }}', when: item == inventory_hostname}",
    "{debug: {msg: '{{ nothing }}'}, loop: '{{ groups.all }}', when: [item != inventory_hostname, item == 'h3']}",
    "set_fact: {rest: '{{ groups.all | difference([inventory_hostname]) }}'}\n- {debug: {msg: '{{ nothing }}'}, when: \"'h7' not in rest\"}",
    "{command: ping, register: pings, loop: '{{ groups.all }}', when: item != inventory_hostname}\n- debug: msg={{ pings.results[2].stdout }}",
    "{set_fact: {last: '{{ item }}'}, loop: '{{ groups.all[:50] }}', when: item == inventory_hostname}\n- debug: msg={{ last }}",
    "{command: probe, register: tested, when: tls}\n- debug: msg={{ tested.stdout }}",
    "{command: probe, register: once, run_once: true, failed_when: false}\n- {set_fact: {seen: 1}, when: once.rc == 0}\n- {debug: {msg: '{{ seen }}'}, when: 'hostvars[groups.all[1]].once.rc == 0'}",
    "debug: msg={{ certificate }}",
    "debug: msg={{ colour }}",
    "debug: msg={{ label }}",
    "{debug: {msg: '{{ certificate }}'}, when: tls}",
    "{debug: {msg: '{{ shade }}'}, when: \"'rack1' in group_names\"}",
    "debug: {msg: '{{ {80: 1, 443: 1}[port] }}'}",
    "template: {src: tls.j2, dest: /a}",
    "template: {src: only.j2, dest: /a}",
    "debug: msg={{ hostvars[groups.all[1]].colour }}",
    "debug: {msg: \"{{ query('varnames', '^cert') | first }}\"}",
    "{command: probe, register: probe}\n- {group_by: {key: blue}, when: probe.stdout == 'a'}",
];

fn fleet(random: &mut Rng, hosts: usize, tasks: &[&str]) -> Project {
    let mut inventory = String::new();
    for host in 0..hosts {
        let own = ["port=443", "tls=True", "certificate=a", "shade=dark", "label=\"{{ shade }}\""];
        let own = Vec::from_iter(own.into_iter().filter(|_| random.u8(..3) == 0)).join(" ");
        let group = ["blue", "green", "plain"][random.usize(..3)];
        writeln!(inventory, "[{group}]\nh{host} address={host} {own}\n[rack{}]\nh{host}", host / 5).unwrap();
    }
    let tasks = String::from_iter(tasks.iter().map(|task| format!("- {task}\n")));
    Project::new(&format!("{SITE}-- hosts --\n{inventory}-- roles/app/tasks/main.yml --\n{tasks}"))
}

#[test]
fn hosts_share_the_steps_that_do_not_tell_them_apart() {
    let project = fleet(&mut Rng::with_seed(0), 60, &ALIKE);
    assert_eq!(evaluated(&project), ALIKE.len());
}

#[test]
fn hosts_that_have_parted_share_the_later_steps() {
    let branches = [
        "{command: a, register: a, when: tls}",
        "{command: b, when: shade is defined}",
        "{command: c, when: port == 443}",
    ];
    let count = |later: usize| {
        let tasks = [&branches[..], &vec!["command: later {{ address }}"; later]].concat();
        evaluated(&fleet(&mut Rng::with_seed(0), 60, &tasks))
    };
    assert_eq!(count(10), count(0) + 10);
}

#[test]
fn batches_share_their_steps() {
    let mut project =
        fleet(&mut Rng::with_seed(0), 60, &["{command: a, register: a}", "debug: msg={{ a.stdout }}{{ address }}"]);
    let site = project.invocation("-i hosts site.yml").unwrap().cwd.join("site.yml");
    project.db.set_text(&site, Some("- {hosts: all, serial: 1, gather_facts: false, roles: [app]}".into()));
    assert_eq!(evaluated(&project), 2);
}

/// How many steps a run that finds nothing evaluates.
fn evaluated(project: &Project) -> usize {
    let session = Session::default();
    let report = session.analyze(&project.db, &project.invocation("-i hosts site.yml").unwrap());
    assert_eq!(report.findings, []);
    session.steps().0
}

#[test]
fn each_host_has_the_findings_that_it_has_without_sharing() {
    check_each(&Vec::from_iter(0..60), |&seed| {
        let mut random = Rng::with_seed(seed);
        let mut tasks = random.choose_multiple(ALIKE.into_iter().chain(UNLIKE), 4);
        random.shuffle(&mut tasks);
        let project = fleet(&mut random, [6, 30, 56][seed as usize % 3], &tasks);
        let [shared, alone] = ["", "--no-sharing"].map(|flag| {
            let findings = project.analyze(&format!("-i hosts site.yml {flag}")).findings;
            let mut each = Vec::new();
            for finding in findings.iter().map(|it| &it.finding) {
                let task = finding.task.as_ref().map(|task| task.span);
                each.extend(finding.hosts.iter().map(|host| (task, finding.span, finding.severity, *host)));
            }
            each.sort();
            each
        });
        Vec::from_iter((shared != alone).then(|| format!("seed {seed}: {tasks:?}\n{shared:?}\n{alone:?}")))
    });
}

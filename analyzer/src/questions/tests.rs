use std::{fmt::Write, path::PathBuf, sync::Arc};

use playproof_graph::{Name, db::Database};

use super::{
    Coverage, Flag, LimitKind, Limits, Safety, corrections,
    flow::{State, flow},
    limits, tags,
};
use crate::{
    analyze,
    invocation::Invocation,
    report::{Finding, Report, Severity},
};

const TOKEN: &str = "
- {hosts: cp, tasks: [{set_fact: {token: a}}]}
- {hosts: nodes, tasks: [{debug: {msg: '{{ hostvars.cp1.token }}'}}]}";
const TAGGED: &str = "
- hosts: all
  tasks:
    - {ping: {}}
    - {set_fact: {a: 1}, tags: first}
    - {set_fact: {b: '{{ a }}'}, tags: second}
    - {debug: {msg: '{{ b }}'}, tags: third}";

fn as_found(_: &Database, report: &Arc<Report>) -> Vec<Finding> {
    report.findings.clone()
}

fn project(hosts: &str, site: &str) -> (Database, Invocation) {
    let files = [("/p/hosts", hosts), ("/p/site.yml", site)].map(|(path, text)| (PathBuf::from(path), text.to_owned()));
    let invocation = Invocation {
        playbooks: vec!["site.yml".into()],
        inventories: vec!["hosts".into()],
        ..Invocation::new("/p".into())
    };
    (Database::in_memory(files), invocation)
}

fn cluster(nodes: usize, site: &str) -> (Database, Invocation) {
    project(&format!("[cp]\ncp1 port=1\n[nodes]\nn[1:{nodes}]\n"), site)
}

fn limits_of((db, invocation): (Database, Invocation)) -> Limits {
    limits(&db, &invocation, &as_found, &|_| {}).expect("the project can be analyzed")
}

fn on_nodes(task: &str) -> String {
    format!("- {{hosts: all, tasks: [{{set_fact: {{mine: 1}}}}]}}\n- {{hosts: nodes, tasks: [{task}]}}")
}

fn row(limits: &Limits, name: &str) -> (Safety, String) {
    let row = limits.rows.iter().find(|row| row.limit == name).expect("there is a row");
    (row.caused.safety, joined(&row.safe_with))
}

fn joined(names: &[Name]) -> String {
    names.iter().map(Name::as_str).collect::<Vec<_>>().join(",")
}

#[test]
fn a_large_kind_is_sampled_but_a_host_that_others_read_is_not() {
    let found = limits_of(cluster(100, &on_nodes("{debug: {msg: '{{ hostvars.n50.mine }}'}}")));
    assert_eq!(row(&found, "n49"), (Safety::Fails, "n50".into()));
    assert_eq!(row(&found, "n50"), (Safety::Safe, String::new()));
    assert_eq!(found.rows.iter().filter(|row| row.kind == LimitKind::Host && row.like.is_none()).count(), 4);
}

#[test]
fn a_loop_over_a_large_group_needs_all_of_it() {
    let found =
        limits_of(cluster(100, &on_nodes("{debug: {msg: '{{ hostvars[item].mine }}'}, loop: '{{ groups.nodes }}'}")));
    let seventh = found.rows.iter().find(|row| row.limit == "n7").expect("there is a row");
    assert_eq!(seventh.safe_with.len(), 99);
    assert!(!seventh.safe_with.contains(&"n7".into()));
}

#[test]
fn reading_only_the_inventory_of_others_is_independent() {
    let found = limits_of(cluster(100, &on_nodes("{debug: {msg: '{{ hostvars.cp1.port }}'}}")));
    assert!(matches!((found.every_subset_safe, found.coverage), (Some(true), Coverage::Independent)));
}

#[test]
fn symmetry_covers_a_large_inventory() {
    let found =
        limits_of(cluster(100, &on_nodes("{debug: {msg: '{{ hostvars.cp1.mine | default(0) }}'}, run_once: true}")));
    assert!(matches!((found.every_subset_safe, found.coverage), (Some(true), Coverage::Symmetric { .. })));
}

#[test]
fn symmetry_finds_the_number_that_breaks() {
    let count = "groups.nodes | map('extract', hostvars) | selectattr('mine', 'defined') | list | length";
    let found =
        limits_of(cluster(20, &on_nodes(&format!("{{debug: {{msg: '{{{{ nope }}}}'}}, when: \"{count} == 7\"}}"))));
    assert!(matches!(found.coverage, Coverage::Counterexample { hosts, .. } if hosts.len() == 7));
}

#[test]
fn symmetry_is_not_claimed_where_places_matter() {
    for task in [
        "{debug: {msg: '{{ nope }}'}, when: \"ansible_play_hosts == ['n4', 'n9']\"}",
        "{debug: {msg: '{{ nope }}'}, run_once: true, when: \"inventory_hostname == 'n4' and hostvars.cp1.mine is defined\"}",
    ] {
        assert_eq!(limits_of(cluster(20, &on_nodes(task))).every_subset_safe, None, "{task}");
    }
}

#[test]
fn a_finding_of_the_whole_run_is_not_the_limits() {
    assert_eq!(limits_of(cluster(2, &on_nodes("{debug: {msg: '{{ nope }}'}}"))).every_subset_safe, Some(true));
}

#[test]
fn a_correction_survives_an_exclusion() {
    let (db, mut invocation) = cluster(2, TOKEN);
    invocation.limit = Some("all:!cp1".into());
    let found = corrections(&db, &invocation, &analyze(&db, &invocation), &as_found);
    assert_eq!(found.iter().map(|correction| correction.value.as_str()).collect::<Vec<_>>(), ["n1,n2,cp1"]);
}

#[test]
fn tags_are_added_until_nothing_breaks() {
    let (db, invocation) = cluster(1, TAGGED);
    let rows = tags(&db, &invocation, &as_found, &|_| {}).expect("the project can be analyzed").rows;
    let broken = rows.iter().filter(|row| row.caused.safety.breaks());
    let broken: Vec<_> = broken.map(|row| (row.flag, row.tag.as_str(), joined(&row.safe_with))).collect();
    let expected = [
        (Flag::SkipTags, "first", "second,third"),
        (Flag::Tags, "second", "first"),
        (Flag::SkipTags, "second", "third"),
        (Flag::Tags, "third", "first,second"),
    ];
    assert_eq!(broken, expected.map(|(flag, tag, added)| (flag, tag, added.to_owned())));
}

#[test]
fn only_a_tag_whose_tasks_change_nothing_is_idle() {
    let site = "
- hosts: all
  tasks:
    - {command: a, when: false, register: unread, tags: [idle, shared]}
    - {command: a, when: false, register: own, tags: looped}
    - {command: a, when: false, loop: '{{ own.results }}', tags: looped}
    - {command: b, when: false, register: read, tags: registers}
    - {debug: {var: read}, tags: shared}
    - {command: c, when: missing, tags: faulty}
    - {block: [{ping: {}}], rescue: [{ping: {}, when: false, tags: rescues}]}";
    let idle = |site: &str| {
        let (db, invocation) = cluster(1, site);
        joined(&tags(&db, &invocation, &as_found, &|_| {}).expect("it can be analyzed").whole.idle_tags)
    };
    assert_eq!(idle(site), "idle,looped");
    assert_eq!(idle(&format!("{site}\n    - debug: {{var: ansible_skip_tags}}")), "");
    assert_eq!(idle(&format!("{site}\n    - {{ping: {{}}, tags: '{{{{ 1 }}}}'}}")), "");
}

#[test]
fn a_limit_breaks_the_edge_between_plays() {
    let (db, mut invocation) = cluster(2, TOKEN);
    for (limit, state) in [(None, State::Holds), (Some("n1".into()), State::Broken)] {
        invocation.limit = limit;
        for variable in [None, Some("token".into())] {
            let found = flow(&db, &invocation, variable);
            let [edge] = &found.edges[..] else { panic!("{:?}", found.edges) };
            assert_eq!((edge.state, edge.owners[0].as_str()), (state, "cp1"));
            assert_ne!(found.nodes[edge.from].play, found.nodes[edge.to].play);
        }
    }
}

/// A project of up to 7 hosts whose tasks lean on other hosts.
fn generated(seed: u64) -> (Vec<Name>, (Database, Invocation)) {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let (a, b) = (1 + below(3), 1 + below(4));
    let hosts: Vec<Name> =
        (1..=a).map(|n| format!("a{n}").into()).chain((1..=b).map(|n| format!("b{n}").into())).collect();
    let mut site = String::from("- {hosts: all, gather_facts: false, tasks: [{set_fact: {v: 1}}]}\n");
    for _ in 0..=below(2) {
        let serial = ["0", "0", "1", "2", "'50%'"][below(5)];
        let (pattern, group, host) = (["all", "a", "b"][below(3)], ["a", "b"][below(2)], hosts[below(hosts.len())]);
        let _ = writeln!(site, "- hosts: {pattern}\n  gather_facts: false\n  serial: {serial}\n  tasks:");
        for _ in 0..=below(2) {
            let tasks = [
                "debug: {msg: '{{ v }}'}".to_owned(),
                "set_fact: {w: 1}".to_owned(),
                format!("debug: {{msg: '{{{{ hostvars.{host}.v }}}}'}}"),
                format!("debug: {{msg: '{{{{ hostvars.{host}.w | default(0) }}}}'}}"),
                format!("debug: {{msg: '{{{{ hostvars.{host}.w }}}}'}}, when: 'hostvars.{host}.v is defined'"),
                format!("debug: {{msg: '{{{{ hostvars[item].v }}}}'}}, loop: '{{{{ groups.{group} }}}}'"),
                "debug: {msg: '{{ hostvars[item].v }}'}, loop: '{{ ansible_play_hosts }}'".to_owned(),
                format!("set_fact: {{w: 1}}, run_once: true, when: \"inventory_hostname != '{host}'\""),
                format!("debug: {{msg: '{{{{ w }}}}'}}, when: 'ansible_play_batch | length == {}'", 1 + below(3)),
            ];
            let _ = writeln!(site, "    - {{{}}}", tasks[below(tasks.len())]);
        }
    }
    (hosts, project(&format!("[a]\na[1:{a}]\n[b]\nb[1:{b}]\n"), &site))
}

#[test]
fn limits_agree_with_analyzing_every_subset() {
    let mut outcomes = [0; 2];
    for seed in 0..30 {
        let (hosts, (db, invocation)) = generated(seed);
        let errors = |report: &Report| {
            let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
            errors.map(|finding| finding.span).collect::<Vec<_>>()
        };
        let known = errors(&analyze(&db, &invocation));
        let is_safe = |subset: &[Name]| {
            let report = analyze(&db, &Invocation { limit: Some(joined(subset)), ..invocation.clone() });
            errors(&report).iter().all(|span| known.contains(span))
        };
        let subset =
            |bits: usize| (0..hosts.len()).filter(|at| bits >> at & 1 == 1).map(|at| hosts[at]).collect::<Vec<_>>();
        let all_safe = (1..1 << hosts.len()).all(|bits| is_safe(&subset(bits)));
        let found = limits(&db, &invocation, &as_found, &|_| {}).expect("the project can be analyzed");
        assert_eq!(found.every_subset_safe, Some(all_safe), "seed {seed}");
        outcomes[usize::from(all_safe)] += 1;
        for row in found.rows.iter().filter(|row| row.hosts > 0) {
            assert_eq!(row.caused.safety == Safety::Safe, is_safe(&[row.limit]), "seed {seed}: {}", row.limit);
            let widened = [&[row.limit], &*row.safe_with].concat();
            assert!(is_safe(&widened), "seed {seed}: {widened:?}");
            for at in 1..widened.len() {
                assert!(!is_safe(&[&widened[..at], &widened[at + 1..]].concat()), "seed {seed}: {widened:?}");
            }
        }
    }
    assert!(outcomes.iter().all(|count| *count >= 5), "{outcomes:?}");
}

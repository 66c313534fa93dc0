//! Evaluating similar hosts together changes nothing but the time taken.

use std::{collections::BTreeSet, env};

use playproof::triage::Outcome;
use playproof_analyzer::report::Verdict;

use crate::{
    generator::{Generated, generate, with_more_hosts},
    project::{Project, check_each},
};

#[test]
fn sharing_changes_no_finding_and_no_verdict() {
    compare(200, 0);
}

/// In a fleet, a template that cannot fail on either branch is not told apart, so more of its reads count as proven.
#[test]
fn in_a_fleet_sharing_changes_no_finding() {
    compare(30, 48);
}

/// `SEEDS=5000` searches further.
fn compare(seeds: u64, more_hosts: usize) {
    let seeds = Vec::from_iter(0..env::var("SEEDS").map_or(seeds, |count| count.parse().unwrap()));
    check_each(&seeds, |&seed| {
        let Generated { archive, arguments } = with_more_hosts(seed, more_hosts);
        let project = Project::new(&archive);
        let [mut shared, apart] =
            ["", "--no-sharing"].map(|flag| summary(&project, &project.analyze(&format!("{arguments} {flag}"))));
        shared.retain(|line| more_hosts == 0 || apart.contains(line) || !line.ends_with("Proven"));
        let only = |these: &BTreeSet<String>, others| Vec::from_iter(these.difference(others).cloned()).join("\n");
        let (with, without) = (only(&shared, &apart), only(&apart, &shared));
        let complaint = || format!("seed {seed}: {arguments}\nwith sharing:\n{with}\nwithout:\n{without}\n{archive}");
        Vec::from_iter((shared != apart).then(complaint))
    });
}

#[test]
fn the_host_that_runs_a_task_once_knows_its_own_result_when_it_ends_the_play() {
    let project = Project::new(
        "-- site.yml --
- hosts: all
  tasks:
    - {command: check, register: probe, failed_when: false, run_once: true}
    - {meta: end_host, when: probe.rc != 0}
    - {meta: end_play, when: probe.rc == 0}
    - debug: {msg: '{{ playbook_dir }}'}",
    );
    let [shared, apart] =
        ["", "--no-sharing"].map(|flag| summary(&project, &project.analyze(&format!("-i a,b,c site.yml {flag}"))));
    assert_eq!((shared.len(), &shared), (2, &apart));
}

/// The hosts of one lane hold `own` as a column. Whatever looks at its type must see each host's own value.
#[test]
fn a_value_that_differs_by_host_is_used_as_it_is_on_each_host_alone() {
    let values = [
        ["[[a, b], [c]]", "[[a], [c, d]]", "[b, c]", "[]"],
        ["[{key: a, kids: [x]}]", "[{key: b, kids: []}]", "[{key: a, kids: [y]}, {key: b, kids: [z]}]", "[]"],
        ["{a: 1}", "{a: 2}", "{b: 1}", "{key: a}"],
        ["null", "[a, b]", "{a: 1}", "a"],
        ["1", "true", "1.0", "0"],
    ];
    let probe = |value: &str| {
        format!("debug: {{msg: '{{{{ nothing }}}}'}}, when: \"(({value}) | string | hash('md5'))[0] in '01234567'\"")
    };
    let loops =
        ["items", "list", "dict", "nested", "together", "flattened", "indexed_items"].into_iter().flat_map(|name| {
            ["'{{ own }}'", "['{{ own }}']", "['{{ own }}', [x, y]]"]
                .map(|terms| format!("{}, with_{name}: {terms}", probe("item")))
        });
    let expressions = [
        "own",
        "[own] | flatten",
        "query('items', own, [x])",
        "lookup('list', own, 'x')",
        "dict(**own)",
        "own | sort(attribute='key')",
        "own | items2dict(value_name='kids')",
        "own.pop(0)",
    ];
    let tasks = Vec::from_iter(loops.chain(expressions.map(probe)));
    check_each(&tasks, |task| {
        let differs = |(values, version): &([&str; 4], &str)| {
            let files =
                values.iter().enumerate().map(|(at, value)| format!("-- host_vars/h{at}.yml --\nown: {value}\n"));
            let play = format!("-- site.yml --\n- {{hosts: all, gather_facts: false, tasks: [{{{task}}}]}}\n");
            let project = Project::new(&files.chain([play]).collect::<String>());
            let [shared, apart] = ["", "--no-sharing"].map(|flag| {
                let outcome = project
                    .analyze(&format!("-i none,h0,h1,h2,h3 -l !none --ansible-version {version} site.yml {flag}"));
                let findings = outcome.findings.iter().map(|reported| &reported.finding);
                BTreeSet::from_iter(findings.flat_map(|it| it.hosts.iter().map(|host| format!("{:?} {host}", it.rule))))
            });
            shared != apart
        };
        let runs = values.into_iter().flat_map(|values| ["2.16", "2.21"].map(|version| (values, version)));
        Vec::from_iter(runs.filter(differs).map(|run| format!("{task} on {run:?}")))
    });
}

#[test]
fn generated_projects_share_hosts_and_get_every_verdict() {
    let outcomes = Vec::from_iter((0..20).map(generate).map(|it| Project::new(&it.archive).analyze(&it.arguments)));
    let shares = |outcome: &&Outcome| outcome.runs[0].1.kinds.iter().any(|kind| kind.len() > 1);
    assert!(outcomes.iter().filter(shares).count() >= 10);
    assert!(outcomes.iter().all(|outcome| !outcome.aborted));
    for verdict in [Verdict::Proven, Verdict::MayFail, Verdict::Fails] {
        assert!(outcomes.iter().any(|outcome| outcome.count_reads(verdict) > 0), "{verdict:?}");
    }
}

fn summary(project: &Project, outcome: &Outcome) -> BTreeSet<String> {
    let place = |span| project.place_of(span);
    let findings = outcome.findings.iter().map(|reported| {
        let it = &reported.finding;
        let task = it.task.as_ref().map(|task| project.line_of(task.span));
        let hosts = Vec::from_iter(it.hosts.iter().map(|host| host.as_str())).join(",");
        format!("{} {:?} {:?} {:?} in {task:?} on {hosts}", place(it.span), it.severity, it.rule, it.variable)
    });
    findings.chain(outcome.reads.iter().map(|read| format!("{} {:?}", place(read.span), read.verdict))).collect()
}

//! Every printed condition implies its failure, and a certain finding needs none.
//!
//! The playbooks are small enough to be run here, in every state of the host.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::project::{Project, check_each};

const PROBES: usize = 3;
const ANSWERS: [&str; 3] = ["a", "b", "anything else"];
const FAMILIES: [&str; 3] = ["Debian", "RedHat", "Suse"];

/// The answer of each probe, and then the family, as indexes.
type State = [usize; PROBES + 1];

enum Test {
    Is {
        subject: usize,
        value: usize,
    },
    /// With the `not` inside the test, or inside the operator.
    IsNot {
        subject: usize,
        value: usize,
        as_test: bool,
    },
    Not(Box<Test>),
    And(Box<[Test; 2]>),
    Or(Box<[Test; 2]>),
}

struct Task {
    sets: bool,
    variable: usize,
    when: Vec<Test>,
}

impl Test {
    fn random(rng: &mut Rng, depth: usize) -> Test {
        let both = |rng: &mut Rng| Box::new([(); 2].map(|()| Test::random(rng, depth - 1)));
        match if depth == 0 { rng.usize(..3) } else { rng.usize(..6) } {
            0 => Test::IsNot { subject: rng.usize(..PROBES), value: rng.usize(..2), as_test: rng.bool() },
            1..3 => Test::Is { subject: rng.usize(..=PROBES), value: rng.usize(..2) },
            3 => Test::Not(Box::new(Test::random(rng, depth - 1))),
            4 => Test::And(both(rng)),
            _ => Test::Or(both(rng)),
        }
    }

    fn text(&self) -> String {
        match self {
            Test::Is { subject: PROBES, value } => format!("ansible_os_family == '{}'", FAMILIES[*value]),
            Test::Is { subject, value } => format!("probe{subject}.stdout == '{}'", ANSWERS[*value]),
            Test::IsNot { subject, value, as_test: true } => {
                format!("probe{subject}.stdout is not eq('{}')", ANSWERS[*value])
            }
            Test::IsNot { subject, value, .. } => format!("probe{subject}.stdout not in ['{}']", ANSWERS[*value]),
            Test::Not(test) => format!("not ({})", test.text()),
            Test::And(both) => format!("({}) and ({})", both[0].text(), both[1].text()),
            Test::Or(both) => format!("({}) or ({})", both[0].text(), both[1].text()),
        }
    }

    fn holds(&self, state: State) -> bool {
        match self {
            Test::Is { subject, value } => state[*subject] == *value,
            Test::IsNot { subject, value, .. } => state[*subject] != *value,
            Test::Not(test) => !test.holds(state),
            Test::And(both) => both.iter().all(|test| test.holds(state)),
            Test::Or(both) => both.iter().any(|test| test.holds(state)),
        }
    }

    /// The part of it that is written so, give or take brackets.
    fn part(&self, text: &str) -> Option<&Test> {
        match self {
            _ if [self.text(), format!("({})", self.text())].contains(&text.to_owned()) => Some(self),
            Test::Is { .. } | Test::IsNot { .. } => None,
            Test::Not(test) => test.part(text),
            Test::And(both) | Test::Or(both) => both.iter().find_map(|test| test.part(text)),
        }
    }
}

fn states() -> impl Iterator<Item = State> {
    (0..3_usize.pow(PROBES as u32 + 1)).map(|number| std::array::from_fn(|at| number / 3_usize.pow(at as u32) % 3))
}

/// The reads that fail, if the run carries on after each.
fn failing(tasks: &[Task], state: State) -> Vec<usize> {
    let (mut defined, mut failed) = (BTreeSet::new(), Vec::new());
    for (index, task) in tasks.iter().enumerate().filter(|(_, task)| task.when.iter().all(|test| test.holds(state))) {
        if task.sets {
            defined.insert(task.variable);
        } else if !defined.contains(&task.variable) {
            failed.push(index);
        }
    }
    failed
}

fn clause_holds(tasks: &[Task], clause: &str, state: State) -> bool {
    let names_family = |platforms: &str| platforms.contains(FAMILIES[state[PROBES]]);
    if let Some(platforms) = clause.strip_prefix("on any platform but ") {
        return !names_family(platforms);
    }
    if let Some(platforms) = clause.strip_prefix("on ") {
        return names_family(platforms);
    }
    let (text, truth) = clause.trim_start_matches('`').split_once("` is ").unwrap_or_else(|| panic!("{clause}"));
    let test = tasks.iter().flat_map(|task| &task.when).find_map(|test| test.part(text));
    test.unwrap_or_else(|| panic!("nothing is written as {text}")).holds(state) == (truth == "true")
}

/// The complaints, and the length of each finding's condition.
fn check(seed: u64) -> (Vec<String>, Vec<usize>) {
    let rng = &mut Rng::with_seed(seed);
    let tasks = Vec::from_iter((0..8).map(|index| Task {
        sets: index < 2 || rng.bool(),
        variable: rng.usize(..3),
        when: Vec::from_iter((0..rng.usize(..5)).map(|_| Test::random(rng, 2))),
    }));
    let mut files = String::from(
        "-- playproof.yml --\nplatforms: [Debian family, RedHat family, Suse]\n-- site.yml --\n- hosts: all\n  tasks:\n",
    );
    files.extend((0..PROBES).map(|probe| format!("  - {{command: probe, register: probe{probe}}}\n")));
    for (index, Task { sets, variable, when }) in tasks.iter().enumerate() {
        let action =
            if *sets { format!("set_fact: v{variable}=1") } else { format!("debug: msg={{{{ v{variable} }}}}") };
        files += &format!(
            "  - name: '{index}'\n    {action}\n    when: {:?}\n",
            Vec::from_iter(when.iter().map(Test::text))
        );
    }
    let (mut complaints, mut lengths) = (Vec::new(), Vec::new());
    for reported in Project::new(&files).analyze("-i host, site.yml --ansible-version 2.18").findings {
        let finding = reported.finding;
        let index: usize = finding.task.as_ref().unwrap().name.parse().unwrap();
        let clauses = finding.condition.map(|condition| condition.0).unwrap_or_default();
        let meant = Vec::from_iter(states().filter(|state| clauses.iter().all(|it| clause_holds(&tasks, it, *state))));
        let is_met = |state: &State| match failing(&tasks, *state) {
            failed if finding.certain => failed.first().is_some_and(|first| *first <= index),
            failed => failed.contains(&index),
        };
        if meant.is_empty() || !meant.iter().all(is_met) || (finding.certain && !clauses.is_empty()) {
            complaints.push(format!("seed {seed}, task {index}, certain: {}: {clauses:?}\n{files}", finding.certain));
        }
        lengths.push(clauses.len());
    }
    (complaints, lengths)
}

#[test]
fn a_condition_is_enough_for_its_failure() {
    let lengths = std::sync::Mutex::new(BTreeSet::new());
    check_each(&Vec::from_iter(0..150), |seed| {
        let (complaints, seen) = check(*seed);
        lengths.lock().unwrap().extend(seen);
        complaints
    });
    assert!(lengths.into_inner().unwrap().is_superset(&[0, 1, 2, 3, 4].into()), "the playbooks vary too little");
}

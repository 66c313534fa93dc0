//! Knowing less never proves more.
//!
//! Each conformance case has one constant replaced by something that only the run knows. That may come to the same
//! constant, so a read that failed can still fail: it must not be proven, and it must not vanish without a blind spot.

use std::{
    env,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use fastrand::Rng;
use playproof::triage::Outcome;
use playproof_analyzer::report::Verdict;
use playproof_graph::fs;

use crate::{
    conformance::cases,
    project::{Project, check_each, file_mark},
};

/// Each may come to any value. The first is the same for every host, and the last is one that is not computed.
const UNKNOWNS: [&str; 3] = ["lookup('env', 'X') | from_yaml", "lookup('pipe', 'x') | from_yaml", "lookup('acme.a.b')"];

/// Ansible never templates these, or takes them as expressions.
const NOT_TEMPLATED: [&str; 12] = [
    "register",
    "listen",
    "when",
    "until",
    "that",
    "changed_when",
    "failed_when",
    "break_when",
    "var",
    "meta",
    "plugin",
    "type",
];

/// `REPLACEMENTS` and `SEED` search further.
#[test]
fn a_failing_read_is_never_proven_or_lost_for_a_constant_that_only_the_run_knows() {
    let count = env::var("REPLACEMENTS").map_or(12, |count| count.parse().unwrap());
    let seed = env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    let tried = AtomicUsize::new(0);
    check_each(&cases(), |case| {
        // By the name, so that a new case leaves the others' replacements as they are.
        let seed = case.name.bytes().fold(seed, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
        let (mut random, records) = (Rng::with_seed(seed), case.records());
        let arguments = &records[random.usize(..records.len())].arguments;
        let project = Project::new(&case.text);
        let mut failing = reads(&project, &project.analyze(arguments));
        failing.retain(|(_, verdict)| matches!(verdict, Verdict::Fails | Verdict::MayFail));
        if failing.is_empty() {
            return Vec::new();
        }
        let mut complaints = Vec::new();
        for (range, new) in random.choose_multiple(replacements(&case.text, &mut Rng::with_seed(seed)), count) {
            let mut text = case.text.clone();
            text.replace_range(range.clone(), &new);
            let line = text[text[..range.start].rfind('\n').unwrap() + 1..].lines().next().unwrap().trim();
            let project = Project::new(&text);
            let outcome = project.analyze(arguments);
            let now = reads(&project, &outcome);
            tried.fetch_add(1, Relaxed);
            // A read that held the constant is now another read.
            for (read, _) in
                failing.iter().filter(|((_, read), _)| text.matches(read).count() == case.text.matches(read).count())
            {
                let verdicts = Vec::from_iter(now.iter().filter(|(other, _)| other == read).map(|(_, it)| *it));
                let fault = match verdicts.as_slice() {
                    [] if outcome.not_checked.is_empty() && !outcome.aborted => "lost",
                    [_, ..] if verdicts.iter().all(|verdict| *verdict == Verdict::Proven) => "proven",
                    _ => continue,
                };
                complaints.push(format!("{}: {read:?} is {fault} with `{line}` ({arguments})", case.name));
            }
        }
        complaints
    });
    assert!(tried.into_inner() > 500);
}

#[test]
fn a_search_of_many_items_that_may_be_absent_is_unknown_and_still_one_condition() {
    let verdicts = |items: usize| {
        let mut files = String::from("-- site.yml --\n- hosts: all\n  vars: {seen: []}\n  tasks:\n");
        for probe in (0..items).map(|index| format!("probe{index}")) {
            files += &format!("  - {{command: probe, register: {probe}, failed_when: false}}\n");
            files +=
                &format!("  - {{set_fact: {{seen: '{{{{ seen + [{probe}.stdout] }}}}'}}, when: {probe}.rc == 0}}\n");
        }
        files += r#"  - {set_fact: {same: 1, implied: 1, bare: 1}, when: '"a" in seen'}
  - {debug: {msg: '{{ same }}'}, when: '"a" in seen'}
  - {debug: {msg: '{{ implied }}'}, when: 'probe1.rc == 0 and probe1.stdout == "a"'}
  - {debug: {msg: '{{ bare }}'}}"#;
        let project = Project::new(&files);
        let reads = reads(&project, &project.analyze("-i host, site.yml"));
        ["same", "implied", "bare"].map(|name| reads.iter().find(|((_, read), _)| read == name).unwrap().1)
    };
    assert_eq!(verdicts(6), [Verdict::Proven, Verdict::Proven, Verdict::MayFail]);
    assert_eq!(verdicts(7), [Verdict::Proven, Verdict::Unknown, Verdict::MayFail]);
}

/// Each read by its line and its text.
fn reads(project: &Project, outcome: &Outcome) -> Vec<((String, String), Verdict)> {
    let name = |span| (project.line_of(span), fs::snippet(&project.db, span).to_string());
    outcome.reads.iter().filter(|read| read.span.in_file()).map(|read| (name(read.span), read.verdict)).collect()
}

/// The constants of the YAML files and templates, each with what to write in its place. No line moves.
fn replacements(case: &str, random: &mut Rng) -> Vec<(Range<usize>, String)> {
    let (mut found, mut file, mut start, mut key, mut sets_facts) = (Vec::new(), "", 0, "", None);
    for line in case.split_inclusive('\n') {
        let (at, indent) = (start, line.len() - line.trim_start_matches([' ', '-']).len());
        start += line.len();
        file = file_mark(line.trim_end()).unwrap_or(file);
        let is_inventory = file.contains("hosts") || file.contains("inventory");
        if file_mark(line.trim_end()).is_some() || is_inventory || !(file.ends_with(".yml") || file.ends_with(".j2")) {
            continue;
        }
        let unknown = UNKNOWNS[random.usize(..UNKNOWNS.len())];
        let quoted = format!("\"{{{{ {unknown} }}}}\"");
        sets_facts = sets_facts.filter(|outer| *outer < indent);
        let (name, value) = match line[indent..].trim_end().split_once(':') {
            Some((name, value)) if is_plain(name) && (value.is_empty() || value.starts_with(' ')) => {
                (name, value.trim())
            }
            _ => ("", line[indent..].trim_end()),
        };
        key = if name.is_empty() { key } else { name.rsplit('.').next().unwrap() };
        let range_of = |part: &str| {
            let offset = at + (part.as_ptr() as usize - line.as_ptr() as usize);
            offset..offset + part.len()
        };
        if sets_facts.is_some_and(|outer| indent == outer + 2) && !name.is_empty() && name != "cacheable" {
            found.push((range_of(name), quoted.clone()));
        }
        if key == "set_fact" && value.is_empty() {
            sets_facts = Some(indent);
        }
        let is_scalar = !name.is_empty() || line.trim_start().starts_with("- ");
        if is_scalar && is_plain(value) && file.ends_with(".yml") && !NOT_TEMPLATED.contains(&key) {
            found.push((range_of(value), quoted));
        }
        // A string inside Jinja, where the YAML around it lets it have any quotes.
        let is_jinja = |before: &str| before.matches("{{").count() > before.matches("}}").count() || name == "when";
        let pieces = Vec::from_iter(value.split('\''));
        for piece in pieces.iter().skip(1).step_by(2).filter(|piece| is_plain(piece) && !value.starts_with('\'')) {
            let Range { start, end } = range_of(piece);
            if is_jinja(&case[at..start]) {
                found.push((start - 1..end + 1, format!("({unknown})")));
            }
        }
    }
    found
}

fn is_plain(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric) && text.chars().all(|it| it.is_alphanumeric() || "_./-".contains(it))
}

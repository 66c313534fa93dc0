//! `check` against brute force: on generated projects, it finds the faults that `analyze` finds under some valid
//! combination of the switches, and no others. `PROJECTS=N` tries more of them.

use std::{collections::BTreeSet, env, path::Path};

use fastrand::Rng;
use playproof::{Workspace, args::RunArgs, commands::check};
use playproof_analyzer::{
    analyze,
    invocation::Invocation,
    report::{Finding, Rule, Severity},
};
use playproof_graph::{db::Database, fs};

const PROJECTS: u64 = 25;
const MODES: [&str; 3] = ["plain", "fast", "safe"];

struct Generator {
    rng: Rng,
    flags: usize,
    /// The YAML of the role's tasks, and of the files that they include.
    files: Vec<(String, String)>,
}

impl Generator {
    fn test(&mut self) -> String {
        let (flag, mode) = (self.rng.usize(..self.flags), MODES[self.rng.usize(..MODES.len())]);
        match self.rng.u8(..9) {
            0 | 1 => format!("flag{flag}"),
            2 => format!("flag{flag} | bool"),
            3 | 4 => format!("not flag{flag}"),
            5 => format!("mode == '{mode}'"),
            6 => format!("mode not in ['{mode}']"),
            7 => "derived | bool".to_owned(),
            _ => format!("'web' {} group_names", ["in", "not in"][self.rng.usize(..2)]),
        }
    }

    fn guard(&mut self) -> String {
        match self.rng.u8(..4) {
            0 => format!("({}) and ({})", self.test(), self.test()),
            1 => format!("({}) or ({})", self.test(), self.test()),
            _ => self.test(),
        }
    }

    fn tasks(&mut self, count: usize, depth: usize) -> String {
        let mut tasks = String::new();
        for _ in 0..count {
            let (guard, name) = (self.guard(), self.rng.usize(..3));
            tasks += &match self.rng.u8(..12) {
                0..=2 => format!("- set_fact: {{fact{name}: 1}}\n"),
                3 => format!("- command: id\n  register: result{name}\n"),
                4..=6 => format!("- debug: {{msg: \"{{{{ fact{name} }}}}\"}}\n"),
                7 => format!("- debug: {{msg: \"{{{{ result{name}.stdout }}}}\"}}\n"),
                8 => format!("- debug: {{msg: \"{{% if {} %}}{{{{ fact{name} }}}}{{% endif %}}\"}}\n", self.test()),
                9 => "- debug: {msg: \"{{ ports[mode] }}\"}\n".to_owned(),
                10 if depth > 0 => {
                    let (text, file) = (self.tasks(3, depth - 1), format!("part{}.yml", self.files.len()));
                    self.files.push((file.clone(), text));
                    format!("- {}: {file}\n", ["include_tasks", "import_tasks"][self.rng.usize(..2)])
                }
                _ => format!("- assert: {{that: \"{}\"}}\n", self.guard()),
            };
            tasks += &format!("  when: \"{guard}\"\n");
        }
        tasks
    }
}

/// The files, and how many flags they have beside `mode`.
fn project(seed: u64) -> (Vec<(String, String)>, usize) {
    let mut rng = Rng::with_seed(seed);
    let flags = rng.usize(1..=5);
    let mut defaults = String::from_iter((0..flags).map(|flag| format!("flag{flag}: {}\n", rng.bool())));
    let mut generator = Generator { rng, flags, files: Vec::new() };
    defaults += &format!("mode: plain\nderived: \"{{{{ flag0 and not flag{} }}}}\"\n", flags / 2);
    // Every name has a setter, since one without is an input.
    let setters = "- set_fact: {fact0: 1, fact1: 1, fact2: 1}\n".to_owned()
        + &String::from_iter((0..3).map(|name| format!("- command: id\n  register: result{name}\n")));
    let main = format!(
        "- assert: {{that: \"mode in {}\"}}\n{}{setters}",
        format!("{MODES:?}").replace('"', "'"),
        generator.tasks(10, 2)
    );
    let tasks = generator.files.into_iter().chain([("main.yml".to_owned(), main)]);
    let mut files = Vec::from_iter(tasks.map(|(name, text)| (format!("roles/app/tasks/{name}"), text)));
    files.extend(
        [
            ("roles/app/defaults/main.yml", &*defaults),
            ("roles/app/vars/main.yml", "ports: {plain: 1, fast: 2}\n"),
            ("hosts", "[web]\nweb1\n[db]\ndb1\n"),
            ("site.yml", "- hosts: all\n  gather_facts: false\n  roles: [app]\n"),
        ]
        .map(|(name, text)| (name.to_owned(), text.to_owned())),
    );
    (files, flags)
}

fn fault(db: &Database, finding: &Finding) -> Option<String> {
    let (line, column) = fs::position(db, finding.span);
    let variable = finding.variable.as_deref().unwrap_or(finding.rule.name());
    (finding.severity > Severity::Note).then(|| format!("{}:{line}:{column} {variable}", finding.span.file))
}

/// `None` if no combination is valid.
fn brute_force(db: &Database, flags: usize) -> Option<BTreeSet<String>> {
    let mut faults: Option<BTreeSet<String>> = None;
    for (bits, mode) in (0..1 << flags).flat_map(|bits| MODES.map(|mode| (bits, mode))) {
        let values = String::from_iter((0..flags).map(|flag| format!("flag{flag}: {}, ", bits >> flag & 1 == 1)));
        let invocation = Invocation {
            playbooks: vec!["site.yml".into()],
            inventories: vec!["hosts".into()],
            extra_vars: vec![format!("{{{values}mode: {mode}}}")],
            ..Invocation::new("/project".into())
        };
        let report = analyze(db, &invocation);
        if report.findings.iter().all(|finding| finding.rule != Rule::FailingAssertion) {
            faults.get_or_insert_default().extend(report.findings.iter().filter_map(|finding| fault(db, finding)));
        }
    }
    faults
}

#[test]
fn check_finds_the_faults_of_the_valid_combinations_and_no_others() {
    let (mut total, mut wrong) = (0, Vec::new());
    for seed in 0..env::var("PROJECTS").map_or(PROJECTS, |number| number.parse().unwrap()) {
        let (files, flags) = project(seed);
        let db = Database::in_memory(files.iter().map(|(name, text)| (Path::new("/project").join(name), text.clone())));
        let workspace = Workspace::new(&db, "/project".into(), Default::default());
        let outcome = check::find(&db, &workspace, &RunArgs::default()).unwrap();
        let is_narrowed = |runs: &[usize]| runs.first().is_some_and(|&run| outcome.runs[run].0.invocation.check);
        let found = outcome.findings.iter().filter(|reported| !is_narrowed(&reported.runs));
        let found = BTreeSet::from_iter(found.filter_map(|reported| fault(&db, &reported.finding)));
        let Some(expected) = brute_force(&db, flags) else { continue };
        total += expected.len();
        if found != expected {
            let text = String::from_iter(files.iter().map(|(name, text)| format!("-- {name} --\n{text}")));
            let (missed, extra) = (&expected - &found, &found - &expected);
            wrong.push(format!("seed {seed}: missed {missed:?}, extra {extra:?}\n{text}"));
        }
    }
    assert!(
        wrong.is_empty(),
        "{} projects differ, among them:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(2)].join("\n")
    );
    assert!(total >= 40, "the projects have only {total} faults");
    println!("{total} faults");
}

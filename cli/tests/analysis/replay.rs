//! After an edit, a replay finds what a whole run does, and evaluates only what the edit reaches.

use std::{
    env,
    ops::Range,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use fastrand::Rng;
use playproof_analyzer::{Revision, analyze, invocation::Invocation, record, report::Report, revise};
use playproof_graph::fs;

use crate::{
    conformance::cases,
    generator::generate,
    project::{Project, check_each},
};

const SITE: &str = "
-- site.yml --
- hosts: all
  gather_facts: false
  roles: [first, second]
-- roles/first/defaults/main.yml --
url: 'db:{{ port }}'
user: admin
-- roles/first/tasks/main.yml --
- command: check
  register: probe
- set_fact: {port: 80}
  when: probe.stdout == inventory_hostname
-- roles/second/tasks/main.yml --
- debug: {msg: '{{ url }}'}
  when: probe.stdout == inventory_hostname
- debug: {msg: '{{ user }}'}
- template: {src: motd.j2, dest: /etc/motd}
- template: {src: motd.j2, dest: /etc/issue}
- debug: {msg: '{{ probe.rc }}'}
-- roles/second/templates/motd.j2 --
{{ user }}
-- hosts --
a
b
";

#[test]
fn a_replay_evaluates_only_what_the_edit_reaches() {
    for (file, old, new, evaluated, findings) in [
        ("roles/first/tasks/main.yml", "command: check", "command: other", 2, 0),
        ("roles/first/tasks/main.yml", "port: 80", "port: 81", 3, 0),
        ("roles/first/tasks/main.yml", "port: 80", "prot: 80", 3, 1),
        ("roles/first/tasks/main.yml", "- command", "- ping:\n- command", 5, 0),
        ("roles/first/defaults/main.yml", "admin", "root", 3, 0),
        ("roles/first/defaults/main.yml", "user:", "usr:", 3, 3),
        ("roles/second/templates/motd.j2", "user", "usr", 2, 2),
        ("roles/second/tasks/main.yml", "probe.rc", "probe.cr", 5, 1),
    ] {
        let mut editing = Editing::new(Project::new(SITE), "-i hosts site.yml").unwrap();
        editing.change(file, old, new);
        let revision = editing.revise().unwrap();
        assert_eq!((revision.evaluated, revision.report.findings.len()), (evaluated, findings), "{new}");
        assert_eq!(difference(&revision.report, &editing.whole()), None, "{new}");
    }
}

#[test]
fn a_replay_tells_apart_what_python_takes_for_equal() {
    for (old, new) in [("{a: [1], b: 2}", "{b: 2, a: [1]}"), ("[1]", "[true]")] {
        let project = Project::new(
            "-- site.yml --
- hosts: all
  tasks:
    - set_fact: {sizes: {a: [1], b: 2}}
    - import_tasks: use.yml
-- use.yml --
- debug: {msg: \"{{ {'a[1]': 0}[sizes | first ~ sizes.a] }}\"}",
        );
        let mut editing = Editing::new(project, "-i one, site.yml").unwrap();
        assert_eq!(editing.whole().findings, []);
        editing.change("site.yml", old, new);
        assert_eq!(editing.revise().unwrap().report.findings.len(), 1, "{new}");
    }
}

#[test]
fn an_edit_of_the_inventory_or_a_new_file_needs_a_whole_run() {
    let mut editing = Editing::new(Project::new(SITE), "-i hosts site.yml").unwrap();
    editing.change("hosts", "b", "c");
    assert!(editing.revise().is_none());
    editing.record();
    editing.change("roles/second/templates/motd.j2", "user", "lookup('file', 'hosts')");
    assert!(editing.revise().is_some());
    editing.record();
    editing.change("hosts", "c", "c user=other");
    assert!(editing.revise().is_none());
    editing.record();
    editing.project.db.set_text(Path::new("/project/roles/first/tasks/new.yml"), Some(String::new()));
    assert!(editing.revise().is_none());
}

#[test]
fn replays_of_the_conformance_cases_agree_with_whole_runs() {
    let cases = Vec::from_iter(cases().into_iter().zip(0..));
    check_each(&cases, |(case, seed)| {
        let Some(editing) = Editing::new(Project::new(&case.text), &case.records()[0].arguments) else { return vec![] };
        editing.at_random(*seed, edits(4)).complaints.iter().map(|it| format!("{}: {it}", case.name)).collect()
    });
}

#[test]
fn replays_of_generated_projects_agree_with_whole_runs() {
    let replays = AtomicUsize::new(0);
    check_each(&Vec::from_iter(0..40), |&seed| {
        let generated = generate(seed);
        let tally =
            Editing::new(Project::new(&generated.archive), &generated.arguments).unwrap().at_random(seed, edits(6));
        replays.fetch_add(tally.evaluated.len(), Relaxed);
        tally.complaints.iter().map(|it| format!("seed {seed}: {it}")).collect()
    });
    assert!(replays.into_inner() > 200);
}

/// `PROJECT` is a folder, which is only read, and `ARGUMENTS` are those of `analyze` there.
#[test]
#[ignore = "needs a project on disk"]
fn replays_of_a_real_project_agree_with_whole_runs() {
    check_each(&[()], |()| {
        let [folder, arguments] = ["PROJECT", "ARGUMENTS"].map(|name| env::var(name).expect(name));
        let editing = Editing::new(Project::on_disk(Path::new(&folder)), &arguments).unwrap();
        let Tally { mut evaluated, complaints } = editing.at_random(1, edits(200));
        evaluated.sort_unstable();
        let (count, median) = (evaluated.len(), evaluated[evaluated.len() / 2]);
        println!("{count} replays, {} differ; the median evaluates {median}% of the steps", complaints.len());
        complaints
    });
}

/// `EDITS=100` searches further.
fn edits(usual: usize) -> usize {
    env::var("EDITS").map_or(usual, |count| count.parse().unwrap())
}

struct Editing {
    project: Project,
    invocation: Invocation,
}

#[derive(Default)]
struct Tally {
    /// For each replay, the percentage of the steps.
    evaluated: Vec<usize>,
    complaints: Vec<String>,
}

impl Editing {
    fn new(project: Project, arguments: &str) -> Option<Editing> {
        let invocation = project.invocation(arguments)?;
        let editing = Editing { project, invocation };
        editing.record();
        Some(editing)
    }

    fn record(&self) {
        record(&self.project.db, &self.invocation);
    }

    fn revise(&self) -> Option<Revision> {
        revise(&self.project.db, &self.invocation)
    }

    fn whole(&self) -> Report {
        Report::clone(&analyze(&self.project.db, &self.invocation))
    }

    fn text(&self, path: &Path) -> String {
        fs::text(&self.project.db, path).unwrap_or_default().to_string()
    }

    fn change(&mut self, file: &str, old: &str, new: &str) {
        let path = self.invocation.cwd.join(file);
        self.project.db.set_text(&path, Some(self.text(&path).replacen(old, new, 1)));
    }

    /// Edits pile up, or are undone, and now and then the damaged project is recorded.
    fn at_random(mut self, seed: u64, edits: usize) -> Tally {
        let (mut random, mut tally, report) = (Rng::with_seed(seed), Tally::default(), self.whole());
        let mut files = report.files.clone();
        files.extend(report.reads.iter().map(|read| read.span.path().to_owned()));
        files.retain(|file| !self.text(file).is_empty());
        files.sort();
        files.dedup();
        let mut originals: Vec<(PathBuf, String)> = Vec::new();
        for _ in 0..edits {
            let Some(file) = random.choice(&files) else { break };
            let mut text = self.text(file);
            let (range, new) = edit(&mut random, &text);
            let line = text[..range.start].matches('\n').count() + 1;
            let what = format!("{}:{line}: {:?} to {new:?}", file.display(), &text[range.clone()]);
            originals.push((file.clone(), text.clone()));
            text.replace_range(range, &new);
            self.project.db.set_text(file, Some(text));
            self.check(&what, &mut tally);
            if random.u8(..4) == 0 {
                self.record();
            }
            if random.u8(..3) > 0 {
                originals.drain(..).rev().for_each(|(file, text)| self.project.db.set_text(&file, Some(text)));
                self.check(&format!("undoing {what}"), &mut tally);
                self.record();
            }
        }
        tally
    }

    fn check(&self, edit: &str, tally: &mut Tally) {
        let Some(Revision { report, evaluated, recorded }) = self.revise() else { return };
        tally.evaluated.push(100 * evaluated / recorded.max(1));
        tally.complaints.extend(difference(&report, &self.whole()).map(|difference| format!("{edit}\n{difference}")));
    }
}

fn edit(random: &mut Rng, text: &str) -> (Range<usize>, String) {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let words = Vec::from_iter(text.split(|letter| !is_letter(letter)).filter(|word| !word.is_empty()));
    let place = |part: &str| {
        let start = part.as_ptr() as usize - text.as_ptr() as usize;
        start..start + part.len()
    };
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let (Some(word), Some(other), Some(line)) = (random.choice(&words), random.choice(&words), random.choice(&lines))
    else {
        return (0..0, "x".into());
    };
    match random.u8(..8) {
        0..3 => (place(word), format!("{word}x")),
        3..5 => (place(word), other.to_string()),
        5 => (place(line), String::new()),
        6 => (place(line), line.repeat(2)),
        _ => (place(line), format!("\n{line}")),
    }
}

/// In all that an editor shows.
fn difference(replayed: &Report, whole: &Report) -> Option<String> {
    let lines = |report: &Report| {
        let findings = report.findings.iter().map(|finding| format!("{finding:?}"));
        Vec::from_iter(findings.chain(report.reads.iter().map(|read| format!("{:?} {:?}", read.span, read.verdict))))
    };
    (replayed.findings != whole.findings || replayed.reads != whole.reads).then_some(())?;
    let (replayed, whole) = (lines(replayed), lines(whole));
    let only = |these: &[String], others: &[String]| {
        Vec::from_iter(these.iter().filter(|line| !others.contains(line)).take(3).cloned()).join("\n")
    };
    Some(format!("replayed:\n{}\nwhole:\n{}", only(&replayed, &whole), only(&whole, &replayed)))
}

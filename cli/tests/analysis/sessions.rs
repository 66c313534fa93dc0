//! After an edit, a session reports just what a fresh run does, and evaluates only what the edit reaches.

use std::{
    env,
    mem::discriminant,
    ops::Range,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use fastrand::Rng;
use playproof_analyzer::{Session, analyze, invocation::Invocation, probe, report::Report};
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
fn a_session_evaluates_only_what_the_edit_reaches() {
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
        let report = editing.again();
        assert_eq!((editing.session.steps().0, report.findings.len()), (evaluated, findings), "{new}");
        assert_eq!(difference(&report, &editing.fresh()), None, "{new}");
    }
}

#[test]
fn a_session_tells_apart_what_python_takes_for_equal() {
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
        assert_eq!(editing.fresh().findings, []);
        editing.change("site.yml", old, new);
        assert_eq!(editing.again().findings.len(), 1, "{new}");
    }
}

#[test]
fn edits_of_the_inventory_and_new_files_are_followed() {
    let mut editing = Editing::new(Project::new(SITE), "-i hosts site.yml").unwrap();
    let mut tally = Tally::default();
    for (file, old, new) in [
        ("hosts", "b", "c"),
        ("roles/second/templates/motd.j2", "user", "vars[lookup('file', 'name')]"),
        ("name", "", "admin_name"),
        ("hosts", "c", "c admin_name=other"),
        ("group_vars/all.yml", "", "admin_name: '{{ nobody }}'"),
    ] {
        editing.change(file, old, new);
        editing.check(new, &mut tally);
    }
    assert_eq!(tally.complaints, [""; 0]);
    assert!(editing.again().findings.iter().any(|finding| finding.variable.as_deref() == Some("nobody")));
}

#[test]
fn sessions_on_the_conformance_cases_agree_with_fresh_runs() {
    let cases = Vec::from_iter(cases().into_iter().zip(0..));
    check_each(&cases, |(case, seed)| {
        let Some(editing) = Editing::new(Project::new(&case.text), &case.records()[0].arguments) else { return vec![] };
        editing.at_random(*seed, edits(4)).complaints.iter().map(|it| format!("{}: {it}", case.name)).collect()
    });
}

#[test]
fn sessions_on_generated_projects_agree_with_fresh_runs() {
    let runs = AtomicUsize::new(0);
    check_each(&Vec::from_iter(0..200), |&seed| {
        let generated = generate(seed);
        let tally =
            Editing::new(Project::new(&generated.archive), &generated.arguments).unwrap().at_random(seed, edits(2));
        runs.fetch_add(tally.evaluated.len(), Relaxed);
        tally.complaints.iter().map(|it| format!("seed {seed}: {it}")).collect()
    });
    assert!(runs.into_inner() > 200);
}

/// `PROJECT` is a folder, which is only read, and `ARGUMENTS` are those of `analyze` there.
#[test]
#[ignore = "needs a project on disk"]
fn sessions_on_a_real_project_agree_with_fresh_runs() {
    check_each(&[()], |()| {
        let [folder, arguments] = ["PROJECT", "ARGUMENTS"].map(|name| env::var(name).expect(name));
        let editing = Editing::new(Project::on_disk(Path::new(&folder)), &arguments).unwrap();
        let Tally { mut evaluated, complaints } = editing.at_random(1, edits(200));
        evaluated.sort_unstable();
        let (count, median) = (evaluated.len(), evaluated[evaluated.len() / 2]);
        println!("{count} runs, {} differ; the median evaluates {median}% of the steps", complaints.len());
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
    session: Session,
}

#[derive(Default)]
struct Tally {
    /// For each run, the percentage of the steps.
    evaluated: Vec<usize>,
    complaints: Vec<String>,
}

impl Editing {
    fn new(project: Project, arguments: &str) -> Option<Editing> {
        let invocation = project.invocation(arguments)?;
        let editing = Editing { project, invocation, session: Session::default() };
        editing.again();
        Some(editing)
    }

    fn again(&self) -> Report {
        Report::clone(&self.session.analyze(&self.project.db, &self.invocation))
    }

    fn fresh(&self) -> Report {
        Report::clone(&analyze(&self.project.db, &self.invocation))
    }

    fn text(&self, path: &Path) -> String {
        fs::text(&self.project.db, path).unwrap_or_default().to_string()
    }

    fn change(&mut self, file: &str, old: &str, new: &str) {
        let path = self.invocation.cwd.join(file);
        self.project.db.set_text(&path, Some(self.text(&path).replacen(old, new, 1)));
    }

    /// Edits pile up, or are undone.
    fn at_random(mut self, seed: u64, edits: usize) -> Tally {
        let (mut random, mut tally, report) = (Rng::with_seed(seed), Tally::default(), self.fresh());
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
            self.check_survey(&what, file, &mut tally);
            if random.u8(..3) > 0 {
                originals.drain(..).rev().for_each(|(file, text)| self.project.db.set_text(&file, Some(text)));
                self.check(&format!("undoing {what}"), &mut tally);
            }
        }
        tally
    }

    fn check_survey(&self, edit: &str, file: &Path, tally: &mut Tally) {
        let [again, fresh] = [&self.session, &Session::default()].map(|session| {
            let probed = probe::survey(&self.project.db, session, &self.invocation, file);
            let seen = probed
                .inspections
                .iter()
                .map(|it| (it.span, &it.hosts, it.skipped, discriminant(&it.defined), it.variable));
            format!("{:?} {:?}", probed.reached, Vec::from_iter(seen))
        });
        tally.complaints.extend((again != fresh).then(|| format!("{edit}\nthe survey differs:\n{again}\n{fresh}")));
    }

    fn check(&self, edit: &str, tally: &mut Tally) {
        let (report, (evaluated, reused)) = (self.again(), self.session.steps());
        tally.evaluated.push(100 * evaluated / (evaluated + reused).max(1));
        tally.complaints.extend(difference(&report, &self.fresh()).map(|difference| format!("{edit}\n{difference}")));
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

/// In any part of the report, to the letter.
fn difference(again: &Report, fresh: &Report) -> Option<String> {
    // A step that is reused takes less work.
    let again = Report { effort: fresh.effort, ..again.clone() };
    (format!("{again:?}") != format!("{fresh:?}")).then(|| {
        let (again, fresh) = (format!("{again:#?}"), format!("{fresh:#?}"));
        let same = again.lines().zip(fresh.lines()).take_while(|(a, b)| a == b).count();
        let around = |text: &str| Vec::from_iter(text.lines().skip(same.saturating_sub(8)).take(14)).join("\n");
        format!("in the session:\n{}\nin a fresh run:\n{}", around(&again), around(&fresh))
    })
}

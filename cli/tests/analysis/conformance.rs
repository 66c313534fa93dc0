//! Every case in `testdata/conformance`, judged as its README says.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use playproof::{Status, fail_on::FailOn, triage::Outcome};
use playproof_analyzer::report::{Severity, Verdict};

use crate::project::{Project, check_each, file_mark, testdata};

pub struct Case {
    pub name: String,
    pub text: String,
}

/// A command line on one version of Ansible, with the verdicts recorded for it.
pub struct Record<'a> {
    pub arguments: String,
    verdicts: Vec<Vec<&'a str>>,
}

#[test]
fn cases_agree_with_ansible() {
    check_cases("");
}

#[test]
fn cases_agree_with_ansible_without_sharing() {
    check_cases("--no-sharing");
}

/// What the judge says of a playbook whose third line is `debug: msg={{ expression }}`.
fn faults_of(expression: &str, header: &str, verdict: &str) -> String {
    let play = format!("- hosts: all\n  tasks:\n  - debug: msg={{{{ {expression} }}}}\n");
    let text = format!("{header}\nrun: -i a,b site.yml\n  2.21 {verdict}\n-- site.yml --\n{play}");
    let case = Case { name: String::new(), text };
    let (project, record) = (Project::new(&case.text), case.records().remove(0));
    judge(&case, &project, &project.analyze(&record.arguments), &record).join("; ")
}

#[test]
fn an_unproven_line_excuses_only_its_own_read_if_that_is_not_proven() {
    let (unknown, fails) = ("(lookup('env', 'X') | from_json).key, ansible_local.key", "always site.yml:3 a");
    assert_eq!(faults_of(unknown, "unproven: site.yml:3", fails), "");
    assert_eq!(faults_of(unknown, "unproven: site.yml:2", fails), "missed: site.yml:3 on a");
    assert_eq!(faults_of("groups", "unproven: site.yml:3", fails), "missed: site.yml:3 on a");
    assert_eq!(faults_of("x", "unproven: site.yml:3", fails), "false alarm: site.yml:3 on b");
}

#[test]
fn a_wrong_record_is_noticed() {
    let faults = |verdict: &str| faults_of("x", "", verdict);
    assert_eq!(faults("always site.yml:3 a,b | x"), "");
    assert_eq!(faults("always site.yml:3 a"), "false alarm: site.yml:3 on b");
    assert_eq!(faults("always site.yml:3 a,b,c"), "missed: site.yml:3 on c");
    assert_eq!(faults("sometimes site.yml:3 a\n  2.21 handled site.yml:3 b"), "site.yml:3 on a fails sometimes: Error");
}

pub fn cases() -> Vec<Case> {
    let root = testdata().join("conformance");
    let read = |path: PathBuf| Case {
        name: path.strip_prefix(&root).unwrap().display().to_string(),
        text: fs::read_to_string(path).unwrap(),
    };
    case_files(&root).into_iter().map(read).collect()
}

impl Case {
    pub fn records(&self) -> Vec<Record<'_>> {
        type ByVersion<'a> = BTreeMap<&'a str, Vec<Vec<&'a str>>>;
        let mut runs: Vec<(&str, ByVersion)> = Vec::new();
        for line in self.header() {
            if let Some(arguments) = line.strip_prefix("run:") {
                runs.push((arguments.trim(), BTreeMap::new()));
            } else if let Some((_, by_version)) = runs.last_mut().filter(|_| line.starts_with("  ")) {
                let mut words = line.split(" | ").next().unwrap().split_whitespace();
                by_version.entry(words.next().unwrap()).or_default().push(words.collect());
            }
        }
        let recorded = !runs.is_empty() && runs.iter().all(|(_, by_version)| !by_version.is_empty());
        assert!(recorded, "{} is not recorded", self.name);
        let records = runs.into_iter().flat_map(|(arguments, by_version)| {
            by_version.into_iter().map(move |(version, verdicts)| Record {
                arguments: format!("--ansible-version {version} {}", self.with_password_on_disk(arguments)),
                verdicts,
            })
        });
        records.collect()
    }

    /// Passwords are not read through the database, so a case's password file must really exist.
    fn with_password_on_disk(&self, arguments: &str) -> String {
        let Some((_, rest)) = arguments.split_once("--vault-password-file ") else { return arguments.to_owned() };
        let name = rest.split(' ').next().unwrap();
        let password = self.text.lines().skip_while(|line| file_mark(line) != Some(name)).nth(1).unwrap();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let (file, path) = (tempfile::NamedTempFile::new_in(folder).unwrap(), folder.join(self.name.replace('/', "-")));
        fs::write(&file, password).unwrap();
        file.persist(&path).unwrap();
        arguments.replace(&format!("-file {name}"), &format!("-file '{}'", path.display()))
    }

    /// The words after `key:` in the header.
    fn words(&self, key: &str) -> Vec<&str> {
        let lines = self.header().filter_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        lines.flat_map(str::split_whitespace).collect()
    }

    fn header(&self) -> impl Iterator<Item = &str> {
        self.text.lines().take_while(|line| file_mark(line).is_none())
    }
}

fn case_files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files = paths.into_iter().flat_map(|path| if path.is_dir() { case_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "txt")).collect()
}

fn check_cases(flags: &str) {
    let (reads, unknown) = (AtomicUsize::new(0), AtomicUsize::new(0));
    check_each(&cases(), |case| {
        let project = Project::new(&case.text);
        let mut faults = Vec::new();
        for record in case.records() {
            let outcome = project.analyze(&format!("{flags} {}", record.arguments));
            if case.words("unproven").is_empty() {
                reads.fetch_add(outcome.reads.len(), Relaxed);
                unknown.fetch_add(outcome.count_reads(Verdict::Unknown), Relaxed);
            }
            let found = judge(case, &project, &outcome, &record);
            faults.extend(found.iter().map(|fault| format!("{}: {fault} ({})", case.name, record.arguments)));
        }
        faults
    });
    let (reads, unknown) = (reads.into_inner(), unknown.into_inner());
    assert!(reads > 0 && unknown * 20 <= reads, "{unknown} of {reads} reads are unknown, which is over 5%");
}

fn judge(case: &Case, project: &Project, outcome: &Outcome, record: &Record) -> Vec<String> {
    let (either, unproven) = (case.words("severity") == ["either"], case.words("unproven"));
    let mut doubted = outcome.reads.iter().filter(|read| read.verdict != Verdict::Proven);
    let excused = !unproven.is_empty() && doubted.any(|read| unproven.contains(&&*project.line_of(read.span)));
    let mut said: BTreeMap<(String, &str), Severity> = BTreeMap::new();
    for finding in outcome.findings.iter().map(|it| &it.finding).filter(|it| it.severity >= Severity::Warning) {
        let task = project.line_of(finding.task.as_ref().map_or(finding.span, |task| task.span));
        for host in finding.hosts.iter().map(|host| host.as_str()).chain(finding.hosts.is_empty().then_some("*")) {
            let worst = said.entry((task.clone(), host)).or_insert(finding.severity);
            *worst = finding.severity.max(*worst);
        }
    }
    let (mut faults, status) = (Vec::new(), outcome.status(FailOn::default()));
    let fits = match status {
        Status::Passed => outcome.count_findings(Severity::Error) == 0,
        Status::Failed => outcome.count_findings(Severity::Error) > 0,
        Status::CouldNotAnalyze => outcome.count_findings(Severity::Error) > 0 || outcome.count_tasks() == 0,
    };
    if !fits {
        faults.push(format!("exit status {status:?}"));
    }
    let mut first = outcome.findings.iter().map(|it| &it.finding).filter(|it| it.severity >= Severity::Warning).take(1);
    if let Some(task) = first.find(|first| first.certain).and_then(|first| first.task.as_ref()) {
        let (line, mut verdicts) = (project.line_of(task.span), record.verdicts.iter().filter(|it| it.len() == 3));
        let is_own = |verdict: &&Vec<&str>| verdict[1] == line;
        if verdicts.clone().any(|it| is_own(&it)) && verdicts.all(|it| !is_own(&it) || it[0] == "sometimes") {
            faults.push(format!("{line} is called certain, and fails only sometimes"));
        }
    }
    if record.verdicts == [["aborts"]] {
        faults.extend((said.is_empty() && !excused).then(|| "missed: the run aborts".to_owned()));
        return faults;
    }
    for verdict in record.verdicts.iter().filter(|verdict| **verdict != ["clean"]) {
        let &[kind, task, hosts] = verdict.as_slice() else { panic!("not a verdict: {verdict:?}") };
        for host in hosts.split(',') {
            match (kind, said.remove(&(task.to_owned(), host))) {
                ("handled", _) | ("fails", Some(_)) => {}
                ("always", Some(Severity::Error)) | ("sometimes", Some(Severity::Warning)) => {}
                _ if excused => {}
                (_, None) => faults.push(format!("missed: {task} on {host}")),
                (_, Some(_)) if either => {}
                (_, Some(severity)) => faults.push(format!("{task} on {host} fails {kind}: {severity:?}")),
            }
        }
    }
    faults.extend(said.keys().map(|(task, host)| format!("false alarm: {task} on {host}")));
    faults
}

//! A run for an open file that no active run reaches.
//!
//! It is an active run with some switches turned, or failing that another playbook or the file's role. Only what it finds
//! in that file is shown. It is sought once, and again only when it stops reaching the file.

use std::{path::Path, sync::Arc};

use playproof_analyzer::{
    Session,
    questions::check::{Variation, variations_reaching},
    report::Report,
};
use playproof_graph::{Name, NameMap, db::Database, fs, load};

use crate::run::Run;

/// How many variations of the active runs are tried for one file, and as many of the other runs.
const MOST_ATTEMPTS: usize = 4;

/// `None` for a file for which none was found.
pub type Witnesses = NameMap<Option<Witness>>;

#[derive(Clone)]
pub struct Witness {
    run: Run,
    pub session: Session,
    has_reached: bool,
}

impl Witness {
    /// Such as "site.yml with `use_tls=true`".
    pub fn name(&self) -> &str {
        self.run.name.as_deref().unwrap_or_default()
    }

    fn new(db: &Database, start: &Run, variation: &Variation, session: &Session) -> Witness {
        let groups = (!variation.stand_ins.is_empty()).then(|| "hosts in its empty groups".to_owned());
        let changes = Vec::from_iter(variation.settings.iter().map(|setting| format!("`{setting}`")).chain(groups));
        let base = start.name.as_deref().unwrap_or("the run");
        let name = if changes.is_empty() {
            format!("{base} by itself")
        } else {
            format!("{base} with {}", changes.join(", "))
        };
        let invocation = variation.apply(db, &start.invocation);
        let run = Run { name: Some(name), invocation, notes: Vec::new(), may_be_empty: true, ..start.clone() };
        Witness { run, session: session.clone(), has_reached: true }
    }

    fn report(&self, db: &Database) -> Arc<Report> {
        self.session.analyze(db, &self.run.invocation)
    }
}

/// Brings `witnesses` up to date, and returns their runs. `others` gives the runs to fall back on.
pub fn update(
    db: &Database,
    witnesses: &mut Witnesses,
    open: impl Iterator<Item = Name>,
    active: &[(Run, Arc<Report>)],
    others: &dyn Fn(Name) -> Vec<Run>,
) -> Vec<(Run, Arc<Report>)> {
    let (mut earlier, mut runs) = (std::mem::take(witnesses), Vec::new());
    let find = |file| {
        let starts = Vec::from_iter(active.iter().filter(|(_, report)| !report.aborted).map(|(run, _)| run.clone()));
        search(db, &starts, file, false).or_else(|| {
            let is_new = |run: &Run| active.iter().all(|(other, _)| other.invocation != run.invocation);
            search(db, &Vec::from_iter(others(file).into_iter().filter(is_new)), file, true)
        })
    };
    // Runs that stop at a fault elsewhere say nothing about what they would reach.
    let is_stopped = !active.is_empty() && active.iter().all(|(_, report)| report.aborted);
    for file in open.filter(|file| !is_stopped && !active.iter().any(|(_, report)| reaches(db, report, *file))) {
        let mut witness = earlier.swap_remove(&file).unwrap_or_else(|| find(file));
        if let Some(witness) = &mut witness {
            let had_reached = std::mem::replace(&mut witness.has_reached, false);
            if reaches(db, &witness.report(db), file) {
                witness.has_reached = true;
            } else if had_reached && let Some(better) = find(file) {
                *witness = better;
            }
            runs.push((witness.run.clone(), Arc::new(within(&witness.report(db), file))));
        }
        witnesses.insert(file, witness);
    }
    runs
}

/// With `as_they_are`, each start is also tried unchanged.
fn search(db: &Database, starts: &[Run], file: Name, as_they_are: bool) -> Option<Witness> {
    let session = Session::default();
    let variations = |start: &Run| {
        let Some(turned) = variations_reaching(db, &start.invocation, file) else { return Vec::new() };
        let all = as_they_are.then(Variation::default).into_iter().chain(turned).take(MOST_ATTEMPTS);
        all.map(|variation| Witness::new(db, start, &variation, &session)).collect()
    };
    let is_witness = |witness: &Witness| reaches(db, &witness.report(db), file);
    let first = starts.iter().flat_map(variations).take(MOST_ATTEMPTS).find(is_witness);
    // The last resort is the role alone.
    first.or_else(|| {
        starts.last().filter(|_| as_they_are && starts.len() > 1).into_iter().flat_map(variations).find(is_witness)
    })
}

/// A file of tasks is loaded even if all of them are skipped, so it counts only if a read in it is evaluated, or it has
/// none.
fn reaches(db: &Database, report: &Report, file: Name) -> bool {
    let path = Path::new(file.as_str());
    let has_reads = || {
        let is_jinja = |text: Arc<str>| text.contains("{{") || text.contains("when:");
        !load::tasks(db, path).steps.is_empty() && fs::text(db, path).is_ok_and(is_jinja)
    };
    report.reads.iter().any(|read| read.span.file == file)
        || report.findings.iter().any(|finding| finding.span.file == file)
        || (report.files.iter().any(|used| fs::canonical(db, used) == file) && !has_reads())
}

fn within(report: &Report, file: Name) -> Report {
    Report {
        findings: report.findings.iter().filter(|it| it.span.file == file).cloned().collect(),
        reads: report.reads.iter().filter(|it| it.span.file == file).cloned().collect(),
        not_checked: report.not_checked.iter().filter(|it| it.span.file == file).cloned().collect(),
        files: vec![file.as_str().into()],
        ..Report::default()
    }
}

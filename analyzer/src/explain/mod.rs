//! Puts verdicts into words: findings, the reasons for doubt, and values.
//!
//! This is the only layer in which a computed value becomes text, and `quoting.rs` decides which may. It never decides
//! a verdict, and never evaluates anything.

mod conditions;
mod finding;
mod notes;
mod quoting;
mod repairs;
mod setters;
mod unchecked;
pub mod values;

pub use conditions::{Subject, condition};
pub use finding::{assertion, task_ref};
pub use notes::{Notes, empty_submodules, unmatched_pattern};
pub use quoting::Audience;
pub use setters::{Question, Setter};
pub use unchecked::reason;

use playproof_graph::Name;

use crate::{
    domain::renew_budget,
    report::{Read, Report, Verdict},
    state::{History, World},
    verdict::{Tally, Verdicts},
};

/// The parts of a report that come from the verdicts. `notes` are the findings that the run has worded itself.
pub fn report(world: &World, history: &History, verdicts: Verdicts, notes: Notes) -> Report {
    let Verdicts { failures, mut reads, blind_spots, inputs, phrases, files } = verdicts;
    let mut findings = Vec::new();
    for merged in &failures {
        renew_budget();
        for failure in &merged.failures {
            let verdict = if failure.is_definite() { Verdict::Fails } else { Verdict::MayFail };
            failure.faults.iter().for_each(|fault| reads.fail(fault, verdict, findings.len()));
        }
        let (step, first) = (merged.failures[0].step, finding::finding(world, history, &phrases, merged));
        let others = finding::other_reads(&first, merged);
        findings.extend([first].into_iter().chain(others).map(|finding| (step, finding)));
    }
    let read = |tally: Tally| {
        let (reason, obstacle) = match (tally.failure, tally.doubt) {
            (Some((_, finding)), _) => (Some(findings[finding].1.message.clone()), None),
            (None, Some((doubt, obstacle))) => {
                let (reason, place) = reason(world, &blind_spots, doubt, obstacle);
                (Some(reason), place)
            }
            (None, None) => (None, None),
        };
        Read { span: tally.span, verdict: tally.verdict(), reason, obstacle, guarded: tally.guarded }
    };
    let reads = reads.sorted().into_iter().map(read).collect();
    findings.splice(..0, notes.into_findings().into_iter().chain(blind_spots.iter().filter_map(unchecked::note)));
    findings.sort_by(|(a, first), (b, second)| {
        (a, first.task.is_none(), first.span, &first.variable).cmp(&(
            b,
            second.task.is_none(),
            second.span,
            &second.variable,
        ))
    });
    let mut files = Vec::from_iter(files.iter().map(Name::as_str));
    files.sort_unstable();
    Report {
        findings: findings.into_iter().map(|(_, finding)| finding).collect(),
        reads,
        not_checked: unchecked::list(world, &blind_spots),
        files: files.into_iter().map(Into::into).collect(),
        inputs,
        ..Report::default()
    }
}

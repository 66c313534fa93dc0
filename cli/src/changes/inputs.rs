//! The inputs that a change adds to a feature that worked without them.
//!
//! `check` keeps quiet about a name that users are to supply. But those who already use the feature do not supply it.

use playproof_analyzer::{
    questions::check::{FeatureInput, Origin, Variation, Witness},
    report::{Finding, Report, Setting, Severity},
};
use playproof_graph::{Data, fs};
use rustc_hash::FxHashSet;

use super::{
    compare::Side,
    moves::{Diff, Line, has_word, line},
};
use crate::triage::key;

/// Runs that show them, each read once.
pub fn added(before: Side, after: Side, diff: &Diff) -> Vec<Witness> {
    let was_needed = |input: &FeatureInput| {
        let mut earlier = before.checked.inputs.iter().filter(|it| it.name == input.name);
        earlier.any(|it| it.settings.len() <= input.settings.len())
    };
    // Nothing is known of a start that the revision's check passed over, and a run for each of its inputs costs too much.
    let may_be_new = |input: &FeatureInput| {
        before.open_run(&after.starts[input.start]).is_some()
            || diff.hunks.iter().any(|hunk| has_word(&hunk.removed, &input.name) || has_word(&hunk.added, &input.name))
    };
    let mut inputs =
        Vec::from_iter(after.checked.inputs.iter().filter(|input| !was_needed(input) && may_be_new(input)));
    inputs.sort_by_key(|input| input.settings.len());
    let reported = after.checked.witnesses.iter().flat_map(|it| &it.findings).chain(&after.checked.static_findings);
    let mut seen: FxHashSet<_> = reported.filter(|it| it.severity > Severity::Note).map(|it| it.span).collect();
    let mut witnesses = Vec::new();
    for input in inputs {
        if input.reads.iter().all(|read| seen.contains(read)) {
            continue;
        }
        let Some(mut witness) = input.witness(after.db, &after.starts[input.start]) else { continue };
        let (Some(new), Some(earlier)) = (after.shown_only_here(&witness, before), before.run(&witness.invocation))
        else {
            continue;
        };
        let reached: FxHashSet<Line> = earlier.reads.iter().map(|read| line(before.db, read.span)).collect();
        let was_read =
            |it: &Finding| after.moves.follow(line(after.db, it.span)).is_some_and(|at| reached.contains(&at));
        witness.findings.retain(|it| new.contains(&key(it)) && !seen.contains(&it.span));
        if !witness.findings.iter().all(was_read) && !was_in_use(before, after, &witness, &earlier) {
            witness.findings.retain(was_read);
        }
        for finding in &mut witness.findings {
            // Whoever adds a read may mean to ask users for its value.
            if !was_read(finding) {
                finding.severity = Severity::Warning;
            }
            let help = format!("this ran without `{}` before: give it a default, or tell users to set it", input.name);
            finding.help = Some(help);
        }
        seen.extend(witness.findings.iter().map(|finding| finding.span));
        witnesses.extend((!witness.findings.is_empty()).then_some(witness));
    }
    witnesses
}

/// Whether somebody may have run the witness before the change: each of its settings made a difference then.
fn was_in_use(before: Side, after: Side, Witness { start, variation, .. }: &Witness, earlier: &Report) -> bool {
    let start = &after.starts[*start];
    let matters = |dropped: usize| {
        let mut fewer: Variation = variation.clone();
        let Setting { name, value } = fewer.settings.remove(dropped);
        // A flag has no value that is new.
        if value.as_ref().and_then(Data::as_str).is_none() {
            return earlier.reads.iter().any(|read| fs::snippet(before.db, read.span) == *name);
        }
        let without = before.run(&fewer.apply(after.db, &start.invocation));
        without.is_some_and(|without| {
            let known: FxHashSet<_> = without.reads.iter().map(|read| read.span).collect();
            without.tasks != earlier.tasks || earlier.reads.iter().any(|read| !known.contains(&read.span))
        })
    };
    !matches!(start.origin, Origin::Role | Origin::Test)
        && !earlier.is_idle()
        && (0..variation.settings.len()).all(matters)
}

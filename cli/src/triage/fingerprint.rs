//! A name for each finding that stays the same when lines move, hosts change or the checkout is elsewhere.

use std::{fmt::Write, path::Path};

use playproof_analyzer::report::Rule;
use playproof_graph::Span;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::{BlindSpot, Reported};
use crate::{
    excerpt::{self, Excerpts},
    sources::relative,
};

pub fn assign(findings: &mut [Reported], excerpts: &Excerpts, root: &Path) {
    let file = |span| file_name(span, root);
    // Findings that are otherwise alike are numbered by position, which does not depend on the order of the runs.
    let mut in_order: Vec<&mut Reported> = findings.iter_mut().collect();
    in_order.sort_by_key(|Reported { finding, .. }| {
        (finding.span, finding.task.as_ref().map(|task| task.span), std::cmp::Reverse(finding.severity))
    });
    let (mut occurrences, mut withheld_occurrences) = Default::default();
    for Reported { finding, fingerprint, withheld, .. } in in_order {
        let (task_file, task_name) =
            finding.task.as_ref().map_or_else(Default::default, |task| (file(task.span), &*task.name));
        let of = |rule: Rule, span, subject: &str, occurrences: &mut _| {
            // The line as it may be shown: a hash of a secret could be guessed.
            let line = excerpts.of(span).map(|shown| shown.line.replace([' ', '\t', excerpt::MASK], ""));
            numbered(
                &[rule.name(), &file(span), &task_file, task_name, subject, &line.unwrap_or_default()],
                occurrences,
            )
        };
        let subject = finding.variable.clone().unwrap_or_else(|| finding.cause.replace(&*root.to_string_lossy(), ""));
        *fingerprint = of(finding.rule, finding.span, &subject, &mut occurrences);
        *withheld = finding.withheld.as_ref().map(|it| of(it.rule, it.span, &it.subject, &mut withheld_occurrences));
    }
}

pub fn assign_to_blind_spots(spots: &mut [BlindSpot], root: &Path) {
    let mut in_order: Vec<&mut BlindSpot> = spots.iter_mut().collect();
    in_order.sort_by_key(|it| it.spot.span);
    let mut occurrences = FxHashMap::default();
    for BlindSpot { spot, fingerprint, .. } in in_order {
        let what = spot.what.replace(&*root.to_string_lossy(), "");
        *fingerprint = numbered(&[&file_name(spot.span, root), &what], &mut occurrences);
    }
}

fn file_name(span: Span, root: &Path) -> String {
    if span.in_file() { relative(span.path(), root) } else { String::new() }
}

fn numbered(parts: &[&str], occurrences: &mut FxHashMap<String, usize>) -> String {
    let alike = digest(parts);
    let occurrence = occurrences.entry(alike.clone()).and_modify(|count| *count += 1).or_insert(0);
    digest(&[&alike, &occurrence.to_string()])
}

/// 128 bits, in hexadecimal.
pub fn digest(parts: &[&str]) -> String {
    Sha256::digest(parts.join("\0"))[..16].iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

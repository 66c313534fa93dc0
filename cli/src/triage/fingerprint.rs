//! A name for each finding that stays the same when lines move, hosts change or the checkout is elsewhere.

use std::{fmt::Write, path::Path};

use playproof_graph::Span;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::Reported;
use crate::{
    excerpt::{self, Excerpts},
    sources::relative,
};

pub fn assign(findings: &mut [Reported], excerpts: &Excerpts, root: &Path) {
    let file = |span: Span| if span.in_file() { relative(span.path(), root) } else { String::new() };
    // Findings that are otherwise alike are numbered by position, which does not depend on the order of the runs.
    let mut in_order: Vec<&mut Reported> = findings.iter_mut().collect();
    in_order.sort_by_key(|Reported { finding, .. }| {
        (finding.span, finding.task.as_ref().map(|task| task.span), std::cmp::Reverse(finding.severity))
    });
    let mut occurrences = FxHashMap::default();
    for Reported { finding, fingerprint, .. } in in_order {
        let (task_file, task_name) =
            finding.task.as_ref().map_or_else(Default::default, |task| (file(task.span), &*task.name));
        let subject = finding.variable.clone().unwrap_or_else(|| finding.cause.replace(&*root.to_string_lossy(), ""));
        // The line as it may be shown: a hash of a secret could be guessed.
        let line = excerpts.of(finding.span).map(|shown| shown.line.replace([' ', '\t', excerpt::MASK], ""));
        let parts =
            [finding.rule.name(), &file(finding.span), &task_file, task_name, &subject, &line.unwrap_or_default()];
        let alike = digest(&parts);
        let occurrence = occurrences.entry(alike.clone()).and_modify(|count| *count += 1).or_insert(0_usize);
        *fingerprint = digest(&[&alike, &occurrence.to_string()]);
    }
}

/// 128 bits, in hexadecimal.
pub fn digest(parts: &[&str]) -> String {
    Sha256::digest(parts.join("\0"))[..16].iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

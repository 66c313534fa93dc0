//! The reports of several runs as one.

use std::sync::Arc;

use indexmap::IndexMap;
use playproof_analyzer::report::{Read, Report};
use playproof_graph::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{BlindSpot, Reported};
use crate::run::Run;

/// A finding that several runs share is reported once, for the hosts of them all.
pub fn findings(runs: &[(Run, Arc<Report>)]) -> Vec<Reported> {
    let mut merged: Vec<Reported> = Vec::new();
    let mut seen = FxHashMap::default();
    for (index, (run, report)) in runs.iter().enumerate() {
        for finding in run.notes.iter().chain(&report.findings) {
            let task = finding.task.as_ref().map(|task| task.span);
            let key = (finding.rule, finding.severity, finding.span, task, &finding.variable, &finding.cause);
            let first = *seen.entry(key).or_insert(merged.len());
            match merged.get_mut(first) {
                Some(earlier) if !earlier.runs.contains(&index) => {
                    let known: FxHashSet<Name> = earlier.finding.hosts.iter().copied().collect();
                    earlier.finding.hosts.extend(finding.hosts.iter().filter(|host| !known.contains(host)));
                    earlier.runs.push(index);
                    if finding.certain {
                        (earlier.finding.certain, earlier.finding.condition) = (true, None);
                    }
                }
                _ => merged.push(Reported::new(finding.clone(), vec![index])),
            }
        }
    }
    merged
}

pub fn reads(runs: &[(Run, Arc<Report>)]) -> Vec<Read> {
    let mut reads: Vec<Read> = runs.iter().flat_map(|(_, report)| report.reads.iter().cloned()).collect();
    if runs.len() > 1 {
        reads.sort_by_key(|read| (read.span, std::cmp::Reverse(read.verdict)));
        reads.dedup_by(|later, worst| {
            let same = later.span == worst.span;
            worst.guarded &= !same || later.guarded;
            same
        });
    }
    reads
}

pub fn blind_spots(runs: &[(Run, Arc<Report>)]) -> Vec<BlindSpot> {
    let mut merged = IndexMap::new();
    for (index, (_, report)) in runs.iter().enumerate() {
        for spot in &report.not_checked {
            let first = || BlindSpot { spot: spot.clone(), runs: Vec::new(), fingerprint: String::new() };
            let known = merged.entry((spot.span, &spot.what)).or_insert_with(first);
            known.spot.names.extend(&spot.names);
            known.spot.names.sort_unstable();
            known.spot.names.dedup();
            known.runs.push(index);
            known.runs.dedup();
        }
    }
    merged.into_values().collect()
}

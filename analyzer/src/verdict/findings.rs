//! Merges the failures of all lanes into one finding for each task and read.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexMap;
use playproof_graph::{Span, fs, inventory::HostId};

use super::{Ledger, Suspect, explain};
use crate::{
    ansible::tables::facts::DISTRIBUTIONS,
    eval::platform_support,
    logic::{Cond, Traits, renew_budget},
    report::{Finding, Input, Read, Severity, Verdict},
    run::History,
    state::World,
};

impl Ledger {
    pub fn close(mut self, world: &World, history: &History) -> (Vec<Finding>, Vec<Read>, Vec<Input>) {
        let mut supported = None;
        let mut merged: IndexMap<(Option<Span>, Span, Option<String>), Vec<Suspect>> = IndexMap::new();
        for mut suspect in std::mem::take(&mut self.suspects) {
            renew_budget();
            let cond = suspect.hosts.first().map_or(suspect.cond, |&host| suspect.cond.localize(host));
            if cond.traits().has(Traits::PLATFORM) {
                let supported = supported.get_or_insert_with(|| supported_distributions(world));
                let owners: BTreeSet<_> = cond
                    .atoms()
                    .iter()
                    .filter(|atom| atom.traits().has(Traits::PLATFORM))
                    .filter_map(|atom| atom.owner())
                    .collect();
                suspect.platforms =
                    owners.into_iter().fold(Cond::TRUE, |all, who| all & platform_support(who, supported));
            }
            if let Some(example) = self.assumptions.example(cond & suspect.platforms, suspect.moment, &world.lanes) {
                suspect.example = example.narrowed;
                let fault = &suspect.faults[0];
                merged
                    .entry((suspect.task.as_ref().map(|task| task.span), fault.span, explain::variable(fault)))
                    .or_default()
                    .push(suspect);
            }
        }
        let mut findings = self.plain;
        for suspects in merged.into_values() {
            let mut reported = BTreeSet::new();
            for severity in [Severity::Error, Severity::Warning, Severity::Note] {
                let mut alike = reachable(suspects.iter().filter(|suspect| suspect.severity == severity).collect());
                alike.sort_by_key(|suspect| (suspect.step, suspect.hosts.first().copied()));
                let hosts: Vec<HostId> =
                    BTreeSet::from_iter(alike.iter().flat_map(|suspect| suspect.hosts.iter().copied()))
                        .into_iter()
                        .filter(|host| reported.insert(*host))
                        .collect();
                let Some(first) = alike.first().filter(|first| !hosts.is_empty() || first.hosts.is_empty()) else {
                    continue;
                };
                renew_budget();
                let finding = explain::finding(world, history, &alike, &hosts);
                for suspect in &alike {
                    let verdict = if suspect.certain && suspect.remark.is_none_or(|remark| !remark.is_doubt()) {
                        Verdict::Fails
                    } else {
                        Verdict::MayFail
                    };
                    suspect.faults.iter().for_each(|fault| self.reads.mark(fault, verdict, &finding.message));
                }
                findings.push((first.step, finding));
            }
        }
        findings.sort_by(|(a, first), (b, second)| {
            (a, first.task.is_none(), first.span, &first.variable).cmp(&(
                b,
                second.task.is_none(),
                second.span,
                &second.variable,
            ))
        });
        let mut inputs = self.inputs;
        for (name, first) in world.caches.inputs.take() {
            // The graph does not see a name that is computed.
            let reads = Some(world.graph().reads(name)).filter(|reads| !reads.is_empty()).or(first.map(|at| vec![at]));
            if let Some(reads) = reads {
                inputs.entry(name).or_insert(Input { name, required: false, reads });
            }
        }
        inputs.sort_unstable_keys();
        (
            findings.into_iter().map(|(_, finding)| finding).collect(),
            self.reads.sorted(),
            inputs.into_values().collect(),
        )
    }
}

/// When a whole batch fails, Ansible never starts the next one.
fn reachable(suspects: Vec<&Suspect>) -> Vec<&Suspect> {
    let is_fatal = |suspect: &&&Suspect| suspect.severity == Severity::Error && suspect.cond == Cond::TRUE;
    let mut failed: IndexMap<_, usize> = IndexMap::new();
    for suspect in suspects.iter().filter(is_fatal) {
        *failed.entry((suspect.batch, suspect.step)).or_default() += suspect.hosts.len();
    }
    let last = failed.iter().find(|((batch, _), hosts)| **hosts == batch.size).map(|((batch, _), _)| *batch);
    suspects.into_iter().filter(|suspect| last.is_none_or(|last| suspect.batch.number <= last.number)).collect()
}

/// A project supports the distributions that it names. One that names only a family supports all of it, and one
/// that names none supports any.
fn supported_distributions(world: &World) -> Vec<bool> {
    let files = world.files.borrow();
    let defaults = world
        .role_paths
        .iter()
        .flat_map(|role| ["defaults", "vars"].map(|folder| fs::walk(world.db, &role.join(folder), &|_, _| true)))
        .flatten();
    let names: Vec<&str> = DISTRIBUTIONS.iter().flat_map(|(name, family, _)| [*name, *family]).collect();
    let finder = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .build(&names)
        .expect("a few short names");
    let mut mentioned = BTreeSet::new();
    for file in files.iter().cloned().chain(defaults) {
        for text in
            [&*fs::text(world.db, &file).unwrap_or_default(), &file.file_name().unwrap_or_default().to_string_lossy()]
        {
            for found in finder.find_overlapping_iter(text) {
                let (before, after) = (&text[..found.start()], &text[found.end()..]);
                let is_comment =
                    before.rsplit(['\n', '\r']).next().is_some_and(|line| line.trim_start().starts_with('#'));
                if !is_comment && !before.ends_with(char::is_alphabetic) && !after.starts_with(char::is_alphabetic) {
                    mentioned.insert(names[found.pattern()]);
                }
            }
        }
    }
    let is_named = |name: &str| mentioned.contains(name);
    let named: Vec<bool> = DISTRIBUTIONS.iter().map(|(name, ..)| is_named(name)).collect();
    let has_named_member =
        |family: &str| DISTRIBUTIONS.iter().zip(&named).any(|((_, other, _), named)| *named && *other == family);
    let supported: Vec<bool> = DISTRIBUTIONS
        .iter()
        .zip(&named)
        .map(|((_, family, _), named)| *named || (!has_named_member(family) && is_named(family)))
        .collect();
    if supported.contains(&true) { supported } else { vec![true; supported.len()] }
}

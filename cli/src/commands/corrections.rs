//! The help of findings that `--limit` or tags cause: the corrected flag, then the lasting repair.

use playproof_analyzer::{
    questions::{self, Correction, Flag},
    report::{Finding, Repair, Rule},
};
use playproof_graph::db::Database;

use super::question;
use crate::{
    Workspace,
    output::hosts::fold,
    triage::{self, Outcome, baseline::Baseline},
};

pub(super) const GATHER_FIRST: &str = "gather first, so that the fact cache is warm";

pub(super) fn add(db: &Database, workspace: &Workspace, baseline: &Baseline, outcome: &mut Outcome) {
    for (index, (run, report)) in outcome.runs.iter().enumerate() {
        let mut own = outcome.findings.iter_mut().filter(|reported| reported.runs.first() == Some(&index)).peekable();
        if own.peek().is_none() {
            continue;
        }
        let triage = |db: &Database, report: &_| triage::remaining(db, workspace, baseline, run, report);
        let corrections = questions::corrections(db, &run.invocation, report, &triage);
        for finding in own.map(|reported| &mut reported.finding) {
            if let Some(correction) = corrections.iter().find(|correction| correction.cures(finding)) {
                let lasting = lasting(finding, correction.flag).map(|repair| format!("; or, for good, {repair}"));
                let gather =
                    if finding.rule == Rule::ColdFactCache { format!("{GATHER_FIRST}; or ") } else { String::new() };
                finding.help = Some(gather + &corrected(correction) + &lasting.unwrap_or_default());
            }
        }
    }
}

fn corrected(Correction { flag, value, added, .. }: &Correction) -> String {
    let (name, quoted) = (question::flag(*flag), question::quoted(value));
    match flag {
        _ if value.is_empty() => format!("run without {name}"),
        Flag::Limit => format!("add {} to --limit: `--limit {quoted}`", fold(added)),
        _ => format!("run with `{name} {quoted}`"),
    }
}

/// The change to the project after which the flag does no harm.
pub(super) fn lasting(finding: &Finding, flag: Flag) -> Option<&str> {
    let lacks_host = finding.repairs.iter().any(|repair| matches!(repair, Repair::AddToLimit(_)));
    match finding.rule {
        Rule::ColdFactCache if flag == Flag::Limit => None,
        Rule::UndefinedFact if flag == Flag::Limit && lacks_host => {
            Some("gather the other hosts' facts with a `setup` task that has `delegate_to` and `delegate_facts: true`")
        }
        _ if flag == Flag::Limit && lacks_host => {
            Some("compute it in a play that this host runs, with `delegate_to` and `run_once`")
        }
        // Its help only says where to see the value.
        _ if finding.withheld.is_some() => None,
        _ => finding.help.as_deref(),
    }
}

//! Tells which findings exist only because playproof guessed the version of Ansible.

use playproof_analyzer::{
    analyze,
    invocation::Invocation,
    report::{Finding, Rule, Severity},
};
use playproof_graph::{Version, db::Database, fs};

use crate::{
    Workspace,
    run::{
        Run,
        version::{self, Origin},
    },
    triage::Outcome,
};

/// The last version before the new templating, and the last before collections.
const OLD_TEMPLATING: Version = Version(2, 18);
const OLD_PLUGINS: Version = Version(2, 9);

/// Adds to the help of the first such finding. It costs one more run, or two, and only if there is an error or a
/// warning that a version can bring about.
pub(super) fn remark(db: &Database, workspace: &Workspace, outcome: &mut Outcome) {
    for (index, (run, _)) in outcome.runs.iter().enumerate() {
        let own = outcome.findings.iter_mut().filter(|reported| reported.runs == [index]);
        let mut alarms: Vec<&mut Finding> =
            own.map(|reported| &mut reported.finding).filter(|finding| finding.severity >= Severity::Warning).collect();
        for older in alternatives(db, workspace, run, &alarms) {
            let report = analyze(db, &Invocation { ansible: older, ..run.invocation.clone() });
            let is_gone = |finding: &&mut Finding| {
                !report.aborted && finding.span.in_file() && report.findings.iter().all(|it| it.span != finding.span)
            };
            let mut gone: Vec<&mut Finding> = alarms.extract_if(.., |finding| is_gone(finding)).collect();
            gone.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.span));
            gone.dedup_by_key(|finding| finding.span);
            let subject = match gone.len() {
                0 => continue,
                1 => "this finding does".to_owned(),
                count => format!("this finding and {} more do", count - 1),
            };
            let (guess, help) = (run.invocation.ansible, gone[0].help.take().map(|help| help + "; "));
            let remark =
                format!("Ansible {guess} is a guess, and on {older} {subject} not arise: set --ansible-version");
            gone[0].help = Some(help.unwrap_or_default() + &remark);
            return;
        }
    }
}

/// The older versions that the project allows, and that could take some of the findings away.
fn alternatives(db: &Database, workspace: &Workspace, run: &Run, alarms: &[&mut Finding]) -> Vec<Version> {
    let is_about_plugins = |it: &&mut Finding| matches!(it.rule, Rule::UnknownPlugin | Rule::UnsupportedVersion);
    let is_about_templating = |it: &&mut Finding| {
        it.severity == Severity::Error || matches!(it.rule, Rule::InvalidConditional | Rule::TemplateSyntax)
    };
    if alarms.is_empty() || matches!(run.version_origin, Origin::Given | Origin::Installed) {
        return Vec::new();
    }
    let Invocation { cwd, playbooks, ansible, .. } = &run.invocation;
    let oldest = version::allowed(db, workspace, cwd, &fs::normalize(&cwd.join(&playbooks[0]))).0[0];
    let templating = (oldest <= OLD_TEMPLATING && alarms.iter().any(is_about_templating)).then_some(OLD_TEMPLATING);
    let plugins = alarms.iter().any(is_about_plugins).then_some(OLD_PLUGINS.max(oldest));
    templating.into_iter().chain(plugins).filter(|older| older < ansible).collect()
}

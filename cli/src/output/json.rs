//! The JSON report, version 1. Fields may be added to it, but none removed or changed.

use playproof_analyzer::report::{self, Severity, Verdict};
use playproof_graph::Name;
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{Show, View, coverage, words};
use crate::{
    sources::{Location, Sources},
    text::{self, pretty},
    triage::{self, Base, Reported},
};

/// A location's fields. They are null for the command line.
pub struct Place(pub Option<Location>);

pub(super) fn render(view: &View) -> String {
    let outcome = view.outcome;
    let runs = outcome.runs.iter().map(|(run, report)| Run {
        name: run.name.as_deref(),
        playbooks: run.invocation.playbooks.iter().map(|path| path.display().to_string()).collect(),
        ansible_version: run.invocation.ansible.to_string(),
        ansible_version_origin: run.version_origin.to_string(),
        jinja_version: run.invocation.jinja.to_string(),
        stand_in_hosts: run.invocation.stand_in_hosts,
        hosts: report.hosts.len(),
        tasks: report.tasks,
    });
    let excerpts = view.excerpts();
    let reads = view.shown_reads().into_iter().map(|(at, read)| Read {
        place: Place(at),
        verdict: words::verdict(read.verdict),
        reason: read.reason.as_deref(),
        guarded: read.guarded,
        expression: excerpts.expression(read.span),
        obstacle: read.obstacle.map(|span| Place(view.sources.locate(span))),
    });
    let unreached = coverage::unreached(view)
        .map(|(at, read)| Unreached { place: Place(Some(at)), reason: coverage::reason(read.reason) });
    pretty(&Report {
        version: 1,
        findings: outcome.findings.iter().map(|reported| finding(view, reported)).collect(),
        not_checked: outcome.not_checked.iter().map(|blind| not_checked(view.sources, &blind.spot)).collect(),
        summary: Summary {
            reads: Counts {
                proven: outcome.count_reads(Verdict::Proven),
                fails: outcome.count_reads(Verdict::Fails),
                may_fail: outcome.count_reads(Verdict::MayFail),
                unknown: outcome.count_reads(Verdict::Unknown),
            },
            errors: outcome.count_findings(Severity::Error),
            certain: outcome.count_certain(),
            warnings: outcome.count_findings(Severity::Warning),
            notes: outcome.count_findings(Severity::Note),
            suppressed: outcome.suppressed,
            baselined: outcome.baselined,
            aborted: outcome.aborted,
            coverage: outcome.coverage.as_ref().map(|it| Coverage { reads: it.written, reached: it.reached() }),
            comparison: outcome.comparison.as_ref().map(comparison),
        },
        runs: runs.collect(),
        reads: view.shows(Show::Unknown).then(|| reads.collect()),
        unreached: (view.shows(Show::Unreached) && outcome.coverage.is_some()).then(|| unreached.collect()),
    })
}

fn finding<'a>(view: &'a View, reported: &'a Reported) -> Finding<'a> {
    let (finding, place) = (&reported.finding, |span| Place(view.sources.locate(span)));
    Finding {
        rule: finding.rule.name(),
        severity: text::severity(finding.severity),
        variable: finding.variable.as_deref(),
        message: &finding.message,
        place: place(finding.span),
        task: finding.task.as_ref().map(|task| {
            let (file, line) = view.sources.locate(task.span).map(|at| (at.file.to_string(), at.line)).unzip();
            Task { name: &task.name, file, line }
        }),
        hosts: finding.hosts.iter().map(Name::as_str).collect(),
        certain: finding.certain,
        condition: finding.condition.as_ref().map(ToString::to_string),
        trace: finding.trace.iter().map(|step| Step { place: place(step.span), message: &step.message }).collect(),
        help: finding.help.as_deref(),
        runs: view.outcome.run_names(reported).collect(),
        fingerprint: &reported.fingerprint,
        witness: view.outcome.coverage.as_ref().map(|_| view.outcome.witness(&reported.runs)),
        change: view.outcome.change_in_ansible(finding.span),
        changed_line: view.outcome.changed_line(finding.span).map(place),
    }
}

fn comparison(triage::Comparison { base, mended, unchanged, .. }: &triage::Comparison) -> Comparison {
    match base {
        Base::Revision(id) => Comparison::Since { since: id.clone(), unchanged: *unchanged, mended: *mended },
        Base::Ansible(version) => Comparison::Upgrade { upgrade_from: version.to_string(), unchanged: *unchanged },
    }
}

pub fn not_checked<'a>(sources: &Sources, spot: &'a report::NotChecked) -> NotChecked<'a> {
    let names = spot.names.iter().map(Name::as_str).collect();
    NotChecked { place: Place(sources.locate(spot.span)), what: &spot.what, help: &spot.help, names }
}

impl Serialize for Place {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (at, mut fields) = (self.0.as_ref(), serializer.serialize_map(None)?);
        fields.serialize_entry("file", &at.map(|at| &*at.file))?;
        fields.serialize_entry("line", &at.map(|at| at.line))?;
        fields.serialize_entry("column", &at.map(|at| at.column))?;
        fields.serialize_entry("end_line", &at.map(|at| at.end_line))?;
        fields.serialize_entry("end_column", &at.map(|at| at.end_column))?;
        fields.end()
    }
}

#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    findings: Vec<Finding<'a>>,
    not_checked: Vec<NotChecked<'a>>,
    summary: Summary,
    runs: Vec<Run<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reads: Option<Vec<Read<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreached: Option<Vec<Unreached>>,
}

#[derive(Serialize)]
struct Unreached {
    #[serde(flatten)]
    place: Place,
    reason: &'static str,
}

#[derive(Serialize)]
struct Coverage {
    reads: usize,
    reached: usize,
}

#[derive(Serialize)]
struct Finding<'a> {
    rule: &'a str,
    severity: &'a str,
    variable: Option<&'a str>,
    message: &'a str,
    #[serde(flatten)]
    place: Place,
    task: Option<Task<'a>>,
    hosts: Vec<&'a str>,
    certain: bool,
    condition: Option<String>,
    trace: Vec<Step<'a>>,
    help: Option<&'a str>,
    runs: Vec<&'a str>,
    fingerprint: &'a str,
    /// Absent outside `check`, and null for a finding that needs no run.
    #[serde(skip_serializing_if = "Option::is_none")]
    witness: Option<Option<&'a [String]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed_line: Option<Place>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Comparison {
    Since { since: String, unchanged: usize, mended: usize },
    Upgrade { upgrade_from: String, unchanged: usize },
}

#[derive(Serialize)]
pub struct NotChecked<'a> {
    #[serde(flatten)]
    place: Place,
    what: &'a str,
    help: &'a str,
    names: Vec<&'static str>,
}

#[derive(Serialize)]
struct Task<'a> {
    name: &'a str,
    file: Option<String>,
    line: Option<usize>,
}

#[derive(Serialize)]
struct Step<'a> {
    #[serde(flatten)]
    place: Place,
    message: &'a str,
}

#[derive(Serialize)]
struct Summary {
    reads: Counts,
    errors: usize,
    certain: usize,
    warnings: usize,
    notes: usize,
    suppressed: usize,
    baselined: usize,
    aborted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<Coverage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: Option<Comparison>,
}

#[derive(Serialize)]
struct Counts {
    proven: usize,
    fails: usize,
    may_fail: usize,
    unknown: usize,
}

#[derive(Serialize)]
struct Run<'a> {
    name: Option<&'a str>,
    playbooks: Vec<String>,
    ansible_version: String,
    ansible_version_origin: String,
    jinja_version: String,
    stand_in_hosts: bool,
    hosts: usize,
    tasks: usize,
}

#[derive(Serialize)]
struct Read<'a> {
    #[serde(flatten)]
    place: Place,
    verdict: &'a str,
    reason: Option<&'a str>,
    guarded: bool,
    expression: Option<String>,
    obstacle: Option<Place>,
}

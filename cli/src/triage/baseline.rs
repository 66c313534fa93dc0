//! The findings that a project has accepted for now, so that only new ones fail.

use std::path::{Path, PathBuf};

use playproof_analyzer::report::{Rule, Severity};
use playproof_graph::{
    Problem, Span,
    db::Database,
    fs::{self, Kind},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Outcome, Reported};
use crate::{Workspace, sources::relative, text};

const FILE_NAME: &str = "playproof-baseline.json";
const VERSION: u32 = 1;

/// The severity at which each fingerprint was accepted.
#[derive(Debug, Default)]
pub struct Baseline(FxHashMap<String, Severity>);

#[derive(Deserialize, Serialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    findings: Vec<Entry>,
}

/// Only the fingerprint and the severity are compared. The rest is for whoever reviews the file.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
struct Entry {
    file: Option<String>,
    rule: String,
    variable: Option<String>,
    fingerprint: String,
    severity: String,
}

impl Baseline {
    /// Where the project keeps its baseline.
    pub fn path(workspace: &Workspace) -> PathBuf {
        fs::normalize(&workspace.root.join(workspace.settings.baseline.as_deref().unwrap_or(Path::new(FILE_NAME))))
    }

    /// The project's baseline. It is empty if there is none and `playproof.yml` names none.
    pub fn of_project(db: &Database, workspace: &Workspace) -> Result<Baseline, Problem> {
        let path = Baseline::path(workspace);
        if workspace.settings.baseline.is_none() && fs::kind(db, &path) == Kind::Missing {
            return Ok(Baseline::default());
        }
        Baseline::load(db, &path)
    }

    pub fn load(db: &Database, path: &Path) -> Result<Baseline, Problem> {
        let refuse = |reason: String| unusable(db, path, reason, "write a new one with --write-baseline");
        let text = fs::text(db, path).map_err(|problem| refuse(problem.message))?;
        Baseline::refuse_newer(db, path)?;
        let stored: Stored = serde_json::from_str(&text).map_err(|error| refuse(error.to_string()))?;
        if stored.version != VERSION {
            return Err(refuse(format!("there is no version {}", stored.version)));
        }
        let severity = |name| [Severity::Error, Severity::Warning].into_iter().find(|&s| text::severity(s) == name);
        let entries = stored.findings.iter();
        Ok(Baseline(
            entries.map(|e| (e.fingerprint.clone(), severity(&*e.severity).unwrap_or(Severity::Note))).collect(),
        ))
    }

    /// A baseline of a later playproof can be neither read nor replaced: it may hold what this one would drop.
    pub fn refuse_newer(db: &Database, path: &Path) -> Result<(), Problem> {
        let stored = fs::text(db, path).ok().and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
        match stored.and_then(|stored| stored["version"].as_f64()) {
            Some(version) if version > f64::from(VERSION) => {
                let reason = format!("it has version {version}, and this playproof reads {VERSION}");
                Err(unusable(db, path, reason, "upgrade playproof"))
            }
            _ => Ok(()),
        }
    }

    /// A warning that has become an error is new.
    pub fn accepts(&self, reported: &Reported) -> bool {
        let fingerprints = reported.withheld.iter().chain([&reported.fingerprint]);
        fingerprints.filter_map(|it| self.0.get(it)).any(|&accepted| reported.finding.severity <= accepted)
    }

    /// The baseline that accepts this outcome, with the text of its file. A run that does nothing is never accepted.
    pub fn record(outcome: &Outcome, root: &Path) -> (Baseline, String) {
        let accepted = || outcome.findings.iter().filter(|reported| reported.finding.rule != Rule::NothingToRun);
        let entry = |Reported { finding, fingerprint, .. }: &Reported| Entry {
            file: finding.span.in_file().then(|| relative(finding.span.path(), root)),
            rule: finding.rule.name().to_owned(),
            variable: finding.variable.clone(),
            fingerprint: fingerprint.clone(),
            severity: text::severity(finding.severity).to_owned(),
        };
        let mut findings: Vec<Entry> = accepted().map(entry).collect();
        findings.sort();
        let baseline = accepted().map(|reported| (reported.fingerprint.clone(), reported.finding.severity)).collect();
        (Baseline(baseline), text::pretty(&Stored { version: VERSION, findings }))
    }
}

fn unusable(db: &Database, path: &Path, reason: String, help: &str) -> Problem {
    let span = Span { file: fs::canonical(db, path), start: 0, end: 0 };
    Problem { help: Some(help.to_owned()), ..Problem::new(span, format!("cannot read the baseline: {reason}")) }
}

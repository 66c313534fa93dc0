//! GitLab's Code Quality report.

use playproof_analyzer::report::Severity;
use serde_json::{Value, json};

use super::{View, words};
use crate::text::pretty;

pub fn render(view: &View) -> String {
    let issues = view.outcome.findings.iter().map(|reported| {
        let (finding, at) = (&reported.finding, view.anchor(reported));
        json!({
            "description": words::plain(&finding.message),
            "check_name": finding.rule.name(),
            "fingerprint": reported.fingerprint,
            "severity": match finding.severity {
                Severity::Error => "critical",
                Severity::Warning => "minor",
                Severity::Note => "info",
            },
            "location": {"path": &*at.file, "lines": {"begin": at.line}},
        })
    });
    pretty(&issues.collect::<Value>())
}

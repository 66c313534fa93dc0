//! GitLab's Code Quality report.

use playproof_analyzer::report::Severity;
use serde_json::{Value, json};

use super::{View, words};
use crate::text::pretty;

pub fn render(view: &View) -> String {
    let issues = view.all_items().into_iter().map(|item| {
        let at = view.anchor(&item);
        json!({
            "description": words::one_line(&item) + &words::elsewhere(view, &item),
            "check_name": item.label(),
            "fingerprint": item.fingerprint,
            "severity": match item.severity {
                Severity::Error => "critical",
                Severity::Warning => "minor",
                Severity::Note => "info",
            },
            "location": {"path": &*at.file, "lines": {"begin": at.line}},
        })
    });
    pretty(&issues.collect::<Value>())
}

//! SARIF 2.1.0.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playproof_analyzer::report::Rule;
use serde_json::{Value, json};

use super::{View, words};
use crate::{
    sources::Location,
    text::{self, pretty},
    triage::Reported,
};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(view: &View) -> String {
    let rules = Rule::ALL.iter().map(|rule| {
        let (summary, page) = (literal_braces(rule.summary()), literal_braces(rule.page()));
        json!({
            "id": rule.name(),
            "shortDescription": {"text": summary},
            "fullDescription": {"text": summary},
            "help": {"text": page, "markdown": page},
        })
    });
    pretty(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "playproof", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()}},
            "invocations": [{"executionSuccessful": !view.outcome.aborted}],
            "columnKind": "unicodeCodePoints",
            "results": view.outcome.findings.iter().map(|reported| result(view, reported)).collect::<Value>(),
        }],
    }))
}

fn result(view: &View, reported: &Reported) -> Value {
    let finding = &reported.finding;
    let mut result = json!({
        "ruleId": finding.rule.name(),
        "ruleIndex": Rule::ALL.iter().position(|&rule| rule == finding.rule),
        "level": text::severity(finding.severity),
        "message": message(&words::story(view, reported)),
        "locations": [{"physicalLocation": physical(&view.anchor(reported))}],
        // GitHub reads only `primaryLocationLineHash`. Its upload action adds that, and warns of any value but its own.
        "partialFingerprints": {"playproof/v1": reported.fingerprint},
    });
    let steps = finding.trace.iter().map(|step| (step.span, &step.message)).chain([(finding.span, &finding.message)]);
    let flow = steps.filter_map(|(span, text)| {
        let place = physical(&view.in_repository(span)?);
        Some(json!({"location": {"physicalLocation": place, "message": message(&words::plain(text))}}))
    });
    let flow: Vec<Value> = flow.collect();
    if flow.len() > 1 {
        result["codeFlows"] = json!([{"threadFlows": [{"locations": flow}]}]);
    }
    result
}

fn physical(at: &Location) -> Value {
    json!({
        "artifactLocation": {"uri": utf8_percent_encode(&at.file, IN_PATH).to_string(), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": at.line, "startColumn": at.column, "endLine": at.end_line, "endColumn": at.end_column},
    })
}

/// Even in plain text, `[text](target)` is a link. Nothing else in brackets is, so only that is broken up.
fn message(text: &str) -> Value {
    json!({"text": literal_braces(&text.replace("](", "] ("))})
}

/// In a message, a single brace opens a placeholder.
fn literal_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

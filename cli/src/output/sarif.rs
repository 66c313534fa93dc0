//! SARIF 2.1.0.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use playproof_analyzer::report::Rule;
use serde_json::{Value, json};

use super::{
    View,
    items::{Item, NOT_CHECKED},
    words,
};
use crate::{
    sources::Location,
    text::{self, pretty},
};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const NOT_CHECKED_SUMMARY: &str = "Something that the run depends on could not be read or followed.";
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(view: &View) -> String {
    let rules = Rule::ALL.iter().map(|rule| (rule.name(), rule.summary(), rule.page()));
    let rules = rules.chain([(NOT_CHECKED, NOT_CHECKED_SUMMARY, NOT_CHECKED_SUMMARY)]).map(|(name, summary, page)| {
        let (summary, page) = (literal_braces(summary), literal_braces(page));
        json!({
            "id": name,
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
            "results": view.all_items().iter().map(|item| result(view, item)).collect::<Value>(),
        }],
    }))
}

fn result(view: &View, item: &Item) -> Value {
    let mut result = json!({
        "ruleId": item.label(),
        "ruleIndex": Rule::ALL.iter().position(|&rule| Some(rule) == item.rule).unwrap_or(Rule::ALL.len()),
        "level": text::severity(item.severity),
        "message": message(&words::story(view, item)),
        "locations": [{"physicalLocation": physical(&view.anchor(item))}],
        // GitHub reads only `primaryLocationLineHash`. Its upload action adds that, and warns of any value but its own.
        "partialFingerprints": {"playproof/v1": item.fingerprint},
    });
    let steps = item.trace.iter().map(|step| (step.span, &*step.message)).chain([(item.span, item.message)]);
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

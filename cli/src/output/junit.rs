//! JUnit XML: a test case for each finding and each blind spot, and one for the analysis itself.

use super::{
    View,
    words::{self, plain},
};
use crate::text;

pub fn render(view: &View) -> String {
    let (outcome, mut cases, mut failures, mut skipped) = (view.outcome, String::new(), 0, 0);
    let items = view.all_items();
    for item in &items {
        let at = view.anchor(item);
        let (rule, file, story) = (item.label(), escape(&plain(&at.file)), escape(&words::story(view, item)));
        let message = escape(&words::headline(item));
        let body = if item.fails {
            failures += 1;
            let severity = text::severity(item.severity);
            format!(r#"<failure type="{severity}" message="{message}">{story}</failure>"#)
        } else if item.rule.is_none() {
            skipped += 1;
            format!(r#"<skipped message="{message}">{story}</skipped>"#)
        } else {
            format!("<system-out>{story}</system-out>")
        };
        // Readers merge the cases that share a name, and one read can fail in several tasks.
        let name = format!("{rule} at {file}:{} ({})", at.line, &item.fingerprint[..8]);
        cases +=
            &case(&format!(r#"classname="playproof.{rule}" name="{name}" file="{file}" line="{}""#, at.line), &body);
    }
    let tally = words::tally(outcome);
    let body = if outcome.aborted {
        format!(r#"<error message="{tally}"/>"#)
    } else {
        format!("<system-out>{tally}</system-out>")
    };
    cases += &case(r#"classname="playproof" name="analysis""#, &body);
    let (tests, errors) = (items.len() + 1, u8::from(outcome.aborted));
    let counts = format!(r#"name="playproof" tests="{tests}" failures="{failures}" errors="{errors}""#);
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts} skipped=\"{skipped}\">\n\
         {cases}  </testsuite>\n</testsuites>\n"
    )
}

fn case(attributes: &str, body: &str) -> String {
    format!("    <testcase {attributes}>\n      {body}\n    </testcase>\n")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

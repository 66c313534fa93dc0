//! JUnit XML: a test case for each finding, and one for the analysis itself.

use super::{
    View,
    words::{self, plain},
};
use crate::text;

pub fn render(view: &View) -> String {
    let (outcome, mut cases, mut failures) = (view.outcome, String::new(), 0);
    for reported in &outcome.findings {
        let (finding, at) = (&reported.finding, view.anchor(reported));
        let (rule, file, story) =
            (finding.rule.name(), escape(&plain(&at.file)), escape(&words::story(view, reported)));
        let body = if finding.severity >= view.fail_on.severity() {
            failures += 1;
            let (severity, message) = (text::severity(finding.severity), escape(&plain(&finding.message)));
            format!(r#"<failure type="{severity}" message="{message}">{story}</failure>"#)
        } else {
            format!("<system-out>{story}</system-out>")
        };
        // Readers merge the cases that share a name, and one read can fail in several tasks.
        let name = format!("{rule} at {file}:{} ({})", at.line, &reported.fingerprint[..8]);
        cases +=
            &case(&format!(r#"classname="playproof.{rule}" name="{name}" file="{file}" line="{}""#, at.line), &body);
    }
    let tally = words::tally(outcome);
    let (errors, skipped) = (outcome.aborted, !outcome.aborted && outcome.count_tasks() == 0);
    let body = match (errors, skipped) {
        (true, _) => format!(r#"<error message="{tally}"/>"#),
        (_, true) => format!(r#"<skipped message="{tally}"/>"#),
        _ => format!("<system-out>{tally}</system-out>"),
    };
    cases += &case(r#"classname="playproof" name="analysis""#, &body);
    let (tests, errors, skipped) = (outcome.findings.len() + 1, u8::from(errors), u8::from(skipped));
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

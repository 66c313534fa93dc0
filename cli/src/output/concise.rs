//! One line a finding, in the form that editors and `grep` know.

use super::{
    View, hosts,
    words::{self, plain},
};

pub fn render(view: &View) -> String {
    let mut out = String::new();
    for finding in view.findings() {
        let place = view.sources.locate(finding.span).map_or("playproof".to_owned(), |at| at.to_string());
        let hosts =
            if finding.hosts.is_empty() { String::new() } else { format!(" (on {})", hosts::fold(&finding.hosts)) };
        let (severity, rule) = (words::severity(finding.severity), finding.rule.name());
        out += &format!("{place}: {severity}[{rule}]: {}\n", plain(&(finding.message.clone() + &hosts)));
    }
    for (at, read) in view.shown_reads() {
        let place = at.map_or("playproof".to_owned(), |at| at.to_string());
        let reason = read.reason.as_ref().map(|reason| format!(": {}", plain(reason))).unwrap_or_default();
        out += &format!("{place}: {}{reason}\n", words::verdict(read.verdict).replace('_', " "));
    }
    out + &words::tally(view.outcome) + "\n"
}

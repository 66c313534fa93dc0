//! One line a finding, in the form that editors and `grep` know.

use super::{
    View, hosts,
    words::{self, plain},
};
use crate::text;

pub fn render(view: &View) -> String {
    let mut out = String::new();
    for finding in view.findings() {
        let place = words::place(view.sources.locate(finding.span));
        let hosts =
            if finding.hosts.is_empty() { String::new() } else { format!(" [on {}]", hosts::fold(&finding.hosts)) };
        let (severity, rule) = (text::severity(finding.severity), finding.rule.name());
        out += &format!("{place}: {severity}[{rule}]: {}\n", plain(&(finding.message.clone() + &hosts)));
    }
    out + &words::read_list(view) + &words::tally(view.outcome) + "\n"
}

//! One line a finding, in the form that editors and `grep` know.

use super::{
    Show, View, coverage, hosts,
    words::{self, plain},
};
use crate::text;

pub fn render(view: &View) -> String {
    let mut lines = Vec::new();
    for item in view.items() {
        let place = words::place(view.sources.locate(item.span));
        let hosts = if item.hosts.is_empty() { String::new() } else { format!(" [on {}]", hosts::fold(&item.hosts)) };
        let hosts = hosts + &item.condition.map(|condition| format!(" [only if {condition}]")).unwrap_or_default();
        let kind = item.rule.map(|rule| format!("{}[{}]: ", text::severity(item.severity), rule.name()));
        lines.push(format!("{place}: {}{}{}", kind.unwrap_or_default(), words::one_line(&item), plain(&hosts)));
    }
    lines.extend(words::read_list(view));
    if view.shows(Show::Unreached) {
        lines.extend(coverage::unreached_list(view));
    }
    lines.push(words::tally(view.outcome));
    lines.extend(view.outcome.coverage.as_ref().map(coverage::line));
    lines.join("\n") + "\n"
}

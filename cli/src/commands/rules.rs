//! `playproof rules`.

use playproof_analyzer::report::Rule;
use playproof_graph::Problem;

use crate::{problems::refusal, settings::rule_named};

/// The page of one rule, or a line for each.
pub fn describe(name: Option<&str>) -> Result<String, Problem> {
    if let Some(name) = name {
        return Ok(format!("# {name}\n\n{}", rule_named(name).map_err(refusal)?.page()));
    }
    let width = Rule::ALL.iter().map(|rule| rule.name().len()).max().unwrap_or_default();
    Ok(Rule::ALL.iter().map(|rule| format!("{:width$}  {}\n", rule.name(), rule.summary())).collect())
}

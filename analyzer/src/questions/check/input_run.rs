//! The ordinary run that fails for want of an input.

use playproof_graph::db::Database;

use super::{FeatureInput, Start, Variation, Witness, stand_ins, switches::Survey};
use crate::{
    analyze,
    report::{Finding, Severity},
};

impl FeatureInput {
    /// `start` is the input's own. Its empty groups get stand-ins if no other host comes to the read.
    pub fn witness(&self, db: &Database, start: &Start) -> Option<Witness> {
        let attempt = |stand_ins: Vec<String>| {
            let variation = Variation { settings: self.settings.clone(), stand_ins, ..Variation::default() };
            let invocation = variation.apply(db, &start.invocation);
            let report = analyze(db, &invocation);
            let lacks_it = |it: &&Finding| it.severity > Severity::Note && it.variable.as_deref() == Some(&self.name);
            let findings: Vec<Finding> = report.findings.iter().filter(lacks_it).cloned().collect();
            (!findings.is_empty()).then_some(Witness { start: self.start, variation, invocation, report, findings })
        };
        attempt(Vec::new()).or_else(|| attempt(stand_ins::optional(&Survey::of(db, &start.invocation))))
    }
}

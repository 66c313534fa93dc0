//! How much work `check` may do. It is counted in the units of [`Report::effort`], and not in time.

use std::sync::Arc;

use playproof_graph::db::Database;

use super::{Origin, Start};
use crate::{
    analyze,
    invocation::Invocation,
    report::{Report, Rule},
};

/// A check that costs less is too quick to be worth shortening.
pub const SMALL_EFFORT: usize = 400_000;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// For any one run.
    pub run: usize,
    /// For the open runs of large starts, after which they open only the switches that guard something new.
    pub opening: usize,
    /// For the parts of the starts that are too large for one run.
    pub parts: usize,
    /// For the runs under `--check`, limits and tags, less what the open runs have taken. They always get half of it.
    pub narrowing: usize,
    /// For the runs that confirm the findings under switches, and again for those that confirm the rest.
    pub confirming: usize,
}

impl Budget {
    /// It is larger when the user has named the command lines.
    pub fn of(starts: &[Start]) -> Budget {
        if starts.iter().all(|start| start.origin == Origin::Declared) {
            Budget {
                run: 6_000_000,
                opening: 12_000_000,
                parts: 10_000_000,
                narrowing: 6_000_000,
                confirming: 4_000_000,
            }
        } else {
            Budget { run: 3_000_000, opening: 2_000_000, parts: 8_000_000, narrowing: 3_000_000, confirming: 2_500_000 }
        }
    }

    /// The report that [`analyze`] gives, unless it [`is_cut_short`].
    pub fn analyze(self, db: &Database, invocation: &Invocation) -> Arc<Report> {
        analyze(db, &Invocation { is_trial: true, most_effort: Some(self.run), ..invocation.clone() })
    }
}

/// Whether the run was given up before its end.
pub(super) fn is_cut_short(report: &Report) -> bool {
    report.aborted && report.findings.iter().any(|finding| finding.rule == Rule::AnalysisLimit)
}

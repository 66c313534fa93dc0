//! What makes the exit status 1. It never knows where the choice was made.

use playproof_analyzer::report::{Finding, Severity};
use serde::Deserialize;

/// A word of `--fail-on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    /// An error that needs no state of the hosts
    Certain,
    /// Any error
    Error,
    /// Any error or warning
    Warning,
    /// Also anything that could not be checked
    Unchecked,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FailOn {
    findings: Threshold,
    pub unchecked: bool,
}

/// From the most lenient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Threshold {
    Certain,
    #[default]
    Error,
    Warning,
}

impl FailOn {
    /// The `given` words replace the `configured` ones, but `unchecked` alone only adds to them.
    pub fn new(given: &[Trigger], configured: &[Trigger]) -> FailOn {
        let threshold = |words: &[Trigger]| words.iter().filter_map(|word| word.threshold()).max();
        let words = if given.is_empty() { configured } else { given };
        FailOn {
            findings: threshold(given).or(threshold(configured)).unwrap_or_default(),
            unchecked: words.contains(&Trigger::Unchecked),
        }
    }

    pub fn fails(self, finding: &Finding) -> bool {
        match self.findings {
            Threshold::Certain => finding.stops_the_run(),
            Threshold::Error => finding.severity == Severity::Error,
            Threshold::Warning => finding.severity >= Severity::Warning,
        }
    }
}

impl Trigger {
    fn threshold(self) -> Option<Threshold> {
        match self {
            Trigger::Certain => Some(Threshold::Certain),
            Trigger::Error => Some(Threshold::Error),
            Trigger::Warning => Some(Threshold::Warning),
            Trigger::Unchecked => None,
        }
    }
}

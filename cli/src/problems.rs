//! Faults that the command line finds by itself, outside any run. It never knows how they are shown.

use playproof_analyzer::report::{Finding, Rule, Severity};
use playproof_graph::{Problem, Span};

/// A fault that is in no file.
pub fn refusal(message: impl Into<String>) -> Problem {
    Problem::new(Span::default(), message)
}

/// A finding outside any task.
pub fn finding_from(rule: Rule, severity: Severity, problem: Problem) -> Finding {
    Finding { help: problem.help, ..Finding::plain(rule, severity, problem.span, problem.message) }
}

//! How a command ends. It never knows which command.

use std::io;

use playproof_graph::Problem;

use crate::problems::refusal;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    CouldNotAnalyze = 2,
}

/// Why a command stopped. It is told on standard error, and the exit status is 2.
#[derive(Debug)]
pub struct Failure(pub Problem);

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Failure {
        Failure(problem)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure(refusal(error.to_string()))
    }
}

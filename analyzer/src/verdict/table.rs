//! The verdict on one failure, as a table. The first row that applies decides.

use playproof_graph::Span;

use crate::report::Severity;

/// What is known about a failure whose condition can hold.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// It can happen with the project as it is written, and not only where a blind spot changes something.
    pub as_written: bool,
    /// It can happen whatever the conditions that playproof could not compute come to.
    pub sure: bool,
    /// It is a mistake that this run does not fail on, for this reason.
    pub spared: Option<Remark>,
    /// The thing is surely missing where the read is reached. If it is not `sure`, only the task's guard is in doubt.
    pub surely_missing: bool,
    /// It happens whenever the task runs.
    pub always: bool,
    /// Nothing defines the name.
    pub defined_nowhere: bool,
    /// It would be a fault wherever it was reached: a template that does not compile, or a misspelt name.
    pub mistake: bool,
    /// The missing thing would be there if an earlier run had filled the persistent fact cache.
    pub needs_warm_cache: bool,
    /// The run has stopped for want of the same thing, at this earlier read.
    pub stopped_at: Option<Span>,
    pub ignored: bool,
    pub rescued: bool,
    /// A blind spot may define the name, though the project suggests otherwise.
    pub may_be_in: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Judgement {
    Unknown,
    Finding(Severity, Option<Remark>),
}

/// Why a failure is less than an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remark {
    Ignored,
    Rescued,
    ColdCache,
    /// Whether the task runs could not be computed.
    OpaqueGuard,
    /// It is a mistake, in a place that an earlier task keeps this run from.
    RuledOut,
    /// It is a mistake that Ansible pardons, or one in a definition that a guard further out then takes for absent.
    Hidden,
    /// The blind spot that is named here may define it.
    BlindSpot(Span),
    /// The run has stopped for want of the same thing, at this earlier read.
    Repeat(Span),
    /// It needs a state that nothing in the project suggests. `expected.rs` finds this, at the end of the run.
    Unexpected,
}

impl Evidence {
    #[rustfmt::skip]
    pub fn judge(self) -> Judgement {
        use {Judgement::*, Remark::*, Severity::*};
        let worth_telling = self.surely_missing && (self.mistake || (self.as_written && self.defined_nowhere));
        match self {
            Evidence { sure: false, .. } if !worth_telling            => Unknown,
            Evidence { stopped_at: Some(read), .. }                   => Finding(Note, Some(Repeat(read))),
            // The task silently never does its job.
            Evidence { ignored: true, always: true, sure: true, .. }  => Finding(Warning, Some(Ignored)),
            Evidence { ignored: true, .. }                            => Finding(Note, Some(Ignored)),
            Evidence { rescued: true, .. }                            => Finding(Note, Some(Rescued)),
            Evidence { needs_warm_cache: true, .. }                   => Finding(Warning, Some(ColdCache)),
            Evidence { spared: Some(why), .. }                        => Finding(Warning, Some(why)),
            Evidence { sure: false, .. }                              => Finding(Warning, Some(OpaqueGuard)),
            Evidence { may_be_in: Some(spot), .. }                    => Finding(Warning, Some(BlindSpot(spot))),
            Evidence { always: true, .. }                             => Finding(Error, None),
            Evidence { always: false, .. }                            => Finding(Warning, None),
        }
    }
}

impl Remark {
    /// It may not fail at all.
    pub fn is_doubt(self) -> bool {
        !matches!(self, Remark::Ignored | Remark::Rescued | Remark::Repeat(_))
    }
}

#[cfg(test)]
mod tests {
    use super::{Judgement::*, Remark::*, Severity::*, *};

    #[test]
    fn each_row_is_reached() {
        let here = Span::default();
        let opaque = Evidence { as_written: true, surely_missing: true, always: true, ..Evidence::default() };
        let certain = Evidence { sure: true, ..opaque };
        let sometimes = Evidence { always: false, ..certain };
        for (row, (evidence, expected)) in [
            (certain, Finding(Error, None)),
            (sometimes, Finding(Warning, None)),
            (opaque, Unknown),
            (Evidence { defined_nowhere: true, ..opaque }, Finding(Warning, Some(OpaqueGuard))),
            (Evidence { defined_nowhere: true, surely_missing: false, ..opaque }, Unknown),
            (Evidence { defined_nowhere: true, as_written: false, ..opaque }, Unknown),
            (Evidence { mistake: true, as_written: false, ..opaque }, Finding(Warning, Some(OpaqueGuard))),
            (Evidence { mistake: true, spared: Some(RuledOut), ..opaque }, Finding(Warning, Some(RuledOut))),
            (Evidence { needs_warm_cache: true, ..certain }, Finding(Warning, Some(ColdCache))),
            (Evidence { needs_warm_cache: true, ..opaque }, Unknown),
            (Evidence { stopped_at: Some(here), ignored: true, ..certain }, Finding(Note, Some(Repeat(here)))),
            (Evidence { ignored: true, ..certain }, Finding(Warning, Some(Ignored))),
            (Evidence { ignored: true, ..sometimes }, Finding(Note, Some(Ignored))),
            (Evidence { rescued: true, ..certain }, Finding(Note, Some(Rescued))),
            (Evidence { may_be_in: Some(here), ..certain }, Finding(Warning, Some(BlindSpot(here)))),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(evidence.judge(), expected, "row {row}");
        }
    }

    #[test]
    fn only_a_sure_failure_is_an_error() {
        for bits in 0..1 << 8 {
            let [as_written, sure, surely_missing, always, defined_nowhere, mistake, ignored, rescued] =
                std::array::from_fn(|bit| bits >> bit & 1 == 1);
            let evidence = Evidence {
                as_written,
                sure,
                surely_missing,
                always,
                defined_nowhere,
                mistake,
                ignored,
                rescued,
                ..Evidence::default()
            };
            assert_eq!(evidence.judge() == Finding(Error, None), sure && always && !ignored && !rescued);
        }
    }
}

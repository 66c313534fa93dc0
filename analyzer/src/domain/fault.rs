//! Why a value is undefined, or why a template fails.

use std::rc::Rc;

use playproof_graph::{Data, Name, Span};

use super::{Cond, Doubt, Mark, Marked, Renaming, Value, Who};
use crate::{
    ansible::python,
    report::{Repair, Rule},
};

#[derive(Clone, Default)]
pub struct Fault {
    pub cause: Cause,
    /// The expression that fails.
    pub span: Span,
    /// The read that it counts against.
    pub read: Option<Span>,
    /// The reads of the variables whose definitions led here, innermost first.
    pub via: Vec<Span>,
    /// Why this is a guess: the read is unknown, not a finding.
    pub doubt: Option<Doubt>,
    /// Of the name, key or file in `cause`, and of the text that a message there quotes.
    pub mark: Mark,
    /// `span` is in a value that is secret, so it may not be shown either.
    pub in_secret_text: bool,
    /// A filter has turned it into an error that no guard and no false `when` swallows.
    pub hard: bool,
    /// A conditional gave no bool. Its truth is known all the same.
    pub is_only_mistyped: bool,
    /// The missing name is a slip away from one that the template has set for itself.
    pub is_near_a_local: bool,
    /// Other failures in the same definition, which Ansible would meet only once this one is cured.
    pub behind: Option<Rc<[Raised]>>,
    pub repair: Option<Repair>,
}

#[derive(Clone, Default)]
pub enum Cause {
    /// A variable: the task's own, or one read through `hostvars`.
    Name { name: Name, of: Option<Who> },
    /// A key of `ansible_facts`. The name is empty when only the run knows it.
    Fact { name: Name, of: Who },
    /// `key` is `None` when only the run knows it.
    Key { key: Option<Data>, container: Marked<Value> },
    /// A table or a set of files has no entry for the host's platform, which the project therefore does not support.
    Platform,
    /// An inline `if` without `else`, which renders as nothing.
    #[default]
    Blank,
    Other {
        rule: Rule,
        variable: Option<String>,
        message: String,
        help: Option<String>,
        /// Other places that explain it.
        trace: Vec<(Span, String)>,
    },
}

/// A failure, with *reached* and *missing* kept apart.
#[derive(Clone)]
pub struct Raised {
    pub path: Cond,
    pub missing: Cond,
    pub fault: Rc<Fault>,
}

impl Raised {
    /// The faults that the same definition would meet next, were this one mended.
    pub fn those_behind(&self) -> impl Iterator<Item = &Raised> {
        self.fault.behind.iter().flat_map(|behind| behind.iter())
    }

    /// `other`, where this fault happens too.
    pub fn then(&self, other: &Raised) -> Raised {
        Raised { path: self.path, missing: self.missing & other.cond(), fault: other.fault.clone() }
    }

    /// The condition under which one of them really happens.
    pub fn any_real(all: &[Raised]) -> Cond {
        Cond::any(all.iter().filter(|raised| raised.fault.is_real()).map(Raised::cond))
    }

    pub fn cond(&self) -> Cond {
        self.path & self.missing
    }
}

impl Fault {
    pub fn new(cause: Cause, span: Span) -> Fault {
        Fault { cause, span, ..Fault::default() }
    }

    pub fn other(rule: Rule, span: Span, message: impl Into<String>) -> Fault {
        let cause = Cause::Other { rule, variable: None, message: message.into(), help: None, trace: Vec::new() };
        Fault { hard: true, ..Fault::new(cause, span) }
    }

    pub fn about(mut self, name: impl ToString) -> Fault {
        if let Cause::Other { variable, .. } = &mut self.cause {
            *variable = Some(name.to_string());
        }
        self
    }

    pub fn help(self, text: impl Into<String>) -> Fault {
        self.help_if(Some(text.into()))
    }

    pub fn help_if(mut self, text: Option<String>) -> Fault {
        if let Cause::Other { help, .. } = &mut self.cause {
            *help = text;
        }
        self
    }

    /// The missing name or key. It is for telling faults apart: `mark` says whether it may be shown.
    pub fn variable(&self) -> Option<String> {
        match &self.cause {
            Cause::Name { name, .. } | Cause::Fact { name, .. } => (!name.is_empty()).then(|| name.to_string()),
            Cause::Key { key, .. } => key.as_ref().map(|key| python::to_str(key).to_string()),
            Cause::Other { variable, .. } => variable.clone(),
            Cause::Platform | Cause::Blank => None,
        }
    }

    pub fn traced(mut self, steps: Vec<(Span, String)>) -> Fault {
        if let Cause::Other { trace, .. } = &mut self.cause {
            *trace = steps;
        }
        self
    }

    /// An operation raised, as opposed to a name or a file being missing.
    pub fn is_exception(&self) -> bool {
        self.hard && matches!(self.cause, Cause::Other { rule: Rule::TypeMismatch | Rule::InvalidValue, .. })
    }

    /// Whether the task really fails here, as opposed to a guess or an unsupported platform.
    pub fn is_real(&self) -> bool {
        self.doubt.is_none() && !matches!(self.cause, Cause::Platform)
    }

    pub fn is_mine(&self) -> bool {
        matches!(self.cause, Cause::Name { of: Some(Who::Me), .. } | Cause::Fact { of: Who::Me, .. })
    }

    pub fn rename(&self, renaming: Renaming) -> Fault {
        let mut local = self.clone();
        if let Cause::Name { of: Some(who), .. } | Cause::Fact { of: who, .. } = &mut local.cause {
            *who = renaming.of(*who);
        }
        local
    }

    pub fn through(&self, read: Span) -> Fault {
        let mut longer = self.clone();
        longer.via.push(read);
        longer
    }
}

//! What the analysis of one command line found. Plain data: no text in it holds a secret.

use std::path::PathBuf;

use playproof_graph::{Data, Name, Span};

pub use crate::rules::Rule;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// One for each task and read, in the order of the run.
    pub findings: Vec<Finding>,
    /// Every read that some host reaches, by file and position.
    pub reads: Vec<Read>,
    /// What could not be read or followed, in the order of the run.
    pub not_checked: Vec<NotChecked>,
    /// The run could not be analyzed, or not to its end; a finding says why.
    pub aborted: bool,
    /// The hosts that ran at least one task, in inventory order.
    pub hosts: Vec<Name>,
    /// How many distinct tasks were reached.
    pub tasks: usize,
    /// The work that the analysis took, in steps that are the same on every machine.
    pub effort: usize,
    /// Every host of the inventory, grouped with those that took the same branches throughout the run.
    pub kinds: Vec<Vec<Name>>,
    /// The groups of the inventory before the run, each with all its hosts.
    pub groups: Vec<(Name, Vec<Name>)>,
    /// Every tag on a task that the run met, selected or not.
    pub tags: Vec<Name>,
    /// If the invocation asks: those of them under whose `--skip-tags` the run would be no different.
    pub idle_tags: Vec<Name>,
    /// Whether anything in the run could turn out differently under another `--limit`: it read what another host's
    /// tasks set, or the list of the play's hosts, or used `run_once`, `add_host`, `group_by` or `delegate_facts`.
    pub limit_dependent: bool,
    pub cross_host: CrossHostUse,
    /// Under `--skip-tags`: the tags of each task that has a finding, innermost first.
    pub task_tags: Vec<(Span, Vec<Name>)>,
    /// The playbooks, task files, vars files and templates that the run used.
    pub files: Vec<PathBuf>,
    /// With stand-in hosts: the names that are read and that nothing defines.
    pub inputs: Vec<Input>,
}

impl Report {
    /// No host reaches a task, so nothing is proven.
    pub fn is_idle(&self) -> bool {
        self.tasks == 0 || self.hosts.is_empty()
    }
}

/// A blind spot: something that the run depends on, and that could not be read or followed.
#[derive(Clone, Debug, PartialEq)]
pub struct NotChecked {
    /// Where it is named. Not in a file if that is on the command line or in the environment.
    pub span: Span,
    pub what: String,
    /// What it has in common with others whose `what` differs. A report for people shows those as one.
    pub cause: Option<&'static str>,
    /// How to supply it.
    pub help: String,
    /// The names that are read, that nothing else defines, and that are taken to come from it. Sorted.
    pub names: Vec<Name>,
    /// It stands for tasks that were not analyzed, and not only for variables.
    pub hides_tasks: bool,
    /// It is there only because of a finding of the same run.
    pub follows_a_fault: bool,
}

/// What tells whether one host can stand for another under `--limit`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CrossHostUse {
    /// It may matter which hosts of a kind take part, and not only how many.
    pub positional: bool,
    pub runs_once: bool,
    /// The hosts whose run-time state others looked at, each with a digest of where they did.
    pub marks: Vec<(Name, u64)>,
    /// The inventory's groups that gained hosts during the run.
    pub grown: Vec<Name>,
    /// The hosts that `--limit` matches.
    pub selected: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub enum Severity {
    Note,
    Warning,
    #[default]
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// The missing name or key; for other rules, the name assigned or spliced.
    pub variable: Option<String>,
    pub message: String,
    /// Not in a file when the fault is on the command line.
    pub span: Span,
    pub task: Option<TaskRef>,
    pub hosts: Vec<Name>,
    /// No run-time condition stands between the start of the run and this failure: a run that has not stopped earlier
    /// meets it.
    pub certain: bool,
    pub condition: Option<Condition>,
    pub trace: Vec<TraceStep>,
    pub help: Option<String>,
    /// Equal for findings that share a cause. Holds no position, so it survives moved lines.
    pub cause: String,
    pub repairs: Vec<Repair>,
    /// In a run with open switches: those to turn for it, of which none can be dropped.
    pub settings: Vec<Setting>,
    pub withheld: Option<Withheld>,
}

/// What a finding is about, where it does not show that. It is never to be printed or stored: it only lets a baseline
/// that was written when the value was shown go on matching.
#[derive(Clone, derive_more::Debug, PartialEq)]
#[debug("Withheld")]
pub struct Withheld {
    pub rule: Rule,
    pub span: Span,
    pub subject: String,
}

impl Finding {
    /// A failure that is ignored or rescued can be certain too, but is no error.
    pub fn stops_the_run(&self) -> bool {
        self.certain && self.severity == Severity::Error
    }

    /// A finding that belongs to no task and no host.
    pub fn plain(rule: Rule, severity: Severity, span: Span, message: String) -> Finding {
        Finding {
            rule,
            severity,
            variable: None,
            cause: message.clone(),
            message,
            span,
            task: None,
            hosts: Vec::new(),
            certain: severity == Severity::Error,
            condition: None,
            trace: Vec::new(),
            help: None,
            repairs: Vec::new(),
            settings: Vec::new(),
            withheld: None,
        }
    }
}

/// One switch, turned.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub name: Name,
    /// `None` stands for any value.
    pub value: Option<Data>,
}

/// Clauses that together are enough to bring a failure about, the least likely first.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
#[display("{}", _0.join(" and "))]
pub struct Condition(pub Vec<String>);

#[derive(Clone, Debug, PartialEq)]
pub struct TaskRef {
    /// As written, untemplated. Empty for a task without a name.
    pub name: String,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TraceStep {
    pub span: Span,
    pub message: String,
}

/// A change that is likely to cure a finding. It has not been confirmed by a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Repair {
    /// These hosts are outside `--limit`, and would have set the variable.
    AddToLimit(Vec<Name>),
    /// The setter at `setter` carries these tags, and was not selected.
    SelectTags { setter: Span, tags: Vec<Name> },
    /// Replace the name or key at `span`.
    Respell { span: Span, name: String },
    /// Give the reading task these conditions, which are the setter's.
    CopyWhen(Vec<String>),
    /// Test the conditional's value. It `is_convertible` if it is a number or text that may spell a value, to which an
    /// Ansible before 2.19 gave another type when it came out of a template.
    MakeBoolean { is_convertible: bool },
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    Proven,
    Unknown,
    MayFail,
    Fails,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    /// The name with its attribute path.
    pub span: Span,
    pub verdict: Verdict,
    /// Why it is not proven.
    pub reason: Option<String>,
    /// For an unknown read: where the file, filter or module that is in the way is named.
    pub obstacle: Option<Span>,
    /// It would not fail even if undefined: wherever it is evaluated, a default or a test receives it,
    /// its value is discarded, or Ansible forgives the failure.
    pub guarded: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub name: Name,
    /// Some read fails without it.
    pub required: bool,
    pub reads: Vec<Span>,
}

//! The whole repository, under every switch.
//!
//! A *start* is one command line, typed or found. A *switch* is a variable that users are meant to change and that
//! guards code. Each start is analyzed once with all its switches open, as run-time values, which reaches the code
//! behind all of them and lets the project's assertions rule out the invalid combinations. That run is then narrowed
//! by `--check`, by limits and by tags.
//!
//! ```yaml
//! - set_fact: {port: 5432}
//!   when: use_db          # default: true
//! - debug: {var: port}
//!   when: monitor         # default: false
//! ```
//!
//! The open run finds that `port` may be undefined, and names the fewest settings that bring this about:
//! `use_db: false` and `monitor: true`. That is a *candidate*. `evidence` decides whether it is a fault or only
//! something that the user must supply, and an ordinary run with those settings confirms it. That run is its *witness*.
//! What no run reaches is left to the checks of `unreached`, which need none.

mod budget;
mod evidence;
mod explore;
mod input_run;
mod narrowings;
pub mod porting;
mod reach;
pub mod stand_ins;
mod switches;
mod unreached;
mod uses;
mod witness;
mod written;

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{Data, Name, Span, db::Database, inventory};
use rustc_hash::FxHashSet;

use crate::{
    invocation::Invocation,
    report::{Finding, Read, Report, Rule, Setting},
};
pub use budget::SMALL_EFFORT;
pub use reach::variations_reaching;
pub(super) use uses::is_ansibles_own;

/// What there is to check.
#[derive(Clone, Debug, Default)]
pub struct Repository {
    pub files: Files,
    /// The earlier start is preferred as a witness.
    pub starts: Vec<Start>,
    /// Count and check only the files that the starts may include. The others still tell which names exist.
    pub only_included: bool,
    pub extent: Extent,
}

/// How much of a repository is explored. All but the whole are only there to be compared with, and do not say what they
/// leave out.
#[derive(Clone, Debug, Default)]
pub enum Extent {
    #[default]
    Whole,
    /// In a large project, no limit, tag or `--check` is tried.
    Brief,
    /// Only the open runs of the first starts that have the changed files.
    Changes(Changes),
}

#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub files: FxHashSet<Name>,
    /// The findings that the other side has too. They are not confirmed.
    pub shared: FxHashSet<Likeness>,
}

/// What a finding keeps when its file is edited: its rule, its file, its variable and the name of its task.
pub type Likeness = (Rule, Name, Option<String>, Option<String>);

pub fn likeness(finding: &Finding) -> Likeness {
    (finding.rule, finding.span.file, finding.variable.clone(), finding.task.as_ref().map(|task| task.name.clone()))
}

/// The files of a repository, by what Ansible takes them for. Paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Files {
    pub playbooks: Vec<PathBuf>,
    /// Folders.
    pub roles: Vec<PathBuf>,
    /// Tasks and handlers.
    pub tasks: Vec<PathBuf>,
    pub templates: Vec<PathBuf>,
    pub variables: Vec<PathBuf>,
    /// Manuals, scripts and samples: a name that they mention is one that users are told about.
    pub others: Vec<PathBuf>,
    /// All of the above that are files, and those that are of none of these kinds.
    pub all: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Start {
    pub invocation: Invocation,
    pub origin: Origin,
}

/// How far a start stands for a command that somebody runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The user gave it, so all that `analyze` says of it is reported.
    Declared,
    /// A playbook with an inventory of real hosts.
    Inventory,
    /// A playbook with a sample or test inventory, or with stand-ins. Its user has more to supply.
    Sample,
    /// A playbook that tests the project, or prepares for a test.
    Test,
    /// A role by itself. It is left out if some playbook other than a test applies it.
    Role,
}

/// What is added to a start's command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variation {
    pub settings: Vec<Setting>,
    /// Groups that get stand-ins, as [`stand_ins::add`] takes them.
    pub stand_ins: Vec<String>,
    pub narrowing: Option<Narrowing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Narrowing {
    Check,
    Limit(Name),
    Tags(Name),
    SkipTags(Name),
}

#[derive(Debug, Default)]
pub struct Checked {
    /// The starts that were analyzed, each as its index with the report of its open run.
    pub explored: Vec<(usize, Arc<Report>)>,
    pub witnesses: Vec<Witness>,
    /// The findings that need no run.
    pub static_findings: Vec<Finding>,
    /// Every read that some run reached, with its worst verdict, by file and position.
    pub reads: Vec<Read>,
    /// How many reads are written in the repository.
    pub written: usize,
    /// Those among them that no run reached, by file and position.
    pub unreached: Vec<Unreached>,
    /// What the user of a start must supply.
    pub inputs: Vec<FeatureInput>,
    /// The names given with `-e` whose values are no secret: flags, and choices that the project spells out.
    pub public: Vec<Name>,
    /// The variations that the budget left untried, by start.
    pub untried: Vec<(usize, Variation)>,
    /// The starts of which some runs left switches as they are, to save time.
    pub left_closed: Vec<usize>,
    /// What the exploration cost, in the units of [`Report::effort`].
    pub effort: usize,
    /// The findings of all its runs, whether or not they are faults.
    pub seen: FxHashSet<Likeness>,
}

/// An ordinary run, with the findings for which it is the shortest command that was found.
#[derive(Debug)]
pub struct Witness {
    pub start: usize,
    pub variation: Variation,
    pub invocation: Invocation,
    pub report: Arc<Report>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreached {
    pub span: Span,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// No playbook or role names its file.
    FileUnnamed,
    /// Its file is named, but only where no run comes.
    FileNotEntered,
    /// It is in the value of a variable that no run reads.
    VariableUnread,
    /// No setting that was tried gets past the conditions before it.
    Guarded,
}

/// A name that nothing sets, and that is needed under `settings`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeatureInput {
    pub start: usize,
    pub name: Name,
    pub settings: Vec<Setting>,
    pub reads: Vec<Span>,
}

pub fn check(db: &Database, repository: &Repository) -> Checked {
    let explored = explore::explore(db, &repository.starts, &repository.extent);
    let written = written::Written::of(db, repository, &explored);
    let mut checked = witness::confirm(db, repository, &written, &explored);
    unreached::add(db, repository, &written, &explored, &mut checked);
    checked
}

/// The names that the playbooks need and do not set, each with the settings under which they are needed.
pub fn inputs(db: &Database, invocation: &Invocation) -> Vec<FeatureInput> {
    let mut invocation = invocation.clone();
    let sets = stand_ins::essential(db, &invocation);
    stand_ins::add(db, &mut invocation, &sets);
    let starts = [Start { invocation, origin: Origin::Sample }];
    let mut explored = explore::Explored::new(&starts);
    explored.open(db, &starts, &[0], &Extent::Whole);
    witness::inputs(db, &starts, &explored)
}

impl Checked {
    /// Each run stays one witness.
    pub fn add(&mut self, witness: Witness) {
        match self.witnesses.iter_mut().find(|it| (it.start, &it.variation) == (witness.start, &witness.variation)) {
            Some(known) => {
                Arc::make_mut(&mut known.report).findings.extend_from_slice(&witness.findings);
                known.findings.extend(witness.findings);
            }
            None => self.witnesses.push(witness),
        }
    }
}

impl Start {
    /// Whether some of its hosts are made up.
    fn has_stand_ins(&self) -> bool {
        let Invocation { stand_in_hosts, inventories, .. } = &self.invocation;
        *stand_in_hosts || inventories.iter().any(|source| inventory::stand_in_sets(source).is_some())
    }
}

impl Variation {
    pub fn apply(&self, db: &Database, start: &Invocation) -> Invocation {
        let mut invocation = start.clone();
        stand_ins::add(db, &mut invocation, &self.stand_ins);
        invocation.extra_vars.extend(self.extra_vars());
        invocation.supplied.extend(self.supplied());
        match self.narrowing {
            None => {}
            Some(Narrowing::Check) => invocation.check = true,
            Some(Narrowing::Limit(host)) => invocation.limit = Some(host.to_string()),
            Some(Narrowing::Tags(tag)) => invocation.tags.push(tag.to_string()),
            Some(Narrowing::SkipTags(tag)) => invocation.skip_tags.push(tag.to_string()),
        }
        invocation
    }

    /// The `-e` arguments. `name=value` always gives a string, so any other value is written as JSON.
    pub fn extra_vars(&self) -> Vec<String> {
        let is_word = |text: &&str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
        let (mut arguments, mut typed) = (Vec::new(), serde_json::Map::new());
        for Setting { name, value } in &self.settings {
            let Some(value) = value else { continue };
            match value.as_str().filter(is_word) {
                Some(word) => arguments.push(format!("{name}={word}")),
                None => _ = typed.insert(name.to_string(), json(value)),
            }
        }
        if !typed.is_empty() {
            arguments.push(serde_json::Value::Object(typed).to_string());
        }
        arguments
    }

    /// The names that get any value.
    pub fn supplied(&self) -> impl Iterator<Item = Name> {
        self.settings.iter().filter(|setting| setting.value.is_none()).map(|setting| setting.name)
    }

    /// How much it adds to a command line.
    fn len(&self) -> usize {
        self.settings.len() + self.stand_ins.len() + usize::from(self.narrowing.is_some())
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.value {
            Some(Data::Str(text)) => write!(f, "{}={text}", self.name),
            Some(value) => write!(f, "{}={}", self.name, json(value)),
            None => write!(f, "{} set", self.name),
        }
    }
}

/// A switch's values are scalars.
fn json(value: &Data) -> serde_json::Value {
    match value {
        Data::Bool(flag) => (*flag).into(),
        Data::Int(number) => (*number).into(),
        Data::Float(number) => (*number).into(),
        other => other.as_str().into(),
    }
}

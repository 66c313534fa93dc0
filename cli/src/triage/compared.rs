//! An outcome that is held against another revision, or another Ansible.

use playproof_analyzer::report::{Finding, Rule};
use playproof_graph::{Span, Version};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Outcome;

/// What tells the findings of one analysis apart.
pub type Key = (Rule, Span, Option<Span>, Option<String>);

pub fn key(finding: &Finding) -> Key {
    (finding.rule, finding.span, finding.task.as_ref().map(|task| task.span), finding.variable.clone())
}

#[derive(Debug)]
pub struct Comparison {
    pub base: Base,
    /// How many errors and warnings are left out, since the base has them too.
    pub unchanged: usize,
    /// How many errors and warnings only the base has.
    pub mended: usize,
    /// By the place of a finding: the changed line that brings it about, if that is elsewhere.
    pub changed_lines: FxHashMap<Span, Span>,
    /// By the place of a finding: the change in Ansible that brings it about.
    pub changes: FxHashMap<Span, String>,
}

#[derive(Debug)]
pub enum Base {
    /// The id of a commit.
    Revision(String),
    Ansible(Version),
}

impl Outcome {
    /// Leaves only the `new` findings. They keep their fingerprints, which count the others too.
    pub fn keep_new(&mut self, base: Base, new: &FxHashSet<Key>) -> &mut Comparison {
        let before = self.count_alarms();
        self.drop_where(|reported| !new.contains(&key(&reported.finding)));
        let (unchanged, changed_lines, changes) =
            (before - self.count_alarms(), Default::default(), Default::default());
        self.comparison.insert(Comparison { base, unchanged, mended: 0, changed_lines, changes })
    }

    pub fn changed_line(&self, finding: Span) -> Option<Span> {
        self.comparison.as_ref()?.changed_lines.get(&finding).copied()
    }

    pub fn change_in_ansible(&self, finding: Span) -> Option<&str> {
        self.comparison.as_ref()?.changes.get(&finding).map(String::as_str)
    }

    fn count_alarms(&self) -> usize {
        use playproof_analyzer::report::Severity::{Error, Warning};
        self.count_findings(Error) + self.count_findings(Warning)
    }
}

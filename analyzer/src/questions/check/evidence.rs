//! Whether a finding of a run that nobody asked for is the project's fault.
//!
//! Turning a feature on, or using a sample inventory, leaves out what its user would supply: credentials, files, the
//! hosts of a group. So such a finding counts only if there is evidence that the project is wrong.

use playproof_graph::{Name, inventory, playbook::Action};

use super::{Origin, Variation, explore::OpenStart, written::Written};
use crate::report::{Finding, Repair, Rule, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Judgement {
    Fault,
    /// The user is to supply this variable.
    Input(Name),
    /// The user is to supply something else, or the finding is about the run and not about the project.
    Dismissed,
}

pub(super) struct Evidence<'a> {
    pub written: &'a Written,
    pub start: &'a OpenStart,
    pub origin: Origin,
}

impl Evidence<'_> {
    pub fn judge(&self, finding: &Finding, variation: &Variation) -> Judgement {
        let variable = finding.variable.as_deref().unwrap_or_default();
        if finding.severity == Severity::Note || inventory::is_stand_in(variable) {
            return Judgement::Dismissed;
        }
        let has_real_hosts = self.has_real_inventory() && variation.stand_ins.is_empty();
        // Nothing was made up or turned on, so nothing is left to supply.
        let is_complete = has_real_hosts && variation.settings.is_empty();
        let is_misspelt = finding.repairs.iter().any(|repair| matches!(repair, Repair::Respell { .. }));
        let is_fault = match finding.rule {
            Rule::UndefinedVariable | Rule::UndefinedHostvar | Rule::ColdFactCache | Rule::UndefinedFact => {
                let name = Name::from(variable);
                let is_fact = finding.rule == Rule::UndefinedFact || variable.starts_with("ansible_");
                let is_fault = is_fact
                    || self.start.graph.kinds(name).next().is_some()
                    || self.written.misspelling_of(name).is_some()
                    || (has_real_hosts && self.start.survey.in_inventory.contains_key(&name))
                    || (is_complete && !self.written.is_mentioned(name));
                return if is_fault { Judgement::Fault } else { Judgement::Input(name) };
            }
            Rule::UndefinedGroup => is_complete || is_misspelt,
            // An index is missing from a group or a list that the user would fill.
            Rule::UndefinedKey => is_complete || variable.parse::<i64>().is_err(),
            Rule::MissingFile => self.names_own_file(finding, variation),
            Rule::FailingAssertion
            | Rule::MissingArgument
            | Rule::MissingDependency
            | Rule::UnreadInventory
            | Rule::NothingToRun => false,
            _ => true,
        };
        if is_fault { Judgement::Fault } else { Judgement::Dismissed }
    }

    /// A start whose own assertions stop it is waiting for something from its user.
    fn has_real_inventory(&self) -> bool {
        let is_stopped =
            self.start.plain.iter().flat_map(|it| &it.findings).any(|it| it.rule == Rule::FailingAssertion);
        self.origin == Origin::Declared || (self.origin == Origin::Inventory && !is_stopped)
    }

    /// Tasks and templates are the project's to provide. Files to copy and files of variables may be the user's.
    fn names_own_file(&self, finding: &Finding, variation: &Variation) -> bool {
        let is_guess = variation.settings.iter().any(|setting| {
            let mut switches = self.start.switches.iter().filter(|switch| switch.name == setting.name);
            switches.any(|switch| setting.value.as_ref().is_none_or(|value| switch.guessed.contains(value)))
        });
        let task = finding.task.as_ref().and_then(|task| self.start.graph.task_at(task.span));
        let is_own = task.is_some_and(|task| match task.action {
            Action::IncludeTasks | Action::ImportTasks | Action::Include | Action::IncludeRole | Action::ImportRole => {
                true
            }
            Action::Template => {
                task.arg("src").is_some_and(|source| source.span.contains(finding.span) && task.looping.is_none())
            }
            _ => false,
        });
        !is_guess && (is_own || (self.has_real_inventory() && variation.len() == 0))
    }
}

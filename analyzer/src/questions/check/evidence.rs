//! Whether a finding of a run that nobody asked for is the project's fault.
//!
//! Turning a feature on, or using a sample inventory, leaves out what its user would supply: credentials, files, the
//! hosts of a group. So such a finding counts only if there is evidence that the project is wrong.

use playproof_graph::{
    Name,
    db::Database,
    dependency::{Definition, DefinitionKind, parsed},
    fs, inventory,
    jinja::walk,
    playbook::{Action, Conditional},
};

use super::{Origin, Start, Variation, explore::OpenStart, uses::Use, written::Written};
use crate::report::{Finding, Repair, Rule, Setting, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Judgement {
    Fault,
    /// The user is to supply this variable.
    Input(Name),
    /// The user is to supply something else, or the finding is about the run and not about the project.
    Dismissed,
}

pub(super) struct Evidence<'a> {
    db: &'a Database,
    written: &'a Written,
    open: &'a OpenStart,
    origin: Origin,
    has_stand_ins: bool,
    /// The start has all that its user would give it.
    is_complete: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(db: &'a Database, written: &'a Written, open: &'a OpenStart, start: &Start) -> Evidence<'a> {
        // A start whose own assertions stop it is waiting for something from its user.
        let is_stopped = open.plain.iter().flat_map(|it| &it.findings).any(|it| it.rule == Rule::FailingAssertion);
        let is_complete = match start.origin {
            Origin::Declared => !start.has_stand_ins(),
            Origin::Inventory => !is_stopped,
            Origin::Sample | Origin::Test | Origin::Role => false,
        };
        Evidence { db, written, open, origin: start.origin, has_stand_ins: start.has_stand_ins(), is_complete }
    }

    pub fn judge(&self, finding: &Finding, variation: &Variation) -> Judgement {
        let variable = finding.variable.as_deref().unwrap_or_default();
        let name = Name::from(variable);
        let is_misspelt = || self.written.misspelling_of(name).is_some();
        // A test fixes its settings, so what fails in it under others is no fault. One without hosts of its own gets
        // those from elsewhere, and variables with them.
        let is_unsupplied = self.has_stand_ins && finding.rule == Rule::UndefinedVariable;
        let is_off_the_test = self.origin == Origin::Test && (variation.len() > 0 || is_unsupplied);
        // The playbook that sets such a flag prepares for it, and is checked by itself.
        let is_forced = variation.settings.iter().any(|Setting { name, .. }| {
            self.written.is_only_set_by_tasks(*name) && !self.open.survey.in_inventory.contains_key(name)
        });
        let is_moot = (is_off_the_test || is_forced) && !is_misspelt();
        if finding.severity == Severity::Note || inventory::is_stand_in(variable) || is_moot {
            return Judgement::Dismissed;
        }
        let has_real_hosts = self.is_complete && variation.stand_ins.is_empty();
        let lacks_nothing = has_real_hosts && variation.settings.is_empty();
        let read = fs::snippet(self.db, finding.span);
        let words = || read.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        let is_spelled = words().any(|word| word == variable);
        let has_spelling = is_spelled && finding.repairs.iter().any(|it| matches!(it, Repair::Respell { .. }));
        let is_fault = match finding.rule {
            Rule::UndefinedVariable | Rule::UndefinedHostvar => {
                let mut definitions = self.open.graph.definitions(name);
                definitions.retain(|definition| !passes_on(definition, finding));
                if let Some(placeholder) = self.placeholder_before(&definitions)
                    && finding.certain
                    && variation.settings.iter().all(|it| it.name != placeholder)
                {
                    return Judgement::Input(placeholder);
                }
                let is_fault = !definitions.is_empty()
                    || is_misspelt()
                    || (has_spelling && variable.starts_with("ansible_"))
                    || (has_real_hosts && self.open.survey.in_inventory.contains_key(&name))
                    || (lacks_nothing && !self.written.is_mentioned(name));
                return if is_fault { Judgement::Fault } else { Judgement::Input(name) };
            }
            // A name that is computed may come from a placeholder, such as `interface: changeme`.
            Rule::UndefinedFact | Rule::ColdFactCache => lacks_nothing || is_spelled,
            Rule::UndefinedGroup | Rule::UndefinedKey if lacks_nothing || has_spelling => true,
            Rule::UndefinedKey if !read.starts_with("groups") => self.lacks_own_key(finding, is_spelled, variation),
            Rule::MissingFile => self.lacks_own_file(finding, variation),
            Rule::UndefinedGroup
            | Rule::UndefinedKey
            | Rule::FailingAssertion
            | Rule::MissingArgument
            | Rule::MissingDependency
            | Rule::UnreadInventory
            | Rule::NothingToRun => false,
            Rule::AnalysisLimit => lacks_nothing && !self.open.is_cut_short(),
            Rule::InvalidValue if !self.is_complete => {
                let is_blank =
                    |word: &&str| self.open.survey.uses.names.get(&Name::from(word)).is_some_and(Use::is_blank);
                return words().find(is_blank).map_or(Judgement::Fault, |word| Judgement::Input(word.into()));
            }
            // The value is one that we chose, and the user would choose a better.
            Rule::TypeMismatch | Rule::InvalidLoop => {
                let bare = read.trim_matches(|c: char| c.is_whitespace() || "\"'{}".contains(c));
                !variation.settings.iter().any(|it| it.name == bare)
            }
            _ => true,
        };
        if is_fault { Judgement::Fault } else { Judgement::Dismissed }
    }

    /// A placeholder that a sample has left in place, and that keeps one of these setters from running.
    fn placeholder_before(&self, definitions: &[Definition]) -> Option<Name> {
        if self.is_complete {
            return None;
        }
        let guards = definitions.iter().filter_map(|it| it.task.as_ref()).flat_map(|task| &task.keywords.when);
        let mut names = guards.flat_map(|guard| match guard {
            Conditional::Text(snippet) => walk::reads(parsed(snippet)),
            Conditional::Other(_) => Vec::new(),
        });
        let is_placeholder = |name: Name| self.open.survey.uses.names.get(&name).is_some_and(Use::has_placeholder);
        names.find(|(name, _)| is_placeholder(*name)).map(|(name, _)| name)
    }

    /// A result is the project's own, and so is a table that lacks one of the project's choices. But the user is to
    /// fill a list, and to give a key that the project tells of.
    fn lacks_own_key(&self, finding: &Finding, is_spelled: bool, variation: &Variation) -> bool {
        let key = finding.variable.as_deref().unwrap_or_default();
        let is_register = |place| {
            let mut kinds = self.open.graph.kinds(fs::snippet(self.db, place).as_str().into());
            kinds.any(|kind| kind == DefinitionKind::Register)
        };
        let is_choice =
            variation.settings.iter().filter_map(|it| it.value.as_ref()?.as_str()).any(|value| value == key);
        finding.trace.iter().any(|step| is_register(step.span))
            || is_choice
            || (is_spelled && key.parse::<i64>().is_err() && !self.written.is_mentioned(key.into()))
    }

    /// An empty folder is a submodule that has not been checked out.
    fn is_in_empty_folder(&self, finding: &Finding) -> bool {
        let name = fs::snippet(self.db, finding.span);
        let path = fs::normalize(&finding.span.path().with_file_name(name.trim_matches(['"', '\''])));
        let nearest = path.ancestors().find(|folder| fs::exists(self.db, folder));
        nearest.is_some_and(|folder| folder != path && fs::names(self.db, folder).next().is_none())
    }

    /// Tasks and templates are the project's to provide. Files to copy and files of variables may be the user's.
    fn lacks_own_file(&self, finding: &Finding, variation: &Variation) -> bool {
        let is_guess = variation.settings.iter().any(|setting| {
            let mut switches = self.open.switches.iter().filter(|switch| switch.name == setting.name);
            switches.any(|switch| setting.value.as_ref().is_none_or(|value| switch.guessed.contains(value)))
        });
        let task = finding.task.as_ref().and_then(|task| self.open.graph.task_at(task.span));
        let is_own = task.is_some_and(|task| match task.action {
            Action::ImportTasks | Action::ImportRole => true,
            Action::Template => {
                task.looping.is_none() && task.arg("src").is_some_and(|it| it.span.contains(finding.span))
            }
            action => action.includes_tasks(),
        });
        !is_guess && !self.is_in_empty_folder(finding) && (is_own || (self.is_complete && variation.len() == 0))
    }
}

/// `add_host: {user: "{{ user }}"}` hands on what it was given, so it is no sign that the project means to set the name.
fn passes_on(definition: &Definition, finding: &Finding) -> bool {
    let is_the_reader = definition.task.iter().any(|task| task.span.contains(finding.span));
    is_the_reader && matches!(definition.kind, DefinitionKind::AddHost | DefinitionKind::RoleParam)
}

//! The repair "give this task the setter's `when`", which is offered only where it is shown to work.

use std::sync::Arc;

use playproof_graph::{
    Name,
    dependency::DefinitionKind,
    jinja::walk,
    playbook::{Conditional, Keywords, Task},
};

use super::{Question, quoting::quote};
use crate::{
    domain::Cond,
    report::{Finding, Repair, Rule},
    state::Visit,
    verdict::Failure,
};

impl Question<'_> {
    pub(super) fn copy_when(&self, finding: &mut Finding, setter: &Task) {
        let (Some(reader), Some(first)) = (self.reader, self.failures.first()) else { return };
        let Some(visit) = self.last_visit(setter, first) else { return };
        let shown = |entry: &Conditional| quote(self.world, entry.span());
        let own = Vec::from_iter(conditions(&first.enclosing, reader).map(shown));
        let enclosing = Vec::from_iter(visit.scope.enclosing.frames.iter().map(|frame| frame.keywords.clone()));
        let lacking = Vec::from_iter(conditions(&enclosing, setter).filter(|entry| !own.contains(&shown(entry))));
        let works = setter.looping.is_none()
            && finding.rule != Rule::UndefinedHostvar
            && self.failures.iter().all(|failure| self.ran_exactly_where_it_passes(setter, failure))
            && lacking.iter().flat_map(|entry| names_in(entry)).all(|name| self.means_the_same(name, visit, reader));
        if lacking.is_empty() || !works {
            return;
        }
        let listed = Vec::from_iter(lacking.iter().map(|entry| format!("`{}`", shown(entry)))).join(" and ");
        let place = if reader.keywords.when.iter().any(|entry| entry.span().contains(finding.span)) {
            ", before its own"
        } else {
            ""
        };
        finding.help = Some(format!("give this task the same `when` ({listed}){place}, or add `| default(...)`"));
        let written = |entry: &Conditional| match entry {
            Conditional::Text(snippet) if !snippet.span().is_hidden() => snippet.text.trim().to_owned(),
            _ => shown(entry),
        };
        finding.repairs.push(Repair::CopyWhen(lacking.into_iter().map(written).collect()));
    }

    /// The last time before the failure that its hosts came to the setter.
    fn last_visit(&self, setter: &Task, failure: &Failure) -> Option<&Visit> {
        let is_own = |visit: &&Visit| visit.step < failure.step && self.world.lanes.descends(failure.lane, visit.lane);
        self.history.visits.get(&setter.span)?.iter().rfind(is_own)
    }

    /// Under the setter's condition the read never fails, and the task loses no run in which it passes now.
    fn ran_exactly_where_it_passes(&self, setter: &Task, failure: &Failure) -> bool {
        self.last_visit(setter, failure).is_some_and(|visit| {
            let local = |cond: Cond| failure.hosts.first().map_or(cond, |&host| cond.localize(host));
            let [ran, cond, path] = [visit.ran.as_written(), failure.cond, failure.path].map(local);
            !cond.meets(ran) && (path & !cond).implies(ran)
        })
    }

    /// Whether a name has the same value at the reader as it had at the setter.
    fn means_the_same(&self, name: Name, setter: &Visit, reader: &Task) -> bool {
        let in_same_role =
            setter.scope.role.as_ref().is_none_or(|role| reader.span.path().starts_with(&role.location.path));
        let definitions = self.world.setup.graph().definitions(name);
        definitions.iter().all(|definition| match definition.kind {
            DefinitionKind::TaskVar | DefinitionKind::BlockVar | DefinitionKind::LoopVar => false,
            DefinitionKind::RoleParam | DefinitionKind::RoleVar | DefinitionKind::RoleDefault => in_same_role,
            DefinitionKind::PlayVar | DefinitionKind::VarsFile | DefinitionKind::Prompt => {
                !self.history.plays.iter().any(|play| (setter.step..self.step).contains(&play.step))
            }
            _ => {
                let mut visits =
                    definition.task.iter().filter_map(|task| self.history.visits.get(&task.span)).flatten();
                !visits.any(|visit| (setter.step..self.step).contains(&visit.step))
            }
        })
    }
}

/// Outermost first.
fn conditions<'a>(enclosing: &'a [Arc<Keywords>], task: &'a Task) -> impl Iterator<Item = &'a Conditional> {
    enclosing.iter().chain([&task.keywords]).flat_map(|keywords| &keywords.when)
}

fn names_in(entry: &Conditional) -> Vec<Name> {
    match entry {
        Conditional::Text(snippet) => walk::reads(snippet.expression()).into_iter().map(|(name, _)| name).collect(),
        Conditional::Other(_) => Vec::new(),
    }
}

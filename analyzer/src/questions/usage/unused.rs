//! The rule `unused-variable`: definitions that nothing reads, and inventory variables that always lose.

use std::cell::OnceCell;

use playproof_graph::{Name, Span, db::Database, dependency::DefinitionKind, fs};
use rustc_hash::FxHashMap;

use super::{Definition, ScopeId, Source, Usage};
use crate::{
    domain,
    questions::check::is_ansibles_own,
    report::{Finding, Repair, Rule, Severity, TraceStep},
};

/// How many of the definitions that take a variable's place are shown.
const MOST_SHOWN: usize = 3;

impl Usage {
    /// By file and position.
    pub fn unused(&self, db: &Database) -> Vec<Finding> {
        let read: domain::Spellings = self.mentions.keys().copied().filter(|name| self.is_read(*name)).collect();
        let mut findings = Vec::new();
        for (&name, definitions) in self.definitions.iter().filter(|(name, _)| !is_for_others(name)) {
            let is_slip = OnceCell::new();
            let is_private = |it: &&Definition| {
                !it.is_exposed
                    || (it.source == Source::Inventory
                        && *is_slip.get_or_init(|| self.is_slip_of_a_default(name, &read)))
            };
            let checked = || definitions.iter().filter(|it| self.is_reportable(db, it)).filter(is_private);
            let in_inventory = || checked().filter(|it| it.source == Source::Inventory);
            if self.is_read(name) {
                if in_inventory().next().is_some()
                    && let Some(winners) = self.winners_everywhere(name, definitions)
                {
                    findings.extend(in_inventory().map(|definition| loses(name, definition.span, &winners)));
                }
            } else if checked().next().is_some() && !self.may_be_read_unnamed(name) {
                let near = in_inventory().next().and_then(|_| domain::nearest(&name, read.near(name)));
                let may_be_spelled = self.computed.spelling(name).next().is_some();
                for definition in checked() {
                    match near.filter(|_| definition.source == Source::Inventory) {
                        Some(near) => findings.push(misspelt(name, definition.span, near)),
                        None if may_be_spelled => {}
                        None => findings.push(unread(name, definition.span)),
                    }
                }
            }
        }
        findings.sort_by_key(|finding| finding.span);
        findings
    }

    fn is_read(&self, name: Name) -> bool {
        self.mentions(name).any(|mention| mention.is_read())
    }

    /// Whether it is meant for an installed role, so that one that is missing would hardly read it.
    fn is_slip_of_a_default(&self, name: Name, read: &domain::Spellings) -> bool {
        let is_default = |known: &str| {
            let mut definitions = self.definitions.get(&Name::from(known)).into_iter().flatten();
            definitions.any(|it| it.source == Source::Playbook(DefinitionKind::RoleDefault))
        };
        let prefix = name.trim_start_matches('_').split('_').next().unwrap_or_default();
        !self.is_read(name)
            && !self.missing_roles.contains(&Name::from(prefix))
            && read.near(name).any(|known| domain::is_slip(&name, known) && is_default(known))
    }

    /// A prompt also pauses the play, and an anchor is used by its aliases.
    fn is_reportable(&self, db: &Database, definition: &Definition) -> bool {
        let Definition { span, source, is_checked, .. } = *definition;
        let has_anchor = || {
            let after = fs::snippet(db, Span { start: span.end, end: span.end + 200, ..span });
            after.lines().next().is_some_and(|rest| rest.trim_start_matches([':', ' ']).starts_with('&'))
        };
        is_checked
            && !span.is_hidden()
            && self.own.contains(&span.file)
            && !matches!(source, Source::Playbook(DefinitionKind::LoopVar | DefinitionKind::Prompt))
            && !has_anchor()
    }

    /// The definitions that outrank the inventory, if every read is within the scope of one.
    fn winners_everywhere<'a>(&self, name: Name, definitions: &'a [Definition]) -> Option<Vec<&'a Definition>> {
        use DefinitionKind::{BlockVar, PlayVar, RoleParam, RoleVar, TaskVar};
        let mut holders = FxHashMap::<ScopeId, &Definition>::default();
        for definition in definitions {
            if matches!(definition.source, Source::Playbook(BlockVar | PlayVar | RoleParam | RoleVar | TaskVar)) {
                holders.extend(self.scopes.parents(definition.scope).iter().map(|holder| (*holder, definition)));
            }
        }
        if holders.is_empty() || self.may_be_read_unnamed(name) {
            return None;
        }
        let mut winners = Vec::new();
        for mention in self.mentions(name).filter(|mention| mention.is_read()) {
            let (scopes, false) = self.evaluated_in(mention) else { return None };
            for scope in scopes {
                let (around, false) = self.scopes.around(scope, |scope| holders.contains_key(&scope)) else {
                    return None;
                };
                winners.extend(around.iter().filter_map(|scope| holders.get(scope).copied()));
            }
        }
        winners.sort_by_key(|winner| winner.span);
        winners.dedup_by_key(|winner| winner.span);
        (!winners.is_empty()).then_some(winners)
    }
}

/// Ansible and its plugins read their own variables, and `_` is how a result is thrown away.
fn is_for_others(name: &str) -> bool {
    name.starts_with("ansible_") || is_ansibles_own(name) || name == "_"
}

fn unread(name: Name, span: Span) -> Finding {
    Finding {
        variable: Some(name.to_string()),
        ..Finding::plain(Rule::UnusedVariable, Severity::Note, span, format!("nothing reads `{name}`"))
    }
}

fn misspelt(name: Name, span: Span, near: &str) -> Finding {
    Finding {
        severity: Severity::Warning,
        help: Some(format!("did you mean `{near}`?")),
        repairs: vec![Repair::Respell { span, name: near.to_owned() }],
        ..unread(name, span)
    }
}

fn loses(name: Name, span: Span, winners: &[&Definition]) -> Finding {
    let step = |winner: &&Definition| TraceStep {
        span: winner.span,
        message: format!("this {} takes its place", winner.source),
    };
    let message =
        format!("`{name}` has no effect here: wherever it is read, another definition outranks the inventory");
    let help = match winners[0].source {
        Source::Playbook(DefinitionKind::RoleVar) => {
            "move the role's definition from `vars` to `defaults`, or use `-e`"
        }
        _ => "remove one of the definitions, or use `-e`",
    };
    Finding {
        variable: Some(name.to_string()),
        trace: winners.iter().take(MOST_SHOWN).map(step).collect(),
        help: Some(help.to_owned()),
        ..Finding::plain(Rule::UnusedVariable, Severity::Warning, span, message)
    }
}

//! The findings that belong to no task and no host, and so need no verdict.

use playproof_graph::{Name, Problem, Span, search};
use rustc_hash::FxHashSet;

use super::Audience;
use crate::{
    domain::Marked,
    report::{Finding, Rule, Severity},
    state::World,
};

#[derive(Default)]
pub struct Notes {
    /// Each with its step.
    findings: Vec<(u32, Finding)>,
    said: FxHashSet<(Span, String)>,
}

impl Notes {
    pub fn add(&mut self, step: u32, finding: Finding) {
        if self.said.insert((finding.span, finding.message.clone())) {
            self.findings.push((step, finding));
        }
    }

    pub fn problem(&mut self, step: u32, rule: Rule, severity: Severity, Problem { span, message, help }: Problem) {
        self.add(step, Finding { help, ..Finding::plain(rule, severity, span, message) });
    }

    /// Names a role or a collection that is not installed, once.
    pub fn missing_dependency(&mut self, world: &World, step: u32, name: Marked<Name>, span: Span) {
        let (message, help) = missing_dependency(world, name);
        if !self.findings.iter().any(|(_, other)| other.message == message) {
            self.problem(step, Rule::MissingDependency, Severity::Warning, Problem { span, message, help });
        }
    }

    pub fn reached_missing_role(&mut self, span: Span, hosts: impl Iterator<Item = Name>) {
        let mut findings = self.findings.iter_mut().map(|(_, finding)| finding);
        if let Some(finding) = findings.find(|it| it.span == span && it.rule == Rule::MissingDependency) {
            finding.hosts = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(finding.hosts.drain(..).chain(hosts)));
        }
    }

    pub(super) fn into_findings(self) -> Vec<(u32, Finding)> {
        self.findings
    }
}

/// What is missing, and how to get it.
pub(super) fn missing_dependency(world: &World, name: Marked<Name>) -> (String, Option<String>) {
    let Some(name) = Audience::Report.name(world, name) else {
        return ("the role named here is not installed".into(), None);
    };
    let words = Vec::from_iter(name.split('.'));
    let collection = (words.len() > 2).then(|| words[..2].join("."));
    let (what, command) = match collection {
        Some(collection) if search::collection(world.setup.db, &world.search, &collection).is_none() => {
            (format!("the collection `{collection}`"), format!("ansible-galaxy collection install {collection}"))
        }
        None if words.len() == 2 => (format!("the role `{name}`"), format!("ansible-galaxy role install {name}")),
        _ => (format!("the role `{name}`"), "ansible-galaxy install -r requirements.yml".into()),
    };
    (format!("{what} is not installed"), Some(format!("if it comes from Galaxy, run `{command}`")))
}

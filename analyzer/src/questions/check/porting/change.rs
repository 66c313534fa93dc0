//! The changes in Ansible that break a project or are going to, and which of them a finding comes from.

use playproof_graph::{Span, Version, dependency::Node, fs, lazy::Lazy};

use super::Porting;
use crate::report::{Finding, Repair, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    BooleanConditionals,
    SplicedConditionals,
    EarlyDelegation,
    TemplatedNames,
    OmitInItems,
    TypedHeaders,
    DelimitedConditionals,
    InjectedFacts,
    PlayHosts,
    Vars,
    LooseBool,
}

impl Change {
    /// The first release in which the old way fails.
    pub fn release(self) -> Version {
        match self {
            Change::DelimitedConditionals | Change::PlayHosts | Change::LooseBool => Version(2, 23),
            Change::InjectedFacts | Change::Vars => Version(2, 24),
            _ => Version(2, 19),
        }
    }

    /// It is only deprecated in the releases that playproof knows.
    pub fn is_announced(self) -> bool {
        self.release() > Version::NEWEST_ANSIBLE
    }

    pub fn words(self) -> &'static str {
        match self {
            Change::BooleanConditionals => "a conditional must give a bool",
            Change::SplicedConditionals => "a conditional cannot be put together from text",
            Change::EarlyDelegation => "`delegate_to` is templated before `when`, even if the task is skipped",
            Change::TemplatedNames => "the name of a play or a block must template",
            Change::OmitInItems => "`omit` is dropped from a loop's items before the task sees them",
            Change::TypedHeaders => "the options in a `#jinja2:` header must have their types",
            Change::DelimitedConditionals => "a conditional cannot be written in `{{ }}`",
            Change::InjectedFacts => "facts are no longer variables, unless `inject_facts_as_vars` is set",
            Change::PlayHosts => "`play_hosts` is removed",
            Change::Vars => "`vars` is removed",
            Change::LooseBool => "`bool` takes only what spells true or false",
        }
    }

    /// How to adapt, where a run's own advice does not tell.
    pub fn repair(self) -> Option<&'static str> {
        match self {
            Change::EarlyDelegation => Some("add `| default(omit)` in `delegate_to`"),
            Change::TemplatedNames => Some("add `| default('')` in the name, or take the variable out of it"),
            _ => None,
        }
    }
}

impl Porting<'_> {
    /// The change behind a finding that an upgrade brings about. For one that has no name, the error is the first
    /// `release` with the finding, if that is known.
    pub fn change_behind(
        &self,
        finding: &Finding,
        release: impl FnOnce() -> Option<Version>,
    ) -> Result<Change, Option<Version>> {
        if finding.repairs.iter().any(|repair| matches!(repair, Repair::MakeBoolean { .. })) {
            return Ok(Change::BooleanConditionals);
        }
        if finding.rule == Rule::InvalidConditional && fs::snippet(self.db, finding.span).contains('{') {
            return Ok(Change::SplicedConditionals);
        }
        let places: Vec<Span> = finding.trace.iter().map(|step| step.span).chain([finding.span]).collect();
        let holds = |value: &Option<Lazy>| value.iter().any(|it| places.iter().any(|place| it.span.contains(*place)));
        let change = self.nodes.iter().find_map(|node| match node {
            Node::Task { task, .. } if holds(&task.keywords.delegate_to) => Some(Change::EarlyDelegation),
            Node::Block { block, .. } if holds(&block.keywords.delegate_to) => Some(Change::EarlyDelegation),
            Node::Block { block, .. } if holds(&block.keywords.name) => Some(Change::TemplatedNames),
            Node::Play(play) if holds(&play.keywords.name) => Some(Change::TemplatedNames),
            _ => None,
        });
        let release = release();
        change.filter(|change| release.is_none_or(|release| change.release() == release)).ok_or(release)
    }
}

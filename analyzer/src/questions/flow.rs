//! Where variables are set and where they are read, as one run has it.

use std::{collections::BTreeSet, sync::Arc};

use indexmap::{IndexMap, IndexSet};
use playproof_graph::{Name, Span, db::Database};

use crate::{
    analyze,
    explain::Audience,
    invocation::Invocation,
    probe::{self, Defined, Inspection, Level, Origin, PlayRun, Standing},
    report::{Finding, Report, Severity},
    vars::{Watch, Watched},
};

#[derive(Debug)]
pub struct Flow {
    /// Those that run a task, in order.
    pub plays: Vec<PlayRun>,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub report: Arc<Report>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: NodeKind,
    pub play: Option<Span>,
    pub role: Option<Name>,
    /// Not in a file for a whole role, and for facts, `-e` and magic variables.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    Definition(Level),
    Read,
    /// A role in one play or, with no role, the play's own tasks.
    Tasks,
    /// The source of a read that nothing could have supplied.
    Nowhere,
}

/// From a definition to a read, as indices of nodes.
#[derive(Debug)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub state: State,
    pub variables: BTreeSet<Name>,
    /// The hosts that read.
    pub hosts: IndexSet<Name>,
    /// The hosts whose variable they read through `hostvars`.
    pub owners: IndexSet<Name>,
    /// Why the value does not arrive.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Holds,
    /// The value does not arrive, and a default or a test allows for that.
    Unset,
    MayBreak,
    Broken,
}

/// With a `variable`, each of its definitions and reads. Without, the roles of each play, and what one's tasks set for
/// another's.
pub fn flow(db: &Database, invocation: &Invocation, variable: Option<Name>) -> Flow {
    let report = analyze(db, invocation);
    let missing = || report.findings.iter().filter_map(|finding| finding.variable.as_deref()).map(Name::from).collect();
    let names = variable.map_or_else(missing, |name| [name].into_iter().collect());
    let watched = Watched::Variables { names, set_by_tasks: variable.is_none() };
    let probed = probe::watched(db, invocation, &Watch::new(watched, None), Audience::User);
    let mut builder = Builder { by_role: variable.is_none(), nodes: IndexSet::new(), edges: IndexMap::new() };
    for play in probed.plays.iter().filter(|_| variable.is_none()) {
        builder.nodes.extend(play.roles.iter().map(|role| tasks_of(Some(play.span), *role)));
    }
    for inspection in probed.inspections.iter().filter(|it| variable.is_none_or(|name| it.variable == Some(name))) {
        builder.add(inspection, finding_at(&report, inspection));
    }
    let (nodes, edges) = (builder.nodes.into_iter().collect(), builder.edges.into_values().collect());
    Flow { plays: probed.plays, nodes, edges, report }
}

struct Builder {
    by_role: bool,
    nodes: IndexSet<Node>,
    edges: IndexMap<(usize, usize, State), Edge>,
}

impl Builder {
    fn add(&mut self, inspection: &Inspection, finding: Option<&Finding>) {
        let state = match (finding.map(|finding| finding.severity), &inspection.defined) {
            (Some(Severity::Error), _) => State::Broken,
            (Some(_), _) => State::MayBreak,
            (None, Defined::No { .. }) => State::Unset,
            (None, _) => State::Holds,
        };
        let supplies = |origin: &&Origin| matches!(origin.standing, Standing::Wins | Standing::WinsWhen(_));
        let mut sources: Vec<&Origin> = inspection.definitions.iter().filter(supplies).collect();
        // Of the setters that are not in effect, a finding has picked the telling ones.
        let is_blamed =
            |origin: &&Origin| finding.is_none_or(|it| it.trace.iter().any(|step| step.span == origin.span));
        if sources.is_empty() && state != State::Holds {
            sources.extend(inspection.definitions.iter().filter(is_blamed));
        }
        if self.by_role && finding.is_none() {
            sources.retain(|origin| state == State::Holds && origin.level == Level::SetFact && origin.span.in_file());
        }
        let message = finding.map(|finding| finding.message.clone());
        for origin in &sources {
            let (kind, play, role, span) = (NodeKind::Definition(origin.level), origin.play, origin.role, origin.span);
            let from =
                if self.by_role && play.is_some() { tasks_of(play, role) } else { Node { kind, play, role, span } };
            let reason = match &origin.standing {
                Standing::Absent(why) => Some(why.trim_start_matches("but ").to_owned()),
                _ => message.clone(),
            };
            self.link(from, inspection, state, reason);
        }
        if sources.is_empty() && (finding.is_some() || !self.by_role) {
            let is_fact = inspection.variable.is_some_and(|name| name.starts_with("ansible_"));
            let kind = if is_fact { NodeKind::Definition(Level::Fact) } else { NodeKind::Nowhere };
            let state = if state == State::Holds { State::Unset } else { state };
            self.link(Node { kind, play: None, role: None, span: Span::default() }, inspection, state, message);
        }
    }

    fn link(&mut self, from: Node, inspection: &Inspection, state: State, reason: Option<String>) {
        let (play, role) = (inspection.play, inspection.role);
        let to = if self.by_role {
            tasks_of(play, role)
        } else {
            Node { kind: NodeKind::Read, play, role, span: inspection.span }
        };
        // What a role sets for itself says nothing about the structure.
        if from == to && state == State::Holds {
            return;
        }
        let (from, to) = (self.nodes.insert_full(from).0, self.nodes.insert_full(to).0);
        let edge = self.edges.entry((from, to, state)).or_insert_with(|| Edge {
            from,
            to,
            state,
            variables: BTreeSet::new(),
            hosts: IndexSet::new(),
            owners: IndexSet::new(),
            reason,
        });
        edge.variables.extend(inspection.variable);
        edge.hosts.extend(inspection.hosts.iter());
        edge.owners.extend(inspection.owner);
    }
}

fn tasks_of(play: Option<Span>, role: Option<Name>) -> Node {
    Node { kind: NodeKind::Tasks, play, role, span: Span::default() }
}

fn finding_at<'a>(report: &'a Report, inspection: &Inspection) -> Option<&'a Finding> {
    let is_here = |finding: &&Finding| {
        let shares_host = finding.hosts.is_empty() || inspection.hosts.iter().any(|host| finding.hosts.contains(host));
        finding.severity >= Severity::Warning && inspection.span.contains(finding.span) && shares_host
    };
    report.findings.iter().filter(|_| inspection.defined != Defined::Yes).find(is_here)
}

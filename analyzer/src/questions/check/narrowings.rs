//! The limits and tags to try on a start, and how likely each is to show a fault.
//!
//! A tag is *risky* if it parts a read from every task that sets its name: `--tags` keeps the read and drops the
//! setters, or `--skip-tags` does. That is read off the dependency graph. It only decides the order, since a tag can
//! break a run in other ways too.

use indexmap::IndexMap;
use petgraph::graph::NodeIndex;
use playproof_graph::{
    Data, Name, NameMap,
    dependency::{DefinitionKind, Graph, Node},
    inventory::Inventory,
    playbook::{Action, Keywords},
};
use rustc_hash::FxHashSet;

use super::Narrowing;
use crate::{invocation::Invocation, questions::kinds::kinds, report::Report};

/// So many of `--check` and the limits come before any tag.
const FIRST: usize = 4;
/// A part of a playbook is worth a run if it has this many reads that no other has.
const LEAST_ADDED: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Promise {
    High,
    Fair,
    Low,
    Slight,
}

/// `report` is that of the start's fullest run.
pub(super) fn narrowings(
    invocation: &Invocation,
    graph: &Graph,
    inventory: &Inventory,
    report: &Report,
) -> Vec<(Promise, Narrowing)> {
    let check = (!invocation.check).then_some(Narrowing::Check);
    let limits =
        if invocation.limit.is_none() && !invocation.stand_in_hosts { limits(report, inventory) } else { Vec::new() };
    let untagged = check.into_iter().chain(limits.into_iter().map(Narrowing::Limit)).enumerate();
    let mut all = Vec::from_iter(untagged.map(|(at, it)| (if at < FIRST { Promise::High } else { Promise::Fair }, it)));
    let tags = report.tags.iter().filter(|tag| !is_special(tag));
    let tags = Vec::from_iter(tags.copied());
    if invocation.tags.is_empty() && invocation.skip_tags.is_empty() && !tags.is_empty() {
        let tagging = Tagging::of(graph);
        for tag in tags {
            let selects = if tagging.parts(&tagging.selected(tag)) { Promise::Fair } else { Promise::Low };
            let skips = if tagging.parts(&tagging.left_without(tag)) { Promise::Low } else { Promise::Slight };
            all.extend([(selects, Narrowing::Tags(tag)), (skips, Narrowing::SkipTags(tag))]);
        }
    }
    all
}

/// Tags that between them select most of the reads that are not `reached`, the one that adds most first.
pub(super) fn covering_tags(graph: &Graph, reached: &FxHashSet<(Name, u32)>) -> Vec<Name> {
    let is_unreached = |node: &NodeIndex| matches!(graph[*node], Node::Read { span, .. } if !reached.contains(&(span.file, span.start)));
    let (tagging, unreached) = (Tagging::of(graph), Vec::from_iter(graph.node_indices().filter(is_unreached)));
    let selection = |tag: &Name| {
        let selected = tagging.below(tagging.with(*tag).to_vec(), &[]);
        (*tag, Vec::from_iter(unreached.iter().copied().filter(|read| selected[read.index()])))
    };
    let mut selections = Vec::from_iter(tagging.tagged.keys().filter(|tag| !is_special(tag)).map(selection));
    // A tag that selects most of the playbook would be too large as well.
    selections.retain(|(_, reads)| reads.len() * 2 <= unreached.len());
    selections.sort_by_key(|(tag, reads)| (std::cmp::Reverse(reads.len()), tag.as_str()));
    let mut covered = FxHashSet::default();
    selections.retain(|(_, reads)| {
        let adds = reads.iter().filter(|read| !covered.contains(*read)).count() >= LEAST_ADDED;
        covered.extend(if adds { &reads[..] } else { &[] }.iter().copied());
        adds
    });
    selections.into_iter().map(|(tag, _)| tag).collect()
}

fn is_special(tag: &Name) -> bool {
    ["all", "always", "never"].contains(&tag.as_str())
}

/// `serial` gives each host a kind of its own, so only the ends of those with the same groups are tried: the last first.
fn limits(report: &Report, inventory: &Inventory) -> Vec<Name> {
    let running = FxHashSet::from_iter(&report.hosts);
    if !report.limit_dependent || running.len() < 2 {
        return Vec::new();
    }
    let mut by_groups = IndexMap::<_, Vec<Name>>::new();
    for host in kinds(report).iter().filter_map(|kind| kind.last()).filter(|host| running.contains(host)) {
        by_groups.entry(inventory.host(host).map(|id| &inventory.hosts[id].groups)).or_default().push(*host);
    }
    let firsts = by_groups.values().filter(|hosts| hosts.len() > 1).map(|hosts| hosts[0]);
    by_groups.values().filter_map(|hosts| hosts.last().copied()).chain(firsts).collect()
}

struct Tagging<'a> {
    graph: &'a Graph,
    tagged: NameMap<Vec<NodeIndex>>,
    /// For each name that only tasks set, its definitions and its reads. The facts count as one such name.
    set_by_tasks: Vec<[Vec<NodeIndex>; 2]>,
}

impl<'a> Tagging<'a> {
    fn of(graph: &'a Graph) -> Tagging<'a> {
        use DefinitionKind::{AddHost, IncludeVars, Register, SetFact};
        let facts = Name::from("ansible_facts");
        let (mut tagged, mut names) = (NameMap::<Vec<_>>::default(), NameMap::<[Vec<_>; 2]>::default());
        let mut written = FxHashSet::default();
        for (index, node) in graph.node_indices().zip(graph.node_weights()) {
            tags(node).into_iter().for_each(|tag| tagged.entry(tag).or_default().push(index));
            match node {
                Node::Definition { name, kind: AddHost | IncludeVars | Register | SetFact, .. } => {
                    names.entry(*name).or_default()[0].push(index);
                }
                Node::Definition { name, .. } => _ = written.insert(*name),
                Node::Task { task, .. } if matches!(task.action, Action::Setup | Action::GatherFacts) => {
                    names.entry(facts).or_default()[0].push(index);
                }
                Node::Read { name, .. } => {
                    names.entry(if name.starts_with("ansible_") { facts } else { *name }).or_default()[1].push(index);
                }
                _ => {}
            }
        }
        names.retain(|name, [setters, _]| !setters.is_empty() && !written.contains(name));
        Tagging { graph, tagged, set_by_tasks: names.into_values().collect() }
    }

    /// Whether a run of just these nodes reads a name that it cannot set.
    fn parts(&self, runs: &[bool]) -> bool {
        let any_runs = |nodes: &[NodeIndex]| nodes.iter().any(|node| runs[node.index()]);
        self.set_by_tasks.iter().any(|[setters, reads]| !any_runs(setters) && any_runs(reads))
    }

    fn selected(&self, tag: Name) -> Vec<bool> {
        self.below([self.with(tag), self.with("always".into())].concat(), &[])
    }

    fn left_without(&self, tag: Name) -> Vec<bool> {
        self.below(self.graph.externals(petgraph::Direction::Incoming).collect(), self.with(tag))
    }

    fn with(&self, tag: Name) -> &[NodeIndex] {
        self.tagged.get(&tag).map_or(&[], Vec::as_slice)
    }

    /// For each node, whether a way leads to it from `pending` that passes none of `avoided`, which is sorted.
    fn below(&self, mut pending: Vec<NodeIndex>, avoided: &[NodeIndex]) -> Vec<bool> {
        let mut found = vec![false; self.graph.node_count()];
        while let Some(node) = pending.pop() {
            if !found[node.index()] && avoided.binary_search(&node).is_err() {
                found[node.index()] = true;
                pending.extend(self.graph.neighbors(node));
            }
        }
        found
    }
}

/// Those that are written out.
fn tags(node: &Node) -> Vec<Name> {
    let keywords: Vec<&Keywords> = match node {
        Node::Import { keywords, .. } | Node::RoleEntry { keywords, .. } => vec![keywords],
        Node::Play(play) => vec![&play.keywords],
        Node::Block { block, .. } => vec![&block.keywords],
        Node::Task { task, .. } => task.apply.iter().chain([&task.keywords]).map(|it| &**it).collect(),
        _ => Vec::new(),
    };
    let written = keywords.into_iter().flat_map(|it| &it.tags).filter_map(|tag| tag.as_const());
    let texts = written.flat_map(|it| it.as_slice().unwrap_or(std::slice::from_ref(it))).filter_map(Data::as_str);
    texts.flat_map(|text| text.split(',')).map(|tag| tag.trim().into()).collect()
}

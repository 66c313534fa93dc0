//! The dependency graph of some playbooks: what may include, define and read what, on any run.
//!
//! It over-approximates. No condition is evaluated, and a templated name leads to every file or role that could
//! match. So it can say where a variable could have been set, but never that it is.
//!
//! ```text
//! play ─includes→ role entry ─includes→ role ─includes→ task file ─includes→ task ─includes→ template ─reads→ read
//!                                         └─may define→ definition ←may define─┤
//!                                                           └─is computed from→ read ←is guarded by, reads─┘
//! ```
//!
//! A run needs only the [`DefinitionGraph`], which has no templates and no reads. In a [`DependencyGraph`], reads are
//! added when first asked for, since they need all Jinja parsed. Neither knows an inventory or a command line.

mod build;
mod reads;
mod templates;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    fmt,
    ops::Deref,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use petgraph::{
    Direction,
    graph::{DiGraph, NodeIndex},
    visit::{Dfs, EdgeRef, Visitable},
};
use rustc_hash::FxHashSet;

use crate::{
    Name, NameMap, Span,
    db::Db,
    lazy::Lazy,
    load::Loader,
    playbook::{Block, Keywords, Play, Task},
    search::Search,
};

pub use reads::{each_snippet, parsed};

pub type Graph = DiGraph<Node, Edge>;

/// Playbooks, roles and tasks, with what they may include and define.
#[derive(Debug)]
pub struct DefinitionGraph {
    /// Everything but reads. Its indices hold in the complete graph too.
    structure: Graph,
    definitions: NameMap<Vec<NodeIndex>>,
}

/// A [`DefinitionGraph`] with templates and reads.
#[derive(Debug)]
pub struct DependencyGraph {
    with_templates: DefinitionGraph,
    reads: OnceLock<reads::Reads>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Playbook {
        file: Name,
    },
    /// An `import_playbook`.
    Import {
        span: Span,
        file: Lazy,
        keywords: Arc<Keywords>,
    },
    Play(Arc<Play>),
    /// An entry of `roles` or of `dependencies`.
    RoleEntry {
        span: Span,
        name: Lazy,
        keywords: Arc<Keywords>,
    },
    /// One for each combination of `tasks_from` and its like.
    Role {
        name: Name,
        path: PathBuf,
    },
    TaskFile {
        file: Name,
    },
    Block {
        block: Arc<Block>,
        role: Option<Name>,
    },
    Task {
        task: Arc<Task>,
        role: Option<Name>,
    },
    Template {
        file: Name,
        text: Arc<str>,
    },
    /// The value is absent if it is secret, or only known at run time.
    Definition {
        name: Name,
        span: Span,
        kind: DefinitionKind,
        value: Option<Lazy>,
    },
    Read {
        name: Name,
        span: Span,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    Includes,
    MayDefine,
    IsComputedFrom,
    IsGuardedBy,
    Reads,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: Name,
    pub span: Span,
    pub kind: DefinitionKind,
    pub task: Option<Arc<Task>>,
    pub role: Option<Name>,
    /// The span of every play that may reach it, in the playbooks' order.
    pub plays: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DefinitionKind {
    SetFact,
    Register,
    IncludeVars,
    AddHost,
    RoleDefault,
    RoleVar,
    RoleParam,
    PlayVar,
    VarsFile,
    Prompt,
    BlockVar,
    TaskVar,
    LoopVar,
}

impl DependencyGraph {
    /// Each of the `targets` is a playbook, or the folder of a role that no playbook applies.
    pub fn build(db: &dyn Db, search: &Search, targets: &[PathBuf], passwords: &[Vec<u8>]) -> DependencyGraph {
        DependencyGraph::with_task_files(Loader { db, passwords }, search, targets, &[])
    }

    /// Also with files of tasks that none of the `targets` need include.
    pub fn with_task_files(
        loader: Loader<'_>,
        search: &Search,
        targets: &[PathBuf],
        task_files: &[PathBuf],
    ) -> DependencyGraph {
        let (mut graph, holders) = build::build(loader, search, targets, task_files);
        templates::add_to(&mut graph.structure, &holders, loader);
        DependencyGraph { with_templates: graph, reads: OnceLock::new() }
    }

    /// Every read of `name`, with its attribute path.
    pub fn reads(&self, name: Name) -> Vec<Span> {
        self.complete().spans.get(&name).cloned().unwrap_or_default()
    }

    /// The whole graph, reads included.
    pub fn graph(&self) -> &Graph {
        &self.complete().graph
    }

    fn complete(&self) -> &reads::Reads {
        self.reads.get_or_init(|| reads::Reads::add_to(&self.structure))
    }
}

impl Deref for DependencyGraph {
    type Target = DefinitionGraph;

    fn deref(&self) -> &DefinitionGraph {
        &self.with_templates
    }
}

impl DefinitionGraph {
    /// The `targets` are as for [`DependencyGraph::build`].
    pub fn build(loader: Loader<'_>, search: &Search, targets: &[PathBuf]) -> DefinitionGraph {
        build::build(loader, search, targets, &[]).0
    }

    /// Every place that may define `name`, ordered by the first play that reaches it.
    pub fn definitions(&self, name: Name) -> Vec<Definition> {
        let mut places = indexmap::IndexMap::<_, (Option<&Arc<Task>>, BTreeSet<NodeIndex>)>::new();
        for &index in self.definitions.get(&name).into_iter().flatten() {
            let Node::Definition { span, kind, .. } = self.structure[index] else { continue };
            for owner in self.structure.neighbors_directed(index, Direction::Incoming) {
                let (task, role) = match &self.structure[owner] {
                    Node::Task { task, role } => (Some(task), *role),
                    Node::Block { role, .. } => (None, *role),
                    Node::Role { name, .. } => (None, Some(*name)),
                    Node::RoleEntry { name, .. } => (None, name.as_written().map(Name::from)),
                    _ => (None, None),
                };
                let place = places.entry((span, kind, task.map(|task| task.span), role));
                place.or_insert((task, BTreeSet::new())).1.extend(self.plays(owner));
            }
        }
        places.sort_by(|a, (_, a_plays), b, (_, b_plays)| (a_plays.first(), a.0).cmp(&(b_plays.first(), b.0)));
        let definitions = places.into_iter().map(|((span, kind, _, role), (task, plays))| {
            let plays = plays.into_iter().filter_map(|play| self.structure[play].span()).collect();
            Definition { name, span, kind, task: task.cloned(), role, plays }
        });
        definitions.collect()
    }

    /// The kind of each place that may define `name`.
    pub fn kinds(&self, name: Name) -> impl Iterator<Item = DefinitionKind> {
        self.definitions.get(&name).into_iter().flatten().filter_map(|&index| match self.structure[index] {
            Node::Definition { kind, .. } => Some(kind),
            _ => None,
        })
    }

    /// The task that is written at `span`.
    pub fn task_at(&self, span: Span) -> Option<&Arc<Task>> {
        self.structure.node_weights().find_map(|node| match node {
            Node::Task { task, .. } if task.span == span => Some(task),
            _ => None,
        })
    }

    /// The includes and imports through which the task at `span` may be reached, nearest first.
    pub fn includers(&self, span: Span) -> Vec<Span> {
        let is_task = |index: &NodeIndex| matches!(self.structure[*index], Node::Task { .. });
        let mut found: indexmap::IndexSet<NodeIndex> = self
            .structure
            .node_indices()
            .filter(|index| is_task(index) && self.structure[*index].span() == Some(span))
            .collect();
        let (own, mut next) = (found.len(), 0);
        while let Some(&index) = found.get_index(next) {
            let edges = self.structure.edges_directed(index, Direction::Incoming);
            found.extend(edges.filter(|edge| *edge.weight() == Edge::Includes).map(|edge| edge.source()));
            next += 1;
        }
        found.into_iter().skip(own).filter(is_task).filter_map(|index| self.structure[index].span()).collect()
    }

    /// The names that something may define.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.definitions.keys().copied()
    }

    /// What may be defined by the task, role entry or import at `span`, or by anything that it may include.
    pub fn defined_through(&self, span: Span) -> Vec<(Name, DefinitionKind)> {
        let starts = self.structure.node_indices().filter(|&index| self.structure[index].span() == Some(span));
        let mut search = Dfs::from_parts(starts.collect(), self.structure.visit_map());
        let found =
            std::iter::from_fn(|| search.next(&self.structure)).filter_map(|index| match self.structure[index] {
                Node::Definition { name, kind, .. } => Some((name, kind)),
                _ => None,
            });
        found.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// The graph without its reads, for which no Jinja has to be parsed.
    pub fn structure(&self) -> &Graph {
        &self.structure
    }

    /// The plays above a node, or those below an import.
    fn plays(&self, start: NodeIndex) -> Vec<NodeIndex> {
        let downwards = matches!(self.structure[start], Node::Import { .. });
        let direction = if downwards { Direction::Outgoing } else { Direction::Incoming };
        let (mut plays, mut pending, mut seen) = (Vec::new(), vec![start], FxHashSet::default());
        while let Some(index) = pending.pop() {
            if matches!(self.structure[index], Node::Play(_)) {
                plays.push(index);
                continue;
            }
            let edges = self.structure.edges_directed(index, direction).filter(|edge| *edge.weight() == Edge::Includes);
            let next = edges.map(|edge| if downwards { edge.target() } else { edge.source() });
            pending.extend(next.filter(|&next| seen.insert(next)));
        }
        plays
    }
}

impl Node {
    /// Where the node is written. A file is placed at its start, and a role nowhere.
    pub fn span(&self) -> Option<Span> {
        Some(match self {
            Node::Playbook { file } | Node::TaskFile { file } | Node::Template { file, .. } => {
                Span { file: *file, start: 0, end: 0 }
            }
            Node::Import { span, .. }
            | Node::RoleEntry { span, .. }
            | Node::Definition { span, .. }
            | Node::Read { span, .. } => *span,
            Node::Play(play) => play.span,
            Node::Block { block, .. } => block.span,
            Node::Task { task, .. } => task.span,
            Node::Role { .. } => return None,
        })
    }
}

impl fmt::Display for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Edge::Includes => "includes",
            Edge::MayDefine => "may define",
            Edge::IsComputedFrom => "is computed from",
            Edge::IsGuardedBy => "is guarded by",
            Edge::Reads => "reads",
        })
    }
}

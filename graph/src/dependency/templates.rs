//! Adds the templates that tasks and lookups may render, and those that these include.

use std::{collections::VecDeque, path::PathBuf, sync::Arc};

use petgraph::graph::NodeIndex;
use rustc_hash::FxHashMap;

use super::{Edge, Graph, Node, reads};
use crate::{
    Name, fs,
    load::Loader,
    playbook::Action,
    resolve::{Sought, walk::Unit},
};

/// `holders` are the units that hold the graph's nodes, by index.
pub(super) fn add_to(graph: &mut Graph, holders: &[Arc<Unit>], loader: Loader<'_>) {
    let mut pending: VecDeque<(NodeIndex, PathBuf, &Unit)> = VecDeque::new();
    for (index, unit) in graph.node_indices().zip(holders) {
        let mut add = |files: Vec<PathBuf>| pending.extend(files.into_iter().map(|file| (index, file, &**unit)));
        reads::each_snippet(&graph[index], &mut |snippet, _| {
            if snippet.text.contains("template") {
                add(unit.place(loader).templates_used_by(reads::parsed(snippet), None));
            }
        });
        if let Node::Task { task, .. } = &graph[index]
            && task.action == Action::Template
        {
            add(unit.place(loader).named_by(task, task.arg("src"), Sought::Template));
        }
    }

    let mut nodes = FxHashMap::<Name, NodeIndex>::default();
    while let Some((user, path, unit)) = pending.pop_front() {
        let Ok(text) = fs::text(loader.db, &path) else { continue };
        let file = fs::canonical(loader.db, &path);
        let index = *nodes.entry(file).or_insert_with(|| {
            // Few templates refer to others, and the rest need not be parsed yet.
            let may_refer =
                ["include", "import", "extends", "template'", "template\""].iter().any(|word| text.contains(word));
            let index = graph.add_node(Node::Template { file, text });
            if may_refer {
                let used = unit.place(loader).templates_used_by(&loader.template(&path, None), path.parent());
                pending.extend(used.into_iter().map(|file| (index, file, unit)));
            }
            index
        });
        graph.update_edge(user, index, Edge::Includes);
    }
}

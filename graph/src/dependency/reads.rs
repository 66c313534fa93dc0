//! The Jinja in each node, and the reads in that.

use petgraph::graph::NodeIndex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Edge, Graph, Node};
use crate::{
    Name, NameMap, Span,
    jinja::{self, ast::Template, walk},
    lazy::{Lazy, LazyKind, Snippet, is_template},
    playbook::{Conditional, Keywords, Play, Task},
    span::Offsets,
};

#[derive(Debug)]
pub(super) struct Reads {
    pub graph: Graph,
    pub spans: NameMap<Vec<Span>>,
}

impl Reads {
    pub fn add_to(structure: &Graph) -> Reads {
        let mut reads = Reads { graph: structure.clone(), spans: NameMap::default() };
        let mut nodes = FxHashMap::<(Name, Span), NodeIndex>::default();
        for index in structure.node_indices() {
            let mut edges = FxHashSet::default();
            let mut add = |template: &Template, edge| {
                for (name, span) in walk::reads(template) {
                    let read = *nodes.entry((name, span)).or_insert_with(|| {
                        reads.spans.entry(name).or_default().push(span);
                        reads.graph.add_node(Node::Read { name, span })
                    });
                    if edges.insert((read, edge)) {
                        reads.graph.add_edge(index, read, edge);
                    }
                }
            };
            match &structure[index] {
                Node::Template { file, text } => {
                    let whole = Offsets::verbatim(Span { file: *file, start: 0, end: text.len() as u32 });
                    add(&jinja::parse_file(text, &whole), Edge::Reads);
                }
                node => each_snippet(node, &mut |snippet, edge| add(parsed(snippet), edge)),
            }
        }
        reads.spans.values_mut().for_each(|spans| spans.sort());
        reads
    }
}

/// A snippet without delimiters can only be a bare expression.
pub fn parsed(snippet: &Snippet) -> &Template {
    if is_template(&snippet.text) { snippet.template() } else { snippet.expression() }
}

/// Visits the Jinja of a node itself, with the edge that leads to its reads. Its `vars` are nodes of their own.
pub fn each_snippet(node: &Node, visit: &mut dyn FnMut(&Snippet, Edge)) {
    let mut snippets = Snippets { visit };
    match node {
        Node::Import { file: name, keywords, .. } | Node::RoleEntry { name, keywords, .. } => {
            snippets.value(name, Edge::Reads);
            snippets.keywords(keywords);
        }
        Node::Play(play) => snippets.play(play),
        Node::Block { block, .. } => snippets.keywords(&block.keywords),
        Node::Task { task, .. } => snippets.task(task),
        Node::Definition { value: Some(value), .. } => snippets.value(value, Edge::IsComputedFrom),
        _ => {}
    }
}

struct Snippets<'a> {
    visit: &'a mut dyn FnMut(&Snippet, Edge),
}

impl Snippets<'_> {
    fn play(&mut self, play: &Play) {
        self.keywords(&play.keywords);
        self.values([&play.hosts].into_iter().chain(play.vars_files.iter().flatten()));
        self.values([&play.gather_facts, &play.gather_subset, &play.serial, &play.order].into_iter().flatten());
        self.values(play.settings.iter().map(|(_, value)| value));
    }

    fn task(&mut self, task: &Task) {
        self.keywords(&task.keywords);
        task.apply.iter().for_each(|apply| self.keywords(apply));
        self.values(task.args.iter().flat_map(|(key, value)| [key, value]).chain(&task.templated_args));
        self.values([&task.templated_action, &task.r#async, &task.poll].into_iter().flatten());
        for conditionals in [&task.expressions, &task.until, &task.changed_when, &task.failed_when] {
            self.conditionals(conditionals, Edge::Reads);
        }
        self.conditionals(task.projections.iter().map(|(_, _, expression)| expression), Edge::Reads);
        if let Some(looping) = &task.looping {
            self.value(&looping.source, Edge::Reads);
            let control = [&looping.loop_var, &looping.index_var, &looping.label, &looping.extended, &looping.pause];
            self.values(control.into_iter().chain([&looping.extended_allitems]).flatten());
            self.conditionals(&looping.break_when, Edge::Reads);
        }
    }

    fn keywords(&mut self, keywords: &Keywords) {
        self.conditionals(&keywords.when, Edge::IsGuardedBy);
        let single = [
            &keywords.name,
            &keywords.delegate_to,
            &keywords.delegate_facts,
            &keywords.run_once,
            &keywords.ignore_errors,
            &keywords.ignore_unreachable,
            &keywords.check_mode,
            &keywords.no_log,
            &keywords.environment,
            &keywords.notify,
            &keywords.module_defaults,
        ];
        self.values(single.into_iter().flatten().chain(&keywords.tags));
        self.values(keywords.others.iter().map(|(_, value)| value));
    }

    fn conditionals<'a>(&mut self, conditionals: impl IntoIterator<Item = &'a Conditional>, edge: Edge) {
        for conditional in conditionals {
            match conditional {
                Conditional::Text(snippet) => (self.visit)(snippet, edge),
                Conditional::Other(value) => self.value(value, edge),
            }
        }
    }

    fn values<'a>(&mut self, values: impl Iterator<Item = &'a Lazy>) {
        values.for_each(|value| self.value(value, Edge::Reads));
    }

    fn value(&mut self, value: &Lazy, edge: Edge) {
        match &value.kind {
            LazyKind::Template(snippet) => (self.visit)(snippet, edge),
            LazyKind::List(items) => items.iter().for_each(|item| self.value(item, edge)),
            LazyKind::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| self.value(part, edge));
            }
            LazyKind::Const(_) | LazyKind::Vault(_) => {}
        }
    }
}

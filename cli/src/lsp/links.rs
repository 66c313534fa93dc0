//! From the name of a file, a role or a handler to what it names, by the dependency graph.

use std::path::Path;

use playproof_graph::{
    Data, DependencyGraph, Span,
    db::Database,
    dependency::{Edge, Graph, Node},
    fs::{self, Kind},
    lazy::{Lazy, LazyKind},
    playbook::{Action, Keywords, Step, Task},
    yaml::kv::RAW_PARAMS,
};

use super::{requests::Point, text::line_at};

/// The files, as spans at their starts, that the name under the cursor may stand for.
pub fn files(db: &Database, graph: &DependencyGraph, point: &Point) -> Vec<Span> {
    let (graph, mut found) = (graph.structure(), Vec::new());
    let written = file_name_at(point);
    for index in graph.node_indices() {
        let node = &graph[index];
        let is_here = match node {
            Node::Template { file, .. } => *file == point.file,
            node => node.span().is_some_and(|span| point.is_in(span)),
        };
        if !is_here {
            continue;
        }
        let mut targets = Vec::new();
        for next in graph.neighbors(index) {
            match &graph[next] {
                Node::Playbook { .. } | Node::TaskFile { .. } | Node::Template { .. } => {
                    targets.extend(graph[next].span())
                }
                Node::Role { path, .. } => {
                    let tasks = graph.neighbors(next).filter_map(|file| match &graph[file] {
                        Node::TaskFile { file } if !Path::new(file.as_str()).starts_with(path.join("handlers")) => {
                            Some(Span { file: *file, start: 0, end: 0 })
                        }
                        _ => None,
                    });
                    targets.extend(tasks.last().or_else(|| main_file(db, path)));
                }
                Node::Definition { span, .. } if span.in_file() && span.file != point.file => {
                    targets.push(Span { start: 0, end: 0, ..*span });
                }
                _ => {}
            }
        }
        // Elsewhere in the node, as in a lookup or a list for `first_found`, the text must spell the file's name.
        let is_name = names(node).into_iter().any(|name| point.is_in(name.span));
        let spelled: Vec<Span> = targets
            .iter()
            .copied()
            .filter(|target| written.is_some_and(|name| target.path().ends_with(name)))
            .collect();
        found.extend(if spelled.is_empty() && is_name { targets } else { spelled });
    }
    found
}

/// The handler's name or topic under the cursor, in a `notify` or in the handler itself.
pub fn topic<'a>(graph: &'a DependencyGraph, point: &Point) -> Option<&'a str> {
    let graph = graph.structure();
    let notified = notifications(graph).filter(|value| point.is_in(value.span));
    let line = line_at(point.text.as_str(), point.offset);
    // A list of constants keeps no span for its items.
    let is_under_cursor = |topic: &&str| {
        let mut places = point.text.as_str()[line.clone()].match_indices(*topic).map(|(at, _)| line.start + at);
        places.any(|start| (start..=start + topic.len()).contains(&point.offset))
    };
    let here = handlers(graph).flat_map(answers_to).filter(|value| point.is_in(value.span));
    notified.chain(here).flat_map(strings).filter(is_under_cursor).max_by_key(|topic| topic.len())
}

/// The names and `listen` entries of the handlers that a topic wakes.
pub fn listeners(graph: &DependencyGraph, topic: &str) -> Vec<Span> {
    mentions(handlers(graph.structure()).flat_map(answers_to), topic)
}

pub fn notifiers(graph: &DependencyGraph, topic: &str) -> Vec<Span> {
    mentions(notifications(graph.structure()), topic)
}

/// A handler may be notified as `role : name`.
fn mentions<'a>(values: impl Iterator<Item = &'a Lazy>, topic: &str) -> Vec<Span> {
    let bare = |topic: &str| topic.split_once(" : ").map_or(topic, |(_, name)| name).to_owned();
    values.filter(|value| strings(value).iter().any(|it| bare(it) == bare(topic))).map(|value| value.span).collect()
}

/// The values by which a node names what it includes.
fn names(node: &Node) -> Vec<&Lazy> {
    match node {
        Node::Import { file: name, .. } | Node::RoleEntry { name, .. } => vec![name],
        Node::Play(play) => play.vars_files.iter().flatten().collect(),
        Node::Task { task, .. } => {
            let options: &[&str] = match task.action {
                Action::IncludeRole | Action::ImportRole => &["name", "role", "tasks_from"],
                _ => &[RAW_PARAMS, "file", "dir", "src"],
            };
            options.iter().filter_map(|option| task.arg(option)).collect()
        }
        _ => Vec::new(),
    }
}

fn file_name_at(point: &Point) -> Option<&str> {
    let belongs = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    let text = point.text.as_str();
    let start = text[..point.offset].trim_end_matches(belongs).len();
    let end = text.len() - text[point.offset..].trim_start_matches(|c| belongs(c) || c == '/').len();
    text[start..end].rsplit('/').next().filter(|name| !name.is_empty())
}

/// Where to go for a role that has no main file of tasks.
pub fn main_file(db: &Database, role: &Path) -> Option<Span> {
    let files =
        ["meta", "defaults", "vars", "handlers", "tasks"].map(|folder| fs::walk(db, &role.join(folder), &|_, _| true));
    let file = files.iter().flatten().find(|file| fs::kind(db, file) == Kind::File)?;
    Some(Span { file: fs::canonical(db, file), start: 0, end: 0 })
}

fn notifications(graph: &Graph) -> impl Iterator<Item = &Lazy> {
    let keywords = graph.node_weights().filter_map(|node| -> Option<&Keywords> {
        match node {
            Node::Task { task, .. } => Some(&task.keywords),
            Node::Block { block, .. } => Some(&block.keywords),
            _ => None,
        }
    });
    keywords.filter_map(|keywords| keywords.notify.as_ref())
}

/// The tasks in a play's `handlers` or a role's `handlers` folder, and all that those include.
pub fn handlers(graph: &Graph) -> impl Iterator<Item = &Task> {
    let mut pending = Vec::new();
    for index in graph.node_indices() {
        let is_handler = |span: Span| match &graph[index] {
            Node::Play(play) => play.handlers.iter().any(|step| step_span(step) == span),
            Node::Role { path, .. } => span.path().starts_with(path.join("handlers")),
            _ => false,
        };
        if matches!(graph[index], Node::Play(_) | Node::Role { .. }) {
            let included = graph.neighbors(index).filter(|&next| !matches!(graph[next], Node::Definition { .. }));
            pending.extend(included.filter(|&next| graph[next].span().is_some_and(is_handler)));
        }
    }
    let mut found = indexmap::IndexSet::new();
    while let Some(index) = pending.pop() {
        if found.insert(index) {
            pending.extend(
                graph
                    .neighbors(index)
                    .filter(|&next| graph.find_edge(index, next).is_some_and(|edge| graph[edge] == Edge::Includes)),
            );
        }
    }
    found.into_iter().filter_map(|index| if let Node::Task { task, .. } = &graph[index] { Some(&**task) } else { None })
}

fn step_span(step: &Step) -> Span {
    match step {
        Step::Task(task) => task.span,
        Step::Block(block) => block.span,
    }
}

fn answers_to(handler: &Task) -> impl Iterator<Item = &Lazy> {
    handler.keywords.name.iter().chain(&handler.listen)
}

/// A string, or those of a list, as written.
fn strings(value: &Lazy) -> Vec<&str> {
    match &value.kind {
        LazyKind::List(items) => items.iter().filter_map(Lazy::as_written).collect(),
        LazyKind::Const(Data::List(items)) => items.iter().filter_map(Data::as_str).collect(),
        _ => value.as_written().into_iter().collect(),
    }
}

//! What is drawn, in any notation. It leaves out and merges enough to stay readable; the JSON has everything.

use indexmap::{IndexMap, IndexSet};
use playproof_analyzer::questions::flow::{Edge, Flow, Node, NodeKind, State};
use playproof_graph::Name;

use crate::{
    output::{hosts::fold, layout},
    sources::Sources,
};

/// The variables that are named on one arrow, the lines of one box, and the characters of one line.
const MOST_NAMES: usize = 2;
const MOST_LINES: usize = 8;
const WIDTH: usize = 44;
/// In the overview, a variable that more roles read is named in its box: its arrows would hide all others.
const MOST_READERS: usize = 2;

pub struct Picture {
    pub title: String,
    /// The lines of each play's heading.
    pub frames: Vec<Vec<String>>,
    pub boxes: Vec<Box>,
    pub arrows: Vec<Arrow>,
}

pub struct Box {
    pub frame: Option<usize>,
    pub look: Look,
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Source,
    Reader,
    /// Roles that pass nothing to others, or a definition that is nowhere.
    Faint,
}

pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub state: State,
    pub lines: Vec<String>,
}

impl Picture {
    pub fn new(sources: &Sources, flow: &Flow, variable: Option<Name>) -> Picture {
        let is_drawn = |span| flow.nodes.iter().any(|node| node.play == Some(span));
        let plays: Vec<_> = flow.plays.iter().enumerate().filter(|(_, play)| is_drawn(play.span)).collect();
        let frame_of = |node: &Node| plays.iter().position(|(_, play)| Some(play.span) == node.play);
        let common = if variable.is_none() { common_variables(flow) } else { IndexMap::new() };
        let is_telling = |edge: &&Edge| {
            let is_common = |name: &Name| common.contains_key(&(edge.from, *name));
            edge.state != State::Holds || !edge.owners.is_empty() || !edge.variables.iter().all(is_common)
        };
        let drawn: Vec<&Edge> = flow.edges.iter().filter(is_telling).collect();
        let shares = |node: usize| common.iter().filter(move |((from, _), _)| *from == node);
        // One box holds the reads of a role that have the same sources, and one the roles of a play without arrows.
        let mut members: IndexMap<_, Vec<&Node>> = IndexMap::new();
        let mut box_of = Vec::new();
        for (index, node) in flow.nodes.iter().enumerate() {
            let edges = || drawn.iter().filter(|edge| edge.from == index || edge.to == index);
            let sources: Vec<_> = edges().map(|edge| (edge.from, edge.state)).collect();
            let key = match node.kind {
                NodeKind::Read => (node.play, node.role, sources, None),
                _ if sources.is_empty() && shares(index).next().is_none() => (node.play, None, sources, None),
                _ => (None, None, Vec::new(), Some(index)),
            };
            let entry = members.entry(key);
            box_of.push(entry.index());
            entry.or_default().push(node);
        }
        let mut merged: IndexMap<_, Vec<&Edge>> = IndexMap::new();
        for &edge in &drawn {
            merged.entry((box_of[edge.from], box_of[edge.to], edge.state)).or_default().push(edge);
        }
        let boxes = members.iter().enumerate().map(|(index, ((.., node), nodes))| {
            let shared: Vec<String> = node
                .iter()
                .flat_map(|node| shares(*node))
                .map(|((_, name), readers)| format!("sets {name} for {readers} roles"))
                .collect();
            let (gives, takes) = (merged.keys().any(|key| key.0 == index), merged.keys().any(|key| key.1 == index));
            let look = match nodes[0].kind {
                NodeKind::Nowhere => Look::Faint,
                _ if gives || !shared.is_empty() => Look::Source,
                _ if takes => Look::Reader,
                _ => Look::Faint,
            };
            Box { frame: frame_of(nodes[0]), look, lines: [box_lines(sources, nodes), shared].concat() }
        });
        let arrows = merged.iter().map(|(&(from, to, state), edges)| Arrow {
            from,
            to,
            state,
            lines: arrow_lines(edges, variable.is_none()),
        });
        let heading = |(index, play): &(usize, &playproof_analyzer::probe::PlayRun)| {
            let hosts = fold(&Vec::from_iter(play.hosts.iter().copied()));
            [wrap(&format!("{}. {}", index + 1, play.name)), wrap(&format!("on {hosts}"))].concat()
        };
        Picture {
            title: variable.map_or("Variables that one role sets for another".into(), |name| name.to_string()),
            frames: plays.iter().map(heading).collect(),
            boxes: boxes.collect(),
            arrows: arrows.collect(),
        }
    }
}

/// The variables that many roles read, by the node that sets them, with the number of readers.
fn common_variables(flow: &Flow) -> IndexMap<(usize, Name), usize> {
    let mut readers = IndexMap::new();
    for edge in flow.edges.iter().filter(|edge| edge.state == State::Holds) {
        edge.variables.iter().for_each(|name| *readers.entry((edge.from, *name)).or_insert(0) += 1);
    }
    readers.retain(|_, count| *count > MOST_READERS);
    readers
}

fn box_lines(sources: &Sources, nodes: &[&Node]) -> Vec<String> {
    let place = |node: &&Node| sources.locate(node.span).map(|at| format!("{}:{}", at.file, at.line));
    let places = || nodes.iter().filter_map(place).collect::<IndexSet<_>>().into_iter();
    let role = nodes[0].role.map(|role| format!(" in {role}")).unwrap_or_default();
    let mut lines: Vec<String> = match nodes[0].kind {
        NodeKind::Definition(level) => [format!("{level}{role}")].into_iter().chain(places()).collect(),
        NodeKind::Read => [format!("read{role}")].into_iter().chain(places()).collect(),
        NodeKind::Tasks => nodes
            .iter()
            .map(|node| node.role.map_or("(the play's own tasks)".into(), |role| role.to_string()))
            .collect(),
        NodeKind::Nowhere => vec!["defined nowhere".into()],
    };
    if lines.len() > MOST_LINES {
        let more = lines.drain(MOST_LINES - 1..).count();
        lines.push(format!("and {more} more"));
    }
    lines
}

fn arrow_lines(edges: &[&Edge], names_variables: bool) -> Vec<String> {
    let all = |part: fn(&Edge) -> &IndexSet<Name>| {
        let names: IndexSet<Name> = edges.iter().flat_map(|edge| part(edge)).copied().collect();
        fold(&Vec::from_iter(names))
    };
    let (hosts, owners, first) = (all(|edge| &edge.hosts), all(|edge| &edge.owners), edges[0]);
    let mut lines = Vec::new();
    if names_variables {
        lines.extend(first.variables.iter().take(MOST_NAMES).map(Name::to_string));
        let more = first.variables.len().saturating_sub(MOST_NAMES);
        lines.extend((more > 0).then(|| format!("and {more} more")));
    }
    if !owners.is_empty() {
        lines.extend(wrap(&format!("{owners} → {hosts}")));
    } else if !names_variables || first.state != State::Holds {
        lines.extend(wrap(&hosts));
    }
    let mark = match first.state {
        State::Holds => return lines,
        State::Unset => "unset, but guarded",
        State::MayBreak => "MAY BREAK",
        State::Broken => "BROKEN",
    };
    let reason = first.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    [lines, wrap(&format!("{mark}{reason}"))].concat()
}

fn wrap(text: &str) -> Vec<String> {
    layout::wrap(text, WIDTH)
}

impl Look {
    pub fn fill(self) -> &'static str {
        match self {
            Look::Source => "#ddf4ff",
            Look::Reader => "#ffffff",
            Look::Faint => "#eaeef2",
        }
    }
}

impl Arrow {
    pub fn colour(&self) -> &'static str {
        match self.state {
            State::Holds => "#0969da",
            State::Unset => "#6e7781",
            State::MayBreak => "#bc4c00",
            State::Broken => "#cf222e",
        }
    }
}

//! The variations of a start under which a run is likely to reach one file.
//!
//! They are read off the dependency graph: on each way from a play down to the file, the switches are turned so that the
//! conditions hold and the names of includes spell the next file. That is a guess, which takes no run. The caller's
//! run confirms it.

use indexmap::IndexSet;
use petgraph::{Direction, graph::NodeIndex};
use playproof_graph::{
    Data, Name,
    db::Database,
    dependency::{DefinitionKind, Edge, Graph, Node, each_snippet, parsed},
    jinja::{
        ast::{CompareOp, Expr, ExprKind, Stmt, Template},
        walk,
    },
    lazy::LazyKind,
};

use super::{
    Variation, stand_ins,
    switches::{Survey, Switch},
    uses::{chosen_files, subject},
};
use crate::{invocation::Invocation, project, report::Setting};

/// How many ways to the file are followed.
const MOST_WAYS: usize = 8;
/// How many sets of settings are kept for one condition or one way.
const MOST_ALTERNATIVES: usize = 4;
/// How many computed defaults are followed to get to a switch.
const MOST_DEPTH: usize = 3;

/// Any one of these will do.
type Alternatives = Vec<Vec<Setting>>;

/// The likeliest first. `None` if the start cannot include the file at all.
pub fn variations_reaching(db: &Database, invocation: &Invocation, file: Name) -> Option<Vec<Variation>> {
    let graph = project::graph(db, invocation);
    let ways = ways(graph.structure(), file);
    if ways.is_empty() {
        return None;
    }
    let survey = Survey::of(db, invocation);
    let solver = Solver { switches: survey.switches(db, invocation), survey: &survey };
    let by_way = Vec::from_iter(ways.iter().map(|way| solver.way(graph.structure(), way)));
    let in_turn = (0..MOST_ALTERNATIVES).flat_map(|rank| by_way.iter().filter_map(move |all| all.get(rank)));
    let sets = if invocation.stand_in_hosts { Vec::new() } else { stand_ins::optional(&survey) };
    let mut variations = IndexSet::new();
    for settings in in_turn {
        for stand_ins in [Vec::new(), sets.clone()] {
            variations.insert(Variation { settings: settings.clone(), stand_ins, narrowing: None });
        }
    }
    Some(variations.into_iter().filter(|variation| variation.len() > 0).collect())
}

/// Each from the file up to a playbook or a role that nothing includes, the shortest first.
fn ways(graph: &Graph, file: Name) -> Vec<Vec<NodeIndex>> {
    let is_in_file = |index: &NodeIndex| match &graph[*index] {
        Node::Playbook { file: own } | Node::TaskFile { file: own } | Node::Template { file: own, .. } => *own == file,
        _ => false,
    };
    let is_defined_there =
        |index: &NodeIndex| matches!(&graph[*index], Node::Definition { span, .. } if span.file == file);
    let mut ends = Vec::from_iter(graph.node_indices().filter(is_in_file));
    if ends.is_empty() {
        ends.extend(graph.node_indices().find(is_defined_there));
    }
    let mut pending = std::collections::VecDeque::from_iter(ends.into_iter().map(|end| vec![end]));
    let (mut ways, mut visits) = (Vec::new(), vec![0; graph.node_count()]);
    while ways.len() < MOST_WAYS
        && let Some(way) = pending.pop_front()
    {
        let parents = Vec::from_iter(graph.neighbors_directed(way[way.len() - 1], Direction::Incoming));
        for parent in parents.iter().rev().filter(|parent| !way.contains(parent)) {
            visits[parent.index()] += 1;
            if visits[parent.index()] <= MOST_WAYS {
                pending.push_back([&way[..], &[*parent]].concat());
            }
        }
        if parents.is_empty() {
            ways.push(way);
        }
    }
    ways
}

struct Solver<'a> {
    survey: &'a Survey,
    switches: Vec<Switch>,
}

impl Solver<'_> {
    fn way(&self, graph: &Graph, way: &[NodeIndex]) -> Alternatives {
        let mut all = anything();
        for pair in way.windows(2).rev() {
            let (child, node) = (&graph[pair[0]], &graph[pair[1]]);
            all = both(&both(&all, &self.guards(node)), &self.name(node, child));
            if let Node::Task { task, .. } = node
                && let Some(LazyKind::Template(source)) = task.looping.as_ref().map(|it| &it.source.kind)
            {
                all = both(&all, &self.template(source.template(), true, 0));
            }
        }
        // A file whose first task is guarded is likely to be guarded throughout.
        match (&graph[way[0]], graph.neighbors(way[0]).last()) {
            (Node::TaskFile { .. }, Some(first)) => both(&self.guards(&graph[first]), &all),
            _ => all,
        }
    }

    fn guards(&self, node: &Node) -> Alternatives {
        let mut all = anything();
        each_snippet(node, &mut |snippet, edge| {
            if edge == Edge::IsGuardedBy {
                all = both(&all, &self.template(parsed(snippet), true, 0));
            }
        });
        all
    }

    /// The settings with which the name of an include spells `child`.
    fn name(&self, node: &Node, child: &Node) -> Alternatives {
        let path = match child {
            Node::Role { path, .. } => path.to_str().unwrap_or_default(),
            Node::Definition { kind: DefinitionKind::TaskVar, .. } => "",
            other => other.span().map_or("", |span| span.file.as_str()),
        };
        let mut all = anything();
        for name in chosen_files(node) {
            let LazyKind::Template(snippet) = &name.kind else { continue };
            for switch in walk::reads(snippet.template()).into_iter().filter_map(|(name, _)| self.switch(name)) {
                let place =
                    |value: &&Data| value.as_str().and_then(|text| Some((path.rfind(text)? + text.len(), text.len())));
                let values = switch.choices.iter().chain(self.default(switch));
                let value = values.filter(|value| place(value).is_some()).max_by_key(place);
                all = both(&all, &value.map_or_else(anything, |value| self.set(switch, value)));
            }
        }
        all
    }

    fn template(&self, template: &Template, wanted: bool, depth: usize) -> Alternatives {
        if let [Stmt::Output(expr)] = &template.body[..] { self.expression(expr, wanted, depth) } else { anything() }
    }

    /// What is not about a switch is taken to be as wanted.
    fn expression(&self, expr: &Expr, wanted: bool, depth: usize) -> Alternatives {
        match &expr.kind {
            ExprKind::Not(inner) => self.expression(inner, !wanted, depth),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let (left, right) = (self.expression(left, wanted, depth), self.expression(right, wanted, depth));
                if matches!(expr.kind, ExprKind::And(..)) == wanted {
                    both(&left, &right)
                } else {
                    [left, right].concat()
                }
            }
            ExprKind::Filter(inner, applied) if applied.name == "bool" => self.expression(inner, wanted, depth),
            ExprKind::Test(inner, applied) if matches!(applied.name.as_str(), "defined" | "undefined") => {
                let unset = subject(inner).and_then(|name| self.switch(name)).filter(|it| self.default(it).is_none());
                match unset {
                    Some(switch) if wanted == (applied.name == "defined") => self.supply(switch),
                    _ => anything(),
                }
            }
            ExprKind::Compare(left, rest) => self.compare(left, &rest[0], wanted),
            _ => subject(expr).map_or_else(anything, |name| self.flag(name, wanted, depth)),
        }
    }

    fn flag(&self, name: Name, wanted: bool, depth: usize) -> Alternatives {
        if let Some(switch) = self.switch(name) {
            let is_on =
                |value: &Data| value.truthy() && !matches!(value.as_str(), Some("no" | "false" | "False" | "off"));
            let is_open = wanted && switch.choices.is_empty() && !self.default(switch).is_some_and(is_on);
            return if is_open { self.supply(switch) } else { self.choose(switch, &|value| is_on(value) == wanted) };
        }
        let definitions = self.survey.uses.names.get(&name).map_or(&[][..], |it| &it.definitions);
        let computed = definitions.iter().find_map(|(_, value)| match &value.as_ref()?.kind {
            LazyKind::Template(snippet) if depth < MOST_DEPTH => Some(snippet),
            _ => None,
        });
        computed.map_or_else(anything, |snippet| self.template(snippet.template(), wanted, depth + 1))
    }

    fn compare(&self, left: &Expr, (op, right): &(CompareOp, Expr), wanted: bool) -> Alternatives {
        let constant = |expr: &Expr| if let ExprKind::Const(data) = &expr.kind { Some(data.clone()) } else { None };
        let (variable, other) = if constant(left).is_some() { (right, left) } else { (left, right) };
        let Some(switch) = subject(variable).and_then(|name| self.switch(name)) else { return anything() };
        let values = match &other.kind {
            ExprKind::List(items) | ExprKind::Tuple(items) => items.iter().filter_map(constant).collect(),
            ExprKind::Const(data) => data.as_slice().map_or_else(|| vec![data.clone()], <[Data]>::to_vec),
            _ => return anything(),
        };
        match op {
            CompareOp::Eq | CompareOp::In => self.choose(switch, &|value| values.contains(value) == wanted),
            CompareOp::Ne | CompareOp::NotIn => self.choose(switch, &|value| values.contains(value) != wanted),
            _ => anything(),
        }
    }

    fn choose(&self, switch: &Switch, fits: &dyn Fn(&Data) -> bool) -> Alternatives {
        let value = self.default(switch).into_iter().chain(&switch.choices).find(|value| fits(value));
        value.map_or_else(anything, |value| self.set(switch, value))
    }

    /// A switch whose definitions differ lists its default among its choices, and then has to be set to it.
    fn set(&self, switch: &Switch, value: &Data) -> Alternatives {
        let setting = switch.choices.contains(value).then(|| Setting { name: switch.name, value: Some(value.clone()) });
        vec![Vec::from_iter(setting)]
    }

    fn supply(&self, switch: &Switch) -> Alternatives {
        vec![vec![Setting { name: switch.name, value: None }]]
    }

    fn default(&self, switch: &Switch) -> Option<&Data> {
        self.survey.uses.names.get(&switch.name)?.definitions.first()?.1.as_ref()?.as_const()
    }

    fn switch(&self, name: Name) -> Option<&Switch> {
        self.switches.iter().find(|switch| switch.name == name)
    }
}

fn anything() -> Alternatives {
    vec![Vec::new()]
}

/// Where the two set one switch, the later has its way: it is nearer to the file. A value beats "any value".
fn both(earlier: &Alternatives, later: &Alternatives) -> Alternatives {
    let merged = |first: &[Setting], then: &[Setting]| {
        let mut settings = first.to_vec();
        for setting in then {
            match settings.iter_mut().find(|other| other.name == setting.name) {
                Some(other) => other.value = setting.value.clone().or(other.value.take()),
                None => settings.push(setting.clone()),
            }
        }
        settings
    };
    let all = earlier.iter().flat_map(|first| later.iter().map(|then| merged(first, then)));
    IndexSet::<Vec<Setting>>::from_iter(all).into_iter().take(MOST_ALTERNATIVES).collect()
}

//! Turns the walk over playbooks, roles and task files into nodes, and notes definitions on the way.
//!
//! Each unit is expanded once, from a work list, so recursive includes end and long chains need no stack.

use std::{collections::VecDeque, path::PathBuf, sync::Arc};

use petgraph::graph::NodeIndex;
use rustc_hash::FxHashMap;

use super::{DefinitionGraph, DefinitionKind, Edge, Graph, Node};
use crate::{
    Name, NameMap, Span,
    lazy::{Lazy, Vars},
    load::{self, Loader},
    playbook::{Action, RoleEntry, Task},
    resolve::{
        VarsOrigin,
        walk::{Item, Unit, UnitId},
    },
    search::Search,
    yaml::kv::RAW_PARAMS,
};

/// How many imports deep playbooks are expanded in place. A run refuses to go deeper.
const MAX_IMPORTS: usize = 100;

/// The graph, with the unit that holds each of its nodes.
pub(super) fn build(
    loader: Loader<'_>,
    search: &Search,
    targets: &[PathBuf],
    task_files: &[PathBuf],
) -> (DefinitionGraph, Vec<Arc<Unit>>) {
    let mut builder = Builder {
        loader,
        graph: Graph::new(),
        definitions: NameMap::default(),
        holders: Vec::new(),
        units: FxHashMap::default(),
        vars: FxHashMap::default(),
        pending: VecDeque::new(),
    };
    let loose = task_files.iter().map(|path| Unit::loose_tasks(loader.db, search, path));
    for unit in targets.iter().filter_map(|path| Unit::root(loader.db, search, path)).chain(loose) {
        builder.include(None, &unit, 0);
    }
    while let Some((index, unit)) = builder.pending.pop_front() {
        builder.expand(index, &unit, 0);
    }
    (DefinitionGraph { structure: builder.graph, definitions: builder.definitions }, builder.holders)
}

struct Builder<'a> {
    loader: Loader<'a>,
    graph: Graph,
    definitions: NameMap<Vec<NodeIndex>>,
    /// By the index of the node.
    holders: Vec<Arc<Unit>>,
    units: FxHashMap<UnitId, NodeIndex>,
    /// The definitions of each mapping of variables, which is known by its address in the database.
    vars: FxHashMap<(*const Vars, DefinitionKind), Vec<NodeIndex>>,
    pending: VecDeque<(NodeIndex, Arc<Unit>)>,
}

impl Builder<'_> {
    /// Links `parent` to the unit's node. A playbook is expanded at once, so that plays get their indices in the order
    /// in which they would run.
    fn include(&mut self, parent: Option<NodeIndex>, unit: &Arc<Unit>, imports: usize) {
        if let Some(&index) = self.units.get(&unit.id) {
            parent.into_iter().for_each(|parent| _ = self.graph.update_edge(parent, index, Edge::Includes));
            return;
        }
        let node = match (&unit.id, &unit.role) {
            (&UnitId::Playbook { file, .. }, _) => Node::Playbook { file },
            (&UnitId::Tasks { file, .. }, _) => Node::TaskFile { file },
            (UnitId::Role { path, .. }, role) => {
                Node::Role { name: role.as_ref().map_or(*path, |role| role.name), path: path.as_str().into() }
            }
        };
        let index = self.graph.add_node(node);
        self.holders.push(Arc::clone(unit));
        self.units.insert(unit.id.clone(), index);
        parent.into_iter().for_each(|parent| _ = self.graph.add_edge(parent, index, Edge::Includes));
        if matches!(unit.id, UnitId::Playbook { .. }) && imports < MAX_IMPORTS {
            self.expand(index, unit, imports + 1);
        } else {
            self.pending.push_back((index, Arc::clone(unit)));
        }
    }

    fn expand(&mut self, own: NodeIndex, unit: &Arc<Unit>, imports: usize) {
        let mut indices = Vec::new();
        for visit in unit.visits(self.loader) {
            let parent = visit.parent.map_or(own, |parent| indices[parent]);
            let index = self.item(parent, &visit.item, unit.role.as_ref().map(|role| role.name));
            indices.push(index);
            // With `name`, `include_vars` defines only that.
            if !matches!(&visit.item, Item::Task(task) if task.action == Action::IncludeVars && loaded_as(task).is_some())
            {
                for (file, origin) in &visit.vars_files {
                    self.define_all(
                        index,
                        &load::vars(self.loader.db, file, self.loader.passwords).vars,
                        kind_of(*origin),
                    );
                }
            }
            visit.units.iter().for_each(|unit| self.include(Some(index), unit, imports));
        }
    }

    /// Adds the item with its own definitions.
    fn item(&mut self, parent: NodeIndex, item: &Item, role: Option<Name>) -> NodeIndex {
        match item {
            Item::Import { span, file, keywords } => {
                let node = Node::Import { span: *span, file: file.clone(), keywords: Arc::clone(keywords) };
                let index = self.add(parent, Edge::Includes, node);
                self.define_all(index, &keywords.vars, DefinitionKind::PlayVar);
                index
            }
            Item::Play(play) => {
                let index = self.add(parent, Edge::Includes, Node::Play(Arc::clone(play)));
                self.define_all(index, &play.keywords.vars, DefinitionKind::PlayVar);
                play.vars_prompt.iter().for_each(|&name| _ = self.define(index, name, DefinitionKind::Prompt, None));
                index
            }
            Item::RoleEntry(RoleEntry { span, name, keywords, params, .. }) => {
                let node = Node::RoleEntry { span: *span, name: name.clone(), keywords: Arc::clone(keywords) };
                let index = self.add(parent, Edge::Includes, node);
                self.define_all(index, params, DefinitionKind::RoleParam);
                self.define_all(index, &keywords.vars, DefinitionKind::RoleParam);
                index
            }
            Item::Block(block) => {
                let index = self.add(parent, Edge::Includes, Node::Block { block: Arc::clone(block), role });
                self.define_all(index, &block.keywords.vars, DefinitionKind::BlockVar);
                index
            }
            Item::Task(task) => {
                let index = self.add(parent, Edge::Includes, Node::Task { task: Arc::clone(task), role });
                self.task_keywords(index, task);
                self.task_action(index, task);
                index
            }
            Item::Role(role) => {
                role.defaults.iter().for_each(|vars| self.define_all(parent, vars, DefinitionKind::RoleDefault));
                role.vars.iter().for_each(|vars| self.define_all(parent, vars, DefinitionKind::RoleVar));
                parent
            }
        }
    }

    fn task_keywords(&mut self, index: NodeIndex, task: &Task) {
        self.define_all(index, &task.keywords.vars, DefinitionKind::TaskVar);
        task.apply.iter().for_each(|apply| self.define_all(index, &apply.vars, DefinitionKind::BlockVar));
        for name in task.register.into_iter().chain(task.projections.iter().map(|&(name, span, _)| (name, span))) {
            self.define(index, name, DefinitionKind::Register, None);
        }
        if let Some(looping) = &task.looping {
            let item = looping.loop_var.as_ref().map_or(Some((Name::from("item"), looping.source.span)), constant_name);
            for name in item.into_iter().chain(looping.index_var.as_ref().and_then(constant_name)) {
                self.define(index, name, DefinitionKind::LoopVar, Some(&looping.source));
            }
        }
    }

    fn task_action(&mut self, index: NodeIndex, task: &Task) {
        match task.action {
            Action::SetFact => self.define_arguments(index, task, DefinitionKind::SetFact, &["cacheable"]),
            Action::AddHost => {
                let options = ["name", "hostname", "host", "groups", "groupname", "group"];
                self.define_arguments(index, task, DefinitionKind::AddHost, &options);
            }
            Action::IncludeVars if let Some(name) = loaded_as(task) => {
                self.define(index, name, DefinitionKind::IncludeVars, None);
            }
            _ => {}
        }
    }

    fn define_arguments(&mut self, index: NodeIndex, task: &Task, kind: DefinitionKind, options: &[&str]) {
        for (key, value) in &task.args {
            if let Some(name) =
                constant_name(key).filter(|(name, _)| *name != RAW_PARAMS && !options.contains(&name.as_str()))
            {
                self.define(index, name, kind, Some(value));
            }
        }
    }

    fn define_all(&mut self, owner: NodeIndex, vars: &Arc<Vars>, kind: DefinitionKind) {
        if vars.entries.is_empty() {
            return;
        }
        let key = (Arc::as_ptr(vars), kind);
        if let Some(known) = self.vars.get(&key) {
            known.iter().for_each(|&definition| _ = self.graph.add_edge(owner, definition, Edge::MayDefine));
            return;
        }
        let definitions = vars
            .entries
            .iter()
            .map(|(&name, var)| self.define(owner, (name, var.span), kind, (!var.secret).then_some(&var.value)));
        let definitions = definitions.collect();
        self.vars.insert(key, definitions);
    }

    fn define(
        &mut self,
        owner: NodeIndex,
        (name, span): (Name, Span),
        kind: DefinitionKind,
        value: Option<&Lazy>,
    ) -> NodeIndex {
        let value = value.filter(|value| !value.span.is_hidden()).cloned();
        let index = self.add(owner, Edge::MayDefine, Node::Definition { name, span, kind, value });
        self.definitions.entry(name).or_default().push(index);
        index
    }

    fn add(&mut self, parent: NodeIndex, edge: Edge, node: Node) -> NodeIndex {
        let index = self.graph.add_node(node);
        self.holders.push(Arc::clone(&self.holders[parent.index()]));
        self.graph.add_edge(parent, index, edge);
        index
    }
}

fn kind_of(origin: VarsOrigin) -> DefinitionKind {
    match origin {
        VarsOrigin::VarsFiles => DefinitionKind::VarsFile,
        VarsOrigin::IncludeVars => DefinitionKind::IncludeVars,
        VarsOrigin::DefaultsFrom => DefinitionKind::RoleDefault,
        VarsOrigin::VarsFrom => DefinitionKind::RoleVar,
    }
}

/// The `name` of an `include_vars`.
fn loaded_as(task: &Task) -> Option<(Name, Span)> {
    task.arg("name").and_then(constant_name)
}

fn constant_name(value: &Lazy) -> Option<(Name, Span)> {
    Some((Name::from(value.as_const()?.as_str()?), value.span))
}

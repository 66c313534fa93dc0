//! Follows includes from the playbooks, and notes definitions on the way.
//!
//! Each file and role is expanded once, from a work list, so recursive includes end and long chains need no stack.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use petgraph::graph::NodeIndex;
use rustc_hash::FxHashMap;

use super::{
    DefinitionKind, Edge, Graph, Node,
    matching::Pattern,
    reads,
    scope::{Scope, is_yaml},
};
use crate::{
    Name, NameMap, Span,
    db::Db,
    fs,
    lazy::{Lazy, Vars},
    load,
    playbook::{Action, Entry, FromFiles, Play, RoleEntry, RoleLocation, Step, Task},
    search::{self, Search},
    yaml::kv::RAW_PARAMS,
};

pub(super) fn structure(
    db: &dyn Db,
    search: &Search,
    targets: &[PathBuf],
    passwords: &[Vec<u8>],
) -> (Graph, NameMap<Vec<NodeIndex>>) {
    let mut builder = Builder {
        db,
        passwords,
        graph: Graph::new(),
        definitions: NameMap::default(),
        shared: FxHashMap::default(),
        vars: FxHashMap::default(),
        pending: VecDeque::new(),
    };
    let (roles, playbooks): (Vec<_>, Vec<_>) =
        targets.iter().cloned().partition(|path| fs::kind(db, path) == fs::Kind::Dir);
    builder.playbooks(search, &playbooks);
    for location in roles.iter().filter_map(|path| search::role(db, search, path.to_str()?, &[], None)) {
        let index = builder.graph.add_node(Node::Role { name: location.name, path: location.path.clone() });
        let scope =
            Scope { search: Rc::new(search.clone()), role: None, collections: Rc::default(), files: Rc::default() };
        builder.pending.push_back((index, Work::Role(location, FromFiles::default()), scope));
    }
    while let Some((index, work, scope)) = builder.pending.pop_front() {
        match work {
            Work::Role(location, from) => builder.expand_role(index, &location, &from, scope),
            Work::TaskFile(path) => builder.steps(index, &load::tasks(db, &path).steps, &scope.in_file(path)),
            Work::Template(path) => builder.expand_template(index, path, &scope),
        }
    }
    (builder.graph, builder.definitions)
}

struct Builder<'a> {
    db: &'a dyn Db,
    passwords: &'a [Vec<u8>],
    graph: Graph,
    definitions: NameMap<Vec<NodeIndex>>,
    shared: FxHashMap<Key, NodeIndex>,
    /// The definitions of each mapping of variables, which is known by its address in the database.
    vars: FxHashMap<(*const Vars, DefinitionKind), Vec<NodeIndex>>,
    pending: VecDeque<(NodeIndex, Work, Scope)>,
}

/// What makes two references lead to the same node.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Playbook(PathBuf),
    Role(PathBuf, FromFiles),
    /// With the folder of the role or else of the playbook, from which its own includes are sought.
    TaskFile(Name, Name),
    Template(Name),
}

enum Work {
    Role(RoleLocation, FromFiles),
    TaskFile(PathBuf),
    Template(PathBuf),
}

impl Builder<'_> {
    /// Visits plays in the order in which they would run, so that their indices are in that order.
    fn playbooks(&mut self, search: &Search, playbooks: &[PathBuf]) {
        let mut stack: Vec<(NodeIndex, PathBuf, usize)> = Vec::new();
        for path in playbooks.iter().rev() {
            stack.extend(self.playbook(None, path));
        }
        while let Some((index, path, position)) = stack.pop() {
            let playbook = load::playbook(self.db, &path);
            let (Some(entry), Some(folder)) = (playbook.entries.get(position), path.parent()) else { continue };
            let search = Rc::new(search.with_playbook_dir(folder));
            let scope = Scope { search, role: None, collections: Rc::default(), files: [path.clone()].into() };
            stack.push((index, path.clone(), position + 1));
            match entry {
                Entry::Play(play) => {
                    self.play(index, play, &Scope { collections: play.keywords.collections[..].into(), ..scope });
                }
                Entry::Import { span, file, keywords } => {
                    let node = Node::Import { span: *span, file: file.clone(), keywords: Arc::clone(keywords) };
                    let import = self.add(index, Edge::Includes, node, &scope);
                    self.define_all(import, &keywords.vars, DefinitionKind::PlayVar, &scope);
                    let Some(pattern) = scope.pattern(file) else { continue };
                    let found = match pattern.known() {
                        Some(name) => search::playbook(self.db, &scope.search, folder, name)
                            .map(|(path, _)| path)
                            .into_iter()
                            .collect(),
                        None => pattern.files(self.db, &[folder.to_path_buf()]),
                    };
                    stack.extend(found.iter().rev().filter_map(|path| self.playbook(Some(import), path)));
                }
            }
        }
    }

    /// Where to start on a playbook, if it is new.
    fn playbook(&mut self, import: Option<NodeIndex>, path: &Path) -> Option<(NodeIndex, PathBuf, usize)> {
        let file = fs::canonical(self.db, path);
        // A link to a playbook has the roles beside the link.
        let key = Path::new(fs::canonical(self.db, path.parent()?).as_str()).join(path.file_name()?);
        Some((self.share(import, Key::Playbook(key), || Node::Playbook { file })?, path.to_path_buf(), 0))
    }

    fn play(&mut self, playbook: NodeIndex, play: &Arc<Play>, scope: &Scope) {
        let index = self.add(playbook, Edge::Includes, Node::Play(Arc::clone(play)), scope);
        self.define_all(index, &play.keywords.vars, DefinitionKind::PlayVar, scope);
        for &(name, span) in &play.vars_prompt {
            self.define(index, name, span, DefinitionKind::Prompt, None, scope);
        }
        for pattern in play.vars_files.iter().flatten().filter_map(|name| scope.pattern(name)) {
            let files = scope.files(self.db, &pattern, "vars");
            self.define_from_files(index, &files, DefinitionKind::VarsFile, scope);
        }
        self.steps(index, &play.pre_tasks, scope);
        self.role_entries(index, &play.roles, scope);
        for steps in [&play.tasks, &play.post_tasks, &play.handlers] {
            self.steps(index, steps, scope);
        }
    }

    fn role_entries(&mut self, parent: NodeIndex, entries: &[RoleEntry], scope: &Scope) {
        for RoleEntry { span, name, keywords, params, .. } in entries {
            let node = Node::RoleEntry { span: *span, name: name.clone(), keywords: Arc::clone(keywords) };
            let index = self.add(parent, Edge::Includes, node, scope);
            self.define_all(index, params, DefinitionKind::RoleParam, scope);
            self.define_all(index, &keywords.vars, DefinitionKind::RoleParam, scope);
            for location in scope.roles(self.db, name, keywords) {
                self.role(index, location, FromFiles::default(), scope);
            }
        }
    }

    fn role(&mut self, parent: NodeIndex, location: RoleLocation, from: FromFiles, scope: &Scope) {
        let node = || Node::Role { name: location.name, path: location.path.clone() };
        if let Some(index) = self.share(Some(parent), Key::Role(location.path.clone(), from.clone()), node) {
            self.pending.push_back((index, Work::Role(location, from), scope.clone()));
        }
    }

    fn expand_role(&mut self, index: NodeIndex, location: &RoleLocation, from: &FromFiles, outer: Scope) {
        let role = load::role(self.db, location, from, self.passwords);
        let scope = outer.in_role(location, &role.collections);
        role.defaults.iter().for_each(|vars| self.define_all(index, vars, DefinitionKind::RoleDefault, &scope));
        role.vars.iter().for_each(|vars| self.define_all(index, vars, DefinitionKind::RoleVar, &scope));
        self.role_entries(index, &role.dependencies, &scope);
        for (path, _) in role.tasks.iter().chain(&role.handlers) {
            self.task_file(index, path.clone(), &scope);
        }
    }

    fn task_file(&mut self, parent: NodeIndex, path: PathBuf, scope: &Scope) {
        let file = fs::canonical(self.db, &path);
        let base = fs::name_of(scope.places().role_path.unwrap_or(&scope.search.playbook_dir));
        if let Some(index) = self.share(Some(parent), Key::TaskFile(file, base), || Node::TaskFile { file }) {
            self.pending.push_back((index, Work::TaskFile(path), scope.clone()));
        }
    }

    fn steps(&mut self, parent: NodeIndex, steps: &[Step], scope: &Scope) {
        let role = scope.role.as_ref().map(|role| role.name);
        for step in steps {
            match step {
                Step::Block(block) => {
                    let index = self.add(parent, Edge::Includes, Node::Block { block: Arc::clone(block), role }, scope);
                    self.define_all(index, &block.keywords.vars, DefinitionKind::BlockVar, scope);
                    for steps in [&block.block, &block.rescue, &block.always] {
                        self.steps(index, steps, scope);
                    }
                }
                Step::Task(task) => {
                    let index = self.add(parent, Edge::Includes, Node::Task { task: Arc::clone(task), role }, scope);
                    self.task_keywords(index, task, scope);
                    self.task_action(index, task, scope);
                }
            }
        }
    }

    fn task_keywords(&mut self, index: NodeIndex, task: &Task, scope: &Scope) {
        self.define_all(index, &task.keywords.vars, DefinitionKind::TaskVar, scope);
        task.apply.iter().for_each(|apply| self.define_all(index, &apply.vars, DefinitionKind::BlockVar, scope));
        for (name, span) in
            task.register.into_iter().chain(task.projections.iter().map(|&(name, span, _)| (name, span)))
        {
            self.define(index, name, span, DefinitionKind::Register, None, scope);
        }
        if let Some(looping) = &task.looping {
            let item = looping.loop_var.as_ref().map_or(Some((Name::from("item"), looping.source.span)), constant_name);
            for (name, span) in item.into_iter().chain(looping.index_var.as_ref().and_then(constant_name)) {
                self.define(index, name, span, DefinitionKind::LoopVar, Some(&looping.source), scope);
            }
        }
    }

    fn task_action(&mut self, index: NodeIndex, task: &Task, scope: &Scope) {
        match task.action {
            Action::SetFact => self.define_arguments(index, task, DefinitionKind::SetFact, &["cacheable"], scope),
            Action::AddHost => {
                let options = ["name", "hostname", "host", "groups", "groupname", "group"];
                self.define_arguments(index, task, DefinitionKind::AddHost, &options, scope);
            }
            Action::IncludeVars => self.include_vars(index, task, scope),
            Action::IncludeTasks | Action::ImportTasks | Action::Include => self.include_tasks(index, task, scope),
            Action::IncludeRole | Action::ImportRole => self.include_role(index, task, scope),
            Action::Template => {
                scope.names(task, task.arg("src")).iter().for_each(|name| self.template(index, name, scope));
            }
            _ => {}
        }
    }

    fn include_vars(&mut self, index: NodeIndex, task: &Task, scope: &Scope) {
        if let Some((name, span)) = task.arg("name").and_then(constant_name) {
            self.define(index, name, span, DefinitionKind::IncludeVars, None, scope);
            return;
        }
        let mut files = Vec::new();
        for pattern in scope.names(task, task.arg(RAW_PARAMS).or(task.arg("file"))) {
            files.extend(scope.files(self.db, &pattern, "vars"));
        }
        if let Some(folder) = task.arg("dir").and_then(|folder| scope.pattern(folder)) {
            files.extend(match folder.known() {
                Some(_) => scope
                    .files(self.db, &folder, "vars")
                    .iter()
                    .flat_map(|folder| fs::walk(self.db, folder, &|_, _| true))
                    .filter(|file| is_yaml(file))
                    .collect(),
                None => scope.files(self.db, &folder.contents(), "vars"),
            });
        }
        files.sort();
        files.dedup();
        self.define_from_files(index, &files, DefinitionKind::IncludeVars, scope);
    }

    fn include_tasks(&mut self, index: NodeIndex, task: &Task, scope: &Scope) {
        let includers: Vec<&Path> = scope.files.iter().map(PathBuf::as_path).collect();
        let (role, dynamic) = (scope.places().role_path, task.action != Action::ImportTasks);
        for pattern in scope.names(task, task.arg(RAW_PARAMS)) {
            let files = match pattern.known() {
                Some(name) => {
                    search::task_file(self.db, &scope.search, name, role, &includers, dynamic).into_iter().collect()
                }
                None => scope.files(self.db, &pattern, "tasks"),
            };
            for file in files {
                // A pattern beside a playbook also matches playbooks.
                if load::tasks(self.db, &file).problems.is_empty() || load::playbook(self.db, &file).entries.is_empty()
                {
                    self.task_file(index, file, scope);
                }
            }
        }
    }

    fn include_role(&mut self, index: NodeIndex, task: &Task, scope: &Scope) {
        let Some(name) = task.arg("name").or(task.arg("role")) else { return };
        for location in scope.roles(self.db, name, &task.keywords) {
            let inner = scope.in_role(&location, &[]);
            for folder in ["tasks", "handlers", "defaults", "vars"] {
                let pattern = task.arg(&format!("{folder}_from")).and_then(|name| scope.pattern(name));
                let Some(pattern) = pattern.filter(|pattern| pattern.known().is_none()) else { continue };
                let files = pattern.with_any_ending().files(self.db, &[location.path.join(folder)]);
                match folder {
                    "defaults" => self.define_from_files(index, &files, DefinitionKind::RoleDefault, &inner),
                    "vars" => self.define_from_files(index, &files, DefinitionKind::RoleVar, &inner),
                    _ => files.into_iter().for_each(|file| self.task_file(index, file, &inner)),
                }
            }
            self.role(index, location, FromFiles::constant_in(task), scope);
        }
    }

    fn template(&mut self, parent: NodeIndex, name: &Pattern, scope: &Scope) {
        for path in scope.files(self.db, name, "templates") {
            let Ok(text) = fs::text(self.db, &path) else { continue };
            let file = fs::canonical(self.db, &path);
            // Few templates refer to others, and the rest need not be parsed yet.
            let may_refer =
                ["include", "import", "extends", "template'", "template\""].iter().any(|word| text.contains(word));
            let index = self.share(Some(parent), Key::Template(file), || Node::Template { file, text });
            if let Some(index) = index.filter(|_| may_refer) {
                self.pending.push_back((index, Work::Template(path), scope.clone()));
            }
        }
    }

    fn expand_template(&mut self, index: NodeIndex, path: PathBuf, scope: &Scope) {
        let names = Pattern::templates_in(&load::template(self.db, &path), scope.places());
        let scope = scope.in_file(path);
        names.iter().for_each(|name| self.template(index, name, &scope));
    }

    fn define_arguments(
        &mut self,
        index: NodeIndex,
        task: &Task,
        kind: DefinitionKind,
        options: &[&str],
        scope: &Scope,
    ) {
        for (key, value) in &task.args {
            if let Some((name, span)) =
                constant_name(key).filter(|(name, _)| *name != RAW_PARAMS && !options.contains(&name.as_str()))
            {
                self.define(index, name, span, kind, Some(value), scope);
            }
        }
    }

    fn define_from_files(&mut self, owner: NodeIndex, files: &[PathBuf], kind: DefinitionKind, scope: &Scope) {
        for file in files {
            self.define_all(owner, &load::vars(self.db, file, self.passwords).vars, kind, scope);
        }
    }

    fn define_all(&mut self, owner: NodeIndex, vars: &Arc<Vars>, kind: DefinitionKind, scope: &Scope) {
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
            .map(|(&name, var)| self.define(owner, name, var.span, kind, (!var.secret).then_some(&var.value), scope));
        let definitions = definitions.collect();
        self.vars.insert(key, definitions);
    }

    fn define(
        &mut self,
        owner: NodeIndex,
        name: Name,
        span: Span,
        kind: DefinitionKind,
        value: Option<&Lazy>,
        scope: &Scope,
    ) -> NodeIndex {
        let index =
            self.add(owner, Edge::MayDefine, Node::Definition { name, span, kind, value: value.cloned() }, scope);
        self.definitions.entry(name).or_default().push(index);
        index
    }

    /// Adds a node, with the templates that its lookups render.
    fn add(&mut self, parent: NodeIndex, edge: Edge, node: Node, scope: &Scope) -> NodeIndex {
        let mut templates = Vec::new();
        reads::each_snippet(&node, &mut |snippet, _| {
            if snippet.text.contains("template") {
                templates.extend(Pattern::templates_in(reads::parsed(snippet), scope.places()));
            }
        });
        let index = self.graph.add_node(node);
        self.graph.add_edge(parent, index, edge);
        templates.iter().for_each(|name| self.template(index, name, scope));
        index
    }

    /// Links `parent` to the node for `key`, and returns that node if it is new.
    fn share(&mut self, parent: Option<NodeIndex>, key: Key, node: impl FnOnce() -> Node) -> Option<NodeIndex> {
        let mut new = None;
        let index = *self.shared.entry(key).or_insert_with(|| *new.insert(self.graph.add_node(node())));
        if let Some(parent) = parent {
            self.graph.update_edge(parent, index, Edge::Includes);
        }
        new
    }
}

fn constant_name(value: &Lazy) -> Option<(Name, Span)> {
    Some((Name::from(value.as_const()?.as_str()?), value.span))
}

//! Gathers the definitions and mentions: from the starts' graphs and inventories, and then from the files that are left.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexSet;
use petgraph::{Direction, graph::NodeIndex, visit::EdgeRef};
use playproof_graph::{
    DependencyGraph, Name, Span, Unread,
    config::Config,
    db::Database,
    dependency::{DefinitionKind, Graph, Node, each_snippet, parsed},
    fs,
    inventory::{self, Inventory},
    lazy::{Lazy, Vars, is_template},
    load::{self, Loader},
    playbook::{Action, FromFiles, RoleLocation, Task},
    search::Search,
    yaml::kv::RAW_PARAMS,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Definition, How, ScopeId, Source, Usage, computed::words, jinja::Scanner, scopes::Key, text};
use crate::{
    invocation::Invocation,
    project,
    questions::check::{Origin, Repository, Start},
};

struct Builder<'a> {
    db: &'a Database,
    loader: Loader<'a>,
    usage: Usage,
    /// The position of each definition among those of its name.
    defined: FxHashMap<ScopeId, usize>,
    /// The files whose mentions are all known.
    parsed: FxHashSet<Name>,
    /// The files that are in a place for variables.
    variables: FxHashSet<Name>,
}

/// What holds for the definitions that are being added.
#[derive(Clone, Copy)]
struct Standing {
    is_checked: bool,
    is_exposed: bool,
    /// What a test lacks is taken to read only the test's own definitions.
    is_test: bool,
}

pub(super) fn build(db: &Database, repository: &Repository) -> Usage {
    let Some(first) = repository.starts.first() else { return Usage::default() };
    let loader = Loader { db, passwords: &first.invocation.vault_passwords };
    let own = repository.files.all.iter().map(|path| fs::canonical(db, path)).collect();
    let usage = Usage { own, ..Usage::default() };
    let variables = repository.files.variables.iter().map(|path| fs::canonical(db, path)).collect();
    let mut builder =
        Builder { db, loader, usage, variables, defined: FxHashMap::default(), parsed: FxHashSet::default() };
    let (mut inventories, mut lacks_any) = (indexmap::IndexMap::<_, (&Invocation, bool)>::new(), false);
    let (tests, others): (Vec<&Start>, _) = repository.starts.iter().partition(|start| start.origin == Origin::Test);
    for Start { invocation, origin } in others.into_iter().chain(tests) {
        let targets = || invocation.playbooks.iter().map(|target| fs::normalize(&invocation.cwd.join(target)));
        if *origin == Origin::Role && targets().all(|role| builder.has(&role)) {
            continue;
        }
        let graph = project::graph(db, invocation);
        let is_exposed = builder.lacks_tasks(graph.structure());
        let is_role = targets().any(|target| fs::kind(db, &target) == fs::Kind::Dir);
        let is_test = *origin == Origin::Test;
        builder.graph(graph, Standing { is_checked: true, is_exposed, is_test }, is_role);
        let folders = Vec::from_iter(targets().filter_map(|target| Some(target.parent()?.to_owned())));
        let key = (&invocation.cwd, &invocation.inventories, &invocation.extra_vars, is_test, folders);
        inventories.entry(key).or_insert((invocation, false)).1 |= is_exposed;
        lacks_any |= is_exposed && !is_test;
    }
    let others_lack = builder.loose_files(repository, &first.invocation) && repository.only_included;
    for ((.., is_test, folders), (invocation, is_exposed)) in &inventories {
        builder.inventory(
            invocation,
            folders,
            Standing { is_checked: true, is_exposed: *is_exposed || others_lack, is_test: *is_test },
        );
    }
    builder.remaining_files(
        repository,
        Standing { is_checked: !repository.only_included, is_exposed: lacks_any, is_test: false },
    );
    builder.usage
}

impl Builder<'_> {
    fn has(&self, path: &Path) -> bool {
        let name = fs::canonical(self.db, path);
        [Key::File(name), Key::Role(name)].into_iter().any(|key| self.usage.scopes.get(key).is_some())
    }

    /// Whether something that may read any variable is missing or locked: a role, a playbook, a file of tasks.
    fn lacks_tasks(&mut self, graph: &Graph) -> bool {
        let includes_nothing =
            |index: NodeIndex| graph.neighbors(index).all(|child| matches!(graph[child], Node::Definition { .. }));
        let is_locked = |unread| unread == Some(Unread::Locked);
        let mut lacks_any = false;
        for index in graph.node_indices() {
            let (lacks, role) = match &graph[index] {
                Node::RoleEntry { name, .. } => (includes_nothing(index), Some(name)),
                Node::Import { .. } => (includes_nothing(index), None),
                Node::Task { task, .. } if matches!(task.action, Action::IncludeRole | Action::ImportRole) => {
                    (includes_nothing(index), task.arg("name"))
                }
                Node::TaskFile { file } => (is_locked(self.loader.tasks(file.as_str().as_ref()).unread), None),
                Node::Template { file, .. } => {
                    (is_locked(self.loader.template(file.as_str().as_ref(), None).unread), None)
                }
                _ => (false, None),
            };
            if let Some(role) = role.filter(|_| lacks).and_then(Lazy::as_written) {
                self.usage.missing_roles.extend(role.split(|c: char| !c.is_alphanumeric()).map(Name::from));
            }
            lacks_any |= lacks;
        }
        lacks_any
    }

    /// `{{ os }}.yml` fits any YAML file beside a playbook, and most of those hold no variables.
    fn is_guess(&self, graph: &Graph, definition: NodeIndex) -> bool {
        let is_constant =
            |name: &Lazy| name.as_written().is_some_and(|text| !is_template(text.rsplit('/').next().unwrap_or(text)));
        let is_named_by = |owner: NodeIndex| match &graph[owner] {
            Node::Play(play) => play.vars_files.iter().flatten().all(is_constant),
            Node::Task { task, .. } => task.arg(RAW_PARAMS).or(task.arg("file")).is_none_or(is_constant),
            _ => true,
        };
        let is_in_owner = |owner: NodeIndex, span: Span| graph[owner].span().is_some_and(|it| it.contains(span));
        let mut owners = graph.neighbors_directed(definition, Direction::Incoming);
        match graph[definition] {
            Node::Definition { span, kind: DefinitionKind::VarsFile | DefinitionKind::IncludeVars, .. } => {
                !self.variables.contains(&span.file)
                    && !owners.any(|owner| is_named_by(owner) || is_in_owner(owner, span))
            }
            _ => false,
        }
    }

    /// With `is_partial`, the graph's roles have other callers, which may read what their tasks set.
    fn graph(&mut self, graph: Arc<DependencyGraph>, standing: Standing, is_partial: bool) {
        let (structure, mut ids) = (graph.structure(), Vec::new());
        for (index, node) in structure.node_indices().zip(structure.node_weights()) {
            let (scope, is_new) = self.usage.scopes.add(Key::of(node));
            ids.push(scope);
            if let &Node::Definition { name, span, kind, .. } = node
                && !self.is_guess(structure, index)
            {
                let is_output = is_partial && is_new && kind == DefinitionKind::SetFact;
                let standing = Standing { is_exposed: standing.is_exposed || is_output, ..standing };
                self.define(name, span, scope, Source::Playbook(kind), standing);
            }
            if is_new {
                self.node(node, scope);
            }
            if matches!(node, Node::Task { task, .. } if is_new && has_own_delimiters(task)) {
                for child in structure.neighbors(index) {
                    if let Node::Template { file, text } = &structure[child] {
                        self.scanner(scope).all_words(*file, text);
                    }
                }
            }
        }
        for edge in structure.edge_references() {
            self.usage.scopes.link(ids[edge.source().index()], ids[edge.target().index()]);
        }
        self.usage.graphs.push(graph);
    }

    fn node(&mut self, node: &Node, scope: ScopeId) {
        match node {
            Node::Playbook { file } if self.loader.playbook(file.as_str().as_ref()).problems.is_empty() => {
                self.parsed.insert(*file);
            }
            Node::TaskFile { file } if self.loader.tasks(file.as_str().as_ref()).problems.is_empty() => {
                self.parsed.insert(*file);
            }
            Node::Playbook { file } | Node::TaskFile { file } => self.unknown_file(*file),
            Node::Template { file, .. } => self.template(*file, scope),
            Node::Role { name, path } => self.role(*name, path, scope),
            // The task has the same values.
            Node::Definition {
                kind: DefinitionKind::SetFact | DefinitionKind::AddHost | DefinitionKind::LoopVar,
                ..
            } => {}
            Node::Definition { span, kind, value, .. } => {
                if matches!(kind, DefinitionKind::RoleDefault | DefinitionKind::RoleVar) {
                    self.parsed.insert(span.file);
                }
                self.snippets(node, scope);
                value.iter().for_each(|value| self.scanner(scope).constants(value));
            }
            Node::Task { task, .. } => {
                self.snippets(node, scope);
                self.task(task, scope);
            }
            _ => self.snippets(node, scope),
        }
    }

    fn snippets(&mut self, node: &Node, scope: ScopeId) {
        let mut scanner = self.scanner(scope);
        each_snippet(node, &mut |snippet, _| {
            let template = parsed(snippet);
            scanner.template(template);
            if !template.errors.is_empty() || snippet.text.contains("endraw") {
                words(&snippet.text).for_each(|(_, word)| scanner.mention(word.into(), snippet.span(), How::Possible));
            }
        });
    }

    fn task(&mut self, task: &Task, scope: ScopeId) {
        let values = task.args.iter().map(|(_, value)| value).chain(task.looping.iter().map(|it| &it.source));
        values.for_each(|value| self.scanner(scope).constants(value));
        let Some(looping) = &task.looping else { return };
        match looping.lookup.as_deref() {
            Some("vars") => self.usage.computed.is_open = true,
            Some("varnames") => {
                let pattern = looping.source.as_const().and_then(|it| it.as_str()).unwrap_or_default();
                self.usage.computed.add_search(pattern.to_owned(), looping.source.span);
            }
            _ => {}
        }
    }

    fn template(&mut self, file: Name, scope: ScopeId) {
        let path = Path::new(file.as_str());
        let (template, text) = (self.loader.template(path, None), fs::text(self.db, path).unwrap_or_default());
        self.parsed.insert(file);
        self.scanner(scope).template(&template);
        if template.unread == Some(Unread::Locked) {
            self.usage.locked.insert(Span::start_of(file));
        } else if !template.errors.is_empty() || text.contains("endraw") {
            self.scanner(scope).all_words(file, &text);
        }
    }

    fn role(&mut self, name: Name, path: &Path, scope: ScopeId) {
        self.usage.roles.insert(path.to_owned());
        let location = RoleLocation { name, path: path.to_owned(), collection: None };
        let role = load::role(self.db, &location, &FromFiles::default(), self.loader.passwords);
        for option in &role.options {
            self.scanner(scope).mention(option.name, option.span, How::InScope);
        }
        self.usage.locked.extend(role.defaults.iter().chain(&role.vars).flat_map(|vars| &vars.locked));
        // An installed role is not among the repository's files, and its plugins read variables too.
        if role.tasks.as_ref().is_some_and(|(file, _)| !self.usage.own.contains(&fs::canonical(self.db, file))) {
            let files = fs::walk(self.db, path, &|name, _| !name.starts_with('.'));
            let is_wanted = |file: &&PathBuf| file.extension().is_some_and(|it| it == "py" || it == "j2");
            files.iter().filter(is_wanted).for_each(|file| self.unknown_file(fs::canonical(self.db, file)));
        }
    }

    /// The playbooks, roles and tasks that no start includes. Returns whether they lack some.
    fn loose_files(&mut self, Repository { files, .. }: &Repository, Invocation { cwd, env, .. }: &Invocation) -> bool {
        let left = |paths: &[PathBuf]| Vec::from_iter(paths.iter().filter(|path| !self.has(path)).cloned());
        let (targets, tasks) = ([left(&files.playbooks), left(&files.roles)].concat(), left(&files.tasks));
        let search = Search::new(&Config::load(self.db, cwd, env), cwd, cwd);
        let graph = Arc::new(DependencyGraph::with_task_files(self.loader, &search, &targets, &tasks));
        let lacks_tasks = self.lacks_tasks(graph.structure());
        self.graph(graph, Standing { is_checked: false, is_exposed: false, is_test: false }, false);
        for file in tasks.iter().chain(&files.templates) {
            let name = fs::canonical(self.db, file);
            let (scope, is_new) = self.usage.scopes.add(Key::File(name));
            if is_new {
                self.template(name, scope);
            }
            let mut roles = file.ancestors().map(|folder| Key::Role(Name::from(&folder.to_string_lossy())));
            let role = roles.find_map(|role| self.usage.scopes.get(role));
            if let Some(role) = role.filter(|_| self.usage.scopes.parents(scope).is_empty()) {
                self.usage.scopes.link(role, scope);
            }
        }
        lacks_tasks
    }

    fn inventory(&mut self, invocation: &Invocation, playbook_folders: &[PathBuf], standing: Standing) {
        let Invocation { cwd, env, inventories, ansible, vault_passwords: passwords, .. } = invocation;
        let (db, config) = (self.db, Config::load(self.db, cwd, env));
        let inventory = Inventory::load(db, cwd, inventories, &config, *ansible, passwords);
        let folders: IndexSet<&PathBuf> = inventory.dirs.iter().chain(playbook_folders).collect();
        let groups = inventory.groups.iter().map(|(name, group)| ("group_vars", name, &group.vars));
        let hosts = inventory.hosts.iter().map(|(name, host)| ("host_vars", name, &host.vars));
        for (kind, name, vars) in groups.chain(hosts) {
            self.vars(vars, Source::Inventory, standing);
            for folder in &folders {
                for file in inventory::vars_in(Loader { db, passwords }, &config, &folder.join(kind), name) {
                    self.vars(&file.vars, Source::Inventory, standing);
                }
            }
        }
        for source in &inventory.constructed {
            let (scope, _) = self.usage.scopes.add(Key::Item(source.span));
            let keyed = source.keyed_groups.iter().flat_map(|it| it.parent_group.iter().chain([&it.key]));
            let composed = source.compose.iter().map(|(.., snippet)| snippet);
            for snippet in composed.chain(source.groups.iter().map(|(_, snippet)| snippet)).chain(keyed) {
                self.scanner(scope).template(parsed(snippet));
            }
        }
        for argument in &invocation.extra_vars {
            let given = load::extra_vars(db, cwd, argument, passwords);
            self.vars(&given.vars, Source::File, Standing { is_checked: false, ..standing });
        }
    }

    fn remaining_files(&mut self, Repository { files, .. }: &Repository, standing: Standing) {
        for path in &files.variables {
            let file = load::vars(self.db, path, self.loader.passwords);
            if file.problems.is_empty() && self.parsed.insert(fs::canonical(self.db, path)) {
                let is_inventory = path.iter().any(|folder| folder == "group_vars" || folder == "host_vars");
                let source = if is_inventory { Source::Inventory } else { Source::File };
                self.vars(&file.vars, source, Standing { is_checked: is_inventory && standing.is_checked, ..standing });
            }
        }
        for path in files.all.iter().filter(|path| text::may_read_variables(path)) {
            self.unknown_file(fs::canonical(self.db, path));
        }
    }

    fn unknown_file(&mut self, file: Name) {
        if self.parsed.insert(file)
            && let Ok(text) = fs::text(self.db, file.as_str().as_ref())
        {
            if playproof_graph::vault::is_vault(&text) {
                if self.loader.template(file.as_str().as_ref(), None).unread == Some(Unread::Locked) {
                    self.usage.locked.insert(Span::start_of(file));
                }
                return;
            }
            let (scope, _) = self.usage.scopes.add(Key::Item(Span::start_of(file)));
            self.scanner(scope).unknown_file(file, &text);
        }
    }

    fn vars(&mut self, vars: &Vars, source: Source, standing: Standing) {
        self.usage.locked.extend(&vars.locked);
        for (&name, var) in &vars.entries {
            let (scope, is_new) = self.usage.scopes.add(Key::Definition(name, var.span));
            self.define(name, var.span, scope, source, standing);
            if is_new {
                self.parsed.insert(var.span.file);
                self.value(name, var.span, &var.value, scope);
            }
        }
    }

    fn value(&mut self, name: Name, span: Span, value: &Lazy, scope: ScopeId) {
        self.node(&Node::Definition { name, span, kind: DefinitionKind::TaskVar, value: Some(value.clone()) }, scope);
    }

    fn define(&mut self, name: Name, span: Span, scope: ScopeId, source: Source, standing: Standing) {
        let all = self.usage.definitions.entry(name).or_default();
        let position = *self.defined.entry(scope).or_insert_with(|| {
            all.push(Definition { span, source, scope, is_checked: false, is_exposed: standing.is_exposed });
            all.len() - 1
        });
        all[position].is_checked |= standing.is_checked;
        all[position].is_exposed |= standing.is_exposed && !standing.is_test;
    }

    fn scanner(&mut self, scope: ScopeId) -> Scanner<'_> {
        Scanner { usage: &mut self.usage, scope }
    }
}

/// The template is then parsed in another way than it is here.
fn has_own_delimiters(task: &Task) -> bool {
    ["variable_start_string", "block_start_string"].iter().any(|option| task.arg(option).is_some())
}

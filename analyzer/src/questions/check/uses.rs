//! How the playbooks of one start use each variable: what defines it, whether it guards code, and which values the
//! guards tell apart. It is read off the dependency graph, so it holds for every run of them.

use indexmap::{IndexMap, IndexSet};
use playproof_graph::{
    Data, DependencyGraph, Name, NameMap, Version,
    dependency::{DefinitionKind, Edge, Node, each_snippet, parsed},
    jinja::{
        ast::{CompareOp, Expr, ExprKind, Stmt, Template},
        walk,
    },
    lazy::{Lazy, LazyKind},
    load::Loader,
    playbook::{Action, Conditional, Task},
    yaml::kv::RAW_PARAMS,
};
use rustc_hash::FxHashSet;

use crate::ansible::tables::{self, facts};

/// How many definitions are followed to spell a name.
const MOST_ALIASES: usize = 4;

#[derive(Default)]
pub(super) struct Uses {
    pub names: NameMap<Use>,
    /// The `hosts` of each play.
    pub patterns: Vec<Lazy>,
    /// The groups that expressions look up: the name, or a variable that holds it.
    pub groups: IndexSet<GroupName>,
    /// The names of the groups that `add_host` and `group_by` fill, each with the action that does.
    pub filled_groups: Vec<(Action, Lazy)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum GroupName {
    Literal(Name),
    ValueOf(Name),
}

#[derive(Default)]
pub(super) struct Use {
    /// The value is absent if it is secret, or only known at run time.
    pub definitions: Vec<(DefinitionKind, Option<Lazy>)>,
    pub is_read: bool,
    /// The files in which a condition, a loop or the name of an include reads it.
    pub guards_in: FxHashSet<Name>,
    /// There is such a file for it, or for a variable that is computed from it.
    pub guards: bool,
    /// It is read as a boolean.
    pub is_flag: bool,
    /// It is looped over, or a part of it is read.
    pub has_parts: bool,
    /// It is the `hosts` of a play.
    pub is_pattern: bool,
    /// The values that conditions compare it with.
    pub literals: IndexSet<Data>,
    /// For each file name that it is a part of, the values that spell an existing file.
    pub file_names: Vec<Vec<FileChoice>>,
    computed_from: IndexSet<Name>,
}

pub(super) struct FileChoice {
    pub value: String,
    /// Nothing else includes the file.
    pub is_only_way: bool,
}

impl Use {
    /// Whether it is only ever defined as the empty text, for the user to replace.
    pub fn is_blank(&self) -> bool {
        let is_blank =
            |value: &Option<Lazy>| value.as_ref().and_then(Lazy::as_const).and_then(Data::as_str) == Some("");
        !self.definitions.is_empty() && self.definitions.iter().all(|(_, value)| is_blank(value))
    }

    /// Its default is a text that conditions only tell from any other, such as `changeme`.
    pub fn has_placeholder(&self) -> bool {
        let defaults = self.definitions.iter().filter(|(kind, _)| *kind != DefinitionKind::SetFact);
        let mut texts = defaults.filter_map(|(_, value)| value.as_ref()?.as_const()).filter(|it| it.as_str().is_some());
        self.literals.len() == 1 && texts.any(|text| text.truthy() && self.literals.contains(text))
    }
}

impl Uses {
    pub fn of(loader: Loader, graph: &DependencyGraph) -> Uses {
        let (mut uses, structure) = (Uses::default(), graph.structure());
        let loaders = structure.node_indices().filter(|&index| loads_settings(&structure[index]));
        let loaded = loaders.flat_map(|index| structure.neighbors(index)).filter_map(|index| match structure[index] {
            Node::Definition { kind: DefinitionKind::IncludeVars, span, .. } => Some(span.file),
            _ => None,
        });
        let settings = FxHashSet::from_iter(loaded);
        for index in structure.node_indices() {
            let node = &structure[index];
            each_snippet(node, &mut |snippet, edge| uses.scan(parsed(snippet), edge == Edge::IsGuardedBy));
            match node {
                Node::Template { file, .. } => uses.scan(&loader.template(file.as_str().as_ref(), None), false),
                Node::Definition { name, kind, value, span } => {
                    let is_setting = *kind == DefinitionKind::IncludeVars && settings.contains(&span.file);
                    uses.define(*name, if is_setting { DefinitionKind::VarsFile } else { *kind }, value.as_ref());
                }
                Node::Play(play) => {
                    names_in(&play.hosts).into_iter().for_each(|name| uses.entry(name).is_pattern = true);
                    uses.guard(&play.hosts);
                    uses.patterns.push(play.hosts.clone());
                }
                Node::Task { task, .. } => uses.task(task),
                _ => {}
            }
            for name in chosen_files(node) {
                uses.guard(name);
                let files = structure.neighbors(index).filter_map(|child| {
                    let includers = structure.neighbors_directed(child, petgraph::Direction::Incoming).count();
                    let path = match &structure[child] {
                        Node::Role { path, .. } => path.to_str()?,
                        Node::Definition { kind: DefinitionKind::TaskVar | DefinitionKind::LoopVar, .. } => {
                            return None;
                        }
                        other => other.span()?.file.as_str(),
                    };
                    (node.span()?.file != path).then_some((path, includers == 1))
                });
                uses.file_name(name, &files.collect());
            }
        }
        uses
    }

    pub fn define(&mut self, name: Name, kind: DefinitionKind, value: Option<&Lazy>) {
        let entry = self.entry(name);
        entry.computed_from.extend(value.into_iter().flat_map(names_in));
        entry.definitions.push((kind, value.cloned()));
    }

    /// Passes what guards ask of a variable on to those that it is computed from.
    pub fn close(&mut self) {
        self.names.values_mut().for_each(|it| it.guards = !it.guards_in.is_empty());
        let mut pending: Vec<Name> = self.names.iter().filter(|(_, it)| it.guards).map(|(name, _)| *name).collect();
        while let Some(name) = pending.pop() {
            let Use { computed_from, literals, definitions, .. } = &self.names[&name];
            // What an item is compared with is no value for its list.
            let whole = definitions.iter().filter(|(kind, _)| *kind != DefinitionKind::LoopVar);
            let aliased: Vec<Name> = whole.filter_map(|(_, value)| alias(value.as_ref()?)).collect();
            let literals = literals.clone();
            for source in computed_from.clone() {
                let entry = self.entry(source);
                let before = (entry.guards, entry.literals.len());
                entry.guards = true;
                if aliased.contains(&source) {
                    entry.literals.extend(literals.iter().cloned());
                }
                if before != (true, entry.literals.len()) {
                    pending.push(source);
                }
            }
        }
    }

    /// The text that a value has when every variable has its first definition.
    pub fn spell(&self, value: &Lazy) -> Option<String> {
        self.spell_value(value, MOST_ALIASES)
    }

    pub fn spell_group(&self, group: &GroupName) -> Option<String> {
        match *group {
            GroupName::Literal(name) => Some(name.to_string()),
            GroupName::ValueOf(variable) => self.spell_name(variable, MOST_ALIASES),
        }
    }

    /// Whether a value may spell `text`, as far as its literal start and end tell. One that has neither spells nothing.
    pub fn may_spell(value: &Lazy, text: &str) -> bool {
        let LazyKind::Template(snippet) = &value.kind else { return false };
        let body = &snippet.template().body;
        let (start, end) = (literal_text(body.first()), literal_text(body.last()));
        start.len() + end.len() > 0 && text.starts_with(&start) && text.ends_with(&end)
    }

    fn spell_name(&self, name: Name, depth: usize) -> Option<String> {
        let value = self.names.get(&name)?.definitions.iter().find_map(|(_, value)| value.as_ref())?;
        self.spell_value(value, depth.checked_sub(1)?)
    }

    fn spell_value(&self, value: &Lazy, depth: usize) -> Option<String> {
        let part = |stmt: &Stmt| match stmt {
            Stmt::Text(text) => Some(text.to_string()),
            Stmt::Output(expr) => self.spell_expr(expr, depth),
            _ => None,
        };
        match &value.kind {
            LazyKind::Const(Data::List(items)) => {
                Some(items.iter().filter_map(Data::as_str).collect::<Vec<_>>().join(","))
            }
            LazyKind::Const(data) => data.as_str().map(String::from),
            LazyKind::Template(snippet) => snippet.template().body.iter().map(part).collect(),
            LazyKind::List(items) => {
                Some(items.iter().filter_map(|item| self.spell_value(item, depth)).collect::<Vec<_>>().join(","))
            }
            _ => None,
        }
    }

    fn spell_expr(&self, expr: &Expr, depth: usize) -> Option<String> {
        match &expr.kind {
            ExprKind::Const(data) => data.as_str().map(String::from),
            ExprKind::Name(name) => self.spell_name(*name, depth),
            ExprKind::Filter(input, applied) if is_default(&applied.name) => {
                self.spell_expr(input, depth).or_else(|| self.spell_expr(applied.args.positional.first()?, depth))
            }
            _ => None,
        }
    }

    fn entry(&mut self, name: Name) -> &mut Use {
        self.names.entry(name).or_default()
    }

    fn guard(&mut self, value: &Lazy) {
        names_in(value).into_iter().for_each(|name| _ = self.entry(name).guards_in.insert(value.span.file));
    }

    fn task(&mut self, task: &Task) {
        let options: &[&str] = match task.action {
            Action::AddHost => &["groups", "groupname", "group"],
            Action::GroupBy => &["key"],
            _ => &[],
        };
        for names in options.iter().filter_map(|option| task.arg(option)) {
            // `key: "{{ item }}"` fills the groups that the loop lists.
            match task.looping.as_ref().map(|looping| &looping.source.kind) {
                Some(LazyKind::List(items)) if alias(names).is_some() => {
                    self.filled_groups.extend(items.iter().map(|item| (task.action, item.clone())))
                }
                _ => self.filled_groups.push((task.action, names.clone())),
            }
        }
        if let Some(looping) = &task.looping {
            self.guard(&looping.source);
            alias(&looping.source).into_iter().for_each(|name| self.entry(name).has_parts = true);
        }
        for assertion in task.expressions.iter().filter(|_| task.action == Action::Assert) {
            if let Conditional::Text(snippet) = assertion {
                self.scan(parsed(snippet), true);
            }
        }
    }

    fn scan(&mut self, template: &Template, is_guard: bool) {
        let free = walk::reads(template);
        for (name, span) in &free {
            let entry = self.entry(*name);
            entry.is_read = true;
            entry.guards_in.extend(is_guard.then_some(span.file));
        }
        let (mut tests, mut sources) = (Vec::new(), Vec::new());
        branch_tests(&template.body, &mut tests, &mut sources);
        sources.iter().filter_map(|source| subject(source)).for_each(|name| self.entry(name).has_parts = true);
        walk::each_expr(&template.body, &mut |expr| {
            if let ExprKind::If { test, .. } = &expr.kind {
                tests.push(test);
            }
            self.expression(expr);
        });
        for test in tests.into_iter().chain(sources) {
            test.each(&mut |expr| {
                if let ExprKind::Name(name) = expr.kind {
                    self.entry(name).guards_in.insert(expr.span.file);
                }
            });
        }
    }

    fn expression(&mut self, expr: &Expr) {
        if let ExprKind::Attr(whole, _) | ExprKind::Item(whole, _) = &expr.kind
            && let Some(name) = subject(whole)
        {
            self.entry(name).has_parts = true;
        }
        match &expr.kind {
            ExprKind::Compare(left, rest) => {
                let (op, right) = &rest[0];
                if matches!(right.kind, ExprKind::Name(name) if name == "group_names") {
                    self.group(left);
                }
                self.compare(left, *op, right);
                if !matches!(op, CompareOp::In | CompareOp::NotIn) {
                    self.compare(right, *op, left);
                }
            }
            ExprKind::Filter(input, applied) => {
                let fallback = applied.args.positional.first().filter(|_| is_default(&applied.name));
                let is_flag = matches!(applied.name.as_str(), "bool" | "ternary")
                    || fallback.is_some_and(|it| matches!(it.kind, ExprKind::Const(Data::Bool(_))));
                if let Some(name) = subject(input).filter(|_| is_flag) {
                    self.entry(name).is_flag = true;
                }
            }
            ExprKind::Test(input, applied)
                if matches!(applied.name.as_str(), "true" | "false" | "truthy" | "falsy") =>
            {
                subject(input).into_iter().for_each(|name| self.entry(name).is_flag = true);
            }
            ExprKind::Attr(base, key) if is_groups(base) && !["get", "keys", "items", "values"].contains(&&**key) => {
                self.groups.insert(GroupName::Literal(*key));
            }
            ExprKind::Item(base, key) if is_groups(base) => self.group(key),
            ExprKind::Call(callee, args) => {
                if matches!(&callee.kind, ExprKind::Attr(base, method) if is_groups(base) && *method == "get") {
                    args.positional.iter().take(1).for_each(|key| self.group(key));
                }
            }
            _ => {}
        }
    }

    fn group(&mut self, key: &Expr) {
        self.groups.extend(match &key.kind {
            ExprKind::Const(Data::Str(text)) => Some(GroupName::Literal(Name::from(text))),
            _ => subject(key).map(GroupName::ValueOf),
        });
    }

    fn compare(&mut self, variable: &Expr, op: CompareOp, other: &Expr) {
        let Some(name) = subject(variable) else { return };
        let constant = |expr: &Expr| if let ExprKind::Const(data) = &expr.kind { Some(data.clone()) } else { None };
        let values: Vec<Data> = match (op, &other.kind) {
            (CompareOp::Eq | CompareOp::Ne, ExprKind::Const(data)) => vec![data.clone()],
            (CompareOp::In | CompareOp::NotIn, ExprKind::List(items) | ExprKind::Tuple(items)) => {
                items.iter().filter_map(constant).collect()
            }
            (CompareOp::In | CompareOp::NotIn, ExprKind::Const(Data::List(items) | Data::Tuple(items))) => {
                items.to_vec()
            }
            (_, ExprKind::Const(Data::Int(bound))) => {
                (bound.saturating_sub(1).max(0)..=bound.saturating_add(1)).map(Data::Int).collect()
            }
            _ => Vec::new(),
        };
        let is_scalar = |value: &Data| matches!(value, Data::Bool(_) | Data::Int(_) | Data::Str(_));
        self.entry(name).literals.extend(values.into_iter().filter(is_scalar));
    }

    /// `name` has led to `files`. If it has one variable, as `setup-{{ engine }}.yml`, they tell its values.
    fn file_name(&mut self, name: &Lazy, files: &IndexMap<&str, bool>) {
        let LazyKind::Template(snippet) = &name.kind else { return };
        let body = &snippet.template().body;
        let mut outputs = body.iter().enumerate().filter(|(_, stmt)| !matches!(stmt, Stmt::Text(_)));
        let (Some((at, Stmt::Output(expr))), None) = (outputs.next_back(), outputs.find(|(_, it)| !is_folder(it)))
        else {
            return;
        };
        let Some(variable) = subject(expr) else { return };
        let (before, after) = (literal_text(at.checked_sub(1).map(|at| &body[at])), literal_text(body.get(at + 1)));
        let (prefix, suffix) = (before.rsplit('/').next().unwrap_or(""), after.split('/').next().unwrap_or(""));
        let choices = files.iter().filter_map(|(path, &is_only_way)| {
            let part = path.rsplit('/').nth(after.matches('/').count())?;
            Some(FileChoice { value: part.strip_prefix(prefix)?.strip_suffix(suffix)?.to_owned(), is_only_way })
        });
        self.entry(variable).file_names.push(choices.collect());
    }
}

/// The names of the files or roles that a node includes, where they are templates.
pub(super) fn chosen_files(node: &Node) -> Vec<&Lazy> {
    let names = match node {
        Node::Import { file: name, .. } | Node::RoleEntry { name, .. } => vec![name],
        Node::Task { task, .. } => {
            let options: &[&str] = match task.action {
                Action::IncludeTasks | Action::ImportTasks | Action::Include | Action::IncludeVars => {
                    &[RAW_PARAMS, "file"]
                }
                Action::IncludeRole | Action::ImportRole => &["name", "tasks_from"],
                Action::Template => &["src"],
                _ => &[],
            };
            options.iter().filter_map(|option| task.arg(option)).collect()
        }
        _ => Vec::new(),
    };
    names.into_iter().filter(|name| name.as_const().is_none()).collect()
}

/// Whether it is an `include_vars` that does the job of `vars_files`: a play always loads that one file.
fn loads_settings(node: &Node) -> bool {
    matches!(node, Node::Task { task, role: None } if task.action == Action::IncludeVars && task.keywords.when.is_empty())
        && chosen_files(node).is_empty()
}

/// The variable whose value an expression has, but for a default or a change of type or case.
pub(super) fn subject(expr: &Expr) -> Option<Name> {
    match &expr.kind {
        ExprKind::Name(name) => Some(*name),
        ExprKind::Filter(input, applied)
            if is_default(&applied.name) || ["lower", "string", "int", "trim"].contains(&&*applied.name) =>
        {
            subject(input)
        }
        _ => None,
    }
}

/// The variable for which a definition is only another name.
fn alias(value: &Lazy) -> Option<Name> {
    let LazyKind::Template(snippet) = &value.kind else { return None };
    if let [Stmt::Output(expr)] = &snippet.template().body[..] { subject(expr) } else { None }
}

/// Whether Ansible or AWX may define the name. Projects have names of their own that start with `ansible_`.
pub(in crate::questions) fn is_ansibles_own(name: &str) -> bool {
    let is_fact =
        name.strip_prefix("ansible_").is_some_and(|short| facts::fact(short, Version::NEWEST_ANSIBLE).is_some());
    is_fact || facts::is_connection_variable(name) || crate::vars::is_from_ansible(name) || tables::is_from_awx(name)
}

pub(super) fn is_default(filter: &str) -> bool {
    matches!(filter, "default" | "d")
}

fn literal_text(stmt: Option<&Stmt>) -> String {
    if let Some(Stmt::Text(text)) = stmt { text.to_string() } else { String::new() }
}

fn is_groups(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Name(name) if name == "groups")
}

fn is_folder(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Output(Expr { kind: ExprKind::Name(name), .. }) if *name == "role_path" || *name == "playbook_dir")
}

fn names_in(value: &Lazy) -> Vec<Name> {
    match &value.kind {
        LazyKind::Template(snippet) => walk::reads(snippet.template()).into_iter().map(|(name, _)| name).collect(),
        LazyKind::List(items) => items.iter().flat_map(names_in).collect(),
        LazyKind::Map(entries) => entries.iter().flat_map(|(_, value)| names_in(value)).collect(),
        LazyKind::Const(_) | LazyKind::Vault(_) => Vec::new(),
    }
}

/// The tests of `if` and the sources of `for`.
fn branch_tests<'a>(body: &'a [Stmt], tests: &mut Vec<&'a Expr>, sources: &mut Vec<&'a Expr>) {
    for stmt in body {
        match stmt {
            Stmt::If { branches, .. } => tests.extend(branches.iter().map(|(test, _)| test)),
            Stmt::For(repeat) => {
                sources.push(&repeat.source);
                tests.extend(&repeat.filter);
            }
            _ => {}
        }
        stmt.bodies().for_each(|body| branch_tests(body, tests, sources));
    }
}

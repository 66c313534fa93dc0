//! Every read and every name that is written in a repository, whether or not anything includes its file.

use std::{path::Path, sync::Arc};

use playproof_graph::{
    Data, Name, NameMap, Problem, Span,
    db::Database,
    dependency::{DefinitionKind, Node, each_snippet, parsed},
    fs,
    jinja::{
        ast::{Expr, ExprKind, Stmt, SyntaxError, Target, Template},
        parse_template, walk,
    },
    lazy::{Lazy, Vars},
    load::{self, Loader},
    playbook::{Action, Entry, FromFiles, Keywords, RoleEntry, RoleLocation, Step, Task},
    span::Offsets,
    vault::{self, VaultError},
};
use rustc_hash::FxHashSet;

use super::{
    Repository,
    explore::Explored,
    uses::{is_ansibles_own, is_default},
};
use crate::{domain, questions::in_parallel};

#[derive(Default)]
pub(super) struct Written {
    pub files: Vec<File>,
    /// The right spellings: the names that anything defines, in order, and then the inputs that the project tells of.
    spellings: domain::Spellings,
    is_defined: FxHashSet<Name>,
    /// Those among them that only `set_fact` defines.
    only_set: FxHashSet<Name>,
    /// The names that some read allows to be undefined.
    tested: FxHashSet<Name>,
    /// The names and keys that a manual, a script, a sample or a comment mentions.
    mentioned: FxHashSet<Name>,
}

#[derive(Default)]
pub(super) struct File {
    pub path: Name,
    pub is_template: bool,
    /// It is a vault that no password opens.
    pub is_locked: bool,
    pub reads: Vec<WrittenRead>,
    /// Why Ansible would refuse the file.
    pub problems: Vec<Problem>,
    /// Why Jinja2 would refuse a template in it.
    pub syntax_errors: Vec<(SyntaxError, Option<Arc<Task>>)>,
    /// Each filter or test, with whether it is a test.
    pub plugins: Vec<(Name, bool, Span, Option<Arc<Task>>)>,
    /// By anything but `set_fact`.
    defined: Vec<Name>,
    set: Vec<Name>,
    tested: Vec<Name>,
    keys: Vec<Name>,
}

pub(super) struct WrittenRead {
    pub name: Name,
    pub span: Span,
    /// The template itself does not assign the name.
    pub is_free: bool,
    pub in_definition: bool,
    pub task: Option<Arc<Task>>,
}

#[derive(Clone, Copy)]
enum Kind {
    Playbook,
    Role,
    Tasks,
    Template,
    Variables,
}

impl Written {
    pub fn of(db: &Database, Repository { files, starts, .. }: &Repository, explored: &Explored) -> Written {
        let passwords = starts.first().map_or(&[][..], |start| &start.invocation.vault_passwords);
        let loader = Loader { db, passwords };
        let kinds = [
            (Kind::Playbook, &files.playbooks),
            (Kind::Role, &files.roles),
            (Kind::Tasks, &files.tasks),
            (Kind::Template, &files.templates),
            (Kind::Variables, &files.variables),
        ];
        let mut seen = FxHashSet::default();
        let all =
            kinds.into_iter().flat_map(|(kind, paths)| paths.iter().map(move |path| (kind, fs::canonical(db, path))));
        let nodes = explored.surveyed().flat_map(|start| start.graph.structure().node_weights());
        let included = nodes.filter_map(|node| match node {
            Node::TaskFile { file } if loader.tasks(file.as_str().as_ref()).problems.is_empty() => {
                Some((Kind::Tasks, *file))
            }
            Node::Template { file, .. } => Some((Kind::Template, *file)),
            Node::Definition { kind: DefinitionKind::VarsFile, span, .. } => Some((Kind::Variables, span.file)),
            _ => None,
        });
        // A playbook may name a file of any name and place.
        let others: FxHashSet<Name> = files.others.iter().map(|path| fs::canonical(db, path)).collect();
        let all = all.chain(included.filter(|(_, file)| others.contains(file)));
        let all: Vec<(Kind, Name)> = all.filter(|(_, path)| seen.insert(*path)).collect();
        let read = in_parallel(db, &all, |db, &(kind, path)| File::read(db, kind, path, passwords));
        let not_by_set_fact: FxHashSet<Name> = read.iter().flat_map(|file| &file.defined).copied().collect();
        let set: FxHashSet<Name> = read.iter().flat_map(|file| &file.set).copied().collect();
        let (only_set, is_defined) = (&set - &not_by_set_fact, &set | &not_by_set_fact);
        let free = read.iter().flat_map(|file| &file.reads).filter(|read| read.is_free);
        let keys = read.iter().flat_map(|file| &file.keys).map(Name::as_str);
        let asked: FxHashSet<&str> = free.clone().map(|read| read.name.as_str()).chain(keys).collect();
        let texts = (others.difference(&seen).map(|path| (Path::new(path.as_str()), false)))
            .chain(read.iter().map(|file| (Path::new(file.path.as_str()), true)));
        let mentioned = in_parallel(db, &texts.collect::<Vec<_>>(), |db, &(path, only_comments)| {
            let text = fs::text(db, path).unwrap_or_default();
            let lines = text.lines().filter(|line| !only_comments || line.trim_start().starts_with('#'));
            let words = lines.flat_map(|line| told_of(line, only_comments));
            words.filter(|word| asked.contains(word)).map(Name::from).collect::<FxHashSet<_>>()
        });
        let mentioned: FxHashSet<Name> = mentioned.into_iter().flatten().collect();
        // A single word may be in a manual as plain English.
        let inputs = free.map(|read| read.name).filter(|name| name.contains('_') && mentioned.contains(name));
        let mut spellings = Vec::from_iter(FxHashSet::from_iter(inputs.chain(is_defined.iter().copied())));
        spellings.sort_unstable_by_key(|name| (!is_defined.contains(name), *name));
        Written {
            tested: read.iter().flat_map(|file| &file.tested).copied().collect(),
            mentioned,
            files: read,
            spellings: spellings.into_iter().collect(),
            is_defined,
            only_set,
        }
    }

    pub fn is_mentioned(&self, name: Name) -> bool {
        self.mentioned.contains(&name)
    }

    pub fn is_only_set_by_tasks(&self, name: Name) -> bool {
        self.only_set.contains(&name)
    }

    /// The defined or documented name of which `name` is a misspelling, if nothing in the repository shows that it is meant.
    pub fn misspelling_of(&self, name: Name) -> Option<Name> {
        let is_meant = [&self.is_defined, &self.tested, &self.mentioned].iter().any(|names| names.contains(&name));
        if is_meant || is_ansibles_own(&name) {
            return None;
        }
        self.spellings.near(name).find(|known| domain::is_slip(&name, known)).map(Name::from)
    }
}

/// The words of a line. In a comment of Ansible's own files, only those before any template.
fn told_of(line: &str, is_comment: bool) -> impl Iterator<Item = &str> {
    let told = if is_comment { line.split("{{").next().unwrap_or(line) } else { line };
    told.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

impl File {
    fn read(db: &Database, kind: Kind, path: Name, passwords: &[Vec<u8>]) -> File {
        let (mut file, at) = (File { path, ..File::default() }, Path::new(path.as_str()));
        let loader = Loader { db, passwords };
        file.is_locked = !matches!(kind, Kind::Role)
            && fs::text(db, at)
                .is_ok_and(|it| vault::is_vault(&it) && vault::open(&it, passwords) == Err(VaultError::Locked));
        match kind {
            _ if file.is_locked => {}
            Kind::Playbook => file.playbook(loader, at),
            Kind::Role => {
                let location = RoleLocation { name: path, path: at.to_owned(), collection: None };
                let role = load::role(db, &location, &FromFiles::default(), passwords);
                file.role_entries(&role.dependencies);
                file.defined.extend(role.options.iter().map(|option| option.name));
            }
            Kind::Tasks => {
                let tasks = loader.tasks(at);
                file.problems.clone_from(&tasks.problems);
                file.steps(&tasks.steps);
            }
            Kind::Template => {
                file.is_template = true;
                file.template(&loader.template(at, None), false, None);
            }
            Kind::Variables => {
                let loaded = load::vars(db, at, passwords);
                file.problems.clone_from(&loaded.problems);
                file.vars(&loaded.vars, None);
            }
        }
        // A YAML alias repeats the reads of its anchor.
        file.reads.sort_by_key(|read| (read.span.file, read.span.start));
        file.reads.dedup_by_key(|read| (read.span.file, read.span.start));
        file
    }

    fn playbook(&mut self, loader: Loader, path: &Path) {
        let playbook = loader.playbook(path);
        self.problems.clone_from(&playbook.problems);
        for entry in &playbook.entries {
            match entry {
                Entry::Import { span, file, keywords } => {
                    let import = Node::Import { span: *span, file: file.clone(), keywords: keywords.clone() };
                    self.node(&import, keywords, None);
                }
                Entry::Play(play) => {
                    self.node(&Node::Play(play.clone()), &play.keywords, None);
                    self.defined.extend(play.vars_prompt.iter().map(|(name, _)| name));
                    self.role_entries(&play.roles);
                    for steps in [&play.pre_tasks, &play.tasks, &play.post_tasks, &play.handlers] {
                        self.steps(steps);
                    }
                }
            }
        }
    }

    fn role_entries(&mut self, entries: &[RoleEntry]) {
        for RoleEntry { span, name, keywords, params, .. } in entries {
            self.node(&Node::RoleEntry { span: *span, name: name.clone(), keywords: keywords.clone() }, keywords, None);
            self.vars(params, None);
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Block(block) => {
                    self.node(&Node::Block { block: block.clone(), role: None }, &block.keywords, None);
                    [&block.block, &block.rescue, &block.always].into_iter().for_each(|steps| self.steps(steps));
                }
                Step::Task(task) => self.task(task),
            }
        }
    }

    fn task(&mut self, task: &Arc<Task>) {
        self.node(&Node::Task { task: task.clone(), role: None }, &task.keywords, Some(task));
        task.apply.iter().for_each(|apply| self.vars(&apply.vars, Some(task)));
        self.defined.extend(task.register.iter().map(|it| it.0).chain(task.projections.iter().map(|it| it.0)));
        let mut named: Vec<&Lazy> =
            task.looping.iter().flat_map(|it| it.loop_var.iter().chain(&it.index_var)).collect();
        match task.action {
            Action::SetFact => {
                self.set.extend(task.args.iter().filter_map(|(key, _)| key.as_written()).map(Name::from))
            }
            Action::AddHost => named.extend(task.args.iter().map(|(key, _)| key)),
            Action::IncludeVars => named.extend(task.arg("name")),
            _ => {}
        }
        self.defined.extend(named.into_iter().filter_map(Lazy::as_written).map(Name::from));
    }

    /// A name is left out: Ansible shows it as written if it does not template.
    fn node(&mut self, node: &Node, keywords: &Keywords, task: Option<&Arc<Task>>) {
        each_snippet(node, &mut |snippet, _| {
            if keywords.name.as_ref().is_none_or(|name| name.span != snippet.span()) {
                self.template(parsed(snippet), false, task);
            }
        });
        self.vars(&keywords.vars, task);
    }

    fn vars(&mut self, Vars { entries, .. }: &Vars, task: Option<&Arc<Task>>) {
        self.defined.extend(entries.keys());
        for (&name, var) in entries.iter().filter(|(_, var)| !var.secret) {
            let (span, value) = (var.span, Some(var.value.clone()));
            let node = Node::Definition { name, span, kind: DefinitionKind::TaskVar, value };
            each_snippet(&node, &mut |snippet, _| self.template(snippet.template(), true, task));
        }
    }

    fn template(&mut self, template: &Template, in_definition: bool, task: Option<&Arc<Task>>) {
        let task = || task.cloned();
        self.syntax_errors.extend(template.errors.first().map(|error| (error.clone(), task())));
        self.plugins.extend(template.plugins.iter().map(|it| (it.name, it.is_test, it.span, task())));
        let free: NameMap<()> = walk::reads(template).into_iter().map(|(name, _)| (name, ())).collect();
        let mut callee = None;
        walk::each_expr(&template.body, &mut |expr| match &expr.kind {
            ExprKind::Call(called, _) if matches!(called.kind, ExprKind::Name(_)) => callee = Some(called.span),
            &ExprKind::Name(name) if callee != Some(expr.span) => {
                let is_free = free.contains_key(&name);
                self.reads.push(WrittenRead { name, span: expr.span, is_free, in_definition, task: task() });
                // An included template sees the locals of the one that includes it.
                if !is_free {
                    self.defined.push(name);
                }
            }
            ExprKind::Attr(_, key) => self.keys.push(*key),
            ExprKind::Item(_, key) => {
                if let ExprKind::Const(Data::Str(key)) = &key.kind {
                    self.keys.push(Name::from(key));
                }
            }
            ExprKind::Filter(input, applied) if is_default(&applied.name) || applied.name == "mandatory" => {
                self.tested.extend(root(input));
            }
            ExprKind::Test(input, applied) if matches!(applied.name.as_str(), "defined" | "undefined") => {
                self.tested.extend(root(input));
            }
            _ => {}
        });
        assigned(&template.body, &mut self.defined);
        for term in templated_terms(template) {
            let reads = walk::reads(&term)
                .into_iter()
                .filter(|(name, _)| !self.defined.contains(name) && !self.set.contains(name));
            let read = |(name, span)| WrittenRead { name, span, is_free: true, in_definition, task: task() };
            self.reads.extend(Vec::from_iter(reads.map(read)));
        }
    }
}

/// Ansible templates the terms of a lookup once more, so `lookup('url', 'https://{{ host }}')` reads `host`.
fn templated_terms(template: &Template) -> Vec<Template> {
    let mut terms = Vec::new();
    walk::each_expr(&template.body, &mut |expr| {
        let ExprKind::Call(called, args) = &expr.kind else { return };
        let is_lookup =
            matches!(called.kind, ExprKind::Name(name) if ["lookup", "query", "q"].contains(&name.as_str()));
        for Expr { kind, span } in if is_lookup { &args.positional[..] } else { &[] } {
            // With an escape or a fold in it, the text is not where its place says.
            if let ExprKind::Const(Data::Str(text)) = kind
                && text.contains("{{")
                && text.len() + 2 == (span.end - span.start) as usize
            {
                let inside = Span { start: span.start + 1, end: span.end - 1, ..*span };
                terms.push(parse_template(text, &Offsets::verbatim(inside)));
            }
        }
    });
    terms
}

/// The variable at the start of an attribute path.
fn root(expr: &Expr) -> Option<Name> {
    match &expr.kind {
        ExprKind::Name(name) => Some(*name),
        ExprKind::Attr(base, _) | ExprKind::Item(base, _) => root(base),
        _ => None,
    }
}

/// The names that `set` assigns, on some path or all.
fn assigned(body: &[Stmt], names: &mut Vec<Name>) {
    for stmt in body {
        match stmt {
            Stmt::Set { target: Target::Name(name, _), .. } | Stmt::SetBlock { target: Target::Name(name, _), .. } => {
                names.push(*name);
            }
            Stmt::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| body).chain([otherwise]).for_each(|body| assigned(body, names));
            }
            Stmt::For(repeat) => assigned(&repeat.body, names),
            _ => {}
        }
    }
}

//! Expands what Ansible expands before a play starts: blocks, imports and roles. Tags are applied here too.

use std::{path::Path, rc::Rc, sync::Arc};

use playproof_graph::{
    Name, Span,
    lazy::Lazy,
    load,
    playbook::{Action, FromFiles, Keywords, Play, Step, Task},
    search,
};

use super::Run;
use crate::{
    ansible::python,
    eval::glob_matches,
    invocation::Invocation,
    report::{Rule, Severity},
    state::{BlindSpot, Frame, FrameKind, RoleRun, Scope},
    task::RoleInclude,
    value::Item,
};

/// Imports, includes and roles inside one another.
pub(super) const MOST_NESTING: usize = 100;

pub(super) enum Node {
    Task(Arc<Task>, Rc<Scope>),
    Block {
        block: Vec<Node>,
        rescue: Vec<Node>,
        always: Vec<Node>,
    },
    /// A role's own tasks. Its dependencies come before it.
    Role {
        role: Rc<RoleRun>,
        scope: Rc<Scope>,
        entry: Span,
        allow_duplicates: bool,
        validate: bool,
        steps: Vec<Node>,
    },
}

impl Node {
    pub fn each_task(&self, visit: &mut dyn FnMut(&Arc<Task>, &Rc<Scope>)) {
        match self {
            Node::Task(task, scope) => visit(task, scope),
            Node::Block { block, rescue, always } => {
                [block, rescue, always].into_iter().flatten().for_each(|node| node.each_task(visit))
            }
            Node::Role { steps, .. } => steps.iter().for_each(|node| node.each_task(visit)),
        }
    }

    pub fn holds_start(&self, invocation: &Invocation) -> bool {
        let mut holds = false;
        self.each_task(&mut |task, scope| holds |= is_start(task, scope, invocation));
        holds
    }
}

/// Whether `--start-at-task` names this task.
pub(super) fn is_start(task: &Task, scope: &Scope, invocation: &Invocation) -> bool {
    let name = task.keywords.name.as_ref().and_then(Lazy::as_written).unwrap_or(&task.module);
    let in_role = scope.role.as_ref().map(|role| format!("{} : {name}", role.full_name()));
    let matches = |start: &str, name: &str| start == name || glob_matches(start, name);
    invocation
        .start_at_task
        .as_ref()
        .is_some_and(|start| matches(start, name) || in_role.is_some_and(|name| matches(start, &name)))
}

impl Run<'_> {
    /// The three sections, after each of which handlers run.
    pub(super) fn compile_play(&mut self, play: &Play, scope: &Rc<Scope>) -> [Vec<Node>; 3] {
        let mut main = Vec::new();
        for entry in &play.roles {
            self.role_entry(entry, scope, &mut main);
        }
        self.add_handlers(&play.handlers, scope);
        let pre_tasks = self.compile(&play.pre_tasks, scope);
        main.extend(self.compile(&play.tasks, scope));
        [pre_tasks, main, self.compile(&play.post_tasks, scope)]
    }

    pub(super) fn compile(&mut self, steps: &[Step], scope: &Rc<Scope>) -> Vec<Node> {
        let mut nodes = Vec::with_capacity(steps.len());
        for step in steps {
            self.fuel = self.fuel.saturating_sub(1);
            match step {
                _ if self.fuel == 0 => break,
                Step::Block(block) => {
                    let inner = Rc::new(self.enclose(scope, &block.keywords, FrameKind::Block));
                    let guarded = if block.rescue.is_empty() {
                        inner.clone()
                    } else {
                        Rc::new(Scope { rescued: true, ..Scope::clone(&inner) })
                    };
                    nodes.push(Node::Block {
                        block: self.compile(&block.block, &guarded),
                        rescue: self.compile(&block.rescue, &inner),
                        always: self.compile(&block.always, &inner),
                    });
                }
                Step::Task(task) if task.action == Action::ImportRole => self.import_role(task, scope, &mut nodes),
                Step::Task(task) if task.action == Action::Include && !self.world.dialect.has_old_include() => {
                    let help = Some("use `include_tasks` or `import_tasks`".into());
                    self.note(
                        Rule::UnsupportedVersion,
                        Severity::Error,
                        task.span,
                        "`include` was removed in Ansible 2.16".into(),
                        help,
                    );
                    nodes.extend(self.leaf(task, scope));
                }
                Step::Task(task) if is_static_include(task, scope) => self.import_tasks(task, scope, &mut nodes),
                Step::Task(task) => nodes.extend(self.leaf(task, scope)),
            }
        }
        nodes
    }

    /// The tasks of a file, in `scope`.
    pub(super) fn compile_file(&mut self, path: &Path, mut scope: Scope) -> Vec<Node> {
        self.world.uses(path);
        let file = load::tasks(self.world.db, path);
        self.problems(&file.problems);
        for problem in &file.problems {
            self.world.add_blind_spot(BlindSpot {
                span: problem.span,
                reason: "it may be set by a task that could not be read",
                prefix: None,
                any_name: true,
            });
        }
        scope.files.push(path.to_owned());
        self.compile(&file.steps, &Rc::new(scope))
    }

    /// The task, unless tags leave it out.
    pub(super) fn leaf(&mut self, task: &Arc<Task>, scope: &Rc<Scope>) -> Option<Node> {
        if let (Some(play), true) = (&scope.play.play, task.action.gathers_facts()) {
            self.history.gatherers.push((task.span, play.span));
        }
        let own = self.tags(&task.keywords, scope);
        let exempt = scope.in_handler || (task.action == Action::Meta && !self.world.dialect.tags_select_meta());
        if exempt || self.selects(&scope.tags, &own) {
            if !self.world.skip_tags.is_empty() {
                let outer = scope.frames.iter().rev().flat_map(|frame| &frame.keywords.tags);
                let outer = outer.filter_map(|tag| tag.as_const()?.as_str()).map(Name::from);
                self.history.selected.insert(task.span, own.into_iter().chain(outer).collect());
            }
            return Some(Node::Task(task.clone(), scope.clone()));
        }
        let tags: indexmap::IndexSet<Name> = own.into_iter().chain(scope.tags.iter().copied()).collect();
        self.history.untagged.insert(task.span, tags.into_iter().collect());
        None
    }

    /// The scope inside a play, block, role or include with these keywords.
    pub(super) fn enclose(&mut self, outer: &Scope, keywords: &Arc<Keywords>, kind: FrameKind) -> Scope {
        let inherited = kind != FrameKind::Include || self.world.dialect.includes_pass_keywords();
        // Copying a scope, and all that is then done in it, takes longer the deeper it is.
        self.fuel = self.fuel.saturating_sub(3 * outer.frames.len() as u64);
        let mut scope = outer.clone();
        scope.frames.push(Frame { keywords: keywords.clone(), inherited, kind });
        scope.collections.splice(..0, keywords.collections.iter().copied());
        if inherited {
            let tags = self.tags(keywords, &scope);
            scope.tags.extend(tags);
        }
        scope
    }

    /// The name of something imported, which is templated before any host has variables.
    pub(super) fn static_name(&mut self, scope: &Scope, task: Option<&Arc<Task>>, name: &Lazy) -> Option<Name> {
        let value = name.as_const().cloned().or_else(|| self.hostless(scope, task, |eval| eval.lazy(name))?.to_data());
        if value.is_none() {
            let reason = "it may be set in an import whose name is not known";
            self.world.add_blind_spot(BlindSpot { span: name.span, reason, prefix: None, any_name: true });
        }
        Some(python::to_str(&value?).trim().into())
    }

    pub(super) fn missing_import(&mut self, name: &Lazy) {
        let message = format!("there is no file `{}`", name.as_written().unwrap_or_default());
        self.note(Rule::MissingFile, Severity::Error, name.span, message, None);
        self.world.add_blind_spot(BlindSpot {
            span: name.span,
            reason: "it may be set in an import that is missing",
            prefix: None,
            any_name: true,
        });
    }

    pub(super) fn selects(&self, inherited: &[Name], own: &[Name]) -> bool {
        let (only, skip) = (&self.world.tags, &self.world.skip_tags);
        let tagged = !inherited.is_empty() || !own.is_empty();
        let has =
            |tag: &str| if tagged { inherited.iter().chain(own).any(|other| *other == tag) } else { tag == "untagged" };
        let wanted = has("always")
            || only.iter().any(|tag| has(tag) || (!has("never") && (*tag == "all" || (*tag == "tagged" && tagged))));
        let spared = has("always") && !skip.iter().any(|tag| *tag == "always");
        let skipped = if skip.iter().any(|tag| *tag == "all") {
            !spared
        } else {
            skip.iter().any(|tag| has(tag) || (*tag == "tagged" && tagged))
        };
        wanted && !skipped
    }

    fn tags(&mut self, keywords: &Keywords, scope: &Scope) -> Vec<Name> {
        let mut tags = Vec::new();
        for tag in &keywords.tags {
            if let Some(data) = tag.as_const() {
                tags.push(Name::from(&python::to_str(data)));
                continue;
            }
            let values = self.hostless(scope, None, |eval| {
                let value = eval.forgiving(|eval| eval.lazy(tag)).0;
                eval.flatten(vec![Item::one(value)], 4, true)
            });
            tags.extend(values.iter().flatten().filter_map(|tag| tag.value.as_str()).map(Name::from));
        }
        self.history.tags.extend(&tags);
        tags
    }

    fn import_tasks(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, nodes: &mut Vec<Node>) {
        let Some(written) = task.arg("_raw_params").or(task.arg("file")) else { return };
        let Some(name) = self.static_name(scope, Some(task), written) else { return };

        let role = scope.role.as_ref().map(|role| role.location.path.as_path());
        let Some(path) = search::task_file(self.world.db, &self.world.search, &name, role, &scope.includers(), false)
        else {
            return if task.action == Action::Include {
                nodes.extend(self.leaf(task, scope))
            } else {
                self.missing_import(written)
            };
        };
        if scope.files.len() > MOST_NESTING || (scope.files.last() == Some(&path) && written.as_const().is_some()) {
            return self.note(
                Rule::InvalidFile,
                Severity::Error,
                written.span,
                "this file imports itself without end".into(),
                None,
            );
        }
        let mut inner = self.enclose(scope, &task.keywords, FrameKind::ImportTasks);
        if let Some(frame) = inner.frames.last_mut().filter(|_| task.action == Action::Include) {
            frame.kind = FrameKind::Include;
        }
        nodes.extend(self.compile_file(&path, inner));
    }

    fn import_role(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, nodes: &mut Vec<Node>) {
        let mut text = |name| task.arg(name).and_then(|written| self.static_name(scope, Some(task), written));
        let Some(name) = text("name").or_else(|| text("role")) else { return };
        let from = FromFiles {
            tasks: text("tasks_from"),
            defaults: text("defaults_from"),
            vars: text("vars_from"),
            handlers: text("handlers_from"),
        };
        let mut switch = |name| text(name).map(|flag| !matches!(flag.to_lowercase().as_str(), "false" | "no"));
        let (public, allow_duplicates, validate) =
            (switch("public"), switch("allow_duplicates"), switch("rolespec_validate"));
        let public = public.unwrap_or(self.world.dialect.imports_export() && !self.world.config.private_role_vars);
        let hidden = task.arg("name").is_some_and(|name| name.as_const().is_none());
        let include = RoleInclude {
            name,
            hidden,
            from,
            public,
            allow_duplicates: allow_duplicates.unwrap_or(true),
            validate: validate.unwrap_or(true),
        };
        let inner = self.enclose(scope, &task.keywords, FrameKind::ImportRole);
        self.included_role(&include, task, inner, nodes);
    }
}

/// The old `include` is static when it can be.
fn is_static_include(task: &Task, scope: &Scope) -> bool {
    let can_be = || {
        task.looping.is_none()
            && task.arg("_raw_params").is_some_and(|name| name.as_const().is_some())
            && scope.frames.iter().all(|frame| frame.inherited)
    };
    task.action == Action::ImportTasks || (task.action == Action::Include && task.r#static.unwrap_or_else(can_be))
}

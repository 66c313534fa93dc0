//! Expands what Ansible expands before a play starts: blocks, imports and roles. Tags are applied here too.

use crate::domain::shapes;
use std::{path::Path, rc::Rc, sync::Arc};

use playproof_graph::{
    Data, Name,
    lazy::Lazy,
    playbook::{Action, Keywords, Play, Step, Task},
    resolve::Sought,
};

use super::{MOST_NESTING, Node, Run};
use crate::{
    ansible::python,
    domain::{BlindSpot, Cond, Given, Item, Mark, Marked, Raised, Sym, Unchecked, Value},
    invocation::Invocation,
    report::{Rule, Severity},
    state::{Enclosing, Frame, FrameKind, Scope, World},
    task::RoleInclude,
    template::{Located, glob_matches},
    vars::substitute,
};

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
                        Rc::new(Scope {
                            enclosing: Enclosing { rescued: true, ..inner.enclosing.clone() },
                            ..Scope::clone(&inner)
                        })
                    };
                    let (mut body, mut rescue) =
                        (self.compile(&block.block, &guarded), self.compile(&block.rescue, &inner));
                    // A `rescue` matters even if no host enters it.
                    if let Some(idle) = &mut self.idle_tags {
                        rescue.iter().for_each(|node| node.each_task(&mut |task, scope| idle.add_acting(task, scope)));
                    }
                    // A `rescue` that tags leave empty rescues nothing.
                    if !block.rescue.is_empty() && rescue.iter().all(Node::is_empty) {
                        (body, rescue) = (self.compile(&block.block, &inner), Vec::new());
                    }
                    nodes.push(Node::Block { block: body, rescue, always: self.compile(&block.always, &inner) });
                }
                Step::Task(task) if task.action == Action::ImportRole => self.import_role(task, scope, &mut nodes),
                Step::Task(task) if task.action == Action::Include && !self.world.setup.dialect().has_old_include() => {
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
        self.uses(path);
        let file = self.world.setup.loader().tasks(path);
        let unread =
            self.unread(&file.problems, file.unread).into_iter().map(|spot| Node::Unread(Rc::new(spot.hiding_tasks())));
        scope.files.push(path.to_owned());
        unread.chain(self.compile(&file.steps, &Rc::new(scope))).collect()
    }

    /// Likewise for a file that an include or an import names.
    pub(super) fn compile_included(&mut self, path: &Path, scope: Scope) -> Vec<Node> {
        self.ledger.includes(playproof_graph::fs::canonical(self.world.setup.db, path));
        self.compile_file(path, scope)
    }

    /// What the name of an import stands for, under each condition. `find` looks for a name that is known.
    pub(super) fn imported<T>(
        &mut self,
        scope: &Scope,
        task: Option<&Arc<Task>>,
        written: &Lazy,
        find: impl Fn(&World, &str) -> Option<T>,
    ) -> Vec<(Cond, Result<T, BlindSpot>)> {
        let spot = |what, name: Option<Marked<Name>>, value: &Value| {
            let home = scope
                .role
                .as_ref()
                .map_or_else(|| written.span.path().parent().unwrap_or(Path::new("/")), |role| &role.location.path);
            BlindSpot::new(what, written.span).about(name).of_tasks(value, home.to_owned())
        };
        let as_written = written.as_written().and_then(|text| substitute(&self.world, text));
        let names = match as_written {
            Some(_) => written.as_written().map(Value::text).map(Marked::public),
            None => self.static_value(scope, task, written),
        };
        let Some(Marked { value: names, mark }) = names else {
            return vec![(Cond::TRUE, Err(spot(Unchecked::FaultyFile, None, &Value::NONE)))];
        };
        let mut found = Vec::new();
        for (when, value) in names.arms().iter() {
            let Some(name) = value.as_known().map(|name| Name::from(python::to_str(name).trim())) else {
                found.push((*when, Err(spot(Unchecked::UnknownFile, None, value))));
                continue;
            };
            let target = match substitute(&self.world, &name) {
                Some(Located::File(sample)) => find(&self.world, &sample),
                Some(_) => continue,
                None => find(&self.world, &name),
            };
            // A name that is chosen at run time may be chosen only where its file exists.
            let what = if when.is_true() { Unchecked::FaultyFile } else { Unchecked::FileElsewhere };
            found.push((*when, target.ok_or_else(|| spot(what, Some(Marked { value: name, mark }), value))));
        }
        found
    }

    /// Reports the missing file that `spot` is about, if it is about one.
    pub(super) fn missing_import(&mut self, written: &Lazy, spot: &BlindSpot) {
        if spot.what == Unchecked::FaultyFile && spot.subject.is_some() {
            let name = if written.span.is_hidden() { "…" } else { written.as_written().unwrap_or_default() };
            self.error(Rule::MissingFile, written.span, format!("there is no file `{name}`"));
        }
    }

    /// The task, unless tags leave it out.
    pub(super) fn leaf(&mut self, task: &Arc<Task>, scope: &Rc<Scope>) -> Option<Node> {
        if let (Some(play), true) = (&scope.play.play, task.action.gathers_facts()) {
            self.history.gatherers.push((task.span, play.span));
        }
        let (own, unknown) = self.tags(&task.keywords, scope);
        let exempt =
            scope.in_handler || (task.action == Action::Meta && !self.world.setup.dialect().tags_select_meta());
        let node = Node::Task(task.clone(), scope.clone());
        if !exempt && unknown.or(scope.unknown_tag).is_some() {
            // Only tasks with the same tags, known and unknown, are sure to be selected together.
            let known = scope.tags.iter().chain(&own).map(|tag| Value::text(tag));
            let tags = unknown.into_iter().chain(scope.unknown_tag).map(Value::from).chain(known).collect();
            let selected = Sym::opaque_call("selected", tags, &shapes::BOOL);
            return Some(Node::Guarded(selected.truth(), vec![node]));
        }
        if exempt || self.selects(&scope.tags, &own) {
            if !self.world.setup.skip_tags.is_empty() {
                let outer = scope.enclosing.frames.iter().rev().flat_map(|frame| &frame.keywords.tags);
                let outer = outer.filter_map(|tag| tag.as_const()?.as_str()).map(Name::from);
                self.history.selected.insert(task.span, own.into_iter().chain(outer).collect());
            }
            return Some(node);
        }
        let tags: indexmap::IndexSet<Name> = own.into_iter().chain(scope.tags.iter().copied()).collect();
        self.history.untagged.insert(task.span, tags.into_iter().collect());
        None
    }

    /// The scope inside a play, block, role or include with these keywords.
    pub(super) fn enclose(&mut self, outer: &Scope, keywords: &Arc<Keywords>, kind: FrameKind) -> Scope {
        let inherited = kind != FrameKind::Include || self.world.setup.dialect().includes_pass_keywords();
        // Copying a scope, and all that is then done in it, takes longer the deeper it is.
        self.fuel = self.fuel.saturating_sub(3 * outer.enclosing.frames.len() as u64);
        let mut scope = outer.clone();
        scope.enclosing.frames.push(Frame { keywords: keywords.clone(), inherited, kind });
        scope.collections.splice(..0, keywords.collections.iter().copied());
        if inherited {
            let (tags, unknown) = self.tags(keywords, &scope);
            scope.tags.extend(tags);
            scope.unknown_tag = unknown.or(scope.unknown_tag);
        }
        scope
    }

    pub(super) fn selects(&self, inherited: &[Name], own: &[Name]) -> bool {
        let (only, skip) = (&self.world.setup.tags, &self.world.setup.skip_tags);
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

    /// The tags that are known. If one is not, also the condition under which it lets its tasks run.
    fn tags(&mut self, keywords: &Keywords, scope: &Scope) -> (Vec<Name>, Option<Cond>) {
        let (mut tags, mut unknown) = (Vec::new(), None);
        for tag in &keywords.tags {
            if let Some(data) = tag.as_const() {
                tags.push(Marked {
                    value: Name::from(&python::to_str(data)),
                    mark: Mark::secret_if(tag.span.is_hidden()),
                });
                continue;
            }
            let values = self.hostless(scope, None, |eval| {
                let (value, faults) = eval.forgiving(|eval| eval.marked(|eval| eval.lazy(tag)));
                let fails = Raised::any_real(&faults).as_written().is_true();
                value.map(
                    |value| if fails { Vec::new() } else { eval.flatten(vec![Item::one(value.as_written())], 4, true) },
                )
            });
            let Some(Marked { value: values, mark }) = values else { continue };
            for item in values {
                match (item.value.as_known(), item.is_certain()) {
                    (Some(data), true) => tags.push(Marked { value: Name::from(&python::to_str(data)), mark }),
                    _ => unknown = unknown.or_else(|| Some(Sym::opaque().truth())),
                }
            }
        }
        self.history.tags.extend(tags.iter().filter(|tag| !tag.mark.has(Mark::SECRET)).map(|tag| tag.value));
        (tags.into_iter().map(|tag| tag.value).collect(), unknown)
    }

    fn import_tasks(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, nodes: &mut Vec<Node>) {
        let Some(written) = task.arg("_raw_params").or(task.arg("file")) else { return };
        let find = |world: &World, name: &str| world.place(scope).file(Sought::ImportedTasks, name);
        for (when, found) in self.imported(scope, Some(task), written, find) {
            let imported = match found {
                Err(_) if task.action == Action::Include => return nodes.extend(self.leaf(task, scope)),
                Err(spot) => {
                    self.missing_import(written, &spot);
                    vec![Node::Unread(Rc::new(spot))]
                }
                Ok(path)
                    if scope.files.len() > MOST_NESTING
                        || (scope.files.last() == Some(&path) && written.as_const().is_some()) =>
                {
                    let message = "this file imports itself without end";
                    return self.error(Rule::InvalidFile, written.span, message);
                }
                Ok(path) => {
                    let mut inner = self.enclose(scope, &task.keywords, FrameKind::ImportTasks);
                    if let (Some(frame), Action::Include) = (inner.enclosing.frames.last_mut(), task.action) {
                        frame.kind = FrameKind::Include;
                    }
                    self.compile_included(&path, inner)
                }
            };
            nodes.extend(Node::guarded(when, imported));
        }
    }

    fn import_role(&mut self, task: &Arc<Task>, scope: &Rc<Scope>, nodes: &mut Vec<Node>) {
        let Some(written) = task.arg("name").or(task.arg("role")) else { return };
        let Some(name) = self.role_name(scope, Some(task), written, nodes) else { return };
        let mut text = |name| {
            let given = self.static_data(
                scope,
                Some(task),
                task.arg(name).filter(|value| value.as_const() != Some(&Data::None)),
            );
            given.and_then(|text| Some(Name::from(python::to_str(&text).trim())))
        };
        let from = ["tasks_from", "defaults_from", "vars_from", "handlers_from"].map(&mut text);
        let [public, allow_duplicates, validate] = ["public", "allow_duplicates", "rolespec_validate"]
            .map(|name| text(name).and_then(|flag| Some(!matches!(flag.to_lowercase().as_str(), "false" | "no"))));
        let exports = self.world.setup.dialect().imports_export() && !self.world.setup.config().private_role_vars;
        let include =
            RoleInclude { name, from, public: Given::present(public.or(exports)), allow_duplicates, validate };
        let inner = self.enclose(scope, &task.keywords, FrameKind::ImportRole);
        self.included_role(&include, task, inner, nodes);
    }
}

/// The old `include` is static when it can be.
fn is_static_include(task: &Task, scope: &Scope) -> bool {
    let can_be = || {
        task.looping.is_none()
            && task.arg("_raw_params").is_some_and(|name| name.as_const().is_some())
            && scope.enclosing.frames.iter().all(|frame| frame.inherited)
    };
    task.action == Action::ImportTasks || (task.action == Action::Include && task.r#static.unwrap_or_else(can_be))
}

//! Looks at expressions in the middle of an evaluation, for `probe/`, and leaves the evaluation as it was.

use std::{cell::RefCell, rc::Rc};

use playproof_graph::{
    Data, Name, Span,
    dependency::DefinitionKind,
    jinja::ast::{Expr, ExprKind, Stmt, Template},
    playbook::Task,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Context, Definition, Eval, Source, TaskState, magic};
use crate::{
    ansible::tables::facts,
    domain::{Cond, Evaluated, Log, Mark, Marked, Origin, Raised, Value, View, Who},
    state::{Facts, World},
    template::Environment,
};

/// What a run is asked to look at.
pub struct Watch {
    pub watched: Watched,
    pub host: Option<Name>,
    /// Whether each definition has a read in the watched file.
    seen: RefCell<FxHashMap<Origin, bool>>,
}

pub enum Watched {
    Expression {
        expression: Template,
        place: Option<Span>,
    },
    /// Every variable that has a definition, at the end of each play.
    AllAtEnd,
    /// Every task and read of a file.
    File(Name),
    /// Every read of these variables, and with `set_by_tasks` of all that `set_fact` and `register` define.
    Variables {
        names: FxHashSet<Name>,
        set_by_tasks: bool,
    },
}

/// What one evaluation has shown.
#[derive(Default)]
pub struct Observations {
    pub taken: Vec<Observation>,
    /// The watched tasks and reads that it reached. A read outside its task comes with the template's own names there.
    pub reached: Vec<(Span, Option<Vec<Name>>)>,
    /// Of all that the task reads, as by `no_log`.
    pub mark: Mark,
    /// The expression that is being looked at, whose parts are not watched meanwhile.
    looking_at: Option<Span>,
    /// The loop's variables, without what the task goes on to set.
    bound: Option<Vec<Name>>,
}

impl Observations {
    pub(super) fn count(&self) -> [usize; 2] {
        [self.taken.len(), self.reached.len()]
    }

    pub(super) fn truncate(&mut self, [taken, reached]: [usize; 2]) {
        self.taken.truncate(taken);
        self.reached.truncate(reached);
    }
}

pub struct Observation {
    pub span: Span,
    /// The read that it was taken at, if it was.
    pub read: Option<Span>,
    /// Inside a definition, this leaves out how the definition was reached.
    pub path: Cond,
    /// The task gets past its `when`.
    pub ran: Cond,
    pub value: Marked<Value>,
    pub raised: Vec<Raised>,
    /// The keys of `hostvars` and its like, which only the state can list.
    pub keys: Vec<Marked<Name>>,
    /// The variable, and the host through whose `hostvars` it is read.
    pub subject: Option<(Marked<Name>, Option<Who>)>,
    pub definitions: Vec<Definition>,
}

impl Watch {
    pub fn new(watched: Watched, host: Option<Name>) -> Watch {
        Watch { watched, host, seen: RefCell::default() }
    }

    /// Whether an evaluation with this log, which was made unwatched, must be made again to be seen. A run that watches
    /// anything but a file has no such evaluations.
    pub fn misses(&self, task: Option<&Task>, log: &Log) -> bool {
        let Watched::File(file) = self.watched else { return false };
        let in_definition = |inner: &Evaluated| {
            let known = self.seen.borrow().get(&inner.origin).copied();
            known.unwrap_or_else(|| {
                let misses = self.misses(None, &inner.log);
                self.seen.borrow_mut().insert(inner.origin, misses);
                misses
            })
        };
        task.is_some_and(|task| task.span.file == file)
            || log.reads.iter().any(|read| read.what.file == file)
            || log.nested.iter().any(|inner| in_definition(&inner.what))
    }

    /// Whether a read that starts with `name` is of interest.
    pub fn follows(&self, world: &World, name: Name) -> bool {
        let Watched::Variables { names, set_by_tasks } = &self.watched else { return true };
        let by_task = |kind| matches!(kind, DefinitionKind::SetFact | DefinitionKind::Register);
        names.contains(&name)
            || matches!(name.as_str(), "hostvars" | "vars")
            || (*set_by_tasks && world.setup.graph().kinds(name).any(by_task))
    }

    /// Whether what it sees in one lane holds for another that reads the same. Any other watch also lists a lane's names.
    pub fn sees_only_reads(&self) -> bool {
        matches!(self.watched, Watched::Variables { .. })
    }

    /// Whether there is something to look at when a play ends.
    pub fn looks_at_end(&self) -> bool {
        matches!(self.watched, Watched::AllAtEnd) || self.expression_at(None).is_some()
    }

    /// The expression to evaluate at the task or read at `span`, or with none at the end of a play.
    pub fn expression_at(&self, span: Option<Span>) -> Option<&Expr> {
        let Watched::Expression { expression, place } = &self.watched else { return None };
        let is_here = match (place, span) {
            (Some(place), Some(span)) => place.file == span.file && place.start < span.end && span.start <= place.end,
            (place, span) => place.is_none() && span.is_none(),
        };
        match expression.body.first() {
            Some(Stmt::Output(expr)) if is_here => Some(expr),
            _ => None,
        }
    }

    pub(super) fn at_read(&self, eval: &mut Eval, read: &Expr) {
        let state = eval.env.state.untracked();
        // Text that a task has computed has no place of its own.
        let is_written = read.span.start < read.span.end;
        if !is_written
            || !self.covers(read.span)
            || variable_of(read).is_some_and(|name| !self.follows(state.world, name))
        {
            return;
        }
        // A remembered result would hide this read from other lanes and later tasks.
        eval.env.never_reuse();
        let looking_at = eval.env.observations.looking_at;
        if looking_at.is_some_and(|outer| outer.contains(read.span) || !outer.in_file()) || !self.has_host(&state) {
            return;
        }
        let in_own_task = state.task.is_some_and(|task| task.span.contains(read.span));
        let locals = (!in_own_task).then(|| eval.local_names().collect());
        eval.env.observations.reached.push((read.span, locals));
        // A call may change a list, so it must not be made twice.
        let mut calls = false;
        read.each(&mut |part| calls |= matches!(part.kind, ExprKind::Call(..)));
        match self.watched {
            Watched::Variables { .. } if !calls => look(eval, read, Some(read.span), Some(read.span)),
            Watched::File(_) if !calls => look(eval, read, None, Some(read.span)),
            _ if !in_own_task && let Some(expr) = self.expression_at(Some(read.span)) => {
                // The expression may name the very variable that is being evaluated.
                let in_progress = std::mem::take(&mut eval.env.in_progress);
                look(eval, expr, Some(read.span), Some(read.span));
                eval.env.in_progress = in_progress;
            }
            _ => {}
        }
    }

    fn covers(&self, span: Span) -> bool {
        span.in_file()
            && match self.watched {
                Watched::Expression { place, .. } => place.is_some_and(|place| place.file == span.file),
                Watched::File(file) => file == span.file,
                Watched::Variables { .. } => true,
                Watched::AllAtEnd => false,
            }
    }

    fn has_host(&self, state: &TaskState) -> bool {
        let host = |name: Name| state.world.hosts.inventory().host(&name);
        self.host.is_none_or(|name| host(name).is_some_and(|host| state.lane.hosts().binary_search(&host).is_ok()))
    }
}

impl Eval<'_, '_> {
    /// Called for each item of a task before its `when`.
    pub fn watch_task(&mut self) {
        let state = self.env.state.untracked();
        let Some((watch, task)) = self.env.watch.zip(state.task) else { return };
        self.env.observations.bound.get_or_insert_with(|| self.env.own.items.iter().map(|(name, _)| *name).collect());
        let is_gathering = state.scope.play.play.as_ref().is_some_and(|play| play.span == task.span);
        if watch.covers(task.span) && !is_gathering && watch.has_host(&state) {
            self.env.observations.reached.push((task.span, None));
            if let Some(expr) = watch.expression_at(Some(task.span)) {
                look(self, expr, Some(task.span), None);
            }
        }
    }

    /// Called after a task's last item. `ran` is the condition under which one got past `when`.
    pub fn watch_outcome(&mut self, ran: Cond) {
        if self.env.observations.taken.iter().all(|taken| taken.read.is_some()) {
            self.watch_task();
        }
        self.env.observations.taken.iter_mut().for_each(|taken| taken.ran = ran);
    }

    /// Called at the end of a play.
    pub fn watch_end(&mut self) {
        let watch = self.env.watch.filter(|watch| watch.has_host(&self.env.state.untracked()));
        if let Some(expr) = watch.and_then(|watch| watch.expression_at(None)) {
            self.env.connect();
            look(self, expr, Some(Span::default()), None);
        }
        if watch.is_some_and(|watch| matches!(watch.watched, Watched::AllAtEnd)) {
            self.env.connect();
            let names = self.env.sorted_names(None, &|_| true);
            for name in names.into_iter().filter(|name| !name.mark.has(Mark::SECRET)) {
                look(
                    self,
                    &Expr { span: Span::default(), kind: ExprKind::Name(name.value) },
                    Some(Span::default()),
                    None,
                );
            }
        }
    }
}

impl Context<'_> {
    /// `None` if nothing was seen.
    pub fn take_observations(&mut self) -> Option<Rc<Observations>> {
        let Observations { taken, reached, .. } = &mut self.observations;
        let (taken, reached) = (std::mem::take(taken), std::mem::take(reached));
        (!taken.is_empty() || !reached.is_empty())
            .then(|| Rc::new(Observations { taken, reached, mark: self.mark_of_task(), ..Observations::default() }))
    }

    /// The mark that `no_log` gives to what the task reads and sets.
    pub fn mark_of_task(&self) -> Mark {
        let task = self.task();
        let setting = task.and_then(|task| self.enclosing().keyword(&task.keywords, |keywords| &keywords.no_log));
        let is_silent = setting.is_some_and(|setting| setting.as_const().is_none_or(Data::truthy));
        Mark::secret_if(is_silent || task.is_some_and(|task| task.span.is_hidden()))
    }

    /// Every name that may be read here. With `in_file`, as a template file sees them.
    pub fn visible_names(&mut self, in_file: bool) -> Vec<Marked<Name>> {
        let outer = std::mem::replace(&mut self.own.in_template_file, in_file);
        let facts = facts::all(self.settings().dialect.ansible).map(|fact| format!("ansible_{}", fact.name).into());
        let usual =
            magic::NAMES.iter().chain(&["ansible_host", "ansible_user"]).map(|name| Name::from(name)).chain(facts);
        let mut names = Vec::from_iter(usual.map(Marked::public));
        let is_real = |found: &Definition| !found.when.is_false() && !matches!(found.source, Source::Unread(..));
        names.retain(|name| self.definitions(name.value, false).definitions.iter().any(is_real));
        self.own.in_template_file = outer;
        let (state, viewpoint) = (self.state.untracked(), self.viewpoint);
        names.extend(state.defined_names(viewpoint));
        if viewpoint.is_none() {
            names.extend(self.observations.bound.iter().flatten().map(|name| state.world.hosts.marked(*name)));
        }
        names
    }

    fn keys_of(&mut self, value: &Value) -> Vec<Marked<Name>> {
        let (state, in_file) = (self.state.untracked(), self.own.in_template_file);
        let hosts = &state.world.hosts;
        match *value {
            Value::View(View::Hosts) => hosts.inventory().hosts.keys().map(|name| hosts.marked(*name)).collect(),
            Value::View(View::Host(who)) => self.seen_by(Some(who), |context| context.visible_names(false)),
            Value::View(View::Vars) => self.visible_names(in_file),
            Value::View(View::Facts(who)) => {
                let stored =
                    state.lane_of(who).variables.facts().stored().names().filter(|name| *name != Facts::GATHERED);
                let stored =
                    stored.map(|name| hosts.marked(name).map(|name| name.trim_start_matches("ansible_").into()));
                let usual = facts::all(self.settings().dialect.ansible).map(|fact| Marked::public(fact.name));
                stored.chain(usual).filter(|name| !state.fact(who, name.value).value.when.is_false()).collect()
            }
            _ => Vec::new(),
        }
    }

    fn seen_by<T>(&mut self, viewpoint: Option<Who>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.viewpoint, viewpoint);
        let result = work(self);
        self.viewpoint = outer;
        result
    }
}

/// With a `place`, observes the whole expression and files it there. Without, each start of it under its own span.
fn look(eval: &mut Eval, expr: &Expr, place: Option<Span>, read: Option<Span>) {
    let mut starts = Vec::from_iter(starts(expr));
    let outer = eval.env.observations.looking_at.replace(expr.span);
    let (mut subject, mut base) = (None, Value::NONE);
    while let Some(start) = starts.pop() {
        let (mut value, raised) = eval.peek(start);
        value.mark |= eval.env.mark_of_task();
        let mut key = || eval.tentatively(|eval| eval.key_name(start)).0;
        subject = match (&start.kind, &base) {
            (ExprKind::Name(name), _) => (!eval.is_local(*name)).then_some((Marked::public(*name), eval.env.viewpoint)),
            (_, Value::View(View::Host(who))) => key().map(|name| (name, Some(*who))),
            (_, Value::View(View::Vars)) => key().map(|name| (name, None)),
            _ => subject,
        };
        base = value.value.clone();
        if place.is_none() || starts.is_empty() {
            let all =
                |(name, who): (Marked<Name>, _)| eval.env.seen_by(who, |context| context.definitions(name.value, true));
            let mut definitions = subject.map(all).map_or(Vec::new(), |stack| stack.definitions.clone());
            if eval.env.watch.is_some_and(Watch::sees_only_reads) {
                forget_items(&mut value.value, &mut definitions);
            }
            let (span, keys, path) = (place.unwrap_or(start.span), eval.env.keys_of(&base), eval.path());
            let observation =
                Observation { span, read, path, ran: Cond::TRUE, value, raised, keys, subject, definitions };
            eval.env.observations.taken.push(observation);
        }
    }
    eval.env.observations.looking_at = outer;
}

/// A loop that builds a list would otherwise have it kept at every length, for a watch that shows no value.
fn forget_items(value: &mut Value, definitions: &mut [Definition]) {
    let stored = definitions.iter_mut().filter_map(|definition| match &mut definition.source {
        Source::Stored(value, _) => Some(value),
        _ => None,
    });
    stored
        .chain([value])
        .filter(|value| matches!(value, Value::Known(Data::List(_))))
        .for_each(|list| *list = Value::NONE);
}

/// `a.b[c]`, then `a.b`, then `a`.
fn starts(read: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(read), |expr| match &expr.kind {
        ExprKind::Attr(base, _) | ExprKind::Item(base, _) => Some(&**base),
        _ => None,
    })
}

/// The variable that a read is of, where its text tells: `a` for both `a.b` and `hostvars[host].a.b`.
fn variable_of(read: &Expr) -> Option<Name> {
    let starts = Vec::from_iter(starts(read));
    let ExprKind::Name(root) = starts.last()?.kind else { return None };
    let key = starts.iter().rev().nth(2).filter(|_| root == "hostvars");
    match key.map(|key| &key.kind) {
        Some(ExprKind::Attr(_, name)) => Some(*name),
        Some(ExprKind::Item(_, key)) if let ExprKind::Const(Data::Str(name)) = &key.kind => Some(Name::from(name)),
        _ => Some(root),
    }
}

//! Takes a look at an expression for a [`crate::probe`], and leaves the evaluation as it was.

use playproof_graph::{
    Data, Name, Span,
    jinja::ast::{Expr, ExprKind},
};

use super::{Definition, Eval, memo::Dependency};
use crate::{
    ansible::tables::facts,
    logic::{Cond, Who},
    probe::{Target, Watch},
    value::{Raised, Value, View},
};

/// Those that [`Eval::defined_names`] leaves out, apart from facts.
pub(super) const MAGIC: &str = "ansible_check_mode ansible_collection_name ansible_config_file ansible_connection \
    ansible_dependent_role_names ansible_diff_mode ansible_facts ansible_forks ansible_host ansible_inventory_sources \
    ansible_limit ansible_managed ansible_parent_role_names ansible_parent_role_paths ansible_play_batch \
    ansible_play_hosts ansible_play_hosts_all ansible_play_name ansible_play_role_names ansible_playbook_python \
    ansible_role_name ansible_role_names ansible_run_tags ansible_search_path ansible_skip_tags ansible_user \
    ansible_verbosity ansible_version group_names groups hostvars inventory_dir inventory_file inventory_hostname \
    inventory_hostname_short omit play_hosts playbook_dir role_name role_names role_path vars";

pub struct Glimpse {
    pub span: Span,
    /// The read that it was taken at, if it was.
    pub read: Option<Span>,
    /// Inside a definition, this leaves out how the definition was reached.
    pub path: Cond,
    /// The task gets past its `when`.
    pub ran: Cond,
    pub value: Value,
    pub raised: Vec<Raised>,
    pub secret: bool,
    /// The keys of `hostvars` and its like, which only the evaluator can list.
    pub keys: Vec<Name>,
    /// The variable, and the host through whose `hostvars` it is read.
    pub subject: Option<(Name, Option<Who>)>,
    pub definitions: Vec<Definition>,
}

impl Eval<'_> {
    /// Called before each read.
    pub(super) fn watch_read(&mut self, read: &Expr) {
        let Some(watch) = self.world.watch.as_ref().filter(|watch| watch.covers(read.span)) else { return };
        if starts(read)
            .last()
            .is_some_and(|root| matches!(root.kind, ExprKind::Name(name) if !watch.follows(self.world, name)))
        {
            return;
        }
        // A remembered result would hide this read from other lanes and later tasks.
        let (lane, step) = (self.lane.id, self.world.step);
        self.depend(|| Dependency::Lane(lane));
        self.depend(|| Dependency::Step(step));
        let is_own = watch.looking_at.get().is_some_and(|outer| outer.contains(read.span) || !outer.in_file());
        if is_own || !self.is_watched(watch) {
            return;
        }
        watch.reached.borrow_mut().insert(read.span);
        let in_own_task = self.task.is_some_and(|task| task.span.contains(read.span));
        // A call may change a list, so it must not be made twice.
        let mut calls = false;
        read.each(&mut |part| calls |= matches!(part.kind, ExprKind::Call(..)));
        if let Target::Variables { .. } = watch.target {
            if !calls {
                self.look(watch, read, Some(read.span), Some(read.span));
            }
        } else if let Target::File(_) = watch.target {
            if !calls {
                self.look(watch, read, None, Some(read.span));
            }
            if !in_own_task {
                watch.offer_names(read.span, self);
            }
        } else if let Some(expr) = watch.expression_at(Some(read.span)).filter(|_| !in_own_task) {
            // The expression may name the very variable that is being evaluated.
            let in_progress = std::mem::take(&mut self.in_progress);
            self.look(watch, expr, Some(read.span), Some(read.span));
            self.in_progress = in_progress;
        }
    }

    /// Called for each item of a task before its `when`.
    pub fn watch_task(&mut self) {
        let Some((watch, task)) = self.world.watch.as_ref().zip(self.task) else { return };
        watch.note_play(self);
        let is_gathering = self.scope.play.play.as_ref().is_some_and(|play| play.span == task.span);
        if !watch.covers(task.span) || is_gathering || !self.is_watched(watch) {
            return;
        }
        watch.reached.borrow_mut().insert(task.span);
        if let Target::File(_) = watch.target {
            watch.offer_names(task.span, self);
        } else if let Some(expr) = watch.expression_at(Some(task.span)) {
            self.look(watch, expr, Some(task.span), None);
        }
    }

    /// Called after a task's last item. `ran` is the condition under which one got past `when`.
    pub fn watch_outcome(&mut self, ran: Cond) {
        let Some(watch) = &self.world.watch else { return };
        if watch.glimpses.borrow().iter().all(|glimpse| glimpse.read.is_some()) {
            self.watch_task();
        }
        watch.glimpses.borrow_mut().iter_mut().for_each(|glimpse| glimpse.ran = ran);
    }

    /// Called at the end of a play.
    pub fn watch_end(&mut self) {
        let Some(watch) = self.world.watch.as_ref().filter(|watch| self.is_watched(watch)) else { return };
        if let Some(expr) = watch.expression_at(None) {
            self.connect();
            self.look(watch, expr, Some(Span::default()), None);
        }
    }

    /// Whether the task's `no_log` may hold.
    pub fn hides_output(&self) -> bool {
        let setting = self.task.and_then(|task| self.scope.keyword(&task.keywords, |keywords| &keywords.no_log));
        setting.is_some_and(|setting| setting.as_const().is_none_or(Data::truthy))
    }

    /// Every name that may be read here, a template's own included.
    pub fn visible_names(&self) -> Vec<Name> {
        let facts = facts::all(self.world.dialect.ansible).map(|fact| format!("ansible_{}", fact.name).into());
        let mut names: Vec<Name> = MAGIC.split(' ').map(Name::from).chain(facts).collect();
        names.retain(|name| self.definitions(*name, false).iter().any(|found| !found.when.is_false()));
        names.extend(self.shown_names().filter(|name| *name != crate::run::GATHERED));
        names
    }

    pub fn local_names(&self) -> impl Iterator<Item = Name> {
        self.template.frames.iter().flatten().map(|local| local.name)
    }

    fn is_watched(&self, watch: &Watch) -> bool {
        let host = |name: Name| self.world.inventory.host(&name);
        watch.host.is_none_or(|name| host(name).is_some_and(|host| self.lane.hosts.binary_search(&host).is_ok()))
    }

    /// With a `place`, glimpses the whole expression and files it there. Without, each start of it under its own span.
    fn look(&mut self, watch: &Watch, expr: &Expr, place: Option<Span>, read: Option<Span>) {
        let mut starts: Vec<&Expr> = starts(expr).collect();
        // A template's own names do not remember whether they were computed from a secret.
        let tainted = self.hides_output() || (self.log.secret && self.local_names().next().is_some());
        let outer = (std::mem::take(&mut self.log), self.site, watch.looking_at.replace(Some(expr.span)));
        let (mut subject, mut base) = (None, Value::NONE);
        while let Some(start) = starts.pop() {
            self.log = Default::default();
            let value = self.expr(start);
            let (raised, secret) = (std::mem::take(&mut self.log.raised), tainted || self.log.secret);
            subject = match (&start.kind, &base) {
                (ExprKind::Name(name), _) => (!self.template.binds(*name)).then_some((*name, self.viewpoint)),
                (_, Value::View(View::Host(who))) => self.key_name(start).map(|name| (name, Some(*who))),
                (_, Value::View(View::Vars)) => self.key_name(start).map(|name| (name, None)),
                _ => subject,
            };
            base = value.clone();
            if place.is_none() || starts.is_empty() {
                let definitions =
                    subject.map_or(Vec::new(), |(name, who)| self.seen_by(who, |eval| eval.definitions(name, true)));
                let (span, keys) = (place.unwrap_or(start.span), self.view_keys(&value));
                let glimpse = Glimpse {
                    span,
                    read,
                    path: self.path,
                    ran: Cond::TRUE,
                    value,
                    raised,
                    secret,
                    keys,
                    subject,
                    definitions,
                };
                watch.glimpses.borrow_mut().push(glimpse);
            }
        }
        (self.log, self.site) = (outer.0, outer.1);
        watch.looking_at.set(outer.2);
    }

    pub(super) fn key_name(&mut self, expr: &Expr) -> Option<Name> {
        match &expr.kind {
            ExprKind::Attr(_, name) => Some(*name),
            ExprKind::Item(_, key) => {
                let (key_value, is_written) = (self.expr(key), matches!(key.kind, ExprKind::Const(_)));
                key_value.as_str().filter(|_| is_written || !self.log.secret).map(Name::from)
            }
            _ => None,
        }
    }

    fn view_keys(&mut self, value: &Value) -> Vec<Name> {
        match *value {
            Value::View(View::Hosts) => {
                self.world.inventory.hosts.keys().copied().filter(|name| !self.world.is_masked(name)).collect()
            }
            Value::View(View::Host(who)) => self.seen_by(Some(who), |eval| eval.visible_names()),
            Value::View(View::Vars) => self.visible_names(),
            Value::View(View::Facts(who)) => {
                let stored = self
                    .lane_of(who)
                    .facts
                    .0
                    .keys()
                    .filter(|name| **name != crate::run::GATHERED && !self.world.is_masked(name));
                let mut names: Vec<Name> = stored.map(|name| name.trim_start_matches("ansible_").into()).collect();
                names.extend(facts::all(self.world.dialect.ansible).map(|fact| fact.name));
                names.retain(|name| !self.fact(who, *name).when.is_false());
                names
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

/// `a.b[c]`, then `a.b`, then `a`.
fn starts(read: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(read), |expr| match &expr.kind {
        ExprKind::Attr(base, _) | ExprKind::Item(base, _) => Some(&**base),
        _ => None,
    })
}

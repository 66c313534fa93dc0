//! One evaluation of one task on one lane: the interpreter's environment, with what the task has bound for itself.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    Data, Name, Span,
    inventory::HostId,
    jinja::{
        Syntax,
        ast::{Expr, Template},
    },
    lazy::Lazy,
    playbook::Task,
};
use rustc_hash::FxHashMap;

use super::{
    Context, Definition, Eval, Exact, Memo, NameTests, Observations, Own, ReadSet, Source, TaskState, Watch,
    answers::Answers,
    memo::Text,
    read_set::{Dependency, Reader},
};
use crate::{
    ansible::Settings,
    domain::{Column, Cond, Evaluated, Found, Given, Mark, Marked, Note, Traits, Value, Who},
    state::{Enclosing, Facts, Layer, Slot, Slots, Split},
    template::{Answer, Budget, Calls, Candidate, Environment, Interpreter, Located, Parsed, Presence, Sought},
};

/// What an evaluation leaves beside its result and its log.
pub struct Finished {
    pub reads: ReadSet,
    pub fuel: u32,
    pub exhausted: bool,
}

impl<'a> Context<'a> {
    pub fn new(state: TaskState<'a>, memo: &'a mut Memo, reach: Cond, watch: Option<&'a Watch>) -> Context<'a> {
        Context {
            budget: Budget::new(state.world.lanes.hosts()),
            state: Reader::new(state),
            memo,
            reach,
            own: Own::default(),
            viewpoint: None,
            own_hostvars: FxHashMap::default(),
            in_progress: Vec::new(),
            split: None,

            both_branches: false,
            name_tests: NameTests::Decided,
            watch,
            observations: Observations::default(),
        }
    }

    pub fn settings(&self) -> &'a Settings {
        &self.state.untracked().world.setup.settings
    }

    pub fn enclosing(&self) -> &'a Enclosing {
        &self.state.untracked().scope.enclosing
    }

    pub fn task(&self) -> Option<&'a Task> {
        self.state.untracked().task
    }

    /// An interpreter for the Jinja of the task or play at hand.
    pub fn interpreter(&mut self) -> Eval<'_, 'a> {
        // A vaulted task is code: the names that it reads may be shown, and its constants may not.
        let is_vaulted = self.task().is_some_and(|task| task.span.is_hidden());
        let (settings, reach) = (self.settings(), self.reach);
        Interpreter::new(self, settings, reach, if is_vaulted { Mark::PRIVATE | Mark::SENSITIVE } else { Mark::PUBLIC })
    }

    /// How the lane must split, if this evaluation is void.
    pub fn split(&mut self) -> Option<Split> {
        let lane = self.state.untracked().lane;
        self.split.take().or_else(|| self.state.reads().peers_in(lane))
    }

    pub fn is_alone(&mut self) -> bool {
        self.state.hosts().len() == 1
    }

    /// Asks for every host to be evaluated by itself.
    pub fn split_into_hosts(&mut self) {
        if self.state.who() == Who::Me {
            self.split.get_or_insert_with(|| Split::Named(self.state.untracked().lane.hosts().to_vec()));
        }
    }

    pub fn finish(mut self) -> Finished {
        let (fuel, exhausted) = (self.budget.used(), self.budget.is_spent());
        Finished { reads: std::mem::take(self.state.reads()), fuel, exhausted }
    }

    /// Reads variables as they are where `reach` holds.
    pub fn focus(&mut self, reach: Cond) {
        if std::mem::replace(&mut self.reach, reach) != reach {
            self.own_hostvars.clear();
            self.answers().forget_volatile();
        }
    }

    /// Binds a loop variable, or the task's own register.
    pub fn bind(&mut self, name: Name, slot: Slot) {
        self.own.items.retain(|(other, _)| *other != name);
        self.own.items.push((name, slot));
        self.answers().forget_answer(name);
    }

    /// The text of the command whose result `name` holds.
    pub fn registered_command(&mut self, name: Name) -> Option<String> {
        self.never_reuse();
        let span = self.defined_at(name, self.reach)?;
        let definitions = self.state.untracked().world.setup.graph().definitions(name);
        let task = definitions
            .iter()
            .filter_map(|found| found.task.as_ref())
            .find(|task| task.register == Some((name, span)))?;
        let written = task.arg(playproof_graph::yaml::kv::RAW_PARAMS).or(task.arg("cmd"))?;
        written.as_written().map(str::to_owned)
    }

    pub fn bound(&self) -> &[(Name, Slot)] {
        &self.own.items
    }

    pub fn connect(&mut self) {
        self.own.connected = true;
        self.answers().forget_volatile();
    }

    pub fn show_set(&mut self, name: Name, slot: Slot) {
        self.own.set.write(name, slot);
        self.answers().forget_answer(name);
    }

    pub fn shown_set(&self) -> &Slots {
        &self.own.set
    }

    pub fn show_vars(&mut self, file: Layer) {
        file.vars.entries.keys().for_each(|name| self.answers().forget_answer(*name));
        self.own.vars.push(file);
    }

    pub fn show_facts(&mut self) -> &mut Facts {
        self.answers().clear();
        Rc::make_mut(self.own.facts.get_or_insert_default())
    }

    pub(super) fn answers(&self) -> std::cell::RefMut<'a, Answers> {
        let state = self.state.untracked();
        state.cache.of(state.lane)
    }

    /// Renders a file whose text nothing uses, and takes both branches wherever the lane's hosts differ. If nothing can
    /// fail then, nothing can for any of them, and the lane stays whole.
    fn render_for_all(&mut self, text: Text, render: &dyn Fn(&mut Eval<'_, 'a>) -> Value) -> Option<Rc<Evaluated>> {
        if !self.state.is_in_fleet() || !self.in_progress.is_empty() {
            return None;
        }
        let observed = self.observations.count();
        self.both_branches = true;
        let place = Span { start: text.place.start + 1, ..text.place };
        let evaluated = self.memoised(Text { place, ..text }, None, render);
        self.both_branches = false;
        let gave_up = evaluated.log.notes.iter().any(|note| matches!(note, Note::GaveUp(..)));
        // An observer is shown only the branches that a host takes.
        let is_unobserved = self.observations.count() == observed;
        self.observations.truncate(observed);
        (self.split.is_some() || (evaluated.log.raised.is_empty() && !gave_up && is_unobserved)).then_some(evaluated)
    }

    pub(super) fn sorted_names(&mut self, host: Option<Who>, matches: &dyn Fn(Name) -> bool) -> Vec<Marked<Name>> {
        self.never_reuse();
        let mut names = self.state.defined_names(host);
        names.retain(|name| matches(name.value));
        names.sort_unstable_by_key(|name| name.value);
        names
    }

    /// Notes a read of what another host lacks, or gets from the run. One that is evaluated together with this one must part from it.
    pub(super) fn note_peer(&mut self, who: Who, found: &Found) {
        if let Who::Host(host) = who
            && (!found.when.is_true() || found.value.traits().has(Traits::SYMBOLIC))
        {
            let _ = self.state.reads().add_peer(host);
        }
    }
}

/// The questions of the interpreter that the state answers as they are.
macro_rules! from_the_state {
    ($($method:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        $(fn $method(&mut self, $($argument: $type),*) -> $answer {
            self.state.$method($($argument),*)
        })*
    };
}

impl Environment for Context<'_> {
    from_the_state! {
        is_templated_in_inventory(name: Name) -> bool;
        has_stand_in() -> bool;
        all_hosts() -> Marked<Value>;
        matching_hosts(pattern: Name) -> Marked<Value>;
        who() -> Who;
        substitute(span: Span) -> Option<Located>;
        candidates(folder: Name, sought: Sought) -> Rc<[Candidate]>;
        suits(file: Name, sought: Sought) -> bool;
        folder_for_action() -> &'static str;
        presence(path: Name) -> Presence;
        text(file: Name) -> Option<Arc<str>>;
        template(file: Name, syntax: Option<Rc<Syntax>>, included: bool) -> Marked<Parsed<Template>>;
        own_plugin(name: Name, is_test: bool) -> Given<()>;
    }

    fn budget(&mut self) -> &mut Budget {
        &mut self.budget
    }

    fn calls(&mut self) -> &mut Calls {
        &mut self.memo.calls
    }

    fn before_read(eval: &mut Interpreter<Self>, read: &Expr) {
        if let Some(watch) = eval.env.watch {
            watch.at_read(eval, read);
        }
    }

    fn variable(&mut self, host: Option<Who>, name: Name, at: Span) -> Rc<Answer> {
        self.answer(host, name, at.start)
    }

    fn as_written(&mut self, name: Name) -> Option<Marked<Lazy>> {
        self.written_winner(name)
    }

    fn defined_at(&mut self, name: Name, when: Cond) -> Option<Span> {
        let stack = self.definitions(name, false);
        stack.definitions.iter().find(|definition| definition.when.meets(when)).map(|definition| definition.span)
    }

    fn part(&mut self, name: Name, part: Marked<&Lazy>) -> Rc<Evaluated> {
        self.definition(name, part)
    }

    fn names(&mut self, matches: &dyn Fn(Name) -> bool) -> Vec<(Marked<Name>, Cond)> {
        let mut names = self.sorted_names(self.viewpoint, matches);
        let (items, magic) = (self.own.items.iter().map(|(name, _)| *name), super::magic::NAMES.iter());
        names.extend(items.chain(magic.map(|name| Name::from(name))).filter(|name| matches(*name)).map(Marked::public));
        let written = |found: &&Definition| !matches!(found.source, Source::Unread(..));
        let when = |name: Marked<Name>| {
            (
                name,
                Cond::any(
                    self.definitions(name.value, false).definitions.iter().filter(written).map(|found| found.when),
                ),
            )
        };
        names.into_iter().map(when).collect()
    }

    fn names_of(&mut self, host: Who) -> Vec<Name> {
        self.sorted_names(Some(host), &|_| true).into_iter().map(|name| name.value).collect()
    }

    fn viewpoint(&mut self) -> Option<Who> {
        self.state.note(Dependency::Viewpoint(self.viewpoint));
        self.viewpoint
    }

    fn fact(&mut self, host: Who, name: Name) -> Marked<Found> {
        let host = self.as_seen(host);
        let mut found = self.state.fact(host, name);
        self.note_peer(host, &found.value);
        let sees_own = self.viewpoint.is_none() && self.settings().dialect.shows_results_as_stored();
        if sees_own
            && let Some(facts) = self.own.facts.clone()
            && host == self.state.who()
        {
            self.never_reuse();
            let returned = self.state.returned_fact(facts, name, true);
            found = Marked { value: returned.value.or(found.value), mark: returned.mark | found.mark };
        }
        found
    }

    fn has_facts(&mut self, host: Who) -> Cond {
        let host = self.as_seen(host);
        self.state.has_facts(host)
    }

    fn host(&mut self, name: &Value) -> Given<Who> {
        self.state.host(name.clone())
    }

    fn settle(&mut self, column: &Rc<Column>) -> Data {
        if self.split.is_none() {
            match self.state.uniform(column.clone()) {
                Some(Exact(data)) => return data,
                None => self.split = Some(self.state.untracked().split_by(column)),
            }
        }
        self.sample(column)
    }

    fn takes_both_branches(&mut self) -> bool {
        self.both_branches && self.in_progress.len() == 1
    }

    fn leaves_names_open(&mut self) -> bool {
        let is_open = self.name_tests != NameTests::Decided;
        let is_open = is_open && self.viewpoint.and_then(Who::host).is_none() && self.state.is_in_fleet();
        self.state.note(Dependency::OpenNames(is_open));
        if is_open {
            self.name_tests = NameTests::Left;
        }
        is_open
    }

    fn hosts_if_few(&mut self, of: usize) -> Option<Rc<[HostId]>> {
        const FRACTION: usize = 16;
        // The result for all hosts suits any lane, so only this answer need be noted.
        (self.state.untracked().lane.hosts().len() * FRACTION <= of).then(|| self.state.hosts())
    }

    fn sample(&mut self, column: &Rc<Column>) -> Data {
        self.state.sample(column.clone()).0
    }

    fn never_reuse(&mut self) {
        let reads = self.state.reads();
        (reads.is_unrepeatable, reads.is_volatile) = (true, true);
    }

    fn locate(&mut self, name: &str, sought: Sought) -> Located {
        self.state.locate(name.into(), sought)
    }

    fn glob(&mut self, pattern: Name) -> Option<Data> {
        self.state.glob(pattern).map(|files| files.0)
    }

    fn template_file(
        &mut self,
        place: Span,
        vars: Vec<(Name, Marked<Value>)>,
        is_discarded: bool,
        render: &dyn Fn(&mut Interpreter<Self>) -> Value,
    ) -> Rc<Evaluated> {
        let outer = (self.own.items.clone(), std::mem::replace(&mut self.own.in_template_file, true));
        self.answers().forget_volatile();
        for (name, Marked { value, mark }) in vars {
            self.bind(name, Slot::new(Cond::TRUE, value, mark, Span::default()));
        }
        let text = || Text { place, lazy: None, mark: Mark::PUBLIC };
        let evaluated = is_discarded.then(|| self.render_for_all(text(), render)).flatten();
        let evaluated = evaluated.unwrap_or_else(|| self.memoised(text(), None, render));
        (self.own.items, self.own.in_template_file) = outer;
        self.answers().forget_volatile();
        evaluated
    }
}

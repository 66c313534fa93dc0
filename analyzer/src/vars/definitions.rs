//! Variable precedence: every definition of a name that the state holds, from the winner down.

use std::{ops::ControlFlow, rc::Rc, sync::Arc};

use playproof_graph::{
    Name, Span,
    inventory::HostId,
    lazy::{Lazy, LazyKind, Var, Vars},
    playbook::Task,
    span::Offsets,
};

use super::{TaskState, magic, magic::Magic};
use crate::{
    ansible::Level,
    domain::{Cond, Doubt, Found, Mark, Marked, Op, Origin, Sym, Traits, Value, Who, same, shapes, supplied_value},
    state::{FrameKind, Lane, Layer, Scope, Slot, Slots, World},
    template::makes_text,
};

/// The definitions of one name, down to the first that is certain.
#[derive(PartialEq, Eq)]
pub struct Stack {
    pub definitions: Vec<Definition>,
    /// It holds until the name is changed in the lane or the scope.
    pub(super) lasts: bool,
    /// Its value says which hosts take part in the run.
    pub(super) lists_participants: bool,
    /// The lane's hosts define the name in different ways, which this column numbers. The stack is that of the first.
    pub(super) differs: Option<Value>,
}

#[derive(Clone)]
pub struct Definition {
    pub level: Level,
    pub when: Cond,
    pub span: Span,
    pub mark: Mark,
    pub source: Source,
    /// `include_vars` was asked to merge it into the value that the name had.
    pub merges: bool,
    /// How many of the lane's blind spots came before it.
    pub(super) date: usize,
    /// As in [`Slot`].
    is_made: bool,
}

#[derive(Clone)]
pub enum Source {
    /// Templated when it is read.
    Written(Lazy),
    Stored(Value, Option<Doubt>),
    /// It may come from something that was not read.
    Unread(Value, Doubt),
}

/// Collects definitions until one is certain, unless all are wanted.
pub(super) struct Collector {
    pub name: Name,
    pub all: bool,
    pub found: Vec<Definition>,
    /// Where the inventory's definitions are left out, because the lane's hosts differ in them, and how they differ.
    pub gap: Option<(usize, Value)>,
}

impl TaskState<'_> {
    /// The definitions of a name here, or in the `hostvars` of `host`. With `all`, also those that a certain one hides.
    pub(super) fn stack(&self, host: Option<Who>, name: Name, all: bool) -> Rc<Stack> {
        let is_usual = host.is_none() && !all;
        if is_usual && let Some(stack) = self.cache.of(self.lane).stack(name) {
            return stack;
        }

        let races = host.is_some_and(|who| self.settled(who).is_some());
        let (mut out, magic) =
            (Collector::new(name, all || races || self.world.setup.config().merge_hashes), magic::find(&name));
        let _ = Origin::making(None, || match host {
            Some(who) => self.collect_for_host(who, magic, &mut out),
            None => self.collect_for_task(magic, &mut out),
        });
        let differs = self.fill_gap(&mut out);
        let (mut definitions, owner) = (out.found, host.unwrap_or(self.who()));
        if races {
            self.allow_for_race(owner, name, &mut definitions);
        }
        if magic.is_none() {
            self.add_unread(owner, name, &mut definitions);
        }
        if let Who::Host(host) = owner {
            Origin::making(None, || definitions.iter_mut().for_each(|definition| definition.localize(host)));
        }
        let lists_participants = magic.is_some_and(Magic::lists_participants);
        let stack = Rc::new(Stack { definitions, lasts: magic.is_none_or(Magic::lasts), lists_participants, differs });
        if is_usual && stack.lasts {
            self.cache.of(self.lane).set_stack(name, stack.clone());
        }
        stack
    }

    pub(super) fn defined_names(&self, host: Option<Who>) -> Vec<Marked<Name>> {
        let (lane, named) = (host.map_or(self.lane, |who| self.lane_of(who)), host.and_then(Who::host));
        let hosts = if named.is_some() { named.as_slice() } else { lane.hosts() };
        defined_names(self.world, lane, hosts, host.is_none().then_some(self.scope), self.task)
    }

    fn collect_for_task(&self, magic: Option<Magic>, out: &mut Collector) -> ControlFlow<()> {
        let (variables, scope, name) = (&self.lane.variables, self.scope, out.name);
        let (role, exports) = (scope.role.as_deref(), &self.world.exports);
        out.found(Level::Magic, self.magic(magic, name, false))?;
        self.collect_extra(out)?;
        out.bound(Level::IncludeParam, variables.items())?;
        let own = self.task.map(|task| (&task.keywords.vars, task.action.includes_tasks()));
        let frames = &scope.enclosing.frames;
        let blocks = frames
            .iter()
            .filter(|frame| !matches!(frame.kind, FrameKind::Play | FrameKind::RoleEntry))
            .map(|frame| (&frame.keywords.vars, frame.kind == FrameKind::Include));
        let enclosing = blocks.chain(own);
        out.layers(Level::IncludeParam, enclosing.clone().filter(|(_, params)| *params).map(|(vars, _)| vars))?;
        out.layers(Level::RoleParam, role.iter().flat_map(|role| &role.params))?;
        self.collect_set(self.lane, out)?;
        if matches!(name.as_str(), "tags" | "when") {
            // Ansible drops these two from the vars of tasks and blocks, but an import hands its own to the role.
            let imports = frames.iter().filter(|frame| frame.kind == FrameKind::ImportRole);
            out.layers(Level::TaskVar, imports.map(|frame| &frame.keywords.vars))?;
        } else {
            out.layers(Level::TaskVar, enclosing.filter(|(_, params)| !params).map(|(vars, _)| vars))?;
        }
        out.layers(Level::RoleVar, role.iter().flat_map(|role| &role.vars))?;
        out.guarded(Level::RoleVar, exports.vars().holding(name))?;
        out.guarded(Level::VarsFile, variables.vars_files())?;
        if let Some(&(_, span)) = scope.play.prompts.iter().find(|(prompt, _)| *prompt == name) {
            let answer = Sym::named(None, name, &shapes::STR, Traits::STATE).into();
            out.slot(Level::PlayVar, &Slot::new(Cond::TRUE, answer, Mark::SECRET, span))?;
        }
        out.layers(Level::PlayVar, scope.play.vars.iter())?;
        self.collect_inventory(self.who(), magic, out)?;
        out.layers(Level::RoleDefault, role.iter().flat_map(|role| &role.defaults))?;
        out.guarded(Level::RoleDefault, exports.defaults().holding(name))
    }

    fn collect_for_host(&self, who: Who, magic: Option<Magic>, out: &mut Collector) -> ControlFlow<()> {
        out.found(Level::Magic, self.magic(magic, out.name, true))?;
        self.collect_extra(out)?;
        self.collect_set(self.lane_of(who), out)?;
        self.collect_inventory(who, magic, out)
    }

    fn collect_extra(&self, out: &mut Collector) -> ControlFlow<()> {
        let (setup, name) = (&self.world.setup, out.name);

        if !setup.extra_vars.is_empty() {
            self.cache.names_read.borrow_mut().insert(name);
        }
        out.layers(Level::ExtraVar, setup.extra_vars.iter())?;
        let supplied = match setup.invocation.supplied.get(name) {
            Some(supply) => Some(supplied_value(name, &supply.choices, supply.optional)),
            None => setup.invocation.switches.get(&name).map(|choices| supplied_value(name, choices, true)),
        };
        out.found(Level::ExtraVar, supplied.map(Marked::public))
    }

    fn collect_set(&self, lane: &Lane, out: &mut Collector) -> ControlFlow<()> {
        for (slot, date) in lane.variables.writes(out.name).iter().rev() {
            out.add(Definition { date: *date, ..Definition::stored(Level::SetFact, slot) })?;
        }
        for (included, date) in lane.variables.included(out.name).iter().rev() {
            let definition = Definition::written(Level::IncludeVars, included.when, &included.var, included.mark);
            out.add(Definition { merges: included.merges, date: *date, ..definition })?;
        }
        ControlFlow::Continue(())
    }
}

/// The names that have a definition for one of these hosts of the lane, apart from facts and magic variables, and not in
/// the order of the alphabet. With no `scope`, those in `hostvars`.
pub fn defined_names(
    world: &World,
    lane: &Lane,
    hosts: &[HostId],
    scope: Option<&Scope>,
    task: Option<&Task>,
) -> Vec<Marked<Name>> {
    let variables = &lane.variables;
    let (mut layers, mut seen) = (Vec::from_iter(&world.setup.extra_vars), rustc_hash::FxHashSet::default());
    layers.extend(
        hosts.iter().flat_map(|&host| world.inventory_vars(host)).filter(|vars| seen.insert(Arc::as_ptr(vars))),
    );
    let mut names = Vec::from_iter(variables.names().chain(world.setup.invocation.supplied.names()));
    if let Some(scope) = scope {
        layers.extend(variables.vars_files().iter().map(|layer| &layer.vars).chain(&scope.play.vars));
        layers.extend(scope.enclosing.frames.iter().map(|frame| &frame.keywords.vars));
        layers.extend(task.map(|task| &task.keywords.vars));
        layers.extend(scope.role.iter().flat_map(|role| role.defaults.iter().chain(&role.vars).chain(&role.params)));
        names.extend(world.exports.defaults().names().chain(world.exports.vars().names()));
        names.extend(
            variables.items().iter().map(|(name, _)| *name).chain(scope.play.prompts.iter().map(|(name, _)| *name)),
        );
    }
    names.extend(layers.into_iter().flat_map(|vars| vars.entries.keys()));
    names.sort_unstable_by_key(|name| (name.precomputed_hash(), name.as_ptr()));
    names.dedup();
    names.into_iter().map(|name| world.hosts.marked(name)).collect()
}

impl Definition {
    fn new(level: Level, when: Cond, span: Span, mark: Mark, source: Source) -> Definition {
        Definition { level, when, span, mark, source, merges: false, date: 0, is_made: false }
    }

    pub(super) fn written(level: Level, when: Cond, var: &Var, mark: Mark) -> Definition {
        Definition::new(level, when, var.span, mark | Mark::secret_if(var.secret), Source::Written(var.value.clone()))
    }

    pub(super) fn stored(level: Level, slot: &Slot) -> Definition {
        let source = match slot.value.as_sym().filter(|sym| sym.op == Op::Template).and_then(|sym| sym.args[0].as_str())
        {
            Some(text) => {
                Source::Written(Lazy::text(text, Offsets::verbatim(Span { end: slot.span.start, ..slot.span })))
            }
            None => Source::Stored(slot.value.clone(), None),
        };
        Definition { is_made: slot.is_made, ..Definition::new(level, slot.when, slot.span, slot.mark, source) }
    }

    pub(super) fn unread(level: Level, when: Cond, value: Value, doubt: Doubt) -> Definition {
        Definition::new(level, when, Span::default(), Mark::PUBLIC, Source::Unread(value, doubt))
    }

    /// It does not come from a blind spot.
    pub fn is_read(&self) -> bool {
        !matches!(self.source, Source::Unread(..))
    }

    pub(super) fn is_made_by_a_template(&self) -> bool {
        self.is_made || matches!(&self.source, Source::Written(lazy) if makes_text(lazy))
    }

    fn localize(&mut self, host: HostId) {
        self.when = self.when.localize(host);
        if let Source::Stored(value, _) | Source::Unread(value, _) = &mut self.source {
            *value = value.localize(host);
        }
    }
}

/// Equal for an evaluation, which never sees where a name is written.
impl PartialEq for Definition {
    fn eq(&self, other: &Definition) -> bool {
        let is_same_source = match (&self.source, &other.source) {
            (Source::Written(own), Source::Written(theirs)) => is_same_text(own, theirs),
            (Source::Stored(own, doubt), Source::Stored(theirs, other)) => own == theirs && doubt == other,
            (Source::Unread(own, doubt), Source::Unread(theirs, other)) => own == theirs && doubt == other,
            _ => false,
        };
        is_same_source
            && (self.level, self.when, self.mark, self.merges) == (other.level, other.when, other.mark, other.merges)
            && self.is_made == other.is_made
    }
}

impl Eq for Definition {}

/// A template that has only moved differs too, since a log holds the places of its reads.
pub(super) fn is_same_text(old: &Lazy, new: &Lazy) -> bool {
    fn all<T>(old: &Arc<[T]>, new: &Arc<[T]>, is_same: impl Fn(&T, &T) -> bool) -> bool {
        Arc::ptr_eq(old, new)
            || (old.len() == new.len() && old.iter().zip(new.iter()).all(|(old, new)| is_same(old, new)))
    }
    match (&old.kind, &new.kind) {
        (LazyKind::Const(old), LazyKind::Const(new)) => same(old, new),
        _ if old.span != new.span => false,
        (LazyKind::Vault(old), LazyKind::Vault(new)) => old == new,
        (LazyKind::Template(old), LazyKind::Template(new)) => {
            Arc::ptr_eq(old, new) || (&old.text, &old.offsets) == (&new.text, &new.offsets)
        }
        (LazyKind::List(old), LazyKind::List(new)) => all(old, new, is_same_text),
        (LazyKind::Map(old), LazyKind::Map(new)) => {
            all(old, new, |old, new| is_same_text(&old.0, &new.0) && is_same_text(&old.1, &new.1))
        }
        _ => false,
    }
}

impl Collector {
    pub fn new(name: Name, all: bool) -> Collector {
        Collector { name, all, found: Vec::new(), gap: None }
    }

    pub fn add(&mut self, definition: Definition) -> ControlFlow<()> {
        let settled = !self.all && !definition.merges && definition.when.is_true();
        self.found.push(definition);
        if settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn slot(&mut self, level: Level, slot: &Slot) -> ControlFlow<()> {
        self.add(Definition::stored(level, slot))
    }

    pub fn found(&mut self, level: Level, found: Option<Marked<Found>>) -> ControlFlow<()> {
        let Some(Marked { value: Found { when, value, doubt }, mark }) = found else {
            return ControlFlow::Continue(());
        };
        self.add(Definition::new(level, when, Span::default(), mark, Source::Stored(value, doubt)))
    }

    pub fn slots(&mut self, level: Level, slots: &Slots) -> ControlFlow<()> {
        slots.get(self.name).map_or(ControlFlow::Continue(()), |slot| self.slot(level, slot))
    }

    pub fn bound(&mut self, level: Level, bindings: &[(Name, Slot)]) -> ControlFlow<()> {
        let name = self.name;
        bindings.iter().rev().filter(|(other, _)| *other == name).try_for_each(|(_, slot)| self.slot(level, slot))
    }

    pub fn guarded(&mut self, level: Level, layers: &[Layer]) -> ControlFlow<()> {
        let name = self.name;
        let mut holders = layers.iter().rev().filter_map(|layer| Some((layer, layer.vars.entries.get(&name)?)));
        holders.try_for_each(|(layer, var)| self.add(Definition::written(level, layer.when, var, layer.mark)))
    }

    fn layers<'a>(&mut self, level: Level, layers: impl DoubleEndedIterator<Item = &'a Arc<Vars>>) -> ControlFlow<()> {
        let name = self.name;
        let mut holders = layers.rev().filter_map(|vars| vars.entries.get(&name));
        holders.try_for_each(|var| self.add(Definition::written(level, Cond::TRUE, var, Mark::PUBLIC)))
    }
}

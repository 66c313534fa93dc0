//! Variable precedence: every definition of a name that is in effect, from the winner down.

use std::{ops::ControlFlow, sync::Arc};

use playproof_graph::{
    Name, Span,
    inventory::HostId,
    lazy::{LazyKind, Var, Vars},
};

use super::Eval;
use crate::{
    logic::{Cond, Sym, Traits, Who, shapes},
    state::{FrameKind, Lane, Slot, Slots},
    value::{Column, Found, Value},
};

/// From the highest precedence to the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    LoopVar,
    Magic,
    ExtraVar,
    IncludeParam,
    RoleParam,
    SetFact,
    IncludeVars,
    TaskVar,
    RoleVar,
    VarsFile,
    PlayVar,
    Fact,
    HostVar,
    GroupVar,
    RoleDefault,
    Connection,
}

pub struct Definition {
    pub level: Level,
    pub when: Cond,
    pub span: Span,
    pub secret: bool,
    pub source: Source,
    /// `include_vars` was asked to merge it into the value that the name had.
    pub merges: bool,
}

pub enum Source {
    /// Templated when it is read.
    Written(playproof_graph::lazy::Lazy),
    Stored(Value, Option<&'static str>),
}

/// Collects definitions until one is certain, unless all are wanted.
struct Collector {
    name: Name,
    all: bool,
    reach: Cond,
    found: Vec<Definition>,
}

impl Eval<'_> {
    /// With `all`, also those that a certain definition hides.
    pub fn definitions(&self, name: Name, all: bool) -> Vec<Definition> {
        let mut collector = Collector { name, all, reach: self.reach_here(), found: Vec::new() };
        let _ = match self.viewpoint {
            Some(who) => self.collect_for_host(who, &mut collector),
            None => self.collect_for_task(&mut collector),
        };
        let other = match self.viewpoint {
            Some(who @ Who::Host(host)) if who != self.lane.who() => Some(host),
            _ => None,
        };
        let (level, place) = (collector.found.first().map(|first| first.level), self.site.span.start);
        self.world.ties.look_up(other, level, (name, self.world.step, place));
        let host = self.viewpoint.map_or(self.lane, |who| self.lane_of(who)).hosts.first().copied();
        if self.world.gives_away(&name, host) {
            collector.found.iter_mut().filter(|found| !found.span.in_file()).for_each(|found| found.secret = true);
        }
        collector.found
    }

    /// The names that have a definition, apart from facts and magic variables.
    pub fn defined_names(&self) -> Vec<Name> {
        let lane = self.viewpoint.map_or(self.lane, |who| self.lane_of(who));
        let play = &self.scope.play;
        let (defaults, vars) = (play.role_defaults.borrow(), play.role_vars.borrow());
        let mut layers: Vec<&Arc<Vars>> =
            lane.group_vars.iter().map(|(_, vars)| vars).chain(&self.world.extra_vars).collect();
        layers.extend(lane.hosts.first().into_iter().flat_map(|&host| &self.world.host_vars[host]));
        let mut names: Vec<Name> =
            [&lane.facts, &lane.added].iter().flat_map(|slots| slots.0.keys()).copied().collect();
        names.extend(lane.included.keys().chain(lane.set.0.keys()).chain(&self.world.invocation.supplied));
        if self.viewpoint.is_none() {
            layers.extend(defaults.layers().iter().chain(vars.layers()).chain(&play.vars));
            layers.extend(lane.vars_files.iter().map(|(_, vars)| vars));
            layers.extend(
                self.scope
                    .frames
                    .iter()
                    .map(|frame| &frame.keywords.vars)
                    .chain(self.task.map(|task| &task.keywords.vars)),
            );
            layers.extend(
                self.scope.role.iter().flat_map(|role| role.defaults.iter().chain(&role.vars).chain(&role.params)),
            );
            names.extend(
                self.items
                    .iter()
                    .chain(&lane.items)
                    .map(|(name, _)| *name)
                    .chain(play.prompts.iter().map(|(name, _)| *name)),
            );
        }
        names.extend(layers.into_iter().flat_map(|vars| vars.entries.keys()));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Those of them that may be shown.
    pub fn shown_names(&self) -> impl Iterator<Item = Name> {
        self.defined_names().into_iter().filter(|name| !self.world.is_masked(name))
    }

    /// What is known to hold, in the terms of the lane whose definitions are being read.
    fn reach_here(&self) -> Cond {
        let is_shared = |host| self.world.lanes.of(host).hosts.len() > 1;
        if matches!(self.viewpoint, Some(Who::Host(host)) if is_shared(host)) { Cond::TRUE } else { self.reach }
    }

    pub(super) fn lane_of(&self, who: Who) -> &Lane {
        if let Who::Host(host) = who { self.world.lanes.of(host) } else { self.lane }
    }

    fn collect_for_task(&self, out: &mut Collector) -> ControlFlow<()> {
        let (lane, scope, name) = (self.lane, self.scope, out.name);
        let role = scope.role.as_deref();
        out.bound(Level::LoopVar, &self.items)?;
        out.found(Level::Magic, self.magic(name))?;
        self.collect_extra(out)?;
        out.slots(Level::SetFact, &self.returned.set)?;
        out.guarded(Level::IncludeVars, &self.returned.vars)?;
        out.bound(Level::IncludeParam, &lane.items)?;
        let own = self.task.map(|task| (&task.keywords.vars, task.action.includes_tasks()));
        let blocks = scope
            .frames
            .iter()
            .filter(|frame| !matches!(frame.kind, FrameKind::Play | FrameKind::RoleEntry))
            .map(|frame| (&frame.keywords.vars, frame.kind == FrameKind::Include));
        let enclosing = blocks.chain(own);
        out.layers(Level::IncludeParam, enclosing.clone().filter(|(_, params)| *params).map(|(vars, _)| vars))?;
        out.layers(Level::RoleParam, role.iter().flat_map(|role| &role.params))?;
        self.collect_set(lane, out)?;
        if matches!(name.as_str(), "tags" | "when") {
            // Ansible drops these two from the vars of tasks and blocks, but an import hands its own to the role.
            let imports = scope.frames.iter().filter(|frame| frame.kind == FrameKind::ImportRole);
            out.layers(Level::TaskVar, imports.map(|frame| &frame.keywords.vars))?;
        } else {
            out.layers(Level::TaskVar, enclosing.filter(|(_, params)| !params).map(|(vars, _)| vars))?;
        }
        out.layers(Level::RoleVar, role.iter().flat_map(|role| &role.vars))?;
        out.layers(Level::RoleVar, scope.play.role_vars.borrow_mut().holders(name).iter())?;
        out.guarded(Level::VarsFile, &lane.vars_files)?;
        if let Some(&(_, span)) = scope.play.prompts.iter().find(|(prompt, _)| *prompt == name) {
            let answer = Sym::named(None, name, &shapes::STR, Traits::STATE).into();
            out.slot(Level::PlayVar, &Slot { when: Cond::TRUE, value: answer, secret: true, span })?;
        }
        out.layers(Level::PlayVar, scope.play.vars.iter())?;
        self.collect_inventory(lane, lane.who(), out)?;
        out.layers(Level::RoleDefault, role.iter().flat_map(|role| &role.defaults))?;
        out.layers(Level::RoleDefault, scope.play.role_defaults.borrow_mut().holders(name).iter())?;
        out.found(Level::Connection, self.connection_variable(name))
    }

    fn collect_for_host(&self, who: Who, out: &mut Collector) -> ControlFlow<()> {
        out.found(Level::Magic, self.magic(out.name))?;
        self.collect_extra(out)?;
        self.collect_set(self.lane_of(who), out)?;
        self.collect_inventory(self.lane_of(who), who, out)
    }

    fn collect_extra(&self, out: &mut Collector) -> ControlFlow<()> {
        out.layers(Level::ExtraVar, self.world.extra_vars.iter())?;
        let supplied = self.world.invocation.supplied.contains(&out.name);
        out.found(
            Level::ExtraVar,
            supplied.then(|| Found::certain(Sym::named(None, out.name, &shapes::ANY, Traits::STATE))),
        )
    }

    fn collect_set(&self, lane: &Lane, out: &mut Collector) -> ControlFlow<()> {
        lane.set.0.get(&out.name).into_iter().flatten().rev().try_for_each(|slot| out.slot(Level::SetFact, slot))?;
        let mut included = lane.included.get(&out.name).into_iter().flatten().rev();
        included.try_for_each(|included| {
            out.add(Definition { merges: included.merges, ..written(Level::IncludeVars, included.when, &included.var) })
        })
    }

    fn collect_inventory(&self, lane: &Lane, who: Who, out: &mut Collector) -> ControlFlow<()> {
        let host = match (who, lane.hosts.first()) {
            (Who::Host(host), _) | (Who::Me, Some(&host)) => host,
            (Who::Me, None) => return ControlFlow::Continue(()),
        };
        out.found(Level::Fact, self.injected_fact(who, out.name))?;
        for (layer, vars) in self.world.host_vars[host].iter().enumerate().rev() {
            // `add_host` is laid over the inventory's own variables, below the files.
            if layer == 0 {
                out.slots(Level::HostVar, &lane.added)?;
            }
            match vars.entries.get(&out.name) {
                Some(var) if who == Who::Me && matches!(var.value.kind, LazyKind::Const(_)) => {
                    let value = self.host_var_column(out.name, layer);
                    out.slot(Level::HostVar, &Slot { when: Cond::TRUE, value, secret: var.secret, span: var.span })?;
                }
                Some(var) => out.var(Level::HostVar, Cond::TRUE, var)?,
                None => {}
            }
        }
        out.found(Level::HostVar, self.host_magic(who, host, out.name))?;
        out.guarded(Level::GroupVar, &lane.group_vars)
    }

    fn host_var_column(&self, name: Name, layer: usize) -> Value {
        self.column(name, layer, |host| {
            let var = self.world.host_vars[host].get(layer).and_then(|vars| vars.entries.get(&name));
            var.and_then(|var| var.value.as_const()).cloned().unwrap_or_default()
        })
    }

    /// A value for each host of the kind, computed once. The layer `usize::MAX` is for magic variables.
    pub(super) fn column(&self, name: Name, layer: usize, of: impl Fn(HostId) -> playproof_graph::Data) -> Value {
        let kind = &self.lane.kind;
        let compute = || {
            Column::value(
                kind.hosts.clone(),
                kind.hosts.iter().map(|&host| of(host)).collect(),
                name == "inventory_hostname",
            )
        };
        kind.columns.borrow_mut().entry((name, layer)).or_insert_with(compute).clone()
    }
}

fn written(level: Level, when: Cond, var: &Var) -> Definition {
    let source = Source::Written(var.value.clone());
    Definition { level, when, span: var.span, secret: var.secret, source, merges: false }
}

impl Collector {
    fn add(&mut self, definition: Definition) -> ControlFlow<()> {
        let settled = !self.all && !definition.merges && self.reach.implies(definition.when);
        self.found.push(definition);
        if settled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn var(&mut self, level: Level, when: Cond, var: &Var) -> ControlFlow<()> {
        self.add(written(level, when, var))
    }

    fn slot(&mut self, level: Level, slot: &Slot) -> ControlFlow<()> {
        let source = Source::Stored(slot.value.clone(), None);
        self.add(Definition { level, when: slot.when, span: slot.span, secret: slot.secret, source, merges: false })
    }

    fn found(&mut self, level: Level, found: Option<Found>) -> ControlFlow<()> {
        let Some(Found { when, value, doubt }) = found else { return ControlFlow::Continue(()) };
        self.add(Definition {
            level,
            when,
            span: Span::default(),
            secret: false,
            source: Source::Stored(value, doubt),
            merges: false,
        })
    }

    fn slots(&mut self, level: Level, slots: &Slots) -> ControlFlow<()> {
        slots.0.get(&self.name).map_or(ControlFlow::Continue(()), |slot| self.slot(level, slot))
    }

    fn bound(&mut self, level: Level, bindings: &[(Name, Slot)]) -> ControlFlow<()> {
        let name = self.name;
        bindings.iter().rev().filter(|(other, _)| *other == name).try_for_each(|(_, slot)| self.slot(level, slot))
    }

    fn layers<'a>(&mut self, level: Level, layers: impl DoubleEndedIterator<Item = &'a Arc<Vars>>) -> ControlFlow<()> {
        let name = self.name;
        layers.rev().filter_map(|vars| vars.entries.get(&name)).try_for_each(|var| self.var(level, Cond::TRUE, var))
    }

    fn guarded(&mut self, level: Level, layers: &[(Cond, Arc<Vars>)]) -> ControlFlow<()> {
        let name = self.name;
        let mut holders = layers.iter().rev().filter_map(|(when, vars)| Some((*when, vars.entries.get(&name)?)));
        holders.try_for_each(|(when, var)| self.var(level, when, var))
    }
}

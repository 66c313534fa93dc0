//! Decides what each read comes to, and which failures are findings.
//!
//! A fault is real if its condition can hold under the assumptions so far, whatever the opaque atoms turn out to
//! be. It is an error if the task can never pass, and a warning if it passes in some worlds. A warning's condition
//! is then assumed false, as the run would have stopped there, so one cause gives one finding.

mod explain;
mod findings;
mod reads;
mod setters;
mod spelling;

pub use explain::{task_ref, variable as missing_name, words};
pub use setters::{Question, Setter};
pub use spelling::{is_near, nearest};

use std::{rc::Rc, sync::Arc};

use indexmap::IndexMap;
use playproof_graph::{
    Name, Span,
    dependency::DefinitionKind,
    inventory::HostId,
    playbook::{Action, Task},
};

use crate::{
    eval::{CACHE, Eval, INPUT, Log},
    invocation::FactCache,
    logic::{Assumptions, Cond, Moment, Op, Traits, Who},
    report::{Finding, Input, Rule, Severity, Verdict},
    state::{BlindSpot, LaneId, Scope, VARS_PLUGIN, World},
    value::{Cause, Fault, Raised, Value},
};

/// Each search for a spelling goes through every name, so only this many failures get one.
const MOST_RESPELLED: usize = 500;

#[derive(Default)]
pub struct Ledger {
    reads: reads::Reads,
    assumptions: Assumptions,
    /// To be assumed once every lane has been judged, so that their order does not matter.
    pending: Vec<(LaneId, Cond)>,
    suspects: Vec<Suspect>,
    /// Findings that need no more thought, each with its step.
    plain: Vec<(u32, Finding)>,
    said: rustc_hash::FxHashSet<(Span, String)>,
    inputs: IndexMap<Name, Input>,
    batch: Batch,
}

/// Where something was evaluated.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scope: &'a Scope,
    pub task: Option<&'a Arc<Task>>,
    /// The task got past its `when`.
    pub ran: Cond,
    pub ignored: Cond,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Batch {
    play: usize,
    number: usize,
    size: usize,
}

/// A failure on one lane. It becomes a finding at the end, when the project's platforms are known.
struct Suspect {
    step: u32,
    batch: Batch,
    task: Option<Arc<Task>>,
    lane: LaneId,
    hosts: Rc<[HostId]>,
    /// All at one place and for one name; they may differ in the host that was read.
    faults: Vec<Rc<Fault>>,
    severity: Severity,
    /// It fails whenever the task runs.
    certain: bool,
    cond: Cond,
    /// The read is reached.
    path: Cond,
    moment: Moment,
    /// Found at the end: the hosts run supported platforms, and the assumptions allow `example`.
    platforms: Cond,
    example: Cond,
    remark: Option<Remark>,
    spelling: Option<Name>,
}

/// Why a failure is less than an error.
#[derive(Clone, Copy, PartialEq)]
enum Remark {
    Ignored,
    Rescued,
    ColdCache,
    /// Whether the task runs could not be computed.
    OpaqueGuard,
    Blind(Span, &'static str),
    /// The run has stopped for want of the same thing, at this earlier read.
    Repeat(Span),
}

/// The faults of one evaluation that are about the same read.
#[derive(Default)]
struct Group {
    faults: Vec<Rc<Fault>>,
    path: Cond,
    missing: Cond,
    cond: Cond,
}

impl Ledger {
    pub fn start_batch(&mut self, play: usize, size: usize) {
        self.batch = Batch { play, number: self.batch.number + 1, size };
    }

    pub fn assume(&mut self, lane: LaneId, cond: Cond) {
        self.pending.push((lane, cond));
    }

    pub fn narrow(&mut self) {
        for (lane, cond) in self.pending.drain(..) {
            self.assumptions.assume(cond, lane);
        }
    }

    /// The task fails under `when`, so the rest of the run may assume that it did not.
    pub fn fails(&mut self, world: &World, lane: LaneId, when: Cond, task: &Arc<Task>) {
        let is_deliberate = matches!(task.action, Action::Assert | Action::Fail);
        if !when.is_true() {
            return self.assume(lane, !when);
        }
        // Without a known inventory, a failure may be for want of what the user would supply.
        if is_deliberate && world.stand_in.is_none() {
            let message = if task.action == Action::Fail {
                "this `fail` is certain to be reached"
            } else {
                "this assertion is certain to fail"
            };
            let span = task
                .expressions
                .first()
                .or(task.keywords.when.first())
                .map_or(task.span, |expression| expression.span());
            let fault = Rc::new(Fault::other(Rule::FailingAssertion, span, message.into()));
            self.suspects.push(Suspect { faults: vec![fault], ..self.suspect(world, lane, Some(task)) });
        }
    }

    pub fn add(&mut self, step: u32, finding: Finding) {
        if self.said.insert((finding.span, finding.message.clone())) {
            self.plain.push((step, finding));
        }
    }

    /// Adds a finding unless the same is said of another place already.
    pub fn add_once(&mut self, step: u32, finding: Finding) {
        if !self.plain.iter().any(|(_, other)| other.message == finding.message) {
            self.plain.push((step, finding));
        }
    }

    /// Whether `cond` can hold for a host of the lane, given that the run has come this far.
    pub fn possible(&mut self, world: &World, lane: LaneId, cond: Cond) -> bool {
        self.assumptions.possible(cond, lane, &world.lanes)
    }

    pub fn give_up(&mut self, reason: &'static str) {
        self.reads.doubt_all(reason);
    }

    pub fn judge(&mut self, world: &World, lane: LaneId, log: &Log, exhausted: bool, context: Context) {
        self.reads.count(log, !context.ignored.is_false() || context.scope.rescued);
        if exhausted {
            self.reads.doubt_log(log, "the task is too large to analyze");
            let span = context.task.map_or_else(Span::default, |task| task.span);
            return self.add(
                world.step,
                Finding::plain(Rule::AnalysisLimit, Severity::Note, span, "this is too large to analyze".into()),
            );
        }
        let mut groups: IndexMap<(Span, Option<String>), Group> = IndexMap::new();
        for raised in &log.raised {
            let (cond, fault) = (raised.cond(), &raised.fault);
            match fault.doubt {
                _ if cond.is_false() => {}
                Some(reason) => {
                    self.doubt(world, lane, raised, reason);
                    // Had the key been absent, the run would have stopped here.
                    let stops = context.ignored.is_false() && !context.scope.rescued;
                    if stops
                        && matches!(&fault.cause, Cause::Key { key: Some(_), container } if container.as_sym().is_some_and(|sym| !sym.traits.has(Traits::OPAQUE)))
                    {
                        self.assume(lane, !cond);
                    }
                }
                None if matches!(fault.cause, Cause::Platform) => self.assume(lane, !cond),
                None => {
                    groups.entry((fault.span, explain::variable(fault))).or_default().add(raised);
                    for other in raised.those_behind().filter(|other| cond.meets(other.cond())) {
                        // More reads of the same name in one definition share its finding.
                        let (own, place) = (explain::variable(&other.fault), other.fault.span);
                        let first = groups.keys().find(|(_, known)| *known == own).map_or(place, |(first, _)| *first);
                        groups.entry((first, own)).or_default().add(&raised.then(other));
                    }
                }
            }
        }
        let groups: Vec<Group> =
            groups.into_values().filter(|group| self.assumptions.possible(group.cond, lane, &world.lanes)).collect();
        let any = Cond::any(groups.iter().map(|group| group.cond));
        let mut never = |cond: Cond| !self.assumptions.possible(cond, lane, &world.lanes);
        let alone: Vec<bool> = groups.iter().map(|group| never((context.ran | group.path) & !group.cond)).collect();
        let together: Vec<bool> =
            groups.iter().map(|group| !alone.contains(&true) && never((context.ran | group.path) & !any)).collect();
        for (index, group) in groups.into_iter().enumerate() {
            self.weigh(world, lane, group, alone[index] || together[index], context);
        }
    }

    fn doubt(&mut self, world: &World, lane: LaneId, raised: &Raised, reason: &'static str) {
        let is_input = reason == INPUT;
        if (self.reads.is_doubted(&raised.fault) && !is_input)
            || !self.assumptions.possible(raised.cond(), lane, &world.lanes)
        {
            return;
        }
        self.reads.mark(&raised.fault, Verdict::Unknown, reason);
        if let Some(name) = explain::variable(&raised.fault).map(|name| Name::from(&name)).filter(|_| is_input) {
            let input = self.inputs.entry(name).or_insert(Input { name, required: false, reads: Vec::new() });
            // A read behind a test of another input does not make this one necessary.
            let asks_other = |atom: &crate::logic::Atom| {
                atom.subject()
                    .args
                    .first()
                    .and_then(|arg| arg.as_sym())
                    .is_some_and(|sym| matches!(sym.op, Op::Leaf { owner: None, name: other, .. } if other != name))
            };
            input.required |= !raised.path.atoms().iter().any(|atom| atom.subject().op == Op::Has && asks_other(atom));
            if !input.reads.contains(&raised.fault.span) {
                input.reads.push(raised.fault.span);
            }
        }
    }

    fn weigh(&mut self, world: &World, lane: LaneId, group: Group, certain: bool, context: Context) {
        let fault = group.faults[0].clone();
        let name = if let Cause::Name { name, .. } = fault.cause { Some(name) } else { None };
        let defined_nowhere = || name.is_some_and(|name| !is_defined_anywhere(world, name));
        let mut possible = |cond: Cond| self.assumptions.possible(cond, lane, &world.lanes);
        let is_until = matches!(fault.cause, Cause::Other { rule: Rule::UnguardedUntil, .. });
        let is_sure = is_until || possible(group.cond.surely());
        let is_broken_anyway = matches!(
            fault.cause,
            Cause::Other { rule: Rule::TemplateSyntax | Rule::UnknownPlugin | Rule::UnsupportedVersion, .. }
        );
        let is_told =
            is_sure || (possible(group.path & group.missing.surely()) && (is_broken_anyway || defined_nowhere()));
        let may_define = |spot: &&BlindSpot| spot.any_name || (spot.reason == VARS_PLUGIN && defined_nowhere());
        let blind = name.and_then(|_| world.blind_spots.iter().find(may_define));
        let cached = world.config.persistent_fact_cache.is_some()
            && world.invocation.fact_cache != FactCache::Cold
            && name.is_some_and(|name| is_cacheable(world, name));
        if !is_told || blind.is_some() || (cached && world.invocation.fact_cache == FactCache::Warm) {
            let reason = blind.map_or("it hangs on a condition that playproof cannot compute", |spot| spot.reason);
            return group
                .faults
                .iter()
                .filter(|_| !cached)
                .for_each(|fault| self.reads.mark(fault, Verdict::Unknown, reason));
        }
        let is_cache = |atom: &crate::logic::Atom| matches!(atom.subject().op, Op::Leaf { name, .. } if name == CACHE);
        let warm =
            group.cond.atoms().iter().filter(|atom| is_cache(atom)).fold(Cond::TRUE, |all, atom| all & atom.cond());
        let unseen = world.blind_spots.iter().find(|spot| spot.blinds_others()).filter(|_| defined_nowhere());
        let earlier = self
            .suspects
            .iter()
            .find(|earlier| earlier.forestalls(world, lane, &fault, group.cond))
            .map(|earlier| earlier.faults[0].span);
        let remark = match unseen {
            _ if earlier.is_some() => earlier.map(Remark::Repeat),
            _ if group.cond.implies(context.ignored) => Some(Remark::Ignored),
            _ if context.scope.rescued => Some(Remark::Rescued),
            _ if cached || (!warm.is_true() && !possible(group.cond & warm)) => Some(Remark::ColdCache),
            _ if !is_sure => Some(Remark::OpaqueGuard),
            Some(spot) => Some(Remark::Blind(spot.span, spot.reason)),
            None => None,
        };
        let severity = match remark {
            None if certain => Severity::Error,
            Some(Remark::Ignored) if certain && is_sure => Severity::Warning,
            Some(Remark::Ignored | Remark::Rescued | Remark::Repeat(_)) => Severity::Note,
            _ => Severity::Warning,
        };
        if severity == Severity::Warning && !certain && is_sure && !matches!(fault.cause, Cause::Other { .. }) {
            self.assume(lane, !group.cond);
        }
        let spelling = name.filter(|_| self.suspects.len() < MOST_RESPELLED && defined_nowhere()).and_then(|name| {
            let eval =
                Eval::new(world, &world.lanes[lane], context.scope, context.task.map(|task| &**task), Cond::TRUE);
            nearest(&name, eval.shown_names().map(|name| name.as_str())).map(Name::from)
        });

        self.suspects.push(Suspect {
            faults: group.faults,
            severity,
            certain,
            cond: group.cond,
            path: group.path,
            remark,
            spelling,
            ..self.suspect(world, lane, context.task)
        });
    }

    fn suspect(&self, world: &World, lane: LaneId, task: Option<&Arc<Task>>) -> Suspect {
        Suspect {
            step: world.step,
            batch: self.batch,
            task: task.cloned(),
            lane,
            hosts: world.lanes[lane].hosts.clone(),
            faults: Vec::new(),
            severity: Severity::Error,
            certain: true,
            cond: Cond::TRUE,
            path: Cond::TRUE,
            moment: self.assumptions.now(),
            platforms: Cond::TRUE,
            example: Cond::TRUE,
            remark: None,
            spelling: None,
        }
    }
}

impl Group {
    fn add(&mut self, raised: &Raised) {
        (self.path, self.missing, self.cond) =
            (self.path | raised.path, self.missing | raised.missing, self.cond | raised.cond());
        self.faults.push(raised.fault.clone());
    }
}

impl Remark {
    /// It may not fail at all.
    fn is_doubt(self) -> bool {
        !matches!(self, Remark::Ignored | Remark::Rescued | Remark::Repeat(_))
    }
}

impl Suspect {
    /// Whether this error has stopped the lane's hosts, for want of the same thing, wherever `cond` holds.
    fn forestalls(&self, world: &World, lane: LaneId, fault: &Fault, cond: Cond) -> bool {
        let is_same = match (&self.faults[0].cause, &fault.cause) {
            (Cause::Name { name, of }, Cause::Name { name: other, of: theirs }) => (name, of) == (other, theirs),
            (Cause::Fact { name, of }, Cause::Fact { name: other, of: theirs }) => (name, of) == (other, theirs),
            (
                Cause::Key { key, container: Value::Map(map) },
                Cause::Key { key: other, container: Value::Map(theirs) },
            ) => key == other && map.origin.is_some() && map.origin == theirs.origin,
            _ => false,
        };
        let is_earlier = self.severity == Severity::Error && self.step < world.step && self.task.is_some();
        is_same
            && is_earlier
            && world.lanes.descends(lane, self.lane)
            && cond.implies(world.lanes[lane].adopt(self.cond))
    }

    /// The hosts that lack the variable: those that were read, or else the task's own.
    fn owners(&self) -> Vec<HostId> {
        let read = self.faults.iter().flat_map(|fault| match fault.cause {
            Cause::Name { of: Some(Who::Host(host)), .. } | Cause::Fact { of: Who::Host(host), .. } => vec![host],
            _ => self.hosts.to_vec(),
        });
        std::collections::BTreeSet::from_iter(read).into_iter().collect()
    }
}

fn is_defined_anywhere(world: &World, name: Name) -> bool {
    let is_fact = name
        .strip_prefix("ansible_")
        .is_some_and(|short| crate::ansible::tables::facts::fact(short, world.dialect.ansible).is_some());
    let in_inventory = || {
        world.lanes.iter().any(|lane| lane.set.0.contains_key(&name) || lane.facts.0.contains_key(&name))
            || setters::in_inventory(world, name).is_some()
    };
    is_fact || in_inventory() || world.graph().kinds(name).next().is_some()
}

/// Whether an earlier run may have left the variable in the fact cache.
fn is_cacheable(world: &World, name: Name) -> bool {
    let definitions = world.graph().definitions(name);
    let mut setters = definitions
        .iter()
        .filter(|found| found.kind == DefinitionKind::SetFact)
        .filter_map(|found| found.task.as_ref());
    setters.any(|task| task.arg("cacheable").is_some_and(|flag| flag.as_const().is_none_or(|flag| flag.truthy())))
}

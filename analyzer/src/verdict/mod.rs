//! Decides what each read comes to, and which failures are findings.
//!
//! A fault is real if its condition can hold under the assumptions so far. The ledger gathers the evidence about it,
//! and `table.rs` gives the verdict. A warning's condition is then assumed false, as the run would have stopped
//! there, so one cause gives one finding.
//!
//! This layer never evaluates anything, and never words anything.

mod assumptions;
mod blind_spots;
mod expected;
mod failure;
mod platforms;
mod reads;
mod settings;
mod table;

pub use blind_spots::BlindSpots;
pub use failure::{Failure, Merged};
pub use reads::{Reads, Tally};
pub use table::Remark;

use std::{path::Path, rc::Rc, sync::Arc};

use indexmap::IndexMap;
use playproof_graph::{
    Name, Span,
    dependency::Node,
    jinja::walk,
    playbook::{Conditional, Task},
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    assumptions::Assumptions,
    expected::{Expectations, Ran},
    failure::Batch,
    reads::Met,
    table::{Evidence, Judgement},
};
use crate::{
    ansible::Platforms,
    domain::{
        Atom, BlindSpot, Cause, Cond, Doubt, Fault, Log, Mark, Marked, Note, Obstacle, Op, Origin, Phrases, Raised,
        Sym, Traits, Value, choice_symbols, nearest,
    },
    invocation::Invocation,
    report::{Input, Rule, Severity},
    state::{LaneId, Scope, World},
    vars::{FACT_CACHE, defined_names, is_defined_anywhere, is_fact, is_misspelt},
};

/// Each search for a spelling goes through every name, so only this many failures get one.
const MOST_RESPELLED: usize = 500;

#[derive(Default)]
pub struct Ledger {
    reads: Reads,
    assumptions: Assumptions,
    /// To be assumed once every lane has been judged, so that their order does not matter.
    pending: Vec<(LaneId, Cond)>,
    failures: Vec<Failure>,
    /// The positions of each lane's own.
    failures_of: FxHashMap<LaneId, Vec<usize>>,
    blind_spots: BlindSpots,
    inputs: IndexMap<Name, Input>,
    /// The names that were left to an inventory, each with the first place that asked.
    asked_inputs: IndexMap<Name, Span>,
    phrases: Phrases,
    /// The tasks that tell whether a path is there.
    tasks: Vec<Ran>,
    /// The message of each assertion that may fail, by its step and lane.
    messages: FxHashMap<(u32, LaneId), Marked<Name>>,
    files: FxHashSet<Name>,
    /// The task files that an include or an import has named.
    included: FxHashSet<Name>,
    /// The definitions whose notes have been taken.
    noted: FxHashSet<Origin>,
    batch: Batch,
    /// The latest step in which an evaluation met a blind spot.
    last_gave_up: Option<u32>,
}

/// Where something was evaluated.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub lane: LaneId,
    pub step: u32,
    pub scope: &'a Scope,
    pub task: Option<&'a Arc<Task>>,
    /// The task got past its `when`.
    pub ran: Cond,
    pub ignored: Cond,
    /// The evaluation cannot be trusted, because of the blind spot that is named here.
    pub voided_by: Option<Span>,
    /// Another lane has the same evaluation at this step.
    pub is_shared: bool,
}

/// All that a run has shown.
pub struct Verdicts {
    pub failures: Vec<Merged>,
    pub reads: Reads,
    pub blind_spots: BlindSpots,
    pub inputs: Vec<Input>,
    pub phrases: Phrases,
    pub files: FxHashSet<Name>,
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
    pub fn new(invocation: &Invocation) -> Ledger {
        let switches = invocation.switches.iter().flat_map(|(name, choices)| choice_symbols(*name, choices));
        Ledger { assumptions: Assumptions::with_switches(switches.collect()), ..Ledger::default() }
    }

    pub fn start_batch(&mut self, size: usize) {
        self.batch = Batch { number: self.batch.number + 1, size };
    }

    pub fn assume(&mut self, lane: LaneId, cond: Cond) {
        self.pending.extend((!cond.is_true()).then_some((lane, cond)));
    }

    pub fn narrow(&mut self) {
        for (lane, cond) in self.pending.drain(..) {
            self.assumptions.assume(cond, lane);
        }
    }

    /// Whether `cond` can hold for a host of the lane, given that the run has come this far.
    pub fn possible(&mut self, world: &World, lane: LaneId, cond: Cond) -> bool {
        self.assumptions.possible(cond, lane, &world.lanes)
    }

    pub fn phrases(&self) -> &Phrases {
        &self.phrases
    }

    pub fn blind_spots(&self) -> &BlindSpots {
        &self.blind_spots
    }

    pub fn uses(&mut self, file: Name) {
        self.files.insert(file);
    }

    pub fn includes(&mut self, file: Name) {
        self.included.insert(file);
    }

    pub fn add_blind_spot(&mut self, spot: &Rc<BlindSpot>) {
        self.blind_spots.add(spot);
    }

    /// Takes the phrases, files and inputs of a log, whether or not it is then judged.
    pub fn take_notes(&mut self, log: &Log) {
        for note in &log.notes {
            match *note {
                Note::Phrase(phrased) => self.phrases.record(phrased),
                Note::File(file) => self.uses(file),
                Note::Input(name, span) => drop(self.asked_inputs.entry(name).or_insert(span)),
                Note::GaveUp(..) | Note::Says(_) | Note::Unguarded(..) | Note::Pardoned(..) => {}
            }
        }
        for inner in &log.nested {
            if self.noted.insert(inner.what.origin) {
                self.take_notes(&inner.what.log);
            }
        }
    }

    /// The task fails under `when`, so the rest of the run may assume that it did not. If it is certain to, and is
    /// there to stop the run, `assertion` gives its fault.
    pub fn fails(&mut self, world: &World, when: Cond, occasion: Occasion, assertion: impl FnOnce() -> Option<Fault>) {
        if !when.as_written().is_true() {
            return self.assume(occasion.lane, !when);
        }
        // Without a known inventory, a failure may be for want of what the user would supply.
        let Some(fault) = assertion().filter(|_| world.hosts.stand_in().is_none()) else { return };
        let tests = occasion.task.iter().flat_map(|task| task.expressions.iter().chain(&task.keywords.when));
        let names = tests.flat_map(|test| match test {
            Conditional::Text(snippet) => walk::reads(snippet.expression()),
            Conditional::Other(_) => Vec::new(),
        });
        let demands = names.map(|(name, _)| name).collect();
        self.add_failure(Failure { faults: vec![Rc::new(fault)], demands, ..self.failure(world, occasion) });
    }

    /// Returns the blind spots that the evaluation met, each with its condition.
    pub fn judge(&mut self, world: &World, log: &Log, occasion: Occasion) -> Vec<(Cond, Rc<BlindSpot>)> {
        let Occasion { lane, ran, ignored, scope, .. } = occasion;
        if let Some(task) =
            occasion.task.filter(|task| !ran.is_false() && !occasion.is_shared && Ran::is_worth_keeping(task))
        {
            self.tasks.push(Ran { task: task.clone(), step: occasion.step, when: ran });
        }
        if let Some(Note::Says(message)) = log.notes.iter().find(|note| matches!(note, Note::Says(_))) {
            self.messages.insert((occasion.step, lane), *message);
        }
        let is_forgiven = !ignored.is_false() || scope.enclosing.rescued;
        let is_counted = occasion.is_shared && self.last_gave_up != Some(occasion.step);
        let Met { mut spots, unguarded } = if is_counted { Met::default() } else { self.reads.count(log, is_forgiven) };
        if !spots.is_empty() {
            self.last_gave_up = Some(occasion.step);
        }
        // What is in the way only where another blind spot changes something is part of that one's doubt.
        spots.retain(|(when, spot)| spot.voids_task || self.possible(world, lane, when.as_written()));
        spots.iter().for_each(|(_, spot)| self.blind_spots.add(spot));
        if let Some(spot) =
            occasion.voided_by.or(spots.iter().find(|(_, spot)| spot.voids_task).map(|(_, spot)| spot.span))
        {
            self.reads.doubt_log(log, occasion.task.map_or(Vec::new(), |task| written_reads(world, task.span)), spot);
            return spots;
        }
        let mut groups: IndexMap<(Span, Option<String>), Group> = IndexMap::new();
        for raised in &log.raised {
            let (cond, fault) = (raised.cond(), &raised.fault);
            match (fault.doubt, &fault.cause) {
                _ if cond.is_false() => {}
                // Whether the plugin looks at the value is not known, but the name is a mistake either way.
                (Some(Doubt::PassedToPlugin), _) if is_a_misspelling(world, fault) => {
                    let path = raised.path & Sym::opaque().truth();
                    groups.entry((fault.span, fault.variable())).or_default().add(&Raised { path, ..raised.clone() });
                }
                (Some(doubt), cause) => {
                    self.doubt(world, lane, raised, doubt);
                    // Had the key been absent, the run would have stopped here.
                    let is_of_the_run =
                        |container: &Value| container.as_sym().is_some_and(|sym| !sym.traits.has(Traits::OPAQUE));
                    if !is_forgiven
                        && matches!(cause, Cause::Key { key: Some(_), container } if is_of_the_run(&container.value))
                    {
                        self.assume(lane, !cond);
                    }
                }
                (None, Cause::Platform) if platforms::is_declared(world, cond) => {
                    let rule = if fault.read.is_some() { Rule::UndefinedKey } else { Rule::MissingFile };
                    let unsupported = Fault::other(rule, fault.span, "nothing here matches the platform");
                    let fault = Rc::new(Fault { read: fault.read, via: fault.via.clone(), ..unsupported });
                    groups.entry((fault.span, None)).or_default().add(&Raised { fault, ..raised.clone() });
                }
                (None, Cause::Platform) => self.assume(lane, !cond),
                (None, _) => {
                    groups.entry((fault.span, fault.variable())).or_default().add(raised);
                    for other in raised.those_behind().filter(|other| cond.meets(other.cond())) {
                        // More reads of the same name in one definition share its finding.
                        let (own, place) = (other.fault.variable(), other.fault.span);
                        let first = groups.keys().find(|(_, known)| *known == own).map_or(place, |(first, _)| *first);
                        groups.entry((first, own)).or_default().add(&raised.then(other));
                    }
                }
            }
        }
        let (groups, impossible): (Vec<_>, Vec<_>) =
            groups.into_values().partition(|group| self.possible(world, lane, group.cond));
        impossible.into_iter().for_each(|group| self.judge_spared(world, group, Remark::RuledOut, occasion));
        for (path, fault) in unguarded {
            if !groups.iter().flat_map(|group| &group.faults).any(|raised| raised.span == fault.span) {
                let group = Group { faults: vec![fault], path, missing: Cond::TRUE, cond: path };
                self.judge_spared(world, group, Remark::Hidden, occasion);
            }
        }
        let any = Cond::any(groups.iter().map(|group| group.cond));
        // What one item of a list has been assumed to be says nothing of the others.
        let mut never = |cond: Cond| !self.possible(world, lane, cond.as_written().for_some(&Atom::is_of_an_item));
        // Where an earlier key of the same read may be absent, the read fails too.
        let or_earlier = |group: &Group| {
            let is_earlier = |raised: &&Raised| {
                raised.fault.doubt == Some(Doubt::OpenShape)
                    && group.faults.iter().any(|own| own.read == raised.fault.read)
            };
            group.cond | Cond::any(log.raised.iter().filter(is_earlier).map(Raised::cond))
        };
        let alone = Vec::from_iter(groups.iter().map(|group| never((ran | group.path) & !or_earlier(group))));
        let together =
            Vec::from_iter(groups.iter().map(|group| !alone.contains(&true) && never((ran | group.path) & !any)));
        for (index, group) in groups.into_iter().enumerate() {
            let evidence =
                Evidence { always: alone[index] || together[index], ..self.evidence(world, &group, occasion) };
            self.decide(world, group, evidence, occasion);
        }
        spots
    }

    pub fn close(mut self, world: &World) -> Verdicts {
        self.reads.doubt_files(|file| {
            let reruns = |spot: &&BlindSpot| spot.may_rerun(Path::new(file.as_str()), self.included.contains(&file));
            self.blind_spots.iter().find(reruns).map(|spot| spot.span)
        });
        let mut failures = std::mem::take(&mut self.failures);
        // A misspelling that fails one task needs no word about another that hides it.
        let is_hidden = |failure: &Failure| failure.remark == Some(Remark::Hidden);
        let failing = failures.iter().filter(|it| !is_hidden(it)).flat_map(|it| &it.faults);
        let failing = FxHashSet::from_iter(failing.map(|fault| fault.span));
        failures.retain(|failure| !is_hidden(failure) || !failing.contains(&failure.faults[0].span));
        let expectations = Expectations::new(world, &self.phrases, &self.files, &self.tasks);
        failures.retain_mut(|failure| expectations.settle(failure, &mut self.assumptions));
        settings::assign(world, &self.assumptions, &mut failures);
        let mut failures = failure::merge(failures);
        failures.iter_mut().for_each(|merged| expectations.illustrate(&mut merged.failures[0], &mut self.assumptions));
        let Ledger { reads, blind_spots, mut inputs, asked_inputs, phrases, files, .. } = self;
        for (name, first) in asked_inputs {
            // The graph does not see a name that is computed.
            let reads =
                || Some(world.setup.whole_graph().reads(name)).filter(|reads| !reads.is_empty()).unwrap_or(vec![first]);
            inputs.entry(name).or_insert_with(|| Input { name, required: false, reads: reads() });
        }
        inputs.sort_unstable_keys();
        Verdicts { failures, reads, blind_spots, inputs: inputs.into_values().collect(), phrases, files }
    }

    /// A misspelt name is not proven by the mere fact that the run is spared its failure.
    fn judge_spared(&mut self, world: &World, group: Group, spared: Remark, occasion: Occasion) {
        let is_spared_so =
            |ledger: &mut Ledger| ledger.possible(world, occasion.lane, group.path) == (spared == Remark::Hidden);
        if !group.cond.as_written().is_false() && is_a_misspelling(world, &group.faults[0]) && is_spared_so(self) {
            let evidence = Evidence {
                as_written: true,
                spared: Some(spared),
                surely_missing: true,
                defined_nowhere: true,
                mistake: true,
                ..Evidence::default()
            };
            self.decide(world, group, evidence, occasion);
        }
    }

    fn doubt(&mut self, world: &World, lane: LaneId, raised: &Raised, doubt: Doubt) {
        let fault = &raised.fault;
        let lists_its_name = matches!(
            (doubt, &fault.cause),
            (Doubt::Input | Doubt::BlindSpot(_), Cause::Name { .. } | Cause::Fact { .. })
        );
        if (self.reads.is_doubted(fault) && !lists_its_name) || !self.possible(world, lane, raised.cond()) {
            return;
        }
        let obstacle = if let Cause::Key { container, .. } = &fault.cause { container.value.obstacle() } else { None };
        self.reads.doubt(fault, doubt, obstacle.or_else(|| raised.missing.obstacle()));
        let Some(name) = fault.variable().map(|name| Name::from(&name)) else { return };
        match doubt {
            _ if !lists_its_name || fault.mark.has(Mark::SECRET | Mark::PRIVATE) => {}
            Doubt::BlindSpot(spot) if self.possible(world, lane, raised.cond().as_written()) => {
                self.blind_spots.attribute(name, spot)
            }
            Doubt::Input => {
                let input = self.inputs.entry(name).or_insert(Input { name, required: false, reads: Vec::new() });
                // A read behind a test of another input does not make this one necessary.
                let is_other = |sym: &Sym| matches!(sym.op, Op::Leaf { owner: None, name: other, .. } if other != name);
                let asks_other =
                    |test: Sym| test.op == Op::Has && test.args.first().and_then(Value::as_sym).is_some_and(is_other);
                input.required |= !raised.path.atoms().into_iter().map(Atom::subject).any(asks_other);
                if !input.reads.contains(&fault.span) {
                    input.reads.push(fault.span);
                }
            }
            _ => {}
        }
    }

    /// All but whether it always happens, which depends on the other groups.
    fn evidence(
        &mut self,
        world: &World,
        group: &Group,
        Occasion { lane, step, scope, ignored, .. }: Occasion,
    ) -> Evidence {
        let (fault, cond) = (&group.faults[0], group.cond.as_written());
        let name = if let Cause::Name { name, .. } = fault.cause { Some(name) } else { None };
        let rule = if let Cause::Other { rule, .. } = fault.cause { Some(rule) } else { None };
        let mut possible = |cond: Cond| self.assumptions.possible(cond, lane, &world.lanes);
        let as_written = possible(cond);
        let sure = as_written && (rule == Some(Rule::UnguardedUntil) || possible(cond.surely()));
        let is_cache = |atom: &Atom| matches!(atom.subject().op, Op::Leaf { name, .. } if name == FACT_CACHE);
        let warm = cond.atoms().into_iter().filter(is_cache).fold(Cond::TRUE, |all, atom| all & atom.cond());
        let is_invalid = matches!(rule, Some(Rule::TemplateSyntax | Rule::UnknownPlugin | Rule::UnsupportedVersion));
        let is_behind = !as_written && group.path.atoms().into_iter().any(is_of_a_failing_conditional);
        // What is behind a failing `when` comes after that, though it may be in the same step.
        let (step, cond) = if is_behind { (step + 1, group.cond) } else { (step, cond) };
        let own = world.lanes.ancestry(lane).filter_map(|lane| self.failures_of.get(&lane)).flatten();
        let earlier = own
            .filter(|&&index| self.failures[index].precedes(world, lane, step, fault, cond))
            .min()
            .map(|&index| &self.failures[index]);
        let is_mistake = |name: Name| {
            is_a_misspelling(world, fault) || (is_behind && (earlier.is_some() || is_fact_not_injected(world, name)))
        };
        Evidence {
            as_written,
            sure,
            spared: None,
            // The right side of an `or` carries its guard in `missing`, yet a misspelt name is missing under any.
            surely_missing: sure
                || possible(group.path & group.missing.surely())
                || (as_written && is_a_misspelling(world, fault)),
            always: false,
            defined_nowhere: name.is_some_and(|name| !is_defined_anywhere(world, name)),
            mistake: !sure && (is_invalid || name.is_some_and(is_mistake)),
            needs_warm_cache: !warm.is_true() && !possible(cond & warm),
            stopped_at: if as_written || is_behind { earlier.map(|earlier| earlier.faults[0].span) } else { None },
            ignored: group.cond.implies(ignored) || (as_written && cond.implies(ignored.as_written())),
            rescued: scope.enclosing.rescued,
            may_be_in: name.and_then(|name| blind_spots::may_define(world, lane, scope, name)),
        }
    }

    fn decide(&mut self, world: &World, group: Group, evidence: Evidence, occasion: Occasion) {
        let (severity, remark) = match evidence.judge() {
            Judgement::Unknown => {
                let doubt = match self.blind_spots.iter().next() {
                    Some(first) if !evidence.as_written => match group.cond.obstacle() {
                        Some(Obstacle::FailingConditional(_)) => Doubt::OpaqueCondition,
                        Some(Obstacle::BlindSpot(spot)) => Doubt::BlindSpot(spot),
                        _ => Doubt::BlindSpot(first.span),
                    },
                    _ => Doubt::OpaqueCondition,
                };
                return group.faults.iter().for_each(|fault| self.reads.doubt(fault, doubt, group.cond.obstacle()));
            }
            Judgement::Finding(severity, remark) => (severity, remark),
        };
        let (cause, lane) = (&group.faults[0].cause, &world.lanes[occasion.lane]);
        let as_written = |cond: Cond| if evidence.as_written { cond.as_written() } else { cond };
        // With open switches, that would rule out a setting because of one fault, and so hide its others.
        let narrows = world.setup.invocation.switches.is_empty() && !matches!(cause, Cause::Other { .. });
        if narrows && severity == Severity::Warning && !evidence.always && evidence.sure {
            self.assume(lane.id(), !group.cond);
        }
        let spelling = match cause {
            Cause::Name { name, .. } if evidence.defined_nowhere && self.failures.len() < MOST_RESPELLED => {
                let names = defined_names(
                    world,
                    lane,
                    lane.hosts().get(..1).unwrap_or_default(),
                    Some(occasion.scope),
                    occasion.task.map(|task| &**task),
                );
                nearest(name, names.iter().filter(|name| name.mark == Mark::PUBLIC).map(|name| name.value.as_str()))
                    .map(Name::from)
            }
            _ => None,
        };
        let (always, cond, path) = (evidence.always, as_written(group.cond), as_written(group.path));
        let is_mistake = evidence.defined_nowhere || evidence.mistake;
        self.add_failure(Failure {
            faults: group.faults,
            is_mistake,
            missing: as_written(group.missing),
            severity,
            always,
            cond,
            path,
            remark,
            spelling,
            // What was assumed would leave no world in which to show it.
            moment: if remark == Some(Remark::RuledOut) { Default::default() } else { self.assumptions.now() },
            ..self.failure(world, occasion)
        });
    }

    fn add_failure(&mut self, failure: Failure) {
        self.failures_of.entry(failure.lane).or_default().push(self.failures.len());
        self.failures.push(failure);
    }

    fn failure(&self, world: &World, Occasion { lane, step, task, scope, ran, .. }: Occasion) -> Failure {
        Failure {
            step,
            batch: self.batch,
            task: task.cloned(),
            lane,
            hosts: world.lanes[lane].hosts().clone(),
            always: true,
            cond: Cond::TRUE,
            missing: Cond::TRUE,
            ran: ran.as_written(),
            path: Cond::TRUE,
            moment: self.assumptions.now(),
            enclosing: scope.enclosing.frames.iter().map(|frame| frame.keywords.clone()).collect(),
            says: self.messages.get(&(step, lane)).copied(),
            is_mistake: true,
            platforms: Platforms::ALL,
            shown: Cond::TRUE,
            narrowed: Cond::TRUE,
            ..Failure::default()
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

fn is_a_misspelling(world: &World, fault: &Fault) -> bool {
    let Cause::Name { name, .. } = fault.cause else { return false };
    if fault.is_near_a_local { !is_defined_anywhere(world, name) } else { is_misspelt(world, name) }
}

fn is_of_a_failing_conditional(atom: Atom) -> bool {
    matches!(atom.subject().op, Op::Blocked(Obstacle::FailingConditional(_)))
}

fn is_fact_not_injected(world: &World, name: Name) -> bool {
    !world.setup.config().inject_facts_as_vars && is_fact(world, name)
}

/// The reads that are written in a task, which count even if its evaluation did not come to them.
fn written_reads(world: &World, task: Span) -> Vec<Span> {
    let graph = world.setup.whole_graph();
    let reads = graph.graph().node_weights().filter(|node| matches!(node, Node::Read { .. }));
    reads.filter_map(Node::span).filter(|read| task.contains(*read)).collect()
}

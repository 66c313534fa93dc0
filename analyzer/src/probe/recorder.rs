//! Turns the observations of one evaluation into inspections, and completes them when the run has ended.

use std::{collections::BTreeSet, mem::discriminant, rc::Rc, sync::Arc};

use indexmap::IndexMap;
use playproof_graph::{Name, Span, inventory::HostId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Defined, Inspection, Origin, PlayRun, Probed, Standing};
use crate::{
    ansible::Platforms,
    domain::{Assignment, Cause, Cond, Doubt, Evaluated, Fault, Log, Mark, Marked, Value, Who},
    explain::{Audience, Question, Setter, Subject, condition, reason, task_ref, values},
    run::{Observer, Seen},
    state::{History, LaneId, World},
    vars::{Context, Observation, Observations, Source, Watch, Watched},
    verdict::Ledger,
};

/// How many different values one lane may show at one place. A new way of being undefined is always kept.
const MOST_VALUES: usize = 4;
/// How many evaluations add their names to one place.
const MOST_VISITS: usize = 8;

pub(super) struct Recorder<'w> {
    pub watch: &'w Watch,
    audience: Audience,
    record: Record,
    pub probed: Probed,
}

#[derive(Default)]
struct Record {
    reached: BTreeSet<Span>,
    entries: Vec<Entry>,
    /// The indices of the entries of each place and lane.
    by_place: FxHashMap<(Span, LaneId, Unit), Vec<usize>>,
    plays: IndexMap<Span, (PlayRun, FxHashSet<LaneId>)>,
    host_names: FxHashMap<LaneId, Arc<[Name]>>,
    /// The visits that have each added their names, to a task or to the file's other reads as a whole.
    visits: FxHashMap<Option<Span>, Vec<(u32, LaneId)>>,
    names: FxHashMap<Option<Span>, FxHashSet<Name>>,
    /// The reads outside any task, with the template's own names there.
    locals: IndexMap<Span, Vec<Name>>,
}

/// A play and a role, where inspections are kept apart by them.
type Unit = (Option<Span>, Option<Name>);

struct Entry {
    inspection: Inspection,
    /// Whose variable it is.
    owners: Rc<[HostId]>,
    through_hostvars: bool,
    step: u32,
}

/// One lane at one reading.
struct Reading<'a> {
    seen: Seen<'a>,
    audience: Audience,
    /// Of all that the task reads, as by `no_log`.
    mark: Mark,
    ledger: &'a mut Ledger,
    /// The lane's hosts, or the one of them that is asked about.
    hosts: Rc<[HostId]>,
}

impl Observer for Recorder<'_> {
    fn finished(&mut self, world: &World, history: &History) {
        let mut record = std::mem::take(&mut self.record);
        match self.watch.watched {
            Watched::Expression { place: None, .. } => record.keep_latest(|_| None),
            Watched::AllAtEnd => record.keep_latest(|inspection| inspection.variable),
            _ => {}
        }
        let mut known = FxHashMap::default();
        let inspections = record.entries.into_iter().map(|Entry { mut inspection, owners, through_hostvars, step }| {
            let Some(name) = inspection.variable else { return inspection };
            let question = Question { world, history, hosts: &owners, step, reader: None, failures: &[], always: true };
            let setters = known
                .entry((name, owners.clone(), through_hostvars, step))
                .or_insert_with(|| question.setters(name, through_hostvars));
            add_absent(&mut inspection.definitions, setters);
            inspection
        });
        let inspections = inspections.collect();
        let mut names: FxHashMap<_, _> = record.names.into_iter().map(|(task, names)| (task, sorted(names))).collect();
        let shared = names.remove(&None).unwrap_or_default();
        let mut with_locals: FxHashMap<Vec<Name>, Arc<[Name]>> = FxHashMap::default();
        let reads = record.locals.into_iter().map(|(span, locals)| {
            let all = with_locals.entry(locals).or_insert_with_key(|own| sorted(shared.iter().chain(own).copied()));
            (span, all.clone())
        });
        let mut names: Vec<_> =
            names.into_iter().filter_map(|(task, names)| Some((task?, names))).chain(reads).collect();
        names.sort_unstable_by_key(|(span, _)| *span);
        let plays = record.plays.into_values().map(|(play, _)| play).collect();
        self.probed = Probed { inspections, reached: record.reached.into_iter().collect(), names, plays };
    }

    fn evaluated(&mut self, mut context: Option<&mut Context>, seen: Seen, ledger: &mut Ledger) {
        let (record, world) = (&mut self.record, seen.world);
        record.note_play(seen);
        let Some(Observations { taken, reached, mark, .. }) = seen.observations else { return };
        for (span, locals) in reached.iter().cloned() {
            record.reached.insert(span);
            let is_task = seen.task.is_some_and(|task| task.span == span);
            if let (Watched::File(_), Some(context)) = (&self.watch.watched, &mut context)
                && (is_task || locals.is_some())
            {
                record.offer_names(context, seen, span, locals);
            }
        }
        if taken.is_empty() {
            return;
        }
        let asked = self.watch.host.and_then(|name| world.hosts.inventory().host(&name));
        let hosts = asked.map_or(seen.lane.hosts().clone(), |host| [host].into());
        let mut reading = Reading { seen, audience: self.audience, mark: *mark, ledger, hosts };
        let reads = taken.iter().filter_map(|observation| observation.read).collect();
        let reaches = reaches(seen.log, &reads, &mut FxHashMap::default());
        for observation in taken {
            let runs = observation.read.is_none().then(|| observation.path & observation.ran);
            let skipped = runs.is_some_and(Cond::is_false);
            let path = match observation.read {
                Some(read) => observation.path & reaches.get(&read).copied().unwrap_or(Cond::FALSE),
                None => runs.filter(|_| !skipped).unwrap_or(observation.path),
            };
            let is_followed = observation.subject.is_none_or(|(name, _)| self.watch.follows(world, name.value));
            if is_followed && reading.possible(path) {
                record.add(
                    &mut reading,
                    observation,
                    path,
                    skipped,
                    matches!(self.watch.watched, Watched::Variables { .. }),
                );
            }
        }
    }
}

impl<'w> Recorder<'w> {
    pub fn new(watch: &'w Watch, audience: Audience) -> Recorder<'w> {
        Recorder { watch, audience, record: Record::default(), probed: Probed::default() }
    }
}

impl Record {
    /// Adds the names that the evaluation sees to those of the task at `span`, or with `locals` of the read there.
    fn offer_names(&mut self, context: &mut Context, seen: Seen, span: Span, locals: Option<Vec<Name>>) {
        let task = locals.is_none().then_some(span);
        if let Some(locals) = locals {
            self.locals.entry(span).or_insert(locals);
        }
        let (visits, visit) = (self.visits.entry(task).or_default(), (seen.step, seen.lane.id()));
        if visits.len() < MOST_VISITS && !visits.contains(&visit) {
            visits.push(visit);
            let names = context.visible_names(task.is_none()).into_iter();
            self.names.entry(task).or_default().extend(names.filter_map(|name| Audience::User.name(seen.world, name)));
        }
    }

    /// Notes that a lane comes to a task in its play and role.
    fn note_play(&mut self, Seen { world, lane, scope, task, .. }: Seen) {
        let (Some(play), Some(_), false) = (&scope.play.play, task, lane.hosts().is_empty()) else { return };
        let (run, lanes) = self.plays.entry(play.span).or_insert_with(|| {
            let name = play.keywords.name.as_ref().unwrap_or(&play.hosts);
            let shown = Marked { value: name, mark: Mark::secret_if(name.span.is_hidden()) };
            let text = values::written(world, Audience::User, shown);
            let name = text.map(|text| name.as_written().map_or(text, str::to_owned)).unwrap_or_default();
            (
                PlayRun { span: play.span, name, hosts: Default::default(), roles: Default::default() },
                Default::default(),
            )
        });
        run.roles.insert(scope.role.as_ref().map(|role| role.location.name));
        if lanes.insert(lane.id()) {
            run.hosts.extend(lane.hosts().iter().map(|&host| world.hosts.shown_name(host)));
        }
    }

    /// With `follows`, only the flow of variables is wanted, and not their values.
    fn add(&mut self, reading: &mut Reading, observation: &Observation, path: Cond, skipped: bool, follows: bool) {
        let (seen, world, audience) = (reading.seen, reading.seen.world, reading.audience);
        let play = seen.scope.play.play.as_ref().map(|play| play.span);
        let role = seen.scope.role.as_ref().map(|role| role.location.name);
        let faults = faults(observation, path);
        let defined = reading.defined(&faults, path);
        let earlier = self
            .by_place
            .entry((observation.span, seen.lane.id(), if follows { (play, role) } else { (None, None) }))
            .or_default();
        let earlier_inspections = || earlier.iter().map(|&index| &self.entries[index].inspection);
        let is_alike = |other: &Inspection| discriminant(&other.defined) == discriminant(&defined);
        let at_end = !observation.span.in_file();
        if !at_end && !follows && earlier.len() >= MOST_VALUES && earlier_inspections().any(is_alike) {
            return;
        }
        let (value, mark) =
            (reading.as_asked(&observation.value.value.clone().given(path).as_written()), observation.value.mark);
        let has_value = !matches!(defined, Defined::No { .. });
        let text = if has_value && !follows {
            values::value(world, audience, &reading.hosts, Marked { value: &value, mark })
        } else {
            None
        };
        let owner = match observation.subject {
            Some((_, Some(Who::Host(host)))) if *reading.hosts != [host] => Some(host),
            _ => None,
        };
        let owner_name = owner.map(|host| world.hosts.shown_name(host));
        let is_same = |other: &Inspection| {
            (&other.defined, &other.value, other.owner, other.skipped) == (&defined, &text, owner_name, skipped)
        };
        if !at_end && earlier_inspections().any(is_same) {
            return;
        }
        earlier.push(self.entries.len());
        let names = || reading.hosts.iter().map(|&host| world.hosts.shown_name(host)).collect();
        // The keys of a task's result come from its module, not from the secret.
        let is_result = matches!(&value, Value::Map(map) if map.origin.is_some());
        let keys = if has_value && !follows { values::keys(&value) } else { Vec::new() };
        let keys = keys.into_iter().map(|value| Marked { value, mark: if is_result { Mark::PUBLIC } else { mark } });
        let keys = keys.chain(observation.keys.iter().copied()).filter_map(|key| audience.name(world, key));
        let variable = observation.subject.and_then(|(name, _)| audience.name(world, name));
        let inspection = Inspection {
            span: observation.span,
            play,
            role,
            task: seen.task.map(task_ref),
            hosts: self.host_names.entry(seen.lane.id()).or_insert_with(names).clone(),
            skipped,
            defined,
            value: text,
            secret: !audience.may_see(mark),
            keys: sorted(keys),
            variable,
            owner: owner_name,
            definitions: if variable.is_some() {
                reading.origins(observation, path, owner, follows)
            } else {
                Vec::new()
            },
        };
        self.entries.push(Entry {
            inspection,
            owners: owner.map_or(reading.hosts.clone(), |host| [host].into()),
            through_hostvars: matches!(observation.subject, Some((_, Some(_)))),
            step: seen.step + u32::from(at_end),
        });
    }

    /// For each `subject`, leaves each host only in the inspection of its last play. The one outside any play is for hosts
    /// that had none.
    fn keep_latest(&mut self, subject: impl Fn(&Inspection) -> Option<Name>) {
        let mut seen = FxHashSet::default();
        self.entries.sort_by_key(|entry| entry.inspection.play.is_some());
        for Entry { inspection, .. } in self.entries.iter_mut().rev() {
            let subject = subject(inspection);
            inspection.hosts = inspection.hosts.iter().copied().filter(|host| seen.insert((*host, subject))).collect();
        }
        self.entries.retain(|entry| !entry.inspection.hosts.is_empty());
    }
}

impl Reading<'_> {
    fn defined(&mut self, faults: &[(Cond, Rc<Fault>)], path: Cond) -> Defined {
        let faults: Vec<_> = faults.iter().filter(|(when, _)| self.possible(*when)).collect();
        let real = || faults.iter().filter(|(_, fault)| fault.is_real());
        let undefined = Cond::any(real().map(|(when, _)| *when));
        let unknown = |reading: &Self, doubt| Defined::Unknown {
            reason: reason(reading.seen.world, reading.ledger.blind_spots(), doubt, undefined.obstacle()).0,
        };
        let Some((_, fault)) = real().next() else {
            return faults.iter().find_map(|(_, fault)| fault.doubt).map_or(Defined::Yes, |doubt| unknown(self, doubt));
        };
        let missing = self.audience.variable(self.seen.world, fault).map(|name| name.to_string());
        let (path, as_written) = (path.as_written(), undefined.as_written());
        if !as_written.is_false() && !self.possible(path & !as_written) {
            Defined::No { missing }
        } else if self.possible(path & (!path | as_written).surely()) {
            Defined::Sometimes { missing, undefined_when: self.words(as_written, path) }
        } else {
            unknown(self, Doubt::OpaqueCondition)
        }
    }

    fn origins(&mut self, observation: &Observation, path: Cond, owner: Option<HostId>, follows: bool) -> Vec<Origin> {
        let (world, mut origins) = (self.seen.world, Vec::<Origin>::new());
        let of_name = observation.subject.map_or(Mark::PUBLIC, |(name, _)| Mark::of_name(&name.value));
        let (mut taken, mut winner) = (Cond::FALSE, None);
        for definition in
            observation.definitions.iter().filter(|definition| !matches!(definition.source, Source::Unread(..)))
        {
            let when = owner.map_or(definition.when, |host| definition.when.localize(host));
            // A role's own defaults are listed again among those of the play.
            let is_listed =
                origins.iter().any(|other| (other.level, other.span) == (definition.level, definition.span));
            if is_listed || !self.possible(path & when) {
                continue;
            }
            let wins = when & !taken;
            let standing = match winner {
                Some(_) if world.setup.config().merge_hashes && observation.value.value.is_map() => Standing::Merged,
                Some(level) if !self.possible(path & wins) => Standing::Loses(level),
                _ if self.possible(path & !wins) => Standing::WinsWhen(self.words(wins, path)),
                _ => Standing::Wins,
            };
            if matches!(standing, Standing::Wins | Standing::WinsWhen(_)) {
                winner = Some(definition.level);
            }
            taken |= when;
            let mark = definition.mark | of_name | self.mark;
            let value = match &definition.source {
                _ if follows => None,
                Source::Written(lazy) => values::written(world, self.audience, Marked { value: lazy, mark }),
                Source::Stored(value, _) | Source::Unread(value, _) => {
                    let value = owner.map_or_else(|| self.as_asked(value), |host| value.localize(host));
                    values::value(world, self.audience, &self.hosts, Marked { value: &value.as_written(), mark })
                }
            };
            origins.push(Origin {
                level: definition.level,
                span: definition.span,
                value,
                standing,
                play: None,
                role: None,
            });
        }
        origins
    }

    fn as_asked(&self, value: &Value) -> Value {
        if let [only] = *self.hosts { value.localize(only) } else { value.clone() }
    }

    fn possible(&mut self, cond: Cond) -> bool {
        self.ledger.possible(self.seen.world, self.seen.lane.id(), cond)
    }

    fn words(&mut self, cond: Cond, path: Cond) -> Option<String> {
        let (own, example) = (self.hosts.first().copied(), &Assignment::default());
        let subject = Subject { own, cond, given: path, path, example, platforms: Platforms::ALL, failure: None };
        condition(self.seen.world, self.ledger.phrases(), &subject).map(|condition| condition.to_string())
    }
}

/// The ways in which the observed expression is undefined.
fn faults(observation: &Observation, path: Cond) -> Vec<(Cond, Rc<Fault>)> {
    let raised = observation.raised.iter().map(|raised| (path & raised.cond(), raised.fault.clone()));
    let arms = observation.value.value.arms();
    let undefined = arms.iter().filter_map(|(when, arm)| match arm {
        Value::Undefined(fault) if !matches!(fault.cause, Cause::Blank) => Some((path & *when, fault.clone())),
        _ => None,
    });
    raised.chain(undefined).collect()
}

type Reaches = Rc<FxHashMap<Span, Cond>>;

/// The condition under which each of the `wanted` reads is reached, directly or through definitions.
fn reaches(log: &Log, wanted: &FxHashSet<Span>, known: &mut FxHashMap<*const Evaluated, Reaches>) -> Reaches {
    let mut found = FxHashMap::default();
    for read in log.reads.iter().filter(|read| wanted.contains(&read.what)) {
        *found.entry(read.what).or_insert(Cond::FALSE) |= read.path;
    }
    for inner in &log.nested {
        let key = Rc::as_ptr(&inner.what);
        let below = known.get(&key).cloned().unwrap_or_else(|| reaches(&inner.what.log, wanted, known));
        for (span, path) in below.iter() {
            *found.entry(*span).or_insert(Cond::FALSE) |= inner.path & *path;
        }
        known.insert(key, below);
    }
    Rc::new(found)
}

/// Appends the setters that are not in effect, and points those that are at the name rather than at their task.
fn add_absent(origins: &mut Vec<Origin>, setters: &[Setter]) {
    for setter in setters {
        match origins.iter_mut().find(|origin| origin.span == setter.span || Some(origin.span) == setter.task) {
            Some(origin) => (origin.span, origin.play, origin.role) = (setter.span, setter.play, setter.role),
            None => origins.push(Origin {
                level: setter.level,
                span: setter.span,
                value: None,
                play: setter.play,
                role: setter.role,
                standing: Standing::Absent(setter.why.clone()),
            }),
        }
    }
}

fn sorted(names: impl IntoIterator<Item = Name>) -> Arc<[Name]> {
    let mut names: Vec<Name> = names.into_iter().collect();
    names.sort_unstable();
    names.dedup();
    names.into()
}

//! Turns the glimpses of one evaluation into sightings, and completes them when the run has ended.

use std::{mem::discriminant, rc::Rc, sync::Arc};

use indexmap::IndexMap;
use playproof_graph::{Name, Span, inventory::HostId, lazy::LazyKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Defined, Level, Origin, PlayRun, Probed, Sighting, Standing, Target, Watch, text};
use crate::{
    eval::{Eval, Evaluated, Glimpse, Reached, Source},
    logic::{Cond, Who},
    run::History,
    state::{LaneId, World},
    value::{Cause, Fault, Value},
    verdict::{self, Ledger, Question},
};

/// How many different values one lane may show at one place. A new way of being undefined is always kept.
const MOST_VALUES: usize = 4;
/// How many evaluations add their names to one place.
const MOST_VISITS: usize = 8;

#[derive(Default)]
pub(super) struct Record {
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

/// A play and a role, where sightings are kept apart by them.
type Unit = (Option<Span>, Option<Name>);

struct Entry {
    sighting: Sighting,
    /// Whose variable it is.
    owners: Rc<[HostId]>,
    through_hostvars: bool,
    step: u32,
}

/// One lane at one moment.
struct Moment<'a, 'e> {
    eval: &'a Eval<'e>,
    ledger: &'a mut Ledger,
    /// The lane's hosts, or the one of them that is asked about.
    hosts: Rc<[HostId]>,
}

impl Watch {
    /// Adds the names that `eval` sees to those of the task or read at `span`.
    pub fn offer_names(&self, span: Span, eval: &Eval) {
        let record = &mut *self.record.borrow_mut();
        let task = eval.task.map(|task| task.span).filter(|task| *task == span);
        if task.is_none() {
            record.locals.entry(span).or_insert_with(|| eval.local_names().collect());
        }
        let (visits, visit) = (record.visits.entry(task).or_default(), (eval.world.step, eval.lane.id));
        if visits.len() < MOST_VISITS && !visits.contains(&visit) {
            visits.push(visit);
            record.names.entry(task).or_default().extend(eval.visible_names());
        }
    }

    /// Notes that the lane of `eval` comes to a task in its play and role.
    pub fn note_play(&self, eval: &Eval) {
        let Some(play) = &eval.scope.play.play else { return };
        let record = &mut *self.record.borrow_mut();
        let (run, lanes) = record.plays.entry(play.span).or_insert_with(|| {
            let name = play.keywords.name.as_ref().unwrap_or(&play.hosts);
            let name = name.as_written().map_or_else(|| text::written(name), str::to_owned);
            (
                PlayRun { span: play.span, name, hosts: Default::default(), roles: Default::default() },
                Default::default(),
            )
        });
        run.roles.insert(eval.scope.role.as_ref().map(|role| role.location.name));
        if lanes.insert(eval.lane.id) {
            run.hosts.extend(eval.lane.hosts.iter().map(|&host| eval.world.shown_name(host)));
        }
    }

    /// Puts the glimpses that `eval` took into words.
    pub fn settle(&self, eval: &Eval, ledger: &mut Ledger) {
        let glimpses = self.glimpses.take();
        // The hosts disagree, and each part is about to be evaluated again.
        if glimpses.is_empty() || eval.split.as_ref().is_some_and(|parts| parts.len() > 1) {
            return;
        }
        let (world, record) = (eval.world, &mut *self.record.borrow_mut());
        let asked = self.host.and_then(|name| world.inventory.host(&name));
        let mut moment = Moment { eval, ledger, hosts: asked.map_or(eval.lane.hosts.clone(), |host| [host].into()) };
        let reads = glimpses.iter().filter_map(|glimpse| glimpse.read).collect();
        let reaches = reaches(&eval.log.reads, &eval.log.nested, &reads, &mut FxHashMap::default());
        for glimpse in glimpses {
            let runs = glimpse.read.is_none().then(|| glimpse.path & glimpse.ran);
            let skipped = runs.is_some_and(Cond::is_false);
            let path = match glimpse.read {
                Some(read) => glimpse.path & reaches.get(&read).copied().unwrap_or(Cond::FALSE),
                None => runs.filter(|_| !skipped).unwrap_or(glimpse.path),
            };
            let is_followed = glimpse.subject.is_none_or(|(name, _)| self.follows(world, name));
            if is_followed && moment.possible(path) {
                record.add(&mut moment, glimpse, path, skipped);
            }
        }
    }

    pub fn finish(self, world: &World, history: &History) -> Probed {
        let mut record = self.record.into_inner();
        if let Target::Expression { place: None, .. } = self.target {
            record.keep_latest();
        }
        let mut known = FxHashMap::default();
        let sightings = record.entries.into_iter().map(|Entry { mut sighting, owners, through_hostvars, step }| {
            let Some(name) = sighting.variable else { return sighting };
            let question = Question { world, history, hosts: &owners, step, reader: None, certain: true };
            let setters = known
                .entry((name, owners.clone(), through_hostvars, step))
                .or_insert_with(|| question.setters(name, through_hostvars));
            add_absent(&mut sighting.definitions, setters);
            sighting
        });
        let sightings = sightings.collect();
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
        Probed { sightings, reached: self.reached.into_inner().into_iter().collect(), names, plays }
    }
}

impl Record {
    fn add(&mut self, moment: &mut Moment, glimpse: Glimpse, path: Cond, skipped: bool) {
        let (eval, world) = (moment.eval, moment.eval.world);
        let play = eval.scope.play.play.as_ref().map(|play| play.span);
        let role = eval.scope.role.as_ref().map(|role| role.location.name);
        let follows = world.watch.as_ref().is_some_and(|watch| matches!(watch.target, Target::Variables { .. }));
        let faults = faults(&glimpse, path);
        let defined = moment.defined(&faults, path);
        let earlier = self
            .by_place
            .entry((glimpse.span, eval.lane.id, if follows { (play, role) } else { (None, None) }))
            .or_default();
        let earlier_sightings = || earlier.iter().map(|&index| &self.entries[index].sighting);
        let is_alike = |other: &Sighting| discriminant(&other.defined) == discriminant(&defined);
        let at_end = !glimpse.span.in_file();
        if earlier.len() >= MOST_VALUES && earlier_sightings().any(is_alike) && !at_end && !follows {
            return;
        }
        let value = moment.as_asked(&glimpse.value.clone().given(path));
        let shown = !glimpse.secret && !matches!(defined, Defined::No { .. });
        let text = (shown && !follows).then(|| text::value(world, &moment.hosts, &value));
        let owner = match glimpse.subject {
            Some((_, Some(Who::Host(host)))) if *moment.hosts != [host] => Some(host),
            _ => None,
        };
        let owner_name = owner.map(|host| world.shown_name(host));
        let is_same = |other: &Sighting| {
            (&other.defined, &other.value, other.owner, other.skipped) == (&defined, &text, owner_name, skipped)
        };
        if earlier_sightings().any(is_same) && !at_end {
            return;
        }
        earlier.push(self.entries.len());
        let names = || moment.hosts.iter().map(|&host| world.shown_name(host)).collect();
        // The keys of a task's result come from its module, not from the secret.
        let is_result = matches!(&value, Value::Map(map) if map.origin.is_some());
        let keys = if shown || is_result { text::keys(&value) } else { Vec::new() };
        let sighting = Sighting {
            span: glimpse.span,
            play,
            role,
            task: eval.task.map(verdict::task_ref),
            hosts: self.host_names.entry(eval.lane.id).or_insert_with(names).clone(),
            skipped,
            defined,
            value: text,
            secret: glimpse.secret,
            keys: sorted(keys.into_iter().chain(glimpse.keys.iter().copied())),
            variable: glimpse.subject.map(|(name, _)| name),
            owner: owner_name,
            definitions: moment.origins(&glimpse, path, owner),
        };
        self.entries.push(Entry {
            sighting,
            owners: owner.map_or(moment.hosts.clone(), |host| [host].into()),
            through_hostvars: matches!(glimpse.subject, Some((_, Some(_)))),
            step: world.step + u32::from(at_end),
        });
    }

    /// Leaves each host only in the sighting of its last play. The one outside any play is for hosts that had none.
    fn keep_latest(&mut self) {
        let mut seen = FxHashSet::default();
        self.entries.sort_by_key(|entry| entry.sighting.play.is_some());
        for Entry { sighting, .. } in self.entries.iter_mut().rev() {
            sighting.hosts = sighting.hosts.iter().copied().filter(|host| seen.insert(*host)).collect();
        }
        self.entries.retain(|entry| !entry.sighting.hosts.is_empty());
    }
}

impl Moment<'_, '_> {
    fn defined(&mut self, faults: &[(Cond, Rc<Fault>)], path: Cond) -> Defined {
        let faults: Vec<_> = faults.iter().filter(|(when, _)| self.possible(*when)).collect();
        let real = || faults.iter().filter(|(_, fault)| fault.is_real());
        let undefined = Cond::any(real().map(|(when, _)| *when));
        let Some((_, fault)) = real().next() else {
            let doubt = faults.iter().find_map(|(_, fault)| fault.doubt);
            return doubt.map_or(Defined::Yes, |reason| Defined::Unknown { reason });
        };
        let blind = self.eval.world.blind_spots.iter().find(|spot| spot.any_name);
        if let Some(spot) = blind.filter(|_| matches!(fault.cause, Cause::Name { .. })) {
            return Defined::Unknown { reason: spot.reason };
        }
        let missing = verdict::missing_name(fault);
        if !self.possible(path & !undefined) {
            Defined::No { missing }
        } else if self.possible(path & (!path | undefined).surely()) {
            Defined::Sometimes { missing, undefined_when: self.words(undefined, path) }
        } else {
            Defined::Unknown { reason: "it hangs on a condition that playproof cannot compute" }
        }
    }

    fn origins(&mut self, glimpse: &Glimpse, path: Cond, owner: Option<HostId>) -> Vec<Origin> {
        let (world, mut origins) = (self.eval.world, Vec::<Origin>::new());
        let facts = &owner.map_or(self.eval.lane, |host| world.lanes.of(host)).facts.0;
        let is_secret_fact = glimpse.subject.and_then(|(name, _)| facts.get(&name)).is_some_and(|slot| slot.secret);
        let (mut taken, mut winner) = (Cond::FALSE, None);
        for definition in &glimpse.definitions {
            let when = owner.map_or(definition.when, |host| definition.when.localize(host));
            // A role's own defaults are listed again among those of the play.
            let is_listed =
                origins.iter().any(|other| (other.level, other.span) == (definition.level, definition.span));
            if is_listed || !self.possible(path & when) {
                continue;
            }
            let wins = when & !taken;
            let standing = match winner {
                Some(_) if world.config.merge_hashes && glimpse.value.is_map() => Standing::Merged,
                Some(level) if !self.possible(path & wins) => Standing::Loses(level),
                _ if self.possible(path & !wins) => Standing::WinsWhen(self.words(wins, path)),
                _ => Standing::Wins,
            };
            if matches!(standing, Standing::Wins | Standing::WinsWhen(_)) {
                winner = Some(definition.level);
            }
            taken |= when;
            let value = match &definition.source {
                _ if definition.secret || self.eval.hides_output() => None,
                Source::Stored(..) if definition.level == Level::Fact && is_secret_fact => None,
                Source::Written(lazy) if matches!(lazy.kind, LazyKind::Vault(_)) => None,
                Source::Written(lazy) => Some(text::written(lazy)),
                Source::Stored(value, _) => {
                    let value = owner.map_or_else(|| self.as_asked(value), |host| value.localize(host));
                    Some(text::value(world, &self.hosts, &value))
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
        self.ledger.possible(self.eval.world, self.eval.lane.id, cond)
    }

    fn words(&mut self, cond: Cond, path: Cond) -> Option<String> {
        verdict::words(self.eval.world, self.hosts.first().copied(), cond, path, Cond::TRUE)
    }
}

/// The ways in which the glimpsed expression is undefined.
fn faults(glimpse: &Glimpse, path: Cond) -> Vec<(Cond, Rc<Fault>)> {
    let raised = glimpse.raised.iter().map(|raised| (path & raised.cond(), raised.fault.clone()));
    let arms = glimpse.value.arms();
    let undefined = arms.iter().filter_map(|(when, arm)| match arm {
        Value::Undefined(fault) if !matches!(fault.cause, Cause::Blank) => Some((path & *when, fault.clone())),
        _ => None,
    });
    raised.chain(undefined).collect()
}

type Reaches = Rc<FxHashMap<Span, Cond>>;

/// The condition under which each of the `wanted` reads is reached, directly or through definitions.
fn reaches(
    reads: &[Reached<Span>],
    nested: &[Reached<Rc<Evaluated>>],
    wanted: &FxHashSet<Span>,
    known: &mut FxHashMap<*const Evaluated, Reaches>,
) -> Reaches {
    let mut found = FxHashMap::default();
    for read in reads.iter().filter(|read| wanted.contains(&read.what)) {
        *found.entry(read.what).or_insert(Cond::FALSE) |= read.path;
    }
    for inner in nested {
        let key = Rc::as_ptr(&inner.what);
        let below =
            known.get(&key).cloned().unwrap_or_else(|| reaches(&inner.what.reads, &inner.what.nested, wanted, known));
        for (span, path) in below.iter() {
            *found.entry(*span).or_insert(Cond::FALSE) |= inner.path & *path;
        }
        known.insert(key, below);
    }
    Rc::new(found)
}

/// Appends the setters that are not in effect, and points those that are at the name rather than at their task.
fn add_absent(origins: &mut Vec<Origin>, setters: &[verdict::Setter]) {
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

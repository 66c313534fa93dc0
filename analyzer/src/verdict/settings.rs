//! Which switches to turn for a failure, in a run that leaves them open.
//!
//! Only the assumptions that are about switches and about no host count here. They are the combinations that the project refuses
//! on every host, and they are few.

use playproof_graph::{Data, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Failure, assumptions::Assumptions};
use crate::{
    domain::{Atom, Cond, choice_tests, renew_budget},
    report::{Setting, Severity},
    state::World,
};

/// How many earlier failures for want of the same thing are steered clear of.
const MOST_AVOIDED: usize = 32;

struct Solver<'a> {
    world: &'a World<'a>,
    /// Each atom that turns a switch, with its place in the order in which they win.
    choices: FxHashMap<Atom, (usize, Name, Option<&'a Data>)>,
    valid: Assumptions,
    /// The atoms of `valid`.
    constrained: FxHashSet<Atom>,
}

/// Gives each failure its settings, and drops those that no valid combination has.
pub(super) fn assign(world: &World, assumptions: &Assumptions, failures: &mut Vec<Failure>) {
    if world.setup.invocation.switches.is_empty() {
        return;
    }
    let (mut solver, mut is_valid) = (Solver::new(world, assumptions), Vec::new());
    for index in 0..failures.len() {
        renew_budget();
        let (earlier, failure) = (&failures[..index], &failures[index]);
        let local = |cond: Cond| failure.hosts.first().map_or(cond, |&host| cond.localize(host));
        let is_alike = |other: &&Failure| other.lacks_the_same(world, failure.lane, failure.step, &failure.faults[0]);
        let stopped = Cond::any(earlier.iter().filter(is_alike).take(MOST_AVOIDED).map(|other| local(other.cond)));
        // Best is a run that does not stop earlier for want of the same thing.
        let questions = [failure.narrowed.surely() & !stopped, failure.narrowed];
        let found = match failure.severity {
            Severity::Note => Some((0, Vec::new())),
            _ => questions.into_iter().enumerate().find_map(|(rank, question)| Some((rank, solver.fewest(question)?))),
        };
        is_valid.push(found.is_some());
        failures[index].settings = found.unwrap_or_default();
    }
    let mut is_valid = is_valid.into_iter();
    failures.retain(|_| is_valid.next() == Some(true));
}

impl<'a> Solver<'a> {
    fn new(world: &'a World<'a>, assumptions: &Assumptions) -> Solver<'a> {
        let tests = (world.setup.invocation.switches.iter())
            .flat_map(|(&name, choices)| choice_tests(name, choices).map(move |(test, value)| (test, name, value)));
        let choices: FxHashMap<_, _> =
            tests.enumerate().map(|(place, (test, name, value))| (test.atoms()[0], (place, name, value))).collect();
        let (mut valid, mut constrained, mut seen) =
            (Assumptions::default(), FxHashSet::default(), FxHashSet::default());
        for cond in assumptions.all().filter(|cond| seen.insert(*cond)) {
            let atoms = cond.atoms();
            if atoms.iter().any(|atom| choices.contains_key(atom)) && atoms.iter().all(|atom| atom.owner().is_none()) {
                valid.assume_at_once(cond, &world.lanes);
                constrained.extend(atoms);
            }
        }
        Solver { world, choices, valid, constrained }
    }

    /// Settings under which `question` can hold, of which none can be dropped.
    fn fewest(&mut self, mut question: Cond) -> Option<Vec<Setting>> {
        let Solver { world, choices, valid, constrained } = self;
        let mut atoms = Vec::from_iter(question.atoms().into_iter().chain(constrained.iter().copied()));
        atoms.retain(|atom| choices.contains_key(atom));
        atoms.sort_by_key(|atom| choices[atom].0);
        atoms.dedup();
        let (mut example, mut needed) = (valid.example(question, valid.now(), &world.lanes)?, FxHashSet::default());
        while let Some(&atom) = atoms.iter().find(|atom| valid.is_true(**atom, &example) && !needed.contains(*atom)) {
            let without = valid.example(question & !atom.cond(), valid.now(), &world.lanes);
            match without.filter(|without| !valid.is_true(atom, without)) {
                Some(without) => (question, example) = (question & !atom.cond(), without),
                None => _ = needed.insert(atom),
            }
        }
        let turned = atoms.iter().filter(|atom| valid.is_true(**atom, &example)).map(|atom| choices[atom]);
        let mut settings = Vec::from_iter(turned.map(|(_, name, value)| Setting { name, value: value.cloned() }));
        settings.dedup_by_key(|setting| setting.name);
        Some(settings)
    }
}

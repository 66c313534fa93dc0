//! Whether a project gives any reason to expect the state that a failure needs.
//!
//! Almost any read fails in some state of the hosts. A failure is worth a warning if the project tests for that state,
//! or the command line brings it about. So each *presumption* below rules out states that nothing in the project
//! mentions, and a failure that needs one of them is only a note.
//!
//! | Presumed | Unless |
//! | --- | --- |
//! | a host runs a distribution that the role supports | |
//! | an architecture, a release or a version is one that the role names | |
//! | a list that is looped over has items | something tests whether it is empty |
//! | `get` without a default finds its key in run-time data | something tests for the key |
//! | a loop that picks an item finds one | the list is a command's output |
//! | `stat` finds what an earlier task of its file made | something tests that, or the making is in doubt |
//!
//! No presumption is made that would keep the read from being reached: its author has then thought of that state.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    sync::Arc,
};

use playproof_graph::{
    Name, Span, fs,
    inventory::HostId,
    playbook::{Action, Task},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Failure, Remark,
    assumptions::Assumptions,
    platforms::{self, Support},
};
use crate::{
    domain::{Assignment, Atom, Cause, Cond, Op, Phrase, Phrased, Phrases, Sym, Traits, renew_budget},
    report::{Rule, Severity},
    state::World,
    vars::Distributions,
};

/// The states of more hosts than this are not presumed.
const MOST_HOSTS: usize = 8;
/// Later tests than these do not choose the world that is described.
const MOST_TESTS: usize = 48;

/// The modules whose result has all its keys at the first attempt, so that `until` can read them.
const WHOLE_AT_ONCE: [&str; 10] = [
    "getent",
    "mount_facts",
    "package_facts",
    "service",
    "service_facts",
    "setup",
    "systemd",
    "systemd_service",
    "ansible.windows.win_service",
    "win_service",
];

pub(super) struct Expectations<'a> {
    world: &'a World<'a>,
    phrases: &'a Phrases,
    files: &'a FxHashSet<Name>,
    tasks: &'a [Ran],
    support: OnceCell<Support<'a>>,
    /// Those on which each path can be taken.
    distributions: RefCell<FxHashMap<Cond, Cond>>,
}

/// A task that may make a path, or that looks at one.
pub(super) struct Ran {
    pub task: Arc<Task>,
    pub step: u32,
    pub when: Cond,
}

/// What is presumed for one failure.
struct Presumed {
    state: Cond,
    /// Whichever way these atoms let the read pass is the way that they are presumed to go.
    favourable: FxHashSet<Atom>,
}

impl<'a> Expectations<'a> {
    pub fn new(world: &'a World<'a>, phrases: &'a Phrases, files: &'a FxHashSet<Name>, tasks: &'a [Ran]) -> Self {
        Expectations { world, phrases, files, tasks, support: OnceCell::new(), distributions: RefCell::default() }
    }

    /// Finds how likely the failure is, and a world in which it happens. False if there is none that the project is for.
    pub fn settle(&self, failure: &mut Failure, assumptions: &mut Assumptions) -> bool {
        renew_budget();
        let (own, moment) = (failure.hosts.first().copied(), failure.moment);
        let [cond, path, missing] =
            [failure.cond, failure.path, failure.missing].map(|cond| own.map_or(cond, |host| cond.localize(host)));
        // A written name that nothing defines fails wherever it is reached, and `path` lacks the branches of a definition.
        let fault = &failure.faults[0];
        let is_written = |name: Name| fs::snippet(self.world.setup.db, fault.span).starts_with(name.as_str());
        let always_fails = failure.is_mistake && matches!(fault.cause, Cause::Name { name, .. } if is_written(name));
        let path = if always_fails { cond } else { path };
        let mut supported = Cond::TRUE;
        if cond.traits().has(Traits::PLATFORM) {
            let on_project = platforms::all_run(self.world, cond, self.support().project);
            // A mistake in the branch for other platforms is still one.
            if on_project.meets(path) || !failure.is_mistake {
                (supported, failure.platforms) = (on_project, self.support().project);
            }
        }
        let Some(any) = assumptions.example(cond & supported, moment, &self.world.lanes) else { return false };
        failure.narrowed = any.narrowed;
        let mut example = |cond: Cond| {
            let found = assumptions.example(cond, moment, &self.world.lanes);
            found.map(|found| assumptions.assignment(&found))
        };
        let mut shown = cond & supported;
        let is_doubted = failure.remark.is_some_and(|remark| remark.is_doubt() || matches!(remark, Remark::Repeat(_)));
        let is_until = matches!(failure.faults[0].cause, Cause::Other { rule: Rule::UnguardedUntil, .. });
        failure.certain = !is_doubted && !is_until && example((!cond).for_some(&Atom::is_of_an_item)).is_none();
        if failure.certain {
            return true;
        }
        let Presumed { state, favourable } = self.presume(failure, own, cond, path);
        let reached = path & state & supported;
        // One item may lead to the read while another sets the name.
        let passes =
            if favourable.iter().any(|atom| atom.is_of_an_item()) { state & !missing } else { reached & !cond };
        let escapes = passes.for_some(&|atom| favourable.contains(&atom));
        let is_unexpected = match example(cond & reached & !escapes) {
            Some(_) => {
                shown = cond & reached & !escapes;
                if cond.traits().has(Traits::PLATFORM) {
                    failure.platforms = self.support().at(failure.place());
                }
                waits_on_a_whole_result(failure)
            }
            None => example(reached).is_some(),
        };
        failure.shown = shown;
        if is_unexpected && failure.severity > Severity::Note {
            (failure.severity, failure.remark) = (Severity::Note, Some(Remark::Unexpected));
        }
        true
    }

    /// Finds the world to describe for a failure that has been settled.
    pub fn illustrate(&self, failure: &mut Failure, assumptions: &mut Assumptions) {
        if failure.certain {
            return;
        }
        renew_budget();
        let mut example = |cond: Cond| {
            let found = assumptions.example(cond, failure.moment, &self.world.lanes);
            found.map(|found| assumptions.assignment(&found))
        };
        failure.example =
            self.first_world(failure.shown, failure.hosts.first().copied(), &mut example).unwrap_or_default();
    }

    /// The world of `cond` in which the run's earliest tests are false where they can be. The order of the atoms would
    /// not do for that, since it differs when steps are reused.
    fn first_world(
        &self,
        mut cond: Cond,
        own: Option<HostId>,
        example: &mut dyn FnMut(Cond) -> Option<Assignment>,
    ) -> Option<Assignment> {
        let (atoms, mut world) = (cond.atoms(), example(cond)?);
        let phrases = self.phrases.about(&atoms, &hosts_in(own, &atoms)).into_iter().map(|it| it.cond);
        let mut tests =
            Vec::from_iter(phrases.filter(|test| test.traits().has(Traits::BEYOND_DISTRIBUTION)).take(MOST_TESTS));
        tests.extend(atoms.iter().filter(|atom| Distributions::owns(**atom)).map(|bit| bit.cond()));
        for test in tests {
            let side = if !world.satisfies(test) {
                !test
            } else {
                example(cond & !test).map_or(test, |other| {
                    world = other;
                    !test
                })
            };
            cond &= side;
            if !world.satisfies(cond) {
                break;
            }
        }
        Some(world)
    }

    fn support(&self) -> &Support<'a> {
        self.support.get_or_init(|| Support::new(self.world, self.phrases, self.files))
    }

    /// `cond` and `path` are those of the failure, for the host `own`.
    fn presume(&self, failure: &Failure, own: Option<HostId>, cond: Cond, path: Cond) -> Presumed {
        let atoms = cond.atoms();
        let mut phrases = self.phrases.about(&atoms, &hosts_in(own, &atoms));
        phrases.retain(|it| !failure.spoils(it.phrase));
        let tests = phrases.iter().filter(|it| {
            matches!(it.phrase, Phrase::Test(_) | Phrase::Fails(_) | Phrase::TimesOut(_) | Phrase::Unreachable)
        });
        let tested =
            FxHashSet::from_iter(FxHashSet::from_iter(tests.map(|it| it.cond)).into_iter().flat_map(Cond::atoms));

        let place = failure.place();
        let mut presumptions = Vec::new();
        if cond.traits().has(Traits::PLATFORM) {
            presumptions.push(platforms::all_run(self.world, cond, self.support().at(place)));
        }
        let subjects = indexmap::IndexSet::<Sym>::from_iter(
            atoms.iter().filter(|atom| is_of_a_release(**atom)).map(|atom| atom.subject()),
        );
        let mut tests_of = vec![Vec::new(); subjects.len()];
        for test in phrases.iter().filter(|it| matches!(it.phrase, Phrase::Test(_))) {
            let tested = test.cond.first_atom().and_then(|atom| subjects.get_index_of(&atom.subject()));
            let alone = tested.filter(|&at| test.cond.atoms().into_iter().all(|atom| atom.subject() == subjects[at]));
            alone.into_iter().for_each(|at| tests_of[at].push(test));
        }
        let tests = tests_of.into_iter().filter(|tests| !tests.is_empty());
        presumptions.extend(tests.map(|tests| self.named_values(tests, place, own, path)));
        for list in phrases.iter().filter(|it| matches!(it.phrase, Phrase::HasItems(_) | Phrase::HasSeveral(_))) {
            let untested = list.cond.atoms().into_iter().filter(|atom| !tested.contains(atom)).map(Atom::cond);
            presumptions.extend(untested.filter(|has_items| list.cond.implies(*has_items)));
        }
        // Every test of the value that is found also hangs on the key, so only a test of the key alone counts.
        let is_tested = |found: Cond| {
            phrases.iter().any(|it| matches!(it.phrase, Phrase::Test(_)) && [found, !found].contains(&it.cond))
        };
        let gets = phrases.iter().filter(|it| matches!(it.phrase, Phrase::Finds(_)));
        presumptions.extend(gets.map(|it| it.cond).filter(|found| !is_tested(*found)));
        let add = |all: Cond, next: Cond| if (all & next).meets(path) { all & next } else { all };

        let lacks_name = !failure.is_mistake && matches!(failure.faults[0].cause, Cause::Name { .. });
        let finds_path = atoms.iter().any(|atom| is_of_stat(*atom)) && self.path_was_made(failure);
        let is_favourable = |atom: &Atom| {
            (lacks_name && picks_an_item(*atom)) || (finds_path && is_of_stat(*atom) && !tested.contains(atom))
        };
        Presumed {
            state: presumptions.into_iter().fold(Cond::TRUE, add),
            favourable: atoms.into_iter().filter(is_favourable).collect(),
        }
    }

    /// The values that these tests of one subject name: the tests of the role at `place`, or else all. A value that is
    /// named only for some distributions is presumed there, and on those for which none is named.
    fn named_values(&self, mut tests: Vec<&Phrased>, place: Span, own: Option<HostId>, path: Cond) -> Cond {
        let is_here = |it: &&Phrased| self.support().home(it.phrase.span()) == self.support().home(place);
        if tests.iter().any(is_here) {
            tests.retain(is_here);
        }
        // A file for some distributions knows their architectures better than a test that is made for all does.
        let distributions = |path: Cond| {
            *self
                .distributions
                .borrow_mut()
                .entry(path)
                .or_insert_with(|| path.for_some(&|atom| !Distributions::owns(atom)))
        };
        let is_specific = |it: &&Phrased| it.phrase.span().file == place.file || !distributions(it.path).is_true();
        if !distributions(path).is_true() && tests.iter().any(is_specific) {
            tests.retain(is_specific);
        }
        let is_ordered = tests.iter().flat_map(|it| it.cond.atoms()).any(Atom::is_bound);
        // With every atom false, the value is none of the constants, or above every bound. With all true, it is below.
        let is_negated = |test: Cond| test.holds(&|_| false) && (!is_ordered || test.holds(&|_| true));
        let named = |test: Cond| if is_negated(test) { !test } else { test };
        let distinct = FxHashSet::from_iter(tests.iter().map(|it| named(it.cond)));
        // One bound says that versions on both sides of it are expected.
        let is_one_bound = distinct.len() == 1
            && distinct.iter().any(|test| test.holds(&|_| true) != test.holds(&|_| false))
            && is_ordered;
        if is_one_bound {
            return Cond::TRUE;
        }
        // "Below 7" names the versions just below 7, and not those below the lowest bound that anything names.
        let low_side = |test: &Cond| if test.holds(&|_| true) { *test } else { !*test };
        let lowest =
            if is_ordered { distinct.iter().map(low_side).fold(Cond::TRUE, |all, low| all & low) } else { Cond::FALSE };
        let there = |it: &&Phrased| own.map_or(distributions(it.path), |host| distributions(it.path).localize(host));
        let elsewhere = !Cond::any(tests.iter().map(there));
        Cond::any(tests.iter().map(|it| {
            let values = named(it.cond);
            (if values == lowest { values } else { values & !lowest }) & (there(it) | elsewhere)
        }))
    }

    /// Whether the path of the `stat` whose result the failure reads is taken to exist.
    fn path_was_made(&self, failure: &Failure) -> bool {
        let (db, fault) = (self.world.setup.db, &failure.faults[0]);
        let (Cause::Key { .. }, Some(reader)) = (&fault.cause, &failure.task) else { return false };
        // An assertion fails either way, so a guard would change nothing.
        if reader.action == Action::Assert {
            return true;
        }
        if self.world.setup.invocation.check {
            return false;
        }
        // `isdir` and its like are often written for "exists, and is a folder".
        if fault.variable().is_some_and(|key| key.starts_with("is")) {
            return false;
        }
        let read = fs::snippet(db, fault.span);
        let earlier = || self.tasks.iter().rev().filter(|ran| ran.step < failure.step);
        let is_source = |ran: &&Ran| {
            ran.task.action == Action::Stat
                && ran.task.register.is_some_and(|(name, _)| read.starts_with(name.as_str()))
        };
        let Some(stat) = earlier().find(is_source) else { return false };
        let written = stat.task.arg("path").map(|path| fs::snippet(db, path.span)).unwrap_or_default();
        let name = written.trim_matches(['"', '\'', '/']).rsplit('/').next().unwrap_or_default();
        let mut makers = earlier()
            .filter(|ran| {
                ran.task.action != Action::Stat && ran.step < stat.step && ran.task.span.file == stat.task.span.file
            })
            .peekable();
        let is_in_doubt = |ran: &Ran| {
            let (task, text) = (&ran.task, fs::snippet(db, ran.task.span));
            let may_not_make = !stat.when.implies(ran.when)
                || !task.failed_when.is_empty()
                || task.keywords.ignore_errors.is_some()
                || task.keywords.check_mode.is_some();
            text.contains(name) && (may_not_make || text.contains("||") || text.contains("if "))
        };
        makers.peek().is_some() && !makers.any(is_in_doubt)
    }
}

impl Ran {
    pub fn is_worth_keeping(task: &Task) -> bool {
        use Action::{Assemble, Command, Copy, File, GetUrl, Other, Raw, Script, Shell, Stat, Template, Unarchive};
        matches!(
            task.action,
            Assemble | Command | Copy | File | GetUrl | Other | Raw | Script | Shell | Stat | Template | Unarchive
        )
    }
}

fn hosts_in(own: Option<HostId>, atoms: &[Atom]) -> Vec<HostId> {
    let others =
        BTreeSet::from_iter(atoms.iter().filter_map(|atom| atom.owner()?.host()).filter(|host| Some(*host) != own));
    own.into_iter().chain(others).take(MOST_HOSTS).collect()
}

/// Whether it is an `until` that reads a result in which nothing is missing at first.
fn waits_on_a_whole_result(failure: &Failure) -> bool {
    matches!(failure.faults[0].cause, Cause::Other { rule: Rule::UnguardedUntil, .. })
        && failure.task.as_ref().is_some_and(|task| WHOLE_AT_ONCE.contains(&task.module.as_str()))
}

/// A comparison of a platform's fact, or of a version, with a constant.
fn is_of_a_release(atom: Atom) -> bool {
    let subject = atom.subject();
    let is_platform = subject.traits.has(Traits::PLATFORM) && !subject.traits.has(Traits::STATE | Traits::OPAQUE);
    !atom.is_truth() && (is_platform || subject.op == Op::Version)
}

fn is_of_stat(atom: Atom) -> bool {
    matches!(atom.root(), (module, 1..) if matches!(Action::of(&module), Action::Stat))
}

fn picks_an_item(atom: Atom) -> bool {
    let is_output =
        matches!(Action::of(&atom.root().0), Action::Command | Action::Raw | Action::Script | Action::Shell);
    !is_output && atom.is_of_an_item()
}

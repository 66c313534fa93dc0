//! The open runs: each start, then with its optional groups, then narrowed.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use playproof_graph::{DependencyGraph, Name, db::Database, dependency::Node, fs};
use rustc_hash::FxHashSet;

use super::{
    Extent, Narrowing, Origin, Start, Variation,
    budget::{self, Budget, SMALL_EFFORT},
    narrowings::{Promise, covering_tags, narrowings},
    stand_ins,
    switches::{Survey, Switch},
};
use crate::{analyze, invocation::Invocation, project, questions::in_parallel, report::Report};

/// A start with more switches than this is *large*. Large playbooks of one project share most of their roles, and opening
/// those again would cost most of the time.
const MANY_SWITCHES: usize = 100;
/// With more than this, its open run is taken to spend the budget for those by itself.
const VERY_MANY_SWITCHES: usize = 300;
/// The large starts that are opened before looking at what is left of the budget.
const LARGE_AT_ONCE: usize = 2;
/// A start whose open run costs less is also tried with more hosts in the groups that it has.
const CHEAP: usize = 80_000;
/// The narrowed runs that are made before looking at what is left of the budget.
const ROUND: usize = 8;

pub(super) struct Explored {
    pub starts: Vec<OpenStart>,
    /// The starts that [`Extent::Changes`] leaves out. They have no runs.
    pub passed_over: Vec<OpenStart>,
    pub untried: Vec<(usize, Variation)>,
    pub budget: Budget,
}

pub(super) struct OpenStart {
    pub index: usize,
    pub graph: Arc<DependencyGraph>,
    pub survey: Survey,
    pub switches: Vec<Switch>,
    /// To save time, some run left some switches as they are.
    pub left_closed: bool,
    /// The run of the start as it stands, unless it is only a sample and its open run came to its end.
    pub plain: Option<Arc<Report>>,
    /// The first has no variation.
    pub runs: Vec<(Variation, Arc<Report>)>,
}

pub(super) fn explore(db: &Database, starts: &[Start], extent: &Extent) -> Explored {
    let mut explored = Explored::new(starts);
    let (roles, playbooks): (Vec<usize>, Vec<usize>) =
        (0..starts.len()).partition(|&at| starts[at].origin == Origin::Role);
    explored.open(db, starts, &playbooks, extent);
    if !matches!(extent, Extent::Changes(_)) {
        explored.open_in_parts(db, starts);
        explored.fill_optional_groups(db, starts);
    }
    let untested = explored.surveyed().filter(|start| starts[start.index].origin != Origin::Test);
    let applied: FxHashSet<Name> = untested.flat_map(|start| start.covered_roles(db)).collect();
    let is_left = |index: &usize| {
        let Invocation { cwd, playbooks, .. } = &starts[*index].invocation;
        !playbooks.iter().all(|role| applied.contains(&fs::canonical(db, &fs::normalize(&cwd.join(role)))))
    };
    explored.open(db, starts, &Vec::from_iter(roles.into_iter().filter(is_left)), extent);
    match extent {
        Extent::Brief if explored.effort() >= SMALL_EFFORT => {}
        Extent::Changes(_) => {}
        Extent::Whole | Extent::Brief => explored.narrow(db, starts),
    }
    explored
}

impl OpenStart {
    /// It has no runs yet.
    fn survey(db: &Database, index: usize, Start { invocation, .. }: &Start) -> OpenStart {
        let survey = Survey::of(db, invocation);
        let (switches, graph) = (survey.switches(db, invocation), project::graph(db, invocation));
        OpenStart { index, graph, survey, switches, left_closed: false, plain: None, runs: Vec::new() }
    }

    /// Keeps the switches that guard something in a file in which none of the `earlier` starts has opened them.
    fn close_repeated_switches(&mut self, earlier: &FxHashSet<(Name, Name)>) {
        let (names, count) = (&self.survey.uses.names, self.switches.len());
        self.switches.retain(|it| names[&it.name].guards_in.iter().any(|file| !earlier.contains(&(it.name, *file))));
        self.left_closed = self.switches.len() < count;
    }

    /// Each open switch with each file in which it guards something.
    fn guarded_files(&self) -> impl Iterator<Item = (Name, Name)> {
        let names = &self.survey.uses.names;
        self.switches.iter().flat_map(|it| names[&it.name].guards_in.iter().map(|file| (it.name, *file)))
    }

    fn opened(&self, invocation: Invocation) -> Invocation {
        let switches = self.switches.iter().map(|switch| (switch.name, switch.choices.clone()));
        Invocation { switches: Arc::new(switches.collect()), is_trial: true, ..invocation }
    }

    pub fn whole(&self) -> &Arc<Report> {
        &self.runs[0].1
    }

    pub fn is_cut_short(&self) -> bool {
        self.runs.first().is_some_and(|(_, whole)| budget::is_cut_short(whole))
    }

    /// The run that tells which hosts, tags and reads the start has.
    pub fn fullest(&self) -> &Arc<Report> {
        self.plain.as_ref().filter(|_| self.is_cut_short()).unwrap_or(self.whole())
    }

    pub fn reports(&self) -> impl Iterator<Item = &Arc<Report>> {
        self.runs.iter().map(|(_, report)| report).chain(&self.plain)
    }

    /// The files that it may include.
    pub fn files(&self) -> impl Iterator<Item = Name> {
        self.graph.structure().node_weights().filter_map(Node::span).map(|span| span.file)
    }

    /// About what a run with settled switches costs.
    fn plain_cost(&self) -> usize {
        self.overhead()
            + self.plain.as_ref().map_or(self.whole().effort.min(self.overhead() * 12), |plain| plain.effort)
    }

    /// The same under a variation, which is no more than the open run with its limit or tag has cost.
    pub fn cost_of(&self, Variation { narrowing, .. }: &Variation) -> usize {
        let narrowed = self.runs.iter().filter(|(run, _)| narrowing.is_some() && run.narrowing == *narrowing);
        narrowed.map(|(_, report)| self.overhead() + report.effort).fold(self.plain_cost(), usize::min)
    }

    /// Whether the ordinary run with this variation is among those made.
    pub fn has_run(&self, variation: &Variation, budget: Budget) -> bool {
        let is_closed = self.switches.is_empty()
            || (variation.len() > 0 && !self.stays_open(variation, budget) && !self.is_cut_short());
        (variation.len() == 0 && self.plain.is_some()) || (is_closed && self.runs.iter().any(|(it, _)| it == variation))
    }

    /// What any run costs before it evaluates anything.
    fn overhead(&self) -> usize {
        self.graph.structure().node_count() + 100
    }

    /// Whether the budget allows for leaving the switches open under a variation. There are far more tags than hosts.
    fn stays_open(&self, variation: &Variation, budget: Budget) -> bool {
        let runs = match variation.narrowing {
            Some(Narrowing::Check) => 3,
            None | Some(Narrowing::Limit(_)) => 8,
            Some(Narrowing::Tags(_) | Narrowing::SkipTags(_)) => 80,
        };
        self.whole().effort * runs <= budget.narrowing
    }

    /// The roles that need no run of their own: those of which some run used a file, and those that only stand for
    /// their dependencies.
    fn covered_roles(&self, db: &Database) -> Vec<Name> {
        let files: FxHashSet<&PathBuf> = self.reports().flat_map(|report| &report.files).collect();
        let files: Vec<Name> = files.into_iter().map(|file| fs::canonical(db, file)).collect();
        let used: FxHashSet<&Path> = files.iter().flat_map(|file| Path::new(file.as_str()).ancestors()).collect();
        let is_covered =
            |path: &Path| self.runs.is_empty() || used.contains(path) || !fs::exists(db, &path.join("tasks"));
        let roles = self.graph.structure().node_weights().filter_map(|node| match node {
            Node::Role { path, .. } if is_covered(path) => Some(fs::canonical(db, path)),
            _ => None,
        });
        roles.collect()
    }
}

impl Explored {
    pub fn new(starts: &[Start]) -> Explored {
        Explored { starts: Vec::new(), passed_over: Vec::new(), untried: Vec::new(), budget: Budget::of(starts) }
    }

    pub fn effort(&self) -> usize {
        self.starts.iter().flat_map(|start| &start.runs).map(|(_, report)| report.effort).sum()
    }

    /// Those with runs, and those without.
    pub fn surveyed(&self) -> impl Iterator<Item = &OpenStart> {
        self.starts.iter().chain(&self.passed_over)
    }

    /// Adds the starts at `indexes`, each with its first runs.
    pub fn open(&mut self, db: &Database, starts: &[Start], indexes: &[usize], extent: &Extent) {
        let surveyed = in_parallel(db, indexes, |db, &index| OpenStart::survey(db, index, &starts[index]));
        let mut unopened = FxHashSet::default();
        if let Extent::Changes(changes) = extent {
            unopened.clone_from(&changes.files);
            self.starts.iter().flat_map(OpenStart::files).for_each(|file| _ = unopened.remove(&file));
        }
        let (mut opened, mut spent, mut round) = (FxHashSet::default(), 0, Vec::new());
        let mut large = Vec::new();
        for mut start in surveyed {
            let count = start.switches.len();
            let is_needed = !matches!(extent, Extent::Changes(_))
                || start.files().chain(start.survey.files.iter().copied()).filter(|it| unopened.remove(it)).count() > 0;
            if count > MANY_SWITCHES {
                if large.len() == LARGE_AT_ONCE && spent < self.budget.opening {
                    self.run_first(db, starts, std::mem::take(&mut round));
                    let done = self.starts.iter().filter(|it| large.contains(&it.index));
                    spent += done.map(|it| it.whole().effort).sum::<usize>();
                    large.clear();
                }
                if spent >= self.budget.opening {
                    start.close_repeated_switches(&opened);
                }
                opened.extend(start.guarded_files());
                large.push(start.index);
                spent += if count > VERY_MANY_SWITCHES { self.budget.opening } else { 0 };
            }
            if is_needed { &mut round } else { &mut self.passed_over }.push(start);
        }
        self.run_first(db, starts, round);
    }

    fn run_first(&mut self, db: &Database, starts: &[Start], mut round: Vec<OpenStart>) {
        let budget = self.budget;
        let reports = in_parallel(db, &round, |db, open| {
            let Start { invocation, origin } = &starts[open.index];
            let whole = budget.analyze(db, &open.opened(invocation.clone()));
            let plain = match origin {
                Origin::Declared => Some(analyze(db, invocation)),
                _ if *origin == Origin::Inventory || budget::is_cut_short(&whole) => {
                    Some(budget.analyze(db, invocation))
                }
                _ => None,
            };
            (plain, whole)
        });
        for (start, (plain, whole)) in round.iter_mut().zip(reports) {
            (start.plain, start.runs) = (plain, vec![(Variation::default(), whole)]);
            start.left_closed |= start.is_cut_short();
        }
        self.starts.append(&mut round);
    }

    /// Conditions grow from play to play, so a playbook that is too large for one open run may be cheap in parts. Its
    /// tags select those.
    fn open_in_parts(&mut self, db: &Database, starts: &[Start]) {
        let mut spent = 0;
        for at in 0..self.starts.len() {
            let (start, invocation) = (&self.starts[at], &starts[self.starts[at].index].invocation);
            if !start.is_cut_short() || !invocation.tags.is_empty() {
                continue;
            }
            // A closed run has been through a read under one setting only.
            let open_runs =
                self.starts.iter().filter(|it| !it.left_closed || it.is_cut_short()).flat_map(|it| &it.runs);
            let reached = open_runs.flat_map(|(_, report)| &report.reads).map(|it| (it.span.file, it.span.start));
            let parts = covering_tags(start.graph.graph(), &reached.collect())
                .into_iter()
                .map(|tag| (at, Variation { narrowing: Some(Narrowing::Tags(tag)), ..Variation::default() }));
            for round in Vec::from_iter(parts).chunks(ROUND) {
                if spent < self.budget.parts {
                    spent += self.run_all(db, starts, round, true);
                } else {
                    self.untried.extend(round.iter().map(|(_, part)| (self.starts[at].index, part.clone())));
                }
            }
        }
    }

    /// Gives hosts to the groups that a start names and leaves empty, if it names anything that no run has reached.
    fn fill_optional_groups(&mut self, db: &Database, starts: &[Start]) {
        let mut tried = FxHashSet::default();
        let mut trials = Vec::new();
        for at in self.by_size() {
            let (start, invocation) = (&self.starts[at], &starts[self.starts[at].index].invocation);
            let mut sets = if invocation.stand_in_hosts { Vec::new() } else { stand_ins::optional(&start.survey) };
            let is_cheap = start.whole().effort < CHEAP;
            if start.stays_open(&Variation::default(), self.budget) {
                sets.extend(stand_ins::in_every_group(invocation));
            }
            if is_cheap && starts[start.index].origin == Origin::Sample {
                sets.extend(stand_ins::lone_groups(&start.survey));
            }
            let played: Vec<String> =
                start.survey.uses.patterns.iter().filter_map(|it| start.survey.uses.spell(it)).collect();
            let has_play = |set: &String| played.iter().any(|pattern| pattern.contains(set.as_str()));
            let is_new = sets.iter().fold(false, |is_new, set| tried.insert(set.clone()) | is_new);
            if !start.fullest().aborted && (is_new || (is_cheap && sets.iter().any(has_play))) {
                trials.push((at, Variation { stand_ins: sets, ..Variation::default() }));
            }
        }
        self.run_all(db, starts, &trials, false);
    }

    /// Tries each narrowing of each start while the budget lasts. A start that repeats most of a larger one comes later.
    fn narrow(&mut self, db: &Database, starts: &[Start]) {
        let is_tried = |at: &usize| {
            let (start, report) = (&self.starts[*at], self.starts[*at].fullest());
            !report.aborted && !report.is_idle() && starts[start.index].origin != Origin::Test
        };
        let order = Vec::from_iter(self.by_size().into_iter().filter(is_tried));
        let open = &self.starts;
        let ranked = in_parallel(db, &order, |_, &at| match &starts[open[at].index] {
            // A role by itself has neither the tags nor the hosts of the play that will apply it.
            Start { origin: Origin::Role, invocation } => {
                Vec::from_iter((!invocation.check).then_some((Promise::High, Narrowing::Check)))
            }
            Start { invocation, .. } => {
                narrowings(invocation, open[at].graph.graph(), &open[at].survey.inventory, open[at].fullest())
            }
        });
        let (mut seen, mut trials) = (FxHashSet::default(), Vec::new());
        for (at, narrowings) in order.into_iter().zip(ranked) {
            let reads = &open[at].fullest().reads;
            let repeats = reads.iter().filter(|read| seen.insert(read.span)).count() * 4 < reads.len();
            let delay = 2 * usize::from(repeats && starts[open[at].index].origin != Origin::Declared);
            for (promise, narrowing) in narrowings {
                let variation = Variation { narrowing: Some(narrowing), ..Variation::default() };
                if open[at].runs.iter().all(|(done, _)| *done != variation) {
                    trials.push((promise as usize + delay, (at, variation)));
                }
            }
        }
        trials.sort_by_key(|(rank, _)| *rank);
        let trials: Vec<_> = trials.into_iter().map(|(_, trial)| trial).collect();
        let (mut spent, mut left) = (self.effort().min(self.budget.narrowing / 2), trials.as_slice());
        while !left.is_empty() && spent < self.budget.narrowing {
            // A round ends early where its runs are likely to spend the rest.
            let mut likely = spent;
            let fits = |(at, variation): &&(usize, Variation)| {
                let (start, before) = (&self.starts[*at], likely);
                likely +=
                    if start.stays_open(variation, self.budget) { start.whole().effort } else { start.plain_cost() };
                before < self.budget.narrowing
            };
            let (round, rest) = left.split_at(left.iter().take(ROUND).take_while(fits).count());
            (spent, left) = (spent + self.run_all(db, starts, round, false), rest);
        }
        self.untried.extend(left.iter().map(|(at, variation)| (self.starts[*at].index, variation.clone())));
    }

    /// Returns what they cost. With `are_parts`, the switches stay open however large the start is.
    fn run_all(&mut self, db: &Database, starts: &[Start], trials: &[(usize, Variation)], are_parts: bool) -> usize {
        let budget = self.budget;
        let reports = in_parallel(db, trials, |db, (at, variation)| {
            let start = &self.starts[*at];
            let varied = variation.apply(db, &starts[start.index].invocation);
            budget.analyze(
                db,
                &if are_parts || start.stays_open(variation, budget) { start.opened(varied) } else { varied },
            )
        });
        let mut spent = 0;
        for ((at, variation), report) in trials.iter().zip(reports) {
            let start = &mut self.starts[*at];
            spent += start.overhead() + report.effort;
            start.left_closed |= !start.stays_open(variation, budget);
            if budget::is_cut_short(&report) {
                self.untried.push((start.index, variation.clone()));
            }
            start.runs.push((variation.clone(), report));
        }
        spent
    }

    /// Positions in `starts`, the one that reaches most first.
    fn by_size(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.starts.len()).collect();
        order.sort_by_key(|&at| std::cmp::Reverse(self.starts[at].fullest().reads.len()));
        order
    }
}

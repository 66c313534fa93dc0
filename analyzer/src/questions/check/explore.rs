//! The open runs: each start, then with its optional groups, then narrowed.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use playproof_graph::{DependencyGraph, Name, db::Database, dependency::Node, fs};
use rustc_hash::FxHashSet;

use super::{
    Narrowing, Origin, Start, Variation, stand_ins,
    switches::{Survey, Switch},
};
use crate::{analyze, invocation::Invocation, project, questions::in_parallel, report::Report};

/// What the open and the narrowed runs together may cost, in the units of [`Report::effort`]. The narrowed ones always
/// get a third of it.
const BUDGET: usize = 4_000_000;
/// The same when the user has named the command lines.
const DECLARED_BUDGET: usize = 10_000_000;
/// A start with more switches than this opens only those that no such start before it has opened in the same files.
const MANY_SWITCHES: usize = 300;
/// The narrowed runs that are made before looking at what is left of the budget.
const ROUND: usize = 4;

#[derive(Default)]
pub(super) struct Explored {
    pub starts: Vec<OpenStart>,
    pub untried: Vec<(usize, Variation)>,
}

pub(super) struct OpenStart {
    pub index: usize,
    pub graph: Arc<DependencyGraph>,
    pub survey: Survey,
    pub switches: Vec<Switch>,
    /// To save time, some run left some switches as they are.
    pub left_closed: bool,
    /// The run of the start as it stands, unless it is only a sample.
    pub plain: Option<Arc<Report>>,
    /// The first has no variation.
    pub runs: Vec<(Variation, Arc<Report>)>,
}

pub(super) fn explore(db: &Database, starts: &[Start], is_brief: bool) -> Explored {
    let (roles, playbooks): (Vec<usize>, Vec<usize>) =
        (0..starts.len()).partition(|&at| starts[at].origin == Origin::Role);
    let open = |indexes: &[usize]| {
        let mut open = in_parallel(db, indexes, |db, &index| OpenStart::survey(db, index, &starts[index]));
        close_repeated_switches(&mut open);
        let reports = in_parallel(db, &open, |db, start| start.first_runs(db, &starts[start.index]));
        for (start, (plain, whole)) in open.iter_mut().zip(reports) {
            (start.plain, start.runs) = (plain, vec![(Variation::default(), whole)]);
        }
        open
    };
    let mut explored = Explored { starts: open(&playbooks), untried: Vec::new() };
    explored.fill_optional_groups(db, starts);
    let untested = explored.starts.iter().filter(|start| starts[start.index].origin != Origin::Test);
    let applied: FxHashSet<Name> = untested.flat_map(|start| start.entered_roles(db)).collect();
    let is_left = |index: &usize| {
        let Invocation { cwd, playbooks, .. } = &starts[*index].invocation;
        !playbooks.iter().all(|role| applied.contains(&fs::canonical(db, &fs::normalize(&cwd.join(role)))))
    };
    explored.starts.extend(open(&Vec::from_iter(roles.into_iter().filter(is_left))));
    let spent: usize = explored.starts.iter().flat_map(|start| &start.runs).map(|(_, report)| report.effort).sum();
    if !is_brief || spent < budget(starts) / 10 {
        explored.narrow(db, starts);
    }
    explored
}

fn budget(starts: &[Start]) -> usize {
    if starts.iter().all(|start| start.origin == Origin::Declared) { DECLARED_BUDGET } else { BUDGET }
}

/// Large playbooks of one project share most of their roles, and opening those again would cost most of the time.
fn close_repeated_switches(starts: &mut [OpenStart]) {
    let mut opened = FxHashSet::default();
    for start in starts.iter_mut().filter(|start| start.switches.len() > MANY_SWITCHES) {
        let (names, count) = (&start.survey.uses.names, start.switches.len());
        start.switches.retain(|switch| {
            let places = names[&switch.name].read_in.iter().map(|file| (switch.name, *file));
            places.filter(|place| opened.insert(*place)).count() > 0
        });
        start.left_closed = start.switches.len() < count;
    }
}

impl OpenStart {
    pub fn new(db: &Database, index: usize, start: &Start) -> OpenStart {
        let open = OpenStart::survey(db, index, start);
        let (plain, whole) = open.first_runs(db, start);
        OpenStart { plain, runs: vec![(Variation::default(), whole)], ..open }
    }

    /// It has no runs yet.
    fn survey(db: &Database, index: usize, Start { invocation, .. }: &Start) -> OpenStart {
        let survey = Survey::of(db, invocation);
        let (switches, graph) = (survey.switches(db, invocation), project::graph(db, invocation));
        OpenStart { index, graph, survey, switches, left_closed: false, plain: None, runs: Vec::new() }
    }

    fn first_runs(&self, db: &Database, Start { invocation, origin }: &Start) -> (Option<Arc<Report>>, Arc<Report>) {
        let plain = matches!(origin, Origin::Declared | Origin::Inventory).then(|| analyze(db, invocation));
        (plain, analyze(db, &self.opened(invocation.clone())))
    }

    fn opened(&self, invocation: Invocation) -> Invocation {
        let switches = self.switches.iter().map(|switch| (switch.name, switch.choices.clone()));
        Invocation { switches: Arc::new(switches.collect()), ..invocation }
    }

    pub fn whole(&self) -> &Arc<Report> {
        &self.runs[0].1
    }

    /// About what a run with settled switches costs.
    pub fn plain_cost(&self) -> usize {
        self.overhead()
            + self.plain.as_ref().map_or(self.whole().effort.min(self.overhead() * 12), |plain| plain.effort)
    }

    /// What any run costs before it evaluates anything.
    fn overhead(&self) -> usize {
        self.graph.structure().node_count() + 100
    }

    /// Whether the budget allows for leaving the switches open under a variation. There are far more tags than hosts.
    fn stays_open(&self, variation: &Variation, budget: usize) -> bool {
        let runs = match variation.narrowing {
            Some(Narrowing::Check) => 5,
            None | Some(Narrowing::Limit(_)) => 12,
            Some(Narrowing::Tags(_) | Narrowing::SkipTags(_)) => 100,
        };
        self.whole().effort * runs <= budget
    }

    /// The roles of which some run used a file, and those that only stand for their dependencies.
    fn entered_roles(&self, db: &Database) -> Vec<Name> {
        let files: FxHashSet<&PathBuf> = self.runs.iter().flat_map(|(_, report)| &report.files).collect();
        let files: Vec<Name> = files.into_iter().map(|file| fs::canonical(db, file)).collect();
        let used: FxHashSet<&Path> = files.iter().flat_map(|file| Path::new(file.as_str()).ancestors()).collect();
        let roles = self.graph.structure().node_weights().filter_map(|node| match node {
            Node::Role { path, .. } if used.contains(&**path) || !fs::exists(db, &path.join("tasks")) => {
                Some(fs::canonical(db, path))
            }
            _ => None,
        });
        roles.collect()
    }

    /// In the order of how often they find a fault.
    fn narrowings(&self, invocation: &Invocation) -> Vec<Narrowing> {
        let (report, mut narrowings) = (self.whole(), Vec::new());
        if !invocation.check {
            narrowings.push(Narrowing::Check);
        }
        if invocation.limit.is_none() && report.limit_dependent && !invocation.stand_in_hosts {
            let running = FxHashSet::from_iter(&report.hosts);
            let hosts = crate::questions::kinds::kinds(report).into_iter().filter_map(|kind| kind.last().copied());
            // `serial` gives each host a kind of its own, so only the ends of those with the same groups are tried.
            let mut by_groups = indexmap::IndexMap::<_, Vec<Name>>::new();
            for host in hosts.filter(|host| running.contains(host) && running.len() > 1) {
                let inventory = &self.survey.inventory;
                by_groups.entry(inventory.host(&host).map(|id| &inventory.hosts[id].groups)).or_default().push(host);
            }
            narrowings.extend(by_groups.values().filter_map(|hosts| hosts.last().copied()).map(Narrowing::Limit));
            let firsts = by_groups.values().filter(|hosts| hosts.len() > 1).map(|hosts| hosts[0]);
            narrowings.extend(firsts.map(Narrowing::Limit));
        }
        if invocation.tags.is_empty() && invocation.skip_tags.is_empty() {
            let tags = report.tags.iter().filter(|tag| !["all", "always", "never"].contains(&tag.as_str()));
            narrowings.extend(tags.clone().copied().map(Narrowing::Tags));
            narrowings.extend(tags.copied().map(Narrowing::SkipTags));
        }
        narrowings
    }
}

impl Explored {
    /// Gives hosts to the groups that a start names and leaves empty, if it names anything that no run has reached.
    fn fill_optional_groups(&mut self, db: &Database, starts: &[Start]) {
        let mut tried = FxHashSet::default();
        let mut trials = Vec::new();
        for at in self.by_size() {
            let (start, invocation) = (&self.starts[at], &starts[self.starts[at].index].invocation);
            let mut sets = if invocation.stand_in_hosts { Vec::new() } else { stand_ins::optional(&start.survey) };
            sets.extend(stand_ins::in_every_group(invocation));
            let is_small = start.whole().effort * 50 < BUDGET;
            if is_small && starts[start.index].origin == Origin::Sample {
                sets.extend(stand_ins::lone_groups(&start.survey));
            }
            let played: Vec<String> =
                start.survey.uses.patterns.iter().filter_map(|it| start.survey.uses.spell(it)).collect();
            let has_play = |set: &String| played.iter().any(|pattern| pattern.contains(set.as_str()));
            let is_new = sets.iter().fold(false, |is_new, set| tried.insert(set.clone()) | is_new);
            if !start.whole().aborted && (is_new || (is_small && sets.iter().any(has_play))) {
                trials.push((at, Variation { stand_ins: sets, ..Variation::default() }));
            }
        }
        self.run_all(db, starts, &trials);
    }

    /// Tries each narrowing of each start while the budget lasts. A start that repeats most of a larger one comes last.
    fn narrow(&mut self, db: &Database, starts: &[Start]) {
        let (mut seen, mut trials) = (FxHashSet::default(), Vec::new());
        for at in self.by_size() {
            let (start, Start { invocation, origin }) = (&self.starts[at], &starts[self.starts[at].index]);
            let reads = &start.whole().reads;
            let repeats = reads.iter().filter(|read| seen.insert(read.span)).count() * 4 < reads.len();
            if start.whole().aborted || start.whole().is_idle() || *origin == Origin::Test {
                continue;
            }
            for (position, narrowing) in start.narrowings(invocation).into_iter().enumerate() {
                let rank = match narrowing {
                    Narrowing::Check | Narrowing::Limit(_) if position < 4 => 0,
                    Narrowing::Check | Narrowing::Limit(_) | Narrowing::Tags(_) => 1,
                    Narrowing::SkipTags(_) => 4,
                };
                // A role by itself has neither the tags nor the hosts of the play that will apply it.
                if *origin == Origin::Role && narrowing != Narrowing::Check {
                    continue;
                }
                let rank = rank + 2 * usize::from(repeats && *origin != Origin::Declared);
                trials.push((rank, (at, Variation { narrowing: Some(narrowing), ..Variation::default() })));
            }
        }
        trials.sort_by_key(|(rank, _)| *rank);
        let trials: Vec<_> = trials.into_iter().map(|(_, trial)| trial).collect();
        let runs = self.starts.iter().flat_map(|start| &start.runs);
        let mut spent = runs.map(|(_, report)| report.effort).sum::<usize>().min(budget(starts) * 2 / 3);
        for round in trials.chunks(ROUND) {
            if spent < budget(starts) {
                spent += self.run_all(db, starts, round);
            } else {
                self.untried.extend(round.iter().map(|(at, variation)| (self.starts[*at].index, variation.clone())));
            }
        }
    }

    /// Returns what they cost.
    fn run_all(&mut self, db: &Database, starts: &[Start], trials: &[(usize, Variation)]) -> usize {
        let reports = in_parallel(db, trials, |db, (at, variation)| {
            let start = &self.starts[*at];
            let varied = variation.apply(db, &starts[start.index].invocation);
            analyze(db, &if start.stays_open(variation, budget(starts)) { start.opened(varied) } else { varied })
        });
        let mut spent = 0;
        for ((at, variation), report) in trials.iter().zip(reports) {
            spent += self.starts[*at].overhead() + report.effort;
            self.starts[*at].left_closed |= !self.starts[*at].stays_open(variation, budget(starts));
            self.starts[*at].runs.push((variation.clone(), report));
        }
        spent
    }

    /// Positions in `starts`, the one that reaches most first.
    fn by_size(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.starts.len()).collect();
        order.sort_by_key(|&at| std::cmp::Reverse(self.starts[at].whole().reads.len()));
        order
    }
}

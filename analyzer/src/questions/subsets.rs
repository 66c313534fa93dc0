//! Whether every set of hosts is a safe limit.
//!
//! One limit that breaks shows that it is not so. There are three ways to show that it is:
//!
//! - **Independence.** No host uses what another one's tasks did, so each does the same whoever else takes part.
//! - **Exhaustion.** The inventory is small enough to analyze every subset.
//! - **Symmetry.** Nothing depends on a host's place among those that run, so within a kind only the number that take
//!   part matters. Each number is tried, from both ends of the kind. If no host looks at the kind, its hosts cannot
//!   affect anyone, and none, one and all of them are enough. Every run must confirm these premises: a limit can
//!   reach code that tells hosts apart where the whole run does not.

use playproof_graph::{Name, db::Database};
use rustc_hash::FxHashMap;

use super::{Caused, Flag, Limit, LimitKind, Safety, Whole, in_parallel, is_partial, kinds::traits};
use crate::report::Report;

/// The tasks, reads and hosts of all the runs together, and the bounds on the number of runs that follows from it.
const EFFORT: usize = 600_000;
const FEWEST_RUNS: usize = 255;
const MOST_RUNS: usize = 4095;
/// The runs that are made before looking whether one of them broke.
const ROUND: usize = 32;

/// The grounds for [`super::Limits::every_subset_safe`].
#[derive(Debug)]
pub enum Coverage {
    /// A host or a group breaks.
    Rows,
    /// Each host and group is safe, but these hosts together are not.
    Counterexample {
        hosts: Vec<Name>,
        caused: Caused,
    },
    Independent,
    Exhaustive {
        subsets: usize,
    },
    Symmetric {
        runs: usize,
        kinds: usize,
    },
    /// Beside the rows, this many subsets were analyzed, and none broke.
    Partial {
        subsets: usize,
        reason: &'static str,
    },
}

const UNKNOWN: &str = "some limits leave a read unknown";
const BLIND: &str = "something was not checked";
const IDLE: &str = "none selects a task";
const POSITIONAL: &str = "there are too many to try, and the order of the hosts matters";
const TOO_MANY: &str = "there are too many to try, even by kind";
const TOLD_APART: &str = "there are too many to try, and some limits tell hosts of one kind apart";

pub(super) fn decide(
    db: &Database,
    whole: &Whole,
    hosts: &[Name],
    kinds: &[Vec<Name>],
    rows: &[Limit],
) -> (Option<bool>, Coverage) {
    let listed = rows.iter().filter(|row| row.kind != LimitKind::Given);
    let worst = listed.map(|row| row.caused.safety).max().unwrap_or_default();
    let report = &whole.report;
    if worst.breaks() {
        return (Some(false), Coverage::Rows);
    }
    let is_blind = !report.not_checked.is_empty() || is_partial(report) || rows.iter().any(|row| row.caused.is_blind());
    if rows.iter().all(|row| row.caused.is_idle) {
        return (None, Coverage::Partial { subsets: 0, reason: IDLE });
    }
    if !report.limit_dependent && worst == Safety::Safe {
        let unchecked = Coverage::Partial { subsets: 0, reason: BLIND };
        return if is_blind { (None, unchecked) } else { (Some(true), Coverage::Independent) };
    }
    let most = (EFFORT / (1 + report.tasks + report.reads.len() + hosts.len())).clamp(FEWEST_RUNS, MOST_RUNS);
    let kinds = unbroken(report, kinds);
    let is_small = hosts.len() <= (most + 1).ilog2() as usize;
    let subsets = match () {
        _ if is_small => every_subset(hosts),
        _ if report.cross_host.positional => return (None, Coverage::Partial { subsets: 0, reason: POSITIONAL }),
        _ => match by_number(report, &kinds, most) {
            Some(subsets) => subsets,
            None => return (None, Coverage::Partial { subsets: 0, reason: TOO_MANY }),
        },
    };
    let mut doubt = is_blind.then_some(BLIND).or((worst == Safety::Unknown).then_some(UNKNOWN));
    for round in subsets.chunks(ROUND) {
        let trials = in_parallel(db, round, |db, subset| whole.trial(db, Flag::Limit, subset));
        for (subset, trial) in round.iter().zip(trials) {
            match trial.caused.safety {
                Safety::Safe if trial.caused.is_blind() => doubt = Some(BLIND),
                Safety::Safe if is_small || is_symmetric(report, &trial.report, &kinds, subset) => {}
                Safety::Safe => doubt = doubt.or(Some(TOLD_APART)),
                Safety::Unknown => doubt = doubt.or(Some(UNKNOWN)),
                _ => return (Some(false), Coverage::Counterexample { hosts: subset.clone(), caused: trial.caused }),
            }
        }
    }
    match doubt {
        Some(reason) => (None, Coverage::Partial { subsets: subsets.len(), reason }),
        None if is_small => (Some(true), Coverage::Exhaustive { subsets: subsets.len() }),
        None => (Some(true), Coverage::Symmetric { runs: subsets.len(), kinds: kinds.len() }),
    }
}

/// The smallest first.
fn every_subset(hosts: &[Name]) -> Vec<Vec<Name>> {
    let members = |bits: usize| (0..hosts.len()).filter(|at| bits >> at & 1 == 1).map(|at| hosts[at]).collect();
    let mut subsets: Vec<Vec<Name>> = (1..1 << hosts.len()).map(members).collect();
    subsets.sort_by_key(Vec::len);
    subsets
}

/// Cuts the kinds so that each is one stretch in every group. Which kind comes first is then the same for any members.
fn unbroken(report: &Report, kinds: &[Vec<Name>]) -> Vec<Vec<Name>> {
    let places: Vec<FxHashMap<Name, usize>> =
        report.groups.iter().map(|(_, hosts)| hosts.iter().copied().zip(0..).collect()).collect();
    let follows =
        |a: &Name, b: &Name| places.iter().all(|place| place.get(a).map(|at| at + 1) == place.get(b).copied());
    kinds.iter().flat_map(|kind| kind.chunk_by(follows)).map(<[Name]>::to_vec).collect()
}

/// Every combination of numbers of each kind, taken from the front and from the back. None if there are over `most`.
fn by_number(report: &Report, kinds: &[Vec<Name>], most: usize) -> Option<Vec<Vec<Name>>> {
    let (traits, mut pairs) = (traits(report), vec![[Vec::new(), Vec::new()]]);
    for kind in kinds {
        let is_watched = traits.get(&kind[0]).is_some_and(|(_, mark)| *mark != 0);
        let numbers: Vec<usize> = (0..=kind.len()).filter(|&n| is_watched || n <= 1 || n == kind.len()).collect();
        if pairs.len() * numbers.len() * 2 > most {
            return None;
        }
        let extend = |[front, back]: &[Vec<Name>; 2], n: usize| {
            [[front, &kind[..n]].concat(), [back, &kind[kind.len() - n..]].concat()]
        };
        pairs = pairs.iter().flat_map(|pair| numbers.iter().map(move |&n| extend(pair, n))).collect();
    }
    let mut subsets: Vec<Vec<Name>> = pairs.into_iter().flatten().filter(|subset| !subset.is_empty()).collect();
    subsets.dedup();
    subsets.sort_by_key(Vec::len);
    Some(subsets)
}

/// Whether a run on `subset` treated the hosts of each kind alike, within the limit and outside it.
fn is_symmetric(whole: &Report, narrowed: &Report, kinds: &[Vec<Name>], subset: &[Name]) -> bool {
    let (before, after) = (traits(whole), traits(narrowed));
    let mark = |traits: &FxHashMap<Name, (usize, u64)>, host: &Name| traits.get(host).map_or(0, |(_, mark)| *mark);
    let subset = rustc_hash::FxHashSet::from_iter(subset);
    let is_even = |kind: &Vec<Name>| {
        let (inside, outside): (Vec<Name>, Vec<Name>) = kind.iter().partition(|host| subset.contains(host));
        // `run_once` gives the first host a lane of its own.
        let rest = inside.get(usize::from(narrowed.cross_host.runs_once)..).unwrap_or_default();
        let stays_unwatched = mark(&before, &kind[0]) != 0 || kind.iter().all(|host| mark(&after, host) == 0);
        (kind.len() <= 2 || stays_unwatched)
            && [rest, &outside].iter().all(|hosts| hosts.windows(2).all(|two| after.get(&two[0]) == after.get(&two[1])))
    };
    !narrowed.cross_host.positional && kinds.iter().all(is_even)
}

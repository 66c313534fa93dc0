//! Words a condition: whole, short and true.
//!
//! We take one world in which the condition holds, and everything that the playbook's own words say of that world.
//! With the atoms that no words cover, that is certainly enough. Then we drop what is not needed, the worst-worded first.

use std::cmp::Reverse;

use indexmap::IndexMap;
use playproof_graph::{Span, fs, inventory::HostId};

use super::quoting::{host_list, quote};
use crate::{
    ansible::{
        Platforms,
        tables::{Shape, facts},
    },
    domain::{Assignment, Atom, Cond, Op, Phrase, Phrases, Sym, Traits, Value, Who, sufficient},
    report::Condition,
    state::World,
    vars::{Distributions, FACT_CACHE, RACE},
    verdict::Failure,
};

/// The state of further hosts is one clause.
const MOST_HOSTS: usize = 12;
const MOST_PHRASES: usize = 96;
/// Any of the platforms is enough, so the list may stop here.
const MOST_PLATFORMS: usize = 4;

/// What is to be worded.
pub struct Subject<'a> {
    /// The host that "on HOST" is left out for.
    pub own: Option<HostId>,
    pub cond: Cond,
    /// It goes without saying.
    pub given: Cond,
    /// The read is reached. What is not needed for that is the more surprising, and comes first.
    pub path: Cond,
    /// The world to describe, or one near it.
    pub example: &'a Assignment,
    /// The platforms that are worth naming.
    pub platforms: Platforms,
    pub failure: Option<&'a Failure>,
}

#[derive(Clone, Copy)]
enum Clause {
    /// A test of a value that no words of the playbook stand for.
    Atom(Atom, bool),
    Phrase(Phrase, bool),
    Runs(HostId),
    MoreHosts(usize),
}

impl Clause {
    /// Whether it gives a value to the subject of `atom`.
    fn compares(self, atom: Atom) -> bool {
        matches!(self, Clause::Atom(own, true) if !own.is_truth() && own.subject() == atom.subject())
    }
}

/// Clauses that together bring the condition about. None if it needs none.
pub fn condition(world: &World, phrases: &Phrases, subject: &Subject) -> Option<Condition> {
    let local = |cond: Cond| subject.own.map_or(cond, |host| cond.localize(host));
    let (whole, given, path) = (local(subject.cond), local(subject.given), local(subject.path));
    let target = if whole.surely().meets(given) { whole.surely() } else { whole };
    let example = subject.example.nearest(target & given);
    let mut clauses = sufficient(target, given, candidates(world, phrases, subject.failure, target, &example));
    clauses.sort_by_cached_key(|(cond, clause)| {
        let is_platform = !cond.traits().has(Traits::STATE);
        (
            path.implies(*cond) || path.implies(target),
            is_platform,
            !matches!(clause, Clause::Phrase(Phrase::Test(_), true)),
        )
    });
    let mut lines = IndexMap::<String, Vec<HostId>>::new();
    for (index, &(cond, clause)) in clauses.iter().enumerate() {
        let others = clauses.iter().enumerate().filter(|(other, _)| *other != index);
        let (text, host) = match clause {
            Clause::Runs(host) => {
                let rest = others.fold(given, |all, (_, (cond, _))| all & *cond);
                let distributions = Distributions::of(Who::Host(host), world.setup.invocation.platforms);
                // Once widened, the clause is not true of the example alone. A second host's is left as it is.
                let is_first = !clauses[..index].iter().any(|(_, other)| matches!(other, Clause::Runs(_)));
                let enough = distributions.meeting(rest) & !distributions.meeting(rest & !target);
                let exact = distributions.meeting(cond);
                let shown = platforms(if is_first { enough | exact } else { exact }, subject.platforms | exact);
                let who = if Some(host) == subject.own {
                    String::new()
                } else {
                    format!("{} is ", host_list(world, &[host]))
                };
                (who + &shown, None)
            }
            Clause::MoreHosts(count) => (format!("likewise on {count} more hosts"), None),
            // A text that has a certain value is not empty.
            Clause::Atom(atom, true) if atom.is_truth() && others.clone().any(|(_, (_, it))| it.compares(atom)) => {
                continue;
            }
            Clause::Atom(atom, holds) => (of_atom(world, atom, holds), host_of(cond)),
            Clause::Phrase(phrase, holds) => {
                // A name that is registered twice is tested in the same words. If they come out the same each time,
                // one line says so.
                let is_namesake = |(other, clause): &(Cond, Clause)| {
                    host_of(*other) == host_of(cond)
                        && matches!(*clause, Clause::Phrase(Phrase::Test(span), truth)
                            if truth != holds && quote(world, span) == quote(world, phrase.span()))
                };
                let has_namesake = others.into_iter().any(|(_, other)| is_namesake(other));
                let at = if has_namesake { format!(" at {}", place(world, phrase.span())) } else { String::new() };
                (of_phrase(world, phrase, holds) + &at, host_of(cond))
            }
        };
        lines.entry(text).or_default().extend(host);
    }
    let line = |(text, mut hosts): (String, Vec<HostId>)| {
        hosts.sort_unstable();
        hosts.dedup();
        if hosts.iter().all(|host| Some(*host) == subject.own) {
            text
        } else {
            format!("{text} on {}", host_list(world, &hosts))
        }
    };
    (!lines.is_empty()).then(|| Condition(lines.into_iter().map(line).collect()))
}

/// All that is true of `example` and bears on `target`, in the order in which to drop it.
fn candidates(
    world: &World,
    phrases: &Phrases,
    failure: Option<&Failure>,
    target: Cond,
    example: &Assignment,
) -> Vec<(Cond, Clause)> {
    let mut by_host = IndexMap::<Option<HostId>, Vec<Atom>>::new();
    example.deciding(target).into_iter().for_each(|atom| by_host.entry(host_of(atom.cond())).or_default().push(atom));
    by_host.sort_unstable_keys();
    let further = by_host.split_off(by_host.len().min(MOST_HOSTS));
    let (hosts, atoms) =
        (Vec::from_iter(by_host.keys().flatten().copied()), Vec::from_iter(by_host.into_values().flatten()));
    let (bits, plain): (Vec<Atom>, Vec<Atom>) = atoms.iter().partition(|atom| Distributions::owns(**atom));

    let clause = |(atom, cond): (Atom, Cond)| (example.side_of(cond), Clause::Atom(atom, example.satisfies(cond)));
    let wholes = plain.iter().map(|&atom| (atom, atom.test())).filter(|(atom, test)| *test != atom.cond());
    let mut clauses = Vec::from_iter(plain.iter().map(|&atom| (atom, atom.cond())).chain(wholes).map(clause));
    let (mut worded, atoms) = (IndexMap::new(), target.atoms());
    let home = failure.and_then(|failure| failure.task.as_ref()).map(|task| task.span.file);
    for phrased in
        phrases.about(&atoms, &hosts).into_iter().filter(|it| failure.is_none_or(|failure| !failure.spoils(it.phrase)))
    {
        let (own, holds) = (phrased.cond.atoms(), example.satisfies(phrased.cond));
        let of_distribution = own.iter().filter(|atom| Distributions::owns(**atom)).count();
        let mut shared = own.iter().filter(|atom| atoms.contains(atom));
        let is_wanted = match phrased.phrase {
            Phrase::ChoosesAny(_) => !holds && shared.next().is_some(),
            // The distribution and the fact cache have clauses of their own.
            _ => shared.any(|atom| !Distributions::owns(*atom) && atom.root().0 != FACT_CACHE),
        };
        if is_wanted {
            let is_mixed = of_distribution > 0 && !matches!(phrased.phrase, Phrase::ChoosesAny(_));
            let subjects = rustc_hash::FxHashSet::from_iter(own.iter().map(|atom| atom.subject())).len();
            let breadth = if matches!(phrased.phrase, Phrase::ChoosesAny(_)) { 0 } else { subjects };
            let Span { file, start, end } = phrased.phrase.span();
            let rank = (!is_mixed, Reverse(breadth), holds, (Some(file) == home, Reverse(end - start)));
            let entry = worded.entry(example.side_of(phrased.cond)).or_insert((rank, phrased.phrase, holds));
            // Of `x` and `not x`, or of two spellings, the one in the task's file, or else the shorter.
            if rank.3 > entry.0.3 {
                *entry = (rank, phrased.phrase, holds);
            }
        }
    }
    worded.sort_by_key(|_, (rank, ..)| *rank);
    let worded = worded.split_off(worded.len().saturating_sub(MOST_PHRASES));
    let (simple, mixed): (Vec<_>, Vec<_>) = worded.into_iter().partition(|(_, (rank, ..))| rank.0);
    // What else a phrase tests is of no use here, and would spend the budget of the conjunctions.
    let clause = |(cond, (_, phrase, holds)): (Cond, _)| {
        (cond.for_some(&|atom| !atoms.contains(&atom)), Clause::Phrase(phrase, holds))
    };
    clauses.extend(mixed.into_iter().map(clause));
    for host in hosts.into_iter().filter(|host| bits.iter().any(|bit| bit.owner() == Some(Who::Host(*host)))) {
        let distributions = Distributions::of(Who::Host(host), world.setup.invocation.platforms);
        clauses
            .extend(distributions.each().find(|cond| example.satisfies(*cond)).map(|cond| (cond, Clause::Runs(host))));
    }
    clauses.extend(simple.into_iter().map(clause));
    if !further.is_empty() {
        // From the last, since an atom that is added on top costs nothing.
        let state = further.values().flatten().rev().fold(Cond::TRUE, |all, atom| all & example.side_of(atom.cond()));
        clauses.push((state, Clause::MoreHosts(further.len())));
    }
    clauses
}

fn host_of(cond: Cond) -> Option<HostId> {
    cond.atoms().first()?.owner()?.host()
}

fn of_phrase(world: &World, phrase: Phrase, holds: bool) -> String {
    let either = |yes: &'static str, no: &'static str| if holds { yes } else { no };
    match phrase {
        Phrase::Test(span) => format!("`{}` is {holds}", quote(world, span)),
        Phrase::HasItems(span) | Phrase::HasSeveral(span) => {
            let written = quote(world, span);
            let bare = written.strip_prefix("{{").and_then(|it| it.strip_suffix("}}")).filter(|it| !it.contains("{{"));
            let size = match phrase {
                Phrase::HasItems(_) => either("has items", "is empty"),
                _ => either("has several items", "has at most one item"),
            };
            format!("`{}` {size}", bare.map_or(&*written, str::trim))
        }
        Phrase::Finds(span) => format!("`{}` finds {}", quote(world, span), either("its key", "nothing")),
        Phrase::Fails(span) => format!("the task at {} {}", place(world, span), either("fails", "succeeds")),
        Phrase::Changes(span) => {
            format!("the task at {} changes {}", place(world, span), either("something", "nothing"))
        }
        Phrase::TimesOut(span) => format!("the task at {} {}", place(world, span), either("times out", "ends in time")),
        Phrase::Skips(span) => {
            format!("the task at {} {}", place(world, span), either("skips itself", "does not skip itself"))
        }
        Phrase::Unreachable => format!("the host is {}", either("unreachable", "reachable")),
        Phrase::Chooses(_, file) => format!("{file} {}", either("is chosen", "is not chosen")),
        Phrase::ChoosesAny(span) => format!("no vars file matches the platform at {}", place(world, span)),
    }
}

fn place(world: &World, span: Span) -> String {
    format!(
        "{}:{}",
        span.path().file_name().unwrap_or_default().to_string_lossy(),
        fs::position(world.setup.db, span).0
    )
}

/// It names only what Ansible itself does, and no constant, since that may be a secret.
fn of_atom(world: &World, atom: Atom, holds: bool) -> String {
    let subject = atom.subject();
    let is_flag = matches!(subject.shape, Shape::Bool);
    let either = |yes: &'static str, no: &'static str| if holds { yes } else { no };
    match (subject.op, subject.args.as_slice()) {
        (Op::Leaf { name, .. }, _) if name == FACT_CACHE => {
            either("the fact cache is warm", "the fact cache is cold").into()
        }
        (Op::Leaf { name, .. }, _) if name.starts_with(RACE) => {
            format!("the setter, which `free` does not wait for, has {}", either("run", "not yet run"))
        }
        _ if atom.traits().has(Traits::OPAQUE) => "something that playproof cannot compute comes out that way".into(),
        (Op::Leaf { name, serial: 1.., .. }, _) if is_flag && !name.is_empty() => {
            format!("the module `{name}` {}", either("fails or changes something", "runs as usual"))
        }
        (Op::Has, [Value::Sym(whole), key]) if let Some(name) = name_of(world, whole, Some(key)) => {
            format!("{name} is {}", either("there", "missing"))
        }
        _ => match name_of(world, &subject, None) {
            Some(name) if is_flag => format!("{name} is {holds}"),
            Some(name) if atom.is_truth() && matches!(subject.shape, Shape::Str | Shape::List { .. }) => {
                format!("{name} is {}", either("not empty", "empty"))
            }
            Some(name) if atom.is_truth() => format!("{name} is {}", either("true", "false or empty")),
            Some(name) => format!("{name} has a certain value"),
            None => format!(
                "{} has a certain value",
                source_of(world, atom.root()).unwrap_or("something that only the run knows".into())
            ),
        },
    }
}

/// "`stat.exists` in the result of `stat`", for `sym` or its `key`.
fn name_of(world: &World, mut sym: &Sym, key: Option<&Value>) -> Option<String> {
    let known = |whole: &Sym, key: &Value| key.as_str().filter(|key| whole.shape.key(key).is_some()).map(str::to_owned);
    let mut keys = if let Some(key) = key { vec![known(sym, key)?] } else { Vec::new() };
    while let (Op::Key, [Value::Sym(whole), key]) = (sym.op, sym.args.as_slice()) {
        keys.insert(0, known(whole, key)?);
        sym = whole;
    }
    let Op::Leaf { name, serial, .. } = sym.op else { return None };
    let source = source_of(world, (name, serial))?;
    Some(if keys.is_empty() { source } else { format!("`{}` in {source}", keys.join(".")) })
}

fn source_of(world: &World, (name, serial): (playproof_graph::Name, u32)) -> Option<String> {
    match serial {
        0 => facts::fact(&name, world.setup.dialect().ansible).map(|_| format!("the fact `{name}`")),
        _ => (!name.is_empty()).then(|| format!("the result of `{name}`")),
    }
}

/// "on Ubuntu", "on Debian-family or Alpine hosts", "on any platform but Alpine".
fn platforms(set: Platforms, of_interest: Platforms) -> String {
    let names = |set: Platforms, of_interest: Platforms| {
        let of_family = |(name, family): (&str, Platforms)| match family.len() {
            2.. if set.includes(family) && !(family & of_interest).is_empty() => vec![format!("{name}-family")],
            _ => (family & set & of_interest).names().map(str::to_owned).collect(),
        };
        Vec::from_iter(Platforms::families().flat_map(of_family))
    };
    let list = |names: &[String], word: &str| {
        let hosts = if names.iter().any(|name| name.ends_with("-family")) { " hosts" } else { "" };
        names.join(word) + hosts
    };
    let (within, without) = (names(set, of_interest), names(!set, Platforms::ALL));
    if within.len() > MOST_PLATFORMS && (1..=MOST_PLATFORMS).contains(&without.len()) {
        format!("on any platform but {}", list(&without, " and "))
    } else {
        format!("on {}", list(&within[..within.len().min(MOST_PLATFORMS)], " or "))
    }
}

//! Words a condition.

use playproof_graph::{Name, Span, fs, inventory::HostId};

use super::quoting::quote;
use crate::{
    domain::{Atom, Cond, Op, Phrase, Phrases},
    state::World,
    vars::FACT_CACHE,
};

/// What brings `cond` about on the host `own`, where `given` holds, as in `example`.
pub fn words(
    world: &World,
    phrases: &Phrases,
    own: Option<HostId>,
    cond: Cond,
    given: Cond,
    example: Cond,
) -> Option<String> {
    let local = |cond: Cond| own.map_or(cond, |host| cond.localize(host));
    let task_at = |span: Span| {
        format!(
            "the task at {}:{}",
            Name::from(&span.path().file_name().unwrap_or_default().to_string_lossy()),
            fs::position(world.setup.db, span).0
        )
    };
    let is_cache = |atom: &Atom| matches!(atom.subject().op, Op::Leaf { name, .. } if name == FACT_CACHE);
    let caches =
        Vec::from_iter(local(cond).atoms().into_iter().filter(is_cache).map(|atom| (atom.cond(), Phrase::CacheWarm)));
    let clauses = phrases.describe(local(cond), local(given), local(example), &caches);
    let words = clauses.iter().map(|clause| {
        let either = |yes: &'static str, no: &'static str| if clause.holds { yes } else { no };
        let words = match clause.phrase {
            Phrase::Test(span) => format!("`{}` is {}", quote(world, span), clause.holds),
            Phrase::HasItems(span) => format!("`{}` {}", quote(world, span), either("has items", "is empty")),
            Phrase::Fails(span) => format!("{} {}", task_at(span), either("fails", "succeeds")),
            Phrase::Changes(span) => format!("{} {}", task_at(span), either("changes something", "changes nothing")),
            Phrase::TimesOut(span) => format!("{} {}", task_at(span), either("times out", "ends in time")),
            Phrase::Skips(span) => format!("{} {}", task_at(span), either("skips itself", "does not skip itself")),
            Phrase::Unreachable => format!("the host is {}", either("unreachable", "reachable")),
            Phrase::Chooses(_, file) => format!("{file} {}", either("is chosen", "is not chosen")),
            Phrase::CacheWarm => format!("the fact cache is {}", either("warm", "cold")),
        };
        match clause.host.filter(|host| Some(*host) != own) {
            Some(host) => format!("{words} on {}", world.hosts.shown_name(host)),
            None => words,
        }
    });
    // A task that runs twice tests two values in the same words.
    Some(Vec::from_iter(indexmap::IndexSet::<String>::from_iter(words)).join(" and ")).filter(|words| !words.is_empty())
}

//! The words in the playbook that stand for conditions.
//!
//! Quoting the author's own `when` reads better than printing atoms, and never shows a computed value. The tests that
//! a project makes also tell which states its author expects.

use playproof_graph::{Name, Span, inventory::HostId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Atom, Cond, Item, Traits, renew_budget};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phrase {
    /// The test written here is true.
    Test(Span),
    /// The list written here has items.
    HasItems(Span),
    HasSeveral(Span),
    /// The `get` written here, which has no default, finds its key.
    Finds(Span),
    /// The task here fails.
    Fails(Span),
    /// The task here reports a change.
    Changes(Span),
    TimesOut(Span),
    /// The module of the task here skips itself.
    Skips(Span),
    Unreachable,
    /// The file chosen here is this one.
    Chooses(Span, Name),
    /// Some file is chosen here, though none has to be.
    ChoosesAny(Span),
}

#[derive(Clone, Copy)]
pub struct Phrased {
    pub phrase: Phrase,
    pub cond: Cond,
    /// Where it was evaluated.
    pub path: Cond,
}

/// A phrase's condition and sort, and for a platform also its file and path.
type Key = (Cond, std::mem::Discriminant<Phrase>, Option<(Name, Cond)>);

#[derive(Default)]
pub struct Phrases {
    list: Vec<Phrased>,
    seen: FxHashSet<Key>,
    /// Their positions, by the run-time value that each tests first.
    by_root: FxHashMap<(Name, u32), Vec<usize>>,
}

impl Phrase {
    /// For the condition under which a loop over the list at `span` has the item at `index`. Two items stand for those
    /// of a list that only the run knows.
    pub fn of_item(items: &[Item], index: usize, span: Span) -> (Cond, Phrase) {
        let (item, earlier) = (&items[index], index.checked_sub(1).map(|earlier| &items[earlier]));
        let is_second = item.many
            && earlier
                .is_some_and(|earlier| earlier.many && earlier.when != item.when && item.when.implies(earlier.when));
        (
            if item.many { item.when } else { Cond::TRUE },
            if is_second { Phrase::HasSeveral(span) } else { Phrase::HasItems(span) },
        )
    }

    pub fn span(self) -> Span {
        use Phrase::{
            Changes, Chooses, ChoosesAny, Fails, Finds, HasItems, HasSeveral, Skips, Test, TimesOut, Unreachable,
        };
        match self {
            Test(span) | HasItems(span) | HasSeveral(span) | Fails(span) | Changes(span) | TimesOut(span)
            | Skips(span) | Finds(span) => span,
            Chooses(span, _) | ChoosesAny(span) => span,
            Unreachable => Span::default(),
        }
    }
}

impl Phrases {
    /// One phrase of a sort is kept for a condition. For a platform, it matters also which file names it, and where.
    pub fn record(&mut self, phrased: Phrased) {
        // Failures are judged and worded as written, so what a blind spot may make of a test is of no use.
        let phrased = Phrased { cond: phrased.cond.as_written(), path: phrased.path.as_written(), ..phrased };
        let Phrased { phrase, cond, path } = phrased;
        let place = is_of_platform(cond).then(|| (phrase.span().file, path));
        if self.seen.insert((cond, std::mem::discriminant(&phrase), place)) {
            // A test of the distribution alone is said in other words.
            let is_quoted = cond.traits().has(Traits::BEYOND_DISTRIBUTION) || matches!(phrase, Phrase::ChoosesAny(_));
            if let (Some(atom), true) = (cond.first_atom(), is_quoted) {
                self.by_root.entry(atom.root()).or_default().push(self.list.len());
            }
            self.list.push(phrased);
        }
    }

    pub fn of_platforms(&self) -> impl Iterator<Item = &Phrased> {
        self.list.iter().filter(|phrased| is_of_platform(phrased.cond))
    }

    /// The phrases about the run-time values that `atoms` test, as each of `hosts` has them.
    pub fn about(&self, atoms: &[Atom], hosts: &[HostId]) -> Vec<Phrased> {
        let roots: FxHashSet<_> = atoms.iter().map(|atom| atom.root()).collect();
        let mut related = Vec::from_iter(roots.iter().filter_map(|root| self.by_root.get(root)).flatten());
        related.sort_unstable();
        let mut found = Vec::new();
        for phrased in related.into_iter().map(|&index| self.list[index]) {
            if phrased.cond.traits().has(Traits::MINE) {
                found.extend(hosts.iter().map(|&host| Phrased { cond: phrased.cond.localize(host), ..phrased }));
            } else {
                found.push(phrased);
            }
        }
        // A few vast tests may have spent the budget, which the question at hand should not pay for.
        renew_budget();
        found
    }
}

fn is_of_platform(cond: Cond) -> bool {
    cond.traits().has(Traits::PLATFORM) && !cond.traits().has(Traits::STATE | Traits::OPAQUE)
}

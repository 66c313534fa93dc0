//! Reduced ordered decision diagrams with complement edges.
//!
//! Equal conditions are the same handle, so "is this read safe" is mostly `reached & missing == FALSE`.
//! Atoms are ordered by the host whose run-time value they test, which keeps a condition over many hosts linear in size,
//! and within a host oldest first, since an older test usually selects among newer ones. A host's copy of an atom about
//! `Me` is as old as that atom, so a condition keeps its shape when it is localized.

use std::{
    cell::RefCell,
    ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not},
    rc::Rc,
};

use playproof_graph::inventory::HostId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Sym, Traits, Who};

/// The steps that one operation may take before its result becomes an opaque atom, beside some for each host.
const BUDGET: usize = 1_200;
const BUDGET_PER_HOST: usize = 16;
/// The same while the run has steps to spare. What an operation takes depends on what the store already holds, so an
/// ordinary one has to stay well within its budget for a session to agree with a fresh run.
const LARGE_BUDGET: usize = 10_000;
/// The steps that a run has to spare.
const SPARE: usize = 2_000_000;
/// Once a task has passed its budget, or made twice that many nodes, each further operation may take only this many steps.
const SMALL_BUDGET: usize = 100;
/// The atoms of an operand that are kept beside the opaque one.
const MOST_DEMANDS: usize = 16;
/// The results that are remembered, at most. A newer one may take an older one's place.
const REMEMBERED: usize = 1 << 15;
/// The atoms of a diagram with more nodes than this are remembered.
const FEW_NODES: usize = 8;

/// A condition on the run: an index into the store, with negation in the lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cond(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom(u32);

/// Atoms, each with the value that it must have.
type Demands = Rc<[(Atom, bool)]>;

impl Cond {
    pub const TRUE: Cond = Cond(0);
    pub const FALSE: Cond = Cond(1);

    /// How many steps the operations of the run have taken so far, and how many nodes it has passed on its way down a diagram.
    pub fn work_done() -> usize {
        STORE.with_borrow(|store| store.work)
    }

    pub fn is_true(self) -> bool {
        self == Cond::TRUE
    }

    pub fn is_false(self) -> bool {
        self == Cond::FALSE
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.0 < 2).then_some(self.is_true())
    }

    pub fn implies(self, other: Cond) -> bool {
        !self.meets(!other)
    }

    /// Whether both can hold. Cheaper than building their conjunction, since one world is enough.
    #[inline]
    pub fn meets(self, other: Cond) -> bool {
        match trivial_and(self, other) {
            Some(both) => !both.is_false(),
            None => STORE
                .with_borrow_mut(|store| store.within(store.budget(), |store, left| store.meets(self, other, left))),
        }
    }

    /// `then` where this holds, `otherwise` elsewhere.
    pub fn pick(self, then: Cond, otherwise: Cond) -> Cond {
        let in_one_pass = |store: &mut Diagrams| store.building(|store, left| store.pick(self, then, otherwise, left));
        match self.as_bool() {
            Some(true) => then,
            Some(false) => otherwise,
            None => STORE.with_borrow_mut(in_one_pass).unwrap_or_else(|| (self & then) | (!self & otherwise)),
        }
    }

    pub fn any(conds: impl IntoIterator<Item = Cond>) -> Cond {
        conds.into_iter().fold(Cond::FALSE, Cond::bitor)
    }

    pub fn traits(self) -> Traits {
        if self.0 < 2 { Traits::NONE } else { STORE.with_borrow(|store| store.node(self).traits) }
    }

    /// The atoms that it depends on, oldest first.
    pub fn atoms(self) -> Vec<Atom> {
        STORE.with_borrow_mut(|store| {
            if let Some(known) = store.supports.get(&self) {
                return known.to_vec();
            }
            let (mut atoms, mut pending) = (Vec::with_capacity(32), Vec::with_capacity(32));
            pending.push(self);
            store.walk += 1;
            while let Some(cond) = pending.pop() {
                let node = &mut store.nodes[(cond.0 >> 1) as usize];
                if cond.0 >= 2 && std::mem::replace(&mut node.walk, store.walk) != store.walk {
                    atoms.push(node.atom);
                    pending.extend([node.high, node.low]);
                }
            }
            let is_large = atoms.len() > FEW_NODES;
            atoms.sort_unstable();
            atoms.dedup();
            store.supports.extend(is_large.then(|| (self, atoms[..].into())));
            atoms
        })
    }

    /// Whether the `free` atoms can always be chosen to make it hold. It may say no where a cleverer choice exists.
    pub fn is_settled_by(self, free: &dyn Fn(Atom) -> bool) -> bool {
        fn settled(
            store: &Diagrams,
            cond: Cond,
            free: &dyn Fn(Atom) -> bool,
            known: &mut FxHashMap<Cond, bool>,
        ) -> bool {
            if let Some(answer) = cond.as_bool().or_else(|| known.get(&cond).copied()) {
                return answer;
            }
            let node = store.node(cond);
            let (high, low) = store.branches(cond, node.atom);
            let mut branches = [high, low].into_iter().map(|branch| settled(store, branch, free, known));
            let answer =
                if free(node.atom) { branches.any(|settled| settled) } else { branches.all(|settled| settled) };
            known.insert(cond, answer);
            answer
        }
        STORE.with_borrow(|store| settled(store, self, free, &mut FxHashMap::default()))
    }

    pub fn first_atom(self) -> Option<Atom> {
        self.as_bool().is_none().then(|| STORE.with_borrow(|store| store.node(self).atom))
    }

    /// Whether it holds in the world where `is_true` says which atoms do.
    pub fn holds(self, is_true: &dyn Fn(Atom) -> bool) -> bool {
        self.descend(|atom, high, low| if is_true(atom) { high } else { low }).is_true()
    }

    /// The atoms to flip in that world to make it hold.
    pub fn nearest(self, is_true: &dyn Fn(Atom) -> bool) -> Vec<Atom> {
        let mut flipped = Vec::new();
        self.descend(|atom, high, low| {
            let (wanted, other) = if is_true(atom) { (high, low) } else { (low, high) };
            flipped.extend(wanted.is_false().then_some(atom));
            if wanted.is_false() { other } else { wanted }
        });
        flipped
    }

    fn descend(mut self, mut choose: impl FnMut(Atom, Cond, Cond) -> Cond) -> Cond {
        STORE.with_borrow_mut(|store| {
            while self.as_bool().is_none() {
                store.work += 1;
                let node = store.node(self);
                let (high, low) = store.branches(self, node.atom);
                self = choose(node.atom, high, low);
            }
            self
        })
    }

    /// The worlds in which it holds whatever the opaque atoms turn out to be.
    pub fn surely(self) -> Cond {
        self.rewrite(Traits::OPAQUE, &mut FxHashMap::default(), &|atom, high, low| {
            if atom.traits().has(Traits::OPAQUE) { high & low } else { atom.cond().pick(high, low) }
        })
    }

    /// The worlds in which some choice of the `free` atoms makes it hold.
    pub fn for_some(self, free: &dyn Fn(Atom) -> bool) -> Cond {
        let join =
            |atom: Atom, high: Cond, low: Cond| if free(atom) { high | low } else { atom.cond().pick(high, low) };
        self.rewrite(Traits::SYMBOLIC, &mut FxHashMap::default(), &join)
    }

    /// Rebuilds the parts that have `traits`, from the bottom up.
    pub(super) fn rewrite(
        self,
        traits: Traits,
        done: &mut FxHashMap<Cond, Cond>,
        join: &dyn Fn(Atom, Cond, Cond) -> Cond,
    ) -> Cond {
        if !self.traits().has(traits) {
            return self;
        }
        if let Some(&result) = done.get(&self) {
            return result;
        }
        let (atom, (high, low)) = STORE.with_borrow(|store| {
            let node = store.node(self);
            (node.atom, store.branches(self, node.atom))
        });
        let result = join(atom, high.rewrite(traits, done, join), low.rewrite(traits, done, join));
        done.insert(self, result);
        result
    }
}

impl Atom {
    /// It tests something that is derived from a run-time value of `source`.
    pub(super) fn new(source: Option<Who>, traits: Traits) -> Atom {
        STORE.with_borrow_mut(|store| {
            let owner = if traits.has(Traits::MINE) { Some(Who::Me) } else { source };
            let age = store.copying.map_or(store.atoms.len() as u32, |original| store.atoms[original.index()].2 as u32);
            let band = match source.or(owner) {
                // On top, the world as written and the other one add up, where lower down they would multiply.
                _ if traits.has(Traits::BLIND) => 0,
                // Later hosts go on top, so that a loop over hosts extends a condition in constant time.
                Some(Who::Host(host)) => u32::MAX - 2 - host as u32,
                // What a named host has handed over, as under `run_once`, selects among the tests of `Me`.
                Some(Who::Me) => u32::MAX - 1,
                None => u32::MAX,
            };
            store.atoms.push((owner, traits, u64::from(band) << 32 | u64::from(age)));
            if let Some(Who::Host(host)) = owner {
                store.hosts.insert(host);
            }
            Atom(store.atoms.len() as u32 - 1)
        })
    }

    /// Runs `work`, whose new atoms are copies of this one.
    pub(super) fn copying<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = STORE.with_borrow_mut(|store| store.copying.replace(self));
        let result = work();
        STORE.with_borrow_mut(|store| store.copying = outer);
        result
    }

    pub fn cond(self) -> Cond {
        STORE.with_borrow_mut(|store| store.make(self, Cond::TRUE, Cond::FALSE))
    }

    pub fn owner(self) -> Option<Who> {
        STORE.with_borrow(|store| store.atoms[self.index()].0)
    }

    pub fn traits(self) -> Traits {
        STORE.with_borrow(|store| store.atoms[self.index()].1)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Default for Cond {
    fn default() -> Cond {
        Cond::FALSE
    }
}

impl From<bool> for Cond {
    fn from(holds: bool) -> Cond {
        if holds { Cond::TRUE } else { Cond::FALSE }
    }
}

impl Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        Cond(self.0 ^ 1)
    }
}

impl BitAnd for Cond {
    type Output = Cond;

    #[inline]
    fn bitand(self, other: Cond) -> Cond {
        trivial_and(self, other).unwrap_or_else(|| hard_and(self, other))
    }
}

impl BitOr for Cond {
    type Output = Cond;

    #[inline]
    fn bitor(self, other: Cond) -> Cond {
        !(!self & !other)
    }
}

impl BitAndAssign for Cond {
    fn bitand_assign(&mut self, other: Cond) {
        *self = *self & other;
    }
}

impl BitOrAssign for Cond {
    fn bitor_assign(&mut self, other: Cond) {
        *self = *self | other;
    }
}

#[inline]
fn trivial_and(a: Cond, b: Cond) -> Option<Cond> {
    if a.is_true() || a == b {
        Some(b)
    } else if b.is_true() {
        Some(a)
    } else {
        (a.is_false() || b.is_false() || a == !b).then_some(Cond::FALSE)
    }
}

fn hard_and(a: Cond, b: Cond) -> Cond {
    let attempt = |store: &mut Diagrams| {
        let known = if store.too_hard.is_empty() { None } else { store.too_hard.get(&(a.min(b), a.max(b))).copied() };
        known.or_else(|| store.building(|store, left| store.and(a, b, left)))
    };
    STORE.with_borrow_mut(attempt).unwrap_or_else(|| {
        let opaque = Sym::lasting_opaque().truth();
        STORE.with_borrow_mut(|store| {
            store.allowance = 0;
            // What either operand demands outright is kept, so that a guard still guards what is behind it.
            let mut tests = [a, b].map(|operand| store.demanded(operand, &mut FxHashMap::default())).concat();
            tests.sort_unstable_by_key(|&(atom, _)| std::cmp::Reverse((store.atoms[atom.index()].2, atom)));
            let too_hard = tests.into_iter().fold(opaque, |all, (atom, holds)| {
                let test = store.make(atom, holds.into(), (!holds).into());
                store.and(all, test, &mut { SMALL_BUDGET }).unwrap_or(all)
            });
            *store.too_hard.entry((a.min(b), a.max(b))).or_insert(too_hard)
        })
    })
}

#[derive(Clone, Copy)]
struct Node {
    /// With `atom`, it gives the rank.
    place: u64,
    atom: Atom,
    /// Never complemented, which makes the form unique.
    high: Cond,
    low: Cond,
    traits: Traits,
    /// The first node that had this one as its younger branch, or else `TRUE`. Most nodes have no second, so this saves
    /// the look-up in `unique`, which is too large for the processor's cache.
    parent: Cond,
    /// The latest walk that came here.
    walk: u32,
}

impl Node {
    /// Lower ranks are nearer the root.
    fn rank(&self) -> (u64, Atom) {
        (self.place, self.atom)
    }
}

#[derive(Default)]
pub(super) struct Diagrams {
    nodes: Vec<Node>,
    /// The owner, the traits and the place of each.
    atoms: Vec<(Option<Who>, Traits, u64)>,
    copying: Option<Atom>,
    /// The hosts that have atoms.
    hosts: FxHashSet<HostId>,
    /// The nodes that are not the `parent` of their younger branch.
    unique: FxHashMap<(Atom, Cond, Cond), Cond>,
    results: Vec<([Cond; 3], Cond)>,
    supports: FxHashMap<Cond, Box<[Atom]>>,
    too_hard: FxHashMap<(Cond, Cond), Cond>,
    /// How many nodes there may be before the task at hand is over its budget.
    allowance: usize,
    /// What is left of [`SPARE`].
    spare: usize,
    work: usize,
    walk: u32,
}

thread_local!(static STORE: RefCell<Diagrams> = RefCell::new(Diagrams::new()));

/// Starts the budget of a new run.
pub fn start_budget(has_spare: bool) {
    STORE.with_borrow_mut(|store| store.spare = if has_spare { SPARE } else { 0 });
    renew_budget();
}

/// Starts the budget of a new task, so that one hard spot blinds nothing else.
pub fn renew_budget() {
    STORE.with_borrow_mut(|store| store.allowance = store.nodes.len() + 2 * store.budget());
}

pub(super) fn swap(other: &mut Diagrams) {
    STORE.with_borrow_mut(|store| std::mem::swap(store, other));
}

impl Diagrams {
    pub(super) fn new() -> Diagrams {
        let [high, low, parent] = [Cond::TRUE; 3];
        let leaf = Node { place: u64::MAX, atom: Atom(u32::MAX), high, low, traits: Traits::NONE, parent, walk: 0 };
        Diagrams { nodes: vec![leaf], results: vec![Default::default()], allowance: usize::MAX, ..Diagrams::default() }
    }

    pub(super) fn size(&self) -> usize {
        self.nodes.len()
    }

    fn budget(&self) -> usize {
        (if self.spare > 0 { LARGE_BUDGET } else { BUDGET }) + BUDGET_PER_HOST * self.hosts.len()
    }

    /// Runs an operation, which counts down the steps that it has left.
    #[inline]
    fn within<T>(&mut self, budget: usize, operation: impl FnOnce(&mut Self, &mut usize) -> T) -> T {
        let mut left = budget;
        let result = operation(self, &mut left);
        self.spare = self.spare.saturating_sub(budget - left);
        result
    }

    /// Runs an operation that makes nodes.
    #[inline]
    fn building<T>(&mut self, operation: impl FnOnce(&mut Self, &mut usize) -> T) -> T {
        self.within(if self.nodes.len() > self.allowance { SMALL_BUDGET } else { self.budget() }, operation)
    }

    /// The operands as those of [`Cond::pick`], with the place where their result is remembered.
    fn key<const N: usize>(&self, operands: [Cond; N]) -> ([Cond; 3], usize) {
        let key = std::array::from_fn(|at| operands.get(at).copied().unwrap_or(Cond::FALSE));
        let joined = u64::from(key[0].0) << 32 ^ u64::from(key[1].0) ^ u64::from(key[2].0) << 16;
        (key, (joined.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize & (self.results.len() - 1))
    }

    fn remembered(&self, key: [Cond; 3], slot: usize) -> Option<Cond> {
        let (operands, result) = self.results[slot];
        (operands == key).then_some(result)
    }

    /// Room that is never touched costs nothing, so few and large steps save copying the nodes into fresh memory.
    #[cold]
    fn grow(&mut self) {
        self.nodes.reserve((15 * self.nodes.len()).clamp(1 << 11, 1 << 19));
        self.results.resize(self.nodes.capacity().next_power_of_two().min(REMEMBERED), Default::default());
    }

    fn node(&self, cond: Cond) -> &Node {
        &self.nodes[(cond.0 >> 1) as usize]
    }

    fn branches(&self, cond: Cond, atom: Atom) -> (Cond, Cond) {
        let (node, sign) = (self.node(cond), cond.0 & 1);
        if node.atom == atom { (Cond(node.high.0 ^ sign), Cond(node.low.0 ^ sign)) } else { (cond, cond) }
    }

    fn make(&mut self, atom: Atom, high: Cond, low: Cond) -> Cond {
        if high == low {
            return high;
        }
        if high.0 & 1 == 1 {
            return !self.make(atom, !high, !low);
        }
        let next = Cond((self.nodes.len() as u32) << 1);
        let first = &mut self.nodes[(high.max(low).0 >> 1) as usize].parent;
        let cond = match *first {
            Cond::TRUE => {
                *first = next;
                next
            }
            first => match self.node(first) {
                node if (node.atom, node.high, node.low) == (atom, high, low) => first,
                _ => *self.unique.entry((atom, high, low)).or_insert(next),
            },
        };
        if cond == next {
            let (_, traits, place) = self.atoms[atom.index()];
            let traits = traits | self.node(high).traits | self.node(low).traits;
            if self.nodes.len() == self.nodes.capacity() {
                self.grow();
            }
            self.nodes.push(Node { place, atom, high, low, traits, parent: Cond::TRUE, walk: 0 });
        }
        cond
    }

    fn pick(&mut self, test: Cond, then: Cond, otherwise: Cond, budget: &mut usize) -> Option<Cond> {
        match (test, then, otherwise) {
            (Cond::TRUE, ..) => Some(then),
            (Cond::FALSE, ..) => Some(otherwise),
            _ if then == otherwise => Some(then),
            (_, _, Cond::FALSE) => self.and(test, then, budget),
            (_, _, Cond::TRUE) => self.and(test, !then, budget).map(Not::not),
            (_, Cond::TRUE | Cond::FALSE, _) => self.pick(!test, otherwise, then, budget),
            _ => self.expand([test, then, otherwise], budget, |store, [a, b, c], left| store.pick(a, b, c, left)),
        }
    }

    fn and(&mut self, a: Cond, b: Cond, budget: &mut usize) -> Option<Cond> {
        trivial_and(a, b)
            .or_else(|| self.expand([a.min(b), a.max(b)], budget, |store, [a, b], left| store.and(a, b, left)))
    }

    /// Applies `operation` to each side of the operands' first atom, unless the result is remembered.
    #[inline(always)]
    fn expand<const N: usize>(
        &mut self,
        operands: [Cond; N],
        budget: &mut usize,
        operation: impl Fn(&mut Self, [Cond; N], &mut usize) -> Option<Cond>,
    ) -> Option<Cond> {
        let (key, slot) = self.key(operands);
        if let Some(known) = self.remembered(key, slot) {
            return Some(known);
        }
        *budget = budget.checked_sub(1)?;
        let (_, atom) = operands.into_iter().map(|operand| self.node(operand).rank()).min()?;
        let sides = operands.map(|operand| self.branches(operand, atom));
        let high = operation(self, sides.map(|(high, _)| high), budget)?;
        let low = operation(self, sides.map(|(_, low)| low), budget)?;
        let result = self.make(atom, high, low);
        self.results[slot] = (key, result);
        self.work += 1;
        Some(result)
    }

    /// Some of the atoms that have one value in every world of `cond`, which is not false.
    fn demanded(&self, cond: Cond, known: &mut FxHashMap<Cond, Demands>) -> Demands {
        if let Some(demands) = known.get(&cond) {
            return demands.clone();
        }
        if cond.is_true() || known.len() >= BUDGET {
            return Demands::default();
        }
        // A node counts against the budget on the way down.
        known.insert(cond, Demands::default());
        let node = self.node(cond);
        let demands = match self.branches(cond, node.atom) {
            (rest, Cond::FALSE) => [&[(node.atom, true)], &*self.demanded(rest, known)].concat().into(),
            (Cond::FALSE, rest) => [&[(node.atom, false)], &*self.demanded(rest, known)].concat().into(),
            (high, low) => match self.demanded(high, known) {
                none if none.is_empty() => none,
                some => self.demanded(low, known).iter().copied().filter(|it| some.contains(it)).collect(),
            },
        };
        let demands: Demands = if demands.len() > MOST_DEMANDS { demands[..MOST_DEMANDS].into() } else { demands };
        known.insert(cond, demands.clone());
        demands
    }

    /// True if the budget runs out.
    fn meets(&mut self, a: Cond, b: Cond, budget: &mut usize) -> bool {
        let (key, slot) = self.key([a.min(b), a.max(b)]);
        if let Some(known) = trivial_and(a, b).or_else(|| self.remembered(key, slot)) {
            return !known.is_false();
        }
        let Some(left) = budget.checked_sub(1) else { return true };
        *budget = left;
        let (_, atom) = self.node(a).rank().min(self.node(b).rank());
        let ((a_high, a_low), (b_high, b_low)) = (self.branches(a, atom), self.branches(b, atom));
        let meets = self.meets(a_high, b_high, budget) || self.meets(a_low, b_low, budget);
        if !meets {
            self.results[slot] = (key, Cond::FALSE);
        }
        meets
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Store, shapes};

    #[test]
    fn steps_to_spare_go_to_a_hard_conjunction_until_one_is_too_hard() {
        for has_spare in [true, false] {
            Store::new().enter(|| {
                let flags = || Vec::from_iter((0..16).map(|_| Sym::fresh(None, &shapes::BOOL).truth()));
                let (left, right) = (flags(), flags());
                let pairs = |range: std::ops::Range<usize>| Cond::any(range.map(|at| left[at] & right[at]));
                let is_exact = |a: Cond, b: Cond| !(a & b).traits().has(Traits::OPAQUE);
                let [a, b, c, d, low, high] = [0..5, 5..11, 11..16, 4..10, 0..8, 8..16].map(pairs);
                start_budget(has_spare);
                assert_eq!(is_exact(a, b), has_spare);
                assert!(!is_exact(low, high) && !is_exact(c, d));
                renew_budget();
                assert_eq!(is_exact(c, b), has_spare);
            });
        }
    }

    #[test]
    fn a_conjunction_that_is_too_hard_keeps_the_guards_of_its_operands() {
        Store::new().enter(|| {
            let flags = |count| Vec::from_iter((0..count).map(|_| Sym::fresh(None, &shapes::BOOL).truth()));
            let (left, guards, right) = (flags(14), flags(2), flags(14));
            // With all of `left` before all of `right`, each pair doubles the diagram.
            let pairs = |range: std::ops::Range<usize>| Cond::any(range.map(|at| left[at] & right[at]));
            let both = (pairs(0..7) & guards[0]) & (pairs(7..14) & !guards[1]);
            assert!(both.traits().has(Traits::OPAQUE));
            assert!(both.implies(guards[0] & !guards[1]));
            assert!(both.meets(left[0]) && both.meets(!left[0]) && both.surely().is_false());
        });
    }
}

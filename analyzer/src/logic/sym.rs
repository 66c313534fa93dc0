//! Symbols for run-time values, and the atoms that test them.
//!
//! Symbols are interned by structure, so `probe.rc` is the same symbol wherever it is written, and another one
//! once `probe` is registered again.
//!
//! Comparisons with constants know of each other by construction, with no axioms. The first constant `x` is
//! compared with gets an atom `a`; the second is `!a & b`, and so on, so no two can hold at once. A new bound
//! `x < k` splits the interval between its two neighbours with one new atom, so bounds nest and leave no gap.

use std::{
    cell::RefCell,
    cmp::Ordering,
    hash::Hash,
    ops::{Deref, Range},
    rc::Rc,
};

use playproof_graph::{Data, Name, inventory::HostId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Atom, Cond, Traits, Who};
use crate::{
    knowledge::Shape,
    python,
    value::{Column, Value},
};

/// Shapes for symbols that come from no table.
pub mod shapes {
    use crate::knowledge::Shape;

    pub static ANY: Shape = Shape::Any;
    pub static BOOL: Shape = Shape::Bool;
    pub static INT: Shape = Shape::Int;
    pub static FLOAT: Shape = Shape::Float;
    pub static STR: Shape = Shape::Str;
    pub static LIST: Shape = Shape::List { item: &ANY, non_empty: false };
    pub static STR_LIST: Shape = Shape::List { item: &STR, non_empty: false };
    pub static PIECES: Shape = Shape::List { item: &STR, non_empty: true };
    pub static MAP: Shape = Shape::Map { keys: Vec::new(), rest: Some(&ANY) };
}

/// A symbol that is built from more symbols than this, or from a longer chain of them, is opaque.
const MOST_TERMS: u32 = 1 << 16;
const MOST_DEPTH: u32 = 200;

#[derive(Clone)]
pub struct Sym(Rc<Term>);

pub struct Term {
    pub op: Op,
    pub args: Vec<Value>,
    pub shape: &'static Shape,
    pub traits: Traits,
    owner: Option<Who>,
    /// The run-time value that it is derived from, whichever host's that is.
    root: (Name, u32),
    id: u32,
    extent: Extent,
    tests: RefCell<Tests>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A value that the run supplies. A serial number above 0 makes it unlike any other.
    Leaf {
        owner: Option<Who>,
        name: Name,
        serial: u32,
    },
    /// The value under a key, and whether there is one.
    Key,
    Has,
    /// Stands for every element of a list.
    Element,
    /// Known and unknown pieces of a string.
    Concat,
    Length,
    /// The lines of a string: there are some exactly when it is not empty.
    Lines,
    Equals,
    Less,
    Contains,
    /// A string, ordered as a version.
    Version,
    /// Any other pure function.
    Call(Name),
}

/// What a walk through a symbol meets. A symbol that it meets twice counts twice.
#[derive(Clone, Copy, Default)]
struct Extent {
    terms: u32,
    depth: u32,
}

#[derive(Default)]
struct Tests {
    truth: Option<Cond>,
    equals: Vec<(Data, Cond)>,
    /// Holds when one of `equals` does.
    listed: Option<Cond>,
    /// Ascending. Each condition implies the next.
    bounds: Vec<(Data, bool, Cond)>,
}

#[derive(Clone)]
enum Test {
    Truth,
    Equals(Data),
    Below(Data, bool),
}

#[derive(Default)]
pub(super) struct Symbols {
    terms: FxHashMap<(Op, Vec<Value>), Sym>,
    /// What each atom tests, by its index.
    atoms: Vec<(Sym, Test)>,
    localized: FxHashMap<HostId, FxHashMap<Cond, Cond>>,
    /// The symbols that are unlike any other, by their serial numbers less one.
    unique: Vec<Sym>,
    /// Those that may be given out again, the next one last.
    spare: FxHashMap<Sort, Vec<Sym>>,
    columns: FxHashSet<Rc<Column>>,
}

/// What a unique symbol is made from.
type Sort = (Option<Who>, *const Shape, Traits);

thread_local!(static STORE: RefCell<Symbols> = RefCell::default());

pub(super) fn swap(other: &mut Symbols) {
    STORE.with_borrow_mut(|store| std::mem::swap(store, other));
}

/// One column for the same values, so that the symbols that are built on it are the same too.
pub fn intern_column(column: Column) -> Rc<Column> {
    STORE.with_borrow_mut(|store| {
        store.columns.get(&column).cloned().unwrap_or_else(|| {
            let column = Rc::new(column);
            store.columns.insert(column.clone());
            column
        })
    })
}

fn sort(owner: Option<Who>, shape: &'static Shape, traits: Traits) -> Sort {
    (owner, shape, traits.without(Traits::MINE | Traits::SYMBOLIC))
}

impl Sym {
    /// The same symbol for the same owner and name.
    pub fn named(owner: Option<Who>, name: Name, shape: &'static Shape, traits: Traits) -> Sym {
        Sym::intern(Op::Leaf { owner, name, serial: 0 }, Vec::new(), shape, traits)
    }

    /// A run-time value unlike any other.
    pub fn fresh(owner: Option<Who>, shape: &'static Shape) -> Sym {
        Sym::unique(owner, shape, Traits::STATE)
    }

    /// A number that is never negative, and of which nothing else is known but that this decides it.
    pub fn count(self) -> Sym {
        Sym::apply(Op::Length, vec![self.into()], &shapes::INT)
    }

    /// Something that playproof failed to compute.
    pub fn opaque() -> Sym {
        Sym::unique(None, &shapes::ANY, Traits::OPAQUE)
    }

    pub fn unique(owner: Option<Who>, shape: &'static Shape, traits: Traits) -> Sym {
        let spare = |store: &mut Symbols| store.spare.get_mut(&sort(owner, shape, traits))?.pop();
        STORE.with_borrow_mut(spare).unwrap_or_else(|| {
            let op = Op::Leaf { owner, name: Name::default(), serial: Sym::serials() as u32 + 1 };
            let sym = Sym::intern(op, Vec::new(), shape, traits);
            STORE.with_borrow_mut(|store| store.unique.push(sym.clone()));
            sym
        })
    }

    /// How many unique symbols there are.
    pub fn serials() -> usize {
        STORE.with_borrow(|store| store.unique.len())
    }

    /// Runs `work` in place of what made these unique symbols, and gives it each of them once more.
    /// An opaque one is left out, since it may stand for a definition that other tasks have read.
    pub fn reissuing<T>(serials: Range<usize>, work: impl FnOnce() -> T) -> T {
        struct Withdraw;
        impl Drop for Withdraw {
            fn drop(&mut self) {
                STORE.with_borrow_mut(|store| store.spare.clear());
            }
        }
        STORE.with_borrow_mut(|store| {
            for sym in store.unique[serials].iter().rev().filter(|sym| !sym.traits.has(Traits::OPAQUE)) {
                store.spare.entry(sort(sym.owner, sym.shape, sym.traits)).or_default().push(sym.clone());
            }
        });
        let _withdraw = Withdraw;
        work()
    }

    /// A function of other values. If none of them is symbolic, or one is guarded, the result could have been
    /// computed in principle, so it is opaque rather than free to take any value.
    pub fn apply(op: Op, args: Vec<Value>, shape: &'static Shape) -> Sym {
        let traits = args.iter().fold(Traits::NONE, |all, arg| all | arg.traits());
        let computable = traits.has(Traits::GUARDED) || !traits.has(Traits::SYMBOLIC);
        Sym::intern(op, args, shape, if computable { Traits::OPAQUE } else { Traits::NONE })
    }

    pub fn intern(op: Op, args: Vec<Value>, shape: &'static Shape, traits: Traits) -> Sym {
        let key = (op, args);
        if let Some(sym) = STORE.with_borrow(|store| store.terms.get(&key).cloned()) {
            return sym;
        }
        let args = key.1.clone();
        let owner = match op {
            Op::Leaf { owner, .. } => owner,
            _ => args.iter().find_map(|arg| arg.as_sym()?.owner),
        };
        let root = match op {
            Op::Leaf { name, serial, .. } => (name, serial),
            _ => args.iter().find_map(|arg| Some(arg.as_sym()?.root)).unwrap_or_default(),
        };
        let own = if owner == Some(Who::Me) { traits | Traits::MINE } else { traits };
        let inherited = args.iter().fold(own | Traits::SYMBOLIC, |all, arg| all | arg.traits());
        let traits = inherited.without(Traits::GUARDED | Traits::UNDEFINED);
        let mut extent = Extent::default();
        if args.iter().try_for_each(|arg| extent.add(arg, 1)).is_none() {
            return Sym::unique(if traits.has(Traits::MINE) { Some(Who::Me) } else { owner }, shape, Traits::OPAQUE);
        }
        STORE.with_borrow_mut(|store| {
            let id = store.terms.len() as u32;
            let sym =
                Sym(Rc::new(Term { op, args, shape, traits, owner, root, id, extent, tests: RefCell::default() }));
            store.terms.insert(key, sym.clone());
            sym
        })
    }

    pub fn is_older_than(&self, other: &Sym) -> bool {
        self.id < other.id
    }

    /// Python's truth.
    pub fn truth(&self) -> Cond {
        match (self.shape, self.op, self.args.as_slice()) {
            (_, Op::Equals, [Value::Sym(sym), Value::Known(data)] | [Value::Known(data), Value::Sym(sym)]) => {
                sym.equals(data)
            }
            (Shape::Int, ..) => !self.equals(&Data::Int(0)),
            (Shape::List { non_empty: true, .. }, ..) => Cond::TRUE,
            (Shape::Map { keys, .. }, ..) if keys.iter().any(|key| key.is_certain()) => Cond::TRUE,
            (_, Op::Lines, [Value::Sym(text)]) => text.truth(),
            _ if let Some(text) =
                self.input_of("lower").or(self.input_of("upper")).filter(|it| matches!(it.shape, Shape::Str)) =>
            {
                text.truth()
            }
            (_, Op::Concat, parts) if parts.iter().any(|part| part.as_str().is_some()) => Cond::TRUE,
            _ => {
                let known = self.tests.borrow().truth;
                let truth = known.unwrap_or_else(|| self.atom(Test::Truth));
                self.tests.borrow_mut().truth = Some(truth);
                let whole = self.input_of("trim").filter(|text| matches!(text.shape, Shape::Str));
                whole.map_or(truth, |whole| whole.truth() & truth)
            }
        }
    }

    pub fn equals(&self, constant: &Data) -> Cond {
        match (self.shape, constant) {
            (Shape::Bool, _) => match constant.as_int() {
                Some(1) => self.truth(),
                Some(0) => !self.truth(),
                _ => Cond::FALSE,
            },
            (Shape::Int, Data::Int(number)) => self.below(number.saturating_add(1)) & !self.below(*number),
            (Shape::Str, Data::Str(text))
                if let Some(number) = self.input_of("string").filter(|it| matches!(it.shape, Shape::Int)) =>
            {
                number.is_spelled(text)
            }
            (Shape::Str, Data::Str(text)) if self.op == Op::Concat => self.pieces_equal(text),
            (Shape::Str, Data::Str(_)) | (Shape::List { .. }, Data::List(_)) | (Shape::Map { .. }, Data::Dict(_)) => {
                if constant.truthy() {
                    self.truth() & self.listed(constant)
                } else {
                    !self.truth()
                }
            }
            // Before 2.19 a number or a list becomes text, and back, as it passes through a template.
            (Shape::Int, Data::Str(text)) => {
                let is_text =
                    Sym::intern(Op::Call("is text".into()), vec![self.clone().into()], &shapes::BOOL, Traits::OPAQUE);
                self.is_spelled(text) & is_text.truth()
            }
            (Shape::Any | Shape::Float, _) | (Shape::Str, Data::List(_) | Data::Bool(_)) => {
                (if constant.truthy() { self.truth() } else { !self.truth() }) & self.listed(constant)
            }
            _ => Cond::FALSE,
        }
    }

    /// Whether this number is less than `bound`.
    pub fn below(&self, bound: i64) -> Cond {
        if let (Op::Length, [measured]) = (self.op, self.args.as_slice()) {
            if let Some(exact) = measured.has_at_least(bound) {
                return !exact;
            }
            let empty = measured.has_at_least(1).map_or(Cond::FALSE, |some| !some);
            return empty | self.bounded(&Data::Int(bound), false);
        }
        self.bounded(&Data::Int(bound), false)
    }

    /// Whether this is less than `bound` (or equal, if `inclusive`): an int, or the text of a version.
    pub fn bounded(&self, bound: &Data, inclusive: bool) -> Cond {
        let order = |other: &Data| match (other, bound) {
            (Data::Str(a), Data::Str(b)) => python::compare_versions(a, b).unwrap_or_else(|| a.cmp(b)),
            _ => other.as_int().cmp(&bound.as_int()),
        };
        let tests = self.tests.borrow();
        let found = tests
            .bounds
            .binary_search_by(|(other, closed, _)| -> Ordering { order(other).then(closed.cmp(&inclusive)) });
        let position = match found {
            Ok(position) => return tests.bounds[position].2,
            Err(position) => position,
        };
        let lower = position.checked_sub(1).map_or(Cond::FALSE, |index| tests.bounds[index].2);
        let upper = tests.bounds.get(position).map_or(Cond::TRUE, |next| next.2);
        drop(tests);
        let cond = lower | (upper & self.atom(Test::Below(bound.clone(), inclusive)));
        self.tests.borrow_mut().bounds.insert(position, (bound.clone(), inclusive, cond));
        cond
    }

    /// The same symbol as `host` has it.
    pub fn localize(&self, host: HostId) -> Value {
        if !self.traits.has(Traits::MINE) {
            return Value::Sym(self.clone());
        }
        let args: Vec<Value> = self.args.iter().map(|arg| arg.localize(host)).collect();
        let op = match self.op {
            Op::Leaf { name, serial, .. } => Op::Leaf { owner: Some(Who::Host(host)), name, serial },
            Op::Concat => return Value::pieces(args),
            other => other,
        };
        Value::Sym(Sym::intern(op, args, self.shape, self.traits.without(Traits::MINE)))
    }

    /// The symbol of which this is `filter`, without arguments.
    fn input_of(&self, filter: &str) -> Option<&Sym> {
        match (self.op, self.args.as_slice()) {
            (Op::Call(name), [Value::Sym(input)]) if name == filter => Some(input),
            _ => None,
        }
    }

    /// Whether this number is written as `text`.
    fn is_spelled(&self, text: &str) -> Cond {
        let number = text.parse::<i64>().ok().filter(|number| number.to_string() == text);
        number.map_or(Cond::FALSE, |number| self.equals(&Data::Int(number)))
    }

    fn listed(&self, constant: &Data) -> Cond {
        if let Some((_, cond)) = self.tests.borrow().equals.iter().find(|(other, _)| other == constant) {
            return *cond;
        }
        let earlier = self.tests.borrow().listed.unwrap_or(Cond::FALSE);
        let cond = !earlier & self.atom(Test::Equals(constant.clone()));
        let mut tests = self.tests.borrow_mut();
        tests.equals.push((constant.clone(), cond));
        tests.listed = Some(earlier | cond);
        cond
    }

    /// Matches the pieces against `text`. Each unknown piece is compared with the part that is left for it.
    fn pieces_equal(&self, text: &str) -> Cond {
        /// With more unknown pieces, trying each way to share the text out costs too much.
        const MOST_UNKNOWN: usize = 3;
        fn spell(pieces: &[Value], text: &str) -> Cond {
            let Some((first, rest)) = pieces.split_first() else { return text.is_empty().into() };
            let after = |piece: &Value| match piece {
                Value::Known(data) => {
                    text.strip_prefix(&*python::to_str(data)).map_or(Cond::FALSE, |text| spell(rest, text))
                }
                Value::Sym(sym) => {
                    Cond::any((1..=text.len()).filter(|&at| text.is_char_boundary(at)).map(|at| {
                        let (own, others) = (&text[..at], spell(rest, &text[at..]));
                        match sym.shape {
                            _ if others.is_false() => others,
                            Shape::Int => {
                                own.parse().map_or(Cond::FALSE, |number| others & sym.equals(&Data::Int(number)))
                            }
                            _ => others & sym.equals(&own.into()),
                        }
                    })) | if sym.traits.has(Traits::PLATFORM) {
                        Cond::FALSE
                    } else {
                        let others = spell(rest, text);
                        if others.is_false() { others } else { others & !sym.truth() }
                    }
                }
                _ => Sym::opaque().truth(),
            };
            match first {
                Value::Choice(choice) => Cond::any(choice.arms.iter().map(|(when, arm)| *when & after(arm))),
                other => after(other),
            }
        }
        let unknown = self.args.iter().filter(|piece| piece.as_known().is_none());
        if unknown.clone().count() <= MOST_UNKNOWN
            && text.len() <= 100
            && unknown.clone().all(|piece| matches!(piece, Value::Sym(_) | Value::Choice(_)))
        {
            return spell(&self.args, text);
        }
        let mut known = self.args.iter().filter_map(Value::as_str);
        let starts = self.args[0].as_str().is_none_or(|start| text.starts_with(start));
        if starts && known.try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some() {
            self.listed(&text.into())
        } else {
            Cond::FALSE
        }
    }

    fn atom(&self, test: Test) -> Cond {
        let owner = if self.traits.has(Traits::MINE) { Some(Who::Me) } else { self.owner };
        let atom = Atom::new(owner, self.traits);
        STORE.with_borrow_mut(|store| store.atoms.push((self.clone(), test)));
        atom.cond()
    }
}

impl Extent {
    /// Takes in a value that stands at `depth`. `None` once past the limits.
    fn add(&mut self, value: &Value, depth: u32) -> Option<()> {
        let inner = value.as_sym().map_or(Extent::default(), |sym| sym.extent);
        *self = Extent { terms: self.terms + 1 + inner.terms, depth: self.depth.max(depth + inner.depth) };
        match value {
            _ if self.terms > MOST_TERMS || self.depth > MOST_DEPTH => None,
            Value::List(list) => list.items.iter().try_for_each(|item| self.add(&item.value, depth + 1)),
            Value::Map(map) => map.entries.values().try_for_each(|entry| self.add(&entry.value, depth + 1)),
            Value::Choice(choice) => choice.arms.iter().try_for_each(|(_, arm)| self.add(arm, depth + 1)),
            _ => Some(()),
        }
    }
}

impl Cond {
    /// The same condition as `host` has it. Each atom is replaced by the test that it stands for.
    pub fn localize(self, host: HostId) -> Cond {
        if !self.traits().has(Traits::MINE) {
            return self;
        }
        let mut done = STORE.with_borrow_mut(|store| store.localized.remove(&host)).unwrap_or_default();
        let result = self.rewrite(Traits::MINE, &mut done, &|atom, high, low| {
            let (sym, test) = STORE.with_borrow(|store| store.atoms[atom.index()].clone());
            let local = match (sym.localize(host), test) {
                (Value::Sym(local), _) if local == sym => atom.cond(),
                (Value::Sym(local), Test::Truth) => local.truth(),
                (Value::Sym(local), Test::Equals(constant)) => local.equals(&constant),
                (Value::Sym(local), Test::Below(bound, inclusive)) => local.bounded(&bound, inclusive),
                _ => Sym::opaque().truth(),
            };
            local.pick(high, low)
        });
        STORE.with_borrow_mut(|store| store.localized.insert(host, done));
        result
    }
}

impl Atom {
    pub(super) fn root(self) -> (Name, u32) {
        STORE.with_borrow(|store| store.atoms[self.index()].0.root)
    }

    /// The symbol that this atom tests.
    pub fn subject(self) -> Sym {
        STORE.with_borrow(|store| store.atoms[self.index()].0.clone())
    }
}

impl Deref for Sym {
    type Target = Term;

    fn deref(&self) -> &Term {
        &self.0
    }
}

impl PartialEq for Sym {
    fn eq(&self, other: &Sym) -> bool {
        self.id == other.id
    }
}

impl Eq for Sym {}

impl Hash for Sym {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

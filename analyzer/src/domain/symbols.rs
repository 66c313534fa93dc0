//! Symbols for run-time values.
//!
//! Symbols are interned by structure, so `probe.rc` is the same symbol wherever it is written, and another one
//! once `probe` is registered again.
//!
//! A symbol that is unlike any other is named by its [`Origin`] and its position there. So a step that is evaluated
//! again, after an edit, makes the symbols that it made before, and the steps that read them can be reused.

use std::{cell::RefCell, hash::Hash, rc::Rc};

use derive_more::Deref;
use playproof_graph::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Atom, Column, Cond, Obstacle, Renaming, Traits, Value, Who,
    atoms::{Test, Tests},
};
use crate::ansible::tables::Shape;

/// Shapes for symbols that come from no table.
pub mod shapes {
    use crate::ansible::tables::Shape;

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

#[derive(Clone, Deref)]
#[deref(forward)]
pub struct Sym(Rc<Term>);

pub struct Term {
    pub op: Op,
    pub args: Vec<Value>,
    pub shape: &'static Shape,
    pub traits: Traits,
    pub obstacle: Option<Obstacle>,
    pub(super) owner: Option<Who>,
    /// The run-time value that it is derived from, whichever host's that is.
    root: (Name, u32),
    id: u32,
    extent: Extent,
    pub(super) tests: RefCell<Tests>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A value that the run supplies. A serial number above 0 makes it unlike any other.
    Leaf {
        owner: Option<Who>,
        /// With a serial number, the module whose result it is, or empty.
        name: Name,
        serial: u32,
    },
    /// One binary digit of the number of the host that `Me` is.
    HostDigit(u32),
    /// The value under a key, and whether there is one.
    Key,
    Has,
    /// Stands for the elements of a list. A second argument tells two of them apart.
    Element,
    /// A map with keys that are not known. The arguments are the values that those keys may have.
    Entries,
    /// A method that is not called, as in `table.items`.
    BoundMethod,
    /// Text that is templated when it is read.
    Template,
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
    /// A function that playproof does not model.
    Blocked(Obstacle),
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
pub(super) struct Symbols {
    terms: FxHashMap<(Op, Vec<Value>), Sym>,
    /// What each atom tests, by its index.
    pub(super) atoms: Vec<(Sym, Test)>,
    pub(super) renamed: FxHashMap<Renaming, FxHashMap<Cond, Cond>>,
    pub(super) copies: FxHashMap<(Atom, Renaming), Cond>,
    /// Each symbol, by its `id`, once renamed. Symbols share their parts, so a walk would meet those again and again.
    renamed_terms: FxHashMap<(u32, Renaming), Value>,
    /// The serial number of each symbol that an origin has made.
    serials: FxHashMap<(Origin, Sort, u32), u32>,
    /// The origin at work, with the sorts of the symbols that it has made so far.
    making: Option<(Origin, FxHashMap<Sort, u32>)>,
    /// How many origins and serial numbers have been given out.
    issued: u32,
    columns: FxHashSet<Rc<Column>>,
}

/// What a unique symbol is made from.
type Sort = (Name, *const Shape, Traits);

/// One evaluation, of a step or of a definition, as the maker of symbols.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin(u32);

impl Op {
    /// It is the root of a symbol that is derived from no one value, so that not all of those are taken to be related.
    fn function(self) -> Name {
        match self {
            Op::Call(name) | Op::Blocked(Obstacle::Filter(name) | Obstacle::Test(name) | Obstacle::Lookup(name)) => {
                format!("<{name}>").into()
            }
            _ => Name::default(),
        }
    }
}

impl Origin {
    pub fn unique() -> Origin {
        Origin(STORE.with_borrow_mut(Symbols::issue))
    }

    /// Runs `work`, which gets the same symbols as the last work of this origin, in the same order.
    /// With no origin, its symbols are never given out again.
    pub fn making<T>(origin: Option<Origin>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<(Origin, FxHashMap<Sort, u32>)>);
        impl Drop for Restore {
            fn drop(&mut self) {
                STORE.with_borrow_mut(|store| store.making = self.0.take());
            }
        }
        let making = origin.map(|origin| (origin, FxHashMap::default()));
        let _outer = Restore(STORE.with_borrow_mut(|store| std::mem::replace(&mut store.making, making)));
        work()
    }
}

impl Symbols {
    pub(super) fn size(&self) -> usize {
        self.terms.len()
    }

    fn issue(&mut self) -> u32 {
        self.issued += 1;
        self.issued
    }

    fn serial(&mut self, sort: Sort) -> u32 {
        let next = self.issue();
        let Some((origin, made)) = &mut self.making else { return next };
        let position = made.entry(sort).and_modify(|count| *count += 1).or_default();
        *self.serials.entry((*origin, sort, *position)).or_insert(next)
    }
}

thread_local!(pub(super) static STORE: RefCell<Symbols> = RefCell::default());

pub(super) fn swap(other: &mut Symbols) {
    STORE.with_borrow_mut(|store| std::mem::swap(store, other));
}

/// One column for the same values, so that the symbols that are built on it are the same too.
pub(super) fn intern_column(column: Column) -> Rc<Column> {
    STORE.with_borrow_mut(|store| {
        store.columns.get(&column).cloned().unwrap_or_else(|| {
            let column = Rc::new(column);
            store.columns.insert(column.clone());
            column
        })
    })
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
        Sym::opaque_as(&shapes::ANY)
    }

    /// Likewise, of a known shape.
    pub fn opaque_as(shape: &'static Shape) -> Sym {
        Sym::unique(None, shape, Traits::OPAQUE)
    }

    /// Likewise, but the same for the same `function` and `args`.
    pub fn opaque_call(function: &str, args: Vec<Value>, shape: &'static Shape) -> Sym {
        Sym::intern(Op::Call(function.into()), args, shape, Traits::OPAQUE)
    }

    /// Something that playproof failed to compute, and that a cache may keep beyond the evaluation at hand.
    pub(super) fn lasting_opaque() -> Sym {
        Origin::making(None, Sym::opaque)
    }

    pub fn unique(owner: Option<Who>, shape: &'static Shape, traits: Traits) -> Sym {
        Sym::leaf(owner, Name::default(), shape, traits)
    }

    /// What one run of `module` returns.
    pub fn result(owner: Who, module: Name, shape: &'static Shape) -> Sym {
        Sym::leaf(Some(owner), module, shape, Traits::STATE)
    }

    /// What something that playproof does not model makes of `args`.
    pub fn blocked(obstacle: Obstacle, args: Vec<Value>, shape: &'static Shape) -> Sym {
        Sym::intern(Op::Blocked(obstacle), args, shape, Traits::OPAQUE)
    }

    fn leaf(owner: Option<Who>, name: Name, shape: &'static Shape, traits: Traits) -> Sym {
        let serial = STORE.with_borrow_mut(|store| store.serial((name, shape, traits)));
        Sym::intern(Op::Leaf { owner, name, serial }, Vec::new(), shape, traits)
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
            Op::HostDigit(_) => Some(Who::Me),
            _ => args.iter().find_map(|arg| arg.as_sym()?.owner),
        };
        let root = match op {
            Op::Leaf { name, serial, .. } => (name, serial),
            _ => args.iter().find_map(|arg| Some(arg.as_sym()?.root)).unwrap_or_else(|| (op.function(), 0)),
        };
        let obstacle = match op {
            Op::Leaf { name, serial: 1.., .. } if !name.is_empty() => Some(Obstacle::Module(name)),
            Op::Blocked(obstacle) => Some(obstacle),
            _ => args.iter().find_map(|arg| arg.as_sym()?.obstacle),
        };
        let own =
            traits | owner.map_or(Traits::NONE, |owner| if owner == Who::Me { Traits::MINE } else { Traits::NAMED });
        let inherited = args.iter().fold(own | Traits::SYMBOLIC, |all, arg| all | arg.traits().without(Traits::BLIND));
        let traits = match args.is_empty() && traits.has(Traits::DISTRIBUTION) {
            true => inherited,
            false => {
                inherited.without(Traits::GUARDED | Traits::UNDEFINED | Traits::DISTRIBUTION)
                    | Traits::BEYOND_DISTRIBUTION
            }
        };
        let mut extent = Extent::default();
        if args.iter().try_for_each(|arg| extent.add(arg, 1)).is_none() {
            return Sym::unique(if traits.has(Traits::MINE) { Some(Who::Me) } else { owner }, shape, Traits::OPAQUE);
        }
        STORE.with_borrow_mut(|store| {
            let id = store.terms.len() as u32;
            let sym = Sym(Rc::new(Term {
                op,
                args,
                shape,
                traits,
                obstacle,
                owner,
                root,
                id,
                extent,
                tests: RefCell::default(),
            }));
            store.terms.insert(key, sym.clone());
            sym
        })
    }

    /// Whether it comes from the user or the controller's environment, and not from a host or a computation.
    pub fn is_from_outside(&self) -> bool {
        self.owner.is_none() && !self.traits.has(Traits::OPAQUE | Traits::MINE)
    }

    /// Whether it is a gathered fact, or a part of one.
    pub fn is_fact(&self) -> bool {
        match (self.op, self.args.first()) {
            (Op::Leaf { owner: Some(_), serial: 0, .. }, _) => !self.traits.has(Traits::OPAQUE),
            (Op::Key | Op::Element, Some(Value::Sym(whole))) => whole.is_fact(),
            _ => false,
        }
    }

    /// Whether this text cannot look like a list or a dict.
    pub fn is_plain_text(&self) -> bool {
        match (self.op, self.args.first()) {
            (Op::Concat, Some(Value::Sym(start))) => start.is_plain_text(),
            (Op::Concat, Some(start)) => start.as_str().is_some_and(|start| !start.starts_with(['[', '{'])),
            _ => self.is_fact() || self.spelled_number().is_some(),
        }
    }

    /// The number of which this is the text.
    pub fn spelled_number(&self) -> Option<&Sym> {
        self.input_of("string").filter(|number| matches!(number.shape, Shape::Int | Shape::Float))
    }

    pub fn is_older_than(&self, other: &Sym) -> bool {
        self.id < other.id
    }

    pub fn rename(&self, renaming: Renaming) -> Value {
        if !self.traits.has(renaming.touches()) {
            return Value::Sym(self.clone());
        }
        STORE.with_borrow(|store| store.renamed_terms.get(&(self.id, renaming)).cloned()).unwrap_or_else(|| {
            let renamed = Origin::making(None, || self.rebuild(renaming));
            STORE.with_borrow_mut(|store| store.renamed_terms.insert((self.id, renaming), renamed.clone()));
            renamed
        })
    }

    fn rebuild(&self, renaming: Renaming) -> Value {
        let args: Vec<Value> = self.args.iter().map(|arg| arg.rename(renaming)).collect();
        let op = match self.op {
            Op::Leaf { owner, name, serial } => Op::Leaf { owner: owner.map(|who| renaming.of(who)), name, serial },
            Op::HostDigit(digit) if let Renaming::ToName(host) = renaming => {
                return Cond::from(host >> digit & 1 == 1).into();
            }
            Op::Equals if args[0] == args[1] => return Cond::TRUE.into(),
            Op::Equals if args.iter().all(|arg| arg.as_known().is_some()) => {
                return Cond::from(args[0].as_known() == args[1].as_known()).into();
            }
            Op::Concat => return Value::pieces(args),
            other => other,
        };
        Value::Sym(Sym::intern(
            op,
            args,
            self.shape,
            self.traits.without(Traits::MINE | Traits::NAMED | Traits::OWN_NAME),
        ))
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

impl Atom {
    pub fn root(self) -> (Name, u32) {
        STORE.with_borrow(|store| store.atoms[self.index()].0.root)
    }

    /// The symbol that this atom tests.
    pub fn subject(self) -> Sym {
        STORE.with_borrow(|store| store.atoms[self.index()].0.clone())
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

//! The atoms that test a symbol.
//!
//! Comparisons with constants know of each other by construction, with no axioms. The first constant `x` is
//! compared with gets an atom `a`; the second is `!a & b`, and so on, so no two can hold at once. A new bound
//! `x < k` splits the interval between its two neighbours with one new atom, so bounds nest and leave no gap.
//! A test for a part of a text is placed likewise, between the tests that imply it and those that it implies.

use std::cmp::Ordering;

use playproof_graph::{Data, inventory::HostId};

use super::{Atom, Cond, Obstacle, Op, Origin, Renaming, Sym, Traits, Value, shapes, symbols::STORE};
use crate::ansible::{python, tables::Shape};

#[derive(Default)]
pub(super) struct Tests {
    truth: Option<Cond>,
    equals: Vec<(Data, Cond)>,
    /// Holds when one of `equals` does.
    listed: Option<Cond>,
    /// Ascending. Each condition implies the next.
    bounds: Vec<(Data, bool, Cond)>,
    parts: Vec<(Place, Data, Cond)>,
}

/// Where in a text a part of it is sought.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Start,
    End,
    Anywhere,
}

/// Relating each test of a text to all the others is quadratic, so it stops at this many.
const MOST_RELATED: usize = 24;

impl Place {
    fn finds(self, part: &Data, whole: &Data) -> bool {
        part.as_str().zip(whole.as_str()).is_some_and(|(part, whole)| match self {
            Place::Start => whole.starts_with(part),
            Place::End => whole.ends_with(part),
            Place::Anywhere => whole.contains(part),
        })
    }

    /// Whether a text that has `part` here must have `other` at `place`.
    fn implies(self, part: &Data, place: Place, other: &Data) -> bool {
        (place == self || place == Place::Anywhere) && place.finds(other, part)
    }
}

#[derive(Clone)]
pub(super) enum Test {
    Truth,
    Equals(Data),
    Below(Data, bool),
    Part(Place, Data),
}

impl Sym {
    /// Python's truth.
    pub fn truth(&self) -> Cond {
        match (self.shape, self.op, self.args.as_slice()) {
            (_, Op::Equals, [Value::Sym(sym), Value::Known(data)] | [Value::Known(data), Value::Sym(sym)]) => {
                sym.equals(data)
            }
            (Shape::Int | Shape::Float, ..) => !self.equals(&Data::Int(0)),
            _ if self.op == Op::BoundMethod || self.spelled_number().is_some() => Cond::TRUE,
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
            (Shape::Int, Data::Float(number)) if number.fract() == 0.0 => self.equals(&Data::Int(*number as i64)),
            (Shape::Float, _) if constant.as_float().is_some() => {
                self.bounded(constant, true) & !self.bounded(constant, false)
            }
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
            // Before 2.19 text that looks like a list or a bool is read back as one.
            (Shape::Any, _) | (Shape::Str, Data::List(_) | Data::Bool(_)) => {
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

    /// Whether this text has `part` at `place`.
    pub fn has_part(&self, place: Place, part: &Data) -> Cond {
        if !part.truthy() {
            return Cond::TRUE;
        }
        let truth = self.truth();
        let tests = self.tests.borrow();
        if let Some((.., cond)) = tests.parts.iter().find(|(at, other, _)| (*at, other) == (place, part)) {
            return *cond;
        }
        let (mut lower, mut upper) = (Cond::FALSE, truth);
        for (whole, equal) in tests.equals.iter().take(MOST_RELATED) {
            if place.finds(part, whole) { lower |= truth & *equal } else { upper &= !*equal }
        }
        for (at, other, found) in tests.parts.iter().take(MOST_RELATED) {
            if at.implies(other, place, part) {
                lower |= *found;
            } else if place.implies(part, *at, other) {
                upper &= *found;
            }
        }
        drop(tests);
        let cond = lower | (upper & self.atom(Test::Part(place, part.clone())));
        self.tests.borrow_mut().parts.push((place, part.clone(), cond));
        cond
    }

    /// How many constants it was compared with before this one.
    pub fn compared_before(&self, constant: &Data) -> Option<usize> {
        self.tests.borrow().equals.iter().position(|(other, _)| other == constant)
    }

    /// Whether this is less than `bound` (or equal, if `inclusive`): a number, or the text of a version.
    pub fn bounded(&self, bound: &Data, inclusive: bool) -> Cond {
        let order = |other: &Data| match (other, bound) {
            (Data::Str(a), Data::Str(b)) => python::compare_versions(a, b).unwrap_or_else(|| a.cmp(b)),
            (Data::Int(a), Data::Int(b)) => a.cmp(b),
            _ => other.as_float().partial_cmp(&bound.as_float()).unwrap_or(Ordering::Equal),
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

    /// The symbol of which this is `filter`, without arguments.
    pub(super) fn input_of(&self, filter: &str) -> Option<&Sym> {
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
        let agrees =
            |(place, part, found): &(Place, Data, Cond)| if place.finds(part, constant) { *found } else { !*found };
        let possible =
            self.tests.borrow().parts.iter().take(MOST_RELATED).map(agrees).fold(!earlier, |all, one| all & one);
        let cond = possible & self.atom(Test::Equals(constant.clone()));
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
                Value::Sym(sym) if matches!(sym.shape, Shape::Str | Shape::Int | Shape::Any) => {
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

    fn passes(&self, test: Test) -> Cond {
        match test {
            Test::Truth => self.truth(),
            Test::Part(place, part) => self.has_part(place, &part),
            Test::Equals(constant) => self.equals(&constant),
            Test::Below(bound, inclusive) => self.bounded(&bound, inclusive),
        }
    }

    fn atom(&self, test: Test) -> Cond {
        let atom = Atom::new(self.owner, self.traits);
        STORE.with_borrow_mut(|store| store.atoms.push((self.clone(), test)));
        atom.cond()
    }
}

impl Atom {
    /// The test that it stands for, made of the renamed symbol.
    fn rename(self, renaming: Renaming) -> Cond {
        if !self.traits().has(renaming.touches()) {
            return self.cond();
        }
        if let Some(known) = STORE.with_borrow(|store| store.copies.get(&(self, renaming)).copied()) {
            return known;
        }
        let (sym, test) = STORE.with_borrow(|store| store.atoms[self.index()].clone());
        let local = Origin::making(None, || sym.rename(renaming));
        let copy = self.copying(|| match (local, test) {
            (Value::Sym(local), _) if local == sym => self.cond(),
            (Value::Sym(local), test) => local.passes(test),
            (Value::Known(data), Test::Truth) => data.truthy().into(),
            _ => Sym::lasting_opaque().truth(),
        });
        STORE.with_borrow_mut(|store| store.copies.insert((self, renaming), copy));
        copy
    }

    /// The whole test that it was made for. Unlike the atom, that does not depend on which tests came before.
    pub fn test(self) -> Cond {
        let (sym, test) = STORE.with_borrow(|store| store.atoms[self.index()].clone());
        sym.passes(test)
    }

    pub fn is_truth(self) -> bool {
        STORE.with_borrow(|store| matches!(store.atoms[self.index()].1, Test::Truth))
    }

    /// Whether it is about the one item that stands for all those of a list.
    pub fn is_of_an_item(self) -> bool {
        fn is_of_an_item(sym: &Sym) -> bool {
            sym.op == Op::Element || sym.args.iter().filter_map(Value::as_sym).any(is_of_an_item)
        }
        is_of_an_item(&self.subject())
    }

    /// Whether it says that its subject is below some bound.
    pub fn is_bound(self) -> bool {
        STORE.with_borrow(|store| matches!(store.atoms[self.index()].1, Test::Below(..)))
    }
}

impl Cond {
    /// The condition that `Me` is `host`, among hosts numbered up to `last`. The number is tested digit by digit, so no two
    /// such conditions meet, and any set of hosts is a small diagram.
    pub fn is_host(host: HostId, last: HostId) -> Cond {
        let digit = |digit| {
            Sym::intern(Op::HostDigit(digit), Vec::new(), &shapes::BOOL, Traits::OWN_NAME | Traits::STATE).truth()
        };
        let digits = Vec::from_iter((0..usize::BITS - last.leading_zeros()).map(digit));
        digits
            .into_iter()
            .enumerate()
            .rfold(Cond::TRUE, |all, (at, digit)| all & if host >> at & 1 == 1 { digit } else { !digit })
    }

    /// What stands in the way of computing it.
    pub fn obstacle(self) -> Option<Obstacle> {
        let opaque = self.atoms().into_iter().filter(|atom| atom.traits().has(Traits::OPAQUE));
        opaque.map(Atom::subject).find_map(|subject| subject.obstacle)
    }

    /// One symbol stands for every item of a list of unknown length. Given a condition on that item, this is the
    /// condition that some item meets it, which says nothing about the item that a later loop has.
    pub fn for_some_item(self) -> Cond {
        fn is_item(sym: &Sym) -> bool {
            sym.op == Op::Element || sym.args.iter().filter_map(Value::as_sym).any(is_item)
        }
        let rest = self.rewrite(Traits::STATE | Traits::OPAQUE, &mut Default::default(), &|atom, high, low| {
            if is_item(&atom.subject()) { high | low } else { atom.cond().pick(high, low) }
        });
        if rest == self {
            return self;
        }
        self | (rest
            & Sym::intern(Op::Call("another item".into()), vec![self.into()], &shapes::BOOL, Traits::NONE).truth())
    }

    /// The same condition as `host` has it. Each atom is replaced by the test that it stands for.
    pub fn localize(self, host: HostId) -> Cond {
        self.rename(Renaming::ToName(host))
    }

    pub fn rename(self, renaming: Renaming) -> Cond {
        if !self.traits().has(renaming.touches()) {
            return self;
        }

        let mut done = STORE.with_borrow_mut(|store| store.renamed.remove(&renaming)).unwrap_or_default();
        let result =
            self.rewrite(renaming.touches(), &mut done, &|atom, high, low| atom.rename(renaming).pick(high, low));
        STORE.with_borrow_mut(|store| store.renamed.insert(renaming, done));
        result
    }
}

//! Random formulas, held against their truth tables: two conditions are one handle exactly when their tables agree.

use fastrand::Rng;
use playproof_graph::Data;

use super::{Cond, Store, Sym, Traits, Who, shapes};
use crate::ansible::tables::Shape;

const SEEDS: u64 = 150;
const FORMULAS: usize = 30;
const OWNERS: [Option<Who>; 4] = [None, Some(Who::Me), Some(Who::Host(0)), Some(Who::Host(1))];

/// Each list has a value below, between and above the constants that are compared with.
const NUMBERS: [i64; 6] = [-2, -1, 0, 1, 2, 3];
const TEXTS: [&str; 5] = ["", "a", "b", "c", "other"];
const VERSIONS: [&str; 5] = ["2.8", "2.9", "2.9.1", "2.10", "3"];

#[derive(Debug)]
enum Formula<T> {
    Leaf(T),
    Not(Box<Formula<T>>),
    And(Box<[Formula<T>; 2]>),
    Or(Box<[Formula<T>; 2]>),
    Pick(Box<[Formula<T>; 3]>),
}

#[derive(Clone, Copy, Debug)]
enum Comparison {
    Below(i64),
    IsNumber(i64),
    NumberIsTrue,
    IsText(&'static str),
    TextIsTrue,
    /// An index into `VERSIONS`, and whether it is included.
    UpTo(usize, bool),
}

#[test]
fn connectives_follow_their_truth_tables() {
    each_seed(|rng| {
        let flags: Vec<Cond> = (0..6).map(|index| flag(rng, index, Traits::STATE)).collect();
        let rows = (0..FORMULAS).map(|_| {
            let formula = Formula::random(rng, 4, &|rng| rng.usize(..flags.len()));
            let (cond, table) = (formula.cond(&|&index| flags[index]), formula.table(flags.len()));
            let matters = |index: &usize| (0..table.len()).any(|world| table[world] != table[world ^ 1 << index]);
            let support: Vec<Cond> = (0..flags.len()).filter(matters).map(|index| flags[index]).collect();
            assert_eq!(Vec::from_iter(cond.atoms().iter().map(|atom| atom.cond())), support, "{formula:?}");
            (cond, table)
        });
        assert_same_logic(&rows.collect::<Vec<_>>());
    });
}

#[test]
fn surely_holds_for_every_value_of_the_opaque_atoms() {
    each_seed(|rng| {
        let opaque = rng.usize(..32);
        let traits = |index: usize| if opaque >> index & 1 == 1 { Traits::OPAQUE } else { Traits::STATE };
        let flags: Vec<Cond> = (0..5).map(|index| flag(rng, index, traits(index))).collect();
        let mut rows = Vec::new();
        for _ in 0..FORMULAS / 2 {
            let formula = Formula::random(rng, 3, &|rng| rng.usize(..flags.len()));
            let (cond, table) = (formula.cond(&|&index| flags[index]), formula.table(flags.len()));
            let sure = |world: usize| (0..32).all(|guess| table[world & !opaque | guess & opaque]);
            rows.push((cond.surely(), (0..32).map(sure).collect()));
            rows.push((cond, table));
        }
        assert_same_logic(&rows);
    });
}

#[test]
fn comparisons_with_constants_know_of_each_other() {
    let worlds =
        || NUMBERS.into_iter().flat_map(|n| TEXTS.into_iter().flat_map(move |t| (0..5).map(move |v| (n, t, v))));
    each_seed(|rng| {
        let owner = rng.choice(OWNERS).unwrap();
        let rows = (0..FORMULAS).map(|_| {
            let formula = Formula::random(rng, 3, &Comparison::random);
            let table = worlds().map(|world| formula.holds(&|comparison| comparison.holds(world))).collect();
            (formula.cond(&|comparison| comparison.cond(owner)), table)
        });
        assert_same_logic(&rows.collect::<Vec<_>>());
    });
}

/// Each host meets the constants in an order of its own, so its atoms do not match those of `Me` one for one.
#[test]
fn localizing_is_asking_about_that_host() {
    each_seed(|rng| {
        for _ in 0..FORMULAS {
            let formula = Formula::random(rng, 3, &|rng| (rng.choice(OWNERS).unwrap(), Comparison::random(rng)));
            let host = rng.usize(..3);
            let localized = formula.cond(&|(owner, comparison)| comparison.cond(*owner)).localize(host);
            let rename = |who| if who == Who::Me { Who::Host(host) } else { who };
            let direct = formula.cond(&|(owner, comparison)| comparison.cond(owner.map(rename)));
            assert_eq!(localized, direct, "host {host}: {formula:?}");
        }
    });
}

fn each_seed(check: impl Fn(&mut Rng)) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        Store::new().enter(|| check(&mut Rng::with_seed(seed)));
    }
}

fn flag(rng: &mut Rng, index: usize, traits: Traits) -> Cond {
    Sym::named(rng.choice(OWNERS).unwrap(), format!("flag{index}").into(), &shapes::BOOL, traits).truth()
}

fn assert_same_logic(rows: &[(Cond, Vec<bool>)]) {
    for (cond, table) in rows {
        assert_eq!(cond.as_bool(), table.iter().all(|row| *row == table[0]).then_some(table[0]));
        for (other, other_table) in rows {
            assert_eq!(cond == other, table == other_table);
            assert_eq!(cond.implies(*other), table.iter().zip(other_table).all(|(row, other)| row <= other));
        }
    }
}

impl<T> Formula<T> {
    fn random(rng: &mut Rng, depth: usize, leaf: &impl Fn(&mut Rng) -> T) -> Formula<T> {
        let kind = if depth == 0 { 0 } else { rng.u8(..7) };
        let mut part = |()| Formula::random(rng, depth - 1, leaf);
        match kind {
            0 => Formula::Leaf(leaf(rng)),
            1 => Formula::Not(part(()).into()),
            2 | 3 => Formula::And([(); 2].map(part).into()),
            4 | 5 => Formula::Or([(); 2].map(part).into()),
            _ => Formula::Pick([(); 3].map(part).into()),
        }
    }

    fn cond(&self, leaf: &impl Fn(&T) -> Cond) -> Cond {
        match self {
            Formula::Leaf(test) => leaf(test),
            Formula::Not(inner) => !inner.cond(leaf),
            Formula::And(parts) => parts[0].cond(leaf) & parts[1].cond(leaf),
            Formula::Or(parts) => parts[0].cond(leaf) | parts[1].cond(leaf),
            Formula::Pick(parts) => parts[0].cond(leaf).pick(parts[1].cond(leaf), parts[2].cond(leaf)),
        }
    }

    fn holds(&self, leaf: &impl Fn(&T) -> bool) -> bool {
        match self {
            Formula::Leaf(test) => leaf(test),
            Formula::Not(inner) => !inner.holds(leaf),
            Formula::And(parts) => parts.iter().all(|part| part.holds(leaf)),
            Formula::Or(parts) => parts.iter().any(|part| part.holds(leaf)),
            Formula::Pick(parts) => parts[if parts[0].holds(leaf) { 1 } else { 2 }].holds(leaf),
        }
    }
}

impl Formula<usize> {
    /// A world has a bit for each flag.
    fn table(&self, flags: usize) -> Vec<bool> {
        (0..1usize << flags).map(|world| self.holds(&|index| world >> index & 1 == 1)).collect()
    }
}

impl Comparison {
    fn random(rng: &mut Rng) -> Comparison {
        match rng.u8(..10) {
            0 | 1 => Comparison::Below(rng.i64(-1..=3)),
            2 | 3 => Comparison::IsNumber(rng.i64(-1..=2)),
            4 => Comparison::NumberIsTrue,
            5 | 6 => Comparison::IsText(TEXTS[rng.usize(..TEXTS.len() - 1)]),
            7 => Comparison::TextIsTrue,
            _ => Comparison::UpTo(if rng.bool() { 1 } else { 3 }, rng.bool()),
        }
    }

    fn cond(self, owner: Option<Who>) -> Cond {
        let sym = |name: &str, shape: &'static Shape| Sym::named(owner, name.into(), shape, Traits::STATE);
        let (number, text) = (sym("number", &shapes::INT), sym("text", &shapes::STR));
        match self {
            Comparison::Below(bound) => number.below(bound),
            Comparison::IsNumber(constant) => number.equals(&Data::Int(constant)),
            Comparison::NumberIsTrue => number.truth(),
            Comparison::IsText(constant) => text.equals(&constant.into()),
            Comparison::TextIsTrue => text.truth(),
            Comparison::UpTo(bound, included) => {
                sym("version", &shapes::STR).bounded(&VERSIONS[bound].into(), included)
            }
        }
    }

    fn holds(self, (number, text, version): (i64, &str, usize)) -> bool {
        match self {
            Comparison::Below(bound) => number < bound,
            Comparison::IsNumber(constant) => number == constant,
            Comparison::NumberIsTrue => number != 0,
            Comparison::IsText(constant) => text == constant,
            Comparison::TextIsTrue => !text.is_empty(),
            Comparison::UpTo(bound, included) => version < bound + usize::from(included),
        }
    }
}

//! A value from outside, as conditions.
//!
//! Each choice has an atom, and the first that holds wins. If none does, an optional name is not supplied. So the world
//! in which every atom is false is the one in which the user has changed nothing.

use playproof_graph::{Data, Name};

use super::{Cond, Found, Sym, Traits, Value, shapes};

/// With no `choices`, it may have any value.
pub fn supplied_value(name: Name, choices: &[Data], optional: bool) -> Found {
    let any = || Sym::named(None, name, &shapes::ANY, Traits::STATE).into();
    let mut arms =
        choice_tests(name, choices).map(|(test, choice)| (test, choice.cloned().map_or_else(any, Value::from)));
    let Some((test, value)) = arms.next_back() else { return Found::ABSENT };
    let last = Found { when: if optional { test } else { Cond::TRUE }, ..Found::certain(value) };
    arms.rfold(last, |rest, (when, value)| Found { when, ..Found::certain(value) }.or(rest))
}

/// The test for each choice, or with none, the one for being supplied at all.
pub fn choice_tests(name: Name, choices: &[Data]) -> impl DoubleEndedIterator<Item = (Cond, Option<&Data>)> {
    let test = |symbol| Sym::named(None, symbol, &shapes::BOOL, Traits::STATE).truth();
    choice_symbols(name, choices)
        .enumerate()
        .map(move |(index, symbol)| (test(symbol), choices.get(index)))
        .collect::<Vec<_>>()
        .into_iter()
}

/// The names of the symbols that those tests are about.
pub fn choice_symbols(name: Name, choices: &[Data]) -> impl Iterator<Item = Name> {
    (0..choices.len().max(1)).map(move |index| format!("{name} has choice {index}").into())
}

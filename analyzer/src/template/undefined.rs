//! Undefined values flow until something consumes them, and a choice is worked on one alternative at a time.

use std::rc::Rc;

use super::{Environment, Interpreter};
use crate::{
    ansible::python::Use,
    domain::{Cause, Cond, Doubt, Fault, Item, Map, Raised, Traits, Value},
};

impl<E: Environment> Interpreter<'_, E> {
    /// Uses a value: fails where it is undefined, and carries on with what is left.
    pub fn consume(&mut self, value: Value) -> Value {
        match &value {
            Value::Undefined(fault) if matches!(fault.cause, Cause::Blank) => Value::text(""),
            Value::Undefined(fault) => {
                self.raise(Cond::TRUE, fault.clone());
                Value::opaque()
            }
            Value::Choice(choice) if choice.arms.iter().any(|(_, arm)| matches!(arm, Value::Undefined(_))) => {
                let (mut arms, mut dropped) = (Vec::new(), Cond::FALSE);
                for (when, arm) in &choice.arms {
                    match arm {
                        Value::Undefined(fault) if matches!(fault.cause, Cause::Blank) => {
                            arms.push((*when, Value::text("")))
                        }
                        Value::Undefined(fault) => {
                            self.raise(*when, fault.clone());
                            dropped |= *when;
                        }
                        _ => arms.push((*when, arm.clone())),
                    }
                }
                if let Some((when, _)) = arms.last_mut() {
                    *when |= dropped;
                }
                Value::choice(arms)
            }
            _ => value,
        }
    }

    /// Uses a value and everything inside it.
    pub fn consume_all(&mut self, value: Value) -> Value {
        if !value.traits().has(Traits::UNDEFINED) || !self.burn() {
            return value;
        }
        let value = self.consume(value);
        self.each_arm(&value, |eval, arm| match arm {
            Value::List(list) => {
                let items = list
                    .items
                    .iter()
                    .map(|item| item.with(eval.under(item.when, |eval| eval.consume_all(item.value.clone()))));
                Value::list(items.collect::<Vec<Item>>())
            }
            Value::Map(map) => {
                let mut map = Map::clone(map);
                for entry in map.entries.values_mut() {
                    entry.value = eval.under(entry.when, |eval| eval.consume_all(entry.value.clone()));
                }
                map.finish()
            }
            other => other.clone(),
        })
    }

    /// Uses the items of a list, but nothing inside them.
    pub(super) fn consume_items(&mut self, value: Value) -> Value {
        self.each_arm(&value, |eval, arm| match arm {
            Value::List(_) => {
                Value::list(eval.each_item(arm, |eval, item| item.with(eval.consume(item.value.clone()))))
            }
            other => other.clone(),
        })
    }

    /// Hands a value to something that may trip over what is undefined in it, pass that on, or never look at it. So no
    /// `default` further out settles the doubt.
    pub(super) fn perhaps_consume(&mut self, value: Value) -> Value {
        let (value, inside) = self.forgiving(|eval| eval.consume_all(value));
        for raised in inside {
            self.raise(
                raised.cond(),
                Fault { doubt: Some(Doubt::PassedToPlugin), hard: true, ..Fault::clone(&raised.fault) },
            );
        }
        value
    }

    /// Uses a value as a function's parameter does.
    pub(super) fn consume_as(&mut self, usage: Use, value: Value) -> Value {
        if !value.traits().has(Traits::UNDEFINED) {
            return value;
        }
        let value = match usage {
            Use::Printed if self.settings.dialect.trips_on_undefined_items() => self.consume_all(value),
            Use::All => self.consume_all(value),
            Use::Items => {
                let value = self.consume(value);
                self.consume_items(value)
            }
            Use::Itself | Use::Checked | Use::Printed | Use::Values => self.consume(value),
            Use::Unused => value,
        };
        self.perhaps_consume(value)
    }

    /// Applies `work` to each alternative that the path allows.
    pub fn each_arm(&mut self, value: &Value, mut work: impl FnMut(&mut Self, &Value) -> Value) -> Value {
        if !value.is_choice() {
            return work(self, value);
        }
        let mut arms = Vec::new();
        for (when, arm) in value.arms().iter() {
            if self.path.meets(*when) {
                arms.push((*when, self.under(*when, |eval| work(eval, arm))));
            }
        }
        Value::choice(arms)
    }

    /// The condition under which `test` holds of whichever alternative `value` takes.
    pub fn any_arm(&mut self, value: &Value, mut test: impl FnMut(&mut Self, &Value) -> Cond) -> Cond {
        if !value.is_choice() {
            return test(self, value);
        }
        // Narrowing the path for each alternative would cost more, and few of them raise.
        Cond::any(value.arms().iter().map(|(when, arm)| {
            let before = self.log.raised.len();
            let holds = test(self, arm);
            self.log.raised[before..].iter_mut().for_each(|raised| raised.missing &= *when);
            *when & holds
        }))
    }

    /// Runs `work`, and turns the undefined values that it trips over into its result.
    pub fn catching(&mut self, work: impl FnOnce(&mut Self) -> Value) -> Value {
        /// Further guesses stay raised, which only costs proofs.
        const MOST_GUESSES: usize = 6;
        const MOST_BEHIND: usize = 256;
        let before = self.log.raised.len();
        let value = work(self);
        if self.log.raised.len() == before {
            return value;
        }
        let (mut arms, mut rest) = (Vec::new(), Cond::TRUE);
        let mut raised = self.log.raised.split_off(before);
        raised.sort_by_key(|raised| raised.fault.doubt.is_some());
        let mut earlier = Cond::FALSE;
        let is_behind = |raised: &&Raised| {
            let failed = earlier | raised.cond();
            std::mem::replace(&mut earlier, failed).meets(raised.cond())
        };

        let behind: Rc<[Raised]> = raised
            .iter()
            .filter(|raised| raised.fault.is_real() && !raised.fault.hard)
            .filter(is_behind)
            .flat_map(|first| std::iter::once(first.clone()).chain(first.those_behind().map(|other| first.then(other))))
            .take(MOST_BEHIND)
            .collect();
        for mut raised in raised {
            if !behind.is_empty() && raised.fault.is_real() && rest.meets(raised.cond()) {
                let all = raised
                    .fault
                    .behind
                    .iter()
                    .flat_map(|own| own.iter())
                    .chain(behind.iter())
                    .take(MOST_BEHIND)
                    .cloned()
                    .collect();
                Rc::make_mut(&mut raised.fault).behind = Some(all);
            }
            let is_deferred = raised.fault.is_exception() && self.settings.dialect.passes_undefined_on();
            if (raised.fault.hard && !is_deferred) || (raised.fault.doubt.is_some() && arms.len() >= MOST_GUESSES) {
                self.log.raised.push(raised);
            } else {
                arms.push((rest & raised.cond(), Value::Undefined(raised.fault.clone())));
                rest &= !raised.cond();
            }
        }
        arms.push((rest, value));
        Value::choice(arms).given(self.path)
    }
}

//! Jinja's tests, on values that may be undefined or only partly known.

use playproof_graph::{Data, Name, jinja::ast::CompareOp};

use super::{
    Arguments, Environment, Interpreter, Presence,
    arguments::Pure,
    compare::{is_own_name, lists_own_name},
    mismatch::Written,
};
use crate::{
    ansible::{
        Dialect,
        python::{FunctionKind, Returns, Use},
        tables::Shape,
    },
    domain::{Cause, Cond, Item, Op, Place, Traits, Value},
};

/// Whether the test gives an answer for an undefined value.
pub(super) fn accepts_undefined(name: &str, dialect: Dialect) -> bool {
    let by_type = matches!(
        name,
        "none"
            | "string"
            | "mapping"
            | "number"
            | "integer"
            | "float"
            | "boolean"
            | "true"
            | "false"
            | "sameas"
            | "sequence"
            | "callable"
    );
    matches!(name, "defined" | "undefined") || (by_type && !dialect.passes_undefined_on())
}

impl<E: Environment> Interpreter<'_, E> {
    pub(super) fn checked_test(&mut self, name: Name, arguments: Arguments, written: Written) -> Value {
        let comparison = match (name.as_str(), &arguments.positional[..]) {
            ("contains", [whole, part]) => Some((CompareOp::In, [written.operand(1, part), written.operand(0, whole)])),
            (_, [left, right]) => operator(&name).map(|op| (op, [written.operand(0, left), written.operand(1, right)])),
            _ => None,
        };
        let check = |eval: &mut Self| match comparison {
            Some((op, operands)) => eval.check_comparison(op, eval.site.span, operands),
            None => eval.check_call(FunctionKind::Test, name, &arguments, written),
        };
        self.checked(&arguments, check, |eval| eval.test(name, arguments.clone()))
    }

    /// Runs `call` where `check` finds no fault. From 2.19 a fault is the call's result, and fails only if it is used.
    pub(super) fn checked(
        &mut self,
        arguments: &Arguments,
        check: impl FnOnce(&mut Self) -> Cond,
        call: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let defined = !Cond::any(arguments.values().map(Value::undefined));
        // From 2.19 a function may trip over something undefined inside an argument before it minds the type.
        let hides_undefined = |value: &Value| value.traits().has(Traits::UNDEFINED) && value.undefined().is_false();
        if !self.settings.dialect.passes_undefined_on() {
            let broken = self.under(defined, check) & defined;
            return self.unless(broken, call);
        }
        let mut broken = Cond::FALSE;
        let faults = self.catching(|eval| {
            let before = eval.log.raised.len();
            broken = eval.under(defined, check) & defined;
            if !broken.is_false() && arguments.values().any(hides_undefined) {
                eval.log.raised.truncate(before);
                arguments.values().for_each(|value| drop(eval.perhaps_consume(value.clone())));
            }
            Value::NONE
        });
        let value = self.unless(broken, call);
        if faults == Value::NONE { value } else { Value::pick(faults.undefined(), faults, value).given(self.path) }
    }

    pub(super) fn test(&mut self, name: Name, mut arguments: Arguments) -> Value {
        if matches!(name.as_str(), "defined" | "undefined") && !arguments.positional[0].undefined().is_false() {
            // An exception that was put off is no answer to this.
            arguments.positional[0] = self.each_arm(&arguments.positional[0], |eval, arm| match arm {
                Value::Undefined(fault) if fault.is_exception() => eval.consume(arm.clone()),
                other => other.clone(),
            });
        }
        let undefined = arguments.positional[0].undefined();
        match name.as_str() {
            "callable" if !undefined.is_false() && !self.settings.dialect.passes_undefined_on() => {
                (undefined | self.test_arms(name, arguments)).into()
            }
            "defined" => (!undefined).into(),
            "undefined" => undefined.into(),
            _ if accepts_undefined(&name, self.settings.dialect) => self.test_arms(name, arguments).into(),
            _ => self.passing_to(Pure::Test(name), arguments, |eval, arguments| eval.test_arms(name, arguments).into()),
        }
    }

    fn test_arms(&mut self, name: Name, arguments: Arguments) -> Cond {
        self.any_arm(&arguments.positional[0], |eval, input| {
            let mut arguments = arguments.clone();
            arguments.positional[0] = input.clone();
            let tests_name = eval.in_long_loop
                && operator(&name).is_some()
                && arguments.values().any(|it| is_own_name(it) || lists_own_name(it));
            let partial = if arguments.are_concrete() && !tests_name {
                eval.test_path(&name, input)
            } else {
                eval.test_partial(&name, &arguments)
            };
            partial.unwrap_or_else(|| {
                let result = eval.plugin_call(
                    Pure::Test(name),
                    crate::ansible::python::test(&name).map(|_| Returns::Bool),
                    arguments,
                );
                eval.truth(&result)
            })
        })
    }

    /// The tests that look at the controller's files.
    fn test_path(&mut self, name: &str, path: &Value) -> Option<Cond> {
        let passing: &[Presence] = match name {
            "file" | "is_file" => &[Presence::File],
            "directory" | "is_dir" => &[Presence::Folder],
            "exists" => &[Presence::File, Presence::Folder],
            _ => return None,
        };
        let path = self.settle(path).as_str()?.into();
        let presence = self.env.presence(path);
        (presence != Presence::Unknown).then(|| passing.contains(&presence).into())
    }

    fn test_partial(&mut self, name: &str, arguments: &Arguments) -> Option<Cond> {
        let (input, other) = (&arguments.positional[0], arguments.positional.get(1));
        if self.settings.dialect.passes_undefined_on() && (name == "contains" || operator(name).is_some()) {
            arguments.values().for_each(|value| drop(self.perhaps_consume(value.clone())));
        }

        match name {
            _ if matches!(input, Value::Undefined(_)) => Some(Cond::FALSE),
            "sameas" => Some(self.equals(input, other?)),
            _ if let Some(op) = operator(name) => Some(self.compare(op, input.clone(), other?.clone())),
            "all" | "any" if input.is_list() => {
                let items = self.each_item(input, |eval, item| item.with(eval.consume(item.value.clone())));
                Some(self.all_or_any(&items, name == "all"))
            }
            "contains" => Some(self.contains(input, other?)),
            // A pattern without special characters is the same as `in`.
            "search" | "match" if arguments.values().count() == 2 && input.as_sym().is_some() && input.is_text() => {
                let is_plain =
                    |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || " _-:/=,".contains(c));
                let text = other.filter(|pattern| pattern.as_str().is_some_and(is_plain))?;
                if name == "search" { Some(self.contains(input, text)) } else { has_affix(input, Place::Start, text) }
            }
            "none" => Some(self.equals(input, &Value::NONE)),
            "true" | "false" => Some(self.equals(input, &Data::Bool(name == "true").into())),
            "truthy" | "falsy" if arguments.values().count() == 1 => {
                Some(self.truth(input).pick((name == "truthy").into(), (name == "falsy").into()))
            }
            "failed" | "failure" => Some(self.flag(input, "failed")),
            "succeeded" | "success" | "successful" => Some(!self.flag(input, "failed")),
            "changed" | "change" => Some(self.flag(input, "changed")),
            "skipped" | "skip" => Some(self.flag(input, "skipped")),
            "unreachable" => Some(self.flag(input, "unreachable")),
            "reachable" => Some(!self.flag(input, "unreachable")),
            "version" | "version_compare" => {
                let operator = arguments.get(2, "operator").map_or(Some("eq"), Value::as_str)?;
                self.compare_version(input.as_sym()?, arguments.get(1, "version")?, operator)
            }
            _ => is_of_type(input, name).map(Cond::from),
        }
    }

    /// Whether all of the items are true, or else whether any is.
    pub(super) fn all_or_any(&mut self, items: &[Item], all: bool) -> Cond {
        let decides = |item: &Item| item.when & if all { !self.truth(&item.value) } else { self.truth(&item.value) };
        let decided = Cond::any(items.iter().map(decides));
        if all { !decided } else { decided }
    }

    /// `result.get(key, False)`.
    pub fn flag(&mut self, result: &Value, key: &str) -> Cond {
        self.any_arm(result, |eval, result| {
            let found = result.key(&key.into());
            found.when & eval.truth(&found.value)
        })
    }

    /// As [`Interpreter::passing_undefined`], for a function whose signature tells what it does before 2.19.
    pub(super) fn passing_to(
        &mut self,
        function: Pure,
        mut arguments: Arguments,
        work: impl FnOnce(&mut Self, Arguments) -> Value,
    ) -> Value {
        if !self.settings.dialect.passes_undefined_on() && arguments.values().any(|it| !it.undefined().is_false()) {
            for (usage, value) in function.uses(&arguments).into_iter().zip(arguments.values_mut()) {
                match usage {
                    _ if value.undefined().is_false() => {}
                    Use::Unused => *value = self.perhaps_consume(value.clone()),
                    Use::Checked => *value = self.hardening(|eval| eval.consume(value.clone())),
                    _ => {}
                }
            }
        }
        self.passing_undefined(arguments, |eval, mut arguments| {
            if eval.settings.dialect.passes_undefined_on() && arguments.traits().has(Traits::UNDEFINED) {
                for (usage, value) in function.uses(&arguments).into_iter().zip(arguments.values_mut()) {
                    match usage {
                        Use::Items => *value = eval.consume_items(value.clone()),
                        Use::Values if let Some(pairs) = eval.pairs(value) => {
                            pairs
                                .into_iter()
                                .for_each(|(key, value)| drop(eval.under(key.when, |eval| eval.consume(value))));
                        }
                        _ => {}
                    }
                }
            }
            work(eval, arguments)
        })
    }

    /// Runs a filter, test or lookup. Before 2.19 an undefined argument fails it; from then on it is the result.
    pub(super) fn passing_undefined(
        &mut self,
        mut arguments: Arguments,
        work: impl FnOnce(&mut Self, Arguments) -> Value,
    ) -> Value {
        let call = |eval: &mut Self| {
            if !arguments.traits().has(Traits::UNDEFINED) {
                return work(eval, arguments);
            }
            let is_void = eval.settings.dialect.passes_undefined_on()
                && arguments
                    .values()
                    .any(|value| matches!(value, Value::Undefined(fault) if !matches!(fault.cause, Cause::Blank)));
            let site = eval.site;
            for value in arguments.values_mut() {
                *value = eval.consume(value.clone());
            }
            eval.site = site;
            if is_void { Value::opaque() } else { work(eval, arguments) }
        };
        if self.settings.dialect.passes_undefined_on() { self.catching(call) } else { call(self) }
    }
}

/// The comparison that a test stands for.
fn operator(test: &str) -> Option<CompareOp> {
    Some(match test {
        "eq" | "equalto" | "==" => CompareOp::Eq,
        "ne" | "!=" => CompareOp::Ne,
        "lt" | "lessthan" | "<" => CompareOp::Lt,
        "le" | "<=" => CompareOp::Le,
        "gt" | "greaterthan" | ">" => CompareOp::Gt,
        "ge" | ">=" => CompareOp::Ge,
        "in" => CompareOp::In,
        _ => return None,
    })
}

/// Whether a run-time text starts or ends with a known one.
pub(super) fn has_affix(text: &Value, place: Place, affix: &Value) -> Option<Cond> {
    let text = text.as_sym().filter(|sym| matches!(sym.shape, Shape::Str) && sym.op != Op::Concat)?;
    Some(text.has_part(place, affix.as_known().filter(|affix| affix.as_str().is_some())?))
}

fn is_of_type(value: &Value, test: &str) -> Option<bool> {
    let passes: &[&str] = match (value, value.as_sym().map(|sym| sym.shape)) {
        _ if value.is_list() => &["sequence", "iterable"],
        _ if value.is_map() => &["mapping", "sequence", "iterable"],
        (Value::View(_), _) => &["mapping", "sequence", "iterable"],
        (Value::Macro(_), _) => &["callable"],
        (_, Some(Shape::Str)) => &["string", "sequence", "iterable"],
        (_, Some(Shape::Int)) => &["number", "integer"],
        (_, Some(Shape::Bool)) => &["number", "boolean"],
        (_, Some(Shape::Float)) => &["number", "float"],
        _ => return None,
    };
    let is_type_test = matches!(
        test,
        "string" | "mapping" | "sequence" | "iterable" | "number" | "integer" | "float" | "boolean" | "callable"
    );
    is_type_test.then(|| passes.contains(&test))
}

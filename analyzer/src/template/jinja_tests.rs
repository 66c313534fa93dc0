//! Jinja's tests, on values that may be undefined or only partly known.

use playproof_graph::{Data, Name, jinja::ast::CompareOp};

use super::{Arguments, Environment, Interpreter, Presence, arguments::Pure};
use crate::{
    ansible::{Dialect, python::Returns, tables::Shape},
    domain::{Cond, Traits, Value},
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
    pub(super) fn test(&mut self, name: Name, arguments: Arguments) -> Value {
        let undefined = arguments.positional[0].undefined();
        match name.as_str() {
            "defined" => (!undefined).into(),
            "undefined" => undefined.into(),
            _ if accepts_undefined(&name, self.settings.dialect) => self.test_arms(name, arguments).into(),
            _ => self.passing_undefined(arguments, |eval, arguments| eval.test_arms(name, arguments).into()),
        }
    }

    fn test_arms(&mut self, name: Name, arguments: Arguments) -> Cond {
        self.any_arm(&arguments.positional[0], |eval, input| {
            let mut arguments = arguments.clone();
            arguments.positional[0] = input.clone();
            let partial = if arguments.are_concrete() {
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
        let mut compare = |op| Some(self.compare(op, input.clone(), other?.clone()));
        match name {
            _ if matches!(input, Value::Undefined(_)) => Some(Cond::FALSE),
            "eq" | "equalto" | "==" | "sameas" => compare(CompareOp::Eq),
            "ne" | "!=" => compare(CompareOp::Ne),
            "lt" | "lessthan" | "<" => compare(CompareOp::Lt),
            "le" | "<=" => compare(CompareOp::Le),
            "gt" | "greaterthan" | ">" => compare(CompareOp::Gt),
            "ge" | ">=" => compare(CompareOp::Ge),
            "in" => compare(CompareOp::In),
            "contains" => Some(self.contains(input, other?)),
            // A pattern without special characters is the same as `in`.
            "search" if arguments.values().count() == 2 && input.as_sym().is_some() => {
                let is_plain =
                    |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || " _-:/=,".contains(c));
                other.filter(|pattern| pattern.as_str().is_some_and(is_plain)).map(|text| self.contains(input, text))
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

    /// `result.get(key, False)`.
    pub fn flag(&mut self, result: &Value, key: &str) -> Cond {
        self.any_arm(result, |eval, result| {
            let found = result.key(&key.into());
            found.when & eval.truth(&found.value)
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
            let site = eval.site;
            for value in arguments.values_mut() {
                *value = eval.consume(value.clone());
            }
            eval.site = site;
            work(eval, arguments)
        };
        if self.settings.dialect.passes_undefined_on() { self.catching(call) } else { call(self) }
    }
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
        _ => return None,
    };
    let is_type_test = matches!(
        test,
        "string" | "mapping" | "sequence" | "iterable" | "number" | "integer" | "float" | "boolean" | "callable"
    );
    is_type_test.then(|| passes.contains(&test))
}

//! The named fields of `%`, `format` and `str.format`, where the text is known and the values are not.

use playproof_graph::{Data, jinja::ast::BinaryOp};

use super::{Arguments, Environment, Interpreter, arguments::Pure};
use crate::{
    ansible::python::{self, Returns, Stop},
    domain::Value,
};

/// Every kind of field takes this, so it can stand for a value that is not known.
const ANY_VALUE: Data = Data::Int(0);

impl<E: Environment> Interpreter<'_, E> {
    /// Raises where `function` fills in a text, and one of its named fields has no value.
    pub(super) fn check_fields(&mut self, function: Pure, arguments: &Arguments) {
        match (function, arguments.positional.as_slice()) {
            (Pure::Binary(BinaryOp::Mod), [Value::Known(text @ Data::Str(_)), values]) => {
                let mut found = Vec::new();
                while let Err(Stop::MissingKey(key)) = python::binary(BinaryOp::Mod, text, &Data::dict(found.clone()))
                    && self.spend(found.len())
                {
                    let value = self.subscript(values, &key.clone().into());
                    self.hardening(|eval| eval.consume(value));
                    found.push((key, ANY_VALUE));
                }
            }
            (Pure::Filter(name) | Pure::Method(name), [text @ Value::Known(_), ..])
                if name == "format" && arguments.named("").is_none() =>
            {
                let mut stand_ins = arguments.clone();
                stand_ins.values_mut().for_each(|value| *value = ANY_VALUE.into());
                stand_ins.positional[0] = text.clone();
                if let Err(stop @ Stop::MissingKey(_)) = self.compute(function, &stand_ins, None) {
                    self.stopped(stop, function, Returns::Str, arguments.clone());
                }
            }
            _ => {}
        }
    }
}

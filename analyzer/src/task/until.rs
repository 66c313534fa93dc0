//! `until`, which by its nature sees results that are not ready.

use std::rc::Rc;

use playproof_graph::{Span, playbook::Conditional};

use super::Execution;
use crate::{
    ansible::{python, tables::Shape},
    domain::{Cause, Cond, Fault, Marked, Op, Raised, Traits, Value},
    report::Rule,
};

impl Execution<'_, '_> {
    /// The condition under which the task gives up. `returns` is the result of a module that has run.
    pub(super) fn until(&mut self, retries: Cond, returns: Option<&Shape>) -> Cond {
        let until = &self.task.until;
        let (done, mut faults) = self.eval.intercepting(|eval| eval.under(retries, |eval| eval.conditionals(until)));
        let gives_up = retries & !done & !Raised::any_real(&faults);
        if let Some(returns) = returns {
            self.blame_until(&mut faults, returns);
        }
        self.eval.raise_again(faults);
        gives_up
    }

    /// A key that the module does not guarantee is a finding here.
    fn blame_until(&self, faults: &mut [Raised], returns: &Shape) {
        let Some((register, _)) = self.task.register else { return };
        let written_at = |span: Span| {
            self.task.until.iter().find_map(|entry| match entry {
                Conditional::Text(snippet) => snippet.part_at(span),
                Conditional::Other(_) => None,
            })
        };
        let untested = faults.iter().enumerate().filter_map(|(index, raised)| {
            let (Cause::Key { key: Some(key), container: Marked { value: container, .. } }, Some(read), Some(_)) =
                (&raised.fault.cause, raised.fault.read, raised.fault.doubt)
            else {
                return None;
            };
            let (name, written) = (python::to_str(key), written_at(raised.fault.span)?);
            // At the top, only what the table says is uncertain is doubted.
            let trusted = matches!(container, Value::Map(_)) && returns.key(&name).is_none_or(|key| key.is_certain());
            let is_own = written_at(read)?.trim_start_matches('(').starts_with(register.as_str());
            let is_written = written.trim_end_matches([']', '\'', '"', ' ']).ends_with(&*name);
            (is_own && is_written && !trusted && !container.traits().has(Traits::OPAQUE)).then_some((
                key.as_int().is_some(),
                index,
                name,
                written,
                is_parsed_text(container),
            ))
        });
        let untested = Vec::from_iter(untested);
        // A program prints the same keys at the top of its JSON, ready or not. Those reads stay unknown.
        if untested.iter().all(|(.., is_at_top)| *is_at_top) {
            return;
        }
        // One test would cure them all, and a key says more than an index.
        let Some((_, index, name, written, _)) = untested.into_iter().min() else { return };
        let raised = &mut faults[index];
        let message = format!("`until` reads `{name}`, which a result that is not ready yet may lack");
        let help = format!("test `{written} is defined` first, so that the task retries instead of failing");
        let fault = Fault::other(Rule::UnguardedUntil, raised.fault.span, message).about(name).help(help);
        raised.fault = Rc::new(Fault { read: raised.fault.read, mark: raised.fault.mark, ..fault });
    }
}

fn is_parsed_text(value: &Value) -> bool {
    value
        .as_sym()
        .is_some_and(|sym| matches!(sym.op, Op::Call(filter) if filter == "from_json" || filter == "from_yaml"))
}

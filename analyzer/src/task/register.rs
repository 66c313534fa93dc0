//! `register`: one name for the whole result, or from 2.21 a projection of it under each of several names.

use playproof_graph::{Data, Name, playbook::Action};

use super::Execution;
use crate::{
    domain::{Map, Marked, Sym, Value, shapes},
    state::Slot,
};

impl Execution<'_, '_> {
    /// Shows a result to the task's own conditions, and to its later items.
    pub(super) fn show(&mut self, result: &Value) {
        let Some((name, span)) = self.task.register else { return };
        if self.task.projections.is_empty() {
            return self.bind(name, result.clone(), span);
        }
        self.bind(name, current_task(result.clone(), result.clone(), Value::opaque()), span);
        for (name, span, expression) in &self.task.projections {
            let value = self.eval.forgiving(|eval| eval.bare(expression)).0;
            self.bind(*name, value, *span);
        }
    }

    /// What the task leaves behind. A projection that is undefined fails the task, even a skipped one.
    pub(super) fn registered(&mut self, whole: Value) -> Vec<(Name, Slot)> {
        let task = self.task;
        let (Some((name, span)), false) = (task.register, task.action == Action::Meta) else { return Vec::new() };
        if task.projections.is_empty() {
            return vec![(name, Slot { span, ..self.slot(whole) })];
        }
        let current = if task.looping.is_some() {
            let last = whole.map_arms(|whole| {
                let last = whole.key(&"results".into()).value.key(&Data::Int(-1));
                Value::pick(last.when, last.value, Value::opaque())
            });
            current_task(last, whole.clone(), whole)
        } else {
            current_task(whole.clone(), whole, Value::opaque())
        };
        self.bind(name, current, span);
        let mut registered = Vec::new();
        for (name, span, expression) in &task.projections {
            let Marked { value, mark } = self.eval.marked(|eval| eval.bare(expression));
            self.mark |= mark;
            self.bind(*name, value.clone(), *span);
            registered.push((*name, Slot { span: *span, ..self.slot(value) }));
        }
        registered
    }
}

/// `_task`.
fn current_task(result: Value, polymorphic_result: Value, loop_result: Value) -> Value {
    let mut map = Map::over(Sym::opaque_as(&shapes::MAP));
    map.set("result", result);
    map.set("polymorphic_result", polymorphic_result);
    map.set("loop_result", loop_result);
    map.finish()
}

//! Remembers what a definition or a template file evaluated to, with its read set.
//!
//! A result is reused, by any task, any lane and any later run, when each of those reads gives the same answer.

use std::rc::Rc;

use playproof_graph::{Name, Span, lazy::Lazy};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Context, Eval, Read, ReadSet,
    definitions::is_same_text,
    read_set::{Checked, Dependency},
};
use crate::{
    domain::{Cause, Cond, Doubt, Evaluated, Fault, Mark, Marked, Origin, Value, Who},
    report::Rule,
    template::{Calls, Environment, Interpreter},
};

/// Results kept for one definition: enough for the usual number of lanes.
const MOST_RESULTS: usize = 12;
/// Definitions that are computed from one another, at once.
const MOST_NESTING: usize = 100;

/// A read set with more entries than this is checked in two parts.
pub(super) const MANY_READS: usize = 100;

#[derive(Default)]
pub struct Memo {
    results: FxHashMap<Span, Vec<Remembered>>,
    pub(super) calls: Calls,
}

/// The Jinja that is evaluated.
pub(super) struct Text {
    pub place: Span,
    /// A template file has none: its contents are in the read set.
    pub lazy: Option<Lazy>,
    pub mark: Mark,
}

struct Remembered {
    text: Text,
    evaluated: Rc<Evaluated>,
    reads: Rc<ReadSet>,
}

impl<'a> Context<'a> {
    /// Evaluates `text` with `work`, unless an earlier result still holds. It is a fault if `name` leads back to it.
    pub(super) fn memoised(
        &mut self,
        text: Text,
        name: Option<Name>,
        work: &dyn Fn(&mut Eval<'_, 'a>) -> Value,
    ) -> Rc<Evaluated> {
        let key = (text.place, self.viewpoint);
        let is_circular = self.in_progress.contains(&key);
        if is_circular || self.in_progress.len() > MOST_NESTING || !self.budget.burn() {
            self.never_reuse();
            return self.evaluate(&text, Origin::unique(), &|eval| stop(eval, key.0, name.filter(|_| is_circular)));
        }
        self.in_progress.push(key);
        let outer = std::mem::take(self.state.reads());
        let recalled = self.recall(&text);
        let evaluated = match &recalled {
            Some(evaluated) if self.state.untracked().world.setup.invocation.share_hosts => evaluated.clone(),
            // With reuse off, an earlier result only says which unknown values are the same ones.
            _ => self.evaluate(&text, recalled.as_ref().map_or_else(Origin::unique, |earlier| earlier.origin), work),
        };
        let reads = Rc::new(std::mem::replace(self.state.reads(), outer));
        self.in_progress.pop();
        if recalled.is_none() && !reads.is_unrepeatable && self.split.is_none() && !self.budget.is_spent() {
            let results = self.memo.results.entry(text.place).or_default();
            if results.len() == MOST_RESULTS {
                results.remove(0);
            }
            results.push(Remembered { text, evaluated: evaluated.clone(), reads: reads.clone() });
        }
        self.state.note(Dependency::Nested(reads));
        evaluated
    }

    fn evaluate(&mut self, text: &Text, origin: Origin, work: &dyn Fn(&mut Eval<'_, 'a>) -> Value) -> Rc<Evaluated> {
        let settings = self.settings();
        let mut eval = Interpreter::new(self, settings, Cond::TRUE, text.mark);
        let Marked { value, mark } = Origin::making(Some(origin), || eval.marked(work));
        Rc::new(Evaluated { origin, value, mark, log: eval.finish() })
    }

    /// An earlier result that still holds. Its reads are then made again, and so are noted as they are now.
    fn recall(&mut self, text: &Text) -> Option<Rc<Evaluated>> {
        for index in (0..self.memo.results.get(&text.place)?.len()).rev() {
            let Remembered { text: earlier, evaluated, reads } = self.memo.results[&text.place].get(index)?;
            let is_missed = self.watch.is_some_and(|watch| watch.misses(None, &evaluated.log));
            if is_missed || earlier.mark != text.mark || !is_same(earlier.lazy.as_ref(), text.lazy.as_ref()) {
                continue;
            }
            let (evaluated, reads) = (evaluated.clone(), reads.clone());
            let lane = self.state.untracked().lane;
            let is_large = reads.dependencies.len() > MANY_READS
                && reads.crosses_hosts
                && (lane.is_in_fleet() || lane.who() != Who::Me);
            if is_large && self.large_set_holds(&reads) || !is_large && self.still_holds(&reads) {
                return Some(evaluated);
            }
            *self.state.reads() = ReadSet::default();
        }
        None
    }

    /// Many lanes render the same list of all hosts. Only the first need go through it.
    fn large_set_holds(&mut self, reads: &Rc<ReadSet>) -> bool {
        let checked = &self.state.untracked().cache.checked;
        let known = checked.borrow().get(&Rc::as_ptr(reads)).cloned();
        let parts = known.unwrap_or_else(|| {
            let (mut of_others, mut own, mut seen) = (ReadSet::default(), ReadSet::default(), FxHashSet::default());
            for dependency in &reads.dependencies {
                let part = match dependency {
                    Dependency::Variable { host: Some(Who::Host(_)), .. } => &mut of_others,
                    Dependency::Variable { resolved, .. } if !seen.insert(Rc::as_ptr(resolved)) => continue,
                    Dependency::State(read) => match **read {
                        Read::Host { .. } | Read::Fact { host: Who::Host(_), .. } => &mut of_others,

                        _ => &mut own,
                    },
                    _ => &mut own,
                };
                part.dependencies.push(dependency.clone());
            }
            let holds = self.still_holds(&of_others);
            let of_others = Rc::new(std::mem::take(self.state.reads()));
            let parts = Rc::new(Checked { _whole: reads.clone(), of_others: holds.then_some(of_others), own });
            checked.borrow_mut().insert(Rc::as_ptr(reads), parts.clone());
            parts
        });
        let Some(of_others) = parts.of_others.clone() else { return false };
        self.state.note(Dependency::Nested(of_others));
        self.still_holds(&parts.own)
    }

    fn still_holds(&mut self, reads: &ReadSet) -> bool {
        reads.dependencies.iter().all(|dependency| match dependency {
            Dependency::Variable { host: Some(Who::Me), .. } if self.state.untracked().who() != Who::Me => false,
            Dependency::Variable { host, name, at, resolved } => {
                let answer = self.answer(*host, *name, *at);
                Rc::ptr_eq(&answer, &resolved.answer) || answer == resolved.answer
            }
            Dependency::Written(name, earlier) => {
                let present = self.written_winner(*name);
                earlier.as_ref().map(|it| it.mark) == present.as_ref().map(|it| it.mark)
                    && is_same(earlier.as_ref().map(|it| &it.value), present.as_ref().map(|it| &it.value))
            }
            // The definitions behind `Written` are read again there, from the viewpoint at hand.
            Dependency::State(read) => match &**read {
                Read::Stack { .. } => true,
                Read::Fact { host: Who::Me, .. } if self.state.untracked().who() != Who::Me => false,
                Read::Fact { host, name, answer } => self.fact(*host, *name) == *answer,
                _ => {
                    self.state.note(dependency.clone());
                    read.holds(&self.state.untracked())
                }
            },
            Dependency::Viewpoint(viewpoint) => Environment::viewpoint(self) == *viewpoint,
            Dependency::OpenNames(open) => self.leaves_names_open() == *open,
            Dependency::Nested(inner) => self.still_holds(inner),
        })
    }
}

fn is_same(old: Option<&Lazy>, new: Option<&Lazy>) -> bool {
    old.zip(new).map_or(old.is_none() && new.is_none(), |(old, new)| is_same_text(old, new))
}

/// Stands for a definition that is not evaluated: that of `circular`, or one that is too deep.
fn stop(eval: &mut Eval, place: Span, circular: Option<Name>) -> Value {
    match circular {
        Some(name) => {
            let message = format!("`{name}` is defined in terms of itself");
            let help = format!("give one of the two another name, or compute `{name}` once with `set_fact`");
            eval.raise(Cond::TRUE, Fault::other(Rule::RecursiveVariable, place, message).about(name).help(help));
        }
        None => {
            let fault = Fault::new(Cause::Blank, place);
            eval.raise(Cond::TRUE, Fault { hard: true, doubt: Some(Doubt::TooDeep), ..fault });
        }
    }
    Value::opaque()
}

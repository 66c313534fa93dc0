//! `loop` and `with_*`.

use playproof_graph::{
    Data, Name,
    jinja::ast::{Expr, ExprKind, Stmt},
    lazy::{Lazy, LazyKind},
    playbook::Loop,
};

use super::{Attempt, Effect, Execution, results::TaskResult};
use crate::{
    ansible::tables::Shape,
    eval::{Arguments, Wanted},
    logic::{Cond, Phrase, Sym, Traits, shapes},
    report::Rule,
    value::{Fault, Item, Map, Raised, Value},
};

/// The outcomes of this many items that may or may not run are told apart in the loop's own result.
const MOST_CONDITIONAL: usize = 3;

/// What an item costs beside its templates: it has arguments, variables and a result of its own.
const PARTS_PER_ITEM: usize = 64;

impl Execution<'_, '_> {
    pub(super) fn looped(&mut self, looping: &Loop) -> Attempt {
        let (path, mark) = (self.eval.path, self.eval.log.raised.len());
        let items = self.source(looping);
        let secret = self.eval.log.secret;
        let source_reads = (self.eval.log.reads.len(), self.eval.log.nested.len());
        self.eval.connect();
        let unusable = self.eval.failed_since(mark);
        self.forgive_source(mark);
        let mut whole =
            Attempt { ran: Cond::FALSE, broken: self.eval.failed_since(mark), result: TaskResult::default() };
        self.carry_on(whole.broken);
        let loop_var = self.control_name(looping.loop_var.as_ref()).unwrap_or_else(|| "item".into());
        let index_var = self.control_name(looping.index_var.as_ref());
        // `ansible_loop_var` holds the name.
        let is_masked = matches!(self.effects.last(), Some(Effect::Mask(_)));

        let extended = !self.eval.switch(looping.extended.as_ref()).unwrap_or(Cond::FALSE).is_false();
        let lists_all = self.eval.switch(looping.extended_allitems.as_ref()).unwrap_or(Cond::TRUE);
        let exact = items.iter().all(Item::is_certain);
        let (mut any_secret, mut conditional, mut others) = (secret, 0, [None, None]);
        let (mut results, mut stopped, mut all_skipped) = (Vec::new(), unusable, Cond::TRUE);
        for (index, item) in items.iter().enumerate() {
            let when = item.when & !stopped;
            self.eval.focus(path & when);
            if self.eval.path.is_false() || !self.eval.burn() || !self.eval.spend(PARTS_PER_ITEM) {
                continue;
            }
            self.eval
                .world
                .phrase(if item.many { item.when } else { Cond::TRUE }, Phrase::HasItems(looping.source.span));
            (self.index, self.repeats) = (index, item.many);
            let position = if exact {
                Data::Int(index as i64).into()
            } else {
                Value::from(Sym::unique(None, &shapes::INT, Traits::OPAQUE))
            };
            let mut bound = vec![(loop_var, item.value.clone()), ("ansible_loop_var".into(), Value::text(&loop_var))];
            bound.extend(
                index_var
                    .into_iter()
                    .flat_map(|name| [(name, position.clone()), ("ansible_index_var".into(), Value::text(&name))]),
            );
            bound.extend(extended.then(|| ("ansible_loop".into(), extended_loop(&items, index, exact, lists_all))));
            self.eval.log.secret = secret || is_masked;
            for (name, value) in &bound {
                self.eval.bind(*name, value.clone(), looping.source.span);
            }
            let mut attempt = self.attempt();
            let label_failed = self.controls(looping);
            whole.ran |= attempt.ran;
            whole.broken |= attempt.broken | label_failed;
            // Where a failure stops the run, each item's is assumed away by itself.
            if self.handled().is_false() && !attempt.result.failed.is_false() {
                self.effects.push(Effect::Fail { when: path & when & attempt.result.failed });
                attempt.result.value = attempt.result.value.given(!attempt.result.failed);
                attempt.result.failed = Cond::FALSE;
            }
            // Which of many conditional items changed or failed makes a vast diagram, and is never asked.
            conditional += usize::from(!path.implies(attempt.ran) && !attempt.ran.is_false());
            let sums = [
                (&mut whole.result.changed, attempt.result.changed),
                (&mut whole.result.failed, attempt.result.failed),
            ];
            for ((sum, own), other) in sums.into_iter().zip(&mut others) {
                let is_exact = conditional <= MOST_CONDITIONAL || own.is_false() || attempt.ran.implies(own);
                *sum |= if is_exact {
                    when & own
                } else {
                    attempt.ran & *other.get_or_insert_with(|| self.fresh(&shapes::BOOL).truth())
                };
            }
            all_skipped &= !when | attempt.result.skipped;
            if self.task.register.is_some() {
                self.eval.log.secret |= secret;
                any_secret |= self.eval.log.secret;
                let value = with_entries(&attempt.result.value, &bound);
                self.show(&value);
                results.push(Item { when, value, many: item.many });
            }
            if !looping.break_when.is_empty() {
                stopped |= self.eval.path & self.eval.conditionals(&looping.break_when);
            }
        }
        self.eval.log.secret = any_secret;
        self.eval.focus(path);

        if whole.ran.is_false() {
            // A false `when` would have forgiven an undefined source.
            self.eval.log.reads[..source_reads.0].iter_mut().for_each(|read| read.shielded = true);
            self.eval.log.nested[..source_reads.1].iter_mut().for_each(|read| read.shielded = true);
        }
        if self.task.register.is_some() {
            whole.result.value =
                Value::pick(unusable, self.skipped().value, self.loop_result(results, &whole.result, all_skipped));
        }
        whole
    }

    fn source(&mut self, looping: &Loop) -> Vec<Item> {
        let Some(lookup) = looping.lookup else {
            let source = self.eval.lazy(&looping.source);
            for (when, arm) in source.arms().iter() {
                self.check_list(*when, arm, looping);
            }
            if self.eval.world.dialect.strict() && is_bare_range(&looping.source) {
                let message = "from Ansible 2.19, a template cannot give a range".into();
                let fault = Fault::other(Rule::InvalidLoop, looping.source.span, message);
                self.eval.raise(Cond::TRUE, fault.help("add `| list`".to_owned()));
            }
            return self.eval.items(&source);
        };
        // Ansible strips the text of a `with_*` before it templates it.
        let stripped = match &looping.source.kind {
            LazyKind::Template(snippet) if snippet.text.trim_start().len() < snippet.text.len() => {
                let start = snippet.text.len() - snippet.text.trim_start().len();
                Some(Lazy::text(snippet.text.trim(), snippet.offsets.skip(start)))
            }
            _ => None,
        };
        let source = stripped.as_ref().unwrap_or(&looping.source);
        // `first_found` passes over the names that do not template.
        let terms = if lookup == "first_found" {
            self.eval.shield(|eval| eval.wanting(Wanted::FileName, |eval| eval.written(source, true)))
        } else {
            self.eval.lazy(source)
        };

        let items = self.eval.each_arm(&terms, |eval, terms| {
            let listed = terms.items().filter(|items| terms.is_list() && items.iter().all(Item::is_certain));
            let terms = match listed {
                Some(items) => items.iter().map(|item| item.value.clone()).collect(),
                None if lookup == "items" && terms.is_list() => {
                    return Value::list(eval.flatten(vec![Item::one(terms.clone())], 2, false));
                }
                None if lookup == "items" && terms.is_map() && !eval.world.dialect.strict() => {
                    return Value::list(eval.items(terms));
                }
                None if lookup == "list" && terms.is_list() => return terms.clone(),
                None => vec![terms.clone()],
            };
            eval.at(looping.source.span);
            eval.lookup(lookup, Arguments::of(terms))
        });
        let items = self.eval.consume(items);
        self.eval.items(&items)
    }

    fn check_list(&mut self, when: Cond, source: &Value, looping: &Loop) {
        let type_name = match self.eval.settle(source) {
            Value::Known(Data::List(_) | Data::Tuple(_)) => return,
            Value::Known(data) => data.type_name(),
            Value::Map(_) => "dict",
            Value::Sym(sym) if matches!(sym.shape, Shape::Str) && self.eval.world.dialect.strict() => "str",
            _ => return,
        };
        let help = match type_name {
            "dict" => "add `| dict2items`",
            "NoneType" => "give it the value `[]`, or add `| default([], true)`",
            _ => "make it a list; with a lookup, use `query`",
        };
        let fault = Fault::other(
            Rule::InvalidLoop,
            looping.source.span,
            format!("`loop` needs a list, and this is of type {type_name}"),
        );
        self.eval.raise(when, fault.help(help.to_string()));
    }

    /// An undefined source fails the task only if `when`, evaluated without an item, does not skip it.
    fn forgive_source(&mut self, mark: usize) {
        let undefined =
            Cond::any(self.eval.log.raised[mark..].iter().filter(|raised| !raised.fault.hard).map(Raised::cond));
        if undefined.is_false() {
            return;
        }
        let (scope, task, reads) = (self.eval.scope, self.task, self.eval.log.reads.len());
        let entries = scope.inherited(&task.keywords).flat_map(|keywords| &keywords.when);
        let (holds, raised) = self.eval.under(undefined, |eval| eval.forgiving(|eval| eval.conditionals(entries)));
        if !raised.is_empty() {
            self.eval.log.reads.truncate(reads);
        }
        let stands = holds | Cond::any(raised.iter().map(Raised::cond));
        for raised in self.eval.log.raised[mark..].iter_mut().filter(|raised| !raised.fault.hard) {
            raised.path &= stands;
        }
    }

    fn control_name(&mut self, setting: Option<&Lazy>) -> Option<Name> {
        let name = self.eval.lazy(setting?);
        let name = self.eval.settle(&name);
        self.mask(name.as_str());
        name.as_str().map(Name::from)
    }

    /// The condition under which `pause` or `label` fails.
    fn controls(&mut self, looping: &Loop) -> Cond {
        let mark = self.eval.log.raised.len();
        self.check(looping.pause.as_ref());
        if self.eval.world.dialect.label_can_fail() {
            self.check(looping.label.as_ref());
        }
        self.eval.failed_since(mark)
    }

    fn loop_result(&mut self, results: Vec<Item>, whole: &TaskResult, all_skipped: Cond) -> Value {
        let empty = !Cond::any(results.iter().map(|item| item.when));
        let mut map = Map { origin: Some(self.task.span), ..Map::default() };
        map.set("results", Value::list(results));
        map.set("changed", whole.changed);
        map.set_when(
            "skipped",
            all_skipped | self.eval.world.dialect.loops_report_skipped().into(),
            all_skipped.into(),
        );
        let strict = Cond::from(self.eval.world.dialect.strict());
        map.set_when("failed", whole.failed | (strict & Sym::opaque().truth()), whole.failed.into());
        map.set_when("msg", !empty, Sym::fresh(None, &shapes::STR).into());
        map.set_when("skipped_reason", empty, Value::text("No items in the list"));
        map.set_when("skip_reason", empty & strict, Value::text("No items in the list"));
        map.finish()
    }
}

fn is_bare_range(source: &Lazy) -> bool {
    let LazyKind::Template(snippet) = &source.kind else { return false };
    let [Stmt::Output(Expr { kind: ExprKind::Call(callee, _), .. })] = &snippet.template().body[..] else {
        return false;
    };
    matches!(callee.kind, ExprKind::Name(name) if name == "range")
}

fn with_entries(result: &Value, entries: &[(Name, Value)]) -> Value {
    let arms = result
        .arms()
        .iter()
        .cloned()
        .map(|(when, arm)| {
            let Some(mut map) = arm.to_map() else { return (when, arm) };
            entries.iter().for_each(|(name, value)| map.set(name.as_str(), value.clone()));
            (when, map.finish())
        })
        .collect();
    Value::choice(arms)
}

/// `ansible_loop`.
fn extended_loop(items: &[Item], index: usize, exact: bool, lists_all: Cond) -> Value {
    let mut map = Map::default();
    let (at, length) = (index as i64, items.len() as i64);
    for (name, number) in [
        ("index", at + 1),
        ("index0", at),
        ("revindex", length - at),
        ("revindex0", length - at - 1),
        ("length", length),
    ] {
        map.set(
            name,
            if exact { Data::Int(number).into() } else { Value::from(Sym::unique(None, &shapes::INT, Traits::OPAQUE)) },
        );
    }
    for (edge, name, neighbour) in [("first", "previtem", index.checked_sub(1)), ("last", "nextitem", Some(index + 1))]
    {
        let neighbour = neighbour.and_then(|index| items.get(index));
        let exists = if exact { neighbour.is_some().into() } else { Sym::opaque().truth() };
        map.set(edge, !exists);
        map.set_when(name, exists, neighbour.filter(|_| exact).map_or_else(Value::opaque, |item| item.value.clone()));
    }
    map.set_when(
        "allitems",
        lists_all,
        if items.len() <= 256 { Value::list(items.iter().cloned()) } else { Value::opaque() },
    );
    map.finish()
}

//! `loop` and `with_*`.

use playproof_graph::{
    Data, Name,
    jinja::ast::{Expr, ExprKind, Stmt},
    lazy::{Lazy, LazyKind},
    playbook::{Action, Loop},
    plugins::PluginKind,
};

use super::{
    Attempt, Effect, Execution,
    long_loops::{Results, with_entries},
    results::TaskResult,
};
use crate::{
    ansible::{Level, tables::Shape},
    domain::{
        BlindSpot, Cond, Fault, Item, Log, Map, Mark, Marked, Names, Op, Phrase, Raised, Sym, Traits, Value, shapes,
    },
    report::Rule,
    state::Slot,
    template::{Arguments, Wanted},
    vars::Eval,
};

/// The outcomes of this many items that may or may not run are told apart in the loop's own result.
const MOST_CONDITIONAL: usize = 3;

/// What an item costs beside its templates, for its arguments and variables, and for a result that is kept.
const PARTS_PER_ITEM: usize = 16;
const PARTS_PER_RESULT: usize = 48;

impl Execution<'_, '_> {
    pub(super) fn looped(&mut self, looping: &Loop) -> Attempt {
        let path = self.eval.path();
        let (source, mut source_log) = self.tentatively(|execution| execution.source(looping));
        let Marked { value: items, mark } = source;
        self.eval.env.connect();
        let unusable = source_log.failed();
        self.forgive_source(&mut source_log.raised);
        let mut whole = Attempt { ran: Cond::FALSE, broken: source_log.failed(), result: TaskResult::default() };
        self.eval.raise_again(std::mem::take(&mut source_log.raised));
        self.carry_on(whole.broken);
        // Ansible templates `loop_control` only once it has an item, and a source that `when` forgives gives none.
        let (has_items, is_forgiven) = (Cond::any(items.iter().map(|item| item.when)), unusable & !whole.broken);
        self.focus(self.eval.path() & has_items & !is_forgiven);
        let [loop_var, index_var, extended, lists_all] =
            [&looping.loop_var, &looping.index_var, &looping.extended, &looping.extended_allitems]
                .map(|setting| setting.as_ref().filter(|_| !items.is_empty()));
        let loop_var = self.control_name("loop_var", loop_var).unwrap_or(Marked::public("item".into()));
        let index_var = self.control_name("index_var", index_var);
        let extended = self.eval.switch(extended).unwrap_or(Cond::FALSE);
        let lists_all = self.eval.switch(lists_all).unwrap_or(Cond::TRUE);
        // `ansible_loop_var` and `ansible_index_var` hold the names.
        let item_mark = self.mark | mark | loop_var.mark | index_var.map_or(Mark::PUBLIC, |name| name.mark);
        let (loop_var, index_var) = (loop_var.value, index_var.map(|name| name.value));

        let exact = items.iter().all(Item::is_certain);
        let (mut result_mark, mut conditional, mut others) = (item_mark, 0, [None, None]);
        let (mut results, mut stopped, mut all_skipped) = (Results::of_loop(items.len()), unusable, Cond::TRUE);
        // What a task sets or includes is the host's own, so there the lane has to split anyway.
        let sets = self.action.includes_tasks() || matches!(self.action, Action::SetFact | Action::IncludeVars);
        let outer = self.eval.start_loop(if sets { 0 } else { items.len() });
        for (index, item) in items.iter().enumerate() {
            let when = item.when & !stopped;
            self.focus(path & when);
            if self.eval.path().is_false() || !self.eval.burn() || !self.eval.spend(PARTS_PER_ITEM) {
                continue;
            }
            let (has_item, phrase) = Phrase::of_item(&items, index, looping.source.span);
            self.eval.phrase(has_item, phrase);
            (self.index, self.repeats, self.shared_origin) = (index, item.many, results.origin(index));
            let position = Value::position(index, exact);
            let mut bound = vec![(loop_var, item.value.clone()), ("ansible_loop_var".into(), Value::text(&loop_var))];
            bound.extend(
                index_var
                    .into_iter()
                    .flat_map(|name| [(name, position.clone()), ("ansible_index_var".into(), Value::text(&name))]),
            );
            self.mark = item_mark;
            for (name, value) in &bound {
                self.bind(*name, value.clone(), looping.source.span);
            }
            if !extended.is_false() {
                let value = extended_loop(&items, index, exact, lists_all);
                bound.push(("ansible_loop".into(), value.clone()));
                self.eval.env.bind("ansible_loop".into(), Slot::new(extended, value, item_mark, looping.source.span));
            }
            let mut attempt = self.attempt();
            result_mark |= self.mark;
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
            if self.task.register.is_some() {
                all_skipped &= !when | attempt.result.skipped;
                whole.result.unreachable |= when & attempt.result.unreachable;
                self.show(&with_entries(&attempt.result.value, &bound));
                if results.add(index, Item { when, value: attempt.result.value, many: item.many }, bound) {
                    self.eval.spend(PARTS_PER_RESULT);
                }
            }
            if !looping.break_when.is_empty() {
                stopped |= self.eval.path() & self.eval.conditionals(&looping.break_when);
            }
        }
        self.eval.end_loop(outer);
        // Every item notifies its handlers if any item has changed.
        for effect in &mut self.effects {
            if let Effect::Notify { changed, .. } = effect {
                *changed = whole.result.changed & !whole.result.failed;
            }
        }
        // Any of the other items may change something, so the one that a host leaves out makes no difference.
        if !whole.ran.traits().has(Traits::OWN_NAME) {
            for effect in &mut self.effects {
                if let Effect::Notify { ran, changed, .. } = effect
                    && (*ran & *changed).traits().has(Traits::OWN_NAME)
                {
                    [*ran, *changed] =
                        [*ran, *changed].map(|when| when.for_some(&|atom| atom.traits().has(Traits::OWN_NAME)));
                }
            }
        }
        (self.mark, self.shared_origin) = (result_mark, None);
        self.focus(path);

        // A false `when` would have forgiven an undefined source.
        self.eval.adopt(source_log, whole.ran.is_false());
        if self.task.register.is_some() {
            whole.result.value = Value::pick(
                unusable,
                self.skipped().value,
                self.loop_result(results.finish(), &whole.result, all_skipped),
            );
        }
        whole
    }

    fn source(&mut self, looping: &Loop) -> Marked<Vec<Item>> {
        let Some(lookup) = looping.lookup else {
            let Marked { value: source, mark } =
                self.eval.marked(|eval| eval.wanting(Wanted::Items, |eval| eval.lazy(&looping.source)));
            for (when, arm) in source.arms().iter() {
                self.check_list(*when, arm, looping);
            }
            self.eval.template_items_again(&source);
            return self.eval.marked(|eval| eval.items(&source)).and(mark).map(|items| self.finished(looping, items));
        };
        let lookup = self.eval.plugin_named(PluginKind::Lookup, &lookup);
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
        let Marked { value: terms, mark } = self.eval.marked(|eval| match lookup.as_str() {
            "first_found" => eval.shield(|eval| eval.wanting(Wanted::FileName, |eval| eval.written(source, true))),
            _ => eval.wanting(Wanted::Items, |eval| eval.lazy(source)),
        });
        let look_up = |eval: &mut Eval| {
            eval.each_arm(&terms, |eval, terms| {
                let terms = &eval.unpacked(terms);
                let listed = terms.items().filter(|items| terms.is_list() && items.iter().all(Item::is_certain));
                let terms = match listed {
                    Some(items) => items.iter().map(|item| item.value.clone()).collect(),
                    None if lookup == "items" && terms.is_list() => {
                        return Value::list(eval.flatten(vec![Item::one(terms.clone())], 2, false));
                    }
                    None if lookup == "items" && terms.is_map() && !eval.settings.dialect.with_items_keeps_a_dict() => {
                        return Value::list(eval.items(terms));
                    }
                    None if lookup == "list" && terms.is_list() => return terms.clone(),
                    None => vec![terms.clone()],
                };
                eval.at(looping.source.span, mark);
                eval.lookup(lookup, Arguments::of(terms))
            })
        };
        let items = self.eval.marked(|eval| {
            let items = look_up(eval);
            let items = eval.consume(items);
            eval.items(&items)
        });
        items.and(mark).map(|items| self.finished(looping, items))
    }

    /// The items as the task sees them. From 2.19, `omit` takes an item or a key out.
    fn finished(&self, looping: &Loop, mut items: Vec<Item>) -> Vec<Item> {
        for item in &mut items {
            if self.eval.settings.dialect.keeps_types() {
                item.when &= !item.value.omitted();
                item.value = super::setters::without_omitted(&item.value, self.eval.settings.dialect);
            } else {
                item.value = self.eval.with_written_braces(&looping.source, item.value.clone());
            }
        }
        items.retain(|item| !item.when.is_false());
        items
    }

    fn check_list(&mut self, when: Cond, source: &Value, looping: &Loop) {
        if matches!(source, Value::Varying(column) if column.values.iter().all(|list| list.as_slice().is_some())) {
            return;
        }
        let type_name = match self.eval.settle(source) {
            Value::Known(Data::List(_) | Data::Tuple(_)) => return,
            Value::Known(data) => data.type_name(),
            Value::Map(_) => "dict",
            Value::Truth(_) => "bool",
            Value::Sym(sym) if matches!(sym.shape, Shape::Map { .. }) && !sym.traits.has(Traits::OPAQUE) => "dict",
            Value::Sym(sym) if matches!(sym.shape, Shape::Int) => "int",
            Value::Sym(sym) if sym.op == Op::BoundMethod && !self.eval.settings.dialect.keeps_types() => "method",
            Value::Sym(sym) if matches!(sym.shape, Shape::Str) => {
                let stays_text = self.eval.settings.dialect.keeps_types() || sym.is_plain_text();
                if stays_text || self.is_plain_output(&looping.source) { "str" } else { return }
            }
            _ => return,
        };
        let help = match type_name {
            "dict" => "add `| dict2items`",
            "NoneType" => "give it the value `[]`, or add `| default([], true)`",
            _ => "make it a list: of a command take `stdout_lines`, and with a lookup use `query`",
        };
        let fault = Fault::other(
            Rule::InvalidLoop,
            looping.source.span,
            format!("`loop` needs a list, and this is of type {type_name}"),
        );
        self.eval.raise(when, fault.help(help));
    }

    /// Whether this is `{{ result.stdout }}`, of a command that prints no list.
    fn is_plain_output(&mut self, source: &Lazy) -> bool {
        let LazyKind::Template(snippet) = &source.kind else { return false };
        let [Stmt::Output(Expr { kind: ExprKind::Attr(result, key), .. })] = &snippet.template().body[..] else {
            return false;
        };
        let (ExprKind::Name(name), "stdout") = (&result.kind, key.as_str()) else { return false };
        self.eval.env.registered_command(*name).is_some_and(|command| crate::ansible::prints_plain_lines(&command))
    }

    /// An undefined source fails the task only if `when`, evaluated without an item, does not skip it.
    fn forgive_source(&mut self, faults: &mut [Raised]) {
        let undefined = Cond::any(faults.iter().filter(|raised| !raised.fault.hard).map(Raised::cond));
        if undefined.is_false() {
            return;
        }
        let entries = self.enclosing.inherited(&self.task.keywords).flat_map(|keywords| &keywords.when);
        // Not under `undefined`, or the read would seem to be reached only where it fails.
        let (holds, log) = self.eval.tentatively(|eval| eval.conditionals(entries));
        let doubted = Cond::any(log.raised.iter().filter(|raised| !raised.fault.is_real()).map(Raised::cond));
        let perhaps = if doubted.is_false() { doubted } else { doubted & Sym::opaque().truth() };
        let stands = holds | log.failed() | perhaps;
        faults.iter_mut().filter(|raised| !raised.fault.hard).for_each(|raised| raised.path &= stands);
        // A `when` that needs the item says nothing about its own reads here.
        let reads = if log.raised.is_empty() { log.reads } else { Vec::new() };
        self.eval.adopt(Log { raised: Vec::new(), reads, ..log }, true);
    }

    /// The name that `loop_var` or `index_var` gives. One that is not known could hide any variable.
    fn control_name(&mut self, keyword: &str, setting: Option<&Lazy>) -> Option<Marked<Name>> {
        let setting = setting?;
        let (Marked { value: spelled, mark }, failed) =
            self.failing(|execution| execution.eval.marked(|eval| eval.lazy(setting)));
        if self.eval.path().implies(failed) {
            return None;
        }
        let Some(name) = self.text(Some(&spelled)).if_known() else {
            let spot = BlindSpot::of_keyword(keyword, setting.span).voiding_task();
            let passes_on = self.action.includes_tasks();
            self.eval.give_up(if passes_on {
                spot.replacing(Level::LoopVar, Names::spelled_by(&spelled))
            } else {
                spot
            });
            // The usual name is not bound either.
            return Some(Marked::public(Name::default()));
        };
        let name = Marked { value: name?, mark };
        self.made_name(name);
        Some(name)
    }

    /// The condition under which `pause` or `label` fails.
    fn controls(&mut self, looping: &Loop) -> Cond {
        let label = if self.eval.settings.dialect.label_can_fail() { looping.label.as_ref() } else { None };
        self.failing(|execution| {
            [looping.pause.as_ref(), label].into_iter().for_each(|setting| execution.check(setting))
        })
        .1
    }

    fn loop_result(&mut self, results: Vec<Item>, whole: &TaskResult, all_skipped: Cond) -> Value {
        let empty = !Cond::any(results.iter().map(|item| item.when));
        let mut map = Map { origin: Some(self.task.span), ..Map::default() };
        map.set("results", Value::list(results));
        map.set("changed", whole.changed);
        map.set_when(
            "skipped",
            all_skipped | self.eval.settings.dialect.loops_report_skipped().into(),
            all_skipped.into(),
        );
        let gives_reason = Cond::from(self.eval.settings.dialect.empty_loops_give_a_reason());
        let is_uniform = Cond::from(self.eval.settings.dialect.has_uniform_results());
        map.set_when("failed", whole.failed | is_uniform | (gives_reason & Sym::opaque().truth()), whole.failed.into());
        map.set_when("unreachable", whole.unreachable & is_uniform, Cond::TRUE.into());
        map.set_when("msg", !empty, Sym::fresh(None, &shapes::STR).into());
        map.set_when("skipped_reason", empty, Value::text("No items in the list"));
        map.set_when("skip_reason", empty & gives_reason, Value::text("No items in the list"));
        map.finish()
    }
}

/// `ansible_loop`.
fn extended_loop(items: &[Item], index: usize, exact: bool, lists_all: Cond) -> Value {
    let mut map = Map::of_position(index, items.len(), exact);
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

//! Filters that deal in undefined values or in other filters. Those on known values are in [`python`].

use playproof_graph::{
    Data, Name,
    jinja::ast::{Applied, Expr},
    plugins::PluginKind,
};

use super::{
    Arguments, Environment, Interpreter, LONG_LOOP, Site, arguments::Pure, compare::lists_own_name, mismatch::Written,
    operands::Operand,
};
use crate::{
    ansible::{
        python,
        python::{FunctionKind, Returns, Stop, Types},
    },
    domain::{BlindSpot, Cause, Cond, Doubt, Fault, Found, Item, Risk, Sym, Traits, Unchecked, Value, View, shapes},
    report::Rule,
};

impl<E: Environment> Interpreter<'_, E> {
    pub(super) fn applied_filter(
        &mut self,
        input: Value,
        of_input: Option<&Expr>,
        applied: &Applied,
        site: Site,
    ) -> Value {
        let arguments = match applied.name.as_str() {
            // These evaluate their arguments, but may never use them.
            "default" | "d" | "ternary" => self.shield(|eval| eval.arguments(Some(input), &applied.args)),
            _ => self.arguments(Some(input), &applied.args),
        };
        let arguments = self.calling(site, arguments);
        if applied.name == "regex_replace" {
            self.check_regex_replace(applied);
        }
        let name = self.plugin_in_force(PluginKind::Filter, applied.name, applied.is_builtin);
        self.checked_filter(name, arguments, Written { input: of_input, args: of_input.map(|_| &applied.args) })
    }

    fn checked_filter(&mut self, name: Name, arguments: Arguments, written: Written) -> Value {
        let check = |eval: &mut Self| eval.check_call(FunctionKind::Filter, name, &arguments, written);
        self.checked(&arguments, check, |eval| eval.filter(name, arguments.clone()))
    }

    pub(super) fn filter(&mut self, name: Name, mut arguments: Arguments) -> Value {
        let input = arguments.positional[0].clone();
        match name.as_str() {
            "default" | "d" => {
                let fallback = arguments.get(1, "default_value").cloned().unwrap_or_else(|| Value::text(""));
                let defers = self.settings.dialect.passes_undefined_on();
                let if_false = arguments.get(2, "boolean").map_or(Cond::FALSE, |flag| {
                    let flag = self.under(Cond::from(defers) | !input.undefined(), |eval| eval.consume(flag.clone()));
                    if defers {
                        let operand = Operand { value: &flag, expr: None };
                        self.check_type(
                            self.site.span,
                            "from Ansible 2.19, the `boolean` of `default`",
                            Types::BOOL,
                            operand,
                        );
                    }
                    self.truth(&flag)
                });
                if if_false.is_false() && input.undefined().is_false() {
                    return input;
                }
                self.each_arm(&input, |eval, arm| match arm {
                    Value::Undefined(fault) if fault.is_exception() => arm.clone(),
                    // From 2.19 the result of an `if` without `else` is false, but not undefined.
                    Value::Undefined(fault) if defers && matches!(fault.cause, Cause::Blank) => {
                        Value::pick(if_false, fallback.clone(), arm.clone())
                    }
                    Value::Undefined(_) => fallback.clone(),
                    _ if if_false.is_false() => arm.clone(),
                    _ => Value::pick(if_false & !eval.truth(arm), fallback.clone(), arm.clone()),
                })
            }
            "mandatory" => self.hardening(|eval| eval.consume(input)),
            "ternary" => self.passing_undefined(Arguments::of([input]), |eval, input| {
                let input = &input.positional[0];
                let side = |position, name| arguments.get(position, name).cloned();
                let picked = Value::pick(
                    eval.truth(input),
                    side(1, "true_val").unwrap_or(Value::NONE),
                    side(2, "false_val").unwrap_or(Value::NONE),
                );
                side(3, "none_val")
                    .map_or(picked.clone(), |none| Value::pick(eval.equals(input, &Value::NONE), none, picked))
                    .given(eval.path)
            }),
            // These return whatever is not text as it is.
            "from_yaml" | "from_yaml_all"
                if !self.settings.dialect.passes_undefined_on() && !input.undefined().is_false() =>
            {
                self.each_arm(&input, |eval, arm| {
                    if let Value::Undefined(_) = arm {
                        arm.clone()
                    } else {
                        eval.filter(name, Arguments::of([arm.clone()]))
                    }
                })
            }
            "attr" if let Some(attribute) = arguments.get(1, "name") => {
                let attribute =
                    self.passing_undefined(Arguments::of([attribute.clone()]), |_, it| it.positional[0].clone());
                self.each_arm(&input, |eval, input| {
                    eval.each_arm(&attribute, |eval, attribute| eval.attr(input, attribute))
                })
            }
            // Before 2.19 it indexes an undefined container as a subscript does.
            "extract" if !self.settings.dialect.passes_undefined_on() && arguments.traits().has(Traits::UNDEFINED) => {
                self.defined_filter(name, arguments)
            }
            "type_debug" if !input.is_concrete() => Sym::opaque_as(&shapes::STR).into(),
            "json_query" | "community.general.json_query"
                if !self.settings.dialect.passes_undefined_on() && arguments.traits().has(Traits::UNDEFINED) =>
            {
                arguments.positional[0] = self.hardening(|eval| eval.consume_all(input));
                self.passing_undefined(arguments, |eval, arguments| eval.defined_filter(name, arguments))
            }
            // Before 2.9 a test could be written as a filter.
            _ if python::filter(&name).is_none() && python::test(&name).is_some() && !is_higher_order(&name) => {
                self.test(name, arguments)
            }
            _ => self.passing_to(Pure::Filter(name), arguments, |eval, arguments| eval.defined_filter(name, arguments)),
        }
    }

    /// Unlike a dot, `attr` never looks for a key. A template's own name may hold a namespace or an import.
    fn attr(&mut self, input: &Value, attribute: &Value) -> Value {
        let types = self.types(Operand { value: input, expr: None });
        let is_local_map = input.is_map() && self.local_names().next().is_some();
        match (input, attribute) {
            (Value::Undefined(_), _) => input.clone(),
            (_, Value::Undefined(_)) => attribute.clone(),
            (_, Value::Known(Data::Str(name))) if !is_local_map && !python::may_have_method(types, name) => {
                let message = format!("`attr` does not read the keys of {}", types.describe());
                let fault = Fault::other(Rule::UndefinedKey, self.site.span, message);
                Fault { hard: false, read: self.site.read, ..fault.help("write `table[key]`") }.into()
            }
            _ => {
                let found =
                    Found { when: Sym::opaque().truth(), value: Value::opaque(), doubt: Some(Doubt::OpaqueValue) };
                self.or_undefined(found, |eval| eval.lacks(input, None))
            }
        }
    }

    fn defined_filter(&mut self, name: Name, arguments: Arguments) -> Value {
        if let ("difference", [Value::Known(Data::List(hosts)), others]) = (name.as_str(), &arguments.positional[..])
            && hosts.len() >= LONG_LOOP
            && lists_own_name(others)
            && self.env.leaves_names_open()
        {
            let outer = self.start_loop(hosts.len());
            let rest = self.partial_filter(&name, &arguments);
            self.end_loop(outer);
            return rest.unwrap_or_else(Value::opaque);
        }
        if (arguments.are_concrete() || arguments.is_table()) && !is_higher_order(&name) && !is_random(&name) {
            return self.plugin_call(Pure::Filter(name), python::filter(&name).map(|filter| filter.returns), arguments);
        }
        self.each_arm(&arguments.positional[0], |eval, input| {
            let mut arguments = arguments.clone();
            arguments.positional[0] = input.clone();
            let special = match name.as_str() {
                "map" => Some(eval.map(&arguments)),
                "select" | "reject" | "selectattr" | "rejectattr" => Some(eval.select(&name, &arguments)),
                "extract" => Some(eval.extract(&arguments)),
                _ if is_random(&name) => Some(eval.random(name, &arguments)),
                _ if arguments.are_concrete() => None,
                _ => eval.partial_filter(&name, &arguments),
            };
            special.unwrap_or_else(|| {
                eval.plugin_call(Pure::Filter(name), python::filter(&name).map(|filter| filter.returns), arguments)
            })
        })
    }

    /// `returns` is `None` for a plugin that playproof does not model, such as a project's own.
    pub(super) fn plugin_call(&mut self, function: Pure, returns: Option<Returns>, arguments: Arguments) -> Value {
        let Some(returns) = returns else {
            if let Pure::Filter(name) | Pure::Test(name) = function {
                self.check_plugin(name, matches!(function, Pure::Test(_)), self.site.span, self.site.mark);
            }
            // Whether it trips over an undefined value inside its argument is its own affair.
            arguments.values().for_each(|value| drop(self.perhaps_consume(value.clone())));
            self.risk(if matches!(function, Pure::Lookup(_)) { Risk::RunTime } else { Risk::Unknown });
            return super::apply::symbol(function, Returns::Any, arguments, Traits::OPAQUE);
        };
        self.apply(function, returns, arguments)
    }

    /// The result of a filter, test or lookup whose name only the run knows.
    pub(super) fn unknown_plugin(&mut self) -> Value {
        self.risk(Risk::Unknown);
        self.give_up(BlindSpot::new(Unchecked::UnknownExpression, self.site.span).voiding_task().rendering_again());
        Value::opaque()
    }

    /// Makes the failures in `work` into errors that nothing swallows.
    pub(super) fn hardening(&mut self, work: impl FnOnce(&mut Self) -> Value) -> Value {
        let before = self.log.raised.len();
        let value = work(self);
        for raised in &mut self.log.raised[before..] {
            std::rc::Rc::make_mut(&mut raised.fault).hard = true;
        }
        value
    }

    fn map(&mut self, arguments: &Arguments) -> Value {
        let attribute = arguments.named("attribute").filter(|_| arguments.positional.len() == 1);
        let filter =
            arguments.positional.get(1).and_then(Value::as_str).map(|name| self.plugin_named(PluginKind::Filter, name));
        let named = arguments.positional.get(1).map(|value| Operand { value, expr: None });
        let items = self.each_item(&arguments.positional[0], |eval, item| {
            item.with(match (attribute, filter) {
                (Some(attribute), _) => {
                    let value = eval.dotted(&item.value, attribute);
                    let dialect = eval.settings.dialect;
                    let counts =
                        |data: &Data| data.truthy() || (*data != Data::None && dialect.maps_to_false_default());
                    match arguments.named("default").filter(|default| default.as_known().is_none_or(counts)) {
                        Some(default) => eval.filter("default".into(), Arguments::of([value, default.clone()])),
                        None => value,
                    }
                }
                (None, Some(filter)) => {
                    eval.checked_filter(filter, passed_on(&item.value, arguments, 2), Written::default())
                }
                (None, None)
                    if let Some(name) = named
                        && !eval.check_type(eval.site.span, "`map`", Types::STR, name).is_false() =>
                {
                    Value::opaque()
                }
                (None, None) => eval.unknown_plugin(),
            })
        });
        Value::list(items)
    }

    fn select(&mut self, name: &str, arguments: &Arguments) -> Value {
        let attribute = arguments.positional.get(1).filter(|_| name.ends_with("attr"));
        let position = if attribute.is_some() { 2 } else { 1 };
        let items = self.each_item(&arguments.positional[0], |eval, item| {
            let subject = attribute.map_or_else(|| item.value.clone(), |attribute| eval.dotted(&item.value, attribute));
            let verdict = match arguments.positional.get(position).map(Value::as_str) {
                None => subject,
                Some(Some(test)) => eval.checked_test(
                    eval.plugin_named(PluginKind::Test, test),
                    passed_on(&subject, arguments, position + 1),
                    Written::default(),
                ),
                Some(None) => eval.unknown_plugin(),
            };
            let verdict = eval.consume(verdict);
            let passes = eval.truth(&verdict);
            let kept = if name.starts_with("select") { passes } else { !passes };
            Item { when: item.when & kept, value: item.value.clone().given(kept), many: item.many }
        });
        Value::list(items)
    }

    fn extract(&mut self, arguments: &Arguments) -> Value {
        let Some(container) = arguments.get(1, "container") else { return Value::opaque() };
        // The first key is the filter's input, and the others are among its arguments.
        let of_arguments = std::mem::replace(&mut self.site.mark, self.inputs);
        let mut value = self.subscript(container, &arguments.positional[0]);
        self.site.mark = of_arguments;
        if let (Value::View(View::Vars), Some(name)) = (container, arguments.positional[0].as_str())
            && value.is_map()
            && self.is_raw_in_vars(name.into())
        {
            self.template.untemplated.push(value.clone());
        }
        if self.settings.dialect.extract_raises() && container.as_known().is_some() {
            value = self.hardening(|eval| eval.consume(value));
        }
        let keys = match arguments.get(2, "morekeys") {
            Some(keys) if keys.is_list() => self.items(keys).into_iter().map(|item| item.value).collect(),
            key => Vec::from_iter(key.filter(|key| **key != Value::NONE).cloned()),
        };
        keys.iter().fold(value, |value, key| self.subscript(&value, key))
    }

    fn random(&mut self, name: Name, arguments: &Arguments) -> Value {
        let input = &self.settle(&arguments.positional[0]);
        let types = self.types(Operand { value: input, expr: None });
        self.env.never_reuse();
        let owner = Some(self.env.who());
        let items = input.items().filter(|_| input.is_list()).unwrap_or_default();
        match name.as_str() {
            "shuffle" if !types.meets(Types::ITERABLE | Types::OTHER) => input.clone(),
            "shuffle" => Value::list(self.items(input).into_iter().map(|item| Item { many: true, ..item })),
            _ if input.as_known().is_some_and(|data| !data.truthy())
                && arguments.positional.len() == 1
                && arguments.named("start").is_none() =>
            {
                self.stopped(
                    Stop::Raises("there is nothing to choose from"),
                    Pure::Filter(name),
                    Returns::Any,
                    arguments.clone(),
                )
            }
            _ if types.is_within(Types::WHOLE) => Sym::fresh(owner, &shapes::INT).into(),
            _ if (1..=16).contains(&items.len()) && items.iter().all(Item::is_certain) => {
                let position = Sym::fresh(owner, &shapes::INT);
                let last = items.len() - 1;
                let is_at = |index: usize| {
                    (position.below(index as i64 + 1) | (index == last).into())
                        & (!position.below(index as i64) | (index == 0).into())
                };
                Value::choice(
                    items.iter().enumerate().map(|(index, item)| (is_at(index), item.value.clone())).collect(),
                )
            }
            _ => {
                if input.is_list() {
                    let first = self.subscript(input, &Data::Int(0).into());
                    self.hardening(|eval| eval.consume(first));
                }
                self.risk(Risk::Unknown);
                Sym::fresh(owner, &shapes::ANY).into()
            }
        }
    }

    /// Follows an attribute path such as `stat.exists` or `results.0`.
    pub(super) fn dotted(&mut self, value: &Value, attribute: &Value) -> Value {
        if *attribute == Value::NONE {
            return value.clone();
        }
        let Some(path) = attribute.as_str() else { return self.subscript(value, attribute) };
        path.split('.').fold(value.clone(), |value, part| {
            self.subscript(&value, &part.parse().map_or_else(|_| Data::from(part), Data::Int).into())
        })
    }

    pub(super) fn each_item(&mut self, list: &Value, mut work: impl FnMut(&mut Self, &Item) -> Item) -> Vec<Item> {
        let (site, mut results) = (self.site, Vec::new());
        // Jinja does not iterate what is false, such as `none`.
        let items = if list.as_known().is_none_or(Data::truthy) { self.items(list) } else { Vec::new() };
        let outer = self.start_loop(items.len());
        for item in items {
            if self.path.meets(item.when) && self.burn() {
                self.site = site;
                results.push(self.under(item.when, |eval| work(eval, &item)));
            }
        }
        self.end_loop(outer);
        results
    }
}

fn is_higher_order(name: &str) -> bool {
    matches!(name, "map" | "select" | "reject" | "selectattr" | "rejectattr" | "extract")
}

fn is_random(name: &str) -> bool {
    matches!(name, "random" | "shuffle")
}

/// The arguments that `map` or `select` hands to the filter or test that it names.
fn passed_on(input: &Value, arguments: &Arguments, skip: usize) -> Arguments {
    let positional = std::iter::once(input).chain(arguments.positional.iter().skip(skip)).cloned().collect();
    Arguments { positional, named: arguments.named.clone() }
}

//! Lookup plugins, as called by `lookup`, `query` and `with_*`. None is ever executed.

use playproof_graph::{Data, Name, lazy::is_template, plugins::PluginKind};

use super::{
    Arguments, Environment, Interpreter, Sought, Target, arguments::Pure, mismatch::Written, operands::Operand,
};
use crate::{
    ansible::{
        python,
        python::{FunctionKind, Returns, Types},
    },
    domain::{BlindSpot, Cause, Cond, Given, Item, Mark, Marked, Op, Raised, Risk, Sym, Traits, Value, View, shapes},
};

impl<E: Environment> Interpreter<'_, E> {
    pub(super) fn lookup_call(&mut self, wants_list: bool, mut arguments: Arguments) -> Value {
        if arguments.positional[0].as_str().is_none() {
            let name = self.passing_undefined(Arguments::of([arguments.positional[0].clone()]), |eval, name| {
                let name = eval.consume_all(name.positional[0].clone());
                let broken = if name.traits().has(Traits::OPAQUE) {
                    Cond::FALSE
                } else {
                    eval.check_type(eval.site.span, "a lookup's name", Types::STR, Operand { value: &name, expr: None })
                };
                eval.unless(broken, |_| name)
            });
            if name.undefined().is_true() {
                return name;
            }
            self.risk(Risk::Unknown);
        }
        let name = self
            .given(Some(&arguments.positional.remove(0)))
            .and_then(|name| name.as_str().map(|name| self.plugin_named(PluginKind::Lookup, name)));
        let Given::Known(name) = name else { return self.unknown_plugin() };
        let wants_list = wants_list || arguments.named("wantlist").is_some_and(|flag| self.truth(flag).is_true());
        let lenient = arguments.named("errors").is_some_and(|errors| errors.as_str() != Some("strict"));
        arguments.named.retain(|(name, _)| !matches!(name.as_str(), "wantlist" | "errors" | "allow_unsafe"));
        // The default of `env` is not touched unless it is needed, and before 2.19 neither is that of `vars`.
        let ignores_default = name == "env" || (name == "vars" && !self.settings.dialect.trips_on_unused_defaults());
        let dormant = Vec::from_iter(arguments.named.extract_if(.., |(key, _)| ignores_default && *key == "default"));
        self.passing_undefined(arguments, |eval, mut arguments| {
            // Before 2.19 the terms are templated once more, with all that is inside them.
            for term in &mut arguments.positional {
                *term = eval.unpacked(term);
                *term = match name.as_str() {
                    _ if !eval.settings.dialect.passes_undefined_on() => eval.consume_all(term.clone()),
                    "first_found" | "list" => continue,
                    "nested" | "together" if term.is_map() => Value::list(eval.items(term)),
                    "indexed_items" | "items" | "nested" | "together" => eval.consume_items(term.clone()),
                    "dict" if term.is_map() => continue,
                    "subelements" if term.is_list() => continue,
                    _ if term.traits().has(Traits::UNDEFINED) => {
                        eval.perhaps_consume(term.clone());
                        return Value::opaque();
                    }
                    _ => continue,
                };
            }
            arguments.named.extend(dormant);
            let call = |eval: &mut Self| {
                let broken = eval.check_call(FunctionKind::Lookup, name, &arguments, Written::default());
                eval.unless(broken, |eval| match name.as_str() {
                    "first_found" => eval.first_found_call(arguments),
                    _ => eval.lookup(name, arguments),
                })
            };
            let shaped =
                |eval: &mut Self, results| if wants_list { results } else { eval.each_arm(&results, Self::unlisted) };
            if !lenient {
                let results = call(eval);
                return shaped(eval, results);
            }
            let risks = eval.log.risks.len();
            let (results, mut raised) = eval.intercepting(call);
            // An undefined variable is not one of the errors that can be ignored.
            let is_undefined =
                |raised: &mut Raised| !matches!(raised.fault.cause, Cause::Other { .. } | Cause::Platform);
            let undefined = Vec::from_iter(raised.extract_if(.., is_undefined));
            eval.raise_again(undefined);
            let (results, is_risky) = (shaped(eval, results), eval.log.risks.drain(risks..).count() > 0);
            let failed = Cond::any(raised.iter().filter(|raised| raised.fault.doubt.is_none()).map(Raised::cond));
            let failed = if is_risky { failed | Sym::opaque().truth() } else { failed };
            Value::pick(failed, if wants_list { Data::list([]).into() } else { Value::NONE }, results).given(eval.path)
        })
    }

    /// The list that a lookup returns.
    pub fn lookup(&mut self, name: Name, arguments: Arguments) -> Value {
        let terms = &arguments.positional;
        let each = |eval: &mut Self, work: &mut dyn FnMut(&mut Self, &Value) -> Value| {
            Value::list_of(terms.iter().map(|term| eval.each_arm(term, &mut *work)).collect::<Vec<_>>())
        };
        match name.as_str() {
            "vars" => each(self, &mut |eval, term| {
                eval.vars_lookup(term, arguments.named("default").filter(|default| **default != Value::NONE))
            }),
            "varnames" => self.varnames(terms),
            "env" => each(self, &mut |eval, term| eval.env_lookup(term, arguments.named("default"))),
            "file" | "unvault" => each(self, &mut |eval, term| eval.file_lookup(term)),
            "template" => each(self, &mut |eval, term| eval.template_lookup(term, &arguments)),
            "first_found" => {
                let folder = self.env.folder_for_action();
                self.first_found(&arguments, folder)
            }
            "fileglob" => {
                let found = terms.iter().map(|term| Item::one(self.each_arm(term, Self::fileglob))).collect();
                Value::list(self.flatten(found, 1, false))
            }
            "inventory_hostnames" => self.inventory_hostnames(terms),
            "pipe" | "password" | "url" | "lines" => {
                terms.iter().for_each(|term| drop(self.consume_all(term.clone())));
                if name != "password" {
                    self.risk(Risk::RunTime);
                }
                self.env.never_reuse();
                let owner = Some(self.env.who());
                if name == "lines" {
                    Sym::fresh(owner, &shapes::STR_LIST).into()
                } else {
                    Value::list_of([Sym::fresh(owner, &shapes::STR).into()])
                }
            }
            _ => {
                let is_known = arguments.traits() == Traits::NONE
                    || (arguments.are_concrete() && !matches!(name.as_str(), "items" | "list"));
                let partial = if is_known {
                    None
                } else {
                    let terms = Vec::from_iter(terms.iter().map(|term| self.unpacked(term)));
                    self.partial_lookup(&name, &terms)
                };
                partial.unwrap_or_else(|| {
                    self.plugin_call(Pure::Lookup(name), python::lookup(&name).map(|_| Returns::List), arguments)
                })
            }
        }
    }

    fn partial_lookup(&mut self, name: &str, terms: &[Value]) -> Option<Value> {
        let items = || terms.iter().cloned().map(Item::one).collect::<Vec<_>>();
        Some(match (name, terms) {
            ("list", _) => Value::list(items()),
            ("items", _) => Value::list(self.flatten(items(), 1, false)),
            ("flattened", _) => Value::list(self.flatten(items(), i64::MAX, true)),
            ("dict", [map]) => self.each_arm(map, |eval, map| {
                eval.dict_items(map, "key".into(), "value".into()).unwrap_or_else(Value::opaque)
            }),
            ("nested" | "cartesian", _) if terms.iter().all(Value::is_list) => as_lists(self.product(terms)?),
            ("together", _) => {
                // The shorter lists are filled up with nulls.
                let lists = Vec::from_iter(terms.iter().map(|term| self.items(term)));
                let longest = lists.iter().map(Vec::len).max().filter(|_| lists.iter().flatten().all(Item::is_certain));
                let filled = |list: Vec<Item>| {
                    let missing = longest.map_or(0, |longest| longest - list.len());
                    Value::list(list.into_iter().chain(std::iter::repeat_n(Item::one(Data::None), missing)))
                };
                as_lists(self.zip(&Vec::from_iter(lists.into_iter().map(filled))))
            }
            ("indexed_items", _) => {
                let flat = self.flatten(items(), 1, false);
                let exact = flat.iter().all(Item::is_certain);
                let indexed = |(index, item): (_, &Item)| {
                    item.with(Value::list_of([Value::position(index, exact), item.value.clone()]))
                };
                Value::list(flat.iter().enumerate().map(indexed))
            }
            ("subelements", [list, key, flags @ ..]) => {
                let skip = flags.first().map_or(Cond::FALSE, |flags| self.flag(flags, "skip_missing"));
                self.subelements(list, key, skip)
            }
            ("sequence", _) => Sym::apply(Op::Call(name.into()), terms.to_vec(), &shapes::STR_LIST).into(),
            _ => return None,
        })
    }

    /// What `lookup` makes of a list: its only item, or its strings joined by commas.
    fn unlisted(&mut self, results: &Value) -> Value {
        let mut results = self.unpacked(results);
        // Several items may be joined, which takes their text.
        if let Some(items) = results.items().filter(|items| items.len() > 1 && matches!(results, Value::List(_))) {
            results = Value::list(Vec::from_iter(items.iter().map(|item| item.with(self.settle(&item.value)))));
        }
        let Some(items) = results.items().filter(|_| results.as_sym().is_none()) else {
            return Sym::apply(Op::Call("lookup".into()), vec![results.clone()], &shapes::ANY).into();
        };
        match &*items {
            [only] if !only.many => Value::pick(only.when, only.value.clone(), Data::list([]).into()).given(self.path),
            [_, _, ..] if items.iter().all(|item| item.is_certain() && item.value.as_str().is_some()) => {
                Value::text(&items.iter().filter_map(|item| item.value.as_str()).collect::<Vec<_>>().join(","))
            }
            _ if items.iter().all(|item| item.is_certain() && item.value.as_sym().is_none()) => results.clone(),
            _ => Value::opaque(),
        }
    }

    fn env_lookup(&mut self, term: &Value, default: Option<&Value>) -> Value {
        if term.as_str().is_none_or(|name| name.trim().is_empty()) {
            self.risk(Risk::Unknown);
        }
        if let Some((_, text)) = self.settings.molecule_env.iter().find(|(name, _)| term.as_str() == Some(name)) {
            return Value::text(text);
        }
        let text = Sym::intern(Op::Call("env".into()), vec![term.clone()], &shapes::STR, Traits::STATE);
        let Some(default) = default.filter(|default| default.as_str() != Some("")) else { return text.into() };
        // Whoever runs the playbook may always set the variable, so a default that is never used must do no harm.
        let is_set = Sym::intern(Op::Has, vec![text.clone().into()], &shapes::BOOL, Traits::OPAQUE).truth();
        let default = self.under(!is_set, |eval| eval.perhaps_consume(default.clone()));
        if default.is_text() { text.into() } else { Value::pick(is_set, text.into(), default) }
    }

    fn vars_lookup(&mut self, term: &Value, default: Option<&Value>) -> Value {
        if let Some(read) = self.site.read {
            if default.is_some() { self.shield(|eval| eval.count_read(read)) } else { self.count_read(read) }
        }
        let term = self.settle(term);
        let Some(name) = term.as_str().map(Name::from) else {
            if default.is_none()
                && let Some(names) = self.names_by_platform(&term)
            {
                let when = Cond::any(names.iter().map(|(asked, _)| *asked));
                self.raise(!when, self.fault(Cause::Platform));
                return self.under(when, |eval| {
                    eval.each_arm(&Value::choice(names), |eval, name| eval.vars_lookup(name, None))
                });
            }
            let value = self.subscript(&Value::View(View::Vars), &term);
            return if default.is_some() { Value::opaque() } else { self.consume(value) };
        };
        let found = self.find_variable(name);
        // From 2.19 the default is for a name that is missing, not for a definition that fails.
        if let Some(default) = default.filter(|_| self.settings.dialect.trips_on_unused_defaults()) {
            let value = self.under(found.when, |eval| eval.consume(found.value));
            return Value::pick(found.when, value, default.clone()).given(self.path);
        }
        let value = self.or_missing(found, name);
        match default {
            Some(default) => {
                let value = self.filter("default".into(), Arguments::of([value, default.clone()]));
                self.consume(value)
            }
            None => self.consume(value),
        }
    }

    fn varnames(&mut self, terms: &[Value]) -> Value {
        let Some(patterns) = Option::<Vec<_>>::from_iter(terms.iter().map(|term| python::regex(term.as_str()?))) else {
            return Sym::opaque_as(&shapes::STR_LIST).into();
        };
        let mut items = Vec::new();
        for pattern in patterns {
            for (name, when) in self.env.names(&|name| pattern.is_match(name.as_str()).unwrap_or(false)) {
                items.push(Item { when, ..Item::one(Data::from(self.take(name).as_str())) });
            }
        }
        Value::list(items)
    }

    fn file_lookup(&mut self, term: &Value) -> Value {
        let text = match self.first_existing(&[Item::one(term.clone())], Sought::In("files"), true).as_slice() {
            [(Cond::TRUE, Target::File(path))] => self.env.text(*path),
            _ => None,
        };
        self.inputs |= Mark::SECRET;
        match text.filter(|text| !playproof_graph::vault::is_vault(text)) {
            Some(text) => Value::text(text.trim_end()),
            None => {
                self.risk(Risk::RunTime);
                Sym::intern(Op::Call("file".into()), vec![term.clone()], &shapes::STR, Traits::STATE).into()
            }
        }
    }

    fn template_lookup(&mut self, term: &Value, arguments: &Arguments) -> Value {
        let given = arguments.named("template_vars").map_or(Some(Vec::new()), |vars| {
            let pairs = vars.pairs()?.into_iter();
            // Before 2.19 their text is templated again when it is read.
            let is_again = |value: &Value| {
                !self.settings.dialect.needs_trusted_expressions() && value.as_str().is_some_and(is_template)
            };
            pairs
                .map(|(key, value)| {
                    let value = if is_again(&value) { Value::opaque() } else { value };
                    Some((Name::from(key.value.as_str()?), Marked { value, mark: self.site.mark }))
                })
                .collect()
        });
        let Some(vars) = given else {
            self.give_up(BlindSpot::of_keyword("template_vars", self.site.span));
            return Value::opaque();
        };
        let converts = !self.settings.dialect.keeps_types()
            && arguments.named("convert_data").is_none_or(|flag| self.truth(flag).is_true());
        let text = self.render(term, false, &vars, arguments, false);
        self.each_arm(&text, |_, text| match text {
            Value::Known(data) if converts => super::output::retype(data, false).into(),
            other => other.clone(),
        })
    }

    fn inventory_hostnames(&mut self, terms: &[Value]) -> Value {
        let patterns: Vec<Value> = terms.iter().map(|term| self.settle(term)).collect();
        match Option::<Vec<_>>::from_iter(patterns.iter().map(Value::as_str)) {
            Some(patterns) => {
                let hosts = self.env.matching_hosts(patterns.join(",").into());
                self.take(hosts)
            }
            None => Sym::opaque_as(&shapes::STR_LIST).into(),
        }
    }
}

/// The rows of a lookup are lists, where those of a filter are tuples.
fn as_lists(rows: Value) -> Value {
    let as_list = |row: &Value| {
        if let Value::Known(Data::Tuple(items)) = row { Data::List(items.clone()).into() } else { row.clone() }
    };
    rows.items().map_or(rows.clone(), |rows| Value::list(rows.iter().map(|row| row.with(as_list(&row.value)))))
}

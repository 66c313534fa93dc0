//! Calls: of methods, macros and global functions.

use playproof_graph::{
    Data, Name,
    jinja::ast::{Args, Expr, ExprKind},
    lazy::is_template,
};

use super::{
    Arguments, Environment, Interpreter, arguments::Pure, expr::site, jinja_tests::has_affix, locals::alias_of,
    mismatch::Written, operands::Operand,
};
use crate::{
    ansible::{
        python,
        python::{Call, FunctionKind, Returns, Types, Use},
    },
    domain::{Cond, Fault, Item, Map, Op, Phrase, Place, Risk, Sym, Value, combine, shapes},
    report::Rule,
};

const MUTATORS: [&str; 12] = [
    "append",
    "extend",
    "insert",
    "update",
    "pop",
    "popitem",
    "remove",
    "setdefault",
    "sort",
    "reverse",
    "clear",
    "__setitem__",
];

impl<E: Environment> Interpreter<'_, E> {
    pub(super) fn call(&mut self, call: &Expr, callee: &Expr, args: &Args) -> Value {
        match &callee.kind {
            ExprKind::Attr(receiver, block)
                if matches!(receiver.kind, ExprKind::Name(name) if name == "self")
                    && self.template.blocks.iter().any(|other| other.name == *block) =>
            {
                let mut nodes = Vec::new();
                self.block(*block, 0, &mut nodes);
                self.concat(nodes)
            }
            ExprKind::Attr(receiver, method) => self.method_call(call, receiver, *method, args),
            ExprKind::Name(name) if *name == "super" && self.template.binds(*name) => {
                let mut nodes = Vec::new();
                if let Some([Data::Str(block), Data::Int(level)]) = self.name(*name).as_known().and_then(Data::as_slice)
                {
                    self.block(Name::from(block), *level as usize, &mut nodes);
                }
                self.concat(nodes)
            }
            ExprKind::Name(name)
                if *name == "loop"
                    && let Some(each) = self.template.loops.last().map(|pass| pass.each.clone())
                    && each.recursive =>
            {
                let source =
                    self.marked(|eval| args.positional.first().map_or(Value::NONE, |source| eval.used(source)));
                let mut nodes = Vec::new();
                self.recur(&each, source, &mut nodes);
                self.concat(nodes)
            }
            ExprKind::Name(name)
                if is_global(name) && !self.template.frames.iter().flatten().any(|local| local.name == *name) =>
            {
                let mut arguments = self.arguments(None, args);
                if matches!(name.as_str(), "lookup" | "query" | "q") {
                    let terms = arguments.value.positional.iter_mut().zip(&args.positional).skip(1);
                    for (value, term) in terms.filter(|(_, term)| has_embedded_template(term)) {
                        let rendered = self.marked(|eval| eval.embedded(term));
                        (*value, arguments.mark) = (rendered.value, arguments.mark | rendered.mark);
                    }
                }
                let arguments = self.calling(site(call), arguments);
                let written = Written { input: None, args: Some(args) };
                let check = |eval: &mut Self| eval.check_call(FunctionKind::Global, *name, &arguments, written);
                self.checked(&arguments, check, |eval| eval.global(*name, arguments.clone()))
            }
            _ => {
                let (value, site) = (self.expr(callee), site(call));
                let callee = self.passing_undefined(Arguments::of([value]), |eval, value| {
                    let operand = Operand::new(&value.positional[0], callee);
                    let broken = eval.check_type(site.span, "a call", Types::METHOD, operand);
                    eval.unless(broken, |_| value.positional[0].clone())
                });
                self.site = site;
                self.call_value(&callee, args)
            }
        }
    }

    /// A term of a lookup that is written as a literal, with the templates in its strings rendered.
    fn embedded(&mut self, term: &Expr) -> Value {
        let outer = std::mem::replace(&mut self.template.renders_literals, true);
        let is_deferred = self.settings.dialect.passes_undefined_on();
        let value = if is_deferred { self.catching(|eval| eval.expr(term)) } else { self.expr(term) };
        self.template.renders_literals = outer;
        value
    }

    fn call_value(&mut self, callee: &Value, args: &Args) -> Value {
        let arguments = self.shield(|eval| eval.arguments(None, args));
        let aliases: Vec<_> = args.positional.iter().map(alias_of).collect();
        self.each_arm(callee, |eval, callee| match callee {
            Value::Macro(closure) => eval.call_macro(closure, arguments.clone(), &aliases),
            Value::Undefined(_) => callee.clone(),
            _ => Value::opaque(),
        })
    }

    fn global(&mut self, name: Name, mut arguments: Arguments) -> Value {
        match name.as_str() {
            "lookup" | "query" | "q" if !arguments.positional.is_empty() => {
                self.lookup_call(name != "lookup", arguments)
            }
            "dict" | "namespace" if !arguments.are_concrete() || name == "namespace" => {
                // From 2.19 every argument of a call is looked at.
                let unused = if self.settings.dialect.passes_undefined_on() {
                    Vec::new()
                } else {
                    std::mem::take(&mut arguments.named)
                };
                self.passing_undefined(arguments, |eval, mut arguments| {
                    let start = arguments.positional.pop().unwrap_or(Data::dict([]).into());
                    let mut named = Map::default();
                    arguments
                        .named
                        .into_iter()
                        .chain(unused)
                        .for_each(|(name, value)| set_named(&mut named, name, value));
                    let start =
                        if eval.settings.dialect.passes_undefined_on() { eval.perhaps_consume(start) } else { start };
                    let start = match eval.settle(&start) {
                        known @ Value::Known(_) => {
                            eval.apply(Pure::Global("dict".into()), Returns::Dict, Arguments::of([known]))
                        }
                        pairs if pairs.is_list() => eval.pairs_to_map(&pairs),
                        other => other,
                    };
                    combine(&start, &named.finish(), false)
                })
            }
            "undef" => {
                if let (Some(hint), true) = (arguments.get(0, "hint"), self.settings.dialect.passes_undefined_on()) {
                    let hint = Operand { value: &self.consume(hint.clone()), expr: None };
                    self.check_type(self.site.span, "`undef`", Types::STR | Types::NULL, hint);
                }
                let fault =
                    Fault::other(Rule::UndefinedVariable, self.site.span, "this is left undefined, to be overridden");
                Fault { hard: false, read: self.site.read, ..fault }.into()
            }
            "now" => {
                self.env.never_reuse();
                self.passing_undefined(arguments, |eval, _| Sym::fresh(Some(eval.env.who()), &shapes::ANY).into())
            }
            _ => self.passing_undefined(arguments, |eval, arguments| {
                eval.plugin_call(Pure::Global(name), python::global(&name).map(|global| global.returns), arguments)
            }),
        }
    }

    fn method_call(&mut self, call: &Expr, receiver: &Expr, method: Name, args: &Args) -> Value {
        let object = self.expr(receiver);
        // A macro of an imported template.
        if let Value::Map(_) = object
            && let callee @ Value::Macro(_) = object.key(&method.as_str().into()).value
        {
            return self.call_value(&callee, args);
        }
        let defers = self.settings.dialect.passes_undefined_on();
        let dormant = !defers && (method == "get" || MUTATORS.contains(&method.as_str()));
        let arguments = if dormant {
            self.shield(|eval| eval.arguments(Some(object), args))
        } else {
            self.arguments(Some(object), args)
        };
        let mut arguments = self.calling(site(call), arguments);
        // Before 2.19 only the receiver is sure to be looked at.
        let unused = if defers { Arguments::default() } else { arguments.split_off_input() };
        self.passing_undefined(arguments, |eval, mut arguments| {
            arguments.positional.extend(unused.positional);
            arguments.named.extend(unused.named);
            let mut broken = eval.check_method(method, Operand::new(&arguments.positional[0], receiver));
            // An object of another type may have a method of the same name that takes other arguments.
            if !eval.types(Operand::new(&arguments.positional[0], receiver)).meets(Types::OTHER) {
                let written = Written { input: Some(receiver), args: Some(args) };
                broken |=
                    eval.under(!broken, |eval| eval.check_call(FunctionKind::Method, method, &arguments, written));
            } else {
                eval.risk(Risk::Unknown);
            }
            let others = arguments.split_off_input();
            eval.unless(broken, |eval| eval.method(receiver, &arguments.positional[0], method, &others))
        })
    }

    fn method(&mut self, receiver: &Expr, object: &Value, method: Name, arguments: &Arguments) -> Value {
        if MUTATORS.contains(&method.as_str()) {
            return self.mutate(receiver, object, method, arguments);
        }
        self.each_arm(object, |eval, object| {
            eval.partial_method(object, &method, arguments).unwrap_or_else(|| {
                let mut arguments = arguments.clone();
                arguments.positional.insert(0, object.clone());
                eval.plugin_call(Pure::Method(method), python::method(&method).map(|method| method.returns), arguments)
            })
        })
    }

    pub(super) fn partial_method(&mut self, object: &Value, method: &str, arguments: &Arguments) -> Option<Value> {
        match method {
            "get" => {
                let key = self.consume(arguments.positional.first()?.clone());
                let fallback = arguments.positional.get(1).cloned().unwrap_or(Value::NONE);

                Some(self.each_arm(&key, |eval, key| {
                    let found = eval.find(object, key);
                    if object.as_sym().is_some() && arguments.positional.len() == 1 {
                        eval.phrase(found.when, Phrase::Finds(eval.site.span));
                    }
                    Value::pick(found.when, found.value, fallback.clone()).given(eval.path)
                }))
            }
            "find"
                if object.as_sym().is_some()
                    && let [wanted @ Value::Known(_)] = &arguments.positional[..] =>
            {
                let before = Sym::apply(Op::Call("before".into()), vec![object.clone(), wanted.clone()], &shapes::STR);
                Some(Value::pick(self.contains(object, wanted), before.count().into(), Data::Int(-1).into()))
            }
            "startswith" | "endswith" if let [affix] = &arguments.positional[..] => {
                has_affix(object, if method == "startswith" { Place::Start } else { Place::End }, affix)
                    .map(Value::from)
            }
            "has_key" => Some(self.contains(object, arguments.positional.first()?).into()),
            _ if object.as_known().is_some() => None,
            "copy" => Some(object.clone()),
            "keys" => Some(Value::list(self.pairs(object)?.into_iter().map(|(key, _)| key))),
            "values" => {
                Some(Value::list(self.templated_pairs(object)?.into_iter().map(|(key, value)| key.with(value))))
            }
            "items" | "iteritems" => self.pair_list(object),
            _ => None,
        }
    }

    /// Writes the changed object back to the name that holds it.
    fn mutate(&mut self, receiver: &Expr, object: &Value, method: Name, arguments: &Arguments) -> Value {
        let (mut results, mut arguments) = (Vec::new(), arguments.clone());
        // A list can grow by a column. The other methods need each host's own values.
        let grows = matches!(method.as_str(), "append" | "extend");
        arguments.positional.iter_mut().take(usize::from(!grows)).for_each(|first| *first = self.settle(first));
        let changed = self.each_arm(object, |eval, object| {
            let object = if grows { object.clone() } else { eval.settle(object) };
            let (changed, result) =
                eval.mutated(&object, &method, &arguments).unwrap_or_else(|| (Value::opaque(), Value::opaque()));
            results.push((eval.path, result));
            changed
        });
        let (mut keys, mut root) = (Vec::new(), receiver);
        while let ExprKind::Attr(base, _) | ExprKind::Item(base, _) = &root.kind {
            keys.insert(
                0,
                match &root.kind {
                    ExprKind::Item(_, key) => self.forgiving(|eval| eval.used(key)).0,
                    ExprKind::Attr(_, name) => Value::text(name),
                    _ => Value::NONE,
                },
            );
            root = base;
        }
        match (&root.kind, alias_of(root)) {
            (ExprKind::Name(name), _) => self.modify(*name, &keys, &mut |_, _| changed.clone()),
            (_, Some(name)) if self.template.binds(name) => self.modify(name, &[], &mut |_, _| Value::opaque()),
            _ => {}
        }
        Value::choice(results)
    }

    /// The object after the call, and what the call returns.
    fn mutated(&mut self, object: &Value, method: &str, arguments: &Arguments) -> Option<(Value, Value)> {
        let repeats = self.template.loops.iter().any(|pass| pass.items[pass.index].many);
        let positional: Option<Vec<Data>> = arguments.positional.iter().map(Value::to_data).collect();
        let named: Option<Vec<_>> =
            arguments.named.iter().map(|(name, value)| Some((*name, value.to_data()?))).collect();
        if let (Some(data), Some(positional), Some(named), false) = (object.as_known(), positional, named, repeats) {
            let call = Call { positional: &positional, named: &named, ansible: self.settings.dialect.ansible };
            return Some(match python::mutate(data, method, call)? {
                Ok((changed, result)) => (changed.into(), result.into()),
                Err(stop) => {
                    let arguments = Arguments::of([object.clone()]);
                    (Value::opaque(), self.stopped(stop, Pure::Method(method.into()), Returns::Any, arguments))
                }
            });
        }
        let changed = match (method, arguments.positional.as_slice()) {
            ("append" | "extend", [added]) => {
                let added = if method == "append" {
                    vec![Item::one(added.clone())]
                } else {
                    let added = self.consume(added.clone());
                    let added =
                        if self.settings.dialect.passes_undefined_on() { self.consume_items(added) } else { added };
                    self.items(&added)
                };
                Value::list(
                    self.items(object)
                        .into_iter()
                        .chain(added.into_iter().map(|item| Item { many: item.many || repeats, ..item })),
                )
            }
            ("update", given) => {
                let mut named = Map::default();
                arguments.named.iter().for_each(|(name, value)| set_named(&mut named, *name, value.clone()));
                let given = Vec::from_iter(given.iter().map(|other| {
                    let other = self.consume(other.clone());
                    let other =
                        if self.settings.dialect.passes_undefined_on() { self.perhaps_consume(other) } else { other };
                    if other.is_list() { self.pairs_to_map(&other) } else { other }
                }));
                given
                    .iter()
                    .chain([&named.finish()])
                    .fold(object.clone(), |merged, other| combine(&merged, other, false))
            }
            ("__setitem__", [key, value]) => {
                let mut map = object.to_map()?;
                self.insert(&mut map, Cond::TRUE, key, value.clone());
                map.finish()
            }
            (_, given) => {
                // Without a default, `pop` needs its key, or its index, which is the last if none is given.
                if method == "pop" && given.len() < 2 {
                    let (key, call) = (given.first().cloned().unwrap_or(Data::Int(-1).into()), self.site.span);
                    // What it gives may be undefined without failing it.
                    let is_absence = |arm: &Value| matches!(arm, Value::Undefined(fault) if fault.span == call);
                    let popped = self.subscript(object, &key);
                    let absence = popped.map_arms(|arm| if is_absence(arm) { arm.clone() } else { Value::NONE });
                    self.hardening(|eval| eval.consume(absence));
                }
                // Each takes at most a key or an index, and then a value that it may never look at.
                for (index, value) in arguments.values().enumerate() {
                    self.consume_as(if index == 0 { Use::Itself } else { Use::Unused }, value.clone());
                }
                self.perhaps_consume(object.clone());
                self.risk(Risk::Unknown);
                return None;
            }
        };
        Some((changed, Value::NONE))
    }

    fn pairs_to_map(&mut self, pairs: &Value) -> Value {
        let mut map = Map::default();
        let pairs = self.consume_items(pairs.clone());
        for pair in self.items(&pairs) {
            let [key, value] =
                [0, 1].map(|index| Some(pair.value.key(&Data::Int(index))).filter(|found| !found.when.is_false()));
            let [key, value] = [key, value].map(|part| part.map_or_else(Value::opaque, |found| found.value));
            self.insert(&mut map, pair.when, &key, value);
        }
        map.finish()
    }
}

fn has_embedded_template(term: &Expr) -> bool {
    let (mut is_literal, mut has_braces) = (true, false);
    term.each(&mut |part| match &part.kind {
        ExprKind::Const(data) => has_braces |= data.as_str().is_some_and(is_template),
        ExprKind::List(_) | ExprKind::Tuple(_) | ExprKind::Dict(_) => {}
        _ => is_literal = false,
    });
    is_literal && has_braces
}

/// An argument whose name only the run knows has an empty one.
fn set_named(map: &mut Map, name: Name, value: Value) {
    if name.is_empty() { map.set_unknown(value) } else { map.set(name.as_str(), value) }
}

fn is_global(name: &str) -> bool {
    matches!(
        name,
        "lookup" | "query" | "q" | "dict" | "namespace" | "range" | "now" | "undef" | "lipsum" | "cycler" | "joiner"
    )
}

//! Reads: a name, and the attributes and subscripts after it.

use playproof_graph::{
    Data, Name, Span,
    jinja::ast::{Expr, ExprKind},
    lazy::{Lazy, LazyKind},
};

use super::{
    Arguments, Environment, Interpreter, Site,
    arguments::Pure,
    expr::site,
    operands::{Operand, is_dict_view, may_be_a_date},
};
use crate::{
    ansible::{
        python,
        python::{Returns, Types, Use},
    },
    domain::{Cause, Cond, Doubt, Fault, Found, Given, Mark, Marked, Names, Op, Sym, Traits, Value, View, Who, shapes},
    report::Rule,
};

/// A larger table is not split entry by entry for a key that only the run knows.
const MOST_ENTRIES: usize = 48;

impl<E: Environment> Interpreter<'_, E> {
    /// Evaluates a name, an attribute or a subscript. `whole` is the read that it is part of.
    pub(super) fn path_expr(&mut self, expr: &Expr, whole: Span) -> Value {
        if self.settings.dialect.templates_parts_lazily()
            && !matches!(expr.kind, ExprKind::Name(_))
            && let Some((name, part)) = self.written_part(expr)
        {
            self.count_read(whole);
            self.site = Site::read(expr.span, whole);
            return self.part(name, part).given(self.path);
        }
        let (base, key) = match &expr.kind {
            ExprKind::Name(name) => {
                self.count_read(whole);
                self.site = Site::read(expr.span, whole);
                return self.name(*name);
            }
            ExprKind::Attr(base, _) => (base, None),
            ExprKind::Item(base, key) => (base, Some(key)),
            _ => return self.expr(expr),
        };
        let container = self.path_expr(base, whole);
        let shielded = std::mem::replace(&mut self.shielded, false);
        let Marked { value: key_value, mark } = self.marked(|eval| key.map(|key| eval.expr(key)));
        self.shielded = shielded;
        self.site = if starts_with_name(expr) { Site::read(expr.span, whole) } else { site(expr) };
        self.site.mark = mark;
        self.pass_over_hosts(expr, base, &container);
        if container.is_map() && self.reads_raw_in_vars(base) {
            let fault = self.untemplated();
            // Text has an index, though.
            return if matches!(key_value, Some(Value::Known(Data::Int(_)))) { Value::opaque() } else { fault.into() };
        }
        match (&expr.kind, key_value) {
            (_, Some(Value::Known(Data::Int(_))))
                if self.settings.dialect.has_dict_views() && is_dict_view(base) && container.undefined().is_false() =>
            {
                let fault = Fault::other(Rule::UndefinedKey, expr.span, "a view of a dict has no index");
                Fault { hard: false, ..fault.help("add `| list`, as in `(table.keys() | list)[0]`") }.into()
            }
            // It may be a namespace, which is kept as a map and has no methods.
            (ExprKind::Attr(_, name), _)
                if matches!(base.kind, ExprKind::Name(local) if self.template.binds(local))
                    && python::has_method(&Data::dict([]), name)
                    && container.arms().iter().any(|(_, arm)| arm.has_entry(name)) =>
            {
                Value::opaque()
            }
            (ExprKind::Attr(_, name), _) => self.attribute(&container, *name),
            (_, key) => self.subscript(&container, &key.unwrap_or(Value::NONE)),
        }
    }

    fn reads_raw_in_vars(&mut self, read: &Expr) -> bool {
        let (ExprKind::Attr(base, _) | ExprKind::Item(base, _)) = &read.kind else { return false };
        if !matches!(base.kind, ExprKind::Name(name) if name == "vars" && !self.template.binds(name)) {
            return false;
        }
        let site = self.site;
        let name = self.forgiving(|eval| eval.key_name(read)).0;
        self.site = site;
        name.is_some_and(|name| self.is_raw_in_vars(name.value))
    }

    /// Before 2.19 `vars` holds definitions as they are written, so one that is a template has no keys.
    pub(super) fn is_raw_in_vars(&mut self, name: Name) -> bool {
        !self.settings.dialect.hostvars_must_template()
            && self.env.as_written(name).is_some_and(|lazy| matches!(lazy.value.kind, LazyKind::Template(_)))
    }

    fn untemplated(&self) -> Fault {
        let message = "before Ansible 2.19, `vars` gives this variable untemplated, as text without keys";
        let fault = Fault::other(Rule::UndefinedKey, self.site.span, message);
        Fault { hard: false, read: self.site.read, ..fault.help("use `lookup('vars', name)`") }
    }

    /// The key in `container.key` or `container[key]`, if it is known.
    pub fn key_name(&mut self, read: &Expr) -> Option<Marked<Name>> {
        match &read.kind {
            ExprKind::Attr(_, name) => Some(Marked::public(*name)),
            ExprKind::Item(_, key) => {
                let Marked { value, mark } = self.marked(|eval| eval.expr(key));
                Some(Marked { value: value.as_str()?.into(), mark })
            }
            _ => None,
        }
    }

    pub(super) fn attribute(&mut self, container: &Value, name: Name) -> Value {
        let key = Value::text(&name);
        if !python::may_have_method(Types::NUMBER | Types::STR | Types::LIST | Types::DICT, &name) {
            return self.subscript(container, &key);
        }
        // A dot finds a method before a key. Only a dict has these three, so anything else would fail as well.
        let is_of_dicts = matches!(name.as_str(), "items" | "keys" | "values");
        self.each_arm(container, |eval, container| {
            let types = match container {
                Value::View(_) => Types::DICT,
                Value::Sym(sym) if is_of_dicts && sym.op != Op::BoundMethod && !sym.traits.has(Traits::OPAQUE) => {
                    let types = eval.types(Operand { value: container, expr: None });
                    if types.meets(Types::DICT) { Types::DICT } else { types }
                }
                _ => eval.types(Operand { value: container, expr: None }),
            };
            match types {
                Types::NOTHING => eval.subscript(container, &key),
                _ if !python::always_has_method(types, &name) => eval.subscript(container, &key),
                _ if types.meets(Types::NUMBER) || name.starts_with('_') => Value::opaque(),
                _ => Sym::intern(Op::BoundMethod, vec![key.clone()], &shapes::ANY, Traits::NONE).into(),
            }
        })
    }

    /// `container[key]`. The site has the mark of the key.
    pub(super) fn subscript(&mut self, container: &Value, key: &Value) -> Value {
        let container =
            if self.settings.dialect.undefined_chains() { container.clone() } else { self.consume(container.clone()) };
        let result = self.each_arm(&container, |eval, container| {
            match container {
                Value::Undefined(_) => return container.clone(),
                Value::Sym(method) if method.op == Op::BoundMethod => return eval.key_of_method(method).into(),
                _ if eval.template.untemplated.contains(container) && key.as_str().is_some() => {
                    return eval.untemplated().into();
                }
                _ => {}
            }
            // Before 2.19 only a dict looks at an undefined key. Anything else just lacks it.
            let looks = key.undefined().is_false()
                || eval.settings.dialect.passes_undefined_on()
                || (!container.is_text() && eval.types(Operand { value: container, expr: None }).meets(Types::DICT));
            let key = if looks { eval.consume_as(Use::Itself, key.clone()) } else { key.clone() };
            eval.each_arm(&key, |eval, key| {
                if let Value::Undefined(_) = key {
                    return key.clone();
                }
                let found = eval.find(container, key);
                if let (Some(key), false) = (key.as_str(), matches!(container, Value::View(_))) {
                    eval.inputs |= Mark::of_key(key);
                }
                if found.when.is_false()
                    && key.as_str().zip(container.as_known()).is_some_and(|(key, data)| python::has_method(data, key))
                {
                    return Value::opaque();
                }
                if let (Some(data), Some("year" | "month" | "day" | "hour" | "minute" | "second")) =
                    (container.as_known(), key.as_str())
                    && may_be_a_date(data)
                {
                    return Value::opaque();
                }
                let platform = is_of_platform(key);
                let (asked, is_sure) = (key, found.doubt.is_none());
                let key = match key {
                    Value::Varying(column) if !found.when.is_true() => Some(eval.env.sample(column)),
                    other => other.as_known().cloned(),
                };
                let name = key.as_ref().and_then(Data::as_str).map(Name::from);
                eval.or_undefined(found, |eval| match (container, name) {
                    (Value::View(View::Host(who)), Some(name)) => Cause::Name { name, of: Some(*who) },
                    (Value::View(View::Vars), Some(name)) => Cause::Name { name, of: None },
                    (Value::View(View::Facts(who)), Some(name)) => Cause::Fact { name, of: *who },
                    (Value::Known(Data::Dict(_)) | Value::Map(_), _) if platform => Cause::Platform,
                    (Value::View(View::Vars), None) if platform && is_sure => Cause::Platform,
                    (Value::View(view), None) if let Some(of) = fact_owner(*view, asked) => {
                        Cause::Fact { name: Name::default(), of }
                    }
                    _ => eval.lacks(container, key),
                })
            })
        });
        if container.is_choice() || key.is_choice() {
            unsupported_platforms(result, key.traits().has(Traits::PLATFORM))
        } else {
            result
        }
    }

    fn key_of_method(&self, method: &Sym) -> Fault {
        let name = method.args[0].as_str().unwrap_or_default();
        let fault =
            Fault::other(Rule::TypeMismatch, self.site.span, format!("`.{name}` is a method, which has no keys"));
        let help = format!("write `['{name}']` for the key of that name, or `.{name}()` to call the method");
        Fault { hard: false, read: self.site.read, ..fault.about(name).help(help) }
    }

    /// Looks `key` up in `container`. Neither is a choice or undefined.
    pub(super) fn find(&mut self, container: &Value, key: &Value) -> Found {
        match (container, key) {
            (Value::View(View::Hosts), Value::Varying(column)) if column.is_name => {
                Found::certain(Value::View(View::Host(Who::Me)))
            }
            (Value::View(view), _) => {
                let key = self.settle(key);
                self.find_in_view(*view, &key)
            }
            (Value::Varying(_), _) | (Value::Known(_), Value::Varying(_)) if key.is_concrete() => {
                let arguments = Arguments::of([container.clone(), key.clone()]);
                let present = self.apply(Pure::HasItem, Returns::Bool, arguments.clone());
                Found {
                    when: self.truth(&present),
                    value: self.apply(Pure::Item, Returns::Any, arguments),
                    doubt: None,
                }
            }
            (Value::Sym(sym), Value::Varying(_) | Value::Sym(_)) => {
                Found { when: sym.has(key.clone()), value: sym.under(key.clone()), doubt: Some(Doubt::UnknownKey) }
            }
            _ => match (self.settle(container), self.settle(key)) {
                (container, Value::Known(key)) => container.key(&key),
                (container, key) => self.find_unknown_key(&container, &key),
            },
        }
    }

    /// A view as a map, for code that goes through all of it.
    pub(super) fn spread(&mut self, view: View) -> Value {
        match view {
            View::Hosts => {
                let hosts = self.env.all_hosts();
                self.take(hosts)
            }
            View::Facts(who) if self.env.has_facts(who).is_false() => Data::dict([]).into(),
            View::Facts(who) => Sym::named(Some(who), "ansible_facts".into(), &shapes::MAP, Traits::OPAQUE).into(),
            View::Host(_) | View::Vars => Sym::opaque_as(&shapes::MAP).into(),
        }
    }

    fn find_in_view(&mut self, view: View, key: &Value) -> Found {
        match (view, key.as_str()) {
            (_, None) if key.as_known().is_some() => Found::ABSENT,
            (View::Hosts, _) => match self.env.host(key) {
                Given::Known(who) => Found::certain(Value::View(View::Host(who))),
                Given::Absent => Found::ABSENT,
                Given::Unknown => unknown_entry(view, key),
            },
            // From 2.19 `omit` is Jinja's global, and no variable.
            (View::Host(_) | View::Vars, Some("omit")) if self.settings.dialect.keeps_types() => Found::ABSENT,
            (View::Host(who), Some(name)) => self.leniently(|eval| eval.find_of(Some(who), name.into())),
            (View::Vars, Some(name)) => self.leniently(|eval| eval.find_variable(name.into())),
            (View::Facts(who), Some(name)) => {
                let found = self.env.fact(who, name.into());
                self.take(found)
            }
            // A host without facts lacks a fact of any name.
            _ if fact_owner(view, key).is_some_and(|who| self.env.has_facts(who).is_false()) => Found::ABSENT,
            (View::Vars, None) if let Some(names) = self.names_by_platform(key) => {
                names.into_iter().fold(Found::ABSENT, |others, (asked, name)| {
                    let found = self.under(asked, |eval| eval.find_in_view(view, &name));
                    Found { when: asked & found.when, ..found }.or(others)
                })
            }
            (View::Host(_) | View::Vars, None) => {
                self.pass_over_definitions(view, &Names::spelled_by(key));
                unknown_entry(view, key)
            }
            _ => unknown_entry(view, key),
        }
    }

    /// The variables that a name such as `'sum_' ~ ansible_architecture` can spell, each with its condition. They are a
    /// table of the platforms that the project supports.
    pub(super) fn names_by_platform(&mut self, name: &Value) -> Option<Vec<(Cond, Value)>> {
        let spelled = Names::spelled_by(name);
        let is_narrow =
            matches!(spelled, Names::Like(start, end) if start != "ansible_" && start.len() + end.len() > 0);
        if !is_narrow || !is_of_platform(name) {
            return None;
        }
        let fitting = self.env.names(&|name| spelled.contains(name));
        if fitting.len() > MOST_ENTRIES {
            return None;
        }
        let mut names = Vec::from_iter(fitting.into_iter().map(|(fitting, _)| {
            let fitting = Value::text(&self.take(fitting));
            (self.equals(name, &fitting), fitting)
        }));
        names.retain(|(asked, _)| self.path.meets(*asked));
        (!names.is_empty()).then_some(names)
    }

    fn find_unknown_key(&mut self, container: &Value, key: &Value) -> Found {
        let Some(map) = container.to_map().filter(|map| map.rest.is_none() && map.entries.len() <= MOST_ENTRIES) else {
            let args = vec![container.clone(), key.clone()];
            let when = Sym::intern(Op::Has, args.clone(), &shapes::BOOL, Traits::OPAQUE).truth();
            return Found {
                when,
                value: Sym::intern(Op::Key, args, &shapes::ANY, Traits::OPAQUE).into(),
                doubt: Some(Doubt::UnknownKey),
            };
        };
        let arms: Vec<_> = map
            .entries
            .into_iter()
            .map(|(name, entry)| (entry.when & self.equals(key, &name.into()), entry.value))
            .collect();
        let when = Cond::any(arms.iter().map(|(when, _)| *when));
        let platform = is_of_platform(key) && !when.is_false();
        Found { when, value: Value::choice(arms), doubt: (!platform).then_some(Doubt::UnknownKey) }
    }

    /// The part of a variable's definition that a path of constant keys leads to.
    fn written_part(&mut self, expr: &Expr) -> Option<(Name, Marked<Lazy>)> {
        let (base, key) = match &expr.kind {
            ExprKind::Name(name) if !self.template.binds(*name) => {
                let is_apart = |lazy: &Marked<Lazy>| lazy.value.span.in_file() && !lazy.mark.has(Mark::SECRET);
                return self.env.as_written(*name).filter(is_apart).map(|lazy| (*name, lazy));
            }
            ExprKind::Attr(base, name) if !python::has_method(&Data::dict([]), name) => (base, Ok(name.as_str())),
            ExprKind::Item(base, key) => match &key.kind {
                ExprKind::Const(Data::Str(name)) => (base, Ok(&**name)),
                ExprKind::Const(Data::Int(index)) => (base, Err(usize::try_from(*index).ok()?)),
                _ => return None,
            },
            _ => return None,
        };
        let (name, outer) = self.written_part(base)?;
        let part = match (&outer.value.kind, key) {
            (LazyKind::Map(entries), Ok(key)) => &entries.iter().find(|(other, _)| other.as_written() == Some(key))?.1,
            (LazyKind::List(items), Err(index)) => items.get(index)?,
            _ => return None,
        };
        Some((name, Marked { value: part.clone(), mark: outer.mark | key.map_or(Mark::PUBLIC, Mark::of_key) }))
    }
}

fn is_of_platform(key: &Value) -> bool {
    key.traits().has(Traits::PLATFORM) && !key.traits().has(Traits::STATE | Traits::OPAQUE)
}

fn unknown_entry(view: View, key: &Value) -> Found {
    let args = vec![Value::View(view), key.clone()];
    let when = Sym::apply(Op::Has, args.clone(), &shapes::BOOL).truth();
    Found { when, value: Sym::apply(Op::Key, args, &shapes::ANY).into(), doubt: Some(Doubt::UnknownKey) }
}

/// The host whose fact is asked for by a key that only the run knows, as in `hostvars[h]['ansible_' + interface]`.
fn fact_owner(view: View, key: &Value) -> Option<Who> {
    match (view, Names::spelled_by(key)) {
        (View::Facts(who), _) => Some(who),
        (View::Host(who), Names::Like(start, _)) if start == "ansible_" => Some(who),
        _ => None,
    }
}

fn starts_with_name(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Attr(base, _) | ExprKind::Item(base, _) => starts_with_name(base),
        other => matches!(other, ExprKind::Name(_)),
    }
}

/// Where a table has an entry for some platforms and not for others, the project does not support the others.
fn unsupported_platforms(result: Value, by_key: bool) -> Value {
    let Value::Choice(choice) = &result else { return result };
    let lacks_entry = |when: Cond, arm: &Value| match arm {
        Value::Undefined(fault) if when.traits().has(Traits::PLATFORM) && fault.doubt.is_none() => {
            let is_table = |container: &Value| {
                container.as_known().is_some() || matches!(container, Value::Map(map) if map.origin.is_none())
            };
            matches!(&fault.cause, Cause::Key { container, .. } if is_table(&container.value))
                && (by_key || !when.traits().has(Traits::STATE))
        }
        _ => false,
    };
    if result.undefined().is_true() || !choice.arms.iter().any(|(when, arm)| lacks_entry(*when, arm)) {
        return result;
    }
    let mut unsupported = None;
    let arms = choice.arms.iter().map(|(when, arm)| match arm {
        Value::Undefined(fault) if lacks_entry(*when, arm) => (
            *when,
            unsupported
                .get_or_insert_with(|| Value::from(Fault { cause: Cause::Platform, ..Fault::clone(fault) }))
                .clone(),
        ),
        _ => (*when, arm.clone()),
    });
    Value::choice(arms.collect())
}

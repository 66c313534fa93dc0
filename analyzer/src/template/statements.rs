//! Jinja's statements, and template files.

use std::{hash::BuildHasher, path::Path, rc::Rc, sync::Arc};

use playproof_graph::{
    Data, Name, Span,
    jinja::{
        Syntax,
        ast::{Applied, Expr, ExprKind, For, Macro, Stmt},
        walk,
    },
};

use super::{
    Arguments, Environment, Interpreter, Site, Sought, Target,
    locals::{Pass, alias_of},
    operands::Operand,
    output::{retype, without_final_newline},
};
use crate::{
    ansible::python::Types,
    domain::{
        BlindSpot, Closure, Cond, Fault, Given, Item, Map, Mark, Marked, Phrase, Sym, Traits, Unchecked, Value, shapes,
    },
    report::Rule,
};

/// Macros, includes and parents in progress at once.
pub(super) const MOST_DEPTH: usize = 40;

impl<E: Environment> Interpreter<'_, E> {
    /// Renders the template file that `name` stands for, with the delimiters that `options` give and with `vars` beside
    /// the usual ones. If it is `optional`, there need be none. With `discard`, its text is not needed.
    pub fn render(
        &mut self,
        name: &Value,
        optional: bool,
        vars: &[(Name, Marked<Value>)],
        options: &Arguments,
        discard: bool,
    ) -> Value {
        let (site, mut syntax) = (self.site, None::<Syntax>);
        for (option, value) in options.named.iter().filter(|(name, _)| name.ends_with("_string")) {
            let Given::Known(delimiter) = self.given(Some(value)) else {
                self.give_up(BlindSpot::of_keyword(option, site.span).rendering_again());
                return Value::opaque();
            };
            syntax.get_or_insert_default().set(option, &delimiter);
        }
        // Each way of rendering the file is remembered apart, at a place beyond its end.
        let end =
            syntax.as_ref().map_or(u32::MAX, |syntax| rustc_hash::FxBuildHasher.hash_one(syntax) as u32 | 1 << 31);
        let syntax = syntax.map(Rc::new);
        let mut arms = Vec::new();
        for (when, target) in self.first_existing(&[Item::one(name.clone())], Sought::In("templates"), optional) {
            self.site = site;
            let text = self.under(when, |eval| {
                let reach = |spot: BlindSpot, _: &Value| {
                    if spot.what == Unchecked::UnknownFile { spot.rendering_again() } else { spot }
                };
                let Some(file) = eval.readable(target, reach) else { return Value::opaque() };
                let place = Span { file, start: u32::from(discard), end };
                let evaluated = eval.env.template_file(place, vars.to_vec(), discard, &|eval| {
                    let dir = Path::new(file.as_str()).parent().map(|dir| dir.to_string_lossy().as_ref().into());
                    (eval.template.syntax, eval.template.dir, eval.template.discards) = (syntax.clone(), dir, discard);
                    let mut nodes = Vec::new();
                    eval.file(file, &mut nodes);
                    eval.join(nodes).map_arms(|text| if *text == Value::NONE { Value::text("") } else { text.clone() })
                });
                eval.enter(&evaluated, Cond::TRUE, None);
                evaluated.value.clone()
            });
            arms.push((when, text));
        }
        Value::choice(arms)
    }

    /// `loop(source)`, in a `for` that is recursive.
    pub(super) fn recur(&mut self, each: &Arc<For>, source: Marked<Value>, out: &mut Vec<Value>) {
        // The items of a run-time list stand for those at every depth.
        if source.value.as_sym().is_some() && self.template.loops.last().is_some_and(|pass| pass.items[pass.index].many)
        {
            return out.push(Value::opaque());
        }
        let discards = std::mem::take(&mut self.template.discards);
        self.deeper(|eval| eval.iterate(each, source, out));
        self.template.discards = discards;
    }

    pub(super) fn statements(&mut self, body: &[Stmt], out: &mut Vec<Value>) {
        for (index, statement) in body.iter().enumerate() {
            let left = self.template.loops.last().map_or(Cond::FALSE, |pass| pass.continued | pass.broken);
            if self.path.meets(left) {
                return self.guarded(!left, out, |eval, out| eval.statements(&body[index..], out));
            }
            self.nested(|eval| eval.statement(statement, out));
        }
    }

    fn statement(&mut self, statement: &Stmt, out: &mut Vec<Value>) {
        match statement {
            // Outside its blocks, a child template outputs nothing.
            Stmt::Text(_) | Stmt::Output(_) | Stmt::Block { .. } if self.template.parent.is_some() => {}
            Stmt::Text(text) => self.emit(playproof_graph::Data::Str(text.clone()).into(), out),
            Stmt::Output(expr) => {
                let value = self.expr(expr);
                let value = self.output(value);
                self.emit(value, out);
            }
            Stmt::If { branches, otherwise } => self.if_statement(branches, otherwise, out),
            Stmt::For(each) => {
                let source = self.marked(|eval| eval.used(&each.source));
                self.iterate(each, source, out);
            }
            Stmt::Set { target, value } => {
                let assigned = self.marked(|eval| eval.shield(|eval| eval.expr(value)));
                self.assign(target, assigned, alias_of(value));
            }
            Stmt::SetBlock { target, filters, body } => {
                let text = self.marked(|eval| eval.filtered(filters, body));
                self.assign(target, text, None);
            }
            Stmt::FilterBlock { filters, body } => {
                let text = self.filtered(filters, body);
                let text = self.consume(text);
                self.emit(text, out);
            }
            Stmt::With { bindings, body } => {
                let bind = |(_, value): &(_, Expr)| self.marked(|eval| eval.shield(|eval| eval.expr(value)));
                let values = Vec::from_iter(bindings.iter().map(bind));
                self.in_frame(|eval| {
                    bindings
                        .iter()
                        .zip(values)
                        .for_each(|((target, from), value)| eval.assign(target, value, alias_of(from)));
                    eval.statements(body, out);
                });
            }
            Stmt::Macro(definition) => self.set_local(definition.name, self.closure(definition, Vec::new()), None),
            Stmt::CallBlock { call, caller } => {
                let inner = self.template.frames.iter().skip(1).flatten().filter(|local| !local.is_unset);
                let mut names = Vec::from_iter(inner.map(|local| local.name));
                names.extend(self.template.loops.last().map(|_| Name::from("loop")));
                let captured = names.into_iter().map(|name| (name, self.marked(|eval| eval.name(name)))).collect();
                self.template.imported.push(("caller".into(), self.closure(caller, captured)));
                let text = self.used(call);
                self.template.imported.pop();
                self.emit(text, out);
            }
            Stmt::Block { block, scoped: true } => self.block(block.name, 0, out),
            Stmt::Block { block, scoped: false } => self.unscoped(|eval| eval.block(block.name, 0, out)),
            Stmt::Unset(name) => self.declare_unset(*name),
            Stmt::Extends(name) => {
                self.template.parent = Some(self.used(name));
                self.at(name.span, self.inputs);
            }
            Stmt::Include { name, ignore_missing, with_context } => {
                self.each_template(name, *ignore_missing, out, |eval, path, out| {
                    eval.module(path, *with_context, out);
                    // Jinja drops a template's final newline, and Ansible puts back only that of the outermost.
                    if let (true, Some(last)) = (std::mem::take(&mut eval.template.ends_in_newline), out.last_mut())
                        && let Some(text) = last.as_str().and_then(|text| text.strip_suffix('\n'))
                    {
                        *last = if text.is_empty() { Value::NONE } else { Value::text(text) };
                    }
                });
            }
            Stmt::Import { name, alias, with_context } => {
                let module = self.marked(|eval| eval.import(name, *with_context));
                self.set_local(*alias, module, None);
            }
            Stmt::FromImport { name, names, with_context } => {
                let module = self.import(name, *with_context);
                for (name, alias) in names {
                    let value = self.attribute(&module, *name);
                    self.set_local(*alias, Marked { value, mark: self.inputs }, None);
                }
            }
            Stmt::Do(span, expr) => {
                self.needs_extension("do", *span);
                self.shield(|eval| eval.expr(expr));
            }
            Stmt::Break(span) | Stmt::Continue(span) => {
                self.needs_extension("loopcontrols", *span);
                if let Some(pass) = self.template.loops.last_mut() {
                    *(if matches!(statement, Stmt::Break(_)) { &mut pass.broken } else { &mut pass.continued }) |=
                        self.path;
                }
            }
        }
    }

    /// Renders the definition of a block that is `level` steps up from the child's.
    pub(super) fn block(&mut self, name: Name, level: usize, out: &mut Vec<Value>) {
        let Some(block) = self.template.blocks.iter().filter(|block| block.name == name).nth(level).cloned() else {
            return;
        };
        self.deeper(|eval| {
            eval.in_frame(|eval| {
                eval.set_local(
                    "super".into(),
                    Marked::public(Value::list_of([Value::text(&name), Data::Int(level as i64 + 1).into()])),
                    None,
                );
                eval.resolve_names(&block.body);
                eval.statements(&block.body, out);
            });
        });
    }

    pub(super) fn call_macro(
        &mut self,
        closure: &Closure,
        arguments: Marked<Arguments>,
        aliases: &[Option<Name>],
    ) -> Value {
        let Marked { value: arguments, mark } = arguments;
        let definition = &closure.definition;
        self.check_macro_call(definition, &arguments);
        let kept = closure.depth.min(self.template.frames.len());
        let hidden = self.template.frames.split_off(kept);
        let floor = if closure.isolated { kept } else { 0 };
        let floor = std::mem::replace(&mut self.template.hidden_frames, floor);
        let outer = (std::mem::take(&mut self.template.loops), self.template.isolated, self.template.parent.take());
        self.template.isolated = closure.isolated;
        let text = self.deeper(|eval| {
            eval.in_frame(|eval| {
                closure.captured.iter().for_each(|(name, value)| eval.set_local(*name, value.clone(), None));
                for (position, (name, default)) in definition.params.iter().enumerate() {
                    let given = arguments
                        .get(position, name)
                        .cloned()
                        .or_else(|| default.as_ref().map(|default| eval.shield(|eval| eval.expr(default))));
                    let omitted = || {
                        let message = format!("the macro `{}` is called without `{name}`", definition.name);
                        Fault {
                            hard: false,
                            ..Fault::other(Rule::UndefinedVariable, definition.span, message).about(name)
                        }
                        .into()
                    };
                    eval.set_local(
                        *name,
                        Marked { value: given.unwrap_or_else(omitted), mark: mark | eval.inputs },
                        aliases.get(position).copied().flatten(),
                    );
                }
                eval.set_local(
                    "varargs".into(),
                    Marked {
                        value: Value::list_of(arguments.positional.iter().skip(definition.params.len()).cloned()),
                        mark,
                    },
                    None,
                );
                let mut others = Map::default();
                let is_param = |name: &Name| definition.params.iter().any(|(param, _)| param == name);
                arguments
                    .named
                    .iter()
                    .filter(|(name, _)| !is_param(name))
                    .for_each(|(name, value)| others.set(name.as_str(), value.clone()));
                eval.set_local("kwargs".into(), Marked { value: others.finish(), mark }, None);
                eval.captured(&definition.body)
            })
        });
        (self.template.loops, self.template.isolated, self.template.parent) = outer;
        self.template.hidden_frames = floor;
        self.template.frames.truncate(kept.max(1));
        self.template.frames.extend(hidden);
        text.unwrap_or_else(Value::opaque)
    }

    /// A macro takes more arguments than it names only if it reads `varargs` or `kwargs`.
    fn check_macro_call(&mut self, definition: &Macro, arguments: &Arguments) {
        let is_extra = |name: &Name| !name.is_empty() && definition.params.iter().all(|(param, _)| param != name);
        let extras = [
            ("varargs", arguments.positional.len() > definition.params.len(), "more arguments than it takes"),
            ("kwargs", arguments.named.iter().any(|(name, _)| is_extra(name)), "an argument that it does not take"),
        ];
        for (catches, _, what) in extras.into_iter().filter(|(_, is_given, _)| *is_given) {
            let mut is_read = false;
            walk::each_expr(&definition.body, &mut |expr| {
                is_read |= matches!(expr.kind, ExprKind::Name(it) if it == catches)
            });
            if !is_read {
                let message = format!("the macro `{}` is given {what}", definition.name);
                self.raise(Cond::TRUE, Fault::other(Rule::TypeMismatch, self.site.span, message));
            }
        }
    }

    fn file(&mut self, path: Name, out: &mut Vec<Value>) {
        self.uses(path);
        let loaded = self.env.template(path, self.template.syntax.clone(), self.template.depth > 0);
        // A vaulted template is code, so the names that it reads may be shown. A file from outside may be anything.
        let is_vaulted = loaded.value.text.as_deref().is_some_and(playproof_graph::vault::is_vault);
        let outer =
            std::mem::replace(&mut self.text, if is_vaulted { Mark::PRIVATE | Mark::SENSITIVE } else { loaded.mark });
        let template = self.take(loaded).parsed;
        if self.compiles(&template) {
            self.collect_blocks(&template.body);
            self.resolve_names(&template.body);
            match without_final_newline(&template) {
                ([Stmt::Output(only)], "") if self.template.depth == 0 => {
                    let value = self.expr(only);
                    let value = self.task_result(only, value);
                    self.emit(value, out);
                    self.statements(&template.body[1..], out);
                }
                _ => self.statements(&template.body, out),
            }
            self.template.ends_in_newline =
                matches!(template.body.last(), Some(Stmt::Text(text)) if text.ends_with('\n'));
        } else {
            self.emit(Value::opaque(), out);
        }
        self.text = outer;
        if let Some(parent) = self.template.parent.take() {
            self.each_found(&parent, false, out, |eval, path, out| {
                eval.deeper(|eval| eval.file(path, out)).unwrap_or(())
            });
        }
    }

    /// Renders another template, and returns the names that it sets.
    fn module(&mut self, path: Name, with_context: bool, out: &mut Vec<Value>) -> Option<Vec<(Name, Marked<Value>)>> {
        let outer = (std::mem::take(&mut self.template.blocks), self.template.isolated, self.template.parent.take());
        self.template.isolated |= !with_context;
        // Without context, it sees none of the names of the template that loads it.
        let hidden = if with_context { self.template.hidden_frames } else { self.template.frames.len().max(1) };
        let hidden = std::mem::replace(&mut self.template.hidden_frames, hidden);
        let top_frames = std::mem::replace(&mut self.template.top_frames, self.template.frames.len().max(1));
        let hide = |pass: &mut Pass| {
            let is_hidden = pass.is_hidden || !with_context || !pass.has_loop_object();
            std::mem::replace(&mut pass.is_hidden, is_hidden)
        };
        let were_hidden = Vec::from_iter(self.template.loops.iter_mut().map(hide));
        let names = self.deeper(|eval| {
            eval.in_frame(|eval| {
                eval.file(path, out);
                eval.template
                    .frames
                    .last()
                    .into_iter()
                    .flatten()
                    .map(|local| (local.name, Marked { value: local.value.clone(), mark: local.mark }))
                    .collect()
            })
        });
        (self.template.blocks, self.template.isolated, self.template.parent) = outer;
        (self.template.top_frames, self.template.hidden_frames) = (top_frames, hidden);
        self.template.loops.iter_mut().zip(were_hidden).for_each(|(pass, was_hidden)| pass.is_hidden = was_hidden);
        names
    }

    fn import(&mut self, name: &Expr, with_context: bool) -> Value {
        let mut module = Value::opaque();
        self.each_template(name, false, &mut Vec::new(), |eval, path, out| {
            let mut exported = Map::default();
            for (name, value) in eval.module(path, with_context, out).unwrap_or_default() {
                exported.set(name.as_str(), value.value.clone());
                eval.template.imported.push((name, value));
            }
            module = exported.finish();
        });
        module
    }

    fn each_template(
        &mut self,
        name: &Expr,
        optional: bool,
        out: &mut Vec<Value>,
        work: impl FnMut(&mut Self, Name, &mut Vec<Value>),
    ) {
        let (value, failed) = self.failing(|eval| eval.used(name));
        self.at(name.span, self.inputs);
        // A name that fails would fit every file that starts and ends like it.
        if self.path.implies(failed) {
            return self.emit(Value::opaque(), out);
        }
        self.each_found(&value, optional, out, work);
    }

    fn each_found(
        &mut self,
        name: &Value,
        optional: bool,
        out: &mut Vec<Value>,
        mut work: impl FnMut(&mut Self, Name, &mut Vec<Value>),
    ) {
        let candidates = if name.is_list() { self.items(name) } else { vec![Item::one(name.clone())] };
        let own = Target::File(self.site.span.file);
        let mut found = self.first_existing(&candidates, Sought::Included(self.template.dir), optional);
        // A name that is not known is not taken for the template itself, which would then include itself without end.
        found.retain(|(when, target)| *target != own || !when.traits().has(Traits::OPAQUE));
        for (when, target) in found {
            self.guarded(when, out, |eval, out| match eval.readable(target, |spot, _| spot) {
                Some(path) => work(eval, path, out),
                None => eval.emit(Value::opaque(), out),
            });
        }
    }

    fn if_statement(&mut self, branches: &[(Expr, Vec<Stmt>)], otherwise: &[Stmt], out: &mut Vec<Value>) {
        let Some(((test, body), later)) = branches.split_first() else { return self.statements(otherwise, out) };
        let test = self.condition(test);
        match self.decide(test) {
            Cond::TRUE => self.statements(body, out),
            Cond::FALSE => self.nested(|eval| eval.if_statement(later, otherwise, out)).unwrap_or(()),
            _ => {
                let (mut then, mut rest) = (Vec::new(), Vec::new());
                self.under(test, |eval| eval.statements(body, &mut then));
                self.under(!test, |eval| eval.nested(|eval| eval.if_statement(later, otherwise, &mut rest)));
                if !then.is_empty() || !rest.is_empty() {
                    out.push(Value::pick(
                        test,
                        self.under(test, |eval| eval.join(then)),
                        self.under(!test, |eval| eval.join(rest)),
                    ));
                }
            }
        }
    }

    fn iterate(&mut self, each: &Arc<For>, source: Marked<Value>, out: &mut Vec<Value>) {
        let Marked { value: source, mark } = source;
        let broken = self.check_type(each.source.span, "`for`", Types::ITERABLE, Operand::new(&source, &each.source));
        let source = self.unless(broken, |eval| source.given(eval.path));
        let (mut items, alias) = (self.items(&source), alias_of(&each.source));
        let outer = self.start_loop(items.len());
        for index in 0..items.len() {
            let (has_item, phrase) = Phrase::of_item(&items, index, each.source.span);
            self.phrase(has_item, phrase);
        }
        for item in &mut items {
            if let Some(filter) = each.filter.as_ref().filter(|_| self.path.meets(item.when) && self.burn()) {
                item.when &= self.under(item.when, |eval| {
                    eval.in_frame(|eval| {
                        eval.assign(&each.target, Marked { value: item.value.clone(), mark }, alias);
                        eval.condition(filter)
                    })
                });
            }
        }
        items.retain(|item| self.path.meets(item.when));
        let items: Rc<[Item]> = items.into();
        let exact = items.iter().all(|item| !item.many && self.path.implies(item.when));
        let mut broken = Cond::FALSE;
        for (index, item) in items.iter().enumerate() {
            if !self.burn() {
                break;
            }
            self.template.loops.push(Pass {
                items: items.clone(),
                mark,
                each: each.clone(),
                is_hidden: false,
                index,
                exact,
                continued: Cond::FALSE,
                broken: Cond::FALSE,
            });
            self.guarded(item.when & !broken, out, |eval, out| {
                eval.in_frame(|eval| {
                    eval.assign(&each.target, Marked { value: item.value.clone(), mark }, alias);
                    eval.resolve_names(&each.body);
                    eval.statements(&each.body, out);
                    if item.many {
                        eval.emit(Sym::opaque_as(&shapes::STR).into(), out);
                    }
                });
            });
            broken |= self.template.loops.pop().map_or(Cond::FALSE, |pass| pass.broken);
        }
        self.end_loop(outer);
        if !each.otherwise.is_empty() {
            let empty = !Cond::any(items.iter().map(|item| item.when));
            self.guarded(empty, out, |eval, out| eval.in_frame(|eval| eval.statements(&each.otherwise, out)));
        }
    }

    /// Runs `work` where `when` holds, and outputs its text only there.
    fn guarded(&mut self, when: Cond, out: &mut Vec<Value>, work: impl FnOnce(&mut Self, &mut Vec<Value>)) {
        match self.decide(when) {
            Cond::TRUE => work(self, out),
            Cond::FALSE => {}
            _ => {
                let mut nodes = Vec::new();
                self.under(when, |eval| work(eval, &mut nodes));
                if !nodes.is_empty() {
                    out.push(Value::pick(when, self.under(when, |eval| eval.join(nodes)), Value::NONE));
                }
            }
        }
    }

    fn filtered(&mut self, filters: &[Applied], body: &[Stmt]) -> Value {
        let text = self.in_frame(|eval| eval.captured(body));
        filters.iter().fold(text, |text, filter| {
            self.applied_filter(text, None, filter, Site { span: filter.span, ..Site::default() })
        })
    }

    fn captured(&mut self, body: &[Stmt]) -> Value {
        let (discards, mut nodes) = (std::mem::take(&mut self.template.discards), Vec::new());
        self.resolve_names(body);
        self.statements(body, &mut nodes);
        self.template.discards = discards;
        let (dialect, joined) = (self.settings.dialect, self.join(nodes));
        if dialect.keeps_types() || (dialect.joins_captured_output() && self.settings.config.jinja2_native) {
            return joined;
        }
        // Whether text that looks like a list is read back as one depends on who renders the template.
        joined.map_arms(|arm| {
            let text = if *arm == Value::NONE { Value::text("") } else { self.concat(vec![arm.clone()]) };
            let is_literal = text.as_known().is_some_and(|data| retype(data, false) != *data);
            if is_literal && dialect.joins_captured_output() { Value::opaque() } else { text }
        })
    }

    fn emit(&self, value: Value, out: &mut Vec<Value>) {
        if !self.template.discards {
            out.push(value);
        }
    }

    fn closure(&self, definition: &Arc<Macro>, captured: Vec<(Name, Marked<Value>)>) -> Marked<Value> {
        let (depth, isolated) = (self.template.frames.len().max(1), self.template.isolated);
        Marked::public(Value::Macro(Rc::new(Closure { definition: definition.clone(), depth, isolated, captured })))
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.template.depth >= MOST_DEPTH || !self.burn() {
            self.give_up(BlindSpot::new(Unchecked::TooDeep, self.site.span).voiding_task());
            return None;
        }
        self.template.depth += 1;
        let result = work(self);
        self.template.depth -= 1;
        Some(result)
    }

    pub(super) fn collect_blocks(&mut self, body: &[Stmt]) {
        for statement in body.iter().filter(|it| !matches!(it, Stmt::Macro(_) | Stmt::CallBlock { .. })) {
            if let Stmt::Block { block, .. } = statement {
                self.template.blocks.push(block.clone());
            }
            statement.bodies().for_each(|body| self.collect_blocks(body));
        }
    }

    fn needs_extension(&mut self, extension: &str, span: Span) {
        if !self.settings.config.jinja2_extensions.iter().any(|enabled| enabled.ends_with(extension)) {
            let fault = Fault::other(
                Rule::TemplateSyntax,
                span,
                format!("this tag needs the extension `jinja2.ext.{extension}`"),
            );
            self.raise(
                Cond::TRUE,
                fault.help(format!("add `jinja2_extensions = jinja2.ext.{extension}` to ansible.cfg")),
            );
        }
    }
}

//! What becomes of the value of a template that is a single expression.
//!
//! From 2.19 a variable may hold anything, and only what reaches a task must be plain data.

use playproof_graph::{
    Data,
    jinja::ast::{Expr, ExprKind, Stmt},
    lazy::{Lazy, LazyKind, is_template},
};

use super::{Environment, Interpreter, Wanted};
use crate::{
    domain::{Cause, Cond, Fault, Op, Sym, Traits, Value, View, Who, shapes},
    rules::Rule,
};

impl<E: Environment> Interpreter<'_, E> {
    /// The value of a variable. What is undefined inside it stays there.
    pub(super) fn definition_result(&mut self, value: Value) -> Value {
        if !self.settings.dialect.refuses_lone_blank() || value.undefined().is_false() {
            return self.consume(value);
        }
        self.each_arm(&value, |eval, arm| if is_blank(arm) { arm.clone() } else { eval.consume(arm.clone()) })
    }

    /// The value of a task's argument or keyword.
    pub(super) fn task_result(&mut self, expr: &Expr, value: Value) -> Value {
        if !self.settings.dialect.keeps_types() {
            return self.output(value);
        }
        if self.gives_range(expr, &value) {
            let rule = if self.wanted == Wanted::Items { Rule::InvalidLoop } else { Rule::TypeMismatch };
            let fault = Fault::other(rule, expr.span, "from Ansible 2.19, a template cannot give a range");
            self.raise(Cond::TRUE, fault.help("add `| list`"));
        }
        if value.traits().has(Traits::UNDEFINED | Traits::SYMBOLIC) {
            self.each_part(&value, &mut |eval, part| match part {
                Value::Undefined(blank) if is_blank(part) => {
                    let message = "from Ansible 2.19, an `if` without `else` must stand beside other text";
                    let fault = Fault::other(Rule::UnsupportedVersion, blank.span, message);
                    eval.raise(Cond::TRUE, Fault { via: blank.via.clone(), ..fault.help("add `else ''`") });
                }
                Value::Sym(method) if method.op == Op::BoundMethod => {
                    let message = "this gives a method, which from Ansible 2.19 a template cannot";
                    let fault = Fault::other(Rule::TypeMismatch, expr.span, message);
                    eval.raise(Cond::TRUE, fault.help("call it with `()`, or read the key with `['...']`"));
                }
                Value::View(View::Host(host)) => eval.template_hostvars(*host),
                _ => {}
            });
        }
        self.output(value)
    }

    /// Before 2.19 a loop's items are templated again, and with them the raw text that `hostvars` gave for a definition
    /// that fails. That is so only while a host has nothing from the run, which would mark the whole as unsafe.
    pub fn template_items_again(&mut self, items: &Value) {
        if self.settings.dialect.hostvars_must_template() || !items.traits().has(Traits::OPAQUE) {
            return;
        }
        let (mut names, mut is_safe) = (Vec::new(), Cond::TRUE);
        self.each_part(items, &mut |eval, part| {
            let Value::View(View::Host(host)) = part else { return };
            is_safe &= !eval.env.has_facts(*host);
            for name in if is_safe.is_false() { Vec::new() } else { eval.env.names_of(*host) } {
                let (found, _) = eval.tentatively(|eval| eval.find_of(Some(*host), name));
                let is_result = matches!(&found.value, Value::Map(map) if map.origin.is_some());
                is_safe &= !(found.when & (is_result || found.value.traits().has(Traits::STATE)).into());
                names.extend((found.value.undefined().is_true() && !names.contains(&name)).then_some(name));
            }
        });
        // It takes more of Ansible's rules than are modelled to tell which run-time values are unsafe.
        let is_safe = is_safe.as_bool().map_or_else(|| is_safe & Sym::opaque().truth(), Cond::from);
        for name in names.into_iter().take_while(|_| !is_safe.is_false()) {
            let found = self.under(is_safe, |eval| eval.find_variable(name));
            self.under(is_safe & found.when, |eval| eval.consume(found.value));
        }
    }

    /// Before 2.19, braces that a template writes are templated when the fact or the item that holds them is read.
    pub fn with_written_braces(&self, written: &Lazy, value: Value) -> Value {
        let is_again = |text: &str| is_template(text) && !self.settings.dialect.needs_trusted_expressions();
        match value.as_str() {
            Some(text) if is_again(text) && writes_braces(written) => {
                Sym::intern(Op::Template, vec![value], &shapes::STR, Traits::OPAQUE).into()
            }
            _ => value,
        }
    }

    fn gives_range(&mut self, expr: &Expr, value: &Value) -> bool {
        match &expr.kind {
            ExprKind::List(items) => items.iter().any(|item| self.is_range(item, &Value::NONE)),
            _ => self.is_range(expr, value),
        }
    }

    /// All of a host's variables are templated when they become plain data.
    fn template_hostvars(&mut self, host: Who) {
        for name in self.env.names_of(host) {
            if self.burn() {
                let found = self.find_of(Some(host), name);
                self.under(found.when, |eval| eval.consume_all(found.value));
            }
        }
    }

    /// Visits what stands in the lists and maps of a value, each under its condition.
    fn each_part(&mut self, value: &Value, visit: &mut dyn FnMut(&mut Self, &Value)) {
        let inner: Vec<(Cond, &Value)> = match value {
            Value::Known(_) | Value::Truth(_) => return,
            Value::List(list) => list.items.iter().map(|item| (item.when, &item.value)).collect(),
            Value::Map(map) if map.origin.is_none() => map.entries.values().map(|it| (it.when, &it.value)).collect(),
            Value::Choice(choice) => choice.arms.iter().map(|(when, arm)| (*when, arm)).collect(),
            _ => return visit(self, value),
        };
        let may_matter = |part: &Value| match part {
            Value::Sym(sym) => sym.op == Op::BoundMethod,
            other => other.traits().has(Traits::UNDEFINED | Traits::OPAQUE),
        };
        for (when, part) in inner {
            if may_matter(part) && self.path.meets(when) && self.burn() {
                self.under(when, |eval| eval.each_part(part, visit));
            }
        }
    }
}

fn is_blank(value: &Value) -> bool {
    matches!(value, Value::Undefined(fault) if matches!(fault.cause, Cause::Blank))
}

/// Whether a template has braces in its own text, and calls nothing. What a lookup gives is never templated again.
fn writes_braces(written: &Lazy) -> bool {
    match &written.kind {
        LazyKind::List(items) => items.iter().any(writes_braces),
        LazyKind::Template(snippet) => {
            let body = &snippet.template().body;
            let (mut has_braces, mut calls) =
                (body.iter().any(|it| matches!(it, Stmt::Text(text) if is_template(text))), false);
            playproof_graph::jinja::walk::each_expr(body, &mut |expr| {
                has_braces |= matches!(&expr.kind, ExprKind::Const(Data::Str(text)) if text.contains("{{"));
                calls |= matches!(expr.kind, ExprKind::Call(..));
            });
            has_braces && !calls
        }
        _ => false,
    }
}

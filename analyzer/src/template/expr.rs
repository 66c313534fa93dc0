//! Jinja's expressions.

use playproof_graph::{
    Data, Span,
    jinja::{
        self,
        ast::{BinaryOp, Expr, ExprKind},
    },
    lazy::is_template,
    plugins::PluginKind,
    span::Offsets,
};

use super::{Arguments, Environment, Interpreter, Site, arguments::Pure};
use crate::{
    ansible::{python::Returns, tables::Shape},
    domain::{Cause, Cond, Fault, Item, Map, Marked, Phrase, Raised, Traits, Value},
};

/// A partly known list may not grow past this.
const MOST_ITEMS: usize = 100_000;

impl<E: Environment> Interpreter<'_, E> {
    pub fn expr(&mut self, expr: &Expr) -> Value {
        self.nested(|eval| eval.by_kind(expr)).unwrap_or_else(Value::opaque)
    }

    fn by_kind(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            ExprKind::Const(Data::Str(text)) if self.template.renders_literals && is_template(text) => {
                let inside = Span { start: expr.span.start + 1, ..expr.span };
                self.separately(|eval| eval.inline(&jinja::parse_template(text, &Offsets::verbatim(inside)), false))
            }
            ExprKind::Const(data) => data.clone().into(),
            ExprKind::Name(_) | ExprKind::Attr(..) | ExprKind::Item(..) => {
                E::before_read(self, expr);
                self.path_expr(expr, expr.span)
            }
            ExprKind::Slice(base, bounds) => {
                let whole = if self.settings.dialect.undefined_chains() { self.expr(base) } else { self.used(base) };
                let bounds = Vec::from_iter(
                    bounds.iter().map(|bound| bound.as_ref().map_or(Value::NONE, |bound| self.used(bound))),
                );
                let slice = |eval: &mut Self, whole: &Value| match whole {
                    Value::Undefined(_) => whole.clone(),
                    _ => eval.slice([std::slice::from_ref(whole), &bounds].concat()),
                };
                if whole.undefined().is_false() { slice(self, &whole) } else { self.each_arm(&whole, slice) }
            }
            ExprKind::List(items) => Value::list_of(self.each(items)),
            ExprKind::Tuple(items) => match Value::list_of(self.each(items)) {
                Value::Known(Data::List(items)) => Data::Tuple(items).into(),
                partial => partial,
            },
            ExprKind::Dict(entries) => {
                let mut map = Map::default();
                for (key, value) in entries {
                    let (key, value) = (self.used(key), self.expr(value));
                    self.insert(&mut map, Cond::TRUE, &key, value);
                }
                map.finish()
            }
            ExprKind::Not(operand) => (!self.condition(operand)).into(),
            ExprKind::Neg(operand) => {
                let operand = self.used(operand);
                self.binary(BinaryOp::Sub, Data::Int(0).into(), operand)
            }
            ExprKind::Pos(operand) => self.used(operand),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let first = self.used(left);
                let truth = self.phrased_truth(&first, left.span);
                let goes_on = if matches!(expr.kind, ExprKind::And(..)) { truth } else { !truth };
                let second = |eval: &mut Self| {
                    let value = eval.expr(right);
                    if matches!(&value, Value::Truth(_))
                        || value.as_sym().is_some_and(|sym| matches!(sym.shape, Shape::Bool))
                    {
                        eval.phrased_truth(&value, right.span);
                    }
                    value
                };
                self.branch(goes_on, second, |_| first)
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.used(left), self.used(right));
                self.binary(*op, left, right)
            }
            ExprKind::Concat(parts) => {
                let parts = parts.iter().map(|part| self.expr(part)).collect::<Vec<_>>();
                let parts = parts.into_iter().map(|part| self.consume_all(part)).collect();
                self.concat(parts)
            }
            ExprKind::Compare(first, rest) => {
                let (mut left, mut holds) = (self.expr(first), Cond::TRUE);
                for (op, right) in rest {
                    if self.path.meets(holds) {
                        holds &= self.under(holds, |eval| {
                            let right = eval.expr(right);
                            eval.compare(*op, std::mem::replace(&mut left, right.clone()), right)
                        });
                    }
                }
                holds.into()
            }
            ExprKind::If { test, then, otherwise } => {
                let test = self.condition(test);
                let blank = || Fault::new(Cause::Blank, expr.span).into();
                self.branch(
                    test,
                    |eval| eval.expr(then),
                    |eval| otherwise.as_ref().map_or_else(blank, |other| eval.expr(other)),
                )
            }
            ExprKind::Filter(input, applied) => {
                let guards = matches!(applied.name.as_str(), "default" | "d" | "type_debug");
                let input = if guards { self.shield(|eval| eval.expr(input)) } else { self.expr(input) };
                self.applied_filter(input, applied, site(expr))
            }
            ExprKind::Test(input, applied) => {
                let guards = super::jinja_tests::accepts_undefined(&applied.name, self.settings.dialect);
                let input = if guards { self.shield(|eval| eval.expr(input)) } else { self.expr(input) };
                let arguments = self.arguments(Some(input), &applied.args);
                let arguments = self.calling(site(expr), arguments);
                self.test(self.plugin_in_force(PluginKind::Test, applied.name, applied.is_builtin), arguments)
            }
            ExprKind::Call(callee, args) => self.call(expr, callee, args),
            ExprKind::Error => Value::opaque(),
        }
    }

    /// Evaluates `expr` for an observer, and leaves no trace of it. Returns its value and its faults.
    pub fn peek(&mut self, expr: &Expr) -> (Marked<Value>, Vec<Raised>) {
        let outer = (self.site, self.inputs);
        let (value, log) = self.tentatively(|eval| eval.marked(|eval| eval.expr(expr)));
        (self.site, self.inputs) = outer;
        (value, log.raised)
    }

    /// The value of an expression whose result is needed.
    pub(super) fn used(&mut self, expr: &Expr) -> Value {
        let value = self.expr(expr);
        self.consume(value)
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Cond {
        let value = self.used(expr);
        self.phrased_truth(&value, expr.span)
    }

    pub(super) fn phrased_truth(&mut self, value: &Value, span: Span) -> Cond {
        let truth = self.truth(value);
        self.phrase(truth, Phrase::Test(span));
        truth
    }

    /// Evaluates the sides that the path allows.
    pub(super) fn branch(
        &mut self,
        test: Cond,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match self.decide(test) {
            Cond::TRUE => then(self),
            Cond::FALSE => otherwise(self),
            _ => Value::pick(test, self.under(test, then), self.under(!test, otherwise)),
        }
    }

    /// Adds an entry whose key may be a choice, or unknown.
    pub fn insert(&mut self, map: &mut Map, when: Cond, key: &Value, value: Value) {
        for (arm, key) in key.arms().iter() {
            match self.settle(key) {
                Value::Known(key) => map.set_when(key, when & *arm, value.clone()),
                _ => {
                    self.under(when & *arm, |eval| eval.consume_all(value.clone()));
                    map.open();
                }
            }
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let is = |value: &Value, wanted: fn(&Shape) -> bool| value.as_sym().is_some_and(|sym| wanted(sym.shape));
        let is_text = |value: &Value| value.as_str().is_some() || is(value, |shape| matches!(shape, Shape::Str));
        let is_int = |value: &Value| {
            matches!(value, Value::Known(Data::Int(_))) || is(value, |shape| matches!(shape, Shape::Int))
        };
        self.each_arm(&left, |eval, left| {
            eval.each_arm(&right, |eval, right| {
                let partial = !(left.is_concrete() && right.is_concrete())
                    || matches!((left, right), (Value::List(_), _) | (_, Value::List(_)));
                if op == BinaryOp::Add && partial {
                    if is_text(left) || is_text(right) {
                        return eval.concat(vec![left.clone(), right.clone()]);
                    }
                    if left.is_list() || right.is_list() {
                        let items: Vec<Item> = [left, right].into_iter().flat_map(|side| eval.items(side)).collect();
                        return if items.len() > MOST_ITEMS { Value::opaque() } else { Value::list(items) };
                    }
                }
                let returns = match op {
                    BinaryOp::Mod if is_text(left) => Returns::Str,
                    BinaryOp::Div => Returns::Float,
                    _ if is_int(left) && is_int(right) => Returns::Int,
                    _ => Returns::Any,
                };
                eval.apply(Pure::Binary(op), returns, Arguments::of([left.clone(), right.clone()]))
            })
        })
    }

    /// `values` is the sequence with its three bounds.
    fn slice(&mut self, values: Vec<Value>) -> Value {
        let whole = &values[0];
        let returns = if whole.is_list() { Returns::List } else { Returns::Any };
        let bounds = Option::<Vec<_>>::from_iter(values[1..].iter().map(|bound| bound.as_known().map(Data::as_int)));
        if let (Value::List(list), Some([start, stop, step])) = (whole, bounds.as_deref())
            && list.items.iter().all(Item::is_certain)
            && whole.traits() != Traits::NONE
        {
            let positions = Data::list((0..list.items.len() as i64).map(Data::Int));
            if let Ok(Data::List(kept)) = crate::ansible::python::slice(&positions, [*start, *stop, *step]) {
                return Value::list(
                    kept.iter().filter_map(Data::as_int).map(|position| list.items[position as usize].clone()),
                );
            }
        }
        self.apply(Pure::Slice, returns, Arguments::of(values))
    }

    fn each(&mut self, exprs: &[Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }
}

/// Blames `expr`, and the read that it starts with.
pub(super) fn site(expr: &Expr) -> Site {
    let (mut inner, mut read) = (expr, expr.span);
    loop {
        inner = match &inner.kind {
            ExprKind::Name(_) => return Site::read(expr.span, read),
            ExprKind::Attr(base, _) | ExprKind::Item(base, _) => base,
            ExprKind::Call(callee, _) => {
                let receiver = if let ExprKind::Attr(receiver, _) = &callee.kind {
                    receiver
                } else {
                    return Site::read(expr.span, inner.span);
                };
                read = receiver.span;
                receiver
            }
            ExprKind::Filter(base, _) | ExprKind::Test(base, _) | ExprKind::Slice(base, _) => {
                read = base.span;
                base
            }
            _ => return Site::read(expr.span, expr.span),
        };
    }
}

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

use super::{Arguments, Environment, Interpreter, Site, arguments::Pure, mismatch::Written, operands::Operand};
use crate::{
    ansible::{
        python::{Returns, Types, Use},
        tables::Shape,
    },
    domain::{Cause, Cond, Fault, Item, Map, Marked, Phrase, Raised, Risk, Traits, Value},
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
                let mut broken = self.check_type(
                    expr.span,
                    "a slice",
                    Types::STR | Types::SEQUENCE | Types::RANGE,
                    Operand::new(&whole, base),
                );
                let bounds = Vec::from_iter(bounds.iter().map(|bound| {
                    let Some(bound) = bound else { return Value::NONE };
                    let value = self.used(bound);
                    let operand = Operand::new(&value, bound);
                    let check = |eval: &mut Self| {
                        eval.check_type(expr.span, "the bound of a slice", Types::WHOLE | Types::NULL, operand)
                    };
                    broken |= self.under(!broken & !whole.undefined(), check);
                    value
                }));
                self.site = site(expr);
                let slice = |eval: &mut Self, whole: &Value| match whole {
                    Value::Undefined(_) => whole.clone(),
                    _ => eval.slice([std::slice::from_ref(whole), &bounds].concat()),
                };
                self.unless(broken, |eval| {
                    if whole.undefined().is_false() { slice(eval, &whole) } else { eval.each_arm(&whole, slice) }
                })
            }
            ExprKind::List(items) => Value::list_of(self.each(items)),
            ExprKind::Tuple(items) => Value::tuple_of(self.each(items)),
            ExprKind::Dict(entries) => {
                let mut map = Map::default();
                for (key, value) in entries {
                    let (written, key, value) = (key, self.used(key), self.expr(value));
                    self.check_type(written.span, "a key", Types::HASHABLE, Operand::new(&key, written));
                    self.insert(&mut map, Cond::TRUE, &key, value);
                }
                map.finish()
            }
            // The test inside `x is not defined` has no words of its own: its span holds the `not`.
            ExprKind::Not(test) if test.span == expr.span => {
                let value = self.used(test);
                (!self.truth(&value)).into()
            }
            ExprKind::Not(operand) => (!self.condition(operand)).into(),
            ExprKind::Neg(operand) | ExprKind::Pos(operand) => {
                let value = self.used(operand);
                let broken = self.check_type(expr.span, "a sign", Types::NUMBER, Operand::new(&value, operand));
                let op = if matches!(expr.kind, ExprKind::Neg(_)) { BinaryOp::Sub } else { BinaryOp::Add };
                self.unless(broken, |eval| eval.binary(op, Data::Int(0).into(), value))
            }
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
                let (first, second) = (self.used(left), self.expr(right));
                let has_no_field = |text: &Value| text.as_str().map_or(text.is_text(), |text| !text.contains('%'));
                let second = match op {
                    BinaryOp::Mod if has_no_field(&first) => self.perhaps_consume(second),
                    _ => self.consume(second),
                };
                let broken =
                    self.check_binary(*op, expr.span, [Operand::new(&first, left), Operand::new(&second, right)]);
                self.site = site(expr);
                self.unless(broken, |eval| eval.binary(*op, first, second))
            }
            ExprKind::Concat(parts) => {
                let parts = parts.iter().map(|part| self.expr(part)).collect::<Vec<_>>();
                let parts = parts.into_iter().map(|part| self.consume_as(Use::Printed, part)).collect();
                self.concat(parts)
            }
            ExprKind::Compare(first, rest) => {
                let (mut left, mut holds) = ((self.expr(first), &**first), Cond::TRUE);
                for (op, written) in rest {
                    if self.path.meets(holds) {
                        holds &= self.under(holds, |eval| {
                            let right = eval.expr(written);
                            let (left, of_left) = std::mem::replace(&mut left, (right.clone(), written));
                            let operands = [Operand::new(&left, of_left), Operand::new(&right, written)];
                            let broken = eval.check_comparison(*op, expr.span, operands);
                            eval.site = site(expr);
                            let result = eval.unless(broken, |eval| eval.compare(*op, left, right).into());
                            eval.truth(&result)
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
                let value = if guards { self.shield(|eval| eval.expr(input)) } else { self.expr(input) };
                self.applied_filter(value, Some(input), applied, site(expr))
            }
            ExprKind::Test(input, applied) => {
                let guards = super::jinja_tests::accepts_undefined(&applied.name, self.settings.dialect);
                let value = if guards { self.shield(|eval| eval.expr(input)) } else { self.expr(input) };
                let arguments = self.arguments(Some(value), &applied.args);
                let arguments = self.calling(site(expr), arguments);
                let name = self.plugin_in_force(PluginKind::Test, applied.name, applied.is_builtin);
                self.checked_test(name, arguments, Written { input: Some(input), args: Some(&applied.args) })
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
                    map.set_unknown(self.under(when & *arm, |eval| eval.consume_all(value.clone())));
                }
            }
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let is_int = |value: &Value| {
            matches!(value, Value::Known(Data::Int(_)))
                || value.as_sym().is_some_and(|it| matches!(it.shape, Shape::Int))
        };
        self.each_arm(&left, |eval, left| {
            eval.each_arm(&right, |eval, right| {
                let partial = !(left.is_concrete() && right.is_concrete())
                    || matches!((left, right), (Value::List(_), _) | (_, Value::List(_)));
                if op == BinaryOp::Add && partial {
                    // Where this does not raise, it gives `NotImplemented`.
                    if right.is_text() && eval.types(Operand { value: left, expr: None }).is_within(Types::NUMBER) {
                        return Value::opaque();
                    }
                    if left.is_list() || right.is_list() {
                        // Text that is added to a list was read back as one.
                        let side = |side: &Value| if side.is_text() { Value::opaque() } else { side.clone() };
                        let items: Vec<Item> = [left, right].into_iter().flat_map(|it| eval.items(&side(it))).collect();
                        return if items.len() > MOST_ITEMS { Value::opaque() } else { Value::list(items) };
                    }
                    if left.is_text() || right.is_text() {
                        return eval.concat(vec![left.clone(), right.clone()]);
                    }
                }
                let returns = match op {
                    BinaryOp::Mod if left.is_text() => Returns::Str,
                    BinaryOp::Div => Returns::Float,
                    _ if is_int(left) && is_int(right) && op != BinaryOp::Pow => Returns::Int,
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
        // A step of zero raises.
        if values[3].as_known().is_none() {
            self.risk(Risk::Unknown);
        }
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

//! The types that an operand may have, and where it got them.
//!
//! A set of types here holds every type that the real value can have, so that an operation which takes none of them
//! must raise. The analysis keeps a range or a view as a list, and run-time text as text even where Ansible before 2.19
//! may have read it back as a list. The expression as it is written tells those apart.

use playproof_graph::{
    Data, Name, Span,
    jinja::ast::{Expr, ExprKind, Stmt},
    lazy::LazyKind,
};

use super::{Arguments, Environment, Interpreter, arguments::Pure};
use crate::{
    ansible::{
        python::{self, Returns, Types},
        tables::{Shape, facts},
    },
    domain::{Cause, Cond, OMIT, Op, Sym, Traits, Value},
};

/// A chain of variables that each name the next is followed this far.
const MOST_ALIASES: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub value: &'a Value,
    /// `None` for what is not written out, such as an item that `map` passes on.
    pub expr: Option<&'a Expr>,
}

impl<'a> Operand<'a> {
    pub fn new(value: &'a Value, expr: &'a Expr) -> Operand<'a> {
        Operand { value, expr: Some(expr) }
    }
}

impl<E: Environment> Interpreter<'_, E> {
    /// The types of all its alternatives together.
    pub(super) fn types(&mut self, operand: Operand) -> Types {
        let Value::Choice(choice) = operand.value else { return self.arm_types(operand) };
        choice.arms.iter().fold(Types::NOTHING, |all, (_, value)| all | self.arm_types(Operand { value, ..operand }))
    }

    /// Each set of types that it has on this path, with its condition. Where it is undefined, it has none.
    pub(super) fn types_by_arm(&mut self, operand: Operand) -> Vec<(Cond, Types)> {
        let mut found: Vec<(Cond, Types)> = Vec::new();
        for (when, value) in operand.value.arms().iter() {
            let types = self.arm_types(Operand { value, ..operand });
            match found.iter_mut().find(|(_, other)| *other == types) {
                Some((all, _)) => *all |= *when,
                None => found.push((*when, types)),
            }
        }
        if let [(when, _)] = &mut found[..] {
            *when = Cond::TRUE;
        }
        found.retain(|(when, types)| *types != Types::NOTHING && self.path.meets(*when));
        found
    }

    fn arm_types(&mut self, Operand { value, expr }: Operand) -> Types {
        let dialect = self.settings.dialect;
        let types = match value {
            Value::Known(Data::Str(text)) if &**text == OMIT && dialect.keeps_types() => Types::OMIT,
            Value::Known(data) if may_be_a_date(data) => Types::STR | Types::OTHER,
            Value::Known(data) => Types::of(data),
            Value::Truth(_) => Types::BOOL,
            Value::List(_) if matches!(expr, Some(Expr { kind: ExprKind::List(_), .. })) => {
                Types::LIST.without(Types::FALSY)
            }
            Value::List(_) => Types::SEQUENCE,
            Value::Map(map) if map.entries.values().any(|entry| entry.when.is_true()) => {
                Types::DICT.without(Types::FALSY)
            }
            Value::Map(_) => Types::DICT,
            Value::View(_) => Types::DICT | Types::OTHER,
            Value::Macro(_) => Types::OTHER,
            Value::Choice(_) => Types::ANY,
            Value::Undefined(fault) if matches!(fault.cause, Cause::Blank) => Types::OTHER,
            Value::Undefined(_) => Types::NOTHING,
            Value::Varying(column) if column.is_name => Types::STR,
            Value::Varying(_) => {
                let types = self.apply(Pure::Types, Returns::Int, Arguments::of([value.clone()]));
                self.settle(&types).as_known().and_then(Data::as_int).map_or(Types::ANY, Types::from_bits)
            }
            Value::Sym(sym) => self.symbol_types(sym, expr),
        };
        let Some(expr) = expr else { return types };
        let is_local = || root(expr).is_some_and(|name| self.template.binds(name));
        match &expr.kind {
            // It is kept as a map.
            ExprKind::Name(name) if *name == "loop" && is_local() => Types::OTHER,
            _ if !value.is_list() => types,
            ExprKind::Name(_) if is_local() && !dialect.keeps_types() => types | Types::VIEW,
            _ if is_dict_view(expr) && dialect.has_dict_views() => Types::VIEW,
            _ if is_dict_view(expr) && dialect.may_run_on_python_2() => types | Types::VIEW,
            _ if is_range_call(expr) && !dialect.may_run_on_python_2() => Types::RANGE,
            _ if self.is_range(expr, value) => Types::RANGE,
            _ => types,
        }
    }

    fn symbol_types(&self, sym: &Sym, expr: Option<&Expr>) -> Types {
        let is_made_here = match (expr.map(|expr| &expr.kind), sym.op, sym.args.last().and_then(Value::as_str)) {
            (Some(ExprKind::Filter(_, applied)), Op::Call(name), _) => applied.name == name,
            (Some(ExprKind::Attr(_, name)), Op::Key, Some(key)) => *name == key,
            (Some(ExprKind::Item(_, name)), Op::Key, Some(key)) => {
                matches!(&name.kind, ExprKind::Const(name) if name.as_str() == Some(key))
            }
            (Some(ExprKind::Concat(_)), ..) => true,
            _ => false,
        };
        let has_known_piece = || sym.args.iter().any(|piece| piece.as_str().is_some());
        match (sym.shape, sym.op) {
            (_, Op::BoundMethod) => Types::METHOD,
            (Shape::Any, Op::Call(name)) if python::filter(&name).is_some_and(|it| it.returns == Returns::Match) => {
                Types::STR | Types::LIST | Types::NULL
            }
            (Shape::Any, _) => Types::ANY,
            // That an unknown fact is a network interface's is only a guess.
            (shape, Op::Leaf { .. }) if std::ptr::eq(shape, facts::interface()) => Types::ANY,
            (Shape::Const(data), _) => Types::of(data),
            (Shape::Bool, _) => Types::BOOL,
            (Shape::Int, _) => Types::INT,
            (Shape::Float, _) => Types::FLOAT,
            (Shape::List { .. } | Shape::Fields(..), _) => Types::SEQUENCE,
            (Shape::Map { .. }, _) if sym.traits.has(Traits::OPAQUE) => Types::DICT | Types::OTHER,
            (Shape::Map { .. }, _) => Types::DICT,
            (Shape::Str, _) if is_made_here => Types::STR,
            // It may stand for output of which only one part is there, and keeps its type.
            (Shape::Str, op) if sym.traits.has(Traits::OPAQUE) && !(op == Op::Concat && has_known_piece()) => {
                Types::ANY
            }
            (Shape::Str, _) if self.settings.dialect.keeps_types() => Types::STR,
            (Shape::Str, _) if self.settings.config.jinja2_native && !sym.is_fact() => Types::ANY,
            (Shape::Str, _) if sym.is_plain_text() => Types::STR,
            (Shape::Str, _) => Types::STR | Types::LIST | Types::DICT,
        }
    }

    /// Whether `value`, which `expr` gave, is a `range`. From 2.19 a variable can hold one.
    pub(super) fn is_range(&mut self, expr: &Expr, value: &Value) -> bool {
        let is_numbers = |items: &[Data]| matches!(items, [Data::Int(_), ..]);
        if !self.settings.dialect.refuses_ranges() {
            return false;
        }
        let mut name = match expr.kind {
            ExprKind::Name(name) if value.as_known().and_then(Data::as_slice).is_some_and(is_numbers) => name,
            _ => return is_range_call(expr),
        };
        for _ in 0..MOST_ALIASES {
            let written = if self.template.binds(name) { None } else { self.env.as_written(name) };
            let Some(LazyKind::Template(snippet)) = written.map(|lazy| lazy.value.kind) else { break };
            match &snippet.template().body[..] {
                [Stmt::Output(Expr { kind: ExprKind::Name(next), .. })] => name = *next,
                [Stmt::Output(only)] => return is_range_call(only),
                _ => break,
            }
        }
        false
    }

    /// Where the operand gets these types under `when`, in words that quote no value.
    pub(super) fn origin(&mut self, operand: Operand, types: Types, when: Cond) -> Option<(Span, String)> {
        let (mut expr, described) = (operand.expr?, types.describe());
        while let ExprKind::Filter(input, applied) = &expr.kind {
            if !matches!(applied.name.as_str(), "default" | "d" | "mandatory") {
                return Some((applied.span, format!("`{}` gives {described}", applied.name)));
            }
            let undefined = self.peek(input).0.value.undefined();
            if (self.path & when).implies(undefined) {
                return Some((applied.span, format!("the default is used, which is {described}")));
            }
            expr = input;
        }
        let name = root(expr).filter(|name| !self.template.binds(*name))?;
        let is_whole = matches!(expr.kind, ExprKind::Name(_));
        let is_fact = operand.value.as_sym().is_some_and(Sym::is_fact);
        let Some(span) = self.env.defined_at(name, self.path & when).filter(|span| span.in_file()) else {
            let what = if is_fact { "Ansible gathers this fact as" } else { "this is" };
            return Some((expr.span, format!("{what} {described}")));
        };
        let is_templated = !self.settings.dialect.keeps_types()
            && !self.settings.config.jinja2_native
            && self.env.as_written(name).is_some_and(|lazy| matches!(lazy.value.kind, LazyKind::Template(_)));
        Some((
            span,
            match (is_whole, is_templated && types.meets(Types::STR)) {
                (true, true) => format!("`{name}` is a template, which before Ansible 2.19 gives a number as text"),
                (true, false) => format!("`{name}` gets {described} here"),
                (false, _) => format!("`{name}` gets its value here, with {described} in it"),
            },
        ))
    }
}

/// The name that a read starts with.
pub(super) fn root(expr: &Expr) -> Option<Name> {
    match &expr.kind {
        ExprKind::Name(name) => Some(*name),
        ExprKind::Attr(base, _) | ExprKind::Item(base, _) => root(base),
        _ => None,
    }
}

pub(super) fn is_dict_view(expr: &Expr) -> bool {
    let ExprKind::Call(callee, _) = &expr.kind else { return false };
    matches!(callee.kind, ExprKind::Attr(_, name) if matches!(name.as_str(), "keys" | "values" | "items"))
}

fn is_range_call(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(callee, _) if matches!(callee.kind, ExprKind::Name(name) if name == "range"))
}

/// YAML reads `2024-01-31` as a date, which is kept as text.
pub(super) fn may_be_a_date(data: &Data) -> bool {
    let fits = |(byte, shape): (&u8, u8)| if shape == b'-' { *byte == shape } else { byte.is_ascii_digit() };
    let start = data.as_str().and_then(|text| text.as_bytes().get(..10));
    start.is_some_and(|start| start.iter().zip(*b"0000-00-00").all(fits))
}

//! Finds operations that must raise, given the types of their operands.
//!
//! Each check raises a fault under the alternatives that cannot fit, and returns their condition, so that the caller
//! goes on with the others. Where an operand may or may not fit, nothing is reported. That is noted as a [`Risk`],
//! which counts only in a task that is expected to fail.

use playproof_graph::{
    Name, Span,
    jinja::ast::{Args, BinaryOp, CompareOp, Expr, ExprKind},
};

use super::{
    Arguments, Environment, Interpreter,
    operands::{Operand, root},
};
use crate::{
    ansible::python::{self, Fit, FunctionKind, Raising, Types, Unbound},
    domain::{Cond, Doubt, Fault, Mark, Risk, Sym, Traits, Value, shapes},
    rules::Rule,
};

/// The arguments of a call as they are written.
#[derive(Clone, Copy, Default)]
pub(super) struct Written<'a> {
    pub input: Option<&'a Expr>,
    pub args: Option<&'a Args>,
}

impl<'a> Written<'a> {
    pub fn operand(self, index: usize, value: &'a Value) -> Operand<'a> {
        let rest = self.args.into_iter().flat_map(Args::iter);
        Operand { value, expr: self.input.into_iter().chain(rest).nth(index) }
    }
}

impl<E: Environment> Interpreter<'_, E> {
    /// Runs `work` where `broken` does not hold.
    pub(super) fn unless(&mut self, broken: Cond, work: impl FnOnce(&mut Self) -> Value) -> Value {
        match self.decide(broken) {
            Cond::FALSE => work(self),
            Cond::TRUE => Value::opaque(),
            _ => self.under(!broken, work),
        }
    }

    pub(super) fn risk(&mut self, risk: Risk) {
        if self.log.risks.last() != Some(&(self.path, risk)) {
            self.log.risks.push((self.path, risk));
        }
    }

    /// The condition under which what Python 2 allowed raises.
    pub(super) fn on_python_3(&self) -> Cond {
        if !self.settings.dialect.may_run_on_python_2() {
            return Cond::TRUE;
        }
        Sym::named(None, "<python 3>".into(), &shapes::BOOL, Traits::STATE).truth()
    }

    pub(super) fn check_binary(&mut self, op: BinaryOp, span: Span, operands: [Operand; 2]) -> Cond {
        let [left, right] = operands;
        let is_unsafe_text = right.value.as_sym().is_some() && self.types(right).meets(Types::STR);
        if is_unsafe_text && self.settings.dialect.unsafe_text_takes_any_operand() {
            let is_taken = op == BinaryOp::Mod || (op == BinaryOp::Add && self.types(left).meets(Types::NUMBER));
            if is_taken {
                self.risk(Risk::Unknown);
                return Cond::FALSE;
            }
        }
        let word = |left: String, right: String| match op {
            BinaryOp::Add => format!("`+` cannot add {right} to {left}"),
            BinaryOp::Sub => format!("`-` cannot subtract {right} from {left}"),
            BinaryOp::Mul => format!("`*` cannot multiply {left} by {right}"),
            BinaryOp::Div | BinaryOp::FloorDiv | BinaryOp::Mod => format!("{left} cannot be divided by {right}"),
            BinaryOp::Pow => format!("`**` cannot raise {left} to the power of {right}"),
        };
        self.check_pair(span, operands, Cond::TRUE, &|left, right| python::binary_fit(op, left, right), &word)
    }

    pub(super) fn check_comparison(&mut self, op: CompareOp, span: Span, operands: [Operand; 2]) -> Cond {
        let fit = |left, right| python::comparison_fit(op, left, right);
        match op {
            CompareOp::Eq | CompareOp::Ne => Cond::FALSE,
            CompareOp::In | CompareOp::NotIn => {
                self.check_pair(span, operands, Cond::TRUE, &fit, &|a, b| format!("`in` cannot look for {a} in {b}"))
            }
            _ => {
                let python = if self.settings.dialect.may_run_on_python_2() { " under Python 3" } else { "" };
                let word = |a, b| format!("{a} cannot be ordered against {b}{python}");
                self.check_pair(span, operands, self.on_python_3(), &fit, &word)
            }
        }
    }

    /// `what` needs the operand to have one of the `wanted` types.
    pub(super) fn check_type(&mut self, span: Span, what: &str, wanted: Types, operand: Operand) -> Cond {
        self.check_operand(span, &|| what.to_owned(), wanted, &|found| Fit::of(found, wanted), operand)
    }

    pub(super) fn check_call(
        &mut self,
        kind: FunctionKind,
        name: Name,
        arguments: &Arguments,
        written: Written,
    ) -> Cond {
        let Some(signature) = python::signature(kind, &name) else { return Cond::FALSE };
        let is_symbolic = !arguments.are_concrete() && !arguments.is_table();
        match signature.raising {
            Raising::OnBadInput if is_symbolic => self.risk(Risk::RunTime),
            Raising::OnRareInput if is_symbolic => self.risk(Risk::Unknown),
            _ => {}
        }
        let names = Vec::from_iter(arguments.named.iter().map(|(name, _)| *name));
        let is_spread = written.args.is_some_and(|args| args.star.is_some() || args.double_star.is_some());
        let bound = signature.bind(arguments.positional.len(), &names);
        if is_spread {
            self.risk(Risk::Unknown);
            return Cond::FALSE;
        }
        let span = self.site.span;
        let mut broken = Cond::FALSE;
        match bound {
            Ok(parameters) => {
                let typed = parameters.iter().zip(arguments.values()).enumerate();
                for (index, (parameter, value)) in typed {
                    let Some(parameter) = parameter.filter(|it| it.types != Types::ANY) else { continue };
                    if index > 0 && value.traits().has(Traits::SYMBOLIC) {
                        self.risk(Risk::Unknown);
                    }
                    let what = || match (index, kind, parameter.name) {
                        (0, FunctionKind::Filter | FunctionKind::Test, _) | (_, _, "*") => format!("`{name}`"),
                        (_, _, parameter) => format!("the `{parameter}` of `{name}`"),
                    };
                    let (fit, operand) = (|found| parameter.fit(found), written.operand(index, value));
                    broken |=
                        self.under(!broken, |eval| eval.check_operand(span, &what, parameter.types, &fit, operand));
                }
            }
            Err(unbound) => {
                let message = match unbound {
                    Unbound::TooMany => format!("`{name}` is given too many arguments"),
                    Unbound::Missing(parameter) => format!("`{name}` is not given its `{parameter}`"),
                    Unbound::NoSuchName(_) if self.text != Mark::PUBLIC => {
                        format!("`{name}` has no parameter of this name")
                    }
                    Unbound::NoSuchName(parameter) => format!("`{name}` has no parameter `{parameter}`"),
                };
                self.raise(Cond::TRUE, Fault::other(Rule::TypeMismatch, span, message));
                broken = Cond::TRUE;
            }
        }

        broken
    }

    /// Calling a method that the receiver lacks fails as reading a key that it lacks does.
    pub(super) fn check_method(&mut self, method: Name, receiver: Operand) -> Cond {
        if python::always_has_method(self.types(receiver), &method) {
            return Cond::FALSE;
        }
        // A namespace or an imported template, which is kept as a map, may hold something to call.

        let is_local = receiver.expr.and_then(root).is_some_and(|name| self.template.binds(name));
        if is_local && receiver.value.arms().iter().any(|(_, arm)| arm.has_entry(&method)) {
            return Cond::FALSE;
        }
        let python_3 = if python::is_python_2_method(&method) { self.on_python_3() } else { Cond::TRUE };
        let mut broken = Cond::FALSE;
        for (when, types) in self.types_by_arm(receiver) {
            if python::may_have_method(types, &method) {
                self.risk(Risk::Unknown);
                continue;
            }
            let is_gone = python::is_python_2_method(&method) && types.meets(Types::DICT | Types::STR);
            let message =
                format!("{} has no method `{method}`{}", types.describe(), if is_gone { " in Python 3" } else { "" });
            let fault = self.mismatch(self.site.span, message, when, &[(receiver, types)]);
            self.raise(when & python_3, Fault { hard: false, read: self.site.read, ..fault });
            broken |= when & python_3;
        }
        broken
    }

    fn check_pair(
        &mut self,
        span: Span,
        [left, right]: [Operand; 2],
        only_if: Cond,
        fit: &dyn Fn(Types, Types) -> Fit,
        word: &dyn Fn(String, String) -> String,
    ) -> Cond {
        if fit(self.types(left), self.types(right)) == Fit::Always {
            return Cond::FALSE;
        }
        let (mut broken, rights) = (Cond::FALSE, self.types_by_arm(right));
        for (first, a) in self.types_by_arm(left) {
            for &(second, b) in &rights {
                let when = first & second;
                match fit(a, b) {
                    Fit::Always => {}
                    Fit::Sometimes => self.risk(Risk::Unknown),
                    Fit::Never if !self.path.meets(when) => {}
                    Fit::Never => {
                        let fault =
                            self.mismatch(span, word(a.describe(), b.describe()), when, &[(left, a), (right, b)]);
                        self.raise(when & only_if, fault.help_if(pair_help(a, b).map(String::from)));
                        broken |= when & only_if;
                    }
                }
            }
        }
        broken
    }

    fn check_operand(
        &mut self,
        span: Span,
        what: &dyn Fn() -> String,
        wanted: Types,
        fit: &dyn Fn(Types) -> Fit,
        operand: Operand,
    ) -> Cond {
        if fit(self.types(operand)) == Fit::Always {
            return Cond::FALSE;
        }
        let mut broken = Cond::FALSE;
        for (when, found) in self.types_by_arm(operand) {
            match fit(found) {
                Fit::Always => {}
                Fit::Sometimes => self.risk(Risk::Unknown),
                Fit::Never => {
                    let needed = wanted.without(Types::FALSY).describe();
                    let message = format!("{} needs {needed}, and is given {}", what(), found.describe());
                    let fault = self.mismatch(span, message, when, &[(operand, found)]);
                    self.raise(when, fault.help_if(help(found, wanted).map(String::from)));
                    broken |= when;
                }
            }
        }
        broken
    }

    fn mismatch(&mut self, span: Span, message: String, when: Cond, operands: &[(Operand, Types)]) -> Fault {
        // The empty one is the likelier to be wrong, and else the first.
        let culprit =
            operands.iter().rev().find(|(_, types)| types.is_within(Types::FALSY)).into_iter().chain(operands);
        let name = culprit.filter_map(|(operand, _)| first_name(operand.expr?)).next();
        let outer = self.site;
        let trace = operands.iter().filter_map(|(operand, types)| self.origin(*operand, *types, when)).collect();
        self.site = outer;
        // An empty password only holds the place of the real one. So may any empty value, without an inventory.
        let has_stand_in = self.env.has_stand_in();
        let holds_place = |(operand, types): &&(Operand, Types)| {
            let is_supplied = |name: Name| Mark::of_name(&name) == Mark::SENSITIVE || has_stand_in;
            types.is_within(Types::FALSY & (Types::NULL | Types::STR))
                && operand.expr.and_then(first_name).is_some_and(is_supplied)
        };
        let read = operands.iter().find(holds_place).and_then(|(operand, _)| Some(unfiltered(operand.expr?).span));
        let fault = Fault {
            doubt: read.map(|_| Doubt::Placeholder),
            read,
            ..Fault::other(Rule::TypeMismatch, span, message).traced(trace)
        };
        name.into_iter().fold(fault, Fault::about)
    }
}

/// The variable that an operand is computed from.
fn first_name(expr: &Expr) -> Option<Name> {
    root(unfiltered(expr))
}

fn unfiltered(expr: &Expr) -> &Expr {
    if let ExprKind::Filter(input, _) = &expr.kind { unfiltered(input) } else { expr }
}

fn help(found: Types, wanted: Types) -> Option<&'static str> {
    Some(match () {
        () if found == Types::NULL && wanted.meets(Types::LIST | Types::DICT) => {
            "give it a value, or replace null as in `default([], true)`; a plain `default` lets null through"
        }
        () if found.is_within(Types::METHOD) => "call the method with `()`, or read the key with `['...']`",
        () if found.is_within(Types::OMIT) => "apply `default(omit)` last, or choose with `... if ... else omit`",
        () if found.meets(Types::STR) && wanted.meets(Types::INT) => "convert it with `| int`",
        () if found.is_within(Types::NUMBER) && wanted.meets(Types::STR) && !wanted.meets(Types::LIST) => {
            "convert it with `| string`"
        }
        _ => return None,
    })
}

fn pair_help(left: Types, right: Types) -> Option<&'static str> {
    let mixes = |a: Types, b: Types| (left.meets(a) && right.meets(b)) || (left.meets(b) && right.meets(a));
    match () {
        () if mixes(Types::VIEW | Types::RANGE, Types::LIST) => Some("add `| list`"),
        () if mixes(Types::STR, Types::NUMBER) => {
            Some("convert the text with `| int`, compare versions with `is version(...)`, or join text with `~`")
        }
        () if mixes(Types::STR, Types::LIST) => Some("put the string in a list, and write `[]` for an empty one"),
        () if left.is_within(Types::DICT) && right.is_within(Types::DICT) => Some("merge dicts with `combine`"),
        () => help(left, right).or(help(right, left)),
    }
}

//! `when` and the other keywords that hold bare expressions.

use playproof_graph::{
    Data, Span,
    jinja::{
        self,
        ast::{Expr, ExprKind, Stmt, Template},
        walk,
    },
    lazy::{Lazy, Snippet, is_template},
    playbook::Conditional,
    span::Offsets,
};

use super::{Arguments, Environment, Interpreter, operands::Operand};
use crate::{
    ansible::{python::Types, tables::Shape},
    domain::{BlindSpot, Cause, Cond, Fault, Obstacle, Op, Raised, Sym, Unchecked, Value, shapes},
    report::{Repair, Rule},
};

impl<E: Environment> Interpreter<'_, E> {
    /// Evaluates the entries in order, each only where those before it hold. An entry that fails is false,
    /// unless only its type is wrong: then what it guards is analyzed as it will be once that is mended.
    pub fn conditionals<'c>(&mut self, entries: impl IntoIterator<Item = &'c Conditional>) -> Cond {
        self.all_hold(entries, false, Cond::FALSE)
    }

    /// The `when` of a task, whose failure `stops` the host. An entry that cannot but fail there is false as written,
    /// and unknown once it is mended, so that the faults behind it show in the same run.
    pub fn task_conditionals<'c>(&mut self, entries: impl IntoIterator<Item = &'c Conditional>, stops: Cond) -> Cond {
        self.all_hold(entries, false, stops)
    }

    /// The `that` of an `assert`, where one template may give a list of conditions.
    pub fn assertions(&mut self, entries: &[Conditional]) -> Cond {
        self.all_hold(entries, true, Cond::FALSE)
    }

    fn all_hold<'c>(&mut self, entries: impl IntoIterator<Item = &'c Conditional>, listed: bool, mended: Cond) -> Cond {
        let mut holds = Cond::TRUE;
        for entry in entries {
            if !self.path.meets(holds) {
                return Cond::FALSE;
            }
            holds &= self.under(holds, |eval| {
                // What a conditional reads decides whether something happens, but is no part of any value.
                let inputs = std::mem::take(&mut eval.inputs);
                let before = eval.log.raised.len();
                let truth = eval.conditional(entry, listed);
                let stops = |raised: &&Raised| raised.fault.is_real() && !raised.fault.is_only_mistyped;
                let faults = eval.log.raised[before..].iter().filter(stops);
                let failed = Cond::any(faults.clone().map(Raised::cond));
                let is_sure = |raised: &&Raised| raised.path.as_written().implies(raised.missing.as_written());
                let hopeless = mended & Cond::any(faults.filter(is_sure).map(|raised| raised.cond().as_written()));
                eval.inputs = inputs;
                if hopeless.is_false() {
                    return truth & !failed;
                }
                let once_mended = Sym::blocked(Obstacle::FailingConditional(entry.span()), Vec::new(), &shapes::BOOL);
                (truth & !failed) | (hopeless & failed & BlindSpot::matter() & once_mended.truth())
            });
        }
        holds
    }

    /// The value of a bare expression, as in `debug: var=`.
    pub fn bare(&mut self, entry: &Conditional) -> Value {
        match entry {
            Conditional::Text(snippet) if is_template(&snippet.text) => self.snippet(snippet, false),
            Conditional::Text(snippet) => self.expression(snippet.expression(), false),
            Conditional::Other(lazy) => self.lazy(lazy),
        }
    }

    /// From 2.19, text that a template has put together is not trusted, so it cannot be the `var` of a `debug`.
    pub fn check_unspliced(&mut self, var: &Conditional) {
        let Conditional::Text(snippet) = var else { return };
        let is_text = |part: &Stmt| matches!(part, Stmt::Text(text) if !text.trim().is_empty());
        if self.settings.dialect.needs_trusted_expressions()
            && is_template(&snippet.text)
            && snippet.template().body.iter().any(is_text)
        {
            let message = "from Ansible 2.19, the `var` of `debug` cannot be built from `{{ }}`";
            let help = "write it as one expression, such as `table[key]` or `lookup('vars', name)`";
            let fault = Fault::other(Rule::UnsupportedVersion, snippet.span(), message);
            self.raise(Cond::TRUE, fault.help(help));
        }
    }

    /// A keyword or argument that Ansible reads as a bool, such as `ignore_errors: yes`.
    pub fn switch(&mut self, setting: Option<&Lazy>) -> Option<Cond> {
        let value = self.lazy(setting?);
        Some(self.as_switch(value))
    }

    pub fn as_switch(&mut self, value: Value) -> Cond {
        let value = if let Value::Known(Data::Bool(_)) = value {
            value
        } else {
            self.filter("bool".into(), Arguments::of([value]))
        };
        self.truth(&value)
    }

    pub fn expression(&mut self, template: &Template, renders_literals: bool) -> Value {
        self.separately(|eval| {
            eval.template.renders_literals = renders_literals;
            eval.inline(template, true)
        })
    }

    fn conditional(&mut self, entry: &Conditional, listed: bool) -> Cond {
        let mark = self.log.raised.len();
        let value = match entry {
            Conditional::Other(lazy) if matches!(lazy.as_const(), Some(Data::None)) => return Cond::TRUE,
            Conditional::Other(lazy) => self.lazy(lazy),
            Conditional::Text(snippet) if snippet.text.trim().is_empty() => return Cond::TRUE,
            Conditional::Text(snippet) => self.conditional_text(snippet, listed),
        };
        if self.settings.dialect.needs_boolean_conditionals() && !self.settings.config.allow_broken_conditionals {
            self.check_boolean(&value, entry.span());
        }
        let truth = self.phrased_truth(&value, entry.span());
        match entry {
            Conditional::Text(snippet) if self.settings.dialect.guesses_defined() => {
                self.guess_defined(snippet.expression(), mark, truth)
            }
            _ => truth,
        }
    }

    fn conditional_text(&mut self, snippet: &Snippet, listed: bool) -> Value {
        let (dialect, text) = (self.settings.dialect, snippet.text.trim());
        let is_whole = text.starts_with('{') && text.ends_with('}');
        if is_template(text) && (is_whole || !dialect.needs_trusted_expressions()) {
            let rendered = self.snippet(snippet, false);
            if dialect.needs_trusted_expressions() {
                self.check_trusted(snippet, &rendered);
            }
            return self.each_arm(&rendered, |eval, rendered| eval.evaluate_again(rendered, snippet.span(), listed));
        }
        let template = snippet.expression();
        if is_template(text) && !template.errors.is_empty() {
            let fault = Fault::other(
                Rule::InvalidConditional,
                snippet.span(),
                "from Ansible 2.19, a conditional cannot be built from `{{ }}`",
            );
            self.raise(Cond::TRUE, fault.help("remove the `{{` and `}}`: a conditional is already an expression"));
            return Value::opaque();
        }
        let value = self.expression(template, is_template(text));
        if dialect.bare_conditionals()
            && matches!(template.body.as_slice(), [Stmt::Output(Expr { kind: ExprKind::Name(_), .. })])
        {
            return self.each_arm(&value, |eval, value| match eval.settle(value).as_str() {
                None if let Some(number) = value.as_sym().and_then(Sym::spelled_number) => number.clone().into(),
                Some("" | "false" | "False" | "0") => Cond::FALSE.into(),
                Some(text) if text.contains(' ') => {
                    eval.forgiving(|eval| eval.evaluate_again(value, snippet.span(), false)).0
                }
                _ => value.clone(),
            });
        }
        value
    }

    fn check_trusted(&mut self, snippet: &Snippet, rendered: &Value) {
        let untrusted = self.untrusted_text(snippet.template(), rendered);
        if !untrusted.is_false() {
            let message =
                "this gives text that a template or a host has made, which from Ansible 2.19 cannot be a conditional";
            let help = "write one expression without `{{ }}`; `| bool` reads the text `True` or `False`";
            let fault = Fault::other(Rule::InvalidConditional, snippet.span(), message).help(help);
            self.raise(untrusted, Fault { is_only_mistyped: true, ..fault });
        }
    }

    /// A conditional that renders to text is an expression once more.
    fn evaluate_again(&mut self, rendered: &Value, span: Span, listed: bool) -> Value {
        match self.settle(rendered) {
            Value::Known(Data::Str(text)) if !text.trim().is_empty() => {
                let template = jinja::parse_expression(&text, &Offsets::verbatim(Span { end: span.start, ..span }));
                let outer = self.text;
                self.text |= self.inputs;
                let value = self.expression(&template, false);
                self.text = outer;
                value
            }
            list if list.is_list() && listed => {
                let mut holds = Cond::TRUE;
                for item in self.items(&list) {
                    holds &= !item.when
                        | self.under(holds & item.when, |eval| {
                            let value =
                                eval.each_arm(&item.value, |eval, text| eval.evaluate_again(text, span, listed));
                            eval.truth(&value)
                        });
                }
                holds.into()
            }
            Value::Sym(sym) if matches!(sym.shape, Shape::Str) => {
                // Text that is known but for some pieces still names its variables, which are not followed.
                if sym.op == Op::Concat {
                    self.give_up(BlindSpot::new(Unchecked::UnknownExpression, span));
                }
                Sym::opaque_call("eval", vec![sym.into()], &shapes::BOOL).into()
            }
            other => other,
        }
    }

    fn check_boolean(&mut self, value: &Value, span: Span) {
        for (when, arm) in value.arms().iter() {
            let type_name = match (self.settle(arm), arm.as_sym().map(|sym| sym.shape)) {
                (Value::Known(Data::Bool(_)), _) => continue,
                (Value::Known(data), _) => data.type_name(),
                (_, Some(Shape::Str)) => "str",
                (_, Some(Shape::Int)) => "int",
                _ if arm.is_list() => "list",
                (_, Some(Shape::Float)) => "float",
                _ if arm.is_map() || matches!(arm, Value::View(_)) => "dict",
                _ if let types = self.types(Operand { value: arm, expr: None })
                    && !types.meets(Types::BOOL | Types::OTHER)
                    && types != Types::NOTHING =>
                {
                    if types == Types::METHOD {
                        "method"
                    } else {
                        "str or NoneType"
                    }
                }
                _ => continue,
            };
            let fault = Fault::other(
                Rule::InvalidConditional,
                span,
                format!("this gives a value of type {type_name}, and from Ansible 2.19 a conditional must give a bool"),
            );
            let is_convertible = match self.settle(arm) {
                Value::Known(Data::Str(text)) => {
                    let text = text.trim().to_lowercase();
                    ["true", "false", "yes", "no", "0"].contains(&&*text) || text.starts_with(['[', '{'])
                }
                Value::Known(data) => matches!(data, Data::Int(_) | Data::Float(_)),
                _ => !arm.is_list() && !arm.is_map(),
            };
            let fault = Fault { repair: Some(Repair::MakeBoolean { is_convertible }), ..fault };
            self.raise(
                *when,
                Fault {
                    is_only_mistyped: true,
                    ..fault.help("make the test explicit, with `| bool`, `| length > 0` or `is truthy`")
                },
            );
        }
    }

    /// Old versions answer a conditional that trips over a name from an `is defined` test of it, wherever that stands.
    fn guess_defined(&mut self, template: &Template, mark: usize, mut truth: Cond) -> Cond {
        if self.log.raised.len() == mark {
            return truth;
        }
        let mut tests = Vec::new();
        let mut negated = Vec::new();
        walk::each_expr(&template.body, &mut |expr| match &expr.kind {
            // `a is not defined` is written as one test; `not a is defined` is not.
            ExprKind::Not(inner) if inner.span.start == expr.span.start => negated.push(inner.span),
            ExprKind::Test(subject, test) if matches!(test.name.as_str(), "defined" | "undefined") => {
                if let ExprKind::Name(name) | ExprKind::Attr(_, name) = subject.kind {
                    tests.push((name, test.name == "undefined", expr.span));
                }
            }
            _ => {}
        });
        for raised in self.log.raised.split_off(mark) {
            match tests
                .iter()
                .find(|(tested, ..)| matches!(raised.fault.cause, Cause::Name { name, of: None } if name == *tested))
            {
                Some((_, wants_undefined, span)) => {
                    truth = raised.cond().pick((*wants_undefined != negated.contains(span)).into(), truth)
                }
                None => self.log.raised.push(raised),
            }
        }
        truth
    }
}

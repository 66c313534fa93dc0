//! Which text Ansible 2.19 refuses to evaluate as an expression.
//!
//! It trusts a string that is written as a value in a file, and only while that very string is passed on. Whatever a
//! template makes is untrusted, even a literal in it, and so is what a host returns.

use playproof_graph::{
    Data,
    jinja::ast::{Expr, ExprKind, Stmt, Template},
    lazy::{Lazy, LazyKind},
};

use super::{Environment, Interpreter};
use crate::{
    ansible::tables::Shape,
    domain::{Cond, Op, Traits, Value},
};

/// The filters that give a new string, even if it equals their input.
const MAKE_TEXT: [&str; 7] = ["format", "join", "lower", "regex_replace", "replace", "trim", "upper"];
/// A variable is followed through this many that only pass it on.
const MOST_PASSES: usize = 8;

/// Whether any text that the value comes to is surely of the template's own making.
pub fn makes_text(written: &Lazy) -> bool {
    matches!(&written.kind, LazyKind::Template(snippet) if body_makes_text(&snippet.template().body))
}

impl<E: Environment> Interpreter<'_, E> {
    /// The condition under which `rendered`, the value of `template`, is untrusted text.
    pub(super) fn untrusted_text(&mut self, template: &Template, rendered: &Value) -> Cond {
        let (mut text, mut of_the_run) = (Cond::FALSE, Cond::FALSE);
        for (when, arm) in rendered.arms().iter() {
            match self.settle(arm) {
                Value::Known(Data::Str(known)) if !known.trim().is_empty() => text |= *when,
                Value::Sym(sym) if matches!(sym.shape, Shape::Str) && !sym.traits.has(Traits::OPAQUE) => {
                    // The answer to a prompt is trusted.
                    let is_prompt = matches!(sym.op, Op::Leaf { owner: None, serial: 0, .. });
                    of_the_run |= *when & (!is_prompt).into();
                }
                _ => {}
            }
        }
        if text.is_false() { of_the_run } else { of_the_run | (text & self.is_made(template, MOST_PASSES)) }
    }

    fn is_made(&mut self, template: &Template, passes: usize) -> Cond {
        let Some(Stmt::Output(Expr { kind: ExprKind::Name(name), span })) = sole(&template.body) else {
            return body_makes_text(&template.body).into();
        };
        match self.env.as_written(*name).map(|written| written.value.kind) {
            Some(LazyKind::Template(snippet)) if passes > 0 => self.is_made(snippet.template(), passes - 1),
            _ => self.env.variable(None, *name, *span).made_by_a_template,
        }
    }
}

fn is_blank(part: &Stmt) -> bool {
    matches!(part, Stmt::Text(text) if text.trim().is_empty())
}

fn sole(body: &[Stmt]) -> Option<&Stmt> {
    let mut parts = body.iter().filter(|part| !is_blank(part));
    parts.next().filter(|_| parts.next().is_none())
}

fn body_makes_text(body: &[Stmt]) -> bool {
    match sole(body) {
        Some(Stmt::Output(expr)) => is_new(expr),
        Some(Stmt::If { branches, otherwise }) => {
            branches.iter().all(|(_, body)| body_makes_text(body)) && body_makes_text(otherwise)
        }
        _ => body.iter().all(is_blank) || body.iter().any(|part| matches!(part, Stmt::Text(_)) && !is_blank(part)),
    }
}

fn is_new(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Const(_) | ExprKind::Concat(_) | ExprKind::Binary(..) => true,
        ExprKind::If { then, otherwise, .. } => is_new(then) && otherwise.as_deref().is_none_or(is_new),
        ExprKind::Filter(_, filter) if filter.name == "ternary" => {
            filter.args.named.is_empty() && filter.args.positional.iter().all(is_new)
        }
        ExprKind::Filter(_, filter) => MAKE_TEXT.contains(&filter.name.as_str()),
        _ => false,
    }
}

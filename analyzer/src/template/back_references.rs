//! Finds a value that runs into a regex back-reference: `\1` followed by `8080` refers to group 18.

use playproof_graph::{
    Data,
    jinja::ast::{Applied, BinaryOp, Expr, ExprKind, Stmt},
    lazy::{Lazy, LazyKind},
};

use super::{Arguments, Environment, Interpreter, arguments::Pure, locals::alias_of};
use crate::{
    ansible::{
        python,
        python::{EscapeKind, Returns},
    },
    domain::{Cond, Fault, Op, Value},
    report::Rule,
};

impl<E: Environment> Interpreter<'_, E> {
    /// Checks the replacement of `replace`, or of `lineinfile` with `backrefs`.
    pub fn check_replacement(&mut self, replacement: &Lazy) {
        let LazyKind::Template(snippet) = &replacement.kind else { return };
        for pair in snippet.template().body.windows(2) {
            if let [Stmt::Text(before), Stmt::Output(spliced)] = pair {
                self.check_splice(before, spliced);
            }
        }
    }

    pub(super) fn check_regex_replace(&mut self, applied: &Applied) {
        fn parts<'a>(expr: &'a Expr, out: &mut Vec<&'a Expr>) {
            match &expr.kind {
                ExprKind::Concat(inner) => inner.iter().for_each(|part| parts(part, out)),
                ExprKind::Binary(BinaryOp::Add, left, right) => {
                    [left, right].into_iter().for_each(|part| parts(part, out))
                }
                _ => out.push(expr),
            }
        }
        let named = applied.args.named.iter().find(|(name, _)| *name == "replacement").map(|(_, expr)| expr);
        let mut flat = Vec::new();
        applied.args.positional.get(1).or(named).into_iter().for_each(|replacement| parts(replacement, &mut flat));
        for pair in flat.windows(2) {
            if let ExprKind::Const(Data::Str(before)) = &pair[0].kind {
                self.check_splice(before, pair[1]);
            }
        }
    }

    fn check_splice(&mut self, before: &str, spliced: &Expr) {
        let Some(written) = python::replacement_escapes(before).pop().filter(|escape| escape.range.end == before.len())
        else {
            return;
        };
        let EscapeKind::Group(group) = written.kind else { return };
        let site = self.site;
        let value = self.forgiving(|eval| eval.used(spliced)).0;
        self.each_arm(&value, |eval, value| {
            let text = eval.concat(vec![value.clone()]);
            let text = text
                .as_sym()
                .and_then(|sym| sym.args.first())
                .filter(|first| first.is_concrete() && text.as_sym().is_some_and(|sym| sym.op == Op::Concat))
                .unwrap_or(&text);
            let start = eval.apply(
                Pure::Filter("regex_search".into()),
                Returns::Any,
                Arguments::of([text.clone(), Value::text(r"^\d{1,2}")]),
            );
            if let Some(digits) = eval.settle(&start).as_str()
                && let Some(read) = python::replacement_escapes(&format!("{before}{digits}"))
                    .pop()
                    .filter(|read| read.range != written.range)
            {
                let name = alias_of(spliced).map_or("this value".into(), |name| format!("`{name}`"));
                let effect = match read.kind {
                    EscapeKind::Group(_) => "a reference to another group",
                    EscapeKind::Octal => "an octal escape, which silently corrupts the result",
                };
                let message = format!("{name} starts with a digit, which turns `\\{group}` before it into {effect}");
                let fault = Fault::other(Rule::BackReference, spliced.span, message)
                    .help(format!("write `\\g<{group}>` instead of `\\{group}`"));
                eval.raise(Cond::TRUE, alias_of(spliced).into_iter().fold(fault, Fault::about));
            }
            Value::NONE
        });
        self.site = site;
    }
}

//! The parser's side of `testdata/tools/jinja_parity.py`.
//!
//! Each line of input is `[kind, text]`, where the kind is `file`, `scalar` or `expression`. Each line of output has the
//! first error, or else the tree, with nodes named as Jinja2 names them.

use std::io::{self, BufRead, Write};

use playproof_graph::{
    Data, Span,
    jinja::{
        self,
        ast::{Applied, Args, Expr, ExprKind, Macro, Stmt, Target},
    },
    span::Offsets,
};
use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().lines() {
        let (kind, text): (String, String) = serde_json::from_str(&line?)?;
        let parse = match kind.as_str() {
            "file" => jinja::parse_file,
            "scalar" => jinja::parse_template,
            _ => jinja::parse_expression,
        };
        let template = parse(&text, &Offsets::verbatim(Span { end: text.len() as u32, ..Span::default() }));
        match template.errors.first() {
            Some(error) => writeln!(output, "{}", json!({"error": error.message}))?,
            None => writeln!(output, "{}", json!({"tree": body(&template.body)}))?,
        }
    }
    output.flush()
}

/// Adjacent texts are joined.
fn body(statements: &[Stmt]) -> Value {
    let mut nodes = Vec::new();
    for node in statements.iter().filter(|stmt| !matches!(stmt, Stmt::Unset(..))).map(statement) {
        match (nodes.last_mut(), node) {
            (Some(Value::String(before)), Value::String(text)) => before.push_str(&text),
            (_, node) => nodes.push(node),
        }
    }
    nodes.into()
}

fn statement(stmt: &Stmt) -> Value {
    let chain = |filters: &[Applied]| filters.iter().fold(Value::Null, |input, filter| apply("Filter", input, filter));
    match stmt {
        Stmt::Text(text) => json!(**text),
        Stmt::Output(value) => expr(value),
        Stmt::If { branches, otherwise } => {
            json!(["If", each(branches, |(test, then)| json!([expr(test), body(then)])), body(otherwise)])
        }
        Stmt::For(it) => {
            let (bodies, filter) = ([body(&it.body), body(&it.otherwise)], it.filter.as_ref().map(expr));
            json!(["For", target(&it.target), expr(&it.source), bodies[0], bodies[1], filter, it.recursive])
        }
        Stmt::Set { target: to, value } => json!(["Assign", target(to), expr(value)]),
        Stmt::SetBlock { target: to, filters, body: inner } => {
            json!(["AssignBlock", target(to), chain(filters), body(inner)])
        }
        Stmt::FilterBlock { filters, body: inner } => json!(["FilterBlock", body(inner), chain(filters)]),
        Stmt::With { bindings, body: inner } => {
            json!(["With", each(bindings, |(to, _)| target(to)), each(bindings, |(_, value)| expr(value)), body(inner)])
        }
        Stmt::Macro(it) => callable("Macro", json!(*it.name), it),
        Stmt::CallBlock { call, caller } => callable("CallBlock", expr(call), caller),
        Stmt::Block { block, scoped } => json!(["Block", *block.name, body(&block.body), scoped]),
        Stmt::Extends(name) => json!(["Extends", expr(name)]),
        Stmt::Include { name, ignore_missing, with_context } => {
            json!(["Include", expr(name), with_context, ignore_missing])
        }
        Stmt::Import { name, alias, with_context } => json!(["Import", expr(name), **alias, with_context]),
        Stmt::FromImport { name, names, with_context } => {
            json!(["FromImport", expr(name), each(names, |(name, alias)| json!([**name, **alias])), with_context])
        }
        Stmt::Do(_, value) => json!(["ExprStmt", expr(value)]),
        Stmt::Unset(_) => unreachable!("it is left out, since it is not written"),
        Stmt::Break(_) => json!(["Break"]),
        Stmt::Continue(_) => json!(["Continue"]),
    }
}

fn callable(kind: &str, head: Value, definition: &Macro) -> Value {
    let defaults: Value = definition.params.iter().filter_map(|(_, default)| default.as_ref().map(expr)).collect();
    json!([kind, head, each(&definition.params, |(name, _)| json!(["Name", **name])), defaults, body(&definition.body)])
}

fn target(to: &Target) -> Value {
    match to {
        Target::Name(name, _) => json!(["Name", **name]),
        Target::Tuple(targets) => json!(["Tuple", each(targets, target)]),
        Target::Attribute(namespace, name, _) => json!(["NSRef", **namespace, **name]),
    }
}

fn expr(node: &Expr) -> Value {
    match &node.kind {
        ExprKind::Const(Data::Bool(flag)) => json!(["Const", flag]),
        ExprKind::Const(Data::Int(number)) => json!(["Const", number]),
        ExprKind::Const(Data::Float(number)) => json!(["Const", number]),
        ExprKind::Const(data) => json!(["Const", data.as_str()]),
        ExprKind::Name(name) => json!(["Name", **name]),
        ExprKind::Attr(base, name) => json!(["Getattr", expr(base), **name]),
        ExprKind::Item(base, key) => json!(["Getitem", expr(base), expr(key)]),
        ExprKind::Slice(base, bounds) => {
            let [start, stop, step] = bounds.each_ref().map(|bound| bound.as_ref().map(expr));
            json!(["Getitem", expr(base), ["Slice", start, stop, step]])
        }
        ExprKind::List(items) => json!(["List", each(items, expr)]),
        ExprKind::Tuple(items) => json!(["Tuple", each(items, expr)]),
        ExprKind::Dict(entries) => {
            json!(["Dict", each(entries, |(key, value)| json!(["Pair", expr(key), expr(value)]))])
        }
        ExprKind::Not(operand) => json!(["Not", expr(operand)]),
        ExprKind::Neg(operand) => json!(["Neg", expr(operand)]),
        ExprKind::Pos(operand) => json!(["Pos", expr(operand)]),
        ExprKind::And(left, right) => json!(["And", expr(left), expr(right)]),
        ExprKind::Or(left, right) => json!(["Or", expr(left), expr(right)]),
        ExprKind::Binary(operator, left, right) => json!([format!("{operator:?}"), expr(left), expr(right)]),
        ExprKind::Concat(parts) => json!(["Concat", each(parts, expr)]),
        ExprKind::Compare(first, rest) => {
            json!([
                "Compare",
                expr(first),
                each(rest, |(operator, operand)| json!([format!("{operator:?}"), expr(operand)]))
            ])
        }
        ExprKind::If { test, then, otherwise } => {
            json!(["CondExpr", expr(test), expr(then), otherwise.as_deref().map(expr)])
        }
        ExprKind::Filter(input, filter) => apply("Filter", expr(input), filter),
        ExprKind::Test(input, test) => apply("Test", expr(input), test),
        ExprKind::Call(callee, args) => with_arguments(vec![json!("Call"), expr(callee)], args),
        ExprKind::Error => json!(["Error"]),
    }
}

fn apply(kind: &str, input: Value, plugin: &Applied) -> Value {
    with_arguments(vec![json!(kind), input, json!(*plugin.name)], &plugin.args)
}

fn with_arguments(mut node: Vec<Value>, args: &Args) -> Value {
    node.push(each(&args.positional, expr));
    node.push(each(&args.named, |(name, value)| json!(["Keyword", **name, expr(value)])));
    node.extend([&args.star, &args.double_star].map(|rest| rest.as_ref().map_or(Value::Null, expr)));
    node.into()
}

fn each<T>(items: &[T], show: impl Fn(&T) -> Value) -> Value {
    items.iter().map(show).collect()
}

//! Walks over a template's tree. The parser bounds its depth, so they may recurse.

use rustc_hash::FxHashSet;

use super::ast::{Applied, Args, Expr, ExprKind, Macro, Stmt, Target, Template};
use crate::{Name, Span};

/// Every use of a name that the template does not surely assign first. The span covers the attribute path too.
pub fn reads(template: &Template) -> Vec<(Name, Span)> {
    free_names(&template.body, true)
}

/// The names that Jinja2, from 2.9, looks up on entering the frame with this body, each with its first use.
///
/// An `if` is part of the frame, taken or not. The body of a loop, a macro or any other block is a frame of its own.
pub fn frame_names(body: &[Stmt]) -> Vec<(Name, Span)> {
    let mut names = free_names(body, false);
    let mut seen = FxHashSet::default();
    names.retain(|&(name, _)| seen.insert(name));
    names
}

/// Visits every expression at any depth, each before its children.
pub fn each_expr<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Expr)) {
    for stmt in body {
        match stmt {
            Stmt::Text(_) | Stmt::Unset(_) | Stmt::Break(_) | Stmt::Continue(_) => {}
            Stmt::Output(expr)
            | Stmt::Set { value: expr, .. }
            | Stmt::Extends(expr)
            | Stmt::Include { name: expr, .. }
            | Stmt::Import { name: expr, .. }
            | Stmt::FromImport { name: expr, .. }
            | Stmt::Do(_, expr) => expr.each(visit),
            Stmt::If { branches, otherwise } => {
                for (test, body) in branches {
                    test.each(visit);
                    each_expr(body, visit);
                }
                each_expr(otherwise, visit);
            }
            Stmt::For(repeat) => {
                repeat.source.each(visit);
                repeat.filter.iter().for_each(|filter| filter.each(visit));
                each_expr(&repeat.body, visit);
                each_expr(&repeat.otherwise, visit);
            }
            Stmt::SetBlock { filters, body, .. } | Stmt::FilterBlock { filters, body } => {
                arguments(filters).for_each(|argument| argument.each(visit));
                each_expr(body, visit);
            }
            Stmt::With { bindings, body } => {
                bindings.iter().for_each(|(_, value)| value.each(visit));
                each_expr(body, visit);
            }
            Stmt::Macro(definition) | Stmt::Block { block: definition, .. } => {
                defaults(definition).for_each(|default| default.each(visit));
                each_expr(&definition.body, visit);
            }
            Stmt::CallBlock { call, caller } => {
                defaults(caller).for_each(|default| default.each(visit));
                call.each(visit);
                each_expr(&caller.body, visit);
            }
        }
    }
}

impl Expr {
    /// Visits the direct children, in the order in which they are written.
    pub fn children<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match &self.kind {
            ExprKind::Const(_) | ExprKind::Name(_) | ExprKind::Error => {}
            ExprKind::Attr(inner, _) | ExprKind::Not(inner) | ExprKind::Neg(inner) | ExprKind::Pos(inner) => {
                visit(inner);
            }
            ExprKind::Item(left, right)
            | ExprKind::And(left, right)
            | ExprKind::Or(left, right)
            | ExprKind::Binary(_, left, right) => {
                visit(left);
                visit(right);
            }
            ExprKind::Slice(base, bounds) => {
                visit(base);
                bounds.iter().flatten().for_each(visit);
            }
            ExprKind::List(items) | ExprKind::Tuple(items) | ExprKind::Concat(items) => items.iter().for_each(visit),
            ExprKind::Dict(entries) => entries.iter().flat_map(|(key, value)| [key, value]).for_each(visit),
            ExprKind::Compare(first, rest) => {
                visit(first);
                rest.iter().map(|(_, operand)| operand).for_each(visit);
            }
            ExprKind::If { test, then, otherwise } => {
                visit(then);
                visit(test);
                otherwise.as_deref().into_iter().for_each(visit);
            }
            ExprKind::Filter(input, applied) | ExprKind::Test(input, applied) => {
                visit(input);
                applied.args.iter().for_each(visit);
            }
            ExprKind::Call(callee, args) => {
                visit(callee);
                args.iter().for_each(visit);
            }
        }
    }

    /// Visits this expression and all below it.
    pub fn each<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children(&mut |child| child.each(visit));
    }
}

impl Args {
    pub fn iter(&self) -> impl Iterator<Item = &Expr> {
        let named = self.named.iter().map(|(_, value)| value);
        self.positional.iter().chain(named).chain(&self.star).chain(&self.double_star)
    }
}

fn arguments(filters: &[Applied]) -> impl Iterator<Item = &Expr> {
    filters.iter().flat_map(|filter| filter.args.iter())
}

fn defaults(definition: &Macro) -> impl Iterator<Item = &Expr> {
    definition.params.iter().filter_map(|(_, default)| default.as_ref())
}

pub(super) fn free_names(body: &[Stmt], enters_frames: bool) -> Vec<(Name, Span)> {
    let mut scope = Scope { enters_frames, ..Scope::default() };
    scope.frame(body);
    scope.free
}

#[derive(Default)]
struct Scope<'a> {
    enters_frames: bool,
    /// The names surely assigned at this point. A block truncates it on leaving.
    locals: indexmap::IndexSet<Name, rustc_hash::FxBuildHasher>,
    /// Macros wait for the end of their frame, since they see what it assigns after them.
    macros: Vec<&'a Macro>,
    free: Vec<(Name, Span)>,
}

impl<'a> Scope<'a> {
    fn frame(&mut self, body: &'a [Stmt]) {
        let waiting = self.macros.len();
        body.iter().for_each(|stmt| self.stmt(stmt));
        for definition in self.macros.split_off(waiting) {
            self.callable(definition);
        }
    }

    fn inner(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.enters_frames {
            let outer = self.locals.len();
            walk(self);
            self.locals.truncate(outer);
        }
    }

    fn callable(&mut self, definition: &'a Macro) {
        self.inner(|scope| {
            scope.locals.extend(["varargs", "kwargs", "caller"].map(Name::from));
            scope.locals.extend(definition.params.iter().map(|&(name, _)| name));
            defaults(definition).for_each(|default| scope.expr(default));
            scope.frame(&definition.body);
        });
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::Text(_) | Stmt::Unset(_) | Stmt::Break(_) | Stmt::Continue(_) => {}
            Stmt::Output(expr) | Stmt::Extends(expr) | Stmt::Include { name: expr, .. } | Stmt::Do(_, expr) => {
                self.expr(expr);
            }
            Stmt::If { branches, otherwise } => self.branches(branches, otherwise),
            Stmt::For(repeat) => {
                self.expr(&repeat.source);
                self.inner(|scope| {
                    scope.assign(&repeat.target);
                    repeat.filter.iter().for_each(|filter| scope.expr(filter));
                    scope.locals.insert("loop".into());
                    scope.frame(&repeat.body);
                });
                self.inner(|scope| scope.frame(&repeat.otherwise));
            }
            Stmt::Set { target, value } => {
                self.expr(value);
                self.assign(target);
            }
            Stmt::SetBlock { target, filters, body } => {
                self.inner(|scope| {
                    scope.frame(body);
                    arguments(filters).for_each(|argument| scope.expr(argument));
                });
                self.assign(target);
            }
            Stmt::FilterBlock { filters, body } => {
                arguments(filters).for_each(|argument| self.expr(argument));
                self.inner(|scope| scope.frame(body));
            }
            Stmt::With { bindings, body } => {
                bindings.iter().for_each(|(_, value)| self.expr(value));
                self.inner(|scope| {
                    bindings.iter().for_each(|(target, _)| scope.assign(target));
                    scope.frame(body);
                });
            }
            Stmt::Macro(definition) => {
                self.locals.insert(definition.name);
                self.macros.push(definition);
            }
            Stmt::CallBlock { call, caller } => {
                self.expr(call);
                self.callable(caller);
            }
            Stmt::Block { block, .. } => self.inner(|scope| {
                scope.locals.insert("super".into());
                scope.frame(&block.body);
            }),
            Stmt::Import { name, alias, .. } => {
                self.expr(name);
                self.locals.insert(*alias);
            }
            Stmt::FromImport { name, names, .. } => {
                self.expr(name);
                self.locals.extend(names.iter().map(|&(_, alias)| alias));
            }
        }
    }

    /// Only what every branch assigns is local afterwards.
    fn branches(&mut self, branches: &'a [(Expr, Vec<Stmt>)], otherwise: &'a [Stmt]) {
        let outer = self.locals.len();
        let mut common: Option<Vec<Name>> = None;
        for (test, body) in branches.iter().map(|(test, body)| (Some(test), &body[..])).chain([(None, otherwise)]) {
            test.into_iter().for_each(|test| self.expr(test));
            body.iter().for_each(|stmt| self.stmt(stmt));
            match &mut common {
                Some(common) => common.retain(|name| self.locals.contains(name)),
                None => common = Some(self.locals[outer..].iter().copied().collect()),
            }
            self.locals.truncate(outer);
        }
        self.locals.extend(common.into_iter().flatten());
    }

    fn assign(&mut self, target: &Target) {
        match target {
            Target::Name(name, _) => {
                self.locals.insert(*name);
            }
            Target::Tuple(targets) => targets.iter().for_each(|target| self.assign(target)),
            Target::Attribute(namespace, _, span) => self.read(*namespace, *span),
        }
    }

    fn expr(&mut self, expr: &Expr) {
        self.path(expr, expr.span);
    }

    /// `whole` is the span of the attribute path that `expr` begins.
    fn path(&mut self, expr: &Expr, whole: Span) {
        match &expr.kind {
            ExprKind::Name(name) => self.read(*name, whole),
            ExprKind::Attr(base, _) => self.path(base, whole),
            ExprKind::Item(base, key) => {
                self.path(base, whole);
                self.expr(key);
            }
            ExprKind::Call(callee, args) => {
                // A method's name is no part of the path.
                self.expr(if let ExprKind::Attr(receiver, _) = &callee.kind { receiver } else { callee });
                args.iter().for_each(|argument| self.expr(argument));
            }
            _ => expr.children(&mut |child| self.expr(child)),
        }
    }

    fn read(&mut self, name: Name, span: Span) {
        // `self` is the template itself.
        if !self.locals.contains(&name) && name != "self" {
            self.free.push((name, span));
        }
    }
}

//! The mentions in Jinja, and in the constants around it.

use playproof_graph::{
    Data, Name, Span,
    jinja::{
        ast::{Args, BinaryOp, Expr, ExprKind, Stmt, Target, Template},
        walk,
    },
    lazy::{Lazy, LazyKind, is_template},
};
use rustc_hash::FxHashSet;

use super::{
    How, Mention, ScopeId, Usage,
    computed::{Shape, is_in_name, words},
};

pub(super) struct Scanner<'a> {
    pub usage: &'a mut Usage,
    pub scope: ScopeId,
}

/// What one template has shown so far.
#[derive(Default)]
struct Seen<'t> {
    /// The `vars` and `hostvars[x]` of which a key is taken, and the keys that are thus accounted for.
    settled: FxHashSet<*const Expr>,
    has_whole: bool,
    strings: Vec<(&'t str, Span)>,
    keys: Vec<(Name, Span)>,
}

impl Scanner<'_> {
    pub fn mention(&mut self, name: Name, span: Span, how: How) {
        self.usage.mentions.entry(name).or_default().push(Mention { span, how, scope: self.scope });
    }

    pub fn template(&mut self, template: &Template) {
        let free = walk::reads(template);
        free.iter().for_each(|&(name, span)| self.mention(name, span, How::InScope));
        let free = FxHashSet::from_iter(free.into_iter().map(|(name, _)| name));
        let mut seen = Seen::default();
        walk::each_expr(&template.body, &mut |expr| {
            if let ExprKind::Name(name) = expr.kind
                && !free.contains(&name)
            {
                self.mention(name, expr.span, How::Local);
            }
            self.expression(expr, &mut seen);
        });
        self.conditional_assignments(&template.body, &free, false);
        self.text_of(&template.body);
        self.usage.computed.is_open |= seen.has_whole;
        let how = if seen.has_whole { How::Possible } else { How::Spelled };
        seen.keys.into_iter().for_each(|(key, span)| self.mention(key, span, how));
        for (text, span) in seen.strings {
            if seen.has_whole {
                words(text).for_each(|(_, word)| self.mention(word.into(), span, how));
                self.filter_of_names(text, span);
            } else {
                self.string(text, span);
            }
        }
    }

    /// The constant parts of a value.
    pub fn constants(&mut self, value: &Lazy) {
        match &value.kind {
            LazyKind::Const(data) => self.data(data, value.span),
            LazyKind::List(items) => items.iter().for_each(|item| self.constants(item)),
            LazyKind::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| self.constants(part));
            }
            LazyKind::Template(_) | LazyKind::Vault(_) => {}
        }
    }

    fn data(&mut self, data: &Data, span: Span) {
        match data {
            Data::Str(text) => self.string(text, span),
            Data::List(items) | Data::Tuple(items) => items.iter().for_each(|item| self.data(item, span)),
            Data::Dict(entries) => entries.iter().flat_map(|(key, it)| [key, it]).for_each(|it| self.data(it, span)),
            _ => {}
        }
    }

    /// A string may be a name, or Jinja that is rendered later.
    fn string(&mut self, text: &str, span: Span) {
        if is_template(text) {
            words(text).for_each(|(_, word)| self.mention(word.into(), span, How::Possible));
        } else if !text.is_empty() && text.chars().all(is_in_name) {
            self.mention(text.into(), span, How::Spelled);
        }
    }

    /// An expression comes before its children.
    fn expression<'t>(&mut self, expr: &'t Expr, seen: &mut Seen<'t>) {
        let is_settled = seen.settled.contains(&std::ptr::from_ref(expr));
        seen.has_whole |= !is_settled && (holder(expr).is_some() || is_named(expr, "hostvars"));
        match &expr.kind {
            ExprKind::Attr(base, key) => {
                let span = Span { start: expr.span.end.saturating_sub(key.len() as u32), ..expr.span };
                match holder(base) {
                    _ if is_named(base, "hostvars") && !is_listing(key) => seen.settle(base),
                    Some(how) if !is_listing(key) => {
                        seen.settle(base);
                        self.mention(*key, span, how);
                    }
                    _ => seen.keys.push((*key, span)),
                }
            }
            ExprKind::Item(base, _) if is_named(base, "hostvars") => seen.settle(base),
            ExprKind::Item(base, key) => self.key_of(base, key, seen),
            ExprKind::Compare(key, rest) => rest.iter().take(1).for_each(|(_, base)| self.key_of(base, key, seen)),
            ExprKind::Call(callee, args) => self.call(callee, args, seen),
            ExprKind::Filter(_, applied) => match (applied.name.as_str(), &applied.args.positional[..]) {
                ("extract", [container, key, ..]) => self.extracted(container, key, seen),
                ("map", [filter, container, key, ..]) if constant(filter) == Some("extract") => {
                    self.extracted(container, key, seen);
                }
                _ => {}
            },
            ExprKind::Const(Data::Str(text)) if !is_settled => seen.strings.push((text, expr.span)),
            ExprKind::Const(data) if !is_settled => self.data(data, expr.span),
            ExprKind::Concat(_) | ExprKind::Binary(BinaryOp::Add | BinaryOp::Mod, ..) if !is_settled => {
                self.usage.computed.add_text(shape(expr), expr.span);
            }
            _ => {}
        }
    }

    fn call<'t>(&mut self, callee: &'t Expr, args: &'t Args, seen: &mut Seen<'t>) {
        match (&callee.kind, &args.positional[..]) {
            (ExprKind::Attr(base, method), [key, ..]) if *method == "get" => self.key_of(base, key, seen),
            (ExprKind::Name(function), [plugin, terms @ ..]) if ["lookup", "query", "q"].contains(&&**function) => {
                match constant(plugin).and_then(|name| name.rsplit('.').next()) {
                    Some("vars") => {
                        self.usage.computed.is_open |= args.star.is_some();
                        terms.iter().for_each(|term| self.named_by(term, How::InScope, seen));
                    }
                    Some("varnames" | "merge_variables") => {
                        for term in terms.iter().chain(&args.star) {
                            self.usage.computed.add_search(shape(term).0.join(".*"), term.span);
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn key_of<'t>(&mut self, base: &'t Expr, key: &'t Expr, seen: &mut Seen<'t>) {
        if let Some(how) = holder(base) {
            seen.settle(base);
            self.named_by(key, how, seen);
        }
    }

    fn extracted<'t>(&mut self, container: &'t Expr, path: &'t Expr, seen: &mut Seen<'t>) {
        if is_named(container, "hostvars") {
            seen.settle(container);
            let key = if let ExprKind::List(keys) = &path.kind { keys.first().unwrap_or(path) } else { path };
            match &key.kind {
                ExprKind::Const(Data::List(keys)) if let Some(Data::Str(first)) = keys.first() => {
                    seen.settle(key);
                    self.mention(Name::from(first), key.span, How::OfHost);
                }
                _ => self.named_by(key, How::OfHost, seen),
            }
        }
    }

    /// `name` gives the name of a variable that is read.
    fn named_by<'t>(&mut self, name: &'t Expr, how: How, seen: &mut Seen<'t>) {
        seen.settle(name);
        match constant(name) {
            Some(text) if !is_template(text) => self.mention(text.into(), name.span, how),
            _ => self.usage.computed.add_read(shape(name), name.span),
        }
    }

    /// Beside all the variables of a host, `'^nginx_'` is likely to select some of them.
    fn filter_of_names(&mut self, text: &str, span: Span) {
        let is_partial = text.starts_with(['^', '_']) || text.ends_with(['$', '_']) || text.contains(".*");
        if is_partial && text.contains(char::is_alphabetic) && !text.contains(' ') {
            self.usage.computed.add_search(text.to_owned(), span);
        }
    }

    /// `{{ item }}_port` may be a name.
    fn text_of(&mut self, body: &[Stmt]) {
        let pieces = body.iter().map(|stmt| if let Stmt::Text(text) = stmt { Some(&**text) } else { None });
        if let Some(Stmt::Output(expr)) = body.iter().find(|stmt| matches!(stmt, Stmt::Output(_))) {
            self.usage.computed.add_text(Shape::new(pieces), expr.span);
        }
    }

    /// After a `set` in one branch, a read may be of the variable or of the template's own name.
    fn conditional_assignments(&mut self, body: &[Stmt], free: &FxHashSet<Name>, in_branch: bool) {
        for stmt in body {
            match stmt {
                Stmt::Set { target: Target::Name(name, span), .. }
                | Stmt::SetBlock { target: Target::Name(name, span), .. }
                    if in_branch && free.contains(name) =>
                {
                    self.mention(*name, *span, How::Possible);
                }
                Stmt::If { branches, otherwise } => {
                    let bodies = branches.iter().map(|(_, body)| body).chain([otherwise]);
                    bodies.for_each(|body| self.conditional_assignments(body, free, true));
                }
                Stmt::For(repeat) => self.conditional_assignments(&repeat.body, free, false),
                _ => {}
            }
        }
    }
}

impl<'t> Seen<'t> {
    fn settle(&mut self, expr: &'t Expr) {
        self.settled.insert(expr);
    }
}

/// How a key of this expression is read, if its keys are variables.
fn holder(expr: &Expr) -> Option<How> {
    match &expr.kind {
        ExprKind::Name(name) if *name == "vars" => Some(How::InScope),
        ExprKind::Item(base, _) if is_named(base, "hostvars") => Some(How::OfHost),
        ExprKind::Attr(base, host) if is_named(base, "hostvars") && !is_listing(host) => Some(How::OfHost),
        _ => None,
    }
}

fn is_listing(method: &str) -> bool {
    matches!(method, "get" | "items" | "iteritems" | "keys" | "values")
}

fn is_named(expr: &Expr, wanted: &str) -> bool {
    matches!(expr.kind, ExprKind::Name(name) if name == wanted)
}

fn constant(expr: &Expr) -> Option<&str> {
    if let ExprKind::Const(data) = &expr.kind { data.as_str() } else { None }
}

fn shape(expr: &Expr) -> Shape {
    let mut found = Vec::new();
    pieces(expr, &mut found);
    Shape::new(found)
}

fn pieces<'t>(expr: &'t Expr, found: &mut Vec<Option<&'t str>>) {
    let mut around = |text: &'t str, open: char, close: &dyn Fn(char) -> bool| {
        for (index, part) in text.split(open).enumerate() {
            let after = part.trim_start_matches(|it| !close(it));
            found.extend(if index == 0 { vec![Some(part)] } else { vec![None, after.get(1..)] });
        }
    };
    match &expr.kind {
        ExprKind::Const(Data::Str(text)) if is_template(text) => {
            let parts = text.split("{{").map(|part| part.split_once("}}").map_or(part, |(_, after)| after));
            found.extend(parts.flat_map(|part| [None, Some(part)]).skip(1));
        }
        ExprKind::Const(Data::Str(text)) => found.push(Some(text)),
        ExprKind::Concat(parts) => parts.iter().for_each(|part| pieces(part, found)),
        ExprKind::Binary(BinaryOp::Add, left, right) => [left, right].into_iter().for_each(|it| pieces(it, found)),
        ExprKind::Binary(BinaryOp::Mod, format, _) if let Some(text) = constant(format) => {
            around(text, '%', &|it| it.is_ascii_alphabetic());
        }
        ExprKind::Filter(format, applied)
            if applied.name == "format"
                && let Some(text) = constant(format) =>
        {
            around(text, '%', &|it| it.is_ascii_alphabetic());
        }
        ExprKind::Call(callee, _)
            if let ExprKind::Attr(format, method) = &callee.kind
                && *method == "format"
                && let Some(text) = constant(format) =>
        {
            around(text, '{', &|it| it == '}');
        }
        _ => found.push(None),
    }
}

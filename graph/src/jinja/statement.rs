//! Statements, with the checks that Jinja2 makes when it compiles them.

use std::sync::Arc;

use super::{
    ast::{Applied, Expr, ExprKind, For, Macro, Stmt, Target},
    expression::constant,
    lexer::Piece,
    parser::{Parser, normalize_line_breaks},
    token::{Kind, is_space},
    walk,
};
use crate::{Name, Span, Version};

impl Parser<'_> {
    /// Statements up to the end of the text, or to a tag that ends an open block.
    pub(super) fn statements(&mut self) -> Vec<Stmt> {
        let mut body = Vec::with_capacity(1);
        while !self.context.at_end_tag {
            match self.next_piece() {
                Piece::End => break,
                Piece::Nothing => {}
                Piece::Text(range) => body.push(Stmt::Text(normalize_line_breaks(&self.text[range]).into())),
                Piece::Output => {
                    body.push(Stmt::Output(self.tuple(Self::expression)));
                    self.end_tag();
                }
                Piece::Statement if self.context.open.iter().any(|ends| ends.contains(&self.word())) => {
                    self.context.at_end_tag = true;
                }
                Piece::Statement => self.statement(&mut body),
            }
        }
        body
    }

    fn statement(&mut self, body: &mut Vec<Stmt>) {
        if self.token().kind != Kind::Name {
            return self.unexpected("the name of a tag");
        }
        let (word, span) = (self.word(), self.take());
        let parse: fn(&mut Self, Span) -> Stmt = match word {
            "if" => Self::if_block,
            "for" => Self::for_block,
            "set" => Self::set,
            "filter" => Self::filter_block,
            "with" => Self::with_block,
            "autoescape" => Self::autoescape_block,
            "macro" => Self::macro_block,
            "call" => Self::call_block,
            "block" => Self::named_block,
            "extends" => Self::extends,
            "include" => Self::include,
            "import" => Self::import,
            "from" => Self::import_names,
            "do" => |parser, span| Stmt::Do(span, parser.tuple(Self::expression)),
            "break" => |parser, span| Stmt::Break(parser.loop_control(span)),
            "continue" => |parser, span| Stmt::Continue(parser.loop_control(span)),
            "print" => return self.print(body),
            _ if word.starts_with("end") || matches!(word, "else" | "elif") => {
                return self.refuse(span, format!("this `{word}` belongs to no open block"));
            }
            _ => return self.refuse(span, format!("Jinja has no tag `{word}`")),
        };
        let outer = self.context.frame;
        body.push(parse(self, span));
        self.context.frame = outer;
        if !self.context.at_end_tag {
            self.end_tag();
        }
    }

    /// Finishes the current tag, and parses the body after it. Returns which of `ends` came next, if any did.
    fn body(&mut self, opener: Span, ends: &'static [&'static str]) -> (Vec<Stmt>, Option<&'static str>) {
        self.eat(":");
        self.end_tag();
        self.context.open.push(ends);
        let body = self.nested(Self::statements).unwrap_or_default();
        self.context.open.pop();
        let end = ends.iter().copied().find(|end| self.context.at_end_tag && self.eat(end));
        match end {
            Some(_) => self.context.at_end_tag = false,
            None => self.report(opener, format!("this `{}` is never closed with `{}`", &ends[0][3..], ends[0])),
        }
        (body, end)
    }

    /// What follows, up to the end of the statement, is in a frame of its own.
    fn enter_frame(&mut self) {
        self.context.frame.inner = true;
        self.context.frame.in_branch = false;
    }

    fn if_block(&mut self, span: Span) -> Stmt {
        self.context.frame.in_branch = true;
        let mut branches = Vec::with_capacity(1);
        loop {
            let test = self.tuple(Self::unconditional);
            let (body, end) = self.body(span, &["endif", "elif", "else"]);
            branches.push((test, body));
            match end {
                Some("elif") => {}
                Some("else") => return Stmt::If { branches, otherwise: self.body(span, &["endif"]).0 },
                _ => return Stmt::If { branches, otherwise: Vec::new() },
            }
        }
    }

    fn for_block(&mut self, span: Span) -> Stmt {
        self.context.frame.in_for = true;
        let target = self.assigned(false);
        self.expect("in");
        let source = self.tuple(Self::unconditional);
        self.enter_frame();
        let filter = self.eat("if").then(|| self.expression());
        let recursive = self.eat("recursive");
        let in_outer_loop = std::mem::replace(&mut self.context.frame.in_loop, true);
        let (body, end) = self.body(span, &["endfor", "else"]);
        self.context.frame.in_loop = in_outer_loop && !recursive;
        let otherwise = if end == Some("else") { self.body(span, &["endfor"]).0 } else { Vec::new() };
        Stmt::For(Arc::new(For { target, source, filter, recursive, body, otherwise }))
    }

    fn loop_control(&mut self, span: Span) -> Span {
        if !self.context.frame.in_loop {
            self.refuse(span, "this is outside any loop");
        }
        span
    }

    fn set(&mut self, span: Span) -> Stmt {
        let start = self.token().start;
        let target = self.assigned(true);
        let target_span = self.since(start);
        if self.eat("=") {
            return Stmt::Set { target, value: self.tuple(Self::expression) };
        }
        if !self.at_end() && !matches!(self.word(), "|" | ":") {
            self.unexpected("`=`");
        }
        if self.has_failed() {
            return Stmt::Set { target, value: Expr { span: target_span, kind: ExprKind::Error } };
        }
        self.enter_frame();
        let name = if let Target::Name(name, _) = target { Some(name) } else { None };
        let filters = if self.eat("|") {
            self.feature(target_span, Version(2, 10), "a block assignment with a filter", name);
            self.filters()
        } else {
            self.feature(target_span, Version(2, 8), "a block assignment", name);
            Vec::new()
        };
        Stmt::SetBlock { target, filters, body: self.body(span, &["endset"]).0 }
    }

    fn filter_block(&mut self, span: Span) -> Stmt {
        self.enter_frame();
        Stmt::FilterBlock { filters: self.filters(), body: self.body(span, &["endfilter"]).0 }
    }

    fn filters(&mut self) -> Vec<Applied> {
        let mut filters = vec![self.filter()];
        while self.eat("|") {
            filters.push(self.filter());
        }
        filters
    }

    fn with_block(&mut self, span: Span) -> Stmt {
        self.feature(span, Version(2, 9), "`with` without its extension", None);
        let mut bindings = Vec::new();
        while !self.at_end() {
            if !bindings.is_empty() {
                self.expect(",");
            }
            let target = self.targets(false);
            self.expect("=");
            bindings.push((target, self.expression()));
        }
        self.enter_frame();
        Stmt::With { bindings, body: self.body(span, &["endwith"]).0 }
    }

    fn autoescape_block(&mut self, span: Span) -> Stmt {
        self.feature(span, Version(2, 9), "`autoescape` without its extension", None);
        self.enter_frame();
        self.expression();
        Stmt::With { bindings: Vec::new(), body: self.body(span, &["endautoescape"]).0 }
    }

    fn macro_block(&mut self, span: Span) -> Stmt {
        let (name, name_span) = self.variable();
        self.enter_frame();
        let params = self.parameters();
        Stmt::Macro(self.callable(span, &["endmacro"], Macro { span: name_span, name, params, body: Vec::new() }))
    }

    fn call_block(&mut self, span: Span) -> Stmt {
        let params = if self.word() == "(" { self.parameters() } else { Vec::new() };
        let call = self.expression();
        if !matches!(call.kind, ExprKind::Call(..)) {
            self.refuse(call.span, "`call` needs a call, such as `name()`");
        }
        self.enter_frame();
        let caller = Macro { span, name: "caller".into(), params, body: Vec::new() };
        Stmt::CallBlock { call, caller: self.callable(span, &["endcall"], caller) }
    }

    /// Adds the body to a macro.
    fn callable(&mut self, opener: Span, ends: &'static [&'static str], mut definition: Macro) -> Arc<Macro> {
        self.context.frame.in_loop = false;
        definition.body = self.body(opener, ends).0;
        if definition.params.iter().any(|(name, default)| *name == "caller" && default.is_none()) {
            let mut used = false;
            walk::each_expr(&definition.body, &mut |expr| {
                used |= matches!(expr.kind, ExprKind::Name(name) if name == "caller");
            });
            if used {
                self.report(definition.span, "a parameter named `caller` needs a default");
            }
        }
        Arc::new(definition)
    }

    fn parameters(&mut self) -> Vec<(Name, Option<Expr>)> {
        let mut params: Vec<(Name, Option<Expr>)> = Vec::new();
        self.expect("(");
        while !self.at_end() && self.word() != ")" {
            if !params.is_empty() {
                self.expect(",");
            }
            let (name, span) = self.variable();
            let default = self.eat("=").then(|| self.expression());
            if params.iter().any(|&(earlier, _)| earlier == name) {
                self.refuse(span, format!("there are two parameters named `{name}`"));
            } else if default.is_none() && params.last().is_some_and(|(_, default)| default.is_some()) {
                self.refuse(span, format!("`{name}` needs a default, since the parameter before it has one"));
            }
            params.push((name, default));
        }
        self.expect(")");
        params
    }

    fn named_block(&mut self, opener: Span) -> Stmt {
        let start = self.token().start;
        let name = Name::from(self.name("the name of a block"));
        let span = self.since(start);
        if self.context.block_names.contains(&name) {
            self.refuse(span, format!("there are two blocks named `{name}`"));
        }
        self.context.block_names.push(name);
        let (scoped, required) = (self.eat("scoped"), self.eat("required"));
        self.enter_frame();
        self.context.frame.in_loop = false;
        let (body, end) = self.body(opener, &["endblock"]);
        if end.is_some() {
            self.eat(&name);
        }
        if required {
            self.feature(span, Version(3, 0), "a required block", None);
            if !body.iter().all(|stmt| matches!(stmt, Stmt::Text(text) if text.chars().all(is_space))) {
                self.report(span, "a required block can hold only comments and whitespace");
            }
        }
        Stmt::Block { block: Arc::new(Macro { span, name, params: Vec::new(), body }), scoped }
    }

    fn extends(&mut self, span: Span) -> Stmt {
        if self.context.frame.inner {
            self.refuse(span, "`extends` cannot be inside any block but `if`");
        }
        Stmt::Extends(self.expression())
    }

    fn include(&mut self, _: Span) -> Stmt {
        let name = self.expression();
        let ignore_missing = self.eat_pair("ignore", "missing");
        Stmt::Include { name, ignore_missing, with_context: self.context_clause().unwrap_or(true) }
    }

    fn import(&mut self, _: Span) -> Stmt {
        let name = self.expression();
        self.expect("as");
        Stmt::Import { name, alias: self.variable().0, with_context: self.context_clause().unwrap_or(false) }
    }

    fn import_names(&mut self, _: Span) -> Stmt {
        let name = self.expression();
        self.expect("import");
        let mut names = Vec::new();
        let with_context = loop {
            if let Some(with_context) = self.context_clause() {
                break with_context;
            }
            let (imported, span) = self.variable();
            if imported.starts_with('_') {
                self.refuse(span, "a name that starts with an underscore cannot be imported");
            }
            names.push((imported, if self.eat("as") { self.variable().0 } else { imported }));
            if !self.eat(",") {
                break self.context_clause().unwrap_or(false);
            }
        };
        Stmt::FromImport { name, names, with_context }
    }

    fn context_clause(&mut self) -> Option<bool> {
        if self.eat_pair("with", "context") { Some(true) } else { self.eat_pair("without", "context").then_some(false) }
    }

    fn print(&mut self, body: &mut Vec<Stmt>) {
        let mut more = !self.at_end();
        while more {
            body.push(Stmt::Output(self.expression()));
            more = self.eat(",");
        }
        self.end_tag();
    }

    /// The target of a `for` or a `set`.
    fn assigned(&mut self, allows_attributes: bool) -> Target {
        let target = self.targets(allows_attributes);
        if self.context.frame.in_for
            && let Some(span) = assigns_loop(&target)
        {
            self.refuse(span, "`loop` cannot be assigned inside a `for`");
        }
        target
    }

    fn targets(&mut self, allows_attributes: bool) -> Target {
        let first = self.target(allows_attributes);
        if self.word() != "," {
            return first;
        }
        let mut targets = vec![first];
        while self.eat(",") && !self.at_end() && self.word() != ")" {
            targets.push(self.target(allows_attributes));
        }
        for target in &targets {
            if let Target::Attribute(namespace, _, span) = *target {
                self.feature(span, Version(3, 1), "unpacking into a namespace's attribute", Some(namespace));
            }
        }
        Target::Tuple(targets)
    }

    fn target(&mut self, allows_attributes: bool) -> Target {
        if self.eat("(") {
            let inner = if self.word() == ")" { None } else { self.nested(|parser| parser.targets(false)) };
            self.expect(")");
            return inner.unwrap_or(Target::Tuple(Vec::new()));
        }
        let start = self.token().start;
        let (name, span) = self.variable();
        if !(allows_attributes && self.eat(".")) {
            return Target::Name(name, span);
        }
        let attribute = self.name("the name of an attribute").into();
        self.feature(self.since(start), Version(2, 10), "an assignment to a namespace's attribute", Some(name));
        Target::Attribute(name, attribute, self.since(start))
    }

    /// A name that can be assigned.
    fn variable(&mut self) -> (Name, Span) {
        if constant(self.word()).is_some() {
            self.unexpected("a name");
        }
        let start = self.token().start;
        (self.name("a name").into(), self.since(start))
    }
}

fn assigns_loop(target: &Target) -> Option<Span> {
    match target {
        Target::Name(name, span) => (*name == "loop").then_some(*span),
        Target::Tuple(targets) => targets.iter().find_map(assigns_loop),
        Target::Attribute(..) => None,
    }
}

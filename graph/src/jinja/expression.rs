//! Expressions, by precedence climbing.

use std::borrow::Cow;

use super::{
    ast::{Applied, Args, BinaryOp, CompareOp, Expr, ExprKind, PluginUse},
    parser::{Parser, normalize_line_breaks},
    token::Kind,
};
use crate::{Data, Name, Version, literal};

/// How tightly an operator binds. Unlike in Python, `**` associates to the left, and `-` binds tighter than it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Compare,
    Sum,
    Concat,
    Product,
    Power,
    Unary,
}

impl<'a> Parser<'a> {
    /// One item, or a tuple of them without parentheses.
    pub(super) fn tuple(&mut self, item: fn(&mut Self) -> Expr) -> Expr {
        let start = self.token().start;
        let first = item(self);
        if self.word() != "," {
            return first;
        }
        let mut items = vec![first];
        while self.eat(",") && !self.at_end() && self.word() != ")" {
            items.push(item(self));
        }
        self.node(start, ExprKind::Tuple(items))
    }

    pub(super) fn expression(&mut self) -> Expr {
        self.child(Self::conditional)
    }

    /// An expression without an inline `if`, as `{% if %}` and `{% for %}` take.
    pub(super) fn unconditional(&mut self) -> Expr {
        self.operand(Level::Or)
    }

    /// The name and arguments of a filter, after its `|`.
    pub(super) fn filter(&mut self) -> Applied {
        let mut filter = self.plugin(false);
        if self.word() == "(" {
            filter.args = self.arguments();
        }
        filter
    }

    fn child(&mut self, parse: impl FnOnce(&mut Self) -> Expr) -> Expr {
        self.nested(parse).unwrap_or_else(|| self.node(self.token().start, ExprKind::Error))
    }

    fn operand(&mut self, level: Level) -> Expr {
        self.child(|parser| parser.binary(level))
    }

    fn conditional(&mut self) -> Expr {
        let (start, plugins) = (self.token().start, self.output.plugins.len());
        let mut expr = self.binary(Level::Or);
        while self.eat("if") {
            self.link();
            let test = Box::new(self.unconditional());
            let otherwise = self.eat("else").then(|| Box::new(self.expression()));
            expr = self.node(start, ExprKind::If { test, then: Box::new(expr), otherwise });
            self.output.plugins[plugins..].iter_mut().for_each(|plugin| plugin.in_branch = true);
        }
        expr
    }

    /// An expression whose operators bind at least as tightly as `level`.
    fn binary(&mut self, level: Level) -> Expr {
        let start = self.token().start;
        let mut left = if level <= Level::Not && self.eat("not") {
            let operand = Box::new(self.operand(Level::Not));
            self.node(start, ExprKind::Not(operand))
        } else {
            self.filtered()
        };
        while let Some((binds, operator)) = self.operator().filter(|&(binds, _)| binds >= level) {
            self.link();
            let kind = self.operation(left, binds, operator);
            left = self.node(start, kind);
        }
        left
    }

    fn operator(&self) -> Option<(Level, Option<BinaryOp>)> {
        Some(match self.word() {
            "" => return None,
            "or" => (Level::Or, None),
            "and" => (Level::And, None),
            "~" => (Level::Concat, None),
            "+" => (Level::Sum, Some(BinaryOp::Add)),
            "-" => (Level::Sum, Some(BinaryOp::Sub)),
            "*" => (Level::Product, Some(BinaryOp::Mul)),
            "/" => (Level::Product, Some(BinaryOp::Div)),
            "//" => (Level::Product, Some(BinaryOp::FloorDiv)),
            "%" => (Level::Product, Some(BinaryOp::Mod)),
            "**" => (Level::Power, Some(BinaryOp::Pow)),
            _ => (Level::Compare, self.comparison().map(|_| None)?),
        })
    }

    fn comparison(&self) -> Option<CompareOp> {
        Some(match self.word() {
            "==" => CompareOp::Eq,
            "!=" => CompareOp::Ne,
            "<" => CompareOp::Lt,
            "<=" => CompareOp::Le,
            ">" => CompareOp::Gt,
            ">=" => CompareOp::Ge,
            "in" => CompareOp::In,
            "not" if self.word_ahead(1) == "in" => CompareOp::NotIn,
            _ => return None,
        })
    }

    fn operation(&mut self, left: Expr, level: Level, operator: Option<BinaryOp>) -> ExprKind {
        let tighter = match level {
            Level::Or => Level::And,
            Level::And => Level::Not,
            Level::Sum => Level::Concat,
            Level::Product => Level::Power,
            Level::Compare => {
                let mut operands = Vec::new();
                while let Some(operator) = self.comparison() {
                    self.eat("not");
                    self.skip();
                    operands.push((operator, self.operand(Level::Sum)));
                }
                return ExprKind::Compare(Box::new(left), operands);
            }
            Level::Concat => {
                let mut parts = vec![left];
                while self.eat("~") {
                    parts.push(self.operand(Level::Product));
                }
                return ExprKind::Concat(parts);
            }
            Level::Not | Level::Power | Level::Unary => Level::Unary,
        };
        self.skip();
        let (left, right) = (Box::new(left), Box::new(self.operand(tighter)));
        match operator {
            Some(operator) => ExprKind::Binary(operator, left, right),
            None if level == Level::Or => ExprKind::Or(left, right),
            None => ExprKind::And(left, right),
        }
    }

    /// A value with its filters and tests.
    fn filtered(&mut self) -> Expr {
        let start = self.token().start;
        let mut expr = self.signed();
        while matches!(self.word(), "|" | "is" | "(") {
            self.link();
            let input = Box::new(expr);
            let kind = if self.eat("|") {
                ExprKind::Filter(input, Box::new(self.filter()))
            } else if self.eat("is") {
                self.test(start, input)
            } else {
                ExprKind::Call(input, Box::new(self.arguments()))
            };
            expr = self.node(start, kind);
        }
        expr
    }

    fn test(&mut self, start: usize, input: Box<Expr>) -> ExprKind {
        let negated = self.eat("not");
        let mut test = self.plugin(true);
        match (self.token().kind, self.word()) {
            (_, "(") => test.args = self.arguments(),
            (_, "is") => self.fail("one test cannot follow another without parentheses"),
            (_, "else" | "or" | "and") => {}
            (Kind::Name | Kind::Str | Kind::Int | Kind::Float, _) | (_, "[" | "{") => {
                test.args.positional.push(self.child(Self::signed));
            }
            _ => {}
        }
        let kind = ExprKind::Test(input, Box::new(test));
        if !negated {
            return kind;
        }
        self.link();
        ExprKind::Not(Box::new(self.node(start, kind)))
    }

    fn plugin(&mut self, is_test: bool) -> Applied {
        let start = self.token().start;
        let expected = if is_test { "the name of a test" } else { "the name of a filter" };
        let mut written = Cow::from(self.name(expected));
        while self.eat(".") {
            written.to_mut().extend([".", self.name(expected)]);
        }
        let short = ["ansible.builtin.", "ansible.legacy."].iter().find_map(|prefix| written.strip_prefix(prefix));
        let (span, name) = (self.since(start), Name::from(short.unwrap_or(&written)));
        if !name.is_empty() {
            self.output.plugins.push(PluginUse { span, name, is_test, in_branch: self.context.frame.in_branch });
        }
        Applied { span, name, is_builtin: written.starts_with("ansible.builtin."), args: Args::default() }
    }

    /// A value with its sign, attributes, subscripts and calls.
    fn signed(&mut self) -> Expr {
        let start = self.token().start;
        let mut expr = if let sign @ ("-" | "+") = self.word() {
            self.skip();
            let operand = Box::new(self.child(Self::signed));
            self.node(start, if sign == "-" { ExprKind::Neg(operand) } else { ExprKind::Pos(operand) })
        } else {
            self.primary()
        };
        while matches!(self.word(), "." | "[" | "(") {
            self.link();
            let base = Box::new(expr);
            let kind = if self.eat(".") {
                self.attribute(base)
            } else if self.eat("[") {
                self.subscript(base)
            } else {
                ExprKind::Call(base, Box::new(self.arguments()))
            };
            expr = self.node(start, kind);
        }
        expr
    }

    fn attribute(&mut self, base: Box<Expr>) -> ExprKind {
        if self.token().kind == Kind::Int {
            ExprKind::Item(base, Box::new(self.primary()))
        } else {
            ExprKind::Attr(base, self.name("the name of an attribute").into())
        }
    }

    fn subscript(&mut self, base: Box<Expr>) -> ExprKind {
        let start = self.token().start;
        let first = (!matches!(self.word(), ":" | "]")).then(|| self.expression());
        let kind = if self.eat(":") {
            let stop = (!matches!(self.word(), ":" | "]")).then(|| self.expression());
            let step = (self.eat(":") && self.word() != "]").then(|| self.expression());
            ExprKind::Slice(base, Box::new([first, stop, step]))
        } else {
            let key = match first {
                Some(key) if self.word() != "," => key,
                first => {
                    let mut keys = Vec::from_iter(first);
                    while self.eat(",") {
                        keys.push(self.expression());
                    }
                    self.link();
                    self.node(start, ExprKind::Tuple(keys))
                }
            };
            ExprKind::Item(base, Box::new(key))
        };
        self.expect("]");
        kind
    }

    fn arguments(&mut self) -> Args {
        let mut args = Args::default();
        self.skip();
        self.separated(")", |parser| parser.argument(&mut args));
        args
    }

    fn argument(&mut self, args: &mut Args) {
        let start = self.token().start;
        let mut in_order = args.double_star.is_none();
        if self.eat("*") {
            in_order &= args.star.replace(self.expression()).is_none();
        } else if self.eat("**") {
            args.double_star = Some(self.expression());
        } else if self.token().kind == Kind::Name && self.word_ahead(1) == "=" {
            let (name, span) = (Name::from(self.word()), self.take());
            if args.named.iter().any(|&(earlier, _)| earlier == name) {
                self.refuse(span, format!("the argument `{name}` is given twice"));
            }
            self.skip();
            args.named.push((name, self.expression()));
        } else {
            in_order &= args.star.is_none() && args.named.is_empty();
            args.positional.push(self.expression());
        }
        if !in_order {
            self.refuse(self.since(start), "this argument is out of order: positional ones come first, and `**` last");
        }
    }

    /// Items up to and including `close`. A comma may follow the last.
    fn separated(&mut self, close: &str, mut item: impl FnMut(&mut Self)) {
        while self.word() != close {
            item(self);
            if !self.eat(",") {
                break;
            }
        }
        if !self.eat(close) {
            self.unexpected(&format!("`,` or `{close}`"));
        }
    }

    fn primary(&mut self) -> Expr {
        let start = self.token().start;
        let kind = match (self.token().kind, self.word()) {
            (Kind::Name, word) => {
                self.skip();
                constant(word).map_or_else(|| ExprKind::Name(word.into()), ExprKind::Const)
            }
            (Kind::Str, _) => ExprKind::Const(self.strings()),
            (Kind::Int | Kind::Float, _) => ExprKind::Const(self.number()),
            _ if self.eat_pair("(", ")") => ExprKind::Tuple(Vec::new()),
            _ if self.eat("(") => {
                let inner = self.tuple(Self::expression);
                self.expect(")");
                return inner;
            }
            _ if self.eat("[") => {
                let mut items = Vec::new();
                self.separated("]", |parser| items.push(parser.expression()));
                ExprKind::List(items)
            }
            _ if self.eat("{") => self.dict(),
            _ => {
                self.unexpected("an expression");
                ExprKind::Error
            }
        };
        self.node(start, kind)
    }

    fn dict(&mut self) -> ExprKind {
        let mut entries = Vec::new();
        self.separated("}", |parser| {
            let key = parser.expression();
            parser.expect(":");
            entries.push((key, parser.expression()));
        });
        ExprKind::Dict(entries)
    }

    /// Adjacent strings are one.
    fn strings(&mut self) -> Data {
        let mut text = self.string();
        while self.token().kind == Kind::Str {
            text += self.string();
        }
        Data::from(&*text)
    }

    fn string(&mut self) -> Cow<'a, str> {
        let (token, word) = (self.token(), self.word());
        self.skip();
        let written = normalize_line_breaks(&word[1..word.len() - 1]);
        if self.plain_backslashes || !written.contains('\\') {
            return written;
        }
        literal::unescape(&written).map(Cow::from).unwrap_or_else(|| {
            self.refuse(self.since(token.start), r"this string has a malformed `\x`, `\u`, `\U` or `\N` escape");
            written
        })
    }

    fn number(&mut self) -> Data {
        let (kind, word, span) = (self.token().kind, self.word(), self.take());
        if let Some(radix) = literal::radix_prefix(word.as_bytes()) {
            self.feature(span, Version(3, 0), "a binary, octal or hexadecimal number", None);
            return literal::integer(&word[2..], radix);
        }
        if word.contains('_') {
            self.feature(span, Version(2, 11), "a number with underscores", None);
        } else if word.contains(['e', 'E']) {
            self.feature(span, Version(2, 11), "a number in scientific notation", None);
        }
        if kind == Kind::Float {
            return word.replace('_', "").parse().map(Data::Float).unwrap_or_default();
        }
        let value = literal::integer(word, 10);
        if word.starts_with('0') && value.truthy() {
            let message = "from Jinja2 3.0, a whole number cannot start with 0".into();
            self.add_error(super::ast::SyntaxError { span, message, help: None, since: Some(Version(3, 0)) });
        }
        value
    }
}

pub(super) fn constant(word: &str) -> Option<Data> {
    match word {
        "true" | "True" => Some(Data::Bool(true)),
        "false" | "False" => Some(Data::Bool(false)),
        "none" | "None" => Some(Data::None),
        _ => None,
    }
}

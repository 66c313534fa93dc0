//! The syntax tree of a template. Every span is a place in the file that holds the text.

use std::sync::Arc;

use crate::{Data, Name, Problem, Span, Unread, Version};

#[derive(Debug, Default)]
pub struct Template {
    pub body: Vec<Stmt>,
    /// Why Jinja2 3.1 would refuse the text. The body holds what could be recovered.
    pub errors: Vec<SyntaxError>,
    /// Syntax that older versions of Jinja2 refuse.
    pub features: Vec<Feature>,
    /// Every filter and test that is applied, which Jinja2 looks up when it compiles the template.
    pub plugins: Vec<PluginUse>,
    /// An option of the `#jinja2:` header that Ansible takes only before 2.19.
    pub loose_header: Option<Problem>,
    /// The values of that header's flags that are no bools, each with the truth that older versions take it for.
    pub loose_flags: Vec<(Span, bool)>,
    /// Why the file gave no text. The only error then says the same in words.
    pub unread: Option<Unread>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub span: Span,
    /// It may quote a name or an operator from the text, unless the span is hidden.
    pub message: String,
    pub help: Option<String>,
    /// The first Jinja2 that refuses this. `None` if all do.
    pub since: Option<Version>,
}

impl SyntaxError {
    /// The error without any word of the text, for text that may be a secret.
    pub fn redacted(&self) -> SyntaxError {
        SyntaxError {
            message: "this text, which may be secret, is not valid Jinja".into(),
            help: Some("if it is not meant as a template, mark it `!unsafe`, or put it in `{% raw %}`".into()),
            ..*self
        }
    }
}

impl From<Problem> for SyntaxError {
    fn from(Problem { span, message, help }: Problem) -> SyntaxError {
        SyntaxError { span, message, help, since: None }
    }
}

#[derive(Debug)]
pub struct Feature {
    pub span: Span,
    pub since: Version,
    /// Such as "a block assignment".
    pub what: &'static str,
    /// The name that the construct assigns, if any.
    pub name: Option<Name>,
}

#[derive(Debug)]
pub struct PluginUse {
    pub span: Span,
    pub name: Name,
    pub is_test: bool,
    /// Inside an `if` statement or an inline `if`, where Jinja2 3.0 defers the error for an unknown name.
    pub in_branch: bool,
}

#[derive(Debug)]
pub enum Stmt {
    /// Literal text, after whitespace control and `trim_blocks`. Raw blocks are text too.
    Text(Arc<str>),
    Output(Expr),
    If {
        branches: Vec<(Expr, Vec<Stmt>)>,
        otherwise: Vec<Stmt>,
    },
    For(Arc<For>),
    Set {
        target: Target,
        value: Expr,
    },
    /// Not written. It opens a frame in which a later `set` hides the name from the frames inside.
    Unset(Name),
    /// `{% set x | f %}…{% endset %}`.
    SetBlock {
        target: Target,
        filters: Vec<Applied>,
        body: Vec<Stmt>,
    },
    FilterBlock {
        filters: Vec<Applied>,
        body: Vec<Stmt>,
    },
    /// `{% with %}`; with no bindings, also `{% autoescape %}`.
    With {
        bindings: Vec<(Target, Expr)>,
        body: Vec<Stmt>,
    },
    Macro(Arc<Macro>),
    /// `{% call(params) f(args) %}`: the body is the macro `caller`.
    CallBlock {
        call: Expr,
        caller: Arc<Macro>,
    },
    /// `{% block name %}`, as a macro without parameters.
    Block {
        block: Arc<Macro>,
        scoped: bool,
    },
    Extends(Expr),
    Include {
        name: Expr,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        name: Expr,
        alias: Name,
        with_context: bool,
    },
    /// Each name with its alias, which is the name itself when there is none.
    FromImport {
        name: Expr,
        names: Vec<(Name, Name)>,
        with_context: bool,
    },
    /// `{% do %}`, `{% break %}` and `{% continue %}` parse always; each needs its extension in `jinja2_extensions`.
    Do(Span, Expr),
    Break(Span),
    Continue(Span),
}

#[derive(Debug)]
pub struct For {
    pub target: Target,
    pub source: Expr,
    pub filter: Option<Expr>,
    pub recursive: bool,
    pub body: Vec<Stmt>,
    pub otherwise: Vec<Stmt>,
}

#[derive(Debug)]
pub struct Macro {
    pub span: Span,
    pub name: Name,
    pub params: Vec<(Name, Option<Expr>)>,
    pub body: Vec<Stmt>,
}

#[derive(Debug)]
pub enum Target {
    Name(Name, Span),
    Tuple(Vec<Target>),
    /// `ns.attribute`, of a namespace.
    Attribute(Name, Name, Span),
}

#[derive(Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub enum ExprKind {
    Const(Data),
    Name(Name),
    /// `a.b`. Jinja reads `a.0` as an item.
    Attr(Box<Expr>, Name),
    Item(Box<Expr>, Box<Expr>),
    /// `a[start:stop:step]`.
    Slice(Box<Expr>, Box<[Option<Expr>; 3]>),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Not(Box<Expr>),
    Neg(Box<Expr>),
    Pos(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `a ~ b ~ c`.
    Concat(Vec<Expr>),
    Compare(Box<Expr>, Vec<(CompareOp, Expr)>),
    If {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Filter(Box<Expr>, Box<Applied>),
    /// `a is t`. `a is not t` is wrapped in `Not`.
    Test(Box<Expr>, Box<Applied>),
    Call(Box<Expr>, Box<Args>),
    /// Stands where recovery gave up.
    Error,
}

/// A filter or test with its arguments.
#[derive(Debug)]
pub struct Applied {
    pub span: Span,
    /// As written, but without an `ansible.builtin.` or `ansible.legacy.` prefix.
    pub name: Name,
    /// It is written with `ansible.builtin.`, so that none of the project's own can replace it.
    pub is_builtin: bool,
    pub args: Args,
}

#[derive(Debug, Default)]
pub struct Args {
    pub positional: Vec<Expr>,
    pub named: Vec<(Name, Expr)>,
    pub star: Option<Expr>,
    pub double_star: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    NotIn,
}

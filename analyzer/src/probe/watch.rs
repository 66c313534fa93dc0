//! What a run is asked to look at, and what it has seen so far.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use playproof_graph::{
    Name, Span,
    jinja::ast::{Expr, Stmt, Template},
};

use super::record::Record;
use crate::eval::Glimpse;

pub struct Watch {
    pub target: Target,
    pub host: Option<Name>,
    /// Taken by the evaluation in progress.
    pub glimpses: RefCell<Vec<Glimpse>>,
    /// The expression that is being looked at, whose parts are not watched meanwhile.
    pub looking_at: Cell<Option<Span>>,
    pub reached: RefCell<BTreeSet<Span>>,
    pub(super) record: RefCell<Record>,
}

pub enum Target {
    Expression {
        expression: Template,
        place: Option<Span>,
    },
    /// Every task and read of a file.
    File(Name),
}

impl Watch {
    pub fn new(target: Target, host: Option<Name>) -> Watch {
        Watch {
            target,
            host,
            glimpses: RefCell::default(),
            looking_at: Cell::new(None),
            reached: RefCell::default(),
            record: RefCell::default(),
        }
    }

    pub fn covers(&self, span: Span) -> bool {
        span.in_file()
            && match self.target {
                Target::Expression { place, .. } => place.is_some_and(|place| place.file == span.file),
                Target::File(file) => file == span.file,
            }
    }

    /// The expression to evaluate at the task or read at `span`, or with none at the end of a play.
    pub fn expression_at(&self, span: Option<Span>) -> Option<&Expr> {
        let Target::Expression { expression, place } = &self.target else { return None };
        let is_here = match (place, span) {
            (Some(place), Some(span)) => place.file == span.file && place.start < span.end && span.start <= place.end,
            (place, span) => place.is_none() && span.is_none(),
        };
        match expression.body.first() {
            Some(Stmt::Output(expr)) if is_here => Some(expr),
            _ => None,
        }
    }
}

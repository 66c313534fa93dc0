//! What a run is asked to look at, and what it has seen so far.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
};

use playproof_graph::{
    Name, Span,
    dependency::DefinitionKind,
    jinja::ast::{Expr, Stmt, Template},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::record::Record;
use crate::{eval::Glimpse, state::World};

pub struct Watch {
    pub target: Target,
    pub host: Option<Name>,
    /// Taken by the evaluation in progress.
    pub glimpses: RefCell<Vec<Glimpse>>,
    /// The expression that is being looked at, whose parts are not watched meanwhile.
    pub looking_at: Cell<Option<Span>>,
    pub reached: RefCell<BTreeSet<Span>>,
    set_by_tasks: RefCell<FxHashMap<Name, bool>>,
    pub(super) record: RefCell<Record>,
}

pub enum Target {
    Expression {
        expression: Template,
        place: Option<Span>,
    },
    /// Every task and read of a file.
    File(Name),
    /// Every read of these variables, and with `set_by_tasks` of all that `set_fact` and `register` define.
    Variables {
        names: FxHashSet<Name>,
        set_by_tasks: bool,
    },
}

impl Watch {
    pub fn new(target: Target, host: Option<Name>) -> Watch {
        Watch {
            target,
            host,
            glimpses: RefCell::default(),
            looking_at: Cell::new(None),
            reached: RefCell::default(),
            set_by_tasks: RefCell::default(),
            record: RefCell::default(),
        }
    }

    pub fn covers(&self, span: Span) -> bool {
        span.in_file()
            && match self.target {
                Target::Expression { place, .. } => place.is_some_and(|place| place.file == span.file),
                Target::File(file) => file == span.file,
                Target::Variables { .. } => true,
            }
    }

    /// Whether a read that starts with `name` is of interest.
    pub fn follows(&self, world: &World, name: Name) -> bool {
        let Target::Variables { names, set_by_tasks } = &self.target else { return true };
        let is_set = || {
            let by_task = |kind| matches!(kind, DefinitionKind::SetFact | DefinitionKind::Register);
            world.graph().kinds(name).any(by_task)
        };
        names.contains(&name)
            || matches!(name.as_str(), "hostvars" | "vars")
            || (*set_by_tasks && *self.set_by_tasks.borrow_mut().entry(name).or_insert_with(is_set))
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

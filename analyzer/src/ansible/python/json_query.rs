//! The `json_query` filter.
//!
//! The `jmespath` crate sorts the keys of objects, and Python keeps their order. So the order of each set of keys in
//! the input and in the query is noted, and restored in the result. A query that would show the sorted order in
//! another way is unmodelled.

use jmespath::{
    Variable,
    ast::{Ast, Comparator},
};
use playproof_graph::Data;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{
    Call, Outcome, Stop,
    limits::{MAX_SIZE, require, size},
};

/// Keeps the crate's recursive parser shallow.
const MAX_QUERY_BYTES: usize = 500;
/// The functions that the crate and Python agree on.
const FUNCTIONS: &[&str] =
    &["contains", "ends_with", "join", "length", "max", "min", "not_null", "reverse", "sort", "sort_by", "starts_with"];

pub(super) fn json_query(call: Call) -> Outcome {
    let (input, [query]) = call.bind(["expr"])?;
    let (input, query) = (input.data()?, query.str()?);
    require(is_tame(query))?;
    let mut survey = Survey { orders: FxHashMap::default(), all_sorted: true, growth: size(input)? };
    let value = survey.input(input)?;
    let expression = jmespath::compile(query).map_err(|_| Stop::Unmodelled)?;
    survey.query(expression.as_ast())?;
    survey.result(&*expression.search(value).map_err(|_| Stop::Unmodelled)?)
}

pub fn parse_query(query: &str) -> Option<Ast> {
    if is_tame(query) { jmespath::parse(query).ok() } else { None }
}

/// The value of a literal in a query, unless it holds an object.
pub fn query_literal(value: &Variable) -> Option<Data> {
    Survey { orders: FxHashMap::default(), all_sorted: true, growth: 0 }.result(value).ok()
}

/// The crate panics on an index that overflows.
fn is_tame(query: &str) -> bool {
    query.len() <= MAX_QUERY_BYTES && query.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() <= 9)
}

struct Survey {
    /// By sorted keys, the order in which they were written; `None` if there was more than one.
    orders: FxHashMap<Vec<String>, Option<Vec<String>>>,
    all_sorted: bool,
    /// A bound on the size of the result.
    growth: usize,
}

impl Survey {
    fn note(&mut self, keys: Vec<String>) {
        let mut sorted = keys.clone();
        sorted.sort();
        self.all_sorted &= sorted == keys;
        self.orders.entry(sorted).or_insert_with(|| Some(keys.clone())).take_if(|known| *known != keys);
    }

    fn input(&mut self, data: &Data) -> Result<Value, Stop> {
        Ok(match data {
            Data::None => Value::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Int(number) => (*number).into(),
            Data::Float(number) if number.is_finite() => (*number).into(),
            Data::Str(text) => (**text).into(),
            Data::List(items) => items.iter().map(|item| self.input(item)).collect::<Result<_, _>>()?,
            Data::Dict(entries) => {
                let keys: Option<Vec<_>> = entries.keys().map(|key| key.as_str().map(str::to_owned)).collect();
                let keys = keys.ok_or(Stop::Unmodelled)?;
                self.note(keys.clone());
                let members = keys.into_iter().zip(entries.values()).map(|(key, value)| Ok((key, self.input(value)?)));
                Value::Object(members.collect::<Result<_, Stop>>()?)
            }
            Data::Float(_) | Data::Tuple(_) => return Err(Stop::Unmodelled),
        })
    }

    fn query(&mut self, ast: &Ast) -> Result<(), Stop> {
        let children: Vec<&Ast> = match ast {
            Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Slice { .. } => Vec::new(),
            Ast::Literal { value, .. } => return require(!value.is_object() && !value.is_array()),
            // Python also orders strings, and raises on mixed types.
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                require(matches!(comparator, Comparator::Equal | Comparator::NotEqual))?;
                vec![lhs, rhs]
            }
            Ast::Condition { predicate: lhs, then: rhs, .. }
            | Ast::Projection { lhs, rhs, .. }
            | Ast::And { lhs, rhs, .. }
            | Ast::Or { lhs, rhs, .. }
            | Ast::Subexpr { lhs, rhs, .. } => vec![lhs, rhs],
            Ast::Expref { ast: node, .. } | Ast::Flatten { node, .. } | Ast::Not { node, .. } => vec![node],
            Ast::ObjectValues { node, .. } => {
                self.query(node)?;
                return require(self.all_sorted);
            }
            Ast::Function { name, args, .. } => {
                require(FUNCTIONS.contains(&name.as_str()))?;
                self.grow(if name == "join" { MAX_QUERY_BYTES } else { 1 })?;
                require(name != "join" || matches!(args.first(), Some(Ast::Literal { .. })))?;
                args.iter().collect()
            }
            Ast::MultiList { elements, .. } => {
                self.grow(elements.len())?;
                elements.iter().collect()
            }
            Ast::MultiHash { elements, .. } => {
                self.grow(elements.len())?;
                self.note(elements.iter().map(|pair| pair.key.clone()).collect());
                elements.iter().map(|pair| &pair.value).collect()
            }
        };
        children.into_iter().try_for_each(|child| self.query(child))
    }

    fn grow(&mut self, factor: usize) -> Result<(), Stop> {
        self.growth *= factor;
        require(self.growth <= MAX_SIZE)
    }

    fn result(&self, value: &Variable) -> Outcome {
        Ok(match value {
            Variable::Null => Data::None,
            Variable::Bool(flag) => (*flag).into(),
            Variable::Number(number) => {
                number.as_i64().map(Data::Int).or(number.as_f64().map(Data::Float)).ok_or(Stop::Unmodelled)?
            }
            Variable::String(text) => text.as_str().into(),
            Variable::Array(items) => {
                Data::list(items.iter().map(|item| self.result(item)).collect::<Result<Vec<_>, _>>()?)
            }
            Variable::Object(members) => {
                let sorted: Vec<String> = members.keys().cloned().collect();
                let keys = self.orders.get(&sorted).and_then(Option::as_ref).ok_or(Stop::Unmodelled)?;
                let entries = keys.iter().map(|key| Ok((key.as_str().into(), self.result(&members[key])?)));
                Data::dict(entries.collect::<Result<Vec<_>, Stop>>()?)
            }
            Variable::Expref(_) => return Err(Stop::Unmodelled),
        })
    }
}

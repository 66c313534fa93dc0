//! `json_query` on data that is only partly known.
//!
//! JMESPath never fails for a missing key: it gives null, and a projection leaves nulls out. So the query is walked
//! over values as they are, and each item of a projection is there under the condition that it is not null. A step
//! into a value of unknown shape gives a symbol.

use jmespath::ast::{Ast, Comparator};
use playproof_graph::Data;

use super::{Arguments, Environment, Interpreter};
use crate::{
    ansible::{python, tables::Shape},
    domain::{Cond, Item, Map, Op, Sym, Traits, Value, View, shapes},
};

impl<E: Environment> Interpreter<'_, E> {
    /// `None` if the query is not known, or does not parse.
    pub(super) fn json_query(&mut self, input: &Value, query: &Value) -> Option<Value> {
        let query = python::parse_query(self.settle(query).as_str()?)?;
        Some(self.search(&query, input))
    }

    fn search(&mut self, ast: &Ast, input: &Value) -> Value {
        let searched = self.nested(|eval| {
            let input = eval.consume(input.clone());
            eval.each_arm(&input, |eval, input| eval.step(ast, input).unwrap_or_else(|| unknown(ast, input)))
        });
        searched.unwrap_or_else(Value::opaque)
    }

    /// `input` is no choice.
    fn step(&mut self, ast: &Ast, input: &Value) -> Option<Value> {
        Some(match ast {
            Ast::Identity { .. } => input.clone(),
            Ast::Literal { value, .. } => python::query_literal(value)?.into(),
            Ast::Field { name, .. } => self.member(input, name.as_str().into())?,
            Ast::Index { idx, .. } => self.member(input, Data::Int((*idx).into()))?,
            Ast::Subexpr { lhs, rhs, .. } => {
                let left = self.search(lhs, input);
                self.search(rhs, &left)
            }
            Ast::Projection { lhs, rhs, .. } => self.on_lists(ast, lhs, input, |eval, items| {
                let project = |item: Item| {
                    let value = eval.under(item.when, |eval| eval.search(rhs, &item.value));
                    let value = eval.under(item.when, |eval| eval.consume(value));
                    let kept = !eval.equals(&value, &Value::NONE);
                    let arms = value.arms().iter().filter(|(_, arm)| *arm != Value::NONE).cloned().collect();
                    Item { when: item.when & kept, value: Value::choice(arms), many: item.many }
                };
                Value::list(Vec::from_iter(items.into_iter().map(project)))
            }),
            Ast::Flatten { node, .. } => {
                self.on_lists(ast, node, input, |eval, items| Value::list(eval.flatten(items, 1, false)))
            }
            Ast::ObjectValues { node, .. } => {
                let maps = self.search(node, input);
                self.each_arm(&maps, |eval, map| match eval.pairs(map) {
                    _ if is_shapeless(map) => unknown(ast, map),
                    Some(pairs) => Value::list(pairs.into_iter().map(|(key, value)| key.with(value))),
                    None => Value::NONE,
                })
            }
            Ast::Condition { predicate, then, .. } => {
                let verdict = self.search(predicate, input);
                let holds = self.is_true(&verdict);
                self.branch(holds, |eval| eval.search(then, input), |_| Value::NONE)
            }
            Ast::Comparison { comparator: op @ (Comparator::Equal | Comparator::NotEqual), lhs, rhs, .. } => {
                let [left, right] = [lhs, rhs].map(|side| self.search(side, input));
                let equal = self.equals(&left, &right);
                (if *op == Comparator::Equal { equal } else { !equal }).into()
            }
            Ast::Not { node, .. } => {
                let value = self.search(node, input);
                (!self.is_true(&value)).into()
            }
            Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
                let left = self.search(lhs, input);
                let holds = self.is_true(&left);
                let goes_on = if matches!(ast, Ast::And { .. }) { holds } else { !holds };
                self.branch(goes_on, |eval| eval.search(rhs, input), |_| left)
            }
            Ast::MultiList { .. } | Ast::MultiHash { .. } if *input == Value::NONE => Value::NONE,
            Ast::MultiList { elements, .. } => {
                Value::list_of(Vec::from_iter(elements.iter().map(|element| self.search(element, input))))
            }
            Ast::MultiHash { elements, .. } => {
                let mut map = Map::default();
                elements.iter().for_each(|pair| map.set(pair.key.as_str(), self.search(&pair.value, input)));
                map.finish()
            }
            Ast::Function { name, args, .. } => {
                let args = Vec::from_iter(args.iter().map(|arg| self.search(arg, input)));
                match (name.as_str(), &args[..]) {
                    ("length", [value]) if value.is_list() => value.length(),
                    ("contains", [whole, part]) if whole.is_list() || part.as_str().is_some() => {
                        self.contains(whole, part).into()
                    }
                    ("keys" | "values", [map]) if map.is_map() || matches!(map, Value::View(_)) => {
                        self.partial_method(map, name, &Arguments::default())?
                    }
                    _ => return None,
                }
            }
            Ast::Comparison { .. } | Ast::Slice { .. } | Ast::Expref { .. } => return None,
        })
    }

    /// A key of a map or an item of a list, and null where there is none. `None` if that would be a guess.
    fn member(&mut self, container: &Value, key: Data) -> Option<Value> {
        let container = &self.settle(container);
        let fits = if key.as_int().is_some() {
            container.is_list()
        } else {
            container.is_map() || matches!(container, Value::View(_))
        };
        if !fits {
            return (!is_shapeless(container)).then_some(Value::NONE);
        }
        let found = self.find(container, &key.into());
        let present = self.decide(found.when);
        (present.is_true() || found.doubt.is_none()).then(|| Value::pick(present, found.value, Value::NONE))
    }

    /// Gives `work` the items of what `source` finds, where that is a list. Anything else gives null.
    fn on_lists(
        &mut self,
        ast: &Ast,
        source: &Ast,
        input: &Value,
        mut work: impl FnMut(&mut Self, Vec<Item>) -> Value,
    ) -> Value {
        let lists = self.search(source, input);
        self.each_arm(&lists, |eval, list| match eval.settle(list) {
            list if list.is_list() => {
                let items = eval.items(&list);
                work(eval, items)
            }
            other if is_shapeless(&other) => unknown(ast, &other),
            _ => Value::NONE,
        })
    }

    /// Unlike Python, JMESPath takes zero as true.
    fn is_true(&mut self, value: &Value) -> Cond {
        self.any_arm(value, |eval, arm| match eval.settle(arm) {
            Value::Known(Data::Int(_) | Data::Float(_)) => Cond::TRUE,
            Value::Sym(sym) if matches!(sym.shape, Shape::Int | Shape::Float) => Cond::TRUE,
            other => eval.truth(&other),
        })
    }
}

/// Before 2.19, text may have become a list or a dict on its way here.
fn is_shapeless(value: &Value) -> bool {
    value.as_sym().is_some_and(|sym| matches!(sym.shape, Shape::Any | Shape::Str))
        || matches!(value, Value::View(View::Vars))
}

fn unknown(ast: &Ast, input: &Value) -> Value {
    let (op, args) = (Op::Call("json_query".into()), vec![input.clone(), Value::text(&format!("{ast:?}"))]);
    if input.as_sym().is_some() {
        Sym::apply(op, args, &shapes::ANY)
    } else {
        Sym::intern(op, args, &shapes::ANY, Traits::OPAQUE)
    }
    .into()
}

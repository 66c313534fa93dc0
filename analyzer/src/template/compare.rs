//! Truth, equality, order and membership, as conditions.

use playproof_graph::{Data, jinja::ast::CompareOp};

use super::{Arguments, Environment, Interpreter, apply::READING_DISCOUNT, arguments::Pure};
use crate::{
    ansible::{python, python::Returns, tables::Shape},
    domain::{Cond, Item, Op, Place, Sym, Traits, Value, View, shapes, width},
};

/// A run-time value is compared one by one with the items of a list up to this long.
const MOST_CANDIDATES: usize = 64;
/// Each run-time item that may be absent doubles the diagram of a search, so more than this many give one opaque atom.
pub(super) const MOST_UNSURE: usize = 6;

impl<E: Environment> Interpreter<'_, E> {
    pub fn truth(&mut self, value: &Value) -> Cond {
        match value {
            Value::Known(data) => data.truthy().into(),
            Value::Truth(cond) => *cond,
            Value::Sym(sym) => sym.truth(),
            Value::List(_) | Value::Map(_) => value.has_at_least(1).unwrap_or(Cond::TRUE),
            Value::Choice(_) => self.any_arm(value, Self::truth),
            Value::Undefined(_) => Cond::FALSE,
            Value::Varying(_) => {
                let truths = self.apply(Pure::Truth, Returns::Bool, Arguments::of([value.clone()]));
                if matches!(&truths, Value::Varying(_)) && self.env.takes_both_branches() {
                    return either_way(vec![truths]);
                }
                let settled = self.settle(&truths);
                self.truth(&settled)
            }
            Value::View(View::Facts(who)) => self.env.has_facts(*who),
            Value::View(view) => {
                let spread = self.spread(*view);
                self.truth(&spread)
            }
            Value::Macro(_) => Cond::TRUE,
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, left: Value, right: Value) -> Cond {
        let right = self.consume(right);
        // Python never looks at the item when there is nothing to compare it with.
        let searches =
            matches!(op, CompareOp::In | CompareOp::NotIn) && right.is_list() && !left.undefined().is_false();
        let looks = if searches { self.truth(&right) } else { Cond::TRUE };
        if !self.path.meets(looks) {
            for (when, arm) in left.arms().iter() {
                if let Value::Undefined(fault) = arm {
                    self.pardon(self.path & *when, fault);
                }
            }
        }
        let left = self.under(looks, |eval| eval.consume(left));
        // Two lists are ordered by their items.
        if !matches!(op, CompareOp::Eq | CompareOp::Ne | CompareOp::In | CompareOp::NotIn) {
            [&left, &right].into_iter().for_each(|side| drop(self.perhaps_consume(side.clone())));
        }
        match op {
            CompareOp::Eq => self.equals(&left, &right),
            CompareOp::Ne => !self.equals(&left, &right),
            CompareOp::Lt => self.less(&left, &right),
            CompareOp::Gt => self.less(&right, &left),
            CompareOp::Le => !self.less(&right, &left),
            CompareOp::Ge => !self.less(&left, &right),
            CompareOp::In => self.contains(&right, &left),
            CompareOp::NotIn => !self.contains(&right, &left),
        }
    }

    pub fn equals(&mut self, left: &Value, right: &Value) -> Cond {
        match (left, right) {
            (Value::Known(left), Value::Known(right)) => (left == right).into(),
            _ if left.is_choice() => self.any_arm(left, |eval, left| eval.equals(left, right)),
            _ if right.is_choice() => self.equals(right, left),
            _ if left == right => Cond::TRUE,
            // "All but me" would make a column for each host.
            (Value::Varying(names), Value::Known(name)) | (Value::Known(name), Value::Varying(names))
                if names.is_name
                    && (self.env.takes_both_branches() || self.in_long_loop && self.env.leaves_names_open()) =>
            {
                names.is_named(name)
            }
            _ if left.is_concrete() && right.is_concrete() => self.computed(CompareOp::Eq, left, right),
            (Value::Sym(sym), Value::Known(data)) | (Value::Known(data), Value::Sym(sym)) => sym.equals(data),
            (Value::View(View::Facts(who)), Value::Known(Data::Dict(keys)))
            | (Value::Known(Data::Dict(keys)), Value::View(View::Facts(who)))
                if keys.is_empty() =>
            {
                !self.env.has_facts(*who)
            }
            (partial, Value::Known(data)) | (Value::Known(data), partial) => match (partial, data) {
                (Value::List(_), Data::List(_)) | (Value::Map(_), Data::Dict(_)) if !data.truthy() => {
                    !self.truth(partial)
                }
                (Value::List(_), Data::List(_) | Data::Tuple(_)) | (Value::Map(_) | Value::View(_), Data::Dict(_)) => {
                    self.truth(partial) & unknown(Op::Equals, partial, &data.clone().into())
                }
                _ => Cond::FALSE,
            },
            _ => {
                let swap =
                    left.as_sym().is_none_or(|left| right.as_sym().is_some_and(|right| right.is_older_than(left)));
                if swap { unknown(Op::Equals, right, left) } else { unknown(Op::Equals, left, right) }
            }
        }
    }

    fn less(&mut self, left: &Value, right: &Value) -> Cond {
        let is_number = |sym: &Sym| matches!(sym.shape, Shape::Int | Shape::Any);
        let is_real = |sym: &Sym, bound: &Data| {
            matches!(sym.shape, Shape::Float | Shape::Any) && bound.as_float().is_some_and(f64::is_finite)
        };
        match (left, right) {
            _ if left.is_choice() => self.any_arm(left, |eval, left| eval.less(left, right)),
            _ if right.is_choice() => self.any_arm(right, |eval, right| eval.less(left, right)),
            _ if left.is_concrete() && right.is_concrete() => self.computed(CompareOp::Lt, left, right),
            (Value::Sym(sym), Value::Known(Data::Int(bound))) if is_number(sym) => sym.below(*bound),
            (Value::Known(Data::Int(bound)), Value::Sym(sym)) if is_number(sym) => !sym.below(bound.saturating_add(1)),
            (Value::Sym(sym), Value::Known(bound)) if is_real(sym, bound) => sym.bounded(bound, false),
            (Value::Known(bound), Value::Sym(sym)) if is_real(sym, bound) => !sym.bounded(bound, true),
            (Value::Sym(sym), Value::Known(Data::Float(bound))) if is_number(sym) => sym.below(bound.ceil() as i64),
            (Value::Known(Data::Float(bound)), Value::Sym(sym)) if is_number(sym) => {
                !sym.below((bound.floor() + 1.0) as i64)
            }
            (Value::Sym(_), Value::Sym(_)) => !self.equals(left, right) & unknown(Op::Less, left, right),
            _ => unknown(Op::Less, left, right),
        }
    }

    pub(super) fn contains(&mut self, container: &Value, wanted: &Value) -> Cond {
        match (container, wanted) {
            _ if wanted.is_choice() && container.as_known().is_some() && Arguments::of([wanted.clone()]).is_table() => {
                self.computed(CompareOp::In, wanted, container)
            }
            _ if container.is_choice() => self.any_arm(container, |eval, container| eval.contains(container, wanted)),
            _ if wanted.is_choice() => self.any_arm(wanted, |eval, wanted| eval.contains(container, wanted)),
            _ if container.is_concrete()
                && wanted.is_concrete()
                && !(self.in_long_loop && lists_own_name(container)) =>
            {
                self.computed(CompareOp::In, wanted, container)
            }
            (Value::View(_), _) => self.forgiving(|eval| eval.find(container, wanted).when).0,
            _ if container.is_map() => self.find(container, wanted).when,
            (Value::Sym(sym), _) if matches!(sym.shape, Shape::Any) => sym.has(wanted.clone()),
            (Value::Sym(sym), Value::Known(part @ Data::Str(_)))
                if matches!(sym.shape, Shape::Str) && sym.op != Op::Concat =>
            {
                sym.has_part(Place::Anywhere, part)
            }
            (Value::Sym(sym), _) if !container.is_list() || sym.traits.has(Traits::OPAQUE) => {
                let in_known_piece = |text| {
                    sym.op == Op::Concat && sym.args.iter().filter_map(Value::as_str).any(|piece| piece.contains(text))
                };
                if wanted.as_str().is_some_and(in_known_piece) {
                    Cond::TRUE
                } else {
                    sym.truth() & unknown(Op::Contains, container, wanted)
                }
            }
            _ if container.is_list() => {
                let items = container.items().unwrap_or_default();
                if items.len() > MOST_CANDIDATES && container.as_known().is_some() {
                    return unknown(Op::Contains, container, wanted);
                }
                let wanted = self.settle_among(wanted, &items);
                let (mut found, room) = (Cond::FALSE, items.iter().filter(|item| item.many).count().min(2));
                let is_unsure = |item: &Item| !item.when.is_true() && !item.value.is_concrete() && item.value != wanted;
                let are_many = items.iter().filter(|item| is_unsure(item)).count() > MOST_UNSURE;
                for item in items.iter() {
                    // It stops at the first that is equal.
                    if !item.value.undefined().is_false() {
                        self.under(item.when & !found, |eval| eval.consume(item.value.clone()));
                    }
                    if are_many && is_unsure(item) {
                        continue;
                    }
                    let mut is_it = self.equals(&item.value, &wanted);
                    // Two summary items cannot be equal to three things, but the list can hold them all.
                    let has_room = |sym: &Sym| {
                        wanted
                            .as_known()
                            .and_then(|data| sym.compared_before(data))
                            .is_some_and(|earlier| earlier < room)
                    };
                    if let (Value::Sym(sym), true) = (&item.value, item.many && wanted.is_concrete())
                        && !is_it.is_false()
                        && !has_room(sym)
                    {
                        is_it |= unknown(Op::Contains, &item.value, &wanted);
                    }
                    found |= item.when & is_it;
                }
                if are_many {
                    found | (self.truth(container) & unknown(Op::Contains, container, &wanted))
                } else {
                    found
                }
            }
            _ => unknown(Op::Contains, container, wanted),
        }
    }

    /// Settles a value that differs by host at once if the list names several hosts under conditions of their own.
    fn settle_among(&mut self, wanted: &Value, items: &[Item]) -> Value {
        if items.iter().filter(|item| !item.when.is_true() && item.value.is_concrete()).count() > 1 {
            self.settle(wanted)
        } else {
            wanted.clone()
        }
    }

    fn computed(&mut self, op: CompareOp, left: &Value, right: &Value) -> Cond {
        if let (Value::Known(left), Value::Known(right)) = (left, right)
            && let Ok(holds) = python::compare(op, left, right)
        {
            self.spend(width(right) / READING_DISCOUNT);
            return holds.into();
        }
        let result = self.apply(Pure::Compare(op), Returns::Bool, Arguments::of([left.clone(), right.clone()]));
        self.truth(&result)
    }

    /// `value is version(bound, operator)`, for a value that only the run knows.
    pub(super) fn compare_version(&mut self, value: &Sym, bound: &Value, operator: &str) -> Option<Cond> {
        let version = |text: &Sym| Sym::intern(Op::Version, vec![text.clone().into()], &shapes::STR, Traits::NONE);
        let own = version(value);
        let bound = match bound {
            Value::Known(bound) => Value::Known(Data::Str(python::to_str(bound))),
            other => version(other.as_sym()?).into(),
        };
        let mut below = |inclusive| match &bound {
            Value::Known(bound) => own.bounded(bound, inclusive),
            _ if inclusive => !self.less(&bound, &own.clone().into()),
            _ => self.less(&own.clone().into(), &bound),
        };
        Some(match operator {
            "<" | "lt" => below(false),
            "<=" | "le" => below(true),
            ">" | "gt" => !below(true),
            ">=" | "ge" => !below(false),
            "==" | "=" | "eq" => below(true) & !below(false),
            "!=" | "<>" | "ne" => !below(true) | below(false),
            _ => return None,
        })
    }
}

fn unknown(op: Op, left: &Value, right: &Value) -> Cond {
    Sym::apply(op, vec![left.clone(), right.clone()], &shapes::BOOL).truth()
}

/// A test of these values that holds for some hosts, and not for others.
fn either_way(tested: Vec<Value>) -> Cond {
    Sym::intern(Op::Call("for some hosts".into()), tested, &shapes::BOOL, Traits::STATE).truth()
}

/// Whether it is a list such as `[inventory_hostname]`.
pub(super) fn lists_own_name(value: &Value) -> bool {
    matches!(value, Value::List(list) if list.items.iter().any(|item| is_own_name(&item.value)))
}

pub(super) fn is_own_name(value: &Value) -> bool {
    matches!(value, Value::Varying(column) if column.is_name)
}

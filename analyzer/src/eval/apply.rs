//! Applies a pure function to values that may be choices, differ by host, or be unknown.

use playproof_graph::{
    Data, Name,
    inventory::HostId,
    jinja::ast::{Args, BinaryOp, CompareOp},
};
use rustc_hash::FxHashSet;

use super::{Eval, memo::Dependency};
use crate::{
    ansible::{
        python::{self, Call, Outcome, Returns, Stop},
        tables::Shape,
    },
    logic::{Cond, Op, Sym, Traits, shapes},
    state::partition,
    value::{Cause, Column, Value, width},
};

/// The combinations of alternatives for which a function is computed one by one.
const MOST_COMBINATIONS: usize = 256;
/// The items that the results for all hosts of a kind may hold together.
const MOST_CELLS: usize = 2_000_000;
/// Looking through an argument is this many times cheaper than building it.
pub(super) const READING_DISCOUNT: usize = 16;
/// What a call is charged, in parts, when it gives up. It may have worked up to a limit, as a regex that backtracks does.
const GIVING_UP: usize = 2_000;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Arguments {
    /// The input of a filter or test, or the receiver of a method, comes first.
    pub positional: Vec<Value>,
    pub named: Vec<(Name, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pure {
    Filter(Name),
    Test(Name),
    Method(Name),
    Global(Name),
    Lookup(Name),
    Binary(BinaryOp),
    Compare(CompareOp),
    Slice,
    Concat,
    HasItem,
    Item,
    Truth,
    /// What Ansible before 2.19 makes of a template's result.
    Retype,
}

pub(super) type CallKey = (Pure, Arguments);

impl Arguments {
    pub fn of(positional: impl IntoIterator<Item = Value>) -> Arguments {
        Arguments { positional: positional.into_iter().collect(), named: Vec::new() }
    }

    /// An argument given by position or by name.
    pub fn get(&self, position: usize, name: &str) -> Option<&Value> {
        self.positional.get(position).or_else(|| self.named(name))
    }

    pub fn named(&self, name: &str) -> Option<&Value> {
        self.named.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.positional.iter_mut().chain(self.named.iter_mut().map(|(_, value)| value))
    }

    pub fn traits(&self) -> Traits {
        self.values().fold(Traits::NONE, |all, value| all | value.traits())
    }

    /// Whether one of them is a choice among known values, and the others are known.
    pub fn is_table(&self) -> bool {
        let is_table = |value: &Value| matches!(value, Value::Choice(choice) if choice.arms.iter().all(|(_, arm)| arm.as_known().is_some()));
        let mut unknown = self.values().filter(|value| value.as_known().is_none());
        unknown.next().is_some_and(is_table) && unknown.next().is_none()
    }

    /// Whether [`crate::ansible::python`] can compute with them, host by host if need be.
    pub fn are_concrete(&self) -> bool {
        self.traits().without(Traits::MINE) == Traits::NONE
    }
}

impl Eval<'_> {
    pub(super) fn arguments(&mut self, first: Option<Value>, args: &Args) -> Arguments {
        let mut arguments = Arguments::of(first);
        arguments.positional.extend(args.positional.iter().map(|arg| self.expr(arg)));
        arguments.named.extend(args.named.iter().map(|(name, arg)| (*name, self.expr(arg))));
        if let Some(star) = &args.star {
            let list = self.used(star);
            let items = self.items(&list);
            arguments
                .positional
                .extend(items.into_iter().map(|item| if item.is_certain() { item.value } else { Value::opaque() }));
        }
        if let Some(star) = &args.double_star {
            for (key, value) in self.used(star).pairs().unwrap_or_default() {
                let name = key.value.as_str().filter(|_| key.is_certain());
                arguments
                    .named
                    .push(name.map_or_else(|| (Name::default(), Value::opaque()), |name| (name.into(), value)));
            }
        }
        arguments
    }

    /// Calls `function`, which uses all of its arguments.
    pub(super) fn apply(&mut self, function: Pure, returns: Returns, mut arguments: Arguments) -> Value {
        if arguments.traits().has(Traits::UNDEFINED) {
            for value in arguments.values_mut() {
                *value = self.consume_all(value.clone());
            }
        }
        // A function of a bool is computed for both of its values.
        for value in arguments.values_mut() {
            if let Some(flag) = value.as_sym().filter(|sym| matches!(sym.shape, Shape::Bool)) {
                *value = flag.truth().into();
            }
        }
        let traits = arguments.traits();
        if traits == Traits::NONE {
            let outcome = self.compute(function, &arguments, None);
            self.spend(cost(&outcome) + arguments.values().map(Value::width).sum::<usize>() / READING_DISCOUNT);
            return match outcome {
                Ok(data) => data.into(),
                Err(stop) => self.stopped(stop, function, returns, arguments),
            };
        }
        if arguments.are_concrete() {
            return self.for_each_host(function, returns, arguments);
        }
        if let Some(value) = arguments.is_table().then(|| self.for_each_arm(function, &arguments)).flatten() {
            return value;
        }
        let combinations = arguments.values().fold(1usize, |product, value| match value {
            Value::Choice(choice) => product.saturating_mul(choice.arms.len()),
            Value::Truth(_) => product.saturating_mul(2),
            _ => product,
        });
        let Some(position) =
            arguments.values().position(Value::is_choice).filter(|_| combinations <= MOST_COMBINATIONS)
        else {
            return symbol(function, returns, arguments, Traits::NONE);
        };
        let choice = arguments.values().nth(position).cloned().unwrap_or(Value::NONE);
        self.each_arm(&choice, |eval, arm| {
            let mut arguments = arguments.clone();
            arguments.values_mut().skip(position).take(1).for_each(|value| *value = arm.clone());
            eval.apply(function, returns, arguments)
        })
    }

    /// The one value that all the lane's hosts have. If they differ, the lane must split.
    pub fn settle(&mut self, value: &Value) -> Value {
        let Value::Varying(column) = value else { return value.clone() };
        let (lane, first) = (self.lane, column.of(self.lane.hosts[0]));
        self.depend(|| Dependency::Lane(lane.id));
        if self.split.is_none() && !column.is_uniform(&lane.hosts) {
            self.split = Some(partition(&lane.hosts, |host| column.of(host)));
        }
        first.clone().into()
    }

    /// Asks for every host to be evaluated by itself.
    pub fn split_into_hosts(&mut self) {
        if self.split.is_none() && self.lane.hosts.len() > 1 {
            self.split = Some(partition(&self.lane.hosts, |host| host));
        }
    }

    /// The same tests of the platform come up again and again, so each is computed once. `None` if a call stops.
    fn for_each_arm(&mut self, function: Pure, arguments: &Arguments) -> Option<Value> {
        let mut key = (function, arguments.clone());
        if let Some(value) = self.world.caches.calls.borrow().get(&key) {
            return Some(value.clone());
        }
        let position = arguments.values().position(Value::is_choice)?;
        let mut arms = arguments.values().nth(position)?.arms().into_owned();
        for (_, arm) in &mut arms {
            *key.1.values_mut().nth(position)? = arm.clone();
            *arm = self.compute(function, &key.1, None).ok()?.into();
        }
        let value = Value::choice(arms);
        self.world.caches.calls.borrow_mut().insert((function, arguments.clone()), value.clone());
        Some(value)
    }

    /// Computes for every host of the kind, not only of the lane, so that the result keeps its identity in a split.
    fn for_each_host(&mut self, function: Pure, returns: Returns, arguments: Arguments) -> Value {
        let key = (function, arguments);
        if let Some(value) = self.world.caches.calls.borrow().get(&key) {
            return value.clone();
        }
        let (hosts, arguments) = (self.lane.kind.hosts.clone(), &key.1);
        let mut outcomes: Vec<Outcome> = Vec::with_capacity(hosts.len());
        if let (Pure::Compare(CompareOp::In), [Value::Varying(column), Value::Known(Data::List(list))]) =
            (function, &arguments.positional[..])
        {
            let members: FxHashSet<&Data> = list.iter().collect();
            outcomes.extend(hosts.iter().map(|&host| Ok(members.contains(column.of(host)).into())));
        }
        let mut cells = 0;
        for &host in &hosts[outcomes.len()..] {
            let outcome = self.compute(function, arguments, Some(host));
            // A column is not walked when it gets a name, so its values are measured here.
            let parts = outcome.clone().map_or(Some(cost(&outcome)), |data| Value::from(data).parts_within(MOST_CELLS));
            let parts = parts.unwrap_or(MOST_CELLS + 1);
            cells += parts;
            if !self.spend(parts) || cells > MOST_CELLS {
                return symbol(function, returns, key.1, Traits::OPAQUE);
            }
            outcomes.push(outcome);
        }
        let stops: Vec<Data> = outcomes.iter().map(|outcome| outcome.is_err().into()).collect();
        let stops = Column::value(hosts.clone(), stops, false);
        if self.settle(&stops).as_known().is_some_and(Data::truthy) {
            let own = hosts.binary_search(&self.lane.hosts[0]).unwrap_or(0);
            let stop = outcomes.swap_remove(own).err().unwrap_or(Stop::Unmodelled);
            return self.stopped(stop, function, returns, key.1);
        }
        let value = Column::value(hosts, outcomes.into_iter().map(Result::unwrap_or_default).collect(), false);
        if stops.as_known().is_some() {
            self.world.caches.calls.borrow_mut().insert(key, value.clone());
        }
        value
    }

    fn compute(&self, function: Pure, arguments: &Arguments, host: Option<HostId>) -> Outcome {
        let data = |value: &Value| {
            host.map_or_else(|| value.to_data(), |host| value.localize(host).to_data()).unwrap_or_default()
        };
        let positional: Vec<Data> = arguments.positional.iter().map(data).collect();
        let named: Vec<(Name, Data)> = arguments.named.iter().map(|(name, value)| (*name, data(value))).collect();
        let call = Call { positional: &positional, named: &named, ansible: self.world.dialect.ansible };
        let registered = |function: Option<python::Function>| {
            function.map_or(Err(Stop::Unmodelled), |function| (function.call)(call))
        };
        match (function, positional.as_slice()) {
            (Pure::Filter(name), _) => registered(python::filter(&name)),
            (Pure::Test(name), _) => registered(python::test(&name)),
            (Pure::Method(name), _) => registered(python::method(&name)),
            (Pure::Global(name), _) => registered(python::global(&name)),
            (Pure::Lookup(name), _) => registered(python::lookup(&name)),
            (Pure::Binary(op), [left, right]) => python::binary(op, left, right),
            (Pure::Compare(op), [left, right]) => python::compare(op, left, right).map(Data::Bool),
            (Pure::Slice, [whole, start, stop, step]) => python::slice(whole, [start, stop, step].map(Data::as_int)),
            (Pure::Concat, parts) if python::within_limits(&Data::list(parts.iter().cloned())) => {
                Ok(parts.iter().map(python::try_str).collect::<Result<Vec<_>, _>>()?.concat().into())
            }
            (Pure::HasItem, [container, key]) => Ok(python::item(container, key).is_some().into()),
            (Pure::Item, [container, key]) => Ok(python::item(container, key).unwrap_or_default()),
            (Pure::Truth, [value]) => Ok(value.truthy().into()),
            (Pure::Retype, [value, bare]) => Ok(super::output::retype(value, bare.truthy())),
            _ => Err(Stop::Unmodelled),
        }
    }

    fn stopped(&mut self, stop: Stop, function: Pure, returns: Returns, arguments: Arguments) -> Value {
        let missing = |eval: &Self, key: Data| {
            let key = Some(key).filter(|key| !eval.log.secret || key.as_int().is_some());
            eval.fault(Cause::Key { key, container: arguments.positional.first().cloned().unwrap_or(Value::NONE) })
        };
        match stop {
            Stop::Undefined(key) => return missing(self, key).into(),
            Stop::MissingKey(key) => self.raise(Cond::TRUE, crate::value::Fault { hard: true, ..missing(self, key) }),
            Stop::Raises(_) | Stop::Unmodelled => {}
        }
        symbol(function, returns, arguments, Traits::OPAQUE)
    }
}

fn cost(outcome: &Outcome) -> usize {
    match outcome {
        Ok(data) => width(data),
        Err(Stop::Unmodelled) => GIVING_UP,
        Err(_) => 0,
    }
}

/// Stands for the result of a call that cannot be computed.
pub(super) fn symbol(function: Pure, returns: Returns, arguments: Arguments, traits: Traits) -> Value {
    let shape = match returns {
        Returns::Any => &shapes::ANY,
        Returns::Bool => &shapes::BOOL,
        Returns::Int => &shapes::INT,
        Returns::Float => &shapes::FLOAT,
        Returns::Str => &shapes::STR,
        Returns::Pieces => &shapes::PIECES,
        Returns::StrList => &shapes::STR_LIST,
        Returns::List => &shapes::LIST,
        Returns::Dict => &shapes::MAP,
    };
    let op = Op::Call(match function {
        Pure::Filter(name) => name,
        other => format!("{other:?}").into(),
    });
    let mut args = arguments.positional;
    args.extend(arguments.named.into_iter().flat_map(|(name, value)| [Value::text(&name), value]));
    let sym = if traits == Traits::NONE { Sym::apply(op, args, shape) } else { Sym::intern(op, args, shape, traits) };
    if returns == Returns::Bool { sym.truth().into() } else { sym.into() }
}

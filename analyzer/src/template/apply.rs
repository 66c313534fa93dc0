//! Applies a pure function to values that may be choices, differ by host, or be unknown.

use std::hash::BuildHasher;

use playproof_graph::{
    Data, Name,
    inventory::HostId,
    jinja::ast::{Args, CompareOp},
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Arguments, Environment, Interpreter, Site, arguments::Pure};
use crate::{
    ansible::{
        python,
        python::{Call, Outcome, Returns, Stop, Types},
        tables::Shape,
    },
    domain::{Column, Cond, Doubt, Fault, Given, Item, Marked, Obstacle, Op, Risk, Sym, Traits, Value, shapes, width},
    rules::Rule,
};

/// The combinations of alternatives for which a function is computed one by one.
const MOST_COMBINATIONS: usize = 256;
/// The items that the results for all hosts of a kind may hold together.
const MOST_CELLS: usize = 2_000_000;
/// A call is always computed for all the hosts of a column that has no more than this.
const FEW_HOSTS: usize = 256;
/// Looking through an argument is this many times cheaper than building it.
pub(super) const READING_DISCOUNT: usize = 16;
/// What a call is charged, in parts, when it gives up. It may have worked up to a limit, as a regex that backtracks does.
const GIVING_UP: usize = 2_000;

impl<E: Environment> Interpreter<'_, E> {
    /// The mark is that of all but `first`.
    pub(super) fn arguments(&mut self, first: Option<Value>, args: &Args) -> Marked<Arguments> {
        self.marked(|eval| eval.unmarked_arguments(first, args))
    }

    /// Blames `site` for what goes wrong in a call with these arguments.
    pub(super) fn calling(&mut self, site: Site, arguments: Marked<Arguments>) -> Arguments {
        self.site = Site { mark: arguments.mark, ..site };
        arguments.value
    }

    fn unmarked_arguments(&mut self, first: Option<Value>, args: &Args) -> Arguments {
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
            let unknown = || vec![(Item::one(Value::NONE), Value::opaque())];
            let map = self.used(star);
            for (key, value) in self.unpacked(&map).pairs().unwrap_or_else(unknown) {
                let name = key.value.as_str().filter(|_| key.is_certain());
                arguments
                    .named
                    .push(name.map_or_else(|| (Name::default(), Value::opaque()), |name| (name.into(), value)));
            }
        }
        arguments
    }

    /// Calls `function`.
    pub(super) fn apply(&mut self, function: Pure, returns: Returns, mut arguments: Arguments) -> Value {
        if arguments.traits().has(Traits::UNDEFINED) {
            for (usage, value) in function.uses(&arguments).into_iter().zip(arguments.values_mut()) {
                *value = self.consume_as(usage, value.clone());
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
            self.check_fields(function, &arguments);
            return symbol(function, returns, arguments, Traits::NONE);
        };
        let choice = arguments.values().nth(position).cloned().unwrap_or(Value::NONE);
        self.each_arm(&choice, |eval, arm| {
            let mut arguments = arguments.clone();
            arguments.values_mut().skip(position).take(1).for_each(|value| *value = arm.clone());
            eval.apply(function, returns, arguments)
        })
    }

    /// The one value that all the hosts at hand have.
    pub fn settle(&mut self, value: &Value) -> Value {
        match value {
            Value::Varying(column) => self.env.settle(column).into(),
            Value::Sym(text)
                if text.op == Op::Concat && text.args.iter().any(|piece| matches!(piece, Value::Varying(_))) =>
            {
                Value::pieces(text.args.iter().map(|piece| self.settle(piece)).collect())
            }
            _ => value.clone(),
        }
    }

    /// Whether a column passes `test` for the hosts at hand. It has values of other hosts too, so no one value tells.
    pub(super) fn passes(&mut self, column: &Column, test: impl Fn(&Data) -> bool) -> bool {
        let passed = Vec::from_iter(column.values.iter().map(|value| test(value).into()));
        self.settle(&Column::value(column.hosts.clone(), passed, false)).as_known().is_some_and(Data::truthy)
    }

    /// Likewise for a test of the type alone, which need not go through the hosts if all have one type.
    pub(super) fn has_type(&mut self, column: &Column, test: fn(&Data) -> bool) -> bool {
        column.typical().map_or_else(|| self.passes(column, test), test)
    }

    /// The value, with a column of lists as a list of columns, and one of dicts settled. Only then does its type show.
    pub fn unpacked(&mut self, value: &Value) -> Value {
        match value {
            Value::Varying(column) if column.is_name => value.clone(),
            Value::Varying(column) if self.has_type(column, is_list) => Value::list(self.items(value)),
            Value::Varying(column) if self.has_type(column, |it| matches!(it, Data::Dict(_))) => self.settle(value),
            _ => value.clone(),
        }
    }

    /// An argument that has to be known, as it is where no blind spot changes it.
    pub fn given(&mut self, value: Option<&Value>) -> Given<Data> {
        let Some(value) = value else { return Given::Absent };
        Given::present(self.settle(&value.clone().given(self.path).as_written()).to_data())
    }

    /// The same tests of the platform come up again and again, so each is computed once. `None` if a call stops.
    fn for_each_arm(&mut self, function: Pure, arguments: &Arguments) -> Option<Value> {
        let mut key = (function, arguments.clone());
        if let Some(value) = self.env.calls().0.get(&key) {
            return Some(value.clone());
        }
        let position = arguments.values().position(Value::is_choice)?;
        let mut arms = arguments.values().nth(position)?.arms().into_owned();
        for (_, arm) in &mut arms {
            *key.1.values_mut().nth(position)? = arm.clone();
            *arm = self.compute(function, &key.1, None).ok()?.into();
        }
        let value = Value::choice(arms);
        self.env.calls().0.insert((function, arguments.clone()), value.clone());
        Some(value)
    }

    /// Computes for every host that the columns cover, so that the result keeps its identity when a lane splits.
    fn for_each_host(&mut self, function: Pure, returns: Returns, arguments: Arguments) -> Value {
        let key = (function, arguments);
        if let Some(value) = self.env.calls().0.get(&key) {
            return value.clone();
        }
        let arguments = &key.1;
        let Some(hosts) = arguments.values().filter_map(Value::column_hosts).min_by_key(|hosts| hosts.len()) else {
            return symbol(function, returns, key.1, Traits::OPAQUE);
        };
        // A call that only one small lane makes, such as one on the hosts of its rack, is not worth making for all.
        let is_first = hosts.len() > FEW_HOSTS && self.env.calls().1.insert(FxBuildHasher.hash_one(&key));
        let own = if is_first { self.env.hosts_if_few(hosts.len()) } else { None };
        let (is_for_all, hosts) = (own.is_none(), own.unwrap_or(hosts));
        let mut outcomes: Vec<Outcome> = Vec::with_capacity(hosts.len());
        if let (Pure::Compare(CompareOp::In), [Value::Varying(column), Value::Known(Data::List(list))]) =
            (function, &arguments.positional[..])
        {
            let members: FxHashSet<&Data> = list.iter().collect();
            outcomes.extend(hosts.iter().map(|&host| Ok(members.contains(column.of(host)).into())));
        }
        if let (Pure::Method(method), [Value::Known(Data::List(list)), Value::Varying(column)]) =
            (function, &arguments.positional[..])
            && method == "index"
        {
            let positions: FxHashMap<&Data, usize> =
                list.iter().enumerate().rev().map(|(at, item)| (item, at)).collect();
            let position = |host| positions.get(column.of(host)).map(|&at| Ok(Data::Int(at as i64)));
            outcomes.extend(
                hosts
                    .iter()
                    .map(|&host| position(host).unwrap_or_else(|| self.compute(function, arguments, Some(host)))),
            );
        }
        let mut cells = 0;
        for &host in &hosts[outcomes.len()..] {
            let outcome = self.compute(function, arguments, Some(host));
            // A column is not walked when it gets a name, so its values are measured here.
            let parts = outcome.clone().map_or(Some(cost(&outcome)), |data| Value::from(data).parts_within(MOST_CELLS));
            let parts = parts.unwrap_or(MOST_CELLS + 1);
            cells += parts;
            if !self.spend(parts) || cells > MOST_CELLS {
                let opaque = symbol(function, returns, key.1.clone(), Traits::OPAQUE);
                // Each further lane would fill the column again, only to find it too large as well.
                if cells > MOST_CELLS && is_for_all {
                    self.env.calls().0.insert(key, opaque.clone());
                }
                return opaque;
            }
            outcomes.push(outcome);
        }
        let stops = Column::value(hosts.clone(), outcomes.iter().map(way_of_stopping).collect(), false);
        if self.settle(&stops).as_known().is_some_and(Data::truthy) {
            let own = match Column::value(hosts.clone(), (0..hosts.len() as i64).map(Data::Int).collect(), false) {
                Value::Varying(positions) => self.env.sample(&positions).as_int().unwrap_or(0) as usize,
                _ => 0,
            };
            // Only a tuple that is wholly known is kept as one.
            let may_be_a_tuple = key.1.values().any(|value| matches!(value, Value::List(_)));
            let stop = match outcomes.swap_remove(own) {
                Err(Stop::Raises(_) | Stop::Mistyped(_)) if may_be_a_tuple => Stop::Unmodelled,
                outcome => outcome.err().unwrap_or(Stop::Unmodelled),
            };
            return self.stopped(stop, function, returns, key.1);
        }
        let value = Column::value(hosts, outcomes.into_iter().map(Result::unwrap_or_default).collect(), false);
        if stops.as_known().is_some() && is_for_all {
            self.env.calls().0.insert(key, value.clone());
        }
        value
    }

    pub(super) fn compute(&self, function: Pure, arguments: &Arguments, host: Option<HostId>) -> Outcome {
        let data = |value: &Value| {
            host.map_or_else(|| value.to_data(), |host| value.localize(host).to_data()).unwrap_or_default()
        };
        let positional: Vec<Data> = arguments.positional.iter().map(data).collect();
        let named: Vec<(Name, Data)> = arguments.named.iter().map(|(name, value)| (*name, data(value))).collect();
        let call = Call { positional: &positional, named: &named, ansible: self.settings.dialect.ansible };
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
            (Pure::Types, [value]) => Ok(Data::Int(Types::of(value).regardless_of_truth().bits())),
            (Pure::Truth, [value]) => Ok(value.truthy().into()),
            (Pure::Retype, [value, bare]) => Ok(super::output::retype(value, bare.truthy())),
            _ => Err(Stop::Unmodelled),
        }
    }

    pub(super) fn stopped(&mut self, stop: Stop, function: Pure, returns: Returns, arguments: Arguments) -> Value {
        let input = arguments.positional.first().unwrap_or(&Value::NONE);
        let missing = |eval: &Self, key: Data| eval.fault(eval.lacks(input, Some(key)));
        match stop {
            Stop::Undefined(key) => return missing(self, key).into(),
            Stop::MissingKey(key) => self.raise(Cond::TRUE, Fault { hard: true, ..missing(self, key) }),
            Stop::Unmodelled => {
                self.risk(Risk::Unknown);
                if let Pure::Filter(name) = function {
                    self.read_attributes(&name, &arguments);
                }
            }
            Stop::Raises(why) | Stop::Mistyped(why) => {
                let rule = if matches!(stop, Stop::Mistyped(_)) { Rule::TypeMismatch } else { Rule::InvalidValue };
                let what = function.named().map_or("this".to_owned(), |(_, name)| format!("`{name}`"));
                let when = if stop == python::UNORDERED { self.on_python_3() } else { Cond::TRUE };
                // Without an inventory, an empty value may only hold the place of what the user would supply.
                let is_empty = arguments.values().any(|value| *value == Value::NONE || value.as_str() == Some(""));
                let doubt = (is_empty && self.env.has_stand_in()).then_some(Doubt::Placeholder);
                self.raise(when, Fault { doubt, ..Fault::other(rule, self.site.span, format!("{what} fails: {why}")) });
            }
        }
        symbol(function, returns, arguments, Traits::OPAQUE)
    }
}

/// The result of the few functions whose arguments decide its type.
fn refined(name: &str, returns: Returns, arguments: &Arguments) -> Returns {
    let is_number = |value: &Value| value.as_known().is_some_and(|data| data.as_float().is_some());
    match name {
        // Without a separator, an empty text has no pieces.
        "split" | "rsplit" if !arguments.get(1, "sep").is_some_and(Value::is_text) => Returns::StrList,
        "int" | "float" if !arguments.get(1, "default").is_none_or(is_number) => Returns::Any,
        "truncate" if arguments.positional.first().is_some_and(Value::is_text) => Returns::Str,
        "combine" if arguments.positional.len() > 1 => Returns::Dict,
        "from_yaml_all" if arguments.positional.first().is_some_and(Value::is_text) => Returns::List,
        _ => returns,
    }
}

/// Zero for a value. Hosts for which a call stops in different ways get different findings.
fn way_of_stopping(outcome: &Outcome) -> Data {
    Data::Int(match outcome {
        Ok(_) => 0,
        Err(Stop::Undefined(_)) => 1,
        Err(Stop::MissingKey(_)) => 2,
        Err(Stop::Mistyped(_)) => 3,
        Err(Stop::Raises(_)) => 4,
        Err(Stop::Unmodelled) => 5,
    })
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
    let returns = function.named().map_or(returns, |(_, name)| refined(&name, returns, &arguments));
    let shape = match returns {
        Returns::Any | Returns::Match => &shapes::ANY,
        Returns::Bool => &shapes::BOOL,
        Returns::Int => &shapes::INT,
        Returns::Float => &shapes::FLOAT,
        Returns::Str => &shapes::STR,
        Returns::Pieces => &shapes::PIECES,
        Returns::StrList => &shapes::STR_LIST,
        Returns::List => &shapes::LIST,
        Returns::Dict => &shapes::MAP,
    };
    let op = match (function, traits.has(Traits::OPAQUE)) {
        (Pure::Filter(name), true) => Op::Blocked(Obstacle::Filter(name)),
        (Pure::Test(name), true) => Op::Blocked(Obstacle::Test(name)),
        (Pure::Lookup(name), true) => Op::Blocked(Obstacle::Lookup(name)),
        (Pure::Method(name), true) => Op::Blocked(Obstacle::Method(name)),
        (Pure::Filter(name), false) => Op::Call(name),
        (other, _) => Op::Call(format!("{other:?}").into()),
    };
    let mut args = arguments.positional;
    args.extend(arguments.named.into_iter().flat_map(|(name, value)| [Value::text(&name), value]));
    let sym = if traits == Traits::NONE { Sym::apply(op, args, shape) } else { Sym::intern(op, args, shape, traits) };
    if returns == Returns::Bool { sym.truth().into() } else { sym.into() }
}

pub(super) fn is_list(data: &Data) -> bool {
    data.as_slice().is_some()
}

//! Filters that only rearrange a list or a map, and so keep what is known of its parts.

use playproof_graph::Data;

use super::{
    Arguments, Environment, Interpreter, apply::is_list, arguments::Pure, compare::MOST_UNSURE, operands::Operand,
};
use crate::{
    ansible::{
        python::{Returns, Types, Use},
        tables::Shape,
    },
    domain::{Cond, Doubt, Found, Item, Map, Sym, Traits, Value, combine, merge_lists, shapes},
};

/// Work that is quadratic in the items stops at this many pairs.
const MOST_PAIRS: usize = 40_000;

impl<E: Environment> Interpreter<'_, E> {
    /// What iterating `value` gives, over all its alternatives.
    pub fn items(&mut self, value: &Value) -> Vec<Item> {
        match value {
            Value::Choice(choice) => {
                let arms: Vec<_> = choice.arms.iter().filter(|(when, _)| self.path.meets(*when)).collect();
                let lists =
                    arms.into_iter().map(|(when, arm)| (*when, Value::list(self.items(arm)))).collect::<Vec<_>>();
                merge_lists(&lists).items().unwrap_or_default().into_owned()
            }
            Value::View(view) => {
                let spread = self.spread(*view);
                self.items(&spread)
            }
            // Lists that differ by host, but not in length, need not split the lane.
            Value::Varying(column) if !column.is_name && self.has_type(column, is_list) => {
                let length = self.apply(Pure::Filter("length".into()), Returns::Int, Arguments::of([value.clone()]));
                let length = self.settle(&length).as_known().and_then(Data::as_int).unwrap_or(0);
                let item = |index| {
                    self.apply(Pure::Item, Returns::Any, Arguments::of([value.clone(), Data::Int(index).into()]))
                };
                (0..length).map(item).map(Item::one).collect()
            }
            other => {
                self.settle(other).items().map_or_else(|| vec![Sym::opaque().summary()], |items| items.into_owned())
            }
        }
    }

    /// The keys and values of a map that is not a choice.
    pub(super) fn pairs(&mut self, value: &Value) -> Option<Vec<(Item, Value)>> {
        if let Value::View(view) = value { self.spread(*view).pairs() } else { self.settle(value).pairs() }
    }

    /// Likewise. This asks for every value of a definition, whether it is then used or not.
    pub(super) fn templated_pairs(&mut self, value: &Value) -> Option<Vec<(Item, Value)>> {
        let mut pairs = self.pairs(value)?;
        if matches!(value, Value::Map(map) if map.has_lazy_fault) {
            pairs.iter_mut().for_each(|(key, value)| *value = self.under(key.when, |eval| eval.consume(value.clone())));
        }
        Some(pairs)
    }

    /// `None` leaves the filter to give a symbol.
    pub(super) fn partial_filter(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let (input, others) = arguments.positional.split_first()?;
        let shape = input.as_sym().map(|sym| sym.shape);
        let is_plain = arguments.values().count() == 1;
        self.read_attributes(name, arguments);
        Some(match (name, shape) {
            ("bool", Some(Shape::Bool)) | ("int", Some(Shape::Int)) | ("string", Some(Shape::Str)) => input.clone(),
            ("bool" | "int" | "float", _) if let Some(number) = input.as_sym().and_then(Sym::spelled_number) => {
                self.filter(name.into(), Arguments::of([number.clone().into()]))
            }
            ("float", Some(Shape::Float)) => input.clone(),
            ("list" | "sort" | "reverse", Some(Shape::List { .. })) => input.clone(),
            ("json_query" | "community.general.json_query", _) => self.json_query(input, others.first()?)?,
            ("min" | "max", _) if !input.is_map() => self.extreme(name, arguments),
            // From 2.19 it trips over an undefined item, even one that is never used.
            ("list", _)
                if self.settings.dialect.trips_on_undefined_items() && input.traits().has(Traits::UNDEFINED) =>
            {
                Value::list(self.each_item(input, |eval, item| item.with(eval.consume(item.value.clone()))))
            }
            ("list", _) => Value::list(self.items(input)),
            ("length" | "count", _) => match input {
                Value::View(view) => self.spread(*view).length(),
                _ => input.length(),
            },
            ("first" | "last", _) => {
                let list =
                    if shape.is_some() && !input.is_map() { input.clone() } else { Value::list(self.items(input)) };
                let index = Data::Int(if name == "first" { 0 } else { -1 });
                self.or_undefined(list.key(&index), |eval| eval.lacks(&list, Some(index)))
            }
            ("reverse", None) => Value::list(self.items(input).into_iter().rev()),
            ("sort", None) => self.sorted(input, arguments),
            ("unique", None | Some(Shape::List { .. })) if is_plain || shape.is_some() => {
                let items = self.items(input);
                self.unique(items)?
            }
            ("union", _) => {
                let items = [input, others.first()?].into_iter().flat_map(|list| self.items(list)).collect();
                self.unique(items)?
            }
            ("intersect" | "difference", _) => {
                let (mut items, other) = (self.items(input), others.first()?);
                for item in &mut items {
                    item.value = self.under(item.when, |eval| eval.consume(item.value.clone()));
                    let inside = self.contains(other, &item.value);
                    item.when &= if name == "intersect" { inside } else { !inside };
                }
                self.unique(items)?
            }
            ("flatten", _) => {
                let levels = arguments.get(1, "levels").map_or(Some(i64::MAX), |levels| levels.as_known()?.as_int())?;
                let items = self.items(input);
                let mut flat = self.flatten(items, levels, true);
                // Each item is compared with the nulls that are left out.
                for item in flat.iter_mut().filter(|_| arguments.get(2, "skip_nulls").is_none()) {
                    item.value = self.under(item.when, |eval| eval.consume(item.value.clone()));
                }
                Value::list(flat)
            }
            ("join", None) if arguments.values().count() <= 2 && arguments.named("attribute").is_none() => {
                let usage = if self.settings.dialect.trips_on_undefined_items() && input.is_list() {
                    Use::All
                } else {
                    Use::Items
                };
                let list = self.consume_as(usage, input.clone());
                let items = Some(self.items(&list)).filter(|items| items.iter().all(Item::is_certain))?;
                let separator = arguments.get(1, "d").cloned().unwrap_or_else(|| Value::text(""));
                let separator = self.consume_as(Use::Printed, separator);
                self.concat(items.into_iter().flat_map(|item| [separator.clone(), item.value]).skip(1).collect())
            }
            ("combine", _) if arguments.named("list_merge").is_none() => {
                let recursive =
                    arguments.named("recursive").map_or(Some(false), |flag| Some(flag.as_known()?.truthy()))?;
                let given =
                    arguments.positional.iter().map(|value| Item::one(self.consume_all(value.clone()))).collect();
                let (mut merged, given) = (Value::from(Data::dict([])), self.flatten(given, 1, true));
                // One value alone is returned as it is.
                if others.is_empty() && !given.iter().all(|item| item.value.is_map()) {
                    return None;
                }
                for item in &given {
                    let (next, span) = (self.settle(&item.value), self.site.span);
                    if given.iter().filter(|other| other.when.is_true()).count() > 1 {
                        let operand = Operand { value: &next, expr: None };
                        self.under(item.when, |eval| eval.check_type(span, "`combine`", Types::DICT, operand));
                    }
                    merged = Value::pick(item.when, combine(&merged, &next, recursive), merged);
                }
                merged
            }
            ("dict2items", _) => {
                let label = |position, name, usual: &str| {
                    arguments.get(position, name).map_or(Some(usual.into()), |label| label.as_known().cloned())
                };
                self.dict_items(input, label(1, "key_name", "key")?, label(2, "value_name", "value")?)?
            }
            ("dictsort", _) => {
                let pairs = self.pair_list(input)?;
                let key = |pair: &Value| pair.key(&Data::Int(0)).value.as_str().map(str::to_lowercase);
                in_order(self.items(&pairs), |pair| if is_plain { key(pair) } else { None })
            }
            ("items2dict", _) => {
                let mut map = Map::default();
                for item in self.items(input) {
                    let [key, value] =
                        [(1, "key_name", "key"), (2, "value_name", "value")].map(|(position, name, usual)| {
                            let part = arguments.get(position, name).cloned().unwrap_or_else(|| Value::text(usual));
                            self.under(item.when, |eval| eval.subscript(&item.value, &part))
                        });
                    let key = self.under(item.when, |eval| eval.consume(key));
                    self.insert(&mut map, item.when, &key, value);
                }
                map.finish()
            }
            ("zip", _) => self.zip(&arguments.positional),
            ("product", _) if arguments.named.is_empty() => self.product(&arguments.positional)?,
            ("subelements", _) => {
                let skip = arguments.get(2, "skip_missing").map_or(Cond::FALSE, |flag| self.truth(flag));
                self.subelements(input, others.first()?, skip)
            }
            ("from_json" | "from_yaml", _) => {
                return self.parse_pieces(input.as_sym()?, |text| playproof_graph::yaml::parse_data(text).ok());
            }
            _ => return None,
        })
    }

    /// Reads the `attribute` of each item, for the filters that would leave that to a symbol.
    pub(super) fn read_attributes(&mut self, filter: &str, arguments: &Arguments) {
        let position = match filter {
            "groupby" if arguments.get(2, "default").is_none() => 1,
            "sum" => 1,
            "rekey_on_member" if arguments.positional[0].is_list() => 1,
            "join" | "max" | "min" | "unique" => 2,
            "sort" => 3,
            _ => return,
        };
        let is_one = |name: &&Value| **name != Value::NONE && name.as_str().is_none_or(|name| !name.contains(','));
        let attribute = arguments.get(position, "attribute").map(|attribute| self.settle(attribute));
        let Some(attribute) = attribute.as_ref().filter(is_one) else { return };
        let input = &self.settle(&arguments.positional[0]);
        // What is never compared is never needed.
        let is_needed = match filter {
            "max" | "min" | "sort" => input.has_at_least(2).is_none_or(|several| !several.is_false()),
            // Ansible falls back on comparing whole items, unless an attribute is really named.
            "unique" => attribute.as_known().is_some_and(Data::truthy),
            _ => true,
        };
        self.each_item(input, |eval, item| {
            let key = eval.dotted(&item.value, attribute);
            item.with(if is_needed { eval.consume(key) } else { eval.perhaps_consume(key) })
        });
    }

    /// `min` and `max` of a list.
    fn extreme(&mut self, filter: &str, arguments: &Arguments) -> Value {
        let (list, is_plain) = (&arguments.positional[0], arguments.values().count() == 1);
        let items = self.items(list);
        let is_bool = |item: &Item| self.types(Operand { value: &item.value, expr: None }).is_within(Types::BOOL);
        let value = match &items[..] {
            [only] if !only.many => only.value.clone(),
            _ if is_plain && items.iter().all(is_bool) => {
                let items = self.each_item(list, |eval, item| item.with(eval.consume(item.value.clone())));
                self.all_or_any(&items, filter == "min").into()
            }
            _ => self.apply(Pure::Filter(filter.into()), Returns::Any, arguments.clone()),
        };
        let doubt = items.iter().any(|item| item.many).then_some(Doubt::UnknownLength);
        let found = Found { when: Cond::any(items.iter().map(|item| item.when)), value, doubt };
        self.or_undefined(found, |eval| eval.lacks(list, Some(Data::Int(0))))
    }

    pub fn flatten(&mut self, items: Vec<Item>, levels: i64, skip_nulls: bool) -> Vec<Item> {
        let mut flat = Vec::new();
        for item in items {
            let mut nests = |value: &Value| {
                value.is_list()
                    || matches!(value, Value::Varying(column) if !column.is_name && self.has_type(column, is_list))
            };
            let may_nest = |value: &Value| value.as_sym().is_some_and(|sym| matches!(sym.shape, Shape::Any));
            let (nested, scalars): (Vec<_>, Vec<_>) =
                item.value.arms().iter().cloned().partition(|(_, arm)| levels > 0 && (nests(arm) || may_nest(arm)));
            for (when, list) in &nested {
                if !self.burn() {
                    break;
                }
                let inner = self.items(list).into_iter().map(|inner| Item {
                    when: item.when & *when & inner.when,
                    many: item.many || inner.many,
                    ..inner
                });
                flat.extend(self.flatten(inner.collect(), if may_nest(list) { 0 } else { levels - 1 }, skip_nulls));
            }
            let kept: Vec<_> = scalars.into_iter().filter(|(_, arm)| !(skip_nulls && *arm == Value::NONE)).collect();
            if !kept.is_empty() {
                let when = if kept.len() == item.value.arms().len() {
                    item.when
                } else {
                    item.when & Cond::any(kept.iter().map(|(when, _)| *when))
                };
                flat.push(Item { when, value: Value::choice(kept), many: item.many });
            }
        }
        flat
    }

    pub(super) fn dict_items(&mut self, map: &Value, key_name: Data, value_name: Data) -> Option<Value> {
        let items = self.pairs(map)?.into_iter().map(|(key, value)| {
            let is_asked_for = self.settings.dialect.trips_on_undefined_items() && !value.undefined().is_false();
            let value = if is_asked_for { self.under(key.when, |eval| eval.consume(value)) } else { value };
            let mut item = Map::default();
            item.set(key_name.clone(), key.value.clone());
            item.set(value_name.clone(), value);
            key.with(item.finish())
        });
        Some(Value::list(items))
    }

    /// What `.items()` gives.
    pub(super) fn pair_list(&mut self, map: &Value) -> Option<Value> {
        Some(Value::list(
            self.templated_pairs(map)?
                .into_iter()
                .map(|(key, value)| key.with(Value::tuple_of([key.value.clone(), value]))),
        ))
    }

    pub(super) fn zip(&mut self, lists: &[Value]) -> Value {
        let lists: Vec<Vec<Item>> = lists.iter().map(|list| self.items(list)).collect();
        if lists.iter().flatten().all(Item::is_certain) {
            let length = lists.iter().map(Vec::len).min().unwrap_or(0);
            return Value::list_of(
                (0..length).map(|index| Value::tuple_of(lists.iter().map(|list| list[index].value.clone()))),
            );
        }
        // Which items meet is not known, so one row stands for all.
        let when = lists.iter().fold(Cond::TRUE, |all, list| all & Cond::any(list.iter().map(|item| item.when)));
        let row = lists.iter().map(|list| match list.as_slice() {
            [only] => only.value.clone(),
            [first, second] if first.many && second.many && second.when.implies(first.when) => first.value.clone(),
            _ => Value::opaque(),
        });
        Value::list([Item { when, value: Value::tuple_of(row), many: true }])
    }

    pub(super) fn product(&mut self, lists: &[Value]) -> Option<Value> {
        let mut rows = vec![(Item::one(Data::None), Vec::new())];
        for list in lists {
            let items = Some(self.items(list)).filter(|items| items.len() * rows.len() <= MOST_PAIRS)?;
            let extend = |(row, values): &(Item, Vec<Value>), item: &Item| {
                (
                    Item { when: row.when & item.when, many: row.many || item.many, ..row.clone() },
                    [values.as_slice(), std::slice::from_ref(&item.value)].concat(),
                )
            };
            rows = rows.iter().flat_map(|row| items.iter().map(|item| extend(row, item))).collect();
        }
        Some(Value::list(rows.into_iter().map(|(row, values)| row.with(Value::tuple_of(values)))))
    }

    pub(super) fn subelements(&mut self, list: &Value, key: &Value, skip_missing: Cond) -> Value {
        let parents = match self.pairs(list).filter(|_| list.is_map()) {
            Some(pairs) => pairs.into_iter().map(|(key, value)| key.with(value)).collect(),
            None => self.items(list),
        };
        let mut rows = Vec::new();
        for mut parent in parents {
            parent.value = self.under(parent.when, |eval| eval.consume(parent.value.clone()));
            let skipped =
                if parent.value.as_sym().is_some() { Cond::FALSE } else { self.flag(&parent.value, "skipped") };
            let children = self.dotted(&parent.value, key);
            let when = parent.when & !skipped & !(skip_missing & children.undefined());
            let children = self.under(when, |eval| eval.consume(children));
            for child in self.items(&children) {
                rows.push(Item {
                    when: when & child.when,
                    many: parent.many || child.many,
                    value: Value::tuple_of([parent.value.clone(), child.value]),
                });
            }
        }
        Value::list(rows)
    }

    fn sorted(&mut self, list: &Value, arguments: &Arguments) -> Value {
        let (list, is_plain) = (self.consume_as(Use::Items, list.clone()), arguments.values().count() == 1);
        in_order(self.items(&list), |item| if is_plain { item.as_str().map(str::to_lowercase) } else { None })
    }

    fn unique(&mut self, items: Vec<Item>) -> Option<Value> {
        let mut seen: rustc_hash::FxHashMap<Value, Cond> = Default::default();
        let mut kept = Vec::new();
        for item in items {
            let value = self.under(item.when, |eval| eval.consume(item.value.clone()));
            let earlier = seen.entry(value.clone()).or_insert(Cond::FALSE);
            kept.push(Item { when: item.when & !*earlier, value, many: item.many });
            *earlier |= item.when;
        }
        // Two values that are not both known may yet be equal, so the length is not known either.
        let (is_alone, whole) = (kept.len() < 2, Value::list(kept.iter().cloned()));
        let mut earlier = Cond::any(kept.iter().filter(|item| item.value.as_known().is_some()).map(|item| item.when));
        for (index, item) in kept.iter_mut().filter(|item| !is_alone && item.value.as_known().is_none()).enumerate() {
            // The same list gives the same answer, so that a repeated `when` stays one condition.
            let args = vec![whole.clone(), item.value.clone()];
            let mut is_left_out = Sym::opaque_call("repeats", args, &shapes::BOOL).truth();
            if index < MOST_UNSURE {
                (is_left_out, earlier) = (!item.when | (earlier & is_left_out), earlier | item.when);
            }
            (item.when, item.many) = (!is_left_out, true);
        }
        Some(Value::list(kept))
    }
}

/// Items whose keys are known keep their guards in their new order. Otherwise any item may be anywhere.
fn in_order(mut items: Vec<Item>, key: impl Fn(&Value) -> Option<String>) -> Value {
    if items.iter().all(|item| key(&item.value).is_some()) {
        items.sort_by_cached_key(|item| key(&item.value));
    } else if items.len() > 1 {
        items.iter_mut().for_each(|item| item.many = true);
    }
    Value::list(items)
}

//! The `constructed` inventory plugin, which makes variables and groups from expressions.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    Data,
    inventory::{self, Constructed, HostId, KeyedGroup},
    jinja::{self, ast::Template},
    lazy::{Lazy, LazyKind, Snippet, Var},
};

use super::Run;
use crate::{
    ansible::{Dialect, python},
    domain::{Cond, Mark, Marked},
    state::{PlayScope, Scope},
    vars::Eval,
};

impl Run<'_> {
    pub(super) fn construct(&mut self) {
        let dialect = self.world.setup.dialect();
        for source in self.world.hosts.inventory().constructed.clone() {
            self.world.hosts.read_vars_files(source.use_vars_plugins);
            self.regroup();
            let composed: Vec<_> = source
                .compose
                .iter()
                .map(|(name, span, snippet)| (*name, *span, self.per_host(&source, &expression(snippet, dialect))))
                .collect();
            for (name, span, Marked { value: values, mark }) in composed {
                for (host, value) in values {
                    // A vault that no password opens is the one kind of definition whose value is unknown.
                    let value = Lazy {
                        span,
                        kind: value.map_or_else(|| LazyKind::Vault(name.as_str().into()), LazyKind::Const),
                    };
                    Arc::make_mut(&mut self.world.hosts.inventory_mut().hosts[host].vars)
                        .entries
                        .insert(name, Var { span, value, secret: mark.has(Mark::SECRET) });
                }
            }
            self.regroup();
            for (name, snippet) in &source.groups {
                let members = self
                    .per_host(&source, snippet.expression())
                    .value
                    .into_iter()
                    .filter(|(_, holds)| holds.as_ref().is_some_and(Data::truthy));
                for (host, _) in members {
                    self.enrol(host, Marked::public(name));
                }
            }
            for keyed in &source.keyed_groups {
                self.keyed_group(&source, keyed);
            }
            self.regroup();
        }
    }

    fn keyed_group(&mut self, source: &Constructed, keyed: &KeyedGroup) {
        let parents = keyed
            .parent_group
            .as_ref()
            .map_or(Marked::public(Vec::new()), |parent| self.per_host(source, parent.template()));
        let or_default = |text: &str| {
            if text.is_empty() { keyed.default_value.clone().unwrap_or_default() } else { text.to_owned() }
        };
        let Marked { value: keys, mark } = self.per_host(source, &expression(&keyed.key, self.world.setup.dialect()));
        for (host, key) in keys {
            let keys: Vec<String> = match &key {
                Some(Data::List(items)) => items.iter().map(|item| or_default(&python::to_str(item))).collect(),
                Some(Data::Dict(entries)) => {
                    let spell = |(key, value): (&Data, &Data)| match or_default(&python::to_str(value)) {
                        value if value.is_empty() && !keyed.trailing_separator => python::to_str(key).to_string(),
                        value => format!("{}{}{value}", python::to_str(key), keyed.separator),
                    };
                    entries.iter().map(spell).collect()
                }
                Some(Data::Str(text)) => Vec::from_iter(Some(or_default(text)).filter(|text| !text.is_empty())),
                _ => Vec::new(),
            };
            let separator = if keyed.prefix.is_empty() && !source.leading_separator { "" } else { &keyed.separator };
            for key in keys {
                let group = self.enrol(host, Marked { value: &format!("{}{separator}{key}", keyed.prefix), mark });
                if let Some((_, Some(parent))) = parents.value.iter().find(|(other, _)| *other == host) {
                    let name = inventory::safe_group_name(&python::to_str(parent)).into();
                    let parent = self.world.hosts.add_group(Marked { value: name, mark: parents.mark });
                    self.world.hosts.inventory_mut().add_child(parent, group);
                }
            }
        }
    }

    fn enrol(&mut self, host: HostId, group: Marked<&str>) -> inventory::GroupId {
        let group = self.world.hosts.add_group(group.map(|name| inventory::safe_group_name(name).into()));
        self.world.hosts.inventory_mut().add_member(group, host);
        group
    }

    /// The value for each host on which the expression is defined; `None` where it is not known.
    fn per_host(&mut self, source: &Constructed, template: &Template) -> Marked<Vec<(HostId, Option<Data>)>> {
        let scope = Scope::new(PlayScope::default());
        let lanes = self.world.lanes.iter().map(|lane| (lane.id(), Cond::TRUE)).collect();
        let evaluations = self.evaluate(lanes, &scope, None, |eval| {
            let value = |eval: &mut Eval| {
                let value = eval.expression(template, false);
                eval.consume_all(value)
            };
            eval.marked(|eval| if source.strict { value(eval) } else { eval.shield(value) })
        });
        let (mut values, mark) = (Vec::new(), evaluations.iter().fold(Mark::PUBLIC, |all, it| all | it.result.mark));
        for mut evaluation in evaluations {
            let hosts = self.world.lanes[evaluation.lane].hosts().clone();
            let hosts: Vec<HostId> = hosts
                .iter()
                .copied()
                .filter(|&host| host < source.hosts && !self.world.hosts.inventory().hosts[host].implicit)
                .collect();
            if !evaluation.log.raised.iter().any(|raised| raised.fault.is_real()) {
                values.extend(
                    hosts.iter().map(|&host| (host, evaluation.result.value.as_written().localize(host).to_data())),
                );
            }
            if !source.strict || hosts.is_empty() {
                Rc::make_mut(&mut evaluation.log).raised.clear();
            }
            self.judge(&evaluation, self.occasion(evaluation.lane, &scope, None, Cond::TRUE), false);
        }
        values.sort_by_key(|(host, _)| *host);
        Marked { value: values, mark }
    }
}

/// Before 2.19 it is pasted between `{{` and `}}`.
fn expression(snippet: &Snippet, dialect: Dialect) -> Template {
    let parse = if dialect.parses_expressions_alone() { jinja::parse_expression } else { jinja::parse_output };
    parse(&snippet.text, &snippet.offsets)
}

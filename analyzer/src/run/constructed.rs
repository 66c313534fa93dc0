//! The `constructed` inventory plugin, which makes variables and groups from expressions.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    Data, Name,
    inventory::{self, Constructed, HostId, KeyedGroup},
    jinja::{self, ast::Template},
    lazy::{Lazy, LazyKind, Snippet, Var},
};

use super::Run;
use crate::{
    ansible::{Dialect, python},
    logic::Cond,
    state::{PlayScope, Scope},
    verdict::Context,
};

impl Run<'_> {
    pub(super) fn construct(&mut self) {
        let dialect = self.world.dialect;
        for source in self.world.inventory.constructed.clone() {
            self.world.reads_vars_files = source.use_vars_plugins;
            self.regroup();
            let composed: Vec<_> = source
                .compose
                .iter()
                .map(|(name, span, snippet)| (*name, *span, self.per_host(&source, &expression(snippet, dialect))))
                .collect();
            for (name, span, (values, secret)) in composed {
                for (host, value) in values {
                    // A vault that no password opens is the one kind of definition whose value is unknown.
                    let value = Lazy {
                        span,
                        kind: value.map_or_else(|| LazyKind::Vault(name.as_str().into()), LazyKind::Const),
                    };
                    Arc::make_mut(&mut self.world.inventory.hosts[host].vars)
                        .entries
                        .insert(name, Var { span, value, secret });
                }
            }
            self.regroup();
            for (name, snippet) in &source.groups {
                let members = self
                    .per_host(&source, snippet.expression())
                    .0
                    .into_iter()
                    .filter(|(_, holds)| holds.as_ref().is_some_and(Data::truthy));
                for (host, _) in members {
                    self.enrol(host, name);
                }
            }
            for keyed in &source.keyed_groups {
                self.keyed_group(&source, keyed);
            }
            self.regroup();
        }
    }

    fn keyed_group(&mut self, source: &Constructed, keyed: &KeyedGroup) {
        let known = self.world.inventory.groups.len();
        let (parents, secret_parent) =
            keyed.parent_group.as_ref().map(|parent| self.per_host(source, parent.template())).unwrap_or_default();
        let or_default = |text: &str| {
            if text.is_empty() { keyed.default_value.clone().unwrap_or_default() } else { text.to_owned() }
        };
        let (keys, secret_key) = self.per_host(source, &expression(&keyed.key, self.world.dialect));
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
                let group = self.enrol(host, &format!("{}{separator}{key}", keyed.prefix));
                if let Some((_, Some(parent))) = parents.iter().find(|(other, _)| *other == host) {
                    let parent =
                        self.world.inventory.add_group(inventory::safe_group_name(&python::to_str(parent)).into());
                    self.world.inventory.add_child(parent, group);
                }
            }
        }
        if secret_key || secret_parent {
            self.world.masks.groups.extend(known..self.world.inventory.groups.len());
        }
    }

    fn enrol(&mut self, host: HostId, group: &str) -> inventory::GroupId {
        let group = self.world.inventory.add_group(Name::from(&inventory::safe_group_name(group)));
        self.world.inventory.add_member(group, host);
        group
    }

    /// The value for each host on which the expression is defined; `None` where it is not known. Also whether
    /// a secret went into them.
    fn per_host(&mut self, source: &Constructed, template: &Template) -> (Vec<(HostId, Option<Data>)>, bool) {
        let scope = Scope::new(PlayScope::default());
        let lanes = self.world.lanes.iter().map(|lane| (lane.id, Cond::TRUE)).collect();
        let evaluations = self.evaluate(lanes, &scope, None, |eval| {
            eval.shielded = !source.strict;
            let value = eval.expression(template, false);
            eval.consume_all(value)
        });
        let (mut values, secret) = (Vec::new(), evaluations.iter().any(|evaluation| evaluation.log.secret));
        for mut evaluation in evaluations {
            let hosts = self.world.lanes[evaluation.lane].hosts.clone();
            let hosts: Vec<HostId> = hosts
                .iter()
                .copied()
                .filter(|&host| host < source.hosts && !self.world.inventory.hosts[host].implicit)
                .collect();
            if !evaluation.log.raised.iter().any(|raised| raised.fault.is_real()) {
                values.extend(hosts.iter().map(|&host| (host, evaluation.result.localize(host).to_data())));
            }
            if !source.strict || hosts.is_empty() {
                Rc::make_mut(&mut evaluation.log).raised.clear();
            }
            self.judge(&evaluation, Context { scope: &scope, task: None, ran: Cond::TRUE, ignored: Cond::FALSE });
        }
        values.sort_by_key(|(host, _)| *host);
        (values, secret)
    }
}

/// Before 2.19 it is pasted between `{{` and `}}`.
fn expression(snippet: &Snippet, dialect: Dialect) -> Template {
    let parse = if dialect.strict() { jinja::parse_expression } else { jinja::parse_output };
    parse(&snippet.text, &snippet.offsets)
}

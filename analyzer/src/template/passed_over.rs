//! Reads of a variable that only the run can name, or of a host that only the run can name.
//!
//! Any definition that fits may be the one that is evaluated. Each is tried, and the reads that would fail are in doubt.

use playproof_graph::{
    Name,
    jinja::ast::{Expr, ExprKind},
};

use super::{Environment, Interpreter};
use crate::domain::{BlindSpot, Doubt, Fault, Names, Sym, Unchecked, Value, View, Who};

impl<E: Environment> Interpreter<'_, E> {
    /// One of these variables of `view` is read.
    pub(super) fn pass_over_definitions(&mut self, view: View, names: &Names) {
        let host = if let View::Host(who) = view { Some(who) } else { None };
        let mut fitting = match host {
            Some(who) => Vec::from_iter(self.env.names_of(who).into_iter().filter(|name| names.contains(*name))),
            None => Vec::from_iter(self.env.names(&|name| names.contains(name)).iter().map(|(it, _)| it.value)),
        };
        fitting.retain(|name| {
            (host.is_some() && self.env.is_templated_in_inventory(*name))
                || self.env.as_written(*name).is_some_and(|it| it.value.as_const().is_none())
        });
        self.pass_over(fitting.into_iter().map(|name| (host, name)).collect());
    }

    /// `read` may be `hostvars[host].name`, with `base` for all but its last key.
    pub(super) fn pass_over_hosts(&mut self, read: &Expr, base: &Expr, host: &Value) {
        let is_hostvars = |expr: &Expr| matches!(expr.kind, ExprKind::Name(name) if name == "hostvars");
        if !matches!(&base.kind, ExprKind::Item(hosts, _) if is_hostvars(hosts))
            || !host.arms().iter().any(|(_, arm)| arm.as_sym().is_some())
        {
            return;
        }
        let site = self.site;
        let name = self.tentatively(|eval| eval.key_name(read)).0;
        self.site = site;
        let Some(name) = name.filter(|name| self.env.is_templated_in_inventory(name.value)) else { return };
        let of_host =
            |(_, host)| if let Value::View(View::Host(who)) = host { Some((Some(who), name.value)) } else { None };
        let hosts = self.env.all_hosts().value.pairs().unwrap_or_default();
        self.pass_over(hosts.into_iter().filter_map(of_host).collect());
    }

    fn pass_over(&mut self, variables: Vec<(Option<Who>, Name)>) {
        if variables.is_empty() {
            return;
        }
        self.give_up(BlindSpot::new(Unchecked::UnknownVariable, self.site.span));
        let is_chosen = Sym::opaque().truth();
        for (host, name) in variables {
            if !self.burn() {
                return;
            }
            let (_, log) = self.tentatively(|eval| {
                let found = eval.find_of(host, name);
                eval.under(found.when, |eval| eval.consume_all(found.value))
            });
            for raised in log.raised {
                let fault = Fault { doubt: Some(Doubt::UnknownKey), ..Fault::clone(&raised.fault) };
                self.raise(raised.cond() & is_chosen, fault);
            }
        }
    }
}

//! The inventory's definitions of a name, for the hosts of a lane.
//!
//! The hosts may have any groups and variables. Where they define a name alike, but for the values of constants, those
//! become a column. So do constants that only some hosts have, over a constant default. Any other difference splits
//! the lane, but only once the name is read.

use std::{hash::BuildHasher, ops::ControlFlow};

use playproof_graph::{Data, Name, inventory::HostId, lazy::Var};
use rustc_hash::FxBuildHasher;

use super::{Definition, Of, Source, TaskState, definitions::Collector, magic, magic::Magic};
use crate::{
    ansible::Level,
    domain::{Column, Cond, Mark, Value, Who},
    state::Slot,
};

impl TaskState<'_> {
    pub(super) fn collect_inventory(&self, who: Who, magic: Option<Magic>, out: &mut Collector) -> ControlFlow<()> {
        let (lane, name) = (self.lane_of(who), out.name);
        let Some(host) = who.host().or(lane.hosts().first().copied()) else { return ControlFlow::Continue(()) };
        out.found(Level::Fact, self.injected_fact(who, name))?;
        let is_uneven = self.world.hosts.uneven().contains_key(&name);
        if let Some(ways) = self.differences(name, who) {
            out.gap = Some((out.found.len(), ways));
            return ControlFlow::Continue(());
        }
        for (layer, vars) in self.world.hosts.vars()[host].iter().enumerate().rev() {
            // `add_host` is laid over the inventory's own variables, below the files.
            if layer == 0 {
                out.slots(Level::HostVar, lane.variables.added())?;
            }
            let Some(var) = is_uneven.then(|| vars.entries.get(&name)).flatten() else { continue };
            let mut definition = Definition::written(Level::HostVar, Cond::TRUE, var, Mark::PRIVATE);
            if who == Who::Me && var.value.as_const().is_some() {
                let own = |host: HostId| self.world.hosts.vars()[host].get(layer)?.entries.get(&name)?.value.as_const();
                let values = self.column(name, Of::Layer(layer), &|host| own(host).cloned().unwrap_or_default());
                definition.source = Source::Stored(values, None);
            }
            out.add(definition)?;
        }
        out.found(Level::HostVar, self.host_magic(magic, name, who, host))?;
        out.guarded(Level::GroupVar, &self.world.groups_of(host).vars)
    }

    /// Puts one column in place of the definitions that the hosts differ in. If none can stand for them, this returns
    /// how the lane must split.
    pub(super) fn fill_gap(&self, out: &mut Collector) -> Option<Value> {
        let ((position, ways), name) = (out.gap.take()?, out.name);
        let winner = |host| self.world.inventory_vars(host).find_map(|vars| vars.entries.get(&name));
        let default = out.found.get(position).filter(|default| default.when.is_true());
        let constant = default.and_then(|default| match &default.source {
            Source::Written(lazy) => lazy.as_const(),
            _ => None,
        });
        let value = |host| winner(host).map_or(constant, |var: &Var| var.value.as_const());
        let (hosts, is_plain) = (self.lane.hosts(), !out.all && magic::find(&name).is_none());
        if !is_plain || self.lane.variables.has_joined() || hosts.iter().any(|&host| value(host).is_none()) {
            return Some(ways);
        }
        let of = Of::Winner(constant.map(|constant| format!("{constant:?}")));
        let is_secret = hosts.iter().filter_map(|&host| winner(host)).any(|var| var.secret);
        let slot = Slot {
            when: Cond::TRUE,
            value: self.column(name, of, &|host| value(host).cloned().unwrap_or_default()),
            mark: default.map_or(Mark::PUBLIC, |it| it.mark) | Mark::PRIVATE | Mark::secret_if(is_secret),
            span: self.world.hosts.uneven()[&name].first,
            is_made: false,
        };
        // It takes the lowest level that it stands for, so that a blind spot which could replace any part replaces it.
        let level = if constant.is_some() { Level::RoleDefault } else { Level::GroupVar };
        out.found.splice(position.., [Definition::stored(level, &slot)]);
        None
    }

    /// A column that numbers the ways in which the lane's hosts define the name, if there are several.
    pub(super) fn differences(&self, name: Name, who: Who) -> Option<Value> {
        if who != Who::Me || self.lane.hosts().is_empty() || !self.world.hosts.uneven().contains_key(&name) {
            return None;
        }
        let ways = self.column(name, Of::Ways, &|host| Data::Int(self.world.way_of_defining(host, name) as i64));
        matches!(&ways, Value::Varying(column) if !column.is_uniform(self.lane.hosts())).then_some(ways)
    }

    /// A value for each host of the lane, and of those that it has split from.
    pub(super) fn column(&self, name: Name, which: Of, of: &dyn Fn(HostId) -> Data) -> Value {
        let hosts = self.lane.root();
        let is_name = name == "inventory_hostname" && matches!(which, Of::Magic);
        let compute = || Column::value(hosts.clone(), hosts.iter().map(|&host| of(host)).collect(), is_name);
        self.cache.versioned(
            (name, FxBuildHasher.hash_one(which) as usize, hosts[0]),
            self.world.hosts.version(),
            compute,
        )
    }
}

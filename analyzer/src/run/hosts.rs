//! Which hosts a play runs on, and changes to the inventory during the run.

use playproof_graph::{
    Name, fs,
    inventory::{self, GroupId, HostId},
    playbook::Play,
};
use rustc_hash::FxHashSet;

use super::{PlayRecord, Run};
use crate::{
    logic::{Cond, Sym},
    state::{LaneId, Scope, Slot},
    value::{Item, Value},
};

/// The name of the host that stands for a whole inventory.
const STAND_IN: &str = "(any host)";

impl Run<'_> {
    /// In the play's order, and within `--limit`.
    pub(super) fn play_hosts(&mut self, play: &Play, scope: &Scope) -> Vec<(HostId, Cond)> {
        let may_stand_in = self.world.invocation.stand_in_hosts || !self.world.inventory.dynamic.is_empty();
        if may_stand_in && play.hosts.as_const().is_none() {
            self.stand_in("all");
        }
        let pattern = self.hostless(scope, None, |eval| eval.lazy(&play.hosts));
        let mut hosts: indexmap::IndexMap<HostId, Cond> = Default::default();
        for (when, pattern) in pattern.iter().flat_map(|pattern| pattern.arms().into_owned()) {
            let terms = if pattern.is_list() {
                pattern.items().unwrap_or_default().into_owned()
            } else {
                vec![Item::one(pattern)]
            };
            let texts = terms
                .iter()
                .map(|term| term.value.as_known().filter(|_| term.is_certain()).map(crate::ansible::python::to_str));
            let (pattern, when) = match Option::<Vec<_>>::from_iter(texts) {
                Some(terms) => (terms.join(","), when),
                None if self.world.stand_in.is_some() => ("all".into(), when),
                None => ("all".into(), when & Sym::opaque().truth()),
            };
            for term in
                self.world.inventory.terms(&pattern).into_iter().filter(|term| term.op != inventory::Op::Exclude)
            {
                self.name_group(&term.text);
                if may_stand_in && term.hosts.is_empty() {
                    self.stand_in(&term.text);
                }
            }
            for (host, matches) in self.world.select(&pattern) {
                *hosts.entry(host).or_insert(Cond::FALSE) |= when & matches;
            }
        }
        let limit = self.world.limit.as_ref().map(|limit| {
            FxHashSet::from_iter(self.world.inventory.select(limit).into_iter().chain(self.world.stand_in))
        });
        let (mut hosts, excluded): (Vec<_>, Vec<_>) =
            hosts.into_iter().partition(|(host, _)| limit.as_ref().is_none_or(|limit| limit.contains(host)));
        let sorted = |hosts: &[(HostId, Cond)]| {
            Vec::from_iter(std::collections::BTreeSet::from_iter(hosts.iter().map(|(host, _)| *host)))
        };
        self.history.plays.push(PlayRecord {
            span: play.span,
            hosts: sorted(&hosts),
            excluded: sorted(&excluded),
            step: self.world.step,
        });
        // Only the batches follow `order`.
        self.world.play_hosts = hosts.clone();
        self.world.host_lists.get_mut().retain(|list, _| *list == "groups");
        let order = play.order.as_ref().and_then(|order| self.hostless(scope, None, |eval| eval.lazy(order)));
        let order = order.as_ref().and_then(Value::as_str).unwrap_or("inventory");
        if order != "inventory" || play.serial.is_some() {
            self.world.ties.positional.set(true);
        }
        self.world.ties.batched.set(play.serial.is_some());
        if order.ends_with("sorted") {
            hosts.sort_by_key(|(host, _)| self.world.inventory.host_name(*host));
        }
        if order.starts_with("reverse") {
            hosts.reverse();
        }
        hosts
    }

    pub(super) fn regroup(&mut self) {
        self.world.inventory.reconcile();
        let problems = self.world.regroup();
        self.problems(&problems);
    }

    /// To be followed by [`Run::regroup`].
    pub(super) fn add_host(&mut self, when: Cond, name: Value, groups: Vec<Item>, vars: Vec<(Name, Slot)>) {
        let world = &mut self.world;
        world.ties.regroup();
        let known = world.nameless.iter().find(|(other, _)| *other == name).map(|(_, host)| *host);
        let host = match (name.as_str(), known) {
            // A port may follow the name.
            (Some(name), _) => world.inventory.add_host(
                name.rsplit_once(':').filter(|(host, _)| !host.contains(':')).map_or(name, |(host, _)| host).into(),
            ),
            (None, Some(host)) => host,
            (None, None) => {
                let host = world.inventory.add_host(format!("(added host {})", world.nameless.len() + 1).into());
                world.nameless.push((name, host));
                host
            }
        };
        if host >= world.lanes.hosts() {
            world.lanes.add(vec![host]);
        }
        let needs_own_lane = !vars.is_empty()
            || !when.is_true()
            || groups.iter().any(|group| !group.is_certain() || group.value.as_str().is_none());
        let lane = if needs_own_lane { world.lanes.isolate(host) } else { world.lanes.of(host).id };
        for (name, slot) in vars {
            self.world.lanes[lane].added.write(name, Slot { when: slot.when & when, ..slot });
        }
        for group in groups {
            self.join(lane, &[host], when & group.when, &group.value, &[]);
        }
    }

    /// Puts `hosts`, which are in `lane`, into a group. To be followed by [`Run::regroup`].
    pub(super) fn join(&mut self, lane: LaneId, hosts: &[HostId], when: Cond, name: &Value, parents: &[Name]) {
        self.world.ties.regroup();
        if when.is_false() || name.as_str() == Some("") {
            return;
        }
        let Some(name) = name.as_str() else {
            self.world.nameless_groups.push((lane, when, name.clone()));
            let folders = self.world.vars_dirs("group_vars");
            let files =
                folders.iter().flat_map(|dir| fs::names(self.world.db, &dir.join("group_vars")).collect::<Vec<_>>());
            let stems: Vec<String> = files
                .map(|file| {
                    [".yml", ".yaml", ".json"].iter().fold(file, |name, ending| name.trim_end_matches(ending)).into()
                })
                .collect();
            for stem in stems.iter().filter(|_| name.as_sym().is_some_and(|sym| sym.op == crate::logic::Op::Concat)) {
                self.join_named(lane, when, name.clone(), stem);
            }
            return;
        };
        let group = self.group(name);
        for parent in parents {
            let parent = self.group(parent);
            self.world.inventory.add_child(parent, group);
        }
        let was_member = self.world.inventory.hosts[hosts[0]].groups.contains(&group);
        let joined = &mut self.world.lanes[lane].joined;
        match joined.iter_mut().find(|(other, _)| *other == group) {
            Some((_, earlier)) => *earlier |= when,
            None if !was_member && !when.is_true() => joined.push((group, when)),
            None => {}
        }
        hosts.iter().for_each(|&host| self.world.inventory.add_member(group, host));
    }

    /// A play names a group: it may be one that hosts joined under a name that only the run knows.
    fn name_group(&mut self, name: &str) {
        if !self.world.nameless_groups.is_empty()
            && self.world.inventory.host(name).is_none()
            && self.world.inventory.group(name).is_none()
        {
            for (lane, when, key) in self.world.nameless_groups.clone() {
                self.join_named(lane, when, key, name);
            }
            self.regroup();
        }
    }

    fn join_named(&mut self, lane: LaneId, when: Cond, key: Value, name: &str) {
        let is_it = key.as_sym().map_or(Cond::FALSE, |key| key.equals(&name.into()));
        for (lane, when) in self.present(&[(lane, when & is_it)]) {
            self.join(lane, &self.world.lanes[lane].hosts.clone(), when, &Value::text(name), &[]);
        }
    }

    fn group(&mut self, name: &str) -> GroupId {
        let name =
            if self.world.config.transform_group_chars { inventory::safe_group_name(name) } else { name.to_owned() };
        self.world.inventory.add_group(name.into())
    }

    /// One made-up host joins every group that a play names. What fails even then fails for every inventory.
    fn stand_in(&mut self, group: &str) {
        let host = self.world.inventory.add_host(STAND_IN.into());
        self.world.stand_in = Some(host);
        let group = self.group(group.split_once('[').map_or(group, |(name, _)| name));
        self.world.inventory.add_member(group, host);
        self.regroup();
    }
}

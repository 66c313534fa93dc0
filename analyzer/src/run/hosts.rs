//! Which hosts a play runs on, and changes to the inventory during the run.

use playproof_graph::{
    Name, Span, fs,
    inventory::{self, GroupId, HostId},
    playbook::Play,
};
use rustc_hash::FxHashSet;

use super::Run;
use crate::{
    domain::{BlindSpot, Cond, Item, Mark, Marked, Sym, Value},
    explain::unmatched_pattern,
    report::{Rule, Severity},
    state::{LaneId, PlayRecord, Scope, Slot, World},
};

impl Run<'_> {
    /// In the play's order, and within `--limit`.
    pub(super) fn play_hosts(&mut self, play: &Play, scope: &Scope) -> Vec<(HostId, Cond)> {
        let may_stand_in = self.world.setup.invocation.stand_in_hosts || self.world.hosts.is_incomplete();
        if may_stand_in && play.hosts.as_const().is_none() {
            self.stand_in("all");
        }
        let (pattern, mut unmatched) = (self.static_value(scope, None, &play.hosts), None);
        let (mark, pattern) = (pattern.as_ref().map_or(Mark::PUBLIC, |it| it.mark), pattern.map(|it| it.value));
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
                None if self.world.hosts.stand_in().is_some() => ("all".into(), when),
                None => {
                    self.leave_order_to_the_run("hosts", play.hosts.span);
                    ("all".into(), when & Sym::opaque().truth())
                }
            };
            let terms = self.world.hosts.inventory().terms(&pattern);
            if let Some(error) = terms.iter().find_map(|term| term.error).filter(|_| !may_stand_in) {
                let message = format!("Ansible stops at this play's pattern: {error}");
                self.note(Rule::NothingToRun, Severity::Warning, play.hosts.span, message, None);
            }
            for term in terms.into_iter().filter(|term| term.op != inventory::Op::Exclude) {
                self.name_group(&term.text);
                if may_stand_in && term.hosts.is_empty() {
                    self.stand_in(&term.text);
                } else if term.hosts.is_empty()
                    && term.error.is_none()
                    && term.op != inventory::Op::Intersect
                    && self.world.hosts.inventory().group(&term.text).is_none()
                {
                    unmatched = unmatched.or(Some(Marked { value: Name::from(&term.text), mark }));
                }
            }
            for (host, matches) in self.world.select(&pattern) {
                *hosts.entry(host).or_insert(Cond::FALSE) |= when & matches;
            }
        }
        if let Some(term) = unmatched
            && hosts.is_empty()
        {
            let problem = unmatched_pattern(&self.world, play.hosts.span, term);
            self.notes.problem(self.step, Rule::NothingToRun, Severity::Note, problem);
        }
        let limit = self.limit.as_ref().map(|limit| {
            FxHashSet::from_iter(
                self.world.hosts.inventory().select(limit).into_iter().chain(self.world.hosts.stand_in()),
            )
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
            step: self.step,
        });
        // Only the batches follow `order`.
        *self.world.play_hosts = hosts.clone();
        let order = self.static_data(scope, None, play.order.as_ref()).and_then(|order| order.as_str().map(Name::from));
        let order = order.or("inventory".into()).unwrap_or_else(|| {
            self.leave_order_to_the_run("order", play.order.as_ref().map_or(play.span, |order| order.span));
            Name::default()
        });
        if order != "inventory" || play.serial.is_some() {
            self.cross_host.positional = true;
        }
        self.cross_host.batched = play.serial.is_some();
        if order.ends_with("sorted") {
            hosts.sort_by_key(|(host, _)| self.world.hosts.inventory().host_name(*host));
        }
        if order.starts_with("reverse") {
            hosts.reverse();
        }
        hosts
    }

    /// Only the run knows the keyword at `span`, and so which hosts have come how far when one looks at another.
    pub(super) fn leave_order_to_the_run(&mut self, keyword: &str, span: Span) {
        self.give_up(BlindSpot::of_keyword(keyword, span), Some(&[]));
        self.play.unknown_order = Some(span);
    }

    pub(super) fn regroup(&mut self) {
        for (lane, file) in self.world.regroup() {
            self.unread_vars(&file).into_iter().for_each(|spot| self.give_up(spot, Some(&[(lane, Cond::TRUE)])));
        }
    }

    /// To be followed by [`Run::regroup`].
    pub(super) fn add_host(
        &mut self,
        when: Cond,
        name: Marked<Value>,
        groups: Marked<Vec<Item>>,
        vars: Vec<(Name, Slot)>,
    ) {
        let (Marked { value: groups, mark }, world) = (groups, &mut self.world);
        self.cross_host.regroup();
        let host = world.hosts.add(&name);
        if host >= world.lanes.hosts() {
            world.lanes.add(vec![host]);
        }
        let needs_own_lane = !vars.is_empty()
            || !when.is_true()
            || groups.iter().any(|group| !group.is_certain() || group.value.as_str().is_none());
        let lane = if needs_own_lane { world.lanes.isolate(host) } else { world.lanes.of(host).id() };
        for (name, slot) in vars {
            self.world.lanes[lane].variables.add(name, Slot { when: slot.when & when, ..slot });
        }
        for group in groups {
            self.join(lane, &[host], when & group.when, &Marked { value: group.value, mark }, &[]);
        }
    }

    /// Puts `hosts`, which are in `lane`, into a group. To be followed by [`Run::regroup`].
    pub(super) fn join(
        &mut self,
        lane: LaneId,
        hosts: &[HostId],
        when: Cond,
        name: &Marked<Value>,
        parents: &[Marked<Name>],
    ) {
        let Marked { value: name, mark } = name;
        self.cross_host.regroup();
        if when.is_false() || name.as_str() == Some("") {
            return;
        }
        let Some(name) = name.as_str() else {
            self.world.hosts.join_nameless_group(lane, when, name.clone());
            let folders = self.world.vars_dirs("group_vars");
            let files = folders
                .iter()
                .flat_map(|dir| fs::names(self.world.setup.db, &dir.join("group_vars")).collect::<Vec<_>>());
            let stems: Vec<String> = files
                .map(|file| {
                    [".yml", ".yaml", ".json"].iter().fold(file, |name, ending| name.trim_end_matches(ending)).into()
                })
                .collect();
            for stem in stems.iter().filter(|stem| *stem != "all") {
                self.join_named(lane, when, name.clone(), stem);
            }
            return;
        };
        let group = self.group(Marked { value: name, mark: *mark });
        for parent in parents {
            let parent = self.group(parent.map(|name| name.as_str()));
            self.world.hosts.inventory_mut().add_child(parent, group);
        }
        let World { lanes, hosts: all, .. } = &mut self.world;
        let was_member = |host: HostId| all.inventory().hosts[host].groups.contains(&group);
        for leaf in lanes.leaves(lane) {
            lanes.split_by(leaf, |host| !when.is_true() && was_member(host));
        }
        for leaf in lanes.leaves(lane) {
            let (when, first) = (lanes[leaf].adopt(when), lanes[leaf].hosts()[0]);
            lanes[leaf].variables.join(group, when, was_member(first));
        }
        hosts.iter().for_each(|&host| self.world.hosts.inventory_mut().add_member(group, host));
    }

    /// A play names a group: it may be one that hosts joined under a name that only the run knows.
    fn name_group(&mut self, name: &str) {
        if !self.world.hosts.nameless_groups().is_empty()
            && self.world.hosts.inventory().host(name).is_none()
            && self.world.hosts.inventory().group(name).is_none()
        {
            for (lane, when, key) in self.world.hosts.nameless_groups().to_vec() {
                self.join_named(lane, when, key, name);
            }
            self.regroup();
        }
    }

    fn join_named(&mut self, lane: LaneId, when: Cond, key: Value, name: &str) {
        let is_it = key.as_sym().map_or(Cond::FALSE, |key| key.equals(&name.into()));
        for (lane, when) in self.present(&[(lane, when & is_it)]) {
            self.join(lane, &self.world.lanes[lane].hosts().clone(), when, &Marked::public(Value::text(name)), &[]);
        }
    }

    fn group(&mut self, name: Marked<&str>) -> GroupId {
        let transforms = self.world.setup.config().transform_group_chars;
        self.world
            .hosts
            .add_group(name.map(|name| if transforms { inventory::safe_group_name(name).into() } else { name.into() }))
    }

    /// One made-up host joins every group that a play names. What fails even then fails for every inventory.
    fn stand_in(&mut self, group: &str) {
        let host = self.world.hosts.add_stand_in();
        let group = self.group(Marked::public(group.split_once('[').map_or(group, |(name, _)| name)));
        self.world.hosts.inventory_mut().add_member(group, host);
        self.regroup();
    }
}

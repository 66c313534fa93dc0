//! Facts: which exist on a host, and what is known of their values.
//!
//! Most facts are symbols with a shape. The distribution is a choice among the known ones instead, so that the
//! family follows from it, and a file or a table entry can be picked for each.

use std::rc::Rc;

use playproof_graph::{
    Data, Name,
    dependency::{Definition, DefinitionKind},
};

use super::{Distributions, TaskState, connection::is_of_a_connection, in_inventory, magic, races};
use crate::{
    ansible::tables::{
        facts,
        facts::{Collectors, DISTRIBUTIONS},
        windows_facts,
    },
    domain::{Cond, Doubt, Found, Mark, Marked, Op, Sym, Traits, Value, Who, is_near, shapes},
    invocation::FactCache,
    state::{Facts, Slot},
};

/// The name of the symbol that says whether a host's facts are cached.
pub const FACT_CACHE: &str = "<fact cache>";

/// Whether gathering can define a variable of this name. A cache given with `--facts` can hold any, but never changes.
pub(super) fn may_be_gathered(name: Name) -> bool {
    (name.starts_with("ansible_") && !is_of_a_connection(name))
        || matches!(name.as_str(), "module_setup" | "gather_subset")
}

impl TaskState<'_> {
    /// A fact under its top-level name, such as `ansible_hostname`.
    pub(super) fn injected_fact(&self, who: Who, name: Name) -> Option<Marked<Found>> {
        let found = self.injected(self.lane_of(who).variables.facts(), who, name);
        (!found.value.when.is_false() || found.value.doubt.is_some()).then_some(found)
    }

    /// A key of `ansible_facts`.
    pub(super) fn fact(&self, who: Who, name: Name) -> Marked<Found> {
        let mut found = self.namespaced(self.lane_of(who).variables.facts(), who, name);
        if let Some(settled) = self.settled(who) {
            found.value.when &= self.namespaced(settled.facts(), who, name).value.when | races::has_gathered(who);
        }
        let found = found.map(|found| if found.when.is_true() { found } else { found.or(self.unread_fact(who, name)) });
        found.map(|found| who.host().map_or_else(|| found.clone(), |host| found.localize(host)))
    }

    /// A fact among those that the task at hand has returned, and that are not stored yet.
    pub(super) fn returned_fact(&self, facts: Rc<Facts>, name: Name, namespaced: bool) -> Marked<Found> {
        if namespaced { self.namespaced(&facts, self.who(), name) } else { self.injected(&facts, self.who(), name) }
    }

    pub(super) fn has_facts(&self, who: Who) -> Cond {
        let variables = &self.lane_of(who).variables;
        let (gathered, stored) = (variables.facts().gathered(), variables.facts().stored());
        let slots = stored.names().filter_map(|name| stored.get(name));
        let held = Cond::any(gathered.iter().map(|it| it.when).chain(slots.map(|slot| slot.when)));
        let held = who.host().map_or(held, |host| held.localize(host));
        held | self.cache_warm(who) | (!variables.blind_spots().is_empty()).into()
    }

    /// The condition under which this run has gathered the lane's facts.
    pub(super) fn has_gathered(&self) -> Cond {
        Cond::any(self.lane.variables.facts().gathered().iter().map(|gathering| gathering.when))
    }

    pub(super) fn injected(&self, held: &Facts, who: Who, name: Name) -> Marked<Found> {
        if !self.world.setup.config().inject_facts_as_vars && name != "ansible_local" {
            return Marked::public(Found::ABSENT);
        }
        let gathered = || match name.strip_prefix("ansible_") {
            Some(_)
                if is_of_a_connection(name) || facts::is_connection_variable(&name) || magic::find(&name).is_some() =>
            {
                Found::ABSENT
            }
            Some(short) => self.gathered(held, who, short.into()),
            None if matches!(name.as_str(), "module_setup" | "gather_subset") => self.gathered(held, who, name),
            None => match self.recorded(who).and_then(|facts| facts.get(&name)) {
                Some(value) => Found { when: self.cache_warm(who), ..Found::certain(value.clone()) },
                None => Found::ABSENT,
            },
        };
        self.stored_or(held.stored().get(name), who, || match self.left_in_cache(who, name) {
            Some(cached) => gathered().or(cached),
            None => gathered(),
        })
    }

    /// What a cacheable `set_fact` of an earlier run may have left in a cache whose contents are not given.
    fn left_in_cache(&self, who: Who, name: Name) -> Option<Found> {
        let setup = &self.world.setup;
        setup.config().persistent_fact_cache?;
        let decide = || {
            let is_setter = |kind| kind == DefinitionKind::SetFact;
            let caches = |found: &Definition| {
                let flag = found.task.as_ref().and_then(|task| task.arg("cacheable"));
                is_setter(found.kind) && flag.is_some_and(|flag| flag.as_const().is_none_or(|flag| flag.truthy()))
            };
            setup.graph().kinds(name).any(is_setter) && setup.graph().definitions(name).iter().any(caches)
        };
        if !*self.cache.cacheable.borrow_mut().entry(name).or_insert_with(decide) || self.recorded(who).is_some() {
            return None;
        }
        let value = Sym::named(Some(who), name, &shapes::ANY, Traits::STATE).into();
        Some(Found { when: self.cache_warm(who), value, doubt: None }).filter(|found| !found.when.is_false())
    }

    fn namespaced(&self, held: &Facts, who: Who, name: Name) -> Marked<Found> {
        let stored = held.stored();
        let prefixed = if stored.is_empty() { None } else { Name::from_existing(&format!("ansible_{name}")) };
        let plain = (!name.starts_with("ansible_") || name == "ansible_local").then_some(name);
        self.stored_or(prefixed.into_iter().chain(plain).find_map(|name| stored.get(name)), who, || match plain {
            // This one fact keeps its prefix in `ansible_facts`.
            Some(name) if name == "ansible_local" => self.gathered(held, who, "local".into()),
            Some(name) if name != "local" => self.gathered(held, who, name),
            _ => Found::ABSENT,
        })
    }

    /// What a task has stored, and elsewhere what is `gathered`.
    fn stored_or(&self, slot: Option<&Slot>, who: Who, gathered: impl FnOnce() -> Found) -> Marked<Found> {
        let of_cache = if self.recorded(who).is_some() { Mark::PRIVATE } else { Mark::PUBLIC };
        let Some(Slot { when, value, mark, .. }) = slot else { return Marked { value: gathered(), mark: of_cache } };
        let stored = Found { when: *when, value: value.clone(), doubt: None };
        Marked { value: if when.is_true() { stored } else { stored.or(gathered()) }, mark: *mark | of_cache }
    }

    /// Any name may be a network interface's, unless it is the project's own, or a slip away from one that is known.
    fn may_be_interface(&self, name: Name) -> bool {
        let (world, prefixed) = (self.world, Name::from(&format!("ansible_{name}")));
        let decide = || {
            let magic = magic::NAMES.iter().filter_map(|magic| magic.strip_prefix("ansible_"));
            let mut known = facts::all(world.setup.dialect().ansible).map(|fact| fact.name.as_str()).chain(magic);
            let is_own =
                world.setup.graph().kinds(prefixed).next().is_some() || in_inventory(world, prefixed).is_some();
            !is_own && !known.any(|known| is_near(&name, known)) && !self.is_misspelt(prefixed)
        };
        *self.cache.interfaces.borrow_mut().entry(name).or_insert_with(decide)
    }

    /// What `setup`, or the cache, gives under a name without its prefix.
    fn gathered(&self, held: &Facts, who: Who, name: Name) -> Found {
        let ansible = self.world.setup.dialect().ansible;
        let recorded = self.recorded(who);
        let collected = |collector: Collectors| {
            let kept = |filter: &[glob::Pattern]| filter.is_empty() || filter_keeps(filter, &name);
            let gatherings = held
                .gathered()
                .iter()
                .filter(|gathering| gathering.collectors.intersects(collector) && kept(&gathering.filter));
            gatherings
                .map(|gathering| gathering.when)
                .try_fold(Cond::FALSE, |all, when| Some(all | when).filter(|all| !all.is_true()))
                .unwrap_or(Cond::TRUE)
        };
        let is_windows = held.gathered().iter().any(|gathering| gathering.collectors.contains(windows_facts::WINDOWS));
        let fact = if is_windows { windows_facts::fact(name, ansible) } else { facts::fact(&name, ansible) };
        if let Some(recorded) = recorded {
            let value = recorded.get(&format!("ansible_{name}")).or_else(|| recorded.get(&name));
            let when = collected(fact.map_or(facts::NETWORK, |fact| fact.collector)) | self.cache_warm(who);
            if let Some(value) = value {
                return Found { when, value: value.clone().into(), doubt: None };
            }
            // A cache that was filled by a full gathering shows what the machine lacks, too.
            if !fact.is_some_and(|fact| fact.certain) && recorded.get("ansible_interfaces").is_some() {
                return Found::ABSENT;
            }
        }
        let (collector, shape, certain) = match fact {
            Some(fact) => (fact.collector, fact.shape, fact.certain),
            None if facts::is_from_another_module(&name) => {
                let earlier = self.cache_warm(who) | self.has_stand_in().into();
                let sym = Sym::named(Some(who), name, &shapes::MAP, Traits::OPAQUE);
                let doubt = (!earlier.is_false()).then_some(Doubt::EarlierFact);
                return Found { when: earlier & sym.truth(), value: sym.into(), doubt };
            }
            None if is_windows || !self.may_be_interface(name) => return Found::ABSENT,
            None => (facts::NETWORK, facts::interface(), false),
        };
        let mut when = collected(collector);
        if !when.is_true() && recorded.is_none() {
            when |= self.cache_warm(who);
        }
        if when.is_false() {
            return Found::ABSENT;
        }
        // A guard takes such a name to be absent. A bare read shows that the author knows of an interface of that name.
        if fact.is_none() && !facts::looks_like_interface(&name) {
            return Found { doubt: Some(Doubt::OptionalFact), ..Found::ABSENT };
        }
        let traits = if fact.is_some_and(|fact| fact.platform) { Traits::PLATFORM } else { Traits::STATE };
        let sym = Sym::named(Some(who), name, shape, traits);
        let value = match ["distribution", "os_family", "system", "pkg_mgr"].iter().position(|column| name == *column) {
            Some(column) if !is_windows => self.platform(who)[column].clone(),
            _ => Value::shaped(sym.clone()),
        };
        if certain {
            return Found { when, value, doubt: None };
        }
        let exists = Sym::apply(Op::Has, vec![sym.into()], &shapes::BOOL).truth();
        Found { when: when & exists, value, doubt: Some(Doubt::OptionalFact) }
    }

    /// The host's entry in the cache given with `--facts`.
    fn recorded(&self, who: Who) -> Option<&Data> {
        let Who::Host(host) = who else { return None };
        let name = self.world.hosts.inventory().host_name(host);
        self.world.setup.invocation.facts.iter().find(|(other, _)| *other == name).map(|(_, facts)| facts)
    }

    fn cache_warm(&self, who: Who) -> Cond {
        match self.world.setup.invocation.fact_cache {
            _ if self.world.setup.config().persistent_fact_cache.is_none() => Cond::FALSE,
            FactCache::Cold => Cond::FALSE,
            FactCache::Warm => Cond::TRUE,
            FactCache::Either if !self.world.setup.invocation.facts.is_empty() => self.recorded(who).is_some().into(),
            FactCache::Either => Sym::named(Some(who), FACT_CACHE.into(), &shapes::BOOL, Traits::STATE).truth(),
        }
    }

    /// The distribution, the family, the system and the package manager.
    fn platform(&self, who: Who) -> Rc<[Value; 4]> {
        let compute = || {
            let conds = Distributions::of(who, self.world.setup.invocation.platforms);
            let column = |pick: fn(&(&'static str, &'static str, &'static str)) -> &'static str| {
                Value::choice(
                    conds.each().zip(DISTRIBUTIONS).map(|(when, row)| (when, Value::text(pick(row)))).collect(),
                )
            };
            let other = Sym::named(Some(who), "pkg_mgr".into(), &shapes::STR, Traits::PLATFORM);
            let family = column(|row| row.1);
            let manager = family.map_arms(|family| {
                let managers = facts::package_managers(family.as_str().unwrap_or_default());
                let (usual, others) = managers.split_first().unwrap_or((&"unknown", &[]));
                others.iter().fold(Value::text(usual), |rest, name| {
                    Value::pick(other.equals(&(*name).into()), Value::text(name), rest)
                })
            });
            Rc::new([column(|row| row.0), family, column(|row| row.2), manager])
        };
        self.cache.platforms.borrow_mut().entry(who).or_insert_with(compute).clone()
    }
}

/// `filter` matches the name with its prefix, or, from 2.11, without.
fn filter_keeps(filter: &[glob::Pattern], name: &str) -> bool {
    let prefixed = format!("ansible_{name}");
    filter.iter().any(|pattern| pattern.matches(&prefixed) || pattern.matches(name))
}

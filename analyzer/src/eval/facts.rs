//! Facts: which exist on a host, and what is known of their values.
//!
//! Most facts are symbols with a shape. The distribution is a choice among the known ones instead, so that the
//! family follows from it, and a file or a table entry can be picked for each.

use std::rc::Rc;

use playproof_graph::{Data, Name};

use super::{Eval, memo::Dependency};
use crate::{
    ansible::tables::facts::{self, Collectors, DISTRIBUTIONS},
    invocation::FactCache,
    logic::{Cond, Op, Phrase, Sym, Traits, Who, shapes},
    state::Part,
    value::{Found, Value, View},
};

impl Eval<'_> {
    /// A fact under its top-level name, such as `ansible_hostname`.
    pub(super) fn injected_fact(&self, who: Who, name: Name) -> Option<Found> {
        if name == "ansible_facts" {
            return Some(Found::certain(Value::View(View::Facts(who))));
        }
        if !self.world.config.inject_facts_as_vars && name != "ansible_local" {
            return None;
        }
        let gathered = match name.strip_prefix("ansible_") {
            Some(_) if facts::is_connection_variable(&name) => None,

            Some(short) => Some(self.gathered(who, short.into(), false)),
            None if matches!(name.as_str(), "module_setup" | "gather_subset") => Some(self.gathered(who, name, false)),
            None => self
                .recorded(who)
                .and_then(|facts| facts.get(&name))
                .map(|value| Found { when: self.cache_warm(who), ..Found::certain(value.clone()) }),
        };
        match (self.stored_fact(who, name, false), gathered) {
            (Some(stored), Some(gathered)) => Some(stored.or(gathered)),
            (stored, gathered) => stored.or(gathered).filter(|found| !found.when.is_false()),
        }
    }

    /// A key of `ansible_facts`.
    pub(super) fn find_fact(&mut self, who: Who, name: Name) -> Found {
        let found = self.fact(who, name);
        let (stored, prefixed) = (&self.lane_of(who).facts.0, || Name::from_existing(&format!("ansible_{name}")));
        let slot = if stored.is_empty() { None } else { stored.get(&name).or_else(|| stored.get(&prefixed()?)) };
        self.log.secret |= slot.is_some_and(|slot| slot.secret);
        self.depend(|| Dependency::Fact(who, name, found.clone()));
        found
    }

    pub(super) fn fact(&mut self, who: Who, name: Name) -> Found {
        self.consult(Part::Facts);
        let has_stored = !self.lane_of(who).facts.0.is_empty() || !self.returned.facts.0.is_empty();
        let prefixed = has_stored.then(|| Name::from_existing(&format!("ansible_{name}"))).flatten();
        let plain = (!name.starts_with("ansible_") || name == "ansible_local").then_some(name);
        let stored = prefixed.into_iter().chain(plain).find_map(|name| self.stored_fact(who, name, true));
        let found = match stored.unwrap_or(Found::ABSENT) {
            stored if stored.when.is_true() => stored,
            // This one fact keeps its prefix in `ansible_facts`.
            stored if name == "ansible_local" => stored.or(self.gathered(who, "local".into(), true)),
            stored if name == "local" => stored,
            stored => stored.or(plain.map_or(Found::ABSENT, |name| self.gathered(who, name, true))),
        };
        self.as_host_has_it(found, Some(who))
    }

    /// `ansible_facts` as a whole.
    pub(super) fn all_facts(&mut self, who: Who) -> Value {
        self.depend_on_everything();
        self.consult(Part::Facts);
        let lane = self.lane_of(who);
        if lane.gathered.is_empty() && lane.facts.0.is_empty() && self.cache_warm(who).is_false() {
            return Data::dict([]).into();
        }
        Sym::named(Some(who), "ansible_facts".into(), &shapes::MAP, Traits::OPAQUE).into()
    }

    fn stored_fact(&self, who: Who, name: Name, namespaced: bool) -> Option<Found> {
        let returned = self.returned_to(who, namespaced).and_then(|returned| returned.facts.0.get(&name));
        let slot = returned.or_else(|| self.lane_of(who).facts.0.get(&name))?;
        Some(Found { when: slot.when, value: slot.value.clone(), doubt: None })
    }

    /// What `setup`, or the cache, gives under a name without its prefix.
    fn gathered(&self, who: Who, name: Name, namespaced: bool) -> Found {
        let (lane, ansible) = (self.lane_of(who), self.world.dialect.ansible);
        let recorded = self.recorded(who);
        let collected = |collector: Collectors| {
            let kept = |filter: &[glob::Pattern]| filter.is_empty() || filter_keeps(filter, &name);
            let returned = self.returned_to(who, namespaced).into_iter().flat_map(|returned| &returned.gathered);
            let gatherings = lane
                .gathered
                .iter()
                .chain(returned)
                .filter(|gathering| gathering.collectors.intersects(collector) && kept(&gathering.filter));
            gatherings
                .map(|gathering| gathering.when)
                .try_fold(Cond::FALSE, |all, when| Some(all | when).filter(|all| !all.is_true()))
                .unwrap_or(Cond::TRUE)
        };
        let fact = facts::fact(&name, ansible);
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
                let earlier = self.cache_warm(who) | self.world.stand_in.is_some().into();
                let sym = Sym::named(Some(who), name, &shapes::MAP, Traits::OPAQUE);
                let doubt = (!earlier.is_false()).then_some("an earlier run or play may have gathered it");
                return Found { when: earlier & sym.truth(), value: sym.into(), doubt };
            }
            None if self.is_misspelt_fact(name) => return Found::ABSENT,
            None => (facts::NETWORK, facts::interface(), false),
        };
        let mut when = collected(collector);
        if !when.is_true() && recorded.is_none() {
            when |= self.cache_warm(who);
        }
        if when.is_false() {
            return Found::ABSENT;
        }
        let traits = if fact.is_some_and(|fact| fact.platform) { Traits::PLATFORM } else { Traits::STATE };
        let sym = Sym::named(Some(who), name, shape, traits);
        let value = match ["distribution", "os_family", "system", "pkg_mgr"].iter().position(|column| name == *column) {
            Some(column) => self.platform(who)[column].clone(),
            None => Value::shaped(sym.clone()),
        };
        if certain {
            return Found { when, value, doubt: None };
        }
        let exists = Sym::apply(Op::Has, vec![sym.into()], &shapes::BOOL).truth();
        Found { when: when & exists, value, doubt: Some("not every machine has this fact") }
    }

    /// Any other name may be a network interface's.
    fn is_misspelt_fact(&self, name: Name) -> bool {
        let magic = super::glimpse::MAGIC.split_whitespace().filter_map(|magic| magic.strip_prefix("ansible_"));
        let known = facts::all(self.world.dialect.ansible).map(|fact| fact.name.as_str());
        let is_near = || known.chain(magic).any(|known| crate::verdict::is_near(&name, known));
        *self.world.caches.misspelt_facts.borrow_mut().entry(name).or_insert_with(is_near)
    }

    /// The host's entry in the cache given with `--facts`.
    fn recorded(&self, who: Who) -> Option<&Data> {
        let Who::Host(host) = who else { return None };
        let name = self.world.inventory.host_name(host);
        self.world.invocation.facts.iter().find(|(other, _)| *other == name).map(|(_, facts)| facts)
    }

    fn cache_warm(&self, who: Who) -> Cond {
        match self.world.invocation.fact_cache {
            _ if self.world.config.persistent_fact_cache.is_none() => Cond::FALSE,
            FactCache::Cold => Cond::FALSE,
            FactCache::Warm => Cond::TRUE,
            FactCache::Either if !self.world.invocation.facts.is_empty() => self.recorded(who).is_some().into(),
            FactCache::Either => {
                let warm = Sym::named(Some(who), CACHE.into(), &shapes::BOOL, Traits::STATE).truth();
                self.world.phrase(warm, Phrase::CacheWarm);
                warm
            }
        }
    }

    /// The distribution, the family, the system and the package manager.
    fn platform(&self, who: Who) -> Rc<[Value; 4]> {
        let compute = || {
            let conds = distributions(who);
            let column = |pick: fn(&(&'static str, &'static str, &'static str)) -> &'static str| {
                Value::choice(
                    conds.iter().zip(DISTRIBUTIONS).map(|(when, row)| (*when, Value::text(pick(row)))).collect(),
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
        self.world.caches.platforms.borrow_mut().entry(who).or_insert_with(compute).clone()
    }
}

/// The name of the symbol that says whether a host's facts are cached.
pub const CACHE: &str = "<fact cache>";

/// The condition that `who` runs one of the distributions that `supported` marks.
pub fn platform_support(who: Who, supported: &[bool]) -> Cond {
    Cond::any(distributions(who).into_iter().zip(supported).filter(|(_, supported)| **supported).map(|(when, _)| when))
}

/// One condition for each distribution, numbered in binary so that any set of them stays a small diagram.
fn distributions(who: Who) -> Vec<Cond> {
    fn halve(who: Who, count: usize, bit: usize, so_far: Cond, out: &mut Vec<Cond>) {
        if count == 1 {
            return out.push(so_far);
        }
        let set =
            Sym::named(Some(who), format!("<distribution {bit}>").into(), &shapes::BOOL, Traits::PLATFORM).truth();
        halve(who, count.div_ceil(2), bit + 1, so_far & !set, out);
        halve(who, count / 2, bit + 1, so_far & set, out);
    }
    let mut conds = Vec::new();
    halve(who, DISTRIBUTIONS.len(), 0, Cond::TRUE, &mut conds);
    conds
}

/// `filter` matches the name with its prefix, or, from 2.11, without.
fn filter_keeps(filter: &[glob::Pattern], name: &str) -> bool {
    let prefixed = format!("ansible_{name}");
    filter.iter().any(|pattern| pattern.matches(&prefixed) || pattern.matches(name))
}

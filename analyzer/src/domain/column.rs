//! One known value for each host of a lane.

use std::{
    cell::{OnceCell, RefCell},
    hash::{Hash, Hasher},
    mem::discriminant,
    rc::Rc,
};

use playproof_graph::{Data, inventory::HostId};
use rustc_hash::FxHashMap;

use super::{Cond, Value, same, symbols::intern_column};

pub struct Column {
    /// Ascending.
    pub hosts: Rc<[HostId]>,
    pub values: Vec<Data>,
    /// The values are the hosts' own names.
    pub is_name: bool,
    /// The hosts of each lane in which they are known to agree, by the first of them.
    uniform_in: RefCell<FxHashMap<HostId, Rc<[HostId]>>>,
    by_name: OnceCell<FxHashMap<Data, HostId>>,
    is_of_one_type: OnceCell<bool>,
}

impl Column {
    pub fn value(hosts: Rc<[HostId]>, values: Vec<Data>, is_name: bool) -> Value {
        if values.iter().all(|value| same(value, &values[0])) {
            return Value::Known(values[0].clone());
        }
        Value::Varying(intern_column(Column {
            hosts,
            values,
            is_name,
            uniform_in: RefCell::default(),
            by_name: OnceCell::new(),
            is_of_one_type: OnceCell::new(),
        }))
    }

    pub fn of(&self, host: HostId) -> &Data {
        // The hosts are usually a whole inventory, without a gap.
        let guess = host.wrapping_sub(self.hosts[0]);
        let is_there = self.hosts.get(guess) == Some(&host);
        &self.values[if is_there { guess } else { self.hosts.binary_search(&host).unwrap_or(0) }]
    }

    /// A value whose type they all have, if there is one.
    pub fn typical(&self) -> Option<&Data> {
        let is_like_the_first = |value| discriminant(value) == discriminant(&self.values[0]);
        self.is_of_one_type.get_or_init(|| self.values.iter().all(is_like_the_first)).then(|| &self.values[0])
    }

    /// For a column of names: the condition that `Me` has this one.
    pub fn is_named(&self, name: &Data) -> Cond {
        let by_name =
            self.by_name.get_or_init(|| self.values.iter().cloned().zip(self.hosts.iter().copied()).collect());
        by_name.get(name).map_or(Cond::FALSE, |&host| Cond::is_host(host, self.hosts[self.hosts.len() - 1]))
    }

    /// Whether the hosts of a lane all have the same value.
    pub fn is_uniform(&self, hosts: &Rc<[HostId]>) -> bool {
        let mut known = self.uniform_in.borrow_mut();
        hosts.len() == 1 || known.get(&hosts[0]).is_some_and(|other| Rc::ptr_eq(other, hosts)) || {
            let first = self.of(hosts[0]);
            let is_uniform = hosts.iter().all(|&host| same(self.of(host), first));
            known.extend(is_uniform.then(|| (hosts[0], hosts.clone())));
            is_uniform
        }
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Column) -> bool {
        (self.is_name, &self.hosts) == (other.is_name, &other.hosts)
            && self.values.iter().zip(&other.values).all(|(own, theirs)| same(own, theirs))
    }
}

impl Eq for Column {}

impl Hash for Column {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The ends are enough: comparing settles the rest.
        (self.hosts.len(), self.values.first(), self.values.last()).hash(state);
    }
}

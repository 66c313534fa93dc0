//! What one task may spend. When the fuel runs out, every value is opaque and the task's reads are unknown.
//!
//! A loop pass, a macro call or a variable costs one unit. Expressions and the values that they build are paid for by
//! the part, which bounds memory as well as time. Parts are cheaper in a large inventory, where lists of all hosts are
//! ordinary.

use crate::domain::{Cond, Value};

/// The fuel of one task, beside an allowance for each host.
const FUEL: u32 = 200_000;
const FUEL_PER_HOST: u32 = 100;
/// What one unit buys, and how many hosts add one to that.
const PARTS_PER_UNIT: usize = 8;
const HOSTS_PER_PART: usize = 32;
const PARTS_PER_CONJUNCTION: usize = 4;
/// Expressions and statements in progress at once, through all variables and macros. It bounds the stack.
const MOST_NESTING: usize = 2_000;

pub struct Budget {
    full: u32,
    fuel: u32,
    parts_per_unit: usize,
    /// Too few to have cost a unit yet.
    parts: usize,
    nesting: usize,
    /// How much of [`Cond::work_done`] has been paid for.
    logic: usize,
}

impl Budget {
    /// For an inventory of this many hosts.
    pub fn new(hosts: usize) -> Budget {
        let full = FUEL.saturating_add(FUEL_PER_HOST.saturating_mul(hosts as u32));
        let parts_per_unit = PARTS_PER_UNIT + hosts / HOSTS_PER_PART;
        Budget { full, fuel: full, parts_per_unit, parts: 0, nesting: 0, logic: Cond::work_done() }
    }

    pub fn is_spent(&self) -> bool {
        self.fuel == 0
    }

    pub fn used(&self) -> u32 {
        self.full - self.fuel
    }

    /// Spends one unit, and pays for the conditions built meanwhile, if enough is left.
    pub fn burn(&mut self) -> bool {
        let paid = std::mem::replace(&mut self.logic, Cond::work_done());
        self.fuel = self.fuel.saturating_sub(1);
        self.spend(self.logic.saturating_sub(paid) * PARTS_PER_CONJUNCTION)
    }

    /// Pays for this many parts, if enough is left.
    pub fn spend(&mut self, parts: usize) -> bool {
        let (owed, rate) = (self.parts.saturating_add(parts), self.parts_per_unit);
        self.parts = owed;
        if owed >= rate {
            self.parts = owed % rate;
            self.fuel = self.fuel.saturating_sub(u32::try_from(owed / rate).unwrap_or(u32::MAX));
        }
        self.fuel > 0
    }

    /// Pays for a value that is about to get a name. Only through names can a value double again and again.
    pub(super) fn paid_for(&mut self, value: Value) -> Value {
        let affordable = self.fuel as usize * self.parts_per_unit;
        if self.spend(value.parts_within(affordable).unwrap_or(usize::MAX)) { value } else { Value::opaque() }
    }

    /// Goes one level deeper, unless the budget is spent.
    pub(super) fn enter(&mut self) -> bool {
        let is_paid = self.spend(if self.nesting < MOST_NESTING { 1 } else { usize::MAX });
        self.nesting += usize::from(is_paid);
        is_paid
    }

    pub(super) fn leave(&mut self) {
        self.nesting -= 1;
    }
}

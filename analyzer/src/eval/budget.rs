//! What one task may spend. When the fuel runs out, every value is opaque and the task's reads are unknown.
//!
//! A loop pass, a macro call or a variable costs one unit. Expressions and the values that they build are paid for by
//! the part, which bounds memory as well as time. Parts are cheaper in a large inventory, where lists of all hosts are
//! ordinary.

use super::Eval;
use crate::{logic::Cond, state::World, value::Value};

/// The fuel of one task, beside an allowance for each host.
const FUEL: u32 = 200_000;
const FUEL_PER_HOST: u32 = 100;
/// What one unit buys, and how many hosts add one to that.
const PARTS_PER_UNIT: usize = 8;
const HOSTS_PER_PART: usize = 32;
const PARTS_PER_CONJUNCTION: usize = 4;
/// Expressions and statements in progress at once, through all variables and macros. It bounds the stack.
const MOST_NESTING: usize = 2_000;

pub(super) struct Meter {
    /// Too few to have cost a unit yet.
    parts: usize,
    nesting: usize,
    /// How much of [`Cond::work_done`] has been paid for.
    logic: usize,
}

impl Default for Meter {
    fn default() -> Meter {
        Meter { parts: 0, nesting: 0, logic: Cond::work_done() }
    }
}

impl Eval<'_> {
    pub fn full_tank(world: &World) -> u32 {
        FUEL.saturating_add(FUEL_PER_HOST.saturating_mul(world.lanes.hosts() as u32))
    }

    /// Spends one unit of the task's budget, and pays for the conditions built meanwhile, if enough is left.
    pub fn burn(&mut self) -> bool {
        let paid = std::mem::replace(&mut self.meter.logic, Cond::work_done());
        self.fuel = self.fuel.saturating_sub(1);
        self.spend(self.meter.logic.saturating_sub(paid) * PARTS_PER_CONJUNCTION)
    }

    /// Pays for this many parts, if enough is left.
    pub fn spend(&mut self, parts: usize) -> bool {
        let (owed, rate) = (self.meter.parts.saturating_add(parts), self.parts_per_unit());
        self.meter.parts = owed;
        if owed >= rate {
            self.meter.parts = owed % rate;
            self.fuel = self.fuel.saturating_sub(u32::try_from(owed / rate).unwrap_or(u32::MAX));
        }
        self.fuel > 0
    }

    /// Pays for a value that is about to get a name. Only through names can a value double again and again.
    pub(super) fn paid_for(&mut self, value: Value) -> Value {
        let affordable = self.fuel as usize * self.parts_per_unit();
        if self.spend(value.parts_within(affordable).unwrap_or(usize::MAX)) { value } else { Value::opaque() }
    }

    /// Runs `work` one level deeper, unless the budget is spent.
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if !self.spend(if self.meter.nesting < MOST_NESTING { 1 } else { usize::MAX }) {
            return None;
        }
        self.meter.nesting += 1;
        let result = work(self);
        self.meter.nesting -= 1;
        Some(result)
    }

    fn parts_per_unit(&self) -> usize {
        PARTS_PER_UNIT + self.world.lanes.hosts() / HOSTS_PER_PART
    }
}

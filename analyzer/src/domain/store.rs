//! The store that holds the conditions and symbols of a run.

use super::{cond, symbols};

/// The conditions and symbols of one run. None of them may be used while another store is entered.
pub struct Store(cond::Diagrams, symbols::Symbols);

impl Store {
    pub fn new() -> Store {
        Store(cond::Diagrams::new(), Default::default())
    }

    /// How many conditions and symbols it holds.
    pub fn size(&self) -> usize {
        self.0.size() + self.1.size()
    }

    /// Makes this the store of the current thread while `work` runs.
    pub fn enter<T>(&mut self, work: impl FnOnce() -> T) -> T {
        // A thread that waits for rayon may start another run, so the outer store is put back, also on unwinding.
        struct Entered<'a>(&'a mut Store);
        impl Drop for Entered<'_> {
            fn drop(&mut self) {
                self.0.swap();
            }
        }
        self.swap();
        let _entered = Entered(self);
        work()
    }

    fn swap(&mut self) {
        cond::swap(&mut self.0);
        symbols::swap(&mut self.1);
    }
}

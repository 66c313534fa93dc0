//! Whether the read set of an earlier step still holds.
//!
//! A variable that passes is put back among the lane's answers, which then follow every change as usual. So a dict that
//! is built from hundreds of variables is checked once, and not for each step that reads it.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{ReadSet, TaskState, read_set::Dependency};

impl TaskState<'_> {
    pub fn gives_the_same(&self, reads: &ReadSet) -> bool {
        self.check(reads, true, &mut FxHashSet::default())
    }

    /// With `is_own`, names are read as the task has them, and not through `hostvars`.
    fn check(&self, reads: &ReadSet, is_own: bool, passed: &mut FxHashSet<*const ReadSet>) -> bool {
        reads.dependencies.iter().all(|dependency| match dependency {
            Dependency::State(read) => read.holds(self),
            Dependency::Variable { host: None, name, resolved, .. } if is_own && !resolved.reads.is_volatile => {
                let is_known = self.cache.of(self.lane).is_resolved_as(*name, resolved);
                is_known || {
                    let holds = self.check(&resolved.reads, true, passed);
                    if holds {
                        self.cache.of(self.lane).set_resolved(*name, resolved.clone());
                    }
                    holds
                }
            }
            Dependency::Variable { host, resolved, .. } => {
                !passed.insert(Rc::as_ptr(&resolved.reads))
                    || self.check(&resolved.reads, is_own && host.is_none(), passed)
            }
            Dependency::Nested(inner) => self.check(inner, is_own, passed),
            Dependency::Written(..) | Dependency::Viewpoint(_) | Dependency::OpenNames(_) => true,
        })
    }
}

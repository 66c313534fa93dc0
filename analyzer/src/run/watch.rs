//! The run's part in a [`crate::probe`].

use super::{Active, Run};
use crate::{
    logic::Cond,
    state::{Lane, PlayScope, Scope},
};

impl Run<'_> {
    pub(super) fn watch_end_of_play(&mut self, scope: &Scope, active: &Active) {
        if self.world.watch.as_ref().is_some_and(|watch| watch.expression_at(None).is_some()) {
            self.evaluate(self.present(active), scope, None, |eval| eval.watch_end());
        }
    }

    /// For the hosts that no play has.
    pub(super) fn watch_end_of_run(&mut self) {
        let is_listed = |lane: &&Lane| !self.world.inventory.hosts[lane.hosts[0]].implicit;
        let lanes = self.world.lanes.iter().filter(is_listed).map(|lane| (lane.id, Cond::TRUE)).collect();
        self.watch_end_of_play(&Scope::new(PlayScope::default()), &lanes);
    }
}

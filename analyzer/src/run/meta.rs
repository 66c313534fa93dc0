//! `meta`, and the hosts that leave a play for longer than that play.

use std::path::Path;

use playproof_graph::{
    Span,
    playbook::{Entry, Step, Task},
};

use super::{Active, Run};
use crate::{
    domain::{BlindSpot, Cond, Unchecked},
    state::{LaneId, Scope},
    task::Meta,
};

impl Run<'_> {
    /// `hosts` are those whose `when` holds.
    pub(super) fn meta(&mut self, action: Meta, task: &Task, scope: &Scope, hosts: &Active) {
        let anywhere = Cond::any(hosts.iter().map(|(_, when)| *when));
        let batch = |run: &Self| Vec::from_iter(run.batch_lanes().into_iter().map(|lane| (lane, anywhere)));
        match action {
            Meta::FlushHandlers => self.flush_handlers(hosts, scope.enclosing.rescued),
            Meta::EndHost => self.end_hosts(&self.present(hosts)),
            Meta::EndRole => {
                for (lane, when) in self.present(hosts) {
                    self.world.lanes[lane].control.left_role |= when;
                }
            }
            Meta::EndPlay | Meta::EndBatch => {
                self.end_hosts(&batch(self));
                self.play.ended |= anywhere & (action == Meta::EndPlay).into();
            }
            Meta::ClearFacts => {
                for (lane, when) in batch(self) {
                    self.world.lanes[lane].variables.clear_facts(when);
                }
            }
            Meta::ClearHostErrors => {
                for (lane, when) in batch(self) {
                    self.world.lanes[lane].control.dropped &= !when;
                }
            }
            Meta::RefreshInventory => {
                let sources = self.world.hosts.inventory().hosts.values().filter_map(|host| host.source);
                if sources.into_iter().any(|source| self.world.files.is_written(Path::new(source.as_str()))) {
                    self.world.hosts.allow_for_more();
                    self.give_up(BlindSpot::new(Unchecked::RewrittenInventory, task.span).supplying(), None);
                }
            }
            Meta::ResetConnection | Meta::Noop => {}
        }
    }

    /// The hosts count as failed: they take no part in this play, nor in later ones unless their errors are cleared.
    pub(super) fn drop_hosts(&mut self, lane: LaneId, when: Cond) {
        self.world.lanes.leave_play(lane, when);
        self.world.lanes[lane].control.dropped |= when;
    }

    /// Notes each `meta: clear_host_errors` that is written in these plays.
    pub(super) fn foresee_revivals(&mut self, entries: &[Entry]) {
        fn walk(steps: &[Step], found: &mut Vec<Span>) {
            for step in steps {
                match step {
                    Step::Task(task) => {
                        found.extend((Meta::of(task) == Some(Meta::ClearHostErrors)).then_some(task.span))
                    }
                    Step::Block(block) => {
                        [&block.block, &block.rescue, &block.always].into_iter().for_each(|steps| walk(steps, found))
                    }
                }
            }
        }
        for entry in entries {
            if let Entry::Play(play) = entry {
                [&play.pre_tasks, &play.tasks, &play.post_tasks]
                    .into_iter()
                    .for_each(|steps| walk(steps, &mut self.revivals));
            }
        }
    }

    fn end_hosts(&mut self, hosts: &Active) {
        hosts.iter().for_each(|&(lane, when)| self.world.lanes.leave_play(lane, when));
        if self.world.setup.dialect().ending_a_rescue_clears_the_failure() {
            return;
        }
        for (lane, rescued) in self.present(&self.play.rescuing) {
            let ended = Cond::any(hosts.iter().filter(|(other, _)| *other == lane).map(|(_, when)| *when));
            self.drop_hosts(lane, rescued & ended);
        }
    }
}

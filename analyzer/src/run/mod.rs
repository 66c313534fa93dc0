//! Runs the playbooks abstractly, in Ansible's own order.
//!
//! Every host of a batch finishes a task before any starts the next, as with the `linear` strategy. Control flow
//! carries a list of lanes, each with the condition under which its hosts are there.

mod arguments;
mod compile;
mod constructed;
mod effects;
mod handlers;
mod history;
mod hosts;
mod play;
mod replay;
mod roles;
mod start;
mod steps;
mod tasks;
mod vars_plugins;
mod watch;

pub use history::{History, PlayRecord};
pub use replay::{Recording, Revision, record};
pub use start::{run, watched};

use std::{rc::Rc, sync::Arc};

use playproof_graph::{Problem, Span, playbook::Task};

use crate::{
    eval::{Eval, Log},
    logic::Cond,
    report::{Finding, Rule, Severity},
    state::{LaneId, Lanes, Scope, World, partition},
    verdict::{Context, Ledger},
};

/// The fact by which `gathering = smart` knows that a host is done.
pub const GATHERED: &str = "_ansible_facts_gathered";

/// Hosts of a lane that are read by name get lanes of their own, up to this many in a task.
const MOST_PEERS: usize = 8;

/// The fuel that an evaluation takes even if it has no template.
const EVALUATION_COST: u64 = 4;

/// Lanes, each with the condition under which its hosts are here.
type Active = Vec<(LaneId, Cond)>;

struct Run<'a> {
    world: World<'a>,
    ledger: Ledger,
    history: History,
    handlers: Vec<handlers::Handler>,
    /// `--start-at-task` has been reached.
    started: bool,
    /// `meta: end_play` has cancelled the batches that remain.
    play_ended: Cond,
    /// What is left of the budget for the whole run.
    fuel: u64,
    /// The dynamic includes in progress, with the lanes that entered each.
    includes: Vec<(crate::task::Included, Active)>,
    tape: replay::Tape<'a>,
}

/// One lane's evaluation of something.
#[derive(Clone)]
struct Evaluation<T> {
    lane: LaneId,
    reach: Cond,
    log: Rc<Log>,
    exhausted: bool,
    result: T,
}

impl Run<'_> {
    /// The same hosts in their present lanes, without those that have stopped.
    fn current(&self, active: &[(LaneId, Cond)]) -> Active {
        let mut current = self.present(active);
        current.retain_mut(|(lane, reach)| {
            *reach &= self.world.lanes[*lane].running();
            !reach.is_false()
        });
        current
    }

    /// The same hosts in their present lanes.
    fn present(&self, active: &[(LaneId, Cond)]) -> Active {
        let (lanes, mut present) = (&self.world.lanes, Vec::with_capacity(active.len()));
        for &(lane, reach) in active {
            if lanes.has_split(lane) {
                present.extend(lanes.leaves(lane).into_iter().map(|leaf| (leaf, lanes[leaf].adopt(reach))));
            } else {
                present.push((lane, reach));
            }
        }
        present
    }

    /// Evaluates `work` for each lane, splitting those whose hosts disagree.
    fn evaluate<T>(
        &mut self,
        mut pending: Active,
        scope: &Scope,
        task: Option<&Task>,
        work: impl for<'e> Fn(&mut Eval<'e>) -> T,
    ) -> Vec<Evaluation<T>> {
        let mut done = Vec::with_capacity(pending.len());
        pending.reverse();
        while let Some((lane, reach)) = pending.pop() {
            crate::logic::renew_budget();
            let mut eval = Eval::new(&self.world, &self.world.lanes[lane], scope, task, reach);
            let result = work(&mut eval);
            self.world.watch.iter().for_each(|watch| watch.settle(&eval, &mut self.ledger));
            let Eval { log, split, mut peers, fuel, .. } = eval;
            self.fuel = self.fuel.saturating_sub(u64::from(Eval::full_tank(&self.world) - fuel) + EVALUATION_COST);
            peers.sort_unstable();
            peers.dedup();
            let apart = || partition(&self.world.lanes[lane].hosts, |host| peers.binary_search(&host).ok());
            match split.or_else(|| (1..=MOST_PEERS).contains(&peers.len()).then(apart)).filter(|parts| parts.len() > 1)
            {
                Some(parts) => {
                    self.world.trace(|traces| traces.splits.push((lane, parts.clone())));
                    self.world.lanes.split(lane, parts);
                    pending.extend(self.present(&[(lane, reach)]).into_iter().rev());
                }
                None => done.push(Evaluation { lane, reach, log: Rc::new(log), exhausted: fuel == 0, result }),
            }
        }
        done
    }

    /// Evaluates something that belongs to no host, such as a play's keyword. `None` if it surely fails.
    fn hostless<T>(
        &mut self,
        scope: &Scope,
        task: Option<&Arc<Task>>,
        work: impl for<'e> Fn(&mut Eval<'e>) -> T,
    ) -> Option<T> {
        let evaluation =
            self.evaluate(vec![(Lanes::HOSTLESS, Cond::TRUE)], scope, task.map(|task| &**task), work).pop()?;
        let fails = evaluation.log.raised.iter().any(|raised| raised.fault.is_real() && raised.cond().is_true());
        self.judge(&evaluation, Context { scope, task, ran: Cond::TRUE, ignored: Cond::FALSE });
        self.ledger.narrow();
        (!fails).then_some(evaluation.result)
    }

    fn judge<T>(&mut self, evaluation: &Evaluation<T>, context: Context) {
        crate::logic::renew_budget();
        self.ledger.judge(&self.world, evaluation.lane, &evaluation.log, evaluation.exhausted, context);
    }

    /// Reports what Ansible would refuse in a file.
    fn problems<'p>(&mut self, problems: impl IntoIterator<Item = &'p Problem>) {
        for problem in problems {
            self.note(Rule::InvalidFile, Severity::Error, problem.span, problem.message.clone(), problem.help.clone());
        }
    }

    /// Reports something that belongs to no task and no host.
    fn note(&mut self, rule: Rule, severity: Severity, span: Span, message: String, help: Option<String>) {
        self.ledger.add(self.world.step, Finding { help, ..Finding::plain(rule, severity, span, message) });
    }
}

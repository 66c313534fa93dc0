//! A play's `vars_files`.

use playproof_graph::{Name, lazy::Lazy, playbook::VarsFile};

use super::Run;
use crate::{
    ansible::Level,
    domain::{BlindSpot, Cause, Cond, Item, Marked, Raised, Unchecked, Value},
    state::{LaneId, Lanes, Layer, Scope},
    template::{Parsed, Sought, Target},
    vars::Eval,
};

impl Run<'_> {
    pub(super) fn load_vars_files(&mut self, active: &[(LaneId, Cond)], scope: &Scope) {
        let Some(play) = scope.play.play.clone().filter(|play| !play.vars_files.is_empty()) else { return };
        for (lane, _) in self.present(active) {
            self.world.lanes[lane].variables.clear_vars_files();
        }
        let has_hosts = active.iter().any(|(lane, _)| *lane != Lanes::HOSTLESS);
        for alternatives in &play.vars_files {
            for evaluation in
                self.evaluate(self.present(active), scope, None, |eval| find(eval, alternatives, has_hosts))
            {
                let lane = evaluation.lane;
                self.judge(&evaluation, self.occasion(lane, scope, None, evaluation.reach), false);
                for (when, Marked { value: file, mark }) in evaluation.result {
                    for spot in self.unread_vars(&file.parsed) {
                        self.give_up(BlindSpot { ends_with_play: true, ..spot }, Some(&[(lane, when)]));
                    }
                    self.world.lanes[lane].variables.add_vars_file(Layer {
                        when,
                        vars: file.parsed.vars.clone(),
                        mark,
                    });
                }
            }
            self.ledger.narrow();
        }
    }
}

/// The first of the alternatives that exists. A name that does not template is passed over until facts are gathered.
fn find(eval: &mut Eval, alternatives: &[Lazy], has_hosts: bool) -> Vec<(Cond, Marked<Parsed<VarsFile>>)> {
    let template = |eval: &mut Eval| Vec::from_iter(alternatives.iter().map(|name| Item::one(eval.lazy(name))));
    let (Marked { value: names, mark }, undefined) = eval.forgiving(|eval| eval.marked(template));
    let (skipped, gathered) = (Raised::any_real(&undefined), eval.env.state.has_gathered());
    eval.under(gathered, |eval| undefined.into_iter().for_each(|raised| eval.raise(raised.cond(), raised.fault)));
    eval.at(alternatives.first().map(|name| name.span).unwrap_or_default(), mark);
    let skips_missing = eval.settings.dialect.skips_missing_vars_files();
    let (found, faults) =
        eval.intercepting(|eval| eval.under(!skipped, |eval| eval.first_existing(&names, Sought::In("vars"), false)));
    // The files are sought again for each host, and only then is one missing.
    let stands = |raised: &Raised| has_hosts && (!skips_missing || matches!(raised.fault.cause, Cause::Platform));
    eval.raise_again(faults.into_iter().filter(stands));
    let reach = |spot: BlindSpot, name: &Value| match spot.what {
        Unchecked::FaultyFile if skips_missing => BlindSpot { what: Unchecked::SkippedVarsFile, ..spot },
        _ => BlindSpot { ends_with_play: true, ..spot.of_source(name, Level::VarsFile) },
    };
    let mut load = |(when, target): (Cond, Target)| {
        let is_left_for_hosts =
            !has_hosts && matches!(target, Target::Unread(Unchecked::FaultyFile | Unchecked::UnknownFile, _));
        let file: Name =
            if is_left_for_hosts { None } else { eval.under(when & !skipped, |eval| eval.readable(target, reach)) }?;
        eval.uses(file);
        Some((when & !skipped, eval.env.state.vars_file(file)))
    };
    found.into_iter().filter_map(&mut load).collect()
}

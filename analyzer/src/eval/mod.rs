//! Evaluates Jinja for one lane, as the target version of Ansible would.
//!
//! Evaluation is pure: it changes nothing in the [`World`], and leaves a [`Log`] of the reads that it reached and
//! the failures that it met, each under its condition. Take `{{ a.port if use_a else 80 }}`, where `use_a` is
//! true under `u` and `a` is set under `s`. The branch runs with `path = u`. Reading `a` gives a choice between its
//! value and an undefined one, `.port` passes that along, and the output consumes it, which raises a fault with
//! `path = TRUE` and `missing = u & !s`. Whether that can happen is for [`crate::verdict`] to decide.
//!
//! Precision is lost in three places: a function of a partly known value gives a symbol of which only the type is
//! known; a list of unknown length is one summary item; and a spent budget makes the task's reads unknown.

mod access;
mod answers;
mod apply;
mod back_references;
mod budget;
mod calls;
mod compare;
mod conditional;
mod definitions;
mod expr;
mod facts;
mod files;
mod filters;
mod first_found;
mod glimpse;
mod jinja_tests;
mod lists;
mod locals;
mod lookups;
mod magic;
mod memo;
mod output;
mod plugins;
mod returned;
mod statements;
mod variables;

pub use answers::Answers;
pub use apply::Arguments;
pub use definitions::{Definition, Level, Source};
pub use facts::{CACHE, platform_support};
pub use files::{Sought, Target, glob_matches};
pub use glimpse::Glimpse;
pub use memo::{Caches, Evaluated};
pub use output::{Wanted, is_omit};
pub use variables::{INPUT, is_made_by_a_task};

use std::{path::Path, rc::Rc};

use playproof_graph::{Name, Span, fs, inventory::HostId, playbook::Task};
use rustc_hash::FxHashMap;

use crate::{
    logic::{Cond, Traits, Who},
    state::{Lane, Part, Scope, Slot, World},
    value::{Cause, Fault, Item, Raised, Value},
};

pub struct Eval<'a> {
    pub world: &'a World<'a>,
    pub lane: &'a Lane,
    pub scope: &'a Scope,
    pub task: Option<&'a Task>,
    /// The condition under which the code at hand runs.
    pub path: Cond,
    /// Holds for all that is being evaluated, so a definition that it implies is certain.
    reach: Cond,
    pub log: Log,
    /// The lane's hosts disagree: the result is void, and each of these parts must be evaluated apart.
    pub split: Option<Vec<Vec<HostId>>>,
    /// Hosts of this very lane whose run-time values were read by name.
    pub peers: Vec<HostId>,
    pub fuel: u32,
    meter: budget::Meter,
    /// A failure here would be forgiven, or an undefined value discarded.
    pub shielded: bool,
    /// The connection's variables exist, as they do once the loop's source has been evaluated.
    connected: bool,
    in_template_file: bool,
    wanted: Wanted,
    /// Loop variables, and the task's own register.
    items: Vec<(Name, Slot)>,
    returned: returned::Returned,
    /// Variables are looked up as `hostvars` has them for this host.
    viewpoint: Option<Who>,
    /// The answers for `hostvars`. The lane keeps the task's own.
    host_answers: FxHashMap<(Who, Name), Rc<variables::Answer>>,
    /// The names whose answers are being computed.
    resolving: Vec<Name>,
    /// The variable or definition for which things are being consulted, if not for the task itself.
    reader: Option<Part>,
    /// The definitions being evaluated.
    in_progress: Vec<(Span, Option<Who>)>,
    template: locals::Locals,
    /// The expression to blame for a failure inside a filter or a lookup.
    site: Site,
}

#[derive(Clone, Default)]
pub struct Log {
    pub raised: Vec<Raised>,
    pub reads: Vec<Reached<Span>>,
    /// Variables whose definitions were evaluated.
    pub nested: Vec<Reached<Rc<Evaluated>>>,
    /// Something secret was read, so nothing computed since may be shown.
    pub secret: bool,
    depends: Vec<memo::Dependency>,
}

#[derive(Clone)]
pub struct Reached<T> {
    pub what: T,
    pub path: Cond,
    pub shielded: bool,
}

#[derive(Clone, Copy, Default)]
struct Site {
    span: Span,
    read: Option<Span>,
}

impl<'a> Eval<'a> {
    pub fn new(world: &'a World<'a>, lane: &'a Lane, scope: &'a Scope, task: Option<&'a Task>, path: Cond) -> Eval<'a> {
        // With sharing off nothing is kept between tasks either, so that the two ways check each other.
        let changes = if world.invocation.share_hosts { world.blind_spots.len() } else { world.step as usize };
        let exports = scope.play.role_defaults.borrow().version() + scope.play.role_vars.borrow().version();
        lane.answers.borrow_mut().enter(scope, task, [exports, changes]);
        Eval {
            world,
            lane,
            scope,
            task,
            path,
            reach: path,
            log: Log { reads: Vec::with_capacity(16), ..Log::default() },
            split: None,
            peers: Vec::new(),
            fuel: Eval::full_tank(world),
            meter: budget::Meter::default(),
            shielded: false,
            connected: false,
            in_template_file: false,
            wanted: Wanted::Text,
            items: Vec::new(),
            returned: Default::default(),
            viewpoint: None,
            host_answers: FxHashMap::default(),
            resolving: Vec::new(),
            reader: None,
            in_progress: Vec::new(),
            template: locals::Locals::default(),
            site: Site::default(),
        }
    }

    /// Sets the path, and reads variables as they are on it. To be used outside any template.
    pub fn focus(&mut self, path: Cond) {
        if self.reach != path {
            self.host_answers.clear();
            self.forget();
        }
        (self.path, self.reach) = (path, path);
    }

    /// Runs `work` on the part of the path where `cond` holds.
    pub fn under<T>(&mut self, cond: Cond, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.path;
        self.path &= cond;
        let result = work(self);
        self.path = outer;
        result
    }

    pub fn shield<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.shielded, true);
        let result = work(self);
        self.shielded = outer;
        result
    }

    /// Runs `work` where Ansible forgives a failure. Returns what would have been raised.
    pub fn forgiving<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<Raised>) {
        let before = self.log.raised.len();
        let result = self.shield(work);
        (result, self.log.raised.split_off(before))
    }

    /// `cond`, or a constant if the path settles it.
    pub fn decide(&self, cond: Cond) -> Cond {
        match cond.as_bool() {
            None if self.path.implies(cond) => Cond::TRUE,
            None if self.path.implies(!cond) => Cond::FALSE,
            _ => cond,
        }
    }

    pub fn raise(&mut self, missing: Cond, fault: impl Into<Rc<Fault>>) {
        if self.path.meets(missing) {
            self.log.raised.push(Raised { path: self.path, missing, fault: fault.into() });
        }
    }

    /// The condition under which one of the faults raised since `mark` really happens.
    pub fn failed_since(&self, mark: usize) -> Cond {
        Cond::any(self.log.raised[mark..].iter().filter(|raised| raised.fault.is_real()).map(Raised::cond))
    }

    /// Uses a value: fails where it is undefined, and carries on with what is left.
    pub fn consume(&mut self, value: Value) -> Value {
        match &value {
            Value::Undefined(fault) if matches!(fault.cause, Cause::Blank) => Value::text(""),
            Value::Undefined(fault) => {
                self.raise(Cond::TRUE, fault.clone());
                Value::opaque()
            }
            Value::Choice(choice) if choice.arms.iter().any(|(_, arm)| matches!(arm, Value::Undefined(_))) => {
                let (mut arms, mut dropped) = (Vec::new(), Cond::FALSE);
                for (when, arm) in &choice.arms {
                    match arm {
                        Value::Undefined(fault) if matches!(fault.cause, Cause::Blank) => {
                            arms.push((*when, Value::text("")))
                        }
                        Value::Undefined(fault) => {
                            self.raise(*when, fault.clone());
                            dropped |= *when;
                        }
                        _ => arms.push((*when, arm.clone())),
                    }
                }
                if let Some((when, _)) = arms.last_mut() {
                    *when |= dropped;
                }
                Value::choice(arms)
            }
            _ => value,
        }
    }

    /// Uses a value and everything inside it.
    pub fn consume_all(&mut self, value: Value) -> Value {
        if !value.traits().has(Traits::UNDEFINED) || !self.burn() {
            return value;
        }
        let value = self.consume(value);
        self.each_arm(&value, |eval, arm| match arm {
            Value::List(list) => {
                let items = list
                    .items
                    .iter()
                    .map(|item| item.with(eval.under(item.when, |eval| eval.consume_all(item.value.clone()))));
                Value::list(items.collect::<Vec<Item>>())
            }
            Value::Map(map) => {
                let mut map = crate::value::Map::clone(map);
                for entry in map.entries.values_mut() {
                    entry.value = eval.under(entry.when, |eval| eval.consume_all(entry.value.clone()));
                }
                map.finish()
            }
            other => other.clone(),
        })
    }

    /// Applies `work` to each alternative that the path allows.
    pub fn each_arm(&mut self, value: &Value, mut work: impl FnMut(&mut Self, &Value) -> Value) -> Value {
        if !value.is_choice() {
            return work(self, value);
        }
        let mut arms = Vec::new();
        for (when, arm) in value.arms().iter() {
            if self.path.meets(*when) {
                arms.push((*when, self.under(*when, |eval| work(eval, arm))));
            }
        }
        Value::choice(arms)
    }

    /// The condition under which `test` holds of whichever alternative `value` takes.
    pub fn any_arm(&mut self, value: &Value, mut test: impl FnMut(&mut Self, &Value) -> Cond) -> Cond {
        if !value.is_choice() {
            return test(self, value);
        }
        Cond::any(value.arms().iter().map(|(when, arm)| *when & test(self, arm)))
    }

    /// Runs `work`, and turns the undefined values that it trips over into its result.
    fn catching(&mut self, work: impl FnOnce(&mut Self) -> Value) -> Value {
        /// Further guesses stay raised, which only costs proofs.
        const MOST_GUESSES: usize = 6;
        const MOST_BEHIND: usize = 256;
        let before = self.log.raised.len();
        let value = work(self);
        if self.log.raised.len() == before {
            return value;
        }
        let (mut arms, mut rest) = (Vec::new(), Cond::TRUE);
        let mut raised = self.log.raised.split_off(before);
        raised.sort_by_key(|raised| raised.fault.doubt.is_some());
        let mut earlier = Cond::FALSE;
        let is_behind = |raised: &&Raised| {
            let failed = earlier | raised.cond();
            std::mem::replace(&mut earlier, failed).meets(raised.cond())
        };

        let behind: Rc<[Raised]> = raised
            .iter()
            .filter(|raised| raised.fault.is_real() && !raised.fault.hard)
            .filter(is_behind)
            .flat_map(|first| std::iter::once(first.clone()).chain(first.those_behind().map(|other| first.then(other))))
            .take(MOST_BEHIND)
            .collect();
        for mut raised in raised {
            if !behind.is_empty() && raised.fault.is_real() && rest.meets(raised.cond()) {
                let all = raised
                    .fault
                    .behind
                    .iter()
                    .flat_map(|own| own.iter())
                    .chain(behind.iter())
                    .take(MOST_BEHIND)
                    .cloned()
                    .collect();
                Rc::make_mut(&mut raised.fault).behind = Some(all);
            }
            if raised.fault.hard || (raised.fault.doubt.is_some() && arms.len() >= MOST_GUESSES) {
                self.log.raised.push(raised);
            } else {
                arms.push((rest & raised.cond(), Value::Undefined(raised.fault.clone())));
                rest &= !raised.cond();
            }
        }
        arms.push((rest, value));
        Value::choice(arms).given(self.path)
    }

    /// Binds a loop variable, or the task's own register.
    pub fn bind(&mut self, name: Name, value: Value, span: Span) {
        self.items.retain(|(other, _)| *other != name);
        self.items.push((name, Slot { when: Cond::TRUE, value, secret: self.log.secret, span }));
        self.lane.answers.borrow_mut().forget(name);
    }

    pub fn bound(&self) -> &[(Name, Slot)] {
        &self.items
    }

    pub fn connect(&mut self) {
        self.connected = true;
        self.forget();
    }

    /// Notes, in a recorded run, that the result depends on `part`.
    pub fn consult(&self, part: Part) {
        if let Some(trail) = &self.world.trail {
            trail.borrow_mut().consult(part, self.reader);
        }
    }

    pub fn consult_file(&self, path: &Path) {
        if self.world.trail.is_some() {
            self.consult(Part::File(fs::canonical(self.world.db, path)));
        }
    }

    /// Runs `work` to find out what `part` is. Whatever that consults also counts when the result is reused.
    fn reading_for<T>(&mut self, part: Part, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.reader.replace(part);
        let result = work(self);
        self.reader = outer;
        result
    }

    fn forget(&mut self) {
        self.lane.answers.borrow_mut().forget_fleeting();
    }

    /// The answer being computed depends on more than the names that it reads.
    fn fleeting(&self) {
        if let Some(&name) = self.resolving.last() {
            self.lane.answers.borrow_mut().make_fleeting(name);
        }
    }

    fn fault(&self, cause: Cause) -> Fault {
        Fault { read: self.site.read, ..Fault::new(cause, self.site.span) }
    }

    /// Names `span` as the read that needs the next variable, though no template is written there.
    pub fn reading_at(&mut self, span: Span) {
        self.site = Site { span, read: Some(span) };
    }

    /// Blames `span` for what goes wrong next.
    pub fn at(&mut self, span: Span) {
        self.site = Site { span, read: None };
    }
}

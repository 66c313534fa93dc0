//! The Jinja interpreter, as the target version of Ansible runs it.
//!
//! It never knows of hosts, tasks or precedence: it asks an [`Environment`] for variables and files. It changes
//! nothing, and returns a [`Log`] of the reads that it reached and the failures that it met, each under its condition.
//!
//! Take `{{ a.port if use_a else 80 }}`, where `use_a` is true under `u` and `a` is set under `s`. The branch runs
//! with `path = u`. Reading `a` gives a choice between its value and an undefined one, `.port` passes that along, and
//! the output consumes it, which raises a fault with `path = TRUE` and `missing = u & !s`. Whether that can happen is
//! for `verdict/` to decide.
//!
//! Precision is lost in three places: a function of a partly known value gives a symbol of which only the type is
//! known; a list of unknown length is two summary items; and a spent budget makes the task's reads unknown.

mod access;
mod apply;
mod arguments;
mod back_references;
mod budget;
mod calls;
mod compare;
mod conditional;
mod environment;
mod expr;
mod files;
mod filters;
mod first_found;
mod format;
mod jinja_tests;
mod json_query;
mod lists;
mod locals;
mod lookups;
mod mismatch;
mod operands;
mod output;
mod passed_over;
mod plugins;
mod result;
mod statements;
mod trust;
mod undefined;
mod variables;

pub use arguments::{Arguments, Calls};
pub use budget::Budget;
pub use environment::{Answer, Candidate, Environment, Located, Parsed, Presence, Sought};
pub use files::{Target, glob_matches};
pub use output::Wanted;
pub use trust::makes_text;

use std::rc::Rc;

use playproof_graph::{Data, Name, Span};

use crate::{
    ansible::Settings,
    domain::{
        BlindSpot, Cause, Cond, Doubt, Fault, Log, Mark, Marked, Note, Phrase, Phrased, Raised, Reached, Risk, Sym,
        Value,
    },
};

/// From this many items, a test of each against the host's own name is left open.
const LONG_LOOP: usize = 48;

pub struct Interpreter<'e, E> {
    pub env: &'e mut E,
    pub settings: &'e Settings,
    /// The condition under which the code at hand runs.
    path: Cond,
    log: Log,
    /// A failure here would be forgiven, or an undefined value discarded.
    shielded: bool,
    /// The marks of the values that the innermost [`Interpreter::marked`] has taken in.
    inputs: Mark,
    /// The mark of the Jinja text itself, which a syntax error would quote.
    text: Mark,
    wanted: Wanted,
    /// The code at hand runs for each item of a long list.
    in_long_loop: bool,
    template: locals::Locals,
    site: Site,
}

/// A log that is set aside.
pub struct OuterLog(Log);

/// The expression to blame for a failure inside a filter or a lookup.
#[derive(Clone, Copy, Default)]
struct Site {
    span: Span,
    read: Option<Span>,
    /// Of the key, or of the arguments other than the input.
    mark: Mark,
}

impl<'e, E: Environment> Interpreter<'e, E> {
    /// `text` is the mark of the Jinja that it will be given.
    pub fn new(env: &'e mut E, settings: &'e Settings, path: Cond, text: Mark) -> Self {
        Interpreter {
            env,
            settings,
            path,
            log: Log::default(),
            shielded: false,
            inputs: Mark::PUBLIC,
            text,
            wanted: Wanted::Text,
            in_long_loop: false,
            template: locals::Locals::default(),
            site: Site::default(),
        }
    }

    pub fn finish(self) -> Log {
        self.log
    }

    pub fn path(&self) -> Cond {
        self.path
    }

    /// Goes on under another condition. To be used outside any template.
    pub fn set_path(&mut self, path: Cond) {
        self.path = path;
    }

    /// Runs `work` on the part of the path where `cond` holds.
    pub fn under<T>(&mut self, cond: Cond, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.path;
        self.path &= cond;
        let result = work(self);
        self.path = outer;
        result
    }

    /// Says that what follows runs for each of `count` items. Returns what to give to [`Interpreter::end_loop`].
    pub fn start_loop(&mut self, count: usize) -> bool {
        let is_long = self.in_long_loop || count >= LONG_LOOP;
        std::mem::replace(&mut self.in_long_loop, is_long)
    }

    pub fn end_loop(&mut self, outer: bool) {
        self.in_long_loop = outer;
    }

    pub fn shield<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.shielded, true);
        let result = work(self);
        self.shielded = outer;
        result
    }

    /// Runs `work`, and gives its result the marks of all that it took in.
    pub fn marked<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Marked<T> {
        let constants = self.quoted_text();
        let outer = std::mem::replace(&mut self.inputs, constants);
        let value = work(self);
        let mark = self.inputs;
        self.inputs |= outer;
        Marked { value, mark }
    }

    /// Takes in a value, so that whatever is computed from it gets its mark.
    pub fn take<T>(&mut self, marked: Marked<T>) -> T {
        self.inputs |= marked.mark;
        marked.value
    }

    /// Runs `work`, and returns the condition under which it fails.
    pub fn failing<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Cond) {
        let before = self.log.raised.len();
        (work(self), self.failed_since(before))
    }

    /// The risks that have been met since this was last asked.
    pub fn take_risks(&mut self) -> Vec<(Cond, Risk)> {
        std::mem::take(&mut self.log.risks)
    }

    /// Runs `work`, and returns its faults in place of raising them. [`Interpreter::raise_again`] passes them on.
    pub fn intercepting<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<Raised>) {
        let before = self.log.raised.len();
        (work(self), self.log.raised.split_off(before))
    }

    /// Runs `work` where Ansible forgives a failure. Returns what would have been raised.
    pub fn forgiving<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<Raised>) {
        self.intercepting(|eval| eval.shield(work))
    }

    /// Runs `work` with a log of its own, which counts only if it is given to [`Interpreter::adopt`].
    pub fn tentatively<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Log) {
        let outer = self.start_log();
        (work(self), self.end_log(outer))
    }

    /// The two halves of [`Interpreter::tentatively`], for work that needs more than the interpreter.
    pub fn start_log(&mut self) -> OuterLog {
        OuterLog(std::mem::take(&mut self.log))
    }

    pub fn end_log(&mut self, outer: OuterLog) -> Log {
        std::mem::replace(&mut self.log, outer.0)
    }

    pub fn adopt(&mut self, log: Log, shielded: bool) {
        self.log.raised.extend(log.raised);
        self.log
            .reads
            .extend(log.reads.into_iter().map(|read| Reached { shielded: shielded || read.shielded, ..read }));
        self.log
            .nested
            .extend(log.nested.into_iter().map(|inner| Reached { shielded: shielded || inner.shielded, ..inner }));
        self.log.notes.extend(log.notes.into_iter().filter(|note| !(shielded && matches!(note, Note::Pardoned(..)))));
        self.log.risks.extend(log.risks);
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
            let mut fault = fault.into();
            if fault.doubt.is_some() {
                self.risk(Risk::Unknown);
            }
            if self.text.has(Mark::SECRET) && fault.via.is_empty() {
                Rc::make_mut(&mut fault).in_secret_text = true;
            }
            self.log.raised.push(Raised { path: self.path, missing, fault });
        }
    }

    pub fn raise_again(&mut self, faults: impl IntoIterator<Item = Raised>) {
        self.log.raised.extend(faults);
    }

    /// Notes a fault that Ansible does not fail on, so that it is still reported if it is a misspelling.
    pub fn pardon(&mut self, when: Cond, fault: &Rc<Fault>) {
        if fault.is_real() && !self.shielded {
            self.log.notes.push(Note::Pardoned(when, fault.clone()));
        }
    }

    /// Says that something on this path cannot be followed, why, and how far the doubt reaches.
    pub fn give_up(&mut self, spot: BlindSpot) {
        self.log.notes.push(Note::GaveUp(self.path, Rc::new(spot)));
    }

    pub fn says(&mut self, message: Marked<Name>) {
        self.log.notes.push(Note::Says(message));
    }

    /// Notes the words in the playbook that stand for `cond`.
    pub fn phrase(&mut self, cond: Cond, phrase: Phrase) {
        if cond.as_bool().is_none() && !self.text.has(Mark::SECRET) {
            self.log.notes.push(Note::Phrase(Phrased { phrase, cond, path: self.path }));
        }
    }

    pub fn uses(&mut self, file: Name) {
        self.log.notes.push(Note::File(file));
    }

    /// Names `span` as the read that needs the next variable, though no template is written there.
    pub fn reading_at(&mut self, span: Span) {
        self.site = Site::read(span, span);
    }

    /// Blames `span` for what goes wrong next, with a value that has this mark.
    pub fn at(&mut self, span: Span, mark: Mark) {
        self.site = Site { span, read: None, mark };
    }

    pub fn faults_so_far(&self) -> usize {
        self.log.raised.len()
    }

    /// The condition under which a fault happens that came after the first `before`.
    pub fn failed_since(&self, before: usize) -> Cond {
        Raised::any_real(&self.log.raised[before..])
    }

    /// Takes the faults after the first `before` for no failure of the task, and returns when one happens. The reads
    /// that they are about stay in doubt.
    pub fn overrule_since(&mut self, before: usize) -> Cond {
        let failed = self.failed_since(before);
        for raised in &mut self.log.raised[before..] {
            Rc::make_mut(&mut raised.fault).doubt = Some(Doubt::Overruled);
            // The run goes on either way, so nothing may be assumed from it.
            raised.path &= Sym::opaque().truth();
        }
        failed
    }

    fn fault(&self, cause: Cause) -> Fault {
        let in_secret_text = self.text.has(Mark::SECRET);
        let mark = self.site.mark | Mark::secret_if(in_secret_text);
        Fault { read: self.site.read, mark, in_secret_text, ..Fault::new(cause, self.site.span) }
    }

    /// The mark of a word of the Jinja at hand. A password can look like Jinja by chance.
    fn quoted_text(&self) -> Mark {
        if self.text.has(Mark::SECRET | Mark::SENSITIVE) { self.text } else { Mark::PUBLIC }
    }

    /// A key that `container`, which is among the inputs at hand, does not have.
    fn lacks(&self, container: &Value, key: Option<Data>) -> Cause {
        Cause::Key { key, container: Marked { value: container.clone(), mark: self.inputs } }
    }

    pub fn burn(&mut self) -> bool {
        self.env.budget().burn()
    }

    pub fn spend(&mut self, parts: usize) -> bool {
        self.env.budget().spend(parts)
    }

    /// Runs `work` one level deeper, unless the budget is spent. What it takes in starts afresh.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.env.budget().enter().then(|| {
            let result = self.marked(work).value;
            self.env.budget().leave();
            result
        })
    }
}

impl Site {
    /// `span` is the start of the read `whole`.
    fn read(span: Span, whole: Span) -> Site {
        Site { span, read: Some(whole), mark: Mark::PUBLIC }
    }
}

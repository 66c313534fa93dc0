//! What the interpreter asks of the world outside a template.

use std::{path::PathBuf, rc::Rc, sync::Arc};

use playproof_graph::{
    Data, Name, Span,
    inventory::HostId,
    jinja::{
        Syntax,
        ast::{Expr, Template},
    },
    lazy::Lazy,
};

use super::{Budget, Calls, Interpreter};
use crate::domain::{Column, Cond, Evaluated, Found, Given, Mark, Marked, Unchecked, Value, Who};

pub trait Environment: Sized {
    fn budget(&mut self) -> &mut Budget;
    fn calls(&mut self) -> &mut Calls;

    /// Called before each read, for whoever watches the run.
    fn before_read(eval: &mut Interpreter<Self>, read: &Expr);

    /// What a name stands for: here, or in the `hostvars` of `host`. `at` is the place of the read.
    fn variable(&mut self, host: Option<Who>, name: Name, at: Span) -> Rc<Answer>;
    /// The definition of a name as it is written, if one certain definition decides it.
    fn as_written(&mut self, name: Name) -> Option<Marked<Lazy>>;
    /// Whether the inventory gives some host a definition of this name that has Jinja in it.
    fn is_templated_in_inventory(&mut self, name: Name) -> bool;
    /// The place of the definition that wins somewhere under `when`.
    fn defined_at(&mut self, name: Name, when: Cond) -> Option<Span>;
    /// Templates one part of such a definition.
    fn part(&mut self, name: Name, part: Marked<&Lazy>) -> Rc<Evaluated>;
    /// The names that have a definition and that `matches` accepts, each with the condition under which it does.
    fn names(&mut self, matches: &dyn Fn(Name) -> bool) -> Vec<(Marked<Name>, Cond)>;
    /// The names in the `hostvars` of a host, apart from facts and magic variables.
    fn names_of(&mut self, host: Who) -> Vec<Name>;
    /// The host whose `hostvars` the text at hand is templated for.
    fn viewpoint(&mut self) -> Option<Who>;

    /// A key of `ansible_facts`.
    fn fact(&mut self, host: Who, name: Name) -> Marked<Found>;
    /// The condition under which the host has any facts.
    fn has_facts(&mut self, host: Who) -> Cond;
    /// The host of this name, known or not. `Unknown` if there may be one that playproof has not seen.
    fn host(&mut self, name: &Value) -> Given<Who>;
    /// Whether a made-up host stands for an inventory that is not known.
    fn has_stand_in(&mut self) -> bool;
    /// `hostvars`, as a map.
    fn all_hosts(&mut self) -> Marked<Value>;
    fn matching_hosts(&mut self, pattern: Name) -> Marked<Value>;

    /// The owner of the run-time values that this evaluation makes.
    fn who(&mut self) -> Who;
    /// The one value that a column has here. Where it has several, the evaluation is void and is done in parts.
    fn settle(&mut self, column: &Rc<Column>) -> Data;
    /// Whether a test in which the hosts differ may be taken as one that only the run can decide.
    fn takes_both_branches(&mut self) -> bool;
    /// Whether a test of the host's own name may be left as a condition, and not split the hosts at hand.
    fn leaves_names_open(&mut self) -> bool;
    /// The hosts at hand, if they are only a few of this many.
    fn hosts_if_few(&mut self, of: usize) -> Option<Rc<[HostId]>>;
    /// One of the values that a column has here, for a message.
    fn sample(&mut self, column: &Rc<Column>) -> Data;
    /// Says that evaluating the same text again would give another value, as with `random`.
    fn never_reuse(&mut self);

    fn locate(&mut self, name: &str, sought: Sought) -> Located;
    /// What `playproof.yml` puts in place of the file whose name is written at `span`.
    fn substitute(&mut self, span: Span) -> Option<Located>;
    /// The files in `folder`, wherever a name that starts with it is sought.
    fn candidates(&mut self, folder: Name, sought: Sought) -> Rc<[Candidate]>;
    /// Whether the file holds what is sought, and is not being run already.
    fn suits(&mut self, file: Name, sought: Sought) -> bool;
    /// The subfolder in which the task's action looks for files first.
    fn folder_for_action(&mut self) -> &'static str;
    /// The files that match a glob. `None` if only the real controller can tell.
    fn glob(&mut self, pattern: Name) -> Option<Data>;
    fn presence(&mut self, path: Name) -> Presence;
    /// The contents of a file, if the real controller will have the same.
    fn text(&mut self, file: Name) -> Option<Arc<str>>;
    fn template(&mut self, file: Name, syntax: Option<Rc<Syntax>>, included: bool) -> Marked<Parsed<Template>>;
    /// Runs `render` as a template file, with `vars` beside the usual ones. It may be remembered by `place`.
    fn template_file(
        &mut self,
        place: Span,
        vars: Vec<(Name, Marked<Value>)>,
        is_discarded: bool,
        render: &dyn Fn(&mut Interpreter<Self>) -> Value,
    ) -> Rc<Evaluated>;
    /// Whether the project has a filter or test of this name. `Unknown` if a role that is missing might.
    fn own_plugin(&mut self, name: Name, is_test: bool) -> Given<()>;
}

/// What a name stands for at present, wherever it is read.
pub struct Answer {
    pub found: Found,
    pub mark: Mark,
    /// The definitions that were templated, each with the condition under which it wins.
    pub sources: Vec<(Cond, Rc<Evaluated>)>,
    /// If the value is text, a template has made it.
    pub made_by_a_template: Cond,
}

impl PartialEq for Answer {
    fn eq(&self, other: &Answer) -> bool {
        let identity = |(when, evaluated): &(Cond, Rc<Evaluated>)| (*when, evaluated.origin);
        let same_sources = self.sources.iter().map(identity).eq(other.sources.iter().map(identity));
        same_sources
            && (self.mark, self.made_by_a_template) == (other.mark, other.made_by_a_template)
            && self.found == other.found
    }
}

/// What a file is sought as, which decides where.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sought {
    /// Along the task's search path, in this subfolder first.
    In(&'static str),
    /// A template that is included by another, in this folder.
    Included(Option<Name>),
    Tasks,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Located {
    File(Name),
    /// The file is there, but an earlier task changes it.
    Rewritten(Name),
    /// It is not here, though it may be there in the real run.
    Unavailable(Unchecked),
    /// `playproof.yml` says to go on without it.
    Waived,
    Missing,
}

#[derive(PartialEq)]
pub struct Candidate {
    pub name: Box<str>,
    pub path: PathBuf,
    /// It lies beside the playbook, and a role is asking.
    pub is_foreign: bool,
}

/// What the real controller has at a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    File,
    Folder,
    Nothing,
    Unknown,
}

/// What a file's text parses to. The same text parses to the same thing, so only the text is compared.
pub struct Parsed<T> {
    /// With links resolved.
    pub file: Name,
    pub text: Option<Arc<str>>,
    pub parsed: Arc<T>,
}

impl<T> Clone for Parsed<T> {
    fn clone(&self) -> Self {
        Parsed { file: self.file, text: self.text.clone(), parsed: self.parsed.clone() }
    }
}

impl<T> PartialEq for Parsed<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.file, &self.text) == (other.file, &other.text)
    }
}

//! Where a repository defines and reads each name, on any run. It needs no run.
//!
//! The dependency graphs of all starts are merged into one graph of *scopes*: plays, roles, blocks, tasks, templates and
//! the values of variables. Each definition belongs to scopes, or else to a host. Each *mention* of a name is in a scope.
//!
//! A variable can be read without its name being written as one. So a mention also says how sure it is, and names that
//! are computed, as in `lookup('vars', 'port_' ~ x)`, are kept as patterns. Every doubt counts for a read: `unused`
//! then says nothing, and `rename` says what it cannot vouch for.

mod build;
mod computed;
mod jinja;
mod rename;
mod scopes;
mod text;
mod unused;

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{DependencyGraph, Name, NameMap, Span, db::Database, dependency::DefinitionKind};
use rustc_hash::FxHashSet;

use super::check::Repository;
use computed::Computed;
pub use rename::{Refusal, Renaming, Risk};
use scopes::{ScopeId, Scopes};

#[derive(Default)]
pub struct Usage {
    /// Those of the starts, and one for the files that no start includes.
    pub graphs: Vec<Arc<DependencyGraph>>,
    pub roles: indexmap::IndexSet<PathBuf>,
    pub definitions: NameMap<Vec<Definition>>,
    mentions: NameMap<Vec<Mention>>,
    computed: Computed,
    scopes: Scopes,
    /// The repository's own files.
    own: FxHashSet<Name>,
    /// The words in the names of the roles that are not installed.
    missing_roles: FxHashSet<Name>,
    /// The vaults that no password opens.
    locked: indexmap::IndexSet<Span>,
}

pub struct Definition {
    /// Where the name is written.
    pub span: Span,
    pub source: Source,
    /// Its value's scope, whose parents hold it.
    scope: ScopeId,
    /// Some start has it, so it is among what is checked.
    is_checked: bool,
    /// Something outside the repository may read it: a role that is missing, or the caller of a role.
    is_exposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Inventory,
    /// A file that is given with `-e`, or a file of variables that nothing names.
    File,
    Playbook(DefinitionKind),
}

#[derive(Clone, Copy)]
struct Mention {
    /// The name is the first such word in it.
    span: Span,
    how: How,
    scope: ScopeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum How {
    /// A read in the scope: by name, through `vars`, or as an option in `argument_specs`.
    InScope,
    /// A read through `hostvars`.
    OfHost,
    /// A word in a plugin or in text that is not parsed, or a key or a string beside `hostvars` or `vars` as a whole.
    Possible,
    /// A key or a string. It counts only if some read takes its name from data.
    Spelled,
    /// A key in a file that is not parsed, which may be a definition.
    Unparsed,
    /// A template's own name.
    Local,
}

impl Usage {
    pub fn of(db: &Database, repository: &Repository) -> Usage {
        build::build(db, repository)
    }

    /// The variable whose definition has its name at this offset.
    pub fn defined_at(&self, file: Name, offset: u32) -> Option<(Name, &Definition)> {
        let cursor = Span { file, start: offset, end: offset };
        let mut all = self.definitions.iter().flat_map(|(name, all)| all.iter().map(move |it| (*name, it)));
        all.find(|(_, definition)| definition.span.contains(cursor) && !definition.is_implicit())
    }

    /// The reads that name the variable, by file and position.
    pub fn reads(&self, name: Name) -> Vec<Span> {
        let mut reads = Vec::from_iter(self.mentions(name).filter(|it| it.is_read()).map(|it| it.span));
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    /// Whether something may read the variable without naming it as one.
    pub fn may_be_read_unnamed(&self, name: Name) -> bool {
        self.unnamed_reads(name).next().is_some()
    }

    fn mentions(&self, name: Name) -> impl Iterator<Item = &Mention> {
        self.mentions.get(&name).into_iter().flatten()
    }

    /// The scopes in which a mention is evaluated. For one in the value of a variable, those of that variable's reads.
    /// With whether it may also be evaluated anywhere else, as through `hostvars`.
    fn evaluated_in(&self, mention: &Mention) -> (Vec<ScopeId>, bool) {
        let (mut found, mut is_anywhere) = (Vec::new(), false);
        let (mut pending, mut seen) = (vec![mention], FxHashSet::default());
        while let Some(mention) = pending.pop() {
            match self.scopes.value_of(mention.scope) {
                _ if mention.how == How::OfHost => is_anywhere = true,
                None => found.push(mention.scope),
                Some(name) if seen.insert(name) => {
                    is_anywhere |= self.may_be_read_unnamed(name);
                    pending.extend(self.mentions(name).filter(|it| it.is_read()));
                }
                Some(_) => {}
            }
        }
        (found, is_anywhere)
    }

    fn unnamed_reads(&self, name: Name) -> impl Iterator<Item = Span> {
        let counts = |it: &&Mention| it.how == How::Possible || (it.how == How::Spelled && self.computed.is_open);
        self.mentions(name).filter(counts).map(|it| it.span).chain(self.computed_reads(name))
    }

    fn computed_reads(&self, name: Name) -> impl Iterator<Item = Span> {
        self.computed.reading(name, |part| self.mentions(part.into()).any(|it| it.how == How::Spelled))
    }
}

impl Definition {
    /// `item` is placed at its loop's source, where the name is not written.
    fn is_implicit(&self) -> bool {
        self.source == Source::Playbook(DefinitionKind::LoopVar)
    }
}

impl Mention {
    fn is_read(&self) -> bool {
        matches!(self.how, How::InScope | How::OfHost)
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Source::Inventory => "inventory variable",
            Source::File | Source::Playbook(DefinitionKind::VarsFile | DefinitionKind::IncludeVars) => "file variable",
            Source::Playbook(DefinitionKind::SetFact) => "set_fact",
            Source::Playbook(DefinitionKind::Register) => "register",
            Source::Playbook(DefinitionKind::AddHost) => "add_host variable",
            Source::Playbook(DefinitionKind::RoleDefault) => "role default",
            Source::Playbook(DefinitionKind::RoleVar) => "role var",
            Source::Playbook(DefinitionKind::RoleParam) => "role parameter",
            Source::Playbook(DefinitionKind::PlayVar) => "play var",
            Source::Playbook(DefinitionKind::Prompt) => "prompt",
            Source::Playbook(DefinitionKind::BlockVar) => "block var",
            Source::Playbook(DefinitionKind::TaskVar) => "task var",
            Source::Playbook(DefinitionKind::LoopVar) => "loop variable",
        })
    }
}

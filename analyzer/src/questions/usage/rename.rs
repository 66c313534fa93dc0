//! Which of the places that have one name are one variable.
//!
//! A read is joined to each definition that may give it its value, and a variable is all that is thus connected. The
//! `vars` of a task or a block and a loop's variable hide what is further out. So do a role's own defaults and vars, from
//! those of other roles. What belongs to a host, such as the inventory and `set_fact`, is seen everywhere else.

use petgraph::unionfind::UnionFind;
use playproof_graph::{Name, Span, db::Database, dependency::DefinitionKind, fs};
use rustc_hash::FxHashMap;

use super::{
    Definition, How, Mention, ScopeId, Source, Usage,
    computed::{is_in_name, words},
};
use crate::questions::check::is_ansibles_own;

/// The words that Jinja or Python does not take as a name.
const KEYWORDS: &str = "and or not in is if else elif for true false none True False None as assert async await break \
    class continue def del except finally from global import lambda nonlocal pass raise return try while with yield";

#[derive(Debug, Default)]
pub struct Renaming {
    pub name: Name,
    /// Each covers exactly the name. By file and position.
    pub places: Vec<Span>,
    /// Where the variable may be named too, in a way that a rename cannot follow.
    pub risks: Vec<(Span, Risk)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    ComputedName,
    LockedVault,
    /// A plugin, a string, or a file that is not parsed.
    Unparsed,
    /// A vault that was opened, a command line, or a file outside the repository.
    Unwritable,
    /// A template has a name of its own that is spelled as the new one.
    Captured,
    MissingRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoVariable,
    AnsiblesOwn,
    InvalidName,
    /// The new name is already defined or read there.
    Taken(Span),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// It hides all else within its holders.
    Local,
    /// Within its holders, and for the other roles of a play.
    Role,
    /// Within its holders.
    Enclosing,
    Host,
}

impl Usage {
    /// The variable that is defined or read as the word at `cursor`.
    pub fn variable_at(&self, db: &Database, name: Name, cursor: Span) -> Result<Renaming, Refusal> {
        let definitions = self.definitions.get(&name).map_or(&[][..], Vec::as_slice);
        let reads = Vec::from_iter(self.mentions(name).filter(|mention| mention.is_read()));
        let spans = Vec::from_iter(definitions.iter().map(|it| it.span).chain(reads.iter().map(|it| it.span)));
        let exact = Vec::from_iter(spans.iter().map(|span| word_in(db, name, *span)));
        let is_here = |place: &Option<Span>| place.is_some_and(|place| place.contains(cursor));
        let start = exact.iter().position(is_here).ok_or(Refusal::NoVariable)?;
        if is_ansibles_own(&name) {
            return Err(Refusal::AnsiblesOwn);
        }
        let (mut joined, mut renaming) = (self.join(definitions, &reads), Renaming { name, ..Renaming::default() });
        // A YAML alias, or a file that is loaded in two ways, puts one place in several scopes.
        let mut first = FxHashMap::default();
        for (index, place) in exact.iter().enumerate().filter_map(|(index, place)| Some((index, (*place)?))) {
            joined.union(index, *first.entry(place).or_insert(index));
        }
        for index in (0..spans.len()).filter(|index| joined.equiv(*index, start)) {
            match exact[index].filter(|place| self.own.contains(&place.file)) {
                Some(place) => renaming.places.push(place),
                None => renaming.risks.push((spans[index].shown(), Risk::Unwritable)),
            }
            if definitions.get(index).is_some_and(|definition| definition.is_exposed) {
                renaming.risks.push((spans[index].shown(), Risk::MissingRole));
            }
        }
        renaming.places.sort_unstable();
        renaming.places.dedup();
        let is_known = |span: &Span| word_in(db, name, *span).is_some_and(|word| first.contains_key(&word));
        renaming.risks.extend(self.risks(name).filter(|(span, risk)| *risk != Risk::Unparsed || !is_known(span)));
        renaming.risks.sort_unstable_by_key(|(span, risk)| (*risk, *span));
        renaming.risks.dedup();
        Ok(renaming)
    }

    /// Checks the new name, and adds the risks that it brings.
    pub fn rename(&self, mut renaming: Renaming, new: &str) -> Result<Renaming, Refusal> {
        let is_name = new.chars().all(is_in_name) && new.starts_with(|first: char| !first.is_ascii_digit());
        if !is_name || KEYWORDS.split_whitespace().any(|keyword| keyword == new) || is_ansibles_own(new) {
            return Err(Refusal::InvalidName);
        }
        let new = Name::from(new);
        let defined = self.definitions.get(&new).into_iter().flatten().map(|definition| definition.span);
        if let Some(taken) = defined.chain(self.reads(new)).next().filter(|_| new != renaming.name) {
            return Err(Refusal::Taken(taken.shown()));
        }
        let is_changed = |local: &&Mention| renaming.places.iter().any(|place| place.file == local.span.file);
        let captured = Vec::from_iter(self.mentions(new).filter(|it| it.how == How::Local).filter(is_changed));
        renaming.risks.extend(captured.into_iter().map(|local| (local.span.shown(), Risk::Captured)));
        Ok(renaming)
    }

    fn risks(&self, name: Name) -> impl Iterator<Item = (Span, Risk)> {
        let is_unparsed = |it: &&Mention| matches!(it.how, How::Possible | How::Unparsed);
        let unparsed = self.mentions(name).filter(is_unparsed).map(|it| (it.span, Risk::Unparsed));
        let spelled =
            self.mentions(name).filter(|it| it.how == How::Spelled && self.computed.is_open).map(|it| it.span);
        let computed = self.computed_reads(name).chain(self.computed.spelling(name)).chain(spelled);
        let locked = self.locked.iter().map(|span| (*span, Risk::LockedVault));
        computed
            .map(|span| (span, Risk::ComputedName))
            .chain(locked)
            .chain(unparsed)
            .map(|(span, risk)| (span.shown(), risk))
    }

    /// The definitions come first, then the reads, and last an element that stands for the host.
    fn join(&self, definitions: &[Definition], reads: &[&Mention]) -> UnionFind<usize> {
        let host = definitions.len() + reads.len();
        let mut joined = UnionFind::new(host + 1);
        let having = |wanted| (0..definitions.len()).filter(move |&index| reach(&definitions[index]) == wanted);
        let mut held = FxHashMap::<ScopeId, Vec<usize>>::default();
        for (index, definition) in definitions.iter().enumerate() {
            self.scopes.parents(definition.scope).iter().for_each(|it| held.entry(*it).or_default().push(index));
        }
        let is_on_host = having(Reach::Host).next().is_some();
        for index in having(Reach::Host).chain(having(Reach::Role).filter(|_| is_on_host)) {
            joined.union(index, host);
        }
        let is_set_by_task = having(Reach::Host).any(|index| definitions[index].source != Source::Inventory);
        let holds =
            |scope, wanted| held.get(&scope).is_some_and(|all| all.iter().any(|it| reach(&definitions[*it]) == wanted));
        let mut by_scope = FxHashMap::<ScopeId, usize>::default();
        for (read, mention) in (definitions.len()..).zip(reads) {
            let (mut scopes, is_anywhere) = self.evaluated_in(mention);
            if is_anywhere || (scopes.is_empty() && self.scopes.parents(mention.scope).is_empty()) {
                joined.union(read, host);
            }
            if mention.how == How::InScope && (scopes.is_empty() || !self.scopes.parents(mention.scope).is_empty()) {
                scopes.push(mention.scope);
            }
            for scope in scopes {
                if let Some(other) = by_scope.insert(scope, read) {
                    joined.union(read, other);
                    continue;
                }
                let (around, gets_out) = self.scopes.around(scope, |scope| holds(scope, Reach::Local));
                let visible = Vec::from_iter(around.iter().filter_map(|scope| held.get(scope)).flatten().copied());
                let (_, lacks_own) = self.scopes.around(scope, |it| holds(it, Reach::Local) || holds(it, Reach::Role));
                let is_role_var =
                    |index: &usize| definitions[*index].source == Source::Playbook(DefinitionKind::RoleVar);
                // Another role's `vars` outrank this role's defaults.
                let is_outranked = gets_out && !visible.iter().any(is_role_var);
                let exported = having(Reach::Role).filter(|index| lacks_own || (is_outranked && is_role_var(index)));
                let is_loop = |index: &usize| definitions[*index].source == Source::Playbook(DefinitionKind::LoopVar);
                let sees_host =
                    visible.is_empty() || (is_on_host && gets_out) || (is_set_by_task && !visible.iter().all(is_loop));
                for index in exported.chain(visible.iter().copied()).chain(sees_host.then_some(host)) {
                    joined.union(read, index);
                }
            }
        }
        joined
    }
}

fn reach(definition: &Definition) -> Reach {
    use DefinitionKind as Kind;
    match definition.source {
        Source::Playbook(Kind::LoopVar | Kind::TaskVar | Kind::BlockVar) => Reach::Local,
        Source::Playbook(Kind::RoleDefault | Kind::RoleVar | Kind::RoleParam) => Reach::Role,
        Source::Playbook(Kind::PlayVar | Kind::VarsFile | Kind::Prompt) => Reach::Enclosing,
        Source::Playbook(Kind::SetFact | Kind::Register | Kind::IncludeVars | Kind::AddHost)
        | Source::Inventory
        | Source::File => Reach::Host,
    }
}

/// Where `name` is first written as a word within `span`.
fn word_in(db: &Database, name: Name, span: Span) -> Option<Span> {
    let at = words(&fs::snippet(db, span)).find(|(_, word)| name == *word)?.0 as u32;
    Some(Span { start: span.start + at, end: span.start + at + name.len() as u32, ..span })
}

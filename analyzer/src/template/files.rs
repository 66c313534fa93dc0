//! Finds the file that a name stands for, when the name is only partly known.
//!
//! `{{ ansible_os_family }}.yml` is a choice of names, and each is sought. `CentOS-{{ version }}.yml` has an unknown
//! piece, so each file that fits is a candidate, under the condition that the piece spells its name.

use std::rc::Rc;

use playproof_graph::{Data, Name};
use rustc_hash::FxHashMap;

use super::{Candidate, Environment, Interpreter, Located, Sought};
use crate::{
    domain::{
        BlindSpot, Cause, Cond, Fault, Item, Mark, Marked, Obstacle, Op, Phrase, Risk, Sym, Traits, Unchecked, Value,
        shapes,
    },
    report::Rule,
};

#[derive(Clone, PartialEq)]
pub enum Target {
    File(Name),
    /// The file is there, but an earlier task changes it.
    Rewritten(Name),
    /// Why it cannot be read, and what is known of its name.
    Unread(Unchecked, Value),
}

/// By the folder that a name starts with.
type Listings = FxHashMap<Name, Rc<[Candidate]>>;

impl<E: Environment> Interpreter<'_, E> {
    /// The first of `candidates` that exists. Unless `optional`, there must be one.
    pub fn first_existing(&mut self, candidates: &[Item], sought: Sought, optional: bool) -> Vec<(Cond, Target)> {
        match self.env.substitute(self.site.span) {
            Some(Located::File(sample)) => return vec![(Cond::TRUE, Target::File(sample))],
            Some(_) => return Vec::new(),
            None => {}
        }
        let (mut found, mut left) = (Vec::<(Cond, Target)>::new(), Cond::TRUE);
        let (mut first_name, mut guess, mut listings) = (None, None, Listings::default());
        for candidate in candidates {
            for (when, name) in candidate.value.arms().iter() {
                let when = candidate.when & *when;
                if !self.path.meets(when) || !left.meets(when) {
                    continue;
                }
                let name = self.settle(name);
                let targets = match (name.as_str(), name.as_sym()) {
                    // Most of a platform's candidates do not exist, which the folders' listings tell at once.
                    (Some(text), _) if candidates.len() > 1 && !self.is_listed(text, sought, &mut listings) => {
                        Vec::new()
                    }
                    (Some(text), _) => match self.env.locate(text, sought) {
                        Located::File(path) => vec![(Cond::TRUE, Some(Target::File(path)))],
                        Located::Rewritten(path) => vec![(Cond::TRUE, Some(Target::Rewritten(path)))],
                        Located::Unavailable(why) if !optional => {
                            self.under(when, |eval| eval.risk(Risk::Unknown));
                            vec![(Cond::TRUE, Some(Target::Unread(why, name.clone())))]
                        }
                        Located::Waived if candidates.len() == 1 => vec![(Cond::TRUE, None)],
                        _ => Vec::new(),
                    },
                    (_, Some(sym)) => self.fitting(sym, sought, &mut listings),
                    _ => Vec::new(),
                };
                guess = guess.or(name.as_sym().cloned());
                first_name = first_name.or(name.as_known().cloned());
                for (fits, target) in targets {
                    let chosen = left & when & fits;
                    left &= !chosen;
                    match found.iter_mut().find(|(_, other)| Some(other) == target.as_ref()) {
                        Some((other, _)) => *other |= chosen,
                        None => found.extend(target.map(|target| (chosen, target))),
                    }
                }
            }
        }
        found.retain(|(when, _)| self.path.meets(*when));
        for (when, target) in &found {
            if let Target::File(path) = target {
                self.phrase(*when, Phrase::Chooses(self.site.span, path.rsplit('/').next().unwrap_or_default().into()));
            }
        }
        if !found.is_empty() && left.traits().has(Traits::PLATFORM) {
            self.phrase(!left, Phrase::ChoosesAny(self.site.span));
        }
        if optional || !self.path.meets(left) {
            return found;
        }
        let by_platform = left.traits().has(Traits::PLATFORM) && !left.traits().has(Traits::STATE);
        if (guess.is_some() || by_platform) && !found.is_empty() {
            self.raise(left, self.fault(Cause::Platform));
            return found;
        }
        let is_plain = matches!(candidates, [only] if only.value.as_known().is_some());
        // Without an inventory, a name that is computed may be one that no real host would ask for.
        let is_missing = is_plain || (guess.is_none() && !self.env.has_stand_in());
        let name = guess.map(Value::Sym).or(first_name.map(Value::Known)).unwrap_or(Value::NONE);
        if is_missing {
            self.raise(left, self.missing_file(&name, candidates.len()));
        }
        found.push((
            left,
            Target::Unread(if is_missing { Unchecked::FaultyFile } else { Unchecked::UnknownFile }, name),
        ));
        found
    }

    /// The file to read for `target`. Where that is not all there is, `reach` says how far the doubt goes,
    /// given what is known of the name.
    pub fn readable(&mut self, target: Target, reach: impl FnOnce(BlindSpot, &Value) -> BlindSpot) -> Option<Name> {
        let (file, why, name) = match target {
            Target::File(file) => return Some(file),
            Target::Rewritten(file) => (Some(file), Unchecked::WrittenFile, Value::text(split_folder(&file).1)),
            Target::Unread(why, name) => (None, why, name),
        };
        let subject = name.as_str().map(|name| Marked { value: name.into(), mark: self.site.mark });
        self.give_up(reach(BlindSpot::new(why, self.site.span).about(subject), &name));
        file
    }

    pub(super) fn fileglob(&mut self, term: &Value) -> Value {
        let term = self.settle(term);
        let files = term.as_str().and_then(|pattern| self.env.glob(pattern.into()));
        let unknown =
            || Sym::blocked(Obstacle::Lookup("fileglob".into()), vec![term.clone()], &shapes::STR_LIST).into();
        files.map_or_else(unknown, Value::Known)
    }

    /// The files that an unknown name could stand for.
    fn fitting(&mut self, name: &Sym, sought: Sought, listings: &mut Listings) -> Vec<(Cond, Option<Target>)> {
        let has_slash = |piece: &Value| piece.as_str().is_some_and(|text| text.contains('/'));
        let pieces = if name.op == Op::Concat { name.args.as_slice() } else { &[] };
        if pieces.len() < 2 || pieces[1..].iter().any(has_slash) {
            let by_platform = !name.traits.has(Traits::STATE | Traits::OPAQUE) && pieces.is_empty();
            let exists = Sym::opaque_call("exists", vec![name.clone().into()], &shapes::BOOL);
            let unknown = Target::Unread(Unchecked::UnknownFile, name.clone().into());
            return if by_platform { Vec::new() } else { vec![(exists.truth(), Some(unknown))] };
        }
        let start = pieces[0].as_str().unwrap_or("");
        let (folder, stem) = split_folder(start);
        // Any value can be spliced into a name, and which ones really occur is only known for the platform.
        let guessed = name
            .traits
            .has(Traits::STATE)
            .then(|| Sym::opaque_call("file name", vec![name.clone().into()], &shapes::ANY));
        let is_exact = pieces.iter().all(|piece| piece.as_sym().is_none());
        let mut found = Vec::new();
        let end = pieces.last().and_then(Value::as_str).unwrap_or("");
        let may_fit = |file: &&Candidate| file.name.starts_with(stem) && file.name.ends_with(end);
        for file in self.listing(folder, sought, listings).iter().filter(may_fit) {
            // A role's `{{ name }}.yml` is not meant for the playbooks beside it.
            if file.is_foreign && guessed.is_some() && start.is_empty() {
                continue;
            }
            let spelled = Data::from(format!("{folder}{}", file.name));
            let fits = name.equals(&spelled);
            let path = || Name::from(&file.path.to_string_lossy());
            if !fits.is_false() && self.env.suits(path(), if is_exact { Sought::In("") } else { sought }) {
                let when = guessed.as_ref().map_or(fits, |guessed| guessed.equals(&spelled));
                found.push((when, Some(Target::File(path()))));
            }
        }
        found
    }

    fn is_listed(&mut self, name: &str, sought: Sought, listings: &mut Listings) -> bool {
        let (folder, file) = split_folder(name);
        self.listing(folder, sought, listings).iter().any(|listed| *listed.name == *file)
    }

    fn listing(&mut self, folder: &str, sought: Sought, listings: &mut Listings) -> Rc<[Candidate]> {
        listings.entry(folder.into()).or_insert_with_key(|folder| self.env.candidates(*folder, sought)).clone()
    }

    fn missing_file(&self, name: &Value, candidates: usize) -> Fault {
        let (message, mark) = match name.as_str() {
            _ if candidates > 1 => ("none of the files named here exists".into(), Mark::PUBLIC),
            Some(name) => (format!("there is no file `{name}`"), self.site.mark),
            None => ("the file named here does not exist".into(), Mark::PUBLIC),
        };
        Fault { mark, ..Fault::other(Rule::MissingFile, self.site.span, message) }
    }
}

/// `a/b/` and `c`, for `a/b/c`.
fn split_folder(name: &str) -> (&str, &str) {
    name.split_at(name.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn glob_matches(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(pattern).map_or(pattern == name, |pattern| pattern.matches(name))
}

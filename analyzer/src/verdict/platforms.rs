//! The distributions that a project, and each of its roles, supports.
//!
//! They are named by conditions, by the files that are chosen for a platform, and by a role's metadata. A title or a
//! comment names none.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use playproof_graph::{Name, Span, path::is_within, platforms};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    ansible::{Platforms, tables::facts::DISTRIBUTIONS},
    domain::{Atom, Cond, Phrase, Phrased, Phrases, Traits, Who},
    state::World,
    vars::Distributions,
};

pub(super) struct Support<'a> {
    roles: Vec<(&'a Path, Named)>,
    pub project: Platforms,
    /// The position in `roles` of the innermost that holds each file.
    holders: RefCell<FxHashMap<Name, Option<usize>>>,
}

#[derive(Clone, Copy, Default)]
struct Named {
    /// Singled out by a condition.
    tested: Platforms,
    /// In a family that a condition tests as a whole.
    families: Platforms,
    /// A file is chosen for them.
    with_files: Platforms,
    in_metadata: Platforms,
}

impl<'a> Support<'a> {
    pub fn new(world: &'a World, phrases: &Phrases, files: &FxHashSet<Name>) -> Support<'a> {
        if let Some(declared) = world.setup.invocation.platforms {
            return Support { roles: Vec::new(), project: declared, holders: RefCell::default() };
        }
        let (mut by_file, mut known) = (FxHashMap::<Name, Named>::default(), FxHashMap::default());
        let mut distributions = FxHashMap::default();
        for Phrased { phrase, cond, .. } in phrases.of_platforms() {
            let [holds, fails] = *known.entry(*cond).or_insert_with(|| sides(*cond, &mut distributions));
            let named = by_file.entry(phrase.span().file).or_default();
            match phrase {
                // A file for every platform is the fallback, and names none.
                Phrase::Chooses(..) if holds.len() <= Platforms::ALL.len() * 2 / 3 => named.with_files |= holds,
                Phrase::Test(_) => named.test(if holds.len() <= fails.len() { holds } else { fails }),
                _ => {}
            }
        }
        let written = written(world, files);
        let role = |folder: &'a Path| {
            let own = by_file.iter().filter(|(file, _)| is_within(Path::new(file.as_str()), folder));
            let in_metadata = written
                .iter()
                .filter(|(file, _)| file.as_os_str() == folder.as_os_str())
                .map(|(_, named)| *named)
                .collect();
            let metadata = Named { in_metadata, ..Named::default() };
            (folder, own.fold(metadata, |all, (_, named)| all.with(*named)))
        };
        let roles = Vec::from_iter(world.files.roles().iter().map(|folder| role(folder)));
        let named = by_file.values().chain(roles.iter().map(|(_, named)| named)).map(|named| named.all());
        let project: Platforms = named.chain(written.iter().map(|(_, named)| *named)).collect();
        Support {
            roles,
            project: if project.is_empty() { Platforms::ALL } else { project },
            holders: RefCell::default(),
        }
    }

    /// The folder of the innermost role, or playbook, that holds `span`.
    pub fn home(&self, span: Span) -> Option<&'a Path> {
        self.role(span).map(|(folder, _)| *folder)
    }

    /// What the role that holds `span` supports. One that names nothing supports what the project does.
    pub fn at(&self, span: Span) -> Platforms {
        self.role(span).map(|(_, named)| named.supported()).filter(|own| !own.is_empty()).unwrap_or(self.project)
    }

    fn role(&self, span: Span) -> Option<&(&'a Path, Named)> {
        let find = || {
            let around = (0..self.roles.len()).filter(|&index| is_within(span.path(), self.roles[index].0));
            around.max_by_key(|&index| self.roles[index].0.as_os_str().len())
        };
        self.holders.borrow_mut().entry(span.file).or_insert_with(find).map(|index| &self.roles[index])
    }
}

impl Named {
    fn test(&mut self, set: Platforms) {
        // `ansible_system == 'Linux'` sets the others apart without supporting them.
        if set == Platforms::ALL || set == Platforms::such_that(|row| DISTRIBUTIONS[row].2 != "Linux") {
            return;
        }
        let whole =
            Platforms::families().map(|(_, family)| family).filter(|family| family.len() > 1 && set.includes(*family));
        let whole: Platforms = whole.collect();
        self.families |= whole;
        self.tested |= set & !whole;
    }

    fn with(self, other: Named) -> Named {
        Named {
            tested: self.tested | other.tested,
            families: self.families | other.families,
            with_files: self.with_files | other.with_files,
            in_metadata: self.in_metadata | other.in_metadata,
        }
    }

    fn all(self) -> Platforms {
        self.tested | self.families | self.with_files | self.in_metadata
    }

    /// Files say most: those for some members of a family rule out the others, and outweigh metadata, which goes stale.
    fn supported(self) -> Platforms {
        if self.with_files.is_empty() {
            return self.all();
        }
        let untouched =
            Platforms::families().map(|(_, family)| family).filter(|family| (*family & self.with_files).is_empty());
        self.with_files | self.tested | (self.families & untouched.collect())
    }
}

/// The distributions on which `cond` can hold, and those on which it can fail.
fn sides(cond: Cond, known: &mut FxHashMap<Who, Distributions>) -> [Platforms; 2] {
    match cond.atoms().into_iter().find(|atom| Distributions::owns(*atom)).and_then(Atom::owner) {
        Some(who) => {
            let distributions = known.entry(who).or_insert_with(|| Distributions::of(who, None));
            [cond, !cond].map(|side| distributions.meeting(side))
        }
        None => [Platforms::ALL; 2],
    }
}

/// What each file of the run names in its text or its own name, even where no host comes. A role's metadata is listed
/// under the role's folder, and its defaults and vars count even if the run does not load them.
fn written(world: &World, files: &FxHashSet<Name>) -> Vec<(&'static Path, Platforms)> {
    let names =
        Vec::from_iter(BTreeSet::from_iter(DISTRIBUTIONS.iter().flat_map(|(name, family, _)| [*name, *family])));
    let used = Vec::from_iter(files.iter().map(|file| PathBuf::from(file.as_str())));
    let is_part_of_run = |file: &Name| {
        let describes = |role: &PathBuf| {
            let inside = file.as_bytes().strip_prefix(role.as_os_str().as_encoded_bytes());
            inside.is_some_and(|inside| {
                inside.is_empty() || inside.starts_with(b"/defaults/") || inside.starts_with(b"/vars/")
            })
        };
        files.contains(file) || world.files.roles().iter().any(describes)
    };
    let named = platforms::named(world.setup.loader(), world.setup.graph(), &used, &names).by_file;
    let named = named.into_iter().filter(|(file, _)| is_part_of_run(file));
    let (mut known, meant) = (FxHashMap::default(), |name: &&str| Platforms::named(name) | Platforms::family(name));
    named.map(|(file, name)| (Path::new(file.as_str()), *known.entry(name).or_insert_with_key(meant))).collect()
}

/// The condition that each host whose distribution `cond` tests runs one of `platforms`.
pub(super) fn all_run(world: &World, cond: Cond, platforms: Platforms) -> Cond {
    let atoms = cond.atoms().into_iter().filter(|atom| Distributions::owns(*atom));
    let owners = BTreeSet::from_iter(atoms.filter_map(Atom::owner));
    let runs = |who| Distributions::of(who, world.setup.invocation.platforms).any_of(platforms);
    owners.into_iter().fold(Cond::TRUE, |all, who| all & runs(who))
}

/// Whether `cond` hangs on the distribution alone, and the user has said that the hosts run those that it holds on.
pub(super) fn is_declared(world: &World, cond: Cond) -> bool {
    let of_platform = |atom: &Atom| atom.traits().has(Traits::PLATFORM);
    world.setup.invocation.platforms.is_some() && cond.atoms().into_iter().filter(of_platform).all(Distributions::owns)
}

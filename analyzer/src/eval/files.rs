//! Finds the file that a name stands for, when the name is only partly known.
//!
//! `{{ ansible_os_family }}.yml` is a choice of names, and each is sought. `CentOS-{{ version }}.yml` has an unknown
//! piece, so each file that fits is a candidate, under the condition that the piece spells its name.

use std::path::{Path, PathBuf};

use playproof_graph::{Data, fs, load, search};

use super::Eval;
use crate::{
    logic::{Cond, Op, Phrase, Sym, Traits, shapes},
    report::Rule,
    state::Part,
    value::{Cause, Fault, Item, Value},
};

#[derive(Clone, PartialEq)]
pub enum Target {
    File(PathBuf),
    /// The name is not known, or the file may exist only on the real controller.
    Unknown,
}

/// Names and paths, by the folder that a name starts with.
type Listings = rustc_hash::FxHashMap<String, Vec<(Box<str>, PathBuf)>>;

pub enum Sought {
    /// Along the task's search path, in this subfolder first.
    In(&'static str),
    /// A template that another one includes.
    Included,
    Tasks,
}

impl Eval<'_> {
    /// The first of `candidates` that exists. Unless `optional`, there must be one.
    pub fn first_existing(&mut self, candidates: &[Item], sought: &Sought, optional: bool) -> Vec<(Cond, Target)> {
        let is_plain =
            matches!(candidates, [only] if only.value.as_known().is_some()) && !matches!(sought, Sought::Included);
        let (span, dirs) =
            (self.site.span, if is_plain && self.in_progress.is_empty() { Vec::new() } else { self.dirs(sought) });
        let (mut found, mut left) = (Vec::<(Cond, Target)>::new(), Cond::TRUE);
        let (mut first_name, mut is_guess) = (None, false);
        let mut listings = Listings::default();
        for candidate in candidates {
            for (when, name) in candidate.value.arms().iter() {
                let when = candidate.when & *when;
                if !self.path.meets(when) || !left.meets(when) {
                    continue;
                }
                let name = self.settle(name);
                let targets = match (name.as_str(), name.as_sym()) {
                    // Most of a platform's candidates do not exist, which the folders' listings tell at once.
                    (Some(name), _)
                        if candidates.len() > 1
                            && !self
                                .listing(name, &dirs, &mut listings)
                                .iter()
                                .any(|file| name.ends_with(&*file.0)) =>
                    {
                        Vec::new()
                    }
                    (Some(name), _) => {
                        Vec::from_iter(self.locate(name, sought, &dirs, optional).map(|target| (Cond::TRUE, target)))
                    }
                    (_, Some(sym)) => self.fitting(sym, sought, &dirs, &mut listings),
                    _ => Vec::new(),
                };
                is_guess |= name.as_sym().is_some();
                first_name = first_name.or(name.as_known().cloned());
                for (fits, target) in targets {
                    let chosen = left & when & fits;
                    left &= !chosen;
                    match found.iter_mut().find(|(_, other)| *other == target) {
                        Some((other, _)) => *other |= chosen,
                        None => found.push((chosen, target)),
                    }
                }
            }
        }
        found.retain(|(when, _)| self.path.meets(*when));
        for (when, target) in &found {
            if let Target::File(path) = target {
                self.world.phrase(
                    *when,
                    Phrase::Chooses(span, path.file_name().unwrap_or_default().to_string_lossy().as_ref().into()),
                );
            }
        }
        if optional || !self.path.meets(left) {
            return found;
        }
        let by_platform = left.traits().has(Traits::PLATFORM) && !left.traits().has(Traits::STATE);
        if (is_guess || by_platform) && !found.is_empty() {
            self.raise(left, self.fault(Cause::Platform));
            return found;
        }
        if !is_guess && self.world.stand_in.is_none()
            || candidates.len() == 1 && candidates[0].value.as_known().is_some()
        {
            self.raise(left, self.missing_file(first_name, candidates.len()));
        }
        found.push((left, Target::Unknown));
        found
    }

    pub(super) fn fileglob(&mut self, term: &Value) -> Value {
        let term = self.settle(term);
        let unknown = || {
            Value::from(Sym::intern(Op::Call("fileglob".into()), vec![term.clone()], &shapes::STR_LIST, Traits::OPAQUE))
        };
        let Some(path) = term.as_str().map(Path::new) else { return unknown() };
        let (folder, pattern) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default().to_string_lossy());
        let db = self.world.db;
        for dir in self.dirs(&Sought::In("files")).iter().map(|dir| fs::normalize(&dir.join(folder))) {
            if !self.is_in_project(&dir) {
                return unknown();
            }
            let fits = |file: &&PathBuf| {
                fs::kind(db, file) == fs::Kind::File
                    && glob_matches(&pattern, &file.file_name().unwrap_or_default().to_string_lossy())
            };
            let files: Vec<Data> =
                fs::list(db, &dir).iter().filter(fits).map(|file| file.to_string_lossy().as_ref().into()).collect();
            if !files.is_empty() {
                return Data::list(files).into();
            }
        }
        Data::list([]).into()
    }

    /// Whether `path` is that of one of the project's own files or folders.
    pub fn is_shipped(&self, path: &str) -> bool {
        let path = Path::new(path);
        self.is_in_project(path)
            && matches!(fs::kind(self.world.db, &fs::normalize(path)), fs::Kind::File | fs::Kind::Dir)
    }

    /// Whether the task's module surely runs on the controller.
    pub fn runs_on_controller(&mut self) -> bool {
        let Some(task) = self.task else { return false };
        let (scope, own) = (self.scope, &*task.keywords);
        let mut others = scope.inherited(own).rev().flat_map(|keywords| &keywords.others);
        let keyword = others.find(|(name, _)| *name == "connection").and_then(|(_, value)| value.as_written());
        let is_local = |eval: &mut Self| match scope.keyword(own, |keywords| &keywords.delegate_to) {
            Some(delegate) => matches!(eval.lazy(delegate).as_str(), Some("localhost" | "127.0.0.1")),
            None => eval.find_variable("ansible_connection".into()).value.as_str() == Some("local"),
        };
        keyword == Some("local") || self.forgiving(is_local).0
    }

    /// Whether the real controller will have the same files at `path` as this machine.
    pub(super) fn is_in_project(&self, path: &Path) -> bool {
        let (world, path) = (self.world, fs::normalize(path));
        let roles = self.scope.role.iter().flat_map(|role| role.chain()).map(|role| &role.location.path);
        [&world.invocation.cwd, &world.search.playbook_dir]
            .into_iter()
            .chain(&world.inventory.dirs)
            .chain(roles)
            .any(|dir| path.starts_with(dir))
    }

    fn dirs(&mut self, sought: &Sought) -> Vec<PathBuf> {
        // The result of the definition being evaluated now depends on where the task is.
        if !self.in_progress.is_empty() {
            self.answer_for_memo("ansible_search_path".into());
        }
        let (path, playbook_dir) = (self.task_search_path(), &self.world.search.playbook_dir);
        match sought {
            Sought::In(folder) => search::needle_dirs(&path, playbook_dir, folder),
            Sought::Tasks => {
                let beside = self.scope.files.iter().rev().filter_map(|file| file.parent()).map(Path::to_owned);
                beside.chain(search::needle_dirs(&path, playbook_dir, "tasks")).collect()
            }
            Sought::Included => {
                path.iter().chain(&self.template.dir).flat_map(|dir| [dir.join("templates"), dir.clone()]).collect()
            }
        }
    }

    fn locate(&self, name: &str, sought: &Sought, dirs: &[PathBuf], optional: bool) -> Option<Target> {
        let (world, scope) = (self.world, self.scope);
        let path = match sought {
            Sought::Tasks => search::task_file(
                world.db,
                &world.search,
                name,
                scope.role.as_ref().map(|role| role.location.path.as_path()),
                &scope.includers(),
                true,
            ),
            Sought::In(folder) => {
                // Each lane of a task asks for the same files.
                let key = (world.step, *folder, name.to_owned());
                let find =
                    || search::needle(world.db, &self.task_search_path(), &world.search.playbook_dir, folder, name);
                if self.lane.hosts.is_empty() || self.task.is_none() {
                    find()
                } else {
                    world.caches.located.borrow_mut().entry(key).or_insert_with(find).clone()
                }
            }
            Sought::Included => {
                dirs.iter().map(|dir| dir.join(name)).find(|path| fs::kind(world.db, path) == fs::Kind::File)
            }
        };
        let written = || {
            self.consult(Part::Paths);
            Path::new(name).file_name().is_some_and(|file| world.written.contains(&*file.to_string_lossy()))
        };
        let elsewhere =
            || !optional && (name.starts_with('~') || (name.starts_with('/') && !self.is_in_project(Path::new(name))));
        path.map(Target::File).or_else(|| (elsewhere() || (!optional && written())).then_some(Target::Unknown))
    }

    /// The files that an unknown name could stand for.
    fn fitting(&self, name: &Sym, sought: &Sought, dirs: &[PathBuf], listings: &mut Listings) -> Vec<(Cond, Target)> {
        let has_slash = |piece: &Value| piece.as_str().is_some_and(|text| text.contains('/'));
        let pieces = if name.op == Op::Concat { name.args.as_slice() } else { &[] };
        if pieces.len() < 2 || pieces[1..].iter().any(has_slash) {
            let by_platform = !name.traits.has(Traits::STATE | Traits::OPAQUE) && pieces.is_empty();
            let exists =
                Sym::intern(Op::Call("exists".into()), vec![name.clone().into()], &shapes::BOOL, Traits::OPAQUE)
                    .truth();
            return if by_platform { Vec::new() } else { vec![(exists, Target::Unknown)] };
        }
        let start = pieces[0].as_str().unwrap_or("");
        let (folder, stem) = start.split_at(start.rfind('/').map_or(0, |slash| slash + 1));
        // Any value can be spliced into a name, and which ones really occur is only known for the platform.
        let guessed = name.traits.has(Traits::STATE).then(|| {
            Sym::intern(Op::Call("file name".into()), vec![name.clone().into()], &shapes::ANY, Traits::OPAQUE)
        });
        let (db, mut found) = (self.world.db, Vec::new());
        let is_exact = pieces.iter().all(|piece| piece.as_sym().is_none());
        let is_of_its_kind = |file: &Path| {
            self.consult_file(file);
            match sought {
                Sought::Tasks => load::tasks(db, file).problems.is_empty(),
                Sought::In("vars") => load::vars(db, file, &self.world.invocation.vault_passwords).problems.is_empty(),
                _ => true,
            }
        };
        // A role's `{{ name }}.yml` is not meant for the playbooks beside it.
        let is_meant = |file: &Path| {
            guessed.is_none()
                || self.scope.role.is_none()
                || !start.is_empty()
                || file.parent() != Some(&self.world.search.playbook_dir)
        };
        for (file_name, file) in
            self.listing(start, dirs, listings).iter().filter(|(name, file)| name.starts_with(stem) && is_meant(file))
        {
            let spelled = Data::from(format!("{folder}{file_name}"));
            let fits = name.equals(&spelled);
            if !fits.is_false()
                && fs::kind(db, file) == fs::Kind::File
                && !self.scope.files.contains(file)
                && (is_exact || is_of_its_kind(file))
            {
                found.push((
                    guessed.as_ref().map_or(fits, |guessed| guessed.equals(&spelled)),
                    Target::File(file.clone()),
                ));
            }
        }
        found
    }

    /// What is in the folder that `name` starts with, below each of `dirs`.
    fn listing<'l>(&self, name: &str, dirs: &[PathBuf], listings: &'l mut Listings) -> &'l [(Box<str>, PathBuf)] {
        let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
        let list = |dir: PathBuf| fs::names(self.world.db, &dir).map(move |name| (name.into(), dir.join(name)));
        listings
            .entry(folder.to_owned())
            .or_insert_with(|| dirs.iter().flat_map(|dir| list(fs::normalize(&dir.join(folder)))).collect())
    }

    fn missing_file(&self, name: Option<Data>, candidates: usize) -> Fault {
        let name = name.as_ref().and_then(Data::as_str).filter(|_| !self.log.secret && candidates == 1);
        let message = match name {
            Some(name) => format!("there is no file `{name}`"),
            None if candidates == 1 => "the file named here does not exist".into(),
            None => "none of the files named here exists".into(),
        };
        Fault::other(Rule::MissingFile, self.site.span, message)
    }
}

pub fn glob_matches(pattern: &str, name: &str) -> bool {
    glob::Pattern::new(pattern).map_or(pattern == name, |pattern| pattern.matches(name))
}

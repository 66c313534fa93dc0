//! Where a task finds files, and what the real controller will have there.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{
    Data, Name, Span, fs,
    jinja::{Syntax, ast::Template},
    lazy::is_template,
    load,
    path::is_within,
    playbook::VarsFile,
    plugins::{self, ModuleFacts, PluginKind},
    resolve,
};

use super::{Exact, TaskState};
use crate::{
    domain::{Given, Mark, Marked, Unchecked},
    state::World,
    template::{Candidate, Located, Parsed, Presence, Sought, glob_matches},
};

/// What `playproof.yml` puts in place of the file with this name.
pub fn substitute(world: &World, name: &str) -> Option<Located> {
    let mut substitutes = world.setup.invocation.substitutes.iter();
    let found = substitutes.find(|substitute| substitute.pattern == name || glob_matches(&substitute.pattern, name))?;
    Some(found.sample.as_deref().map_or(Located::Waived, |sample| Located::File(name_of(sample))))
}

impl TaskState<'_> {
    pub(super) fn locate(&self, name: Rc<str>, sought: Sought) -> Located {
        *self.cache.located.borrow_mut().entry((name.clone(), sought)).or_insert_with(|| self.search(&name, sought))
    }

    /// Likewise for a name as it is written at `span`, templates and all.
    pub(super) fn substitute(&self, span: Span) -> Option<Located> {
        if self.world.setup.invocation.substitutes.is_empty() || !span.in_file() {
            return None;
        }
        let written = fs::snippet(self.world.setup.db, span);
        if is_template(&written) { substitute(self.world, written.trim().trim_matches(['"', '\''])) } else { None }
    }

    pub(super) fn candidates(&self, folder: Name, sought: Sought) -> Rc<[Candidate]> {
        let world = self.world;
        let list = |dir: PathBuf| {
            let is_foreign = self.scope.role.is_some() && dir == world.search.playbook_dir;
            let names = fs::names(world.setup.db, &dir);
            names.map(move |name| Candidate { name: name.into(), path: dir.join(name), is_foreign })
        };
        self.folders(sought).iter().flat_map(|dir| list(fs::normalize(&dir.join(folder.as_str())))).collect()
    }

    pub(super) fn suits(&self, file: Name, sought: Sought) -> bool {
        let (setup, path) = (&self.world.setup, Path::new(file.as_str()));
        let holds_it = || match sought {
            Sought::Tasks => setup.loader().tasks(path).problems.is_empty(),
            Sought::In("vars") => load::vars(setup.db, path, &setup.invocation.vault_passwords).problems.is_empty(),
            _ => true,
        };
        fs::kind(setup.db, path) == fs::Kind::File && !self.scope.files.iter().any(|other| other == path) && holds_it()
    }

    /// Where `with_first_found` looks first, which the name of the task's action decides.
    pub(super) fn folder_for_action(&self) -> &'static str {
        let module = self.task.map_or("", |task| task.module.as_str());
        let folder = [("template", "templates"), ("var", "vars")].into_iter().find(|(word, _)| module.contains(word));
        folder.map_or("files", |(_, folder)| folder)
    }

    /// The folder of the task's role, or else of its playbook.
    pub(super) fn home_folder(&self) -> PathBuf {
        self.scope.role.as_ref().map_or(&self.world.search.playbook_dir, |role| &role.location.path).clone()
    }

    pub(super) fn glob(&self, pattern: Name) -> Option<Exact> {
        let (db, path) = (self.world.setup.db, Path::new(pattern.as_str()));
        let (folder, pattern) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default().to_string_lossy());
        for dir in self.folders(Sought::In("files")).iter().map(|dir| fs::normalize(&dir.join(folder))) {
            if !self.is_in_project(&dir) {
                return None;
            }
            let files = fs::names(db, &dir).filter(|name| glob_matches(&pattern, name)).map(|name| dir.join(name));
            let files = files.filter(|file| fs::kind(db, file) == fs::Kind::File);
            let files = Vec::from_iter(files.map(|file| Data::from(file.to_string_lossy().as_ref())));
            if !files.is_empty() {
                return Some(Exact(Data::list(files)));
            }
        }
        Some(Exact(Data::list([])))
    }

    /// A role's folder is as it was shipped. Elsewhere in the project, a user may add files that are not checked in.
    pub(super) fn presence(&self, path: Name) -> Presence {
        let path = fs::normalize(Path::new(path.as_str()));
        match fs::kind(self.world.setup.db, &path) {
            _ if !path.is_absolute() || !self.is_in_project(&path) => Presence::Unknown,
            fs::Kind::File => Presence::File,
            fs::Kind::Dir => Presence::Folder,
            fs::Kind::Missing if self.is_in_role(&path) && !self.world.files.is_written(&path) => Presence::Nothing,
            _ => Presence::Unknown,
        }
    }

    /// Whether an earlier program may have made the file that `name` stands for. A role ships its own files.
    pub(super) fn may_have_made(&self, name: Name) -> bool {
        let (files, path) = (&self.world.files, Path::new(name.as_str()));
        let ends =
            [path.iter().next_back(), path.iter().find(|part| path.is_relative() && *part != "." && *part != "..")];
        let is_of_role =
            self.scope.role.is_some() && (path.is_relative() && !name.starts_with("..") || self.is_in_role(path));
        (files.has_run_on_controller() && !is_of_role)
            || ends.iter().flatten().any(|part| files.origin(Path::new(part)).is_some())
            || ends.iter().flatten().any(|part| self.is_named_by_a_program(part))
    }

    fn is_named_by_a_program(&self, part: &OsStr) -> bool {
        let World { setup, files, .. } = self.world;
        let part = part.to_string_lossy();
        files.programs_near(&part).iter().any(|task| has_word(&fs::snippet(setup.db, *task), &part))
    }

    /// The files below the `dir` of an `include_vars`, each with its depth there.
    pub(super) fn vars_folder(&self, name: Name) -> Option<Vec<(PathBuf, usize)>> {
        let db = self.world.setup.db;
        let roots = match (substitute(self.world, &name), &self.scope.role) {
            (Some(Located::File(sample)), _) => vec![PathBuf::from(sample.as_str())],
            (Some(_), _) => return Some(Vec::new()),
            (None, Some(role)) => ["vars", ""].map(|folder| role.location.path.join(folder).join(name.as_str())).into(),
            (None, None) => vec![self.scope.files.last()?.parent()?.join(name.as_str())],
        };
        let root = roots.iter().map(|root| fs::normalize(root)).find(|root| fs::kind(db, root) == fs::Kind::Dir)?;
        let depth = |file: &Path| file.components().count() - root.components().count();
        Some(fs::walk(db, &root, &|_, _| true).into_iter().map(|file| (file.clone(), depth(&file))).collect())
    }

    pub(super) fn text(&self, file: Name) -> Option<Arc<str>> {
        let path = Path::new(file.as_str());
        if self.is_in_project(path) { fs::text(self.world.setup.db, path).ok() } else { None }
    }

    pub(super) fn template(&self, file: Name, syntax: Option<Rc<Syntax>>, included: bool) -> Marked<Parsed<Template>> {
        let (loader, path, syntax) = (self.world.setup.loader(), Path::new(file.as_str()), syntax.as_deref());
        let parsed = self.parsed(
            path,
            if included { loader.included_template(path, syntax) } else { loader.template(path, syntax) },
        );
        let is_vault = parsed.text.as_deref().is_some_and(playproof_graph::vault::is_vault);
        // A name that only the run knows may be taken for any file, even one of extra vars.
        let is_here = |var: &playproof_graph::lazy::Var| var.span.file == parsed.file;
        let is_extra = self.world.setup.extra_vars.iter().any(|vars| vars.entries.values().take(1).any(is_here));
        Marked { value: parsed, mark: Mark::secret_if(is_vault || is_extra || !self.is_in_project(path)) }
    }

    pub(super) fn vars_file(&self, file: Name) -> Marked<Parsed<VarsFile>> {
        let (setup, path) = (&self.world.setup, Path::new(file.as_str()));
        let mark = match () {
            _ if self.is_in_role(path) => Mark::PUBLIC,
            _ if self.is_in_project(path) => Mark::PRIVATE,
            _ => Mark::SECRET,
        };
        Marked { value: self.parsed(path, load::vars(setup.db, path, &setup.invocation.vault_passwords)), mark }
    }

    /// Ansible loads the plugins of every role in the playbook before the first play, so any role may supply one.
    pub(super) fn own_plugin(&self, name: Name, is_test: bool) -> Given<()> {
        let World { setup, search, files, .. } = self.world;
        let provides = || {
            let folders = search.roles_paths.iter().cloned().chain([search.playbook_dir.join("roles")]);
            let roles = Vec::from_iter(
                folders.flat_map(|folder| fs::list(setup.db, &folder).to_vec()).chain(files.roles().iter().cloned()),
            );
            let kind = if is_test { PluginKind::Test } else { PluginKind::Filter };
            plugins::provides(setup.db, search, setup.config(), &roles, kind, &name)
        };
        match *self.cache.own_plugins.borrow_mut().entry((name, is_test)).or_insert_with(provides) {
            true => Given::Known(()),
            false if files.has_missing_role() => Given::Unknown,
            false => Given::Absent,
        }
    }

    pub(super) fn module_facts(&self, module: Name) -> ModuleFacts {
        let World { setup, search, files, .. } = self.world;
        let find = || {
            let (mut config, invocation) = (setup.config().clone(), setup.invocation);
            config
                .module_paths
                .extend(invocation.module_paths.iter().map(|path| fs::normalize(&invocation.cwd.join(path))));
            plugins::module_facts(setup.db, search, &config, files.roles(), &module)
        };
        self.cache.module_facts.borrow_mut().entry(module).or_insert_with(find).clone()
    }

    /// The folders in which a task's files are sought.
    pub(super) fn search_path(&self) -> Vec<PathBuf> {
        self.world.place(self.scope).search_path()
    }

    fn search(&self, name: &str, sought: Sought) -> Located {
        let world = self.world;
        if let Some(substitute) = substitute(world, name) {
            return substitute;
        }
        let found = world.place(self.scope).file(to_resolve(sought), name);
        let is_elsewhere = || name.starts_with('~') || (name.starts_with('/') && !self.is_in_project(Path::new(name)));
        match (found, world.files.origin(Path::new(name))) {
            (Some(path), Some(_)) if world.files.is_edited(&fs::normalize(&path)) => Located::Rewritten(name_of(&path)),
            (Some(path), _) => Located::File(name_of(&path)),
            (None, Some(how)) => Located::Unavailable(how),
            (None, None) if is_elsewhere() => Located::Unavailable(Unchecked::FileElsewhere),
            (None, None) if Path::new(name).file_name().is_some_and(|it| self.is_named_by_a_program(it)) => {
                Located::Unavailable(Unchecked::WrittenFile)
            }
            (None, None) => Located::Missing,
        }
    }

    fn folders(&self, sought: Sought) -> Vec<PathBuf> {
        self.world.place(self.scope).folders(to_resolve(sought))
    }

    fn parsed<T>(&self, path: &Path, parsed: Arc<T>) -> Parsed<T> {
        let db = self.world.setup.db;
        Parsed { file: fs::canonical(db, path), text: fs::text(db, path).ok(), parsed }
    }

    fn role_folders(&self) -> impl Iterator<Item = &Path> {
        self.scope.role.iter().flat_map(|role| role.chain()).map(|role| role.location.path.as_path())
    }

    fn is_in_role(&self, path: &Path) -> bool {
        self.role_folders().any(|role| is_within(path, role))
    }

    /// Whether the real controller will have the same files at `path` as this machine.
    fn is_in_project(&self, path: &Path) -> bool {
        let (world, path) = (self.world, fs::normalize(path));
        let invocation = world.setup.invocation;
        let samples = invocation.substitutes.iter().filter_map(|substitute| substitute.sample.as_ref());
        let folders = [&invocation.cwd, &world.search.playbook_dir].into_iter().chain(&world.hosts.inventory().dirs);
        self.is_in_role(&path) || folders.chain(samples).chain(world.files.roles()).any(|dir| is_within(&path, dir))
    }
}

fn to_resolve(sought: Sought) -> resolve::Sought<'static> {
    match sought {
        Sought::Tasks => resolve::Sought::IncludedTasks,
        Sought::In("vars") => resolve::Sought::Vars,
        Sought::In("templates") => resolve::Sought::Template,
        Sought::In(folder) => resolve::Sought::FileIn(folder),
        Sought::Included(folder) => resolve::Sought::IncludedTemplate(folder.map(|folder| Path::new(folder.as_str()))),
    }
}

fn name_of(path: &Path) -> Name {
    path.to_string_lossy().as_ref().into()
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

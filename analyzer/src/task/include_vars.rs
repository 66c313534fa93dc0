//! `include_vars`.

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{
    Name, NameMap, fs,
    lazy::{Lazy, LazyKind, Var, Vars},
    load,
};

use super::{Effect, Execution};
use crate::{
    ansible::python,
    eval::{Arguments, Sought, Target},
    logic::Cond,
};

const UNREAD: &str = "it may be in a vars file that could not be found";

impl Execution<'_, '_> {
    pub(super) fn include_vars(&mut self, arguments: &Arguments) {
        let under = self.text(arguments, &["name"]);
        if arguments.named("name").is_some() && under.is_none() {
            return self.blind("`include_vars` computes a name that only the run knows");
        }
        let merges = self.eval.world.config.merge_hashes
            || self.text(arguments, &["hash_behaviour"]).is_some_and(|it| it == "merge");
        if arguments.named("dir").is_some() {
            return match self.files_in_dir(arguments) {
                Some(files) => self.load(Cond::TRUE, &files, under, merges),
                None => self.blind(UNREAD),
            };
        }
        for (when, target) in self.file(arguments, &["_raw_params", "file"], &Sought::In("vars")) {
            match target {
                Target::File(path) => self.load(when, &[path], under, merges),
                Target::Unknown => self.blind(UNREAD),
            }
        }
    }

    fn files_in_dir(&mut self, arguments: &Arguments) -> Option<Vec<PathBuf>> {
        let (db, scope, dir) = (self.eval.world.db, self.eval.scope, self.text(arguments, &["dir"])?);
        let roots = match &scope.role {
            Some(role) => vec![role.location.path.join("vars"), role.location.path.clone()],
            None => vec![scope.files.last()?.parent()?.to_owned()],
        };
        let root = roots
            .iter()
            .map(|root| fs::normalize(&root.join(dir.as_str())))
            .find(|root| fs::kind(db, root) == fs::Kind::Dir)?;
        let words = |name| {
            Some(
                python::iterate(arguments.named(name)?.as_known()?)
                    .ok()?
                    .iter()
                    .map(python::to_str)
                    .collect::<Vec<_>>(),
            )
        };
        let (extensions, ignored) = (
            words("extensions").unwrap_or_else(|| ["yml", "yaml", "json"].map(Arc::from).into()),
            words("ignore_files"),
        );
        let depth = arguments
            .named("depth")
            .and_then(|depth| python::to_str(depth.as_known()?).parse::<usize>().ok())
            .filter(|depth| *depth > 0);
        let matching = self.text(arguments, &["files_matching"]);
        let search = |pattern: &str, name: &str| {
            python::regex(pattern).is_some_and(|regex| regex.is_match(name).unwrap_or(false))
        };
        let wanted = |name: &str| {
            extensions.iter().any(|extension| name.rsplit('.').next() == Some(extension))
                && matching.is_none_or(|pattern| search(&pattern, name))
                && !ignored.iter().flatten().any(|pattern| search(&format!("{pattern}$"), name))
        };
        let mut files = fs::walk(db, &root, &|name, kind| kind == fs::Kind::Dir || wanted(name));
        files.retain(|file| depth.is_none_or(|depth| file.components().count() <= root.components().count() + depth));
        Some(files)
    }

    fn load(&mut self, when: Cond, files: &[PathBuf], under: Option<Name>, merges: bool) {
        let world = self.eval.world;
        let mut loaded: Vec<Arc<Vars>> = Vec::new();
        for path in files {
            world.uses(path);
            self.eval.consult_file(path);
            let file = load::vars(world.db, path, &world.invocation.vault_passwords);
            self.effects.extend(file.problems.iter().cloned().map(Effect::Problem));
            if !file.problems.is_empty() {
                self.blind("it may be in a vars file that could not be read");
            }
            loaded.push(file.vars.clone());
        }
        if let Some(name) = under {
            self.mask(Some(&name));
            loaded = vec![Arc::new(self.nested(name, &loaded))];
        }
        self.effects.extend(loaded.into_iter().map(|vars| Effect::LoadVars {
            owner: self.owner,
            when: self.eval.path & when,
            vars,
            merges,
        }));
    }

    /// The variables of the files, as one dict under `name`.
    fn nested(&self, name: Name, files: &[Arc<Vars>]) -> Vars {
        let all = || files.iter().flat_map(|vars| &vars.entries);
        let latest = NameMap::from_iter(all().map(|(key, var)| (*key, var)));
        let entries = latest
            .iter()
            .map(|(key, var)| (Lazy::constant(var.span, key.as_str().into()), var.value.clone()))
            .collect();
        // The dict needs a place of its own, and the first name in it has no value that is remembered by it.
        let span = all().next().map_or(self.task.span, |(_, var)| var.span);
        let locked = files.iter().any(|vars| !vars.locked.is_empty());
        let kind = if locked { LazyKind::Vault(name.as_str().into()) } else { LazyKind::Map(entries) };
        let var = Var { span: self.task.span, value: Lazy { span, kind }, secret: all().any(|(_, var)| var.secret) };
        Vars { entries: [(name, var)].into_iter().collect(), locked: Vec::new() }
    }
}

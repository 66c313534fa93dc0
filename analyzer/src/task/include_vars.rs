//! `include_vars`.

use std::{path::Path, sync::Arc};

use playproof_graph::{
    Data, Name, NameMap,
    lazy::{Lazy, LazyKind, Var, Vars},
};
use rustc_hash::FxHashSet;

use super::{Effect, Execution};
use crate::{
    ansible::{Level, python},
    domain::{BlindSpot, Cond, Fault, Given, Mark, Marked, Names, Unchecked, Value},
    report::Rule,
    state::Layer,
    template::{Arguments, Parsed, Sought, Target},
};

impl Execution<'_, '_> {
    pub(super) fn include_vars(&mut self, arguments: &Arguments) {
        let name = self.argument(arguments, &["name"]);
        let Some(under) = self.text(name.as_ref().map(|name| &name.value)).if_known() else {
            let names = name.map_or(Names::Any, |name| Names::spelled_by(&name.value));
            return self
                .eval
                .give_up(BlindSpot::new(Unchecked::ComputedName, self.task.span).replacing(Level::IncludeVars, names));
        };
        let under = under.zip(name).map(|(value, name)| Marked { value, mark: name.mark });
        let reach = |spot: BlindSpot, file: &Value| match under {
            Some(name) => spot.replacing(Level::IncludeVars, Names::Listed([name.value].into())),
            None => spot.of_source(file, Level::IncludeVars),
        };
        let Some(behaviour) = self.text(arguments.named("hash_behaviour")).or(Name::default()) else {
            return self.eval.give_up(reach(BlindSpot::of_keyword("hash_behaviour", self.task.span), &Value::NONE));
        };
        let merges = self.eval.settings.config.merge_hashes || behaviour == "merge";
        if let Some(dir) = self.argument(arguments, &["dir"]) {
            return match self.files_in_dir(&dir.value, arguments) {
                Ok(files) => self.load(&files, under, merges),
                Err(why) => drop(self.eval.readable(Target::Unread(why, dir.value), reach)),
            };
        }
        for (when, target) in self.file(arguments, &["_raw_params", "file"], Sought::In("vars")) {
            if matches!(target, Target::Unread(Unchecked::FaultyFile, _)) && self.overrules_failure() {
                continue;
            }
            self.on(self.eval.path() & when, |execution| {
                let Some(file) = execution.eval.readable(target, reach) else { return };
                execution.load(&[file], under, merges);
            });
        }
    }

    fn files_in_dir(&mut self, dir: &Value, arguments: &Arguments) -> Result<Vec<Name>, Unchecked> {
        let Given::Known(dir) = self.text(Some(dir)) else { return Err(Unchecked::UnknownFile) };
        let mut option = |name| self.eval.given(arguments.named(name)).if_known().ok_or(Unchecked::UnknownFile);
        let words = |given: Data| {
            Vec::from_iter(given.as_slice().unwrap_or(std::slice::from_ref(&given)).iter().map(python::to_str))
        };
        let extensions = option("extensions")?.map_or_else(|| ["yml", "yaml", "json"].map(Arc::from).into(), words);
        let (ignored, matching) =
            (option("ignore_files")?.map(words), option("files_matching")?.map(|text| python::to_str(&text)));
        let depth =
            option("depth")?.and_then(|depth| python::to_str(&depth).parse::<usize>().ok()).filter(|depth| *depth > 0);
        let search = |pattern: &str, name: &str| {
            python::regex(pattern).is_some_and(|regex| regex.is_match(name).unwrap_or(false))
        };
        let is_lenient = option("ignore_unknown_extensions")?;
        let is_lenient = is_lenient.is_some_and(|flag| self.eval.as_switch(flag.into()).is_true());
        let is_wanted = |name: &str| {
            matching.as_ref().is_none_or(|pattern| search(pattern, name))
                && !ignored.iter().flatten().any(|pattern| search(&format!("{pattern}$"), name))
        };
        let files = self.eval.env.state.vars_folder(dir).ok_or(Unchecked::FileElsewhere)?;
        let files = files
            .iter()
            .filter(|(_, own)| depth.is_none_or(|depth| *own <= depth))
            .map(|(file, _)| file.to_string_lossy());
        let has_extension = |file: &Name| {
            let own = Path::new(file.as_str()).extension().unwrap_or_default();
            extensions.iter().any(|extension| *own == **extension)
        };
        let files = files.filter(|file| file.rsplit('/').next().is_some_and(is_wanted)).map(|file| Name::from(&file));
        let (files, others): (Vec<_>, Vec<_>) = files.partition(has_extension);
        if let (Some(other), false) = (others.first(), is_lenient) {
            let name = other.rsplit('/').next().unwrap_or_default();
            let message = format!("this folder holds `{name}`, which has none of the extensions that are loaded");
            let fault =
                Fault::other(Rule::InvalidFile, self.task.arg("dir").map_or(self.task.span, |dir| dir.span), message);
            self.eval.raise(Cond::TRUE, fault.help("add `ignore_unknown_extensions: true`"));
        }
        Ok(files)
    }

    fn load(&mut self, files: &[Name], under: Option<Marked<Name>>, merges: bool) {
        let (when, mut loaded) = (self.eval.path(), Vec::new());
        for &path in files {
            self.eval.uses(path);
            let Marked { value: Parsed { parsed: file, .. }, mark } = self.eval.env.state.vars_file(path);
            loaded.push(Layer { when, vars: file.vars.clone(), mark: mark | self.eval.env.mark_of_task() });
            self.effects
                .extend((!file.problems.is_empty() || !file.vars.locked.is_empty()).then_some(Effect::Unread(file)));
        }
        if let Some(name) = under {
            self.made_name(name);
            let mark = loaded.iter().fold(Mark::PUBLIC, |all, file| all | file.mark);
            loaded = vec![Layer { when, vars: Arc::new(self.nested(name.value, &loaded)), mark }];
        }
        // The files of a folder replace one another's variables, and only what is left is merged.
        if merges && loaded.len() > 1 {
            let mut later = FxHashSet::default();
            for file in loaded.iter_mut().rev() {
                Arc::make_mut(&mut file.vars).entries.retain(|name, _| later.insert(*name));
            }
        }
        self.effects.extend(loaded.into_iter().map(|file| Effect::LoadVars { owner: self.owner, file, merges }));
    }

    /// The variables of the files, as one dict under `name`.
    fn nested(&self, name: Name, files: &[Layer]) -> Vars {
        let all = || files.iter().flat_map(|file| &file.vars.entries);
        let latest = NameMap::from_iter(all().map(|(key, var)| (*key, var)));
        let entries = latest
            .iter()
            .map(|(key, var)| (Lazy::constant(var.span, key.as_str().into()), var.value.clone()))
            .collect();
        // The dict needs a place of its own, and the first name in it has no value that is remembered by it.
        let span = all().next().map_or(self.task.span, |(_, var)| var.span);
        let locked = files.iter().any(|file| !file.vars.locked.is_empty());
        let kind = if locked { LazyKind::Vault(name.as_str().into()) } else { LazyKind::Map(entries) };
        let var = Var { span: self.task.span, value: Lazy { span, kind }, secret: all().any(|(_, var)| var.secret) };
        Vars { entries: [(name, var)].into_iter().collect(), locked: Vec::new() }
    }
}

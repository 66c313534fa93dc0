//! The files that a task needs on the controller, and those that it makes.

use std::path::Path;

use playproof_graph::{fs, playbook::Action};

use super::{Effect, Execution};
use crate::{
    ansible::tables,
    domain::{Cond, Item, Op, Phrase, Unchecked, Value, shapes},
    state::Written,
    template::{Arguments, Located, Presence, Sought},
};

impl Execution<'_, '_> {
    /// Reports a source that is in none of the places where Ansible looks, and that no earlier task may have made.
    pub(super) fn seek_source(&mut self, arguments: &Arguments, checking: Cond) {
        let skips_first = self.eval.settings.dialect.uri_skips_before_seeking();
        let mut switch = |name, usual: bool| {
            arguments.named(name).map_or(usual.into(), |flag| self.eval.as_switch(flag.clone()).as_written())
        };
        let (names, is_sought): (&[&str], _) = match self.action {
            Action::Script => (&["_raw_params", "cmd"], Cond::TRUE),
            Action::Copy => (&["src"], !switch("remote_src", false)),
            Action::Unarchive => (&["src"], !switch("remote_src", false) & switch("copy", true)),
            Action::Uri => (&["src"], !switch("remote_src", false) & !(checking & skips_first.into())),
            Action::Assemble => (&["src"], !switch("remote_src", true) & !checking),
            _ => return,
        };
        let Some(source) = self.argument(arguments, names).map(|source| source.value.as_written()) else { return };
        let name = match (self.action, &source) {
            (Action::Script, Value::Sym(line)) if line.op == Op::Concat => {
                line.args[0].as_str().and_then(|start| Some(start.trim_start().split_once(' ')?.0))
            }
            (Action::Script, _) => source.as_str().and_then(|line| line.split_whitespace().next()),
            _ => source.as_str(),
        };
        // A quote is for the shell, and arguments that are not known may say `remote_src`.
        let is_plain =
            |name: &&str| !name.is_empty() && !name.starts_with(['"', '\'']) && arguments.named("").is_none();
        let Some(name) = name.filter(is_plain) else { return };
        let state = &mut self.eval.env.state;
        if is_sought.is_false()
            || state.locate(name.into(), Sought::In("files")) != Located::Missing
            || state.may_have_made(name.into())
        {
            return;
        }
        let is_held_back = ["creates", "removes"].iter().any(|name| arguments.named(name).is_some());
        let skips = if is_held_back { self.fresh(&shapes::BOOL).truth() } else { Cond::FALSE };
        self.eval.phrase(skips, Phrase::Skips(self.task.span));
        let (_, mut faults) = self.eval.intercepting(|eval| {
            eval.under(is_sought, |eval| {
                eval.first_existing(&[Item::one(Value::text(name))], Sought::In("files"), false)
            })
        });
        faults.iter_mut().for_each(|raised| raised.missing &= !skips);
        self.eval.raise_again(faults);
    }

    /// The condition under which `stat` is sure to find the path.
    pub(super) fn is_known_to_exist(&mut self, path: &Value) -> Cond {
        let mut exists = Cond::FALSE;
        for (when, path) in path.arms().iter() {
            let made = self.eval.env.state.made_path(path.clone());
            let mut is_shipped = |path: &str| {
                matches!(self.eval.env.state.presence(path.into()), Presence::File | Presence::Folder)
                    && self.runs_on_controller()
            };
            let is_standard = path.as_str().is_some_and(tables::is_standard_path);
            exists |= *when
                & (made.unwrap_or_else(|| path.as_str().is_some_and(&mut is_shipped).into()) | is_standard.into());
        }
        exists
    }

    /// A later task may read the file that this one writes. `has_table` says whether its module is known.
    pub(super) fn note_written(&mut self, arguments: &Arguments, has_table: bool) {
        let fetches = matches!(self.module.rsplit('.').next(), Some("fetch" | "synchronize"));
        let is_program =
            !has_table || matches!(self.action, Action::Command | Action::Shell | Action::Script | Action::Raw);
        if fetches || is_program || self.action == Action::Unarchive || self.module == "git" {
            let on_controller = fetches || self.runs_on_controller();
            self.effects.extend((is_program || on_controller).then_some(Effect::RanProgram { on_controller }));
        }
        // A playbook that looks for a file on the controller expects that the user may have put one there.
        if self.action == Action::Stat && !self.runs_on_controller() {
            return;
        }
        let path = arguments.named("dest").or(arguments.named("path"));
        let changes_contents = !matches!(self.action, Action::File | Action::WaitFor | Action::Stat);
        let how = match self.action {
            Action::Stat => Unchecked::FileElsewhere,
            Action::GetUrl | Action::Uri | Action::Unarchive => Unchecked::DownloadedFile,
            _ if self.module == "fetch" => Unchecked::DownloadedFile,
            _ => Unchecked::WrittenFile,
        };
        for (_, path) in path.iter().flat_map(|path| path.arms().into_owned()) {
            let whole = path.as_str().filter(|path| changes_contents && path.starts_with('/'));
            let path_if_known = whole.map(|path| fs::normalize(Path::new(path)));
            self.effects.extend(file_name(&path).map(|name| Effect::Wrote(Written { name, path: path_if_known, how })));
        }
    }

    /// A later `stat` of a path that this task makes or waits for will find it, and the folders above it.
    pub(super) fn note_path(&mut self, arguments: &Arguments, checking: Cond) {
        let state = arguments.named("state").map(Value::as_str);
        let exists = match self.action {
            Action::Copy | Action::Template | Action::GetUrl | Action::Assemble => true,
            Action::File | Action::WaitFor => state.is_none_or(|state| state.is_some_and(|state| state != "absent")),
            _ => return,
        };
        for (when, path) in ["dest", "path"]
            .iter()
            .find_map(|name| arguments.named(name))
            .iter()
            .flat_map(|path| path.arms().into_owned())
        {
            let exists = exists && checking.is_false() && self.handled().is_false();
            let when = self.eval.path() & when;
            let made = if exists { path.as_str() } else { None };
            let folders = made.into_iter().flat_map(|path| Path::new(path).ancestors().skip(1));
            self.effects.extend(folders.map(|folder| Effect::Path {
                when,
                path: Value::text(&folder.to_string_lossy()),
                exists,
            }));
            self.effects.push(Effect::Path { when, path, exists });
        }
    }
}

/// The last part of a path, if that much is known.
fn file_name(path: &Value) -> Option<String> {
    let last = path.as_sym().map_or(Some(path), |sym| sym.args.last())?.as_str()?;
    last.rsplit('/').next().map(String::from)
}

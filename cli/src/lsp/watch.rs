//! Notices changes on disk.
//!
//! Not every editor reports them, and none does outside its workspace, where `roles_path` may lead. So the server
//! watches for itself, and only the folders that the database has listed: never the whole of a large checkout.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crossbeam_channel::{Receiver, Sender, unbounded};
use notify::{
    Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher, event::ModifyKind,
};
use playproof_graph::{Name, db::Database};
use rustc_hash::FxHashSet;

pub struct Watch {
    watcher: Option<RecommendedWatcher>,
    sender: Sender<notify::Result<Event>>,
    pub events: Receiver<notify::Result<Event>>,
    /// The folders that need no further attempt.
    watched: FxHashSet<Name>,
    changed: BTreeSet<PathBuf>,
}

impl Watch {
    pub fn new() -> Watch {
        let (sender, events) = unbounded();
        Watch { watcher: None, sender, events, watched: FxHashSet::default(), changed: BTreeSet::new() }
    }

    pub fn note(&mut self, event: Event) {
        if event.need_rescan() {
            self.changed.insert("/".into());
        }
        for path in event.paths {
            // A watch does not pass to a new folder of the same name.
            if matches!(
                event.kind,
                EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
            ) {
                self.watched.retain(|folder| !Path::new(folder.as_str()).starts_with(&path));
            }
            self.changed.insert(path);
        }
    }

    pub fn note_path(&mut self, path: PathBuf) {
        self.changed.insert(path);
    }

    /// Brings the database up to date, and returns whether anything that it has read is different.
    pub fn apply(&mut self, db: &mut Database) -> bool {
        let (mut different, mut last) = (false, None::<PathBuf>);
        for path in std::mem::take(&mut self.changed) {
            if !last.as_ref().is_some_and(|folder| path.starts_with(folder)) {
                different |= db.refresh(&path);
                last = Some(path);
            }
        }
        different
    }

    /// Watches what has been listed since the last call, except the busy folders above `roots`, such as the home folder.
    pub fn extend(&mut self, db: &Database, roots: &[&Path]) -> notify::Result<()> {
        let mut result = Ok(());
        for folder in db.listed_folders() {
            let path = Path::new(folder.as_str());
            let is_above =
                || roots.iter().any(|root| root.starts_with(path)) && !roots.iter().any(|root| path.starts_with(root));
            if roots.is_empty() || self.watched.contains(&folder) || is_above() {
                continue;
            }
            self.watched.insert(folder);
            // It may have changed between being read and being watched.
            self.changed.insert(path.to_owned());
            let watching = self.watcher()?.watch(path, RecursiveMode::NonRecursive);
            // A folder that is gone is tried again when its parent says that it is back.
            if watching.as_ref().is_err_and(|error| matches!(error.kind, ErrorKind::MaxFilesWatch)) {
                result = watching;
            }
        }
        result
    }

    fn watcher(&mut self) -> notify::Result<&mut RecommendedWatcher> {
        let sender = self.sender.clone();
        // Reading a file is an event too, and would wake us after each analysis.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = match self.watcher.take() {
            Some(watcher) => watcher,
            None => RecommendedWatcher::new(move |event| drop(sender.send(event)), config)?,
        };
        Ok(self.watcher.insert(watcher))
    }
}

//! Tells the database what an editor or the disk has changed. It knows paths, and never what the files hold.

use std::path::Path;

use salsa::Database as _;

use crate::{db::Database, fs};

impl Database {
    /// Lays an editor's unsaved text over a file, which need not exist. `None` goes back to the disk.
    pub fn set_text(&mut self, path: &Path, text: Option<String>) {
        let path = Path::new(fs::canonical(self, path).as_str());
        self.trigger_cancellation();
        self.lay_over(path, text);
        self.reload(path);
    }

    /// Takes note that a file, a link or a whole folder was created, changed or deleted.
    /// Returns whether that makes a difference to anything that has been read.
    pub fn refresh(&mut self, path: &Path) -> bool {
        self.trigger_cancellation();
        let (target, mut changed) = (fs::canonical(self, path), false);
        if let (Some(parent), Some(name)) = (path.parent(), path.file_name()) {
            let link = Path::new(fs::canonical(self, parent).as_str()).join(name);
            if link != Path::new(target.as_str()) {
                changed = self.reload(&link);
            }
        }
        self.reload(Path::new(target.as_str())) || changed
    }
}

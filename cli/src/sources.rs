//! Lines, columns and relative paths for spans. Each file is indexed once. It never knows of a finding.

use std::{
    cell::RefCell,
    ops::Range,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use playproof_graph::{Name, Span, db::Database, fs, span};
use rustc_hash::FxHashMap;

pub struct Sources<'db> {
    db: &'db Database,
    cwd: PathBuf,
    files: RefCell<FxHashMap<Name, Rc<File>>>,
}

pub struct File {
    /// Relative to the working directory.
    pub name: Rc<str>,
    /// Empty if the file cannot be read.
    pub text: Arc<str>,
    line_starts: Vec<usize>,
}

/// Lines and columns start at 1, and columns count characters. The end is just past the last character.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: Rc<str>,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
}

impl<'db> Sources<'db> {
    pub fn new(db: &'db Database, cwd: &Path) -> Sources<'db> {
        Sources { db, cwd: cwd.to_owned(), files: RefCell::default() }
    }

    /// The file with this canonical path.
    pub fn file(&self, path: Name) -> Rc<File> {
        let load = || {
            let path = Path::new(path.as_str());
            Rc::new(File::new(&relative(path, &self.cwd), fs::text(self.db, path).unwrap_or_default()))
        };
        self.files.borrow_mut().entry(path).or_insert_with(load).clone()
    }

    /// `None` for a span on the command line.
    pub fn locate(&self, span: Span) -> Option<Location> {
        let span = span.shown();
        let file = span.in_file().then(|| self.file(span.file))?;
        let ((line, column), (end_line, end_column)) = (file.position(span.start), file.position(span.end));
        Some(Location { file: file.name.clone(), line, column, end_line, end_column })
    }
}

impl File {
    pub fn new(name: &str, text: Arc<str>) -> File {
        let line_starts = span::line_starts(&text).collect();
        File { name: name.into(), text, line_starts }
    }

    pub fn line_count(&self) -> usize {
        self.line_starts.len()
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The bytes of a line, without its ending.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start = self.line_starts[line - 1];
        let end = self.line_starts.get(line).copied().unwrap_or(self.text.len());
        start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len()
    }

    pub fn line(&self, line: usize) -> &str {
        &self.text[self.line_range(line)]
    }

    fn position(&self, offset: u32) -> (usize, usize) {
        let offset = self.text.floor_char_boundary(offset as usize);
        let line = self.line_at(offset);
        (line, self.text[self.line_starts[line - 1]..offset].chars().count() + 1)
    }
}

/// `path` as seen from `base`. Both are absolute.
pub fn relative(path: &Path, base: &Path) -> String {
    match pathdiff::diff_paths(path, base) {
        Some(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
        relative => relative.as_deref().unwrap_or(path).display().to_string(),
    }
}

/// Whether the text starts as a YAML list does. Playbooks and task files do; vars files and inventories do not.
pub fn is_yaml_list(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '%']));
    lines.find(|line| !line.starts_with("---")).is_some_and(|line| line == "-" || line.starts_with("- "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_lines_end_either_way() {
        let file = File::new("f", "a\r\néé x\nlast".into());
        assert_eq!([0, 3, 8, 10, 99].map(|offset| file.position(offset)), [(1, 1), (2, 1), (2, 4), (3, 1), (3, 5)]);
        assert_eq!([1, 2, 3].map(|line| file.line(line)), ["a", "éé x", "last"]);
    }
}

//! Where the lines of one side of a comparison are on the other.

use std::{ops::Range, path::Path};

use playproof_graph::{Name, Span, db::Database, fs};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::sources::File;

/// A file, and a line in it from 1.
pub type Line = (Name, usize);

/// The files that are not here are the same on both sides.
#[derive(Default)]
pub struct Moves(FxHashMap<Name, FxHashMap<usize, Line>>);

/// A file before and after a change. It has no path on the side that lacks it.
#[derive(Clone, Copy)]
pub struct Renaming {
    pub before: Option<Name>,
    pub after: Option<Name>,
}

/// Lines that were removed, with those that took their place.
pub struct Hunk {
    pub file: Renaming,
    pub removed: String,
    pub added: String,
    /// The first added line, or else the line that now stands there.
    pub place: Option<Span>,
}

#[derive(Default)]
pub struct Diff {
    /// From the side before the change to the side after it.
    pub forward: Moves,
    pub backward: Moves,
    pub hunks: Vec<Hunk>,
}

pub fn line(db: &Database, span: Span) -> Line {
    (span.file, fs::position(db, span.shown()).0 as usize)
}

pub fn has_word(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
}

impl Renaming {
    pub fn is_manual(&self) -> bool {
        self.after.or(self.before).is_some_and(|file| file.ends_with(".md") || file.ends_with(".rst"))
    }
}

impl Moves {
    /// `None` for a line that the other side does not have.
    pub fn follow(&self, line: Line) -> Option<Line> {
        self.0.get(&line.0).map_or(Some(line), |lines| lines.get(&line.1).copied())
    }
}

impl Diff {
    /// A line that is only indented differently is followed too, and is a hunk as well.
    pub fn new(before: &Database, after: &Database, files: &[Renaming]) -> Diff {
        let mut diff = Diff::default();
        for &file in files {
            let (old, new) = (read(before, file.before), read(after, file.after));
            let (old_lines, new_lines) = (lines(&old), lines(&new));
            let mut pairs = Vec::new();
            for step in capture_diff_slices(Algorithm::Patience, &old_lines, &new_lines) {
                let (tag, removed, added) = step.as_tag_tuple();
                let indented = removed.clone().zip(added.clone()).find(|(a, b)| old.line(a + 1) != new.line(b + 1));
                let (removed, added) = match (tag, indented) {
                    (DiffTag::Equal, indented) => {
                        pairs.extend(removed.zip(added));
                        let Some((a, b)) = indented else { continue };
                        (a..a + 1, b..b + 1)
                    }
                    _ => (removed, added),
                };
                let place = file.after.and_then(|name| place(name, &new, added.start));
                diff.hunks.push(Hunk {
                    file,
                    removed: old_lines[removed].join("\n"),
                    added: new_lines[added].join("\n"),
                    place,
                });
            }
            if let Some(name) = file.before {
                let moved = pairs.iter().filter_map(|(a, b)| Some((a + 1, (file.after?, b + 1))));
                diff.forward.0.insert(name, moved.collect());
            }
            if let Some(name) = file.after {
                let moved = pairs.iter().filter_map(|(a, b)| Some((b + 1, (file.before?, a + 1))));
                diff.backward.0.insert(name, moved.collect());
            }
        }
        diff
    }
}

fn read(db: &Database, file: Option<Name>) -> File {
    File::new("", file.and_then(|file| fs::text(db, Path::new(file.as_str())).ok()).unwrap_or_default())
}

fn lines(file: &File) -> Vec<&str> {
    (1..=file.line_count()).map(|line| file.line(line).trim()).collect()
}

/// The line at `index`, or the nearest before it that is not blank.
fn place(name: Name, file: &File, index: usize) -> Option<Span> {
    let line = (1..=file.line_count().min(index + 1)).rfind(|&line| !file.line(line).trim().is_empty())?;
    let Range { end, .. } = file.line_range(line);
    Some(Span { file: name, start: (end - file.line(line).trim_start().len()) as u32, end: end as u32 })
}

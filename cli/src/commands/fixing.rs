//! `playproof check --fix`: writes the fixes, or shows them.

use std::{io, ops::Range, path::Path};

use playproof_graph::{Name, Span, Version, db::Database};
use similar::TextDiff;

use crate::{
    Workspace,
    args::RunArgs,
    changes::fix::{self, Fixes},
    excerpt::{Excerpts, MASK},
    output::{
        self,
        words::{count, plain},
    },
    progress,
    sources::Sources,
    status::Failure,
};

const BOM: &str = "\u{feff}";
/// The lines around a change in a diff.
const CONTEXT: usize = 3;

/// Returns how many fixes there are. With `is_preview`, they are printed as a diff and not written.
pub(super) fn run(
    db: &Database,
    workspace: &Workspace,
    args: &RunArgs,
    from: Version,
    is_preview: bool,
) -> Result<usize, Failure> {
    let (sources, mut edited) = (Sources::new(db, &workspace.cwd), Vec::new());
    let Fixes { texts, lines } = progress::during("fixing", || fix::find(db, workspace, args, from))?;
    for (&file, text) in &texts {
        let (source, on_disk) = (sources.file(file), std::fs::read_to_string(file.as_str())?);
        let bom = if on_disk.starts_with(BOM) { BOM } else { "" };
        if on_disk[bom.len()..] != *source.text {
            return Err(io::Error::other(format!("{} changed meanwhile, so nothing is fixed", source.name)).into());
        }
        edited.push((file, on_disk, format!("{bom}{text}")));
    }
    for (file, old, new) in &edited {
        if is_preview {
            output::print(&diff(db, &sources, *file, old, new))?;
        } else {
            output::write_file(Path::new(file.as_str()), new)?;
        }
    }
    let verb = if is_preview { "Would fix" } else { "Fixed" };
    output::tell(&match lines.len() {
        0 => "Nothing to fix".to_owned(),
        fixes => format!("{verb} {} in {}", count(fixes, "place"), count(texts.len(), "file")),
    });
    Ok(lines.len())
}

/// A line is left out if a report would not show all of it, since the rest may be a secret.
fn diff(db: &Database, sources: &Sources, file: Name, old: &str, new: &str) -> String {
    let (source, excerpts) = (sources.file(file), Excerpts::new(db, sources, &[]));
    let may_show = |line: usize| {
        let Range { start, end } = source.line_range(line);
        let excerpt = excerpts.of(Span { file, start: start as u32, end: end as u32 });
        excerpt.is_some_and(|excerpt| !excerpt.line.contains([MASK, '…']))
    };
    let (name, mut shown, mut context) = (plain(&source.name), String::new(), CONTEXT);
    for (line, (old, new)) in (1..).zip(old.split_inclusive('\n').zip(new.split_inclusive('\n'))) {
        let is_hidden = !old.trim().is_empty() && !may_show(line);
        if is_hidden && old != new {
            output::tell(&format!("The fix of {name}:{line} is not shown, since the line may hold a secret"));
        }
        shown += if is_hidden { old } else { new };
        context = if is_hidden { 0 } else { context };
    }
    TextDiff::from_lines(old, shown.as_str()).unified_diff().context_radius(context).header(&name, &name).to_string()
}

//! Rewrites as edits of a file's text, for `--fix` and for the editor. It never decides what to rewrite.

use std::{collections::BTreeMap, path::Path};

use playproof_analyzer::questions::check::porting::{Edit, Rewrite};
use playproof_graph::{
    Name, Span, Version,
    db::Database,
    fs,
    yaml::{self, Node, NodeKind},
};

/// Unless the user names another, the meaning to keep is that of the last Ansible before the new templating.
pub const USUAL_FROM: Version = Version(2, 18);

/// Edits that do not overlap, in order, by file.
#[derive(Default)]
pub struct Patch(BTreeMap<Name, Vec<Edit>>);

/// Texts that take the place of files.
pub type Texts = BTreeMap<Name, String>;

/// The first spelling of a rewrite that the YAML around it lets stand as it is meant.
pub fn spelling<'a>(db: &Database, rewrite: &'a Rewrite) -> Option<&'a [Edit]> {
    let first = rewrite.spellings.first()?.first()?.span;
    let text = fs::text(db, first.path()).ok()?;
    let is_inside = |edit: &Edit| text.get(edit.span.start as usize..edit.span.end as usize).is_some();
    let mut spellings = rewrite.spellings.iter().map(Vec::as_slice).filter(|edits| edits.iter().all(is_inside));
    if !rewrite.is_in_yaml {
        return spellings.next();
    }
    let before = scalars(&text, first.file)?;
    spellings.find(|edits| {
        let replaced = edits.iter().map(|edit| &text[edit.span.start as usize..edit.span.end as usize]);
        let added: usize = edits.iter().map(|edit| edit.text.len()).sum();
        let removed: usize = replaced.clone().map(str::len).sum();
        // A quote that is removed may have been written as an escape.
        let escapes: usize = replaced.map(|text| text.matches("''").count() + text.matches('\\').count()).sum();
        let is_as_meant = |(old, new): (&String, &String)| {
            old == new
                || (new.len() + removed == old.len() + added + escapes && edits.iter().all(|it| new.contains(&it.text)))
        };
        scalars(&applied(&text, edits), first.file).is_some_and(|after| {
            after != before && after.len() == before.len() && before.iter().zip(&after).all(is_as_meant)
        })
    })
}

impl Patch {
    /// Says whether the rewrite fits, both into its file and among the others.
    pub fn add(&mut self, db: &Database, rewrite: &Rewrite) -> bool {
        let Some(edits) = spelling(db, rewrite) else { return false };
        let known = self.0.entry(edits[0].span.file).or_default();
        let clash = |a: &Edit, b: &Edit| a.span == b.span || (a.span.start < b.span.end && b.span.start < a.span.end);
        if edits.iter().any(|edit| known.iter().any(|other| clash(edit, other))) {
            return false;
        }
        known.extend_from_slice(edits);
        known.sort();
        true
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `db` has the `texts` in place of their files.
    pub fn apply(&self, db: &Database, texts: &Texts) -> Texts {
        let edited = self
            .0
            .iter()
            .map(|(file, edits)| (*file, applied(&fs::text(db, Path::new(file.as_str())).unwrap_or_default(), edits)));
        texts.clone().into_iter().chain(edited).collect()
    }

    /// Where a span of the edited text was before.
    pub fn before(&self, span: Span) -> Span {
        let Some(edits) = self.0.get(&span.file) else { return span };
        let moved = |mut offset: u32| {
            for Edit { span, text } in edits {
                if offset <= span.start {
                    break;
                }
                offset = span.end + offset.saturating_sub(span.start + text.len() as u32);
            }
            offset
        };
        Span { start: moved(span.start), end: moved(span.end), ..span }
    }
}

/// The disk, but for these texts.
pub fn database(texts: &Texts) -> Database {
    let mut db = Database::new();
    texts.iter().for_each(|(file, text)| db.set_text(Path::new(file.as_str()), Some(text.clone())));
    db
}

fn applied(text: &str, edits: &[Edit]) -> String {
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        out.extend([&text[done..edit.span.start as usize], &edit.text]);
        done = edit.span.end as usize;
    }
    out + &text[done..]
}

/// Each node of a document in order: text as it is, and any other node by its kind.
fn scalars(text: &str, file: Name) -> Option<Vec<String>> {
    fn collect(node: &Node, all: &mut Vec<String>) {
        all.push(node.as_str().unwrap_or(node.describe()).to_owned());
        match &node.kind {
            NodeKind::List(items) => items.iter().for_each(|item| collect(item, all)),
            NodeKind::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|it| collect(it, all))
            }
            _ => {}
        }
    }
    let mut all = Vec::new();
    collect(&yaml::parse(text, file).ok()?, &mut all);
    Some(all)
}

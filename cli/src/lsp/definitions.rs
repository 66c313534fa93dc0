//! Hover on a definition: for which hosts it wins or loses, and who reads it.

use gen_lsp_types::Hover;
use indexmap::{IndexMap, IndexSet};
use playproof_analyzer::{
    probe::{Inspection, Level, Standing},
    questions::usage::Usage,
};
use playproof_graph::{Name, Span};

use super::{
    cursor::Word,
    page::Page,
    requests::{Answer, Point, View},
};
use crate::output::{hosts, words};

/// More files than this are counted rather than listed.
const MOST_FILES: usize = 8;

/// What becomes of a definition at a read.
#[derive(PartialEq, Eq, Hash)]
enum StandingAtRead {
    Wins,
    MayWin,
    Merged,
    Loses(Level, Span),
}

pub fn hover(view: &View, point: &Point) -> Answer<Option<Hover>> {
    let (text, word) = (point.text.as_str(), Word::at(point.text.as_str(), point.offset));
    // Most hovers are on something else, and need not wait for the whole repository.
    let is_key = text[word.range.end..].trim_start_matches([' ', '"', '\'']).starts_with([':', '=']);
    if !word.is_variable() || !(is_key || text[..word.start].trim_end().ends_with("register:")) {
        return Ok(None);
    }
    let mut usages = view.knowledge.repositories()?.iter().map(|repository| &repository.usage);
    let found = usages.find_map(|usage| Some((usage, usage.defined_at(point.file, point.offset as u32)?)));
    let Some((usage, (name, definition))) = found else { return Ok(None) };
    let mut page = Page::new(view);
    page.code(&name).prose(&format!(": {}", definition.source));
    let standings = standings(view.knowledge.reads(name)?, definition.span);
    if standings.is_empty() && !usage.reads(name).is_empty() {
        page.item().prose("it is in effect at no read of the active runs");
    }
    for (standing, hosts) in standings {
        page.item().strong(&if hosts.is_empty() { "the play".to_owned() } else { hosts::fold(&Vec::from_iter(hosts)) });
        match standing {
            StandingAtRead::Wins => _ = page.prose(": wins"),
            StandingAtRead::MayWin => _ = page.prose(": wins on some runs"),
            StandingAtRead::Merged => _ = page.prose(": merged"),
            StandingAtRead::Loses(level, span) => {
                page.prose(&format!(": overridden by the {level}"));
                if span.in_file() {
                    page.prose(" at ").place(view, span);
                }
            }
        }
    }
    readers(page.paragraph(), view, usage, name);
    Ok(Some(page.finish(view, definition.span)))
}

/// Each with the hosts whose variable it is.
fn standings(reads: &[Inspection], definition: Span) -> IndexMap<StandingAtRead, IndexSet<Name>> {
    let mut standings = IndexMap::<StandingAtRead, IndexSet<Name>>::new();
    for read in reads {
        for origin in read.definitions.iter().filter(|origin| origin.span == definition) {
            let standing = match origin.standing {
                Standing::Wins => StandingAtRead::Wins,
                Standing::WinsWhen(_) => StandingAtRead::MayWin,
                Standing::Merged => StandingAtRead::Merged,
                Standing::Loses(level) => {
                    let winner = read.definitions.iter().find(|other| other.level == level);
                    StandingAtRead::Loses(level, winner.map(|winner| winner.span).unwrap_or_default())
                }
                Standing::Absent(_) => continue,
            };
            standings
                .entry(standing)
                .or_default()
                .extend(read.owner.map_or_else(|| read.hosts.to_vec(), |owner| vec![owner]));
        }
    }
    standings
}

fn readers(page: &mut Page, view: &View, usage: &Usage, name: Name) {
    let reads = usage.reads(name);
    if reads.is_empty() {
        let is_doubtful = usage.may_be_read_unnamed(name) || name.starts_with("ansible_");
        page.prose(if is_doubtful {
            "No read names it, but Ansible, a plugin or a computed name may read it"
        } else {
            "Nothing here reads it"
        });
        return;
    }
    let files = Vec::from_iter(reads.chunk_by(|a, b| a.file == b.file));
    page.prose(&format!("{} in {}:", words::count(reads.len(), "read"), words::count(files.len(), "file")));
    for reads in files.iter().take(MOST_FILES) {
        page.item().place(view, reads[0]);
        if reads.len() > 1 {
            page.prose(&format!(" and {} more", reads.len() - 1));
        }
    }
    if let left @ 1.. = files.len().saturating_sub(MOST_FILES) {
        page.item().prose(&format!("and {}", words::count(left, "other file")));
    }
}

//! Made-up hosts, as a source that can stand among those of `-i`.

use std::sync::Arc;

use super::builder::Builder;

/// No path has a NUL, so this cannot be a source that a user typed.
const PREFIX: &str = "\0stand-ins:";
const MARK: &str = "stand-in-";
/// Enough for a first host, a last one and a quorum.
const HOSTS_PER_SET: usize = 3;

/// A source with a few hosts for each set. A set is one group, or several with `+` between them.
pub fn stand_in_source(sets: &[String]) -> String {
    format!("{PREFIX}{}", sets.join(","))
}

pub fn stand_in_sets(source: &str) -> Option<impl Iterator<Item = &str>> {
    Some(source.strip_prefix(PREFIX)?.split(','))
}

/// Whether a text is the name of a stand-in, or is made from one.
pub fn is_stand_in(text: &str) -> bool {
    text.contains(MARK) || text.contains("stand_in_")
}

/// How the names of a set's hosts start: with its first group, spelled as in a host's name, which projects may assert.
pub fn stand_in_prefix(set: &str) -> String {
    let group = set.split('+').find(|group| !group.is_empty()).unwrap_or_default();
    format!("{}-{MARK}", group.replace('_', "-").trim_start_matches('-').to_lowercase())
}

pub(super) fn add(builder: &mut Builder, set: &str) {
    (builder.source, builder.secret) = (None, false);
    let groups: Vec<&str> = set.split('+').filter(|group| !group.is_empty()).collect();
    for number in 1..=HOSTS_PER_SET {
        for group in &groups {
            let group = builder.group(group);
            builder.host(&format!("{}{number}", stand_in_prefix(set)), None, group, &Arc::default());
        }
    }
}

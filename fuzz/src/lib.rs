//! What the fuzz targets share.

use std::{collections::BTreeMap, path::Path};

use playproof_graph::{Span, Version, config::Config, db::Database, inventory::Inventory};

pub const ROOT: &str = "/project";

/// The span of a file that holds just `text`.
pub fn whole(text: &str) -> Span {
    Span { file: "/project/file".into(), start: 0, end: text.len() as u32 }
}

#[track_caller]
pub fn assert_within(span: Span, text: &str) {
    assert!(span.start <= span.end && span.end as usize <= text.len(), "{span:?}");
}

pub fn inventory(text: &str) -> Inventory {
    let root = Path::new(ROOT);
    let db = Database::in_memory([(root.join("hosts"), text.to_owned())]);
    let config = Config::load(&db, root, &BTreeMap::new());
    Inventory::load(&db, root, &["hosts".into()], &config, Version::NEWEST_ANSIBLE, &[])
}

//! What the fuzz targets share.

use std::{collections::BTreeMap, path::Path, thread};

use playproof_analyzer::STACK_SIZE;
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

/// The names and texts of the files of a conformance case.
pub fn files(case: &str) -> impl Iterator<Item = (&str, String)> {
    let files = case.split("\n-- ").skip(1).filter_map(|file| file.split_once(" --\n"));
    files.map(|(name, text)| (name, format!("{text}\n")))
}

/// The first command line of a conformance case.
pub struct Run<'a>(Vec<&'a str>);

impl<'a> Run<'a> {
    pub fn of(case: &'a str) -> Run<'a> {
        Run(case.lines().find_map(|line| line.strip_prefix("run: ")).unwrap_or_default().split(' ').collect())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    pub fn values(&self, flag: &str) -> Vec<String> {
        self.0.windows(2).filter(|pair| pair[0] == flag).map(|pair| pair[1].to_owned()).collect()
    }
}

pub fn on_large_stack(work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().stack_size(STACK_SIZE).spawn(work).unwrap().join().unwrap();
}

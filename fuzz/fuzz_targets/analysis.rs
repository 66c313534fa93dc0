//! A whole project, in the format of the conformance cases, from lowering to the report.

#![no_main]

use std::{path::Path, thread};

use playproof_analyzer::{STACK_SIZE, analyze, invocation::Invocation};
use playproof_fuzz::ROOT;
use playproof_graph::{Version, db::Database};

libfuzzer_sys::fuzz_target!(|case: &str| {
    let files = case.split("\n-- ").skip(1).filter_map(|file| file.split_once(" --\n"));
    let db = Database::in_memory(files.map(|(name, text)| (Path::new(ROOT).join(name), format!("{text}\n"))));
    let run = case.lines().find_map(|line| line.strip_prefix("run: ")).unwrap_or_default();
    let words: Vec<&str> = run.split(' ').collect();
    let values = |flag: &str| Vec::from_iter(words.windows(2).filter(|it| it[0] == flag).map(|it| it[1].to_owned()));
    let invocation = Invocation {
        playbooks: vec!["site.yml".into()],
        inventories: values("-i"),
        stand_in_hosts: !words.contains(&"-i"),
        limit: values("--limit").pop(),
        tags: values("--tags"),
        skip_tags: values("--skip-tags"),
        extra_vars: values("-e"),
        check: words.contains(&"--check"),
        ansible: Version(2, [4, 9, 16, 21][case.len() % 4]),
        ..Invocation::new(ROOT.into())
    };
    thread::Builder::new().stack_size(STACK_SIZE).spawn(move || analyze(&db, &invocation)).unwrap().join().unwrap();
});

//! A whole project, in the format of the conformance cases, from lowering to the report.

#![no_main]

use std::path::Path;

use playproof_analyzer::{analyze, invocation::Invocation};
use playproof_fuzz::{ROOT, Run, files, on_large_stack};
use playproof_graph::{Version, db::Database};

libfuzzer_sys::fuzz_target!(|case: &str| {
    let db = Database::in_memory(files(case).map(|(name, text)| (Path::new(ROOT).join(name), text)));
    let run = Run::of(case);
    let invocation = Invocation {
        playbooks: vec!["site.yml".into()],
        inventories: run.values("-i"),
        stand_in_hosts: !run.has("-i"),
        limit: run.values("--limit").pop(),
        tags: run.values("--tags"),
        skip_tags: run.values("--skip-tags"),
        extra_vars: run.values("-e"),
        check: run.has("--check"),
        ansible: Version(2, [4, 9, 16, 21][case.len() % 4]),
        ..Invocation::new(ROOT.into())
    };
    on_large_stack(move || drop(analyze(&db, &invocation)));
});

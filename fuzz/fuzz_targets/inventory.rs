//! An inventory file without an extension: INI, unless it reads as YAML.

#![no_main]

use playproof_fuzz::{assert_within, inventory};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let inventory = inventory(text);
    inventory.unread.iter().for_each(|(_, problem)| assert_within(problem.span, text));
    assert!(inventory.select("all").len() <= inventory.hosts.len());
});

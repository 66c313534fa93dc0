//! A task's arguments in the form `key=value`.

#![no_main]

use playproof_fuzz::{assert_within, whole};
use playproof_graph::yaml::{Node, kv};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let node = Node::verbatim(whole(text), text);
    let results = [kv::parse(&node, false), kv::parse(&node, true), kv::first_word(&node).map(|pair| vec![pair])];
    for result in results {
        match result {
            Ok(pairs) => pairs.iter().for_each(|(_, value)| assert_within(value.to_lazy().span, text)),
            Err(problem) => assert_within(problem.span, text),
        }
    }
});

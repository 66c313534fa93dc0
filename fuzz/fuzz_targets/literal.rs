//! Python literals. What `repr` makes of a literal reads back as the same value.

#![no_main]

use playproof_analyzer::ansible::python;
use playproof_graph::literal;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(data) = literal::parse(text).filter(python::within_limits) {
        let written = python::repr(&data);
        // As in Python, `1e999` is a literal and `inf` is not.
        assert!(literal::parse(&written) == Some(data) || written.contains("inf"), "{written}");
    }
});

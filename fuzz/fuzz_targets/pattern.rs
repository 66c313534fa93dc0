//! Host patterns. None selects a host twice.

#![no_main]

use std::{collections::BTreeSet, sync::LazyLock};

use playproof_graph::inventory::Inventory;

static INVENTORY: LazyLock<Inventory> = LazyLock::new(|| {
    playproof_fuzz::inventory("[web]\nweb[1:3]\n[db]\ndb1\n192.0.2.1\n2001:db8::1\n[prod:children]\nweb\ndb\n[empty]\n")
});

libfuzzer_sys::fuzz_target!(|pattern: &str| {
    let hosts = INVENTORY.select(pattern);
    assert_eq!(BTreeSet::from_iter(&hosts).len(), hosts.len());
});

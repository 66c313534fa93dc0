//! The facts of a Windows host, whose `setup` has subsets and facts of its own. The data is `windows_facts.txt`.

use playproof_graph::{Name, Version};

use super::{
    facts::{Collectors, Fact, FactTables},
    notation::Table,
};

/// Each collector, with the subset that it is part of.
const COLLECTORS: [(&str, &str); 17] = [
    ("gather_subset", ""),
    ("date_time", "min"),
    ("distribution", "min"),
    ("env", "min"),
    ("local", "min"),
    ("platform", "min"),
    ("powershell_version", "min"),
    ("user", "min"),
    ("all_ipv4_addresses", "network"),
    ("interfaces", "network"),
    ("windows_domain", "network"),
    ("winrm", "network"),
    ("bios", "hardware"),
    ("memory", "hardware"),
    ("processor", "hardware"),
    ("uptime", "hardware"),
    ("virtual", "hardware"),
];

/// Their bits come after those of the other systems' collectors.
const FIRST_BIT: usize = 32;

/// Every gathering on Windows has it.
pub const WINDOWS: Collectors = Collectors::bit(FIRST_BIT);

/// The collectors that a `gather_subset` runs: all but those that it excludes and does not also name.
pub fn collectors(gather_subset: &[&str]) -> Collectors {
    let is_run = |&(name, part): &(&str, &str)| {
        let excludes = |subset: &str| subset == name || subset == part || (subset == "all" && part != "min");
        gather_subset.iter().any(|subset| [name, part, "all"].contains(subset))
            || !gather_subset.iter().filter_map(|subset| subset.strip_prefix('!')).any(excludes)
    };
    let run = COLLECTORS.iter().enumerate().filter(|(_, collector)| is_run(collector));
    run.fold(WINDOWS, |all, (position, _)| all | Collectors::bit(FIRST_BIT + position))
}

/// The fact with this name, which is given without its `ansible_` prefix.
pub fn fact(name: Name, ansible: Version) -> Option<&'static Fact> {
    static TABLE: Table = Table::new(include_str!("windows_facts.txt"));
    static TABLES: FactTables = FactTables::new();
    TABLES.of(&TABLE, ansible, COLLECTORS.iter().map(|(name, _)| *name), FIRST_BIT).get(&name)
}

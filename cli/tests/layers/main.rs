//! Imports go only downward, in every crate.
//!
//! A top-level module may import only those after it in its crate's order, and nothing that `lib.rs` itself defines.
//! Further in, the modules of one folder may not form a cycle. They may use what their `mod.rs` defines. Code under
//! `#[cfg(test)]` is free.

mod imports;

use std::{fs, path::Path};

use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};

use imports::{Import, Modules};

/// Each crate's folder, with its top-level modules from the highest down.
const CRATES: &[(&str, &str)] = &[
    (
        "cli",
        "commands lsp output changes patch triage excerpt discovery run workspace settings fail_on args sources memory status problems text progress threads",
    ),
    (
        "analyzer",
        "questions probe session run explain verdict task vars template state domain project report rules invocation ansible",
    ),
    (
        "graph",
        "platforms dependency prefetch resolve inventory load plugins search config changes fs db former disk playbook yaml vault lazy \
     jinja literal path data span version name",
    ),
];

/// Folders that define one recursive thing, and so count as one module: a value holds conditions about values, and
/// Python's operators, formats and methods call each other.
const RECURSIVE: [&str; 2] = ["domain::", "ansible::python::"];

#[test]
fn imports_go_only_downward() {
    for (folder, order) in CRATES {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(folder).join("src");
        let faults = faults(&Modules::read(&|file| fs::read_to_string(src.join(file)).ok()), order);
        assert!(faults.is_empty(), "in {folder}/src:\n{}", faults.join("\n"));
    }
}

fn faults(modules: &Modules, order: &str) -> Vec<String> {
    let (order, top) = (Vec::from_iter(order.split_whitespace()), modules.top_level());
    let rank = |module: &str| order.iter().position(|name| *name == module);
    let unlisted = top.iter().filter(|name| rank(name).is_none()).map(|name| format!("`{name}` is not in the order"));
    let stale = order.iter().filter(|name| !top.contains(name)).map(|name| format!("`{name}` is not a module"));
    let mut faults: Vec<String> = unlisted.chain(stale).collect();
    let imports = modules.imports();
    let mut inner = DiGraphMap::<_, _>::new();
    for Import { file, path, from, to } in &imports {
        if from.contains("::") {
            if !RECURSIVE.iter().any(|folder| from.starts_with(folder)) {
                inner.add_edge(&**from, &**to, format!("{file} uses `{path}`"));
            }
        } else if rank(to) < rank(from) {
            faults.push(format!("{file} uses `{path}`, and {to} is above {from}"));
        }
    }
    for cycle in tarjan_scc(&inner).into_iter().filter(|modules| modules.len() > 1) {
        let steps = inner.all_edges().filter(|(from, to, _)| cycle.contains(from) && cycle.contains(to));
        faults.push(format!("a cycle: {}", Vec::from_iter(steps.map(|(.., step)| &**step)).join("; ")));
    }
    faults
}

/// The faults of a crate in which `high` is above `low`.
fn faults_with(low: &str) -> Vec<String> {
    let files = [
        ("lib.rs", "mod high; mod low; pub use high::Thing as Other; pub use low::Own; use std::fmt; fn top() {}"),
        ("high.rs", "use crate::{low::Own, Own as Again}; pub struct Thing;"),
        ("low/mod.rs", low),
        ("low/file.rs", "use super::super::high::Thing;"),
    ];
    let read = |file: &str| files.iter().find(|(name, _)| *name == file).map(|(_, text)| text.to_string());
    faults(&Modules::read(&read), "high low")
}

#[test]
fn every_way_to_reach_upward_is_seen() {
    for low in [
        "use crate::high::Thing;",
        "use super::high;",
        "use crate::{fmt, high::{self as up}};",
        "use crate::high::*;",
        "use crate::Other;",
        "use crate::*;",
        "use crate as root; type T = root::high::Thing;",
        "fn f() { crate::top() }",
        "fn f() { use crate::high::Thing; }",
        "fn f() -> Vec<crate::high::Thing> {}",
        "fn f() { println!(\"{}\", (crate::high::Thing)); }",
        "macro_rules! m { () => { $crate::high::Thing } }",
        "mod file;",
        "#[cfg(not(test))] mod inline { use super::super::high; }",
    ] {
        let faults = faults_with(low);
        assert!(faults.len() == 1 && faults[0].ends_with("is above low"), "{low}: {faults:?}");
    }
}

#[test]
fn a_cycle_within_a_folder_is_seen() {
    for low in [
        "mod a { use super::b::B; } mod b { use crate::low::c::C; } mod c { fn f() { super::a::f() } }",
        "pub use a::A; mod a { mod deep { use crate::low::b; } } mod b { use super::A; }",
    ] {
        let faults = faults_with(low);
        assert!(faults.len() == 1 && faults[0].starts_with("a cycle"), "{low}: {faults:?}");
    }
}

#[test]
fn what_is_not_an_import_passes() {
    let low = "
        use crate::{fmt, Own as Same};
        /// See [`crate::high`].
        pub(crate) fn f(high: u8) -> &str { high; \"crate::high\" }
        mod a { use super::{b, f}; }
        mod b { pub(super) struct B; }
        #[cfg(test)] mod tests { use super::*; use crate::high; }";
    assert_eq!(faults_with(low), [""; 0]);
}

#[test]
fn the_order_names_each_module() {
    let modules = Modules::read(&|_| Some("mod a {} mod b {}".to_owned()));
    assert_eq!(faults(&modules, "a c"), ["`b` is not in the order", "`c` is not a module"]);
}

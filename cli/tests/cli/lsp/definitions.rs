//! From the definition's side: hover, what is unused, and workspace symbols.

use serde_json::{Value, json};

use super::{CLUSTER, NODE, editor::Editor};
use crate::project::Project;

const ALL: &str = "group_vars/all.yml";

#[test]
fn hover_says_where_a_definition_wins_and_who_reads_it() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start_in(&project, "", json!({}), Value::Null);
    let said = editor.ask("hover", ALL, "po¦rt: 80")["contents"]["value"].as_str().unwrap().to_owned();
    let expected = "`port`: inventory variable\n\
        - n1: overridden by the host var at hosts.ini:4\n\
        - n2: wins\n\n\
        2 reads in 2 files:\n- roles/node/tasks/main.yml:2\n- roles/node/templates/join.j2:1";
    assert_eq!(said, expected);
    assert_eq!(
        editor.ask("hover", ALL, "t¦ls:")["contents"]["value"],
        "`tls`: inventory variable\n\nNothing here reads it"
    );
    assert_eq!(editor.ask("hover", ALL, "ce¦rt:"), Value::Null);
}

#[test]
fn unused_definitions_are_dimmed_until_something_reads_them() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    editor.open(ALL);
    assert_eq!(editor.remarks(), ["group_vars/all.yml:2 unused-variable tls"]);
    assert_eq!((&editor.shown[ALL][0]["severity"], &editor.shown[ALL][0]["tags"]), (&json!(4), &json!([1])));
    editor.replace(NODE, "probe {{ port }}", "probe {{ port }} {{ tls.cert }}");
    assert_eq!(editor.remarks(), ["roles/node/tasks/main.yml:12 unused-variable finished"]);
    editor.replace(ALL, "port:", "prot:");
    editor.remarks();
    assert_eq!(editor.diagnostics(), ["group_vars/all.yml:1 unused-variable prot"]);
}

#[test]
fn workspace_symbols_are_variables_roles_and_handlers() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    for (query, expected) in [
        (
            "port",
            &["13 group_vars/all.yml:1 port", "13 hosts.ini:4 port", "13 roles/node/defaults/main.yml:1 port"][..],
        ),
        ("ctrl", &["2 roles/control/tasks/main.yml:1 "]),
        ("restart", &["24 roles/node/handlers/main.yml:1 Restart"]),
    ] {
        let found = editor.request("workspace/symbol", json!({"query": query})).unwrap();
        let brief = |it: &Value| format!("{} {}", it["kind"], editor.place(&it["location"]));
        assert_eq!(Vec::from_iter(found.as_array().unwrap().iter().map(brief)), expected);
    }
}

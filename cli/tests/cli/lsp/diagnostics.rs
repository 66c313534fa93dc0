use std::fs;

use serde_json::{Value, json};

use super::{CLUSTER, CONTROL, JOIN, NODE, editor::Editor};
use crate::project::Project;

const NO_TOKEN: &str = "roles/node/templates/join.j2:2 undefined-hostvar hostvars[groups.control[0]].token";
const NONE: [&str; 0] = [];

#[test]
fn editing_a_setter_updates_its_reader_in_another_file() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    assert_eq!(editor.diagnostics(), NONE);
    editor.replace(CONTROL, "register: token", "register: other");
    assert_eq!(editor.diagnostics(), [NO_TOKEN]);
    let diagnostic = &editor.shown[JOIN][0];
    assert_eq!((&diagnostic["severity"], &diagnostic["source"]), (&json!(1), &json!("playproof")));
    assert!(diagnostic["message"].as_str().unwrap().contains("\nhosts: n"), "{diagnostic}");
    editor.replace(CONTROL, "other", "token");
    assert_eq!(editor.diagnostics(), NONE);
}

#[test]
fn the_trace_and_the_task_are_related_locations() {
    let project = Project::new(&CLUSTER.replace("site.yml\n-- hosts", "site.yml --limit n1\n-- hosts"));
    let mut editor = Editor::start(&project);
    assert_eq!(editor.diagnostics(), [NO_TOKEN]);
    let related = editor.shown[JOIN][0]["relatedInformation"].as_array().unwrap();
    let places: Vec<String> = related.iter().map(|it| editor.place(&it["location"])).collect();
    assert!([CONTROL, &format!("{NODE}:4")].iter().all(|at| places.iter().any(|it| it.starts_with(at))), "{places:?}");
}

#[test]
fn every_kind_of_file_is_analyzed_unsaved_and_closing_discards_the_edit() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    for (name, old, new, expected) in [
        ("site.yml", "[node]", "[node]\n  tasks: [{debug: {msg: '{{ zzz }}'}}]", "site.yml:5 undefined-variable zzz"),
        (NODE, "probe.rc", "probe.zzz", "roles/node/tasks/main.yml:9 undefined-key probe.zzz"),
        (JOIN, "{{ port }}", "{{ zzz }}", "roles/node/templates/join.j2:1 undefined-variable zzz"),
        ("group_vars/all.yml", "80", "'{{ zzz }}'", "group_vars/all.yml:1 undefined-variable zzz"),
        ("hosts.ini", "8080", "'{{ zzz }}'", "hosts.ini:4 undefined-variable zzz"),
    ] {
        editor.replace(name, old, new);
        let mut found = editor.diagnostics();
        // A definition that two tasks use fails in each.
        found.dedup();
        assert_eq!(found, [expected]);
        editor.close(name);
        assert_eq!(editor.diagnostics(), NONE);
    }
}

#[test]
fn broken_yaml_is_reported_and_recovered_from() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    editor.replace(NODE, "probe.rc }}\"", "probe.rc");
    let found = editor.diagnostics();
    assert!(matches!(&found[..], [only] if only.starts_with(NODE) && only.contains(" invalid-file")), "{found:?}");
    for feature in ["hover", "definition", "completion"] {
        editor.ask(feature, NODE, "{{ po¦rt }}");
    }
    editor.replace(NODE, "probe.rc", "probe.rc }}\"");
    assert_eq!(editor.diagnostics(), NONE);
}

#[test]
fn changes_on_disk_are_noticed_without_being_told() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    let count = |editor: &Editor| editor.shown.values().flatten().count();
    assert_eq!(editor.diagnostics(), NONE);
    project.write(JOIN, "{{ zzz }}\n");
    editor.wait_until(|editor| count(editor) == 1);
    // The second time, the folder is a new one of the same name.
    for _ in 0..2 {
        project.write("group_vars/nodes/new.yml", "zzz: 1\n");
        editor.wait_until(|editor| count(editor) == 0);
        fs::remove_dir_all(project.path("group_vars/nodes")).unwrap();
        editor.wait_until(|editor| count(editor) == 1);
    }
}

#[test]
fn levels_suppressions_and_the_baseline_apply() {
    let project = Project::new(CLUSTER);
    project.write(JOIN, "{{ old }}\n");
    project.run("analyze --write-baseline");
    let mut editor = Editor::start(&project);
    editor.replace(JOIN, "\n", "\n{{ new }}\n{{ quiet }} {# playproof: ignore[undefined-variable] from AWX #}\n");
    editor.replace("playproof.yml", "runs:", "rules: {undefined-variable: note}\nruns:");
    assert_eq!(editor.diagnostics(), ["roles/node/templates/join.j2:2 undefined-variable new"]);
    assert_eq!(editor.shown[JOIN][0]["severity"], 3);
}

#[test]
fn positions_are_right_in_both_encodings_with_crlf_and_a_byte_order_mark() {
    for (encodings, character) in [(json!(["utf-16"]), 19), (json!(["utf-8", "utf-16"]), 22)] {
        let project = Project::new("");
        project.write("a b.yml", "\u{feff}- hosts: localhost\r\n  vars: {yes_1: 1}\r\n  tasks:\r\n  - debug:\r\n      msg: é😀  {{ yes_1 }}\r\n");
        let mut editor =
            Editor::start_in(&project, "", json!({"general": {"positionEncodings": encodings}}), Value::Null);
        editor.replace("playproof.yml", "", "runs: {all: \"-i localhost, 'a b.yml'\"}");
        editor.replace("a b.yml", "{{ yes_1", "{{ zzz }} {{ yes_1");
        assert_eq!(editor.diagnostics(), ["a b.yml:5 undefined-variable zzz"]);
        assert_eq!(editor.shown["a b.yml"][0]["range"]["start"], json!({"line": 4, "character": character}));
        let found = editor.ask("definition", "a b.yml", "{{ ¦yes_1");
        assert_eq!(editor.place(&found[0]), "a b.yml:2 yes_1");
    }
}

#[test]
fn a_folder_opened_through_a_link_keeps_its_name() {
    let project = Project::new(&CLUSTER.replace("\n-- ", "\n-- real/"));
    std::os::unix::fs::symlink("real", project.path("link")).unwrap();
    let mut editor = Editor::start_in(&project, "link", json!({}), Value::Null);
    editor.replace(CONTROL, "register: token", "register: other");
    assert_eq!(editor.diagnostics(), [NO_TOKEN]);
}

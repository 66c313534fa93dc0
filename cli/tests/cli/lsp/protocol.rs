use serde_json::{Value, json};

use super::{CLUSTER, NODE, editor::Editor};
use crate::project::Project;

const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const REQUEST_CANCELLED: i32 = -32800;
const CONTENT_MODIFIED: i32 = -32801;

#[test]
fn the_exit_status_says_whether_a_shutdown_came_first() {
    let project = Project::new(CLUSTER);
    assert_eq!(Editor::start(&project).exit_status(), Some(1));
    let mut editor = Editor::start(&project);
    assert_eq!(editor.request("shutdown", Value::Null), Ok(Value::Null));
    assert_eq!(editor.command("status", json!([])), Err(INVALID_REQUEST));
    assert_eq!(editor.exit_status(), Some(0));
}

#[test]
fn odd_messages_do_not_end_the_server() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    assert_eq!(editor.request("textDocument/formatting", json!({})), Err(METHOD_NOT_FOUND));
    assert_eq!(editor.request("textDocument/hover", json!({"position": 1})), Err(INVALID_PARAMS));
    editor.notify("textDocument/didChange", json!([]));
    editor.notify("$/cancelRequest", json!({"id": 999}));
    for uri in [editor.uri(NODE), editor.uri("missing.yml"), editor.uri("roles"), "untitled:1".to_owned()] {
        let params = json!({"textDocument": {"uri": uri}, "position": {"line": 999, "character": 999}});
        assert_eq!(editor.request("textDocument/hover", params.clone()), Ok(Value::Null));
        assert_eq!(editor.request("textDocument/definition", params.clone()), Ok(json!([])));
        assert_eq!(editor.request("textDocument/completion", params), Ok(json!([])));
    }
    assert!(editor.notifications.iter().any(|it| it.method == "window/showMessage"));
}

#[test]
fn every_position_of_a_half_typed_file_can_be_asked_about() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    let typed = "é: {{ a['é'].\r\n  when: [é.\n{%";
    editor.replace(NODE, "", typed);
    for (at, _) in typed.char_indices() {
        let mut params = editor.at(NODE, &format!("{}¦", &typed[..at]));
        params["context"] = json!({"includeDeclaration": true, "triggerKind": 1});
        for feature in ["hover", "definition", "references", "completion"] {
            assert!(editor.request(&format!("textDocument/{feature}"), params.clone()).is_ok(), "{feature} at {at}");
        }
    }
}

#[test]
fn a_newer_edit_cancels_the_analysis_and_the_loop_answers_meanwhile() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    // A million tasks, which the test never lets finish.
    let fan_out = |next: &str| format!("- import_tasks: {next}.yml\n").repeat(100);
    project.write("roles/node/tasks/a.yml", &fan_out("b"));
    project.write("roles/node/tasks/b.yml", &fan_out("c"));
    project.write("roles/node/tasks/c.yml", &"- debug: {msg: '{{ port }}'}\n".repeat(100));
    editor.notify("textDocument/didSave", json!({"textDocument": {"uri": editor.uri("roles/node/tasks")}}));
    editor.open(NODE);
    editor.diagnostics();

    let slow = editor.replace(NODE, "- name: Probe", "- import_tasks: a.yml\n- name: Probe");
    let [cancelled, outdated] = [(); 2].map(|()| editor.send("textDocument/hover", editor.at(NODE, "{{ po¦rt }}")));
    editor.notify("$/cancelRequest", json!({"id": cancelled}));
    assert_eq!(editor.response(cancelled), Err(REQUEST_CANCELLED));
    let quick = editor.replace(NODE, "- import_tasks: a.yml", "- debug: {msg: '{{ zzz }}'}");
    assert_eq!(editor.response(outdated), Err(CONTENT_MODIFIED));
    assert_eq!(editor.diagnostics(), ["roles/node/tasks/main.yml:1 undefined-variable zzz"]);
    let published = |version: i32| editor.notifications.iter().any(|it| it.params["version"] == version);
    assert_eq!((published(slow), published(quick)), (false, true));
}

use serde_json::{Value, json};

use super::{CLUSTER, NODE, editor::Editor};
use crate::project::Project;

const INVALID_PARAMS: i32 = -32602;

#[test]
fn commands_choose_the_run_the_limit_and_the_tags() {
    let project = Project::new(&CLUSTER.replace("runs:\n", "runs:\n  one: -i hosts.ini site.yml -l n1\n"));
    let mut editor = Editor::start(&project);
    assert_eq!(editor.diagnostics().len(), 1);
    let status = editor.command("selectRun", json!(["all"])).unwrap();
    assert_eq!((&status["runs"], &status["active"]), (&json!(["one", "all"]), &json!(["all"])));
    assert_eq!(editor.diagnostics().len(), 0);
    for (command, argument, expected) in [
        ("setLimit", "n2", "roles/node/templates/join.j2:2 undefined-hostvar"),
        ("setLimit", "nobody", "playproof.yml:4 nothing-to-run all"),
        ("setTags", "report", "roles/node/tasks/main.yml:9 undefined-variable"),
        ("setSkipTags", "untagged", "roles/node/tasks/main.yml:9 undefined-variable"),
    ] {
        editor.command(command, json!([argument])).unwrap();
        let found = editor.diagnostics();
        assert!(matches!(&found[..], [only] if only.starts_with(expected)), "{command}: {found:?}");
        editor.command(command, json!([])).unwrap();
        assert_eq!(editor.diagnostics().len(), 0);
    }
    for (command, arguments) in [("selectRun", json!(["zzz"])), ("setLimit", json!([1])), ("zzz", json!([]))] {
        assert_eq!(editor.command(command, arguments), Err(INVALID_PARAMS));
    }
}

#[test]
fn a_client_can_start_with_a_selection_and_follow_the_status() {
    let project = Project::new(CLUSTER);
    let capabilities = json!({"experimental": {"playproofStatus": true}});
    let mut editor = Editor::start_in(&project, "", capabilities, json!({"limit": "n1"}));
    assert_eq!(editor.diagnostics().len(), 1);
    let status = editor.notifications.iter().find(|it| it.method == "playproof/status").unwrap();
    assert_eq!((&status.params["active"], &status.params["selection"]["limit"]), (&json!(["all"]), &json!("n1")));
}

#[test]
fn without_settings_the_playbooks_that_reach_the_open_file_run() {
    let project = Project::new(CLUSTER);
    project.unpack(
        "-- playproof.yml --\n-- ansible.cfg --\n[defaults]\ninventory = hosts.ini\n-- other.yml --\n- hosts: all",
    );
    let mut editor = Editor::start(&project);
    assert_eq!(editor.command("status", json!([])).unwrap()["active"], json!([]));
    editor.replace(NODE, "{{ port }}", "{{ zzz }}");
    assert_eq!(editor.diagnostics(), ["roles/node/tasks/main.yml:2 undefined-variable zzz"]);
    assert_eq!(editor.command("status", json!([])).unwrap()["active"], json!(["site.yml"]));
    project.write("other.yml", "- hosts: control\n  roles: [node]\n");
    editor.notify("workspace/didChangeWatchedFiles", json!({"changes": [{"uri": editor.uri("other.yml"), "type": 2}]}));
    editor.wait_until(|editor| editor.shown[NODE][0]["message"].as_str().unwrap().contains("other.yml"));
}

#[test]
fn a_role_alone_runs_on_stand_in_hosts() {
    let tasks =
        "- command: run {{ an_input }}\n  register: out\n- debug: {msg: '{{ out.zzz }}'}\n- import_tasks: more.yml";
    let project = Project::new(&format!("-- tasks/main.yml --\n{tasks}\n-- tasks/more.yml --\n- ping:"));
    let mut editor = Editor::start(&project);
    editor.open("tasks/main.yml");
    assert_eq!(editor.diagnostics(), ["tasks/main.yml:3 undefined-key out.zzz"]);
    assert_eq!(editor.command("status", json!([])).unwrap()["standInHosts"], true);
    assert_eq!(editor.ask("definition", "tasks/main.yml", "mo¦re.yml")[0]["uri"], editor.uri("tasks/more.yml"));
}

#[test]
fn a_project_may_be_below_the_workspace_or_in_an_added_folder() {
    let broken = CLUSTER.replace("probe.rc", "probe.zzz");
    let project = Project::new(&(broken.replace("\n-- ", "\n-- one/") + &broken.replace("\n-- ", "\n-- two/")));
    let mut editor = Editor::start_in(&project, "", json!({}), Value::Null);
    editor.open("one/site.yml");
    assert_eq!(editor.diagnostics().len(), 1);
    let folders = json!([{"uri": editor.uri("two"), "name": "two"}]);
    editor.notify("workspace/didChangeWorkspaceFolders", json!({"event": {"added": folders, "removed": []}}));
    assert_eq!(editor.diagnostics().len(), 2);
    editor.notify("workspace/didChangeWorkspaceFolders", json!({"event": {"added": [], "removed": folders}}));
    assert_eq!(editor.diagnostics().len(), 1);
}

#[test]
fn a_fault_in_the_settings_is_shown_there() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    editor.replace("playproof.yml", "runs:", "rnus:");
    assert_eq!(editor.diagnostics(), ["playproof.yml:2 invalid-file"]);
    editor.replace("playproof.yml", "rnus:\n  all:", "runs:\n  all: --vault-password-file /dev/null");
    assert_eq!(editor.diagnostics(), ["playproof.yml:1 nothing-to-run"]);
    assert!(editor.shown["playproof.yml"][0]["message"].as_str().unwrap().contains("regular file"));
}

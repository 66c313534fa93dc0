use serde_json::{Value, json};

use super::{CLUSTER, CONTROL, JOIN, NODE, editor::Editor};
use crate::project::Project;

const REQUEST_FAILED: i32 = -32803;

fn rename(editor: &mut Editor, name: &str, marked: &str, new: &str) -> Result<Value, i32> {
    let mut params = editor.at(name, marked);
    params["newName"] = new.into();
    editor.request("textDocument/rename", params)
}

/// Each place that a rename changes, as `file:line old-text`.
fn places(editor: &mut Editor, name: &str, marked: &str) -> Vec<String> {
    let edit = rename(editor, name, marked, "renamed").unwrap();
    let files = edit["changes"].as_object().unwrap().iter();
    let edits = files.flat_map(|(uri, edits)| {
        edits.as_array().unwrap().iter().map(move |it| json!({"uri": uri, "range": it["range"]}))
    });
    edits.map(|location| editor.place(&location)).collect()
}

#[test]
fn a_variable_is_renamed_in_playbooks_templates_inventories_and_hostvars() {
    let project = Project::new(CLUSTER);
    project.write(
        "roles/node/tasks/spare.yml",
        "- debug: {msg: \"{{ hostvars.n1['port'] }} {{ lookup('vars', 'port') }}\"}\n",
    );
    let mut editor = Editor::start(&project);
    let expected = [
        "group_vars/all.yml:1 port",
        "hosts.ini:4 port",
        "roles/node/defaults/main.yml:1 port",
        "roles/node/tasks/main.yml:2 port",
        "roles/node/tasks/spare.yml:1 port",
        "roles/node/tasks/spare.yml:1 port",
        "roles/node/templates/join.j2:1 port",
    ];
    assert_eq!(places(&mut editor, NODE, "{{ po¦rt }}"), expected);
    assert_eq!(places(&mut editor, "hosts.ini", "po¦rt="), expected);
    let edit = rename(&mut editor, CONTROL, "register: to¦ken", "ticket").unwrap();
    editor.apply(&edit);
    assert!(editor.text(JOIN).ends_with("token={{ hostvars[groups.control[0]].ticket.stdout }}\n"));
    assert_eq!(editor.diagnostics().len(), 0);
}

#[test]
fn another_variable_of_the_same_name_is_left_alone() {
    let project = Project::new(
        "-- site.yml --\n- hosts: all\n  roles: [web, db]\n\
         -- roles/web/defaults/main.yml --\nsize: 1\nbox: {size: 2}\n\
         -- roles/web/tasks/main.yml --\n- debug: {msg: '{{ size }} {{ box.size }}'}\n\
         - debug: {msg: '{% for size in [1] %}{{ size }}{% endfor %}'}\n\
         - debug: {msg: '{{ size }}'}\n  loop: [1]\n  loop_control: {loop_var: size}\n\
         - debug: {msg: '{{ size }}'}\n  vars: {size: 3}\n\
         -- roles/db/defaults/main.yml --\nsize: 4\n\
         -- roles/db/tasks/main.yml --\n- debug: {msg: '{{ size }}'}",
    );
    let (mut editor, tasks) = (Editor::start(&project), "roles/web/tasks/main.yml");
    let own = ["roles/web/defaults/main.yml:1 size", "roles/web/tasks/main.yml:1 size"];
    assert_eq!(places(&mut editor, tasks, "{{ si¦ze }}"), own);
    assert_eq!(places(&mut editor, tasks, "loop_var: si¦ze"), [format!("{tasks}:3 size"), format!("{tasks}:5 size")]);
    assert_eq!(places(&mut editor, tasks, "{si¦ze: 3"), [format!("{tasks}:6 size"), format!("{tasks}:7 size")]);
}

#[test]
fn what_is_no_variable_or_no_free_name_is_refused() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    for (name, marked, new) in [
        (NODE, "{{ po¦rt }}", "tls"),
        (NODE, "{{ po¦rt }}", "my-port"),
        (NODE, "{{ po¦rt }}", "groups"),
        (NODE, "probe.r¦c", "code"),
        (JOIN, "host¦vars", "all_hosts"),
    ] {
        assert_eq!(rename(&mut editor, name, marked, new), Err(REQUEST_FAILED), "{marked} {new}");
    }
    let range = editor.ask("prepareRename", NODE, "{{ po¦rt }}");
    assert_eq!(editor.place(&json!({"uri": editor.uri(NODE), "range": range})), format!("{NODE}:2 port"));
}

#[test]
fn a_computed_name_or_a_locked_vault_is_told_before_anything_changes() {
    let vault = format!(
        "$ANSIBLE_VAULT;1.1;AES256\n{}\n",
        ["3030".repeat(32), "3030".repeat(32), "3030".repeat(16)].join("0a")
    );
    for (name, text, warning) in [
        (JOIN, "{{ lookup('vars', 'po' ~ inventory_hostname, default='') }}\n", "a computed name may read it"),
        ("group_vars/nodes.yml", &vault, "a locked vault may hold it (group_vars/nodes.yml:1)"),
    ] {
        let project = Project::new(CLUSTER);
        project.write(name, text);
        let capabilities = json!({
            "workspace": {"workspaceEdit": {"documentChanges": true}},
            "textDocument": {"rename": {"honorsChangeAnnotations": true}},
        });
        let mut editor = Editor::start_in(&project, "", capabilities, Value::Null);
        let edit = rename(&mut editor, NODE, "{{ po¦rt }}", "listen").unwrap();
        let annotation =
            &edit["changeAnnotations"][edit["documentChanges"][0]["edits"][0]["annotationId"].as_str().unwrap()];
        assert!(
            annotation["needsConfirmation"] == true && annotation["description"].as_str().unwrap().contains(warning),
            "{edit}"
        );
        // A client that cannot ask is refused once.
        let mut editor = Editor::start(&project);
        assert_eq!(rename(&mut editor, NODE, "{{ po¦rt }}", "listen"), Err(REQUEST_FAILED));
        assert!(rename(&mut editor, NODE, "{{ po¦rt }}", "listen").unwrap()["changes"].is_object());
    }
}

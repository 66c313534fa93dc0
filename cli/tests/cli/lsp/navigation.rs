use serde_json::{Value, json};

use super::{CLUSTER, CONTROL, JOIN, NODE, editor::Editor};
use crate::project::Project;

fn places(editor: &Editor, locations: &Value) -> Vec<String> {
    let mut places: Vec<_> =
        locations.as_array().unwrap().iter().map(|it| editor.place(it).trim_end().to_owned()).collect();
    places.sort();
    places
}

fn definitions(editor: &mut Editor, name: &str, marked: &str) -> Vec<String> {
    let found = editor.ask("definition", name, marked);
    places(editor, &found)
}

fn references(editor: &mut Editor, name: &str, marked: &str, declarations: bool) -> Vec<String> {
    let mut params = editor.at(name, marked);
    params["context"] = json!({"includeDeclaration": declarations});
    let found = editor.request("textDocument/references", params).unwrap();
    places(editor, &found)
}

#[test]
fn a_read_leads_to_the_definitions_that_reach_it() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    assert_eq!(definitions(&mut editor, NODE, "{{ po¦rt }}"), ["group_vars/all.yml:1 port", "hosts.ini:4 port"]);
    assert_eq!(definitions(&mut editor, JOIN, ".to¦ken"), ["roles/control/tasks/main.yml:3 token"]);
    editor.command("setLimit", json!(["n2"])).unwrap();
    assert_eq!(definitions(&mut editor, NODE, "{{ po¦rt }}"), ["group_vars/all.yml:1 port"]);
    // When none does, the one that should have is the place to look.
    assert_eq!(definitions(&mut editor, JOIN, ".to¦ken"), ["roles/control/tasks/main.yml:3 token"]);
    editor.command("setLimit", json!(["cp"])).unwrap();
    assert_eq!(definitions(&mut editor, NODE, "pro¦be.rc"), ["roles/node/tasks/main.yml:3 probe"]);
}

#[test]
fn names_lead_to_files_roles_and_handlers() {
    let project = Project::new(CLUSTER);
    project.unpack(
        "-- site.yml --\n- import_playbook: more.yml\n- hosts: nodes\n  roles: [node]\n\
         -- more.yml --\n- hosts: control\n  vars_files: [extra.yml]\n  tasks:\n  \
           - include_role: {name: control, tasks_from: other}\n  \
           - include_tasks: 'os-{{ ansible_os_family }}.yml'\n  \
           - debug: {msg: \"{{ lookup('template', 'outer.j2') }}\"}\n    notify: [Reload, changes]\n  \
           handlers:\n  - {name: Reload, ping: , listen: changes}\n  - {name: Other, ping: , listen: [changes]}\n\
         -- extra.yml --\na: 1\n-- roles/control/tasks/other.yml --\n- ping:\n\
         -- os-Debian.yml --\n- ping:\n-- os-RedHat.yml --\n- ping:\n\
         -- templates/outer.j2 --\n{% include 'inner.j2' %}\n-- templates/inner.j2 --\nx",
    );
    let mut editor = Editor::start(&project);
    for (name, marked, expected) in [
        ("site.yml", "mo¦re.yml", &["more.yml:1"][..]),
        ("site.yml", "[no¦de]", &["roles/node/tasks/main.yml:1"]),
        ("more.yml", "ex¦tra.yml", &["extra.yml:1"]),
        ("more.yml", "from: ot¦her", &["roles/control/tasks/other.yml:1"]),
        ("more.yml", "o¦s-{{", &["os-Debian.yml:1", "os-RedHat.yml:1"]),
        ("more.yml", "ou¦ter.j2", &["templates/outer.j2:1"]),
        ("more.yml", "[Re¦load", &["more.yml:9 Reload"]),
        ("more.yml", "Reload, cha¦nges", &["more.yml:10 changes", "more.yml:9 changes"]),
        ("templates/outer.j2", "in¦ner.j2", &["templates/inner.j2:1"]),
        (NODE, "jo¦in.j2", &["roles/node/templates/join.j2:1"]),
        (NODE, "Res¦tart", &["roles/node/handlers/main.yml:1 Restart"]),
        (NODE, "name: Jo¦in", &[]),
        (NODE, "command: pro¦be", &[]),
    ] {
        assert_eq!(definitions(&mut editor, name, marked), expected, "{marked}");
    }
}

#[test]
fn references_are_reads_at_any_remove_and_notifications() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    editor.replace("group_vars/all.yml", "port: 80", "port: \"{{ hostvars.cp['token'].rc }}\"");
    editor.replace(CONTROL, "register: token", "register: token\n- {debug: {var: token.token}, when: false}");
    let reads =
        ["group_vars/all.yml:1 token", "roles/control/tasks/main.yml:4 token", "roles/node/templates/join.j2:2 token"];
    assert_eq!(references(&mut editor, CONTROL, "register: to¦ken", false), reads);
    assert_eq!(references(&mut editor, JOIN, ".to¦ken", true).len(), reads.len() + 1);
    let notified = references(&mut editor, "roles/node/handlers/main.yml", "Res¦tart", false);
    assert_eq!(notified, ["roles/node/tasks/main.yml:6 Restart"]);
}

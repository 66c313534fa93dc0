use serde_json::{Value, json};

use super::{CLUSTER, JOIN, NODE, editor::Editor};
use crate::project::Project;

fn plain_text(project: &Project) -> Editor {
    Editor::start_in(project, "", json!({}), Value::Null)
}

fn hover(editor: &mut Editor, name: &str, marked: &str) -> String {
    editor.ask("hover", name, marked)["contents"]["value"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn each_kind_of_host_has_its_value_and_its_definitions() {
    let project = Project::new(CLUSTER);
    project.write("roles/control/defaults/main.yml", "port: 2\n");
    let expected = "`port`: proven\n\n\
        n1: defined, `8080`\n\
        - host var at hosts.ini:4: wins\n\
        - group var at group_vars/all.yml:1: overridden by the host var, `80`\n\
        - role default at roles/node/defaults/main.yml:1: overridden by the host var, `1`\n\n\
        n2: defined, `80`\n\
        - group var at group_vars/all.yml:1: wins\n\
        - role default at roles/node/defaults/main.yml:1: overridden by the group var, `1`";
    assert_eq!(hover(&mut plain_text(&project), NODE, "{{ po¦rt }}"), expected);
}

#[test]
fn hover_follows_the_limit_and_unsaved_edits() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    let said = hover(&mut editor, JOIN, ".to¦ken");
    assert!(
        said.contains(": proven") && said.contains("reading from cp: defined") && said.contains("stdout"),
        "{said}"
    );
    editor.command("setLimit", json!(["n1"])).unwrap();
    let said = hover(&mut editor, JOIN, ".to¦ken");
    assert!(said.contains(": fails") && said.contains("**n1**, reading from cp: undefined"), "{said}");
    editor.replace(NODE, "  register: probe", "  register: probe\n  when: false");
    assert_eq!(hover(&mut editor, NODE, "{{ po¦rt }}"), "`port`: no host evaluates this in the active runs");
    assert_eq!(editor.ask("hover", NODE, "na¦me: Probe"), Value::Null);
}

#[test]
fn secrets_are_masked() {
    let project = Project::new(&CLUSTER.replace("site.yml\n-- hosts", "site.yml -e port=hunter2\n-- hosts"));
    let mut editor = plain_text(&project);
    editor.replace("group_vars/all.yml", "port: 80", "url: 'x:{{ port }}'");
    editor.replace(NODE, "{{ port }}", "{{ port }} {{ url }}");
    for marked in ["{{ po¦rt }}", "{{ u¦rl }}"] {
        let said = hover(&mut editor, NODE, marked);
        assert!(said.contains("the value is secret") && !said.contains("hunter2"), "{said}");
    }
}

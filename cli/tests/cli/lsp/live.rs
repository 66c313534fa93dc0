//! Files that no active run reaches, blind spots and conflict markers.

use serde_json::json;

use super::{CLUSTER, NODE, editor::Editor};
use crate::project::Project;

const NETWORK: &str = "
-- playproof.yml --
runs:
  all: -i hosts site.yml
-- hosts --
[web]
web1
[cache]
-- site.yml --
- hosts: web
  roles:
    - net
    - {role: tls, when: use_tls | bool}
- hosts: cache
  roles: [cache]
-- group_vars/all.yml --
plugin: calico
use_tls: false
-- roles/net/tasks/main.yml --
- include_tasks: '{{ plugin }}.yml'
-- roles/net/tasks/calico.yml --
- ping:
-- roles/net/tasks/cilium.yml --
- template: {src: values.j2, dest: /values}
-- roles/net/defaults/main.yml --
tunnel_mode: vxlan
-- roles/net/templates/values.j2 --
mode: {{ tunnel_mode }}
-- roles/tls/tasks/main.yml --
- command: issue {{ plugin }}
-- roles/cache/tasks/main.yml --
- command: start {{ plugin }}
-- roles/spare/tasks/main.yml --
- command: start {{ plugin }}
-- roles/net/templates/orphan.j2 --
{{ plugin }}
";
const VALUES: &str = "roles/net/templates/values.j2";

fn messages(editor: &Editor, name: &str) -> String {
    Vec::from_iter(editor.shown[name].iter().map(|it| it["message"].as_str().unwrap())).join("\n")
}

#[test]
fn a_file_behind_a_switch_has_diagnostics_hover_and_completion() {
    let project = Project::new(NETWORK);
    let mut editor = Editor::start(&project);
    editor.open(VALUES);
    assert_eq!(editor.remarks(), [format!("{VALUES}:1 witness")]);
    assert!(messages(&editor, VALUES).ends_with("in all with `plugin=cilium`"));
    let said = editor.ask("hover", VALUES, "tunnel¦_mode")["contents"]["value"].to_string();
    assert!(said.contains("`plugin=cilium`") && said.contains("vxlan"), "{said}");
    assert!(editor.ask("completion", VALUES, "tunnel¦_mode").to_string().contains("\"tunnel_mode\""));
    editor.replace(VALUES, "tunnel_mode", "tunel_mode");
    assert_eq!(editor.diagnostics(), [format!("{VALUES}:1 undefined-variable tunel_mode")]);
    assert!(messages(&editor, VALUES).contains("witness: all with `plugin=cilium`"));
    editor.replace(VALUES, "tunel_mode }}", "tunnel_mode }");
    assert!(matches!(&editor.diagnostics()[..], [only] if only.contains("template-syntax")));
    assert_eq!(editor.command("status", json!([])).unwrap()["active"], json!(["all"]));
    editor.close(VALUES);
    assert_eq!((editor.diagnostics().len(), editor.remarks().len()), (0, 0));
}

#[test]
fn a_witness_turns_a_flag_fills_a_group_or_runs_the_role_alone() {
    let project = Project::new(NETWORK);
    let mut editor = Editor::start(&project);
    for (role, witness) in [
        ("tls", "all with `use_tls=true`"),
        ("cache", "all with hosts in its empty groups"),
        ("spare", "roles/spare by itself"),
    ] {
        let name = format!("roles/{role}/tasks/main.yml");
        editor.replace(&name, "}}", "}}\n  register: out\n- debug: {msg: '{{ out.zzz }}'}");
        assert_eq!(editor.diagnostics(), [format!("{name}:3 undefined-key out.zzz")]);
        assert_eq!(editor.command("status", json!([])).unwrap()["witnesses"], json!([witness]));
        editor.close(&name);
    }
}

#[test]
fn a_template_that_nothing_names_is_still_parsed() {
    let project = Project::new(NETWORK);
    let mut editor = Editor::start(&project);
    editor.replace("roles/net/templates/orphan.j2", "}}", "}");
    editor.remarks();
    assert!(matches!(&editor.diagnostics()[..], [only] if only.contains("orphan.j2:1 template-syntax")));
}

#[test]
fn a_blind_spot_is_shown_at_its_line() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    editor.replace(NODE, "- name: Finish", "- include_tasks: '{{ probe.stdout }}'\n- name: Finish");
    let remarks = editor.remarks();
    assert!(remarks.iter().any(|it| it.starts_with(&format!("{NODE}:11 not-checked"))), "{remarks:?}");
}

#[test]
fn conflict_markers_are_named_in_any_playbook() {
    let conflict = "- hosts: all\n<<<<<<< HEAD\n  roles: [node]\n=======\n  roles: [control]\n>>>>>>> other\n";
    for (name, settings) in [("site.yml", true), ("more/other.yml", true), ("more/other.yml", false)] {
        let project = Project::new(CLUSTER);
        project.write(name, conflict);
        if !settings {
            project.write("playproof.yml", "");
        }
        let mut editor = Editor::start(&project);
        editor.open(name);
        let found = editor.diagnostics();
        assert!(found.contains(&format!("{name}:2 invalid-file <<<<<<<")), "{found:?}");
        assert!(messages(&editor, name).contains("merge conflict"));
    }
}

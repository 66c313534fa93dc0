use serde_json::{Value, json};

use super::{CLUSTER, JOIN, NODE, editor::Editor};
use crate::project::Project;

const PLAY: &str = "- hosts: all\n  gather_facts: false\n  tasks:\n  - command: probe\n    register: probe\n  \
    - set_fact: {db_port: 1}\n    when: probe.stdout == 'yes'\n";

fn action(editor: &mut Editor, name: &str, title: &str) -> Value {
    assert_eq!(editor.diagnostics().len(), 1, "{:?}", editor.shown);
    let range = &editor.shown[name][0]["range"];
    let params = json!({"textDocument": {"uri": editor.uri(name)}, "range": range, "context": {"diagnostics": []}});
    let actions = editor.request("textDocument/codeAction", params).unwrap();
    let found = actions.as_array().unwrap().iter().find(|it| it["title"].as_str().unwrap().starts_with(title));
    found.unwrap_or_else(|| panic!("no {title} for {} in {actions}", editor.text(name))).clone()
}

/// Applies the action to a play that ends with `task`. It must cure the finding, and keep the line endings.
fn check(title: &str, task: &str, expected: &str) {
    for ending in ["\n", "\r\n"] {
        let project = Project::new("-- playproof.yml --\nruns:\n  all: -i a, site.yml");
        let playbook = |task: &str| format!("{PLAY}{task}\n\n  # Last\n  - ping:\n").replace('\n', ending);
        project.write("site.yml", &playbook(task));
        let mut editor = Editor::start(&project);
        let action = action(&mut editor, "site.yml", title);
        editor.apply(&action["edit"]);
        assert_eq!(editor.text("site.yml"), playbook(expected));
        assert_eq!(editor.diagnostics(), [""; 0], "{expected}");
    }
}

#[test]
fn the_suggested_spelling_is_taken() {
    check("Change to `probe`", "  - debug: msg={{ porbe.rc }}", "  - debug: msg={{ probe.rc }}");
    check("Change to `stdout`", "  - debug: msg={{ probe.stdotu }}", "  - debug: msg={{ probe.stdout }}");
}

#[test]
fn a_conditional_gets_the_fix_of_check() {
    let task = |when: &str| format!("  - ping:\n    when: {when}");
    check(
        "Make the condition boolean",
        &task("probe.stdout or probe.rc"),
        &task("(probe.stdout or probe.rc) is truthy"),
    );
}

#[test]
fn the_setters_when_is_copied_into_any_form_of_when() {
    let task = "  - debug:\n      msg: |\n        {{ db_port }}";
    for (own, expected) in [
        ("", "\n    when: probe.stdout == 'yes'"),
        ("\n    when: probe.rc == 0 # why", "\n    when:\n      - probe.stdout == 'yes'\n      - probe.rc == 0 # why"),
        ("\n    when:\n    - probe.rc == 0", "\n    when:\n    - probe.stdout == 'yes'\n    - probe.rc == 0"),
        ("\n    when: [probe.rc == 0]", "\n    when: [\"probe.stdout == 'yes'\", probe.rc == 0]"),
        (
            "\n    when: >-\n      probe.rc == 0",
            "\n    when:\n    - probe.stdout == 'yes'\n    - >-\n      probe.rc == 0",
        ),
    ] {
        check("Copy the setter's", &format!("{task}{own}"), &format!("{task}{expected}"));
    }
    let flow = "debug: {msg: '{{ db_port }}'}}";
    check("Copy the setter's", &format!("  - {{{flow}"), &format!("  - {{when: [\"probe.stdout == 'yes'\"], {flow}"));
}

#[test]
fn a_copied_when_keeps_its_escapes_and_spaces() {
    let setter = "  - set_fact: {other: 1}\n    when: 'probe.stdout == ''a  b'''\n  - debug: msg={{ other }}";
    check("Copy the setter's", setter, &format!("{setter}\n    when: probe.stdout == 'a  b'"));
}

#[test]
fn a_default_fits_the_quotes_and_the_expression() {
    for (written, expected) in [
        ("\"{{ zzz.a[0] | upper }}\"", "\"{{ zzz.a[0] | default('') | upper }}\""),
        ("'{{ zzz }}'", "'{{ zzz | default(\"\") }}'"),
        ("x{{ zzz.split() }}", "x{{ (zzz | default('')).split() }}"),
        ("x{{ groups['zzz'] }}", "x{{ groups['zzz'] | default([]) }}"),
    ] {
        check(
            "Add a default",
            &format!("  - debug:\n      msg: {written}"),
            &format!("  - debug:\n      msg: {expected}"),
        );
    }
}

#[test]
fn a_suppression_stays_out_of_scalars_and_of_a_templates_output() {
    let (value, comment) =
        ("      msg: |\n        text\n        {{ zzz }}", "playproof: ignore[undefined-variable] TODO: say why");
    check("Suppress", &format!("  - debug:\n{value}"), &format!("  - debug:\n      # {comment}\n{value}"));
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    editor.replace(JOIN, "{{ port }}", " {{- zzz }}");
    let action = action(&mut editor, JOIN, "Suppress");
    editor.apply(&action["edit"]);
    assert!(editor.text(JOIN).starts_with(&format!("port= {{#- {comment} #}}{{{{- zzz }}}}\n")));
    assert_eq!(editor.diagnostics(), [""; 0]);
}

#[test]
fn a_limit_set_in_the_editor_can_be_widened() {
    let project = Project::new(CLUSTER);
    let mut editor = Editor::start(&project);
    editor.open(NODE);
    editor.command("setLimit", json!(["n1"])).unwrap();
    let action = action(&mut editor, JOIN, "Add cp to the limit");
    editor.request("workspace/executeCommand", action["command"].clone()).unwrap();
    assert_eq!(editor.diagnostics(), [""; 0]);
}

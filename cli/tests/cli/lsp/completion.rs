use super::{CLUSTER, JOIN, NODE, editor::Editor};
use crate::project::Project;

const MESSAGE: &str = "msg: \"{{ probe.rc }}\"";

/// Types `marked` in place of `old`, and checks what is offered and what is not: with a survey of the file as it was,
/// and in a server that has only ever seen the half-typed text.
fn check(name: &str, old: &str, marked: &str, offered: &[&str], withheld: &[&str]) {
    for is_surveyed in [true, false] {
        let project = Project::new(CLUSTER);
        let typed = marked.replace('¦', "");
        if !is_surveyed {
            project.write(name, &project.read(name).replacen(old, &typed, 1));
        }
        let mut editor = Editor::start(&project);
        editor.open(name);
        if is_surveyed {
            editor.ask("hover", name, "¦");
            editor.replace(name, old, &typed);
        }
        let before = editor.diagnostics();
        let items = editor.ask("completion", name, marked);
        let labels: Vec<&str> = items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap()).collect();
        assert!(offered.iter().all(|name| labels.contains(name)), "{marked} (surveyed: {is_surveyed}): {labels:?}");
        assert!(!withheld.iter().any(|name| labels.contains(name)), "{marked} (surveyed: {is_surveyed}): {labels:?}");
        editor.replace("site.yml", "", "");
        assert_eq!(editor.diagnostics(), before, "the mended text has stayed in the database");
    }
}

#[test]
fn variables_are_those_defined_at_the_task() {
    let (offered, withheld) = (["port", "probe", "inventory_hostname", "ansible_distribution"], ["token", "finished"]);
    for marked in ["msg: \"{{ ¦ }}\"", "msg: \"{{ p¦", "msg: {{ 1 + ¦", "msg: x\n  when: port > 1 and p¦"] {
        check(NODE, MESSAGE, marked, &offered, &withheld);
    }
    check(NODE, "probe {{ port }}", "probe {{ ¦", &["port"], &["probe"]);
}

#[test]
fn keys_are_those_of_the_register_the_map_or_the_facts() {
    check(NODE, MESSAGE, "msg: \"{{ probe.¦ }}\"", &["rc", "stdout"], &["port"]);
    check(NODE, MESSAGE, "msg: \"{{ probe.st¦", &["stdout"], &["port"]);
    check(NODE, MESSAGE, "msg: \"{{ tls.¦", &["cert"], &["key-file"]);
    check(NODE, MESSAGE, "msg: \"{{ tls['¦'] }}\"", &["cert", "key-file"], &[]);
    check(NODE, MESSAGE, "msg: x\n  when:\n  - ansible_facts.¦", &["distribution"], &["port"]);
    check(NODE, MESSAGE, "msg: \"{{ hostvars[groups.control[0]].¦", &["token"], &["probe"]);
}

#[test]
fn groups_are_offered_where_one_is_named() {
    check(NODE, MESSAGE, "msg: \"{{ groups['¦", &["control", "nodes", "all"], &["port"]);
    check(NODE, MESSAGE, "msg: x\n  when: \"'¦' in group_names\"", &["control"], &["port"]);
    check("site.yml", "hosts: nodes", "hosts: n¦\n", &["nodes"], &["port"]);
}

#[test]
fn templates_and_vars_files_complete_too() {
    check(JOIN, "port={{ port }}", "{% for each in [1] %}{{ e¦\n{% endfor %}", &["each", "probe"], &["finished"]);
    check(JOIN, "port={{ port }}", "{% if probe.¦\n{% endif %}", &["rc"], &["port"]);
    check("group_vars/all.yml", "port: 80", "port: \"{{ tls.¦", &["cert"], &["port"]);
}

#[test]
fn nothing_is_offered_where_no_variable_can_stand() {
    for marked in ["msg: done.¦", "msg: \"{{ port | ¦ }}\"", "msg: \"{{ port is not ¦ }}\"", "msg: \"{{ 'p¦' }}\""]
    {
        check(NODE, MESSAGE, marked, &[], &["port"]);
    }
}

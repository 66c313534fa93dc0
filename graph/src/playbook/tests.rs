use std::{path::Path, sync::Arc};

use super::*;
use crate::{Data, fs, lazy::Lazy, load, testing::project};

fn lower(text: &str) -> (Vec<Arc<Task>>, Vec<(u32, String)>) {
    let db = project(&[("t.yml", text)]);
    let file = load::tasks(&db, Path::new("/p/t.yml"));
    let tasks =
        file.steps.iter().filter_map(|step| if let Step::Task(task) = step { Some(Arc::clone(task)) } else { None });
    (
        tasks.collect(),
        file.problems.iter().map(|problem| (fs::position(&db, problem.span).0, problem.message.clone())).collect(),
    )
}

fn task(text: &str) -> Arc<Task> {
    let (mut tasks, problems) = lower(text);
    assert_eq!(problems, [], "{text}");
    tasks.remove(0)
}

fn written(value: &Lazy) -> &str {
    value.as_written().unwrap()
}

/// The action and its sorted arguments, on one line.
fn call(text: &str) -> String {
    let task = task(text);
    let mut args: Vec<String> =
        task.args.iter().map(|(key, value)| format!("{}=<{}>", written(key), written(value))).collect();
    args.sort();
    args.extend(task.templated_args.iter().map(|args| format!("**{}", written(args))));
    format!("{} {}", task.templated_action.as_ref().map_or(task.module.as_str(), written), args.join(" "))
}

fn playbook(text: &str) -> Arc<Playbook> {
    load::playbook(&project(&[("site.yml", text)]), Path::new("/p/site.yml"))
}

fn play(text: &str) -> Arc<Play> {
    let playbook = playbook(text);
    assert_eq!(playbook.problems, []);
    let Entry::Play(play) = &playbook.entries[0] else { panic!("not a play") };
    Arc::clone(play)
}

#[test]
fn every_spelling_of_an_action_means_the_same() {
    for text in [
        "- copy: {src: a, dest: b}",
        "- ansible.builtin.copy: src=a dest='b'",
        "- {copy: src=a, args: {dest: b, src: overridden}}",
        "- action: copy src=a dest=b",
        "- action: {module: copy src=a, dest: b}",
        "- action: {module: copy, args: {src: a, dest: b}}",
        "- local_action: ansible.legacy.copy src=a dest=b",
    ] {
        assert_eq!(call(text), "copy dest=<b> src=<a>", "{text}");
    }
    assert_eq!(written(task("- local_action: ping").keywords.delegate_to.as_ref().unwrap()), "localhost");
}

#[test]
fn free_text_and_templated_arguments() {
    assert_eq!(
        call("- shell: A=1 make {{ t | d('x y') }} chdir=/s"),
        "shell _raw_params=<A=1 make {{ t | d('x y') }}> chdir=</s>"
    );
    assert_eq!(call("- command: {cmd: ls}"), "command _raw_params=<ls>");
    assert_eq!(call("- include_tasks: {file: a.yml}"), "include_tasks _raw_params=<a.yml>");
    assert_eq!(call("- include_vars: '{{ os }}.yml'"), "include_vars _raw_params=<{{ os }}.yml>");
    assert_eq!(call("- meta: end_host"), "meta _raw_params=<end_host>");
    assert_eq!(call("- {copy: '{{ a }}', args: '{{ b }}'}"), "copy **{{ b }} **{{ a }}");
    assert_eq!(call("- action: '{{ manager }} name=git'"), "{{ manager }} name=<git>");
    assert_eq!(call("- set_fact: '{{ name }}=1'"), "set_fact {{ name }}=<1>");
}

#[test]
fn bare_expressions_and_apply_are_not_arguments() {
    let assert = task("- assert: {that: [a, true], msg: m}");
    assert!(matches!(assert.expressions[..], [Conditional::Text(_), Conditional::Other(_)]));
    assert_eq!((assert.args.len(), task("- debug: var=a").expressions.len()), (1, 1));
    let include = task("- include_role: {name: web, apply: {tags: 'a, b'}}");
    assert_eq!((include.args.len(), include.apply.as_ref().unwrap().tags.len()), (1, 2));
}

#[test]
fn old_spellings_are_understood() {
    let include = task("- {include: 'a.yml port={{ p }} tags=x,y', user: bob, static: no, vars: [{z: 1}]}");
    assert_eq!(include.keywords.vars.entries.keys().copied().collect::<Vec<_>>(), ["z", "user", "port"]);
    assert_eq!(include.keywords.tags.iter().map(written).collect::<Vec<_>>(), ["x", "y"]);
    assert_eq!((include.r#static, written(include.arg("_raw_params").unwrap())), (Some(false), "a.yml"));

    let old = task("- {ping: , sudo_user: bob, always_run: yes, with_ansible.builtin.items: [1]}");
    assert_eq!(old.keywords.others[0].0, "become_user");
    assert_eq!(old.keywords.check_mode.as_ref().unwrap().as_const(), Some(&Data::Bool(false)));
    assert_eq!(old.looping.as_ref().unwrap().lookup.unwrap(), "items");
}

#[test]
fn a_malformed_task_costs_one_problem() {
    for malformed in [
        "- just text",
        "- name: no module",
        "- {copy: [a], dest: b}",
        "- {ping: , wen: x}",
        "- shell: echo it's",
        "- copy: a b",
        "- include_tasks: {}",
        "- {import_tasks: a.yml, loop: [1]}",
        "- {block: [], loop: [1]}",
        "- {ping: , vars: text}",
    ] {
        let (tasks, problems) = lower(&format!("- first:\n{malformed}\n- last:"));
        assert!(matches!(problems[..], [(2, _)]), "{malformed}: {problems:?}");
        assert_eq!((&*tasks[0].module, &*tasks[tasks.len() - 1].module), ("first", "last"));
    }
    assert_eq!(lower("- {ping: , wen: x, register: kept}").0[0].register.unwrap().0, "kept");
}

#[test]
fn plays_and_imports() {
    let play =
        play("- {hosts: all, user: bob, vars_files: [a, [b, c]], vars_prompt: [{name: p}], strategy: free, tasks: }");
    assert_eq!(play.vars_files.iter().map(Vec::len).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(
        (&*play.vars_prompt[0].0, &*play.settings[0].0, &*play.keywords.others[0].0),
        ("p", "strategy", "remote_user")
    );

    let playbook = playbook("- {tasks: []}\n- {include: 'a.yml x=1', when: y}\n- {hosts: all, when: y}");
    assert_eq!((playbook.problems.len(), playbook.entries.len()), (2, 2));
    let Entry::Import { file, keywords, .. } = &playbook.entries[0] else { panic!("not an import") };
    assert_eq!((written(file), keywords.vars.entries.len(), keywords.when.len()), ("a.yml", 1, 1));
}

#[test]
fn role_entries_are_the_same_if_ansible_counts_them_so() {
    let play = play(
        "
- hosts: all
  roles:
    - web
    - {name: web, become: true, tags: []}
    - {src: 'git+https://example.com/web.git'}
    - {role: web, a: 1, b: {c: 1, d: 2}, tags: x}
    - {role: web, b: {d: 2, c: 1}, a: 1, tags: [x]}
    - {role: web, a: 1, b: {c: 1, d: 3}, tags: x}
    - {role: web, when: a}",
    );
    assert!(play.roles.iter().all(|entry| written(&entry.name) == "web"));
    let first_equal = |entry: &RoleEntry| play.roles.iter().position(|other| other.identity == entry.identity).unwrap();
    assert_eq!(play.roles.iter().map(first_equal).collect::<Vec<_>>(), [0, 0, 2, 3, 3, 5, 6]);
    assert_eq!(play.roles[3].params.entries.len(), 2);
}

#[test]
fn the_deepest_nesting_is_lowered() {
    let depth = crate::yaml::MAX_DEPTH / 2 - 1;
    assert_eq!(lower(&format!("{}[{{ping: }}]{}", "[{block: ".repeat(depth), "}]".repeat(depth))).1, []);
}

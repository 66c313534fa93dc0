//! `limits`, `tags`, `explain`, `graph`, and the corrections in `analyze`'s help. The manual shows their usual output.

use serde_json::json;

use crate::project::Project;

const FILES: &str = r#"
-- ansible.cfg --
[defaults]
inventory = hosts
-- hosts --
[cp]
cp1
[nodes]
n[1:2]
-- site.yml --
- name: 'A "play" <b>&\'
  hosts: cp
  tasks:
    - set_fact: {token: abc}
      tags: make token
    - set_fact: {key: hunter2}
      no_log: true
- hosts: nodes
  tasks:
    - debug: {msg: "{{ hostvars.cp1.token }}"}
      tags: join
"#;

fn help(project: &Project, flags: &str) -> String {
    let report = project.run(&format!("analyze site.yml --format json {flags}")).json();
    report["findings"][0]["help"].as_str().unwrap().to_owned()
}

#[test]
fn limits_gate_a_merge_unless_the_finding_is_suppressed() {
    let project = Project::new(FILES);
    let finished = project.run("limits site.yml --format json");
    let report = finished.json();
    assert_eq!((finished.status, &report["every_subset_safe"]), (1, &json!(false)));
    let row = &report["limits"][1];
    assert_eq!(json!([row["limit"], row["verdict"], row["safe_with"]]), json!(["n1", "fails", ["cp1"]]));
    let comment = "    # playproof: ignore[undefined-hostvar] never limited\n    - debug";
    project.write("site.yml", &project.read("site.yml").replace("    - debug", comment));
    assert_eq!(project.run("limits site.yml").status, 0);
}

#[test]
fn tags_name_the_skipped_setter() {
    let finished = Project::new(FILES).run("tags site.yml --format json");
    let row = &finished.json()["tags"][0];
    assert_eq!(json!([row["flag"], row["tag"], row["safe_with"]]), json!(["--tags", "join", ["make token"]]));
    assert_eq!((finished.status, &row["read"]["trace"][0]["line"]), (1, &json!(4)));
}

#[test]
fn the_corrected_flag_can_be_pasted_and_is_clean() {
    let project = Project::new(FILES);
    for flags in ["--limit n2", "--limit 'all:!cp'", "--tags join", "--skip-tags 'make token'"] {
        let help = help(&project, flags);
        let corrected = help.split('`').nth(1).unwrap();
        assert_eq!(project.findings(&format!("site.yml {corrected}")), [""; 0], "{help}");
    }
}

#[test]
fn what_does_not_exist_gets_the_nearest_that_does() {
    let project = Project::new(FILES);
    for (line, nearest) in [
        ("limits site.yml --limit node", "`nodes`"),
        ("tags site.yml --skip-tags jion", "`join`"),
        ("explain token --host cp2 site.yml", "`cp1`"),
        ("explain token --host n1 --at site.yml:4 site.yml", "site.yml:10"),
        ("explain token --host n1 --at site.yml:400 site.yml", "site.yml:10"),
        ("explain token --at sit.yml:4 site.yml", "`site.yml`"),
        ("graph --var tokn site.yml", "`token`"),
    ] {
        let finished = project.run(line);
        assert_eq!(finished.status, 2, "{line}");
        assert!(finished.stderr.contains(&format!("the nearest: {nearest}")), "{line}: {}", finished.stderr);
    }
}

#[test]
fn explain_hides_secrets_in_both_formats() {
    let project = Project::new(FILES);
    for line in ["key --format json", "hostvars.cp1.key", "given -e given=hunter2", "[given] -e given=hunter2"] {
        let shown = project.run(&format!("explain --host cp1 {line} site.yml")).stdout;
        assert!(shown.contains("hidden") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_name_stays_text_in_a_graph() {
    let project = Project::new(FILES);
    assert!(project.run("graph site.yml").stdout.contains(r#"A \"play\" <b>&amp;\\"#));
    assert!(project.run("graph site.yml --format mermaid").stdout.contains("A #34;play#34; #60;b#62;#38;#92;"));
    assert_eq!(project.run("graph site.yml --format json -l n1").json()["edges"][0]["state"], "broken");
}

#[test]
fn plays_are_stacked_in_their_order_and_boxes_name_their_role() {
    let project = Project::new(FILES);
    project.unpack("-- roles/join/tasks/main.yml --\n- debug: msg={{ hostvars.cp1.token }}");
    project.write("site.yml", &(project.read("site.yml") + "  roles: [join]\n"));
    let dot = project.run("graph site.yml --var token").stdout;
    assert!(dot.contains("read in join") && dot.contains("n0 -> p1 [style=invis"), "{dot}");
    assert!(!dot.lines().any(|line| line.contains(" -> ") && line.contains("label=")), "{dot}");
}

#[test]
fn nothing_is_safe_over_a_blind_spot() {
    let play = "-- site.yml --\n- hosts: all\n  gather_facts: false\n  tags: app\n  tasks:\n    - ping:\n";
    for (rest, status) in
        [("  roles: [acme.proxy]", 2), ("    - include_tasks: again.yml", 2), ("  vars_files: [/etc/acme/site.yml]", 0)]
    {
        let project = Project::new(&format!("{play}{rest}\n-- again.yml --\n- include_tasks: again.yml"));
        for command in ["limits", "tags"] {
            let finished = project.run(&format!("{command} -i a,b site.yml --format json"));
            let report = finished.json();
            assert_eq!((finished.status, &report["every_subset_safe"]), (status, &json!(null)), "{command} {rest}");
            assert!(report[command].as_array().unwrap().iter().all(|row| row["verdict"] == "unknown"), "{report}");
            assert_eq!(report["not_checked"][0]["file"].as_str().map(|file| file.ends_with(".yml")), Some(true));
            let shown = project.run(&format!("{command} -i a,b site.yml --fail-on unchecked"));
            assert!(shown.status > 0 && shown.stdout.contains(": not checked: "), "{}", shown.stdout);
            assert!(!shown.stdout.contains("is safe") && !shown.stdout.contains("Safe"), "{}", shown.stdout);
        }
    }
}

#[test]
fn a_row_that_selects_no_task_says_so() {
    let project = Project::new("-- site.yml --\n- {hosts: web, gather_facts: false, tasks: [{ping: {}, tags: up}]}");
    for (command, index, label) in [("limits", 1, "spare"), ("tags", 1, "--skip-tags up")] {
        let report = project.run(&format!("{command} -i web,spare site.yml --format json")).json();
        let verdicts =
            [0, index].map(|at| json!([report[command][at]["verdict"], report[command][at]["selects_no_task"]]));
        assert_eq!(verdicts, [json!(["safe", false]), json!(["unknown", true])], "{report}");
        let shown = project.run(&format!("{command} -i web,spare site.yml"));
        assert!(shown.status == 0 && shown.stdout.contains(&format!("selects no task: {label}\n")), "{}", shown.stdout);
    }
    assert_eq!(project.run("limits -i spare, site.yml").status, 2);
}

#[test]
fn the_baseline_is_honoured() {
    for (command, flags) in [("limits", "--limit n1"), ("tags", "--tags join")] {
        let project = Project::new(FILES);
        project.run(&format!("analyze site.yml {flags} --write-baseline"));
        let status = |flags| project.run(&format!("{command} site.yml {flags}")).status;
        assert_eq!([status(""), status("--no-baseline")], [0, 1], "{command}");
    }
}

#[test]
fn a_cold_cache_is_named_before_a_rare_failure_and_cured_by_gathering() {
    let project = Project::new(FILES);
    project.unpack(
        "
-- ansible.cfg --
[defaults]
inventory = hosts
fact_caching = jsonfile
fact_caching_connection = facts
-- facts.yml --
- hosts: all
- hosts: nodes
  tasks:
    - debug: msg={{ hostvars.cp1.ansible_hostname }}
-- both.yml --
- hosts: cp
  tasks: [{command: token, register: token}]
- hosts: nodes
  tasks:
    - {command: probe, register: probe}
    - debug: msg={{ hostvars.cp1.token }}
      when: probe.stdout == 'rare'
    - debug: msg={{ hostvars.cp1.ansible_hostname }}
",
    );
    let shown = project.run("limits facts.yml").stdout;
    assert!(shown.starts_with("may fail: n1, n2; group nodes\n") && shown.contains("help: gather first"), "{shown}");
    assert_eq!(project.run("limits facts.yml --format json").json()["limits"][1]["once_gathered"], json!([]));
    let row = &project.run("limits both.yml --format json").json()["limits"][1];
    assert_eq!(json!([row["verdict"], row["read"]["rule"]]), json!(["fails", "cold-fact-cache"]));
}

#[test]
fn a_tag_is_not_blamed_for_what_the_whole_run_has_elsewhere() {
    let project = Project::new(
        "
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {debug: {msg: '{{ 1 | acme.tools.double }} {{ nope }}'}, tags: first}
    - {debug: {msg: '{{ 2 | acme.tools.double }} {{ nope }}'}, tags: second}
",
    );
    let report = project.run("tags -i a, site.yml --format json").json();
    assert!(report["tags"].as_array().unwrap().iter().all(|row| row["findings"] == 0), "{report}");
}

#[test]
fn skipping_most_of_the_run_is_no_remedy() {
    let work = "    - {ping: {}, tags: main}\n".repeat(8);
    let project = Project::new(&format!(
        "-- site.yml --\n- hosts: all\n  tasks:\n    - ping:\n    - {{set_fact: {{a: 1}}, tags: setup}}\n{work}    - {{debug: {{msg: '{{{{ a }}}}'}}, tags: main}}"
    ));
    let row = &project.run("tags -i a, site.yml --skip-tags setup --format json").json()["tags"][0];
    assert_eq!(json!([row["verdict"], row["safe_with"]]), json!(["fails", []]));
    assert!(help(&project, "-i a, --skip-tags setup").starts_with("run without --skip-tags"));
}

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

//! What an operator reads: each fault once, notes as a count, and lines that fit.

use crate::project::Project;

const BLOCK: &str = "
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - when: enabled
      block:
        - debug: msg=1
        - debug: msg=2
        - debug: msg=3
";

#[test]
fn a_when_on_a_block_is_one_finding() {
    let sometimes =
        "    - {command: probe, register: probe}\n    - {set_fact: {enabled: true}, when: probe.stdout == 'a'}\n";
    let ignored = BLOCK.replace("      block:", "      ignore_errors: true\n      block:");
    let sometimes = BLOCK.replace("  tasks:\n", &format!("  tasks:\n{sometimes}"));
    for (files, count) in [(BLOCK, "1 error (certain). "), (&ignored, "1 warning. "), (&sometimes, "1 warning. ")] {
        for format in ["terminal", "concise", "github"] {
            let report =
                Project::new(files).run(&format!("analyze -i a, site.yml --show notes --format {format}")).stdout;
            assert_eq!(report.matches("undefined-variable").count(), 1, "{report}");
            assert!(report.lines().last().unwrap().starts_with(count), "{report}");
        }
    }
    assert_eq!(Project::new(BLOCK).findings("-i a, site.yml").len(), 3, "the JSON has one for each task");
}

#[test]
fn notes_are_counted_unless_they_are_asked_for() {
    let project = Project::new(
        "
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - block:
        - debug: msg='{{ missing }}'
      rescue: [debug: msg=rescued]
",
    );
    for format in ["terminal", "concise", "github"] {
        let report = |flags| project.run(&format!("analyze -i a, site.yml --format {format} {flags}")).stdout;
        assert!(!report("").contains("missing") && report("").contains("1 note. "), "{}", report(""));
        assert!(report("--show notes").contains("`missing` is undefined"), "{format}");
    }
}

#[test]
fn no_line_runs_past_160_characters() {
    let (words, name) = ("and so on ".repeat(25), "a_rather_long_name_".repeat(3));
    let tests = Vec::from_iter((0..12).map(|n| format!("probe.stdout != 'answer number {n}'"))).join(" and ");
    let project = Project::new(&format!(
        "
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {{command: probe, register: probe}}
    - set_fact: {name}=1
      when: {tests}
    - name: {words}
      debug: msg='{words} {{{{ {name} }}}} and on'
"
    ));
    let report = project.run("analyze -i a, site.yml --show all").stdout;
    assert!(report.lines().all(|line| line.chars().count() <= 160), "{report}");
    assert!(report.contains("[ site.yml:8:273 ]") && report.contains(&format!("{{{{ {name} }}}}")), "{report}");
}

#[test]
fn findings_that_come_of_a_guessed_version_say_so_once() {
    let project = Project::new(
        "
-- site.yml --
- hosts: all
  vars: {users: [ann], ports: [22]}
  tasks:
    - {debug: {msg: '{{ missing }}'}}
    - {ping: {}, when: users}
    - {ping: {}, when: ports}
",
    );
    let helps = |flags| {
        let report = project.run(&format!("analyze -i a, site.yml --format json {flags}")).json();
        let findings = report["findings"].as_array().unwrap().iter();
        Vec::from_iter(
            findings.map(|it| it["help"].as_str().unwrap().contains("on 2.18 this finding and 1 more do not")),
        )
    };
    assert_eq!(helps(""), [false, true, false]);
    assert_eq!(helps("--ansible-version 2.21"), [false; 3]);
    project.write("requirements.txt", "ansible-core>=2.19\n");
    assert_eq!(helps(""), [false; 3]);
}

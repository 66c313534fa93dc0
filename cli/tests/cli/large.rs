//! Ordinary projects of a large size are analyzed to the end, and one that is too large is never green.

use serde_json::json;

use crate::project::Project;

const PLAIN: &str =
    "-- hosts --\nweb1\n-- site.yml --\n- hosts: all\n  tasks:\n    - debug: msg={{ inventory_hostname }}\n";

#[test]
#[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
fn a_run_that_spends_its_budget_exits_with_2() {
    let project =
        Project::new(&format!("{PLAIN}{}", "    - {debug: {}, loop: '{{ range(250000) | list }}'}\n".repeat(25)));
    let finished = project.run("analyze -i hosts site.yml --write-baseline");
    assert!(finished.status == 2 && !project.path("playproof-baseline.json").exists(), "{}", finished.stdout);
    let finished = project.run("analyze -i hosts site.yml --format json");
    let report = finished.json();
    assert_eq!((finished.status, &report["summary"]["reads"]["proven"]), (2, &json!(0)));
    let is_the_rest = |spot: &serde_json::Value| spot["what"].as_str().unwrap().starts_with("the rest of the run");
    assert!(report["not_checked"].as_array().unwrap().iter().any(is_the_rest), "{report}");
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
fn a_snapshot_of_twenty_thousand_hosts_is_read_again() {
    let project = Project::new(PLAIN);
    let variables = serde_json::Map::from_iter((0..12).map(|at| (format!("{}_{at}", "long".repeat(40)), json!(1))));
    let hosts = serde_json::Map::from_iter((0..20_000).map(|at| (format!("web{at}"), json!(variables))));
    let dump = json!({"web": {"hosts": Vec::from_iter(hosts.keys())}, "_meta": {"hostvars": hosts}});
    project.write("dump.json", &dump.to_string());
    assert_eq!(project.run("snapshot dump.json --output hosts.json").status, 0);
    assert!(project.path("hosts.json").metadata().unwrap().len() > 32 << 20);
    assert_eq!(project.run("analyze -i hosts.json site.yml").status, 0);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
fn a_loop_of_25_000_items_hides_no_unsafe_limit_or_tag() {
    let project = Project::new(
        "-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {set_fact: {token: 1}, tags: make}
    - {debug: {msg: '{{ item }} {{ hostvars.a.token }}'}, loop: '{{ range(25000) | list }}', tags: use}",
    );
    for command in ["limits", "tags"] {
        let finished = project.run(&format!("{command} -i a,b site.yml --format json"));
        let report = finished.json();
        assert_eq!((finished.status, &report["not_checked"]), (1, &json!([])), "{report}");
        assert!(report[command].as_array().unwrap().iter().any(|row| row["verdict"] == "fails"), "{report}");
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
fn eighty_registered_loops_over_six_thousand_users_fit() {
    let each =
        |at| format!("    - {{user: {{name: '{{{{ item.name }}}}'}}, loop: '{{{{ users }}}}', register: made_{at}}}\n");
    let last = "    - {debug: {msg: '{{ item.item.nmae }}'}, loop: '{{ made_0.results }}'}";
    let project = Project::new(&format!("{PLAIN}{}{last}", String::from_iter((0..80).map(each))));
    let users = String::from_iter((0..6_000).map(|at| format!("- {{name: u{at}}}\n")));
    project.write("group_vars/all.yml", &format!("users:\n{users}"));
    let finished = project.run("analyze -i hosts site.yml --format json");
    assert_eq!((finished.status, &finished.json()["not_checked"]), (1, &json!([])));
    assert_eq!(finished.findings(), ["error undefined-key nmae"]);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
fn no_limit_or_tag_is_safe_over_a_loop_that_is_too_long() {
    let project =
        Project::new(&format!("{PLAIN}    - {{debug: {{}}, loop: '{{{{ range(250000) | list }}}}', tags: use}}"));
    for command in ["limits", "tags"] {
        let finished = project.run(&format!("{command} -i a,b site.yml --format json"));
        assert_eq!((finished.status, &finished.json()["every_subset_safe"]), (2, &json!(null)), "{command}");
    }
}

#[test]
fn a_run_past_the_limit_on_memory_is_refused() {
    let project = Project::new("-- site.yml --\n- hosts: localhost\n  tasks: [{ping: }]\n");
    let with = |limit| crate::project::finish(project.command("analyze site.yml").env("PLAYPROOF_MEMORY_MB", limit));
    for (limit, status, says) in [("1", 2, "needs more than 1 MB"), ("much", 2, "must be a number"), (" 4000 ", 0, "")]
    {
        let finished = with(limit);
        assert!(finished.status == status && finished.stderr.contains(says), "{limit}: {}", finished.stderr);
    }
}

//! A green result is earned: blind spots are told, and a run that analyzed little or nothing exits with 2.

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    process::Command,
};

use serde_json::json;

use crate::project::{Finished, Project, finish, repository};

const MISSING_ROLE: &str = "
-- site.yml --
- hosts: all
  gather_facts: false
  roles: [acme.proxy]
  tasks:
    - debug: msg='{{ proxy_port }}'
";

const ABSENT_VARS: &str = "
-- site.yml --
- hosts: all
  gather_facts: false
  vars_files: [/etc/acme/site.yml]
  tasks:
    - debug: msg='{{ license.key }}'
";

const PLAIN: &str = "
-- hosts --
web1
-- site.yml --
- hosts: all
  tasks:
    - debug: msg='{{ inventory_hostname }}'
      tags: report
";

#[test]
fn a_blind_spot_is_a_located_line_in_every_format() {
    let project = Project::new(ABSENT_VARS);
    let report = project.run("analyze -i web1, site.yml --format json").json();
    let spot = &report["not_checked"][0];
    let (what, help, line) = (spot["what"].as_str().unwrap(), spot["help"].as_str().unwrap(), &spot["line"]);
    assert_eq!(spot["file"], "site.yml");
    for (format, place) in [
        ("terminal", format!("site.yml:{line}:")),
        ("concise", format!("site.yml:{line}:")),
        ("github", format!("::notice file=site.yml,line={line},")),
        ("sarif", format!("\"startLine\": {line}")),
        ("gitlab", format!("\"begin\": {line}")),
        ("junit", format!("file=\"site.yml\" line=\"{line}\"")),
    ] {
        let finished = project.run(&format!("analyze -i web1, site.yml --format {format}"));
        let text = Vec::from_iter(finished.stdout.split_whitespace()).join(" ");
        assert_eq!(finished.status, 0, "{format}");
        assert!([&*place, what, help].iter().all(|part| text.contains(part)), "{format}: {text}");
        assert!(!text.contains("No findings"), "{format}: {text}");
    }
}

#[test]
fn fail_on_unchecked_gates_on_a_blind_spot() {
    let (blind, whole) = (Project::new(ABSENT_VARS), Project::new(PLAIN));
    let status = |project: &Project, flags| project.run(&format!("analyze -i web1, site.yml {flags}")).status;
    assert_eq!([status(&blind, "--fail-on unchecked"), status(&whole, "--fail-on warning,unchecked")], [1, 0]);
    assert!(blind.run("analyze -i web1, site.yml --fail-on unchecked --format junit").stdout.contains("<failure"));
    for settings in ["fail-on: unchecked", "fail-on: [warning, unchecked]"] {
        blind.write("playproof.yml", settings);
        assert_eq!([status(&blind, ""), status(&blind, "--fail-on error")], [1, 0], "{settings}");
    }
}

#[test]
fn a_blind_spot_is_told_once_and_outlasts_its_silenced_finding() {
    let project = Project::new(MISSING_ROLE);
    let lines = || {
        let report = project.run("analyze -i web1, site.yml --format concise").stdout;
        assert!(report.lines().last().unwrap().contains("1 place not checked"), "{report}");
        Vec::from_iter(report.lines().filter(|line| line.starts_with("site.yml:3:")).map(str::to_owned))
    };
    assert!(matches!(&lines()[..], [line] if line.contains("[missing-dependency]")), "{:?}", lines());
    for settings in ["rules: {missing-dependency: off}", "exclude: [site.yml]", ""] {
        project.write("playproof.yml", settings);
        project.run("analyze -i web1, site.yml --write-baseline");
        assert!(matches!(&lines()[..], [line] if line.contains(": not checked: ")), "{settings}: {:?}", lines());
    }
}

#[test]
fn an_unknown_read_is_shown_with_its_expression() {
    let project = Project::new(ABSENT_VARS);
    let listed = project.run("analyze -i web1, site.yml --show unknown --format concise").stdout;
    assert!(listed.contains("site.yml:5:22: unknown `license.key`: "), "{listed}");
    let report = project.run("analyze -i web1, site.yml --show unknown --format json").json();
    assert_eq!(report["reads"][0]["expression"], "license.key");
}

#[test]
fn a_sample_that_does_not_exist_is_refused_at_its_line() {
    let project = Project::new(ABSENT_VARS);
    project.write("playproof.yml", "version: 1\nfiles:\n  /etc/acme/*.yml: samples/site.yml\n");
    let finished = project.run("analyze -i web1, site.yml --format concise");
    assert_eq!(finished.status, 2);
    assert!(
        finished.stdout.starts_with("playproof.yml:3:3: error[invalid-file]: there is no sample `samples/site.yml`")
    );
}

#[test]
fn a_run_that_reaches_no_task_exits_with_2() {
    let only_roles = "-- site.yml --\n- hosts: all\n  roles: [acme.proxy, acme.cache]";
    for (files, flags) in [
        (PLAIN, "--tags nosuch"),
        (PLAIN, "--skip-tags report"),
        (PLAIN, "--start-at-task nosuch"),
        (only_roles, ""),
        ("-- site.yml --\n- hosts: db\n  tasks: [ping:]", ""),
    ] {
        let finished = Project::new(files).run(&format!("analyze -i web1, site.yml {flags}"));
        assert_eq!(finished.status, 2, "{files} {flags}: {}", finished.stdout);
        assert!(finished.stdout.lines().last().unwrap().starts_with("Nothing is proven"), "{}", finished.stdout);
    }
}

#[test]
fn one_configured_run_without_tasks_is_enough_but_not_one_role_of_many() {
    let project = Project::new(PLAIN);
    project.write("playproof.yml", "runs:\n  all: -i hosts site.yml\n  stale: -i hosts site.yml --tags old\n");
    let finished = project.run("analyze");
    assert!(finished.status == 2 && finished.stdout.contains("runs: stale"), "{}", finished.stdout);
    let roles = Project::new("-- roles/a/tasks/main.yml --\n- ping:\n-- roles/b/meta/main.yml --\ndependencies: []");
    assert_eq!(roles.run("analyze").status, 0);
}

#[test]
fn a_broken_site_yml_is_not_passed_over_for_the_roles() {
    let conflict = "<<<<<<< HEAD\n- hosts: web\n=======\n- hosts: all\n>>>>>>> main\n  roles: [app]\n";
    for text in [conflict, "- host: all\n  roles: [app]\n"] {
        let project = Project::new("-- roles/app/tasks/main.yml --\n- ping:");
        project.write("site.yml", text);
        let finished = project.run("analyze --format json");
        assert_eq!((finished.status, &finished.json()["findings"][0]["file"]), (2, &json!("site.yml")), "{text}");
    }
}

#[test]
fn two_runs_with_one_name_are_refused() {
    let project = Project::new(PLAIN);
    project.write("playproof.yml", "runs:\n  prod: -i hosts other.yml\n  prod: -i hosts site.yml\n");
    let finished = project.run("analyze --format concise");
    assert_eq!(finished.status, 2);
    assert!(finished.stdout.starts_with("playproof.yml:3:3: error[invalid-file]: runs: `prod` is given twice"));
}

#[test]
fn a_baseline_is_replaced_only_by_a_whole_run_that_can_read_it() {
    let project = Project::new(PLAIN);
    let kept = r#"{"version": 1, "findings": [{"fingerprint": "00", "severity": "error"}]}"#;
    for (text, arguments) in [
        (kept, "-i hosts site.yml --tags nosuch"),
        (kept, "-i hsots site.yml"),
        (kept, "-i hosts sit.yml"),
        (r#"{"version": 2, "findings": {}}"#, "-i hosts site.yml"),
    ] {
        project.write("playproof-baseline.json", text);
        let finished = project.run(&format!("analyze --write-baseline {arguments}"));
        assert_eq!((finished.status, &*project.read("playproof-baseline.json")), (2, text), "{arguments}");
        assert!(finished.stderr.starts_with("Did not write playproof-baseline.json"), "{}", finished.stderr);
    }
    project.write("playproof-baseline.json", "<<<<<<< HEAD\n");
    assert_eq!(project.run("analyze --write-baseline -i hosts site.yml").status, 0);
}

#[test]
fn a_sample_or_absent_settles_a_blind_spot() {
    let project = Project::new(ABSENT_VARS);
    project.write("samples/site.yml", "license: {key: a}\n");
    let with = |settings: &str| {
        project.write("playproof.yml", settings);
        let finished = project.run("analyze --format json --fail-on unchecked");
        (finished.status, finished.findings().join(", "), finished.json()["not_checked"].as_array().unwrap().len())
    };
    let run = "runs:\n  a:\n    args: -i web1, site.yml\n";
    assert_eq!(with(run), (1, String::new(), 1));
    assert!(project.run("analyze").stdout.contains("names: taken to come from it: license\n"));
    assert_eq!(with(&format!("{run}files: {{/etc/acme/*.yml: samples/site.yml}}")), (0, String::new(), 0));
    let own = format!("{run}    files: {{/etc/acme/site.yml: absent}}\nfiles: {{/etc/acme/*.yml: samples/site.yml}}");
    assert_eq!(with(&own), (1, "error undefined-variable license".to_owned(), 0));
}

#[test]
fn an_inventory_that_cannot_be_read_exits_with_2() {
    let project = Project::new(PLAIN);
    project.write("cut.json", r#"{"_meta": {"hostvars": {"web2": {"#);
    project.write("newer.json", r#"{"_meta": {"playproof_snapshot": 99, "hostvars": {}}, "web": {"hosts": ["web2"]}}"#);
    for source in ["hsots", "cut.json", "newer.json"] {
        let finished = project.run(&format!("analyze -i hosts -i {source} site.yml"));
        assert!(finished.status == 2 && finished.stdout.contains(source), "{source}: {}", finished.stdout);
    }
}

/// Analyzes `site.yml` while no one may read `path`. Root reads anything, so it hands the run to `nobody`.
fn without_access(project: &Project, path: &str) -> Finished {
    const NOBODY: u32 = 65_534;
    let set_mode = |path, mode| fs::set_permissions(project.path(path), PermissionsExt::from_mode(mode)).unwrap();
    let mut command = project.command("analyze -i web1, site.yml --format concise");
    if project.path("").metadata().unwrap().uid() == 0 {
        // Its own folder may be closed to other users.
        let binary = project.path(".git/playproof");
        if !binary.exists() {
            assert!(Command::new("cp").arg(command.get_program()).arg(&binary).status().unwrap().success());
        }
        let arguments = Vec::from_iter(command.get_args().map(ToOwned::to_owned));
        command = Command::new(binary);
        command.args(arguments).current_dir(project.path("")).env_clear().uid(NOBODY);
        set_mode("", 0o755);
    }
    set_mode(path, 0);
    let finished = finish(&mut command);
    set_mode(path, 0o755);
    finished
}

#[test]
fn a_role_folder_or_a_vault_that_cannot_be_read_exits_with_2() {
    let project = Project::new(&format!("{PLAIN}  roles: [app]\n-- roles/app/templates/a.j2 --\na"));
    project.write("roles/app/tasks/main.yml", "- template: {src: a.j2, dest: /a}");
    project.write("group_vars/all.yml", &vault());
    for path in ["roles", "roles/app", "roles/app/tasks", "roles/app/templates", "group_vars/all.yml"] {
        let Finished { status, stdout, .. } = without_access(&project, path);
        let names_it = |line: &str| line.starts_with(&format!("{path}:1:1: error")) && line.contains("cannot be read");
        assert!(status == 2 && stdout.lines().any(names_it), "{path}: {stdout}");
    }
}

fn vault() -> String {
    let case = repository().join("testdata/conformance/blind-spots/vaulted-template-is-rendered.txt");
    let case = fs::read_to_string(case).unwrap();
    case[case.find("$ANSIBLE_VAULT").unwrap()..].to_owned()
}

#[test]
fn a_vault_that_is_cut_short_exits_with_2_even_without_a_password() {
    let (project, vault) = (Project::new(PLAIN), vault());
    for (length, status) in [(vault.len(), 0), (vault.len() - 21, 2), (vault.len() / 2, 2), (26, 2)] {
        project.write("group_vars/all.yml", &vault[..length]);
        let finished = project.run("analyze -i hosts site.yml --format concise");
        assert_eq!(finished.status, status, "{length}: {}", finished.stdout);
        assert!(finished.stdout.contains("group_vars/all.yml:1:1: "), "{}", finished.stdout);
    }
}

#[test]
fn check_looks_into_a_vault_that_no_run_reaches() {
    let project = Project::new(&format!("{PLAIN}  vars: {{databse_password: 1}}\n-- password --\nsesame"));
    project.write("templates/database.j2", &vault());
    let found = |flags: &str| project.run(&format!("check --format json {flags}")).findings();
    assert!(found("--vault-password-file password").contains(&"warning undefined-variable database_password".into()));
    assert!(found("").contains(&"note locked-vault".into()), "{:?}", found(""));
}

#[test]
fn what_ansible_refuses_in_a_file_is_an_error_that_names_the_cause() {
    for (file, text, cause) in [
        ("ansible.cfg", "\u{feff}[defaults]\n", "byte order mark"),
        ("hosts", "\u{feff}[web]\nweb1\n", "byte order mark"),
        ("group_vars/all.yml", "a: 1\n\t\nb: 2\n", "tab"),
    ] {
        let project = Project::new(PLAIN);
        project.write(file, text);
        let Finished { status, stdout, .. } = project.run("analyze -i hosts site.yml --format concise");
        assert!(status > 0 && stdout.starts_with(file) && stdout.contains(cause), "{stdout}");
    }
}

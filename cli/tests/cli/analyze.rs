//! The command line, the exit status, and where the report goes.

use std::{fs, io, process::Stdio};

use serde_json::json;

use crate::project::{Project, command, finish, repository};

const BROKEN: &str = "
-- ops/hosts --
web[1:3]
-- ops/site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - debug: msg='é {{ missing }}'
";

const ROLE: &str = "
-- defaults/main.yml --
app_port: 80
-- tasks/main.yml --
- debug: msg='{{ app_name }}:{{ app_port }} {{ app_owner }} {{ app_motd | default(1) }}'
-- meta/argument_specs.yml --
argument_specs:
  main:
    options:
      app_name: {required: true}
      app_motd: {}
";

#[test]
fn the_example_breaks_only_under_its_limit() {
    let run =
        |line: &str| finish(&mut command(&repository(), &format!("-C testdata/cluster analyze --format json {line}")));
    let whole = run("");
    assert_eq!((whole.status, whole.findings().len()), (0, 0));
    let limited = run("-bK --become-user=root upgrade.yml -vvv --lim testk8-n3");
    assert_eq!((limited.status, limited.findings()), (1, vec!["error undefined-hostvar join_token".to_owned()]));
    assert_eq!(limited.json()["findings"][0]["hosts"], json!(["testk8-n3"]));
    assert_eq!(run("upgrade.yml --limit testk8-n3 --no-sharing").json()["findings"], limited.json()["findings"]);
    assert_eq!(run("--limit testk8-n3,testk8-m1").status, 0);
}

#[test]
fn reads_are_listed_on_request() {
    let project = Project::new(BROKEN);
    let reads =
        |show| project.run(&format!("-C ops analyze -i hosts --format json --show {show}")).json()["reads"].take();
    let read = &reads("all")[0];
    let fields = ["file", "line", "column", "end_line", "end_column", "verdict", "guarded"].map(|key| &read[key]);
    assert_eq!(json!(fields), json!(["site.yml", 4, 24, 4, 31, "fails", false]));
    assert_eq!(reads("unknown"), json!([]));
}

#[test]
fn files_as_windows_saves_them_give_the_same_report() {
    let project = Project::new(BROKEN);
    let clean = project.run("-C ops analyze -i hosts").stdout;
    for file in ["ops/hosts", "ops/site.yml"] {
        project.write(file, &project.read(file).trim_end().replace('\n', "\r\n"));
    }
    project.write("ops/site.yml", &format!("\u{feff}{}", project.read("ops/site.yml")));
    project.write("playproof.yml", "\u{feff}version: 1\r\nruns:\r\n");
    assert_eq!(project.run("-C ops analyze -i hosts").stdout, clean);
}

#[test]
fn json_is_printed_when_nothing_can_be_analyzed() {
    let project = Project::new("-- a.yml --\n- hosts: all\n-- b.yml --\n- hosts: all");
    for (arguments, said) in [("", "a.yml, b.yml"), ("nope.yml", "nope.yml"), ("a.yml --facts nope", "--facts")] {
        let finished = project.run(&format!("analyze --format json {arguments}"));
        assert_eq!(finished.status, 2, "{arguments}");
        assert!(finished.json()["findings"][0]["message"].as_str().unwrap().contains(said), "{}", finished.stdout);
    }
}

#[test]
fn colour_is_used_only_where_it_is_wanted() {
    let project = Project::new(BROKEN);
    let coloured = |env: &[&str]| {
        finish(project.command("-C ops analyze -i hosts").envs(env.iter().map(|name| (name, "1"))))
            .stdout
            .contains('\x1b')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(coloured), [false, true, false]);
}

#[test]
fn a_file_is_written_beside_the_terminal_report() {
    let project = Project::new(BROKEN);
    let finished = project.run("-C ops analyze -i hosts --format gitlab --output report.json");
    assert!(finished.status == 1 && finished.stdout.contains("hosts: web[1:3]"), "{}", finished.stdout);
    assert!(project.read("ops/report.json").contains(r#""path": "ops/site.yml""#));
    assert_eq!(fs::read_dir(project.path("ops")).unwrap().count(), 3);

    let unwritable = project.run("-C ops analyze -i hosts --output nowhere/report.txt");
    assert!(unwritable.status == 2 && unwritable.stderr.starts_with("error: cannot write "), "{}", unwritable.stderr);
}

#[test]
fn output_to_a_redirected_stdout_keeps_the_log() {
    let project = Project::new(BROKEN);
    let log = fs::File::create(project.path("log")).unwrap();
    finish(project.command("-C ops analyze -i hosts --format junit --output /dev/stdout").stdout(log));
    assert!(project.read("log").starts_with("error[") && project.read("log").ends_with("</testsuites>\n"));
}

#[test]
fn github_gets_annotations_and_a_summary() {
    let project = Project::new(BROKEN);
    project.write("summary.md", "earlier\n");
    let mut command = project.command("-C ops analyze -i hosts --format github");
    let finished = finish(command.env("GITHUB_STEP_SUMMARY", project.path("summary.md")));
    assert!(finished.stdout.starts_with("::error file=ops/site.yml,line=4,"), "{}", finished.stdout);
    assert!(project.read("summary.md").starts_with("earlier\n## playproof\n"));
}

#[test]
fn a_closed_pipe_changes_nothing() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let finished = finish(Project::new(BROKEN).command("-C ops analyze -i hosts").stdout(Stdio::from(writer)));
    assert_eq!((finished.status, &*finished.stderr), (1, ""));
}

#[test]
fn the_version_is_the_projects_unless_given() {
    let project = Project::new(BROKEN);
    project.write("requirements.txt", "ansible==2.9.27\n");
    let scope = |flags| project.run(&format!("-C ops analyze -i hosts {flags}")).stdout;
    assert!(scope("").contains("Ansible 2.9 (the newest that ../requirements.txt allows), Jinja2 2.11\n"));
    assert!(scope("--ansible-version 2.16").contains("Ansible 2.16, Jinja2 3.1\n"));
    assert_eq!(project.run("analyze --ansible-version 9.13").status, 2);
}

#[test]
fn a_role_has_inputs_instead_of_errors() {
    let project = Project::new(ROLE);
    assert_eq!(project.findings(""), [""; 0]);
    let finished = project.run("inputs --format json");
    let inputs = finished.json()["targets"][0]["inputs"].take();
    let rows = inputs.as_array().unwrap().iter().map(|it| json!([it["name"], it["required"], it["argument_specs"]]));
    let expected =
        json!([["app_name", true, "agrees"], ["app_owner", true, "undeclared"], ["app_motd", false, "agrees"]]);
    assert_eq!((finished.status, rows.collect()), (1, expected));
}

#[test]
fn what_a_role_sets_itself_is_no_input() {
    let project = Project::new(
        "
-- tasks/main.yml --
- include_vars: Debian.yml
  when: ansible_os_family == 'Debian'
- debug:
    msg: '{{ daemon }} {{ motd | default(1) }}'
- debug:
  loop: '{{ users }}'
  when: item.enabled
- assert:
    that: ('old_' ~ 'port') not in vars
-- vars/Debian.yml --
daemon: mysql
",
    );
    let inputs = project.run("inputs . --format json").json()["targets"][0]["inputs"].take();
    let rows = inputs.as_array().unwrap().iter();
    let rows = rows.map(|it| json!([it["name"], it["required"], it["reads"].as_array().unwrap().len()]));
    assert_eq!(
        rows.collect::<serde_json::Value>(),
        json!([["users", true, 1], ["motd", false, 1], ["old_port", false, 1]])
    );
}

#[test]
fn a_missing_role_may_set_names_that_start_with_its_author() {
    let project = Project::new(
        "
-- site.yml --
- hosts: all
  roles: [galaxy/time_sync]
  tasks:
    - debug:
        msg: '{{ acme_time_sync_server }} {{ acme_proxy }}'
",
    );
    let report = project.run("analyze -i web1, site.yml --format json").json();
    let names = report["findings"].as_array().unwrap().iter().filter_map(|finding| finding["variable"].as_str());
    assert_eq!(names.collect::<Vec<_>>(), ["acme_proxy"]);
}

#[test]
fn a_role_folder_does_not_use_the_configured_inventory() {
    let finished = finish(&mut command(&repository(), "-C testdata/cluster analyze roles/node"));
    assert!(finished.status == 0 && finished.stdout.contains("on 1 stand-in host;"), "{}", finished.stdout);
}

#[test]
fn completions_know_the_flags() {
    assert!(Project::new("").run("completions bash").stdout.contains("--ansible-version"));
}

#[test]
fn a_role_folder_does_not_take_its_own_register_for_an_input() {
    let project = Project::new("-- app/tasks/main.yml --\n- debug: msg={{ probe }}\n- command: x\n  register: probe\n");
    let report = project.run("analyze app --format json").json();
    assert_eq!(report["findings"][0]["variable"], "probe", "{report}");
    assert_eq!(report["findings"][0]["trace"][0]["line"], 3, "{report}");
}

#[test]
fn a_vars_plugin_may_define_what_the_project_does_not() {
    let playbook = "
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - debug: msg='{{ from_plugin }}'
    - debug: msg='{{ too_early }}'
    - set_fact: too_early=1
";
    for plugin in [
        "-- vars_plugins/mine.py --\nclass VarsModule: ...\n",
        "-- ansible.cfg --\n[defaults]\nvars_plugins_enabled = host_group_vars,community.sops.sops\n",
    ] {
        let project = Project::new(&format!("{playbook}{plugin}"));
        assert_eq!(project.findings("-i web, site.yml"), ["error undefined-variable too_early"]);
    }
    assert_eq!(Project::new(playbook).findings("-i web, site.yml").len(), 2);
}

#[test]
fn no_read_of_a_missing_name_is_proven_behind_an_earlier_one() {
    let project = Project::new(
        "
-- site.yml --
- hosts: all
  gather_facts: false
  vars:
    url: '{{ version }}/{{ version }}'
    download: {dest: '{{ version }}', url: '{{ url }}'}
  tasks:
    - debug: msg='{{ download.dest }}'
",
    );
    let report = project.run("analyze -i web, site.yml --ansible-version 2.18 --format json").json();
    assert_eq!(report["summary"]["reads"]["proven"], 0);
}

#[test]
fn a_host_named_after_a_secret_is_masked() {
    let project = Project::new(
        "
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - add_host: name={{ address }} groups=new
    - add_host: name=plain groups=new password={{ address }}
    - debug: msg={{ hostvars[address].absent }}
- hosts: new
  gather_facts: false
  tasks:
    - debug: msg={{ missing }}
",
    );
    let run = |format| project.run(&format!("analyze -i web, site.yml -e address=planted --format {format}"));
    for format in ["json", "concise", "github", "sarif", "gitlab", "junit"] {
        let report = run(format).stdout;
        assert!(report.contains("missing") && !report.contains("planted"), "{report}");
    }
    assert_eq!(run("json").json()["findings"][1]["hosts"], json!(["(masked host 1)", "plain"]));
}

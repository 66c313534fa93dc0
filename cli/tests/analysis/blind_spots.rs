//! What is not checked is listed, and its doubt reaches only the hosts and names that it can touch.

use playproof::triage::Outcome;
use playproof_analyzer::report::{Severity, Verdict};

use crate::project::Project;

/// A play for `one` and `two` that defines `listen_port`. `rest` goes on with its keywords, and then with other files.
fn analyze(rest: &str) -> Outcome {
    let play = "- hosts: all\n  vars: {listen_port: 80}\n";
    Project::new(&format!("-- site.yml --\n{play}{rest}\n")).analyze("-i one,two site.yml")
}

fn errors(outcome: &Outcome) -> Vec<String> {
    let errors = outcome.findings.iter().map(|it| &it.finding).filter(|it| it.severity == Severity::Error);
    errors.map(|error| error.variable.clone().unwrap_or_else(|| error.message.clone())).collect()
}

fn names(outcome: &Outcome) -> Vec<&str> {
    outcome.not_checked.iter().flat_map(|it| &it.spot.names).map(|name| name.as_str()).collect()
}

#[test]
fn a_blind_spot_lists_the_names_taken_from_it_and_hides_no_typo() {
    for source in [
        "  vars_files: [/etc/acme/site.yml]\n  tasks:",
        "  tasks:\n  - include_vars: /etc/acme/site.yml",
        "  tasks:\n  - {get_url: {url: a, dest: /tmp/got.yml}, delegate_to: localhost}\n  - include_vars: /tmp/got.yml",
        "  tasks:\n  - include_tasks: \"{{ lookup('env', 'HOOK') }}\"",
        "  tasks:\n  - set_fact: {'acme_{{ ansible_hostname }}': 1}",
    ] {
        let outcome =
            analyze(&format!("{source}\n  - debug: msg={{{{ acme_license }}}}\n  - debug: msg={{{{ listen_prot }}}}"));
        assert_eq!((errors(&outcome), names(&outcome)), (vec!["listen_prot".into()], vec!["acme_license"]), "{source}");
    }
}

#[test]
fn a_blind_spot_hides_no_misspelling_of_a_templates_own_name() {
    for (local, written) in [("entry", "enntry"), ("k", "kk"), ("entry", "loopp")] {
        let task = format!("debug: {{msg: '{{% for {local} in [1] %}}{{{{ {written} }}}}{{% endfor %}}'}}");
        let outcome = analyze(&format!("  vars_files: [/etc/acme/site.yml]\n  tasks:\n  - {task}"));
        assert_eq!(errors(&outcome), [written]);
    }
}

#[test]
fn a_blind_spot_hides_no_misspelling_of_a_fact() {
    let tasks = "  - debug: msg={{ ansible_mounnts }}\n  - debug: msg={{ ansible_acme_license }}";
    let outcome = analyze(&format!("  vars_files: [/etc/acme/site.yml]\n  tasks:\n{tasks}"));
    assert_eq!(errors(&outcome), ["ansible_mounnts"]);
}

#[test]
fn an_assertion_that_rules_a_branch_out_proves_no_misspelling_in_it() {
    let branch = |name| format!("  - {{debug: {{msg: '{{{{ {name} }}}}'}}, when: ansible_os_family == 'Suse'}}\n");
    let refusal = "  - assert: {that: ansible_os_family != 'Suse'}\n";
    let outcome = analyze(&format!("  tasks:\n{refusal}{}{}", branch("listen_prot"), branch("suse_repository")));
    let found = Vec::from_iter(outcome.findings.iter().map(|it| (it.finding.severity, it.finding.variable.as_deref())));
    assert_eq!(found, [(Severity::Warning, Some("listen_prot"))]);
}

#[test]
fn a_partly_computed_name_doubts_only_the_names_that_fit() {
    let outcome = analyze("  tasks:\n  - set_fact: {'acme_{{ ansible_hostname }}': 1}\n  - debug: msg={{ zone }}");
    assert_eq!(errors(&outcome), ["zone"]);
}

#[test]
fn a_blind_spot_doubts_only_the_hosts_that_meet_it() {
    let load = "{include_vars: /etc/acme.yml, when: inventory_hostname == 'one'}";
    let outcome = analyze(&format!("  tasks:\n  - {load}\n  - debug: msg={{{{ zone }}}}"));
    assert_eq!(errors(&outcome), ["zone"]);
    assert_eq!(outcome.findings[0].finding.hosts, ["two"]);
}

#[test]
fn a_missing_role_softens_no_error_of_another_role() {
    for missing in [
        "  roles: [acme.proxy, own]",
        "  tasks:\n  - include_role: {name: acme.proxy, vars_from: '{{ ansible_hostname }}'}\n  - include_role: {name: own}",
    ] {
        let own = "- debug: msg={{ listen_port }}\n- debug: msg={{ proxy_url }}\n- debug: msg={{ zone }}";
        let outcome = analyze(&format!("{missing}\n-- roles/own/tasks/main.yml --\n{own}"));
        assert_eq!((errors(&outcome), names(&outcome)), (vec!["zone".into()], vec!["proxy_url"]), "{missing}");
        assert!(outcome.count_reads(Verdict::Proven) > 0, "{missing}");
    }
}

#[test]
fn the_templates_of_well_known_renderers_are_checked() {
    for task in [
        "config_template: {src: a.j2, dest: /a, config_type: ini}",
        "openstack.config_template.config_template: {src: a.j2, dest: /a}",
        "merge_configs: {sources: ['{{ playbook_dir }}/templates/a.j2', /etc/acme/optional.conf], dest: /a}",
        "merge_yaml: {sources: [a.j2], dest: /a}",
        "ansible.windows.win_template: {src: a.j2, dest: 'C:/a'}",
        "kubernetes.core.k8s: {template: a.j2}",
        "k8s: {template: [{path: a.j2}]}",
        "cisco.ios.ios_config: {src: a.j2}",
        "junos_config: {src: a.j2}",
    ] {
        let outcome = analyze(&format!("  tasks:\n  - {task}\n-- templates/a.j2 --\n{{{{ listen_prot }}}}"));
        assert_eq!(errors(&outcome), ["listen_prot"], "{task}");
    }
}

#[test]
fn the_template_of_another_plugin_is_listed() {
    let outcome = analyze("  tasks:\n  - acme.tools.render: {source: a.j2}\n-- templates/a.j2 --\n{{ own }}");
    assert_eq!(outcome.not_checked[0].spot.what, "the template that the action plugin `acme.tools.render` is given");
}

#[test]
fn a_file_that_is_elsewhere_can_be_a_sample_or_absent() {
    for (substitute, expected) in [("sample.yml", &["zone"][..]), ("absent", &["license", "zone"])] {
        let outcome = analyze(&format!(
            "  vars_files: [/etc/acme/site.yml]\n  tasks:\n  - debug: msg={{{{ license }}}}\n  - debug: msg={{{{ zone }}}}\n\
             -- sample.yml --\nlicense: a\n-- playproof.yml --\nversion: 1\nfiles: {{/etc/acme/site.yml: {substitute}}}"
        ));
        assert_eq!(errors(&outcome), expected);
        assert!(outcome.not_checked.is_empty());
    }
}

#[test]
fn an_unknown_read_names_the_filter_or_module_in_its_way() {
    for (tasks, culprit) in [
        ("debug: msg={{ made.a }}\n    vars: {made: '{{ 1 | acme.tools.make }}'}", "`acme.tools.make`"),
        ("{acme.tools.ask: {}, register: answer}\n  - debug: msg={{ answer.a }}", "`acme.tools.ask`"),
        ("include_vars: /etc/acme.yml\n  - debug: msg={{ license }}", "`/etc/acme.yml`"),
    ] {
        let reads = analyze(&format!("  tasks:\n  - {tasks}")).reads;
        let unknown = reads.iter().find(|read| read.verdict == Verdict::Unknown).unwrap();
        assert!(format!("{unknown:?}").contains(culprit), "{unknown:?}");
    }
}

#[test]
fn what_some_item_of_an_unknown_list_sets_says_nothing_of_the_others() {
    let sets = |name: &str, test: &str| {
        format!("  - {{set_fact: {{{name}: 1}}, loop: '{{{{ users.stdout_lines }}}}', when: item {test} 'root'}}\n")
    };
    let outcome = analyze(&format!(
        "  tasks:\n  - {{command: users, register: users}}\n{}{}  - debug: msg={{{{ root }}}}\n  - debug: msg={{{{ other }}}}",
        sets("root", "=="),
        sets("other", "!=")
    ));
    assert_eq!((outcome.count_findings(Severity::Error), outcome.count_findings(Severity::Warning)), (0, 2));
}

#[test]
fn a_dynamic_source_beside_a_static_inventory_hides_no_typo() {
    let play = "- hosts: all\n  vars: {listen_port: 80}\n  tasks:\n  - debug: msg={{ zone }}\n  - debug: msg={{ listen_prot }}";
    let sources = "-- inventory/hosts --\none\n-- inventory/cloud.yml --\nplugin: acme.cloud.hosts\n";
    let outcome = Project::new(&format!("-- site.yml --\n{play}\n{sources}")).analyze("-i inventory site.yml");
    assert_eq!((errors(&outcome), names(&outcome)), (vec!["listen_prot".into()], vec!["zone"]));
}

#[test]
fn what_only_the_run_decides_may_evaluate_a_read_again() {
    let first = "  tasks:\n  - {command: a, register: out}\n  - {debug: {msg: '{{ url }}'}, vars: {port: 1}}\n";
    for (second, read) in [
        ("debug: {msg: '{{ hostvars[inventory_hostname][out.stdout] }}'}", "group_vars/all.yml"),
        ("debug: {msg: '{{ hostvars[out.stdout].url }}'}", "group_vars/all.yml"),
        ("debug: {msg: \"{{ lookup('vars', out.stdout) }}\"}", "group_vars/all.yml"),
        ("{include_tasks: a.yml, vars: {port: 1}}\n  - include_tasks: \"{{ lookup('env', 'HOOK') }}\"", "a.yml"),
    ] {
        let files = "-- group_vars/all.yml --\nurl: 'a:{{ port }}'\n-- a.yml --\n- debug: msg={{ port }}";
        let reads = analyze(&format!("{first}  - {second}\n{files}")).reads;
        let verdict = reads.iter().find(|it| it.span.file.ends_with(read)).map(|it| it.verdict);
        assert_eq!(verdict, Some(Verdict::Unknown), "{second}");
    }
}

#[test]
fn with_an_unknown_serial_any_host_may_be_the_one_that_runs_once() {
    let task = "{debug: {msg: \"{{ {'one': 1}[inventory_hostname] }}\"}, run_once: true}";
    let outcome = analyze(&format!("  serial: \"{{{{ lookup('env', 'N') }}}}\"\n  tasks:\n  - {task}"));
    assert_eq!((errors(&outcome).len(), outcome.count_reads(Verdict::Unknown)), (0, 1));
}

#[test]
fn a_misspelling_of_a_templates_own_name_is_told_even_if_a_plugin_gets_it() {
    let task = "debug: {msg: '{% for entry in [1] %}{{ enntry | acme.tools.shape }}{% endfor %}'}";
    let outcome = analyze(&format!("  tasks:\n  - {task}"));
    assert!(outcome.findings.iter().any(|it| it.finding.variable.as_deref() == Some("enntry")));
}

#[test]
fn a_template_that_includes_by_a_name_that_fits_itself_is_still_checked() {
    for (part, expected) in [("servvice", "servvice"), ("ansible_hostname ~ service", "zone")] {
        let include = format!("{{% include ['log-' ~ {part} ~ '.j2', 'log-default.j2'] %}}");
        let main = format!("{{% for service in range(20) %}}{include}{{% endfor %}}");
        let files = format!("-- templates/log-main.j2 --\n{main}\n-- templates/log-default.j2 --\n{{{{ zone }}}}");
        let outcome = analyze(&format!("  tasks:\n  - template: {{src: log-main.j2, dest: /etc/log}}\n{files}"));
        let named = Vec::from_iter(outcome.findings.iter().map(|it| it.finding.variable.as_deref()));
        assert_eq!(named, [Some(expected)], "{part}");
    }
}

#[test]
fn a_guard_further_out_proves_no_misspelling_in_a_definition() {
    let found = |value: &str, tasks: &str| {
        let files = format!("-- group_vars/all.yml --\nupstream: '{{{{ {value} }}}}'");
        let outcome =
            analyze(&format!("  tasks:\n  - {{debug: {{msg: a}}, when: upstream is defined}}\n{tasks}{files}"));
        Vec::from_iter(outcome.findings.iter().map(|it| it.finding.severity))
    };
    assert_eq!(found("listen_prot", ""), [Severity::Warning]);
    assert_eq!(found("listen_prot", "  - debug: msg={{ upstream }}\n"), [Severity::Error]);
    assert_eq!(found("listen_prot | default(1)", ""), []);
    assert_eq!(found("optional_input", ""), []);
}

#[test]
fn an_operand_that_cannot_be_computed_hides_no_misspelling_after_it() {
    let outcome = analyze("  tasks:\n  - {debug: {msg: a}, when: \"(listen_port is acme.tools.open) or listen_prot\"}");
    assert!(outcome.findings.iter().any(|it| it.finding.variable.as_deref() == Some("listen_prot")));
}

#[test]
fn an_undefined_name_in_the_branch_of_a_definition_for_other_platforms_is_a_warning() {
    for name in ["ansible_os_familly", "never_set"] {
        let value = format!("{{% if ansible_os_family == 'Alpine' %}}a{{% elif {name} == 'Debian' %}}b{{% endif %}}");
        let files = format!("-- group_vars/all.yml --\nfolder: \"{value}\"");
        let outcome = analyze(&format!("  tasks:\n  - debug: msg={{{{ folder }}}}\n{files}"));
        let found = outcome.findings.iter().map(|it| (it.finding.severity, it.finding.variable.as_deref()));
        assert_eq!(Vec::from_iter(found), [(Severity::Warning, Some(name))]);
    }
}

#[test]
fn a_misspelling_that_ansible_pardons_is_a_warning() {
    for (keyword, expected) in [
        ("when: 'listen_prot not in []'", Some("listen_prot")),
        ("when: \"listen_prot.number not in (closed | default([]))\"", Some("listen_prot")),
        ("environment: {PATH: '{{ ansible_envv.PATH }}'}", Some("ansible_envv")),
        ("when: 'optional_input not in []'", None),
        ("when: '(listen_prot not in []) | default(true)'", None),
    ] {
        let outcome = analyze(&format!("  tasks:\n  - {{command: a, {keyword}}}"));
        let found = outcome.findings.iter().map(|it| (it.finding.severity, it.finding.variable.as_deref()));
        let expected = expected.map(|name| (Severity::Warning, Some(name)));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{keyword}");
    }
}

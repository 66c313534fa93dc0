//! Results and facts that no recorded case can show, since their modules need Windows or change the system.

use playproof_analyzer::report::Verdict::{self, Fails, Proven, Unknown};

use crate::project::Project;

/// The verdict of `read` after `task`, which registers `result`.
fn verdict(task: &str, read: &str) -> Verdict {
    let project = Project::new(&format!(
        "-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks:\n  - {{{task}, register: result}}\n  \
         - debug: {{msg: \"{{{{ {read} }}}}\"}}\n"
    ));
    let reads = project.analyze("-i one, site.yml --ansible-version 2.21").reads;
    reads.last().expect("the read is reached").verdict
}

#[test]
fn windows_modules_have_their_own_keys() {
    for module in ["win_stat", "ansible.windows.win_stat"] {
        let stat = format!("{module}: {{path: 'C:/Tools'}}");
        assert_eq!(verdict(&stat, "result.stat.exists"), Proven);
        assert_eq!(verdict(&stat, "result.stat.exist"), Fails);
        assert_eq!(verdict(&stat, "result.stat.exists and result.stat.isdir"), Proven);
        assert_eq!(verdict(&stat, "result.stat.mode"), Fails);
    }
    assert_eq!(verdict("win_shell: hostname", "result.stdout_lines"), Proven);
    assert_eq!(verdict("win_shell: hostname", "result.output"), Fails);
    assert_eq!(verdict("win_reg_stat: {path: 'HKLM:/A', name: b}", "result.exists and result.value"), Proven);
    assert_eq!(verdict("win_reg_stat: {path: 'HKLM:/A'}", "result.value"), Fails);
    assert_eq!(verdict("win_updates: {}", "result.reboot_required"), Proven);
}

#[test]
fn systemd_shows_the_state_of_any_unit() {
    assert_eq!(verdict("systemd: {name: cron}", "result.status.ActiveState"), Proven);
    assert_eq!(verdict("systemd: {name: cron}", "result.status.MainPID"), Unknown);
    assert_eq!(verdict("systemd: {daemon_reload: true}", "result.status.ActiveState"), Unknown);
    assert_eq!(verdict("systemd: {name: cron}", "result.stdout"), Fails);
}

//! Results and facts that no recorded case can show, since their modules need Windows or change the system.

use playproof_analyzer::report::Verdict::{self, Fails, MayFail, Proven, Unknown};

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
fn windows_has_its_own_facts() {
    let setup = "setup: {}, vars: {ansible_connection: winrm}";
    for fact in ["ansible_os_name", "ansible_facts.ip_addresses[0]", "ansible_env.SystemRoot"] {
        assert_eq!(verdict(setup, fact), Proven, "{fact}");
        assert_eq!(verdict("setup: {}", fact), Unknown, "{fact}");
    }
    assert_eq!(verdict(setup, "ansible_default_ipv4"), Fails);
    assert_eq!(verdict(setup, "ansible_os_family == 'Windows' or ansible_pkg_mgr"), Proven);
    let least = "setup: {gather_subset: '!all'}, vars: {ansible_shell_type: powershell}";
    assert_eq!([verdict(least, "ansible_hostname"), verdict(least, "ansible_memtotal_mb")], [Proven, Fails]);
}

#[test]
fn a_windows_command_may_skip_itself_and_end_with_a_negative_code() {
    assert_eq!(verdict("win_shell: setup.exe, args: {creates: 'C:/Tools'}", "result.rc"), Proven);
    assert_eq!(verdict("win_shell: setup.exe, args: {creates: 'C:/Tools'}", "result.stdout"), MayFail);
    assert_eq!(verdict("win_shell: setup.exe, failed_when: false", "result.rc < 0 and nowhere"), MayFail);
}

#[test]
fn systemd_shows_the_state_of_any_unit() {
    assert_eq!(verdict("systemd: {name: cron}", "result.status.ActiveState"), Proven);
    assert_eq!(verdict("systemd: {name: cron}", "result.status.MainPID"), Unknown);
    assert_eq!(verdict("systemd: {daemon_reload: true}", "result.status.ActiveState"), Unknown);
    assert_eq!(verdict("systemd: {name: cron}", "result.stdout"), Fails);
}

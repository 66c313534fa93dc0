//! The variables that are Ansible's to define.

const MAGIC: &str = "environment group_names groups hostvars inventory_dir inventory_file inventory_hostname \
    inventory_hostname_short item loop omit play_hosts playbook_dir role_name role_names role_path role_uuid vars \
    template_destpath template_fullpath template_host template_mtime template_path template_run_date template_uid \
    discovered_interpreter_python gather_subset module_setup _task";

/// Whether Ansible itself may define the name: as a fact, a connection variable or a magic one.
pub fn is_ansibles_own(name: &str) -> bool {
    name.starts_with("ansible_") || MAGIC.split_whitespace().any(|magic| magic == name)
}

//! The variables that a task templates to set up its connection, whether or not its action needs one.

/// Ansible's own settings of a connection, each with its aliases. Only the first alias that is defined is templated.
const SETTINGS: &[&[&str]] = &[
    &["ansible_connection"],
    &["ansible_module_compression"],
    &["ansible_shell_type"],
    &["ansible_shell_executable"],
    &["ansible_ssh_host", "ansible_host"],
    &["ansible_ssh_user", "ansible_user"],
    &["ansible_ssh_pass", "ansible_password"],
    &["ansible_ssh_port", "ansible_port"],
    &["ansible_ssh_pipelining", "ansible_pipelining"],
    &["ansible_ssh_timeout", "ansible_timeout"],
    &["ansible_ssh_private_key_file", "ansible_private_key_file"],
    &["ansible_network_os"],
    &["ansible_connection_user"],
    &["ansible_docker_extra_args"],
    &["ansible_become"],
    &["ansible_become_method"],
    &["ansible_become_user"],
    &["ansible_become_password", "ansible_become_pass"],
    &["ansible_become_exe"],
    &["ansible_become_flags"],
];

/// What takes options from variables. It templates every alias that is defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plugin {
    Ssh,
    Winrm,
    Psrp,
    Local,
    Shell,
    Sudo,
    Su,
    Runas,
    /// No plugin, but the choice of the others.
    Executor,
    /// No plugin, but the choice of the one for `become`.
    Become,
    /// No plugin, but the choice of the interpreter that runs a module.
    Python,
}

impl Plugin {
    const ALL: [Plugin; 11] = {
        use Plugin::*;
        [Ssh, Winrm, Psrp, Local, Shell, Sudo, Su, Runas, Executor, Become, Python]
    };

    /// A connection or a method of `become`, by its name.
    pub fn named(name: &str) -> Option<Plugin> {
        Some(match name.rsplit('.').next()? {
            "ssh" | "smart" => Plugin::Ssh,
            "winrm" => Plugin::Winrm,
            "psrp" => Plugin::Psrp,
            "local" => Plugin::Local,
            "sudo" => Plugin::Sudo,
            "su" => Plugin::Su,
            "runas" => Plugin::Runas,
            _ => return None,
        })
    }

    fn variables(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Plugin::Ssh => {
                "ansible_host ansible_ssh_host ansible_port ansible_ssh_port ansible_user ansible_ssh_user \
                 ansible_password ansible_ssh_pass ansible_ssh_password ansible_private_key_file \
                 ansible_ssh_private_key_file ansible_ssh_args ansible_ssh_common_args ansible_ssh_extra_args \
                 ansible_scp_extra_args ansible_sftp_extra_args ansible_ssh_executable ansible_ssh_retries \
                 ansible_ssh_timeout ansible_ssh_transfer_method ansible_pipelining ansible_ssh_pipelining \
                 ansible_host_key_checking ansible_ssh_host_key_checking ansible_control_path ansible_control_path_dir"
            }
            Plugin::Winrm => {
                "ansible_host ansible_winrm_host ansible_port ansible_winrm_port ansible_user ansible_winrm_user \
                 ansible_password ansible_winrm_pass ansible_winrm_password ansible_winrm_scheme ansible_winrm_path \
                 ansible_winrm_transport ansible_winrm_connection_timeout"
            }
            Plugin::Psrp => {
                "ansible_host ansible_psrp_host ansible_port ansible_psrp_port ansible_user ansible_psrp_user \
                 ansible_password ansible_winrm_pass ansible_winrm_password ansible_psrp_protocol ansible_psrp_auth"
            }
            Plugin::Local => "ansible_pipelining",
            Plugin::Shell => {
                "ansible_remote_tmp ansible_async_dir ansible_system_tmpdirs ansible_admin_users \
                 ansible_common_remote_group ansible_shell_allow_world_readable_temp"
            }
            Plugin::Sudo => {
                "ansible_become_password ansible_become_pass ansible_become_user ansible_become_exe \
                 ansible_become_flags ansible_sudo_pass ansible_sudo_user ansible_sudo_exe ansible_sudo_flags"
            }
            Plugin::Su => {
                "ansible_become_password ansible_become_pass ansible_become_user ansible_become_exe \
                 ansible_become_flags ansible_su_pass ansible_su_user ansible_su_exe ansible_su_flags"
            }
            Plugin::Runas => {
                "ansible_become_password ansible_become_pass ansible_become_user ansible_become_flags \
                 ansible_runas_pass ansible_runas_user ansible_runas_flags"
            }
            Plugin::Executor => "ansible_connection ansible_become",
            Plugin::Become => "ansible_become_method",
            Plugin::Python => "ansible_python_interpreter",
        };
        names.split_whitespace()
    }

    /// Those that came with 2.19.
    fn later_variables(self) -> &'static [&'static str] {
        match self {
            Plugin::Local => &["ansible_local_become_success_timeout", "ansible_local_become_strip_preamble"],
            Plugin::Sudo => &["ansible_sudo_chdir"],
            _ => &[],
        }
    }
}

/// Where the tables above list one name. Each task asks, so it is looked up once for the variable.
#[derive(Clone, Copy, PartialEq)]
pub struct Uses {
    /// Its row of the settings, and its place among the aliases.
    pub setting: Option<(u8, u8)>,
    /// By plugin, its place among that one's variables.
    places: [Option<u8>; Plugin::ALL.len()],
}

impl Uses {
    /// With `later`, also as a variable that came with 2.19.
    pub fn of(name: &str, later: bool) -> Uses {
        let place = |plugin: Plugin| {
            let later = plugin.later_variables().iter().copied().filter(|_| later);
            plugin.variables().chain(later).position(|other| other == name).map(|at| at as u8)
        };
        let in_row = |(aliases, row): (&&[&str], u8)| Some((row, aliases.iter().position(|it| *it == name)? as u8));
        Uses { setting: SETTINGS.iter().zip(0..).find_map(in_row), places: Plugin::ALL.map(place) }
    }

    pub fn place_in(self, plugin: Plugin) -> Option<u8> {
        self.places[plugin as usize]
    }
}

/// Every name above, once.
pub fn variables() -> &'static [&'static str] {
    static ALL: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| {
        let of_plugins =
            Plugin::ALL.into_iter().flat_map(|it| it.variables().chain(it.later_variables().iter().copied()));
        let mut names = Vec::from_iter(SETTINGS.concat().into_iter().chain(of_plugins));
        names.sort_unstable();
        names.dedup();
        names
    });
    &ALL
}

//! The facts that `setup` gathers, and which `gather_subset` brings each. The data is `facts.txt`.

use std::sync::OnceLock;

use derive_more::BitOr;
use playproof_graph::{Name, NameMap, Version};

use super::{
    Arg, Presence, Shape,
    notation::{Reader, Table},
};

#[derive(Debug)]
pub struct Fact {
    /// Without the `ansible_` prefix.
    pub name: Name,
    pub collector: Collectors,
    pub shape: &'static Shape,
    /// Every ordinary Linux host has it.
    pub certain: bool,
    /// It identifies the platform, as `architecture` and `pkg_mgr` do.
    pub platform: bool,
}

/// A set of the collectors that `setup` is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BitOr)]
pub struct Collectors(u64);

impl Collectors {
    pub const EMPTY: Collectors = Collectors(0);
    pub const ALL: Collectors = Collectors((1 << COLLECTORS.len()) - 1);

    pub(super) const fn bit(position: usize) -> Collectors {
        Collectors(1 << position)
    }

    pub fn contains(self, other: Collectors) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn intersects(self, other: Collectors) -> bool {
        self.0 & other.0 != 0
    }

    /// The collector with this name, or that has it as an alias.
    fn named(subset: &str) -> Collectors {
        let position = COLLECTORS.iter().position(|c| c.name == subset || c.aliases.contains(&subset));
        position.map_or(Collectors::EMPTY, Collectors::bit)
    }
}

/// The collector that also gives each network interface a fact of its own.
pub const NETWORK: Collectors = Collectors(1);

/// The collectors that a `gather_subset` runs. One that is named outright beats any exclusion.
pub fn collectors(gather_subset: &[&str], ansible: Version) -> Collectors {
    let subsets = || gather_subset.iter().flat_map(|subset| subset.split(',')).map(str::trim);
    let everything = gather_subset.is_empty() || subsets().any(|subset| subset == "all");
    let excluded = |name: &str| subsets().any(|subset| subset.strip_prefix('!') == Some(name));
    let mut chosen = subsets().map(Collectors::named).fold(Collectors::named("gather_subset"), |all, set| all | set);
    for collector in COLLECTORS {
        let wanted = if collector.minimal { !excluded("min") } else { everything && !excluded("all") };
        // Under `all`, each alias asks for the collector too, so excluding only an alias removes nothing.
        if wanted && !excluded(collector.name) {
            chosen = chosen | Collectors::named(collector.name);
        }
    }
    if everything && !excluded("all") {
        // `!min` excludes names only, which leaves the aliases that `all` asked for.
        let aliased = COLLECTORS.iter().filter(|c| !c.aliases.is_empty() && !excluded(c.name));
        chosen = aliased.map(|c| Collectors::named(c.name)).fold(chosen, |all, set| all | set);
    }
    let needs =
        REQUIREMENTS.iter().filter(|(name, since, _)| ansible >= *since && chosen.contains(Collectors::named(name)));
    needs.flat_map(|(_, _, needed)| *needed).map(|name| Collectors::named(name)).fold(chosen, |all, set| all | set)
}

/// The fact with this name, which is given without its `ansible_` prefix.
pub fn fact(name: &str, ansible: Version) -> Option<&'static Fact> {
    table(ansible).get(&Name::from_existing(name)?)
}

pub fn all(ansible: Version) -> impl Iterator<Item = &'static Fact> {
    table(ansible).values()
}

/// The values that `ansible_pkg_mgr` takes in a family.
pub fn package_managers(family: &str) -> &'static [&'static str] {
    match family {
        "Debian" => &["apt"],
        "RedHat" => &["dnf", "yum", "dnf5", "atomic_container"],
        "Suse" => &["zypper"],
        "Archlinux" => &["pacman"],
        "Alpine" => &["apk"],
        "Gentoo" => &["portage"],
        "Altlinux" => &["apt_rpm"],
        "ClearLinux" => &["swupd"],
        "OpenWrt" => &["opkg"],
        "Darwin" => &["homebrew", "macports"],
        "FreeBSD" => &["pkgng"],
        "OpenBSD" => &["openbsd_pkg"],
        "NetBSD" => &["pkgin"],
        "Solaris" => &["pkg5", "pkgin", "svr4pkg"],
        "AIX" => &["installp"],
        _ => &["unknown"],
    }
}

/// The fact of one network interface, such as `ansible_eth0`.
pub fn interface() -> &'static Shape {
    static INTERFACE: OnceLock<&Shape> = OnceLock::new();
    // The oldest version's keys are those that every version has, and the map is open.
    INTERFACE
        .get_or_init(|| Reader::new(&TABLE, Version::OLDEST_ANSIBLE, &|_| Arg::Absent).entry("@interface").into_shape())
}

/// An interface's name is one word, has a digit, or starts with the word for a kind of device.
pub fn looks_like_interface(name: &str) -> bool {
    const DEVICES: [&str; 16] = [
        "bond", "br", "bridge", "cilium", "docker", "en", "eth", "kube", "ovs", "tap", "team", "tun", "veth", "vlan",
        "vxlan", "wg",
    ];
    name.contains(|letter: char| letter.is_ascii_digit())
        || name.split_once('_').is_none_or(|(first, _)| DEVICES.contains(&first))
}

/// Whether this variable, given with its prefix, configures the connection, and so is never a fact.
pub fn is_connection_variable(name: &str) -> bool {
    let Some(name) = name.strip_prefix("ansible_") else { return false };
    if name.starts_with("ssh_host_key_") && name.contains("_public") {
        return false;
    }
    let first_word = name.split('_').next().unwrap_or(name);
    CONNECTION_SETTINGS.contains(&name) || CONNECTION_PLUGINS.contains(&first_word) || name.ends_with("_interpreter")
}

/// Whether the fact comes from a built-in module other than `setup`, and so is not a network interface.
pub fn is_from_another_module(name: &str) -> bool {
    module_that_gives(name).is_some()
}

/// The built-in module other than `setup` that gives this fact.
pub fn module_that_gives(name: &str) -> Option<&'static str> {
    match name {
        "packages" => Some("package_facts"),
        "services" => Some("service_facts"),
        "mount_points" | "aggregate_mounts" => Some("mount_facts"),
        _ => name.starts_with("getent_").then_some("getent"),
    }
}

/// `ansible_distribution`, with the `ansible_os_family` and `ansible_system` that it implies.
pub const DISTRIBUTIONS: &[(&str, &str, &str)] = &[
    ("Debian", "Debian", "Linux"),
    ("Ubuntu", "Debian", "Linux"),
    ("Raspbian", "Debian", "Linux"),
    ("Linux Mint", "Debian", "Linux"),
    ("Devuan", "Debian", "Linux"),
    ("Kali", "Debian", "Linux"),
    ("Pop!_OS", "Debian", "Linux"),
    ("RedHat", "RedHat", "Linux"),
    ("CentOS", "RedHat", "Linux"),
    ("Fedora", "RedHat", "Linux"),
    ("Rocky", "RedHat", "Linux"),
    ("AlmaLinux", "RedHat", "Linux"),
    ("OracleLinux", "RedHat", "Linux"),
    ("Amazon", "RedHat", "Linux"),
    ("Scientific", "RedHat", "Linux"),
    ("CloudLinux", "RedHat", "Linux"),
    ("Alibaba", "RedHat", "Linux"),
    ("EulerOS", "RedHat", "Linux"),
    ("openEuler", "RedHat", "Linux"),
    ("Kylin Linux Advanced Server", "RedHat", "Linux"),
    ("SLES", "Suse", "Linux"),
    ("SLES_SAP", "Suse", "Linux"),
    ("openSUSE", "Suse", "Linux"),
    ("openSUSE Leap", "Suse", "Linux"),
    ("openSUSE Tumbleweed", "Suse", "Linux"),
    ("Archlinux", "Archlinux", "Linux"),
    ("Manjaro", "Archlinux", "Linux"),
    ("Alpine", "Alpine", "Linux"),
    ("Gentoo", "Gentoo", "Linux"),
    ("Slackware", "Slackware", "Linux"),
    ("Altlinux", "Altlinux", "Linux"),
    ("Clear Linux OS", "ClearLinux", "Linux"),
    ("Flatcar", "Flatcar", "Linux"),
    ("Flatcar Container Linux by Kinvolk", "Flatcar Container Linux by Kinvolk", "Linux"),
    ("Coreos", "Coreos", "Linux"),
    ("OpenWrt", "OpenWrt", "Linux"),
    ("MacOSX", "Darwin", "Darwin"),
    ("FreeBSD", "FreeBSD", "FreeBSD"),
    ("OpenBSD", "OpenBSD", "OpenBSD"),
    ("NetBSD", "NetBSD", "NetBSD"),
    ("Solaris", "Solaris", "SunOS"),
    ("SmartOS", "Solaris", "SunOS"),
    ("AIX", "AIX", "AIX"),
    ("Microsoft Windows", "Windows", "Win32NT"),
];

static TABLE: Table = Table::new(include_str!("facts.txt"));

struct Collector {
    name: &'static str,
    /// It is part of the subset `min`.
    minimal: bool,
    /// Other names by which a subset can ask for it.
    aliases: &'static [&'static str],
}

const fn minimal(name: &'static str, aliases: &'static [&'static str]) -> Collector {
    Collector { name, minimal: true, aliases }
}

const fn further(name: &'static str, aliases: &'static [&'static str]) -> Collector {
    Collector { name, minimal: false, aliases }
}

/// A collector's place here is its bit in [`Collectors`].
const COLLECTORS: &[Collector] = &[
    further("network", &["interfaces", "default_ipv4", "default_ipv6", "all_ipv4_addresses", "all_ipv6_addresses"]),
    further("hardware", &["processor", "processor_cores", "processor_count", "mounts", "devices"]),
    further(
        "virtual",
        &["virtualization_type", "virtualization_role", "virtualization_tech_guest", "virtualization_tech_host"],
    ),
    further("chroot", &["is_chroot"]),
    further("facter", &[]),
    further("fibre_channel_wwn", &[]),
    further("iscsi", &[]),
    further("loadavg", &[]),
    further("nvme", &[]),
    further("ohai", &[]),
    further("systemd", &[]),
    minimal("apparmor", &[]),
    minimal("caps", &["system_capabilities", "system_capabilities_enforced"]),
    minimal("cmdline", &[]),
    minimal("date_time", &[]),
    minimal(
        "distribution",
        &["distribution_version", "distribution_release", "distribution_major_version", "os_family"],
    ),
    minimal("dns", &[]),
    minimal("env", &[]),
    minimal("fips", &[]),
    minimal("gather_subset", &[]),
    minimal("local", &[]),
    minimal("lsb", &[]),
    minimal("pkg_mgr", &[]),
    minimal(
        "platform",
        &["system", "kernel", "kernel_version", "machine", "python_version", "architecture", "machine_id"],
    ),
    minimal("python", &[]),
    minimal("selinux", &[]),
    minimal("service_mgr", &[]),
    minimal(
        "ssh_pub_keys",
        &[
            "ssh_host_pub_keys",
            "ssh_host_key_dsa_public",
            "ssh_host_key_rsa_public",
            "ssh_host_key_ecdsa_public",
            "ssh_host_key_ed25519_public",
        ],
    ),
    minimal(
        "user",
        &[
            "user_id",
            "user_uid",
            "user_gid",
            "user_gecos",
            "user_dir",
            "user_shell",
            "real_user_id",
            "effective_user_id",
            "effective_group_ids",
        ],
    ),
];

/// A collector, and from which version it brings which others. Those others need none themselves.
const REQUIREMENTS: &[(&str, Version, &[&str])] = &[
    ("network", Version(2, 5), &["distribution", "platform"]),
    ("hardware", Version(2, 5), &["platform"]),
    ("service_mgr", Version(2, 5), &["distribution", "platform"]),
    ("pkg_mgr", Version(2, 6), &["distribution"]),
];

const CONNECTION_SETTINGS: &[&str] = &[
    "async_dir",
    "connection",
    "connection_user",
    "executable",
    "host",
    "host_key_checking",
    "module_compression",
    "network_os",
    "pass",
    "password",
    "pipelining",
    "port",
    "private_key",
    "private_key_file",
    "remote_tmp",
    "shell_executable",
    "shell_type",
    "timeout",
    "user",
];

/// Each has variables of the form `ansible_PLUGIN_OPTION`.
const CONNECTION_PLUGINS: &[&str] =
    &["become", "doas", "httpapi", "kubectl", "paramiko", "psrp", "runas", "scp", "sftp", "ssh", "su", "sudo", "winrm"];

fn table(ansible: Version) -> &'static NameMap<Fact> {
    static TABLES: FactTables = FactTables::new();
    TABLES.of(&TABLE, ansible, COLLECTORS.iter().map(|collector| collector.name), 0)
}

const SERIES: usize = Version::NEWEST_ANSIBLE.1 as usize + 1;

/// The facts of one table, read once for each version.
pub(super) struct FactTables([OnceLock<NameMap<Fact>>; SERIES]);

impl FactTables {
    pub const fn new() -> FactTables {
        FactTables([const { OnceLock::new() }; SERIES])
    }

    /// `collectors` name the table's entries, in the order of their bits.
    pub fn of(
        &self,
        table: &Table,
        ansible: Version,
        collectors: impl Iterator<Item = &'static str>,
        first_bit: usize,
    ) -> &NameMap<Fact> {
        let ansible = ansible.clamp(Version::OLDEST_ANSIBLE, Version::NEWEST_ANSIBLE);
        self.0[usize::from(ansible.1)].get_or_init(|| {
            let reader = Reader::new(table, ansible, &|_| Arg::Absent);
            let platform = reader.entry("@platform_facts");
            let mut facts = NameMap::default();
            for (position, collector) in collectors.enumerate() {
                for key in reader.entry(collector).keys {
                    let fact = Fact {
                        name: key.name,
                        collector: Collectors::bit(first_bit + position),
                        shape: key.shape,
                        certain: key.presence == Presence::Always,
                        platform: platform.get(&key.name).is_some(),
                    };
                    facts.insert(key.name, fact);
                }
            }
            facts
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEWEST: Version = Version::NEWEST_ANSIBLE;

    /// Which of a few telling facts this subset gathers.
    fn gathered(subset: &[&str]) -> String {
        let chosen = collectors(subset, NEWEST);
        let mut names = vec!["hostname", "os_family", "env", "memtotal_mb", "default_ipv4"];
        names.retain(|name| chosen.contains(fact(name, NEWEST).unwrap().collector));
        names.join(" ")
    }

    #[test]
    fn subsets_choose_collectors() {
        assert_eq!(collectors(&[], NEWEST), Collectors::ALL);
        assert_eq!(gathered(&["!all"]), "hostname os_family env");
        assert_eq!(gathered(&["!hardware"]), "hostname os_family env");
        assert_eq!(gathered(&["all", "!hardware"]), "hostname os_family env default_ipv4");
        assert_eq!(gathered(&["all", "!mounts"]), "hostname os_family env memtotal_mb default_ipv4");
        assert_eq!(gathered(&["all", "!min"]), "hostname os_family memtotal_mb default_ipv4");
        assert_eq!(gathered(&["!all, mounts"]), "hostname os_family env memtotal_mb");
        assert_eq!(gathered(&["!all", "!min"]), "");
        assert_eq!(gathered(&["!all", "!min", "network"]), "hostname os_family default_ipv4");
    }

    #[test]
    fn facts_know_their_version_and_certainty() {
        assert!(fact("loadavg", Version(2, 13)).is_none() && fact("loadavg", Version(2, 14)).is_some());
        assert!(fact("memtotal_mb", NEWEST).unwrap().certain && !fact("lvm", NEWEST).unwrap().certain);
        assert!(fact("pkg_mgr", NEWEST).unwrap().platform && !fact("hostname", NEWEST).unwrap().platform);
        let address = |name| fact(name, NEWEST).unwrap().shape.key("address").unwrap().presence;
        assert_eq!((address("default_ipv4"), address("default_ipv6")), (Presence::Always, Presence::Maybe));
        assert_eq!(fact("interfaces", NEWEST).unwrap().collector, NETWORK);
        assert_eq!(interface().key("ipv4").unwrap().presence, Presence::Maybe);
    }

    #[test]
    fn no_fact_is_a_connection_variable() {
        assert!(all(NEWEST).all(|fact| !is_connection_variable(&format!("ansible_{}", fact.name))));
        let names = ["ansible_user", "ansible_ssh_host", "ansible_become", "ansible_python_interpreter"];
        assert!(names.into_iter().all(is_connection_variable));
    }
}

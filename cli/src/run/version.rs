//! Which Ansible to judge by when the user does not say.
//!
//! A project asks for a range. Like pip, playproof takes the installed version if it is in the range, and otherwise
//! the newest that is. The oldest would be a poor guess, since a stated minimum is rarely kept up to date.

use std::{
    env, fmt,
    path::{Path, PathBuf},
};

use playproof_graph::{Version, db::Database, fs};
use serde::Deserialize;

use crate::{Workspace, sources::relative};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// By a flag, or in `playproof.yml`.
    Given,
    /// The newest that this file allows.
    Project(String),
    Installed,
    Newest,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Given => f.write_str("as given"),
            Origin::Project(file) => write!(f, "the newest that {file} allows"),
            Origin::Installed => f.write_str("installed"),
            Origin::Newest => f.write_str("the newest known"),
        }
    }
}

/// `target` is the absolute path of the run's first playbook or role.
pub fn choose(db: &Database, workspace: &Workspace, cwd: &Path, target: &Path) -> (Version, Origin) {
    let (allowed, origin) = allowed(db, workspace, cwd, target);
    match installed(db, workspace).filter(|version| allowed.contains(version)) {
        Some(version) => (version, Origin::Installed),
        None => (allowed[allowed.len() - 1], origin),
    }
}

/// The versions that the project allows, oldest first and never none, with what bounds the newest.
pub fn allowed(db: &Database, workspace: &Workspace, cwd: &Path, target: &Path) -> (Vec<Version>, Origin) {
    let mut allowed: Vec<Version> =
        (Version::OLDEST_ANSIBLE.1..=Version::NEWEST_ANSIBLE.1).map(|y| Version(2, y)).collect();
    let mut origin = Origin::Newest;
    let within = target.ancestors().chain(cwd.ancestors());
    for dir in within.filter(|dir| *dir == target || dir.starts_with(&workspace.root)) {
        for (name, read) in REQUIREMENTS {
            let file = dir.join(name);
            let Some(bounds) = fs::text(db, &file).ok().and_then(|text| read(&text)) else { continue };
            let left: Vec<_> = allowed.iter().copied().filter(|&version| bounds.allow(version)).collect();
            if !left.is_empty() {
                if origin == Origin::Newest || left.last() != allowed.last() {
                    origin = Origin::Project(relative(&file, &workspace.cwd));
                }
                allowed = left;
            }
        }
    }
    (allowed, origin)
}

type Reader = fn(&str) -> Option<Bounds>;

/// The most specific first: one that contradicts those before it is passed over.
const REQUIREMENTS: [(&str, Reader); 3] = [
    ("requirements.txt", pip_requirement),
    ("meta/runtime.yml", collection_requirement),
    ("meta/main.yml", role_requirement),
];

/// A version specifier such as `>=2.16.4,<2.18`.
struct Bounds {
    specifier: String,
    /// The numbers are those of the `ansible` package, not of ansible-core.
    of_package: bool,
}

impl Bounds {
    /// Whether some release of this series of ansible-core fits.
    fn allow(&self, core: Version) -> bool {
        // From 2.11, the package has a major version for each series of ansible-core: 4 holds 2.11.
        let series = match core.1 {
            10 if self.of_package => vec![vec![2, 10], vec![3]],
            11.. if self.of_package => vec![vec![u32::from(core.1) - 7]],
            _ => vec![vec![2, u32::from(core.1)]],
        };
        series.iter().any(|series| self.specifier.split(',').all(|clause| clause_allows(clause.trim(), series)))
    }
}

fn clause_allows(clause: &str, series: &[u32]) -> bool {
    let (operator, number) = clause.split_at(clause.find(|c: char| c.is_ascii_digit()).unwrap_or(clause.len()));
    let bound: Vec<u32> = number.split('.').map_while(|part| part.trim().parse().ok()).collect();
    let shares = |depth: usize| series.iter().zip(&bound).take(depth).all(|(ours, theirs)| ours == theirs);
    let (head, rest) = bound.split_at(bound.len().min(series.len()));
    match operator.trim() {
        "==" | "===" => shares(bound.len()),
        ">=" | ">" => series >= head,
        "~=" => series >= head && shares(bound.len().saturating_sub(1)),
        "<=" => series <= head,
        "<" => series < head || (series == head && rest.iter().any(|&part| part > 0)),
        _ => true,
    }
}

fn pip_requirement(text: &str) -> Option<Bounds> {
    let requirement = |wanted: &[&str]| {
        text.lines().find_map(|line| {
            let line = line.split(['#', ';', '\\']).next()?.trim();
            let (name, specifier) = line.split_at(line.find(['=', '<', '>', '~', '!'])?);
            wanted.contains(&&*name.trim().to_lowercase().replace('_', "-")).then(|| specifier.to_owned())
        })
    };
    let core = requirement(&["ansible-core", "ansible-base"]).map(|specifier| Bounds { specifier, of_package: false });
    core.or_else(|| requirement(&["ansible"]).map(|specifier| Bounds { specifier, of_package: true }))
}

fn collection_requirement(text: &str) -> Option<Bounds> {
    #[derive(Deserialize)]
    struct Runtime {
        requires_ansible: String,
    }
    Some(Bounds { specifier: serde_yaml::from_str::<Runtime>(text).ok()?.requires_ansible, of_package: false })
}

fn role_requirement(text: &str) -> Option<Bounds> {
    #[derive(Deserialize)]
    struct Meta {
        galaxy_info: GalaxyInfo,
    }
    #[derive(Deserialize)]
    struct GalaxyInfo {
        min_ansible_version: String,
    }
    let least = serde_yaml::from_str::<Meta>(text).ok()?.galaxy_info.min_ansible_version;
    Some(Bounds { specifier: format!(">={least}"), of_package: false })
}

/// The version in the `release.py` of the environment that the first `ansible-playbook` on `PATH` belongs to.
fn installed(db: &Database, workspace: &Workspace) -> Option<Version> {
    let mut programs =
        env::split_paths(workspace.env.get("PATH")?).map(|dir| workspace.cwd.join(dir).join("ansible-playbook"));
    let program =
        PathBuf::from(fs::canonical(db, &programs.find(|path| fs::kind(db, path) == fs::Kind::File)?).as_str());
    let libraries = fs::list(db, &program.parent()?.parent()?.join("lib"));
    let pythons = libraries
        .iter()
        .rev()
        .filter(|dir| dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python")));
    pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|packages| python.join(packages))).find_map(
        |packages| {
            let text = fs::text(db, &packages.join("ansible/release.py")).ok()?;
            text.lines()
                .find_map(|line| line.strip_prefix("__version__"))?
                .trim_matches([' ', '=', '\'', '"'])
                .parse()
                .ok()
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const INSTALLED: [(&str, &str); 2] = [
        ("/venv/bin/ansible-playbook", ""),
        ("/venv/lib/python3.12/site-packages/ansible/release.py", "__version__ = '2.17.3'\n"),
    ];

    fn chosen(files: &[(&str, &str)]) -> String {
        let db = Database::in_memory(files.iter().map(|(name, text)| (Path::new("/p").join(name), text.to_string())));
        let workspace = Workspace::new(&db, "/p".into(), [("PATH".to_owned(), "/bin:/venv/bin".to_owned())].into());
        let (version, origin) = choose(&db, &workspace, Path::new("/p"), Path::new("/p/site.yml"));
        format!("{version} {origin}")
    }

    #[test]
    fn pip_requirements() {
        for (line, version) in [
            ("ansible==9.13.0", "2.16"),
            ("ansible==3.4.0", "2.10"),
            ("ansible == 2.9.27 # old", "2.9"),
            ("ansible>=4,<6", "2.12"),
            ("ansible~=8.5", "2.15"),
            ("ansible-core>=2.15,<2.17,!=2.16.1", "2.16"),
            ("ansible-core<2.14.3", "2.14"),
            ("ansible_core~=2.18.0", "2.18"),
            ("ansible-lint==6.0\nansible-core==2.13.*", "2.13"),
        ] {
            let expected = format!("{version} the newest that requirements.txt allows");
            assert_eq!(chosen(&[("requirements.txt", line)]), expected, "{line}");
        }
    }

    #[test]
    fn the_project_comes_before_what_is_installed() {
        let with = |file| chosen(&[INSTALLED[0], INSTALLED[1], file]);
        assert_eq!(with(("meta/runtime.yml", "requires_ansible: '>=2.14.0'")), "2.17 installed");
        let capped = with(("meta/runtime.yml", "requires_ansible: '>=2.14.0,<2.16.0'"));
        assert_eq!(capped, "2.15 the newest that meta/runtime.yml allows");
        let newer = with(("meta/main.yml", "galaxy_info: {min_ansible_version: 2.20}"));
        assert_eq!(newer, format!("{} the newest that meta/main.yml allows", Version::NEWEST_ANSIBLE));
        assert_eq!(chosen(&[]), format!("{} the newest known", Version::NEWEST_ANSIBLE));
    }
}

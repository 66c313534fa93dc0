//! A Molecule scenario, as the `ansible-playbook` commands that Molecule would run for it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use playproof_graph::{
    Problem,
    db::Database,
    fs::{self, Kind},
    inventory::molecule::{Environment, project_of},
    yaml::{self, Node},
};

/// The steps beside `converge` that run on the platforms. `create` and `destroy` are the driver's.
const STEPS: [&str; 4] = ["prepare", "side_effect", "verify", "cleanup"];

/// What Molecule adds to every inventory.
pub const VARIABLES: [&str; 6] = [
    "molecule_file",
    "molecule_ephemeral_directory",
    "molecule_scenario_directory",
    "molecule_yml",
    "molecule_instance_config",
    "molecule_no_log",
];

/// The options of `[defaults]` that bear on variables, each with its variable in the environment.
const OPTIONS: [(&str, &str); 8] = [
    ("roles_path", "ANSIBLE_ROLES_PATH"),
    ("collections_path", "ANSIBLE_COLLECTIONS_PATH"),
    ("gathering", "ANSIBLE_GATHERING"),
    ("hash_behaviour", "ANSIBLE_HASH_BEHAVIOUR"),
    ("inject_facts_as_vars", "ANSIBLE_INJECT_FACT_VARS"),
    ("jinja2_native", "ANSIBLE_JINJA2_NATIVE"),
    ("jinja2_extensions", "ANSIBLE_JINJA2_EXTENSIONS"),
    ("allow_broken_conditionals", "ANSIBLE_ALLOW_BROKEN_CONDITIONALS"),
];

/// Paths are absolute. The commands run in the scenario's folder.
pub struct Scenario {
    pub converge: Option<PathBuf>,
    /// The playbooks of the other steps.
    pub others: Vec<PathBuf>,
    /// Without hosts, the scenario leaves them to a base that is named only on Molecule's command line.
    pub has_hosts: bool,
    pub inventories: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}

impl Scenario {
    pub fn load(db: &Database, folder: &Path) -> Result<Scenario, Problem> {
        let (project, own_env) = (project_of(folder), Environment::of(folder));
        let base = project.ancestors().map(|dir| dir.join(".config/molecule/config.yml")).find(|it| fs::exists(db, it));
        let files: Vec<PathBuf> = base.into_iter().chain([folder.join("molecule.yml")]).collect();
        let parse = |file: &PathBuf| yaml::parse(&fs::text(db, file)?, fs::canonical(db, file));
        let documents = files.iter().map(parse).collect::<Result<Vec<Node>, _>>()?;
        // The scenario overrides the base. Molecule 25 has an `ansible` section for what was in `provisioner`.
        let sections = || documents.iter().rev().flat_map(|it| [it.get("ansible"), it.get("provisioner")]).flatten();
        let setting =
            |keys: &[&str]| sections().find_map(|section| keys.iter().try_fold(section, |at, key| at.get(key)));
        let text = |node: &Node| node.as_str().map_or_else(|| node.truthy().to_string(), |text| own_env.expand(text));
        let path = |node: &Node| fs::normalize(&folder.join(text(node)));
        let playbook = |step: &str| setting(&["playbooks", step]).map_or(folder.join(format!("{step}.yml")), path);
        let exists = |file: &PathBuf| fs::kind(db, file) == Kind::File;
        let converge = [playbook("converge"), folder.join("playbook.yml")].into_iter().find(exists);
        let others = STEPS.into_iter().map(playbook).filter(exists).collect();

        let link = |key: &str| setting(&["inventory", "links", key]).map(path);
        // Variables are found beside a source, so a linked folder of them is reached through its parent.
        let linked = link("hosts").or_else(|| {
            let parent = link("group_vars").or_else(|| link("host_vars"))?.parent()?.to_owned();
            fs::list(db, &parent).iter().find(|it| it.file_stem().is_some_and(|stem| stem == "hosts")).cloned()
        });
        let has_hosts = linked.is_some()
            || setting(&["inventory", "hosts"]).is_some()
            || documents.iter().any(|document| document.get("platforms").is_some_and(Node::truthy));
        let inventories = files.iter().cloned().chain(linked).collect();

        let mut env = BTreeMap::new();
        for (option, name) in OPTIONS {
            let value =
                setting(&["config_options", "defaults", option]).or_else(|| setting(&["cfg", "defaults", option]));
            env.extend(value.map(|value| (name.to_owned(), text(value))));
        }
        for (name, value) in setting(&["env"]).and_then(Node::as_map).unwrap_or_default() {
            env.extend(name.as_str().map(|name| (name.to_owned(), text(value))));
        }
        env.extend(own_env.0.into_iter().map(|(name, value)| (name.to_owned(), value)));
        let beside = [project.parent().unwrap_or(project).to_owned(), project.join("roles")];
        let roles =
            env.remove("ANSIBLE_ROLES_PATH").into_iter().chain(beside.iter().map(|it| it.display().to_string()));
        env.insert("ANSIBLE_ROLES_PATH".to_owned(), roles.collect::<Vec<_>>().join(":"));
        Ok(Scenario { converge, others, has_hosts, inventories, env })
    }
}

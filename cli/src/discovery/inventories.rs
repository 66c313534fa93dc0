//! The inventories of a repository, and which of them go with a playbook.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use playproof_analyzer::questions::check::Origin;
use playproof_graph::{
    Version,
    config::Config,
    db::Database,
    fs::{self, Kind},
    inventory::{ALL, Inventory},
};

use super::{Listing, has_word, is_test, playbooks::EntryPlaybook};
use crate::workspace::Workspace;

const NAMES: [&str; 3] = ["hosts", "inventory", "inventories"];
const ENVIRONMENTS: [&str; 9] =
    ["environments", "production", "prod", "staging", "stage", "development", "dev", "testing", "qa"];
const SAMPLES: [&str; 10] =
    ["dummy", "sample", "samples", "example", "examples", "dist", "template", "cookiecutter", "contrib", "demo"];
/// Of a project's real inventories, this many are tried with each playbook.
const MOST_PER_PLAYBOOK: usize = 4;

pub(super) struct Inventories(Vec<Candidate>);

struct Candidate {
    sources: Vec<PathBuf>,
    inventory: Inventory,
    class: Class,
}

/// From the least telling to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Test,
    /// Its only hosts are the controller.
    Local,
    /// It is named as a sample, or has no hosts.
    Sample,
    Real,
}

pub(super) struct Choice {
    /// Empty for the configured inventory, or for none.
    pub sources: Vec<PathBuf>,
    pub needs_stand_ins: bool,
    pub origin: Origin,
}

impl Inventories {
    pub fn find(db: &Database, workspace: &Workspace, listing: &Listing) -> Inventories {
        let root = &workspace.cwd;
        let load = |sources: Vec<PathBuf>| Candidate::load(db, root, sources);
        let mut folders = IndexMap::<&Path, Vec<Candidate>>::new();
        for file in listing.rest.iter().filter(|file| may_be_inventory(db, root, file)) {
            let candidate = load(vec![file.clone()]);
            let Inventory { unread, groups, .. } = &candidate.inventory;
            let is_sound = unread.iter().all(|(cause, _)| !cause.is_fault());
            let is_named = has_word(Path::new(file.file_name().unwrap_or_default()), &NAMES);
            if is_sound && (groups.len() > 2 || !unread.is_empty() || (is_named && candidate.has_hosts())) {
                folders.entry(file.parent().unwrap_or(root)).or_default().push(candidate);
            }
        }
        let configured = listing.configs.iter().filter_map(|file| {
            let dir = file.parent()?;
            Some(existing(db, dir, &Config::load(db, dir, &workspace.env))).filter(|sources| !sources.is_empty())
        });
        let mut all: Vec<Candidate> = configured.map(load).collect();
        for (folder, candidates) in folders {
            // Files that only add groups are parts of one inventory. Several with hosts are as many inventories.
            let is_one = candidates.len() > 1 && candidates.iter().filter(|it| it.has_hosts()).count() <= 1;
            if is_one && has_word(folder.strip_prefix(root).unwrap_or(folder), &NAMES) {
                all.push(load(candidates.into_iter().flat_map(|candidate| candidate.sources).collect()));
            } else {
                all.extend(candidates);
            }
        }
        Inventories(all)
    }

    /// The configured inventory if it is there, else the nearest that has the playbook's groups. Never empty.
    pub fn choose(&self, db: &Database, dir: &Path, config: &Config, playbook: &EntryPlaybook) -> Vec<Choice> {
        let configured = existing(db, dir, config);
        let is_whole = configured.len() == config.inventory.len();
        let configured = (!configured.is_empty()).then(|| Candidate::load(db, dir, configured));
        let rank = |candidate: &Candidate| {
            let nearness = candidate.sources[0].iter().zip(&playbook.path).take_while(|(a, b)| a == b).count();
            (candidate.shared_groups(playbook) > 0, nearness, candidate.class)
        };
        let mut ranked: Vec<&Candidate> =
            self.0.iter().filter(|candidate| candidate.may_serve(dir, playbook)).collect();
        ranked.sort_by_key(|it| {
            let depth = it.sources[0].components().count();
            Reverse((rank(it), it.shared_groups(playbook), it.sources.len(), Reverse(depth)))
        });
        // A configured inventory that is only a placeholder gives way to one that has the playbook's groups.
        let configured = configured.filter(|it| {
            it.shared_groups(playbook) > 0 || ranked.first().is_none_or(|best| best.shared_groups(playbook) == 0)
        });
        let Some(best) = configured.as_ref().or(ranked.first().copied()) else {
            return vec![Choice { sources: Vec::new(), needs_stand_ins: true, origin: Origin::Sample }];
        };
        let mut choices = vec![best.choice(playbook)];
        if configured.is_some() && is_whole {
            choices[0].sources.clear();
        }
        let is_peer = |other: &&&Candidate| {
            other.class == Class::Real && rank(other) == rank(best) && !other.sources[0].starts_with(&best.sources[0])
        };
        let mut seen = vec![best.hosts()];
        for peer in ranked.iter().filter(is_peer) {
            if !seen.contains(&peer.hosts()) && choices.len() < MOST_PER_PLAYBOOK {
                seen.push(peer.hosts());
                choices.push(peer.choice(playbook));
            }
        }
        choices
    }
}

impl Candidate {
    fn load(db: &Database, root: &Path, sources: Vec<PathBuf>) -> Candidate {
        let texts: Vec<String> = sources.iter().map(|source| source.display().to_string()).collect();
        let inventory = Inventory::load(db, root, &texts, &Config::default(), Version::NEWEST_ANSIBLE, &[]);
        let path = sources[0].strip_prefix(root).unwrap_or(&sources[0]);
        let is_local = |host: usize| {
            let connection = inventory.hosts[host].vars.entries.get(&playproof_graph::Name::from("ansible_connection"));
            ["localhost", "127.0.0.1"].contains(&inventory.host_name(host).as_str())
                || connection.is_some_and(|var| var.value.as_written() == Some("local"))
        };
        let hosts = inventory.members(ALL);
        let class = match () {
            _ if is_test(path) || has_word(path, &["vagrant", "virtual"]) => Class::Test,
            _ if hosts.is_empty() || has_word(path, &SAMPLES) => Class::Sample,
            _ if hosts.len() == 1 && is_local(hosts[0]) => Class::Local,
            _ => Class::Real,
        };
        Candidate { sources, inventory, class }
    }

    fn hosts(&self) -> Vec<playproof_graph::Name> {
        self.inventory.members(ALL).into_iter().map(|host| self.inventory.host_name(host)).collect()
    }

    fn has_hosts(&self) -> bool {
        !self.inventory.members(ALL).is_empty()
    }

    fn shared_groups(&self, playbook: &EntryPlaybook) -> usize {
        playbook.groups.iter().filter(|name| self.inventory.group(name).or(self.inventory.host(name)).is_some()).count()
    }

    /// One that has none of the playbook's groups must at least be in its project, and not in a test of something else.
    fn may_serve(&self, project: &Path, playbook: &EntryPlaybook) -> bool {
        let source = &self.sources[0];
        let is_beside = playbook.path.parent().is_some_and(|dir| source.starts_with(dir));
        self.shared_groups(playbook) > 0
            || (self.class > Class::Test && (is_beside || source.starts_with(project)))
            || source.parent() == playbook.path.parent()
    }

    fn choice(&self, playbook: &EntryPlaybook) -> Choice {
        let has_members = |name: &String| !self.inventory.select(name).is_empty();
        let serves = self.has_hosts() && (playbook.groups.is_empty() || playbook.groups.iter().any(has_members));
        let is_real = serves && (self.class == Class::Real || self.class == Class::Local && self.is_beside(playbook));
        let origin = if is_real { Origin::Inventory } else { Origin::Sample };
        Choice { sources: self.sources.clone(), needs_stand_ins: !serves, origin }
    }

    fn is_beside(&self, playbook: &EntryPlaybook) -> bool {
        self.sources[0].parent() == playbook.path.parent()
    }
}

/// The configured sources that are there. A project may name one that its user is to write.
fn existing(db: &Database, dir: &Path, config: &Config) -> Vec<PathBuf> {
    let sources = config.inventory.iter().map(|source| fs::normalize(&dir.join(source)));
    let mut sources: Vec<PathBuf> = sources.filter(|source| fs::kind(db, source) != Kind::Missing).collect();
    if sources.len() < config.inventory.len() {
        sources.retain(|source| !fs::is_executable(db, source));
    }
    sources
}

/// By its name or its place. Whether it is one shows when it is read.
fn may_be_inventory(db: &Database, root: &Path, file: &Path) -> bool {
    let (name, extension) = (Path::new(file.file_name().unwrap_or_default()), file.extension().unwrap_or_default());
    let folders = file.strip_prefix(root).unwrap_or(file).iter().rev().skip(1).take(2);
    let is_placed = folders.map(Path::new).any(|folder| has_word(folder, &NAMES) || has_word(folder, &ENVIRONMENTS))
        || fs::kind(db, &file.with_file_name("group_vars")) == Kind::Dir;
    let is_yaml = has_word(name, &["yml", "yaml"]);
    let is_ini = ["", "ini", "sample", "example", "dist"].iter().any(|it| extension == *it);
    let has_form = is_yaml || is_ini || (name.to_string_lossy().starts_with("hosts.") && extension.len() > 4);
    if !has_form || !(is_placed || has_word(name, &NAMES) || has_word(name, &ENVIRONMENTS)) {
        return false;
    }
    let Ok(text) = fs::text(db, file) else { return false };
    let has_key = |keys: &[&str]| text.lines().any(|line| keys.iter().any(|key| line.trim_start().starts_with(key)));
    // Any mapping of mappings reads as a YAML inventory, and any list of words as an INI one.
    !text.starts_with("#!")
        && match is_yaml {
            true => has_key(&["hosts:", "children:", "plugin:"]),
            false => has_key(&["[", "hosts:", "children:"]) || has_word(name, &NAMES),
        }
}

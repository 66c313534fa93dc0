//! One `ansible-playbook` command line, with what playproof needs to know beside it.

mod supplied;

pub use supplied::{Supplied, Supply};

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use playproof_graph::{Data, Name, Version};

use crate::ansible::Platforms;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// Absolute, with links resolved. Relative paths below start here.
    pub cwd: PathBuf,
    /// `HOME`, the `ANSIBLE_*` variables, and in a scenario Molecule's own.
    pub env: BTreeMap<String, String>,
    /// Playbooks, or with `stand_in_hosts` also role folders.
    pub playbooks: Vec<PathBuf>,
    /// Each `-i`. With none, the configured inventory is used.
    pub inventories: Vec<String>,
    pub limit: Option<String>,
    /// One entry a tag. Those of `ansible.cfg` are added by the analyzer.
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    /// Each `-e`, as typed.
    pub extra_vars: Vec<String>,
    /// Names that get a value from outside, such as a survey in AWX.
    pub supplied: Supplied,
    /// The switches that are left open: each may keep its value or be given one of these, or with none, any. Every
    /// finding then has the settings that bring it about.
    pub switches: Arc<BTreeMap<Name, Vec<Data>>>,
    /// What to read in place of files that exist only on the controller, or only at run time. The first match counts.
    pub substitutes: Vec<Substitute>,
    pub check: bool,
    pub diff: bool,
    /// `--become`.
    pub becomes: bool,
    /// How often `-v` is given.
    pub verbosity: u8,
    pub start_at_task: Option<String>,
    /// `--module-path`.
    pub module_paths: Vec<PathBuf>,
    /// `--user`.
    pub remote_user: Option<String>,
    /// Vault passwords, in any order.
    pub vault_passwords: Vec<Vec<u8>>,
    pub ansible: Version,
    pub jinja: Version,
    /// The user did not choose `ansible`, so the project's own assertion about the version counts as met.
    pub version_guessed: bool,
    /// The distributions that the hosts run. With none, each role is taken to run on those that it names.
    pub platforms: Option<Platforms>,
    pub fact_cache: FactCache,
    /// Each host's entry in a fact cache, from `--facts`.
    pub facts: Arc<Vec<(Name, Data)>>,
    /// There is no inventory: make up hosts for the groups that the plays name,
    /// and treat the names that nothing defines as inputs.
    pub stand_in_hosts: bool,
    /// Evaluate hosts of one kind together. Findings are the same either way.
    pub share_hosts: bool,
    /// Fill in the report's `idle_tags`.
    pub finds_idle_tags: bool,
    /// It is one of the many runs of a question, and so has no steps to spare for hard conditions.
    pub is_trial: bool,
    /// The run is given up once its effort is past this.
    pub most_effort: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Substitute {
    /// A glob, for a file's name as a task or a play gives it: as written, or templated.
    pub pattern: String,
    /// An absolute path. With none, the file counts as absent.
    pub sample: Option<PathBuf>,
}

/// What a configured persistent fact cache holds when the run starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FactCache {
    #[default]
    Either,
    Warm,
    Cold,
}

impl Invocation {
    /// A run of no playbook on the newest Ansible, with every option at its default.
    pub fn new(cwd: PathBuf) -> Invocation {
        Invocation {
            cwd,
            env: BTreeMap::new(),
            playbooks: Vec::new(),
            inventories: Vec::new(),
            limit: None,
            tags: Vec::new(),
            skip_tags: Vec::new(),
            extra_vars: Vec::new(),
            supplied: Supplied::default(),
            switches: Arc::default(),
            substitutes: Vec::new(),
            check: false,
            diff: false,
            becomes: false,
            verbosity: 0,
            start_at_task: None,
            module_paths: Vec::new(),
            remote_user: None,
            vault_passwords: Vec::new(),
            ansible: Version::NEWEST_ANSIBLE,
            jinja: Version::NEWEST_JINJA,
            version_guessed: false,
            platforms: None,
            fact_cache: FactCache::Either,
            facts: Arc::default(),
            stand_in_hosts: false,
            share_hosts: true,
            finds_idle_tags: false,
            is_trial: false,
            most_effort: None,
        }
    }
}

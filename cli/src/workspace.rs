//! Where playproof was started, and the settings that apply there. It never knows of a run.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use playproof_graph::{
    Problem,
    db::Database,
    fs::{self, Kind},
};

use crate::settings::{self, Settings};

#[derive(Clone, Debug)]
pub struct Workspace {
    /// Absolute, with links resolved.
    pub cwd: PathBuf,
    /// The folder of `playproof.yml`, else `repository`. Stored paths are relative to it.
    pub root: PathBuf,
    /// The top of the checkout, else `cwd`. CI systems want paths relative to it.
    pub repository: PathBuf,
    pub env: BTreeMap<String, String>,
    pub settings: Settings,
}

impl Workspace {
    /// A workspace with default settings. `cwd` is absolute, with links resolved.
    pub fn new(db: &Database, cwd: PathBuf, env: BTreeMap<String, String>) -> Workspace {
        let checkout = cwd.ancestors().find(|dir| fs::kind(db, &dir.join(".git")) != Kind::Missing);
        let exported = || {
            let mut dirs = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"].into_iter().filter_map(|name| env.get(name));
            dirs.find(|dir| Path::new(dir).is_absolute() && cwd.starts_with(dir)).map(Path::new)
        };
        let repository = checkout.or_else(exported).unwrap_or(&cwd).to_owned();
        Workspace { root: repository.clone(), repository, cwd, env, settings: Settings::default() }
    }

    /// Reads the nearest `playproof.yml`, looking no higher than the top of the checkout.
    pub fn open(&self, db: &Database) -> Result<Workspace, Problem> {
        for dir in self.cwd.ancestors() {
            let file = dir.join(settings::FILE_NAME);
            if fs::kind(db, &file) == Kind::File {
                return Ok(Workspace { root: dir.to_owned(), settings: Settings::load(db, &file)?, ..self.clone() });
            }
            if fs::kind(db, &dir.join(".git")) != Kind::Missing {
                break;
            }
        }
        Ok(self.clone())
    }

    /// Whether `exclude` in `playproof.yml` names the file, or a folder above it.
    pub fn excludes(&self, path: &Path) -> bool {
        let within = path.strip_prefix(&self.root);
        within.is_ok_and(|path| path.ancestors().any(|part| self.settings.exclude.is_match(part)))
    }

    /// The variables of this process, without any that are not text.
    pub fn process_env() -> BTreeMap<String, String> {
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
    }
}

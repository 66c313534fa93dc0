//! Vault passwords. A run goes on without one that cannot be had, since CI often lacks it on purpose.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use playproof_analyzer::report::{Finding, Rule, Severity};
use playproof_graph::{
    config::Config,
    db::Database,
    fs::{self, Kind},
    vault,
};

use super::resolve;
use crate::{
    args::RunArgs,
    problems::{finding_from, refusal},
    sources::relative,
};

const MAX_PASSWORD_BYTES: u64 = 1 << 20;

/// The passwords, and a note for each file that gave none.
pub fn read(
    db: &Database,
    cwd: &Path,
    env: &BTreeMap<String, String>,
    args: &RunArgs,
    config: &Config,
) -> (Vec<Vec<u8>>, Vec<Finding>) {
    let given = args.password_files().map(|file| resolve(cwd, env, file));
    let configured = config.vault_password_files.iter().filter(|file| fs::kind(db, file) == Kind::File).cloned();
    let (mut passwords, mut notes) = (Vec::new(), Vec::new());
    for file in given.chain(configured) {
        match password(db, &file, &passwords) {
            Ok(password) => passwords.push(password),
            Err(reason) => {
                let message = format!("the vault password file `{}` is not used: {reason}", relative(&file, cwd));
                notes.push(finding_from(Rule::LockedVault, Severity::Note, refusal(message)));
            }
        }
    }
    (passwords, notes)
}

fn password(db: &Database, file: &Path, earlier: &[Vec<u8>]) -> Result<Vec<u8>, String> {
    if fs::kind(db, file) == Kind::File && fs::is_executable(db, file) {
        return Err("it is executable, and playproof runs nothing".to_owned());
    }
    // Not through the database: a password need not be text, and may come from a pipe, as with `<(pass show vault)`.
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|file| file.take(MAX_PASSWORD_BYTES).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if let Some(envelope) = str::from_utf8(&bytes).ok().filter(|text| vault::is_vault(text)) {
        let opened = vault::open(envelope, earlier).map_err(|error| match error {
            vault::VaultError::Locked => "it is a vault that no earlier password opens",
            vault::VaultError::Damaged => "it is a vault that is cut short or damaged",
        });
        bytes = opened?.into_bytes();
    }
    match bytes.trim_ascii() {
        [] => Err("it is empty".to_owned()),
        password => Ok(password.to_vec()),
    }
}

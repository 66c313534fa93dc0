//! What Ansible, Jinja2 and Python do, as pure functions and tables.
//!
//! This layer never knows of a run: no host, no task, no symbolic value.

mod commands;
mod dialect;
mod platforms;
mod precedence;
pub mod python;
pub mod tables;

pub use commands::prints_plain_lines;
pub use dialect::Dialect;
pub use platforms::Platforms;
pub use precedence::Level;

use playproof_graph::config::Config;

/// What is fixed before the first play. It is all that an evaluation may read without that being tracked.
#[derive(PartialEq)]
pub struct Settings {
    pub dialect: Dialect,
    pub config: Config,
    pub own_plugins: playproof_graph::plugins::OwnPlugins,
    /// The variables of the environment that Molecule sets from its folders. No other is ever read.
    pub molecule_env: Vec<(&'static str, String)>,
    /// `--check`.
    pub check: bool,
    /// `--become`.
    pub becomes: bool,
    /// From `-v`, or from the configuration.
    pub verbosity: i64,
    pub vault_passwords: Vec<Vec<u8>>,
}

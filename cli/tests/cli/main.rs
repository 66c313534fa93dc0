//! The `playproof` binary, used as a user would. One test program, to link once.

mod analyze;
mod check;
mod docs;
mod explain;
#[cfg(target_os = "linux")]
mod hostile;
mod large;
mod lsp;
mod operators;
mod project;
mod questions;
mod released;
mod reports;
mod rules;
mod secret_flows;
mod secrets;
mod settings;
mod unchecked;

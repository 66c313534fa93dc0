//! What a run of `ansible-playbook` does to variables, found by executing it abstractly.
//!
//! This crate never prints, never executes anything from the project, and reads files only through the database.

pub mod knowledge;

pub mod python;

pub mod report;

pub mod invocation;

pub mod rules;

//! Small projects for tests.

use std::path::Path;

use crate::db::Database;

/// A database that holds these files in the folder `/p`.
pub fn project(files: &[(&str, &str)]) -> Database {
    Database::in_memory(files.iter().map(|(path, text)| (Path::new("/p").join(path), text.to_string())))
}

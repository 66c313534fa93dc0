//! The variables that get a value from outside the project.

use std::collections::BTreeMap;

use glob::Pattern;
use playproof_graph::{Data, Name};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Supplied {
    names: BTreeMap<Name, Supply>,
    globs: Vec<(Pattern, Supply)>,
}

/// What is known of a value from outside. It outranks the project's definitions, as with `-e`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Supply {
    /// A run may go without it.
    pub optional: bool,
    /// With none, it may have any value.
    pub choices: Vec<Data>,
}

impl Supplied {
    /// `name` may be a glob, such as `vault_*`. A name outranks a glob, and a later entry an earlier one.
    pub fn add(&mut self, name: &str, supply: Supply) {
        match Pattern::new(name) {
            Ok(glob) if name.contains(['*', '?', '[']) => self.globs.push((glob, supply)),
            _ => _ = self.names.insert(name.into(), supply),
        }
    }

    pub fn get(&self, name: Name) -> Option<&Supply> {
        let by_glob = || self.globs.iter().rev().find(|(glob, _)| glob.matches(&name)).map(|(_, supply)| supply);
        self.names.get(&name).or_else(by_glob)
    }

    /// Those that are spelled out.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.names.keys().copied()
    }
}

impl Extend<Name> for Supplied {
    fn extend<T: IntoIterator<Item = Name>>(&mut self, names: T) {
        names.into_iter().for_each(|name| self.add(&name, Supply::default()));
    }
}

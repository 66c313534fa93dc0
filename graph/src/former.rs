//! How the files were at another time, as their differences from the disk.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    Name,
    disk::{Contents, Entry, Listing},
};

/// What was at a path.
#[derive(Clone, Debug)]
pub enum Former {
    /// Nor was anything below it.
    Nothing,
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    Link(PathBuf),
}

/// By absolute paths, with no symbolic link above them.
#[derive(Default)]
pub(crate) struct Differences(pub BTreeMap<PathBuf, Former>);

impl Differences {
    /// `None` if the file is as on the disk.
    pub fn contents(&self, file: Name) -> Option<Contents> {
        let path = Path::new(file.as_str());
        match path.ancestors().find_map(|above| self.0.get_key_value(above))? {
            (found, Former::File { bytes, executable }) if found == path => {
                Some(Contents { executable: *executable, ..Contents::from_bytes(file, bytes) })
            }
            _ => Some(Contents::missing(file)),
        }
    }

    pub fn amend(&self, folder: &Path, listing: &mut Listing) {
        let below = self.0.range(folder.to_path_buf()..);
        for (path, former) in below.map_while(|(path, former)| Some((path.strip_prefix(folder).ok()?, former))) {
            let mut names = path.iter();
            let Some(name) = names.next().and_then(|name| name.to_str()) else { continue };
            match (former, names.next()) {
                (Former::Nothing, Some(_)) => None,
                (Former::Nothing, None) => listing.entries.remove(name),
                (_, Some(_)) => listing.entries.insert(name.into(), Entry::Dir),
                (Former::File { .. }, None) => listing.entries.insert(name.into(), Entry::File),
                (Former::Link(target), None) => listing.entries.insert(name.into(), Entry::Link(target.clone())),
            };
        }
    }
}

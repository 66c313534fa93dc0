//! The only code in this crate that touches the disk. It never follows a symbolic link, and keeps nothing.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::{self, FileType},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Name, Problem, Refusal, Span, Unread};

pub const MAX_FILE_BYTES: usize = 16 << 20;

/// An inventory may be larger than other files, since a listing repeats the variables of groups for every host.
pub const MAX_INVENTORY_BYTES: usize = 256 << 20;

#[derive(PartialEq)]
pub struct Contents {
    pub source: Result<Source, Refusal>,
    pub executable: bool,
}

/// A file as text, with what was changed to make it so. Ansible refuses each of those in some kinds of file.
#[derive(PartialEq)]
pub struct Source {
    /// Without a byte order mark, and with U+FFFD for bytes that are not UTF-8. Spans index into exactly this.
    pub text: Arc<str>,
    pub has_bom: bool,
    pub is_utf8: bool,
}

#[derive(Default, PartialEq)]
pub struct Listing {
    pub entries: BTreeMap<Box<str>, Entry>,
    pub access: Access,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Access {
    #[default]
    Open,
    /// We may not list the folder, but may pass through it, as is common for `/home`.
    Unlisted,
    Closed,
    /// Since it was first listed, the folder has been deleted, or a symbolic link has taken a place in its path.
    Gone,
}

#[derive(Clone, PartialEq)]
pub enum Entry {
    File,
    Dir,
    Other,
    Link(PathBuf),
}

impl Contents {
    pub fn from_bytes(file: Name, bytes: &[u8]) -> Contents {
        if memchr::memchr(0, bytes).is_some() {
            return Contents::refused(file, "is a binary file, or UTF-16 text");
        }
        // The check alone is several times quicker than the conversion.
        let decoded = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        let after_bom = decoded.strip_prefix('\u{feff}');
        let (has_bom, is_utf8) = (after_bom.is_some(), matches!(decoded, Cow::Borrowed(_)));
        Contents {
            source: Ok(Source { text: after_bom.unwrap_or(&decoded).into(), has_bom, is_utf8 }),
            executable: false,
        }
    }

    pub fn missing(file: Name) -> Contents {
        Contents { source: Err((Unread::Missing, about(file, "does not exist"))), executable: false }
    }

    fn refused(file: Name, why: &str) -> Contents {
        Contents { source: Err((Unread::Unreadable, about(file, why))), executable: false }
    }
}

impl Source {
    /// For the kinds of file in which Ansible takes a byte order mark for part of the first line.
    pub fn refuse_bom(&self, file: Name) -> Result<(), Problem> {
        if self.has_bom {
            let problem = about(file, "starts with a byte order mark, which Ansible takes for part of its first line");
            return Err(problem.with_help("save it as UTF-8 without a BOM"));
        }
        Ok(())
    }

    /// For the kinds of file that Ansible reads only if they are UTF-8.
    pub fn require_utf8(&self, file: Name) -> Result<(), Problem> {
        if self.is_utf8 {
            return Ok(());
        }
        let start = self.text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default() as u32;
        let problem = about(file, "is not UTF-8 text").with_help("save it as UTF-8");
        Err(Problem { span: Span { file, start, end: start }, ..problem })
    }
}

pub fn too_large(file: Name, limit: usize) -> Refusal {
    (Unread::Unreadable, about(file, &format!("is larger than {} MiB", limit >> 20)))
}

fn about(file: Name, predicate: &str) -> Problem {
    Problem::new(Span::start_of(file), format!("`{}` {predicate}", file.rsplit('/').next().unwrap_or_default()))
}

pub fn contents(file: Name) -> Contents {
    read(file).unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Contents::missing(file),
        _ => Contents::refused(file, &format!("cannot be read: {error}")),
    })
}

pub fn listing(folder: &Path) -> Listing {
    match fs::read_dir(folder) {
        Ok(entries) => {
            let entries = entries.flatten().filter_map(|entry| {
                let name = entry.file_name().into_string().ok()?;
                Some((name.into(), classify(entry.file_type().ok()?, || entry.path())))
            });
            Listing { entries: entries.collect(), access: Access::Open }
        }
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let access = if fs::metadata(folder.join(".")).is_ok() { Access::Unlisted } else { Access::Closed };
            Listing { access, ..Listing::default() }
        }
        Err(_) => Listing::default(),
    }
}

pub fn entry(path: &Path) -> Option<Entry> {
    Some(classify(fs::symlink_metadata(path).ok()?.file_type(), || path.to_path_buf()))
}

fn classify(file_type: FileType, path: impl FnOnce() -> PathBuf) -> Entry {
    if file_type.is_file() {
        Entry::File
    } else if file_type.is_dir() {
        Entry::Dir
    } else if file_type.is_symlink() {
        fs::read_link(path()).map_or(Entry::Other, Entry::Link)
    } else {
        Entry::Other
    }
}

fn read(file: Name) -> io::Result<Contents> {
    let metadata = fs::symlink_metadata(file.as_str())?;
    if !metadata.is_file() {
        let why = match metadata.file_type() {
            kind if kind.is_dir() => fs::read_dir(file.as_str()).map(|_| "is a folder, not a file")?,
            kind if kind.is_symlink() => "is in a cycle of symbolic links",
            _ => "is a device, a pipe or a socket, not a file",
        };
        return Ok(Contents::refused(file, why));
    }
    let executable = metadata.permissions().mode() & 0o111 != 0;
    if metadata.len() > MAX_INVENTORY_BYTES as u64 {
        return Ok(Contents { source: Err(too_large(file, MAX_INVENTORY_BYTES)), executable });
    }
    // Reading no further than the stated size also keeps a file in /proc from blocking.
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    fs::File::open(file.as_str())?.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(Contents { executable, ..Contents::from_bytes(file, &bytes) })
}

//! The only code in this crate that touches the disk.

use std::{
    collections::BTreeMap,
    fs::{self, FileType},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Name, Problem, Span, fs::MAX_FILE_BYTES};

#[derive(PartialEq)]
pub struct Contents {
    pub text: Result<Arc<str>, Problem>,
    pub executable: bool,
}

#[derive(Default, PartialEq)]
pub struct Listing {
    pub entries: BTreeMap<Box<str>, Entry>,
    /// We may not list the folder, though we may be allowed to pass through it, as is common for `/home`.
    pub forbidden: bool,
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
        if bytes.len() > MAX_FILE_BYTES {
            return Contents::refused(file, format!("is larger than {} MiB", MAX_FILE_BYTES >> 20));
        }
        match str::from_utf8(bytes) {
            Ok(text) if text.contains('\0') => Contents::refused(file, "is a binary file"),
            Ok(text) => Contents { text: Ok(text.strip_prefix('\u{feff}').unwrap_or(text).into()), executable: false },
            Err(error) => {
                let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
                Contents::refused(file, format!("is not UTF-8 text (see line {line})"))
            }
        }
    }

    pub fn missing(file: Name) -> Contents {
        Contents::refused(file, "does not exist")
    }

    fn refused(file: Name, why: impl AsRef<str>) -> Contents {
        let name = file.rsplit('/').next().unwrap_or_default();
        let problem = Problem::new(Span { file, start: 0, end: 0 }, format!("`{name}` {}", why.as_ref()));
        Contents { text: Err(problem), executable: false }
    }
}

pub fn contents(file: Name) -> Contents {
    read(file).unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Contents::missing(file),
        _ => Contents::refused(file, format!("cannot be read: {error}")),
    })
}

pub fn listing(folder: &Path) -> Listing {
    match fs::read_dir(folder) {
        Ok(entries) => {
            let entries = entries.flatten().filter_map(|entry| {
                let name = entry.file_name().into_string().ok()?;
                Some((name.into(), classify(entry.file_type().ok()?, || entry.path())))
            });
            Listing { entries: entries.collect(), forbidden: false }
        }
        Err(error) => Listing { forbidden: error.kind() == io::ErrorKind::PermissionDenied, ..Listing::default() },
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
            kind if kind.is_dir() => "is a folder, not a file",
            kind if kind.is_symlink() => "is in a cycle of symbolic links",
            _ => "is a device, a pipe or a socket, not a file",
        };
        return Ok(Contents::refused(file, why));
    }
    // Reading no further than the stated size also keeps a file in /proc from blocking.
    let size = metadata.len().min(MAX_FILE_BYTES as u64 + 1);
    let mut bytes = Vec::with_capacity(size as usize);
    fs::File::open(file.as_str())?.take(size).read_to_end(&mut bytes)?;
    Ok(Contents { executable: metadata.permissions().mode() & 0o111 != 0, ..Contents::from_bytes(file, &bytes) })
}

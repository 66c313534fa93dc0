//! Paths as text. Nothing here looks at a file.
//!
//! A run probes tens of thousands of paths, and `std::path` splits a path into components for each comparison. These
//! work on bytes.

use std::path::{Component, Path, PathBuf};

use crate::Name;

/// Removes `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    if is_normal(path) {
        return path.to_path_buf();
    }
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// `folder.join(name)`, in one allocation.
pub fn join(folder: &Path, name: impl AsRef<Path>) -> PathBuf {
    let name = name.as_ref();
    let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.as_os_str().len());
    path.as_mut_os_string().push(folder);
    path.push(name);
    path
}

/// Whether `path` is `folder` or lies below it. Both are normalized.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    bytes(path).strip_prefix(bytes(folder)).is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || bytes(folder) == b"/")
}

/// Whether the last part of a normalized path is `name`.
pub fn is_named(path: &Path, name: &str) -> bool {
    bytes(path).strip_suffix(name.as_bytes()).is_some_and(|rest| matches!(rest, [] | [.., b'/']))
}

pub(crate) fn name_of(path: &Path) -> Name {
    path.to_str().map_or_else(|| Name::from(&path.to_string_lossy()), Name::from)
}

fn is_normal(path: &Path) -> bool {
    let bytes = bytes(path);
    // Without an early exit, the compiler checks many bytes at once.
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    let has_dot_or_gap = pairs.fold(false, |found, (&a, &b)| found | ((a == b'/') & ((b == b'.') | (b == b'/'))));
    matches!(bytes, [b'/', .., last] if *last != b'/') && !has_dot_or_gap
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_agree_with_components() {
        for (written, normal) in
            [("/a/b", "/a/b"), ("/a//b/", "/a/b"), ("/a/./.b/../c", "/a/c"), ("/..", "/"), ("./a/../../b", "../b")]
        {
            assert_eq!(normalize(Path::new(written)).as_os_str(), normal);
        }
        let paths = ["/", "/a", "/a/b", "/ab", "/a/ab"].map(Path::new);
        for (path, other) in paths.iter().flat_map(|path| paths.iter().map(move |other| (path, other))) {
            assert_eq!(is_within(path, other), path.starts_with(other), "{path:?} {other:?}");
            assert_eq!(is_named(path, "b"), path.ends_with("b"), "{path:?}");
        }
    }
}

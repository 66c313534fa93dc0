//! `file:` URIs. Documents with another scheme are not part of any project.

use std::path::{Path, PathBuf};

use gen_lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn to_path(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file:")?;
    let path = rest.strip_prefix("//").map_or(rest, |rest| rest.strip_prefix("localhost").unwrap_or(rest));
    Some(PathBuf::from(&*percent_decode_str(path).decode_utf8().ok()?)).filter(|path| path.is_absolute())
}

pub fn of(path: &Path) -> Uri {
    format!("file://{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_names_go_there_and_back() {
        let path = Path::new("/a b/é#%?.yml");
        assert_eq!(of(path).0, "file:///a%20b/%C3%A9%23%25%3F.yml");
        assert_eq!(to_path(&of(path).0).as_deref(), Some(path));
    }

    #[test]
    fn only_local_files_have_a_path() {
        let paths = ["file:/a", "file://localhost/a", "file://server/a", "untitled:a"].map(to_path);
        assert_eq!(paths, [Some("/a".into()), Some("/a".into()), None, None]);
    }
}

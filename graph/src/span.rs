//! Places in files.

use std::path::Path;

use ustr::Ustr;

/// Added to offsets in the plain text of a vault. No file is that long, so such a span covers none of the file's text.
const HIDDEN: u32 = 1 << 31;

/// A range of bytes in a file's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The absolute path, with symbolic links resolved. Empty for text from the command line.
    pub file: Ustr,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The empty span at the start of a file.
    pub fn start_of(file: Ustr) -> Span {
        Span { file, start: 0, end: 0 }
    }

    /// All of `text`, which is what `file` holds.
    pub fn whole(file: Ustr, text: &str) -> Span {
        Span { file, start: 0, end: text.len() as u32 }
    }

    /// All of `text`, which was decrypted from `file`.
    pub fn hidden(file: Ustr, text: &str) -> Span {
        Span { file, start: HIDDEN, end: HIDDEN + text.len() as u32 }
    }

    /// Whether the span is in the plain text of a vault. It tells tasks and reads apart, but is never to be shown.
    pub fn is_hidden(self) -> bool {
        self.start >= HIDDEN
    }

    /// The place to show: for a hidden span, the start of its file.
    pub fn shown(self) -> Span {
        if self.is_hidden() { Span::start_of(self.file) } else { self }
    }

    pub fn path(self) -> &'static Path {
        Path::new(self.file.as_str())
    }

    /// Whether the span is in a file, rather than on the command line or nowhere.
    pub fn in_file(self) -> bool {
        !self.file.is_empty()
    }

    pub fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

/// Where each line starts. As in YAML and in editors, a line ends with LF, CRLF or CR.
pub fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    [0].into_iter().chain(ends.map(|at| at + 1))
}

/// Something in a file that Ansible would refuse, or that playproof will not read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Problem {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Problem { span, message: message.into(), help: None }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Problem { help: Some(help.into()), ..self }
    }
}

/// Why a file, a folder or an inventory source was not read, or not to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unread {
    Missing,
    /// It is forbidden, too large, or not a file of text.
    Unreadable,
    /// It is not what its format requires, which includes being cut short.
    Malformed,
    /// A vault that is cut short or altered, so that no password would open it.
    DamagedVault,
    /// A snapshot that a later playproof wrote.
    NewerSnapshot,
    /// A vault that none of the given passwords opens.
    Locked,
    /// An inventory script or plugin, which would have to be executed.
    Dynamic,
    /// A format that Ansible reads and playproof does not.
    Unsupported,
}

impl Unread {
    /// Whether the input is at fault. Otherwise it may be sound, and Ansible may well read it.
    pub fn is_fault(self) -> bool {
        !matches!(self, Unread::Locked | Unread::Dynamic | Unread::Unsupported)
    }
}

/// What was not read: why, and the same in words, with the place.
pub type Refusal = (Unread, Problem);

/// Maps offsets in a scalar's value back to the file, through quotes, escapes and folding.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    /// The whole scalar. No mapped offset lies past its end.
    pub span: Span,
    /// `(offset in the value, offset in the file)`, ascending, wherever the distance between the two changes.
    /// With none, the value starts at `span.start`.
    pub anchors: Vec<(u32, u32)>,
}

impl Offsets {
    /// For text that stands in the file exactly as it is.
    pub fn verbatim(span: Span) -> Self {
        Offsets { span, anchors: Vec::new() }
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        let from = self.in_file(start as u32);
        let to = if end > start { (self.in_file(end as u32 - 1) + 1).min(self.span.end) } else { from };
        Span { file: self.span.file, start: from, end: to.max(from) }
    }

    /// For the text without its first `bytes`.
    pub fn skip(&self, bytes: usize) -> Offsets {
        let bytes = bytes as u32;
        let later = self.anchors.iter().filter(|(value, _)| *value > bytes).map(|(value, file)| (value - bytes, *file));
        Offsets { span: self.span, anchors: [(0, self.in_file(bytes))].into_iter().chain(later).collect() }
    }

    fn in_file(&self, offset: u32) -> u32 {
        let before = self.anchors.partition_point(|&(value, _)| value <= offset);
        let (value, file) = before.checked_sub(1).map_or((0, self.span.start), |index| self.anchors[index]);
        (file + (offset - value)).min(self.span.end)
    }
}

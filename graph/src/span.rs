//! Places in files.

use std::path::Path;

use ustr::Ustr;

/// A range of bytes in a file's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The absolute path, with symbolic links resolved. Empty for text from the command line.
    pub file: Ustr,
    pub start: u32,
    pub end: u32,
}

impl Span {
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
}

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

//! Where libyaml differs on tabs from YAML 1.2, which our parser follows.
//!
//! Outside brackets, libyaml skips no tab where a key could start: at the beginning of a line, even of one that is
//! blank or a comment, and after the `-` of an item. The white space after an unquoted scalar has a rule of its own,
//! since the scalar may go on there: a tab is refused unless it is indented more than the enclosing block.

use granit_parser::{Event, ScalarKind, StructureStyle};

/// Inside brackets, libyaml allows a line to be indented with tabs, and our parser does not. If the line at `error` is so
/// indented, this gives the text with spaces in their place, from that line on.
pub(super) fn as_spaces_from(text: &str, error: usize) -> Option<String> {
    let start = text.get(..error)?.rfind('\n').map_or(0, |at| at + 1);
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    if !text[start..start + indent(&text[start..])].contains('\t') {
        return None;
    }
    let mut spaced = text[..start].to_owned();
    for line in text[start..].split_inclusive('\n') {
        spaced.extend(std::iter::repeat_n(' ', indent(line)));
        spaced.push_str(&line[indent(line)..]);
    }
    Some(spaced)
}

/// Follows the parser's events, and looks at the text between them.
pub(super) struct Tabs<'a> {
    text: &'a str,
    checked: usize,
    after_plain_scalar: bool,
    /// For each open collection, its column, or `None` if it is in brackets.
    open: Vec<Option<usize>>,
}

impl<'a> Tabs<'a> {
    pub fn new(text: &'a str) -> Self {
        Tabs { text, checked: 0, after_plain_scalar: false, open: Vec::new() }
    }

    /// The offset of a refused tab between the last event and this one, which covers `start..end`.
    pub fn refused_before(&mut self, event: &Event<'_>, start: usize, end: usize) -> Option<usize> {
        let until = if matches!(event, Event::StreamEnd { .. }) { self.text.len() } else { start };
        let refused = self.refused_until(until);
        match event {
            Event::Scalar { value, style, .. } if end > start => {
                // The blank lines that end a block scalar are indentation, unless its value has their tabs.
                let holds_tabs = value[value.trim_end().len()..].contains('\t');
                let end = if holds_tabs { end } else { self.text.get(..end).map_or(end, |text| text.trim_end().len()) };
                self.checked = self.checked.max(end);
                self.after_plain_scalar = style.kind() == ScalarKind::Plain;
            }
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                // A list that is not indented below its key is said to start after its first dash.
                let start = match event {
                    Event::SequenceStart { .. }
                        if self.text[..start].trim_end().ends_with('-') && !self.text[start..].starts_with('-') =>
                    {
                        self.text[..start].trim_end().len() - 1
                    }
                    _ => start,
                };
                let column = || start - self.text[..start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
                self.open.push((*style != StructureStyle::Flow).then(column));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => drop(self.open.pop()),
            _ => {}
        }
        refused
    }

    fn refused_until(&mut self, until: usize) -> Option<usize> {
        let from = self.checked;
        self.checked = from.max(until);
        let bytes = self.text.as_bytes();
        // The column, for as long as the line holds only spaces and dashes.
        let mut column = (from == 0 || matches!(bytes.get(from - 1), Some(b'\n' | b'\r'))).then_some(0);
        if bytes.get(from) == Some(&b'-') && self.open.last().is_some_and(Option::is_some) {
            column = Some(0);
        }
        for (at, &byte) in (from..).zip(bytes.get(from..until)?) {
            if byte == b'\t' && column.is_some_and(|column| self.refuses(column)) {
                return Some(at);
            }
            self.after_plain_scalar &= byte.is_ascii_whitespace();
            column = match byte {
                b'\n' | b'\r' => Some(0),
                b'-' if bytes.get(at + 1).is_some_and(u8::is_ascii_whitespace) && !self.text[..at].ends_with('-') => {
                    column
                }
                b' ' => column.map(|column| column + 1),
                _ => None,
            };
        }
        None
    }

    fn refuses(&self, column: usize) -> bool {
        if self.after_plain_scalar {
            self.open.iter().rev().flatten().next().is_some_and(|&block| column <= block)
        } else {
            self.open.last() != Some(&None)
        }
    }
}

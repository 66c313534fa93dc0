//! The options that change how a template is cut into text and tags.

use std::borrow::Cow;

use crate::{Data, Problem, Span, literal, span::Offsets};

const HEADER: &str = "#jinja2:";
const FLAGS: [&str; 3] = ["trim_blocks", "lstrip_blocks", "keep_trailing_newline"];

/// The default is Ansible's. No delimiter is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub(super) block_start: Cow<'static, str>,
    pub(super) block_end: Cow<'static, str>,
    pub(super) variable_start: Cow<'static, str>,
    pub(super) variable_end: Cow<'static, str>,
    pub(super) comment_start: Cow<'static, str>,
    pub(super) comment_end: Cow<'static, str>,
    pub(super) line_statement: Option<Box<str>>,
    pub(super) line_comment: Option<Box<str>>,
    pub(super) trim_blocks: bool,
    pub(super) lstrip_blocks: bool,
}

#[derive(Default)]
pub(super) struct Header {
    /// Where the template proper starts.
    pub end: usize,
    pub problem: Option<Problem>,
    /// An option that Ansible takes only before 2.19.
    pub loose: Option<Problem>,
    pub loose_flags: Vec<(Span, bool)>,
}

impl Default for Syntax {
    fn default() -> Syntax {
        Syntax {
            block_start: "{%".into(),
            block_end: "%}".into(),
            variable_start: "{{".into(),
            variable_end: "}}".into(),
            comment_start: "{#".into(),
            comment_end: "#}".into(),
            line_statement: None,
            line_comment: None,
            trim_blocks: true,
            lstrip_blocks: false,
        }
    }
}

impl Syntax {
    /// Sets an option by Jinja2's name for it. Options that do not bear on parsing are ignored.
    pub fn set(&mut self, option: &str, value: &Data) {
        let text = value.as_str().filter(|text| !text.is_empty());
        let delimiter = match option {
            "trim_blocks" => return self.trim_blocks = value.truthy(),
            "lstrip_blocks" => return self.lstrip_blocks = value.truthy(),
            "line_statement_prefix" => return self.line_statement = text.map(Box::from),
            "line_comment_prefix" => return self.line_comment = text.map(Box::from),
            "block_start_string" => &mut self.block_start,
            "block_end_string" => &mut self.block_end,
            "variable_start_string" => &mut self.variable_start,
            "variable_end_string" => &mut self.variable_end,
            "comment_start_string" => &mut self.comment_start,
            "comment_end_string" => &mut self.comment_end,
            _ => return,
        };
        if let Some(text) = text {
            *delimiter = text.to_owned().into();
        }
    }

    /// Applies the text's `#jinja2:` line, if it has one.
    pub(super) fn read_header(&mut self, text: &str, offsets: &Offsets) -> Header {
        let Some(rest) = text.strip_prefix(HEADER) else { return Header::default() };
        let line = rest.split_inclusive('\n').next().unwrap_or_default();
        let (mut problem, mut loose, mut loose_flags) = (None, None, Vec::new());
        let mut start = HEADER.len();
        for pair in line.trim_end().split(',') {
            match pair
                .split_once(':')
                .and_then(|(option, text)| Some((option, text.trim(), literal::parse(text.trim())?)))
            {
                Some((option, written, value)) => {
                    self.set(option.trim(), &value);
                    if FLAGS.contains(&option.trim()) && !matches!(value, Data::Bool(_)) {
                        let end = start + pair.trim_end().len();
                        loose_flags.push((offsets.span(end - written.len(), end), value.truthy()));
                    }
                    let span = offsets.span(start, start + pair.len());
                    loose = loose.or_else(|| {
                        refusal(option.trim(), &value).map(|(why, help)| Problem {
                            span,
                            message: format!("from Ansible 2.19, {why}"),
                            help: Some(help.into()),
                        })
                    });
                }
                None => {
                    problem.get_or_insert(Problem {
                        span: offsets.span(start, start + pair.len()),
                        message: "a `#jinja2:` header takes `option: value` pairs, each value a Python literal".into(),
                        help: Some("write, for example, `#jinja2: trim_blocks: False, lstrip_blocks: True`".into()),
                    });
                }
            }
            start += pair.len() + 1;
        }
        Header { end: HEADER.len() + line.len(), problem, loose, loose_flags }
    }
}

/// Why Ansible refuses an option from 2.19, and what to do about it.
fn refusal(option: &str, value: &Data) -> Option<(&'static str, &'static str)> {
    let is_delimiter = ["block", "variable", "comment"]
        .iter()
        .any(|tag| matches!(option.strip_prefix(tag), Some("_start_string" | "_end_string")));
    match (option, value) {
        (_, Data::Bool(_)) if FLAGS.contains(&option) => None,
        ("line_statement_prefix" | "line_comment_prefix", Data::Str(_) | Data::None)
        | ("newline_sequence", Data::Str(_)) => None,
        (_, Data::Str(_)) if is_delimiter => None,
        _ if FLAGS.contains(&option) => {
            Some(("this option must be a boolean", "write `True` or `False`, without quotes"))
        }
        _ if is_delimiter || option.starts_with("line_") => Some(("this option must be a string", "put it in quotes")),
        _ => Some(("a `#jinja2:` header cannot set this option", "remove it")),
    }
}

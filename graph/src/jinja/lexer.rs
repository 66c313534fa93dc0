//! Cuts a template into literal text and tags, applying whitespace control and dropping comments.

use std::ops::Range;

use super::{
    syntax::Syntax,
    token::{self, Kind, Token, is_space},
};
use crate::Version;

pub(super) enum Piece {
    Text(Range<usize>),
    /// `{{ }}`, whose tokens are now in [`Lexer::tokens`].
    Output,
    /// `{% %}` or a line statement, likewise.
    Statement,
    /// A comment, or text that whitespace control left empty.
    Nothing,
    End,
}

pub(super) struct Lexer<'a> {
    /// The tokens of the latest tag. The last is [`Kind::End`].
    pub tokens: Vec<Token>,
    /// What is wrong with the latest piece.
    pub error: Option<(Range<usize>, String)>,
    /// Whitespace control that older versions of Jinja2 refuse.
    pub features: Vec<(Range<usize>, Version, &'static str)>,
    text: &'a str,
    syntax: &'a Syntax,
    at: usize,
    /// The tag that starts at `at`, found along with the text before it.
    upcoming: Option<Opening>,
}

#[derive(Clone, Copy)]
struct Opening {
    tag: Tag,
    start: usize,
    /// After the delimiter and its sign.
    inside: usize,
    sign: Option<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Variable,
    Block,
    Comment,
    LineStatement,
    LineComment,
    /// An expression without delimiters, which ends with the text.
    Bare,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, at: usize, syntax: &'a Syntax) -> Self {
        Lexer { tokens: Vec::with_capacity(16), error: None, features: Vec::new(), text, syntax, at, upcoming: None }
    }

    pub fn next_piece(&mut self) -> Piece {
        let Some(opening) = self.upcoming.take() else { return self.literal_text() };
        self.at = opening.inside;
        if opening.tag == Tag::Block && opening.sign == Some(b'+') && !self.syntax.lstrip_blocks {
            self.features.push((opening.start..opening.inside, Version(2, 11), "`{%+` without `lstrip_blocks`"));
        }
        match opening.tag {
            Tag::Comment => self.comment(opening),
            Tag::LineComment => {
                self.at = self.text[self.at..].find(['\r', '\n']).map_or(self.text.len(), |length| self.at + length);
                Piece::Nothing
            }
            Tag::Block if let Some(content) = self.raw_start() => self.raw(opening, content),
            Tag::Block | Tag::LineStatement => {
                self.tag(opening);
                Piece::Statement
            }
            Tag::Variable | Tag::Bare => {
                self.tag(opening);
                Piece::Output
            }
        }
    }

    /// Reads the whole text as the inside of one tag.
    pub fn bare(&mut self) {
        self.tag(Opening { tag: Tag::Bare, start: 0, inside: 0, sign: None });
    }

    fn literal_text(&mut self) -> Piece {
        let start = self.at;
        if start == self.text.len() {
            return Piece::End;
        }
        self.upcoming = self.next_opening(start);
        match self.upcoming {
            Some(opening) => self.text_before(start, opening),
            None => {
                self.at = self.text.len();
                Piece::Text(start..self.at)
            }
        }
    }

    fn text_before(&self, start: usize, opening: Opening) -> Piece {
        let text = &self.text[start..opening.start];
        let kept = match opening.sign {
            Some(b'-') => text.trim_end_matches(is_space),
            None if self.syntax.lstrip_blocks && opening.tag != Tag::Variable => {
                let kept = text.trim_end_matches(|c| is_space(c) && c != '\n' && c != '\r');
                if self.starts_line(start + kept.len()) { kept } else { text }
            }
            _ => text,
        };
        if kept.is_empty() { Piece::Nothing } else { Piece::Text(start..start + kept.len()) }
    }

    fn next_opening(&self, from: usize) -> Option<Opening> {
        let syntax = self.syntax;
        let delimiters = [
            (Tag::Variable, &*syntax.variable_start),
            (Tag::Block, &*syntax.block_start),
            (Tag::Comment, &*syntax.comment_start),
        ];
        let bytes = self.text.as_bytes();
        let delimited = |start: usize| {
            let matching = delimiters.iter().filter(|(_, mark)| bytes[start..].starts_with(mark.as_bytes()));
            let &(tag, mark) = matching.max_by_key(|(_, mark)| mark.len())?;
            Some(self.opening(tag, start, start + mark.len()))
        };
        if syntax.line_statement.is_some() || syntax.line_comment.is_some() {
            let mut starts = self.text[from..].char_indices().map(|(offset, _)| from + offset);
            return starts.find_map(|start| {
                self.line_opening(start).into_iter().chain(delimited(start)).max_by_key(|opening| opening.inside)
            });
        }
        let [a, b, c] = delimiters.map(|(_, mark)| mark.as_bytes()[0]);
        memchr::memchr3_iter(a, b, c, &bytes[from..]).find_map(|offset| delimited(from + offset))
    }

    /// A line statement or a line comment. Each takes the blanks before it.
    fn line_opening(&self, start: usize) -> Option<Opening> {
        if self.text[..start].ends_with([' ', '\t']) {
            return None;
        }
        let rest = self.text[start..].trim_start_matches([' ', '\t']);
        let statement = match &self.syntax.line_statement {
            Some(prefix) if self.starts_line(start) => Some(&**prefix),
            _ => None,
        };
        [(Tag::LineStatement, statement), (Tag::LineComment, self.syntax.line_comment.as_deref())]
            .into_iter()
            .filter_map(|(tag, prefix)| Some(self.opening(tag, start, self.offset_of(rest.strip_prefix(prefix?)?))))
            .max_by_key(|opening| opening.inside)
    }

    fn opening(&self, tag: Tag, start: usize, after_mark: usize) -> Opening {
        let sign = self.text.as_bytes().get(after_mark).copied().filter(|sign| matches!(sign, b'-' | b'+'));
        Opening { tag, start, inside: after_mark + usize::from(sign.is_some()), sign }
    }

    /// If the tag's closing delimiter stands at `at`: where it ends, and where the text after it starts.
    fn closing(&self, tag: Tag, at: usize) -> Option<(usize, usize)> {
        let rest = &self.text[at..];
        if tag == Tag::LineStatement {
            let blanks = &rest[..rest.len() - rest.trim_start_matches(is_space).len()];
            let length = if blanks.len() == rest.len() { rest.len() } else { blanks.rfind('\n')? + 1 };
            return Some((at, at + length));
        }
        let mark = self.end_mark(tag)?;
        let trims = tag != Tag::Variable;
        let (after, resumed) = match rest.as_bytes().first()? {
            b'-' if let Some(after) = rest[1..].strip_prefix(mark) => (after, after.trim_start_matches(is_space)),
            b'+' if trims && let Some(after) = rest[1..].strip_prefix(mark) => (after, after),
            _ => {
                let after = rest.strip_prefix(mark)?;
                (after, if trims && self.syntax.trim_blocks { without_line_break(after) } else { after })
            }
        };
        Some((self.offset_of(after), self.offset_of(resumed)))
    }

    fn end_mark(&self, tag: Tag) -> Option<&'a str> {
        match tag {
            Tag::Variable => Some(&self.syntax.variable_end),
            Tag::Block => Some(&self.syntax.block_end),
            Tag::Comment => Some(&self.syntax.comment_end),
            Tag::LineStatement | Tag::LineComment | Tag::Bare => None,
        }
    }

    /// The first closing delimiter from `from` on, whatever quotes or brackets it may be in.
    fn first_closing(&self, tag: Tag, from: usize) -> Option<(usize, usize)> {
        let mark = from + self.text[from..].find(self.end_mark(tag)?)?;
        let start = mark - usize::from(self.text[from..mark].ends_with(['-', '+']));
        [start, mark].into_iter().find_map(|start| Some((start, self.closing(tag, start)?.1)))
    }

    fn comment(&mut self, opening: Opening) -> Piece {
        match self.first_closing(Tag::Comment, self.at) {
            Some((_, resumed)) => self.at = resumed,
            None => self.left_open(opening.start..opening.inside, "this comment is never closed"),
        }
        Piece::Nothing
    }

    /// Where the content starts, if the block tag just opened is `raw`. `trim_blocks` does not apply to it.
    fn raw_start(&self) -> Option<usize> {
        let at = self.after_word(self.at, "raw")?;
        let (end, resumed) = self.closing(Tag::Block, at)?;
        match self.text.as_bytes()[at] {
            b'+' => None,
            b'-' => Some(resumed),
            _ => Some(end),
        }
    }

    fn raw(&mut self, opening: Opening, content: usize) -> Piece {
        let mark = self.syntax.block_start.as_bytes();
        self.at = content;
        for offset in memchr::memmem::find_iter(&self.text.as_bytes()[content..], mark) {
            let last = self.opening(Tag::Block, content + offset, content + offset + mark.len());
            if let Some((_, resumed)) =
                self.after_word(last.inside, "endraw").and_then(|at| self.closing(Tag::Block, at))
            {
                self.at = resumed;
                return self.text_before(content, last);
            }
        }
        self.left_open(opening.start..content, "this `raw` is never closed with `endraw`");
        Piece::Nothing
    }

    /// Jinja2 overlooks a comment or `raw` that opens at the very end.
    fn left_open(&mut self, range: Range<usize>, message: &str) {
        if !without_line_break(&self.text[self.at..]).is_empty() {
            self.error = Some((range, message.into()));
        }
        self.at = self.text.len();
    }

    fn tag(&mut self, opening: Opening) {
        self.tokens.clear();
        let Err(error) = self.read_tokens(opening) else { return };
        // The tag is taken to stop at its first closing delimiter, or where the next tag opens.
        let next = if opening.tag == Tag::Bare { None } else { self.next_opening(opening.inside) };
        let next = next.map_or(self.text.len(), |next| next.start);
        let closing = self.first_closing(opening.tag, opening.inside).filter(|&(start, _)| start <= next);
        let (limit, resumed) = closing.unwrap_or((next, next));
        self.error = Some(if error.0.start > limit && closing.is_none() { self.unclosed(opening) } else { error });
        self.tokens.retain(|token| token.end <= limit);
        self.tokens.push(Token { kind: Kind::End, start: limit, end: limit });
        self.at = resumed;
    }

    fn read_tokens(&mut self, opening: Opening) -> Result<(), (Range<usize>, String)> {
        let bytes = self.text.as_bytes();
        let mut brackets: Vec<usize> = Vec::new();
        let mut at = opening.inside;
        loop {
            if opening.tag != Tag::LineStatement || !brackets.is_empty() {
                at = self.after_space(at);
            }
            let bare_end = (opening.tag == Tag::Bare && at == bytes.len()).then_some((at, at));
            if brackets.is_empty()
                && let Some((end, resumed)) = bare_end.or_else(|| self.closing(opening.tag, at))
            {
                if end > at && bytes[at] == b'+' {
                    self.features.push((at..end, Version(3, 0), "`+%}`"));
                }
                self.tokens.push(Token { kind: Kind::End, start: at, end });
                self.at = resumed;
                return Ok(());
            }
            let start = self.after_space(at);
            let unclosed_bracket =
                |open: usize| (open..open + 1, format!("this `{}` is never closed", char::from(bytes[open])));
            let Some(first) = self.text[start..].chars().next() else {
                return Err(brackets.pop().map_or_else(|| self.unclosed(opening), unclosed_bracket));
            };
            let here = start..start + first.len_utf8();
            let (kind, end) = token::scan(self.text, start).map_err(|message| (here.clone(), message.into()))?;
            match first {
                '(' | '[' | '{' => brackets.push(start),
                ')' | ']' | '}' => match brackets.pop() {
                    Some(open) if matches!((bytes[open], first), (b'(', ')') | (b'[', ']') | (b'{', '}')) => {}
                    Some(open) => return Err(unclosed_bracket(open)),
                    None => return Err((here, format!("this `{first}` closes nothing"))),
                },
                _ => {}
            }
            self.tokens.push(Token { kind, start, end });
            at = end;
        }
    }

    fn unclosed(&self, opening: Opening) -> (Range<usize>, String) {
        let mark = self.end_mark(opening.tag).unwrap_or("a line break");
        (opening.start..opening.inside, format!("this tag is never closed with `{mark}`"))
    }

    fn after_space(&self, at: usize) -> usize {
        self.offset_of(self.text[at..].trim_start_matches(is_space))
    }

    fn after_word(&self, at: usize, word: &str) -> Option<usize> {
        let rest = self.text[self.after_space(at)..].strip_prefix(word)?;
        Some(self.after_space(self.offset_of(rest)))
    }

    fn starts_line(&self, at: usize) -> bool {
        at == 0 || matches!(self.text.as_bytes()[at - 1], b'\n' | b'\r')
    }

    /// Where a tail of the text starts.
    fn offset_of(&self, tail: &str) -> usize {
        self.text.len() - tail.len()
    }
}

fn without_line_break(text: &str) -> &str {
    text.strip_prefix("\r\n").or_else(|| text.strip_prefix(['\n', '\r'])).unwrap_or(text)
}

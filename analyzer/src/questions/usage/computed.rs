//! Reads whose name is computed.

use fancy_regex::Regex;
use indexmap::IndexMap;
use playproof_graph::{Name, Span};

/// A name with more holes than this is matched by its ends alone, since each hole multiplies the ways to try.
const MOST_HOLES: usize = 3;

#[derive(Default)]
pub(super) struct Computed {
    /// Some read takes its whole name from data, or has all the variables of a host in hand.
    pub is_open: bool,
    shapes: IndexMap<Shape, Span>,
    /// Texts that could be names, wherever they are put together. They count only if `is_open`.
    texts: IndexMap<Shape, Span>,
    /// One that does not compile matches every name.
    searches: IndexMap<String, (Option<Regex>, Span)>,
}

/// The known parts of a text, with a hole between each two.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Shape(pub Vec<String>);

impl Computed {
    pub fn add_read(&mut self, shape: Shape, span: Span) {
        self.is_open |= !shape.has_letters();
        if shape.0.iter().any(|part| !part.is_empty()) {
            self.shapes.entry(shape).or_insert(span);
        }
    }

    pub fn add_text(&mut self, shape: Shape, span: Span) {
        let is_name = shape.0.iter().all(|part| part.chars().all(is_in_name));
        if is_name && shape.0.len() > 1 && shape.has_letters() && shape.0.iter().any(|part| part.contains('_')) {
            self.texts.entry(shape).or_insert(span);
        }
    }

    /// A regular expression, with `.*` for what is computed. `'^' ~ name ~ '$'` takes a whole name from data.
    pub fn add_search(&mut self, pattern: String, span: Span) {
        if pattern.replace(['(', ')'], "") == "^.*$" {
            self.is_open = true;
            return;
        }
        self.searches.entry(pattern).or_insert_with_key(|pattern| (playproof_graph::inventory::regex(pattern), span));
    }

    /// The reads that may have this name. `a ~ '_' ~ b` fits too much, so its holes take only what `is_spelled`.
    pub fn reading(&self, name: Name, is_spelled: impl Fn(&str) -> bool) -> impl Iterator<Item = Span> {
        let fits = move |shape: &Shape| shape.fits(&name, &|hole| shape.has_letters() || is_spelled(hole));
        let finds = move |regex: &Regex| regex.is_match(name.as_str()).unwrap_or(true);
        let searches = self.searches.values().filter(move |(regex, _)| regex.as_ref().is_none_or(finds));
        self.shapes.iter().filter(move |(shape, _)| fits(shape)).map(|(_, span)| *span).chain(searches.map(|it| it.1))
    }

    /// The texts that may come to this name, and then be looked up.
    pub fn spelling(&self, name: Name) -> impl Iterator<Item = Span> {
        self.texts.iter().filter(move |(shape, _)| self.is_open && shape.fits(&name, &|_| true)).map(|(_, span)| *span)
    }
}

impl Shape {
    /// `None` stands for a hole.
    pub fn new<'a>(pieces: impl IntoIterator<Item = Option<&'a str>>) -> Shape {
        let (mut parts, mut last) = (Vec::new(), String::new());
        for piece in pieces {
            match piece {
                Some(text) => last += text,
                None if last.is_empty() && !parts.is_empty() => {}
                None => parts.push(std::mem::take(&mut last)),
            }
        }
        if parts.len() > MOST_HOLES {
            parts.truncate(1);
        }
        parts.push(last);
        Shape(parts)
    }

    fn has_letters(&self) -> bool {
        self.0.iter().any(|part| part.contains(char::is_alphabetic))
    }

    fn fits(&self, name: &str, may_fill: &dyn Fn(&str) -> bool) -> bool {
        fn fits(parts: &[String], text: &str, may_fill: &dyn Fn(&str) -> bool) -> bool {
            let Some(rest) = text.strip_prefix(&parts[0]) else { return false };
            if parts.len() == 1 {
                return rest.is_empty();
            }
            let mut cuts = (0..=rest.len()).filter(|&cut| rest.is_char_boundary(cut));
            cuts.any(|cut| fits(&parts[1..], &rest[cut..], may_fill) && may_fill(&rest[..cut]))
        }
        fits(&self.0, name, may_fill)
    }
}

pub(super) fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The words that could be names, each with its offset.
pub(super) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let words = text.split(|it| !is_in_name(it)).filter(|word| word.starts_with(|it: char| !it.is_ascii_digit()));
    words.map(move |word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

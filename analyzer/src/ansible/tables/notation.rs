//! The notation in which the tables write shapes.
//!
//! A table is a list of entries. An entry starts at the margin with its names and a colon, and goes on over the
//! indented lines below. Its body is the inside of a map, and is parsed only when something asks for it. A name
//! with a collection, such as `ansible.posix.mount`, also answers to its last part.
//!
//! | Shape | Meaning |
//! | --- | --- |
//! | `any` `bool` `int` `float` `str` | any value of that type |
//! | `none` `true` `false` `0` `'word'` `[]` | that very value |
//! | `[SHAPE]`, `[SHAPE]+`, `[SHAPE]*3` | a list, a list with at least one item, a list of exactly three |
//! | `{ITEMS}` | a map, closed unless it has a `*` |
//!
//! | Item | Meaning |
//! | --- | --- |
//! | `key`, `key:SHAPE` | always present; a string unless a shape is given. A later item replaces an earlier one |
//! | `key?`, `maybe(ITEMS)` | may be absent |
//! | `*`, `*:SHAPE` | any other key may exist |
//! | `getent_$database` | a key named after an argument of the task, unless that is a number |
//! | `@entry` | the items of another entry |
//! | `when sibling(ITEMS)` | present exactly when the sibling key is true |
//! | `real(ITEMS)` | certain only outside check mode |
//! | `if TEST(ITEMS) else(ITEMS)` | where the test cannot be decided, only what both sides share is certain |
//!
//! | Test | True when |
//! | --- | --- |
//! | `2.8..`, `..2.10`, `2.5..2.9` | the version of Ansible is in this range, both ends included |
//! | `check` | the task runs in check mode |
//! | `state=link\|hard` | the argument has one of these values; booleans are spelled `yes` and `no`, and `*.zip` is any name that ends so |
//! | `creates=*` | the argument is given, even if its value is not known |

use std::{cell::RefCell, sync::OnceLock};

use playproof_graph::{Data, Name, Version};
use rustc_hash::FxHashMap;

use super::{Key, Presence, Shape};

/// What is known of one argument of a task.
#[derive(Clone, Debug)]
pub enum Arg {
    Absent,
    Known(Data),
    Unknown,
}

pub(super) struct Table {
    text: &'static str,
    bodies: OnceLock<FxHashMap<&'static str, &'static str>>,
}

impl Table {
    pub const fn new(text: &'static str) -> Table {
        Table { text, bodies: OnceLock::new() }
    }

    /// The body of the entry with this name, and the table's own copy of the name.
    pub fn entry(&self, name: &str) -> Option<(&'static str, &'static str)> {
        self.bodies().get_key_value(name).map(|(name, body)| (*name, *body))
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.bodies().keys().copied()
    }

    fn bodies(&self) -> &FxHashMap<&'static str, &'static str> {
        self.bodies.get_or_init(|| {
            let mut bodies = FxHashMap::default();
            let mut end = self.text.len();
            for (newline, _) in self.text.rmatch_indices('\n') {
                let entry = &self.text[newline + 1..end];
                if entry.starts_with(|c: char| c.is_ascii_alphabetic() || c == '@') {
                    let (names, body) = entry.split_once(':').expect("an entry starts with its names and a colon");
                    for name in names.split_whitespace() {
                        bodies.extend([name, name.rsplit('.').next().unwrap_or(name)].map(|name| (name, body)));
                    }
                    end = newline;
                }
            }
            bodies
        })
    }
}

/// Something that an entry asks about the arguments of a task.
#[derive(Clone, Copy, Debug)]
pub(super) enum Question {
    Given(&'static str),
    /// The choices are separated by `|`.
    OneOf(&'static str, &'static str),
    Text(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Answer {
    Truth(bool),
    Text(String),
    Unknown,
}

impl Question {
    pub fn answer(self, args: &dyn Fn(&str) -> Arg) -> Answer {
        let (Question::Given(name) | Question::OneOf(name, _) | Question::Text(name)) = self;
        match (self, args(name)) {
            (_, Arg::Absent | Arg::Known(Data::None)) => Answer::Truth(false),
            (Question::Given(_), arg) => Answer::Truth(!matches!(arg, Arg::Known(value) if value.as_str() == Some(""))),
            (Question::OneOf(_, choices), Arg::Known(value)) => {
                Answer::Truth(choices.split('|').any(|choice| spells(choice, &value)))
            }
            (Question::Text(_), Arg::Known(Data::Str(text))) if text.parse::<u64>().is_err() => {
                Answer::Text(text.to_string())
            }
            _ => Answer::Unknown,
        }
    }
}

/// Whether a module would take this value for that choice.
fn spells(choice: &str, value: &Data) -> bool {
    let Some(text) = value.as_str() else { return choice == if value.truthy() { "yes" } else { "no" } };
    let spellings = match choice {
        _ if let Some(end) = choice.strip_prefix('*') => return text.ends_with(end),
        "yes" => &["yes", "y", "true", "t", "on", "1"][..],
        "no" => &["no", "n", "false", "f", "off", "0"],
        _ => &[choice],
    };
    spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

/// Reads entries for one version of Ansible and one task. Shapes are leaked, so callers keep what they read.
/// The tables are part of the program, and tests read every entry, so a malformed one is a panic.
pub(super) struct Reader<'a> {
    table: &'a Table,
    ansible: Version,
    args: &'a dyn Fn(&str) -> Arg,
    pub check_mode: bool,
    /// What has been read holds for any task that gives the same answers.
    pub asked: RefCell<Vec<(Question, Answer)>>,
}

impl<'a> Reader<'a> {
    pub fn new(table: &'a Table, ansible: Version, args: &'a dyn Fn(&str) -> Arg) -> Self {
        Reader { table, ansible, args, check_mode: false, asked: RefCell::default() }
    }

    pub fn entry(&self, name: &str) -> Items {
        let (_, body) = self.table.entry(name).unwrap_or_else(|| panic!("no entry is named `{name}`"));
        self.items(&mut Tokens(body), "")
    }

    fn items(&self, tokens: &mut Tokens, end: &str) -> Items {
        let mut items = Items::default();
        while !tokens.eat(end) {
            let more = match tokens.next() {
                "maybe" => self.group(tokens).uncertain(),
                "real" if self.check_mode && tokens.peek() == "(" => self.group(tokens).uncertain(),
                "real" if tokens.peek() == "(" => self.group(tokens),
                "when" => {
                    let sibling = tokens.next().into();
                    self.group(tokens).under(sibling)
                }
                "if" => self.branch(tokens),
                "*" => Items { keys: Vec::new(), rest: Some(self.shape_or(tokens, &Shape::Any)) },
                name if name.starts_with('@') => self.entry(name),
                name => self.key(name, tokens),
            };
            items.extend(more);
        }
        items
    }

    fn group(&self, tokens: &mut Tokens) -> Items {
        tokens.expect("(");
        self.items(tokens, ")")
    }

    fn branch(&self, tokens: &mut Tokens) -> Items {
        let answer = match tokens.next() {
            "check" => Answer::Truth(self.check_mode),
            test => match test.split_once('=') {
                Some((name, "*")) => self.ask(Question::Given(name)),
                Some((name, choices)) => self.ask(Question::OneOf(name, choices)),
                None => Answer::Truth(Releases::parse(test).contains(self.ansible)),
            },
        };
        let then = self.group(tokens);
        let otherwise = if tokens.eat("else") { self.group(tokens) } else { Items::default() };
        match answer {
            Answer::Truth(true) => then,
            Answer::Truth(false) => otherwise,
            _ => then.either(otherwise),
        }
    }

    fn key(&self, word: &'static str, tokens: &mut Tokens) -> Items {
        assert!(word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$' || c == '_'), "`{word}` is not a key");
        let (name, presence) = word.strip_suffix('?').map_or((word, Presence::Always), |name| (name, Presence::Maybe));
        let shape = self.shape_or(tokens, &Shape::Str);
        let name = match name.split_once('$') {
            None => Name::from(name),
            Some((prefix, argument)) => match self.ask(Question::Text(argument)) {
                Answer::Text(text) => Name::from(&format!("{prefix}{text}")),
                _ => return Items { keys: Vec::new(), rest: Some(shape) },
            },
        };
        Items { keys: vec![Key { name, shape, presence }], rest: None }
    }

    fn shape_or(&self, tokens: &mut Tokens, default: &'static Shape) -> &'static Shape {
        if tokens.eat(":") { self.shape(tokens) } else { default }
    }

    fn shape(&self, tokens: &mut Tokens) -> &'static Shape {
        let constant = match tokens.next() {
            "any" => return &Shape::Any,
            "bool" => return &Shape::Bool,
            "int" => return &Shape::Int,
            "float" => return &Shape::Float,
            "str" => return &Shape::Str,
            "{" => return self.items(tokens, "}").into_shape(),
            "[" if tokens.eat("]") => Data::list([]),
            "[" => {
                let item = self.shape(tokens);
                tokens.expect("]");
                let Some(count) = tokens.peek().strip_prefix('*').and_then(|count| count.parse().ok()) else {
                    return Box::leak(Box::new(Shape::List { item, non_empty: tokens.eat("+") }));
                };
                tokens.next();
                return Box::leak(Box::new(Shape::Fields(item, count)));
            }
            "none" => Data::None,
            "true" => Data::Bool(true),
            "false" => Data::Bool(false),
            word if word.starts_with('\'') => word.trim_matches('\'').into(),
            word => Data::Int(word.parse().unwrap_or_else(|_| panic!("`{word}` is not a shape"))),
        };
        Box::leak(Box::new(Shape::Const(constant)))
    }

    fn ask(&self, question: Question) -> Answer {
        let answer = question.answer(self.args);
        self.asked.borrow_mut().push((question, answer.clone()));
        answer
    }
}

/// The inside of a map.
#[derive(Clone, Default)]
pub(super) struct Items {
    pub keys: Vec<Key>,
    rest: Option<&'static Shape>,
}

impl Items {
    /// The items of a map, and none for any other shape.
    pub fn of(shape: &Shape) -> Items {
        let Shape::Map { keys, rest } = shape else { return Items::default() };
        Items { keys: keys.clone(), rest: *rest }
    }

    pub fn get(&self, name: &str) -> Option<&Key> {
        self.keys.iter().find(|key| key.name == name)
    }

    pub fn extend(&mut self, later: Items) {
        self.keys.retain(|key| later.keys.iter().all(|other| other.name != key.name));
        self.keys.extend(later.keys);
        self.rest = later.rest.or(self.rest);
    }

    pub fn uncertain(mut self) -> Items {
        self.keys.iter_mut().for_each(|key| key.presence = doubted(key.presence));
        self
    }

    pub fn into_shape(self) -> &'static Shape {
        Box::leak(Box::new(Shape::Map { keys: self.keys, rest: self.rest }))
    }

    fn under(mut self, sibling: Name) -> Items {
        for key in &mut self.keys {
            key.presence = match key.presence {
                Presence::Always => Presence::When(sibling),
                Presence::Maybe => Presence::MaybeWhen(sibling),
                nearer => nearer,
            };
        }
        self
    }

    /// What holds if it is not known which of the two applies.
    fn either(self, other: Items) -> Items {
        let shared = self.keys.iter().filter_map(|key| {
            let twin = other.get(&key.name)?;
            let presence = if twin.presence == key.presence { key.presence } else { Presence::Maybe };
            let shape = match (key.shape, twin.shape) {
                (Shape::Str, Shape::Str) | (Shape::Int, Shape::Int) | (Shape::Bool, Shape::Bool) => key.shape,
                (Shape::Map { .. }, Shape::Map { .. }) => {
                    Items::of(key.shape).either(Items::of(twin.shape)).into_shape()
                }
                _ => &Shape::Any,
            };
            Some(Key { name: key.name, shape, presence })
        });
        let shared = Items { keys: shared.collect(), rest: None };
        let mut items = self.uncertain();
        items.extend(other.uncertain());
        items.extend(shared);
        items
    }
}

fn doubted(presence: Presence) -> Presence {
    match presence {
        Presence::Always | Presence::Maybe => Presence::Maybe,
        Presence::When(sibling) | Presence::MaybeWhen(sibling) => Presence::MaybeWhen(sibling),
    }
}

/// A range of release series, both ends included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Releases {
    pub first: Version,
    pub last: Version,
}

impl Releases {
    pub fn parse(text: &str) -> Releases {
        let (first, last) = text.split_once("..").unwrap_or_else(|| panic!("`{text}` is not a range of versions"));
        let end = |text: &str, open| if text.is_empty() { open } else { text.parse().expect("a version") };
        Releases { first: end(first, Version(0, 0)), last: end(last, Version(u8::MAX, 0)) }
    }

    pub fn contains(self, version: Version) -> bool {
        (self.first..=self.last).contains(&version)
    }
}

/// The rest of an entry. Past its end, every token is empty.
struct Tokens(&'static str);

impl Tokens {
    fn peek(&mut self) -> &'static str {
        self.0 = self.0.trim_ascii_start();
        while self.0.starts_with('#') {
            self.0 = self.0.split_once('\n').map_or("", |(_, rest)| rest.trim_ascii_start());
        }
        let ends_word = |byte: u8| byte.is_ascii_whitespace() || b"{}[]():+".contains(&byte);
        &self.0[..self.0.bytes().position(ends_word).map_or(self.0.len(), |length| length.max(1))]
    }

    fn next(&mut self) -> &'static str {
        let token = self.peek();
        self.0 = &self.0[token.len()..];
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.0 = &self.0[token.len()..];
        }
        found
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "expected `{token}` before `{}`", self.0);
    }
}

//! How far a value may be shown.
//!
//! Every value that is stored or defined has a mark, and what is computed from values has all of theirs. Only
//! `explain/` turns a value into text, and it does so by the mark.

use derive_more::{BitOr, BitOrAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BitOr, BitOrAssign)]
pub struct Mark(u8);

impl Mark {
    /// It comes from the text of a playbook or a role, or from Ansible itself.
    pub const PUBLIC: Mark = Mark(0);
    /// It comes from the inventory or a vars file. `explain` shows it, and a finding does not.
    pub const PRIVATE: Mark = Mark(1);
    /// It has a name such as `db_password`.
    pub const SENSITIVE: Mark = Mark(2);
    /// It comes from a vault, `-e`, a prompt, a file's contents, a task with `no_log`, or outside the project.
    pub const SECRET: Mark = Mark(4);

    /// The mark that a name gives to its value.
    pub fn of_name(name: &str) -> Mark {
        const WORDS: [&str; 9] =
            ["password", "passwd", "passphrase", "pass", "pwd", "secret", "token", "key", "apikey"];
        // Most names hold not even the start of such a word.
        let starts_word = |three: &[u8]| {
            matches!(&[three[0] | 32, three[1] | 32, three[2] | 32], b"pas" | b"pwd" | b"sec" | b"tok" | b"key")
        };
        if !name.as_bytes().windows(3).any(starts_word) {
            return Mark::PUBLIC;
        }
        let is_sensitive = |word: &str| {
            let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
            let ends = |text: &str, known: &str| {
                let start = if known.len() > 4 { text.len().saturating_sub(known.len()) } else { 0 };
                text.as_bytes()[start..].eq_ignore_ascii_case(known.as_bytes())
            };
            let is_camel_case_key = word.ends_with("Key");
            is_camel_case_key || WORDS.iter().any(|known| ends(word, known) || ends(singular, known))
        };
        let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic());
        if words.any(is_sensitive) { Mark::SENSITIVE } else { Mark::PUBLIC }
    }

    /// The mark that a dict's key gives to its value. A plain `key` is mostly that of `dict2items`.
    pub fn of_key(key: &str) -> Mark {
        if key == "key" { Mark::PUBLIC } else { Mark::of_name(key) }
    }

    pub fn secret_if(secret: bool) -> Mark {
        if secret { Mark::SECRET } else { Mark::PUBLIC }
    }

    pub fn has(self, any: Mark) -> bool {
        self.0 & any.0 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Marked<T> {
    pub value: T,
    pub mark: Mark,
}

impl<T> Marked<T> {
    pub fn public(value: T) -> Marked<T> {
        Marked { value, mark: Mark::PUBLIC }
    }

    /// With this mark too.
    pub fn and(self, mark: Mark) -> Marked<T> {
        Marked { value: self.value, mark: self.mark | mark }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Marked<U> {
        Marked { value: change(self.value), mark: self.mark }
    }
}

#[cfg(test)]
mod tests {
    use super::Mark;

    #[test]
    fn a_name_is_sensitive_by_its_words() {
        for name in ["db_password", "ansible_become_pass", "API_KEY", "apiKey", "adminpassword", "tokens", "ssh-key2"] {
            assert_eq!(Mark::of_name(name), Mark::SENSITIVE, "{name}");
        }
        for name in ["keystone_port", "monkey", "bypass", "keyboard", "passive", ""] {
            assert_eq!(Mark::of_name(name), Mark::PUBLIC, "{name}");
        }
    }
}

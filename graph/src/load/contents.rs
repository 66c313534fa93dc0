//! From a file to its plain text and its YAML document, through the vault if it is one.

use std::borrow::Cow;

use crate::{
    Name, Problem, Refusal, Span, Unread,
    db::{Db, File},
    disk::Source,
    vault,
    yaml::{self, Node},
};

pub(super) type Passwords = Vec<Vec<u8>>;

pub(crate) struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// Hidden if the text was decrypted.
    pub whole: Span,
}

impl<'a> Plain<'a> {
    pub fn of(source: &'a Source, file: Name, passwords: &[Vec<u8>]) -> Result<Plain<'a>, Refusal> {
        if !vault::is_vault(&source.text) {
            return Ok(Plain { text: Cow::Borrowed(&source.text), whole: Span::whole(file, &source.text) });
        }
        source.refuse_bom(file).map_err(|problem| (Unread::DamagedVault, problem))?;
        let text = vault::open(&source.text, passwords).map_err(|error| error.at(Span::start_of(file)))?;
        Ok(Plain { whole: Span::hidden(file, &text), text: Cow::Owned(text) })
    }
}

/// No passwords for a file that is not a vault, so that all callers share one query for it.
pub(super) fn passwords_for(db: &dyn Db, file: File, passwords: &[Vec<u8>]) -> Passwords {
    if !passwords.is_empty() && vault::is_vault(file.text(db)) { passwords.to_vec() } else { Vec::new() }
}

pub(super) fn document(db: &dyn Db, file: File, passwords: &[Vec<u8>]) -> Result<Node, Refusal> {
    let source = file.source(db)?;
    source.require_utf8(file.path(db)).map_err(malformed)?;
    let Plain { text, whole } = Plain::of(source, file.path(db), passwords)?;
    yaml::parse_at(&text, whole).map_err(malformed)
}

pub(crate) fn malformed(problem: Problem) -> Refusal {
    (Unread::Malformed, redacted(problem))
}

/// A problem in decrypted text loses its words, which may quote that text.
pub(super) fn redacted(problem: Problem) -> Problem {
    if !problem.span.is_hidden() {
        return problem;
    }
    Problem::new(problem.span.shown(), "Ansible would refuse what this vault holds")
        .with_help("decrypt a copy of it to see the place and the cause")
}

//! One small renderer for each format, and the writing of their text. It never chooses which findings are reported.

pub mod hosts;
pub mod json;
pub mod layout;
pub mod words;

mod concise;
mod coverage;
mod frame;
mod github;
mod gitlab;
mod items;
mod junit;
mod sarif;
mod terminal;
#[cfg(test)]
mod tests;

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Write},
    path::Path,
};

use anstream::{AutoStream, ColorChoice, adapter::strip_str};
use atomic_write_file::AtomicWriteFile;
use playproof_analyzer::report::{Read, Verdict};
use playproof_graph::{Span, db::Database};

use crate::{
    Workspace,
    excerpt::Excerpts,
    fail_on::FailOn,
    sources::{Location, Sources, relative},
    triage::{Base, Comparison, Outcome},
};
use items::{Item, Notes};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Terminal,
    /// One line a finding
    Concise,
    Json,
    /// Annotations and a job summary for GitHub Actions
    Github,
    /// SARIF 2.1.0
    Sarif,
    /// GitLab Code Quality
    Gitlab,
    Junit,
    /// The reads that were reached, as a tracefile
    Lcov,
}

/// What to list beside the errors and warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Show {
    /// The notes, which are otherwise only counted
    Notes,
    /// The reads that could not be judged, with what is in the way
    Unknown,
    /// The reads that `check` reached in no run, by file, with the reason
    Unreached,
    /// The notes, and every read with its verdict
    All,
}

/// An outcome, with all that a renderer needs to present it.
pub struct View<'a> {
    pub db: &'a Database,
    pub workspace: &'a Workspace,
    pub outcome: &'a Outcome,
    pub sources: &'a Sources<'a>,
    pub show: &'a [Show],
    pub fail_on: FailOn,
}

impl View<'_> {
    /// The terminal format comes with colours, which [`print`] and [`without_colour`] remove.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Terminal => terminal::render(self),
            Format::Concise => concise::render(self),
            Format::Json => json::render(self),
            Format::Github => github::annotations(self),
            Format::Sarif => sarif::render(self),
            Format::Gitlab => gitlab::render(self),
            Format::Junit => junit::render(self),
            Format::Lcov => coverage::lcov(self),
        }
    }

    /// Markdown for GitHub's page about a job.
    pub fn job_summary(&self) -> String {
        github::job_summary(self)
    }

    /// For the formats that tools read, and filter by themselves.
    fn all_items(&self) -> Vec<Item<'_>> {
        items::list(self.outcome, self.fail_on, Notes::Listed)
    }

    /// For the formats that people read.
    fn items(&self) -> Vec<Item<'_>> {
        items::list(self.outcome, self.fail_on, if self.shows(Show::Notes) { Notes::Listed } else { Notes::Counted })
    }

    fn shows(&self, what: Show) -> bool {
        // The deprecations are part of what an upgrade is asked about.
        let is_upgrade = matches!(self.outcome.comparison, Some(Comparison { base: Base::Ansible(_), .. }));
        self.show.contains(&what) || self.show.contains(&Show::All) || (what == Show::Notes && is_upgrade)
    }

    fn excerpts(&self) -> Excerpts<'_> {
        Excerpts::new(self.db, self.sources, &self.outcome.runs)
    }

    /// The reads that `--show` asks for, by file and position.
    fn shown_reads(&self) -> Vec<(Option<Location>, &Read)> {
        let needs = |read: &Read| if read.verdict == Verdict::Unknown { Show::Unknown } else { Show::All };
        let reads = self.outcome.reads.iter().filter(|read| self.shows(needs(read)));
        let mut reads: Vec<_> = reads.map(|read| (self.sources.locate(read.span), read)).collect();
        reads.sort_by(|a, b| a.0.cmp(&b.0));
        reads
    }

    /// A location whose file is relative to the top of the checkout.
    fn in_repository(&self, span: Span) -> Option<Location> {
        let location = self.sources.locate(span)?;
        Some(Location { file: relative(span.path(), &self.workspace.repository).into(), ..location })
    }

    /// Where a CI system should pin a finding. It can show only files of the checkout, so a read in an installed
    /// role is pinned to its task, and failing that, like a fault on the command line, to the playbook. A review
    /// shows only changed lines, so the one that causes a finding comes first.
    fn anchor(&self, item: &Item) -> Location {
        let playbook = item.runs.first().and_then(|&run| {
            let invocation = &self.outcome.runs[run].0.invocation;
            let path = playproof_graph::fs::normalize(&invocation.cwd.join(invocation.playbooks.first()?));
            Some(Span { file: playproof_graph::fs::canonical(self.db, &path), start: 0, end: 0 })
        });
        let changed = item.rule.and(self.outcome.changed_line(item.span));
        let places = [changed, Some(item.span), item.task.map(|task| task.span), playbook].into_iter().flatten();
        let inside = places.clone().find(|span| span.path().starts_with(&self.workspace.repository));
        let nowhere = || Location { file: ".".into(), line: 1, column: 1, end_line: 1, end_column: 1 };
        inside.into_iter().chain(places).find_map(|span| self.in_repository(span)).unwrap_or_else(nowhere)
    }
}

/// Writes to standard output, with colours only where they are wanted. A reader that has gone is no error.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let keep = !text.contains('\x1b') || AutoStream::choice(&stdout) != ColorChoice::Never;
    let written =
        if keep { stdout.write_all(text.as_bytes()) } else { stdout.write_all(without_colour(text).as_bytes()) };
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(about("the output", &error)),
        _ => Ok(()),
    }
}

/// Writes a line to standard error, if anyone is listening.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", words::plain(message));
}

pub fn without_colour(text: &str) -> String {
    strip_str(text).to_string()
}

/// Replaces a file in one step, so that an interruption leaves the old one whole.
pub fn write_file(path: &Path, text: &str) -> io::Result<()> {
    // A device or a pipe is to be written to, not replaced; so is the log that /dev/stdout may lead to.
    if (path.exists() && !path.is_file()) || (path.starts_with("/dev") && path.is_symlink()) {
        return append_to_file(path, text);
    }
    let write = || {
        let mut file = AtomicWriteFile::open(fs::canonicalize(path).unwrap_or(path.to_owned()))?;
        file.write_all(text.as_bytes())?;
        file.commit()
    };
    write().map_err(|error| about(&path.display().to_string(), &error))
}

pub fn append_to_file(path: &Path, text: &str) -> io::Result<()> {
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| about(&path.display().to_string(), &error))
}

fn about(target: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {target}: {error}"))
}

//! A project in memory, analyzed as `playproof analyze` would.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use clap::Parser;
use playproof::{
    Workspace,
    commands::{Cli, Command, analyze},
    run,
    sources::Sources,
    triage::Outcome,
};
use playproof_analyzer::invocation::Invocation;
use playproof_graph::{Problem, Span, db::Database};
use rayon::prelude::*;

pub struct Project {
    pub db: Database,
    root: PathBuf,
}

impl Project {
    /// Each file opens with a `-- path --` line. What stands before the first is left out.
    pub fn new(archive: &str) -> Project {
        Project::saved(archive, "/project", |_, text| text.to_owned())
    }

    /// The same in the folder `root`. `save` takes each file's name and text, and gives the text to store.
    pub fn saved(archive: &str, root: &str, save: impl Fn(&str, &str) -> String) -> Project {
        let mut files: Vec<(&str, String)> = Vec::new();
        for line in archive.split_inclusive('\n') {
            match (file_mark(line.trim_end_matches('\n')), files.last_mut()) {
                (Some(name), _) => files.push((name, String::new())),
                (None, Some((_, text))) => text.push_str(line),
                (None, None) => {}
            }
        }
        let files = files.iter().map(|(name, text)| (Path::new(root).join(name), save(name, text)));
        Project { db: Database::in_memory(files), root: root.into() }
    }

    pub fn on_disk(root: &Path) -> Project {
        Project { db: Database::new(), root: root.canonicalize().unwrap() }
    }

    /// `arguments` are quoted as for a shell.
    pub fn analyze(&self, arguments: &str) -> Outcome {
        let found = self.workspace().and_then(|workspace| analyze::find(&self.db, &workspace, &options(arguments)));
        found.unwrap_or_else(Outcome::refused)
    }

    /// The run that `analyze` would make, if it would make one.
    pub fn invocation(&self, arguments: &str) -> Option<Invocation> {
        Some(run::plan(&self.db, &self.workspace().ok()?, &options(arguments).run).ok()?.pop()?.invocation)
    }

    fn workspace(&self) -> Result<Workspace, Problem> {
        Workspace::new(&self.db, self.root.clone(), BTreeMap::new()).open(&self.db)
    }

    /// `file:line`, or nothing for the command line.
    pub fn line_of(&self, span: Span) -> String {
        let location = Sources::new(&self.db, &self.root).locate(span);
        location.map(|at| format!("{}:{}", at.file, at.line)).unwrap_or_default()
    }

    /// `file:line:column`.
    pub fn place_of(&self, span: Span) -> String {
        Sources::new(&self.db, &self.root).locate(span).map(|at| at.to_string()).unwrap_or_default()
    }
}

fn options(arguments: &str) -> analyze::Options {
    let words = shlex::split(&format!("playproof analyze {arguments}")).unwrap();
    let Command::Analyze(options) = Cli::try_parse_from(words).unwrap().command else { unreachable!() };
    options
}

pub fn file_mark(line: &str) -> Option<&str> {
    line.strip_prefix("-- ")?.strip_suffix(" --").filter(|name| !name.contains(char::is_whitespace))
}

pub fn testdata() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join("testdata")
}

/// Checks the items in parallel, on threads with the stack that an analysis needs, and fails with all the complaints.
pub fn check_each<T: Sync>(items: &[T], complaints: impl Fn(&T) -> Vec<String> + Send + Sync) {
    assert!(!items.is_empty());
    playproof::start_threads();
    let all: Vec<String> = rayon::scope(|_| items.par_iter().flat_map_iter(complaints).collect());
    assert!(all.is_empty(), "{} complaints:\n{}", all.len(), all.join("\n"));
}

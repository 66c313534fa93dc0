//! A whole project in a git repository, given to one of the commands. The last commit lacks every fifth line.

#![no_main]

use std::{
    env, fs,
    path::{Component, Path},
    process,
};

use clap::Parser;
use git2::{IndexAddOption, Repository, Signature};
use playproof::commands::{Cli, execute};
use playproof_fuzz::{Run, files, on_large_stack};
use playproof_graph::db::Database;

/// `@` stands for the case's inventories and `site.yml`.
const COMMANDS: [&str; 13] = [
    "check",
    "check @ --format sarif",
    "check --since HEAD",
    "check --since HEAD @ --format github",
    "check --fix",
    "check --fix --diff @",
    "check --upgrade-from 2.9",
    "analyze @ --show all",
    "limits @",
    "tags @",
    "explain item @",
    "graph @",
    "inputs @",
];

libfuzzer_sys::fuzz_target!(init: playproof::start_threads(), |case: &str| {
    // Paths are interned for good, so each case has the same folder.
    let root = env::temp_dir().join(format!("playproof-fuzz-{}", process::id()));
    let _ = fs::remove_dir_all(&root);
    let repository = Repository::init(&root).unwrap();
    let older = |text: &str| text.split_inclusive('\n').zip(1..).filter(|(_, n)| n % 5 > 0).map(|it| it.0).collect();
    files(case).for_each(|(name, text)| write(&root, name, older(&text)));
    // Git refuses some names. `--since` then meets a repository without a commit.
    let _ = commit(&repository);
    files(case).for_each(|(name, text)| write(&root, name, text));

    let inventories = Run::of(case).values("-i").into_iter().filter(|path| is_inside(path));
    let run = Vec::from_iter(inventories.map(|path| format!("--inventory={path}")).chain(["site.yml".to_owned()]));
    let version = ["2.16", "2.21"][case.len() % 2];
    let line = format!("{} --ansible-version {version}", COMMANDS[case.len() % COMMANDS.len()]);
    let words = line.split(' ').flat_map(|word| if word == "@" { run.clone() } else { vec![word.to_owned()] });
    let cli = Cli::try_parse_from(["playproof".to_owned()].into_iter().chain(words)).unwrap();
    let cli = Cli { directory: Some(root.clone()), ..cli };
    on_large_stack(move || _ = execute(&Database::new(), cli));
    fs::remove_dir_all(root).unwrap();
});

fn is_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
}

/// A name that the file system refuses is left out.
fn write(root: &Path, name: &str, text: String) {
    let path = root.join(name);
    if is_inside(name) && path.parent().is_some_and(|folder| fs::create_dir_all(folder).is_ok()) {
        let _ = fs::write(path, text);
    }
}

fn commit(repository: &Repository) -> Result<git2::Oid, git2::Error> {
    let (mut index, author) = (repository.index()?, Signature::now("a", "a@example.com")?);
    index.add_all(["*"], IndexAddOption::DEFAULT, None)?;
    index.write()?;
    repository.commit(Some("HEAD"), &author, &author, "a", &repository.find_tree(index.write_tree()?)?, &[])
}

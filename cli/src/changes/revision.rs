//! A git revision, as its differences from the working tree. It only reads git's objects and index, and runs no filter,
//! hook or other program.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use git2::{Commit, Delta, DiffFindOptions, DiffOptions, ErrorCode, FileMode, Repository, Tree};
use playproof_graph::{Name, Problem, former::Former};

use super::moves::Renaming;
use crate::{problems::refusal, text::command};

pub struct Revision {
    /// Of the commit.
    pub id: String,
    pub differences: BTreeMap<PathBuf, Former>,
    pub files: Vec<Renaming>,
}

impl Revision {
    /// What git ignores stays as it is on the disk. So do installed roles and collections, and the `given` paths, where
    /// the revision lacks them.
    pub fn read(cwd: &Path, name: &str, given: &[PathBuf]) -> Result<Revision, Problem> {
        let repository = Repository::discover(cwd).map_err(|error| match error.code() {
            ErrorCode::NotFound => refusal("--since needs a git repository, and this folder is in none"),
            _ => unreadable(error),
        })?;
        let top = repository.workdir().and_then(|dir| dir.canonicalize().ok());
        let top = top.ok_or_else(|| refusal("--since needs a working tree, and this git repository has none"))?;
        let commit = resolve(&repository, name)?;
        let mut revision = Revision { id: commit.id().to_string(), differences: BTreeMap::new(), files: Vec::new() };
        revision.compare(&repository, &commit, &top, given).map_err(|error| match error.code() {
            ErrorCode::NotFound => refusal(format!("this partial clone lacks some files of `{name}`"))
                .with_help(format!("fetch them: git diff {} > /dev/null", commit.id())),
            _ => unreadable(error),
        })?;
        Ok(revision)
    }

    fn compare(
        &mut self,
        repository: &Repository,
        commit: &Commit,
        top: &Path,
        given: &[PathBuf],
    ) -> Result<(), git2::Error> {
        let (tree, mut options) = (commit.tree()?, DiffOptions::new());
        options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true).ignore_submodules(true);
        let mut diff = repository.diff_tree_to_workdir_with_index(Some(&tree), Some(&mut options))?;
        diff.find_similar(Some(DiffFindOptions::new().renames(true).for_untracked(true)))?;
        let lacks = |path: &Path| path.strip_prefix(top).is_ok_and(|path| !is_in(&tree, path));
        let given: Vec<&PathBuf> = given.iter().filter(|path| lacks(path)).collect();
        let name = |path: &Path| Name::from(&top.join(path).to_string_lossy());
        for delta in diff.deltas() {
            let (Some(old), Some(new)) = (delta.old_file().path(), delta.new_file().path()) else { continue };
            let was = former(repository, &tree, old)?;
            let is_foreign = delta.new_file().mode() == FileMode::Commit
                || given.iter().any(|path| top.join(new).starts_with(path))
                || (delta.status() == Delta::Untracked && is_installed(top, new));
            if was.is_none() && is_foreign {
                continue;
            }
            let after = top.join(new).symlink_metadata().is_ok().then(|| name(new));
            self.files.push(Renaming { before: was.is_some().then(|| name(old)), after });
            self.differences.extend(was.map(|was| (top.join(old), was)));
            // A new folder did not exist either, which matters where a role or `group_vars` is looked for.
            let holds_given = |dir: &&Path| given.iter().any(|path| path.starts_with(top.join(dir)));
            let added = new.ancestors().take_while(|path| !is_in(&tree, path) && !holds_given(path)).last();
            self.differences.extend(added.map(|path| (top.join(path), Former::Nothing)));
        }
        Ok(())
    }
}

/// `A...` is the merge base of `A` and `HEAD`.
fn resolve<'r>(repository: &'r Repository, name: &str) -> Result<Commit<'r>, Problem> {
    let find = |part: &str| {
        let part = if part.is_empty() { "HEAD" } else { part };
        let commit = repository.revparse_single(part).and_then(|object| object.peel_to_commit());
        commit.map_err(|error| match error.code() {
            ErrorCode::NotFound if repository.is_shallow() => {
                refusal(format!("this shallow clone does not have `{part}`"))
                    .with_help(fetch(part, name.contains("...")))
            }
            ErrorCode::NotFound => refusal(format!("the git repository has no revision `{part}`")),
            _ => refusal(format!("`{part}` is not a commit: {}", error.message())),
        })
    };
    let Some((left, right)) = name.split_once("...") else { return find(name) };
    let base = repository.merge_base(find(left)?.id(), find(right)?.id()).and_then(|id| repository.find_commit(id));
    base.map_err(|_| match repository.is_shallow() {
        true => refusal(format!("this shallow clone does not reach back to the merge base `{name}`"))
            .with_help(fetch(left, true)),
        false => refusal(format!("`{name}` has no merge base")),
    })
}

/// The command that brings a revision into a shallow clone.
fn fetch(name: &str, with_history: bool) -> String {
    let start = name.split(['~', '^']).next().unwrap_or(name);
    let depth = if with_history || start != name { "--unshallow" } else { "--depth=1" };
    let source = match start.strip_prefix("origin/") {
        Some(branch) => Some(format!("{branch}:refs/remotes/origin/{branch}")),
        None if start.len() == 40 && start.bytes().all(|byte| byte.is_ascii_hexdigit()) => Some(start.to_owned()),
        // A server does not take an abbreviated id.
        None if matches!(start, "HEAD" | "@") || start.bytes().all(|byte| byte.is_ascii_hexdigit()) => None,
        None => Some(format!("{start}:{start}")),
    };
    let words = ["git", "fetch", if source.is_some() { depth } else { "--unshallow" }, "origin"].map(str::to_owned);
    format!("fetch it: {}", command(&Vec::from_iter(words.into_iter().chain(source))))
}

fn is_in(tree: &Tree, path: &Path) -> bool {
    path.as_os_str().is_empty() || tree.get_path(path).is_ok()
}

/// `None` if the tree has no file or link there.
fn former(repository: &Repository, tree: &Tree, path: &Path) -> Result<Option<Former>, git2::Error> {
    let Some(entry) = tree.get_path(path).ok().filter(|it| it.kind() == Some(git2::ObjectType::Blob)) else {
        return Ok(None);
    };
    let (blob, mode) = (repository.find_blob(entry.id())?, entry.filemode());
    Ok(Some(match mode == i32::from(FileMode::Link) {
        true => Former::Link(OsStr::from_bytes(blob.content()).into()),
        false => {
            Former::File { bytes: blob.content().to_vec(), executable: mode == i32::from(FileMode::BlobExecutable) }
        }
    }))
}

/// Whether `ansible-galaxy` or `git clone` put it there.
fn is_installed(top: &Path, path: &Path) -> bool {
    let has_mark = |dir: &Path| ["meta/.galaxy_install_info", ".git"].iter().any(|it| top.join(dir).join(it).exists());
    path.ancestors().any(|dir| dir.ends_with("ansible_collections") || (!dir.as_os_str().is_empty() && has_mark(dir)))
}

fn unreadable(error: git2::Error) -> Problem {
    refusal(format!("cannot read the git repository: {}", error.message()))
}

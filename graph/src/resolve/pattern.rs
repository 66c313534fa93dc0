//! The files and roles that a partly known name could stand for.

use std::path::{Path, PathBuf};

use crate::{
    Data,
    db::Db,
    fs::{self, Kind},
    jinja::ast::{BinaryOp, Expr, ExprKind, Stmt, Template},
    lazy::{Lazy, LazyKind},
};

/// Stands in a pattern for any text. No path holds it.
const ANY: char = '\0';

/// How many paths one level of a pattern may match, which bounds a pattern that runs through a cycle of links.
const MAX_MATCHES: usize = 10_000;

/// How deep roles are grouped in folders.
const MAX_ROLE_NESTING: usize = 3;

/// The folders that hold nothing but files of one kind, at any depth.
const CONTENT_FOLDERS: [&str; 5] = ["tasks", "handlers", "vars", "defaults", "templates"];

/// A name in which some parts are unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(String);

/// The variables whose values are known without a run.
#[derive(Clone, Copy)]
pub(super) struct KnownPaths<'a> {
    pub role_path: Option<&'a Path>,
    pub playbook_dir: &'a Path,
}

impl Pattern {
    /// Stands for any name at all.
    pub fn unknown() -> Pattern {
        Pattern(ANY.into())
    }

    /// The name that is made of these parts. `None` is a part that is not known.
    pub fn from_parts<'a>(parts: impl IntoIterator<Item = Option<&'a str>>) -> Pattern {
        let mut pattern = Pattern(String::new());
        for part in parts {
            match part {
                Some(text) => pattern.0.push_str(text),
                None => pattern.0.push(ANY),
            }
        }
        pattern
    }

    pub(super) fn of(name: &Lazy, paths: KnownPaths<'_>) -> Option<Pattern> {
        let LazyKind::Template(snippet) = &name.kind else { return Some(Pattern(name.as_written()?.to_owned())) };
        let mut pattern = Pattern(String::new());
        for statement in &snippet.template().body {
            match statement {
                Stmt::Text(text) => pattern.0.push_str(text),
                Stmt::Output(expression) => pattern.push(expression, paths),
                _ => pattern.0.push(ANY),
            }
        }
        Some(Pattern(pattern.0.trim().to_owned()))
    }

    /// The names in a value at any depth, such as the candidates of a `first_found`.
    pub(super) fn all_in(value: &Lazy, paths: KnownPaths<'_>, found: &mut Vec<Pattern>) {
        match &value.kind {
            LazyKind::Const(data) => constants_in(data, found),
            LazyKind::List(items) => items.iter().for_each(|item| Pattern::all_in(item, paths, found)),
            LazyKind::Map(entries) => entries.iter().for_each(|(_, item)| Pattern::all_in(item, paths, found)),
            LazyKind::Template(_) | LazyKind::Vault(_) => found.extend(Pattern::of(value, paths)),
        }
    }

    /// The templates that some Jinja includes, imports or extends.
    pub(super) fn included_by(template: &Template, paths: KnownPaths<'_>) -> Vec<Pattern> {
        let mut names = Vec::new();
        included(&template.body, &mut names);
        Pattern::of_each(names, paths)
    }

    /// The templates that some Jinja renders with a lookup.
    pub(super) fn looked_up_by(template: &Template, paths: KnownPaths<'_>) -> Vec<Pattern> {
        let mut names = Vec::new();
        crate::jinja::walk::each_expr(&template.body, &mut |expression| {
            if let ExprKind::Call(function, args) = &expression.kind
                && matches!(function.kind, ExprKind::Name(name) if matches!(name.as_str(), "lookup" | "query" | "q"))
                && let [Expr { kind: ExprKind::Const(plugin), .. }, terms @ ..] = &args.positional[..]
                && plugin.as_str().is_some_and(|plugin| plugin.rsplit('.').next() == Some("template"))
            {
                names.extend(terms);
            }
        });
        Pattern::of_each(names, paths)
    }

    fn of_each(names: Vec<&Expr>, paths: KnownPaths<'_>) -> Vec<Pattern> {
        let alternatives = names.into_iter().flat_map(|name| match &name.kind {
            ExprKind::List(alternatives) => &alternatives[..],
            _ => std::slice::from_ref(name),
        });
        let patterns = alternatives.map(|name| {
            let mut pattern = Pattern(String::new());
            pattern.push(name, paths);
            pattern
        });
        patterns.collect()
    }

    /// The name, if all of it is known.
    pub fn known(&self) -> Option<&str> {
        (!self.0.contains(ANY)).then_some(&self.0)
    }

    pub(super) fn starts_unknown(&self) -> bool {
        self.0.starts_with(ANY)
    }

    /// Matches what is in the folder that this pattern names.
    pub(super) fn contents(&self) -> Pattern {
        Pattern(format!("{}/{ANY}", self.0))
    }

    /// What a string near a task adds to its files: itself if it looks like a file, or else the folder's contents.
    pub(super) fn as_candidate(&self) -> Option<Pattern> {
        let is_file = [".yml", ".yaml", ".json", ".j2"].iter().any(|extension| self.0.ends_with(extension));
        let is_folder = self.0.contains('/') && !self.starts_unknown();
        if is_file { Some(self.clone()) } else { is_folder.then(|| self.contents()) }
    }

    /// Also matches the name with an extension.
    pub(super) fn with_any_ending(&self) -> Pattern {
        Pattern(format!("{}{ANY}", self.0))
    }

    /// The collection and the role, for a name such as `acme.web.{{ role }}`.
    pub(super) fn in_collection(&self) -> Option<(&str, Pattern)> {
        let (second_dot, _) = self.0.match_indices('.').nth(1)?;
        Some((&self.0[..second_dot], Pattern(self.0[second_dot + 1..].to_owned())))
    }

    /// The files that match, from any of `folders`.
    ///
    /// Within a folder such as `tasks`, an unknown part may span several levels. Elsewhere it stays within one name,
    /// or else `{{ file }}` beside a playbook would lead to the whole project.
    pub(super) fn files(&self, db: &dyn Db, folders: &[PathBuf]) -> Vec<PathBuf> {
        let mut files = Vec::new();
        // An unknown folder at the start may be any of those searched.
        let unprefixed = self.0.strip_prefix(ANY).and_then(|rest| rest.strip_prefix('/'));
        for pattern in [&self.0[..]].into_iter().chain(unprefixed) {
            let split = pattern[..pattern.find(ANY).unwrap_or(pattern.len())].rfind('/').map_or(0, |slash| slash + 1);
            let (known, rest) = pattern.split_at(split);
            for folder in distinct_folders(db, folders, known) {
                let mut last_names = folder.iter().rev().take(1 + known.matches('/').count());
                if rest.contains(ANY)
                    && !rest.contains("..")
                    && last_names.any(|name| CONTENT_FOLDERS.iter().any(|content| name == *content))
                {
                    let fits = |file: &PathBuf| {
                        file.to_str()
                            .and_then(|file| file.get(folder.as_os_str().len() + 1..))
                            .is_some_and(|below| matches(rest, below))
                    };
                    files.extend(fs::walk(db, &folder, &|name, _| !name.starts_with('.')).into_iter().filter(fits));
                } else {
                    files
                        .extend(by_level(db, folder, rest).into_iter().filter(|path| fs::kind(db, path) == Kind::File));
                }
            }
        }
        sort_paths(&mut files);
        files
    }

    /// Whether nothing is known of the name.
    pub(super) fn is_any(&self) -> bool {
        self.0.chars().all(|c| c == ANY)
    }

    /// The names of the roles in `folder` that match.
    pub(super) fn roles(&self, db: &dyn Db, folder: &Path) -> Vec<String> {
        let is_content = |name: &str| CONTENT_FOLDERS.contains(&name) || matches!(name, "meta" | "molecule" | "tests");
        let mut roles = Vec::new();
        let mut level = by_level(db, folder.to_path_buf(), &self.0);
        for _ in 0..if self.0.ends_with(ANY) { MAX_ROLE_NESTING } else { 1 } {
            let found = level.iter().filter(|path| fs::names(db, path).any(is_content));
            roles.extend(found.map(|path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned()));
            let below = level.iter().flat_map(|path| {
                fs::names(db, path)
                    .filter(|name| !is_content(name) && !matches!(*name, "files" | "library") && !name.starts_with('.'))
                    .map(|name| path.join(name))
            });
            level = below.take(MAX_MATCHES).collect();
        }
        roles
    }

    fn push(&mut self, expression: &Expr, paths: KnownPaths<'_>) {
        let place = |name: &str| match name {
            "role_path" => paths.role_path?.to_str(),
            "playbook_dir" => paths.playbook_dir.to_str(),
            _ => None,
        };
        match &expression.kind {
            ExprKind::Const(Data::Str(text)) => self.0.push_str(text),
            ExprKind::Name(name) if let Some(path) = place(name) => self.0.push_str(path),
            ExprKind::Concat(parts) => parts.iter().for_each(|part| self.push(part, paths)),
            ExprKind::Binary(BinaryOp::Add, left, right) => {
                self.push(left, paths);
                self.push(right, paths);
            }
            _ => self.0.push(ANY),
        }
    }
}

/// Sorts by bytes, which is quicker than by components, and removes repeats.
pub(super) fn sort_paths(paths: &mut Vec<PathBuf>) {
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
}

fn constants_in(data: &Data, found: &mut Vec<Pattern>) {
    match data {
        Data::Str(text) => found.push(Pattern(text.to_string())),
        Data::List(items) => items.iter().for_each(|item| constants_in(item, found)),
        Data::Dict(entries) => entries.values().for_each(|item| constants_in(item, found)),
        _ => {}
    }
}

/// The folders that `below` leads to from any of `folders`, as far as they exist.
fn distinct_folders(db: &dyn Db, folders: &[PathBuf], below: &str) -> Vec<PathBuf> {
    let joined =
        |folder: &PathBuf| if below.is_empty() { fs::normalize(folder) } else { fs::normalize(&folder.join(below)) };
    let mut found: Vec<PathBuf> =
        folders.iter().map(joined).filter(|folder| fs::kind(db, folder) == Kind::Dir).collect();
    sort_paths(&mut found);
    found
}

fn included<'a>(body: &'a [Stmt], names: &mut Vec<&'a Expr>) {
    for statement in body {
        match statement {
            Stmt::Extends(name)
            | Stmt::Include { name, .. }
            | Stmt::Import { name, .. }
            | Stmt::FromImport { name, .. } => {
                names.push(name);
            }
            Stmt::If { branches, otherwise } => {
                branches.iter().map(|(_, body)| body).chain([otherwise]).for_each(|body| included(body, names));
            }
            Stmt::For(repeat) => [&repeat.body, &repeat.otherwise].into_iter().for_each(|body| included(body, names)),
            Stmt::SetBlock { body, .. } | Stmt::FilterBlock { body, .. } | Stmt::With { body, .. } => {
                included(body, names)
            }
            Stmt::Macro(inner) | Stmt::CallBlock { caller: inner, .. } | Stmt::Block { block: inner, .. } => {
                included(&inner.body, names);
            }
            _ => {}
        }
    }
}

/// The paths that match when each unknown part stays within one name.
fn by_level(db: &dyn Db, folder: PathBuf, pattern: &str) -> Vec<PathBuf> {
    let start = if pattern.starts_with('/') { PathBuf::from("/") } else { folder };
    pattern.split('/').fold(vec![start], |folders, part| {
        if !part.contains(ANY) {
            return folders.iter().map(|folder| fs::normalize(&folder.join(part))).collect();
        }
        let below = folders.iter().flat_map(|folder| {
            fs::names(db, folder)
                .filter(|name| !name.starts_with('.') && matches(part, name))
                .map(|name| folder.join(name))
        });
        below.take(MAX_MATCHES).collect()
    })
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once(ANY) else { return pattern == name };
    let (middle, last) = rest.rsplit_once(ANY).unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    between.and_then(|name| middle.split(ANY).try_fold(name, |name, part| Some(name.split_once(part)?.1))).is_some()
}

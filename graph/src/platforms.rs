//! The platforms that a project names. It knows no platform itself: the caller gives the names to look for.
//!
//! A platform is named by a file's name, by a role's `galaxy_info.platforms`, by a string in an expression, or in a
//! variable that an expression uses beside a platform fact:
//!
//! ```yaml
//! when: ansible_os_family == 'Suse'
//! name: "{{ packages[ansible_distribution] }}"    # the keys of `packages`
//! when: ansible_distribution in supported         # the items of `supported`
//! ```
//!
//! Plain text, such as a task's title, a comment or an address, names none.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use aho_corasick::AhoCorasick;
use rustc_hash::FxHashSet;

use crate::{
    Data, DefinitionGraph, Name,
    dependency::{Node, each_snippet, parsed},
    fs,
    jinja::{
        ast::{Expr, ExprKind, Stmt, Template},
        walk,
    },
    lazy::{Lazy, LazyKind},
    load::{self, Loader},
    playbook::{Action, FromFiles, RoleLocation},
};

/// The facts that name a platform, without `ansible_`.
const FACTS: [&str; 2] = ["distribution", "os_family"];

/// Galaxy's names for platforms, where they differ from the facts by more than case.
const GALAXY_NAMES: [(&str, &str); 5] = [
    ("EL", "RedHat"),
    ("Amazon Linux", "Amazon"),
    ("macOS", "MacOSX"),
    ("opensuse", "Suse"),
    ("ClearLinux", "Clear Linux OS"),
];

/// Which file names which platform.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Named<'k> {
    /// What a role's metadata names is listed under the role's folder.
    pub by_file: BTreeSet<(Name, &'k str)>,
}

impl<'k> Named<'k> {
    /// The platforms that a playbook or a task file names, or any file in the folder of a role.
    pub fn within(&self, path: &Path) -> BTreeSet<&'k str> {
        let inside = self.by_file.iter().filter(|(file, _)| crate::path::is_within(Path::new(file.as_str()), path));
        inside.map(|(_, platform)| *platform).collect()
    }
}

/// Finds `platforms`, as whole words in any case. `others` are files that the graph does not hold: templates, and those
/// of `group_vars` and `host_vars`.
pub fn named<'k>(loader: Loader<'_>, graph: &DefinitionGraph, others: &[PathBuf], platforms: &[&'k str]) -> Named<'k> {
    let mut variables: Vec<(Name, Lazy)> = Vec::new();
    let mut templates: Vec<Arc<Template>> = Vec::new();
    for path in others {
        if path.iter().any(|folder| folder == "group_vars" || folder == "host_vars") {
            let file = load::vars(loader.db, path, loader.passwords);
            variables.extend(file.vars.entries.iter().map(|(name, var)| (*name, var.value.clone())));
        } else if path.extension().is_some_and(|end| end == "j2") || path.iter().any(|folder| folder == "templates") {
            templates.push(loader.template(path, None));
        }
    }
    let in_inventory = variables.len();
    variables.extend(graph.structure().node_weights().filter_map(|node| match node {
        Node::Definition { name, value, .. } => Some((*name, value.clone()?)),
        _ => None,
    }));
    let aliases = variables.iter().filter(|(_, value)| is_alias(value)).map(|(name, _)| *name).collect();
    let mut finder = Finder::new(platforms, aliases);
    others.iter().for_each(|path| finder.file_name(fs::canonical(loader.db, path)));

    let mut last_file = Name::default();
    for node in graph.structure().node_weights() {
        each_snippet(node, &mut |snippet, _| finder.snippet(&snippet.text, || parsed(snippet)));
        match node {
            Node::Role { name, path } => {
                let location = RoleLocation { name: *name, path: path.clone(), collection: None };
                for written in &load::role(loader.db, &location, &FromFiles::default(), loader.passwords).platforms {
                    let known = GALAXY_NAMES.iter().find(|(galaxy, _)| galaxy.eq_ignore_ascii_case(written));
                    finder.text(crate::path::name_of(path), known.map_or(written.as_str(), |(_, name)| name));
                }
            }
            // The candidates of a `first_found` are file names, even if no such file exists.
            Node::Task { task, .. } if task.action == Action::IncludeVars => {
                task.looping.iter().for_each(|looping| finder.names_in(&looping.source));
            }
            _ => {}
        }
        if let Some(span) = node.span().filter(|span| span.file != last_file) {
            last_file = span.file;
            finder.file_name(span.file);
        }
    }
    templates.iter().for_each(|template| finder.template(template));
    variables[..in_inventory].iter().for_each(|(_, value)| finder.jinja_in(value));
    for (name, value) in &variables {
        if finder.tables.contains(name) {
            finder.names_in(value);
        }
    }
    finder.named
}

struct Finder<'k> {
    platforms: Vec<&'k str>,
    /// Finds the platforms, and after those the names of the platform facts and their aliases.
    words: AhoCorasick,
    /// Variables that stand for a platform fact, such as `os: "{{ ansible_os_family | lower }}"`.
    aliases: FxHashSet<Name>,
    /// Variables that are indexed by a platform fact, or compared with one.
    tables: FxHashSet<Name>,
    named: Named<'k>,
}

impl<'k> Finder<'k> {
    fn new(platforms: &[&'k str], aliases: FxHashSet<Name>) -> Self {
        let words = platforms.iter().copied().chain(FACTS).chain(aliases.iter().map(|name| &**name));
        let words = AhoCorasick::builder().ascii_case_insensitive(true).build(words).expect("the names are short");
        Finder { platforms: platforms.to_vec(), words, aliases, tables: FxHashSet::default(), named: Named::default() }
    }

    /// Most Jinja has no platform and no platform fact in it, and need not be parsed.
    fn snippet<'a>(&mut self, text: &str, parse: impl FnOnce() -> &'a Template) {
        if self.words.is_match(text) {
            self.template(parse());
        }
    }

    fn jinja_in(&mut self, value: &Lazy) {
        match &value.kind {
            LazyKind::Template(snippet) => self.snippet(&snippet.text, || snippet.template()),
            LazyKind::List(items) => items.iter().for_each(|item| self.jinja_in(item)),
            LazyKind::Map(entries) => entries.iter().for_each(|(_, value)| self.jinja_in(value)),
            LazyKind::Const(_) | LazyKind::Vault(_) => {}
        }
    }

    fn template(&mut self, template: &Template) {
        walk::each_expr(&template.body, &mut |expression| match &expression.kind {
            ExprKind::Const(Data::Str(text)) if !is_address(text) => self.text(expression.span.file, text),
            ExprKind::Item(table, key) if self.reads_a_platform(key) => self.add_tables(table),
            ExprKind::Call(method, args) if args.iter().any(|key| self.reads_a_platform(key)) => {
                self.add_tables(method)
            }
            ExprKind::Compare(..) | ExprKind::Test(..) if self.reads_a_platform(expression) => {
                self.add_tables(expression)
            }
            _ => {}
        });
    }

    fn reads_a_platform(&self, expression: &Expr) -> bool {
        let mut found = false;
        expression.each(&mut |part| {
            found |=
                is_platform_fact(part) || matches!(part.kind, ExprKind::Name(name) if self.aliases.contains(&name));
        });
        found
    }

    fn add_tables(&mut self, expression: &Expr) {
        expression.each(&mut |part| {
            if let ExprKind::Name(name) = part.kind {
                self.tables.insert(name);
            }
        });
    }

    /// The keys of a mapping at any depth, and the strings that are not a mapping's values.
    fn names_in(&mut self, value: &Lazy) {
        match &value.kind {
            LazyKind::Const(data) => self.names_in_data(value.span.file, data),
            LazyKind::List(items) => items.iter().for_each(|item| self.names_in(item)),
            LazyKind::Map(entries) => {
                for (key, value) in entries.iter() {
                    self.names_in(key);
                    if value.as_written().is_none() {
                        self.names_in(value);
                    }
                }
            }
            LazyKind::Template(_) | LazyKind::Vault(_) => {}
        }
    }

    fn names_in_data(&mut self, file: Name, data: &Data) {
        match data {
            Data::Str(text) if !is_address(text) => self.text(file, text),
            Data::List(items) => items.iter().for_each(|item| self.names_in_data(file, item)),
            Data::Dict(entries) => {
                let values = entries.values().filter(|value| value.as_str().is_none());
                entries.keys().chain(values).for_each(|part| self.names_in_data(file, part));
            }
            _ => {}
        }
    }

    fn file_name(&mut self, file: Name) {
        self.text(file, file.as_str().rsplit('/').next().unwrap_or_default());
    }

    fn text(&mut self, file: Name, text: &str) {
        for found in self.words.find_overlapping_iter(text) {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            if !before.ends_with(char::is_alphabetic) && !after.starts_with(char::is_alphabetic) {
                self.named
                    .by_file
                    .extend(self.platforms.get(found.pattern().as_usize()).map(|&platform| (file, platform)));
            }
        }
    }
}

fn is_alias(value: &Lazy) -> bool {
    let LazyKind::Template(snippet) = &value.kind else { return false };
    let mut expression =
        match FACTS.iter().any(|fact| snippet.text.contains(fact)).then(|| &snippet.template().body[..]) {
            Some([Stmt::Output(expression), ..]) => expression,
            _ => return false,
        };
    while let ExprKind::Filter(input, _) = &expression.kind {
        expression = input;
    }
    is_platform_fact(expression)
}

fn is_platform_fact(expression: &Expr) -> bool {
    let name = match &expression.kind {
        ExprKind::Name(name) | ExprKind::Attr(_, name) => name.as_str(),
        ExprKind::Item(_, key) if let ExprKind::Const(Data::Str(key)) = &key.kind => key,
        _ => return false,
    };
    FACTS.contains(&name.strip_prefix("ansible_").unwrap_or(name))
}

fn is_address(text: &str) -> bool {
    text.contains("://")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{config::Config, search::Search, testing::project};

    #[test]
    fn conditions_tables_file_names_and_metadata_name_platforms_and_text_does_not() {
        let tasks = "
# Works on Gentoo too.
- name: Not for Gentoo
  get_url: {url: \"{{ 'https://gentoo.example/' ~ flavour }}\"}
  when: ansible_facts['os_family'] | lower == 'suse' or ansible_distribution in supported
- package: {name: '{{ packages[os] }}'}
- include_vars: '{{ ansible_distribution }}.yml'";
        let defaults = "
flavour: Gentoo
unused: {Gentoo: 1}
os: '{{ ansible_os_family | lower }}'
supported: [Linux Mint]";
        let db = project(&[
            ("site.yml", "- {hosts: all, roles: [web], tasks: [{ping: , when: \"kind == 'AIX'\"}]}"),
            ("group_vars/all.yml", "packages: {debian: gentoo-tools}"),
            ("roles/web/tasks/main.yml", tasks),
            ("roles/web/defaults/main.yml", defaults),
            ("roles/web/vars/Ubuntu-22.yml", "a: 1"),
            ("roles/web/meta/main.yml", "galaxy_info: {description: Gentoo, platforms: [{name: EL}]}"),
            ("roles/web/templates/a.j2", "Gentoo {{ ansible_distribution == 'Alpine' }}"),
        ]);
        let loader = Loader { db: &db, passwords: &[] };
        let search = Search::new(&Config::default(), Path::new("/p"), Path::new("/p"));
        let graph = DefinitionGraph::build(loader, &search, &["/p/site.yml".into()]);
        let others = ["/p/group_vars/all.yml".into(), "/p/roles/web/templates/a.j2".into()];
        let platforms = ["AIX", "Alpine", "Debian", "Gentoo", "Linux Mint", "RedHat", "Suse", "Ubuntu"];
        let named = named(loader, &graph, &others, &platforms);
        let within = |path| Vec::from_iter(named.within(Path::new(path)));
        assert_eq!(within("/p/roles/web"), ["Alpine", "Linux Mint", "RedHat", "Suse", "Ubuntu"]);
        assert_eq!((within("/p/site.yml"), within("/p/group_vars")), (vec!["AIX"], vec!["Debian"]));
    }
}

//! Host patterns, as in `hosts:` and `--limit`: `web*:db[0]:&prod:!~canary\d`.

use std::path::Path;

use fancy_regex::{Expr, Regex, RegexBuilder};
use rustc_hash::FxHashSet;

use super::{GroupId, HostId, Inventory, address, groups::LOCALHOST};
use crate::{Problem, Span, db::Db, fs};

/// How often a regular expression may backtrack on one name.
const MAX_BACKTRACKS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub op: Op,
    /// Without its `&` or `!`.
    pub text: String,
    pub hosts: Vec<HostId>,
    /// The groups that it matched by name.
    pub groups: Vec<GroupId>,
    /// Why Ansible would stop at this term. It then has no hosts.
    pub error: Option<&'static str>,
}

/// In the order in which Ansible applies them, wherever they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    Union,
    Intersect,
    Exclude,
}

/// The limit with each `@file` replaced by that file's lines.
pub fn expand_limit(db: &dyn Db, cwd: &Path, limit: &str) -> Result<String, Problem> {
    let terms = split(limit);
    if !terms.iter().any(|term| term.starts_with('@')) {
        return Ok(limit.into());
    }
    // Every term ends in a comma, so that a lone one is not split again at its colons.
    let mut expanded = String::new();
    for term in terms {
        let text = match term.strip_prefix('@') {
            None => term.into(),
            Some(name) => fs::text(db, &cwd.join(name))
                .map_err(|problem| Problem::new(Span::default(), format!("--limit @{name}: {}", problem.message)))?,
        };
        expanded.extend(text.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, ","]));
    }
    Ok(expanded)
}

impl Inventory {
    /// The hosts that a pattern selects, in Ansible's order.
    pub fn select(&self, pattern: &str) -> Vec<HostId> {
        let terms = self.terms(pattern);
        let of = |op| terms.iter().filter(move |term| term.op == op).map(|term| term.hosts.iter().copied());
        let excluded: FxHashSet<HostId> = of(Op::Exclude).flatten().collect();
        let mut hosts = self.distinct(of(Op::Union).flatten().filter(|host| !excluded.contains(host)));
        for required in of(Op::Intersect).map(FxHashSet::from_iter) {
            hosts.retain(|host| required.contains(host));
        }
        hosts
    }

    /// A pattern's terms in order of application. If all of them narrow, `all` is put first.
    pub fn terms(&self, pattern: &str) -> Vec<Term> {
        let mut terms: Vec<Term> = split(pattern).into_iter().map(|written| self.term(written)).collect();
        if terms.iter().all(|term| term.op != Op::Union) {
            terms.push(self.term("all"));
        }
        terms.sort_by_key(|term| term.op);
        terms
    }

    fn term(&self, written: &str) -> Term {
        let (op, text) = match written.split_at_checked(1) {
            Some(("&", text)) => (Op::Intersect, text),
            Some(("!", text)) => (Op::Exclude, text),
            _ => (Op::Union, written),
        };
        let mut term = Term { op, text: text.into(), hosts: Vec::new(), groups: Vec::new(), error: None };
        // A host's exact name hides a group's, but not after `&` or `!`.
        let hosts =
            self.listed_host(written).map_or_else(|| self.matches(text, &mut term.groups), |host| Ok(vec![host]));
        match hosts {
            Ok(hosts) => term.hosts = hosts,
            Err(error) => term.error = Some(error),
        }
        term
    }

    fn matches(&self, text: &str, groups: &mut Vec<GroupId>) -> Result<Vec<HostId>, &'static str> {
        if text.is_empty() {
            return Err("`&` or `!` has nothing after it");
        }
        let (name, subscript) = split_subscript(text).map_or((text, None), |(name, subscript)| (name, Some(subscript)));
        let mut named = Vec::new();
        let is_wild = name.starts_with('~') || name.contains(['*', '?', '[']);
        if is_wild {
            let source = name.strip_prefix('~').map_or_else(|| glob_to_regex(name), |source| format!("^(?:{source})"));
            let regex = regex(&source).ok_or("this is not a valid pattern")?;
            let fits = |name: &str| regex.is_match(name).unwrap_or(false);
            groups.extend((0..self.groups.len()).filter(|&group| fits(&self.group_name(group))));
            named.extend(
                (0..self.hosts.len()).filter(|&host| !self.hosts[host].implicit && fits(&self.host_name(host))),
            );
        } else {
            groups.extend(self.group(name));
            if groups.is_empty() || name.contains('.') {
                named.extend(self.listed_host(name));
            }
        }
        let mut hosts: Vec<HostId> = groups.iter().flat_map(|&group| self.members(group)).chain(named).collect();
        if hosts.is_empty() && LOCALHOST.contains(&name) {
            hosts.extend(self.host(name));
        }
        // A subscript counts a host once for each way in which it matched.
        if let Some(subscript) = subscript
            && !hosts.is_empty()
        {
            hosts = subscript.apply(&hosts).ok_or("no host has this index")?.to_vec();
        }
        Ok(if is_wild || name.contains('.') && !groups.is_empty() { self.distinct(hosts.into_iter()) } else { hosts })
    }

    fn listed_host(&self, name: &str) -> Option<HostId> {
        self.host(name).filter(|&host| !self.hosts[host].implicit && self.host_name(host) == name)
    }
}

/// A pattern that is matched against names. Python refuses a call of a group, and compiling one can take any memory.
pub fn regex(source: &str) -> Option<Regex> {
    Expr::parse_tree(source).ok().filter(|tree| !tree.contains_subroutines)?;
    RegexBuilder::new(source).backtrack_limit(MAX_BACKTRACKS).build().ok()
}

/// Commas separate terms. Without any, colons and blanks outside brackets do, unless the whole is an address.
fn split(pattern: &str) -> Vec<&str> {
    if pattern.contains(',') || address::parse(pattern).is_some() {
        return pattern.split(',').map(str::trim).filter(|term| !term.is_empty()).collect();
    }
    let last_close = pattern.rfind(']');
    let (mut terms, mut start, mut in_brackets) = (Vec::new(), 0, false);
    for (at, c) in pattern.char_indices() {
        if in_brackets || (c == '[' && last_close > Some(at)) {
            in_brackets = c != ']';
        } else if matches!(c, ':' | '[' | ']') || c.is_whitespace() {
            terms.push(&pattern[start..at]);
            start = at + c.len_utf8();
        }
    }
    terms.push(&pattern[start..]);
    terms.retain(|term| !term.is_empty());
    terms
}

#[derive(Clone, Copy)]
enum Subscript {
    Index(isize),
    /// Both ends count.
    Range(usize, usize),
}

impl Subscript {
    fn apply(self, hosts: &[HostId]) -> Option<&[HostId]> {
        match self {
            Subscript::Index(index) => {
                let index = if index < 0 { hosts.len().checked_add_signed(index)? } else { index.unsigned_abs() };
                hosts.get(index).map(std::slice::from_ref)
            }
            Subscript::Range(first, last) => Some(hosts.get(first..=last.min(hosts.len() - 1)).unwrap_or_default()),
        }
    }
}

fn split_subscript(text: &str) -> Option<(&str, Subscript)> {
    let (name, inside) = text.strip_suffix(']')?.rsplit_once('[')?;
    if name.is_empty() || name.starts_with('~') || inside.contains('+') {
        return None;
    }
    let subscript = match inside.split_once([':', '-']) {
        None | Some(("", _)) => Subscript::Index(inside.parse().ok()?),
        Some((first, "")) => Subscript::Range(first.parse().ok()?, usize::MAX),
        // Ansible takes an end of 0 for no end at all.
        Some((first, "0")) => Subscript::Index(first.parse().ok()?),
        Some((first, last)) => Subscript::Range(first.parse().ok()?, last.parse().ok()?),
    };
    Some((name, subscript))
}

/// Python's `fnmatch`.
fn glob_to_regex(glob: &str) -> String {
    let mut source = String::from("(?s)^");
    let mut rest = glob;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '*' => source += ".*",
            '?' => source += ".",
            '[' if let Some((negated, members, after)) = character_class(rest) => {
                source += if negated { "[^" } else { "[" };
                source.extend(
                    members.chars().map(|c| if c == '-' { c.into() } else { format!("\\x{{{:x}}}", u32::from(c)) }),
                );
                source += "]";
                rest = after;
            }
            _ => source += &fancy_regex::escape(c.encode_utf8(&mut [0; 4])),
        }
    }
    source + "$"
}

/// After a `[`: whether the class is negated, its members, and the text after it. A first `]` is a member.
fn character_class(text: &str) -> Option<(bool, &str, &str)> {
    let inside = text.strip_prefix('!').unwrap_or(text);
    let (close, _) = inside.char_indices().skip(1).find(|&(_, c)| c == ']')?;
    Some((inside.len() < text.len(), &inside[..close], &inside[close + 1..]))
}

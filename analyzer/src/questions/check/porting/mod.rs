//! Moving a project to a later Ansible: what is outdated in it, which change in Ansible a finding comes from, and the
//! rewrites that keep the meaning.
//!
//! A rewrite has to hold for every run, and not only for the one that showed the fault. So it rests on how the text is
//! written and on all the definitions of the names in it.

mod change;
mod conditionals;
mod definitions;
mod outdated;

use std::{path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use playproof_graph::{
    Span, Version,
    db::Database,
    dependency::{DefinitionKind, Node},
    fs,
    lazy::Snippet,
    load,
    playbook::{Action, Conditional},
};

use crate::{
    invocation::Invocation,
    project,
    report::{Finding, Repair, Rule},
};
pub use change::Change;
use definitions::Definitions;
pub use outdated::Outdated;

/// The playbooks of some command lines, with all that they may include.
pub struct Porting<'a> {
    db: &'a Database,
    /// Each once, though several playbooks include it.
    nodes: Vec<Node>,
    conditionals: IndexMap<Span, Arc<Snippet>>,
    definitions: Definitions,
}

/// A change of the text that makes it work on the newest Ansible.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub title: String,
    /// Ways to write it, the best first. The quotes of the YAML around it may rule some out.
    pub spellings: Vec<Vec<Edit>>,
    /// It means what the text meant on the older Ansible, whatever the variables hold.
    pub keeps_meaning: bool,
    /// Otherwise it is in a template file.
    pub is_in_yaml: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl<'a> Porting<'a> {
    /// The files of `variables` and the `templates` count even if the `invocations` are not known to lead to them.
    pub fn new(
        db: &'a Database,
        invocations: &[&Invocation],
        variables: &[PathBuf],
        templates: &[PathBuf],
    ) -> Porting<'a> {
        let mut nodes = IndexMap::new();
        let mut add =
            |node: &Node| _ = nodes.entry((node.span(), std::mem::discriminant(node))).or_insert(node.clone());
        for invocation in invocations {
            project::graph(db, invocation).structure().node_weights().for_each(&mut add);
        }
        let mut definitions = Definitions::of(db, invocations);
        let passwords = invocations.first().map_or(&[][..], |invocation| &invocation.vault_passwords);
        for path in templates {
            add(&Node::Template { file: fs::canonical(db, path), text: fs::text(db, path).unwrap_or_default() });
        }
        for path in variables {
            for (&name, var) in &load::vars(db, path, passwords).vars.entries {
                let (kind, value) = (DefinitionKind::VarsFile, (!var.secret).then(|| var.value.clone()));
                definitions.add(name, kind, value.as_ref());
                add(&Node::Definition { name, span: var.span, kind, value });
            }
        }
        let nodes: Vec<Node> = nodes.into_values().collect();
        let conditionals = nodes.iter().flat_map(conditionals_of).filter_map(|conditional| match conditional {
            Conditional::Text(snippet) if !snippet.span().is_hidden() => Some((snippet.span(), snippet.clone())),
            _ => None,
        });
        Porting { db, conditionals: conditionals.collect(), nodes, definitions }
    }

    /// What mends a finding of a run, for a project that works on the Ansible `from`.
    pub fn rewrite(&self, finding: &Finding, from: Version) -> Option<Rewrite> {
        let snippet = self.conditionals.get(&finding.span).filter(|_| finding.rule == Rule::InvalidConditional)?;
        if finding.repairs.iter().any(|repair| matches!(repair, Repair::MakeBoolean { .. })) {
            let is_convertible = finding.repairs.contains(&Repair::MakeBoolean { is_convertible: true });
            conditionals::made_boolean(snippet, &self.definitions, is_convertible, from)
        } else {
            conditionals::without_delimiters(snippet, &self.definitions)
        }
    }
}

impl Rewrite {
    fn keeping_meaning(title: impl Into<String>, spellings: Vec<Vec<Edit>>) -> Rewrite {
        Rewrite { title: title.into(), spellings, keeps_meaning: true, is_in_yaml: true }
    }
}

fn conditionals_of(node: &Node) -> Vec<&Conditional> {
    match node {
        Node::Import { keywords, .. } | Node::RoleEntry { keywords, .. } => keywords.when.iter().collect(),
        Node::Block { block, .. } => block.keywords.when.iter().collect(),
        Node::Task { task, .. } => {
            let mut lists = vec![&task.keywords.when, &task.until, &task.changed_when, &task.failed_when];
            lists.extend((task.action == Action::Assert).then_some(&task.expressions));
            lists.extend(task.apply.iter().map(|apply| &apply.when));
            lists.extend(task.looping.iter().map(|looping| &looping.break_when));
            lists.into_iter().flatten().collect()
        }
        _ => Vec::new(),
    }
}

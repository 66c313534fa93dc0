//! What can be told from the text alone to be deprecated, or to fail from Ansible 2.19.

use indexmap::IndexMap;
use playproof_graph::{
    Data, Name, Problem, Span, Version,
    dependency::{Node, each_snippet, parsed},
    fs,
    jinja::{
        ast::{CompareOp, Expr, ExprKind, Stmt, Template},
        walk,
    },
    lazy::{Lazy, LazyKind, is_template},
    load,
    playbook::{Conditional, Task},
};
use rustc_hash::FxHashSet;

use super::{Change, Edit, Porting, Rewrite, conditionals, definitions::Definition};
use crate::{
    ansible::tables::facts,
    explain,
    report::{Finding, Rule, Severity},
};

const BOOL_WORDS: [&str; 8] = ["yes", "on", "true", "1", "no", "off", "false", "0"];

#[derive(Clone, Debug)]
pub struct Outdated {
    pub finding: Finding,
    pub change: Change,
    pub rewrite: Option<Rewrite>,
}

struct Scan<'a> {
    porting: &'a Porting<'a>,
    found: IndexMap<Span, Outdated>,
}

impl Porting<'_> {
    /// `reached` has the file and the start of each read that some run reached. A template file is rewritten only at
    /// those, since its task may give it other delimiters.
    pub fn outdated(&self, reached: &FxHashSet<(Name, u32)>) -> Vec<Outdated> {
        let mut scan = Scan { porting: self, found: IndexMap::new() };
        for node in &self.nodes {
            each_snippet(node, &mut |snippet, _| scan.template(parsed(snippet), &|_| true));
            match node {
                Node::Template { file, .. } => {
                    let (before, template) = (scan.found.len(), load::template(self.db, file.as_str().as_ref()));
                    scan.header(&template);
                    let is_reached = |read: Span| reached.contains(&(read.file, read.start));
                    scan.template(&template, &is_reached);
                    let rewrites = scan.found[before..].values_mut().filter_map(|it| it.rewrite.as_mut());
                    rewrites.for_each(|rewrite| rewrite.is_in_yaml = false);
                }
                Node::Task { task, .. } => {
                    scan.omitted_items(node, task);
                    scan.guarded_delegate(task);
                }
                _ => {}
            }
        }
        for snippet in self.conditionals.values().filter(|snippet| is_template(&snippet.text)) {
            // With a syntax error it is put together from text, which a run reports. One variable may hold a condition.
            let rewrite = conditionals::without_delimiters(snippet, &self.definitions);
            let is_whole = snippet.text.trim().starts_with("{{") && snippet.text.trim().ends_with("}}");
            if snippet.expression().errors.is_empty() || (is_whole && rewrite.is_some()) {
                let (message, help) = ("`{{ }}` in a conditional is deprecated", "write it as one expression");
                scan.add(Change::DelimitedConditionals, snippet.span(), message.into(), help.into(), rewrite);
            }
        }
        let mut found: Vec<Outdated> = scan.found.into_values().filter(|it| !it.finding.span.is_hidden()).collect();
        found.sort_by_key(|it| (it.finding.span.file.as_str(), it.finding.span.start));
        found
    }
}

impl Scan<'_> {
    fn add(
        &mut self,
        change: Change,
        span: Span,
        message: String,
        help: String,
        rewrite: Option<Rewrite>,
    ) -> &mut Finding {
        let (rule, severity) = match change {
            _ if change.is_announced() => (Rule::Deprecated, Severity::Note),
            Change::OmitInItems => (Rule::UndefinedKey, Severity::Warning),
            Change::EarlyDelegation => (Rule::UndefinedVariable, Severity::Warning),
            _ => (Rule::TypeMismatch, Severity::Error),
        };
        let finding = Finding { help: Some(help), ..Finding::plain(rule, severity, span, message) };
        &mut self.found.entry(span).or_insert(Outdated { finding, change, rewrite }).finding
    }

    fn template(&mut self, template: &Template, may_rewrite: &dyn Fn(Span) -> bool) {
        let free: FxHashSet<(Name, u32)> =
            walk::reads(template).into_iter().map(|(name, at)| (name, at.start)).collect();
        let is_free = |expr: &Expr, name: Name| free.contains(&(name, expr.span.start));
        walk::each_expr(&template.body, &mut |expr| {
            let may_rewrite = template.errors.is_empty() && may_rewrite(expr.span);
            match &expr.kind {
                ExprKind::Name(name) if is_free(expr, *name) => self.name(*name, expr.span, "", may_rewrite),
                ExprKind::Attr(host, name) if is_host(host) => {
                    let span = Span { start: host.span.end, ..expr.span };
                    self.of_host(*name, span, may_rewrite);
                }
                ExprKind::Item(host, key) if is_host(host) => {
                    if let ExprKind::Const(Data::Str(name)) = &key.kind {
                        self.of_host(Name::from(name), Span { start: host.span.end, ..expr.span }, may_rewrite);
                    }
                }
                ExprKind::Filter(input, filter) if filter.name == "bool" && self.may_be_loose(input) => {
                    let message = "`bool` may get a value that spells neither true nor false, which is deprecated";
                    let help = "give it `true` or `false`, or test it with `is truthy`";
                    self.add(Change::LooseBool, filter.span, message.into(), help.into(), None);
                }
                _ => {}
            }
        });
    }

    /// `span` is the attribute or the subscript after `hostvars[…]`.
    fn of_host(&mut self, name: Name, span: Span, may_rewrite: bool) {
        let is_plain = fs::snippet(self.porting.db, span).starts_with(['.', '[']);
        if name.starts_with("ansible_") {
            self.name(name, span, ".", may_rewrite && is_plain);
        }
    }

    fn name(&mut self, name: Name, span: Span, prefix: &str, may_rewrite: bool) {
        let definitions = &self.porting.definitions;
        let fact = name.strip_prefix("ansible_").filter(|fact| is_injected(fact));
        let (change, spellings) = match (name.as_str(), fact) {
            ("play_hosts", _) => (Change::PlayHosts, vec!["ansible_play_batch".to_owned()]),
            ("vars", _) => (Change::Vars, Vec::new()),
            (_, Some(fact)) => {
                let keys = [format!("['{fact}']"), format!("[\"{fact}\"]"), format!(".{fact}")];
                (Change::InjectedFacts, keys.map(|key| format!("ansible_facts{key}")).into())
            }
            _ => return,
        };
        // It may be the project's own variable, which stays.
        if definitions.has(name) {
            return;
        }
        let help = format!("write `{}`", spellings.first().map_or("lookup('vars', name)", String::as_str));
        let can_rewrite = may_rewrite && !spellings.is_empty() && !definitions.has("ansible_facts".into());
        let rewrite = can_rewrite.then(|| {
            let edits = spellings.iter().map(|text| vec![Edit { span, text: format!("{prefix}{text}") }]);
            Rewrite::keeping_meaning(format!("Change to `{}`", spellings[0]), edits.collect())
        });
        self.add(change, span, format!("`{name}` is deprecated"), help, rewrite).variable = Some(name.to_string());
    }

    fn may_be_loose(&self, input: &Expr) -> bool {
        match &input.kind {
            ExprKind::Const(data) => is_loose(data),
            ExprKind::Name(name) => self
                .porting
                .definitions
                .get(*name)
                .iter()
                .any(|it| matches!(it, Definition::Literal(it) if is_loose(it))),
            ExprKind::Filter(inner, filter) if matches!(filter.name.as_str(), "default" | "d") => {
                let replaces_false = filter.args.iter().count() > 1;
                filter.args.positional.first().is_some_and(|fallback| self.may_be_loose(fallback))
                    || (!replaces_false && self.may_be_loose(inner))
            }
            _ => false,
        }
    }

    /// Older versions take any value of a flag for its truth, so that `"false"` is true.
    fn header(&mut self, Template { loose_header, loose_flags, .. }: &Template) {
        let Some(Problem { span, message, help }) = loose_header.clone() else { return };
        let edit = |&(span, holds): &(Span, bool)| Edit { span, text: if holds { "True" } else { "False" }.to_owned() };
        let edits = Vec::from_iter(loose_flags.iter().map(edit));
        let rewrite =
            (!edits.is_empty()).then(|| Rewrite::keeping_meaning("Write the header's flags as bools", vec![edits]));
        self.add(Change::TypedHeaders, span, message, help.unwrap_or_default(), rewrite);
    }

    /// A task that tests whether its delegate is defined expects that it may not be. A run shows only the first of several.
    fn guarded_delegate(&mut self, task: &Task) {
        let Some(LazyKind::Template(delegate)) = task.keywords.delegate_to.as_ref().map(|it| &it.kind) else { return };
        let [Stmt::Output(Expr { kind: ExprKind::Name(name), span })] = &delegate.template().body[..] else { return };
        let tests_it = |guard: &Conditional| {
            let Conditional::Text(guard) = guard else { return false };
            matches!(&parsed(guard).body[..], [Stmt::Output(Expr { kind: ExprKind::Test(subject, test), .. })]
                if test.name == "defined" && is_name(subject, name))
        };
        if task.keywords.when.iter().any(tests_it) {
            let message = format!("from Ansible 2.19, `{name}` is read here even where `when` finds it undefined");
            let finding = self.add(Change::EarlyDelegation, *span, message, String::new(), None);
            (finding.variable, finding.task) = (Some(name.to_string()), Some(explain::task_ref(task)));
        }
    }

    /// A task that compares a part of its item with `omit` expects to find it there.
    fn omitted_items(&mut self, node: &Node, task: &Task) {
        let Some(looping) = &task.looping else { return };
        let (db, item) = (self.porting.db, looping.loop_var.as_ref().and_then(Lazy::as_written).unwrap_or("item"));
        let (mut compared, mut tested) = (Vec::new(), Vec::new());
        each_snippet(node, &mut |snippet, _| {
            walk::each_expr(&parsed(snippet).body, &mut |expr| match &expr.kind {
                ExprKind::Compare(left, rest) => {
                    if let [(CompareOp::Eq | CompareOp::Ne, right)] = &rest[..] {
                        let sides = [(&**left, right), (right, &**left)].into_iter();
                        let parts = sides.filter(|(part, other)| is_name(other, "omit") && is_part_of(part, item));
                        compared.extend(parts.map(|(part, _)| part.span));
                    }
                }
                ExprKind::Test(subject, test) if matches!(test.name.as_str(), "defined" | "undefined") => {
                    tested.push(fs::snippet(db, subject.span));
                }
                _ => {}
            });
        });
        for (span, part) in compared.into_iter().map(|span| (span, fs::snippet(db, span))) {
            if !tested.contains(&part) {
                let message = format!("from Ansible 2.19, `{part}` is undefined where it was `omit`");
                let help = format!("test `{part} is defined` first");
                self.add(Change::OmitInItems, span, message, help, None).task = Some(explain::task_ref(task));
            }
        }
    }
}

/// `ansible_local` stays a variable.
fn is_injected(fact: &str) -> bool {
    fact != "local"
        && facts::fact(fact, Version::NEWEST_ANSIBLE).is_some()
        && !facts::is_connection_variable(&format!("ansible_{fact}"))
}

fn is_loose(data: &Data) -> bool {
    match data {
        Data::Bool(_) | Data::Int(0 | 1) => false,
        Data::Str(text) => !BOOL_WORDS.contains(&&*text.to_lowercase()),
        _ => true,
    }
}

fn is_name(expr: &Expr, wanted: &str) -> bool {
    matches!(expr.kind, ExprKind::Name(name) if name == wanted)
}

fn is_host(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Attr(base, _) | ExprKind::Item(base, _) if is_name(base, "hostvars"))
}

fn is_part_of(expr: &Expr, name: &str) -> bool {
    matches!(&expr.kind, ExprKind::Attr(base, _) | ExprKind::Item(base, _) if is_name(base, name) || is_part_of(base, name))
}

//! What the runs covered, and the checks that need no run: syntax, filters and tests, and misspelt names.

use std::{path::PathBuf, sync::Arc};

use playproof_graph::{
    Name, Problem, Span,
    config::Config,
    db::Database,
    fs,
    playbook::Task,
    plugins::{self, PluginKind},
    search::Search,
    vault::VaultError,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Checked, Reason, Repository, Unreached, budget,
    explore::{Explored, OpenStart},
    switches::extra_vars,
    written::{File, Written},
};
use crate::{
    ansible::tables::plugins::{self as known, Availability},
    domain, explain,
    invocation::{Invocation, Supplied},
    report::{Finding, Read, Repair, Rule, Severity, Verdict},
};

const NOT_A_FAULT: &str = "it depends on what the user supplies";

pub(super) fn add(
    db: &Database,
    repository: &Repository,
    written: &Written,
    explored: &Explored,
    checked: &mut Checked,
) {
    checked.reads = merged_reads(explored, checked);
    let reached: FxHashSet<(Name, u32)> = checked.reads.iter().map(|read| (read.span.file, read.span.start)).collect();
    let used = FxHashSet::from_iter(explored.starts.iter().flat_map(OpenStart::reports).flat_map(|it| &it.files));
    let mut entered: FxHashSet<Name> = used.into_iter().map(|path| fs::canonical(db, path)).collect();
    entered.extend(explored.passed_over.iter().flat_map(OpenStart::files));
    let named: FxHashSet<Name> = explored.surveyed().flat_map(OpenStart::files).collect();
    let reported =
        checked.witnesses.iter().flat_map(|witness| &witness.findings).filter(|it| it.severity > Severity::Note);
    let reported: FxHashSet<(Name, u32)> = reported.map(|finding| (finding.span.file, finding.span.start)).collect();
    let Some(first) = repository.starts.first() else { return };
    let mut checks = Checks::new(db, repository, written, explored, &first.invocation);
    for file in &written.files {
        let is_named = |path: Name| named.contains(&path) || entered.contains(&path);
        let is_used = is_named(file.path) || file.reads.first().is_some_and(|read| is_named(read.span.file));
        // Projects keep files with other programs' braces among their templates, and copy them as they are.
        let is_foreign = file.is_template && !file.path.ends_with(".j2");
        if !is_used && (repository.only_included || is_foreign) {
            continue;
        }
        checked.written += file.reads.len();
        for read in file.reads.iter().filter(|read| !reached.contains(&(read.span.file, read.span.start))) {
            let reason = match () {
                _ if read.in_definition && read.task.is_none() => Reason::VariableUnread,
                _ if entered.contains(&read.span.file) => Reason::Guarded,
                _ if is_used => Reason::FileNotEntered,
                _ => Reason::FileUnnamed,
            };
            checked.unreached.push(Unreached { span: read.span, reason });
        }
        checks.file(file, is_used, entered.contains(&file.path));
    }
    checked.unreached.sort_by_key(|read| (read.span.file.as_str(), read.span.start));
    checks.findings.retain(|finding| !reported.contains(&(finding.span.file, finding.span.start)));
    checked.static_findings = checks.findings;
}

/// A failure that is not reported is one that a user's value would cure, so its read is unknown.
fn merged_reads(explored: &Explored, checked: &Checked) -> Vec<Read> {
    let mut merged = FxHashMap::<(Name, u32), Read>::default();
    let mut add = |read: Read| {
        let worst = merged.entry((read.span.file, read.span.start)).or_insert_with(|| read.clone());
        let guarded = worst.guarded && read.guarded;
        if read.verdict > worst.verdict {
            *worst = read;
        }
        worst.guarded = guarded;
    };
    let doubted = |read: &Read| match read.verdict {
        Verdict::Proven | Verdict::Unknown => read.clone(),
        _ => Read { verdict: Verdict::Unknown, reason: Some(NOT_A_FAULT.into()), ..read.clone() },
    };
    // A run that was given up doubts all its reads, which says nothing against what a finished run has shown.
    let (given_up, finished): (Vec<_>, Vec<_>) =
        explored.starts.iter().flat_map(OpenStart::reports).partition(|report| budget::is_cut_short(report));
    finished.iter().flat_map(|report| &report.reads).map(doubted).for_each(&mut add);
    for witness in &checked.witnesses {
        let places: Vec<Span> = (witness.findings.iter())
            .flat_map(|finding| finding.trace.iter().map(|step| step.span).chain([finding.span]))
            .collect();
        let failing = witness.report.reads.iter().filter(|read| read.verdict > Verdict::Unknown);
        failing.filter(|read| places.iter().any(|place| read.span.contains(*place))).cloned().for_each(&mut add);
    }
    for read in given_up.iter().flat_map(|report| &report.reads) {
        merged.entry((read.span.file, read.span.start)).or_insert_with(|| doubted(read));
    }
    let mut reads: Vec<Read> = merged.into_values().collect();
    reads.sort_unstable_by_key(|read| read.span);
    reads
}

struct Checks<'a> {
    db: &'a Database,
    written: &'a Written,
    invocation: &'a Invocation,
    /// The names that an inventory or a command line of some start defines.
    given: FxHashSet<Name>,
    supplied: Vec<&'a Supplied>,
    configs: Vec<(Config, Search)>,
    /// The folders beside which plugins may be.
    folders: Vec<PathBuf>,
    spellings: FxHashMap<Name, Option<Name>>,
    plugins: FxHashMap<(Name, bool), bool>,
    findings: Vec<Finding>,
}

impl<'a> Checks<'a> {
    fn new(
        db: &'a Database,
        repository: &'a Repository,
        written: &'a Written,
        explored: &Explored,
        invocation: &'a Invocation,
    ) -> Checks<'a> {
        let invocations = repository.starts.iter().map(|start| &start.invocation);
        let mut given: FxHashSet<Name> = explored
            .surveyed()
            .flat_map(|start| start.survey.in_inventory.keys().copied().chain(start.graph.names()))
            .collect();
        let mut supplied = Vec::new();
        for invocation in invocations.clone() {
            extra_vars(db, invocation).iter().for_each(|vars| given.extend(vars.entries.keys()));
            supplied.push(&invocation.supplied);
        }
        let places: indexmap::IndexSet<_> = invocations.map(|it| (&it.cwd, &it.env)).collect();
        let configs = places.into_iter().map(|(cwd, env)| (Config::load(db, cwd, env), cwd));
        let configs: indexmap::IndexMap<_, _> =
            configs.map(|(config, cwd)| (config.file.clone(), (config, cwd))).collect();
        let files = &repository.files;
        let beside = files.playbooks.iter().filter_map(|playbook| Some(playbook.parent()?.to_owned()));
        let folders: indexmap::IndexSet<PathBuf> = beside.chain(files.roles.iter().cloned()).collect();
        Checks {
            db,
            written,
            invocation,
            given,
            supplied,
            configs: configs
                .into_values()
                .map(|(config, cwd)| (config.clone(), Search::new(&config, cwd, cwd)))
                .collect(),
            folders: folders.into_iter().collect(),
            spellings: FxHashMap::default(),
            plugins: FxHashMap::default(),
            findings: Vec::new(),
        }
    }

    /// What is wrong in a file that nothing names does no harm yet, so it is a warning.
    fn file(&mut self, file: &File, is_named: bool, is_entered: bool) {
        let severity = if is_named { Severity::Error } else { Severity::Warning };
        if file.is_locked && !is_entered {
            let (_, Problem { span, message, help }) = VaultError::Locked.at(Span::start_of(file.path));
            self.findings.push(Finding { help, ..Finding::plain(Rule::LockedVault, Severity::Note, span, message) });
        }
        for problem in &file.problems {
            let finding = Finding::plain(Rule::InvalidFile, severity, problem.span, problem.message.clone());
            self.findings.push(Finding { help: problem.help.clone(), ..finding });
        }
        // A run has parsed the template with the delimiters of its task. One that none did may not be Jinja at all.
        let is_jinja = !file.is_template || (!is_entered && file.path.ends_with(".j2"));
        if is_jinja {
            let jinja = self.invocation.jinja;
            for (problem, task) in
                file.syntax_errors.iter().filter(|(it, _)| it.since.is_none_or(|since| since <= jinja))
            {
                // Jinja's own message would quote the text of a vault.
                let (message, help) = match problem.span.is_hidden() {
                    true => ("a template in this vault is not valid Jinja", None),
                    false => (&*problem.message, problem.help.clone()),
                };
                let finding = self.finding(Rule::TemplateSyntax, severity, problem.span, message, task);
                self.findings.push(Finding { help, ..finding });
            }
        }
        if file.is_template && !file.syntax_errors.is_empty() {
            return;
        }
        for (name, is_test, span, task) in &file.plugins {
            if !self.plugin_exists(*name, *is_test) {
                self.unknown_plugin(*name, *is_test, *span, task);
            }
        }
        for read in file.reads.iter().filter(|read| read.is_free && !self.given.contains(&read.name)) {
            let near = *self.spellings.entry(read.name).or_insert_with(|| self.written.misspelling_of(read.name));
            let Some(near) = near.filter(|_| self.supplied.iter().all(|names| names.get(read.name).is_none())) else {
                continue;
            };
            let message = format!("`{}` is undefined", read.name);
            let finding = self.finding(Rule::UndefinedVariable, Severity::Warning, read.span, &message, &read.task);
            self.findings.push(Finding {
                variable: Some(read.name.to_string()),
                cause: format!("{}: defined nowhere", read.name),
                help: Some(format!("did you mean `{near}`?")),
                repairs: Vec::from_iter(
                    (!read.span.is_hidden()).then(|| Repair::Respell { span: read.span, name: near.to_string() }),
                ),
                ..finding
            });
        }
    }

    fn plugin_exists(&mut self, name: Name, is_test: bool) -> bool {
        let Invocation { ansible, jinja, .. } = *self.invocation;
        *self.plugins.entry((name, is_test)).or_insert_with(|| {
            let (availability, kind) = match is_test {
                true => (known::test(&name, ansible, jinja), PluginKind::Test),
                false => (known::filter(&name, ansible, jinja), PluginKind::Filter),
            };
            let provides =
                |(config, search): &_| plugins::provides(self.db, search, config, &self.folders, kind, &name);
            availability != Availability::Unknown || self.configs.iter().any(provides)
        })
    }

    /// A role that is not installed may supply the plugin, so this is a warning.
    fn unknown_plugin(&mut self, name: Name, is_test: bool, span: Span, task: &Option<Arc<Task>>) {
        let (word, near) = match is_test {
            true => ("test", domain::nearest(&name, known::test_names())),
            false => ("filter", domain::nearest(&name, known::filter_names())),
        };
        if span.is_hidden() {
            let message = format!("this vault uses a {word} that does not exist");
            return self.findings.push(self.finding(Rule::UnknownPlugin, Severity::Warning, span, &message, task));
        }
        let message = format!("there is no {word} named `{name}`");
        let finding = self.finding(Rule::UnknownPlugin, Severity::Warning, span, &message, task);
        let help = near.map(|near| format!("did you mean `{near}`?"));
        self.findings.push(Finding { variable: Some(name.to_string()), help, ..finding });
    }

    /// Its cause is the one that a run would give, so that a baseline hides both.
    fn finding(&self, rule: Rule, severity: Severity, span: Span, message: &str, task: &Option<Arc<Task>>) -> Finding {
        Finding {
            task: task.as_deref().map(explain::task_ref),
            cause: format!("{message} {}", fs::snippet(self.db, span)),
            ..Finding::plain(rule, severity, span, message.to_owned())
        }
    }
}

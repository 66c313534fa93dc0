//! What is known of each whole repository without a run, as `playproof check` finds it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use playproof_analyzer::{
    questions::{check::Files, usage::Usage},
    report::{Finding, Rule, Severity},
};
use playproof_graph::{Name, NameMap, Span, db::Database, fs, load, vault};

use super::{
    context::{self, Analysis, Context},
    documents::Documents,
};
use crate::{
    Workspace,
    args::RunArgs,
    discovery::Plan,
    triage::{Outcome, Reported, baseline::Baseline},
};

pub struct Repository {
    pub root: PathBuf,
    pub usage: Usage,
    /// The unused definitions, and the syntax errors of the open files that no run reaches.
    outcome: Outcome,
    /// The open files, as they were when this was found.
    texts: NameMap<Arc<str>>,
}

/// One for each folder of the workspace and each project that is analyzed, unless it is within another.
pub fn find(db: &Database, context: &Context, analyses: &[Analysis]) -> Vec<Repository> {
    let projects = analyses.iter().map(|analysis| &analysis.workspace.cwd);
    let roots = BTreeSet::from_iter(context.folders.iter().chain(projects));
    let outermost =
        roots.iter().filter(|root| !root.ancestors().skip(1).any(|above| roots.iter().any(|it| *it == above)));
    outermost.filter_map(|root| Repository::of(db, context, analyses, root)).collect()
}

impl Repository {
    /// The findings in the open files. While a file is edited, those that have not moved stay, so that they do not flicker.
    pub fn findings<'a>(
        &'a self,
        db: &'a Database,
        documents: &'a Documents,
    ) -> impl Iterator<Item = (&'a Reported, Span)> {
        let holds = move |Reported { finding: Finding { span, rule, .. }, .. }: &&Reported| {
            let now = documents.open.get(&span.file).and_then(|_| fs::text(db, span.path()).ok());
            now.zip(self.texts.get(&span.file)).is_some_and(|(now, then)| {
                let upto = if *rule == Rule::UnusedVariable { span.end as usize + 1 } else { usize::MAX };
                now.bytes().take(upto).eq(then.bytes().take(upto))
            })
        };
        self.outcome.findings.iter().filter(holds).map(|reported| (reported, reported.finding.span))
    }

    fn of(db: &Database, context: &Context, analyses: &[Analysis], root: &Path) -> Option<Repository> {
        let workspace = Workspace::new(db, root.to_owned(), context.env.clone()).open(db).ok()?;
        context::refuse_pipes(&workspace).ok()?;
        let repository = Plan::new(db, &workspace, &RunArgs::default()).ok()?.repository;
        let usage = Usage::of(db, &repository);
        let mut findings = usage.unused(db);
        findings.retain(|finding| context.open.contains(&finding.span.file));
        let unreached = analyses.iter().flat_map(|it| &it.witnesses).filter(|(_, witness)| witness.is_none());
        findings.extend(unreached.filter_map(|(file, _)| syntax_error(db, &repository.files, *file)));
        let mut outcome = Outcome::without_runs(db, &workspace, findings);
        outcome.apply_baseline(&Baseline::of_project(db, &workspace).unwrap_or_default());
        let texts = context.open.iter().filter_map(|&file| Some((file, fs::text(db, file.as_str().as_ref()).ok()?)));
        Some(Repository { root: root.to_owned(), usage, outcome, texts: texts.collect() })
    }
}

/// The first one of a file that no run reaches. It does no harm yet, so it is a warning, as in `check`.
fn syntax_error(db: &Database, files: &Files, file: Name) -> Option<Finding> {
    let path = PathBuf::from(file.as_str());
    let (rule, span, message) = if files.templates.contains(&path) && file.ends_with(".j2") {
        let error = load::template(db, &path).errors.first().filter(|error| !error.span.is_hidden())?.clone();
        (Rule::TemplateSyntax, error.span, error.message)
    } else {
        let problem = match () {
            _ if files.tasks.contains(&path) => load::tasks(db, &path).problems.first()?.clone(),
            _ if files.variables.contains(&path) => load::vars(db, &path, &[]).problems.first()?.clone(),
            _ => return None,
        };
        (Rule::InvalidFile, problem.span, problem.message)
    };
    let is_vault = fs::text(db, &path).is_ok_and(|text| vault::is_vault(&text));
    let help = Some("no run reaches this file, so only its syntax is checked".to_owned());
    (!is_vault).then(|| Finding { help, ..Finding::plain(rule, Severity::Warning, span, message) })
}

//! What the server has worked out about the present state of the files, and the jobs that work out the rest.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use playproof_analyzer::{
    Session,
    probe::{self, Inspection, Probe, Probed},
};
use playproof_graph::{DependencyGraph, Name, NameMap, Span, config::Config, db::Database, fs};
use rayon::prelude::*;

use super::{
    context::{self, Analysis, Context, Projects},
    repositories::{self, Repository},
    text::Text,
    worker::Job,
};
use crate::run::Run;

#[derive(Default)]
pub struct Knowledge {
    /// The choice of runs seldom changes, so after an edit it is used first and checked afterwards.
    projects: Option<Arc<Projects>>,
    projects_checked: bool,
    analyses: Arc<[Analysis]>,
    analyses_current: bool,
    graphs: Option<Vec<DependencyGraph>>,
    surveys: NameMap<Arc<Survey>>,
    /// The last survey that reached into the file being edited. It outlives edits of that file, and no other change.
    recent: Option<(Name, Arc<Survey>)>,
    sketched: Option<(Sketch, Vec<Name>)>,
    repositories: Vec<Repository>,
    repositories_current: bool,
    /// The reads of one variable, in all runs.
    followed: Option<(Name, Vec<Inspection>)>,
}

/// Every task and read of one file, in each run that uses the file.
pub struct Survey {
    pub text: Arc<Text>,
    pub runs: Vec<(Option<String>, Arc<Probed>)>,
}

/// A half-typed file, mended so that it parses, with a question about the place that is being typed.
#[derive(Clone, PartialEq)]
pub struct Sketch {
    pub text: String,
    pub place: Span,
    /// The expression whose keys are wanted. With none, the names that are defined are.
    pub owner: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Need {
    Projects,
    Analyses,
    Graphs,
    Repositories,
    Survey(Name),
    Reads(Name),
    /// While this job runs, the database must have the sketch's text in place of the document's.
    Sketch(Sketch),
}

pub enum Found {
    Projects(Projects),
    Analyses(Vec<Analysis>),
    Graphs(Vec<DependencyGraph>),
    Repositories(Vec<Repository>),
    Survey(Name, Survey),
    Reads(Name, Vec<Inspection>),
    Sketch(Sketch, Vec<Name>),
}

impl Knowledge {
    pub fn analyses(&self) -> Result<&[Analysis], Need> {
        self.projects.as_ref().ok_or(Need::Projects)?;
        self.analyses_current.then_some(&*self.analyses).ok_or(Need::Analyses)
    }

    /// The analyses, once it is certain that they are of the right runs.
    pub fn settled_analyses(&self) -> Result<&[Analysis], Need> {
        let analyses = self.analyses()?;
        if self.projects_checked { Ok(analyses) } else { Err(Need::Projects) }
    }

    /// For what an edit is unlikely to have changed. Only the first call has to wait.
    pub fn latest_analyses(&self) -> Result<&[Analysis], Need> {
        if self.analyses.is_empty() { self.analyses() } else { Ok(&self.analyses) }
    }

    pub fn graphs(&self) -> Result<&[DependencyGraph], Need> {
        self.analyses()?;
        self.graphs.as_deref().ok_or(Need::Graphs)
    }

    pub fn repositories(&self) -> Result<&[Repository], Need> {
        self.settled_analyses()?;
        self.repositories_current.then_some(&*self.repositories).ok_or(Need::Repositories)
    }

    /// They may be of an earlier state of the files.
    pub fn latest_repositories(&self) -> &[Repository] {
        &self.repositories
    }

    pub fn reads(&self, name: Name) -> Result<&[Inspection], Need> {
        self.analyses()?;
        self.followed.as_ref().filter(|(known, _)| *known == name).map(|(_, reads)| &**reads).ok_or(Need::Reads(name))
    }

    pub fn survey(&self, file: Name) -> Result<&Survey, Need> {
        self.analyses()?;
        self.surveys.get(&file).map(|survey| &**survey).ok_or(Need::Survey(file))
    }

    /// A survey that may be of an earlier text of the file.
    pub fn recent_survey(&self, file: Name) -> Option<&Survey> {
        let recent = self.recent.as_ref().filter(|(surveyed, _)| *surveyed == file).map(|(_, survey)| survey);
        recent.or(self.surveys.get(&file)).map(|survey| &**survey)
    }

    pub fn sketched(&self, sketch: Sketch) -> Result<&[Name], Need> {
        self.analyses()?;
        self.sketched
            .as_ref()
            .filter(|(known, _)| *known == sketch)
            .map(|(_, names)| &**names)
            .ok_or(Need::Sketch(sketch))
    }

    /// Takes note of a change: an edit of the file `edited`, or anything else.
    pub fn invalidate(&mut self, edited: Option<Name>) {
        let current = edited.and_then(|file| Some((file, self.surveys.get(&file)?.clone())));
        let earlier = self.recent.take().filter(|(file, _)| Some(*file) == edited);
        self.recent = current.filter(|(_, survey)| survey.reaches()).or(earlier);
        self.surveys.clear();
        (self.repositories_current, self.followed) = (false, None);
        (self.projects_checked, self.analyses_current, self.graphs, self.sketched) = (false, false, None, None);
    }

    pub fn forget_projects(&mut self) {
        self.projects = None;
    }

    pub fn learn(&mut self, found: Found) {
        match found {
            Found::Projects(projects) => {
                if self.projects.as_deref() != Some(&projects) {
                    self.invalidate(self.recent.as_ref().map(|(file, _)| *file));
                    self.projects = Some(Arc::new(projects));
                }
                self.projects_checked = true;
            }
            Found::Analyses(analyses) => (self.analyses, self.analyses_current) = (analyses.into(), true),
            Found::Graphs(graphs) => self.graphs = Some(graphs),
            Found::Repositories(found) => (self.repositories, self.repositories_current) = (found, true),
            Found::Reads(name, reads) => self.followed = Some((name, reads)),
            Found::Survey(file, survey) => {
                self.recent.take_if(|(surveyed, _)| *surveyed == file && survey.reaches());
                self.surveys.insert(file, Arc::new(survey));
            }
            Found::Sketch(sketch, names) => self.sketched = Some((sketch, names)),
        }
    }

    /// `text` gives a file's text as the editor has it.
    pub fn job(&self, need: Need, db: &Database, context: Context, text: impl Fn(Name) -> Arc<Text>) -> Job<Found> {
        let (db, analyses) = (db.clone(), self.analyses.clone());
        match need {
            Need::Projects => Box::new(move || Found::Projects(context.projects(&db))),
            Need::Analyses => {
                let projects = self.projects.clone().unwrap_or_default();
                Box::new(move || {
                    let analyze = |(cwd, targets): (&PathBuf, _)| context.analyze(&db, cwd, targets, &analyses);
                    Found::Analyses(projects.iter().map(analyze).collect())
                })
            }
            Need::Graphs => Box::new(move || Found::Graphs(graphs(db, &analyses))),
            Need::Repositories => Box::new(move || Found::Repositories(repositories::find(&db, &context, &analyses))),
            Need::Reads(name) => Box::new(move || {
                let runs = Vec::from_iter(analyses.iter().flat_map(|analysis| &analysis.outcome.runs));
                let reads = runs.par_iter().map_with(db, |db, (run, _)| probe::reads(db, &run.invocation, name, None));
                Found::Reads(name, reads.flatten_iter().collect())
            }),
            Need::Survey(file) => {
                let text = text(file);
                Box::new(move || {
                    let survey = |db: &Database, session: &Session, run: &Run| {
                        (run.name.clone(), probe::survey(db, session, &run.invocation, Path::new(file.as_str())))
                    };
                    Found::Survey(file, Survey { text, runs: in_runs_of(&db, &analyses, file, survey) })
                })
            }
            Need::Sketch(sketch) => Box::new(move || {
                let names =
                    in_runs_of(&db, &analyses, sketch.place.file, |db, session, run| sketch.names(db, session, run));
                Found::Sketch(sketch, names.concat())
            }),
        }
    }
}

impl Survey {
    fn reaches(&self) -> bool {
        self.runs.iter().any(|(_, probed)| !probed.names.is_empty())
    }
}

impl Sketch {
    fn names(&self, db: &Database, session: &Session, run: &Run) -> Vec<Name> {
        let Some(expression) = self.owner.clone() else {
            return probe::survey(db, session, &run.invocation, self.place.path()).names_at(self.place.start).to_vec();
        };
        let probed = probe::probe(
            db,
            &run.invocation,
            &Probe { expression, place: Some(self.place), host: None, reveal: false },
        );
        let inspections = probed.iter().flat_map(|probed| &probed.inspections);
        inspections.flat_map(|inspection| inspection.keys.iter().copied()).collect()
    }
}

/// Does `work` for the runs that list the file as used. Some files, such as inventories, are in no such list.
fn in_runs_of<T: Send>(
    db: &Database,
    analyses: &[Analysis],
    file: Name,
    work: impl Fn(&Database, &Session, &Run) -> T + Sync,
) -> Vec<T> {
    let all = || {
        analyses
            .iter()
            .flat_map(|analysis| analysis.outcome.runs.iter().map(move |(run, report)| (analysis, run, report)))
    };
    let mut runs =
        Vec::from_iter(all().filter(|(.., report)| report.files.iter().any(|used| fs::canonical(db, used) == file)));
    if runs.is_empty() {
        runs.extend(all());
    }
    let work = |db: &Database, (analysis, run, _): &(&Analysis, &Run, _)| work(db, &analysis.session(run), run);
    match &runs[..] {
        [run] => vec![work(db, run)],
        _ => runs.par_iter().map_with(db.clone(), |db, run| work(db, run)).collect(),
    }
}

fn graphs(db: Database, analyses: &[Analysis]) -> Vec<DependencyGraph> {
    let (mut graphs, mut seen) = (Vec::new(), BTreeSet::new());
    for (Run { invocation, .. }, _) in analyses.iter().flat_map(|analysis| &analysis.outcome.runs) {
        let config = Config::load(&db, &invocation.cwd, &invocation.env);
        let targets = invocation.playbooks.iter().map(|target| fs::normalize(&invocation.cwd.join(target)));
        for target in targets.filter(|target| seen.insert((&invocation.cwd, target.clone()))) {
            graphs.push(context::graph(&db, &invocation.cwd, &config, &target, &invocation.vault_passwords));
        }
    }
    // Adding the reads cannot be cancelled, so an edit must not have to wait for it.
    drop(db);
    graphs.par_iter().for_each(|graph| _ = graph.graph());
    graphs
}

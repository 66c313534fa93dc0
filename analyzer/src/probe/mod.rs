//! Looks at variables in the middle of a run: whether they are defined, their values, and where those come from.
//!
//! A probe is an ordinary run with a [`Watch`]. Where an evaluation passes a watched place it takes an observation
//! (`vars/watch.rs`). Once the lane's evaluation stands, `recorder.rs` has that put into words, under the assumptions of
//! that moment. What became of the setters that are not in effect is added when the run has ended.
//!
//! This layer never changes what a run does. It returns plain data, which holds a secret only if asked to reveal it.

mod recorder;
#[cfg(test)]
mod tests;

pub use crate::ansible::Level;

use std::{path::Path, sync::Arc};

use playproof_graph::{
    Name, Span,
    db::{Database, Db},
    fs, jinja,
    span::Offsets,
};

use self::recorder::Recorder;
use crate::{
    explain::Audience,
    invocation::Invocation,
    report::TaskRef,
    run,
    run::Reuse,
    session::{Handle, Session},
    vars::{Watch, Watched},
};

/// Evaluates one expression at one place. It costs a run. The error says why the expression does not parse.
pub fn probe(db: &Database, invocation: &Invocation, probe: &Probe) -> Result<Arc<Probed>, String> {
    let whole = Span { end: probe.expression.len() as u32, ..Span::default() };
    let expression = jinja::parse_expression(&probe.expression, &Offsets::verbatim(whole));
    if let Some(problem) = expression.errors.first() {
        return Err(problem.message.clone());
    }
    let watch = Watch::new(Watched::Expression { expression, place: probe.place }, probe.host);
    Ok(Arc::new(watched(db, invocation, &watch, audience(probe.reveal))))
}

/// Each variable of a host, by name, at the end of the last play that has it. It costs a run.
pub fn variables(db: &Database, invocation: &Invocation, host: Name, reveal: bool) -> Vec<Inspection> {
    let watch = Watch::new(Watched::AllAtEnd, Some(host));
    let mut inspections = watched(db, invocation, &watch, audience(reveal)).inspections;
    inspections.retain(|inspection| inspection.variable.is_some());
    inspections.sort_by_key(|inspection| inspection.variable);
    inspections
}

/// Every read of one variable that the run reaches, without values. It costs a run.
pub fn reads(db: &Database, invocation: &Invocation, name: Name, host: Option<Name>) -> Vec<Inspection> {
    let variables = Watched::Variables { names: [name].into_iter().collect(), set_by_tasks: false };
    let mut inspections = watched(db, invocation, &Watch::new(variables, host), Audience::User).inspections;
    inspections.retain(|inspection| inspection.variable == Some(name));
    inspections
}

fn audience(reveal: bool) -> Audience {
    if reveal { Audience::Revealed } else { Audience::User }
}

/// Records every task and read of one file. It evaluates only the steps of `session` that come to that file, and is
/// remembered until a file that the run read changes.
pub fn survey(db: &Database, session: &Session, invocation: &Invocation, file: &Path) -> Arc<Probed> {
    survey_query(db, Request::new(db, invocation.clone(), fs::canonical(db, file), session.handle())).clone()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Probe {
    /// A bare Jinja expression.
    pub expression: String,
    /// A range that touches a task or, outside any task, a read: in a template, say, or in a variable's definition.
    /// With none, the end of the last play that has the host.
    pub place: Option<Span>,
    /// With none, every kind of host.
    pub host: Option<Name>,
    /// Show the values that are otherwise masked.
    pub reveal: bool,
}

#[derive(Debug, Default)]
pub struct Probed {
    /// In the order of the run. One place has several when hosts, tasks or a loop's items see different things.
    pub inspections: Vec<Inspection>,
    /// The tasks and reads of the place's file that the host reaches, by position.
    pub reached: Vec<Span>,
    /// Tasks of the file, and reads of it that lie outside them, with the names that some host has there.
    pub names: Vec<(Span, Arc<[Name]>)>,
    /// The plays that run a task, in order.
    pub plays: Vec<PlayRun>,
}

#[derive(Clone, Debug)]
pub struct PlayRun {
    pub span: Span,
    /// As written, or else its `hosts`.
    pub name: String,
    pub hosts: indexmap::IndexSet<Name>,
    /// The roles that run a task, in order. None stands for the play's own tasks.
    pub roles: indexmap::IndexSet<Option<Name>>,
}

/// What some hosts see of one expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    /// In a survey, a read or the start of one: `a`, `a.b` and `a.b.c` each have their own. Otherwise, the place.
    pub span: Span,
    pub play: Option<Span>,
    pub role: Option<Name>,
    /// The task whose evaluation came here.
    pub task: Option<TaskRef>,
    pub hosts: Arc<[Name]>,
    /// The task's `when` is false for these hosts.
    pub skipped: bool,
    pub defined: Defined,
    /// The value where it is defined, or its shape, cut to a few lines.
    pub value: Option<String>,
    /// The value is not shown: it is a secret, or is named like one.
    pub secret: bool,
    /// The keys that the value has or may have.
    pub keys: Arc<[Name]>,
    /// The variable that is read: `foo` in both `foo.bar` and `hostvars[h].foo`. None for a template's own names.
    pub variable: Option<Name>,
    /// The host whose variable it is, when it is read from another one.
    pub owner: Option<Name>,
    /// Those in effect from the highest precedence down, then those that are not in effect.
    pub definitions: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Defined {
    Yes,
    /// `missing` is the name or key that is not there, which may be one that the definition reads.
    No {
        missing: Option<String>,
    },
    /// It is undefined when `undefined_when`, if that can be put into words.
    Sometimes {
        missing: Option<String>,
        undefined_when: Option<String>,
    },
    Unknown {
        reason: String,
    },
}

/// One definition of a variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub level: Level,
    /// Not in a file for facts, magic variables and `-e`.
    pub span: Span,
    /// As written, or as a task stored it. None if it is secret or not in effect.
    pub value: Option<String>,
    pub standing: Standing,
    /// The play and the role that make it, if one does.
    pub play: Option<Span>,
    pub role: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Wins,
    /// It wins on some runs: under this condition, if that can be put into words.
    WinsWhen(Option<String>),
    /// A definition of this level takes its place.
    Loses(Level),
    /// With `hash_behaviour = merge`, the winner is merged into it.
    Merged,
    /// It is not in effect, and this clause says why: "but the task is skipped for n1".
    Absent(String),
}

impl Probed {
    /// In a survey: the inspections of the shortest read, or start of a read, that holds `offset` or ends there.
    pub fn at(&self, offset: u32) -> impl Iterator<Item = &Inspection> {
        let spans = self.inspections.iter().map(|inspection| inspection.span);
        let shortest = spans.filter(|span| holds(*span, offset)).min_by_key(|span| span.end - span.start);
        self.inspections.iter().filter(move |inspection| Some(inspection.span) == shortest)
    }

    /// In a survey: the names that are defined at `offset`, or else at the nearest place that the run reaches.
    pub fn names_at(&self, offset: u32) -> &[Name] {
        let distance = |span: Span| span.start.saturating_sub(offset).max(offset.saturating_sub(span.end));
        let nearest = self.names.iter().min_by_key(|(span, _)| (distance(*span), span.end - span.start));
        nearest.map_or(&[], |(_, names)| names)
    }
}

pub(crate) fn watched(db: &dyn Db, invocation: &Invocation, watch: &Watch, audience: Audience) -> Probed {
    Handle::default().run(|reuse| record(db, invocation, Recorder::new(watch, audience), reuse))
}

fn record(db: &dyn Db, invocation: &Invocation, mut recorder: Recorder, reuse: &mut Reuse) -> Probed {
    run::observe(db, invocation, recorder.watch, &mut recorder, reuse);
    recorder.probed
}

fn holds(span: Span, offset: u32) -> bool {
    (span.start..=span.end).contains(&offset)
}

#[salsa::interned]
struct Request<'db> {
    #[returns(ref)]
    invocation: Invocation,
    #[returns(copy)]
    file: Name,
    #[returns(ref)]
    session: Handle,
}

#[salsa::tracked(no_eq, returns(ref))]
fn survey_query<'db>(db: &'db dyn Db, request: Request<'db>) -> Arc<Probed> {
    let watch = Watch::new(Watched::File(request.file(db)), None);
    let recorder = Recorder::new(&watch, Audience::User);
    Arc::new(request.session(db).run(|reuse| record(db, request.invocation(db), recorder, reuse)))
}

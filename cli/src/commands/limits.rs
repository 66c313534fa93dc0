//! `playproof limits`.

use indexmap::IndexMap;
use playproof_analyzer::questions::{self, Coverage, Limit, LimitKind, Limits, Safety};
use playproof_graph::{Name, Problem, db::Database};
use serde::Serialize;

use super::question::{self, Format, Grounds, Options, Row, texts};
use crate::{
    Status, Workspace,
    output::{self, hosts::fold, words},
    problems::refusal,
    progress,
    run::{self, Run},
    sources::Sources,
    status::Failure,
    text::pretty,
    triage,
};

pub fn run(db: &Database, workspace: &Workspace, options: &Options) -> Result<Status, Failure> {
    let runs = run::plan(db, workspace, &options.run)?;
    let ask = |run| answer(db, workspace, run);
    let answers: Vec<Limits> = progress::during("trying limits", || runs.iter().map(ask).collect::<Result<_, _>>())?;
    let sources = Sources::new(db, &workspace.cwd);
    output::print(&match options.format {
        Format::Terminal => {
            let own_errors = |limits: &Limits| question::own_errors(db, workspace, &limits.whole, "--limit");
            question::sections(&runs, answers.iter().map(|limits| terminal(&sources, limits) + &own_errors(limits)))
        }
        Format::Json => json(&sources, &runs, &answers),
    })?;
    let rows = answers.iter().flat_map(|limits| &limits.rows).map(|row| &*row.caused);
    let others = answers.iter().filter_map(|limits| counterexample(limits)).map(|(_, caused)| caused);
    Ok(options.status(workspace, rows.chain(others)))
}

fn answer(db: &Database, workspace: &Workspace, run: &Run) -> Result<Limits, Problem> {
    if let Some(report) = run.invocation.limit.is_some().then(|| run.analyze(db)).filter(|report| report.aborted) {
        let hosts = report.groups.iter().flat_map(|(group, hosts)| hosts.iter().chain([group])).copied();
        let problem = question::abort(report.clone());
        let limit = run.invocation.limit.as_deref().filter(|limit| problem.message.contains(limit));
        return Err(limit.map_or(problem.clone(), |limit| question::unknown(problem.message, limit, hosts)));
    }
    let triage = |db: &Database, finding: &_| triage::severity(db, workspace, finding);
    let limits = questions::limits(db, &run.invocation, &triage).map_err(question::abort)?;
    if limits.rows.iter().all(|row| row.kind != LimitKind::Host) {
        let help = "give an inventory with -i; for a dynamic one, give a dump or a snapshot".to_owned();
        return Err(Problem { help: Some(help), ..refusal("there are no hosts to limit the run to") });
    }
    Ok(limits)
}

fn counterexample(limits: &Limits) -> Option<(&[Name], &questions::Caused)> {
    if let Coverage::Counterexample { hosts, caused } = &limits.coverage { Some((hosts, caused)) } else { None }
}

fn terminal(sources: &Sources, limits: &Limits) -> String {
    let mut rows: Vec<Row> = alike(limits).iter().map(|rows| row(rows)).collect();
    rows.extend(counterexample(limits).map(|(hosts, caused)| Row {
        label: format!("{} together", fold(hosts)),
        caused,
        advice: String::new(),
    }));
    format!("{}\n{}\n", question::table(sources, &rows), coverage(limits))
}

/// The limits that break in the same way and have the same cure, or need one another.
fn alike(limits: &Limits) -> Vec<Vec<&Limit>> {
    let digest = |names: &[Name]| names.iter().fold(0, |sum: u64, name| sum.wrapping_add(name.precomputed_hash()));
    let (mut found, mut merged) = (IndexMap::new(), Vec::<Vec<&Limit>>::new());
    for row in limits.rows.iter().filter(|row| row.hosts > 0) {
        let read = row.caused.findings.first().map(|it| it.span).or(row.caused.unknown.first().map(|it| it.span));
        let (outcome, cure) = ((row.kind, row.caused.safety, read), digest(&row.safe_with));
        let keys = [(outcome, false, cure), (outcome, true, cure.wrapping_add(digest(&[row.limit])))];
        let index = keys.iter().find_map(|key| found.get(key).copied()).unwrap_or(merged.len());
        if index == merged.len() {
            found.extend(keys.map(|key| (key, index)));
            merged.push(Vec::new());
        }
        merged[index].push(row);
    }
    merged
}

fn row<'a>(alike: &[&'a Limit]) -> Row<'a> {
    let (first, names) = (alike[0], alike.iter().map(|row| row.limit).collect::<Vec<_>>());
    let label = match first.kind {
        LimitKind::Host => fold(&names),
        LimitKind::Group => format!("group{} {}", if names.len() == 1 { "" } else { "s" }, texts(&names).join(", ")),
        LimitKind::Given => format!("--limit {}", question::quoted(&first.limit)),
    };
    let advice = match &*first.safe_with {
        _ if !first.caused.safety.breaks() => String::new(),
        [] => "adding hosts does not help".into(),
        hosts if alike.iter().all(|row| *row.safe_with == *hosts) => format!("safe with {}", fold(hosts)),
        hosts => format!("safe with all of {}", fold(&[&[first.limit], hosts].concat())),
    };
    Row { label, caused: &first.caused, advice }
}

fn coverage(limits: &Limits) -> String {
    let count = |kind, breaks: bool| {
        let rows = limits.rows.iter().filter(|row| row.kind == kind && row.hosts > 0);
        rows.filter(|row| !breaks || row.caused.safety.breaks()).count()
    };
    let [hosts, groups] = [(LimitKind::Host, "host"), (LimitKind::Group, "group")]
        .map(|(kind, noun)| words::count(count(kind, false), noun));
    let verdict = match &limits.coverage {
        Coverage::Rows => {
            let [broken_hosts, broken_groups] = [LimitKind::Host, LimitKind::Group].map(|kind| count(kind, true));
            let fail = if limits.rows.iter().any(|row| row.caused.safety == Safety::MayFail) {
                "fail or may fail"
            } else {
                "fail"
            };
            format!("Not every limit is safe: {broken_hosts} of {hosts} and {broken_groups} of {groups} {fail}.")
        }
        Coverage::Counterexample { .. } => "Not every limit is safe, though no single host or group fails.".into(),
        Coverage::Independent => format!("Every subset of the {hosts} is safe: none uses what another's tasks did."),
        Coverage::Exhaustive { subsets } => {
            format!("Every subset of the {hosts} is safe: all {subsets} were analyzed.")
        }
        Coverage::Symmetric { runs, kinds } => {
            format!(
                "Every subset of the {hosts} is safe: {runs} runs cover each number of hosts of {}.",
                words::count(*kinds, "kind")
            )
        }
        Coverage::Partial { subsets, reason } => {
            let others = if *subsets == 0 { String::new() } else { format!(", nor any of {subsets} subsets") };
            format!("None of the {hosts} and {groups} fails{others}. Not every subset is shown safe: {reason}.")
        }
    };
    match limits.rows.iter().filter(|row| row.kind == LimitKind::Host && row.like.is_some()).count() {
        0 => verdict,
        like => format!("{verdict} {like} of the hosts were judged by the first and last of their kind."),
    }
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    every_subset_safe: Option<bool>,
    coverage: String,
    counterexample: Option<Counterexample<'a>>,
    limits: Vec<JsonRow<'a>>,
}

#[derive(Serialize)]
struct Counterexample<'a> {
    hosts: Vec<&'static str>,
    verdict: &'static str,
    #[serde(flatten)]
    grounds: Grounds<'a>,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    limit: &'static str,
    verdict: &'static str,
    safe_with: Vec<&'static str>,
    kind: &'static str,
    hosts: usize,
    like: Option<&'static str>,
    run: Option<&'a str>,
    #[serde(flatten)]
    grounds: Grounds<'a>,
}

fn json(sources: &Sources, runs: &[Run], answers: &[Limits]) -> String {
    let rows = runs.iter().zip(answers).flat_map(|(run, limits)| limits.rows.iter().map(move |row| (run, row)));
    let rows = rows.map(|(run, row)| JsonRow {
        limit: row.limit.as_str(),
        verdict: question::verdict(row.caused.safety),
        safe_with: texts(&*row.safe_with),
        kind: match row.kind {
            LimitKind::Host => "host",
            LimitKind::Group => "group",
            LimitKind::Given => "given",
        },
        hosts: row.hosts,
        like: row.like.map(|like| like.as_str()),
        run: run.name.as_deref(),
        grounds: question::grounds(sources, &row.caused),
    });
    let any_is = |answer| answers.iter().any(|limits| limits.every_subset_safe == answer).then_some(answer);
    pretty(&Document {
        version: 1,
        every_subset_safe: any_is(Some(false)).or(any_is(None)).unwrap_or(Some(true)),
        coverage: answers.iter().map(coverage).collect::<Vec<_>>().join("\n"),
        counterexample: answers.iter().find_map(counterexample).map(|(hosts, caused)| Counterexample {
            hosts: texts(hosts),
            verdict: question::verdict(caused.safety),
            grounds: question::grounds(sources, caused),
        }),
        limits: rows.collect(),
    })
}

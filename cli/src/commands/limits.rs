//! `playproof limits`.

use indexmap::IndexMap;
use playproof_analyzer::questions::{self, Caused, Coverage, Flag, Limit, LimitKind, Limits, Progress, Safety, Triage};
use playproof_graph::{Name, Problem, db::Database};
use serde::Serialize;

use super::{
    corrections::GATHER_FIRST,
    question::{self, Format, Options, texts},
    rows::{self, Grounds, Row},
};
use crate::{
    Status, Workspace,
    output::{self, hosts::fold, json, layout, words},
    problems::refusal,
    progress,
    run::{self, Run},
    sources::Sources,
    status::Failure,
    text::pretty,
    triage,
};

pub fn run(db: &Database, workspace: &Workspace, options: &Options) -> Result<Status, Failure> {
    let (runs, baseline) = (run::plan(db, workspace, &options.run)?, options.gate.baseline(db, workspace)?);
    let triage = |db: &Database, run: &Run, report: &_| triage::remaining(db, workspace, &baseline, run, report);
    let ask = |run, progress: Progress| answer(db, run, &|db, report| triage(db, run, report), progress);
    let answers: Vec<Limits> = progress::of_rows("trying limits", |progress| {
        runs.iter().map(|run| ask(run, progress)).collect::<Result<_, _>>()
    })?;
    let sources = Sources::new(db, &workspace.cwd);
    output::print(&match options.format {
        Format::Terminal => {
            let body = |(run, limits): (_, &Limits)| {
                terminal(&sources, limits) + &rows::own_errors(&triage(db, run, &limits.whole), "--limit")
            };
            rows::sections(&runs, runs.iter().zip(&answers).map(body))
        }
        Format::Json => json(&sources, &runs, &answers),
    })?;
    let status = |limits: &Limits| {
        rows::status(options.gate.fail_on(workspace), &limits.whole, &Vec::from_iter(all_caused(limits)))
    };
    Ok(answers.iter().map(status).max().unwrap_or(Status::Passed))
}

fn answer(db: &Database, run: &Run, triage: Triage, progress: Progress) -> Result<Limits, Problem> {
    if let Some(report) = run.invocation.limit.is_some().then(|| run.analyze(db)).filter(|report| report.aborted) {
        let hosts = report.groups.iter().flat_map(|(group, hosts)| hosts.iter().chain([group])).copied();
        let problem = question::abort(report.clone());
        let limit = run.invocation.limit.as_deref().filter(|limit| problem.message.contains(limit));
        return Err(limit.map_or(problem.clone(), |limit| question::unknown(problem.message, limit, hosts)));
    }
    let limits = questions::limits(db, &run.invocation, triage, progress).map_err(question::abort)?;
    if limits.rows.iter().all(|row| row.kind != LimitKind::Host) {
        let help = "give an inventory with -i; for a dynamic one, give a dump or a snapshot".to_owned();
        return Err(Problem { help: Some(help), ..refusal("there are no hosts to limit the run to") });
    }
    Ok(limits)
}

fn counterexample(limits: &Limits) -> Option<(&[Name], &Caused)> {
    if let Coverage::Counterexample { hosts, caused } = &limits.coverage { Some((hosts, caused)) } else { None }
}

fn all_caused(limits: &Limits) -> impl Iterator<Item = &Caused> {
    limits.rows.iter().map(|row| &*row.caused).chain(counterexample(limits).map(|(_, caused)| caused))
}

fn terminal(sources: &Sources, limits: &Limits) -> String {
    let listed: Vec<&Limit> = limits.rows.iter().filter(|row| row.hosts > 0).collect();
    let mut out = rows::by_cause(sources, &listed);
    out.extend(counterexample(limits).map(|(hosts, caused)| rows::by_cause(sources, &[&Together(hosts, caused)])));
    out += &rows::list_blind_spots(sources, &rows::blind_spots(&limits.whole, all_caused(limits)));
    let is_safe = |row: &Limit| row.caused.verdict() == Safety::Safe;
    let given = listed.iter().find(|row| row.kind == LimitKind::Given && is_safe(row));
    let given = given.map(|row| format!("{}, ", Limit::label(&[row]))).unwrap_or_default();
    if limits.every_subset_safe != Some(true) && listed.iter().any(|row| is_safe(row)) || !given.is_empty() {
        out += &layout::paragraph(&format!("Safe: {given}{}.", share(limits, is_safe)));
    }
    out + &layout::paragraph(&coverage(limits))
}

impl Row for Limit {
    fn caused(&self) -> &Caused {
        &self.caused
    }

    fn flag(&self) -> Flag {
        Flag::Limit
    }

    fn label(rows: &[&Limit]) -> String {
        let names = |kind| Vec::from_iter(rows.iter().filter(|row| row.kind == kind).map(|row| row.limit));
        let [given, hosts, groups] = [LimitKind::Given, LimitKind::Host, LimitKind::Group].map(names);
        let given = given.first().map(|limit| format!("--limit {}", question::quoted(limit)));
        let hosts = (!hosts.is_empty()).then(|| fold(&hosts));
        let groups = (!groups.is_empty())
            .then(|| format!("group{} {}", if groups.len() == 1 { "" } else { "s" }, fold(&groups)));
        Vec::from_iter([given, hosts, groups].into_iter().flatten()).join("; ")
    }

    fn remedies<'a>(rows: &[&'a Limit]) -> Vec<(String, Vec<&'a Limit>)> {
        let remedy = |alike: Vec<&'a Limit>| {
            let add = |hosts: fn(&Limit) -> &[Name]| match hosts(alike[0]) {
                same if alike.iter().all(|row| hosts(row) == same) => format!("add {} to the limit", fold(same)),
                others => format!("run all of {} together", fold(&[&[alike[0].limit], others].concat())),
            };
            let gather = alike[0].once_gathered.as_deref().map(|hosts| match hosts.len() {
                0 => Some(GATHER_FIRST.to_owned()),
                fewer if alike[0].safe_with.is_empty() || fewer < alike[0].safe_with.len() => {
                    Some(format!("{GATHER_FIRST}, and {}", add(|row| row.once_gathered.as_deref().unwrap_or_default())))
                }
                _ => None,
            });
            let widen = (!alike[0].safe_with.is_empty()).then(|| add(|row| &row.safe_with));
            let mut ways = Vec::from_iter(gather.flatten().into_iter().chain(widen));
            if ways.is_empty() {
                ways.push("adding hosts does not help".to_owned());
            }
            (ways.join("; or "), alike)
        };
        cured_alike(rows).into_iter().map(remedy).collect()
    }
}

/// Hosts that break together, though none does alone.
struct Together<'a>(&'a [Name], &'a Caused);

impl Row for Together<'_> {
    fn caused(&self) -> &Caused {
        self.1
    }

    fn flag(&self) -> Flag {
        Flag::Limit
    }

    fn label(rows: &[&Self]) -> String {
        format!("{} together", fold(rows[0].0))
    }

    fn remedies<'a>(_: &[&'a Self]) -> Vec<(String, Vec<&'a Self>)> {
        Vec::new()
    }
}

/// The limits that have the same cure, or need one another.
fn cured_alike<'a>(rows: &[&'a Limit]) -> Vec<Vec<&'a Limit>> {
    let digest = |names: &[Name]| names.iter().fold(0, |sum: u64, name| sum.wrapping_add(name.precomputed_hash()));
    let (mut found, mut merged) = (IndexMap::new(), Vec::<Vec<&Limit>>::new());
    for &row in rows {
        let key = |own: &[Name]| {
            let with_own = |hosts: &[Name]| if hosts.is_empty() { 0 } else { digest(hosts).wrapping_add(digest(own)) };
            (own.len(), with_own(&row.safe_with), row.once_gathered.as_deref().map(with_own))
        };
        let keys = [key(&[]), key(&[row.limit])];
        let index = keys.iter().find_map(|key| found.get(key).copied()).unwrap_or(merged.len());
        if index == merged.len() {
            found.extend(keys.map(|key| (key, index)));
            merged.push(Vec::new());
        }
        merged[index].push(row);
    }
    merged
}

fn count(limits: &Limits, kind: LimitKind, counts: impl Fn(&Limit) -> bool) -> usize {
    limits.rows.iter().filter(|row| row.kind == kind && row.hosts > 0 && counts(row)).count()
}

/// "3 of 4 hosts and 1 of 3 groups".
fn share(limits: &Limits, counts: impl Fn(&Limit) -> bool) -> String {
    let part = |(kind, noun)| {
        format!("{} of {}", count(limits, kind, &counts), words::count(count(limits, kind, |_| true), noun))
    };
    [(LimitKind::Host, "host"), (LimitKind::Group, "group")].map(part).join(" and ")
}

fn coverage(limits: &Limits) -> String {
    let hosts = words::count(count(limits, LimitKind::Host, |_| true), "host");
    let has_idle = count(limits, LimitKind::Host, |row| row.caused.is_idle) > 0;
    let all_safe = format!("Every subset of the {hosts}{} is safe", if has_idle { " that selects a task" } else { "" });
    let verdict = match &limits.coverage {
        Coverage::Rows => {
            let fail = if limits.rows.iter().any(|row| row.caused.safety == Safety::MayFail) {
                "fail or may fail"
            } else {
                "fail"
            };
            format!("Not every limit is safe: {} {fail}.", share(limits, |row| row.caused.safety.breaks()))
        }
        Coverage::Counterexample { .. } => "Not every limit is safe, though no single host or group fails.".into(),
        Coverage::Independent => format!("{all_safe}: none uses what another's tasks did."),
        Coverage::Exhaustive { subsets } => {
            format!("{all_safe}: all {subsets} were analyzed.")
        }
        Coverage::Symmetric { runs, kinds } => {
            format!("{all_safe}: {runs} runs cover each number of hosts of {}.", words::count(*kinds, "kind"))
        }
        Coverage::Partial { subsets, reason } => {
            let others = if *subsets > 1 { format!(", nor any of {subsets} subsets") } else { String::new() };
            format!("No host and no group fails{others}. Not every subset is shown safe: {reason}.")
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
    not_checked: Vec<json::NotChecked<'a>>,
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
    once_gathered: Option<Vec<&'static str>>,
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
        verdict: rows::verdict(&row.caused),
        safe_with: texts(&*row.safe_with),
        once_gathered: row.once_gathered.as_deref().map(texts),
        kind: match row.kind {
            LimitKind::Host => "host",
            LimitKind::Group => "group",
            LimitKind::Given => "given",
        },
        hosts: row.hosts,
        like: row.like.map(|like| like.as_str()),
        run: run.name.as_deref(),
        grounds: rows::grounds(sources, &row.caused),
    });
    let spots = answers.iter().flat_map(|limits| rows::blind_spots(&limits.whole, all_caused(limits)));
    let any_is = |answer| answers.iter().any(|limits| limits.every_subset_safe == answer).then_some(answer);
    pretty(&Document {
        version: 1,
        every_subset_safe: any_is(Some(false)).or(any_is(None)).unwrap_or(Some(true)),
        coverage: answers.iter().map(coverage).collect::<Vec<_>>().join("\n"),
        counterexample: answers.iter().find_map(counterexample).map(|(hosts, caused)| Counterexample {
            hosts: texts(hosts),
            verdict: rows::verdict(caused),
            grounds: rows::grounds(sources, caused),
        }),
        limits: rows.collect(),
        not_checked: spots.map(|spot| json::not_checked(sources, spot)).collect(),
    })
}

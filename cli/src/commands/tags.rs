//! `playproof tags`.

use indexmap::IndexMap;
use playproof_analyzer::questions::{self, Caused, Flag, Progress, Safety, TagRow, Tags, Triage};
use playproof_graph::{Problem, db::Database};
use serde::Serialize;

use super::{
    question::{self, Format, Options, texts},
    rows::{self, Grounds, Row},
};
use crate::{
    Status, Workspace,
    output::{self, json, words},
    progress,
    run::{self, Run},
    sources::Sources,
    status::Failure,
    text::pretty,
    triage,
};

/// Further tags that are unknown for one reason, or select no task, are only counted.
const MOST_NAMED: usize = 12;

pub fn run(db: &Database, workspace: &Workspace, options: &Options) -> Result<Status, Failure> {
    let (runs, baseline) = (run::plan(db, workspace, &options.run)?, options.gate.baseline(db, workspace)?);
    let triage = |db: &Database, run: &Run, report: &_| triage::remaining(db, workspace, &baseline, run, report);
    let ask = |run, progress: Progress| answer(db, run, &|db, report| triage(db, run, report), progress);
    let answers: Vec<Tags> = progress::of_rows("trying tags", |progress| {
        runs.iter().map(|run| ask(run, progress)).collect::<Result<_, _>>()
    })?;
    let sources = Sources::new(db, &workspace.cwd);
    output::print(&match options.format {
        Format::Terminal => {
            let body = |(run, tags): (_, &Tags)| {
                terminal(&sources, tags) + &rows::own_errors(&triage(db, run, &tags.whole), "tags")
            };
            rows::sections(&runs, runs.iter().zip(&answers).map(body))
        }
        Format::Json => json(&sources, &runs, &answers),
    })?;
    let status =
        |tags: &Tags| rows::status(options.gate.fail_on(workspace), &tags.whole, &Vec::from_iter(all_caused(tags)));
    Ok(answers.iter().map(status).max().unwrap_or(Status::Passed))
}

fn answer(db: &Database, run: &Run, triage: Triage, progress: Progress) -> Result<Tags, Problem> {
    let tags = questions::tags(db, &run.invocation, triage, progress).map_err(question::abort)?;
    match tags.rows.iter().find(|row| !tags.known.contains(&row.tag)) {
        Some(row) => Err(question::unknown(format!("no task has the tag `{}`", row.tag), &row.tag, tags.known)),
        None => Ok(tags),
    }
}

fn all_caused(tags: &Tags) -> impl Iterator<Item = &Caused> {
    tags.rows.iter().map(|row| &row.caused)
}

fn terminal(sources: &Sources, tags: &Tags) -> String {
    let share = |flag| {
        let rows = || tags.rows.iter().filter(move |row| row.flag == flag);
        let (safe, all) = (rows().filter(|row| row.caused.verdict() == Safety::Safe).count(), rows().count());
        let unknown = rows().filter(|row| row.caused.verdict() == Safety::Unknown && !row.caused.is_idle).count();
        let unknown = if unknown > 0 { format!(" ({unknown} unknown)") } else { String::new() };
        (all > 0).then(|| format!("{safe} of {} under {}{unknown}", words::count(all, "tag"), question::flag(flag)))
    };
    let spots = rows::blind_spots(&tags.whole, all_caused(tags));
    let last = match Vec::from_iter([Flag::Tags, Flag::SkipTags].into_iter().filter_map(share)).join(", ") {
        _ if tags.rows.is_empty() && spots.is_empty() => "No task has a tag.".to_owned(),
        _ if tags.rows.is_empty() => "No task that was checked has a tag.".to_owned(),
        _ if !spots.is_empty() && all_caused(tags).all(|caused| caused.verdict() != Safety::Safe) => {
            "No tag is proven, and something was not checked.".to_owned()
        }
        shares => format!("Safe: {shares}."),
    };
    rows::by_cause(sources, &Vec::from_iter(&tags.rows)) + &rows::list_blind_spots(sources, &spots) + &last + "\n"
}

impl Row for TagRow {
    fn caused(&self) -> &Caused {
        &self.caused
    }

    fn flag(&self) -> Flag {
        self.flag
    }

    fn label(rows: &[&TagRow]) -> String {
        let of_flag = |flag| {
            let tags = Vec::from_iter(rows.iter().filter(|row| row.flag == flag).map(|row| question::quoted(&row.tag)));
            let named = if rows[0].caused.findings.is_empty() { tags.len().min(MOST_NAMED) } else { tags.len() };
            let more = if named < tags.len() { format!(" and {} more", tags.len() - named) } else { String::new() };
            (named > 0).then(|| format!("{} {}{more}", question::flag(flag), tags[..named].join(" | ")))
        };
        Vec::from_iter([Flag::Tags, Flag::SkipTags].into_iter().filter_map(of_flag)).join("; ")
    }

    fn remedies<'a>(rows: &[&'a TagRow]) -> Vec<(String, Vec<&'a TagRow>)> {
        let mut alike: IndexMap<String, Vec<&TagRow>> = IndexMap::new();
        for &row in rows {
            let remedy = match (&row.safe_with[..], row.flag) {
                ([], _) => "no tags to add were found".to_owned(),
                (tags, flag) => format!("add {} to {}", texts(tags).join(", "), question::flag(flag)),
            };
            alike.entry(remedy).or_default().push(row);
        }
        alike.into_iter().collect()
    }
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    tags: Vec<JsonRow<'a>>,
    not_checked: Vec<json::NotChecked<'a>>,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    tag: &'static str,
    flag: &'static str,
    verdict: &'static str,
    safe_with: Vec<&'static str>,
    run: Option<&'a str>,
    #[serde(flatten)]
    grounds: Grounds<'a>,
}

fn json(sources: &Sources, runs: &[Run], answers: &[Tags]) -> String {
    let rows = runs.iter().zip(answers).flat_map(|(run, tags)| tags.rows.iter().map(move |row| (run, row)));
    let rows = rows.map(|(run, row)| JsonRow {
        tag: row.tag.as_str(),
        flag: question::flag(row.flag),
        verdict: rows::verdict(&row.caused),
        safe_with: texts(&row.safe_with),
        run: run.name.as_deref(),
        grounds: rows::grounds(sources, &row.caused),
    });
    let spots = answers.iter().flat_map(|tags| rows::blind_spots(&tags.whole, all_caused(tags)));
    let not_checked = spots.map(|spot| json::not_checked(sources, spot)).collect();
    pretty(&Document { version: 1, tags: rows.collect(), not_checked })
}

//! `playproof tags`.

use playproof_analyzer::questions::{self, Flag, Safety, TagRow, Tags};
use playproof_graph::{Problem, db::Database};
use serde::Serialize;

use super::question::{self, Format, Grounds, Options, Row, texts};
use crate::{
    Status, Workspace,
    output::{self, words},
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
    let answers: Vec<Tags> = progress::during("trying tags", || runs.iter().map(ask).collect::<Result<_, _>>())?;
    let sources = Sources::new(db, &workspace.cwd);
    output::print(&match options.format {
        Format::Terminal => {
            let own_errors = |tags: &Tags| question::own_errors(db, workspace, &tags.whole, "tags");
            question::sections(&runs, answers.iter().map(|tags| terminal(&sources, &tags.rows) + &own_errors(tags)))
        }
        Format::Json => json(&sources, &runs, &answers),
    })?;
    Ok(options.status(workspace, answers.iter().flat_map(|tags| &tags.rows).map(|row| &row.caused)))
}

fn answer(db: &Database, workspace: &Workspace, run: &Run) -> Result<Tags, Problem> {
    let triage = |db: &Database, finding: &_| triage::severity(db, workspace, finding);
    let tags = questions::tags(db, &run.invocation, &triage).map_err(question::abort)?;
    match tags.rows.iter().find(|row| !tags.known.contains(&row.tag)) {
        Some(row) => Err(question::unknown(format!("no task has the tag `{}`", row.tag), &row.tag, tags.known)),
        None => Ok(tags),
    }
}

fn terminal(sources: &Sources, rows: &[TagRow]) -> String {
    if rows.is_empty() {
        return "No task has a tag.\n".into();
    }
    let (mut table, mut counts) = (Vec::new(), Vec::new());
    for flag in [Flag::Tags, Flag::SkipTags] {
        let (name, rows) = (question::flag(flag), rows.iter().filter(|row| row.flag == flag));
        let (safe, others): (Vec<_>, Vec<_>) = rows.partition(|row| row.caused.safety == Safety::Safe);
        table.extend(others.iter().map(|row| Row {
            label: format!("{name} {}", question::quoted(&row.tag)),
            caused: &row.caused,
            advice: match &row.safe_with[..] {
                _ if !row.caused.safety.breaks() => String::new(),
                [] => "no tags to add were found".into(),
                tags => format!("safe with {}", texts(tags).join(", ")),
            },
        }));
        let label = format!("{name} {}", texts(safe.iter().map(|row| &row.tag)).join(" | "));
        table.extend(safe.first().map(|row| Row { label, caused: &row.caused, advice: String::new() }));
        let all = safe.len() + others.len();
        counts.extend((all > 0).then(|| format!("{} of {} under {name}", safe.len(), words::count(all, "tag"))));
    }
    format!("{}\nSafe: {}.\n", question::table(sources, &table), counts.join(", "))
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    tags: Vec<JsonRow<'a>>,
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
        verdict: question::verdict(row.caused.safety),
        safe_with: texts(&row.safe_with),
        run: run.name.as_deref(),
        grounds: question::grounds(sources, &row.caused),
    });
    pretty(&Document { version: 1, tags: rows.collect() })
}

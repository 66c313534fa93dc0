//! `playproof explain`.

use std::path::PathBuf;

use anstyle::Style;
use playproof_analyzer::{
    invocation::Invocation,
    probe::{self, Defined, Inspection, Origin, Probe, Probed, Standing},
    questions::where_read,
};
use playproof_graph::{Name, Problem, Span, db::Database, fs};
use serde_json::{Value, json};

use super::question::{self, Format, texts};
use crate::{
    Status, Workspace,
    args::RunArgs,
    output::{
        self,
        hosts::fold,
        json::Place,
        words::{count, plain},
    },
    problems::refusal,
    sources::Sources,
    status::Failure,
    text::pretty,
};

const BOLD: Style = Style::new().bold();
const HIDDEN: &str = "(hidden)";
/// How many lines are offered for one that the run does not reach.
const MOST_OFFERED: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// A variable or a Jinja expression, such as foo.bar or hostvars['cp1'].foo [default: every variable of --host]
    #[arg(value_name = "EXPR", required_unless_present = "host")]
    pub expression: Option<String>,
    /// The host that evaluates it [default: every kind of host]
    #[arg(long)]
    pub host: Option<String>,
    /// A line of a task, a template or a variable's definition [default: the end of the host's last play, or where a role reads it]
    #[arg(long, value_name = "FILE:LINE", value_parser = position)]
    pub at: Option<(PathBuf, usize)>,
    /// Show the values that are otherwise masked as secrets
    #[arg(long)]
    pub reveal: bool,
    /// The form of the answer
    #[arg(long, default_value = "terminal")]
    pub format: Format,
    #[command(flatten)]
    pub run: RunArgs,
}

pub fn run(db: &Database, workspace: &Workspace, options: &Options) -> Result<Status, Failure> {
    let (text, args) = options.expression_and_run(db, workspace);
    let (run, report) = question::only_run(db, workspace, &args)?;
    let (sources, host) = (Sources::new(db, &workspace.cwd), options.host.as_deref().map(Name::from));
    let hosts = || report.kinds.iter().flatten().chain(&report.hosts).copied();
    if let Some(host) = host.filter(|host| !hosts().any(|known| known == *host)) {
        return Err(question::unknown(format!("the run has no host `{host}`"), &host, hosts()).into());
    }
    let Some(text) = text else {
        let (Some(host), None) = (host, &options.at) else {
            return Err(refusal("give an expression, or list a host's variables with --host and without --at").into());
        };
        return list(db, &sources, &run.invocation, host, options);
    };
    let file = options.at.as_ref().map(|(path, line)| (fs::normalize(&workspace.cwd.join(path)), *line));
    let place = match file {
        Some((path, _)) if fs::kind(db, &path) != fs::Kind::File => {
            let typed = crate::sources::relative(&path, &workspace.cwd);
            let used = report.files.iter().map(|file| crate::sources::relative(file, &workspace.cwd).into());
            return Err(question::unknown(format!("there is no file `{typed}`"), &typed, used).into());
        }
        Some((path, line)) => Some(line_span(&sources, fs::canonical(db, &path), line)),
        None => None,
    };
    let expression = text.strip_prefix("{{").and_then(|inner| inner.strip_suffix("}}")).unwrap_or(text).trim();
    let question = Probe { expression: expression.into(), place, host, reveal: options.reveal };
    let probed = probe::probe(db, &run.invocation, &question)
        .map_err(|message| refusal(format!("`{expression}` is not a Jinja expression: {message}")))?;
    if probed.inspections.is_empty() {
        return Err(unreached(&sources, options, place, &probed).into());
    }
    let inspections = match place {
        Some(_) => probed.inspections.clone(),
        None => where_read(db, &run.invocation, &question, probed.inspections.clone()),
    };
    output::print(&match options.format {
        Format::Terminal => terminal(&sources, expression, &inspections),
        Format::Json => {
            let answers: Value = inspections.iter().map(|inspection| object(&sources, inspection)).collect();
            pretty(&json!({"version": 1, "expression": expression, "answers": answers}))
        }
    })?;
    Ok(Status::Passed)
}

impl Options {
    /// With no expression, the first playbook stands in its place.
    fn expression_and_run(&self, db: &Database, workspace: &Workspace) -> (Option<&str>, RunArgs) {
        let mut args = self.run.clone();
        let is_target = |text: &str| match fs::kind(db, &fs::normalize(&workspace.cwd.join(text))) {
            fs::Kind::File => text.contains('/') || text.ends_with(".yml") || text.ends_with(".yaml"),
            fs::Kind::Dir => text.contains('/') || text == ".",
            _ => false,
        };
        match &self.expression {
            Some(text) if is_target(text) => {
                args.playbooks.insert(0, text.into());
                (None, args)
            }
            text => (text.as_deref().map(str::trim), args),
        }
    }
}

fn list(
    db: &Database,
    sources: &Sources,
    invocation: &Invocation,
    host: Name,
    options: &Options,
) -> Result<Status, Failure> {
    let variables = probe::variables(db, invocation, host, options.reveal);
    output::print(&match options.format {
        Format::Terminal => table(sources, host, &variables),
        Format::Json => {
            let answers: Value = variables.iter().map(|inspection| object(sources, inspection)).collect();
            pretty(&json!({"version": 1, "expression": null, "answers": answers}))
        }
    })?;
    Ok(Status::Passed)
}

/// A row for each definition that wins or may win.
fn table(sources: &Sources, host: Name, variables: &[Inspection]) -> String {
    let mut rows = Vec::new();
    for inspection in variables {
        let winners =
            inspection.definitions.iter().filter(|it| matches!(it.standing, Standing::Wins | Standing::WinsWhen(_)));
        for (index, origin) in winners.enumerate() {
            let name = if index == 0 { inspection.variable.unwrap_or_default() } else { Name::default() };
            let value = match (&origin.standing, &inspection.value) {
                (Standing::Wins, Some(value)) if !inspection.secret => value,
                _ => origin.value.as_deref().unwrap_or(HIDDEN),
            };
            let lack =
                particulars(&inspection.defined).0.filter(|missing| inspection.variable != Some(Name::from(missing)));
            let remarks = standing(origin).1.into_iter().chain(lack.map(|missing| format!("needs `{missing}`")));
            let value = Vec::from_iter(value.lines().map(str::trim)).join(" ");
            let said = Vec::from_iter([value].into_iter().chain(remarks)).join("; ");
            rows.push(
                [name.to_string(), origin.level.to_string(), line(sources, origin.span), said].map(|it| plain(&it)),
            );
        }
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let (names, levels, places) = (width(0), width(1), width(2));
    let lines = rows
        .iter()
        .map(|[name, level, place, said]| format!("  {name:names$}  {level:levels$}  {place:places$}  {said}\n"));
    let heading = plain(&format!("{host} has {}", count(variables.len(), "variable")));
    format!("{BOLD}{heading}{BOLD:#}, beside facts and Ansible's own\n{}", String::from_iter(lines))
}

fn position(text: &str) -> Result<(PathBuf, usize), String> {
    fn split(text: &str) -> Option<(&str, usize)> {
        text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)))
    }
    // A report gives a column too.
    let (file, line) =
        split(text).map(|(rest, last)| split(rest).unwrap_or((rest, last))).ok_or("expected FILE:LINE")?;
    if line == 0 { Err("lines start at 1".into()) } else { Ok((file.into(), line)) }
}

fn line_span(sources: &Sources, file: Name, line: usize) -> Span {
    let text = sources.file(file);
    let past_end = text.text.len() + 1;
    let range = if line <= text.line_count() { text.line_range(line) } else { past_end..past_end };
    Span { file, start: range.start as u32, end: range.end as u32 }
}

fn unreached(sources: &Sources, options: &Options, place: Option<Span>, probed: &Probed) -> Problem {
    let Some((place, (_, line))) = place.zip(options.at.as_ref()) else { return refusal("the run has no host") };
    let (file, who) = (sources.file(place.file), options.host.as_deref().unwrap_or("any host"));
    let mut lines: Vec<usize> = probed.reached.iter().map(|span| file.line_at(span.start as usize)).collect();
    lines.sort_unstable_by_key(|other| (other.abs_diff(*line), *other));
    lines.dedup();
    let nearest: Vec<_> = lines.iter().take(MOST_OFFERED).map(|line| format!("{}:{line}", file.name)).collect();
    let help = match &nearest[..] {
        [] => format!("nothing in {} is evaluated for {who} in this run", file.name),
        _ => format!("the nearest: {}", nearest.join(", ")),
    };
    Problem { help: Some(help), ..refusal(format!("no task or read at {}:{line} is reached for {who}", file.name)) }
}

fn terminal(sources: &Sources, expression: &str, inspections: &[Inspection]) -> String {
    let mut alike: indexmap::IndexMap<_, indexmap::IndexSet<Name>> = Default::default();
    for inspection in inspections {
        let key = (state(&inspection.defined), moment(sources, inspection), body(sources, inspection));
        alike.entry(key).or_default().extend(inspection.hosts.iter());
    }
    let blocks = alike.into_iter().map(|((state, moment, body), hosts)| {
        let hosts = if hosts.is_empty() { "the play".into() } else { fold(&Vec::from_iter(hosts)) };
        format!(
            "{BOLD}{}{BOLD:#} {}\n{body}",
            plain(&format!("`{expression}` {state}")),
            plain(&format!("for {hosts} {moment}"))
        )
    });
    blocks.collect::<Vec<_>>().join("\n")
}

fn state(defined: &Defined) -> &'static str {
    match defined {
        Defined::Yes => "is defined",
        Defined::No { .. } => "is undefined",
        Defined::Sometimes { .. } => "may be undefined",
        Defined::Unknown { .. } => "may or may not be defined",
    }
}

fn moment(sources: &Sources, inspection: &Inspection) -> String {
    match (&inspection.task, inspection.play) {
        (Some(task), _) => {
            let name = if task.name.is_empty() { String::new() } else { format!(" \"{}\"", task.name) };
            let skipped = if inspection.skipped { ", which is skipped" } else { "" };
            format!("in the task{name} at {}{skipped}", line(sources, task.span))
        }
        (None, Some(play)) if inspection.span.in_file() => format!("in the play at {}", line(sources, play)),
        (None, Some(play)) => format!("at the end of the play at {}", line(sources, play)),
        (None, None) => "outside any play".into(),
    }
}

fn body(sources: &Sources, inspection: &Inspection) -> String {
    let (missing, when, reason) = particulars(&inspection.defined);
    let missing = missing.filter(|name| inspection.variable.is_none_or(|variable| variable != *name));
    let value = if inspection.secret && !matches!(inspection.defined, Defined::No { .. }) {
        Some(HIDDEN)
    } else {
        inspection.value.as_deref()
    };
    let lines = [("missing", missing), ("undefined when", when), ("because", reason), ("value", value)];
    let mut out: String =
        lines.iter().filter_map(|(label, text)| Some(format!("  {label}: {}\n", plain((*text)?)))).collect();
    let Some(variable) = inspection.variable else { return out };
    let subject =
        plain(&format!("`{variable}`{}", inspection.owner.map(|host| format!(" on {host}")).unwrap_or_default()));
    if inspection.definitions.is_empty() {
        return out + &format!("  nothing defines {subject}\n");
    }
    out += &format!("  definitions of {subject}, from the highest precedence down:\n");
    let places: Vec<String> = inspection.definitions.iter().map(|origin| line(sources, origin.span)).collect();
    let place_width = places.iter().map(|place| place.chars().count()).max().unwrap_or(0);
    let level_width = inspection.definitions.iter().map(|origin| origin.level.to_string().len()).max().unwrap_or(0);
    for (origin, place) in inspection.definitions.iter().zip(places) {
        let (standing, remark) = standing(origin);
        let value = match origin.standing {
            Standing::Absent(_) => None,
            _ => Some(origin.value.as_deref().unwrap_or(HIDDEN).to_owned()),
        };
        let said = value.into_iter().chain(remark).collect::<Vec<_>>().join("; ");
        let (standing, level) = (standing.replace('_', " "), origin.level.to_string());
        out += &format!("    {standing:8}  {level:level_width$}  {:place_width$}  {}\n", plain(&place), plain(&said));
    }
    out
}

/// The missing name, the condition, and why it is not known.
fn particulars(defined: &Defined) -> (Option<&str>, Option<&str>, Option<&str>) {
    match defined {
        Defined::Yes => (None, None, None),
        Defined::No { missing } => (missing.as_deref(), None, None),
        Defined::Sometimes { missing, undefined_when } => (missing.as_deref(), undefined_when.as_deref(), None),
        Defined::Unknown { reason } => (None, None, Some(reason)),
    }
}

fn standing(origin: &Origin) -> (&'static str, Option<String>) {
    match &origin.standing {
        Standing::Wins => ("wins", None),
        Standing::WinsWhen(when) => ("may_win", when.as_ref().map(|when| format!("when {when}"))),
        Standing::Loses(level) if *level == origin.level => ("loses", Some(format!("a later {level} takes its place"))),
        Standing::Loses(level) => ("loses", Some(format!("{level} ranks higher"))),
        Standing::Merged => ("merged", None),
        Standing::Absent(why) => ("absent", Some(why.trim_start_matches("but ").to_owned())),
    }
}

fn line(sources: &Sources, span: Span) -> String {
    sources.locate(span).map_or("-".into(), |at| format!("{}:{}", at.file, at.line))
}

fn object(sources: &Sources, inspection: &Inspection) -> Value {
    let (missing, undefined_when, reason) = particulars(&inspection.defined);
    let located = |span: Span, mut fields: Value| {
        if let (Some(fields), Value::Object(place)) = (fields.as_object_mut(), json!(Place(sources.locate(span)))) {
            fields.extend(place);
        }
        fields
    };
    let definitions = inspection.definitions.iter().map(|origin| {
        let ((standing, reason), level) = (standing(origin), origin.level.to_string());
        located(origin.span, json!({"level": level, "standing": standing, "reason": reason, "value": origin.value}))
    });
    json!({
        "hosts": texts(&*inspection.hosts),
        "task": inspection.task.as_ref().map(|task| located(task.span, json!({"name": task.name, "skipped": inspection.skipped}))),
        "play": inspection.play.map(|play| Place(sources.locate(play))),
        "defined": match inspection.defined {
            Defined::Yes => "yes",
            Defined::No { .. } => "no",
            Defined::Sometimes { .. } => "sometimes",
            Defined::Unknown { .. } => "unknown",
        },
        "missing": missing,
        "undefined_when": undefined_when,
        "reason": reason,
        "value": inspection.value,
        "hidden": inspection.secret,
        "keys": texts(&*inspection.keys),
        "variable": inspection.variable.map(|name| name.as_str()),
        "owner": inspection.owner.map(|name| name.as_str()),
        "definitions": definitions.collect::<Value>(),
    })
}

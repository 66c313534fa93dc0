//! `playproof graph`.

mod dot;
mod mermaid;
mod picture;

use playproof_analyzer::questions::flow::{self, Flow, NodeKind, State};
use playproof_graph::{Name, db::Database};
use serde_json::{Value, json};

use super::question::{self, texts};
use crate::{
    Status, Workspace,
    args::RunArgs,
    output::{self, json::Place},
    progress,
    sources::Sources,
    status::Failure,
    text::pretty,
};
use picture::Picture;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Show where this variable is set and read [default: an overview of plays and roles]
    #[arg(long, value_name = "NAME")]
    pub var: Option<String>,
    /// The form of the graph
    #[arg(long, default_value = "dot")]
    pub format: Format,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Dot,
    Mermaid,
    Json,
}

pub fn run(db: &Database, workspace: &Workspace, options: &Options) -> Result<Status, Failure> {
    let (run, _) = question::only_run(db, workspace, &options.run)?;
    let variable = options.var.as_deref().map(Name::from);
    let flow = progress::during("following variables", || flow::flow(db, &run.invocation, variable));
    if let Some(name) = variable.filter(|_| flow.nodes.is_empty()) {
        let read = flow.report.reads.iter().map(|read| playproof_graph::fs::snippet(db, read.span));
        let names = read.flat_map(|text| {
            text.split(|c: char| !c.is_alphanumeric() && c != '_').map(Name::from).collect::<Vec<_>>()
        });
        let names = names.filter(|other| !other.is_empty() && *other != name);
        return Err(question::unknown(format!("this run does not read `{name}`"), &name, names).into());
    }
    let sources = Sources::new(db, &workspace.cwd);
    output::print(&match options.format {
        Format::Dot => dot::render(&Picture::new(&sources, &flow, variable)),
        Format::Mermaid => mermaid::render(&Picture::new(&sources, &flow, variable)),
        Format::Json => pretty(&object(&sources, &flow, variable)),
    })?;
    Ok(Status::Passed)
}

fn object(sources: &Sources, flow: &Flow, variable: Option<Name>) -> Value {
    let plays = flow
        .plays
        .iter()
        .map(|play| json!({"name": play.name, "at": Place(sources.locate(play.span)), "hosts": texts(&play.hosts)}));
    let nodes = flow.nodes.iter().map(|node| {
        let (kind, level) = match node.kind {
            NodeKind::Definition(level) => ("definition", Some(level.to_string())),
            NodeKind::Read => ("read", None),
            NodeKind::Tasks => ("tasks", None),
            NodeKind::Nowhere => ("nowhere", None),
        };
        json!({
            "kind": kind,
            "level": level,
            "play": flow.plays.iter().position(|play| Some(play.span) == node.play),
            "role": node.role.map(|role| role.as_str()),
            "at": node.span.in_file().then(|| Place(sources.locate(node.span))),
        })
    });
    let edges = flow.edges.iter().map(|edge| {
        json!({
            "from": edge.from,
            "to": edge.to,
            "state": match edge.state {
                State::Holds => "holds",
                State::Unset => "unset",
                State::MayBreak => "may_break",
                State::Broken => "broken",
            },
            "variables": texts(&edge.variables),
            "hosts": texts(&edge.hosts),
            "owners": texts(&edge.owners),
            "reason": edge.reason,
        })
    });
    json!({
        "version": 1,
        "variable": variable.map(|name| name.as_str()),
        "plays": plays.collect::<Value>(),
        "nodes": nodes.collect::<Value>(),
        "edges": edges.collect::<Value>(),
    })
}

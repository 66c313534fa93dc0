//! `workspace/executeCommand`: choosing the run. Each command answers with the status, once that is up to date.

use gen_lsp_types::ExecuteCommandParams;
use serde_json::{Value, json};

use super::{
    context::{Analysis, Selection},
    requests::{Answer, Unanswered, View},
};
use crate::text::suggest;

pub const SET_LIMIT: &str = "playproof.setLimit";
const SELECT_RUN: &str = "playproof.selectRun";
const SET_TAGS: &str = "playproof.setTags";
const SET_SKIP_TAGS: &str = "playproof.setSkipTags";
const STATUS: &str = "playproof.status";

pub const NAMES: [&str; 5] = [SELECT_RUN, SET_LIMIT, SET_TAGS, SET_SKIP_TAGS, STATUS];

/// Returns whether the selection has changed. With no argument, or an empty one, a command clears its setting.
pub fn apply(selection: &mut Selection, params: &ExecuteCommandParams) -> Result<bool, String> {
    let setting = match params.command.as_str() {
        SELECT_RUN => &mut selection.run,
        SET_LIMIT => &mut selection.limit,
        SET_TAGS => &mut selection.tags,
        SET_SKIP_TAGS => &mut selection.skip_tags,
        STATUS => return Ok(false),
        other => return Err(format!("there is no command `{other}`; {}", suggest(other, NAMES.into_iter()))),
    };
    let value = match params.arguments.as_deref().unwrap_or_default() {
        [] | [Value::Null] => None,
        [Value::String(text)] => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        _ => return Err(format!("{} takes one string, or nothing", params.command)),
    };
    Ok(std::mem::replace(setting, value) != *setting)
}

pub fn answer(view: &View, params: &ExecuteCommandParams) -> Answer<Value> {
    let analyses = view.knowledge.settled_analyses()?;
    match &view.selection.run {
        Some(name) if params.command == SELECT_RUN && !offered(analyses).any(|run| run == name) => {
            let runs = offered(analyses).collect::<Vec<_>>().join(", ");
            Err(Unanswered::Invalid(format!("no run is named `{name}`, so all are analyzed: {runs}")))
        }
        _ => Ok(status(view.selection, analyses)),
    }
}

pub fn status(selection: &Selection, analyses: &[Analysis]) -> Value {
    let runs = || analyses.iter().flat_map(Analysis::active_runs);
    json!({
        "runs": offered(analyses).collect::<Vec<_>>(),
        "active": runs().filter_map(|run| run.name.as_deref()).collect::<Vec<_>>(),
        "witnesses": analyses.iter().flat_map(Analysis::witness_names).collect::<Vec<_>>(),
        "standInHosts": runs().any(|run| run.invocation.stand_in_hosts),
        "selection": selection,
    })
}

fn offered(analyses: &[Analysis]) -> impl Iterator<Item = &str> {
    analyses.iter().flat_map(|analysis| &analysis.offered).map(String::as_str)
}

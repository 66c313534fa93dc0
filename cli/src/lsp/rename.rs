//! Renaming a variable. Where it may also be named in a way that cannot be followed, the user is asked first.

use gen_lsp_types::{Range, RenameParams, TextDocumentPositionParams};
use playproof_analyzer::questions::usage::{Refusal, Renaming, Risk, Usage};
use playproof_graph::Span;
use serde_json::{Map, Value, json};

use super::{
    cursor::Word,
    requests::{Answer, Unanswered, View},
};

/// How many places are named for each kind of risk.
const MOST_PLACES: usize = 3;
const ANNOTATION: &str = "risks";

pub fn prepare(view: &View, params: &TextDocumentPositionParams) -> Answer<Range> {
    Ok(view.places.range(variable(view, params)?.2))
}

pub fn answer(view: &View, params: &RenameParams) -> Answer<Value> {
    let (usage, renaming, _) = variable(view, &params.text_document_position_params)?;
    let (old, new) = (renaming.name, params.new_name.trim());
    let Renaming { places, risks, .. } = usage.rename(renaming, new).map_err(|refusal| refused(view, refusal, new))?;
    let files = places.chunk_by(|a, b| a.file == b.file);
    let edit = |span: &Span| json!({"range": view.places.range(*span), "newText": new});
    if !risks.is_empty() {
        let warning = format!("`{old}` may not become `{new}` everywhere: {}", describe(view, &risks));
        if view.client.confirms_edits {
            let annotated = |span: &Span| {
                let mut edit = edit(span);
                edit["annotationId"] = ANNOTATION.into();
                edit
            };
            let changes = files.map(|places| {
                let version = view.documents.open.get(&places[0].file).map(|document| document.version);
                let document = json!({"uri": view.documents.uri(places[0].file), "version": version});
                json!({"textDocument": document, "edits": Value::from_iter(places.iter().map(annotated))})
            });
            let annotation =
                json!({"label": format!("Rename `{old}`"), "description": warning, "needsConfirmation": true});
            return Ok(
                json!({"documentChanges": Value::from_iter(changes), "changeAnnotations": {ANNOTATION: annotation}}),
            );
        }
        if view.rename_warning.take().as_ref() != Some(&warning) {
            let message = format!("{warning}. Nothing is changed yet: rename it again to go ahead");
            view.rename_warning.replace(Some(warning));
            return Err(Unanswered::Refused(message));
        }
    }
    let changes =
        files.map(|places| (view.documents.uri(places[0].file).to_string(), places.iter().map(edit).collect()));
    Ok(json!({"changes": Map::from_iter(changes)}))
}

/// With the word under the cursor.
fn variable<'a>(view: &'a View, at: &TextDocumentPositionParams) -> Answer<(&'a Usage, Renaming, Span)> {
    let point = view.point(at).ok_or_else(|| refused(view, Refusal::NoVariable, ""))?;
    let word = Word::at(point.text.as_str(), point.offset);
    let span = Span { file: point.file, start: word.range.start as u32, end: word.range.end as u32 };
    for repository in view.knowledge.repositories()? {
        match repository.usage.variable_at(view.db, word.text.into(), span) {
            Ok(renaming) => return Ok((&repository.usage, renaming, span)),
            Err(Refusal::NoVariable) => {}
            Err(refusal) => return Err(refused(view, refusal, word.text)),
        }
    }
    Err(refused(view, Refusal::NoVariable, word.text))
}

fn refused(view: &View, refusal: Refusal, name: &str) -> Unanswered {
    Unanswered::Refused(match refusal {
        Refusal::NoVariable => "there is no variable of the project here".to_owned(),
        Refusal::AnsiblesOwn => format!("`{name}` is Ansible's own variable"),
        Refusal::InvalidName => format!("`{name}` is not a name that a variable of the project can have"),
        Refusal::Taken(span) => format!("`{name}` is already in use, at {}", place(view, span)),
    })
}

fn describe(view: &View, risks: &[(Span, Risk)]) -> String {
    let kinds = risks.chunk_by(|a, b| a.1 == b.1).map(|alike| {
        let what = match alike[0].1 {
            Risk::ComputedName => "a computed name may read it",
            Risk::LockedVault => "a locked vault may hold it",
            Risk::Unparsed => "it is also in text that is left as it is",
            Risk::Unwritable => "it is also where it cannot be changed",
            Risk::Captured => "a template has a name of its own like the new one",
            Risk::MissingRole => "a role that is not here may read it",
        };
        let mut places = Vec::from_iter(alike.iter().take(MOST_PLACES).map(|(span, _)| place(view, *span)));
        places.extend((alike.len() > MOST_PLACES).then(|| format!("{} more", alike.len() - MOST_PLACES)));
        format!("{what} ({})", places.join(", "))
    });
    Vec::from_iter(kinds).join("; ")
}

fn place(view: &View, span: Span) -> String {
    if !span.in_file() {
        return "the command line".to_owned();
    }
    let (file, line) = view.file_and_line(span);
    format!("{file}:{line}")
}

//! Workspace symbols: variables, roles and handlers.

use indexmap::IndexSet;
use playproof_analyzer::questions::usage::Source;
use playproof_graph::{Span, dependency::DefinitionKind, fs};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    links,
    requests::{Answer, View},
};
use crate::sources::relative;

/// The client asks again as the user types on.
const MOST_SYMBOLS: usize = 500;

#[derive(Deserialize)]
pub struct Params {
    query: String,
}

/// With the protocol's numbers for a module, a variable and an event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Role = 2,
    Variable = 13,
    Handler = 24,
}

pub fn answer(view: &View, Params { query }: &Params) -> Answer<Vec<Value>> {
    let (query, mut found) = (query.to_lowercase(), IndexSet::new());
    let mut offer = |name: &str, kind: Kind, container: &dyn Fn() -> String, span: Span| {
        if let Some(rank) = rank(&name.to_lowercase(), &query).filter(|_| span.in_file() && !span.is_hidden()) {
            found.insert((rank, name.to_owned(), span, kind, container()));
        }
    };
    for repository in view.knowledge.repositories()? {
        for (name, definitions) in &repository.usage.definitions {
            for definition in definitions.iter().filter(|it| it.source != Source::Playbook(DefinitionKind::LoopVar)) {
                offer(name, Kind::Variable, &|| definition.source.to_string(), definition.span);
            }
        }
        for role in &repository.usage.roles {
            let tasks = ["tasks/main.yml", "tasks/main.yaml"].map(|name| role.join(name));
            let main = tasks.iter().find(|path| fs::exists(view.db, path)).map(|path| fs::canonical(view.db, path));
            let Some(span) = main.map(Span::start_of).or_else(|| links::main_file(view.db, role)) else { continue };
            let name = role.file_name().unwrap_or_default().to_string_lossy();
            offer(&name, Kind::Role, &|| relative(role.parent().unwrap_or(role), &repository.root), span);
        }
        let handlers = repository.usage.graphs.iter().flat_map(|graph| links::handlers(graph.structure()));
        for name in handlers.filter_map(|handler| handler.keywords.name.as_ref()) {
            name.as_written()
                .into_iter()
                .for_each(|text| offer(text, Kind::Handler, &|| "handler".to_owned(), name.span));
        }
    }
    found.sort_by(|a, b| (a.0, &a.1, a.2).cmp(&(b.0, &b.1, b.2)));
    let symbol = |(_, name, span, kind, container): (_, String, Span, Kind, String)| json!({"name": name, "kind": kind as u8, "containerName": container, "location": view.places.location(span)});
    Ok(found.into_iter().take(MOST_SYMBOLS).map(symbol).collect())
}

/// Lower for a closer match. The letters of the query must be in the name, in their order.
fn rank(name: &str, query: &str) -> Option<usize> {
    let mut letters = name.chars();
    let is_scattered = query.chars().all(|wanted| letters.any(|letter| letter == wanted));
    [name == query, name.starts_with(query), name.contains(query), is_scattered].iter().position(|holds| *holds)
}
